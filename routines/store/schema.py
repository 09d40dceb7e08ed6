"""Creates the tables on first use and migrates older ones. Alembic is loaded only when a step is due."""

import contextlib
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Engine, insert, inspect, text
from sqlalchemy.exc import OperationalError, ProgrammingError
from sqlmodel import Session

from routines.core import clock
from routines.core.errors import StoreError
from routines.core.files import replace_text
from routines.core.notice import Action
from routines.store.facts import CREATED, RESTORED
from routines.store.tables import FactRow, Row

if TYPE_CHECKING:
    from alembic.config import Config

VERSION = "0009"  # the newest file in migrations/versions
SENDING_SECONDS = 15  # longer than a service gets to answer
_VERSION = "SELECT version_num FROM alembic_version"
# A store always has a fact, so one with neither facts nor a ledger was emptied.
_VERSION_IN_USE = f"{_VERSION} WHERE EXISTS (SELECT 1 FROM fact) OR EXISTS (SELECT 1 FROM ledger)"


class Wiped(StoreError):
    """This home has had a ledger there, and it is gone or empty."""

    def __init__(self, place: object) -> None:
        super().__init__(
            f"{place} is missing or empty, so this month's spending is unknown.",
            Action("Restore it", "restore", "FILE"),
            Action("With no backup", "restore", "--salvage"),
        )


class NewerStore(StoreError):
    def __init__(self, version: str) -> None:
        super().__init__(
            "The database was written by a newer release of routines.", "Upgrade routines on this machine."
        )
        self.version = version


def installed_version() -> str:
    """Return the newest migration on disk, which after an upgrade is newer than this process's."""
    steps = (Path(__file__).parent / "migrations" / "versions").glob("[0-9]*.py")
    return max((step.stem.partition("_")[0] for step in steps), default="")


def is_current(execute: Callable[[str], Any]) -> bool:
    """Say whether the tables are still this release's. Every transaction asks, a write under the lock."""
    try:
        return [version for (version,) in execute(_VERSION_IN_USE)] == [VERSION]
    except ProgrammingError:  # PostgreSQL has no such table
        return False


def make_current(engine: Engine, lock: str, begun: Path) -> None:
    """Create or migrate the tables.

    `begun` marks that this home has had a ledger there, so that a wiped one is never taken for a new one.
    It holds the ledger's mark, since a home with no past makes new tables in a wiped PostgreSQL.
    """
    with engine.connect() as connection:
        if (version := _version(connection)) != VERSION:
            if version and version > VERSION:
                raise NewerStore(version)
            _change(connection, lock, begun)
        known = begun.read_text(encoding="utf-8") if begun.exists() else None
        mark = ledger_mark(session := Session(connection))
        if known and known != mark and not RESTORED.written_at(session):
            raise Wiped("The PostgreSQL database that this home had")
    if known != mark:
        with contextlib.suppress(OSError):  # beside PostgreSQL, a home may be read-only
            begun.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_text(begun, mark) if mark else begun.touch()


def ledger_mark(session: Session) -> str:
    """Return what tells a PostgreSQL ledger from a later one in its place. SQLite has only one home."""
    return "" if session.connection().engine.name == "sqlite" else str(CREATED.written_at(session))


def is_empty(connection: Connection) -> bool:
    return _version(connection) is None


def _change(connection: Connection, lock: str, begun: Path) -> None:
    if on_sqlite := connection.engine.name == "sqlite":
        _use_wal(connection)
    connection.exec_driver_sql(lock)
    if _version(connection) == "0001":
        _let_sending_end(connection, lock)
    version = _version(connection)  # another process may have been quicker
    if version is None:
        if begun.exists():
            raise Wiped(connection.engine.url.database if on_sqlite else "The PostgreSQL database")
        _create(connection)
    elif version > VERSION:
        raise NewerStore(version)
    elif version < VERSION:
        from alembic import command

        command.upgrade(alembic_config(connection), VERSION)
    connection.commit()


def _let_sending_end(connection: Connection, lock: str) -> None:
    """Wait for a message that release 0.1 is just sending. It couldn't mark it as sent after the upgrade."""
    sending = text("SELECT 1 FROM fact WHERE key LIKE 'sending:%'")
    deadline = time.monotonic() + SENDING_SECONDS
    while time.monotonic() < deadline and connection.execute(sending).first():
        connection.rollback()
        time.sleep(0.05)
        connection.exec_driver_sql(lock)


def _use_wal(connection: Connection, tries: int = 100) -> None:
    """Turn on the write-ahead log. SQLite doesn't wait for other processes to do so, so we do."""
    for left in reversed(range(tries)):
        try:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            return
        except OperationalError as error:
            if not left or getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.05)


def _version(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    version = connection.exec_driver_sql(_VERSION).scalar()
    return connection.exec_driver_sql(_VERSION_IN_USE).scalar() if version == VERSION else version


def _create(connection: Connection) -> None:
    Row.metadata.create_all(connection, checkfirst=inspect(connection).has_table("fact"))
    connection.exec_driver_sql("DROP TABLE IF EXISTS alembic_version")
    connection.exec_driver_sql("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
    connection.exec_driver_sql(f"INSERT INTO alembic_version VALUES ('{VERSION}')")
    connection.execute(insert(FactRow).values(key=CREATED.key, value=None, at=clock.now()))


def drop(connection: Connection) -> None:
    Row.metadata.drop_all(connection)
    connection.exec_driver_sql("DROP TABLE alembic_version")


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "routines.store:migrations")
    return config
