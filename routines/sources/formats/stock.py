"""Whether a shop's tags or classes mark the page's own product as sold out."""

import re
from typing import Any

from routines.sources.formats.html import is_hidden
from routines.sources.formats.products import ANOTHERS, drop_other_products

GONE = re.compile(r"out.?of.?stock|sold.?out|discontinued|unavailable|^oos$", re.IGNORECASE)
_BESIDE = "ancestor::*[@itemscope][1]//*[@itemprop='availability']"
_META = 'meta[property="product:availability"], meta[property="og:availability"]'
_MAGENTO, _WOOCOMMERCE = ".stock.available, .stock.unavailable", ".stock.in-stock, .stock.out-of-stock"
_IN_A_CARD = f"ancestor::*[@hidden='{ANOTHERS}' or ((self::li or self::tr) and not(.//h1))]"
_UNDER_ANOTHER_HEADING = "preceding::*[self::h1 or self::h2 or self::h3][1][not(self::h1) and preceding::h1]"
_TITLED_PRODUCT = "//h1/ancestor::*[contains(@itemtype, '/Product')]"


def is_marked_gone(root: Any, price: Any = None) -> bool:
    """Say whether all marks of the most exact kind agree. It hides the other products in `root`."""
    drop_other_products(root)
    beside = [] if price is None else price.xpath(_BESIDE)
    product = [*root.xpath(_TITLED_PRODUCT), root][0]
    tags = beside or root.cssselect(_META) or _own(product.cssselect("[itemprop=availability]"))
    said = [tag.get("href") or tag.get("content") or tag.text_content() for tag in tags]
    said = said or _shown_classes(root)
    return bool(said) and all(map(GONE.search, said))


def _shown_classes(root: Any) -> list[str]:
    marks = _own(root.cssselect(f"{_MAGENTO}, {_WOOCOMMERCE}"))
    return [each.get("class") for each in marks if not any(map(is_hidden, (each, *each.iterancestors())))]


def _own(marks: list[Any]) -> list[Any]:
    return [mark for mark in marks if not mark.xpath(f"{_IN_A_CARD} | {_UNDER_ANOTHER_HEADING}")]
