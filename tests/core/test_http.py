"""The client that a process shares."""

import asyncio

from routines.core import http
from routines.testing.server import Response, Server
from tests.support.site import Page


async def test_no_cookie_goes_from_one_request_to_the_next(site):
    site.pages["/"] = Page("Hi", headers={"set-cookie": "who=ann"})
    for _ in range(2):
        await http.client().get(site.url)
    await http.close()
    assert [visit.headers["cookie"] for visit in site.visits] == [None, None]


async def test_requests_in_turn_share_one_connection_and_a_second_burst_opens_none():
    server = Server(0, lambda *_: Response(200, {}))
    url, lines = f"http://127.0.0.1:{server.server_address[1]}/", []

    async def ask():
        return (await http.client().post(url, json={})).extensions["network_stream"]

    try:
        assert await ask() is await ask()
        for _ in range(2):
            lines.append(set(await asyncio.gather(*(ask() for _ in range(6)))))
    finally:
        await http.close()
        server.stop()
    assert lines[0] == lines[1]
