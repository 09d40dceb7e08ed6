"""Holds: which runs may wait for the month, a plan, a provider or a source, and for how long."""

from dataclasses import replace
from datetime import timedelta

from routines.core import clock
from routines.core.errors import InputError
from routines.core.notice import Action, Notice
from routines.core.outcome import Outcome
from routines.runs import lifecycle
from routines.store.routines import routine_of
from routines.store.tables import RoutineRow, RunRow

SOURCE_PATIENCE = timedelta(minutes=30)  # a laptop wakes before its Wi-Fi; after this the person is told
SOONEST_RETRY, LATEST_RETRY = timedelta(seconds=15), timedelta(minutes=15)
BACKOFF_SHARE = 30  # of the time waited so far: an outage of 90 minutes is seen to end within 3


def can_wait(run: RunRow, row: RoutineRow | None) -> bool:
    """Say whether anything would pick the run up again. Nothing does for one that was started by hand."""
    return row is not None and row.state == "active" and run.trigger != "manual"


def as_held(run: RunRow, row: RoutineRow | None, outcome: Outcome) -> Outcome:
    """Return what a hold comes to for this run: a wait with a time, a wait for the person, or an end."""
    assert outcome.waits_for
    carries_on = outcome.waits_for == "month" and run.has_work and row and row.state == "active"
    if not (row and (carries_on or can_wait(run, row))):
        if run.has_work:
            return replace(outcome, waits_for="person", wake_at=None).with_notice(_work_is_kept(run))
        by_a_guard = outcome.waits_for in ("month", "plan")
        if by_a_guard and row and run.trigger == "manual":
            outcome = outcome.with_notice(Notice("This run was asked for by hand, so it won't go by itself."))
        return replace(outcome, status="skipped" if by_a_guard else "failed", waits_for=None, wake_at=None)
    if outcome.waits_for == "source" and is_too_late(run, row):
        return replace(outcome, status="failed", waits_for=None)
    if outcome.waits_for == "month" and run.has_work:
        outcome = outcome.with_notice(_work_is_kept(run))
    return with_wake_time(run, outcome)


def with_wake_time(run: RunRow, outcome: Outcome) -> Outcome:
    """Give a wait that names no time one, which is further off the longer the run has waited."""
    assert outcome.waits_for
    now = clock.now()
    waited = now - lifecycle.waiting_since(run, outcome.waits_for)
    backoff = min(max(waited / BACKOFF_SHARE, SOONEST_RETRY), LATEST_RETRY)
    return replace(outcome, wake_at=outcome.wake_at or now + backoff)


def waited_for_source(run: RunRow) -> timedelta:
    return clock.now() - lifecycle.waiting_since(run, "source")


def is_worth_telling(run: RunRow) -> bool:
    """Say whether the person should hear that the run is held. The month has its own alert."""
    if run.waits_for not in ("plan", "source"):
        return run.waits_for == "provider"
    a_time_went_by = bool(run.due_at and run.waiting_since and run.due_at > run.waiting_since)
    return a_time_went_by or (run.waits_for == "source" and waited_for_source(run) >= SOURCE_PATIENCE)


def is_too_late(run: RunRow, row: RoutineRow) -> bool:
    """Say whether the run has waited for a source for longer than its `catch_up` allows."""
    try:
        catch_up = routine_of(row).catch_up
    except InputError:
        return True
    if catch_up is True or not run.due_at or waited_for_source(run) <= SOURCE_PATIENCE:
        return False
    return catch_up is False or clock.now() - run.due_at > catch_up


def _work_is_kept(run: RunRow) -> Notice:
    return Notice("", (Action("Its work is kept", "continue", run.id),))
