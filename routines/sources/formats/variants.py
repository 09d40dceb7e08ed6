"""Which variant of a product an address names, such as `?variant=2` or `#large`."""

import re
from urllib.parse import parse_qsl

from routines.sources.errors import SourceError

Choices = dict[str, str]
"""An address's parameters, with its fragment as `#`."""
_NO_CHOICE = re.compile(r"utm_|ref|source|src|campaign|.*clid|currency|country|lang|locale", re.IGNORECASE)
_A_PROPERTY = re.compile(r"size|colou?r|sku|style", re.IGNORECASE)
_NAMES_ONE = re.compile(r"variant(?:_?id)?$|attribute_", re.IGNORECASE)


def choices_in(address: str) -> Choices:
    rest, _, fragment = address.partition("#")
    return choices([*parse_qsl(rest.partition("?")[2]), ("#", fragment)])


def choices(pairs: list[tuple[str, str]]) -> Choices:
    return {name.lower(): value.lower() for name, value in pairs if value and not _NO_CHOICE.match(name)}


def names_one(asked: Choices) -> bool:
    return any(map(_NAMES_ONE.match, asked))


def fit(offered: Choices, asked: Choices) -> int:
    """Count the choices that an offer shares with the address, or give -1 if it is of another variant."""
    same = {name: offered[name] == asked[name] for name in offered.keys() & asked.keys()}
    differs = any(_NAMES_ONE.match(name) or _A_PROPERTY.match(name) for name in same if not same[name])
    return -1 if differs else sum(same.values())


def variant_gone() -> SourceError:
    return SourceError(
        "it states no price for the variant that the address names.",
        "Look at the page. If the variant has gone for good, change the address. "
        "If its price is shown, name that with `select`.",
    )
