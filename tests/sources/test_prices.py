import json
import random
from decimal import Decimal

import pytest

from routines.sources.base import SourceError
from routines.sources.formats.html import html_to_text
from routines.sources.formats.prices import is_below

PRICES = {
    "1299.50": "$1,299.50|1.299,50 €|1\u202f299,50 zł|CHF 1’299.50|$1,299<sup>50</sup>|1 299€50|R$ 1.299,50"
    "|1.299<sup>,50</sup> €|$1,299⁵⁰|1299:50 kr|<span>$</span><span>1,299</span><span>50</span>",
    "1299": "1.299,- €|1.299 €|€1,299|1,299円（税込）|￥１，２９９|Rs. 1,299|Rs.1,299/-"
    "|1 299 Kč|1.299 kr.|1 299:-"
    "|R$ 1.299|CHF 1'299.–|1.299 TL|R1,299|1299|AED 1,299 (USD 354)|-20% 1.299 €"
    "|2 for $1,299|1,299元|١٢٩٩ ر.س",
    "129990": "$129.990|₩129,990|129,990원|Rp 129.990|Rp129.990|₹1,29,990|129.990₫|129 990 ₽|129.990 Ft",
    "49.99": "49€99|49<sup>€99</sup>|49<sup>€</sup>99|49,99€|<s>$10</s> $49.99"
    "|<b class='line-through'>$10</b> $49.99|US$49.99/month|Kettle - $49.99|$49.99 $0.00",
    "1200000": "$1.2M|£1,200k|120万円|1,2 Mio. €|₹12 lakh|$<span>1</span>,<span>200</span>,<span>000</span>",
    "19.95": "$19<small>95</small>|<div>19</div><div class='price-cents'>95</div><div>€</div>|TOP 10 $19.95",
    "0.75": "$.75|0,75 €|£0.750|75¢|75 ¢ each|75p|Now 75p <s>£1</s>|1080p cable, 75p|$0.75¢|75 cents",
    "39800": "3万9800円|3万9,800円|3만 9800원",
    "1.399": "139.9p|139.9¢/L",
    "3.459": "$3.459|3,459 €|KWD 3.459|3.459",
    "-4.5": "−4,5 °C|-$4.50|$-4.50",
    "0": "0 left",
}


@pytest.mark.parametrize(
    ("written", "value"), [(each, value) for value, forms in PRICES.items() for each in forms.split("|")]
)
def test_a_price_reads_the_same_however_it_is_written(written, value):
    text, value = html_to_text(written), Decimal(value)
    assert is_below(text, value + Decimal("0.001")) and not is_below(text, value)


@pytest.mark.parametrize("written", ["$0.00", "0,00 €", "0.00", "R$ 2.879", "$129.990", "1,980円", "$1,299"])
def test_no_price_and_thousands_are_not_under_a_small_limit(written):
    assert not is_below(written, Decimal(40))


@pytest.mark.parametrize("written", ["List price $50, shipping $5", "2.500", "Sold out"])
def test_what_could_be_either_is_an_error_with_a_fix(written):
    with pytest.raises(SourceError) as caught:
        is_below(written, Decimal(40))
    assert caught.value.actions


def json_ld(*offers):
    data = {"@graph": [{"@type": "WebSite"}, {"@type": "Product", "offers": offers}]}
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


SOLD = {"price": 5, "availability": "https://schema.org/OutOfStock"}


@pytest.mark.parametrize(
    ("markup", "select"),
    [
        ('<meta itemprop="price" content="{}">'.format, "meta[itemprop=price]"),
        ('<span itemprop="price" content="{}"></span>'.format, "[itemprop=price]"),
        ('<meta property="product:price:amount" content="{}">'.format, None),
        (lambda price: json_ld(SOLD, {"price": str(price)}, {"price": 99}), None),
        (
            lambda price: json_ld({"priceSpecification": {"price": price}}),
            "script[type='application/ld+json']",
        ),
    ],
)
async def test_the_price_that_a_shop_states_for_programs_is_watched(watch, site, markup, select):
    poll, fired = watch(kind="page", target=f"{site.url}/p", select=select, below=40), []
    for price in (45.5, 39.9):
        site.pages["/p"] = f"{markup(price)}<p>Kettle</p><p>Postage $4, free from $50</p>"
        fired.append([event.text[-10:] for event in await poll()])
    assert fired[0] == [] and "+39.9" in fired[1][0]


def test_any_jumble_of_digits_is_judged_or_refused():
    chance = random.Random(1)
    pieces = [*"0159.,.,'’ ^€$-:%~\n٣²", "000", "99", "kr", "KWD", "~~"]
    for _ in range(5000):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 12)))
        try:
            assert is_below(text, Decimal(40)) in (True, False)
        except SourceError as error:
            assert error.actions
