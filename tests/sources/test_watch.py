import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from routines.sources.base import SourceError
from routines.sources.formats.html import html_to_text
from routines.sources.formats.prices import is_below
from tests.support.site import Page

START = datetime(2027, 1, 4, 8, 0, tzinfo=UTC)


async def test_each_change_of_a_page_is_one_event_and_its_clock_is_none(watch, site):
    poll, events = watch(kind="page", target=f"{site.url}/p"), []
    for step, price in enumerate([49, 49, 49, 39, 49, 39, 39]):
        now = START + timedelta(hours=13 * step)
        site.pages["/p"] = f"<p>${price}.99<p>Free on 5 Jan<p>{now:%A, %d %B %Y %H:%M}, {step} minutes ago"
        events += await poll(now)
    assert len({event.key for event in events}) == len(events) == 3
    assert "-$49.99\n+$39.99" in events[0].text


async def test_below_fires_once_for_each_crossing(watch, site):
    poll, fired = watch(kind="page", target=f"{site.url}/p", select="b", below=40), []
    for price in (39, 38, 45, 39):
        site.pages["/p"] = f"<b><s>$10</s> ${price}<sup>99</sup></b> and $1"
        fired.append(len(await poll()))
    assert fired == [1, 0, 0, 1]
    site.pages["/p"] = "Gone"
    with pytest.raises(SourceError, match="matches"):
        await poll()


@pytest.mark.parametrize("price", ["$1,299.50", "1.299,50 €", "1 299,50", "$1,299<sup>50</sup>"])
def test_a_price_reads_the_same_however_it_is_written(price):
    text = html_to_text(price)
    assert is_below(text, Decimal("1299.51")) and not is_below(text, Decimal("1299.50"))


async def test_a_feed_fires_for_new_items_and_asks_conditionally(watch, site):
    poll = watch(kind="feed", target=f"{site.url}/f")
    site.pages["/f"] = Page('{"items": [{"id": 1, "title": "Old"}]}', headers={"etag": "a"})
    assert await poll() == []
    site.pages["/f"] = Page("", 304)
    assert await poll() == [] and site.visits[-1].headers["if-none-match"] == "a"
    site.pages["/f"] = '{"items": [{"id": 2, "title": "New"}, {"id": 1, "title": "Old"}]}'
    assert [event.text for event in await poll()] == ["- New"]


async def test_no_meeting_is_lost_between_looks(watch, tmp_path):
    event = "BEGIN:VEVENT\nSUMMARY:Talk\nDTSTART:20270104T090000Z\nRRULE:FREQ=DAILY\nEND:VEVENT"
    (tmp_path / "c.ics").write_text(f"BEGIN:VCALENDAR\n{event}\nEND:VCALENDAR")
    poll = watch(kind="calendar", target="c.ics", before=timedelta(minutes=15))
    fired = [len(await poll(START + timedelta(minutes=n))) for n in (0, 44, 45, 50, 70, 1600)]
    assert fired == [0, 0, 1, 0, 0, 1]


async def test_a_folder_fires_once_it_has_settled(watch, tmp_path):
    (tmp_path / "in").mkdir()
    poll = watch(kind="folder", target="in")
    assert await poll() == []
    (tmp_path / "in" / "a.txt").write_text("Invoice")
    now = datetime.fromtimestamp((tmp_path / "in" / "a.txt").stat().st_mtime, UTC)
    early, settled, later = [await poll(now + timedelta(seconds=n)) for n in (5, 11, 30)]
    assert early == later == [] and settled[0].text.endswith("a.txt\nInvoice")


@pytest.mark.parametrize(
    "gone",
    [
        "Down for maintenance. We will be back in 15 minutes.",
        "Ausverkauft. Wieder da in 2 Wochen",
        "Free shipping over $35<p>Kettle 1.7 L",
    ],
)
@pytest.mark.parametrize("priced", ["$59.00", '<meta property="product:price:amount" content="59">'])
async def test_no_other_number_stands_in_for_a_price_that_has_gone(watch, site, priced, gone):
    poll = watch(kind="page", target=f"{site.url}/p", below=40)
    site.pages["/p"] = f"<p>{priced}"
    assert await poll() == []
    site.pages["/p"] = f"<p>{gone}"
    with pytest.raises(SourceError, match="no price"):
        await poll()
    site.pages["/p"] = f"<p>Free shipping over $50<p>Kettle 1.7 L<p>{priced.replace('59', '29')}"
    assert len(await poll()) == 1


def shown(price):
    return f"<h1>Kettle</h1><p class=price>${price}</p>"


def stated(price, name="Steel kettle"):
    product = {"@type": "Product", "name": name, "offers": {"name": "Offer", "price": price}}
    return f'<script type="application/ld+json">{json.dumps(product)}</script><h1>Kettle</h1>'


OTHER = "<div>Descaler <span class=price>$6.99</span></div>"


@pytest.mark.parametrize(
    ("priced", "select", "gone"),
    [
        *(
            (priced, select, f"<h1>Kettle</h1>{gone}")
            for priced, select in ((shown, None), (shown, ".price"), (stated, None))
            for gone in (
                f"<p>Sold out</p>{OTHER}",
                f"<aside><h2>You may also like</h2>{OTHER}</aside>",
                f"<section class='related_products'>{OTHER}</section>",
            )
        ),
        (stated, None, f"<h1>Kettle</h1>{OTHER}"),
        (stated, None, stated(6.99, "Descaler")),
    ],
)
async def test_another_products_price_is_no_drop_and_hides_none(watch, site, priced, select, gone):
    poll = watch(kind="page", target=f"{site.url}/p", select=select, below=40)
    site.pages["/p"] = priced(49.99)
    assert await poll() == []
    site.pages["/p"] = gone
    with pytest.raises(SourceError):
        await poll()
    site.pages["/p"] = priced(35.25)
    assert "35.25" in (await poll())[0].text and await poll() == []


@pytest.mark.parametrize(
    ("select", "before", "after"),
    [
        (None, f"{shown(49)}<h2>Related</h2>{OTHER}", f"{shown(35)}<h2>Related</h2>{OTHER}"),
        (".price", shown(49), f"{shown(35)}<p>Red: sold out"),
        (".price", f"<nav>Hide out of stock</nav>{shown(49)}", f"<nav>Hide out of stock</nav>{shown(35)}"),
        ("b", "<div class=related><b>$49</b></div>", "<div class=related><b>$35</b></div>"),
        (None, f"<div class=has-related>{shown(49)}</div>", f"<div class=has-related>{shown(35)}</div>"),
        (None, stated(49), stated(35, "Kettle, 2027 model")),
        (None, shown(49), stated(35)),
        (None, "<p>Rs. 45", "<p>₹35"),
        (None, "<p>Save $5 - $45.00", "<p>Save $15 - $35.00"),
        (None, "<nav>Cart $0.00</nav><p>49,00 €", "<nav>Cart $0.00</nav><p>35,00 €"),
        (None, "<p>Sold out</p>Bundle $59", shown(35)),
        (None, "<p>Loppuunmyyty</p>Mug $6.99", shown(35)),
        (".price", shown(49), f"<div class=old-price>{shown(49)}</div>{shown(35)}"),
        (".amount", "<b class=amount>$49</b>", "<del><b class=amount>$49</b></del><b class=amount>$35</b>"),
        (None, f"<nav>Hide out of stock, cart $12</nav>{shown(49)}", f"<nav>Out of stock</nav>{shown(35)}"),
        (".price", f"<p>Red: sold out</p>{shown(49)}", f"<p>Red: sold out</p>{shown(35)}"),
        *(
            (None, both.format(49), both.format(35))
            for both in (
                "<p>Was $80</p><p>Now ${}</p>",
                "<p>List Price: $80.00<br>Price: ${}.00<br>You save: $31.00",
                "<p>£{} (RRP £80)",
                "<p>${}.00 – $60.00",
                "<p>{},00&nbsp;€ - 60,00&nbsp;€",
                "<span>$80.00 MSRP</span> <span>${}.00</span>",
                "<p>$80.00 MSRP<p>Now ${}",
                "<p>Reg. $80<p>Special price ${}",
                "<header>Cart $12.50</header><div class=minicart>$12.50</div><h1>Kettle</h1>${}",
                "<p>UVP 80,00 € nur {},00 €",
                "<p>MSRP: USD 80 Our price: USD {}",
            )
        ),
    ],
)
async def test_a_real_drop_is_told_whatever_stands_beside_it(watch, site, select, before, after):
    poll = watch(kind="page", target=f"{site.url}/p", select=select, below=40)
    site.pages["/p"] = before
    await poll()
    site.pages["/p"] = after
    assert "35" in (await poll())[0].text


def beside_a_used_one(price):
    offers = [{"price": 25, "itemCondition": "https://schema.org/UsedCondition"}, {"price": price}]
    return f'<script type="application/ld+json">{json.dumps({"offers": offers})}</script>'


def in_two_currencies(price):
    offers = [{"price": price, "priceCurrency": "USD"}, {"price": 29, "priceCurrency": "GBP"}]
    return f'<script type="application/ld+json">{json.dumps({"offers": offers})}</script>'


@pytest.mark.parametrize(
    "page",
    [
        beside_a_used_one,
        in_two_currencies,
        lambda price: stated(9.99, "Descaler") + stated(price),
        lambda price: stated(9.99, "Kettle descaler") + stated(price, "Kettle"),
        lambda price: stated(price, "Bouilloire") + stated(9.99, "Détartrant"),
    ],
)
async def test_of_several_stated_prices_the_pages_own_product_new_is_watched(watch, site, page):
    poll = watch(kind="page", target=f"{site.url}/p", below=40)
    site.pages["/p"] = page(59.99)
    assert await poll() == []
    site.pages["/p"] = page(34.99)
    assert "34.99" in (await poll())[0].text


async def test_a_thing_that_is_sold_out_at_the_first_look_is_not_cheap(watch, site):
    offer = '<script type="application/ld+json">{"price": "0.00", "availability": "OutOfStock"}</script>'
    site.pages |= {"/stated": f"{offer}<p>Kettle 1.7 L", "/said": "<p>Kettle 1.7 L<p>Sold out"}
    assert await watch(kind="page", target=f"{site.url}/stated", below=40)() == []
    with pytest.raises(SourceError, match="no price"):
        await watch(kind="page", target=f"{site.url}/said", below=40)()


async def test_a_number_that_is_no_price_can_be_watched(watch, site):
    poll, fired = watch(kind="page", target=f"{site.url}/p", below=40), []
    for level in ("84.25", "39.50"):
        site.pages["/p"] = f"<p>The river stands at {level} cm"
        fired.append(len(await poll()))
    assert fired == [0, 1]


@pytest.mark.parametrize(
    ("select", "gone"),
    [
        (None, "<p>Currently unavailable.<p>Gift wrap $3.99"),
        (None, "<header>Cart $0.00</header><p>Sold out<p>Gift wrap $3.99"),
        (None, "<header>Cart $0.00</header><p>Sold out"),
        (None, f"<aside><h2>You may also like</h2>{OTHER}</aside><p>Sold out"),
        *(
            (".price", f"<p>{gone}</p>{OTHER}")
            for gone in ("Sold out", "Email me when back in stock", "Agotado")
        ),
        (None, f"<div><h3>Complete the set</h3>{OTHER}</div>"),
        (".price", f"<aside><h2>You may also like</h2>{OTHER}</aside>"),
    ],
)
async def test_no_other_amount_stands_in_for_a_price_at_the_first_look(watch, site, select, gone):
    poll = watch(kind="page", target=f"{site.url}/p", select=select, below=40)
    site.pages["/p"] = f"<h1>Kettle</h1>{gone}"
    with pytest.raises(SourceError, match=r"no (price|number)"):
        await poll()
    site.pages["/p"] = shown(35)
    assert len(await poll()) == 1


async def test_an_amount_that_falls_beside_sold_out_is_no_drop(watch, site):
    poll = watch(kind="page", target=f"{site.url}/p", below=40)
    site.pages["/p"] = "<h1>Kettle</h1><p>Sold out<p>Toaster $59"
    assert await poll() == []
    site.pages["/p"] = "<h1>Kettle</h1><p>Sold out<p>Mug $9"
    with pytest.raises(SourceError, match="no price"):
        await poll()


@pytest.mark.parametrize(("query", "fired"), [("?variant=2&ref=mail", [0, 1]), ("", [1, 0])])
@pytest.mark.parametrize("key", ["url", "@id"])
async def test_the_variant_that_the_address_names_is_watched(watch, site, query, fired, key):
    poll, got = watch(kind="page", target=f"{site.url}/p{query}", below=40), []
    for large in (59, 35):
        offers = [{"price": 25, key: "/p?variant=1"}, {"price": large, key: "/p?variant=2#offer"}]
        site.pages["/p"] = f'<script type="application/ld+json">{json.dumps({"offers": offers})}</script>'
        got.append(len(await poll()))
    assert got == fired


@pytest.mark.parametrize(
    ("page", "gone", "back"),
    [
        (
            '<meta property=og:price:amount content=35><meta property=product:availability content="{}">',
            "out of stock",
            "in stock",
        ),
        (
            '<p itemscope><b itemprop=price content="35"></b><link itemprop=availability href="{}"></p>'
            "<p itemscope><link itemprop=availability href=SoldOut>",
            "https://schema.org/OutOfStock",
            "https://schema.org/InStock",
        ),
    ],
)
async def test_a_low_price_in_a_tag_is_told_once_the_thing_can_be_bought(watch, site, page, gone, back):
    poll, fired = watch(kind="page", target=f"{site.url}/p", below=40), []
    for stock in (gone, back):
        site.pages["/p"] = page.format(stock)
        fired.append(len(await poll()))
    assert fired == [0, 1]


def json_ld(*offers):
    product = {"@type": "Product", "name": "Kettle", "offers": offers}
    return f'<script type="application/ld+json">{json.dumps(product)}</script><h1>Kettle</h1>'


TAGGED = "<meta property=product:price:amount content=35>"
MARKS = [
    ("<link itemprop=availability href=OutOfStock>", "<link itemprop=availability href=InStock>"),
    ("<p hidden><b itemprop=availability>Sold out</b>", "<p hidden><b itemprop=availability>In stock</b>"),
    ("<p class='stock unavailable'>Nope</p>", "<p class='stock available'>Almost sold out</p>"),
    ("<p class='stock out-of-stock'>Loppu</p>", "<p class='stock out-of-stock' style='display: none'></p>"),
]


@pytest.mark.parametrize("price", [TAGGED, shown(35), json_ld({"price": 35})])
@pytest.mark.parametrize("marks", MARKS)
async def test_any_mark_of_stock_holds_for_any_price(watch, site, price, marks):
    poll, told = watch(kind="page", target=f"{site.url}/p", below=40), []
    for mark in marks * 2:
        site.pages["/p"] = price + mark
        told.append([event.text for event in await poll()])
    assert list(map(len, told)) == [0, 1, 0, 1]
    assert "-[sold out]\n+" in told[1][0]


@pytest.mark.parametrize(
    "other",
    [
        "<aside class=related>{}</aside>",
        "<ul><li class=product-item>{}</li></ul>",
        "<h2>More from this maker</h2><div>{}</div>",
        "<table><tr><td>Gift box<td>{}</table>",
        "<div itemscope itemtype=//schema.org/Product><link itemprop=availability href=OutOfStock></div>",
    ],
)
@pytest.mark.parametrize("mark", [MARKS[0][0], MARKS[2][0]])
async def test_another_products_stock_hides_no_drop(watch, site, other, mark):
    own = f"<div itemscope itemtype=https://schema.org/Product>{shown(35)}</div>"
    site.pages["/p"] = own + other.format(mark)
    assert len(await watch(kind="page", target=f"{site.url}/p", below=40)()) == 1


async def test_a_selected_price_is_told_with_its_stock_and_again_when_it_is_back(watch, site):
    poll, told = watch(kind="page", target=f"{site.url}/p", select=".price", below=40), []
    for stock in ("OutOfStock", "OutOfStock", "InStock", "InStock", "OutOfStock"):
        site.pages["/p"] = json_ld({"price": 35, "availability": stock}) + shown(35)
        told.append(["marks it as sold out" in event.text for event in await poll()])
    assert told == [[True], [], [False], [], []]


def in_a_woocommerce_form(prices, gone=""):
    sizes = [
        {"attributes": {"attribute_pa_size": size}, "display_price": price, "is_in_stock": size != gone}
        for size, price in prices.items()
    ]
    form = f"<form data-product_variations='{json.dumps(sizes)}'></form>"
    return json_ld({"lowPrice": min(prices.values()), "highPrice": 99}) + form


def by_address(key, form):
    return lambda prices: json_ld(
        *({"price": price, key: form.format(size)} for size, price in prices.items())
    )


@pytest.mark.parametrize(
    ("named", "page"),
    [
        ("?variant=large&utm_source=mail", by_address("url", "/p?utm_source=feed&variant={}")),
        ("?size=Large", by_address("@id", "/p?size={}#offer")),
        ("#large", by_address("@id", "/p#{}")),
        ("?attribute_pa_size=large", in_a_woocommerce_form),
    ],
)
async def test_no_other_variant_stands_in_for_the_one_that_is_watched(watch, site, named, page):
    poll = watch(kind="page", target=f"{site.url}/p{named}", below=40)
    site.pages["/p"] = page({"small": 25, "large": 59})
    assert await poll() == []
    site.pages["/p"] = page({"small": 25})
    with pytest.raises(SourceError, match="no price for the variant"):
        await poll()
    site.pages["/p"] = page({"small": 25, "large": 35.5})
    assert "+35.50" in (await poll())[0].text


async def test_an_address_that_names_a_part_of_the_page_names_no_variant(watch, site):
    site.pages["/p"] = json_ld({"price": 35, "@id": "/p?lang=en&path=20_27#offer"})
    assert len(await watch(kind="page", target=f"{site.url}/p?lang=de&path=20#reviews", below=40)()) == 1


def priced_in(**prices):
    return json_ld(*({"price": price, "priceCurrency": code} for code, price in prices.items()))


@pytest.mark.parametrize(
    ("before", "other", "drop"),
    [
        (priced_in(USD=49), priced_in(GBP=35), priced_in(GBP=29, USD=39)),
        (priced_in(USD=49), priced_in(JPY=7000), priced_in(USD=39)),
        (shown(49), "<p>£35", shown(39)),
        (shown("55.00 CAD"), shown("35.00 USD"), shown("39.00 CAD")),
        (shown(49), priced_in(EUR=35), priced_in(USD=39)),
        ("<p>49 €", priced_in(CHF=35), priced_in(EUR=39)),
    ],
)
async def test_a_change_of_currency_is_no_drop_and_hides_none(watch, site, before, other, drop):
    poll = watch(kind="page", target=f"{site.url}/p", below=40)
    site.pages["/p"] = before
    assert await poll() == []
    site.pages["/p"] = other
    with pytest.raises(SourceError, match="its price is now in"):
        await poll()
    site.pages["/p"] = drop
    assert "39" in (await poll())[0].text


async def test_the_currency_that_the_address_names_is_watched_and_shown(watch, site):
    site.pages["/p"] = priced_in(USD=49, GBP=35)
    [event] = await watch(kind="page", target=f"{site.url}/p?currency=gbp", below=40)()
    assert event.text.endswith("35.00 GBP")


async def test_the_cheapest_of_a_range_counts_once_it_can_be_bought(watch, site):
    poll, fired = watch(kind="page", target=f"{site.url}/p", below=40), []
    for gone in ("small", ""):
        site.pages["/p"] = in_a_woocommerce_form({"small": 35, "large": 59}, gone)
        fired.append(len(await poll()))
    assert fired == [0, 1]


async def test_a_selected_range_is_told_again_when_its_cheapest_is_back(watch, site):
    poll, told = watch(kind="page", target=f"{site.url}/p", select=".price", below=40), []
    for gone in ("small", "small", "", "large"):
        site.pages["/p"] = in_a_woocommerce_form({"small": 35, "large": 59}, gone) + shown("35.00 – $59.00")
        told.append(["marks it as sold out" in event.text for event in await poll()])
    assert told == [[True], [], [False], []]


async def test_the_stock_of_another_variant_is_no_news(watch, site):
    address = f"{site.url}/p?attribute_pa_size=large"
    poll, told = watch(kind="page", target=address, select=".price", below=40), []
    for gone in ("", "small", ""):
        site.pages["/p"] = in_a_woocommerce_form({"small": 35, "large": 38}, gone) + shown("35.00 – $38.00")
        told.append(len(await poll()))
    assert told == [1, 0, 0]


async def test_a_selected_price_is_not_that_of_another_variant(watch, site):
    poll = watch(kind="page", target=f"{site.url}/p?variant=2", select=".price", below=40)
    site.pages["/p"] = json_ld({"price": 59, "url": "/p?variant=2"}) + shown(59)
    assert await poll() == []
    site.pages["/p"] = json_ld({"price": 25, "url": "/p?variant=1"}) + shown(25)
    with pytest.raises(SourceError, match="no price for the variant"):
        await poll()
    site.pages["/p"] = shown(35)  # a new theme states nothing
    assert len(await poll()) == 1


@pytest.mark.parametrize("select", [None, ".price"])
async def test_a_price_above_the_words_sold_out_is_told_again_when_they_go(watch, site, select):
    poll, told = watch(kind="page", target=f"{site.url}/p", select=select, below=40), []
    for words in ("Sold out", "Sold out", "Add to cart", "Sold out", "Add to cart"):
        site.pages["/p"] = f"{shown(35)}<p>{words}"
        told.append(["not to be had" in event.text for event in await poll()])
    assert told == [[True], [], [False], [], [False]]
