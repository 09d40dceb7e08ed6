"""The database, and the two ways into it."""

import hashlib
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
from sqlmodel import Session

from routines.core.errors import CutOff, InputError, StoreError
from routines.core.files import replace_text
from routines.core.notice import Action
from routines.core.settings import Settings
from routines.store import health, schema

LOCK_SECONDS = 15  # far longer than any of our transactions, and well inside a run's lease
RESTART_SECONDS = 30  # outlasts PostgreSQL's restart, and ends before a run's lease does
FIRST_CONTACT_SECONDS = 3  # a server that has never answered is likelier misnamed than restarting
RETRY_SECONDS = 0.2
IN_A_QUERY = 5000  # values: well under both databases' limits on parameters
NEEDS_EXTRA = ("PostgreSQL needs the postgres extra.", 'In the source folder:  pip install ".[postgres]"')
ADDRESS = "ROUTINES_DATABASE_URL"
_WRITE_LOCK = 0x726F7574  # any number will do, as long as every process takes the same

T = TypeVar("T")


def database_address(settings: Settings) -> str | None:
    """Return PostgreSQL's address, if any. A slip in its name never leads a home back to its SQLite file."""
    if not (address := settings.env(ADDRESS)) and any(settings.home.glob(".ledger-begun-*")):
        for name in settings.misspellings(ADDRESS):
            raise InputError(
                f"{name} means nothing, and this home has used PostgreSQL.",
                f"Call it {ADDRESS} in {settings.env_file}, or remove it to use the SQLite file.",
            )
    return address


class Store:
    """Writes happen one at a time on both databases, so a check and its write can't be parted.

    Keep a transaction short: never await, fetch or start a process inside one.
    """

    def __init__(self, settings: Settings, *, own_file: bool = False) -> None:
        """Open the database that the settings name or, with `own_file`, the home's SQLite file."""
        if own_file:
            self._address = None
        self._settings = settings
        self.file = settings.home / "routines.db"
        self._health = health.FileHealth(self.file, LOCK_SECONDS)
        self._ready, self._opened = False, time.time()
        self._away_since: float | None = None
        _ = self.url  # chosen now, so that a later edit doesn't move a process to another database

    @cached_property
    def _address(self) -> str | None:
        return database_address(self._settings.fresh())

    def was_left(self) -> bool:
        """Say whether the settings name another database, which a command has used since this was opened."""
        self._settings = self._settings.fresh()
        with suppress(InputError, OSError):  # a slip in `.env` moves nothing
            if self._settings.env(ADDRESS) != self._address:
                named = Store(self._settings).limits_copy
                return named != self.limits_copy and named.stat().st_mtime > self._opened
        return False

    @property
    def url(self) -> str | None:
        """PostgreSQL's address, if one is known. While `.env` can't be read, every transaction says so."""
        try:
            return self._address
        except InputError:
            return None

    @property
    def begun(self) -> Path:
        """The file which marks that this home has had a ledger in this database."""
        if not self._address:
            return self._health.begun
        place = [self.connection_arguments.get(name) for name in ("host", "port", "dbname")]
        place += [word for word in self.connection_arguments["options"].split() if "search_path" in word]
        return self.file.with_name(f".ledger-begun-{hashlib.sha256(repr(place).encode()).hexdigest()[:16]}")

    @cached_property
    def limits_copy(self) -> Path:
        """The file which holds a copy of this database's limits."""
        return self.begun.with_name(self.begun.name.replace("ledger-begun", "limits"))

    @cached_property
    def engine(self) -> Engine:
        return self._postgres() if self._address else self._sqlite()

    def _sqlite(self) -> Engine:
        self._settings.make_home()
        return create_engine(
            URL.create("sqlite", database=str(self.file)),
            connect_args={"timeout": LOCK_SECONDS, "isolation_level": None},
            max_overflow=-1,
            pool_use_lifo=True,  # each connection that is used fills a cache of its own
        )

    def _postgres(self) -> Engine:
        try:
            # Whatever the server's default, a writer must see all that was committed while it waited.
            return create_engine(
                "postgresql+psycopg://",
                connect_args=self.connection_arguments,
                isolation_level="READ COMMITTED",
            )
        except ImportError:
            raise InputError(*NEEDS_EXTRA) from None

    @property
    def connection_arguments(self) -> dict[str, Any]:
        """For psycopg. They hold the password."""
        try:
            url = make_url((self.url or "").strip())
        except (ArgumentError, ValueError):
            url = None
        if url is None or not url.drivername.startswith("postgres") or "@" in (url.host or ""):
            raise InputError(
                "ROUTINES_DATABASE_URL must look like postgresql://user:password@host/database.",
                "In a password, write @ as %40.",
            )
        given = url.translate_connect_args(username="user", database="dbname") | dict(url.query)
        # A process that freezes in a transaction loses the write lock before others give up on it.
        waits = f"-c lock_timeout={LOCK_SECONDS}s -c idle_in_transaction_session_timeout={LOCK_SECONDS - 5}s"
        # Left to the system, a server that vanished without a word is waited for for hours.
        silence = {"tcp_user_timeout": 1000 * LOCK_SECONDS, "keepalives_idle": 5, "keepalives_interval": 5}
        ours = {"options": f"{waits} {given.get('options', '')}", "client_encoding": "utf8"}
        return {"connect_timeout": LOCK_SECONDS} | silence | given | ours

    def read(self) -> AbstractContextManager[Session]:
        return self._transaction(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ" if self._address else "BEGIN"
        )

    def write(self, *, synced: bool = True) -> AbstractContextManager[Session]:
        """Open a write. It outlasts a crash of the process and, if it is `synced`, a power cut.

        One that isn't reaches SQLite's disk with the next that is, at the latest. So whatever has an effect
        outside, as a request or a message has, must follow a synced write.
        """
        if self._address:
            return self._transaction(self._lock)
        return self._transaction(f"PRAGMA synchronous={'FULL' if synced else 'NORMAL'}", self._lock)

    @property
    def _lock(self) -> str:
        return f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})" if self._address else "BEGIN IMMEDIATE"

    def check(self) -> None:
        """Read every page, to find damage that no query has met yet."""
        with self.read():
            if not self.url:
                self._health.check("quick_check")

    @contextmanager
    def starting_over(self) -> Iterator[None]:
        """Open an emptied PostgreSQL, for a restore. If the block fails, it is refused again."""
        with self.engine.connect() as connection:
            empty = schema.is_empty(connection)  # else another home has begun anew, and its rows stay
        known = self.begun.read_text(encoding="utf-8")
        self.begun.unlink()
        try:
            yield
        except BaseException:
            if empty:
                with self.write() as session:
                    schema.drop(session.connection())
            replace_text(self.begun, known)
            self._ready = False
            raise

    def write_surely(self, work: Callable[[Session], T]) -> T:
        """Save what was paid for: if PostgreSQL's restart cuts it off before its commit, it goes again.

        It isn't synced, as a power cut then leaves the reservation, which counts at its worst case.
        """
        done = False
        try:
            with self.write(synced=False) as session:
                result = work(session)
                session.flush()
                done = True
        except CutOff:
            if done:  # the commit may have got through
                raise
            with self.write(synced=False) as session:
                result = work(session)
        return result

    @contextmanager
    def _transaction(self, *opening: str) -> Iterator[Session]:
        begun = False
        try:
            if not self.url and self._health.was_replaced():
                self.close()
                self._ready = False
            with self._begin(opening) as session:
                if not self.url:
                    self._health.check_if_changed()
                begun = True
                yield session
                session.commit()
        except _faults() as error:
            if health.trouble(error) == "damaged":
                self._health.doubt()
                raise health.Damaged(self.file) from error
            cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
            kind = CutOff if begun and getattr(error, "connection_invalidated", False) else StoreError
            raise kind(f"The database can't be used: {cause}.", Action("Check it", "doctor")) from error
        for then in session.info.pop("after commit", ()):
            then()

    def _begin(self, opening: Sequence[str]) -> Session:
        """Begin on tables of this release. A restart of PostgreSQL is waited out, once for all callers."""
        while True:
            session = Session(self.engine, expire_on_commit=False)
            try:
                if not self._ready:
                    schema.make_current(self.engine, self._lock, self.begun)
                    self._ready = True
                execute = self._plain_sql(session.connection())
                for statement in opening:
                    execute(statement)
                self._ready = schema.is_current(execute)
            except BaseException as error:
                session.close()
                if not (self.url and _is_away(error)):
                    raise
                self._away_since = self._away_since or time.monotonic()
                patience = RESTART_SECONDS if self._ready else FIRST_CONTACT_SECONDS
                if time.monotonic() - self._away_since > patience:
                    raise
                time.sleep(RETRY_SECONDS)
            else:
                self._away_since = None
                if self._ready:
                    return session
                session.close()  # `make_current` says what has become of the tables

    def _plain_sql(self, connection: Connection) -> Callable[[str], Any]:
        """Return the quickest way to run a fixed statement. Only SQLAlchemy's notices a lost connection."""
        return connection.exec_driver_sql if self.url else connection.connection.cursor().execute

    def renew_connections(self) -> None:
        """Swap SQLite's connections for a new one. Each keeps pages, and the last values of its statements.

        One is open throughout, as the last to close would write the log into a file that may be damaged.
        """
        if not self.url:
            with self.read():
                used = self.engine.pool
                self.engine.dispose(close=False)
            with self.read():
                used.dispose()

    def close(self) -> None:
        if "engine" in self.__dict__:
            self.engine.dispose()


def after_commit(session: Session, then: Callable[[], None]) -> None:
    """Have something done once the session's transaction has been committed, and never if it isn't."""
    session.info.setdefault("after commit", []).append(then)


def _is_away(error: BaseException) -> bool:
    """Say whether the connection was lost or never made. An error with a state code is an answer."""
    return isinstance(error, DBAPIError) and (
        error.connection_invalidated
        or (isinstance(error, OperationalError) and not getattr(error.orig, "sqlstate", None))
    )


def _faults() -> tuple[type[Exception], ...]:
    """Return the errors that mean the database's fault.

    A driver's own come from code that was lent our connection. psycopg is loaded only where it is used.
    """
    psycopg = sys.modules.get("psycopg")
    return DBAPIError, OSError, sqlite3.Error, *([psycopg.Error] if psycopg else [])
