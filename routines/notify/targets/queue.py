"""The outbox's rows for one target: which goes next, and what follows when one fails.

A row holds a hash of its target, and the target is looked up in the routine at each try. So no address or
header is stored twice, a mended target gets what waited, and one that was taken out gets nothing more.
"""

import hashlib
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from typing import TYPE_CHECKING

from sqlalchemy import bindparam
from sqlmodel import Session, col, or_, select

from routines.core import clock
from routines.core.errors import InputError
from routines.core.notice import Action, Notice
from routines.core.settings import Settings
from routines.notify.channel_queue import (
    BACKOFF_SECONDS,
    COPY_WAIT,
    GIVE_UP_AFTER,
    MOST_UNANSWERED,
    PENDING,
    SUSPECT_AFTER,
    let_copies_go,
)
from routines.notify.outbox import tell_once
from routines.notify.targets.files import Mark
from routines.store import facts
from routines.store.routines import channels_of, routine_of
from routines.store.runs import routine_row
from routines.store.tables import OutboxRow, RoutineRow, RunRow

if TYPE_CHECKING:
    from routines.definition.outputs import Target
    from routines.definition.routine import Routine

TELL_AFTER = timedelta(minutes=10)  # longer than a receiver's restart
ELSEWHERE_WAIT = timedelta(minutes=1)
ELSEWHERE = "The machine that ran it, where it is to be delivered, has no scheduler or worker running."
_MAY_HAVE_IT = "It may have taken the result."

FOR_A_TARGET = col(OutboxRow.parcel).is_not(None)
_DUE = or_(col(OutboxRow.next_at) <= bindparam("now"), col(OutboxRow.last_error) == ELSEWHERE)
_DUE_LANES = select(OutboxRow.channel).where(PENDING, FOR_A_TARGET, _DUE)


class MayHaveArrived(InputError):
    """A try failed, but the target may have taken the result, so the next may be one more copy."""

    def __init__(self, message: str, fix: str, *, is_likely: bool = False) -> None:
        super().__init__(f"{message} {_MAY_HAVE_IT}", fix)
        self.is_likely = is_likely


@dataclass(frozen=True, slots=True)
class Parcel:
    """What a delivery needs beside its text."""

    times: dict[str, str]
    """The run's `${TODAY}` and `${LAST_RUN}`, which a late try keeps."""
    is_json: bool
    private: bool
    machine: str | None
    """With several machines, the one whose files and commands are meant."""
    mark: Mark | None = None
    restored: bool = False
    """It came from a backup, and may have been delivered after that was made."""
    earlier_copies: int = 0
    """For a restored append: how many earlier results put the same text in the same file."""

    @classmethod
    def of(cls, row: OutboxRow) -> "Parcel":
        return cls(**row.parcel or {})

    def dated(self, text: str) -> str:
        """Fill in the run's times."""
        for name, value in self.times.items():
            text = text.replace(f"${{{name}}}", value)
        return text


def lane_of(routine: RoutineRow, target: "Target") -> str:
    """Return the name that a target's rows have in place of a channel's. It outlasts a renaming."""
    whose = f"{routine.created_at.timestamp()} {target.model_dump_json(exclude_defaults=True)}"
    return f"{target.kind}:{hashlib.sha256(whose.encode()).hexdigest()[:16]}"


def routine_for(session: Session, row: OutboxRow) -> RoutineRow | None:
    """Return the routine whose result this is, unless it was removed."""
    run = session.get(RunRow, row.run_id)
    return routine_row(session, run) if run else None


def _kind(row: OutboxRow) -> str:
    return row.channel.partition(":")[0]


def enqueue(
    session: Session, routine: RoutineRow, run_id: str, target: "Target", parcel: Parcel, body: str
) -> OutboxRow:
    """Queue a result behind those that wait for the same target."""
    now, lane = clock.now(), lane_of(routine, target)
    latest = [row.created_at + timedelta(microseconds=1) for row in _waiting(session, lane)]
    row = OutboxRow(run_id=run_id, channel=lane, title=_named(target), body=body, next_at=now)
    row.created_at, row.urgent = max([now, *latest]), True  # it wakes nobody, so quiet hours don't hold it
    row.parcel = asdict(replace(parcel, machine=None) if target.kind == "post" else parcel)
    session.add(row)
    return row


def _named(target: "Target") -> str:
    """Name a target for a person. An address or a command may hold a secret."""
    return {"post": "its address", "command": "its command"}.get(target.kind, target.to)


def _waiting(session: Session, lane: str) -> list[OutboxRow]:
    found = select(OutboxRow).where(PENDING, OutboxRow.channel == lane)
    return list(session.exec(found.order_by(col(OutboxRow.created_at))))


def due_lanes(session: Session) -> set[str]:
    return set(session.connection().execute(_DUE_LANES, {"now": clock.now()}).scalars())


def may_be_passed(row: OutboxRow) -> bool:
    """Say whether the fault may be this result's alone. A file's results always stay in order."""
    return bool(row.attempts >= SUSPECT_AFTER or row.unanswered) and _kind(row) not in ("append", "write")


def take(
    session: Session, settings: Settings, lane: str, machine: str | None, *, passing: bool
) -> OutboxRow | None:
    """Return the row to try now. They go in order, but one that fails again and again is passed.

    The oldest is tried first whenever a later one is due, as the fault may be over. `passing` says it isn't.
    """
    now, rows = clock.now(), _waiting(session, lane)
    early: list[OutboxRow] = []
    if passing:
        rows.sort(key=lambda row: row.attempts)
    for row in rows:
        if Parcel.of(row).machine not in (None, machine) and machine:
            if row.next_at and row.next_at < now - ELSEWHERE_WAIT:
                row.next_at, row.last_error = now + ELSEWHERE_WAIT, ELSEWHERE
                _tell(session, settings, row, Action("Start one there", "worker"))
        elif row.last_error == ELSEWHERE or (row.next_at and row.next_at <= now):
            return [*early, row][0]
        elif not may_be_passed(row):
            for behind in rows[rows.index(row) + 1 :]:
                behind.next_at = max(filter(None, (behind.next_at, row.next_at)))
            break
        elif not (passing or _MAY_HAVE_IT in (row.last_error or "")):
            early.append(row)
    return None


def destination(session: Session, row: OutboxRow) -> "tuple[Routine, Target] | None":
    """Return where a row goes. If nowhere as it stands, it is moved to a mended target, or closed."""
    stored = routine_for(session, row)
    if not stored or not (target := target_for(session, row, stored)):
        _close(row, "dropped")
    elif row.channel != lane_of(stored, target):
        row.channel, row.title = lane_of(stored, target), _named(target)
        row.attempts = row.unanswered = 0
    elif is_overtaken(session, row, "sent"):
        _close(row, "sent")
    else:
        return routine_of(stored), target
    return None


def target_for(session: Session, row: OutboxRow, stored: RoutineRow) -> "Target | None":
    """Return a row's target or, if that is gone, a new one of its kind, which is taken for it mended."""
    lanes = {lane_of(stored, target): target for target in routine_of(stored).deliver}
    if row.channel in lanes:
        return lanes[row.channel]
    had = set(session.exec(select(OutboxRow.channel).where(OutboxRow.run_id == row.run_id)))
    return next((each for lane, each in lanes.items() if lane not in had and each.kind == _kind(row)), None)


def is_overtaken(session: Session, row: OutboxRow, *states: str) -> bool:
    """Say whether a row is a `write`, and a later one in any of these states replaces the same file."""
    later = select(OutboxRow).where(
        col(OutboxRow.state).in_(states),
        col(OutboxRow.created_at) > row.created_at,
        OutboxRow.channel == row.channel,
    )
    return _kind(row) == "write" and any(file_of(each) == file_of(row) for each in session.exec(later))


def file_of(row: OutboxRow) -> str:
    """Return the path of a row's file as it is written, with the run's times filled in."""
    return Parcel.of(row).dated(row.title)


def _close(row: OutboxRow, state: str) -> None:
    row.state, row.next_at, row.last_error = state, None, None


def keep_mark(row: OutboxRow, mark: Mark) -> None:
    row.parcel = asdict(replace(Parcel.of(row), mark=mark))


def went(session: Session, row: OutboxRow) -> None:
    """Close a row that was delivered, and forget its target's trouble."""
    _close(row, "sent")
    let_copies_go(session, row.channel)
    for stage in ("late", "lost"):
        facts.TOLD.of(f"{stage}:{row.channel}").forget(session)
    if ours := Parcel.of(row).mark:  # another's try at the same text must not take this copy for its own
        for other in session.exec(select(OutboxRow).where(PENDING, FOR_A_TARGET, OutboxRow.body == row.body)):
            if (mark := Parcel.of(other).mark) and mark["path"] == ours["path"]:
                keep_mark(other, {**mark, "copies": max(mark["copies"], ours["copies"] + 1)})


def failed(session: Session, settings: Settings, row: OutboxRow, error: InputError) -> None:
    """Put a row off until its next try, or give it up."""
    if row.state != "pending":  # a try that had stalled got through meanwhile
        return
    now = clock.now()
    row.attempts, row.last_error = row.attempts + 1, settings.redact(error.message)
    row.next_at = now + timedelta(seconds=BACKOFF_SECONDS[min(row.attempts, len(BACKOFF_SECONDS)) - 1])
    if isinstance(error, MayHaveArrived):
        row.unanswered += error.is_likely
        if may_be_passed(row):
            row.next_at = now + (TELL_AFTER if now - row.created_at < TELL_AFTER else COPY_WAIT)
    is_too_old = row.attempts >= len(BACKOFF_SECONDS) and now - row.created_at > GIVE_UP_AFTER
    if is_too_old or row.unanswered >= MOST_UNANSWERED:
        row.state, row.next_at = "failed", None
    if row.attempts > 1 and (stored := routine_for(session, row)):
        _tell(session, settings, row, *error.actions, *remedies(stored.name))


def remedies(routine: str) -> tuple[Action, ...]:
    return Action("Change where it goes", "edit", routine), Action("Try now", "doctor", "--fix")


def _tell(session: Session, settings: Settings, row: OutboxRow, *actions: Action) -> None:
    """Tell the person once that a target fails, and once more if a result is given up."""
    stored = routine_for(session, row)
    if not stored or clock.now() - row.created_at < TELL_AFTER:
        return
    stage, fate = "late", "Its results are kept, and tried again for a week."
    if row.state == "failed":
        which = "were sent three times" if row.unanswered >= MOST_UNANSWERED else "have waited a week"
        stage, fate = "lost", f"Results that {which} are no longer tried. They stay in its history."
    elif row.unanswered:
        fate = "Each result is sent three times at most."
    title, notice = (
        f"{stored.title} can't deliver to {row.title}",
        Notice(f"{row.last_error} {fate}", actions),
    )
    tell_once(
        session, settings, f"{stage}:{row.channel}", title, notice, channels=channels_of(stored) or None
    )
