"""Copies what SQLite can still read of a damaged database into a new one. The damaged file is kept."""

import contextlib
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, NullPool, Table, create_engine, literal_column
from sqlalchemy.exc import SQLAlchemyError

from routines.admin.backup import older
from routines.core import clock
from routines.core.settings import Settings
from routines.definition.names import unique_name
from routines.spend import limits_copy, totals
from routines.store.database import Store

_UNREADABLE = (SQLAlchemyError, sqlite3.Error, ValueError, TypeError)
_BATCH = 1_000
_MONEY_TABLES = ("ledger", "reservation")
_VITAL_TABLES = frozenset((*_MONEY_TABLES, "spending_limit", "routine"))


@dataclass(frozen=True, slots=True)
class Salvage:
    store: Store
    """The new database, not yet in its place."""
    aside: Path | None
    ledger_rows: int
    torn: frozenset[str]
    """The vital tables that may have lost rows."""

    @property
    def ledger_whole(self) -> bool:
        """False if any spending may be missing, so that the person has to be asked for it."""
        return self.torn.isdisjoint(_MONEY_TABLES)


@contextlib.contextmanager
def rebuilding(damaged: Store) -> Iterator[Salvage]:
    """Yield a salvaged database, which takes the damaged one's place if the block ends well."""
    if damaged.url:  # an emptied PostgreSQL database has nothing to salvage
        with damaged.starting_over():
            yield Salvage(damaged, None, 0, _with_the_limits(damaged, damaged, _VITAL_TABLES))
        return
    wanted = f"{damaged.file.name}.damaged-{clock.now():%Y%m%d-%H%M%S}"
    aside = damaged.file.with_name(unique_name(wanted, lambda name: damaged.file.with_name(name).exists()))
    with preview(damaged) as kept:
        yield replace(kept, aside=aside if damaged.file.exists() else None)
        kept.store.close()  # which folds its log into the file
        _copy(damaged.file, aside)
        for suffix in ("-wal", "-shm"):
            Path(f"{damaged.file}{suffix}").unlink(missing_ok=True)
        kept.store.file.replace(damaged.file)


@contextlib.contextmanager
def preview(damaged: Store) -> Iterator[Salvage]:
    """Yield what can be salvaged of a file, in a database of its own. The damaged one stays as it is."""
    damaged.close()
    with tempfile.TemporaryDirectory(dir=damaged.file.parent, prefix=".restoring-") as folder:
        _copy(damaged.file, old := Path(folder) / "old.db")
        with contextlib.closing(Store(Settings(folder))) as new:
            rows, torn = _salvage(old, new)
            yield Salvage(new, None, rows, _with_the_limits(damaged, new, torn))


def _with_the_limits(damaged: Store, new: Store, torn: frozenset[str]) -> frozenset[str]:
    """Put the limits back from their copy, if there is one. Return the tables that are still torn."""
    if not (copy := limits_copy.read(damaged)):
        return torn
    with new.write() as session:
        limits_copy.put_back(session, copy)
    return torn - {"spending_limit"}


def _copy(database: Path, to: Path) -> None:
    for suffix in ("", "-wal"):
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(f"{database}{suffix}", f"{to}{suffix}")


def _salvage(old: Path, new: Store) -> tuple[int, frozenset[str]]:
    """Fill `new` from `old`. Return the number of ledger rows, and the vital tables that are torn."""
    source = create_engine(URL.create("sqlite", database=str(old)), poolclass=NullPool)
    with source.connect() as damaged:
        with contextlib.suppress(*_UNREADABLE):
            damaged.exec_driver_sql("PRAGMA writable_schema=ON")  # or a file that is cut short won't open
        with older.store_of_version(new.file, _version_of(damaged, old.parent)) as same:
            complete = {
                name for name, table in same.tables.items() if _copy_table(damaged, same.connection, table)
            }
            torn = _VITAL_TABLES - {name for name in complete & _VITAL_TABLES if _is_sound(damaged, name)}
            same.migrate()
    with new.write() as session:
        into = session.connection()
        # Without its estimate, a correction would only take money off.
        into.exec_driver_sql(
            "DELETE FROM ledger WHERE amount < 0 "
            "AND request NOT IN (SELECT request FROM ledger WHERE NOT final)"
        )
        into.exec_driver_sql("DELETE FROM reservation WHERE id IN (SELECT request FROM ledger)")
        months = into.exec_driver_sql("SELECT month, count(*) FROM ledger GROUP BY month").all()
        for month, _ in months:
            totals.rebuild(session, month, may_lower=False)
    return sum(count for _, count in months), torn


def _version_of(damaged: Connection, scratch: Path) -> str:
    """Return the version that the file states or, if that is lost, the newest whose columns it has."""
    versions = older.versions()
    with contextlib.suppress(*_UNREADABLE):
        if (stated := damaged.exec_driver_sql("SELECT * FROM alembic_version").scalar()) in versions:
            return str(stated)
    for version in versions if _has_tables(damaged) else ():
        with older.store_of_version(scratch / version, version) as empty, contextlib.suppress(*_UNREADABLE):
            for table in empty.tables.values():
                damaged.execute(table.select().limit(0))
            return version
    return versions[0]


def _has_tables(damaged: Connection) -> bool:
    try:
        return bool(damaged.exec_driver_sql("SELECT 1 FROM sqlite_master").first())
    except _UNREADABLE:
        return False


def _is_sound(damaged: Connection, table: str) -> bool:
    """Have SQLite check a table against its indexes, since a query can pass over lost rows with no error."""
    try:
        return damaged.exec_driver_sql(f"PRAGMA integrity_check({table})").scalars().all() == ["ok"]
    except _UNREADABLE:
        return False


def _copy_table(damaged: Connection, into: Connection, table: Table) -> bool:
    """Copy the rows before and behind any damage. Return whether there was none."""
    rowid: Any = literal_column("rowid")
    if not (whole := _copy_rows(damaged, into, table, rowid)):
        _copy_rows(damaged, into, table, rowid.desc())
    return whole


def _copy_rows(damaged: Connection, into: Connection, table: Table, order: Any) -> bool:
    """Copy rows in this order until one can't be read. Return whether the table's end was reached."""
    whole = False

    def readable() -> Iterator[dict[str, Any]]:
        nonlocal whole
        with contextlib.suppress(*_UNREADABLE):
            yield from map(dict, damaged.execute(table.select().order_by(order)).mappings())
            whole = True

    rows = readable()
    while batch := list(islice(rows, _BATCH)):
        into.execute(table.insert().prefix_with("OR IGNORE"), batch)
    return whole
