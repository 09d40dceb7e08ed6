"""A provider's address, key and headers, and what to do when one of them is wrong."""

import asyncio
import contextlib
import json
import re
import shlex
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import httpx

from routines.core import http
from routines.core.errors import InputError
from routines.core.notice import Action
from routines.core.outcome import provider_hold
from routines.core.providers import Provider, is_loopback
from routines.core.settings import Settings
from routines.engines.api.errors import FALLBACK, FAULTS, Failure, ProviderError
from routines.engines.wires import messages, responses
from routines.engines.wires.formats import WIRES
from routines.engines.wires.wire import Json, encode

CONNECT_TIMEOUT = 15
FREE_TIMEOUT = 20  # for a token count or a list of models
COUNT_MARGIN = 100  # Anthropic says that its count may differ a little from what it bills
LARGEST_REPLY = 64_000_000  # bytes; the longest answer, streamed a token at a time, takes half of this


class Endpoint:
    def __init__(self, provider: Provider, settings: Settings) -> None:
        self.provider, self.settings = provider, settings
        self.dialect = WIRES[provider.api].DIALECT

    @property
    def _key_fix(self) -> Action:
        if not self.provider.api_key_env:
            return Action(f"Set api_key_env under {self._table}")
        fix = self._variable_fix(name := self.provider.api_key_env)
        return fix if self.settings.only_in_environment(name) else replace(fix, key_of=self.provider.name)

    def _variable_fix(self, name: str) -> Action:
        if self.settings.only_in_environment(name):
            return Action(f"Correct {name} in the environment, which wins over {self.settings.env_file}")
        return Action(f"Put a line {name}=… in {self.settings.env_file}")

    @property
    def _table(self) -> str:
        return f"[providers.{self.provider.name}] in {self.settings.config_file}"

    @property
    def _address_setting(self) -> str:
        return (
            f"base_url under {self._table}"
            if self.provider.custom
            else f"{self.provider.name.upper()}_BASE_URL"
        )

    def key(self) -> str | None:
        """Return the key. Raises `Halt` if one is needed and missing: the run waits until it is there."""
        row = self.provider
        if not (name := row.api_key_env):
            return None
        key = (self.settings.env(name) or self.settings.env(row.other_key_env or name) or "").strip()
        if not key and (row.custom or row.billing == "metered"):
            raise provider_hold(f"{row.name} needs a key, and {name} is not set.", self._key_fix)
        if not (key.isascii() and key.isprintable()):
            raise provider_hold(f"{name} holds a character that no key has.", self._key_fix)
        return key or None

    def headers(self) -> dict[str, str]:
        """Return the headers of every request. Raises `Halt` until they can all be sent."""
        row, headers = self.provider, self.dialect.headers(self.key())
        if row.workspace_env and (workspace := self.settings.env(row.workspace_env)):
            headers[messages.WORKSPACE_HEADER] = workspace.strip()
        try:
            headers |= {
                name.lower(): self.settings.expand(value).strip() for name, value in row.headers.items()
            }
        except InputError as error:
            raise provider_hold(error.message, *error.actions) from None
        for name, value in headers.items():
            if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not (value.isascii() and value.isprintable()):
                said = f"The header {name!r} for {row.name} holds a character that can't be sent."
                raise provider_hold(
                    said, Action(f"Correct it in {self.settings.env_file}, or under {self._table}")
                )
        return headers

    def redact(self, text: str) -> str:
        key = self.key()
        return self.settings.redact(
            text.replace(key, "[hidden]") if key and key != self.provider.name else text
        )

    def url(self, path: str, *, native: bool = False) -> httpx.URL:
        """Return a path's address: under the format's root or, if `native`, under the server's own."""
        url = _address(self.provider.base_url, self.provider.default_path, self.dialect.prefix, path, native)
        if url is None:
            raise InputError(
                f"{self._address_setting} is not an address.", "Write it like http://localhost:4000/v1"
            )
        return url

    def request(
        self,
        url: httpx.URL,
        content: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        method: str | None = None,
    ) -> httpx.Request:
        """Build a request: by default a POST or, with no content, a GET."""
        sent = {
            "content-type": "application/json",
            "accept-encoding": "gzip",
            **self.headers(),
            **(headers or {}),
        }
        method = method or ("GET" if content is None else "POST")
        return http.client(self.settings).build_request(method, url, content=content, headers=sent)

    @contextlib.asynccontextmanager
    async def exchange(self, request: httpx.Request, timeout: float) -> AsyncIterator[httpx.Response]:
        """Send a request and yield its reply, still unread. `timeout` is for the whole exchange."""
        name = self.provider.name
        request.extensions["timeout"] = httpx.Timeout(
            None, connect=min(CONNECT_TIMEOUT, timeout / 2)
        ).as_dict()
        try:
            async with asyncio.timeout(timeout):
                response = await http.client(self.settings).send(request, stream=True)
                async with contextlib.aclosing(response):
                    yield response
        except http.NEVER_LEFT as error:
            raise self._unreachable(request.url, error) from None
        except TimeoutError:
            said = f"{name} didn't reply within {timeout:.0f} seconds."
            raise ProviderError("unknown", said, edit=FALLBACK) from None
        except (httpx.HTTPError, OSError):
            said = f"The connection to {name} broke before its reply came."
            raise ProviderError("unknown", said, edit=FALLBACK) from None

    async def chunks(self, response: httpx.Response) -> AsyncIterator[bytes]:
        """Yield a reply's bytes, up to a limit: a small one can unpack to gigabytes."""
        size = LARGEST_REPLY + 1 if "," in response.headers.get("content-encoding", "") else 0
        if not size:
            async for chunk in response.aiter_bytes():
                if (size := size + len(chunk)) > LARGEST_REPLY:
                    break
                yield chunk
        if size > LARGEST_REPLY:
            said = f"{self.provider.name}'s reply is packed twice, or over {LARGEST_REPLY // 10**6} MB."
            raise ProviderError("unknown", said, f"Check {self._address_setting}", retry=False)

    async def read(self, response: httpx.Response) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(response)])

    async def ask(
        self, url: httpx.URL, body: Json | None = None, timeout: float = FREE_TIMEOUT
    ) -> tuple[int, Any]:
        """Make a request that costs nothing. Return its status (0 for no reply) and its content."""
        try:
            async with self.exchange(self.request(url, encode(body) if body else None), timeout) as response:
                return response.status_code, content_of(await self.read(response))
        except ProviderError:
            return 0, None

    async def get(self, url: httpx.URL, body: Json | None = None, timeout: float = FREE_TIMEOUT) -> Json:
        """Make a free request, and return the object in a good reply. After any other, it is empty."""
        status, content = await self.ask(url, body, timeout)
        return content if status == 200 and isinstance(content, dict) else {}

    async def count(self, body: Json) -> int | None:
        """Return the most input tokens that a request will be billed for, by the provider's free count."""
        wire = messages if self.provider.api == "anthropic" else responses
        counted = {key: body[key] for key in wire.COUNTED if key in body}
        count = (await self.get(self.url(wire.COUNT_PATH), counted)).get("input_tokens")
        return count + COUNT_MARGIN if isinstance(count, int) and count > 0 else None

    def _unreachable(self, url: httpx.URL, error: Exception) -> ProviderError:
        row, why = self.provider, self.redact(str(error)).rstrip(".") or "no answer"
        where, fix = url.netloc.decode(), Action(f"Check the network, and {self._address_setting}")
        if is_loopback(url.host):
            fix = (
                Action("Start it", shell="ollama serve")
                if row.server == "ollama"
                else Action("Start its server")
            )
        elif http.proxy_for(url, self.settings):
            where += " through the proxy"
            fix = Action(f"Check the proxy variables, in the environment and in {self.settings.env_file}")
        return ProviderError("unreachable", f"{row.name} can't be reached at {where} ({why}).", fix)

    def error(self, failure: Failure, model: str) -> ProviderError:
        """Put a failure into words, with what deals with it. `model` is the provider's own name for it."""
        row, fault, whole = self.provider, FAULTS[failure.fault], f"{self.provider.name}/{model}"
        pull = Action("Download it", shell=f"ollama pull {shlex.quote(model)}")
        log_in = Action(f"If this network has a login page, sign in. Else check {self._address_setting}")
        fixes = {
            "key": self._key_fix,
            "workspace": self._variable_fix(row.workspace_env or "")
            if row.workspace_env
            else Action(f"Add that header to headers under {self._table}"),
            "credit": Action(f"Add credit, or raise the cap, at {row.billing_page or row.name}"),
            "address": Action(f"Check {self._address_setting}"),
            "login": log_in,
            "unknown": log_in if failure.is_a_page and failure.status < 300 else None,
            "price": Action("Raise the price that you gave it", "prices set", f"{whole} IN OUT")
            if whole in self.settings.config.prices
            else Action("Download the newest prices", "prices update"),
            "model": pull if row.server == "ollama" else None,
            "tools": Action("Start llama-server with --jinja") if row.server == "llamacpp" else None,
        }
        return ProviderError(
            fault.kind,
            f"{row.name} {fault.said} ({failure.quoted}).",
            fixes.get(failure.fault),
            edit=fault.edit,
            wait=failure.wait,
            retry=failure.retry,
            maybe_billed=failure.maybe_billed,
            status=failure.status,
        )


@lru_cache(maxsize=64)
def _address(base_url: str, default_path: str, prefix: str, path: str, native: bool) -> httpx.URL | None:
    try:
        base = httpx.URL(base_url.strip())
    except httpx.InvalidURL:
        return None
    if base.scheme not in ("http", "https") or not base.host or (base.port or 0) > 65535:
        return None
    root = base.path.rstrip("/") or default_path
    root = root.removesuffix("/v1") if native else root.removesuffix(prefix) + prefix
    return base.copy_with(path=root + path)


def content_of(data: bytes) -> Any:
    """Return a reply's JSON, or its text where it has none."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return data.decode(errors="replace")
