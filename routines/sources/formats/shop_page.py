"""What a price watch reads on a page: the text that holds the price, and what is known of it."""

from dataclasses import dataclass, replace
from typing import Any

from routines.sources.errors import SourceError
from routines.sources.fetched import Fetched
from routines.sources.formats import products, variants
from routines.sources.formats.html import html_to_text, matches, parse_page
from routines.sources.formats.offers import JSON_LD, Offer, own_offers, tagged_offer
from routines.sources.formats.page_text import shown_text, text_of
from routines.sources.formats.prices import NOT_ON_SALE, SOLD_OUT, currency_of, is_sold_out
from routines.sources.formats.stock import is_marked_gone


@dataclass(frozen=True, slots=True)
class Price:
    text: str
    basis: str = products.SHOWN
    currency: str = ""
    of_a_variant: bool = False
    """The shop states it for the variant that the address names."""


def read_price(fetched: Fetched, select: str | None, currency: str = "") -> Price:
    """Read a page's price, in `currency` if it has a choice. The shop's own statement is best."""
    found = text_of(fetched, select, lambda page: _in_html(page, select, fetched.address, currency))
    price = Price(found) if isinstance(found, str) else found
    return replace(price, currency=price.currency or currency_of(price.text))


def _in_html(page: str, select: str | None, address: str, currency: str) -> Price:
    root = parse_page(page)
    scripts = root.cssselect(JSON_LD)
    selected = [node for node in matches(root, select) if node in scripts] if select else []
    offers = own_offers(root, selected or scripts, address, currency)
    if not offers and (tagged := tagged_offer(root)):
        offers = [tagged]
    products.drop_other_products(root)
    if offers and (selected or not select):
        return _stated(offers, root, variants.choices_in(address))
    is_gone = _is_gone(offers[0] if offers else Offer(), root)
    if is_gone and not select:
        return Price(SOLD_OUT)
    try:
        text = shown_text(page, select, labels=False, one_product=True)
    except SourceError:  # all that is selected may stand among the other offers
        return Price(shown_text(page, select, labels=False), products.DOUBTFUL)
    if NOT_ON_SALE.search(page) and is_sold_out(html_to_text(page, labels=False, one_product=True)):
        return Price(text, products.DOUBTFUL)
    return Price(text, products.MARKED_GONE if is_gone else products.SHOWN)


def _stated(offers: list[Offer], root: Any, asked: variants.Choices) -> Price:
    best = offers[0]
    fit, prices_differ = variants.fit(best.variant, asked), len({each.price for each in offers}) > 1
    if fit < 0 or (not fit and variants.names_one(asked) and (prices_differ or best.is_a_range)):
        raise variants.variant_gone()
    text = SOLD_OUT if _is_gone(best, root) else best.text
    of_a_variant = fit > 0 and (variants.names_one(asked) or best.variant.get("#", "") == asked.get("#"))
    return Price(text, products.stated_for(best.product), best.currency, of_a_variant)


def _is_gone(offer: Offer, root: Any) -> bool:
    return is_marked_gone(root, offer.tag) if offer.gone is None else offer.gone
