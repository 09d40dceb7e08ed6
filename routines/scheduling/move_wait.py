"""Keeps routines that have moved to another database off while a machine may still run them on the old one.

Neither database can see the other, so both would run each routine, and each would hold the limit alone.
"""

import contextlib
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict
from sqlalchemy import ColumnElement
from sqlmodel import Session, col, select

from routines.core import clock
from routines.core.errors import InputError
from routines.core.notice import Action, Notice
from routines.core.settings import Settings
from routines.core.words import listed
from routines.definition.source_kinds import KINDS
from routines.notify.outbox import enqueue, withdraw
from routines.runs.record import stand_down
from routines.scheduling.time_off import ACTIVE, BY_ALL, end_pause, pause_together
from routines.store import facts, schema
from routines.store.routines import schedule_of
from routines.store.tables import RoutineRow

if TYPE_CHECKING:
    from routines.definition.schedule.kinds import Schedule

_SUBJECT = "move-wait"


class _Wait(BaseModel):
    model_config = ConfigDict(defer_build=True)

    machines: list[str] = []
    """Those that are still to come."""
    left: datetime | None = None
    """When any that has come last used the old database."""
    starts: dict[str, datetime] = {}
    """By routine: from when its times count."""
    ends: dict[str, datetime] = {}
    """By routine: when a pause of the person's own ends."""

    def save(self, session: Session) -> None:
        facts.MOVE_WAIT.put(session, self.model_dump(mode="json"))

    def rows(self, session: Session) -> Sequence[RoutineRow]:
        return session.exec(select(RoutineRow).where(BY_ALL, col(RoutineRow.name).in_(self.starts))).all()


def _read(session: Session) -> _Wait | None:
    return _Wait(**stored) if (stored := facts.MOVE_WAIT.get(session)) else None


def awaited(session: Session) -> list[str]:
    """Return the machines that routines wait for."""
    return wait.machines if (wait := _read(session)) else []


def warning(machines: list[str]) -> Notice:
    return Notice(
        f"These routines lately had a scheduler on {listed(machines)}. "
        "If it goes on with the old database, each runs twice, and the limit can be spent twice."
    )


def notice(session: Session) -> Notice | None:
    """Say which machines the routines wait for, if any, and what ends the wait."""
    if not (machines := awaited(session)):
        return None
    follow = Action("Give it this database's address and restart it, and they go on by themselves.")
    actions = (
        Action("If it has run any or taken events since the move, restore a new backup of the old database."),
        *([follow] if schema.ledger_mark(session) else []),  # a SQLite file has no address
        Action("If it is stopped for good", "resume", "--all"),
    )
    return warning(machines) + Notice("So they wait here.", actions)


def begin(session: Session, settings: Settings, machines: list[str], *which: ColumnElement[bool]) -> None:
    """Pause these routines until the machines have come, and tell the person."""
    would_run = ACTIVE | col(RoutineRow.resume_at).is_not(None)
    if not (machines and (rows := session.exec(select(RoutineRow).where(would_run, *which)).all())):
        return
    wait, now = _read(session) or _Wait(), clock.now()
    wait.machines = sorted({*wait.machines, *machines})
    wait.starts |= {row.name: row.resume_at or min(row.next_run or now, now) for row in rows}
    wait.ends |= {row.name: row.resume_at for row in rows if row.resume_at}
    wait.save(session)
    pause_together(session, None, would_run, *which)
    if said := notice(session):
        enqueue(session, settings, "Your routines wait for another machine", said, subject=_SUBJECT)


def outlast_pause(session: Session, end: datetime | None) -> Notice | None:
    """Keep the wait beyond a pause of all that the person has just begun. One with no end replaces it."""
    if not (end and (wait := _read(session))):
        _forget(session)
        return None
    for row in session.exec(select(RoutineRow).where(BY_ALL)).all():
        wait.ends[row.name], row.resume_at = row.resume_at or end, None
        wait.starts.setdefault(row.name, end)
    wait.save(session)
    return Notice(f"The pause lasts until {clock.day_text(end)} at least.") + (notice(session) or Notice(""))


def arrive(session: Session, settings: Settings, machine: str, left: datetime | None) -> None:
    """Strike a machine off. After the last, the routines go on from when the old database was left."""
    if not (wait := _read(session)):
        return
    wait.machines.remove(machine)
    wait.left = max(filter(None, (wait.left, left)), default=None)
    wait.save(session)
    if not wait.machines:
        was_heard_of = not withdraw(session, _SUBJECT)
        end(session, settings, f"{machine} now uses this database too." if was_heard_of else "")


def end(session: Session, settings: Settings, news: str = "") -> set[str]:
    """Turn the routines on, but for those in a pause of the person's, and name them all."""
    if not (wait := _read(session)):
        return set()
    said, rows = Notice(news), wait.rows(session)
    due, off = list[str](), list[str]()
    for row in rows:
        if schedule := _if_it_fell_due_there(wait, row):
            due.append(row.name)
        if schedule and schedule.once:
            stand_down(session, row, "completed")
        elif not _go_on(session, settings, wait, row):
            off.append(row.name)
    if due:
        text = f"{listed(due)} fell due on the old database, and should have run there."
        said += Notice(text, (Action("If you lack a result", "run", "NAME" if due[1:] else due[0]),))
    if off:
        said += Notice(f"Your own pause still holds {listed(off)}.")
    if news or due:
        enqueue(session, settings, "Your routines wait no longer", said)
    _forget(session)
    return {row.name for row in rows}


def _go_on(session: Session, settings: Settings, wait: _Wait, row: RoutineRow) -> bool:
    """Turn a routine on, or leave it to the end of the person's pause, and say whether it was the first."""
    start, own_end = wait.starts[row.name], wait.ends.get(row.name)
    row.resume_at = at = max(filter(None, (start, own_end, wait.left)))
    if own_end and own_end > clock.now():
        return False
    may_be_dealt_with = at > start and row.trigger in KINDS and KINDS[row.trigger].events_keep
    if not (own_end or may_be_dealt_with):
        row.paused_by = row.resume_at = None  # it was no time off, after which events are passed over
    end_pause(session, settings, row, min(at, clock.now()))
    return True


def _if_it_fell_due_there(wait: _Wait, row: RoutineRow) -> "Schedule | None":
    """Return a routine's schedule if one of its times came before the old database was left."""
    with contextlib.suppress(InputError):  # the end of its pause says what is wrong with it
        schedule = schedule_of(row)
        due = schedule and schedule.next_after(wait.starts[row.name] - timedelta.resolution)
        return schedule if due and wait.left and due < wait.left else None
    return None


def _forget(session: Session) -> None:
    facts.MOVE_WAIT.forget(session)
    withdraw(session, _SUBJECT)
