"""Checks on channels, and on the messages and results that haven't reached the place that they are for."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import groupby

from sqlmodel import Session, col, func, or_, select, update

from routines.admin.doctor.diagnosis import Diagnosis, found
from routines.core import clock
from routines.core.errors import InputError
from routines.core.notice import Action
from routines.notify.channel_queue import UNCONFIRMED, let_copies_go
from routines.notify.channels import by_variable, channel_urls
from routines.notify.targets.queue import FOR_A_TARGET, remedies, routine_for
from routines.notify.two_way.hearing import unheard
from routines.service.base import Service, wait_for
from routines.store.tables import ChannelRow, OutboxRow

UNSENT_FOR = timedelta(minutes=5)  # a message that nobody has tried for this long isn't on its way
_UNDELIVERED = col(OutboxRow.state).in_(("pending", "failed"))


def of_deliveries(service: Service, session: Session) -> Iterator[Diagnosis]:
    before = clock.now() - UNSENT_FOR
    yield from _channels(service, session)
    yield from _results(service, session, before)
    yield from _messages(service, session, before)


def _channels(service: Service, session: Session) -> Iterator[Diagnosis]:
    here = channel_urls(service.settings)
    for variable, name in by_variable(session, service.settings).items():
        if variable not in here and not service.store.url:  # with several machines, another may have it
            text = f'The channel "{name}" has no URL on this machine.'
            yield found("channel", text, Action("Add it", "notify add", f"{name} URL"))
    for row in session.exec(select(ChannelRow).where(col(ChannelRow.test_error).is_not(None))):
        trouble = "doesn't answer" if row.test_error == UNCONFIRMED else "failed its last test"
        yield found(
            "channel",
            f'The channel "{row.name}" {trouble}. {row.test_error}',
            Action("Try it again", "notify test", row.name),
            Action("Give it another URL", "notify add", f"{row.name} URL"),
        )
    yield from (Diagnosis("channel", notice) for notice in unheard(session, service.settings))


def _results(service: Service, session: Session, before: datetime) -> Iterator[Diagnosis]:
    """Name each target with results that have failed, or have waited since `before`."""
    stuck = or_(col(OutboxRow.last_error).is_not(None), col(OutboxRow.created_at) < before)
    query = select(OutboxRow).where(_UNDELIVERED, FOR_A_TARGET, stuck)
    in_order = session.exec(query.order_by(col(OutboxRow.channel), col(OutboxRow.created_at))).all()
    for lane, (first, *later) in groupby(in_order, key=lambda row: row.channel):
        if stored := routine_for(session, first):
            name = stored.name
            some = f"{len(later) + 1} results of {name} haven't" if later else f"A result of {name} hasn't"
            text = f"{some} reached {first.title}. {first.last_error or ''}".strip()
            mend = partial(_send_again, service, lane, "it still can't be delivered.")
            yield found("delivery", text, *remedies(name), routine=name, mend=mend)


def _messages(service: Service, session: Session, before: datetime) -> Iterator[Diagnosis]:
    """Name each channel with messages that have failed, or have waited since `before`."""
    here, channels = channel_urls(service.settings), by_variable(session, service.settings)
    free_since = func.coalesce(OutboxRow.quiet_until, OutboxRow.created_at)
    stuck = or_(col(OutboxRow.last_error).is_not(None), free_since < before)
    unsent = select(OutboxRow.channel, OutboxRow.state, func.count(), func.max(OutboxRow.last_error)).where(
        _UNDELIVERED, col(OutboxRow.parcel).is_(None), stuck
    )
    reachable = {name for variable, name in channels.items() if variable in here}
    for name, state, count, error in session.exec(unsent.group_by(OutboxRow.channel, OutboxRow.state)):
        if state == "failed" and name not in channels.values():
            continue  # its channel was removed
        some = "1 message" if count == 1 else f"{count} messages"
        text = f'{some} for "{name}" {"is" if count == 1 else "are"} undelivered. {error or ""}'.strip()
        if name in reachable:
            fix = Action("Try the channel", "notify test", name), Action("Send them now", "doctor", "--fix")
            mend = partial(_send_again, service, name, "the channel still doesn't take them.")
            yield found("delivery", text, *fix, mend=mend)
        else:
            yield found("delivery", text, Action("Add it", "notify add", f"{name} URL"))


def _send_again(service: Service, lane: str, failure: str) -> None:
    """Try all that waits for a channel or a target now. If any is left, raise `failure`."""
    from routines.notify.delivery import deliver

    its = (_UNDELIVERED, col(OutboxRow.channel) == lane)
    with service.store.write() as session:
        session.exec(update(OutboxRow).where(*its).values(state="pending", next_at=clock.now()))
        let_copies_go(session, lane)
        on_its_last = (~FOR_A_TARGET, col(OutboxRow.unanswered) > 1)  # a try by hand doesn't use that copy up
        session.exec(update(OutboxRow).where(*its, *on_its_last).values(unanswered=1))
    wait_for(deliver(service.store, service.settings))
    with service.store.read() as session:
        if session.exec(select(OutboxRow.id).where(*its).limit(1)).first():
            raise InputError(failure)
