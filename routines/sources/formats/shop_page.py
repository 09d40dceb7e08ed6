"""What a price watch reads on a page: the text that holds the price, and what is known of it."""

from dataclasses import dataclass, replace

from routines.sources.errors import SourceError
from routines.sources.fetched import Fetched
from routines.sources.formats import products, variants
from routines.sources.formats.html import html_to_text, matches, parse_page
from routines.sources.formats.offers import JSON_LD, Offer, own_offers, tagged_offer
from routines.sources.formats.page_text import shown_text, text_of
from routines.sources.formats.prices import (
    NOT_ON_SALE,
    SOLD_OUT,
    currency_of,
    from_the_lowest,
    is_lowest,
    is_sold_out,
)
from routines.sources.formats.stock import is_marked_gone


@dataclass(frozen=True, slots=True)
class Price:
    text: str
    basis: str = products.SHOWN
    currency: str = ""
    of_a_variant: bool | None = None
    """Whether the shop states it for the variant that the address names, if it states any."""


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
    asked, best = variants.choices_in(address), offers[0] if offers else Offer()
    is_gone = is_marked_gone(root, best.tag) if best.gone is None else best.gone
    fit = variants.fit(best.variant, asked)
    is_named = fit > 0 and (variants.names_one(asked) or best.variant.get("#", "") == asked.get("#"))
    of_a_variant = is_named if offers and (best.tag is None or not select) else None
    if offers and (selected or not select):
        is_one_of_several = best.is_a_range or len({each.price for each in offers}) > 1
        if fit < 0 or (not fit and variants.names_one(asked) and is_one_of_several):
            raise variants.variant_gone()
        basis = products.stated_for(best.product)
        return Price(SOLD_OUT if is_gone else best.text, basis, best.currency, of_a_variant)
    if is_gone and not select:
        return Price(SOLD_OUT)
    text, basis = _shown(page, select)
    text = text if variants.names_one(asked) else from_the_lowest(text)
    if not (is_gone or is_named):  # a range starts at its cheapest variant, in stock or not
        is_gone = any(
            each.gone and each.price < best.price and is_lowest(text, each.price) for each in offers
        )
    if is_gone and basis != products.DOUBTFUL:
        basis = products.MARKED_GONE
    elif best.gone is False and basis == products.SAID_GONE:  # the words are about something else
        basis = products.SHOWN
    return Price(text, basis, of_a_variant=of_a_variant)


def _shown(page: str, select: str | None) -> tuple[str, str]:
    try:
        text = shown_text(page, select, labels=False, one_product=True)
    except SourceError:  # all that is selected may stand among the other offers
        return shown_text(page, select, labels=False), products.DOUBTFUL
    basis = products.SHOWN
    if NOT_ON_SALE.search(page):
        whole = html_to_text(page, labels=False, one_product=True) if select else text
        if NOT_ON_SALE.search(whole):
            basis = products.DOUBTFUL if is_sold_out(whole) else products.SAID_GONE
    return text.replace("~~~~", ""), basis  # what is left of a former price that was hidden
