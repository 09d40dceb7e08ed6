"""Compares a page with the version that was read before. Call it through `isolated`."""

import html
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from routines.sources.errors import SourceError
from routines.sources.fetched import Fetched
from routines.sources.formats.changes import changes
from routines.sources.formats.excerpt import Excerpt, Rules, excerpt
from routines.sources.formats.html import layout, parse, visible_parts
from routines.sources.formats.page_text import Blank, page_text, price_text
from routines.sources.formats.prices import has_doubled, is_below
from routines.sources.formats.products import DOUBTFUL, is_anothers, price_gone
from routines.sources.formats.timestamps import is_current, outline, upgraded
from routines.sources.text import cut, printable

KEPT_CHARACTERS = 200_000  # of the last version, to compare with: a short book
DIFF_CHARACTERS = 6_000  # twenty events may join one run
_ONCE_INLINE = "section search form fieldset legend details dialog summary center dl dt dd menu dir hr"


@dataclass(frozen=True, slots=True)
class Version:
    text: str
    outline: dict[str, Any]
    below: bool
    news: str | None
    """What is worth telling of it, if it has changed or its number has fallen under the threshold."""
    basis: str | None = None
    """Where its price comes from."""


def page_excerpt(fetched: Fetched, select: str | None, rules: Rules) -> Excerpt:
    text = page_text(fetched, select)
    if rules.before and not is_current(rules.before):
        former = rules.clean(_first_release_text(fetched, select))
        rules = replace(rules, before=upgraded(rules.before, former, rules.clean(text), rules.now))
    return excerpt(text, rules)


def price_excerpt(fetched: Fetched, select: str | None, threshold: Decimal, rules: Rules) -> Excerpt:
    """Show what a price watch reads and makes of it, so that a run by hand checks the watch."""
    first = next_version(fetched, select, threshold, rules, None)
    part = excerpt(first.text, rules)
    return replace(part, text=f"{part.text}\nThat is {'below' if first.below else 'not below'} {threshold}.")


def next_version(
    fetched: Fetched, select: str | None, threshold: Decimal | None, rules: Rules, last: Version | None
) -> Version:
    read = (page_text(fetched, select), "") if threshold is None else price_text(fetched, select)
    text, basis = map(rules.hide, read)
    if not (text.strip() or select) and last and last.text.strip():
        raise Blank("it is empty.", "Check its address.")
    before, compared = last and last.outline, text
    if before and not is_current(before) and threshold is None:
        compared = rules.hide(_first_release_text(fetched, select)) or text
        before = upgraded(before, compared, text, rules.now)
    summary = outline(text, rules.now, before)
    below = threshold is not None and is_below(text, threshold, last.text if last else "")
    if is_anothers(basis, last.basis if last else None, selected=bool(select)):
        if below:
            raise price_gone(text)
        if last and last.basis:
            return last
    news, told = None, False
    if last and last.below and threshold is not None:  # what was told may have been another's price
        told = not (last.basis == DOUBTFUL != basis or has_doubled(text, last.text, threshold))
    if threshold is None and last and summary != before:
        news = _diff(last.text, compared)
    elif below and not told:
        news = _diff(last.text, text) if last and last.text != text else cut(text, DIFF_CHARACTERS)
    return Version(text[:KEPT_CHARACTERS], summary, below, news, basis or None)


def _diff(old: str, new: str) -> str:
    text = changes(old, new[:KEPT_CHARACTERS])
    return cut(text, DIFF_CHARACTERS) or f"[The change is beyond the first {KEPT_CHARACTERS:,} characters.]"


def _first_release_text(fetched: Fetched, select: str | None) -> str:
    """Return the text as version 0.1 took it, to compare with a state that it stored."""
    kind, data, encoding = fetched.content_type.lower(), fetched.body, None
    try:
        if fetched.charset:
            data, encoding = data.decode(fetched.charset, errors="replace").encode(errors="replace"), "utf-8"
        if not select and ("text/plain" in kind or "json" in kind):
            return printable(data.decode("utf-8-sig"))
        if not re.search(rb"<meta[^>]+charset|^\xff\xfe|^\xfe\xff", data[:4096], re.IGNORECASE):
            encoding = "utf-8"
        return _first_release_layout(visible_parts(parse(data, encoding), select))
    except (SourceError, LookupError, ValueError):  # it could be read then, so it has changed
        return ""


def _first_release_layout(parts: list[Any]) -> str:
    """Lay text out as version 0.1 did, with fewer line breaks, and character references decoded twice."""
    for part in parts:
        for node in list(part.iter(*_ONCE_INLINE.split())):
            node.tag = "label"
        for node in part.xpath("descendant::*[ancestor::pre]"):
            node.text = node.text and re.sub(r"\s+", " ", node.text)
            for child in node:
                child.tail = child.tail and re.sub(r"\s+", " ", child.tail)
    return html.unescape(layout(parts))
