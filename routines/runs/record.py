"""Saving how an attempt came out. A result, its cursors, its events and its messages are one transaction."""

import contextlib
from dataclasses import replace
from datetime import datetime

from sqlmodel import Session

from routines.core import clock
from routines.core.errors import InputError
from routines.core.notice import Action, Notice
from routines.core.outcome import GOOD, HOLDS, PLANNED, Outcome, State
from routines.core.settings import Settings
from routines.notify import quiet
from routines.runs import children, events, holds, inputs, lifecycle, notebook, notices, steps, trials
from routines.runs.cursors import MEMORY, PRIVATE_MEMORY, save_cursors
from routines.runs.deliveries import queue_deliveries
from routines.spend.forecast import refresh_forecast
from routines.store.routines import routine_of
from routines.store.runs import (
    checkpoint_of,
    has_waiting_runs,
    is_held,
    notice_of,
    routine_row,
    unfinished_runs,
)
from routines.store.tables import RoutineRow, RunRow

COSTLY_FAILURES = 3  # in a row; a fourth would only pay for the same fault again


def record(session: Session, settings: Settings, run: RunRow, outcome: Outcome) -> None:
    """End the run or make it wait, and do all that follows from that for its routine."""
    row, asked_for = routine_row(session, run), run.attended
    if outcome.waits_for in HOLDS:
        outcome = holds.as_held(run, row, outcome)
    elif outcome.waits_for in PLANNED:
        outcome = holds.with_wake_time(run, outcome)
    if outcome.notice and (file := (run.definition or {}).get("file")):
        outcome = replace(outcome, notice=trials.for_file(outcome.notice, file))
    outcome = _redacted(settings, outcome)
    as_before = outcome.waits_for == run.waits_for
    if outcome.notice and outcome.waits_for in HOLDS and not as_before:
        steps.note_hold(session, run.id, outcome.notice.text)
    notices.take_back_pause(session, run)
    if outcome.status == "waiting":
        lifecycle.wait(session, run, outcome)
    else:
        lifecycle.end(session, run, outcome)
    if row:
        _follow_up(session, settings, row, run, outcome, as_before=as_before)
    elif run.kind == "follow-up":
        children.tell_follow_up(session, settings, run)
    if asked_for:
        quiet.let_through(session, run.id)


def _redacted(settings: Settings, outcome: Outcome) -> Outcome:
    hide, result, notice = settings.redact, outcome.result, outcome.notice
    result = replace(
        result, answer=result.answer and hide(result.answer), notes=tuple(map(hide, result.notes))
    )
    warnings = tuple(map(hide, outcome.warnings))
    return replace(outcome, result=result, notice=notice and notice.through(hide), warnings=warnings)


def _follow_up(
    session: Session, settings: Settings, row: RoutineRow, run: RunRow, outcome: Outcome, *, as_before: bool
) -> None:
    checkpoint, good = checkpoint_of(run), outcome.status in GOOD
    read = checkpoint.get("read")
    if good and read:
        _mark_read(session, row, run)
        notebook.save_from(session, settings, run)
    if "memory" in checkpoint:
        private = run.private and any(checkpoint["memory"].values())
        save_cursors(session, row.name, {MEMORY: checkpoint["memory"], PRIVATE_MEMORY: private})
    # A run that a guard or a condition turns away must not end one that was paid for.
    got_somewhere = run.has_work or outcome.status == "succeeded" or outcome.waits_for == "person"
    if read and got_somewhere and has_waiting_runs(session, row.name):
        take_over(session, run)
        if good:
            _end_outages(session, run)
    set_aside = 0
    if run.phase == "done":
        inputs.settle_outputs(session, run)
        if row.trigger:
            set_aside = events.close_events(
                session, run, keep=run.status != "stopped" or row.state != "active"
            )
            undone = run.started_at and (run.status == "failed" or (good and not read))
            row.setback_at = clock.now() if undone else None
    if outcome.status == "succeeded":
        events.fire_followers(session, run)
        queue_deliveries(session, settings, row, run)
    notices.tell(session, settings, row, run, set_aside=set_aside, as_before=as_before)
    row.last_run = run.id
    _count_waste(session, settings, row, run)
    if outcome.status != "skipped" or outcome.is_day_off:
        end_one_off(session, row, "paused" if outcome.status == "missed" else "completed")
    if run.model == row.model and run.requests:
        row.billing = run.billing
    if good:
        refresh_forecast(session, settings, row)


def _mark_read(session: Session, row: RoutineRow, run: RunRow) -> None:
    """Move the routine's cursors to where the run read, unless a later run has moved them further."""
    read = checkpoint_of(run)["read"]
    at = datetime.fromisoformat(read["at"])
    if not row.last_good_at or not at < row.last_good_at <= clock.now():
        save_cursors(session, row.name, read["cursors"])
        row.last_good_at = at


def _count_waste(session: Session, settings: Settings, row: RoutineRow, run: RunRow) -> None:
    """Pause a routine whose runs keep costing money without finishing. A run that goes on counts once."""
    lost = run.waits_for == "provider" and not run.has_work
    if not (run.status == "failed" or run.guard == "run" or lost) or not run.notional or run.wasted:
        return
    run.wasted = True
    row.costly_failures += 1
    if row.costly_failures >= COSTLY_FAILURES and row.state == "active":
        stand_down(session, row, "paused")
        notice = Notice(
            f"{row.title} was paused: {COSTLY_FAILURES} runs in a row cost money and didn't finish.",
            (Action("See why", "log", run.id), Action("Start it", "resume", row.name)),
        )
        notices.alert(session, settings, row, f"{row.title} is paused", notice)


def stand_down(session: Session, row: RoutineRow, state: State) -> None:
    """Turn a routine off, for good: a pause that would have ended by itself no longer does."""
    row.paused_by = row.resume_at = row.own_resume_at = None
    row.state, row.next_run, row.next_look = state, None, None
    lift_holds(session, row)


def lift_holds(session: Session, row: RoutineRow) -> None:
    """End the routine's held runs. One with work done is kept, and sleeps while the routine is off."""
    for run in filter(is_held, unfinished_runs(session, row.name)):
        if not run.has_work:
            give_up_hold(session, run)
        elif row.state != "active":
            lifecycle.suspend(session, run)


def give_up_hold(session: Session, run: RunRow) -> None:
    lifecycle.end(session, run, Outcome("skipped", notice=notice_of(run), guard=run.guard))
    events.release_events(session, run)


def end_one_off(session: Session, row: RoutineRow, state: State) -> None:
    """Give a routine whose last time has come its final state, once it has no unfinished run."""
    if row.state != "active" or row.next_run or row.trigger:
        return
    with contextlib.suppress(InputError):  # with no schedule, it is only ever run by hand
        if routine_of(row).schedule and not unfinished_runs(session, row.name):
            row.state = state


def waiting_part_way(session: Session, routine: str) -> list[RunRow]:
    """Return the routine's runs that wait with work done, or for the person."""
    waiting = (run for run in unfinished_runs(session, routine) if run.phase == "waiting")
    return [run for run in waiting if run.has_work or run.waits_for == "person"]


def take_over(session: Session, run: RunRow) -> None:
    """End the routine's earlier runs that wait part-way. Their work stays in the log."""
    for old in waiting_part_way(session, run.routine) if run.takes_over else ():
        is_early = old.waits_for in PLANNED and old.due_at and old.due_at > clock.now()
        if old.id != run.id and old.created_at <= run.created_at and not is_early:
            _give_way(session, old)


def _end_outages(session: Session, run: RunRow) -> None:
    """End the earlier runs that wait for a provider or a source with nothing done: this one did their job."""
    for old in filter(is_held, unfinished_runs(session, run.routine)) if run.takes_over else ():
        idle = old.waits_for in ("provider", "source") and not old.has_work
        if idle and (old.due_at or old.created_at) <= (run.started_at or run.created_at):
            _give_way(session, old)


def _give_way(session: Session, old: RunRow) -> None:
    why = notice_of(old)
    notice = Notice("The next run took over.") + (why and why.without(lifecycle.ANSWERS))
    notices.take_back_pause(session, old)
    lifecycle.end(session, old, Outcome("stopped", notice=notice))
    events.release_events(session, old)
