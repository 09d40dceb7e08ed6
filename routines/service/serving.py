"""Staying up: the scheduler until a signal stops it, its token, and whether it is well."""

import asyncio
import contextlib
import secrets
import signal
from collections.abc import Awaitable, Callable

import anyio
from sqlmodel import select

from routines.core import clock, http
from routines.core.errors import InputError, RoutinesError
from routines.definition.file.parse import parse_routine
from routines.scheduling import alarm, reloading, serving, upgrade
from routines.scheduling.due import ALIVE_EVERY, Scheduler
from routines.scheduling.jobs import OnFault, Work
from routines.scheduling.moving import MoveWatch
from routines.scheduling.timer import Timer
from routines.service import memory
from routines.service.base import Service, only_a_person
from routines.spend.prices.find import find_price
from routines.store import facts
from routines.store.tables import RoutineRow

TOKEN = "ROUTINES_TOKEN"
BROKEN_SETTINGS = "config.toml or .env can't be read."
MENDED_SECONDS = 0.5
LISTEN_AGAIN_SECONDS = 10  # after a fault
SILENT = 3 * ALIVE_EVERY  # one late sign of life is a busy machine; three are a stuck scheduler


def token(service: Service) -> str:
    """Return the person's own token, or one that is made once and kept in `.env`."""
    only_a_person()
    with service.store.write():  # two that start together agree on one
        if not service.settings.env(TOKEN):
            try:
                service.settings.set_env(TOKEN, secrets.token_urlsafe(32))
            except OSError as error:
                raise InputError(
                    f"A token can't be saved in {service.settings.env_file}: {error.strerror}.",
                    f"Set {TOKEN} in the environment.",
                ) from None
    if not (found := (service.settings.env(TOKEN) or "").strip()):
        raise InputError(f"{TOKEN} is blank.", "Give it a long random value, or remove it to have one made.")
    return found


def serve(service: Service, on_ready: Callable[[], None], listen: Work | None = None) -> bool:
    """Do what is due, and `listen` beside it, until a signal or a restart. Say if it is a restart."""
    only_a_person()
    scheduler = Scheduler(service.spend)
    if service.store.url:
        from routines.scheduling.cluster.workers import Workers

        scheduler.dispatcher, scheduler.runner.takes_queued = Workers(service.spend), False

    async def work(timer: Timer, stop: asyncio.Event) -> None:
        if listen:
            timer.every(LISTEN_AGAIN_SECONDS, listen)
        loop = asyncio.get_running_loop()

        def on_queued() -> None:
            with contextlib.suppress(RuntimeError):  # the loop has ended, and the next `serve` finds it
                loop.call_soon_threadsafe(scheduler.glance_now)

        service.on_queued = on_queued
        await serving.serve(scheduler, timer, stop)

    return stay_up(service, work, scheduler.runner.on_fault, on_ready)


def stay_up(
    service: Service,
    work: Callable[[Timer, asyncio.Event], Awaitable[None]],
    on_fault: OnFault,
    on_ready: Callable[[], None],
) -> bool:
    """Do the work of `serve` or `worker`, beside the jobs that both have. Say whether it is to restart."""

    async def until_stopped() -> tuple[bool, Stop]:
        stop, timer = Stop(), Timer(on_fault)
        watches = upgrade.UpgradeWatch(service.store, service.settings, stop), MoveWatch(service.store, stop)
        for watch in watches:
            timer.every(upgrade.LOOK_SECONDS, watch.look)
        timer.every(memory.EVERY_SECONDS, memory.Tidier(service.store.renew_connections).look)
        warm_up(service)
        on_ready()
        try:
            await work(timer, stop)
        finally:
            await http.close()
        return any(watch.found for watch in watches), stop

    must_restart, stop = asyncio.run(until_stopped())
    return must_restart and not stop.signalled  # also while the loop was closing


def wait_until_mended(service: Service) -> bool:
    """Tell of broken settings, and wait until they can be read. False means that a signal came first."""
    only_a_person()

    async def wait() -> Stop:
        stop, timer = Stop(), Timer(lambda error: alarm.raise_alarm(service.settings, error))

        async def look() -> None:
            reloading.check(service.settings)
            stop.set()

        timer.every(MENDED_SECONDS, look)
        async with timer.keeping_time():
            await stop.wait()
        return stop

    return not reloading.is_broken(service.settings) or not asyncio.run(wait()).signalled


class Stop(asyncio.Event):
    """An event that SIGTERM and SIGINT set too."""

    def __init__(self) -> None:
        super().__init__()
        self.signalled, loop = False, asyncio.get_running_loop()

        def on_signal(number: int, _: object) -> None:
            self.signalled = True
            if loop.is_closed():
                raise SystemExit(0)
            loop.call_soon_threadsafe(self.set)

        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, on_signal)


def warm_up(service: Service) -> None:
    """Load now what the first run would wait for. A broken database stops it here."""
    with service.store.read() as session:
        models = session.exec(select(RoutineRow.model).where(RoutineRow.state == "active").distinct()).all()
    with contextlib.suppress(InputError):  # the scheduler tells of broken settings
        parse_routine("---\nschedule: daily at 7\n---\nHello", name="sample", folder=service.settings.home)
        for model in filter(None, {*models, service.settings.default_model}):
            with contextlib.suppress(RoutinesError):  # its run will say so
                find_price(service.settings, model)
    http.warm_up()
    anyio.current_time()  # loads what httpx connects with
    memory.settle()


def trouble(service: Service) -> str | None:
    """Say why routines aren't running, in words that anyone may see."""
    if reloading.is_broken(service.settings):
        return BROKEN_SETTINGS
    try:
        with service.store.read() as session:
            alive = facts.SCHEDULER_SEEN.written_at(session)
    except RoutinesError:
        return "The database can't be used."
    if not alive or clock.now() - alive > SILENT:
        return "The scheduler isn't running."
    return "The scheduler has met a fault." if alarm.is_raised(service.settings, "other") else None
