"""One process's turn at a channel: which message goes next, and what follows when one fails."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import bindparam
from sqlmodel import Session, col, select, update

from routines.core import clock
from routines.core.notice import Action, Notice
from routines.core.settings import Settings
from routines.notify import quiet
from routines.notify.channels import channel_names, record_trouble
from routines.notify.courier import ANSWER_SECONDS, BROKE_OFF, Sent
from routines.notify.outbox import enqueue, tell_once, trouble_key, withdraw
from routines.notify.receipts import SILENT
from routines.store import facts, leases
from routines.store.tables import ChannelRow, OutboxRow, RunRow

BACKOFF_SECONDS = (1, 3, 10, 30, 60, 300, 900, 1800)  # most faults are a blink; a long one needs no hurry
LEASE = timedelta(seconds=ANSWER_SECONDS + 15)  # outlasts one send, and is all that a crash delays
SUSPECT_AFTER = 4  # tries, after which the fault may be the message's and not the channel's
MOST_UNANSWERED = 3  # each such try may be one more copy on the phone
SECOND_COPY_SECONDS = 60  # after a service broke off, before the message's second copy
COPY_WAIT = timedelta(hours=12)  # before a later copy, so that a fault of some hours doesn't use them up
TELL_AFTER = timedelta(hours=1)  # longer than a restart or a tunnel
GIVE_UP_AFTER = timedelta(days=7)  # outlasts a holiday weekend; by then a briefing is of no use
ELSEWHERE_WAIT = timedelta(seconds=30)
UNCONFIRMED = "A message was sent to it more than once with no answer, and may not have arrived."
NO_URL = "Its URL isn't set on this machine."
_COPY_IS_DUE = "The service timed out or broke at the last try."

PENDING = col(OutboxRow.state) == "pending"
_AWAITS_LAST_COPY = col(OutboxRow.last_error).is_not_distinct_from(BROKE_OFF) & (
    col(OutboxRow.unanswered) > 1
)
"""A message that waits for its last copy. It has a time of its own, where the others share the channel's."""
_HELD_BACK = _AWAITS_LAST_COPY | col(OutboxRow.last_error).in_((SILENT, _COPY_IS_DUE))
_WORKS = (
    update(ChannelRow)
    .where(col(ChannelRow.name) == bindparam("channel"), col(ChannelRow.test_error).is_not(None))
    .values(test_error=None)
)


def _change(session: Session, channel: str, *conditions: Any, **values: Any) -> None:
    waiting = update(OutboxRow).where(PENDING, col(OutboxRow.channel) == channel, *conditions)
    session.exec(waiting.values(values).execution_options(synchronize_session=False))


def _try_at(session: Session, channel: str, at: datetime) -> None:
    _change(session, channel, ~_AWAITS_LAST_COPY, next_at=at)


def _waiting(channel: str) -> Any:
    return select(OutboxRow).where(PENDING, OutboxRow.channel == channel).limit(1)


@dataclass
class ChannelQueue:
    """A channel's messages. It is leased, so they go once and in order with any number of processes."""

    settings: Settings
    channel: str
    failed: list[OutboxRow] = field(default_factory=list)
    owner: str = field(default_factory=leases.new_owner)
    _in_a_row: int = 0

    @property
    def _lease(self) -> str:
        return f"sending:{self.channel}"

    def begin(self, session: Session) -> OutboxRow | None:
        """Take the channel and return its first message, if one is due and no other process is sending."""
        _change(
            session,
            self.channel,
            _AWAITS_LAST_COPY,
            col(OutboxRow.next_at) <= clock.now(),
            last_error=_COPY_IS_DUE,
        )
        if not self._renew(session):
            _try_at(session, self.channel, clock.now() + LEASE)  # its holder goes on until none waits
            return None
        _change(
            session, self.channel, col(OutboxRow.last_error) == NO_URL, last_error=None, next_at=clock.now()
        )
        if not session.exec(_waiting(self.channel).where(col(OutboxRow.next_at) <= clock.now())).first():
            leases.release(session, self._lease, self.owner)
            return None
        _try_at(session, self.channel, clock.now() + LEASE)
        return self._take(session)

    def advance(self, session: Session, message: OutboxRow, sent: Sent) -> OutboxRow | None:
        """Record how a message went, and return the next."""
        went_on = sent.parts > message.parts_sent and not sent.unanswered
        message.attempts = 0 if sent.error and went_on else message.attempts + 1
        gave_up_a_part = self._record(session, message, sent) > sent.parts
        error = None if went_on or gave_up_a_part else sent.error  # after progress the rest is tried at once
        if went_on and not sent.error:
            session.connection().execute(_WORKS, {"channel": self.channel})
            let_copies_go(session, self.channel)
        if not self._renew(session):
            return None
        self._in_a_row = self._in_a_row + 1 if error else 0
        if error:
            message.last_error = error
            self.failed.append(message)
            if message.attempts < SUSPECT_AFTER or self._in_a_row > 1:
                return self._end(session)
        return self._take(session)

    def _record(self, session: Session, message: OutboxRow, sent: Sent) -> int:
        """Save a try, and return how many of the message's parts are done with."""
        parts = sent.parts
        unanswered = sent.unanswered + (message.unanswered if parts == message.parts_sent else 0)
        if unanswered >= MOST_UNANSWERED:  # the service most likely has that part, so go on with the next
            parts, unanswered = parts + 1, 0
            _warn_in_run(session, message)
            _tell_unconfirmed(session, self.settings, self.channel)
        changes: dict[str, Any] = {
            "attempts": message.attempts,
            "parts_sent": parts,
            "unanswered": unanswered,
        }
        if not sent.error:
            changes |= {"state": "sent", "next_at": None}
        elif sent.error == BROKE_OFF and unanswered > 1:
            changes["next_at"] = clock.now() + COPY_WAIT
            _tell_unconfirmed(session, self.settings, self.channel)
        _change(session, self.channel, col(OutboxRow.id) == message.id, last_error=sent.error, **changes)
        return parts

    def give_back(self, session: Session, message: OutboxRow, sent: Sent | None) -> None:
        """End the turn of a process that is told to stop, so that the next needn't wait for the lease."""
        if sent and (sent.unanswered or sent.parts > message.parts_sent):
            self._record(session, message, sent)
        if leases.release(session, self._lease, self.owner):
            _try_at(session, self.channel, clock.now())

    def _renew(self, session: Session) -> bool:
        return leases.acquire(session, self._lease, self.owner, LEASE)

    def _take(self, session: Session) -> OutboxRow | None:
        """Return the oldest message. After a failure it is the least tried, so that none blocks the rest."""
        query = _waiting(self.channel).where(col(OutboxRow.id).not_in([row.id for row in self.failed]))
        query = query.where(quiet.may_go(self.settings), ~_AWAITS_LAST_COPY)
        if self._in_a_row:
            query = query.order_by(col(OutboxRow.attempts))
        message: OutboxRow | None = session.exec(query.order_by(col(OutboxRow.created_at))).first()
        if message is None:
            return self._end(session)
        session.expunge(message)
        return message

    def _end(self, session: Session) -> OutboxRow | None:
        """End the turn. After a failure, set the time of the next and tell of a fault that lasts."""
        leases.release(session, self._lease, self.owner)
        if not self.failed:
            if facts.TOLD.of(key := trouble_key(self.channel)).written_at(session):
                _take_back(session, key)
            return None
        first = self.failed[0]
        if (
            first.subject
            and first.subject.startswith(trouble_key(""))
            and _has_failed_everywhere(session, first)
        ):
            _take_back(session, first.subject)  # it is this machine that is offline, so that news was wrong
        wait = BACKOFF_SECONDS[min(first.attempts, len(BACKOFF_SECONDS)) - 1]
        if first.last_error == BROKE_OFF:
            wait = max(wait, SECOND_COPY_SECONDS)
        _try_at(session, self.channel, clock.now() + timedelta(seconds=wait))
        if first.attempts >= SUSPECT_AFTER:
            _tell_others(session, self.settings, first)
        if first.attempts >= len(BACKOFF_SECONDS):  # a week asleep is not a week of trying
            _give_up(session, self.channel, first.last_error)
        return None


def let_copies_go(session: Session, channel: str) -> None:
    """Have the copies that are held back for a channel or target go now, whatever a probe would say."""
    _change(session, channel, _HELD_BACK, last_error=None, next_at=clock.now())


def leave_to_others(session: Session, settings: Settings, channel: str) -> None:
    """Mark a channel's messages for a machine that has its URL, which takes them at once."""
    due = col(OutboxRow.next_at) <= clock.now()
    _change(session, channel, due, next_at=clock.now() + ELSEWHERE_WAIT, last_error=NO_URL)
    oldest = session.exec(_waiting(channel).order_by(col(OutboxRow.created_at))).first()
    if oldest and not oldest.attempts:
        _tell_others(session, settings, oldest)
        _give_up(session, channel, NO_URL)


def _give_up(session: Session, channel: str, error: str | None) -> None:
    old = col(OutboxRow.created_at) < clock.now() - GIVE_UP_AFTER
    _change(session, channel, old, state="failed", next_at=None, last_error=error)


def _tell_others(session: Session, settings: Settings, stuck: OutboxRow) -> None:
    """Tell the channels that work of one that is stuck. When all fail, this machine is offline."""
    if clock.now() - (stuck.quiet_until or stuck.created_at) < TELL_AFTER:
        return
    failing: Sequence[str] = session.exec(
        select(OutboxRow.channel).where(PENDING, col(OutboxRow.last_error).is_not(None)).distinct()
    ).all()
    working = [name for name in channel_names(session, settings) if name not in failing]
    if working:
        key, title = trouble_key(stuck.channel), f'Messages aren\'t reaching "{stuck.channel}"'
        text = f"{stuck.last_error} They are kept, and tried again for a week."
        notice = Notice(text, (Action("Try it", "notify test", stuck.channel),))
        tell_once(session, settings, key, title, notice, subject=key, channels=working)


def _warn_in_run(session: Session, message: OutboxRow) -> None:
    text = f'"{message.channel}" never confirmed this run\'s message, so it may not have arrived.'
    if (run := session.get(RunRow, message.run_id or "")) and text not in (run.warnings or ()):
        run.warnings = [*(run.warnings or ()), text]


def _tell_unconfirmed(session: Session, settings: Settings, channel: str) -> None:
    """Say that a message may be lost: to the doctor and, once a streak, on the other channels."""
    others = [name for name in channel_names(session, settings) if name != channel]
    if record_trouble(session, channel, UNCONFIRMED) and others:
        notice = Notice(UNCONFIRMED, (Action("Try it", "notify test", channel),))
        enqueue(session, settings, f'Messages may not be reaching "{channel}"', notice, channels=others)


def _has_failed_everywhere(session: Session, message: OutboxRow) -> bool:
    copies = session.exec(select(OutboxRow).where(OutboxRow.subject == message.subject))
    return all(each.state == "pending" and each.last_error and not each.unanswered for each in copies)


def _take_back(session: Session, key: str) -> None:
    """Drop the unsent news of a channel's trouble. If it lasts or comes back, it is told anew."""
    withdraw(session, key)
    facts.TOLD.of(key).forget(session)
