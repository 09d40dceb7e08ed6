"""A provider that fails in ways that may be billed."""

import asyncio
import itertools
import random
from datetime import UTC, datetime, timedelta

import pytest

from routines.core.providers import BUILT_IN, Provider
from routines.service.metrics import gauges
from routines.testing import fail, hang, say
from tests.support.fixtures import routine

ERROR = fail(500, headers={"retry-after": "0"}, billed=True)
START = datetime(2027, 3, 2, 6, 59, tzinfo=UTC)


def full(provider):
    return [request for request in provider.requests if request.max_output > 16]


def ticks(app, time_machine, count, **apart):
    for _ in range(count):
        time_machine.shift(timedelta(**apart))
        app.tick()


@pytest.fixture
def daily(app, provider, time_machine):
    time_machine.move_to(START)
    app.save("job", routine(schedule="daily at 7"))


def test_an_outage_gets_one_round_then_probes_and_its_end_is_seen_soon(app, provider, daily, time_machine):
    provider.script = ERROR
    ticks(app, time_machine, 12, hours=1)
    assert (len(full(provider)), len(provider.requests), app.spending().spent_usd) == (4, 15, 0)
    provider.script = "Hello."
    ticks(app, time_machine, 1, minutes=15)
    assert app.history("job")[0].output == "Hello."


@pytest.mark.parametrize("failure", [ERROR, hang(delay=0)], ids=["500", "dropped"])
def test_full_requests_that_fail_after_good_probes_are_counted_and_become_rare(
    app, provider, daily, time_machine, failure, monkeypatch
):
    monkeypatch.setattr("routines.agent.asking.FIRST_WAIT", 0.001)
    provider.script = lambda request: failure if request.max_output > 16 else "OK"
    ticks(app, time_machine, 16, minutes=30)
    assert len(full(provider)) == (4 if failure is ERROR else 2) + 4
    assert app.spending().spent_usd * 1e6 > provider.billed
    provider.script = "Hello."
    assert app.run("job", anyway=True).status == app.run("job").status == "succeeded"


@pytest.mark.parametrize("status", [500, 503])
def test_billed_server_errors_between_answers_never_take_the_bill_past_the_limit(
    app, provider, daily, time_machine, status
):
    error = fail(status, headers={"retry-after": "0"}, billed=True).but(input_tokens=20_000)
    turns = itertools.cycle([error, error, say("Hello.", input_tokens=20_000)])
    provider.script = lambda request: next(turns) if request.max_output > 16 else "OK"
    app.save("job", routine("word " * 4_000, schedule="daily at 7", max_output=1_000))
    app.set_spending(2)
    ticks(app, time_machine, 16, days=1)
    assert 1e6 < provider.billed <= 2e6 and app.spending().spent_usd < 1.5
    assert "is kept back for server errors" in app.history("job")[0].message


def test_near_the_limit_one_server_error_counts_at_its_worst_and_probes_follow(
    app, provider, daily, time_machine
):
    provider.fill_output = True
    provider.script = lambda request: ERROR if request.max_output > 16 else "OK"
    app.set_spending(1)
    ticks(app, time_machine, 8, hours=1)
    assert 0.5e6 < provider.billed <= 1e6


@pytest.mark.parametrize(("limit", "seed"), [(1, 1), (3, 2), (3, 3), (5, 4)])
def test_errors_that_are_billed_in_full_never_take_the_bill_past_the_limit(
    app, provider, daily, time_machine, limit, seed
):
    chance = random.Random(seed)
    gateways = [ERROR.but(status=503, body=body) for body in (b"<h1>Busy</h1>", {"message": "Unavailable"})]
    provider.fill_output = True
    provider.script = lambda request: chance.choice([ERROR, *gateways, "OK", "OK", "OK"])
    app.save("job", routine(schedule="every hour"))
    app.set_spending(limit)
    ticks(app, time_machine, 20 + 5 * limit, hours=5)
    month = app.spending()
    assert 0.8e6 * limit < provider.billed <= 1e6 * limit
    assert provider.billed <= 1e6 * (month.spent_usd + month.kept_back_usd)


@pytest.mark.parametrize("anyway", [False, True])
def test_under_a_small_limit_a_blink_is_outlasted_by_probes(app, provider, daily, anyway):
    provider.script = [ERROR, ERROR, say("OK"), say("Hello.")]
    app.set_spending(1)
    assert app.run("job", anyway=anyway).output == "Hello."
    assert (len(full(provider)), len(provider.requests)) == (2, 4)


def test_a_long_outage_keeps_back_at_most_a_tenth_of_the_month(app, provider, daily, time_machine):
    app.set_spending(8)
    provider.script = fail(500, headers={"retry-after": "0"})
    ticks(app, time_machine, 12, hours=1)
    assert 0.3 < app.spending().kept_back_usd <= 0.8


@pytest.mark.parametrize("status", [503, 529])
def test_a_gateway_that_bills_for_overloaded_never_takes_the_bill_past_the_limit(
    app, provider, daily, time_machine, status
):
    turns = itertools.cycle([fail(status, "Overloaded", {"retry-after": "0"}, billed=True)] * 3 + ["OK"] * 2)
    provider.fill_output, provider.script = True, lambda _: next(turns)
    app.save("job", routine(schedule="every hour"))
    app.set_spending(1)
    ticks(app, time_machine, 20, hours=5)
    assert 0.5e6 < provider.billed <= 1e6


def test_a_vendors_own_overload_keeps_back_next_to_nothing(app, provider, daily, monkeypatch):
    assert all(row.is_the_vendor == (row.billing == "metered") for row in BUILT_IN.values())
    monkeypatch.setattr(Provider, "is_the_vendor", True)
    provider.script = [fail(529, headers={"retry-after": "0"}), say("Hello.")]
    assert app.run("job").output == "Hello."
    assert 0 < app.spending().kept_back_usd < 0.1


def test_an_outage_that_cost_nothing_leaves_a_small_limit_room_to_run(app, provider, daily, time_machine):
    for name in ("second", "third"):
        app.save(name, routine(schedule="daily at 7"))
    app.set_spending(1)
    provider.script = fail(500, headers={"retry-after": "0"})
    ticks(app, time_machine, 6, hours=1)
    provider.script = "Hello."
    ticks(app, time_machine, 1, minutes=15)
    assert [run.output for run in app.history()] == ["Hello."] * 3
    assert app.spending().spent_usd < 0.01 and app.spending().kept_back_usd < 0.5


def test_days_of_probes_leave_a_small_limit_room_to_run(app, provider, daily, time_machine):
    app.set_spending(1)
    provider.script = fail(500, headers={"retry-after": "0"})
    ticks(app, time_machine, 96, minutes=30)
    assert len(provider.requests) < 50
    provider.script = "Hello."
    ticks(app, time_machine, 13, minutes=30)
    assert "Hello." in [run.output for run in app.history()]


def test_days_with_no_request_are_no_part_of_an_outage(app, provider, daily, time_machine):
    app.save("job", routine(schedule="mondays at 7"))
    app.set_spending(1)
    provider.script = fail(500, headers={"retry-after": "0"})
    assert app.run("job", anyway=True).status == "failed"
    ticks(app, time_machine, 1, days=6, minutes=2)
    provider.script = "Hello."
    ticks(app, time_machine, 1, minutes=15)
    assert app.history()[0].output == "Hello."


@pytest.mark.parametrize("status", [500, 529])
def test_a_script_that_met_an_outage_goes_again_when_it_is_over(app, provider, time_machine, status):
    time_machine.move_to(START)
    body = '{"model": "claude-haiku-5-5", "max_tokens": 99, "messages": [{"role": "user", "content": "Hi"}]}'
    ask = f"curl -sf $ANTHROPIC_BASE_URL/v1/messages -H x-api-key:$ANTHROPIC_API_KEY -d '{body}'"
    app.save(
        "job",
        routine("", schedule="daily at 7", model="none", sources=[{"command": ask, "metered": "anthropic"}]),
    )
    provider.script = fail(status)
    ticks(app, time_machine, 2, minutes=10)
    assert app.show("job").held == "provider"
    provider.script = "Hello."
    ticks(app, time_machine, 1, minutes=15)
    assert ["Hello." in run.output for run in app.history("job")] == [True]


def test_a_lost_request_is_a_step_with_its_estimate(app, cli, provider, monkeypatch):
    monkeypatch.setattr("routines.agent.asking.FIRST_WAIT", 0.001)
    provider.script = [hang(delay=0), say("Hello.")]
    app.save("job", routine())
    run = app.run("job")
    steps = app.log(run.id).steps
    (lost,) = (step for step in steps if "estimate" in step.text)
    assert lost.usd > 0.3 and sum(step.usd or 0 for step in steps) == pytest.approx(run.cost.usd)
    shown = {gauge.name: list(gauge.values.values()) for gauge in gauges(app)}
    assert shown["estimated_usd"] == shown["routine_estimated_usd"] == [lost.usd]
    assert [each.estimated_usd for each in app.spending().routines] == [lost.usd]
    assert f"${lost.usd:.2f} estimated" in cli("spending").stdout


async def test_a_stopped_request_is_a_step_with_its_estimate(bench):
    run = bench(hang())
    thinking = asyncio.create_task(run.think())
    while not run.requests:
        await asyncio.sleep(0.01)
    thinking.cancel()
    await asyncio.wait([thinking])
    assert run.spent and "was stopped" in run.notes[-1] and "estimate" in run.notes[-1]


def test_a_login_page_in_a_providers_place_is_named_and_not_quoted(app, provider, daily, monkeypatch):
    monkeypatch.setattr("routines.agent.asking.FIRST_WAIT", 0.001)
    provider.script = fail(200).but(body=b"<!DOCTYPE html><title>Hotel Wi-Fi</title><form>Room</form>")
    [check] = app.test_model(anyway=True).checks
    assert 'a web page, "Hotel Wi-Fi"' in check.problem and "<" not in check.problem
    assert "sign in" in check.fix


@pytest.mark.parametrize("status", [302, 403, 511])
def test_a_run_waits_for_free_behind_a_networks_login(
    app, provider, daily, time_machine, monkeypatch, status
):
    monkeypatch.setattr("routines.agent.asking.FIRST_WAIT", 0.001)
    provider.script = fail(status, headers={"location": "/login"}).but(body=b"<html><form>Room</form>")
    ticks(app, time_machine, 1, minutes=10)
    month = app.spending()
    assert "sign in" in app.history()[0].message and month.spent_usd == month.kept_back_usd == 0
    provider.script = "Hello."
    ticks(app, time_machine, 1, minutes=15)
    assert [run.output for run in app.history()] == ["Hello."]
