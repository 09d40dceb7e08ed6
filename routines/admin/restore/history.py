"""Merging what has been done and told, so that nothing is done or told again."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy.dialects import postgresql, sqlite
from sqlmodel import Session, col, func, select

from routines.admin.backup.backup import HISTORY
from routines.admin.backup.file import TABLES, Backup, Record
from routines.core.notice import Action, Notice
from routines.runs import lifecycle
from routines.runs.events import set_aside_notices
from routines.store import facts
from routines.store.database import Store
from routines.store.runs import DONE
from routines.store.tables import RunRow

_UNFINISHED = "It hadn't finished when the backup was made, and a restore runs nothing again."

# When the backup's row replaces the one that is here.
_WINS: dict[str, Callable[[Any, Any], Any]] = {
    "fact": lambda here, theirs: theirs.at > here.at,
    "cursor": lambda here, theirs: theirs.at > here.at,
    "event": lambda here, theirs: theirs.state == "done",
    "run": lambda here, theirs: (
        (here.phase != "running") & (theirs.alive_at > func.coalesce(here.alive_at, here.created_at))
    ),
}


def merge_facts(store: Store, backup: Backup) -> None:
    """Merge all that is known but the limits, which are grants. A ledger that is here keeps its zone."""
    with store.write() as session:
        kept = facts.ZONE.key if facts.ZONE.get(session) else None
        rows = [row for row in backup.rows("fact") if facts.is_backed_up(row["key"]) and row["key"] != kept]
        _merge(session, "fact", rows)
        for table in ("provider", "channel"):
            _merge(session, table, list(backup.rows(table)))


def merge_history(store: Store, backup: Backup) -> list[Notice]:
    """Merge runs, cursors and events. Tell of the unfinished runs and waiting events that this stopped."""
    ended: set[str] = set()
    with store.read() as session:
        aside_before = set_aside_notices(session).values()
    out = [row for row in backup.rows("reservation") if not row["waiting"]]
    for table in HISTORY:
        for batch in backup.batches(table):
            rows = [_with_lost_requests(row, out) for row in batch] if table == "run" and out else batch
            unfinished = [
                row["id"] for row in rows if table == "run" and row["own"] and row["phase"] != "done"
            ]
            with store.write() as session:
                over_before = _over(session, unfinished)
                _merge(session, table, [_at_rest(table, row, backup) for row in rows])
                ended.update(routine for _, routine in _over(session, unfinished) - over_before)
    text = "{} had a run that waited or was under way at the backup, and a restore runs nothing again."
    with store.read() as session:
        aside = [each for each in set_aside_notices(session).values() if each not in aside_before]
    return [*(Notice(text.format(name), (_run_it(name),)) for name in sorted(ended)), *aside]


def _over(session: Session, runs: list[str]) -> set[tuple[str, str]]:
    found = select(RunRow.id, RunRow.routine).where(col(RunRow.id).in_(runs), DONE)
    return {(run, routine) for run, routine in session.exec(found)} if runs else set()


def _run_it(routine: str) -> Action:
    return Action("If it is still wanted", "run", routine)


def _with_lost_requests(run: Record, out: list[Record]) -> Record:
    """Add to a run the requests that were out at the backup, at their worst case, as the ledger does."""
    if not (lost := [row["amount"] for row in out if row["run_id"] == run["id"]]):
        return run
    more = {"cost": sum(lost), "notional": sum(lost), "requests": len(lost)}
    return run | {name: run[name] + amount for name, amount in more.items()} | {"priced_by": "estimate"}


def _at_rest(table: str, row: Record, backup: Backup) -> Record:
    """Return the row with nothing left to do. What waited may have been dealt with since the backup."""
    if table == "event" and row["state"] == "waiting":
        return row | {"state": "set-aside", "run_id": None}
    if table == "input":
        return row | {"owed": 0}
    if table == "run" and row["phase"] != "done":
        at, held = row["finished_at"] or backup.header.made_at, row["status"] == "skipped"
        ended = row | lifecycle.ended("skipped" if held else "stopped", at)
        notice = Notice(_UNFINISHED, (_run_it(row["routine"]),) if row["own"] else ())
        return ended | {"message": notice.text, "actions": notice.stored_actions(), "paused": None}
    return row


def _merge(session: Session, name: str, rows: Sequence[Record]) -> None:
    if not rows:
        return
    table, connection = TABLES[name].__table__, session.connection()
    insert: Any = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)
    if wins := _WINS.get(name):
        changes = {column: insert.excluded[column] for column in rows[0]}
        insert = insert.on_conflict_do_update(
            index_elements=list(table.primary_key), set_=changes, where=wins(table.c, insert.excluded)
        )
    else:
        insert = insert.on_conflict_do_nothing()
    connection.execute(insert, rows)
