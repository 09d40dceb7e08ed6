"""Shortcuts for the tests of looking after a home."""

import contextlib
import sqlite3
from datetime import timedelta

from sqlmodel import col, update

from routines import Usage
from routines.core import clock
from routines.store.tables import RoutineRow

HAIKU = "anthropic/claude-haiku-4-5"


def spend(app, dollars, name="script"):
    """Haiku's input is $1 a million tokens."""
    app.spend.record(name, Usage(round(dollars * 1_000_000), 0), model=HAIKU)


def spent(app):
    return app.spending(read_plans=False).spent_usd


def make_due(app, seconds=-1):
    with app.store.write() as session:
        timed = update(RoutineRow).where(col(RoutineRow.next_run).is_not(None))
        session.exec(timed.values(next_run=clock.now() + timedelta(seconds=seconds)))


def sql(home, statement):
    with contextlib.closing(sqlite3.connect(home / "routines.db")) as database, database:
        return database.execute(statement).fetchall()


def overwrite(file, at, length):
    with file.open("r+b") as opened:
        opened.seek(at)
        opened.write(b"\xa5" * length)


def overwrite_table(file, name):
    [(page,)] = sql(file.parent, f"SELECT rootpage FROM sqlite_master WHERE name = '{name}'")
    overwrite(file, (page - 1) * 4096, 4096)


DAMAGE = {
    "header": lambda file: overwrite(file, 0, 4096),
    "page": lambda file: overwrite_table(file, "routine"),
    "cut": lambda file: file.write_bytes(file.read_bytes()[:-4096]),
    "emptied": lambda file: file.write_bytes(b""),
    "deleted": lambda file: file.unlink(),
}
