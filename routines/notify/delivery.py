"""Sends what waits in the outbox: channels and targets side by side, and each one's messages in order."""

import asyncio
from collections.abc import Container, Mapping, Sequence

from sqlalchemy import bindparam
from sqlmodel import col, func, or_, select

from routines.core import clock
from routines.core.settings import Settings
from routines.notify import quiet
from routines.notify.channel_queue import NO_URL, PENDING, ChannelQueue, leave_to_others, let_copies_go
from routines.notify.channels import channel_urls, name_of, record_trouble, variable
from routines.notify.courier import Courier, Sent
from routines.notify.outbox import tidy
from routines.notify.targets.queue import FOR_A_TARGET, due_lanes
from routines.notify.targets.sending import TargetQueue
from routines.notify.two_way.messages import outgoing, record_posted
from routines.store import leases
from routines.store.database import Store
from routines.store.tables import OutboxRow

LOOK_SECONDS = 1  # while a slow channel is being waited for, new messages for the others still go

_FIRST_DUE = (
    select(OutboxRow.channel, func.min(OutboxRow.next_at))
    .where(PENDING, or_(col(OutboxRow.next_at) <= bindparam("now"), col(OutboxRow.last_error) == NO_URL))
    .where(~FOR_A_TARGET)
    .group_by(col(OutboxRow.channel))
)


async def deliver(store: Store, settings: Settings) -> int:
    """Send all that is due, and say how many went. A channel that fails waits for a later call."""
    sent = 0
    under_way: dict[asyncio.Task[int], ChannelQueue | TargetQueue] = {}
    failed: set[str] = set()
    queue: ChannelQueue | TargetQueue
    async with Courier(settings) as courier:
        try:
            while True:
                quiet.hold(store, settings)
                busy = failed | {queue.channel for queue in under_way.values()}
                for channel, url in _due(store, settings, busy).items():
                    queue = ChannelQueue(settings, channel)
                    under_way[asyncio.create_task(_drain(store, courier, queue, url))] = queue
                with store.read() as session:
                    for lane in due_lanes(session) - busy:
                        queue = TargetQueue(store, settings, lane)
                        under_way[asyncio.create_task(queue.drain())] = queue
                if not under_way:
                    return sent
                done, _ = await asyncio.wait(
                    under_way, timeout=LOOK_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                for task in done:
                    queue = under_way.pop(task)
                    sent += task.result()
                    leases.give_up(queue.owner)
                    if queue.failed or not task.result():
                        failed.add(queue.channel)
        finally:
            for task in under_way:
                task.cancel()
            await asyncio.gather(*under_way, return_exceptions=True)
            for queue in under_way.values():
                leases.give_up(queue.owner)


def _due(store: Store, settings: Settings, passed_over: set[str]) -> dict[str, str]:
    """Return the URL of each channel that has a message to try now."""
    now = clock.now()
    with store.read() as session:
        waiting = session.connection().execute(_FIRST_DUE, {"now": now}).all()
    urls, due = channel_urls(settings) if waiting else {}, {}
    for channel, first in waiting:
        if channel in passed_over:
            continue
        if url := urls.get(variable(channel)):
            due[channel] = url
        elif first and first <= now:
            with store.write() as session:
                leave_to_others(session, settings, channel)
    return due


async def _drain(store: Store, courier: Courier, queue: ChannelQueue, url: str) -> int:
    sent = 0
    with store.write() as session:
        message = queue.begin(session)
    while message:
        try:
            with store.read() as session:
                body, extras = outgoing(session, queue.settings, message, url)
            went = await courier.send_parts(
                url,
                message.title,
                body,
                skip=message.parts_sent,
                extras=extras,
                is_a_copy=bool(message.unanswered and message.last_error),
            )
        except asyncio.CancelledError:
            with store.write() as session:
                queue.give_back(session, message, courier.cut_short.pop(url, None))
            raise
        sent += went.error is None
        with store.write() as session:
            record_posted(session, message.id, went.posted)
            message = queue.advance(session, message, went)
    return sent


async def send_once(
    settings: Settings,
    title: str,
    body: str,
    names: Sequence[str] | None = None,
    may_have_it: Container[str] = (),
) -> dict[str, Sent]:
    """Try a message once on each channel, with no database, and say how far it got."""
    urls = channel_urls(settings)
    names = [name_of(key) for key in urls] if names is None else names

    async def send(name: str) -> Sent:
        if not (url := urls.get(variable(name))):
            return Sent(0, NO_URL)
        return await courier.send_parts(url, *tidy(settings, title, body), is_a_copy=name in may_have_it)

    async with Courier(settings) as courier:
        return dict(zip(names, await asyncio.gather(*map(send, names)), strict=True))


def record_test(store: Store, errors: Mapping[str, str | None]) -> None:
    """Keep how each channel's test went, as `send_now` gave it."""
    with store.write() as session:
        for name, error in errors.items():
            record_trouble(session, name, error)
            if not error:
                let_copies_go(session, name.lower())


async def send_now(
    settings: Settings, title: str, body: str, names: Sequence[str] | None = None
) -> dict[str, str | None]:
    """Try a message once, and give each channel's error, or `None` where it went."""
    return {name: sent.error for name, sent in (await send_once(settings, title, body, names)).items()}
