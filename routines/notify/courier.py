"""Talks to Apprise, which is large, in a child that lives only while there is something to send."""

import asyncio
import contextlib
import itertools
import json
import subprocess
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from routines.core import own_process
from routines.core.children import ChildError, child
from routines.core.errors import RoutinesError
from routines.core.notice import Action
from routines.core.settings import Settings

SEND_SECONDS = 60  # for one message, with all its parts
ANSWER_SECONDS = SEND_SECONDS + 15  # and the child's start, on a busy machine
TELEGRAM_URL = "ROUTINES_TELEGRAM_URL"  # names another Bot API server
BROKE_OFF = "The message went out, but the service timed out or broke before it confirmed it."
_SENDER = "routines.notify.sender"
_DESKTOP = ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS")
_BROKEN = "Apprise stopped before it answered."


@dataclass(frozen=True)
class Sent:
    """How far a message got."""

    parts: int
    """How many of its parts the service has taken, those skipped included."""
    error: str | None = None
    """What went wrong with the next part, in words that hold no part of the URL."""
    unanswered: bool = False
    """That part went out but its answer was lost, so the service may have it."""
    posted: str = ""
    """On a paired Telegram channel: the messages that this try's parts became."""


@dataclass(frozen=True)
class Extras:
    """What a message to a paired channel carries besides its text."""

    buttons: Sequence[tuple[str, str, bool]]
    """Each one's label, what it sends back, and whether it is only for a text that is shown in one piece."""
    answer_url: str = field(default="", repr=False)
    """Where ntfy's buttons publish."""
    chat: int | None = None
    """The paired Telegram chat, for a URL that names none."""
    reply_to: str = ""


@dataclass(frozen=True)
class NtfyServer:
    address: str
    topic: str = field(repr=False)
    sign_in: dict[str, str] = field(repr=False)


def service_names(settings: Settings, urls: Sequence[str]) -> list[str | None]:
    """Name the service of each URL, if Apprise can send to it. Nothing is sent."""
    return [answer["service"] for answer in _read_urls(settings, urls)]


def ntfy_server(settings: Settings, url: str) -> NtfyServer | None:
    """Return the server and the account that a URL names, if it is one for ntfy."""
    found = _read_urls(settings, [url])[0].get("ntfy")
    return NtfyServer(**found) if found else None


def _read_urls(settings: Settings, urls: Sequence[str]) -> list[dict[str, Any]]:
    if not urls:
        return []
    orders = "".join(json.dumps({"id": number, "url": url}) + "\n" for number, url in enumerate(urls))
    try:
        done = subprocess.run(
            own_process.command(_SENDER),
            env=own_process.environment(settings, *_DESKTOP),
            input=orders,
            capture_output=True,
            text=True,
            check=True,
            timeout=ANSWER_SECONDS,
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise RoutinesError(
            _BROKEN, Action("Install it again", shell="pip install --force-reinstall apprise")
        ) from error
    answers = {answer["id"]: answer for answer in map(json.loads, done.stdout.splitlines())}
    return [answers[number] for number in range(len(urls))]


@dataclass
class _Order:
    sent: Sent  # what holds if the child says no more
    done: asyncio.Future[None]


class Courier(contextlib.AsyncExitStack):
    """Sends messages through a child, which starts with the first and ends with the `async with` block."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._starting = asyncio.Lock()
        self._started: tuple[asyncio.subprocess.Process, asyncio.Task[None]] | None = None
        self._numbers = itertools.count()
        self._orders: dict[int, _Order] = {}
        self.cut_short: dict[str, Sent] = {}
        """By URL, how far a message had got when its sending was cancelled."""

    async def send_parts(
        self,
        url: str,
        title: str,
        body: str,
        *,
        skip: int = 0,
        extras: Extras | None = None,
        is_a_copy: bool = False,
    ) -> Sent:
        """Send a message's parts in order, after the first `skip`, as far as the first that fails.

        A copy, whose first part the service may already have, isn't sent to a server that answers nothing.
        """
        try:
            process, listener = await self._start()
        except ChildError:
            return Sent(skip, _BROKEN)
        assert process.stdin is not None
        number = next(self._numbers)
        done = asyncio.get_running_loop().create_future()
        order = self._orders[number] = _Order(Sent(skip, _BROKEN), done)
        line = {"id": number, "url": url, "title": title, "body": body, "skip": skip}
        line |= {"extras": extras and asdict(extras), "is_a_copy": is_a_copy}
        process.stdin.write(json.dumps(line).encode() + b"\n")
        try:
            await asyncio.wait([done, listener], timeout=ANSWER_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self.cut_short[url] = order.sent
            raise
        del self._orders[number]
        return order.sent

    async def _start(self) -> tuple[asyncio.subprocess.Process, asyncio.Task[None]]:
        async with self._starting:
            if self._started is None:
                env = own_process.environment(self._settings, *_DESKTOP)
                env[TELEGRAM_URL] = (self._settings.fresh().env(TELEGRAM_URL) or "").strip()
                process = await self.enter_async_context(
                    child(own_process.command(_SENDER), cwd=Path("/"), env=env)
                )
                self._started = process, asyncio.create_task(self._listen(process))
                self.callback(self._started[1].cancel)
        return self._started

    async def _listen(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout is not None
        async for line in process.stdout:
            with contextlib.suppress(ValueError, KeyError, TypeError):  # a plugin may print as well
                answer = json.loads(line)
                order = self._orders[answer["id"]]
                order.sent = Sent(**answer["sent"])
                if answer["last"]:
                    order.done.set_result(None)
