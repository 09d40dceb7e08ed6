"""Once a day: what is older than `keep_days` goes. The ledger stays, and so does each run's own record."""

import asyncio
import shutil
import socket
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from sqlalchemy import null, tuple_
from sqlmodel import col, delete, exists, select, update

from routines.core import clock
from routines.core.settings import Settings
from routines.scheduling.time_off import PASSED_OVER
from routines.store import facts
from routines.store.database import Store
from routines.store.runs import DONE, OWN, WAITING, checkpoint_of
from routines.store.tables import EventRow, InputRow, OutboxRow, RunRow, StepRow

EVERY = timedelta(days=1)
BATCH = 200  # rows in one transaction, so that no run waits long for the database
# Whatever `keep_days` says, an event's key outlasts its month, to drop a repeat. Claims and notes of
# alerts told stay for good, or a clock that ran ahead would have a due time run, or an alert told, again.
REMEMBER = timedelta(days=35)


async def prune_if_due(store: Store, settings: Settings) -> None:
    fact = facts.PRUNED.of(socket.gethostname() if store.url else "")  # each machine has its own run folders
    with store.read() as session:
        if (pruned := fact.written_at(session)) and abs(clock.now() - pruned) < EVERY:
            return
    await asyncio.to_thread(store.check)
    await prune(store, settings)
    with store.write() as session:
        fact.put(session, None)


async def prune(store: Store, settings: Settings) -> None:
    now = clock.now()
    old = now - timedelta(days=min(settings.config.keep_days, 36_500))
    await _folders(store, settings, old)
    for table, *conditions in _old_rows(old, min(old, now - REMEMBER)):
        keys = table.__table__.primary_key.columns
        some = select(*keys).where(*conditions).limit(BATCH).correlate(None)
        while await _in_a_batch(store, delete(table).where(tuple_(*keys).in_(some))):
            pass
    await _states(store, old)


def _old_rows(old: datetime, forgotten: datetime) -> Iterator[tuple[Any, ...]]:
    def of_an_old_run(table: Any, *more: Any) -> Any:
        return exists().where(col(RunRow.id) == table.run_id, DONE, col(RunRow.finished_at) < old, *more)

    yield StepRow, col(StepRow.at) < old, of_an_old_run(StepRow)
    # A command may print a thing only once, so its output stays until a result has covered it.
    owed = (col(InputRow.owed) > 0) & col(InputRow.data).is_not(None) & OWN
    yield InputRow, col(InputRow.at) < old, of_an_old_run(InputRow, ~owed)
    asks = exists().where(col(RunRow.id) == OutboxRow.run_id, WAITING)  # its buttons must still work
    gone = col(OutboxRow.state).in_(("sent", "failed", "dropped"))
    yield OutboxRow, gone, col(OutboxRow.created_at) < old, ~asks
    yield EventRow, col(EventRow.state).in_(("done", PASSED_OVER)), col(EventRow.at) < forgotten


async def _in_a_batch(store: Store, statement: Any) -> bool:
    """Run the statement, and say whether there may be more to do."""
    with store.write() as session:
        full = session.connection().execute(statement).rowcount == BATCH
    if full:
        await asyncio.sleep(0.01)  # lets another process have the lock
    return full


async def _folders(store: Store, settings: Settings, old: datetime) -> None:
    """Remove old runs' folders. One whose run isn't known may hold work from before a restore, and stays."""
    runs = settings.home / "runs"
    folders = sorted(runs.iterdir()) if runs.is_dir() else []
    for start in range(0, len(folders), BATCH):
        names = [folder.name for folder in folders[start : start + BATCH]]
        with store.read() as session:
            over = session.exec(select(RunRow).where(col(RunRow.id).in_(names), DONE)).all()
        for run in over:
            if (
                await _worktree_is_gone(run, runs / run.id, settings)
                and (run.finished_at or run.created_at) < old
            ):
                await asyncio.to_thread(shutil.rmtree, runs / run.id, ignore_errors=True)


async def _worktree_is_gone(run: RunRow, folder: Path, settings: Settings) -> bool:
    """Remove an ended run's worktree, at any age, once its work is in a commit or a stash entry."""
    if (folder / "worktree").exists() and "workspace" in (run.state or {}):
        from routines.runs.workspace.keep import clean_up

        await clean_up(checkpoint_of(run), settings)
    return not (folder / "worktree").exists()


async def _states(store: Store, old: datetime) -> None:
    """Drop the text and the checkpoint of old runs. A checkpoint that says where work is kept stays."""
    no_workspace = col(RunRow.state)["workspace"]["run"].as_string().is_(None)
    for column, *more in ((col(RunRow.definition),), (col(RunRow.state), no_workspace)):
        kept = (column.is_not(None), *more, col(RunRow.finished_at) < old, DONE)
        some = select(RunRow.id).where(*kept).limit(BATCH).correlate(None)
        while await _in_a_batch(
            store, update(RunRow).where(col(RunRow.id).in_(some)).values({column: null()})
        ):
            pass
