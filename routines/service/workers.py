"""Several machines: being a worker, leaving a run to one, and saying when there is none."""

import asyncio
from collections.abc import Callable, Sequence

from sqlmodel import Session, col, select

from routines.core.errors import InputError, RoutinesError
from routines.core.notice import Action
from routines.definition.names import check_queue
from routines.runs import affinity
from routines.runs.affinity import DEFAULT_QUEUE
from routines.scheduling.cluster import queues as worker_queues
from routines.scheduling.stopping import stop_runs
from routines.service.base import Service, only_a_person
from routines.service.views import StepView, step_view
from routines.store.tables import RunRow, StepRow

FOLLOW_SECONDS = 0.25


def work(
    service: Service, queues: Sequence[str], concurrency: int | None, on_ready: Callable[[list[str]], None]
) -> bool:
    """Run what is queued until SIGTERM or SIGINT, or until a restart. Say whether it is a restart."""
    from routines.service.serving import stay_up, wait_until_mended

    only_a_person()
    names = list(dict.fromkeys(map(check_queue, queues))) or [DEFAULT_QUEUE]
    if not wait_until_mended(service):
        return False
    if not service.store.url:
        raise InputError(
            "A worker needs a PostgreSQL database, and ROUTINES_DATABASE_URL names none.",
            Action("On one machine, this runs everything", "serve"),
        )
    import routines.scheduling.cluster.workers  # noqa: F401  (says so if the extra is missing)
    from routines.scheduling.cluster.process import Worker

    worker = Worker(service.spend, names, concurrency)
    return stay_up(service, worker.work, worker.on_fault, lambda: on_ready(names))


def is_for_a_worker(session: Session, run: RunRow, here: set[str]) -> bool:
    """Say whether a run that was asked for by hand goes to a worker. Refuse it if there is none."""
    if (run.queue or DEFAULT_QUEUE) in here or (not run.own and not affinity.is_tied(run.queue)):
        return False
    _need_a_worker(session, run)
    return True


def _need_a_worker(session: Session, run: RunRow) -> None:
    if (queue := run.queue or DEFAULT_QUEUE) not in worker_queues.served(session):
        raise RoutinesError(
            f"Run {run.id} can go on only where it began, and no worker is running there. "
            + affinity.whereabouts(run)
            if affinity.is_tied(queue)
            else worker_queues.waiting_text(queue, [run]),
            worker_queues.start_one(queue),
        )


async def follow(service: Service, run: RunRow, on_step: Callable[[StepView], None] | None) -> str:
    """Hand a queued run over and watch it to its end. Gives its record's id."""
    from routines.scheduling.cluster.workers import Workers
    from routines.scheduling.recovery import recover

    store, dispatcher = service.store, Workers(service.spend)
    its_steps = select(StepRow).where(StepRow.run_id == run.id).order_by(col(StepRow.number))
    with store.read() as session:
        shown = len(session.exec(its_steps).all())
    while True:
        try:
            await recover(store, service.settings)
            await dispatcher.hand_over(tell=False)
            await asyncio.sleep(FOLLOW_SECONDS)
        except asyncio.CancelledError:  # Ctrl-C is a stop, as for a run in this process
            await stop_runs(store, service.settings, lambda session: [session.get_one(RunRow, run.id)])
            return run.id
        with store.read() as session:
            now = session.get_one(RunRow, run.id)
            steps = session.exec(its_steps.offset(shown)).all()
            if now.status == "queued":
                _need_a_worker(session, now)
        shown += len(steps)
        for step in steps if on_step else ():
            on_step(step_view(step, priced=not now.unpriced))  # type: ignore[misc]
        if now.phase in ("waiting", "done"):
            return now.id
