"""The commands that stay up: `serve` and `mcp`."""

import contextlib
import logging
import os
import signal
import sys
from typing import TYPE_CHECKING, NoReturn

import click

from routines.core.errors import InputError

if TYPE_CHECKING:
    from routines.api import Routines

DEFAULT_PORT = 8765


def log_to_stderr(service: "Routines") -> None:
    class Redacting(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return service.settings.redact(super().format(record))

    handler = logging.StreamHandler()
    handler.setFormatter(Redacting("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("routines").setLevel(logging.INFO)


def restart(*more: str) -> NoReturn:
    """Become the release that is now installed, with the same arguments and process id."""
    sys.stdout.flush()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # one that waited for its handler would be lost
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:], *more])


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    help="0 takes a free one.",
    show_default=True,
)
@click.option("--host", default="127.0.0.1", help="The address to listen on.", show_default=True)
@click.option("--no-web", is_flag=True, help="Only the scheduler: no page, API or webhooks.")
def serve(port: int, host: str, no_web: bool) -> None:
    """Run the scheduler, with the page and the HTTP API."""
    from routines.service.memory import drop_manuals, load_less

    load_less()
    from routines.api import Routines

    drop_manuals()  # early, so that what is loaded next takes their place
    from routines.phone.listener import listen
    from routines.service import serving
    from routines.service.base import sounding_the_alarm
    from routines.web.listener import listening

    asked_port = port
    with Routines() as service, sounding_the_alarm(service), contextlib.ExitStack() as stack:
        log_to_stderr(service)
        try:
            service.settings.env_names()
        except InputError:  # the token and the database's address are in there
            with contextlib.ExitStack() as meanwhile:
                if not no_web:
                    page = meanwhile.enter_context(listening(service, host, port, locked=True))
                    port = page.port
                    click.echo(f"Waiting for .env to be put right, at {page.address}")
                if not serving.wait_until_mended(service):
                    return
        ready = "Running routines, with no page."
        if not no_web:
            page = stack.enter_context(listening(service, host, port))
            port, ready = page.port, f"Running routines at {page.address}\n  Sign in:  {page.link}"
        must_restart = serving.serve(service, lambda: click.echo(ready), lambda: listen(service))
    if must_restart:
        restart(*(() if port == asked_port else ("--port", str(port))))


@click.command()
@click.option("--model", help="The model that this chat's drafts run on. Default: your default model.")
def mcp(model: str | None) -> None:
    """Let a chat agent draft routines, over MCP on standard input and output."""
    from routines.api import Routines
    from routines.mcp import server
    from routines.mcp.tools import Agent

    with Routines() as service:
        log_to_stderr(service)
        server.serve(Agent(service, model))
