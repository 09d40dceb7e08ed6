"""Keeps routines that have moved to another database off while a machine may still run them on the old one.

Neither database can see the other, so both would run each routine, and each would hold the limit alone.
"""

import contextlib
import os
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, text
from sqlmodel import Session, col, select

from routines.core import clock
from routines.core.errors import InputError
from routines.core.notice import Action, Notice
from routines.core.settings import Settings
from routines.notify.outbox import enqueue, withdraw
from routines.runs.record import stand_down
from routines.scheduling.time_off import ACTIVE, BY_ALL, pause_together
from routines.spend import limits_file
from routines.store import facts, schema
from routines.store.database import Store
from routines.store.machine import known_name, machine_name
from routines.store.routines import schedule_of
from routines.store.tables import RoutineRow

LATELY = timedelta(days=7)  # a laptop may be shut for days, and still have its scheduler
_SUBJECT = "other-schedulers"
# A dump that is loaded gets new ones, and another spelling of the address doesn't.
_OBJECT_IDS = text(
    "SELECT oid || ':' || 'fact'::regclass::oid FROM pg_database WHERE datname = current_database()"
)


def own_name(store: Store, settings: Settings) -> str:
    """Name this scheduler's machine. Beside PostgreSQL, a home may be read-only."""
    return machine_name(store, settings) if os.access(settings.home, os.W_OK) else known_name(settings)


def not_here(session: Session, seen: Mapping[str, datetime], own: str) -> list[str]:
    """Return the other machines that were lately seen at those times, and haven't been here since."""
    here = facts.SCHEDULER_ON.members(session)
    lately = {name: at for name, at in seen.items() if name != own and clock.now() - at < LATELY}
    return sorted(name for name, at in lately.items() if here.get(name, at) <= at)


def warning(machines: list[str]) -> Notice:
    return Notice(
        f"These routines lately had a scheduler on {', '.join(machines)}. "
        "If it goes on with the old database, each runs twice, and the limit can be spent twice."
    )


def waiting(session: Session) -> Notice | None:
    """Say which machines the routines wait for, if any, and what ends the wait."""
    if not (awaited := facts.AWAITED.get(session)):
        return None
    follow = Action("Give it this database's address and restart it, and they go on by themselves.")
    actions = (
        Action("If it has run any since the move, restore a new backup of the old database."),
        *([follow] if schema.ledger_mark(session) else []),  # a SQLite file has no address
        Action("If it is stopped for good", "resume", "--all"),
    )
    return warning(awaited["machines"]) + Notice("So they wait here.", actions)


def wait_for(session: Session, settings: Settings, machines: list[str], *which: ColumnElement[bool]) -> None:
    """Pause these routines until the machines have come, and tell the person."""
    now, would_run = clock.now(), ACTIVE | col(RoutineRow.resume_at).is_not(None)
    rows = session.exec(select(RoutineRow).where(would_run, *which)).all() if machines else ()
    if not rows:
        return
    go_on = {row.name: (row.resume_at or min(row.next_run or now, now)).timestamp() for row in rows}
    earlier = facts.AWAITED.get(session) or {"routines": {}, "left": 0}
    facts.AWAITED.put(session, earlier | {"machines": machines, "routines": earlier["routines"] | go_on})
    pause_together(session, None, would_run, *which)
    if notice := waiting(session):
        enqueue(session, settings, "Your routines wait for another machine", notice, subject=_SUBJECT)


def outlast_pause(session: Session, end: datetime | None) -> None:
    """Have routines that the person has just paused together wait for the machines too, if it has an end."""
    if not (end and (awaited := facts.AWAITED.get(session))):
        _forget(session)
        return
    for row in session.exec(select(RoutineRow).where(BY_ALL)).all():
        awaited["routines"][row.name], row.resume_at = (row.resume_at or end).timestamp(), None
    facts.AWAITED.put(session, awaited)


def stop_waiting(session: Session) -> list[RoutineRow]:
    """Turn the wait into a timed pause, which for most is over, and return its routines."""
    if not (awaited := facts.AWAITED.get(session)):
        return []
    rows = session.exec(select(RoutineRow).where(BY_ALL, col(RoutineRow.name).in_(awaited["routines"]))).all()
    for row in rows:
        row.resume_at = datetime.fromtimestamp(max(awaited["routines"][row.name], awaited["left"]), UTC)
    _forget(session)
    return list(rows)


def _forget(session: Session) -> None:
    facts.AWAITED.forget(session)
    withdraw(session, _SUBJECT)


def check_in(store: Store, settings: Settings) -> None:
    """Record this machine's scheduler. It may be the first on a dump in a new place, or be awaited."""
    own, address = own_name(store, settings), store.begun.name
    with store.write(synced=False) as session:
        if store.url and _was_loaded(session) and facts.SCHEDULER_ON.of(own).get(session) != address:
            wait_for(session, settings, not_here(session, facts.SCHEDULER_ON.members(session), own))
        facts.SCHEDULER_ON.of(own).put(session, address)
        if (awaited := facts.AWAITED.get(session)) and own in awaited["machines"]:
            left = limits_file.last_used(store, elsewhere=True)
            _arrive(session, settings, awaited, own, left.stat().st_mtime if left else 0)


def _was_loaded(session: Session) -> bool:
    """Say, once, that the database was loaded from a dump."""
    old, ids = facts.OBJECT_IDS.get(session), session.connection().scalar(_OBJECT_IDS)
    if old != ids:
        facts.OBJECT_IDS.put(session, ids)
    return old not in (None, ids)


def _arrive(session: Session, settings: Settings, awaited: dict[str, Any], own: str, left_at: float) -> None:
    """Strike a machine off. After the last, the routines go on from when the old database was left."""
    machines, left_at = [name for name in awaited["machines"] if name != own], max(left_at, awaited["left"])
    facts.AWAITED.put(session, awaited | {"machines": machines, "left": left_at})
    if machines:
        return
    was_unheard = withdraw(session, _SUBJECT)
    had_its_time = [
        row for row in stop_waiting(session) if _was_due(row, awaited["routines"][row.name], left_at)
    ]
    notice = Notice(f"{own} now uses this database too.")
    for row in had_its_time:
        stand_down(session, row, "completed")
        check = Action(f"If {row.name} didn't", "run", row.name)
        notice += Notice(f"{row.name} fell due on the old database, and should have run there.", (check,))
    if had_its_time or not was_unheard:
        enqueue(session, settings, "Your routines go on", notice)


def _was_due(row: RoutineRow, start: float, end: float) -> bool:
    """Say whether it is a one-off whose time lies between those."""
    with contextlib.suppress(InputError):  # the end of its pause says what is wrong with it
        schedule = schedule_of(row)
        return bool(schedule and schedule.once and start <= schedule.once.timestamp() < end)
    return False
