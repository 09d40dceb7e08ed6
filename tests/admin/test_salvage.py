"""Wherever a database is damaged, a salvage counts all the spending or asks for it."""

import random
import shutil

import pytest

from routines import Routines
from routines.admin.restore import restore
from routines.core.errors import InputError
from tests.support.fixtures import routine
from tests.support.upkeep import DAMAGE, overwrite, overwrite_table, spend, spent, sql

PAGE = 4096


def test_a_salvage_never_counts_less_than_was_spent_without_asking(app, home, tmp_path):
    app.set_spending("500")
    for _ in range(100):
        spend(app, 1)
    app.close()
    pages = [page for (page,) in sql(home, "SELECT pageno FROM dbstat WHERE name = 'ledger'")]
    [(totals,)] = sql(home, "SELECT rootpage FROM sqlite_master WHERE name = 'total'")
    chance, asked = random.Random(1), []
    for attempt in range(12):
        database = shutil.copytree(home, tmp_path / f"copy-{attempt}") / "routines.db"
        overwrite(database, (totals - 1) * PAGE, PAGE)
        if attempt:
            with database.open("r+b") as file:
                # Bytes 3 and 4 of a page count its rows, and a lower count is no error to a query.
                at, data = chance.choice([(3, b"\0\1"), (0, bytes(PAGE)), (PAGE - 900, bytes(900))])
                file.seek((chance.choice(pages) - 1) * PAGE + at)
                file.write(data)
        with Routines(database.parent) as damaged:
            try:
                restore.salvage(damaged, None)
            except InputError as error:
                assert "--spent AMOUNT" in str(error)
                asked.append(attempt)
            else:
                assert spent(damaged) == 100
    assert asked and 0 not in asked


def test_requests_in_flight_that_cannot_be_read_are_asked_about(app, home):
    spend(app, 3)
    app.close()
    overwrite_table(home / "routines.db", "reservation")
    with pytest.raises(InputError, match=r"Only \$3.00"):
        restore.salvage(app, None)


def test_two_salvages_in_one_second_keep_both_damaged_files(app, home, time_machine):
    spend(app, 3)
    time_machine.move_to("2027-01-12 12:00Z", tick=False)
    for _ in range(2):
        app.close()
        DAMAGE["page"](home / "routines.db")
        restore.salvage(app, None)
    assert len(list(home.glob("*.damaged-*"))) == 2


def test_lost_routines_are_told_and_a_limit_that_can_be_read_stays(app, home):
    app.set_spending("3")
    app.save("job", routine(model="none"))

    app.close()
    DAMAGE["page"](home / "routines.db")
    said = "\n".join(restore.salvage(app, None))

    assert "Routines may have been lost" in said and "limit was lost" not in said
    assert app.spending().limit_usd == 3
