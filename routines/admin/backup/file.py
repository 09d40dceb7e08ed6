"""The backup's format, the same for both databases: lines of JSON, sealed by their SHA-256.

A header, then batches of one table's rows, then the seal.
"""

import contextlib
import hashlib
import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path
from types import GenericAlias
from typing import IO, Any, TypeAlias

from pydantic import AwareDatetime, BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python
from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from routines.admin.backup import older
from routines.admin.backup.outputs import Delivery
from routines.core.errors import InputError, RoutinesError
from routines.core.files import replacing
from routines.core.notice import Action
from routines.store import schema, tables

Record: TypeAlias = dict[str, Any]

VERSION = 2
BATCH = 2_000
WIDE_BATCH = 100  # for rows that may hold a whole page of text
OPENING = b'{"format":"routines-backup"'
TABLES: dict[str, Any] = {
    row.__tablename__: row
    for row in (
        tables.FactRow,
        tables.RoutineRow,
        tables.LedgerRow,
        tables.ReservationRow,
        tables.BatchRow,
        tables.TotalRow,
        tables.ClaimRow,
        tables.CursorRow,
        tables.EventRow,
        tables.RunRow,
        tables.StepRow,
        tables.InputRow,
        tables.LimitRow,
        tables.ProviderRow,
        tables.ChannelRow,
    )
}


class Header(BaseModel):
    format: str = "routines-backup"
    version: int = VERSION
    store: str = "0001"
    """The version of the store whose rows it holds. Version 1 of the format didn't say."""
    made_at: AwareDatetime
    config: dict[str, Any]
    left_out: dict[str, dict[str, str]]
    """By routine, or `config.toml`: each variable that stands in for a secret, and what that was."""
    schemas: dict[str, str] = {}
    """By its file: each schema that isn't in its routine's text."""
    deliveries: list[Delivery] = []
    ledger: str = ""
    """The mark of the PostgreSQL ledger that it was made of."""
    address: str = ""
    """A hash of where that was."""
    machine: str = ""
    """The one that made it."""
    schedulers: dict[str, AwareDatetime] = {}
    """By machine: when its scheduler was last seen."""


def write(path: Path, header: Header, batches: Iterable[tuple[str, Sequence[Record]]]) -> None:
    """Write a backup that appears whole or not at all, and that only its owner can read."""
    seal = hashlib.sha256()
    try:
        with replacing(path) as file:
            for line in chain([_line(header)], (_batch_line(table, rows) for table, rows in batches if rows)):
                seal.update(line)
                file.write(line)
            file.write(_seal_line(seal.hexdigest()) + b"\n")
    except OSError as error:
        raise RoutinesError(f"{path} can't be written: {error.strerror}. Nothing was changed.") from None


def read_table(connection: Connection, name: str) -> Iterator[list[Record]]:
    """Yield a table's rows in batches."""
    table = TABLES[name].__table__
    order = table.primary_key.columns if name == "ledger" else ()
    size = BATCH if name in ("ledger", "claim") else WIDE_BATCH
    result = connection.execute(table.select().order_by(*order).execution_options(yield_per=size))
    columns = list(result.keys())
    batches = ([dict(zip(columns, row, strict=True)) for row in rows] for rows in result.partitions())
    return _whole_requests(batches) if name == "ledger" else batches


def _whole_requests(batches: Iterable[list[Record]]) -> Iterator[list[Record]]:
    """Keep an estimate and its correction in one batch: either means something else without the other."""
    batch: list[Record] = []
    for _, rows in groupby((row for some in batches for row in some), key=lambda row: row["request"]):
        batch += rows
        if len(batch) >= BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


def _line(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), default=to_jsonable_python).encode() + b"\n"


def _batch_line(table: str, rows: Sequence[Record]) -> bytes:
    return _line({"table": table, "columns": list(rows[0]), "rows": [[*row.values()] for row in rows]})


def _seal_line(digest: str) -> bytes:
    return f'{{"sha256":"{digest}"}}'.encode()


class Backup:
    """A backup that is checked to its last row. It is a copy, so what was listed is what comes in."""

    def __init__(self, path: Path, copy: IO[bytes]) -> None:
        self._copy = copy
        self._places: dict[str, list[int]] = {name: [] for name in TABLES}
        self._readers: dict[tuple[str, ...], TypeAdapter[Any]] = {}
        self.new_names: dict[str, str] = {}
        """By a routine's name in the file, the one that its rows are given. Money keeps its name."""
        self._copy_and_check_seal(path)
        try:
            copy.seek(0)
            first = json.loads(copy.readline())
            if first["version"] > VERSION or first.get("store", "") > schema.VERSION:
                raise InputError(f"{path} was written by a newer release of routines. Upgrade to restore it.")
            self.header = Header.model_validate(first)
            if self.header.store < schema.VERSION:
                self._migrate()
            place = copy.tell()
            while line := copy.readline():
                self._places[self._batch(line)[0]].append(place)
                place += len(line)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, SQLAlchemyError):
            raise _not_whole(path) from None

    def _migrate(self) -> None:
        """Replace the rows in our copy with those that the store's own migrations make of them."""
        start = self._copy.tell()
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "backup.db")
            with older.store_of_version(file, self.header.store) as old:
                for batch in map(json.loads, self._copy):
                    old.add_from_json(batch["table"], batch["columns"], batch["rows"])
                old.migrate()
                self._copy.truncate(self._copy.seek(start))
                for table in TABLES:
                    self._copy.writelines(
                        _batch_line(table, rows) for rows in read_table(old.connection, table)
                    )
        self._copy.seek(start)

    def _copy_and_check_seal(self, path: Path) -> None:
        seal = hashlib.sha256()
        try:
            with path.open("rb") as file:
                if (opening := file.read(len(OPENING))) != OPENING:
                    if OPENING.startswith(opening):
                        raise _not_whole(path)
                    raise InputError(
                        f"{path} is not a backup of routines.", Action("Make one", "backup", "FILE")
                    )
                last = opening + file.readline()
                for line in file:
                    seal.update(last)
                    self._copy.write(last)
                    last = line
        except OSError as error:
            raise InputError(f"{path} can't be read: {error.strerror}.") from None
        if last != _seal_line(seal.hexdigest()) + b"\n":
            raise _not_whole(path)

    def _batch(self, line: bytes) -> tuple[str, list[Record]]:
        batch = json.loads(line)
        table, columns = batch["table"], batch["columns"]
        if (shape := (table, *columns)) not in self._readers:
            fields = TABLES[table].model_fields
            if any(field.is_required() and name not in columns for name, field in fields.items()):
                raise KeyError(table)
            kinds = tuple(fields[name].annotation for name in columns)
            shaped: Any = GenericAlias(list, GenericAlias(tuple, kinds))
            self._readers[shape] = TypeAdapter(shaped)
        rows = self._readers[shape].validate_python(batch["rows"])
        return table, [dict(zip(columns, row, strict=True)) for row in rows]

    def facts(self) -> dict[str, Any]:
        return {row["key"]: row["value"] for row in self.rows("fact")}

    def batches(self, table: str) -> Iterator[list[Record]]:
        key = "name" if table == "routine" else "routine"
        for place in self._places[table]:
            self._copy.seek(place)
            _, rows = self._batch(self._copy.readline())
            for row in rows if self.new_names and table not in ("ledger", "total") else ():
                if row.get(key) in self.new_names:
                    row[key] = self.new_names[row[key]]
            yield rows

    def rows(self, table: str) -> Iterator[Record]:
        return (row for batch in self.batches(table) for row in batch)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Backup]:
    with tempfile.TemporaryFile() as copy:
        yield Backup(path, copy)


def _not_whole(path: Path) -> InputError:
    return InputError(
        f"{path} is truncated or was altered, so none of it was restored.", "Use another copy of the backup."
    )
