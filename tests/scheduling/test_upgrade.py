"""`serve` and `worker`, run from a copy of the source that is upgraded under them."""

import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import routines
from routines.store import schema
from tests.support.fixtures import eventually, routine

STEP = f"""
import sqlalchemy as sa
from alembic import op
revision, down_revision = "9999", "{schema.VERSION}"
def upgrade():
    op.add_column("routine", sa.Column("later", sa.Integer()))
"""


def gain_a_migration(folder):
    (folder / "routines/store/migrations/versions/9999_later.py").write_text(STEP)
    file = folder / "routines/store/schema.py"
    file.write_text(re.sub(r'\nVERSION = "\d+"', '\nVERSION = "9999"  # later', file.read_text()))


def copy_source(folder):
    shutil.copytree(Path(routines.__file__).parent, folder / "routines")
    return folder


@pytest.fixture
def source(cli, tmp_path):
    """The copy that `cli` runs, as it is in its working folder."""
    cli.folder = copy_source(tmp_path / "installed")
    return cli.folder


def statuses(cli):
    return [run["status"] for run in cli.json("history")]


def test_serve_finishes_its_run_and_comes_back_upgraded_on_the_same_port(app, provider, phone, source, serve):
    go = threading.Event()
    provider.script = lambda _: go.wait(60) and "Hello."
    app.save("job", routine())
    app.run("job", wait=False)
    server = serve()
    eventually(lambda: provider.requests)
    gain_a_migration(source)
    eventually(lambda: "Restarting" in server.log.read_text())
    go.set()
    assert server.process.stdout.readline().split()[-1] == server.address
    assert [run["status"] for run in server.api.get("/api/runs").json()] == ["succeeded"]
    assert (len(provider.requests), [push["title"] for push in phone()]) == (1, ["Job"])
    with pytest.raises(schema.NewerStore):
        app.list()
    assert server.stop() == 0 and "Traceback" not in server.log.read_text()


def test_serve_restarts_after_an_install_that_brings_no_migration(source, serve):
    server = serve()
    (source / "routines/__init__.py").touch()
    assert server.process.stdout.readline().split()[-1] == server.address
    assert "Restarting" in server.log.read_text()


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_a_worker_whose_store_was_migrated_in_mid_run_restarts_and_takes_the_run_up(
    database, app, provider, phone, source, cli
):
    go = threading.Event()
    provider.script = lambda _: go.wait(60) and "Hello."
    app.save("job", routine(queue="mac"))
    app.run("job", wait=False)
    worker = cli.start("worker", "--queue", "mac", stdout=subprocess.PIPE)
    eventually(lambda: provider.requests)
    gain_a_migration(source)
    assert statuses(cli) == ["running"]
    go.set()
    assert [worker.stdout.readline() for _ in range(2)] == ["Taking runs from: mac\n"] * 2
    assert eventually(phone)[0]["title"] == "Job" and statuses(cli) == ["succeeded"]


def test_serve_that_is_older_than_its_store_writes_nothing_and_says_so_until_it_is_upgraded(
    app, phone, source, serve, tmp_path
):
    server = serve()
    gain_a_migration(elsewhere := copy_source(tmp_path / "elsewhere"))
    subprocess.run([sys.executable, "-m", "routines", "spending", "set", "7"], cwd=elsewhere, check=True)
    assert "newer release" in eventually(phone)[0]["message"]
    assert server.api.put("/api/routines/spending", json={"limitUsd": 9}).status_code == 503
    assert server.api.get("/healthz").status_code == 503 and "Restarting" not in server.log.read_text()
    gain_a_migration(source)
    assert server.process.stdout.readline().split()[-1] == server.address
    assert server.api.get("/api/routines/spending").json()["limitUsd"] == 7


def test_serve_does_not_restart_into_a_release_that_cannot_be_loaded(app, phone, source, serve):
    server = serve()
    (source / "routines/scheduling/due.py").write_text("import a_library_that_is_missing")
    gain_a_migration(source)
    assert "can't be loaded" in eventually(phone)[0]["message"]
    assert server.process.poll() is None and "Restarting" not in server.log.read_text()


def test_serve_follows_its_home_to_another_database(app, serve, postgres_server, tmp_path):
    app.save("job", routine(model="none"))
    server = serve()
    app.backup(file := tmp_path / "backup")
    app.settings.set_env("ROUTINES_DATABASE_URL", postgres_server.new_database())
    with routines.Routines() as moved:
        moved.restore(file, agree=True)
        moved.save("later", routine(model="none"))
    assert eventually(lambda: "moved to another database" in server.log.read_text())
    assert any(server.process.stdout.readline().split()[-1] == server.address for _ in range(2))
    assert server.api.get("/api/routines/later").status_code == 200


def test_a_stop_that_comes_while_it_winds_up_for_a_restart_is_obeyed():
    script = """
import asyncio, signal
from unittest import mock
from routines import Routines
from routines.service import serving

async def straggle():
    try:
        await asyncio.Event().wait()
    finally:
        signal.raise_signal(signal.SIGTERM)

async def work(timer, stop):
    work.task = asyncio.create_task(straggle())
    await asyncio.sleep(0)

with Routines() as service, mock.patch.object(serving, "MoveWatch"):  # which has always found a move
    print(serving.stay_up(service, work, print, lambda: None))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
