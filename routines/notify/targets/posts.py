"""Posts a result to an address, and tells a failure from a result that may have arrived all the same."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from urllib.parse import urljoin

import httpx

from routines.core.errors import InputError
from routines.core.gateways import GATEWAY_TIMEOUTS, NOBODY_BEHIND
from routines.core.login_pages import PORTAL_BYTES
from routines.notify import outage_pages, receipts
from routines.notify.targets.queue import MayHaveArrived

PROBE_SECONDS = 30  # as long as a post gets, or a slow server would seem silent for good
PAGE_SECONDS = 5  # a server may say 200 at once, and keep the line open while it works
_FAULTS = (TimeoutError, httpx.HTTPError, httpx.InvalidURL, ValueError)
_ANSWER_AT_ONCE = "If it takes each one, have it answer 200 at once."


async def _start_of(answer: httpx.Response) -> bytes:
    start = b""
    with contextlib.suppress(httpx.HTTPError, TimeoutError):  # the status has come
        async with asyncio.timeout(PAGE_SECONDS):
            async for chunk in answer.aiter_bytes():
                if len(start := start + chunk) >= PORTAL_BYTES:
                    break
    return start[:PORTAL_BYTES]


@dataclass(frozen=True, slots=True)
class Post:
    client: httpx.AsyncClient
    url: str
    headers: dict[str, str]
    """The target's own, which a probe has too."""
    was_silent: bool
    """At the last try, which the server may yet have taken."""
    is_up: bool
    """It has just taken another result, whatever it says to a probe."""

    async def send(self, body: str, headers: dict[str, str], seconds: float) -> None:
        """Raise `InputError` unless the server takes it."""
        if self.was_silent and await self._is_silent():
            raise InputError(receipts.SILENT)
        try:
            async with (
                asyncio.timeout(seconds),
                self.client.stream(
                    "POST", self.url, headers=headers | self.headers, content=body, timeout=None
                ) as answer,
            ):
                start = b""
                if answer.is_success and "json" not in answer.headers.get("content-type", ""):
                    start = await _start_of(answer)
        except TimeoutError:
            raise await self._too_slow(f"The server gave no answer in {seconds:g} seconds.") from None
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, ValueError):
            raise InputError("The address or one of its headers is not valid.") from None
        except httpx.HTTPError:
            raise InputError("The server couldn't be reached, or hung up.") from None
        if not answer.is_success:
            raise await self._refusal(answer)
        is_a_login = receipts.is_a_login_page(start, self.url, self.url, body)
        if is_a_login or await self._is_shown_to_all(start, body):
            raise InputError(receipts.NO_RECEIPT)

    async def _is_shown_to_all(self, page: bytes, body: str) -> bool:
        """Say whether an answer hints at an outage, and a probe gets the same one."""
        if outage_pages.hints_at_one(page, body):
            with contextlib.suppress(*_FAULTS):
                async with self._asking("GET", urljoin(self.url, receipts.PROBE)) as answer:
                    return outage_pages.are_alike(page, await _start_of(answer))
        return False

    async def _refusal(self, answer: httpx.Response) -> InputError:
        text, onward = f"The server answered HTTP {answer.status_code}.", answer.headers.get("location", "")
        if answer.status_code in GATEWAY_TIMEOUTS:
            return await self._too_slow(text)
        if answer.is_redirect:
            text += " A redirect is not followed."
        if receipts.is_after_saving(answer.status_code, self.url, onward):
            probed = None if receipts.says_thanks(onward) else await self._probe()
            if not receipts.turns_all_away(self.url, onward, probed):
                return MayHaveArrived(text, f"{_ANSWER_AT_ONCE} Or use a json:// channel.", is_likely=True)
        return InputError(text)

    async def _too_slow(self, text: str) -> InputError:
        """Take a server that answers other requests to be slow with this one, and not down."""
        if not (self.was_silent or self.is_up) and await self._is_silent():
            return InputError(receipts.SILENT)
        return MayHaveArrived(text, _ANSWER_AT_ONCE)

    async def _is_silent(self) -> bool:
        try:
            async with self._asking("OPTIONS", self.url) as answer:
                return answer.status_code in NOBODY_BEHIND
        except _FAULTS as error:
            return isinstance(error, TimeoutError | httpx.ConnectError)

    async def _probe(self) -> str | None:
        """Return where a request for a page beside this address is redirected."""
        with contextlib.suppress(*_FAULTS):
            async with self._asking("GET", urljoin(self.url, receipts.PROBE)) as answer:
                return str(answer.headers.get("location", ""))
        return None

    @contextlib.asynccontextmanager
    async def _asking(self, method: str, address: str) -> AsyncIterator[httpx.Response]:
        async with (
            asyncio.timeout(PROBE_SECONDS),
            self.client.stream(method, address, headers=self.headers, timeout=None) as answer,
        ):
            yield answer
