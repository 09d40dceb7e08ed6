"""Keeping it running: the service, pings and SIGTERM."""

import itertools
import os
import plistlib
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from unittest.mock import Mock

import pytest

from routines.admin import system_service, system_service_files
from routines.core.errors import RoutinesError
from routines.testing import call, fail
from tests.support.fixtures import eventually, routine
from tests.support.upkeep import DAMAGE, make_due, spent

ODD = 'my 100% $HOME "a\\b"'

# As launchd does, it keeps a job for a while after `bootout`, and refuses to load it again until it has gone.
LAUNCHD = """case $1 in
bootstrap) [ -e loaded ] && echo "Bootstrap failed: 5: Input/output error" && exit 5; touch loaded;;
bootout) [ -e loaded ] || exit 3; touch stopping;;
print) [ -e loaded ] || exit 113; if [ -e stopping ] && [ -z "$STUCK" ]; then rm loaded stopping; fi;;
esac"""


@pytest.fixture
def manager(tmp_path, monkeypatch):
    """Stand-ins that note their calls. Gives a function for the calls so far."""
    (folder := tmp_path / "stand ins").mkdir()
    plain = 'echo "$SAYS"; exit ${EXITS-0}'
    for name, script in (("systemctl", plain), ("launchctl", LAUNCHD), ("loginctl", plain)):
        (folder / name).write_text(f'#!/bin/sh\ncd "{tmp_path}"; echo {name} "$@" >> calls\n{script}\n')
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:.:{os.environ['PATH']}")
    return lambda: (tmp_path / "calls").read_text().splitlines()


@pytest.fixture
def unit(tmp_path):
    return tmp_path / "user/.config/systemd/user/routines.service"


def test_the_unit_has_your_path_and_home_and_no_secret(cli, manager, unit, provider, tmp_path, monkeypatch):
    monkeypatch.setenv("ROUTINES_HOME", str(tmp_path / ODD))
    monkeypatch.setenv("ROUTINES_NOTIFY_PHONE", "json://127.0.0.1:1/secret-topic")

    assert "ANTHROPIC_API_KEY" in cli("service", "install", "--dry-run").stderr and not unit.exists()
    done = cli("service", "install", "--port", "9000")

    text = unit.read_text()
    assert rf'Environment="ROUTINES_HOME={tmp_path}/my 100%% $HOME \"a\\b\""' in text
    assert f'"PATH={tmp_path}/stand ins:' in text and ":.:" not in text and '"--port" "9000"' in text
    assert (
        provider.env["ANTHROPIC_API_KEY"] not in text + done.stderr
        and "secret-topic" not in text + done.stderr
    )
    for warned in ("ANTHROPIC_API_KEY", "ROUTINES_NOTIFY_PHONE", "ROUTINES_MODEL", "enable-linger"):
        assert warned in done.stderr
    assert manager()[1:3] == [f"systemctl --user {order} routines.service" for order in ("enable", "restart")]

    assert cli("service", "uninstall").returncode == 0
    assert not unit.exists() and "systemctl --user disable --now routines.service" in manager()


@pytest.mark.skipif(
    not shutil.which("systemd-analyze"), reason="needs systemd-analyze: apt-get install systemd"
)
def test_systemd_reads_the_unit_as_it_was_meant(app, manager, unit, tmp_path, monkeypatch):
    (python := tmp_path / "py 100% $x" / "python").parent.mkdir()
    python.symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setenv("CODEX_HOME", f"/{ODD}")
    system_service.install(app, [])
    read = subprocess.run(
        ["systemd-analyze", "--user", "verify", unit],
        capture_output=True,
        text=True,
        check=False,
        env={**os.environ, "XDG_RUNTIME_DIR": str(tmp_path), "SYSTEMD_LOG_LEVEL": "debug"},
    )
    assert read.returncode == 0, read.stderr[-2000:]
    assert f"Environment: CODEX_HOME=/{ODD}\n" in read.stdout


def test_there_is_no_warning_when_keys_are_in_dot_env_and_you_linger(app, manager, monkeypatch):
    monkeypatch.setenv("SAYS", "Linger=yes")
    monkeypatch.setenv("OPENAI_API_KEY", "a-made-up-key")
    app.settings.set_env("OPENAI_API_KEY", "a-made-up-key")
    assert system_service.install(app, [])[1] == []


def test_the_service_keeps_your_proxy_but_never_its_password(app, manager, unit, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.example.org:3128")
    monkeypatch.setenv("ALL_PROXY", "socks5://ann:a-password@proxy.example.org")
    warnings = " ".join(system_service.install(app, [])[1])
    assert '"HTTPS_PROXY=http://proxy.example.org:3128"' in unit.read_text() and "HTTPS_PROXY" not in warnings
    assert "ALL_PROXY" in warnings and "a-password" not in unit.read_text() + warnings


def test_a_service_that_did_not_start_says_so(cli, manager, monkeypatch):
    monkeypatch.setenv("SAYS", "Failed to connect to bus")
    monkeypatch.setenv("EXITS", "1")
    done = cli("service", "install")
    assert (done.returncode, "Failed to connect to bus" in done.stderr, "routines tick" in done.stderr) == (
        1,
        True,
        True,
    )


def test_launchd_gets_a_job_that_starts_serve(app, home, manager, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(system_service, "_on_mac", lambda: True)
    system_service.install(app, ["--no-web"])
    [file] = (tmp_path / "user/Library/LaunchAgents").iterdir()
    job = plistlib.loads(file.read_bytes())
    assert manager()[-1] == f"launchctl bootstrap gui/{os.getuid()} {file}"

    cli.command = job["ProgramArguments"]
    server = cli.start(env=job["EnvironmentVariables"], stdout=subprocess.PIPE)
    assert server.stdout.readline().startswith("Running routines")
    assert (home / "routines.db").exists() and job["ExitTimeOut"] > 30

    system_service.uninstall()
    assert not file.exists()


def test_a_reinstall_waits_for_launchd_to_let_the_old_job_go(app, manager, tmp_path, monkeypatch):
    monkeypatch.setattr(system_service, "_on_mac", lambda: True)
    for _ in range(2):
        system_service.install(app, [])
    assert (tmp_path / "loaded").exists() and not (tmp_path / "stopping").exists()

    monkeypatch.setenv("STUCK", "1")
    monkeypatch.setattr(system_service, "time", Mock(monotonic=itertools.count(step=50).__next__))
    with pytest.raises(RoutinesError, match="hasn't stopped"):
        system_service.uninstall()


def test_containers_get_as_long_to_stop_as_the_service():
    root = Path(__file__).parents[2]
    seconds = f"{system_service_files.STOP_SECONDS:g}"
    assert f"stop_grace_period: {seconds}s" in (root / "compose.yaml").read_text()
    assert f"terminationGracePeriodSeconds: {seconds}\n" in (root / "examples/cronjob.yaml").read_text()


def test_a_routine_pings_after_each_run_and_says_when_it_failed(app, provider, site):
    app.settings.set_env("PING", f"{site.url}/check?rid=1")
    app.save("job", routine(ping="${PING}"))
    provider.script = ["Fine.", "NOTHING_TO_REPORT", fail(400, "No.")]
    assert [app.run("job").status for _ in range(3)] == ["succeeded", "nothing-to-do", "failed"]
    assert [visit.path for visit in site.visits] == ["/check?rid=1", "/check?rid=1", "/check/fail?rid=1"]


def test_the_scheduler_pings_only_while_it_can_work(app, home, site, cli):
    (home / "config.toml").write_text(f'ping = "{site.url}/alive"')
    app.tick()
    app.close()
    DAMAGE["header"](home / "routines.db")
    assert cli("tick").returncode == 1
    assert [visit.path for visit in site.visits] == ["/alive"]


def test_on_sigterm_serve_starts_nothing_new_and_leaves_each_run_finished_or_ready(app, home, provider, cli):
    (home / "config.toml").write_text("concurrency = 2")
    app.save("a-short", routine("Short", schedule="daily at 7"))
    app.save("b-long", routine("Long", schedule="daily at 7", tools=["files"]))
    stopping = threading.Event()

    def answer(request):
        stopping.wait(60)
        first = not any(each is not request and each.body.get("tools") for each in provider.requests)
        return call("list_files") if request.body.get("tools") and first else "Done."

    provider.script = answer
    make_due(app)
    server = cli.start("serve", "--no-web", stderr=subprocess.DEVNULL)
    eventually(lambda: app.spending().reserved_usd and len(provider.requests) == 2)
    app.save("c-late", routine("Late"))
    app.run("c-late", wait=False)

    server.terminate()
    threading.Timer(0.5, stopping.set).start()

    assert server.wait(60) == 0
    left = {run.routine: run.status for run in app.history()}
    assert left == {"a-short": "succeeded", "b-long": "queued", "c-late": "queued"}
    assert (len(provider.requests), app.spending().reserved_usd) == (2, 0)
    app.tick()
    assert [run.status for run in app.history()] == ["succeeded"] * 3
    assert (len(provider.requests), spent(app)) == (4, pytest.approx(provider.billed / 1e6))
