"""Telling the person of a fault that the outbox can't: in the database, the settings or routines itself.

The alarm needs no database and no `config.toml`, and makes do with what can be read of `.env`.
"""

import contextlib
import json
import logging
import os
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Literal, Self, TypeAlias, get_args

from routines.core import clock
from routines.core.env_file import salvage_env
from routines.core.errors import InputError, RoutinesError, StoreError
from routines.core.notice import Action, Notice
from routines.core.settings import Settings, read_what_can_be
from routines.notify.channel_queue import MOST_UNANSWERED
from routines.notify.channels import channel_urls, name_of
from routines.notify.delivery import send_once
from routines.scheduling.reloading import is_broken
from routines.store import schema
from routines.store.database import database_address

Kind: TypeAlias = Literal["database", "settings", "other"]

QUIET = timedelta(hours=12)
RETRY = timedelta(minutes=5)  # for a channel that couldn't be reached
CALM = timedelta(minutes=2)  # a disk with a few bytes free takes some writes, and is still full

log = logging.getLogger("routines")


@dataclass
class _Alarm:
    """One kind of fault, and who has heard of it. Times are in seconds since 1970."""

    since: float
    tried: float = 0
    copies: dict[str, int] = field(default_factory=dict)
    """How many each channel may have had. One that was taken for sure counts as the most."""
    all_told: bool = False


_alarms: dict[Path, _Alarm] = {}  # for a disk too full to take the marker
_shared: set[Path] = set()
_met: dict[Path, float] = {}


class _Salvaged(Settings):
    """Settings with what can be read of a broken `.env`."""

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self._dotenv = salvage_env(read_what_can_be(self.env_file))

    def fresh(self) -> Self:
        return self


def _usable(settings: Settings) -> Settings:
    try:
        channel_urls(settings)
    except InputError:
        return _Salvaged(settings.home)
    return settings


def _marker(settings: Settings, kind: Kind) -> Path:
    """Return the file in which processes share an alarm."""
    return settings.home / (".alarm-told" if kind == "database" else f".alarm-told-{kind}")


def _load(marker: Path) -> _Alarm | None:
    saved = None
    with contextlib.suppress(OSError, ValueError, TypeError):
        at, text = marker.stat().st_mtime, marker.read_bytes()
        saved = _Alarm(**json.loads(text)) if text else _Alarm(at, at, all_told=True)
    return max(filter(None, (_alarms.get(marker), saved)), key=lambda alarm: alarm.tried, default=None)


def _within(moment: float, span: timedelta) -> bool:
    return abs(clock.now().timestamp() - moment) < span.total_seconds()


def _describe(settings: Settings, error: Exception) -> tuple[Kind, str, Notice]:
    if isinstance(error, StoreError):
        text = f"Nothing paid starts until this is put right. {error.message}"
        return "database", "Routines have stopped", Notice(text, error.actions)
    if isinstance(error, InputError) and is_broken(Settings(settings.home)):
        text = f"Runs wait until this is put right, and then go on by themselves. {error.message}"
        return "settings", "Routines have stopped", Notice(text, (Action("Check it", "doctor"),))
    if isinstance(error, RoutinesError):
        return "other", "Routines met a fault", error.notice
    text = f"A fault in routines itself may keep runs or messages waiting: {error!r}"
    return "other", "Routines met a fault", Notice(text, (Action("Check it", "doctor"),))


async def raise_alarm(settings: Settings, error: Exception, *, logged: bool = True) -> None:
    """Tell every channel, at most twice a day for each kind of fault, however many ticks meet it."""
    if isinstance(error, schema.NewerStore) and schema.installed_version() >= error.version:
        return  # an upgrade, which the next process will have
    kind, title, notice = _describe(settings, error)
    marker, now = _marker(settings, kind), clock.now().timestamp()
    _met[marker], alarm = now, _load(marker)
    if not alarm or not _within(alarm.since, QUIET):
        alarm = _Alarm(now)
    if alarm.all_told or _within(alarm.tried, RETRY):
        return
    alarm.tried, _alarms[marker], settings = now, alarm, _usable(settings)
    if logged:
        trace = None if isinstance(error, RoutinesError) else error
        log.error("%s", settings.redact(str(notice)), exc_info=trace)
    _save(marker, alarm, all_told=False)  # so that another process with the same fault waits
    names = [name_of(key) for key in channel_urls(settings)]
    untold = [name for name in names if alarm.copies.get(name, 0) < MOST_UNANSWERED]
    may_have_it = [name for name in untold if alarm.copies.get(name)]
    for name, sent in (await send_once(settings, title, str(notice), untold, may_have_it)).items():
        alarm.copies[name] = alarm.copies.get(name, 0) + sent.unanswered if sent.error else MOST_UNANSWERED
    _save(marker, alarm, all_told=all(alarm.copies.get(name, 0) >= MOST_UNANSWERED for name in names))


def _save(marker: Path, alarm: _Alarm, *, all_told: bool) -> None:
    """Share the alarm with other processes. A full disk still takes an empty file, which says "all told"."""
    try:
        marker.write_text(json.dumps(asdict(alarm)), encoding="utf-8")
        _shared.add(marker)
    except OSError:
        _shared.discard(marker)
        with contextlib.suppress(OSError):
            os.utime(marker, (alarm.since, alarm.since)) if all_told else marker.unlink()


def is_raised(settings: Settings, kind: Kind, calm: timedelta = CALM) -> bool:
    """Say whether this process has lately met a fault of that kind."""
    return _within(_met.get(_marker(settings, kind), 0), calm)


async def all_clear(settings: Settings, *, calm: timedelta = CALM) -> None:
    """Say once that the faults are over. The next one is then told at once."""
    if any(is_raised(settings, kind, calm) for kind in get_args(Kind)):
        return
    try:
        database_address(settings)
    except InputError:  # a process that is already up never meets this fault
        return
    told = False
    for marker in (_marker(settings, kind) for kind in get_args(Kind)):
        is_cleared = marker in _shared and not marker.exists()  # by another process, which said so
        alarm = None if is_cleared else _load(marker)
        told |= alarm.all_told or any(alarm.copies.values()) if alarm else marker.exists()
        _alarms.pop(marker, None)
        with contextlib.suppress(OSError):
            marker.unlink()
    if told:
        text = "The fault is over, and what waited only for that goes on by itself."
        await send_once(settings, "Routines work again", text)
