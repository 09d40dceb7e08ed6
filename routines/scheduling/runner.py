"""Runs queued runs in this process, a bounded number at once, and keeps their leases."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator
from weakref import WeakSet

from sqlalchemy import bindparam
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, exists, select
from sqlmodel.sql.expression import SelectOfScalar

from routines.core.errors import RoutinesError, StoreError, TakenOver
from routines.core.settings import Settings
from routines.notify.delivery import deliver
from routines.runs import affinity, lifecycle
from routines.runs.attempt import Attempt
from routines.runs.ending import finish
from routines.scheduling.alarm import raise_alarm
from routines.scheduling.jobs import Job
from routines.scheduling.reloading import LastGood, check
from routines.spend import limits_copy
from routines.spend.gate import RoutineSpend
from routines.store import leases
from routines.store.runs import OWN, QUEUED
from routines.store.tables import RoutineRow, RunRow

WATCH_SECONDS = 0.25  # how soon a `stop` from another process is seen
COPY_EVERY = 8  # watches, so the home's copy of the month is two seconds behind its runs at most
REFILL_SECONDS = 0.05  # for which a free slot waits for others to be free too
SHUTDOWN_SECONDS = 20  # for requests that are out; service managers wait 30 s before they kill
LAST_WORDS_SECONDS = 5  # for messages that are on their way at shutdown; the rest wait in the outbox

log = logging.getLogger("routines")


def _startable() -> SelectOfScalar[RunRow]:
    other = aliased(RunRow)
    overlaps = exists().where(
        col(other.phase) == "running", col(other.routine) == RunRow.routine, col(other.own)
    )
    return select(RunRow).where(QUEUED, ~(OWN & overlaps)).order_by(col(RunRow.created_at))


STARTABLE = _startable()
"""Queued runs, oldest first. A routine never overlaps itself."""
_NEXT = STARTABLE.limit(bindparam("free"))
_NAMED = select(RoutineRow).where(col(RoutineRow.name).in_(bindparam("names")))


class Runner:
    def __init__(self, spend: RoutineSpend) -> None:
        self.spend, self.store = spend, spend.store
        self.stopping = False
        self.takes_queued = True
        """False for a process that runs only the run that it was asked for."""
        self.delivery = Job(lambda: deliver(self.store, self.settings), self.on_fault)
        self.fault: Exception | None = None
        self._steady = RoutineSpend(LastGood(spend.settings.home), store=self.store)
        self._tasks: dict[Attempt, asyncio.Task[RunRow | None]] = {}
        self._waiting = 0
        self._has_run = False
        self._refill: asyncio.Handle | None = None

    @property
    def settings(self) -> Settings:
        """The last settings that could be read. Work that is under way goes on with them."""
        return self._steady.settings

    async def on_fault(self, error: Exception) -> None:
        self.fault = error
        await raise_alarm(self.settings, error)

    async def finish_sending(self) -> None:
        """Give the messages that are on their way a moment, at a shutdown."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.delivery.done(), LAST_WORDS_SECONDS)
        self.delivery.cancel()
        await self.delivery.done()

    @property
    def busy(self) -> bool:
        return bool(self._tasks or self._refill)

    @property
    def slots_taken(self) -> int:
        return len(self._tasks) - self._waiting

    async def hand_over(self) -> None:
        self.start_queued()

    def start_queued(self) -> None:
        free = self.spend.settings.config.concurrency - self.slots_taken
        if free <= 0 or self.stopping or not self.takes_queued:
            return
        ours = _NEXT  # on one machine there is no one else to route a run to
        if self.store.url:
            ours = ours.where(affinity.QUEUE.in_(affinity.queues_here(self.store, self.spend.settings)))
        with self.starting() as (session, start):
            queued = session.exec(ours, params={"free": free}).all()
            names = {"names": [run.routine for run in queued]}
            _held = queued and session.exec(_NAMED, params=names).all()  # one query for all the attempts
            for run in {run.routine: run for run in reversed(queued)}.values():
                start(run)

    @contextlib.contextmanager
    def starting(self) -> Iterator[tuple[Session, Callable[[RunRow], Attempt]]]:
        """Open a transaction in which runs are started. Their tasks begin only once it has committed."""
        attempts: list[Attempt] = []
        check(self.spend.settings)
        settings = self.settings
        try:
            with self.store.write() as session:

                def start(run: RunRow) -> Attempt:
                    attempts.append(Attempt(session, self.store, settings, run))
                    return attempts[-1]

                yield session, start
        except BaseException:
            for attempt in attempts:
                leases.give_up(attempt.owner)
            raise
        for attempt in reversed(attempts):
            attempt.on_message = self.delivery.start
            self._tasks[attempt] = task = asyncio.create_task(self._run(attempt))
            task.add_done_callback(lambda _, attempt=attempt: self._ended(attempt))  # type: ignore[misc]

    def task_of(self, attempt: Attempt) -> "asyncio.Task[RunRow | None]":
        """Return its task, which gives the run, or `None` if that was taken over or couldn't be saved."""
        return self._tasks[attempt]

    async def _run(self, attempt: Attempt) -> RunRow | None:
        try:
            run = await finish(self._steady, attempt, stopping=lambda: self.stopping, aside=self._aside)
        except TakenOver:
            return None
        except Exception as error:  # the run is left as a crash would leave it
            await self.on_fault(error)
            return None
        log.info(
            "%s: %s",
            run.routine,
            ". ".join(filter(None, (run.status, (run.message or "").partition("\n")[0]))),
        )
        return run

    def _ended(self, attempt: Attempt) -> None:
        del self._tasks[attempt]
        self._has_run = True
        leases.give_up(attempt.owner)
        self._fill_soon()

    @contextlib.contextmanager
    def _aside(self) -> Iterator[None]:
        self._waiting += 1
        self._fill_soon()
        try:
            yield
        finally:
            self._waiting -= 1

    def _fill_soon(self) -> None:
        """Fill the free slots and send what was queued, soon: runs that end together share one look."""

        def fill() -> None:
            self._refill = None
            self.delivery.start()
            with contextlib.suppress(RoutinesError):  # the scheduler's next pass meets it too, and tells
                self.start_queued()

        loop = asyncio.get_running_loop()
        if not self.slots_taken:
            if self._refill:
                self._refill.cancel()
            self._refill = loop.call_soon(fill)
        self._refill = self._refill or loop.call_later(REFILL_SECONDS, fill)

    async def idle(self) -> None:
        while self.busy:
            await (asyncio.wait(self._tasks.values()) if self._tasks else asyncio.sleep(0))

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Keep leases while inside.

        On the way out, every run is finished or back in the queue, and the home notes what they spent.
        """
        watch = asyncio.create_task(self._watch())
        try:
            yield
        finally:
            self.stopping = True
            for attempt, task in self._tasks.items():
                if attempt.only_reading:
                    task.cancel()
            if self._tasks:
                await asyncio.wait(self._tasks.values(), timeout=SHUTDOWN_SECONDS)
            for task in self._tasks.values():
                task.cancel()
            await self.idle()
            watch.cancel()
            self._copy_the_month()

    def _copy_the_month(self) -> None:
        if self._has_run:
            self._has_run = False
            with contextlib.suppress(RoutinesError):  # a scheduler's next look does it again
                limits_copy.keep(self.store, self.settings)

    async def _watch(self) -> None:
        beat, cancelled = time.monotonic(), WeakSet[Attempt]()
        for turn in itertools.count(1):
            await asyncio.sleep(WATCH_SECONDS)
            if not turn % COPY_EVERY:
                self._copy_the_month()
            if not self._tasks:
                continue
            with contextlib.suppress(StoreError):
                if time.monotonic() - beat > leases.HEARTBEAT_SECONDS:
                    with self.store.write() as session:
                        lifecycle.heartbeat(session, {attempt.owner: attempt for attempt in self._tasks})
                    beat = time.monotonic()
                self._cancel_stopped(cancelled)

    def _cancel_stopped(self, cancelled: WeakSet[Attempt]) -> None:
        """Cancel, once each, the attempts whose runs were stopped or taken over."""
        ids = [attempt.run_id for attempt in self._tasks]
        with self.store.read() as session:
            rows = session.exec(
                select(RunRow.id, RunRow.owner, RunRow.stop_asked).where(col(RunRow.id).in_(ids))
            )
            standing = {run_id: (holder, stop) for run_id, holder, stop in rows}
        for attempt in set(self._tasks).difference(cancelled):
            if not attempt.recorded and standing.get(attempt.run_id) != (attempt.owner, False):
                cancelled.add(attempt)
                self._tasks[attempt].cancel()
