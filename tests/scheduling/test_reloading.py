"""Settings that change or break under `serve`, `tick` and `worker`, as real processes."""

import subprocess
import threading

import httpx
import pytest

from routines.core import clock
from routines.runs import lifecycle
from routines.store.tables import RoutineRow
from routines.testing import call, fail
from tests.support import warm
from tests.support.cluster import hand_over, make_due, statuses
from tests.support.fixtures import eventually, routine

STOPPED = "Routines have stopped"
BREAKS = {
    "typo": ("config.toml", lambda text: text + b"concurency = 2\n"),
    "utf-16": (".env", lambda text: text.decode().encode("utf-16")),
    "quote": (".env", lambda text: b"SHOP_TOKEN='abc123456\n" + text),
}


@pytest.fixture(params=BREAKS)
def spoil(request, app, home, site, phone):
    """Call it to break a file. It gives a function that mends it."""
    name, change = BREAKS[request.param]
    app.add_channel("chat", site.channel("chat"))
    (file := home / name).touch()

    def spoil():
        whole = file.read_bytes()
        file.write_bytes(change(whole))
        return lambda: file.write_bytes(whole)

    return spoil


@pytest.fixture
def told(site):
    """Call it for the titles that both channels have had."""

    def told():
        phone, chat = ([push["title"] for push in site.pushes(name)] for name in ("phone", "chat"))
        return [title for title in phone if title in chat]

    return told


def test_a_tick_tells_every_channel_once_and_the_run_waits(app, provider, cli, spoil, told):
    app.save("job", routine(schedule="daily at 7"))
    make_due(app)
    mend = spoil()
    assert [cli("tick").returncode for _ in range(2)] == [2, 2]
    assert (told(), provider.requests) == ([STOPPED], [])
    mend()
    assert cli("tick").returncode == 0
    assert (statuses(app), told()) == (["succeeded"], [STOPPED, "Job", "Routines work again"])


def test_serve_starts_with_broken_settings_and_goes_on_when_they_are_mended(app, provider, cli, spoil, told):
    app.save("job", routine(schedule="daily at 7"))
    make_due(app)
    mend = spoil()
    health = (
        cli.start("serve", "--port", 0, stdout=subprocess.PIPE).stdout.readline().split()[-1] + "/healthz"
    )
    eventually(told)
    answer = httpx.get(health, timeout=60)
    assert (answer.status_code, told(), provider.requests) == (503, [STOPPED], [])
    assert "config.toml or .env" in answer.text
    mend()
    eventually(lambda: statuses(app) == ["succeeded"])
    assert httpx.get(health, timeout=60).status_code == 200


def test_a_break_under_serve_fails_no_run_that_is_going_and_loses_none_that_falls_due(
    app, provider, serve, spoil, told
):
    go = threading.Event()
    provider.script = lambda _: call("list_files") if len(provider.requests) == 1 and go.wait(60) else "Done."
    app.save("first", routine(tools=["files"]))
    app.run("first", wait=False)
    app.save("second", routine(schedule="daily at 7"))
    server = serve()
    eventually(lambda: provider.requests)
    mend = spoil()
    eventually(told)
    with app.store.write() as session:
        session.get(RoutineRow, "second").next_run = clock.now()
    go.set()
    eventually(lambda: told() == [STOPPED, "First"] and len(statuses(app)) == 2)
    assert (statuses(app), server.api.get("/healthz").status_code) == (["succeeded", "queued"], 503)
    mend()
    eventually(lambda: statuses(app) == ["succeeded"] * 2)
    assert server.api.get("/healthz").status_code == 200


def test_serve_still_knows_its_channels_when_dot_env_cannot_be_opened(app, home, phone, serve):
    server = serve()
    (home / "folder").symlink_to(home)
    (home / "folder").replace(home / ".env")  # in one step, as a missing file is a valid one
    assert ".env can't be read" in eventually(phone)[0]["message"]
    assert httpx.get(f"{server.address}/healthz", timeout=60).status_code == 503


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
@pytest.mark.parametrize("at_start", [True, False])
def test_a_worker_tells_and_leaves_runs_waiting(database, app, provider, cli, spoil, told, at_start):
    app.save("job", routine())
    if not at_start:
        cli.start("worker", stdout=subprocess.PIPE).stdout.readline()
    mend = spoil()
    if at_start:
        cli.start("worker")
    eventually(told)
    with app.store.write() as session:
        lifecycle.queue(session, session.get(RoutineRow, "job"), "manual")
    hand_over(app)
    assert (told(), statuses(app), provider.requests) == ([STOPPED], ["queued"], [])
    mend()
    eventually(lambda: statuses(app) == ["succeeded"])


@pytest.mark.parametrize("restarted", [False, True])
def test_a_change_to_dot_env_wakes_a_held_run_at_once(app, provider, serve, restarted):
    provider.script = [fail(401, "Invalid key"), "Hello."]
    app.save("job", routine(schedule="daily at 7"))
    server = serve()
    make_due(app)
    eventually(lambda: app.show("job").held)
    with app.store.write() as session:
        session.connection().exec_driver_sql("UPDATE run SET wake_at = '2999-01-01 00:00:00.000000'")
    if restarted:
        server.stop()
    app.settings.set_env("OPENAI_API_KEY", "a-made-up-key")
    if restarted:
        serve()
    eventually(lambda: statuses(app) == ["succeeded"])


def test_a_fault_in_one_of_the_schedulers_jobs_is_told_and_stops_no_other(app, phone, cli, serve):
    breaking = "from routines.scheduling import due; due.prune_if_due = None"
    cli.command = (*warm.python(), "-c", f"{breaking}; from routines.cli import main; main()")
    server = serve()
    assert "TypeError" in eventually(phone)[0]["message"]
    assert server.api.get("/healthz").status_code == 503
    app.save("note", routine(model="none", schedule="in 1 second"))
    eventually(lambda: statuses(app) == ["succeeded"])
