import contextlib
import gzip
import json

import pytest

from routines.sources.base import SourceError
from tests.support.site import Page

TEXT = " ".join(map(str, range(500)))
PACKED = gzip.compress(TEXT.encode())


@pytest.mark.parametrize(
    "page",
    [
        Page(PACKED[:-100], headers={"content-encoding": "gzip"}),
        Page(TEXT[:100], headers={"content-length": len(TEXT)}),
    ],
)
async def test_half_of_an_answer_is_never_taken_for_all_of_it(read, site, page):
    site.pages["/p"] = page
    with pytest.raises(SourceError, match="broke off") as caught:
        await read({"kind": "page", "target": f"{site.url}/p"})
    assert caught.value.transient


@pytest.mark.parametrize(
    "page",
    [
        Page(PACKED + b"\n<!-- cached -->", headers={"content-encoding": "gzip"}),
        Page(PACKED, headers={"content-type": "application/gzip"}),
        Page(TEXT, headers={"content-encoding": "gzip"}),
    ],
)
async def test_gzip_is_known_by_its_bytes_whatever_the_server_says(read, site, page):
    site.pages["/p"] = page
    assert TEXT in (await read({"kind": "page", "target": f"{site.url}/p"})).digest


async def test_a_sites_login_form_is_not_taken_for_the_page(read, site):
    site.pages["/orders"] = Page(status=302, headers={"location": "/account/sign-in?next=/orders"})
    site.pages["/account/sign-in"] = '<html><form>Welcome back <input type="password"></form>'
    with pytest.raises(SourceError, match="login page"):
        await read({"kind": "page", "target": f"{site.url}/orders"})
    assert "Welcome" in (await read({"kind": "page", "target": f"{site.url}/account/sign-in"})).digest


@pytest.mark.parametrize(
    ("links", "header"),
    [
        ({"next": {"href": "?f=a;b&p=2"}}, ""),
        (None, '<?p=0>; rel="prev", <?f=a;b&p=2>; title="more"; rel="last next"'),
    ],
)
async def test_the_next_page_is_found_however_its_link_is_written(read, site, links, header):
    first = Page(json.dumps({"items": [1], "links": links}), headers={"link": header})
    site.pages["/j"] = lambda visit: '{"items": [2]}' if visit.path == "/j?f=a;b&p=2" else first
    source = {"kind": "json", "target": f"{site.url}/j", "next": links and "links.next"}
    assert '"items":[1,2]' in (await read(source)).digest


@pytest.mark.parametrize(
    ("page", "text"),
    [
        (Page(status=204), ""),
        (
            Page('["Grüße"]'.encode("latin-1"), headers={"content-type": "text/json; charset=latin1"}),
            '"Grüße"',
        ),
    ],
)
async def test_an_api_may_answer_with_no_content_or_in_an_old_character_set(read, site, page, text):
    site.pages["/j"] = page
    assert (await read({"kind": "json", "target": f"{site.url}/j"})).digest.partition("\n\n")[2] == text


async def test_a_login_form_is_not_taken_for_a_storys_article(read, site, home):
    (home / "config.toml").write_text('[tools]\nprivate_hosts = ["127.0.0.1"]')
    site.pages["/f"] = (
        f"<rss version='2.0'><channel><item><title>Vote</title><link>{site.url}/vote</link>"
        "<description>It passed.</description></item></channel></rss>"
    )
    site.pages["/vote"] = Page(status=302, headers={"location": "/login"})
    site.pages["/login"] = '<html><p>Welcome back, and please sign in.</p><input type="password">'
    got = await read({"kind": "feed", "target": f"{site.url}/f", "full": True})
    assert "It passed." in got.digest and "Welcome" not in got.digest and "login page" in got.missing[0]


@pytest.mark.parametrize(
    ("page", "refused"),
    [
        ("<h1>Hôtel du Parc</h1><form><input name=u><input type='password'></form>&#169; 2027", True),
        ("<form>パスワード <input type = password></form>", True),
        ("<title>Log in | Acme</title><form><input type=email></form>" + "Our terms apply. " * 40, True),
        ("<title>Sign in with a passkey, explained</title><p>It is easy.", False),
        ("<p>Courts closed today.<div class=sidebar><form><input type=password></form></div>", False),
        ("<form><input type=password></form><p>Kettle $35", False),
        ("<form><input type=password></form><p>" + "News of the day. " * 20, False),
    ],
)
async def test_a_login_form_at_the_pages_own_address_is_known_in_any_language(read, site, page, refused):
    site.pages["/p"] = f"<html><body>{page}"
    with pytest.raises(SourceError, match="login page") if refused else contextlib.nullcontext():
        assert (await read({"kind": "page", "target": f"{site.url}/p"})).digest
