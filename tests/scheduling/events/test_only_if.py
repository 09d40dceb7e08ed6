import sys

import pytest

from routines.core.errors import InputError
from routines.runs.only_if import verdict
from routines.testing import fail
from tests.support.fixtures import routine
from tests.support.watching import statuses

RAIN = "it is about rain"


def test_changed_skips_the_model_while_the_sources_are_as_they_were(app, tick, provider, phone, site):
    app.save(
        "watch", routine(schedule="every 1 hour", only_if="changed", sources=[{"page": f"{site.url}/p"}])
    )
    provider.script = ["One.", fail(400), "Two."]
    for text in ("A", "A", "B", "B", "B"):
        site.pages["/p"] = text
        tick(hours=1)
    assert statuses(app) == ["succeeded", "nothing-to-do", "failed", "succeeded", "nothing-to-do"]
    assert len(provider.requests) == 3


def test_changed_with_nothing_to_compare_is_refused(app, provider):
    with pytest.raises(InputError, match="sources"):
        app.save("watch", routine(schedule="daily at 7", only_if="changed"))


@pytest.mark.parametrize(
    ("command", "status"),
    [("true", "succeeded"), ("exit 1", "nothing-to-do"), ("no-such-program", "failed")],
)
def test_a_command_decides_by_its_exit_status(app, provider, command, status):
    app.save("watch", routine(only_if={"command": command}))
    assert app.run("watch").status == status
    assert len(provider.requests) == (status == "succeeded")


BROKEN_LINES = (
    "no_such_program | grep -q yes",
    "set -u; echo $NOT_SET",
    "cd nowhere && true",
    "n=$(true); [ $n -gt 0 ]",
    "grep --quite yes check",
    "kill -SEGV $$",
)


@pytest.mark.parametrize(
    ("program", "script", "status"),
    [
        ("bash", "if true; then\r\necho hi\r\nfi\r\n", "failed"),
        ("bash", "if true; then\n", "failed"),
        ("sh", "if true; then\n", "failed"),
        ("sh", None, "failed"),
        (sys.executable, None, "failed"),
        (sys.executable, "import no_such_module", "failed"),
        (sys.executable, "if True\n", "failed"),
        (sys.executable, "print(typo)", "failed"),
        (sys.executable, "open('state.json')", "failed"),
        (sys.executable, "import json; json.loads('<html>')", "failed"),
        (f"{sys.executable} -m", None, "failed"),
        *((shell, script, "failed") for shell in ("sh", "bash") for script in BROKEN_LINES),
        ("sh", "echo 'Error: x\n    at main (/check.js:1:7)' >&2; exit 1", "failed"),
        ("sh", "echo 5 | awk '{ exit !($1 >) }'", "failed"),
        *(("perl", script, "failed") for script in (None, "use Nope;", "nope();")),
        (sys.executable, "assert False\r\n", "nothing-to-do"),
        (sys.executable, "raise SystemExit('order 7: not found')", "nothing-to-do"),
        ("sh", "echo \"warning: No module named 'ujson'\" >&2; exit 1", "nothing-to-do"),
        ("sh", "ls inbox/*.pdf", "nothing-to-do"),
        ("sh", "no_such_program; true", "succeeded"),
        ("sh", "echo 'no new orders' >&2; exit 2\n", "nothing-to-do"),
    ],
)
def test_a_broken_script_does_not_pass_for_a_no(app, tmp_path, program, script, status):
    if script:
        (tmp_path / "check").write_bytes(script.encode())
    app.save("watch", routine(model="none", only_if={"command": f"{program} check"}), folder=tmp_path)
    assert app.run("watch").status == status


@pytest.mark.parametrize("status", [1, 127])
def test_a_token_typed_into_the_command_is_hidden_in_its_complaint(app, status):
    command = f"echo --token Cm7Lm29ZpT4v >&2; exit {status}"
    app.save("watch", routine(model="none", only_if={"command": command}))
    assert "--token [hidden]" in app.run("watch").message


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("sed 's/a/' | grep -q b", 1),
        ("cat orders.json | grep -q new", 1),
        ("echo fatal: not a repository >&2; exit 128", 1),
        ("echo 'orders: none' >&2; exit 2", 0),
        ("perl -e 'open(F, \"nope\") or die'", 1),
        ("curl -sf --unix-socket nope.sock http://localhost/", 1),
        ("ls inbox/*.pdf", 0),
        ("false", 0),
    ],
)
def test_a_no_that_came_with_a_programs_error_is_told_once(app, tick, phone, command, told):
    app.save("watch", routine(model="none", schedule="every hour", only_if={"command": command}))
    for _ in range(3):
        tick(hours=1)
    assert statuses(app) == ["nothing-to-do"] * 3
    assert ["routines edit watch" in each["message"] for each in phone()] == [True] * told


def test_a_command_that_breaks_again_after_a_yes_is_told_again(app, tick, phone, tmp_path):
    app.save("watch", routine(model="none", schedule="hourly", only_if={"command": "cat n"}), folder=tmp_path)
    for is_there in (False, False, True, False):
        (tmp_path / "n").touch() if is_there else (tmp_path / "n").unlink(missing_ok=True)
        tick(hours=1)
    assert sum("broken only_if" in each["title"] for each in phone()) == 2


def test_a_no_keeps_what_the_command_complained_of(app):
    app.save("watch", routine(model="none", only_if={"command": "echo no new orders >&2; exit 3"}))
    assert app.run("watch").message == "The only_if command said no (exit status 3): no new orders"


@pytest.mark.parametrize(
    ("answer", "status", "unchecked"),
    [
        ("YES", "succeeded", False),
        ("No.", "nothing-to-do", False),
        ("Hard to say", "succeeded", True),
        (fail(400), "succeeded", True),
    ],
)
def test_words_are_put_to_the_light_model_and_paid_for(app, tick, provider, feed, answer, status, unchecked):
    app.save("watch", routine(when={"feed": feed.url}, only_if=RAIN, tools=["shell"]))
    tick()
    provider.script = [answer, "Take a coat."]
    feed.add("Flood")
    tick(hours=1)
    tick(hours=1)
    [run], (check, *rest) = app.history(), provider.requests
    assert "haiku" in check.model and RAIN in check.last and "Flood" in check.last and check.tools == []
    assert (run.status, "Unchecked" in (run.output or "")) == (status, unchecked)
    assert ["opus" in request.model for request in rest] == [True] * (status == "succeeded")
    assert round(run.cost.usd * 1e6) == round(app.spending().spent_usd * 1e6) == provider.billed


def test_words_are_asked_ten_times_an_hour_at_most(app, tick, provider):
    app.save("watch", routine(only_if=RAIN))
    provider.script = lambda request: "NO" if "haiku" in request.model else "Take a coat."
    runs = [app.run("watch") for _ in range(11)]
    assert [run.status for run in runs] == ["nothing-to-do"] * 10 + ["succeeded"]
    assert "Unchecked" in runs[-1].output
    tick(minutes=61)
    assert app.run("watch").status == "nothing-to-do"


def test_the_question_is_not_asked_past_the_monthly_limit(app, provider):
    app.save("watch", routine(only_if=RAIN))
    app.set_spending("0.0001")
    assert (app.run("watch").guard, provider.requests) == ("month", [])


def test_a_provider_that_is_down_leaves_the_run_to_its_fallback(app, provider):
    app.save("watch", routine(only_if=RAIN, fallback="openai/gpt-5-mini"))
    provider.script = lambda request: fail(401) if request.api == "anthropic" else "Take a coat."
    output = app.run("watch").output
    assert "Take a coat." in output and "Unchecked" in output


@pytest.mark.parametrize("model", ["claude-code/opus", "codex", "acp/mine"])
@pytest.mark.parametrize(
    ("answer", "status", "prompts"), [("NO", "nothing-to-do", 1), ("YES", "succeeded", 2)]
)
def test_words_are_put_to_a_program_on_its_plan(app, program, model, answer, status, prompts):
    program.set([{"say": answer}])
    app.save("watch", routine(model=model, only_if=RAIN))
    run = app.run("watch")
    assert (run.status, run.cost.billing, len(program.seen("prompt"))) == (status, "plan", prompts)
    assert RAIN in str(program.seen("prompt")[0]) and "Unchecked" not in (run.output or "")


@pytest.mark.parametrize(
    ("answer", "holds"),
    {
        "yes": True,
        "**Yes**, there is no doubt": True,
        "NO": False,
        "no - it is dry": False,
        "Answer: No\nIt is dry.": False,
        "No one can tell": None,
        "No-one knows": None,
        "Nothing": None,
        "No, or maybe yes": None,
        "": None,
    }.items(),
)
def test_only_a_plain_no_skips_a_run(answer, holds):
    assert verdict(answer) is holds
