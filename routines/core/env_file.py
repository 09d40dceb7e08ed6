"""The lines of `.env`, as python-dotenv parses them.

Its higher functions log a line that they can't parse, and the log asks for this file's secrets.
"""

import re
from collections.abc import Iterable, Iterator
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

from routines.core.errors import InputError

if TYPE_CHECKING:
    from dotenv.parser import Binding

_UNSEEN = "\u200b\u200c\u200d\u2060\ufeff"  # they come along when a value is pasted
_CURLY_QUOTED = re.compile(r"[“„‘](.*)[”“’]")
_SWALLOWED = re.compile(r"\n\s*(?:export )?(?:ROUTINES_\w+|\w+_API_KEY) ?=")
_LOOSE_LINE = re.compile(r"""\b(\w+)\s*[=:]\s*["']?([^\s"']*[^\s"';])""")


def parse_env(text: str, file: Path) -> dict[str, str]:
    """Return the variables. A bad line is refused, as it may name the database, a proxy or a channel."""
    bindings = list(_bindings(text))
    for each in bindings:
        if _is_bad(each) or "\0" in each.original.string:  # it isn't quoted, as it may hold a secret
            written, first = each.original
            line = first + written.removesuffix(written.lstrip()).count("\n")
            raise InputError(
                f"{file}, line {line}: this is not NAME=value, or a quote in it isn't closed.",
                "Correct that line, or begin it with # if it is a note.",
            )
    return _variables((each.key, each.value) for each in bindings)


def salvage_env(text: str) -> dict[str, str]:
    """Return what can be read of the variables, also from bad lines and those in an open quote."""
    pairs: list[tuple[str | None, str | None]] = []
    for each in _bindings(text.replace("\0", "")):  # as UTF-16 leaves them, appended to UTF-8
        if _is_bad(each):
            pairs += (pair for line in each.original.string.splitlines() for pair in _salvage_line(line))
        else:
            pairs.append((each.key, each.value))
    return _variables(pairs)


def _is_bad(binding: "Binding") -> bool:
    """Say whether it can't be parsed, or two stray quotes have made a value of the settings between them."""
    return binding.error or bool(_SWALLOWED.search(binding.original.string.strip()))


def _salvage_line(line: str) -> Iterator[tuple[str | None, str | None]]:
    for each in _bindings(line):
        if not each.error:
            yield each.key, each.value
        elif found := _LOOSE_LINE.search(line):
            yield found[1], found[2]


def _bindings(text: str) -> Iterator["Binding"]:
    if text:
        from dotenv.parser import parse_stream

        yield from parse_stream(StringIO(text))


def _variables(pairs: Iterable[tuple[str | None, str | None]]) -> dict[str, str]:
    found = {name: _as_meant(value) for name, value in dict(pairs).items() if name and value}
    ours = {name.upper(): value for name, value in found.items() if name.upper().startswith("ROUTINES_")}
    return ours | found


def _as_meant(value: str) -> str:
    """Return a value without what pasting, or an editor that curls quotes, has put around it."""
    value = value.strip(_UNSEEN)
    return quoted[1] if (quoted := _CURLY_QUOTED.fullmatch(value)) else value
