"""All printing goes through here, so that no text from a model or a source can drive the terminal."""

from __future__ import annotations

import json
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import click

from routines.core.notice import Notice, action_lines

_COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*m|\r(?=\n)")
# Controls but for tab and newline, the marks that reorder a line, and halves of characters.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_GAP = "  "
_NARROWEST_CUT = 16  # a last column cut shorter than this says nothing, so it is left to wrap


class Styled(NamedTuple):
    text: str
    colour: str | None = None
    bold: bool = False
    dim: bool = False


Part: TypeAlias = str | Styled


def bold(text: str) -> Styled:
    return Styled(text, bold=True)


def dim(text: str) -> Styled:
    return Styled(text, dim=True)


def clean(text: str) -> str:
    """Drop a program's colours, and show any other control as a mark, so that it can hide nothing."""
    return _UNSAFE.sub("\ufffd", _COLOUR_CODES.sub("", text))


def render(*parts: Part) -> str:
    plain = bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"
    return "".join(
        clean(part.text)
        if plain or part == Styled(part.text)
        else click.style(clean(part.text), fg=part.colour, bold=part.bold or None, dim=part.dim or None)
        for part in map(_styled, parts)
    )


def _styled(part: Part) -> Styled:
    return Styled(part) if isinstance(part, str) else part


def echo(*parts: Part, err: bool = False, nl: bool = True) -> None:
    """Print a result or, with `err`, progress, a note or a question, which go to standard error."""
    click.echo(render(*parts), err=err, nl=nl)


def _asked_for_json(context: click.Context, _parameter: click.Parameter, given: bool) -> bool:
    return given or bool(context.parent and context.parent.params.get("as_json"))


json_option = click.option("--json", "as_json", is_flag=True, callback=_asked_for_json, help="Print JSON.")


def print_json(value: object) -> None:
    """Print views, times, and lists or dicts of them, as ASCII, which is safe in any terminal."""
    from pydantic_core import to_jsonable_python

    click.echo(json.dumps(to_jsonable_python(value), indent=2))


def table(rows: Iterable[Sequence[Part]], *, head: Sequence[str] = (), right: Sequence[int] = ()) -> None:
    """Print a line for each row, cut to fit a terminal. `right` numbers the columns of figures."""
    import shutil  # not at the top: `serve` must first say which of its parts it does without

    cells = [[_one_line(_styled(cell)) for cell in row] for row in rows]
    if head:
        cells.insert(0, [dim(title.upper()) for title in head])
    widths = [max(_width(cell.text) for cell in column) for column in zip(*cells, strict=True)]
    room = shutil.get_terminal_size().columns - sum(width + len(_GAP) for width in widths[:-1])
    lines = []
    for row in cells:
        if sys.stdout.isatty() and room >= _NARROWEST_CUT:
            row[-1] = row[-1]._replace(text=shorten(row[-1].text, room))
        parts: list[Part] = []
        for number, cell in enumerate(row):
            padding = " " * (widths[number] - _width(cell.text))
            parts += [padding, cell, _GAP] if number in right else [cell, padding, _GAP]
        lines.append(render(*parts).rstrip())
    click.echo("\n".join(lines))


def _one_line(cell: Styled) -> Styled:
    text = cell.text if cell.text.isprintable() else " ".join(clean(cell.text).split())
    return cell._replace(text=text) if text else Styled("")


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


def shorten(text: str, columns: int) -> str:
    line = " ".join(clean(text).split())
    if _width(line[: 2 * columns]) <= columns:
        return line
    line = line[: columns - 1]
    while _width(line) >= columns:
        line = line[:-1]
    return f"{line}…"


def fields(rows: Iterable[tuple[str, Part | None]]) -> None:
    """Print indented labels and their values. One with no value is left out."""
    shown = [(label, value) for label, value in rows if value]
    width = max((len(label) for label, _ in shown), default=0)
    for label, value in shown:
        echo(dim(f"  {label:{width}}{_GAP}"), _one_line(_styled(value)))


def print_notice(notice: Notice, colour: str | None = "yellow", *, err: bool = True) -> None:
    lines = (f"\n  {line}" for line in action_lines(notice.actions))
    echo(Styled(notice.text, colour), *lines, err=err)


def print_notes(notes: Iterable[Notice | str]) -> None:
    """Print each different note once."""
    for note in dict.fromkeys(notes):
        print_notice(Notice(note) if isinstance(note, str) else note)


def print_warnings(warnings: Iterable[str], result: str | None) -> None:
    """Print those of a run's warnings that aren't in its result already."""
    print_notes(each for each in warnings if each not in (result or ""))
