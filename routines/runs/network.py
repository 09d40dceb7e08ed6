"""Finds out whether this machine is offline, before a command runs that can't be run again."""

import asyncio
import contextlib
import socket

import httpx

from routines.core.http import proxy_for
from routines.core.providers import is_loopback
from routines.core.settings import Settings
from routines.definition.routine import Routine
from routines.sources.curl import looked_up

LOOKUP_SECONDS = 5


async def unfound_host(routine: Routine, model: str | None, settings: Settings) -> str | None:
    """Return a host that the run needs, if the name of none can be looked up. A proxy looks up its own."""
    addresses = [address for source in routine.sources for address in looked_up(source.target)]
    if model and not routine.fallback and (provider := settings.provider_of(model)):
        addresses.append(provider.base_url)
    hosts = set()
    for address in addresses:
        with contextlib.suppress(httpx.InvalidURL):
            url = httpx.URL(address)
            if proxy_for(url, settings):
                return None
            if url.host and not is_loopback(url.host) and "$" not in url.host:
                hosts.add(url.host)
    return None if any(await asyncio.gather(*map(_is_found, hosts))) else min(hosts, default=None)


async def _is_found(host: str) -> bool:
    try:
        async with asyncio.timeout(LOOKUP_SECONDS):
            await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return False
    return True
