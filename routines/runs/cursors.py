"""How far a routine has read each source, and what else it remembers between runs."""

from typing import Any

from sqlmodel import Session, select

from routines.core import clock
from routines.store.tables import CursorRow

# Cursors of our own, beside the sources'.
AFTER_TIME_OFF = "run:after-time-off"
DAYS_OFF = "not-on:"  # and the calendar's identity
FINGERPRINT = "run:fingerprint"
MEMORY = "run:memory"
NOTEBOOK = "run:notebook"
PRIVATE_MEMORY = "run:private-memory"
UNREADABLE = "run:unreadable"
WARNED = "run:warnings-told"
WATCH = "run:watch"


def cursors_of(session: Session, routine: str) -> dict[str, Any]:
    return {row.key: row.value for row in session.exec(select(CursorRow).where(CursorRow.routine == routine))}


def save_cursors(session: Session, routine: str, cursors: dict[str, Any]) -> None:
    for key, value in cursors.items():
        session.merge(CursorRow(routine=routine, key=key, value=value, at=clock.now()))
