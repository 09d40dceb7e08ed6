"""All that the simulation changes in the product, in today's release and in 0.1.

The waits between a request's tries and between messages are cut short. Apprise and the parsers run in
the process, and not in children. The network can be taken away, and leads only to the simulation's servers.
`serve` asks Telegram less often, and neither looks for a new release nor gives memory back.
"""

import asyncio
import contextlib
import errno
import importlib
import logging
import pickle
import pkgutil
import socket
from concurrent.futures import Future
from functools import partialmethod
from pathlib import Path

import apprise
from sqlalchemy.orm import configure_mappers

import routines
from routines.agent import asking
from routines.core import http
from routines.notify import sender
from routines.notify.courier import Courier

IS_RELEASED = not (Path(routines.__file__).parent / "definition").exists()

LISTENS_EVERY = 30  # seconds

_PACKAGES = "agent cli definition engines notify phone runs scheduling service sources spend"
_LIBRARIES = """
    anyio._backends._asyncio croniter feedparser httpcore jsonschema psutil ruamel.yaml tzlocal
    sqlalchemy.dialects.sqlite sqlalchemy.dialects.postgresql.psycopg psycopg
"""


def prepare():
    for package in _PACKAGES.split():
        folder = Path(routines.__file__).parent / package
        for module in pkgutil.walk_packages([str(folder)], f"routines.{package}."):
            if not any(word in module.name for word in ("mcp", "relay", "browser", "article", "tool_server")):
                _load(module.name)
    for name in _LIBRARIES.split():
        _load(name)
    apprise.Apprise.instantiate("json://127.0.0.1")
    http.tls()
    logging.getLogger("apprise").addHandler(logging.NullHandler())
    logging.getLogger("apprise").propagate = False
    asking.FIRST_WAIT, apprise.URLBase.throttle = 0.001, lambda *_, **__: None
    if IS_RELEASED:
        Courier.send = _send_as_released
    else:
        _shorten_todays()
    configure_mappers()


def _shorten_todays():
    from routines.phone import listener
    from routines.scheduling import upgrade
    from routines.service import memory
    from routines.sources import isolation

    Courier.send_parts, isolation._submit = _send, _parse
    listener.LOOK_SECONDS, listener.RETRY_SECONDS = LISTENS_EVERY, (LISTENS_EVERY,)
    upgrade.LOOK_SECONDS = memory.EVERY_SECONDS = 10**9
    memory.settle = lambda: None
    for name in ("tests.simulation.beats", "routines.web.app", "starlette.testclient"):
        _load(name)
    with contextlib.suppress(ImportError):  # it would make up for ten minutes of tidying after each stretch
        from procrastinate.periodic import PeriodicDeferrer

        PeriodicDeferrer.__init__ = partialmethod(PeriodicDeferrer.__init__, max_delay=60)


def _load(name):
    with contextlib.suppress(ImportError, routines.RoutinesError):  # it only saves time
        importlib.import_module(name)


async def _send(_, url, title, body, *, skip=0, extras=None, is_a_copy=False):
    tries = sender.send(url, title, body, skip, extras, is_a_copy=is_a_copy)
    return (await asyncio.to_thread(list, tries))[-1]


async def _send_as_released(_, url, title, body):
    return await asyncio.to_thread(sender._send, sender._service(url), title, body)


def _parse(function, arguments, *_):
    from routines.sources.isolated_child import _outcome

    reply = Future()
    reply.set_result(pickle.dumps(_outcome(function, arguments)))
    return reply


def wire_the_network(clock, ports):
    connect, look_up = socket.socket.connect, socket.getaddrinfo

    def wired_connect(line, address):
        if line.family != socket.AF_UNIX and (
            clock.offline or address[0] != "127.0.0.1" or address[1] not in ports
        ):
            raise OSError(errno.ENETUNREACH, "Network is unreachable")
        return connect(line, address)

    def wired_look_up(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return look_up(host, *arguments, **options)

    socket.socket.connect, socket.getaddrinfo = wired_connect, wired_look_up
