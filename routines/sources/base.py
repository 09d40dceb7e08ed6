"""What every kind of source is given, and what it gives back."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from routines.core.settings import Settings
from routines.definition.parts import Source, Trigger
from routines.definition.routine import Routine
from routines.sources.errors import SourceError as SourceError
from routines.sources.secrets import hider_for
from routines.sources.text import Hide
from routines.sources.text import mark_of as mark_of

LAST_RUN = "${LAST_RUN}"
FIRST_LOOK_BACK = timedelta(days=1)  # most routines are daily, so a first run looks like any other
DEFAULT_TIMEOUT = timedelta(seconds=60)  # enough for a 20 MB calendar on a slow line
AT_ONCE = 32  # looks side by side: room for many servers that hang, and few enough for a small machine


@dataclass(frozen=True, slots=True)
class PastResult:
    at: datetime
    text: str
    private: bool


@dataclass(frozen=True, slots=True)
class Siblings:
    """A routine's other sources of the same kind, so that an item which several have is given once."""

    earlier: "Sequence[asyncio.Future[Any]]" = ()
    later: Sequence[Any] = ()
    own: "asyncio.Future[Any] | None" = None

    async def cursors(self) -> list[Any]:
        """Give the cursors that those above it in the file settle on, and the stored ones of those below."""
        return list(filter(None, [*[await asyncio.shield(each) for each in self.earlier], *self.later]))

    def settle(self, cursor: Any) -> None:
        if self.own and not self.own.done():
            self.own.set_result(cursor)


@dataclass(frozen=True, slots=True)
class Context:
    routine: Routine
    settings: Settings
    now: datetime
    run_id: str = ""
    last_run: datetime | None = None
    cursors: Mapping[str, Any] = field(default_factory=dict)
    watch: Any = None
    """What the trigger's last look stored."""
    only_new: bool = True
    """False for a trial, which shows the latest items whatever the cursor."""
    for_model: bool = False
    """A model reads the sources, and nobody is sent them as they are."""
    results: Callable[[str, int], list[PastResult]] = field(default=lambda name, count: [])
    """A routine's last results, newest first."""
    once: "Callable[[str, Callable[[], Awaitable[Reading]]], Awaitable[Reading]]" = field(
        default=lambda key, read: read()
    )
    """Reads a source that may not be read twice, or gives what an earlier attempt read under that key."""
    metered: Callable[[str], AbstractAsyncContextManager[dict[str, str]]] | None = None
    """Given a provider's name, yields the environment that points a command at the spend gate."""
    siblings: Siblings = Siblings()

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.routine.timezone)

    @property
    def local_now(self) -> datetime:
        return self.now.astimezone(self.zone)

    @property
    def times(self) -> dict[str, str]:
        return times_of(self.routine, self.last_run, self.now)


@dataclass(frozen=True, slots=True)
class Reading:
    text: str
    """For the model."""
    digest: str
    """For a person; empty when there is nothing to tell."""
    mark: str
    """Changes only when the source has."""
    cursor: Any = None
    title: str | None = None
    credit: str | None = None
    warning: str | None = None
    """What part of it could not be read."""
    private: bool = False
    """It holds private text, whatever its kind."""


@dataclass(frozen=True, slots=True)
class Event:
    key: str
    text: str


@dataclass(frozen=True, slots=True)
class Look:
    events: list[Event]
    state: Any
    again: datetime | None = None
    """When to look again, if that may be sooner than the trigger's interval."""
    warnings: dict[str, str] = field(default_factory=dict)
    """A sentence for each part that couldn't be read, under a key by which it is told only once."""


def times_of(routine: Routine, last_run: datetime | None, now: datetime) -> dict[str, str]:
    """Return the values of `${LAST_RUN}` and `${TODAY}`. In an address, a zone's + would be a space."""
    return {
        "LAST_RUN": f"{(last_run or now - FIRST_LOOK_BACK).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "TODAY": now.astimezone(ZoneInfo(routine.timezone)).date().isoformat(),
    }


def expand(text: str, context: Context) -> str:
    """Fill in each `${NAME}`. The result may hold a secret: never store or show it."""
    is_address = re.fullmatch(r"(\w+://|\$\{(?!LAST_RUN|TODAY)\w+\})\S*", text)
    for name, value in context.times.items():
        text = text.replace(f"${{{name}}}", quote(value) if is_address else value)
    return context.settings.expand(text)


def redact(text: str, source: Source, context: Context) -> str:
    """Hide the known secrets, and this source's own credentials."""
    return redactor(source, context)(text)


def redactor(source: Source, context: Context) -> Hide:
    """Make a `redact` for many texts of one source."""
    return hider_for(source, context.settings)


def seconds_allowed(source: Source, default: timedelta = DEFAULT_TIMEOUT) -> float:
    return (source.timeout or default).total_seconds()


def watched_mark(trigger: Trigger) -> str:
    what = trigger.kind, trigger.target, trigger.host, trigger.user
    return mark_of(*what, trigger.search, trigger.select, trigger.below)


def own_state(trigger: Trigger, stored: Any) -> Any:
    """Return the state of the last look, unless the trigger has been changed since."""
    return stored["state"] if stored and stored.get("watched") == watched_mark(trigger) else None
