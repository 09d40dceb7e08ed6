"""The price tables in the home folder: the installed library's, and those that were downloaded."""

import contextlib
import json
import re
import subprocess
from datetime import date, time
from decimal import Decimal
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeAlias

from routines.core import own_process
from routines.core.errors import RoutinesError
from routines.core.files import replace_text
from routines.core.notice import Action
from routines.core.providers import BUILT_IN
from routines.core.settings import Settings
from routines.spend.prices.rules import Rates, Sheet

Card: TypeAlias = dict[str, Any]
"""One model: its names, its limits and its sheets of rates."""
Table: TypeAlias = dict[str, list[Card]]

LISTED_AS = {name: row.listed_as for name, row in BUILT_IN.items() if row.listed_as}
INSTALLED, PUBLISHED, OPENROUTER = "installed", "published", "openrouter"
EXPORT_SECONDS = 120  # it takes under one; this allows for a download on a busy machine
_FORMAT = 1  # raise it when a card changes shape, and files of the old shape are passed over
_DATED = re.compile(
    r"(?:[-@](?:\d{8}|\d{4}-\d\d-\d\d|00\d|latest)|-preview(?:-\d\d-\d\d(?:\d\d)?)?|-[01]\d[0-3]\d)$"
)

_exported: list[str] = []


@cache
def library_version() -> str:
    from importlib.metadata import version

    return version("genai-prices")


def path(settings: Settings, name: str) -> Path:
    return _path(settings.home, name)


@lru_cache(maxsize=16)
def _path(home: Path, name: str) -> Path:
    return home / "prices" / f"{name}.json"


def load(settings: Settings, name: str) -> tuple[Table, bool]:
    """Return a table, empty if missing or damaged, and whether it was saved under the installed library."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        saved = json.loads(path(settings, name).read_bytes())
        if saved["format"] == _FORMAT:
            return saved["table"], saved["library"] == library_version()
    return {}, False


def save(settings: Settings, name: str, table: Table) -> None:
    settings.make_home()
    target = path(settings, name)
    target.parent.mkdir(exist_ok=True)
    replace_text(target, json.dumps({"format": _FORMAT, "library": library_version(), "table": table}))


def export(settings: Settings, *address: str) -> str:
    try:
        return subprocess.run(
            own_process.command("routines.spend.prices.export", *address),
            env=own_process.environment(settings),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
            timeout=EXPORT_SECONDS,
        ).stdout
    except (OSError, subprocess.SubprocessError) as error:
        raise RoutinesError(
            "The price list can't be read.",
            Action("Install it again", shell="pip install --force-reinstall genai-prices"),
        ) from error


def installed(settings: Settings) -> Table:
    table, current = load(settings, INSTALLED)
    if not current:
        if not _exported:
            _exported.append(export(settings))
        table = json.loads(_exported[0])
        with contextlib.suppress(OSError):  # the file only saves time
            save(settings, INSTALLED, table)
    return table


def find_card(table: Table, provider: str, name: str) -> Card | None:
    """Find a model by its own name, a listed alias, or either with a date. A look-alike may cost far more."""
    cards, name = table.get(provider, []), name.lower()
    for candidate in (name, _DATED.sub("", name)):
        for card in cards:
            if candidate in card["names"]:
                return card
        for card in cards:
            if any(re.fullmatch(pattern, candidate) for pattern in card.get("patterns", ())):
                return card
    return None


def sheets(card: Card) -> list[Sheet]:
    return [
        Sheet(
            {name: [_rates(*tier) for tier in tiers] for name, tiers in sheet["services"].items()},
            date.fromisoformat(sheet.get("since", str(date.min))),
            time.fromisoformat(sheet.get("hour", str(time.min))),
            **{fee: Decimal(sheet[fee]) for fee in ("search", "request") if fee in sheet},
        )
        for sheet in card["sheets"]
    ]


def _rates(
    input: str, output: str, read: str | None, write: str | None, long: str | None, above: int
) -> Rates:
    reading, writing, keeping = (None if rate is None else Decimal(rate) for rate in (read, write, long))
    if writing is not None and writing < Decimal(input):  # a storage fee, on top of the token's price
        writing += Decimal(input)
    return Rates.filled(Decimal(input), Decimal(output), reading, writing, keeping, above)
