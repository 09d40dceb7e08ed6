"""`backup`: one moment of the store, and the settings, with no secret in it."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from sqlalchemy import JSON
from sqlmodel import Session, col, select

from routines.admin.backup import file as backup_file
from routines.admin.backup import outputs
from routines.admin.backup.file import TABLES, Header, Record, read_table
from routines.admin.backup.secrets import CONFIG, Scrubber, hidden
from routines.core import clock
from routines.core.errors import InputError, StoreError
from routines.core.notice import Action
from routines.core.settings import Settings
from routines.core.view import View
from routines.service.base import Service, only_a_person
from routines.sources.gather import identity
from routines.spend import limits_copy, totals
from routines.spend.month import this_month
from routines.store import facts, schema
from routines.store.machine import known_name
from routines.store.routines import routine_of
from routines.store.tables import FactRow, RoutineRow, RunRow, TotalRow, Words

HISTORY = ("batch", "claim", "cursor", "event", "run", "step", "input")


class BackedUp(View):
    file: str
    made_at: datetime
    routines: int
    runs: int
    ledger_rows: int
    notes: tuple[str, ...]


def backup(service: Service, file: str | Path) -> BackedUp:
    only_a_person()
    path, settings = Path(file).expanduser().resolve(), service.settings
    _check_place(path)
    service.store.check()  # a good backup is never replaced by that of a damaged file
    with contextlib.suppress(StoreError):  # a database that can only be read is backed up too
        limits_copy.keep_if_behind(service.store, settings)  # what a backup holds, the home has seen
    counts: Counter[str] = Counter()
    with service.store.read() as session:
        contents = _Contents(session, settings)
        contents.header.address, contents.header.machine = service.store.begun.name, known_name(settings)

        def counted() -> Iterator[tuple[str, list[Record]]]:
            for table, rows in contents.batches():
                counts[table] += len(rows)
                yield table, rows

        backup_file.write(path, contents.header, counted())
    notes = [f"Keys and channel URLs are not in it. Keep a copy of {settings.env_file} somewhere safe."]
    notes += [
        f"Left out of {owner}: {', '.join(dict.fromkeys(names.values()))}. "
        "Write secrets as ${NAME}, with a line in .env, and they come back with that file. "
        "A command also needs `env: [NAME]`, and no single quotes. A prompt is not filled in."
        for owner, names in contents.header.left_out.items()
    ]
    return BackedUp(
        file=str(path),
        made_at=contents.header.made_at,
        routines=counts["routine"],
        runs=counts["run"],
        ledger_rows=counts["ledger"],
        notes=tuple(notes),
    )


def _check_place(path: Path) -> None:
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path} is not a file.", Action("Name one", "backup", "routines.backup"))
    with path.open("rb") as old:
        if not backup_file.OPENING.startswith(old.read(len(backup_file.OPENING))):
            raise InputError(f"{path} is there already, and is not a backup. Choose another name.")


class _Contents:
    def __init__(self, session: Session, settings: Settings) -> None:
        self._session = session
        self._routines: list[Record] = []
        self._renamed: dict[tuple[str, str], str] = {}
        scrubbers = {CONFIG: Scrubber("config", settings)}
        config, secrets = scrubbers[CONFIG].config(), set(settings.secrets)
        for row in session.exec(select(RoutineRow)):
            scrubbers[row.name] = Scrubber(row.name, settings)
            clean: Record = row.model_dump() | {
                "text": scrubbers[row.name].routine(row.text),
                "hook_secret": None,
            }
            clean["file_text"] = clean["text"] if row.file_text == row.text else None
            secrets.add(row.hook_secret or "")
            self._routines.append(clean)
            if clean["text"] != row.text:
                self._follow_sources(row, RoutineRow(**clean))
        secrets |= self._once_typed(settings)
        secrets = secrets.union(*(each.values for each in scrubbers.values())) - {""}
        self._secrets = re.compile("|".join(map(re.escape, sorted(secrets, key=len, reverse=True))) or "(?!)")
        left_out = {owner: each.left_out for owner, each in scrubbers.items() if each.left_out}
        self.header = Header(store=schema.VERSION, made_at=clock.now(), config=config, left_out=left_out)
        self.header.ledger = schema.ledger_mark(session)
        self.header.schedulers = facts.SCHEDULER_ON.members(session)
        self.header.schemas = {
            file: hidden(text, self._secrets) for file, text in outputs.schemas(session).items()
        }
        self.header.deliveries = [
            each.model_copy(update={"body": hidden(each.body, self._secrets)})
            for each in outputs.deliveries(session)
        ]

    def _once_typed(self, settings: Settings) -> set[str]:
        """Return the secrets of trials and of routines' earlier texts, which their runs may have echoed."""
        texts = set(self._session.exec(select(col(RunRow.definition)["text"].as_string()).distinct()))
        texts.update(self._session.exec(select(RoutineRow.file_text)))
        found: set[str] = set()
        for text in filter(None, texts - set(self._session.exec(select(RoutineRow.text)))):
            (scrubber := Scrubber("", settings)).routine(text)
            found |= scrubber.values
        return found

    def _follow_sources(self, row: RoutineRow, clean: RoutineRow) -> None:
        """Note the new key of each cursor whose source's address was given a name."""
        with contextlib.suppress(InputError):
            for was, now in zip(routine_of(row).sources, routine_of(clean).sources, strict=False):
                if identity(was) != identity(now):
                    self._renamed[row.name, identity(was)] = identity(now)

    def batches(self) -> Iterator[tuple[str, list[Record]]]:
        yield "routine", self._hide("routine", self._routines, but="text")
        lasting = [row for row in self._session.exec(select(FactRow)) if facts.is_backed_up(row.key)]
        yield "fact", [row.model_dump() for row in lasting]
        for rows in read_table(self._session.connection(), "ledger"):
            yield "ledger", rows
        month = this_month(self._session).name
        if totals.fault(self._session, month) == "rows":  # only the totals still know of that money
            known = self._session.exec(select(TotalRow).where(col(TotalRow.period) == month))
            yield "total", [row.model_dump() for row in known]
        for table in ("spending_limit", "provider", "channel", "reservation", *HISTORY):
            for rows in read_table(self._session.connection(), table):
                yield table, self._hide(table, [kept for row in rows for kept in self._kept(table, row)])

    def _kept(self, table: str, row: Record) -> Iterator[Record]:
        if table == "run":  # its routine's text may hold a secret, and no run goes on after a restore
            row |= {"state": None, "owner": None, "definition": None}
        yield row
        if table == "cursor" and (key := self._renamed.get((row["routine"], row["key"]))):
            yield row | {"key": key}

    def _hide(self, table: str, rows: list[Record], but: str = "") -> list[Record]:
        columns = TABLES[table].__table__.columns
        texts = [each.name for each in columns if isinstance(each.type, Words | JSON) and each.name != but]
        return [row | {name: hidden(row[name], self._secrets) for name in texts} for row in rows]
