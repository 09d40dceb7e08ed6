"""What is said of the month is true: who is held, who goes on, and what is only an estimate."""

from datetime import UTC, datetime

import pytest
import time_machine

from routines import Halt, Usage
from routines.core.errors import Outdated
from routines.service.spending import keep_paused
from routines.testing import say
from tests.support.fixtures import routine

pytestmark = pytest.mark.usefixtures("database")

MODEL = "anthropic/claude-opus-5-5"


@pytest.fixture
def day(app, provider):
    """Daily routines at $0.30 and under a cent, with a $2 limit. Call it to let days go by."""
    with time_machine.travel(datetime(2027, 3, 1, 8, tzinfo=UTC)) as time:
        app.set_spending(2)
        app.save("dear", routine("word " * 60_000, schedule="daily at 7"))
        app.save("cheap", routine(schedule="daily at 7:30"))

        def day(days=1):
            for _ in range(days):
                time.shift(86_400)
                app.tick()

        yield day


def test_while_a_cheap_routine_goes_on_no_text_says_that_routines_are_paused(app, provider, phone, day):
    day(9)
    now = app.spending()
    assert (now.paused, now.held, app.history("cheap")[0].status) == (False, ("dear",), "succeeded")
    (alert,) = [push for push in phone() if "held" in push["title"] or "paused" in push["title"]]
    for text in (alert["message"], now.message, app.history("dear")[0].message):
        assert "dear is held until 1 Apr" in text and "keep-paused" in text
    assert "cheap goes on" in alert["message"] and "cheap goes on" in now.message


def test_after_keep_paused_nothing_paid_runs_unattended_until_the_limit_is_raised(app, provider, phone, day):
    day(9)
    assert keep_paused(app, app.spending().pause_id).paused and "keep-paused" not in app.spending().message
    billed, told, limit = provider.billed, len(phone()), app.spending().limit_usd
    for no_higher in (limit, limit - 0.01):
        assert app.set_spending(no_higher).kept_paused
        day(1)
    assert not app.spend.allow("script", MODEL)
    assert (provider.billed, len(phone()), app.spending().held) == (billed, told, ("cheap", "dear"))
    app.set_spending(5)
    app.tick()
    assert [app.history(name)[0].status for name in ("cheap", "dear")] == ["succeeded"] * 2


def test_keep_paused_never_answers_a_later_alert_in_advance(app, day):
    day(9)
    seen = app.spending().pause_id
    app.set_spending(3)
    app.tick()
    with pytest.raises(Outdated, match="No routine is held"):
        keep_paused(app, seen)
    assert not keep_paused(app).paused
    day(5)
    assert (app.spending().held, app.spending().kept_paused) == (("dear",), False)


def test_a_request_of_unknown_cost_is_shown_apart_until_its_reply_comes(app, provider):
    provider.script = say("Done.", usage=False)
    app.save("job", routine())
    run = app.run("job")
    assert run.cost.estimated_usd == run.cost.usd == app.spending().estimated_usd > 0
    with app.spend.reserve("script", model=run.cost.model, input_tokens=100) as reservation:
        pass
    assert app.spending().estimated_usd > run.cost.usd
    reservation.settle(Usage(10, 10))
    assert app.spending().estimated_usd == run.cost.usd < app.spending().spent_usd


def test_the_forecast_on_any_day_is_within_5_percent_of_the_final_bill(app, provider):
    provider.script = say("Done.", input_tokens=20_000, output_tokens=0)
    with time_machine.travel(datetime(2027, 2, 28, 12, tzinfo=UTC)) as time:
        app.save("daily", routine(schedule="daily at 7"))
        app.save("weekdays", routine(schedule="weekdays at 6"))
        app.save("monthly", routine(schedule="monthly on the 1st at 8"))
        app.save("limited", routine(schedule="every 6 hours", monthly_limit=0.40, max_output=100))
        app.save("once", routine(schedule="2027-03-20T07:00Z"))
        for each in app.list():
            app.run(each.name)
        before, forecasts = provider.billed, []
        for _ in range(31):
            time.shift(86_400)
            forecasts.append(app.spending().forecast_usd)
            app.tick()
    bill = (provider.billed - before) / 1e6
    assert forecasts == pytest.approx([bill] * 31, rel=0.05)


def test_the_alert_for_a_run_that_a_script_started_has_actions_that_work(app, provider):
    app.set_spending(0.01)
    app.save("dear", routine("word " * 5_000))
    run = app.run("dear")
    assert (run.status, run.guard) == ("skipped", "month")
    (pause,) = {action.pause for action in run.notice.actions}
    assert app.keep_paused(pause=pause).kept_paused


def test_keep_paused_answers_the_alert_for_a_scripts_request_that_left_no_held_run(app):
    app.set_spending("0.15")
    with pytest.raises(Halt), app.spend.reserve("script", model=MODEL, input_tokens=1_000_000):
        pass
    assert app.spending().held == () and app.keep_paused().kept_paused
