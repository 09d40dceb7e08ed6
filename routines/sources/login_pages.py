"""Refuses a login page that came in place of what was asked for."""

import html
import re
from urllib.parse import urlsplit

from routines.core import login_pages
from routines.sources.errors import SourceError
from routines.sources.fetched import Fetched

LOG_IN = "If this network has a login page, as a hotel's does, sign in there."
_DATA = re.compile(rb"<(\w+:)?(rss|feed|rdf)[\s>]|BEGIN:VCALENDAR|\A[^<]*[{\[]", re.IGNORECASE)
_FEED_LINK = re.compile(
    rb"<link\b[^<>]{0,500}application/(?:rss\+xml|atom\+xml|feed\+json)[^<>]{0,500}", re.I
)


def refuse_sign_in(fetched: Fetched, asked: str) -> None:
    """Raise if a login page came: by its title, by its address, or as a password field with little else."""
    if login_pages.is_for_signing_in(asked):
        return
    fix = "Give it the site's cookie or key in `headers`."
    if login_pages.is_for_signing_in(fetched.address) and login_pages.asks_a_password(fetched.body):
        raise SourceError("it leads to a login page.", fix)
    if login_pages.is_a_login_form(fetched.body):
        may_be_the_networks = urlsplit(fetched.address).scheme == "http"
        fixes = (fix, LOG_IN) if may_be_the_networks else (fix,)
        raise SourceError("a login page came in its place.", *fixes, transient=may_be_the_networks)


def refuse_login_page(fetched: Fetched, host: str, wanted: str | None) -> None:
    """Raise if a web page came in place of what was asked for, as on a network that wants a login.

    `wanted` names the data that was asked for, or is `None` if a page was.
    """
    if not login_pages.is_html(fetched.body):
        return
    if wanted is None:
        if login_pages.is_a_portal(fetched.address, host):
            raise SourceError("it leads to a login page on another site.", LOG_IN, transient=True)
        if urlsplit(fetched.address).scheme == "http" and login_pages.is_a_networks_login(fetched.body):
            raise SourceError("a network's login page came in its place.", LOG_IN, transient=True)
    elif not _DATA.search(fetched.body[:4096]):
        link = _FEED_LINK.search(fetched.body[:200_000]) if wanted == "a feed" else None
        if href := link and re.search(rb"""href=["']?([^"'\s]+)""", link[0]):
            named = html.unescape(href[1].decode(errors="replace"))
            raise SourceError("it is a web page, not a feed.", f"Use the feed that the page names: {named}")
        fix = f"{LOG_IN} Otherwise correct the address."
        raise SourceError(f"it is a web page (a login page, perhaps), not {wanted}.", fix, transient=True)
