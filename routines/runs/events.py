"""Events wait in the store, join a run, and are done only when that run is."""

from collections.abc import Iterable
from datetime import timedelta
from itertools import accumulate

from sqlalchemy import ColumnElement, bindparam
from sqlmodel import Session, col, func, select, update

from routines.core import clock
from routines.core.notice import Action, Notice
from routines.core.outcome import GOOD
from routines.store.runs import result_of
from routines.store.tables import EventRow, RoutineRow, RunRow

AT_A_TIME = 20  # more would crowd one prompt
TRIES = 3
MAX_TEXT = 64 * 1024
MAX_TOGETHER = 4 * MAX_TEXT  # twenty of the largest would overflow a model's window, and fail together

_FOLLOWERS = select(RoutineRow.name).where(
    RoutineRow.trigger == bindparam("of"), RoutineRow.state == "active"
)


def store_events(
    session: Session, routine: str, events: Iterable[tuple[str, str]], *, private: bool = False
) -> int:
    """Keep each (key, text) that is new, and say how many were."""
    new, now = 0, clock.now()
    for key, text in events:
        if not session.get(EventRow, (routine, key)):
            cut = "\n[The rest was cut.]" if len(text) > MAX_TEXT else ""
            at = now + timedelta(microseconds=new)  # keeps their order, however coarse the clock
            session.add(
                EventRow(routine=routine, key=key, text=text[:MAX_TEXT] + cut, at=at, private=private)
            )
            new += 1
    return new


def take_events(session: Session, run: RunRow, *, unclaimed: bool) -> list[EventRow]:
    """Give the run the oldest waiting events. With `unclaimed`, those that another run has stay with it."""
    release_events(session, run)  # an attempt that crashed may have taken others
    waiting = select(EventRow).where(EventRow.state == "waiting", EventRow.routine == run.routine)
    if unclaimed:
        waiting = waiting.where(col(EventRow.run_id).is_(None))
    oldest = session.exec(waiting.order_by(col(EventRow.at)).limit(AT_A_TIME)).all()
    sizes = accumulate(len(event.text) for event in oldest)
    events = [event for event, size in zip(oldest, sizes, strict=True) if size <= MAX_TOGETHER]
    for event in events:
        event.run_id = run.id
    return events


def _taken_by(run: RunRow) -> tuple[ColumnElement[bool], ...]:
    return col(EventRow.run_id) == run.id, col(EventRow.state) == "waiting"


def release_events(session: Session, run: RunRow) -> None:
    """Let the run's events wait for another."""
    session.exec(update(EventRow).where(*_taken_by(run)).values(run_id=None))


def close_events(session: Session, run: RunRow, *, keep: bool) -> int:
    """Deal with the events of a run that has ended, and say how many were set aside for failing too often."""
    ours, aside = update(EventRow).where(*_taken_by(run)), 0
    gave_up = run.trigger == "event" and run.status in ("failed", "stopped")
    if gave_up and not session.exec(select(EventRow.key).where(*_taken_by(run))).first():
        take_events(session, run, unclaimed=True)  # or they would start another like it, for ever
    if run.status in GOOD:
        session.exec(ours.values(state="done", text=""))  # the key stays, to drop a repeat
    elif run.status == "failed":
        session.exec(ours.values(failures=EventRow.failures + 1))
        aside = session.exec(ours.where(col(EventRow.failures) >= TRIES).values(state="set-aside")).rowcount
    elif not keep:
        session.exec(ours.values(state="set-aside"))
    release_events(session, run)
    return aside


def follower_of(routine: str) -> str:
    """Return the `trigger` of a routine that runs when this one succeeds."""
    return f"routine:{routine}"


def fire_followers(session: Session, run: RunRow) -> None:
    for name in session.connection().execute(_FOLLOWERS, {"of": follower_of(run.routine)}).scalars().all():
        text = f"{run.routine} succeeded with this result:\n{result_of(run).text}"
        store_events(session, name, [(run.id, text)], private=run.private)


def set_aside_notices(session: Session) -> dict[str, Notice]:
    """Say, by routine, how many of its events are set aside."""
    aside = select(EventRow.routine, func.count()).where(EventRow.state == "set-aside")
    return {
        name: Notice(
            f"{name} has {'an event' if count == 1 else f'{count} events'} set aside, not yet dealt with.",
            (Action("Try again", "resume", name),),
        )
        for name, count in session.exec(aside.group_by(EventRow.routine))
    }
