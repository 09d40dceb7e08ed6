"""Takes an attempt to its end, whatever happens to it on the way."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager

from sqlmodel import Session

from routines.core.checkpoint import Checkpoint
from routines.core.errors import RoutinesError, StoreError
from routines.core.notice import Action
from routines.core.outcome import GOOD, INTERRUPTED, STOPPED, Halt, Outcome, failed
from routines.core.settings import Settings
from routines.runs import lifecycle
from routines.runs.attempt import Attempt
from routines.runs.execute import Run
from routines.runs.ping import ping
from routines.runs.record import record
from routines.spend.gate import RoutineSpend
from routines.store.tables import RunRow

log = logging.getLogger("routines")


async def finish(
    spend: RoutineSpend,
    attempt: Attempt,
    *,
    stopping: Callable[[], bool] = lambda: False,
    aside: Callable[[], AbstractContextManager[object]] = contextlib.nullcontext,
) -> RunRow:
    """Finish the attempt, and return the run. Cancelling stops it or, in a shutdown, queues it again.

    After `StoreError` or `TakenOver` nothing is recorded: the run is left as a crash would leave it.
    """
    run, share = None, None
    try:
        try:
            run = Run(spend, attempt, stopping=stopping, aside=aside)
            outcome = await run.perform()
        except Halt as halt:
            outcome = halt.outcome
        share = await run.admission.plan_share() if run else None
    except asyncio.CancelledError:
        if task := asyncio.current_task():
            task.uncancel()
        outcome = INTERRUPTED if stopping() else STOPPED
    except StoreError:
        raise
    except RoutinesError as error:
        outcome = failed(error.message, *error.actions)
    except Exception as error:  # one broken routine never stops another
        log.debug("Run %s failed", attempt.run_id, exc_info=True)
        outcome = failed(f"A fault in routines itself ended the run: {error!r}", Action("Check it", "doctor"))

    attempt.recorded = True
    if "workspace" in attempt.checkpoint:
        attempt.save()  # a process that was taken over must leave the worktree to its successor
        outcome = await keep_files(attempt.checkpoint, attempt.settings, outcome)
    with attempt.last_write() as (session, row):
        if share:
            row.plan_percent = (row.plan_percent or 0) + share
        conclude(session, attempt.settings, row, outcome)
    if run and run.routine.ping and row.own and row.status != "queued":
        await ping(attempt.settings, run.routine.ping, good=outcome.status in GOOD or outcome.is_day_off)
    return row


def conclude(session: Session, settings: Settings, run: RunRow, outcome: Outcome) -> None:
    """Give up a running run: record its outcome, or queue it again. A request to stop beats any wait."""
    if run.stop_asked and outcome.status in ("interrupted", "waiting"):
        outcome = STOPPED
    if outcome.status == "interrupted":
        lifecycle.put_back(session, run)
    else:
        record(session, settings, run, outcome)


async def keep_files(checkpoint: Checkpoint, settings: Settings, outcome: Outcome) -> Outcome:
    """Make a workspace's unfinished work safe and say where it is; tidy up if the run can't go on."""
    from routines.runs.workspace.keep import clean_up, keep_work

    if outcome.status not in GOOD:
        outcome = outcome.with_notice(await keep_work(checkpoint, settings))
    if outcome.status not in ("waiting", "interrupted"):
        await clean_up(checkpoint, settings)
    return outcome
