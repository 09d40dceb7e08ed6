"""The month and the hold on a provider, where they meet paid work, parallel runs and a wrong clock."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from routines.core.money import DOLLAR
from routines.testing import call, say
from tests.support.fixtures import routine

START = datetime(2027, 3, 10, 6, 0, 30, tzinfo=UTC)
HOUR, YEAR = timedelta(hours=1), timedelta(days=365)


@pytest.fixture
def time():
    with time_machine.travel(START) as time:
        yield time


def ticks(app, time, *steps):
    for step in steps:
        time.shift(step)
        app.tick()


def test_work_that_the_month_stopped_outlasts_the_times_that_the_month_refuses(app, provider, time):
    app.set_spending(1)
    app.save("job", routine(schedule="hourly", tools=["files"], run_limit=5))
    provider.script = [call("list_files").but(input_tokens=245_000), "Done."]
    ticks(app, time, HOUR, HOUR, HOUR)
    refused, stopped = app.history()
    assert (refused.status, stopped.status, stopped.guard) == ("skipped", "needs-you", "month")
    assert app.answer(stopped.id, "continue", anyway=True).output == "Done."


def test_a_routine_that_the_month_refuses_does_not_go_on_paying_for_its_pre_check(app, provider, time):
    app.set_spending(0.02)
    app.save("job", routine(schedule="hourly", only_if="it rains"))
    provider.script = "YES"
    ticks(app, time, HOUR, HOUR, HOUR)
    assert ([run.guard for run in app.history()], len(provider.requests)) == (["month"], 1)
    app.set_spending(20)
    app.tick()
    assert (app.history()[0].status, app.history()[0].due_at.hour) == ("succeeded", 9)


def test_requests_that_were_lost_together_hold_their_provider_only_briefly(app, provider, time):
    for number in range(8):
        app.save(f"job-{number}", routine(schedule="daily at 7"))
    provider.script = say("No counts.", usage=False, delay=0.5)
    ticks(app, time, HOUR)
    provider.script = "Hello."
    app.save("next", routine(schedule="in 1 minute"))
    ticks(app, time, timedelta(minutes=2))
    assert app.history("next")[0].status == "succeeded"
    assert provider.billed < app.spending().spent_usd * DOLLAR


def test_a_provider_that_was_held_by_a_wrong_clock_is_probed_when_it_is_put_right(app, provider, time):
    app.save("job", routine(schedule="hourly"))
    provider.script = [say("No counts.", usage=False)] * 2 + ["Hello."]
    ticks(app, time, YEAR, HOUR, -YEAR, HOUR)
    assert [run.status for run in app.history()] == ["succeeded"] * 3


def test_an_alert_is_not_told_again_after_the_clock_ran_ahead(app, provider, phone, time):
    app.set_spending("0.0001")
    app.save("job", routine(schedule="hourly"))
    ticks(app, time, HOUR, YEAR + timedelta(days=40), -YEAR - timedelta(days=40), HOUR)
    assert sum("1 Apr" in push["message"] for push in phone()) == 1


def test_a_month_has_its_own_record_though_a_wrong_clock_left_one_in_a_later_month(app, provider, time):
    app.set_spending(0)
    app.save("job", routine(schedule="hourly"))
    ticks(app, time, YEAR, -YEAR, HOUR, HOUR)
    assert [run.guard for run in app.history() if run.due_at.year == 2027] == ["month"]


def test_a_limit_raised_between_a_refusal_and_its_record_still_lets_the_run_go(
    app, provider, time, monkeypatch
):
    app.set_spending(0)
    app.save("once", routine(schedule="in 5 minutes"))

    async def raise_the_limit_just_then(_):
        if not app.spending(read_plans=False).limit_usd:
            app.set_spending(5)

    monkeypatch.setattr("routines.runs.admission.Admission.plan_share", raise_the_limit_just_then)
    ticks(app, time, HOUR, HOUR)
    assert app.show("once").state == "completed"
