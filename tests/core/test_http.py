"""The client that a process shares."""

import asyncio
import subprocess
import sys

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


def test_after_a_warm_up_the_first_request_has_nothing_to_load(site):
    code = f"""
import anyio, sys
from routines.core import http
async def main():
    http.warm_up()
    loaded = set(sys.modules)
    await http.client().get("{site.url}")
    print(sorted(name for name in set(sys.modules) - loaded if name.startswith(("httpcore", "h11"))))
anyio.run(main)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
