"""What a routine's text needs of the machine, kept beside it so that the doctor parses no text twice.

It says what is needed and never whether that is there. It holds only for the text and the install that it
was read with, so whoever changes a text needn't remember it.
"""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from routines.definition.command_variables import Why, read_variables
from routines.store.routines import as_written

_HERE = Path(__file__)
_INSTALL = f"{_HERE} {_HERE.stat().st_mtime_ns}"  # another release may read a text otherwise, or refuse it


class Needs(NamedTuple):
    tools: list[str]
    variables: list[str]
    unfilled: list[tuple[str, Why]]
    commands: list[str]
    """Those of its sources, its condition and its deliveries."""
    fallback: str | None
    notify: list[str] | None
    sends: bool
    """It has messages to send. A run by hand shows its own result."""


def needs_to_keep(name: str, text: str, folder: str) -> str:
    """Return the value for a routine's `needs`. Raises `InputError` if its text can't be read."""
    routine = as_written(name, text, folder)
    commands = [source.target for source in routine.sources if source.kind == "command"]
    if routine.only_if and routine.only_if.kind == "command":
        commands.append(routine.only_if.text)
    commands += [target.to for target in routine.deliver if target.kind == "command"]
    needed, unfilled = read_variables(routine)
    needs = Needs(
        tools=list(routine.tools),
        variables=needed,
        unfilled=unfilled,
        commands=commands,
        fallback=routine.fallback,
        notify=None if routine.notify is None else list(routine.notify),
        sends=bool(routine.notify or routine.schedule or routine.when),
    )
    return f"{_mark(text)} {json.dumps(needs)}"


def still_true(kept: str | None, text: str) -> str | None:
    """Return kept needs in a form that routines with the same ones share, or `None` if they are outdated."""
    mark, _, needs = (kept or "").partition(" ")
    return needs if mark == _mark(text) else None


def unpacked(needs: str) -> Needs:
    return Needs(*json.loads(needs))


def _mark(text: str) -> str:
    return hashlib.blake2s(f"{_INSTALL} {text}".encode(errors="replace"), digest_size=8).hexdigest()
