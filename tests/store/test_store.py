"""The store is made on first use, and what a release stored opens in the next."""

import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import event

from routines import Routines
from routines.core.errors import StoreError
from routines.store import schema
from routines.store.tables import Row, RunRow
from tests.support import warm
from tests.support.fixtures import routine

pytestmark = pytest.mark.usefixtures("database")

NEXT_STEP = """
import sqlalchemy as sa
from alembic import op
revision, down_revision = "9999", "{version}"
def upgrade():
    op.add_column("routine", sa.Column("later", sa.Integer()))
    {more}
"""


@pytest.fixture
def next_release(tmp_path, monkeypatch):
    """Makes this a later release, with one more migration."""

    def install(more="pass"):
        folder = shutil.copytree(Path(schema.__file__).with_name("migrations"), tmp_path / "migrations")
        (folder / "versions" / "9999.py").write_text(NEXT_STEP.format(version=schema.VERSION, more=more))
        usual = schema.alembic_config

        def config(connection):
            found = usual(connection)
            found.set_main_option("script_location", str(folder))
            return found

        monkeypatch.setattr(schema, "alembic_config", config)
        monkeypatch.setattr(schema, "VERSION", "9999")

    return install


def test_the_migrations_give_the_tables_that_a_new_store_has(store):
    with store.engine.begin() as connection:
        config = schema.alembic_config(connection)
        command.upgrade(config, "head")
        assert ScriptDirectory.from_config(config).get_current_head() == schema.VERSION
        assert compare_metadata(MigrationContext.configure(connection), Row.metadata) == []


def test_a_later_release_migrates_the_store_and_an_earlier_one_then_refuses_it(
    app, next_release, monkeypatch
):
    app.save("stretch", routine("Stretch", model="none"))
    current = schema.VERSION
    next_release()
    with Routines() as later:
        assert [each.name for each in later.list()] == ["stretch"]
    monkeypatch.setattr(schema, "VERSION", current)
    with Routines() as earlier, pytest.raises(StoreError, match="newer release"):
        earlier.list()
    with pytest.raises(StoreError, match="newer release"):  # it was open all along
        app.set_spending(7)


def test_a_migration_that_fails_changes_nothing(app, next_release):
    app.save("stretch", routine("Stretch", model="none"))
    next_release('op.execute("SELECT * FROM nowhere")')
    with Routines() as later, pytest.raises(StoreError):
        later.list()
    with app.store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Row.metadata) == []


def test_a_list_loads_no_migration_parser_price_or_client(app):
    app.save("stretch", routine("Stretch", schedule="daily at 7", model="none"))
    code = "import sys, routines; routines.Routines().list(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"alembic", "ruamel", "croniter", "genai_prices", "httpx", "apprise"} & set(loaded.split())


def test_processes_that_start_together_on_a_new_store_all_open_it():
    code = "import routines; routines.Routines().set_spending(7)"
    started = [subprocess.Popen([*warm.python(), "-c", code]) for _ in range(4)]
    assert [process.wait() for process in started] == [0] * 4


def test_times_come_back_in_utc_and_any_text_can_be_stored(store):
    at = datetime(2027, 7, 1, 9, tzinfo=ZoneInfo("Asia/Tokyo"))
    with store.write() as session:
        session.add(RunRow(id="a", routine="r", trigger="manual", created_at=at, answer="a\0b\ud800"))
    with store.read() as session:
        run = session.get(RunRow, "a")
    assert (run.created_at, run.created_at.tzinfo, run.answer) == (at, UTC, "ab?")


def test_a_store_whose_rows_were_all_deleted_is_refused_and_not_taken_for_new(app):
    app.set_spending(7)
    with app.store.write() as session:
        for table in Row.metadata.sorted_tables:
            session.exec(table.delete())
    for each in (app, Routines()):
        with pytest.raises(StoreError, match="missing or empty"):
            each.spending()


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_reservation_is_synced_also_after_a_write_that_is_not(app, provider):
    syncing = {}

    @event.listens_for(app.store.engine, "before_cursor_execute")
    def note(connection, cursor, statement, *_):
        level = cursor.connection.execute("PRAGMA synchronous").fetchone()[0]
        syncing[" ".join(statement.split()[:3])] = level

    app.save("job", routine())
    app.run("job")
    assert (syncing["INSERT INTO step"], syncing["INSERT INTO reservation"]) == (1, 2)
