"""`routines model test`."""

import os

import pytest

from routines.testing import call, fail, say
from tests.support.fixtures import MODEL
from tests.support.stand_ins import StandIn

WORKS = ["ready", call("message_user", text="ping"), "done"]


def test_it_shows_usage_and_cost_counts_them_and_sends_no_message(cli, app, provider, phone):
    provider.script = list(WORKS)
    done = cli("model", "test")
    assert done.returncode == 0 and done.stdout.count("works") == 2 and "2 requests" in done.stdout
    assert app.spending().spent_usd == pytest.approx(provider.billed / 1e6) and provider.billed
    app.tick()
    assert (phone(), app.list()) == ([], [])


def test_a_model_that_calls_no_tool_fails_that_check(cli, provider):
    tested = cli.json("model", "test", MODEL)
    assert [(check["kind"], check["ok"]) for check in tested["checks"]] == [
        ("request", True),
        ("tool-call", False),
    ]
    assert not tested["ok"] and "didn't call the tool" in tested["checks"][1]["problem"]


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ([say("ready", usage=False)], "worst case"),
        (["ready", call("message_user"), "done"], "malformed"),
        (["ready", call("message_user", text="ping").but(cut_off=True), "done"], "was cut off"),
        (["ready", say("I will", cut_off=True)], "was cut off"),
    ],
)
def test_a_reply_without_usage_or_a_malformed_or_cut_off_call_is_named(app, provider, script, said):
    provider.script = script
    assert said in app.test_model().checks[-1].problem


@pytest.mark.parametrize("status", [401, 404])
def test_a_refusal_is_shown_with_its_fix_and_leaves_nothing_waiting(app, provider, phone, status):
    provider.script = lambda request: fail(status)
    [check] = app.test_model().checks
    assert check.problem and check.fix and "model-test" not in check.fix
    app.tick()
    assert (app.get_run(check.run).pause_id, phone()) == (None, [])


def test_the_monthly_limit_holds_it_unless_a_person_asks(app, provider):
    provider.script = list(WORKS)
    app.set_spending("0.000001")
    assert not app.test_model().ok and not provider.requests
    assert app.test_model(anyway=True).ok


@pytest.mark.parametrize("model", ["claude-code", "codex"])
def test_a_plans_program_can_be_tested(app, tmp_path, monkeypatch, model):
    program = StandIn(tmp_path / "programs")
    monkeypatch.setenv("PATH", f"{program.folder}{os.pathsep}{os.environ['PATH']}")
    program.set([{"say": "ready"}], [{"call": "message_user", "with": {"text": "ping"}}, {"say": "done"}])
    tested = app.test_model(model)
    assert [(check.problem, check.cost.billing) for check in tested.checks] == [(None, "plan")] * 2


def test_init_offers_it(terminal, app, provider):
    provider.script = list(WORKS)
    screen = terminal("init")
    for question, answer in (("Which should", MODEL), ("Keep it in", "n"), ("Test it now", "y")):
        screen.answer(question, answer)
    assert screen.end() == 0 and screen.text.count("works") == 2
