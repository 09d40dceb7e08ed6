"""Tells the price of a page's own product from those of others, which can take its place when it is gone."""

import re
from typing import Any

from routines.sources.errors import SourceError
from routines.sources.text import one_line

# A price's basis: the page's text, text after "sold out" or among other offers, selected text on a page that
# the shop marks as sold out, text before "sold out", or the shop's own statement.
SHOWN, DOUBTFUL, MARKED_GONE, SAID_GONE, _STATED = "shown", "doubtful", "marked gone", "said gone", "stated: "
ANOTHERS = "another product"  # the value of `hidden` on its part of the page
_CODES = {"€": "EUR", "euro": "EUR", "euros": "EUR", "£": "GBP", "dollars": "$", "rs": "₹", "円": "¥"}

_OTHERS = re.compile(
    r"\b(?:related|similar|recommend\w+|up-?sells?|cross-?sells?)\b|recently.viewed|bought.together"
    r"|also.(?:like|bought|viewed)|(?:may|might) like|ähnliche|kauften auch"
    r"|complete.(?:the|your).(?:set|look)|(?:pairs|goes).(?:well|great|with)|mini.?cart",
    re.IGNORECASE,
)
_FORMER_PRICES = ".old-price, .was-price, del .amount"  # Magento's and WooCommerce's
_BADGES = ".price__badge-sale, .price__badge-sold-out"  # Shopify's, which only a style sheet hides
_HEADINGS = ("h2", "h3", "h4", "h5", "h6")


def drop_other_products(root: Any) -> None:
    """Hide the parts that offer something else. The part with the page's title always stays."""
    own = {root, *root.iter("body", "main")}
    own |= {part for title in root.iter("h1") for part in title.iterancestors()}
    for node in root.iter("div", "section", "aside", "ul", "nav", "header", *_HEADINGS):
        if node.tag in _HEADINGS and _OTHERS.search((node.text_content() or "")[:60]):
            others = _section_of(node, own)
        else:
            names = " ".join(node.get(name, "") for name in ("class", "id", "aria-label")).replace("_", "-")
            others = [node] if node not in own and (_is_a_menu(node) or _OTHERS.search(names)) else []
        for each in others:
            each.set("hidden", ANOTHERS)
    for node in root.cssselect(f"{_FORMER_PRICES}, {_BADGES}"):
        node.set("hidden", "")


def _is_a_menu(node: Any) -> bool:
    """Say whether it is the site's own, which may hold the cart's sum or "Hide out of stock"."""
    return node.tag == "nav" or (node.tag == "header" and not list(node.iterancestors("main", "article")))


def _section_of(heading: Any, own: set[Any]) -> list[Any]:
    """Return a heading with what follows it, up to the next one of its rank or the page's own part."""
    part = [heading]
    for node in heading.itersiblings("*"):
        if node in own or (node.tag in ("h1", *_HEADINGS) and node.tag <= heading.tag):
            break
        part.append(node)
    return part


def name_words(name: str) -> set[str]:
    return set(re.findall(r"\w+", name[:500].lower()))


def stated_for(product: str) -> str:
    return _STATED + product[:200]


def is_anothers(basis: str, before: str | None, *, selected: bool) -> bool:
    """Say whether a price that now comes from `basis` may be another product's.

    A doubtful one counts only where the person has selected it, and it stood there at the last look too.
    """
    if basis == DOUBTFUL:
        return not (selected and before == DOUBTFUL)
    if before is None or basis == before:
        return False
    if basis.startswith(_STATED):
        now, then = (name_words(each.removeprefix(_STATED)) for each in (basis, before))
        return before.startswith(_STATED) and bool(now and then) and now.isdisjoint(then)
    return before.startswith(_STATED)


def refuse_other_currency(now: str, before: str) -> None:
    """Raise if the currency has changed. A sign such as $ may stand for any code but EUR and GBP."""
    pair = {_CODES.get(each.lower(), each) for each in (now, before)}
    comparable = len({each.isupper() for each in pair}) == 1 or pair & {"EUR", "GBP"}
    if now and before and len(pair) == 2 and comparable:
        raise SourceError(
            f"its price is now in {now}, where it was in {before}.",
            "Use an address that fixes the currency, or change `below` to an amount in the new one.",
        )


def price_gone(text: str) -> SourceError:
    return SourceError(
        f'there is no price clearly its own: "{one_line(text, 80)}" may be that of another.',
        "Look at the page. If that price is the one to watch, change `select` or `below`.",
    )
