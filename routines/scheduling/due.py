"""The kinds of work that fall due. `tick` does each once, and `serve` puts them on its timer."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

from sqlmodel import Session, col, exists, func, select

from routines.core import clock
from routines.runs import lifecycle
from routines.runs.ping import ping
from routines.scheduling import batches, claims, other_schedulers, time_off
from routines.scheduling.alarm import all_clear
from routines.scheduling.jobs import Job
from routines.scheduling.moved_away import pause_what_has_moved
from routines.scheduling.pruning import prune_if_due
from routines.scheduling.recovery import recover
from routines.scheduling.reloading import SettingsWatch, check, is_broken
from routines.scheduling.rewind import CLOCK_SKEW, rewind
from routines.scheduling.runner import Runner
from routines.spend import limits_copy
from routines.spend.forecast import refresh_event_forecasts
from routines.spend.gate import RoutineSpend
from routines.store import facts
from routines.store.database import database_address
from routines.store.runs import ASLEEP, QUEUED, RUNNING, WAKES_AT
from routines.store.tables import EventRow, FactRow, OutboxRow, ReservationRow, RoutineRow, RunRow

ALIVE_EVERY = timedelta(minutes=1)
EVENT_RETRY = timedelta(minutes=5)  # after a failed run, so that three tries outlast a hiccup


class Dispatcher(Protocol):
    """Gets queued runs started: in this process, or by workers."""

    async def hand_over(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Agenda:
    """The next time for each kind of work, read in one statement."""

    run: datetime | None
    look: datetime | None
    hold: datetime | None
    message: datetime | None
    pause_ends: datetime | None
    routine_ends: datetime | None
    events: bool
    queued: bool
    under_way: bool
    scheduler_seen: datetime | None


def _soonest(column: Any) -> Any:
    return select(func.min(column)).where(col(column).is_not(None)).scalar_subquery()


_AGENDA = select(  # type: ignore[call-overload]
    _soonest(RoutineRow.next_run),
    _soonest(RoutineRow.next_look),
    select(func.min(WAKES_AT)).where(ASLEEP).scalar_subquery(),
    _soonest(OutboxRow.next_at),
    _soonest(RoutineRow.resume_at),
    select(func.min(RoutineRow.ends_at))
    .where(col(RoutineRow.ends_at).is_not(None), time_off.ACTIVE)
    .scalar_subquery(),
    exists().where(col(EventRow.state) == "waiting"),
    exists().where(QUEUED),
    exists().where(RUNNING) | select(ReservationRow.id).where(~col(ReservationRow.batch)).exists(),
    select(FactRow.at).where(FactRow.key == facts.SCHEDULER_SEEN.key).scalar_subquery(),
    select(func.min(claims.EARLY_START)).where(claims.STARTS_EARLY).scalar_subquery(),
)


def agenda(session: Session) -> Agenda:
    run, *others, early = session.connection().execute(_AGENDA).one()
    if early is not None:
        run = min(run, datetime.fromtimestamp(float(early), UTC))
    return Agenda(run, *others)


class Scheduler:
    def __init__(self, spend: RoutineSpend) -> None:
        self.spend, self.store = spend, spend.store
        self.runner = Runner(spend)
        self.dispatcher: Dispatcher = self.runner
        self.delivery = self.runner.delivery
        self.polling = Job(self._poll, self.runner.on_fault)
        self.upkeep = Job(self._keep_up, self.runner.on_fault)
        self.glance_now: Callable[[], None] = lambda: None
        """Under `serve`, brings the next look for due runs forward."""
        self._settings_watch = SettingsWatch(self.store)
        self._alive: datetime | None = None
        self._kept_up = False

    async def do_what_is_due(self, tick_began: datetime | None = None) -> None:
        """Start every kind of work that is due, and don't wait for it."""
        due, now = await self.start_due_runs(tick_began), clock.now()
        for time, job in ((due.look, self.polling), (due.message, self.delivery)):
            if time and time <= now:
                job.start()

    async def start_due_runs(self, tick_began: datetime | None = None) -> Agenda:
        """Queue and start the runs that are due, and return what is due next.

        With a broken `config.toml` they are still queued, so that no due time is missed, and then it raises.
        """
        store, settings, now = self.store, self.runner.settings, clock.now()
        settings.env_names()  # without `.env`, no message would find its channels
        if not self._alive or abs(now - self._alive) >= ALIVE_EVERY:
            self._show_life()
            self.upkeep.start()
        self._settings_watch.follow(self.spend.settings)
        with store.read() as session:
            due = agenda(session)
        if not (due.scheduler_seen and self._alive and due.scheduler_seen >= self._alive):  # a restore
            self._show_life()
        if any(time and time <= now for time in (due.pause_ends, due.routine_ends)):
            with store.write() as session:
                time_off.end_what_is_over(session, settings)
                session.flush()
                due = agenda(session)
        if due.under_way:
            await recover(store, settings)
        claimed = more = bool(due.run and due.run <= now)
        while more:
            with store.write() as session:
                more = bool(claims.claim_due(session, settings))
            if not is_broken(self.spend.settings):
                await self.dispatcher.hand_over()
            await asyncio.sleep(0)
        check(self.spend.settings)
        released = bool(due.hold and due.hold <= now)
        if released:
            with store.write() as session:
                claims.wake_held(session)
        if due.events:
            setback_before = tick_began or now - EVENT_RETRY
            with store.read() as session:
                ready = claims.with_waiting_events(session, setback_before)
            if ready:
                released = True
                with store.write() as session:
                    claims.queue_events(session, setback_before)
        if released or due.queued or due.under_way:
            await self.dispatcher.hand_over()
        if claimed or released or due.under_way:
            with store.read() as session:
                return agenda(session)
        return due

    def _show_life(self) -> None:
        """Record that a scheduler is running, and put right what a sleep or a wrong clock left."""
        with self.store.write() as session:
            now, last = clock.now(), facts.SCHEDULER_SEEN.written_at(session)
            if last and last - now > CLOCK_SKEW:
                rewind(session, now)
            if self._alive and abs(now - self._alive) > CLOCK_SKEW:
                # The time asleep was not spent trying, and the Wi-Fi is again not back yet.
                lifecycle.wake_soon(
                    session, ASLEEP, col(RunRow.waits_for).in_(("provider", "source")), anew=True
                )
            facts.SCHEDULER_SEEN.put(session, None)
            pause_what_has_moved(session, self.store, self.runner.settings)
        limits_copy.keep(self.store, self.runner.settings)  # another machine may have set them
        other_schedulers.check_in(self.store, self.runner.settings)  # once what it has spent is counted
        self._alive = now

    async def _poll(self) -> None:
        from routines.scheduling.polling import poll

        await poll(self.store, self.runner.settings, lambda: self.polling.asked_at)

    async def _keep_up(self) -> None:
        """Do what need only be done once a minute: forecasts, the ping, and the end of an alarm."""
        if is_broken(settings := self.spend.settings):
            return
        with self.store.write() as session:
            refresh_event_forecasts(session, settings)
        if address := settings.config.ping:
            await ping(settings, address)
        database_address(settings)  # raises for a slip that would stop the next process
        if self._kept_up:  # by then, this process would have met a fault that another told of
            await all_clear(settings)
        self._kept_up = True

    async def prune(self) -> None:
        if not is_broken(settings := self.spend.settings):
            await prune_if_due(self.store, settings)

    async def tick(self) -> None:
        """Do all that is due and wait for it, with the runs that its events and results set off."""
        began = clock.now()
        try:
            async with self.runner.running():
                await batches.look_after(self.spend)
                with self.store.write() as session:
                    batches.end_windows_before_next_tick(session)
                    claims.wake_held(session, retry_all=True)
                    claims.look_at_folders_now(session)
                await self.do_what_is_due(began)
                await self.polling.done()
                while True:
                    with self.store.write() as session:
                        claims.queue_events(session, began)
                    await self.dispatcher.hand_over()
                    if not self.runner.busy:
                        break
                    await self.runner.idle()
            self.delivery.start()
            await batches.look_after(self.spend, batches.UNWANTED)
            await self.prune()
        except Exception as error:
            await self.runner.on_fault(error)
        await self.delivery.done()
        await self.upkeep.done()
        if self.runner.fault:
            raise self.runner.fault
        await all_clear(self.spend.settings, calm=timedelta(0))
