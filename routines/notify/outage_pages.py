"""Recognises a notice of maintenance or of an outage, which many servers send with a 200.

A receipt may have the same words in a banner, a footer or an echo. So only a plain statement is believed,
and a page that just hints at an outage counts only if the server gives it to every request.
"""

import html
import re
from urllib.parse import urlsplit

from routines.core.login_pages import PORTAL_BYTES, PORTAL_WORDS, short_text

_STATEMENT = re.compile(
    r"""\b(?:(?:down|offline|closed|unavailable)\ (?:for|due\ to)|under(?:going)?|performing|doing
        |carrying\ out)\ (?:\w+\ ){0,3}maintenance
    |maintenance\ (?:(?:work|is|currently)\ ){0,3}(?:in\ progress|under\ ?way)|in\ maintenance\ mode
    |^(?:(?:scheduled|planned|site|system|server|website)\ (?:en\ )?)?(?:maintenance(?:\ mode(?:\ is\ on)?)?
        |wartungsarbeiten)(?:\W*$|\ [|-])
    |^service\ (?:temporarily\ )?unavailable|^(?:we.{1,3}ll\ )?be\ (?:right\ back|back\ soon)\W*$""",
    re.IGNORECASE | re.VERBOSE,
)
_HINT = re.compile(
    r"mainten|manten|manuten|wartung|onderhoud|unavailable|offline|outage|upgrading|updating|construction"
    r"|difficulties|bad gateway|welcome to nginx|try again|(?:be|check|come) back|back (?:at|soon|shortly)"
    r"|\bdown\b|\bsorry\b",
    re.IGNORECASE,
)
_RECEIPT = re.compile(
    r"\b(?:saved|received|submitted|stored|recorded|logged|added|created|accepted|queued|sent|ok|got it"
    r"|gespeichert|danke|merci|gracias|success(?:ful(?:ly)?)?"
    r"|thank(?:s| you)(?! for your (?:patience|underst)))\b",
    re.IGNORECASE,
)
_HEADINGS = [
    re.compile(rb"<%b\b[^>]{0,200}>(.{0,500}?)</%b>" % (tag, tag), re.I | re.S)
    for tag in (b"title", b"h[12]")
]
_ITEMS = re.compile(rb"<([ou]l)\b.*?(?:</\1>|\Z)", re.IGNORECASE | re.DOTALL)  # such as of earlier alerts
_NAME = re.compile(
    r"(?:maint|wartung|unavailable|offline|outage)[^/]{0,30}/?(?:index\.\w+)?$|(?:^|errors?)/50[023x]\b", re.I
)


def is_one(page: bytes, main_part: bytes, message: str) -> bool:
    """Say whether a short answer states an outage: in a headline, or with no word of receipt at all."""
    if not (words := _words(main_part)):
        return False
    for text in (*_headlines(page, words), words):
        found = _STATEMENT.search(text)
        if found and not _RECEIPT.search(text) and found[0].lower() not in message.lower():
            return True
    return False


def hints_at_one(page: bytes, message: str) -> bool:
    """Say whether a short answer has a word of an outage, and is no receipt by its headline and no echo."""
    words, said = _words(page), " ".join(message.split())
    if (
        page.lstrip().startswith((b"{", b"["))
        or not _HINT.search(_words(_ITEMS.sub(b" ", page[:PORTAL_BYTES])))
        or f" {said} " in f" {words} "
    ):
        return False
    return not any(map(_RECEIPT.search, _headlines(page, words)))


def are_alike(page: bytes, other: bytes) -> bool:
    """Say whether two pages have the same words, but for times and ids."""
    ours, theirs = ([word for word in _words(each).split() if word.isalpha()] for each in (page, other))
    return bool(ours) and ours == theirs


def is_named_as_one(status: int, address: str, asked: str) -> bool:
    """Say whether a redirect leads to such a notice, by a word that the address asked for doesn't have."""
    return (
        status == 302
        and bool(_NAME.search(urlsplit(address).path))
        and not _NAME.search(urlsplit(asked).path)
    )


def _headlines(page: bytes, words: str) -> list[str]:
    """Return the title, and the first heading or else the first sentence."""
    title, heading = (
        _words(found[1]) if (found := each.search(page[:PORTAL_BYTES])) else "" for each in _HEADINGS
    )
    return [title, heading or re.split(r"[.!] ", words.removeprefix(title).strip())[0]]


def _words(page: bytes) -> str:
    """Return a page's text, or none if it is too long for a notice."""
    text = short_text(page[:PORTAL_BYTES], PORTAL_WORDS) or b""
    return " ".join(html.unescape(text.decode(errors="replace")).split())
