"""The child that holds Apprise. Each line of JSON is an order, and orders are sent side by side."""

import contextlib
import json
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from typing import Any, Protocol

import apprise
import requests

from routines.notify.courier import SEND_SECONDS, TELEGRAM_URL, Extras, Sent
from routines.notify.failure import NO_ANSWER, CheckingSession, Watcher, watching
from routines.notify.formatting.dialect import Part
from routines.notify.services import discord, mail, other, paired, push, signal, slack, telegram, webhook
from routines.notify.services.channel import Channel

READ_SECONDS = 10  # at Apprise's 4, a slow server gets the message, and then gets it again
LAST_START_SECONDS = SEND_SECONDS - 2 * READ_SECONDS  # a part that starts later might not end in time


class Service(Protocol):
    def render(self, channel: Channel, title: str, body: str) -> list[Part]: ...
    def send(self, channel: Channel, part: Part) -> bool: ...


_SERVICES: dict[str, Service] = {  # by Apprise's name
    "ntfy": push,
    "Gotify": push,
    "Signal API": signal,
    "Telegram": telegram,
    "Slack": slack,
    "Discord": discord,
    "E-Mail": mail,
    "JSON": webhook,
    "Form": webhook,
    "XML": webhook,
}

_loading = threading.Lock()
_printing = threading.Lock()


@cache
def open_channel(url: str) -> Channel | None:
    """Open a URL with our defaults. It is kept, so that Apprise can pace the messages to one service."""
    plugin: Any = apprise.Apprise.instantiate(url)
    if plugin is None or not plugin.enabled:
        return None
    if plugin.service_name == "Discord":
        plugin = discord.QuietDiscord(**(plugin.parse_native_url(url) or plugin.parse_url(url)))
    channel = Channel(url, plugin)
    if not channel.option("overflow"):
        plugin.overflow_mode = apprise.OverflowMode.SPLIT
    if not channel.option("rto"):
        plugin.socket_read_timeout = READ_SECONDS
    if plugin.service_name == "ntfy" and not channel.option("image"):
        plugin.include_image = False  # the icon would be fetched from a third party
    if plugin.service_name == "Telegram":
        plugin.markdown_ver = "MarkdownV2"  # for `overflow=`; version 1 refuses a lone underscore
        if server := os.environ.get(TELEGRAM_URL):
            plugin.notify_url = server.rstrip("/") + "/bot"
    return channel


def send(
    url: str, title: str, body: str, skip: int = 0, extras: Extras | None = None, *, is_a_copy: bool = False
) -> Iterator[Sent]:
    """Send a message. Before each part, yield what holds if it is never answered; at the end, how it went."""
    last_start = time.monotonic() + LAST_START_SECONDS
    with _loading:
        channel = open_channel(url)
    if channel is None:
        yield Sent(skip, "Its URL is not one that Apprise can send to.")
        return
    name = str(channel.plugin.service_name)
    service = other if channel.leaves_size_to_apprise and not extras else _SERVICES.get(name, other)
    parts, posted = service.render(channel, title, body), ""
    with channel.lock:
        for number, part in enumerate(parts[skip:], skip):
            if number > skip and time.monotonic() > last_start:
                yield Sent(
                    number, "The service was too slow to take the whole message at once.", posted=posted
                )
                return
            yield Sent(number, NO_ANSWER, unanswered=True, posted=posted)
            taken = False
            with watching(part.text, has_an_api=_SERVICES.get(name, webhook) is not webhook) as failure:
                failure.is_a_copy = is_a_copy and number == skip
                if not extras:
                    taken = service.send(channel, part)
                elif extras.answer_url:
                    with _loading:
                        own = open_channel.__wrapped__(paired.ntfy_url(url, extras, number, len(parts)))
                    taken = service.send(own or channel, part)
                else:
                    places = paired.post(channel, part, extras, number, len(parts), failure)
                    taken, posted = bool(places), posted + places
            if not taken:
                yield Sent(number, failure.error, failure.unanswered, posted)
                return
    yield Sent(max(skip, len(parts)), posted=posted)


def _say(order: dict[str, Any], **answer: Any) -> None:
    with _printing:
        print(json.dumps({"id": order["id"], **answer}), flush=True)


def _deliver(order: dict[str, Any]) -> None:
    sent = Sent(order["skip"])
    try:
        extras = order.get("extras") and Extras(**order["extras"])
        message = order["url"], order["title"], order["body"]
        for sent in send(*message, order["skip"], extras, is_a_copy=order["is_a_copy"]):
            _say(order, sent=asdict(sent), last=False)
    except Exception:  # whatever a plugin raises, the order must be answered
        sent = Sent(sent.parts, "Apprise couldn't send the message.", posted=sent.posted)
    _say(order, sent=asdict(sent), last=True)


def _name(order: dict[str, Any]) -> None:
    name = server = None
    with contextlib.suppress(Exception):  # a plugin may raise anything at a bad URL
        channel = open_channel(order["url"])
        name = str(channel.plugin.service_name) if channel else None
        server = asdict(paired.ntfy_server(channel)) if channel and name == "ntfy" else None
    _say(order, service=name, ntfy=server)


def main() -> None:
    requests.sessions.Session = CheckingSession  # type: ignore[misc]  # `requests.post` makes one each time
    logging.getLogger().addHandler(Watcher())
    logging.getLogger("apprise").setLevel(logging.DEBUG)  # a mail server's faults are logged no higher
    sys.stderr = open(os.devnull, "w")  # noqa: SIM115, PTH123  # nobody reads that pipe, so it could fill
    for line in sys.stdin:
        order = json.loads(line)
        if "body" in order:
            threading.Thread(target=_deliver, args=(order,)).start()
        else:
            _name(order)


if __name__ == "__main__":
    main()
