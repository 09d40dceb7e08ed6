"""Time off: pausing routines together, and the end of a timed pause or of a routine with `until`."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, select, update

from routines.core import clock
from routines.core.errors import InputError
from routines.core.notice import Action, Notice
from routines.core.outcome import Outcome, failed
from routines.core.settings import Settings
from routines.core.words import counted
from routines.definition.source_kinds import KINDS
from routines.runs import lifecycle
from routines.runs.cursors import AFTER_TIME_OFF, WATCH, save_cursors
from routines.runs.notices import alert
from routines.runs.record import record, stand_down
from routines.scheduling.claims import ON_TIME
from routines.sources.base import Look
from routines.store.routines import routine_of, schedule_of
from routines.store.runs import HELD, OWN
from routines.store.tables import CursorRow, EventRow, RoutineRow, RunRow

ACTIVE = col(RoutineRow.state) == "active"
BY_ALL = (col(RoutineRow.state) == "paused") & (col(RoutineRow.paused_by) == "all")
PASSED_OVER = "passed-over"
"""The state of an event that arrived in time off. It starts a run only if the person asks."""
_KEEP_THEIR_PLACE = ("folder", "page")  # files were put there to be dealt with, and a page fires only once


def pause_together(
    session: Session, end: datetime | None, *which: ColumnElement[bool]
) -> Sequence[RoutineRow]:
    """Turn off those that are on or would come on by themselves, until `end` or `resume --all`."""
    timed = (col(RoutineRow.state) == "paused") & col(RoutineRow.resume_at).is_not(None)
    rows = session.exec(select(RoutineRow).where(ACTIVE | BY_ALL | timed, *which)).all()
    for row in rows:
        own = row.own_resume_at if row.paused_by == "all" else row.resume_at
        stand_down(session, row, "paused")
        row.paused_by, row.own_resume_at, row.resume_at = "all", own, end and max(end, own or end)
    return rows


def end_what_is_over(session: Session, settings: Settings) -> None:
    """End the pauses whose time has come, and then the routines whose `until` has passed."""
    now = clock.now()
    for row in session.exec(select(RoutineRow).where(col(RoutineRow.resume_at) <= now)).all():
        end_pause(session, settings, row, row.resume_at or now)
    for row in session.exec(select(RoutineRow).where(ACTIVE, col(RoutineRow.ends_at) <= now)).all():
        _end_routine(session, settings, row)


def end_pause(session: Session, settings: Settings, row: RoutineRow, at: datetime) -> None:
    """Turn a routine on as of that time. Nothing that fell in the pause is made up for."""
    leave_pause(session, row)
    if row.state != "paused":
        return
    try:
        when, schedule = routine_of(row).when, schedule_of(row)
    except InputError as error:  # one broken routine never stops another
        text = f"It can no longer be read, and stays paused. {error.message}"
        outcome = failed(text, Action("Correct it", "edit", row.name))
        record(session, settings, lifecycle.queue(session, row, "schedule"), outcome)
        return
    row.state = "active"
    row.next_run = schedule.next_after(at - timedelta.resolution) if schedule else None
    row.next_look = clock.now() if when and KINDS[when.kind].poll_every else None
    if schedule and schedule.once and not row.next_run:
        _miss(session, settings, row, schedule.once, "it was paused")
    elif row.ends_at and (row.ends_at <= at or (schedule and not row.next_run)):
        stand_down(session, row, "completed")
    else:
        lifecycle.wake_soon(session, HELD, OWN, col(RunRow.routine) == row.name)


def leave_pause(session: Session, row: RoutineRow) -> None:
    """Forget how a routine was paused. After time off, what its trigger has gained starts no run."""
    was_time_off = row.resume_at or row.paused_by == "all"
    place = session.get(CursorRow, (row.name, WATCH)) if was_time_off else None
    if place and row.trigger in KINDS and row.trigger not in _KEEP_THEIR_PLACE:
        if KINDS[row.trigger].events_keep:
            save_cursors(session, row.name, {AFTER_TIME_OFF: {"passed_over": 0}})
        else:  # their moments have passed
            session.delete(place)
    row.paused_by = row.resume_at = row.own_resume_at = None


def pass_over(session: Session, settings: Settings, row: RoutineRow, seen: Look) -> None:
    """Keep from running the events of the first look after time off, and tell the person how many wait."""
    if not (mark := session.get(CursorRow, (row.name, AFTER_TIME_OFF))):
        return
    found = (col(EventRow.routine) == row.name, col(EventRow.key).in_(event.key for event in seen.events))
    waiting = update(EventRow).where(*found, col(EventRow.state) == "waiting")
    count = mark.value["passed_over"] + session.exec(waiting.values(state=PASSED_OVER)).rowcount
    if seen.again and seen.again <= clock.now():  # there was more than one look takes
        mark.value = {"passed_over": count}
        return
    session.delete(mark)
    if count:
        text = (
            f"{row.title} is on again, and has passed over {counted(count, 'item')} that came in its pause."
        )
        notice = Notice(text, (Action("Deal with what came", "resume", row.name),))
        alert(session, settings, row, f"{row.title} is back from its pause", notice)


def _end_routine(session: Session, settings: Settings, row: RoutineRow) -> None:
    """Complete a routine that is past its `until`. A last time that was slept through isn't made up for."""
    if row.next_run:
        try:
            schedule = schedule_of(row)
        except InputError:
            return  # its claim says what is wrong with it
        last = (schedule and schedule.latest_until(clock.now())) or row.next_run
        if clock.now() - last <= ON_TIME:
            return  # it is claimed next
        row.next_run = None
        _miss(session, settings, row, last, "nothing was running")
    stand_down(session, row, "completed")


def _miss(session: Session, settings: Settings, row: RoutineRow, due: datetime, why: str) -> None:
    text = f"Missed: {why} at {clock.time_text(due, ZoneInfo(row.timezone))}, which was its last time."
    record(
        session,
        settings,
        lifecycle.queue(session, row, "schedule", due),
        Outcome("missed", notice=Notice(text)),
    )
