"""Sends a reserved request and closes its reservation, for the engine and the proxy alike."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import httpx

from routines.core import http
from routines.core.errors import RoutinesError
from routines.core.usage import Usage
from routines.engines.api.endpoint import Endpoint, content_of
from routines.engines.api.errors import Failure, ProviderError, error_in, read_failure, refusal_status
from routines.engines.wires.stream import Tally, events
from routines.engines.wires.wire import EVENTS, Json, Wire, encode
from routines.spend.prices.updates import refresh_price
from routines.spend.reservation import Reservation

LAST_BYTES_SECONDS = 1  # a stream that is read to its end leaves its connection fit for the next request

Relay = Callable[[httpx.Response, bytes, bool], None]
"""Is given each event of a stream but the last, and whether it holds nothing but usage."""


@dataclass(frozen=True)
class Received:
    endpoint: Endpoint
    response: httpx.Response
    data: bytes
    """The whole reply or, of a stream, the end that wasn't relayed."""
    body: Any
    usage: Usage | None

    @cached_property
    def failure(self) -> Failure:
        """What the reply means if it holds no answer."""
        reply = self.response
        return read_failure(
            self.endpoint.provider, reply.status_code, reply.headers, self.body, self.endpoint.redact
        )

    def close(self, reservation: Reservation) -> None:
        """Settle on its usage, or release a refusal. One of unknown fate stays open, to count as lost."""
        if self.usage:
            reservation.settle(self.usage)
            return
        failure = self.failure
        if failure.fault == "unknown" or (failure.maybe_billed and reservation.doubted):
            return
        if failure.maybe_billed and not (failure.overloaded and reservation.quote.tier == "flex"):
            # A gateway may pass the word on after tries of its own that were billed.
            reservation.keep_back(overloaded=failure.overloaded and self.endpoint.provider.is_the_vendor)
        else:
            reservation.release()


async def post(
    endpoint: Endpoint,
    wire: Wire,
    body: Json,
    reservation: Reservation,
    *,
    headers: Mapping[str, str] | None = None,
    query: bytes | None = None,
    relay: Relay | None = None,
) -> Received:
    """Send a request and read its reply. However that ends, one that never left is released."""
    request = None
    try:
        url = endpoint.url(wire.PATH)
        url = url.copy_with(query=query) if query else url
        for each in _with_ceilings(endpoint, body, reservation):
            request = endpoint.request(url, encode(each), headers)
            async with endpoint.exchange(request, reservation.timeout) as response:
                received = await _receive(endpoint, wire, response, relay)
            if response.status_code != 404:
                break
    except BaseException as error:
        unreachable = isinstance(error, ProviderError) and error.kind == "unreachable"
        if request is None or http.never_left(request) or unreachable:
            reservation.release()
        raise
    return _as_flex(received) if reservation.quote.tier == "flex" else received


def _as_flex(received: Received) -> Received:
    """Count Gemini's reply to a flex request as flex, unless it names another tier.

    Gemini may name none, and refuses what it can't serve by flex. Of the others, only their word counts.
    """
    usage, body = received.usage, received.body
    if not usage or not isinstance(body, dict) or "flex" in usage.surcharges:
        return received
    if received.endpoint.provider.name != "gemini":
        return received
    named = body.get("service_tier") or received.response.headers.get("x-gemini-service-tier")
    if str(named or "flex").lower() != "flex":
        return received
    return replace(received, usage=replace(usage, surcharges=(*usage.surcharges, "flex")))


def _with_ceilings(endpoint: Endpoint, body: Json, reservation: Reservation) -> list[Json]:
    """Return the bodies to send in turn, for as long as a router finds no host at what was reserved.

    OpenRouter doesn't say whether a long request's ceiling is held against a host's base rates or its
    long-context ones. So the base rates go first, and a tier's only once they have been refused, for free.
    """
    price = reservation.price
    if not endpoint.provider.routes or price is None or price.source == "estimate":
        return [body]
    ceilings = [
        {"prompt": f"{tier.input:f}", "completion": f"{tier.output:f}", "request": f"{price.request_fee:f}"}
        for tier in price.tiers(reservation.quote.input_bound)
    ]
    return [body | {"provider": {**(body.get("provider") or {}), "max_price": each}} for each in ceilings]


async def price_has_moved(received: Received, reservation: Reservation) -> bool:
    """Say whether a router refused the reserved price because it has changed, by downloading it again."""
    if received.usage or not reservation.price or received.failure.fault != "price":
        return False
    with contextlib.suppress(RoutinesError):
        price = await refresh_price(received.endpoint.settings, reservation.quote.model)
        return price is not None and price.sheets != reservation.price.sheets
    return False


async def _receive(endpoint: Endpoint, wire: Wire, response: httpx.Response, relay: Relay | None) -> Received:
    if not (response.is_success and "text/event-stream" in response.headers.get("content-type", "")):
        body = content_of(data := await endpoint.read(response))
        return Received(endpoint, response, data, body, wire.DIALECT.usage(body))
    tally, end, stream = Tally(wire), b"", events(endpoint.chunks(response))
    async for event in stream:
        only_usage = tally.see(event)
        if tally.ended:
            end = event
            break
        if relay:
            relay(response, event, only_usage)
    with contextlib.suppress(TimeoutError, httpx.HTTPError):
        async with asyncio.timeout(LAST_BYTES_SECONDS):
            async for event in stream:
                end += event
    error = next(filter(None, map(error_in, tally.events)), None)
    if error and len(tally.events) == 1 and refusal_status(error):
        body = tally.events[0]
    elif error:  # as text, since the model may have run whatever it says
        body = str(error.get("message", error) if isinstance(error, dict) else error)
    else:
        body = {EVENTS: tally.events, "message": "a stream"} if tally.ended else "a stream that stopped early"
    return Received(endpoint, response, end, body, tally.usage)
