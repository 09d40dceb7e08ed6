"""The HTTP client that a process shares: it picks each request's proxy, and keeps quiet lines alive."""

import asyncio
import contextlib
import ipaddress
import re
import socket
import ssl
from functools import cache
from http.cookiejar import CookieJar
from pathlib import Path
from typing import Any
from urllib.request import getproxies
from weakref import WeakKeyDictionary

import httpx

from routines.core.errors import InputError
from routines.core.providers import is_loopback
from routines.core.settings import Settings

USER_AGENT = "routines/0.2"
NEVER_LEFT = (
    httpx.ConnectError,
    httpx.ConnectTimeout,
    httpx.LocalProtocolError,
    httpx.PoolTimeout,
    httpx.ProxyError,
    httpx.UnsupportedProtocol,
)
"""After these it is certain that nothing was sent, and so that nothing is billed."""

# A router forgets a line that is silent while a model thinks. These find a dead one within two minutes.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 6}
_UNSENT = "routines.unsent"
_POOLS = 8  # httpcore checks every idle line of a pool twice a request, so requests that overlap share none

_clients: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[Path, httpx.AsyncClient]] = WeakKeyDictionary()


@cache
def tls() -> ssl.SSLContext:
    """Return the process's one TLS context: loading the certificates costs more than a run."""
    return httpx.create_ssl_context()


def client(settings: Settings | None = None) -> httpx.AsyncClient:
    """Return the client for addresses that the person chose. One that a model chose needs the tools' own.

    `settings` names the home whose `.env` may hold a proxy.
    """
    settings = settings or Settings()
    clients = _clients.setdefault(asyncio.get_running_loop(), {})
    if settings.home not in clients:
        clients[settings.home] = httpx.AsyncClient(
            transport=_Transport(settings),
            trust_env=False,
            headers={"user-agent": USER_AGENT},
            cookies=_NoCookies(),
        )
    return clients[settings.home]


def warm_up() -> None:
    """Load what a first request would wait for: httpx's transport, and the certificates."""
    with contextlib.suppress(OSError):  # that request says what is wrong with them
        httpx.AsyncHTTPTransport(verify=tls())


async def close() -> None:
    for each in _clients.pop(asyncio.get_running_loop(), {}).values():
        await each.aclose()


def never_left(request: httpx.Request) -> bool:
    """Say whether a request that failed or was cancelled was still waiting for its connection."""
    return bool(request.extensions.get(_UNSENT))


def proxy_for(url: httpx.URL, settings: Settings) -> str | None:
    """Return the address of the proxy that a request goes through. Loopback never has one."""
    if is_loopback(url.host):
        return None
    proxies = getproxies() | settings.proxies  # the first also knows macOS's and Windows's own settings
    exempt = re.split(r"[,\s]+", proxies.get("no", "").lower())
    if any(_is_exempt(url, entry) for entry in exempt if entry):
        return None
    proxy = (proxies.get(url.scheme) or proxies.get("all") or "").strip()
    if not proxy:
        return None
    return re.sub("^socks://", "socks5://", proxy) if "://" in proxy else f"http://{proxy}"


def _is_exempt(url: httpx.URL, entry: str) -> bool:
    """Match one entry of `no_proxy`: `*`, a domain, an address or a range, perhaps with a port."""
    port = url.port or (443 if url.scheme == "https" else 80)
    entry = entry.removeprefix(f"{url.scheme}://")
    if entry.count(":") == 1 or "]:" in entry:
        entry = entry.removesuffix(f":{port}")
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(url.host) in ipaddress.ip_network(re.sub(r"[\[\]]", "", entry), False)
    return entry == "*" or f".{url.host}".endswith(f".{entry.lstrip('*.')}")


class _NoCookies(CookieJar):
    """Keeps none, as routines share nothing."""

    def extract_cookies(self, response: Any, request: Any) -> None:
        pass


class _Transport(httpx.AsyncBaseTransport):
    """Sends each request by its own route. Whatever fails before its first byte is one of `NEVER_LEFT`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._follow(settings)
        self._routes: dict[tuple[str | None, int], httpx.AsyncHTTPTransport] = {}
        self._under_way = 0

    def _follow(self, settings: Settings) -> None:
        """Take the proxies of these settings. An edit that breaks `.env` leaves those from before."""
        with contextlib.suppress(InputError):
            _ = settings.proxies
            self._settings = settings

    def _route(self, url: httpx.URL) -> httpx.AsyncHTTPTransport:
        self._follow(self._settings.fresh())
        proxy = proxy_for(url, self._settings)
        if (key := (proxy, self._under_way % _POOLS)) not in self._routes:
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
            try:
                self._routes[key] = httpx.AsyncHTTPTransport(verify=tls(), limits=limits, proxy=proxy)
            except (ValueError, httpx.InvalidURL):
                raise httpx.ProxyError("the proxy is not an http, https or socks5 address") from None
        return self._routes[key]

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        # httpx's own time-out and socket options don't reach a proxy's handshake, so both are applied here.
        connecting = asyncio.timeout(request.extensions.get("timeout", {}).get("connect"))

        async def trace(event: str, info: dict[str, Any]) -> None:
            if event.endswith("connect_tcp.complete"):
                _keep_alive(info["return_value"].get_extra_info("socket"))
            elif event.endswith("send_request_headers.started") and info["request"].method != b"CONNECT":
                request.extensions[_UNSENT] = False
                connecting.reschedule(None)
                request.extensions.pop("trace", None)  # the dozen events that follow are of no use

        request.extensions = {**request.extensions, "trace": trace, _UNSENT: True}
        self._under_way += 1
        try:
            async with connecting:
                return await self._route(request.url).handle_async_request(request)
        except Exception as error:
            if isinstance(error, NEVER_LEFT) or not never_left(request):
                raise
            if isinstance(error, TimeoutError):
                raise httpx.ConnectTimeout("no answer") from error
            raise httpx.ConnectError(str(error)) from error
        finally:
            self._under_way -= 1

    async def aclose(self) -> None:
        for route in self._routes.values():
            await route.aclose()


def _keep_alive(line: socket.socket) -> None:
    line.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEP_ALIVE.items():
        if option := getattr(socket, name, None):  # each system has its own names
            line.setsockopt(socket.IPPROTO_TCP, option, value)
