"""Makes the HTTP request of a source, at an address that the person chose."""

import asyncio
import contextlib
import json
import re
import ssl
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import quote_plus

import httpx

from routines.core import http
from routines.core.settings import VARIABLE, Settings
from routines.definition.parts import Source
from routines.definition.source_kinds import KINDS
from routines.sources.base import Context, SourceError, expand, seconds_allowed
from routines.sources.errors import too_slow, untrusted
from routines.sources.fetched import Fetched
from routines.sources.login_pages import refuse_login_page, refuse_sign_in
from routines.sources.responses import MAX_REDIRECTS, answer_of

_OPEN_IT = "Open the address in a browser, and use the one that it ends at."


@dataclass(frozen=True, slots=True)
class _Request:
    url: httpx.URL
    method: str = "GET"
    body: bytes | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    auth: tuple[str, str] | None = None

    def to(self, url: httpx.URL) -> "_Request":
        """Send it to another address. Credentials and the body stay with their origin."""
        if not same_origin(self.url, url):
            return _Request(url)
        return replace(self, url=url if url.userinfo else url.copy_with(userinfo=self.url.userinfo))


def same_origin(old: httpx.URL, new: httpx.URL) -> bool:
    return (old.scheme, old.host, old.port) == (new.scheme, new.host, new.port)


async def request(
    place: str, source: Source, context: Context, validators: Mapping[str, str] | None, page: str | None
) -> Fetched:
    seconds = seconds_allowed(source)
    headers = {name: expand(value, context).strip() for name, value in source.headers.items()}
    auth = (expand(source.user, context), expand(source.password or "", context)) if source.user else None
    body = None
    if source.body is not None:
        is_json = source.body.lstrip().startswith(("{", "["))
        body = _filled(source.body, is_json, context).encode()
        if "content-type" not in map(str.lower, headers):
            headers["content-type"] = "application/json" if is_json else "application/x-www-form-urlencoded"
    with _explained(seconds):
        first = _Request(httpx.URL(place), source.method or ("POST" if body else "GET"), body, headers, auth)
        async with asyncio.timeout(seconds):
            wanted = first.to(httpx.URL(page)) if page else first
            fetched = await _follow(wanted, dict(validators or {}), context.settings)
    refuse_login_page(fetched, first.url.host, KINDS[source.kind].answer)
    refuse_sign_in(fetched, place)
    return fetched


def _filled(body: str, is_json: bool, context: Context) -> str:
    """Fill in each `${NAME}` so that its value stays one value."""

    def value(found: re.Match[str]) -> str:
        text = expand(found[0], context)
        return json.dumps(text)[1:-1] if is_json else quote_plus(text) if found[0] != body else text

    return VARIABLE.sub(value, body)


async def get(address: str, seconds: float, settings: Settings) -> Fetched:
    """Read an address of the weather service."""
    with _explained(seconds):
        async with asyncio.timeout(seconds):
            fetched = await _follow(_Request(url := httpx.URL(address)), {}, settings)
    refuse_login_page(fetched, url.host, "a forecast")
    return fetched


@contextlib.contextmanager
def _explained(seconds: float) -> Iterator[None]:
    """Turn httpx's errors into ours. None quotes its message, which can hold the address or a header."""
    try:
        yield
    except (TimeoutError, httpx.TimeoutException):
        raise too_slow(seconds) from None
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, ValueError):
        raise SourceError(
            "its address or one of its headers is not valid for HTTP.",
            "Start the address with https://, write a password's /, ? and # in it as %2F, %3F and %23, "
            "and keep each header to one line of ASCII.",
        ) from None
    except httpx.HTTPError as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLCertVerificationError):
            cause = cause.__cause__ or cause.__context__
        if cause:
            raise untrusted(transient=True) from None  # as it is behind a network's login page
        fix = "Check this computer's network, and the address."
        raise SourceError("its server can't be reached.", fix, transient=True) from None


async def _follow(request: _Request, validators: dict[str, str], settings: Settings) -> Fetched:
    client, cookies = http.client(settings), httpx.Cookies()  # cookies last for this one fetch
    for _ in range(MAX_REDIRECTS + 1):
        if (request.url.port or 0) > 65535:
            raise httpx.InvalidURL("port")
        headers = httpx.Headers({"accept-encoding": "gzip", **validators})
        headers.update(request.headers)
        sent = client.build_request(
            request.method, request.url, content=request.body, headers=headers, timeout=None
        )
        cookies.set_cookie_header(sent)
        async with contextlib.aclosing(await client.send(sent, auth=request.auth, stream=True)) as response:
            if (following := response.next_request) is None:
                return await answer_of(response, validators)
            cookies.extract_cookies(response)
        if following.method != request.method:
            request = replace(request, method=following.method, body=None)
        elif request.body and not same_origin(request.url, following.url):
            raise SourceError("it redirects to another server, which isn't sent the `body`.", _OPEN_IT)
        request = request.to(following.url)
    raise SourceError(f"it redirects more than {MAX_REDIRECTS} times.", _OPEN_IT)
