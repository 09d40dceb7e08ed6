"""Compares a page with the version that was read before. Call it through `isolated`."""

import html
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from routines.sources.errors import SourceError
from routines.sources.fetched import Fetched
from routines.sources.formats import products
from routines.sources.formats.changes import changes
from routines.sources.formats.excerpt import Excerpt, Rules, excerpt
from routines.sources.formats.html import layout, parse, visible_parts
from routines.sources.formats.page_text import Blank, page_text
from routines.sources.formats.prices import SOLD_OUT, has_doubled, is_below
from routines.sources.formats.shop_page import read_price
from routines.sources.formats.timestamps import is_current, outline, upgraded
from routines.sources.formats.variants import variant_gone
from routines.sources.text import cut, printable

KEPT_CHARACTERS = 200_000  # of the last version, to compare with: a short book
DIFF_CHARACTERS = 6_000  # twenty events may join one run
_OF_STOCK: dict[str | None, str] = {
    products.MARKED_GONE: "\nThe shop marks it as sold out.",
    products.SAID_GONE: "\nThe page says that it, or something beside it, is not to be had.",
}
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
    currency: str = ""
    of_a_variant: bool = False


def page_excerpt(fetched: Fetched, select: str | None, rules: Rules) -> Excerpt:
    text = page_text(fetched, select)
    if rules.before and not is_current(rules.before):
        former = rules.clean(_first_release_text(fetched, select))
        rules = replace(rules, before=upgraded(rules.before, former, rules.clean(text), rules.now))
    return excerpt(text, rules)


def price_excerpt(
    fetched: Fetched, select: str | None, threshold: Decimal, rules: Rules, last: Version | None
) -> Excerpt:
    """Show what a price watch reads and makes of it, so that a run by hand checks the watch."""
    first = _next_price(fetched, select, threshold, rules, last)
    if first is last:  # a look would pass over it
        first = _next_price(fetched, select, threshold, rules, None)
    part = excerpt(first.text, rules)
    verdict = f"That is {'below' if first.below else 'not below'} {threshold}."
    if first.text == SOLD_OUT:
        verdict = f"You are told when it is back at a price below {threshold}."
    return replace(part, text=f"{part.text}\n{verdict}{_OF_STOCK.get(first.basis, '')}")


def next_version(
    fetched: Fetched, select: str | None, threshold: Decimal | None, rules: Rules, last: Version | None
) -> Version:
    if threshold is not None:
        return _next_price(fetched, select, threshold, rules, last)
    text = _not_emptied(rules.hide(page_text(fetched, select)), select, last)
    before, compared = last and last.outline, text
    if before and not is_current(before):
        compared = rules.hide(_first_release_text(fetched, select)) or text
        before = upgraded(before, compared, text, rules.now)
    summary = outline(text, rules.now, before)
    news = _diff(last.text, compared) if last and summary != before else None
    return Version(text[:KEPT_CHARACTERS], summary, False, news)


def _next_price(
    fetched: Fetched, select: str | None, threshold: Decimal, rules: Rules, last: Version | None
) -> Version:
    before = last or Version("", {}, False, None)
    price = read_price(fetched, select, before.currency)
    text, basis = _not_emptied(rules.hide(price.text), select, last), rules.hide(price.basis)
    below = is_below(text, threshold, before.text)
    if products.is_anothers(basis, before.basis, selected=bool(select)):
        if below:
            raise products.price_gone(text)
        if before.basis and text != SOLD_OUT:
            return before
        basis = before.basis or basis
    if text != SOLD_OUT:
        products.refuse_other_currency(price.currency, before.currency)
        if before.of_a_variant and price.of_a_variant is False:
            raise variant_gone()
    # What was told may have been another's price, or one at which it couldn't be bought.
    was_unsure = before.basis in (products.DOUBTFUL, *_OF_STOCK) and basis != before.basis
    news = None
    if below and (not before.below or was_unsure or has_doubled(text, before.text, threshold)):
        news = _diff(before.text, text) if last and before.text != text else cut(text, DIFF_CHARACTERS)
        news += _OF_STOCK.get(
            basis, "\nIt is no longer marked as sold out." if before.basis in _OF_STOCK else ""
        )
    summary = outline(text, rules.now, last and last.outline)
    currency = before.currency or ("" if basis == products.DOUBTFUL else price.currency)
    of_a_variant = before.of_a_variant or bool(price.of_a_variant)
    return Version(text[:KEPT_CHARACTERS], summary, below, news, basis, currency, of_a_variant)


def _not_emptied(text: str, select: str | None, last: Version | None) -> str:
    if not (text.strip() or select) and last and last.text.strip():
        raise Blank("it is empty.", "Check its address.")
    return text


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
