"""Keeps routines that have moved to another database off while a machine may still run them on the old one.

Neither database can see the other, so both would run each routine, and each would hold the limit alone.
"""

import os
import socket
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, text
from sqlmodel import Session, col, select

from routines.core import clock
from routines.core.notice import Action, Notice
from routines.core.settings import Settings
from routines.notify.outbox import enqueue, withdraw
from routines.scheduling.time_off import ACTIVE, BY_ALL, pause_together
from routines.spend import limits_file
from routines.store import facts
from routines.store.database import Store
from routines.store.machine import machine_name
from routines.store.tables import RoutineRow

LATELY = timedelta(days=7)  # a laptop may be shut for days, and still have its scheduler
_SUBJECT = "other-schedulers"
# A dump that is loaded gets new ones, and another spelling of the address doesn't.
_OBJECT_IDS = text(
    "SELECT oid || ':' || 'fact'::regclass::oid FROM pg_database WHERE datname = current_database()"
)


def own_name(store: Store, settings: Settings) -> str:
    """Name this scheduler's machine. Beside PostgreSQL, a home may be read-only."""
    return machine_name(store, settings) if os.access(settings.home, os.W_OK) else socket.gethostname()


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


def wait_for(
    session: Session, settings: Settings, machines: list[str], *which: ColumnElement[bool]
) -> Notice | None:
    """Pause these routines until the machines have come, and tell the person."""
    now, would_run = clock.now(), ACTIVE | col(RoutineRow.resume_at).is_not(None)
    rows = session.exec(select(RoutineRow).where(would_run, *which)).all() if machines else ()
    if not rows:
        return None
    go_on = {row.name: (row.resume_at or min(row.next_run or now, now)).timestamp() for row in rows}
    earlier = facts.AWAITED.get(session) or {"routines": {}}
    facts.AWAITED.put(session, {"machines": machines, "routines": earlier["routines"] | go_on})
    pause_together(session, None, would_run, *which)
    actions = (
        Action("Give it this database's address, and they go on by themselves."),
        Action("Or stop it, and then", "resume", "--all"),
    )
    notice = warning(machines) + Notice("So they are paused here.", actions)
    enqueue(session, settings, "Your routines wait for another machine", notice, subject=_SUBJECT)
    return notice


def stop_waiting(session: Session) -> bool:
    """Leave the routines as they are from now on. Say whether nobody had yet heard of the wait."""
    facts.AWAITED.forget(session)
    return withdraw(session, _SUBJECT)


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
    go_on = {name: max(at, left_at) for name, at in awaited["routines"].items()}
    if machines := [name for name in awaited["machines"] if name != own]:
        facts.AWAITED.put(session, {"machines": machines, "routines": go_on})
        return
    for row in session.exec(select(RoutineRow).where(BY_ALL, col(RoutineRow.name).in_(go_on))):
        row.resume_at = datetime.fromtimestamp(go_on[row.name], UTC)
    if not stop_waiting(session):
        enqueue(session, settings, "Your routines go on", Notice(f"{own} now uses this database too."))
