"""`service install`: `serve` as a service of this user, under systemd or launchd."""

import contextlib
import getpass
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from sqlmodel import select

from routines.admin import system_service_files as files
from routines.core.errors import InputError, RoutinesError
from routines.core.files import replace_text
from routines.core.notice import Action
from routines.core.providers import BUILT_IN
from routines.core.settings import PROXY_NAMES, Settings
from routines.definition.grants import variables_of
from routines.service.base import Service, only_a_person
from routines.store.routines import routine_of
from routines.store.tables import RoutineRow

UNIT = "routines.service"
# No secret is among them. The last two say where Claude Code and Codex keep a sign-in.
_CARRIED = ("LANG", "LC_ALL", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME")
_ANSWER_SECONDS = files.STOP_SECONDS + 30  # a restart waits for the old process to stop


def _on_mac() -> bool:
    return sys.platform == "darwin"


def _file() -> Path:
    if _on_mac():
        return Path.home() / "Library" / "LaunchAgents" / f"{files.LABEL}.plist"
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd" / "user" / UNIT


def file_text(settings: Settings, options: Sequence[str]) -> str:
    # -P, as the service starts in the user's folder, where a `routines` folder of theirs would be imported.
    command = [sys.executable, "-P", "-m", "routines", "serve", *options]
    folders = [*os.get_exec_path(), str(Path(sys.executable).parent)]
    path = os.pathsep.join(dict.fromkeys(folder for folder in folders if Path(folder).is_absolute()))
    env = {"PATH": path, "ROUTINES_HOME": str(settings.home)}
    env |= _carried(settings)
    return files.plist(command, env, _log(settings)) if _on_mac() else files.unit(command, env)


def _carried(settings: Settings) -> dict[str, str]:
    """Return the variables of this shell that go into the service's file. A proxy's password never does."""
    proxies = [
        name for name in PROXY_NAMES if settings.only_in_environment(name) and "@" not in os.environ[name]
    ]
    return {name: os.environ[name] for name in (*_CARRIED, *proxies) if os.environ.get(name)}


def _log(settings: Settings) -> Path:
    return settings.home / "serve.log"


def install(service: Service, options: Sequence[str]) -> tuple[str, list[str]]:
    """Write the service's file and start it afresh. Return what was done, and warnings."""
    only_a_person()
    settings, file = service.settings, _file()
    warnings, text = list(only_in_the_shell(service)), file_text(settings, options)
    if os.name != "posix":
        raise InputError("A service needs systemd or launchd.", Action("Have Task Scheduler run", "tick"))
    file.parent.mkdir(parents=True, exist_ok=True)
    replace_text(file, text)
    try:
        if _on_mac():
            _log(settings).touch(mode=0o600)  # it holds the link that signs in to the page
            _unload()
            _run("launchctl", "bootstrap", f"gui/{os.getuid()}", str(file))
        else:
            for order in (["daemon-reload"], ["enable", UNIT], ["restart", UNIT]):
                _run("systemctl", "--user", *order)
            warnings += _lingering()
    except RoutinesError as error:
        raise RoutinesError(
            f"{file} was written, but the service didn't start. {error.message}",
            Action("Or have cron run this every five minutes", "tick"),
        ) from None
    log = f"tail -f '{_log(settings)}'" if _on_mac() else f"journalctl --user -u {UNIT} -f"
    return f"Installed and started {file}\n  Its log, with the link to the page:  {log}", warnings


def uninstall() -> str:
    only_a_person()
    if not (file := _file()).exists():
        return "No service is installed."
    if _on_mac():
        _unload()
    elif shutil.which("systemctl"):
        try:
            _run("systemctl", "--user", "disable", "--now", UNIT)
        except RoutinesError as error:
            raise RoutinesError(
                f"The service couldn't be stopped. {error.message}", f"If it isn't running, delete {file}"
            ) from None
    file.unlink()
    if not _on_mac():
        with contextlib.suppress(RoutinesError):
            _run("systemctl", "--user", "daemon-reload")
    return f"Removed {file}. Nothing runs on time until you start a scheduler."


def _unload() -> None:
    """Stop the launchd job, and wait until it has gone: `bootout` returns while `serve` is still stopping."""
    job, deadline = f"gui/{os.getuid()}/{files.LABEL}", time.monotonic() + _ANSWER_SECONDS
    _succeeds("launchctl", "bootout", job)  # which fails if it wasn't loaded, or is already stopping
    while _succeeds("launchctl", "print", job):
        if time.monotonic() > deadline:
            raise RoutinesError(f"The running service hasn't stopped after {_ANSWER_SECONDS:g} seconds.")
        time.sleep(0.2)


def _succeeds(*command: str) -> bool:
    try:
        _run(*command)
    except RoutinesError:
        return False
    return True


def _run(*command: str) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_ANSWER_SECONDS,
            check=False,
        )
    except FileNotFoundError:
        raise RoutinesError(f"This machine has no {command[0]}.") from None
    except subprocess.TimeoutExpired:
        raise RoutinesError(f"{command[0]} didn't answer.") from None
    if done.returncode:
        raise RoutinesError(f"{command[0]} said: {' '.join((done.stderr or done.stdout).split())}")
    return done.stdout.strip()


def _lingering() -> list[str]:
    with contextlib.suppress(RoutinesError):
        if _run("loginctl", "show-user", str(os.getuid()), "--property=Linger") == "Linger=yes":
            return []
    fix = f"loginctl enable-linger {getpass.getuser()}"
    return [f"Without lingering, the service stops when you log out.\n  Keep it running:  {fix}"]


def only_in_the_shell(service: Service) -> Iterator[str]:
    """Yield a warning about variables that only this shell has. The service's file must not hold them."""
    settings = service.settings
    config = settings.config
    names = {name for name in os.environ if name.startswith("ROUTINES_")} - {
        "ROUTINES_HOME",
        "ROUTINES_DEBUG",
    }
    names |= {f"{provider.upper()}_{end}" for provider in BUILT_IN for end in ("API_KEY", "BASE_URL")}
    names |= {provider.api_key_env or "" for provider in config.providers.values()}
    names |= {name for server in config.mcp.values() for name in server.env}
    names |= {name for each in config.programs.values() for name in (each.api_key_env or "", *each.env)}
    names |= {config.tools.search_key_env or "", "GOOGLE_API_KEY", *PROXY_NAMES}
    names |= {name for name in os.environ if f"${{{name}}}" in config.model_dump_json()}
    with service.store.read() as session:
        for row in session.exec(select(RoutineRow)):
            with contextlib.suppress(InputError):
                routine = routine_of(row)
                names |= {*variables_of(routine), *routine.env}
                names |= {name for source in routine.sources for name in source.env}
    if missing := sorted(
        name for name in names - set(_carried(settings)) if settings.only_in_environment(name)
    ):
        yield (
            f"The service won't have {', '.join(missing)}: set only in this shell.\n"
            f"  Add a line NAME=… for each to {settings.env_file}"
        )
