"""Recognises a login page, which a network or a proxy sends in place of what was asked for."""

import re
from urllib.parse import urlsplit

PORTAL_BYTES, PORTAL_WORDS = 200_000, 150  # a page that says more than this has some other purpose
FORM_WORDS = 60
_HTML = re.compile(rb"<(!doctype html|html|head|body|meta|form|script)[\s>]", re.IGNORECASE)
_SIGN_IN = re.compile(
    r"log.?[io]n|sign.?[io]n|auth(?:\b|enticat)|session(?!s?/\d)|anmeld|connexion", re.IGNORECASE
)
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
_FIGURE = re.compile(rb"(?<![#\w])(?!20\d\d\b)\d")


def is_html(body: bytes) -> bool:
    return bool(_HTML.search(body[:4096]))


def is_json(body: bytes) -> bool:
    return body.lstrip().startswith((b"{", b"["))


def is_for_signing_in(address: str) -> bool:
    return bool(_SIGN_IN.search(urlsplit(address).path))


def asks_a_password(page: bytes) -> bool:
    return bool(_PASSWORD.search(page))


def is_a_login_form(page: bytes) -> bool:
    """Say whether a page is one by its title, or is a password field with little else."""
    return bool(_LOGIN_TITLE.search(page[:PORTAL_BYTES])) or (asks_a_password(page) and _is_bare(page))


def _is_bare(page: bytes) -> bool:
    """Say whether a page has only a few words, and no number but a year, whatever its language."""
    text = short_text(page, FORM_WORDS) if is_html(page) and not _SIDEBAR.search(page) else None
    return text is not None and not _FIGURE.search(text)


def short_text(page: bytes, most_words: int) -> bytes | None:
    """Return a page's words, unless it has more than these."""
    if len(page) > PORTAL_BYTES:
        return None
    words = _MARKUP.sub(b" ", page).split()
    return b" ".join(words) if len(words) <= most_words else None


def has_few_words(page: bytes) -> bool:
    return short_text(page, FORM_WORDS) is not None


def is_a_networks_login(page: bytes) -> bool:
    """Say whether a page does little but ask for a login to a network. None can do that under HTTPS."""
    text = short_text(page, PORTAL_WORDS)
    return bool(text and _NETWORK.search(text) and _LET_IN.search(text))


def is_a_portal(address: str, host: str) -> bool:
    """Say whether a request to a host has ended at a login on another site."""
    came = urlsplit(address)
    elsewhere = (came.hostname or "").split(".")[-2:] != host.split(".")[-2:]
    return elsewhere and bool(_PORTAL.search(came.netloc + came.path))
