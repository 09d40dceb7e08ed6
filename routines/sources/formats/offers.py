"""The price that a shop's page states for programs: in JSON-LD, a meta tag or microdata."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from routines.sources.formats.html import matches, parse_page
from routines.sources.formats.products import name_words

_JSON_LD = 'script[type*="ld+json"]'
_TAGS = (
    'meta[property="product:sale_price:amount"]',
    'meta[property="product:price:amount"], meta[property="og:price:amount"]',
    "[itemprop=price][content]",
)
_HOLDERS = ("@graph", "mainEntity", "hasVariant", "offers", "priceSpecification")
_STOCK_TAGS = 'meta[property="product:availability"], meta[property="og:availability"]'
_STOCK_BESIDE = "ancestor::*[@itemscope][1]//*[@itemprop='availability']"
_GONE = re.compile(r"out.?of.?stock|sold.?out|discontinued|^oos$", re.IGNORECASE)
_FORMER = re.compile("ListPrice|Strikethrough|MSRP")
_USED = re.compile("Used|Refurbished|Damaged")


class _Offer(NamedTuple):
    """The least of a product's offers is the one to watch."""

    used: bool = False
    gone: bool = False
    price: Decimal = Decimal(0)
    product: str = ""
    variant: str = ""
    """The query of its own address."""
    currency: str = ""


def stated_price(html: str, select: str | None, address: str) -> tuple[str, str] | None:
    """Return the lowest price of the page's own product, and its name. A `select` must name JSON-LD.

    A variant that the page's address names comes before the others.
    """
    root = parse_page(html)
    scripts = root.cssselect(_JSON_LD)
    if select:
        scripts = [node for node in matches(root, select) if node in scripts]
    title = next((words for node in _titles(root) if (words := name_words(node.text_content()))), set())
    asked = set(_query(address).split("&")) - {""}
    ranked = [
        (not asked.issuperset(offer.variant.split("&")), _distance(offer.product, title), number, offer)
        for number, script in enumerate(scripts)
        for offer in _offers_in(script.text or "")
    ]
    if ranked:
        best = min(ranked)[-1]
        return _price_text(Decimal(0) if best.gone else best.price), best.product
    for selector in () if select else _TAGS:
        for node in root.cssselect(selector)[:1]:
            if stated := _amount(node.get("content")):
                return _price_text(Decimal(0) if _is_tagged_gone(root, node) else stated), ""
    return None


def _is_tagged_gone(root: Any, price: Any) -> bool:
    tags = price.xpath(_STOCK_BESIDE) or root.cssselect(_STOCK_TAGS)
    return bool(tags) and all(_GONE.search(tag.get("href") or tag.get("content", "")) for tag in tags)


def _query(address: str) -> str:
    return address.partition("?")[2].partition("#")[0]


def _titles(root: Any) -> list[Any]:
    return [*root.iter("h1"), *root.iter("title")]


def _distance(product: str, title: set[str]) -> tuple[int, bool]:
    """Rank a product by the words of the page's title that its name lacks. The very title comes first."""
    name = name_words(product)
    return len(title - name), bool(title) and name != title


def _offers_in(script: str) -> list[_Offer]:
    """Return a script's offers, each product's in the first currency that it names."""
    try:
        offers = list(_offers(json.loads(script, strict=False, parse_float=Decimal), _Offer()))
    except (ValueError, RecursionError):
        return []
    first = {each.product: each.currency for each in reversed(offers) if each.currency}
    return [each for each in offers if each.currency in ("", first.get(each.product))]


def _offers(data: Any, outer: _Offer) -> Iterator[_Offer]:
    if isinstance(data, list):
        for item in data:
            yield from _offers(item, outer)
    elif isinstance(data, dict) and not _FORMER.search(str(data.get("priceType"))):
        offer = _Offer(
            used=outer.used or bool(_USED.search(str(data.get("itemCondition")))),
            gone=outer.gone or bool(_GONE.search(str(data.get("availability")))),
            product=outer.product
            or (str(data.get("name", "")) if "Product" in str(data.get("@type")) else ""),
            variant=_query(str(data.get("url", ""))) or _query(str(data.get("@id", ""))) or outer.variant,
            currency=str(data.get("priceCurrency") or outer.currency).upper(),
        )
        if (price := _amount(data.get("price", data.get("lowPrice")))) or (offer.gone and price is not None):
            yield offer._replace(price=price)
        else:
            yield from _offers([data[key] for key in _HOLDERS if key in data], offer)


def _amount(stated: object) -> Decimal | None:
    from price_parser import Price

    # The standard asks for a plain number, but shops also write it as they show it.
    return stated if isinstance(stated, Decimal) else Price.fromstring(str(stated)[:40]).amount


def _price_text(price: Decimal) -> str:
    return f"{price:.2f}" if price == round(price, 2) else f"{price:.6f}"
