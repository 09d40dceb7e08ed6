"""Reading runs: the conditions that queries share, and a row's notice and result."""

from datetime import datetime
from typing import cast

from sqlalchemy import bindparam, case
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, exists, func, select

from routines.core.checkpoint import Checkpoint
from routines.core.notice import Notice
from routines.core.outcome import HOLDS, Hold, Result
from routines.store.tables import LimitRow, RoutineRow, RunRow

OWN = col(RunRow.own)
QUEUED = col(RunRow.phase) == "queued"
RUNNING = col(RunRow.phase) == "running"
WAITING = col(RunRow.phase) == "waiting"
DONE = col(RunRow.phase) == "done"
UNFINISHED = col(RunRow.phase).in_(("queued", "running", "waiting"))
HELD = WAITING & col(RunRow.waits_for).in_(tuple(HOLDS))
"""A run that waits for something that cures itself. Its routine is then held."""

LIMITS_REVISION = select(func.coalesce(func.sum(LimitRow.revision), 0)).scalar_subquery()
_LIMIT_CHANGED = col(RunRow.waits_for).in_(("month", "plan")) & (col(RunRow.limits_seen) != LIMITS_REVISION)
WAKES_AT = case((_LIMIT_CHANGED, col(RunRow.finished_at)), else_=col(RunRow.wake_at))
"""When a waiting run goes again: at its time, or at once if a limit has changed since it was refused."""

_later = aliased(RunRow)
_OVERTAKEN = exists().where(
    col(_later.phase).in_(("queued", "running", "waiting")),
    col(_later.routine) == RunRow.routine,
    col(_later.own),
    col(_later.due_at) > RunRow.due_at,
)
ASLEEP = WAITING & col(RunRow.wake_at).is_not(None) & ~(OWN & HELD & _OVERTAKEN)
"""A run that will wake by itself. A held one gives way while a later due time is tried."""

_RUN = (
    select(RunRow, RoutineRow)
    .outerjoin(RoutineRow, OWN & (col(RunRow.routine) == RoutineRow.name))
    .where(RunRow.id == bindparam("run"), RunRow.owner == bindparam("owner"))
)
_OF_ROUTINE = (RunRow.routine == bindparam("name"), OWN)
_UNFINISHED = select(RunRow).where(UNFINISHED, *_OF_ROUTINE)
_ANY_WAITING = select(RunRow.id).where(WAITING, *_OF_ROUTINE)


def routine_row(session: Session, run: RunRow) -> RoutineRow | None:
    """Return the stored routine that the run belongs to, if any. One that is loaded costs no query."""
    return session.get(RoutineRow, run.routine) if run.own else None


def run_and_routine(session: Session, run_id: str, owner: str) -> tuple[RunRow, RoutineRow | None] | None:
    """Return a run with its stored routine, if it still has that owner."""
    return session.exec(_RUN, params={"run": run_id, "owner": owner}).first()


def unfinished_runs(session: Session, routine: str) -> list[RunRow]:
    """Return a routine's runs that aren't over, oldest first."""
    return sorted(session.exec(_UNFINISHED, params={"name": routine}), key=lambda run: run.created_at)


def has_waiting_runs(session: Session, routine: str) -> bool:
    return bool(session.connection().execute(_ANY_WAITING, {"name": routine}).first())


def holds(session: Session) -> dict[str, tuple[Hold, datetime]]:
    """Return what each held routine waits for, and until when."""
    found = select(RunRow.routine, RunRow.waits_for, WAKES_AT).where(ASLEEP, HELD, OWN)
    return {name: (HOLDS[waits_for], at) for name, waits_for, at in session.connection().execute(found)}


def is_held(run: RunRow) -> bool:
    return run.phase == "waiting" and run.waits_for in HOLDS


def checkpoint_of(run: RunRow) -> Checkpoint:
    return cast(Checkpoint, run.state or {})


def notice_of(run: RunRow) -> Notice | None:
    return Notice.stored(run.message, run.actions) if run.message else None


def result_of(run: RunRow) -> Result:
    return Result(run.answer, run.data, tuple(run.notes or ()))
