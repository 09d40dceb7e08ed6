"""The price that a shop's page states for programs: in JSON-LD, a meta tag or microdata."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any
from urllib.parse import parse_qsl

from routines.sources.formats import variants
from routines.sources.formats.products import name_words
from routines.sources.formats.stock import GONE

JSON_LD = 'script[type*="ld+json"]'
_TAGS = (
    'meta[property="product:sale_price:amount"]',
    'meta[property="product:price:amount"], meta[property="og:price:amount"]',
    "[itemprop=price][content]",
)
_CURRENCY_TAGS = 'meta[property$="price:currency"], [itemprop=priceCurrency][content]'
_HOLDERS = ("@graph", "mainEntity", "hasVariant", "offers", "priceSpecification")
_FORMER = re.compile("ListPrice|Strikethrough|MSRP")
_USED = re.compile("Used|Refurbished|Damaged")


@dataclass(frozen=True, slots=True)
class Offer:
    price: Decimal = Decimal(0)
    currency: str = ""
    product: str = ""
    used: bool = False
    gone: bool | None = None
    """It is `None` where the offer says nothing of stock."""
    variant: variants.Choices = field(default_factory=dict)
    is_a_range: bool = False
    tag: Any = None

    @property
    def text(self) -> str:
        amount = f"{self.price:.2f}" if self.price == round(self.price, 2) else f"{self.price:.6f}"
        return f"{amount} {self.currency}".strip()


def own_offers(root: Any, scripts: list[Any], address: str, currency: str) -> list[Offer]:
    """Return the offers of the page's own product, with the one to watch first.

    That is of the variant that the address names, in `currency` (or else the address's or the first named),
    new, in stock, and then the cheapest.
    """
    title = next((words for node in _titles(root) if (words := name_words(node.text_content()))), set())
    asked = variants.choices_in(address)
    found = [(number, offer) for number, script in enumerate(scripts) for offer in _in_json_ld(script.text)]

    def place(number: int, offer: Offer) -> tuple[Any, ...]:
        return -variants.fit(offer.variant, asked), _distance(offer.product, title), number

    if not found:
        return []
    nearest, first = min(found, key=lambda each: place(*each))
    own = [offer for number, offer in found if (number, offer.product) == (nearest, first.product)]
    if first.is_a_range or variants.names_one(asked):
        own = _variations(root, first) or own
    wanted = [currency, _code(dict(parse_qsl(address.partition("?")[2])).get("currency"))]
    named = [each.currency for each in own if each.currency]
    currency = next((each for each in (*wanted, *named) if each in named), "")
    own = [each for each in own if each.currency in ("", currency)]
    return sorted(own, key=lambda it: (-variants.fit(it.variant, asked), it.used, bool(it.gone), it.price))


def tagged_offer(root: Any) -> Offer | None:
    for selector in _TAGS:
        for node in root.cssselect(selector)[:1]:
            if price := _amount(node.get("content")):
                codes = [_code(each.get("content")) for each in root.cssselect(_CURRENCY_TAGS)]
                return Offer(price, codes[0] if codes else "", tag=node)
    return None


def _titles(root: Any) -> list[Any]:
    return [*root.iter("h1"), *root.iter("title")]


def _distance(product: str, title: set[str]) -> tuple[int, bool]:
    """Rank a product by the words of the page's title that its name lacks. The very title comes first."""
    name = name_words(product)
    return len(title - name), bool(title) and name != title


def _in_json_ld(script: str | None) -> list[Offer]:
    try:
        return list(_offers(json.loads(script or "", strict=False, parse_float=Decimal), Offer()))
    except (ValueError, RecursionError):
        return []


def _offers(data: Any, outer: Offer) -> Iterator[Offer]:
    if isinstance(data, list):
        for item in data:
            yield from _offers(item, outer)
    elif isinstance(data, dict) and not _FORMER.search(str(data.get("priceType"))):
        stock, addresses = data.get("availability"), (str(data.get(key, "")) for key in ("@id", "url"))
        offer = Offer(
            currency=_code(data.get("priceCurrency")) or outer.currency,
            product=outer.product
            or (str(data.get("name", "")) if "Product" in str(data.get("@type")) else ""),
            used=outer.used or bool(_USED.search(str(data.get("itemCondition")))),
            gone=outer.gone or (bool(GONE.search(str(stock))) if stock else outer.gone),
            variant=_merged(outer.variant, *map(variants.choices_in, addresses)),
        )
        if (price := _amount(data.get("price", data.get("lowPrice")))) or (offer.gone and price is not None):
            yield replace(offer, price=price, is_a_range=_amount(data.get("highPrice")) not in (None, price))
        else:
            yield from _offers([data[key] for key in _HOLDERS if key in data], offer)


def _merged(outer: variants.Choices, *own: variants.Choices) -> variants.Choices:
    """Add an offer's choices to its product's. Its own fragment is mostly just "#offer"."""
    merged = outer | {name: value for each in own for name, value in each.items()}
    return merged | ({"#": outer["#"]} if "#" in outer and "offer" in merged["#"] else {})


def _variations(root: Any, product: Offer) -> list[Offer]:
    """Return WooCommerce's variants, which its form has, and its JSON-LD only as a range."""
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        listed = root.cssselect("[data-product_variations]")[0].get("data-product_variations")
        return [
            Offer(
                price,
                product.currency,
                product.product,
                gone=not each["is_in_stock"],
                variant=variants.choices(each["attributes"].items()),
            )
            for each in json.loads(listed, parse_float=Decimal)
            if (price := _amount(each["display_price"]))
        ]
    return []


def _code(currency: object) -> str:
    return code if re.fullmatch("[A-Z]{3}", code := str(currency or "").strip().upper()) else ""


def _amount(stated: object) -> Decimal | None:
    from price_parser import Price

    # The standard asks for a plain number, but shops also write it as they show it.
    return stated if isinstance(stated, Decimal) else Price.fromstring(str(stated)[:40]).amount
