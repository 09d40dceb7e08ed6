"""Guard 1, and the cost line."""

import pytest

from routines.core.errors import Unpriced
from routines.core.money import DOLLAR
from routines.spend import cost_line, limits
from routines.testing import call, say
from tests.support.fixtures import routine

OFFICE = '[providers.office]\nbase_url = "{url}/v1"\n'


def runaway(request):
    return call("read_page", url=f"x{request.step}").but(output_tokens=min(10_000, request.max_output))


@pytest.mark.parametrize(
    ("model", "typical", "limit"),
    [("anthropic/claude-opus-5-5", 1.22, 3.66), ("openai/gpt-5", 0.3925, 1.1775)],
)
def test_the_first_limit_is_three_typical_runs(app, provider, model, typical, limit):
    assert app.prices(model)[0].typical_run_usd == typical
    assert app.save("job", routine(model=model, tools=["read_page"])).run_limit_usd == limit


def test_a_runaway_stops_before_its_limit_and_goes_on_when_allowed_more(app, provider, phone):
    provider.script = runaway
    app.save("job", routine(tools=["read_page"], run_limit="$1.00"))
    run = app.run("job", anyway=True)
    assert (run.status, run.guard) == ("needs-you", "run")
    assert 0.75 * DOLLAR < provider.billed <= DOLLAR
    assert "routines allow-more job" in phone()[0]["message"]
    assert app.answer(run.id, "continue").guard == "run" and provider.billed <= DOLLAR

    assert app.allow_more("job").run_limit_usd == app.show("job").run_limit_usd == 3
    provider.script, before = "Done.", len(provider.requests)
    assert app.answer(run.id, "continue").output == "Done."
    assert len(provider.requests) == before + 1


def test_the_limit_follows_the_median_of_runs_that_did_work(app, provider):
    app.save("job", routine())
    for tokens, answer in ((100_000, "a"), (200_000, "b"), (10, "NOTHING_TO_REPORT"), (150_000, "c")):
        provider.script = say(answer, input_tokens=tokens, output_tokens=0)
        app.run("job")
    assert app.show("job").run_limit_usd == 1.8
    assert app.change("job", model="openai/gpt-5").run_limit_usd == 1.1775
    assert limits.run_limit([1, 1], 0) == DOLLAR


def test_three_limit_stopped_runs_in_a_row_pause_the_routine(app, provider, phone):
    provider.script = runaway
    app.save("job", routine(schedule="daily at 7", tools=["read_page"], run_limit=0.3))
    for _ in range(3):
        app.run("job")
    assert app.show("job").state == "paused"
    assert [run.status for run in app.history("job")] == ["needs-you", "stopped", "stopped"]
    assert phone()[-1]["title"] == "Job is paused"


def test_a_model_with_no_price_runs_only_by_hand_and_is_never_free_or_shown_a_guess(
    app, provider, home, tmp_path
):
    (home / "config.toml").write_text(OFFICE.format(url=provider.url))
    (file := tmp_path / "job.md").write_text(routine(model="office/big", schedule="daily at 7"))
    with pytest.raises(Unpriced, match="routines prices set office/big"):
        app.add(file)
    assert app.run(file).status == "failed" and not provider.requests
    provider.script = say("Hello.", input_tokens=1_000, output_tokens=100)
    run = app.run(file, anyway=True)
    assert (run.cost.usd, run.cost.priced_by, app.log(run.id).steps[-1].usd) == (None, "estimate", None)
    assert app.spending().spent_usd == 0.015
    app.set_price("office/big", "4", "$20")
    assert app.add(file).run_limit_usd == 3.66


def test_a_dollar_limit_does_not_lift_the_token_limit_of_an_unpriced_model(app, provider, home, tmp_path):
    (home / "config.toml").write_text(OFFICE.format(url=provider.url))
    provider.script = lambda request: call("read_page", url=f"x{request.step}").but(input_tokens=200_000)
    (file := tmp_path / "job.md").write_text(routine(model="office/big", tools=["read_page"], run_limit=500))
    run = app.run(file, anyway=True)
    assert (run.guard, len(provider.requests)) == ("run", 4) and "879,000" in run.message


def test_a_free_run_has_no_limit(app, provider):
    added = app.save("job", routine(model="llamacpp/small", schedule="hourly", run_limit=0.01))
    assert (added.cost_line, added.run_limit_usd) == ("Free on this computer", None)
    app.set_spending(0)
    assert (app.run("job").cost.billing, app.spending().spent_usd) == ("free", 0)


@pytest.mark.parametrize(("limit", "ending"), [(0.6, "but held at its limit of $0.60"), (9000, "a month")])
def test_the_cost_line_names_a_routines_own_limit_that_stops_it(app, provider, limit, ending):
    app.save("job", routine(schedule="every hour", monthly_limit=limit))
    assert app.show("job").cost_line.endswith(ending)


def test_the_cost_line_is_rough_until_it_has_run(app, provider):
    assert (
        app.save("job", routine(schedule="daily at 7", tools=["read_page"])).cost_line
        == "Roughly $0.64 to $37 a month"
    )
    provider.script = say("Done.", input_tokens=100_000, output_tokens=3_000)
    app.run("job")
    assert app.show("job").cost_line.startswith("About $1")


def test_lopsided_runs_are_costed_by_their_mean():
    assert cost_line.metered_line([0, 0, 0, DOLLAR], None, 40).text == "About $10 a month"
    assert cost_line.metered_line([DOLLAR, DOLLAR, 3 * DOLLAR], None, 14).text == "About $14 a month"
    assert cost_line.plan_line("Claude Max", [3.6, 4.2, 9]).text == "About 4% of your Claude Max limit a run"


def test_light_is_never_dearer_than_the_model_it_stands_for(app, provider, monkeypatch):
    assert app.save("a", routine(model="light")).model == "anthropic/claude-haiku-5-5"
    monkeypatch.setenv("ROUTINES_MODEL", "openai/gpt-5-nano")
    assert app.save("b", routine(model="light")).model == "openai/gpt-5-nano"
    assert app.change("a", title="Still pinned").model == "anthropic/claude-haiku-5-5"


def test_a_run_that_fails_for_want_of_a_key_is_not_called_free(app):
    app.save("job", routine(model="anthropic/claude-haiku-4-5"))
    run = app.run("job")
    assert (run.status, run.cost.billing, run.cost.usd) == ("failed", "metered", 0)
