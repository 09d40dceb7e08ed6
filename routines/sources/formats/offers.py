"""The price that a shop's page states for programs: in JSON-LD, a meta tag or microdata."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from routines.sources.formats.html import matches, parse_page

_JSON_LD = 'script[type*="ld+json"]'
_TAGS = (
    'meta[property="product:sale_price:amount"]',
    'meta[property="product:price:amount"], meta[property="og:price:amount"]',
    "[itemprop=price][content]",
)
_HOLDERS = ("@graph", "mainEntity", "hasVariant", "offers", "priceSpecification")
_GONE = re.compile("OutOfStock|SoldOut|Discontinued")
_FORMER = re.compile("ListPrice|Strikethrough|MSRP")


def stated_price(html: str, select: str | None) -> tuple[str, str] | None:
    """Return the lowest price on offer and its product's name. A `select` must name JSON-LD."""
    root = parse_page(html)
    scripts = root.cssselect(_JSON_LD)
    if select:
        scripts = [node for node in matches(root, select) if node in scripts]
    for script in scripts:
        try:
            offers = list(_offers(json.loads(script.text or "", strict=False, parse_float=Decimal)))
        except (ValueError, RecursionError):
            continue
        if offers:
            gone, price, product = min(offers)
            return _price_text(Decimal(0) if gone else price), product
    for selector in () if select else _TAGS:
        for node in root.cssselect(selector)[:1]:
            if stated := _amount(node.get("content")):
                return _price_text(stated), ""
    return None


def _offers(data: Any, gone: bool = False, product: str = "") -> Iterator[tuple[bool, Decimal, str]]:
    if isinstance(data, list):
        for item in data:
            yield from _offers(item, gone, product)
    elif isinstance(data, dict) and not _FORMER.search(str(data.get("priceType"))):
        gone = gone or bool(_GONE.search(str(data.get("availability"))))
        product = product or (str(data.get("name", "")) if "Product" in str(data.get("@type")) else "")
        if (price := _amount(data.get("price", data.get("lowPrice")))) or (gone and price is not None):
            yield gone, price, product
        else:
            yield from _offers([data[key] for key in _HOLDERS if key in data], gone, product)


def _amount(stated: object) -> Decimal | None:
    from price_parser import Price

    # The standard asks for a plain number, but shops also write it as they show it.
    return stated if isinstance(stated, Decimal) else Price.fromstring(str(stated)[:40]).amount


def _price_text(price: Decimal) -> str:
    return f"{price:.2f}" if price == round(price, 2) else f"{price:.6f}"
