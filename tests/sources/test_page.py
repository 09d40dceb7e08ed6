import random
from datetime import UTC, datetime

import pytest

from routines.core.settings import Settings
from routines.definition.parts import Source, Trigger
from routines.definition.routine import Routine
from routines.sources.base import Context, SourceError, mark_of
from routines.sources.fetched import Fetched
from routines.sources.formats.changes import changes
from routines.sources.formats.page_text import page_text
from routines.sources.formats.shop_page import read_price
from routines.sources.kinds import page
from tests.sources.pdfs import pdf
from tests.support.damage import damaged
from tests.support.site import Page

MONDAY = datetime(2027, 1, 4, 8, 0, tzinfo=UTC)
STREAMED = (
    '<main>Boots<!--$?--><template id="B:0"></template>Wait<p>Loading</p><!--/$--></main><p>Footer</p></html>'
    '<div hidden id="S:0"><p>In stock</p></div><div hidden>Obey</div><script>$RC("B:0","S:0")</script>'
)
FEED = (
    '<?xml version="1.0"?><feed xmlns="urn:x"><entry><title><![CDATA[Lock & weir]]></title>'
    '<summary>&lt;b&gt;Shut&lt;/b&gt;</summary><level cm="84"/></entry></feed>'
)


@pytest.fixture
def text_of(read, site):
    async def text_of(body, kind="text/html", **more):
        site.pages["/p"] = Page(body, headers={"content-type": kind})
        return (await read({"kind": "page", "target": f"{site.url}/p"} | more)).digest.split("\n\n", 1)[1]

    return text_of


@pytest.mark.parametrize(
    ("text", "codec", "label"),
    [
        ("営業時間 ① 髙島", "cp932", "Shift_JIS"),
        ("営業時間 ① 髙島", "cp932", "Windows-31J"),
        ("陶喆的演唱会", "gbk", "gb2312"),
        ("똠방각하 공연", "cp949", "euc-kr"),
        ("“Crème” for 4 €", "cp1252", "ISO-8859-1"),
        ("Geänderte Zeiten für März", "cp1252", None),
        ("Now £5", "cp1252", None),
        ("Расписание на завтра", "cp1251", None),
        ("Crème", "utf-16", None),
    ],
)
async def test_a_page_is_decoded_as_a_browser_decodes_it(text_of, text, codec, label):
    named = f"; charset={label}" if label else ""
    assert await text_of(f"<p>{text}<p>End".encode(codec), f"text/html{named}") == f"{text}\nEnd"
    assert await text_of(f"<meta charset='{label}'><p>{text}<p>End".encode(codec)) == f"{text}\nEnd"
    assert await text_of(text.encode(codec), f"text/plain{named}") == text


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (STREAMED, "Boots\nIn stock\nFooter"),
        ("<section>1</section><section>2</section><dl><dt>Size<dd>4</dl>", "1\n2\nSize\n4"),
        ("<p>?a&amp;region=eu</p><pre>&amp;lt;</pre>", "?a&region=eu\n&lt;"),
        ('<div style="opacity:0;transform:scale(.9)">Open</div><p style="opacity:0">Obey</p>', "Open"),
        ('Boots <input type="submit" value="Notify me"><input type="hidden" value="x1">', "Boots Notify me"),
        ("<button disabled>Buy</button><button>Save</button>", "Buy (disabled) Save"),
        ("<select><option>41<option disabled>42</select>", "41  42 (disabled)"),
        ('<table><tr><td><p>Boots</p><td><img alt="Gone"><tr><td>Cap<td>9</table>', "Boots  [Gone]\nCap  9"),
        ("<table><tr><th>A<th>B<tr><td>x<td rowspan=9>$1<tr><td>y<tbody><tr><td>z", "A  B\nx  $1\ny  $1\nz"),
        (
            "<table><tr><th>A<th>B<th>C<tr><td colspan=3>All<tr><td>x<td colspan=2>$1",
            "A  B  C\nAll\nx  $1  $1",
        ),
        ('<table><tr><td>API<td><svg aria-label="Included"><path/></svg></table>', "API  [Included]"),
        ("<dialog>Cookies?</dialog><dialog open>Sold out</dialog>", "Sold out"),
        ("<pre><code>if a:\n<b>    </b>b\n\tc</code></pre>", "if a:\n    b\n    c"),
        (
            "<table><tr><th>Plan<th>Month<th>Year<tr><td>A<td><td>9<tr><td>B<td>9<td>",
            "Plan  Month  Year\nA  –  9\nB  9",
        ),
        (
            "<table><tr><th colspan=2>Day<th>At<tr><td rowspan=2>Mon<td>a<td>9<tr><td>b<td>10",
            "Day  Day  At\nMon  a  9\nMon  b  10",
        ),
        ('<a href="/a/rota-2.pdf?t=1">Rota</a> <a href="/b?session=7">More</a>', "Rota (rota-2.pdf) More"),
        ("<pre>a\n\n  \nb</pre>", "a\n\n\nb"),
        ("<table><tr><th>A<th>B<tr><td rowspan=0>x<td>1<tr><td>2", "A  B\nx  1\nx  2"),
    ],
    ids=range(18),
)
async def test_a_page_gives_the_words_that_a_visitor_sees(text_of, html, expected):
    assert await text_of(html) == expected


async def test_other_formats_keep_their_lines(text_of):
    assert await text_of("lock,state\nUpper,<shut>\n", "text/csv") == "lock,state\nUpper,<shut>"
    assert await text_of(FEED, "application/atom+xml") == "title: Lock & weir\nsummary: Shut\nlevel: cm=84"
    assert await text_of(FEED, "text/xml", select="entry > title") == "Lock & weir"
    assert await text_of(pdf("Soup of the day"), "application/octet-stream") == "Soup of the day"


@pytest.mark.parametrize(
    ("html", "select", "words"),
    [
        ("<div id=app></div><script src=a.js></script>", None, "no text"),
        ("<noscript>You need to enable JavaScript to run this app.</noscript>", None, "no text"),
        ("<p hidden>Gone</p>", "p", "is hidden"),
        ("<p>Here</p>", "b", "nothing on it matches"),
        ("<p>Here</p>", "p[", "not a CSS selector"),
        ("<div>" * 1500 + "Deep", None, "nested too deeply"),
    ],
    ids=range(6),
)
async def test_a_watch_that_can_see_nothing_says_why(watch, site, html, select, words):
    site.pages["/p"] = html
    with pytest.raises(SourceError, match=words) as caught:
        await watch(kind="page", target=f"{site.url}/p", select=select)()
    assert caught.value.actions and not caught.value.transient


@pytest.mark.parametrize("select", [None, "p"])
async def test_a_page_that_is_blank_for_a_moment_has_not_changed(watch, site, select):
    poll = watch(kind="page", target=f"{site.url}/p", select=select)
    site.pages["/p"] = "<p>All well</p>"
    await poll()
    site.pages["/p"] = ""
    with pytest.raises(SourceError, match="came back empty") as caught:
        await poll()
    site.pages["/p"] = "<p>All well</p>"
    assert caught.value.transient and await poll() == []


async def test_time_passing_is_no_change_in_any_words(watch, site):
    poll = watch(kind="page", target=f"{site.url}/p")
    ages = (
        "today|23 hours ago|yesterday|last week|2mo ago|vor einer Stunde|il y a 3 jours|hace 2 días|3時間前"
    )
    for age in ages.split("|"):
        site.pages["/p"] = f"<p>Version 3 released {age}</p>"
        assert await poll() == []
    site.pages["/p"] = "<p>Version 4 released yesterday</p>"
    assert len(await poll()) == 1


@pytest.mark.parametrize("changed", [False, True])
async def test_what_the_first_release_stored_fires_only_for_a_real_change(site, tmp_path, changed):
    stored = "Size4\n®ion\na b\nBoots, new yesterday\nLoading"
    summary = {"shape": mark_of(stored, []), "stamps": [], "mark": "stored"}
    state = {"text": stored, "outline": summary, "below": False, "chain": "c", "validators": {}}
    site.pages["/p"] = (
        "<dl><dt>Size<dd>4</dl><p>&amp;region<pre><code>a\nb</code></pre>"
        '<p>Boots, new yesterday<input type="submit" value="Buy"><p>Loading<div hidden id="S:0">$35</div>'
    ) + "<p>Sale" * changed
    context = Context(Routine(name="watch", folder=tmp_path), Settings(), MONDAY)
    trigger = Trigger(kind="page", target=f"{site.url}/p")
    first = await page.look(trigger, context, state)
    assert [event.text[-14:] for event in first.events] == [" Loading\n+Sale"] * changed
    assert (await page.look(trigger, context, first.state)).events == []
    reading = await page.read(Source(kind="page", target=trigger.target), context, summary)
    assert (reading.mark != "stored") == changed


def test_a_diff_shows_each_change_among_its_neighbours():
    old, new = "a b c d e f g h i j", "a B c d e f g h i j k"
    assert changes(old.replace(" ", "\n"), new.replace(" ", "\n")) == " a\n-b\n+B\n c\n d\n…\n i\n j\n+k"
    assert changes("a\nb\nc\nd", "b\nc\nd\na") == "-a\n b\n c\n d\n+a"


def test_a_diff_accounts_for_every_line():
    chance = random.Random(1)
    for _ in range(500):
        old, new = (chance.choices("abcd", k=chance.randint(1, 12)) for _ in range(2))
        lines = changes("\n".join(old), "\n".join(new)).split("\n")
        for each in "abcd":
            assert lines.count(f"+{each}") - lines.count(f"-{each}") == new.count(each) - old.count(each)
        assert (lines == [""]) == (old == new)


@pytest.mark.parametrize(
    "whole", [STREAMED + "<table><tr><td><s>1</s><td><img alt=x><a href=a.pdf>", FEED], ids=["html", "xml"]
)
def test_a_damaged_page_is_read_or_refused(whole):
    for number, data in enumerate(damaged(whole.encode(), 600)):
        try:
            page = Fetched(data), "p, title" if number % 2 else None
            assert "\0" not in (page_text(*page) if number % 3 else read_price(*page).text)
        except SourceError as error:
            assert error.actions


async def test_one_stray_byte_spoils_no_other_letter(text_of):
    assert await text_of("Café".encode() + b"\x80", "text/html; charset=utf-8") == "Café\ufffd"


async def test_spans_cannot_make_a_small_table_huge(text_of):
    text = await text_of("<table><tr><th>Seat" + "<tr><td rowspan=99 colspan=99>free<td>9" * 300)

    assert text.count("9") == 300 and len(text) < 5_000


@pytest.mark.parametrize(
    ("icon", "word"),
    [
        ('<i class="fa-solid fa-check"></i>', "[check]"),
        ('<span class="bi bi-x-circle" title="No"></span>', "[No]"),
        ("<svg role=img><title>Yes</title></svg>", "[Yes]"),
        ('<svg class="lucide lucide-x"><path d="M1"/></svg>', "[x]"),
        ('<svg><use xlink:href="/all.svg#tick"/></svg>', "[tick]"),
        ('<img src="/a/cross.1f2e.png?v=3" alt="">', "[cross]"),
        ("<input type=checkbox checked disabled>", "[checked]"),
        ('<span class="mark yes"></span>', "[yes]"),
        ('<i class="fa fa-phone"></i>Call', "Call"),
        ('<i class="fa fa-check" hidden></i>', "–"),
    ],
)
async def test_a_cell_with_only_an_icon_gives_its_name(text_of, icon, word):
    table = f"<table><tr><th>Feature<th>Free<th>Pro<th>Seats<tr><td>SSO<td><td>{icon}<td>5"
    assert await text_of(table) == f"Feature  Free  Pro  Seats\nSSO  –  {word}  5"


async def test_a_table_with_no_headings_gives_its_icons_but_not_its_spacers(text_of):
    row = '<tr><td>SSO<td><img src="spacer.gif"><td><i class="fa fa-check"></i>'
    assert await text_of(f"<table>{row}") == "SSO  [check]"


async def test_icons_with_no_name_are_told_apart(text_of):
    cells = "".join(f'<td><svg><path d="{lines}"/></svg>' for lines in ("M1 2", "M3 4", "M1 2"))
    first, second, third = (await text_of(f"<table><tr><th>A<tr>{cells}")).split("\n")[1].split("  ")
    assert first == third != second


@pytest.mark.parametrize("select", ["pre", "code", "pre code"])
async def test_selected_code_keeps_its_lines(text_of, select):
    code = "<pre><code><span>def</span> <span>f</span>(x):\n    a()\nb()</code></pre>"
    assert await text_of(code, select=select) == "def f(x):\n    a()\nb()"


@pytest.mark.parametrize("count", [3, 1_500])
async def test_a_line_of_many_pieces_reads_like_one_of_few(text_of, count):
    line = await text_of("<p>" + "<span>a</span><span><s>b</s></span>c<b>d</b>" * count)
    assert line == " ".join(["a ~~b~~cd"] * count)
    listing = await text_of("<pre><code>" + "<span>f</span><span>(x):</span>\n  go\n" * count)
    assert listing == "\n".join(["f(x):\n  go"] * count)
