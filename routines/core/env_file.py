"""The lines of `.env`, as python-dotenv parses them.

Its higher functions log a line that they can't parse, and the log asks for this file's secrets.
"""

from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

from routines.core.errors import InputError

if TYPE_CHECKING:
    from dotenv.parser import Binding


def parse_env(text: str, file: Path) -> dict[str, str]:
    """Return the variables. A bad line is refused, as it may name the database, a proxy or a channel."""
    bindings = list(_bindings(text))
    for each in bindings:
        if each.error:  # it isn't quoted, as it may hold a secret
            written, first = each.original
            line = first + written.removesuffix(written.lstrip()).count("\n")
            raise InputError(
                f"{file}, line {line}: this is not NAME=value, or a quote in it isn't closed.",
                "Correct that line, or begin it with # if it is a note.",
            )
    return _variables(bindings)


def salvage_env(text: str) -> dict[str, str]:
    """Return what can be read of the variables, also from the lines that an open quote has swallowed."""
    bindings: list[Binding] = []
    for each in _bindings(text):
        lines = each.original.string.splitlines()
        bindings += (found for line in lines for found in _bindings(line)) if each.error else [each]
    return _variables(bindings)


def _bindings(text: str) -> Iterator["Binding"]:
    if text:
        from dotenv.parser import parse_stream

        yield from parse_stream(StringIO(text))


def _variables(bindings: list["Binding"]) -> dict[str, str]:
    last = {each.key: each.value for each in bindings}
    return {name: value for name, value in last.items() if name and value}
