"""Starting a run by hand, and seeing it through in this process."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from sqlmodel import Session

from routines.agent.tools.toolbox import check_tools
from routines.core.errors import InputError, RoutinesError, WorkWaits
from routines.core.notice import Action
from routines.core.providers import LIGHT, NO_MODEL
from routines.core.usage import Billing
from routines.core.view import View
from routines.definition.file.parse import read_routine_text
from routines.definition.names import routine_name
from routines.engines.choice import open_engine
from routines.runs import affinity, lifecycle
from routines.runs.attempt import Spectator
from routines.runs.dry_run import preview
from routines.runs.inputs import definition_of
from routines.runs.record import waiting_part_way
from routines.scheduling.due import Scheduler
from routines.scheduling.recovery import recover
from routines.service import validation, workers
from routines.service.base import Service, find_routine, only_a_person, stored_name, wait_for
from routines.service.views import RunView, StepView, dollars, run_views, step_view
from routines.spend.gate import Verdict
from routines.store.routines import routine_of
from routines.store.runs import unfinished_runs
from routines.store.tables import RoutineRow, RunRow, StepRow

OnStep = Callable[[StepView], None]
GoOn = Callable[[str], Awaitable[bool]]


class DryRun(View):
    model: str
    billing: Billing | None
    prompt: str
    request: dict[str, Any] | None
    input_tokens: int | None
    worst_usd: float | None
    run_limit_usd: float | None
    verdict: Verdict


def _target(service: Service, target: str | Path) -> tuple[RoutineRow, bool]:
    """Return the routine, and whether it is a trial of a file."""
    path = Path(target).expanduser()
    a_path = isinstance(target, Path) or path.name != target
    with service.store.read() as session:
        stored = None if a_path else session.get(RoutineRow, stored_name(str(target)))
        if stored or not (a_path or path.suffix.lower() == ".md" or path.is_file()):
            return find_routine(session, str(target)), False
    path, text = path.absolute(), read_routine_text(path)
    return validation.draft_row(
        service.settings, routine_name(path), text, folder=path.parent, file=path
    ), True


def _override(service: Service, row: RoutineRow, model: str | None) -> str | None:
    if model == LIGHT:
        own = None if row.model == NO_MODEL else row.model
        return validation.model_for(LIGHT, own or service.settings.default_model, service.settings)
    if model and model != NO_MODEL:
        open_engine(model, service.settings)
    return model


def dry_run(service: Service, target: str | Path, model: str | None, *, anyway: bool) -> DryRun:
    only_a_person()
    row, trial = _target(service, target)
    seen = wait_for(preview(service.spend, row, _override(service, row, model), trial=trial, attended=anyway))
    same = {
        name: getattr(seen, name)
        for name in ("model", "billing", "prompt", "request", "input_tokens", "verdict")
    }
    return DryRun(**same, worst_usd=dollars(seen.worst), run_limit_usd=dollars(seen.run_limit))


def run(
    service: Service,
    target: str | Path | RoutineRow,
    model: str | None,
    *,
    anyway: bool,
    replace: bool | None,
    wait: bool,
    on_step: OnStep | None,
    go_on: GoOn | None,
) -> RunView:
    """Run a stored routine, or try a file or a row that isn't stored."""
    only_a_person()
    row, trial = _target(service, target) if not isinstance(target, RoutineRow) else (target, True)
    model = _override(service, row, model)
    if trial:
        check_tools(routine_of(row), service.settings)
        _override(service, row, model or row.model)
    elif row.state == "draft" and not anyway:
        raise InputError(f"{row.name} is a draft.", Action("Look at it, then turn it on", "resume", row.name))
    else:
        validation.check_secrets_are_back(row)

    def queue(session: Session) -> RunRow:
        more: dict[str, Any] = {"attended": anyway, "asked_model": model}
        if trial:
            definition = definition_of(row) | {"file": row.file}
            return lifecycle.queue(session, row, "manual", kind="trial", definition=definition, **more)
        # One that is already in the queue is the run that was asked for, unless another model is.
        if (queued := refuse_if_running(session, row.name)) and not model:
            if anyway:
                lifecycle.attend(session, queued)
            return queued
        if anyway and replace is None:
            _refuse_to_drop_work(session, row)
        return lifecycle.queue(session, row, "manual", takes_over=replace is not False, **more)

    return go(service, queue, wait=wait, on_step=on_step, go_on=go_on)


def _refuse_to_drop_work(session: Session, row: RoutineRow) -> None:
    for run in waiting_part_way(session, row.name):
        if run.has_work and run.status != "queued":
            raise WorkWaits(
                f"{row.name} has a run that waits part-way, and a new one would end it.",
                Action("See that run", "log", run.id),
                Action("End it and run anew", "run", f"{row.name} --replace"),
                Action("Run anew and keep it", "run", f"{row.name} --keep"),
            )


def refuse_if_running(session: Session, name: str) -> RunRow | None:
    """Refuse if the routine is running. Return its queued run, if it has one."""
    runs = unfinished_runs(session, name)
    for run in runs:
        if run.phase == "running":
            raise InputError(f"{name} is already running.", Action("Watch it", "log", run.id))
    return next((run for run in runs if run.phase == "queued"), None)


def go(
    service: Service,
    queue: Callable[[Session], RunRow],
    *,
    wait: bool,
    on_step: OnStep | None,
    go_on: GoOn | None,
) -> RunView:
    """Run it here and deliver its result; or, without `wait`, leave it queued for the scheduler."""

    async def here() -> str:
        scheduler = Scheduler(service.spend)
        runner = scheduler.runner
        runner.takes_queued = False
        await recover(service.store, service.settings)
        ours = affinity.queues_here(service.store, service.settings) if service.store.url else None
        async with runner.running():
            with runner.starting() as (session, start):
                run = queue(session)
                if not (elsewhere := ours and workers.is_for_a_worker(session, run, ours)):
                    attempt = start(run)
            if elsewhere:
                return await workers.follow(service, run, on_step)

            def show(step: StepRow) -> None:
                if on_step:
                    on_step(step_view(step, priced=not attempt.unpriced))

            attempt.spectator = Spectator(show, go_on)
            task = runner.task_of(attempt)
            try:
                ended = await asyncio.shield(task)
            except asyncio.CancelledError:  # Ctrl-C is a stop, which is recorded
                if not attempt.recorded:
                    task.cancel()
                ended = await task
        await scheduler.delivery.done()
        if runner.fault:
            raise runner.fault
        if not ended:
            raise RoutinesError(
                "Another process took this run over.", Action("Watch it", "log", attempt.run_id)
            )
        return ended.id

    if wait:
        run_id = wait_for(here())
    else:
        with service.store.write() as session:
            run_id = queue(session).id
        service.on_queued()
    with service.store.read() as session:
        return run_views(session, service.settings, [session.get_one(RunRow, run_id)])[0]
