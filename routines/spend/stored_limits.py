"""The two limits that a person sets for all routines: the month's money, and room on a plan."""

from typing import Literal, TypeAlias

from sqlalchemy import ColumnElement, case
from sqlmodel import Session, select

from routines.core import clock
from routines.core.money import DOLLAR
from routines.store import facts
from routines.store.tables import LimitRow

Name: TypeAlias = Literal["month", "plan-room"]

DEFAULTS: dict[Name, int] = {"month": 20 * DOLLAR, "plan-room": 80}


def in_force(name: Name) -> ColumnElement[int | None]:
    """Return a limit as a part of a query: its value, its default, or null if the person has lifted it."""
    stored = select(LimitRow.value).where(LimitRow.name == name)
    return case((stored.exists(), stored.scalar_subquery()), else_=DEFAULTS[name])


_IN_FORCE = {name: select(in_force(name)) for name in DEFAULTS}


def get(session: Session, name: Name) -> int | None:
    return session.connection().execute(_IN_FORCE[name]).scalar()


def set_at(session: Session, name: Name) -> float:
    return facts.LIMIT_SET.of(name).get(session) or 0


def put(session: Session, name: Name, value: int | None, at: float | None = None) -> None:
    """Set a limit, now or as a person did `at` another time. The new revision wakes the runs that wait."""
    row = session.get(LimitRow, name) or LimitRow(name=name)
    row.value, row.revision = value, row.revision + 1
    session.add(row)
    session.flush()
    facts.LIMIT_SET.of(name).put(session, clock.now().timestamp() if at is None else at)
