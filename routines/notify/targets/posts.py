"""Posts a result to an address, and tells a failure from a result that may have arrived all the same."""

import asyncio
import contextlib
from dataclasses import dataclass
from urllib.parse import urljoin

import httpx

from routines.core.errors import InputError
from routines.core.login_pages import PORTAL_BYTES
from routines.notify import receipts
from routines.notify.targets.queue import MayHaveArrived

PROBE_SECONDS = 10
_ANSWER_AT_ONCE = "If it takes each one, have it answer 200 at once."


@dataclass(frozen=True, slots=True)
class Post:
    client: httpx.AsyncClient
    url: str
    headers: dict[str, str]

    async def send(self, body: str, seconds: float) -> None:
        """Raise `InputError` unless the server takes it."""
        try:
            async with (
                asyncio.timeout(seconds),
                self.client.stream(
                    "POST", self.url, headers=self.headers, content=body, timeout=None
                ) as answer,
            ):
                start = b""
                if answer.is_success and "html" in answer.headers.get("content-type", ""):
                    with contextlib.suppress(httpx.HTTPError):  # the status has come
                        start = await anext(answer.aiter_bytes(PORTAL_BYTES), b"")
        except TimeoutError:
            raise await self._too_slow(f"The server gave no answer in {seconds:g} seconds.") from None
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, ValueError):
            raise InputError("The address or one of its headers is not valid.") from None
        except httpx.HTTPError:
            raise InputError("The server couldn't be reached, or hung up.") from None
        if not answer.is_success:
            raise await self._refusal(answer)
        if receipts.is_a_login_page(start, self.url, self.url, body):
            raise InputError(receipts.NO_RECEIPT)

    async def _refusal(self, answer: httpx.Response) -> InputError:
        text, onward = f"The server answered HTTP {answer.status_code}.", answer.headers.get("location", "")
        if answer.status_code == httpx.codes.GATEWAY_TIMEOUT:
            return await self._too_slow(text)
        if answer.is_redirect:
            text += " A redirect is not followed."
        if receipts.is_after_saving(answer.status_code, self.url, onward):
            probe = None if receipts.says_thanks(onward) else await self._probe()
            if not receipts.turns_all_away(
                self.url, onward, probe.headers.get("location") if probe else None
            ):
                return MayHaveArrived(text, f"{_ANSWER_AT_ONCE} Or use a json:// channel.", is_likely=True)
        return InputError(text)

    async def _too_slow(self, text: str) -> InputError:
        """Take a server that answers other requests to be slow with this one, and not down."""
        probe = await self._probe()
        return (
            MayHaveArrived(text, _ANSWER_AT_ONCE) if probe and not probe.is_server_error else InputError(text)
        )

    async def _probe(self) -> httpx.Response | None:
        beside = urljoin(self.url, receipts.PROBE)
        with contextlib.suppress(TimeoutError, httpx.HTTPError, httpx.InvalidURL, ValueError):
            async with (
                asyncio.timeout(PROBE_SECONDS),
                self.client.stream("GET", beside, headers=self.headers, timeout=None) as answer,
            ):
                return answer
        return None
