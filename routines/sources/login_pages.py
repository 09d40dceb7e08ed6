"""Refuses a login page that came in place of what was asked for."""

import html
import re
from urllib.parse import urlsplit

from routines.sources.errors import SourceError
from routines.sources.fetched import Fetched

LOG_IN = "If this network has a login page, as a hotel's does, sign in there."
_HTML = re.compile(rb"<(!doctype html|html|head|body|meta|form|script)[\s>]", re.IGNORECASE)
_DATA = re.compile(rb"<(\w+:)?(rss|feed|rdf)[\s>]|BEGIN:VCALENDAR|\A[^<]*[{\[]", re.IGNORECASE)
_FEED_LINK = re.compile(
    rb"<link\b[^<>]{0,500}application/(?:rss\+xml|atom\+xml|feed\+json)[^<>]{0,500}", re.I
)
_SIGN_IN = re.compile(r"log.?[io]n|sign.?[io]n|auth\b|session|anmeld|connexion", re.IGNORECASE)
_PASSWORD = re.compile(rb"""type\s{0,3}=\s{0,3}["']?password""", re.IGNORECASE)
_LOGIN_TITLE = re.compile(
    rb"<title>\s*(?:[^<|]{1,40} [|-] )?(?:log.?[io]n|sign.?[io]n|anmelden|connexion)"
    rb"\s*(?:[|<]|- |\xc2\xb7|\xe2\x80)",
    re.IGNORECASE,
)
_SIDEBAR = re.compile(rb"<aside\b|sidebar", re.IGNORECASE)
_PORTAL = re.compile(r"log.?[io]n|sign.?[io]n|captive|portal|hotspot|wi.?fi|splash|guest", re.IGNORECASE)
_MARKUP = re.compile(rb"<(script|style)\b.*?(?:</\1>|\Z)|<[^>]*>?", re.IGNORECASE | re.DOTALL)
_NETWORK = re.compile(rb"wi\W{0,3}fi|wlan|hotspot|captive|the internet|internet access|guest network", re.I)
_LET_IN = re.compile(rb"\b(log|sign).?[io]n\b|anmeld|connexion|accept.{0,9} terms|room number|voucher", re.I)
PORTAL_BYTES, PORTAL_WORDS = 200_000, 150  # a page that says more than this has some other purpose
FORM_WORDS = 60
_FIGURE = re.compile(rb"(?<![#\w])(?!20\d\d\b)\d")


def refuse_sign_in(fetched: Fetched, asked: str) -> None:
    """Raise if a login page came: by its title, by its address, or as a password field with little else."""
    if _SIGN_IN.search(urlsplit(asked).path):
        return
    asks_a_password = _PASSWORD.search(fetched.body)
    came, fix = urlsplit(fetched.address), "Give it the site's cookie or key in `headers`."
    if asks_a_password and _SIGN_IN.search(came.path):
        raise SourceError("it leads to a login page.", fix)
    if _LOGIN_TITLE.search(fetched.body[:PORTAL_BYTES]) or (
        asks_a_password and _is_a_bare_form(fetched.body)
    ):
        may_be_the_networks = came.scheme == "http"
        fixes = (fix, LOG_IN) if may_be_the_networks else (fix,)
        raise SourceError("a login page came in its place.", *fixes, transient=may_be_the_networks)


def _is_a_bare_form(page: bytes) -> bool:
    """Say whether a page has only a few words, and no number but a year, whatever its language."""
    if len(page) > PORTAL_BYTES or not _HTML.search(page[:4096]) or _SIDEBAR.search(page):
        return False
    words = _MARKUP.sub(b" ", page).split()
    return len(words) <= FORM_WORDS and not _FIGURE.search(b" ".join(words))


def _is_a_networks_login(page: bytes) -> bool:
    """Say whether a page does little but ask for a login to a network. None can do that under HTTPS."""
    words = _MARKUP.sub(b" ", page).split() if len(page) <= PORTAL_BYTES else []
    text = b" ".join(words)
    return len(words) <= PORTAL_WORDS and bool(_NETWORK.search(text) and _LET_IN.search(text))


def refuse_login_page(fetched: Fetched, host: str, wanted: str | None) -> None:
    """Raise if a web page came in place of what was asked for, as on a network that wants a login.

    `wanted` names the data that was asked for, or is `None` if a page was.
    """
    start = fetched.body[:4096]
    if not _HTML.search(start):
        return
    if wanted is None:
        came = urlsplit(fetched.address)
        elsewhere = (came.hostname or "").split(".")[-2:] != host.split(".")[-2:]
        if elsewhere and _PORTAL.search(came.netloc + came.path):
            raise SourceError("it leads to a login page on another site.", LOG_IN, transient=True)
        if came.scheme == "http" and _is_a_networks_login(fetched.body):
            raise SourceError("a network's login page came in its place.", LOG_IN, transient=True)
    elif not _DATA.search(start):
        link = _FEED_LINK.search(fetched.body[:200_000]) if wanted == "a feed" else None
        if href := link and re.search(rb"""href=["']?([^"'\s]+)""", link[0]):
            named = html.unescape(href[1].decode(errors="replace"))
            raise SourceError("it is a web page, not a feed.", f"Use the feed that the page names: {named}")
        fix = f"{LOG_IN} Otherwise correct the address."
        raise SourceError(f"it is a web page (a login page, perhaps), not {wanted}.", fix, transient=True)
