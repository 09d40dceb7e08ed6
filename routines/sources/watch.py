"""Looking for the events that start a routine. Looking costs nothing, and stores nothing."""

import textwrap
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from typing import Any

from routines.definition.parts import Trigger
from routines.definition.source_kinds import KINDS
from routines.sources.base import Context, Event, Look, mark_of, own_state, redact, watched_mark
from routines.sources.naming import named_errors
from routines.sources.text import inert, one_line, printable

__all__ = ["Event", "Look", "folder_changes", "for_person", "interval", "look"]

SNIPPET_BYTES = 240  # of a story or a letter, in a message that is read on a phone


def interval(trigger: Trigger) -> timedelta:
    every = trigger.every or KINDS[trigger.kind].poll_every
    assert every, "only a kind that is polled has an interval"
    return every


async def look(trigger: Trigger, context: Context, state: Any | None) -> Look:
    """Find what has happened since `state`. A first look, or one at something new, is the baseline."""
    watched, before = watched_mark(trigger), own_state(trigger, state)
    with named_errors(trigger, context):
        found: Look = await import_module(f"routines.sources.kinds.{trigger.kind}").look(
            trigger, context, before
        )
    events = [
        Event(
            f"{trigger.kind}-{mark_of(watched, event.key)}", redact(printable(event.text), trigger, context)
        )
        for event in found.events
    ]
    warnings = {key: redact(printable(text), trigger, context) for key, text in found.warnings.items()}
    return replace(found, events=events, state={"watched": watched, "state": found.state}, warnings=warnings)


def for_person(trigger: Trigger | None, events: Sequence[str]) -> str:
    """Write events as Markdown, for a routine with no model. Each has a first line that says what it is."""
    style, parts = KINDS[trigger.kind].event_style if trigger else "text", []
    for text in events:
        head, _, rest = printable(text).partition("\n")
        if style == "item":
            parts.append(inert(f"- {head.removeprefix('- ')}\n  {one_line(rest, SNIPPET_BYTES)}".rstrip()))
        elif style == "block":  # indented, a diff keeps its lines and signs
            parts.append(f"{inert(head)}\n\n{textwrap.indent(inert(rest), '    ')}".rstrip() + "\n")
        elif style == "markdown":
            parts.append(f"{head}\n\n{rest}\n")
        else:
            parts.append(f"{inert(printable(text))}\n")
    return "\n".join(parts).rstrip()


async def folder_changes(path: str | Path) -> AsyncIterator[None]:
    """Yield once the watch is in place, and then at each change. It is only a nudge to look."""
    from watchfiles import awatch

    first = True
    async for changes in awatch(path, ignore_permission_denied=True, yield_on_timeout=True):
        if changes or first:
            yield None
        first = False
