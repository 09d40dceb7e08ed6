"""Records which machines schedule on a database, so that a move can tell which of them it has left behind."""

import os
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from sqlalchemy import text
from sqlmodel import Session

from routines.core import clock
from routines.core.settings import Settings
from routines.scheduling import move_wait
from routines.spend import limits_file
from routines.store import facts
from routines.store.database import Store
from routines.store.machine import known_name, machine_name

LATELY = timedelta(days=7)  # a laptop may be shut for days, and still have its scheduler
# A dump that is loaded gets new ones, and another spelling of the address doesn't.
_OBJECT_IDS = text(
    "SELECT oid || ':' || 'fact'::regclass::oid FROM pg_database WHERE datname = current_database()"
)


def not_here(session: Session, seen: Mapping[str, datetime], own: str) -> list[str]:
    """Return the other machines that were lately seen at those times, and haven't been here since."""
    here = facts.SCHEDULER_ON.members(session)
    lately = {name: at for name, at in seen.items() if name != own and clock.now() - at < LATELY}
    return sorted(name for name, at in lately.items() if here.get(name, at) <= at)


def check_in(store: Store, settings: Settings) -> None:
    """Record this machine's scheduler. It may be the first on a dump in a new place, or be awaited."""
    is_writable = os.access(settings.home, os.W_OK)  # beside PostgreSQL, a home may be read-only
    own, address = machine_name(store, settings) if is_writable else known_name(settings), store.begun.name
    with store.write(synced=False) as session:
        if store.url and _was_loaded(session) and facts.SCHEDULER_ON.of(own).get(session) != address:
            move_wait.begin(session, settings, not_here(session, facts.SCHEDULER_ON.members(session), own))
        facts.SCHEDULER_ON.of(own).put(session, address)
        if own in move_wait.awaited(session):
            old = limits_file.last_used(store, elsewhere=True)
            left = datetime.fromtimestamp(old.stat().st_mtime, UTC) if old else None
            move_wait.arrive(session, settings, own, left)


def _was_loaded(session: Session) -> bool:
    """Say, once, that the database was loaded from a dump."""
    old, ids = facts.OBJECT_IDS.get(session), session.connection().scalar(_OBJECT_IDS)
    if old != ids:
        facts.OBJECT_IDS.put(session, ids)
    return old not in (None, ids)
