"""A run in the foreground: signals, what is shown as it goes, and how the command ends."""

from __future__ import annotations

import contextlib
import logging
import signal
from collections.abc import Callable
from datetime import datetime
from types import FrameType
from typing import TYPE_CHECKING

from routines.cli import words
from routines.cli.common import (
    NEEDS_YOU,
    get_service,
    on_terminal,
)
from routines.cli.errors import redacted
from routines.cli.output import dim, echo, print_json, print_notes, print_notice, print_warnings
from routines.core.notice import Action, Notice

if TYPE_CHECKING:
    from routines.service.views import RunView

EXIT_STATUS = {"succeeded": 0, "nothing-to-do": 0, "needs-you": NEEDS_YOU, "skipped": NEEDS_YOU}


def run_and_exit(start: Callable[..., RunView], *, anyway: bool, as_json: bool) -> None:
    """Start a run, show it as it goes, and exit with its status."""
    handle_signals()
    if on_terminal():
        from routines.cli.live import Live

        with Live() as live:
            ended = start(anyway=True, on_step=live.on_step, go_on=live.go_on)
    else:
        ended = start(anyway=anyway)
    if as_json:
        print_json(ended)
    else:
        _print_ending(ended)
    raise SystemExit(EXIT_STATUS.get(ended.status, 1))


def _print_ending(run: RunView) -> None:
    if run.output:
        echo(run.output, nl=not run.output.endswith("\n"))
    if notice := run.notice or (Notice("Nothing to report.") if run.status == "nothing-to-do" else None):
        print_notice(notice, words.status(run.status).colour)
    print_warnings(run.warnings, run.output)
    if run.delivery == "pending" and (morning := _held_until(run)):
        print_notes([f"Its message waits: it is quiet hours until {words.time(morning.astimezone())}."])
    elif run.delivery in ("pending", "failed"):
        why = Action("See why", "doctor")
        what = "result" if run.status == "succeeded" else "message"
        print_notice(Notice(f"Its {what} has not reached every place that it goes to.", (why,)))
    figures = filter(None, (words.price(run.cost), words.used(run.cost), words.savings(run.cost)))
    echo(dim(f"\nCost: {' · '.join(figures)}"), err=True)
    if run.status == "failed":
        echo(dim(f"  Its steps:  routines log {run.id}"), err=True)


def _held_until(run: RunView) -> datetime | None:
    from routines.notify.quiet import held_until

    with get_service().store.read() as session:
        return held_until(session, run.id)


class _PlainWarnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):
            echo(redacted(record.getMessage()), err=True)


def handle_signals() -> None:
    """Make a `kill` or a closed terminal end runs as Ctrl-C does: children ended, money counted.

    What the runs log is printed as plain sentences, with no secret in them.
    """
    logging.lastResort = _PlainWarnings(logging.WARNING)

    told = False

    def interrupt(_number: int, _frame: FrameType | None) -> None:
        nonlocal told
        # `timeout` and a closing shell send theirs twice, and a second Ctrl-C would cut the tidying short.
        if not told:
            told = True
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` leaves it ignored
    for ending in signal.Signals:
        if ending.name in ("SIGTERM", "SIGHUP") and signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, interrupt)
