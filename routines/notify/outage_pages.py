"""Recognises a notice of maintenance or of an outage, which many servers send with a 200.

A receipt may have the same words in a banner, a footer or an echo. So only a plain statement is believed,
and a page that just hints at an outage counts only if the server gives it to every request.
"""

import html
import re
from urllib.parse import urlsplit

from routines.core.login_pages import PORTAL_BYTES, PORTAL_WORDS, is_json, short_text

_STATEMENT = re.compile(
    r"""\b(?:(?:down|offline|closed|unavailable)\ (?:for|due\ to)|under(?:going)?|performing|doing
        |carrying\ out)\ (?:\w+\ ){0,3}maintenance
    |maintenance\ (?:(?:work|is|currently)\ ){0,3}(?:in\ progress|under\ ?way)|in\ maintenance\ mode
    |^maintenance\ mode\ is\ on|^(?:(?:error\ )?503\W+)?service\ (?:temporarily\ )?unavailable""",
    re.IGNORECASE | re.VERBOSE,
)
_STILL_TO_COME = re.compile(r"\bwill be (?:\w+ ){1,4}maintenance", re.IGNORECASE)
_HINT = re.compile(
    r"""(?:(?<!the\ )maintenance|mantenimiento|manutenção|manutenzione|wartung|onderhoud)
        (?!\ (?:log|request|ticket|task))
    |(?:currently|temporarily|site\ is|server\ is|service\ is)\ (?:unavailable|offline|down)
    |upgrading|we(?:.re|\ are)\ (?:\w+\ )?updating|being\ updated|is\ starting|getting\ ready|coming\ soon
    |under\ construction|technical\ difficulties|bad\ gateway|welcome\ to\ nginx
    |something\ went\ wrong|error\ establishing|(?:account|been)\ suspended|update\ required|set\ up\ yet
    |try\ again|be\ (?:right\ )?back|check\ back|back\ (?:at|soon|shortly)""",
    re.IGNORECASE | re.VERBOSE,
)
_TAKEN = re.compile(
    r"\b(?:saved|received|submitted|stored|recorded|logged|added|created|posted|updated|noted|accepted"
    r"|queued|sent|ok|got it|gespeichert|message delivered|(?<!customer )success(?:ful(?:ly)?)?)\b",
    re.IGNORECASE,
)
_DENIAL = re.compile(
    r"(?:\b(?:not|nothing|cannot|no messages?)|n['\u2019]t)(?: (?!not\b)\w+){1,3}|\bbeing \w+", re.IGNORECASE
)
_ADVICE = re.compile(
    r"""\b(?:(?:please|kindly)\ note(?!\ down)|as\ a\ result
        |any\ (?:request|message|entry|submission)s?)\ [^.!?<\n]*
    |\b(?:\w++\ ){1,8}(?:will|may)\ be\ (?:lost|discarded)""",
    re.IGNORECASE | re.VERBOSE,
)
"""What is said to every visitor, and not of this message. It ends with its line or element."""
_REPORT = re.compile(r"\byour (?:request|message|entry|submission|note) (?:has been|was)\b", re.IGNORECASE)
_THANKS = re.compile(
    r"\b(?:thanks|thank you|danke|merci|gracias)\b(?! (?:for|für|de|pour|por)\b)", re.IGNORECASE
)
_OF_THE_MESSAGE = re.compile(r"\b(?:request|message|entry|submission|note|result) [^.!]{1,30}", re.IGNORECASE)
_HEADINGS = [
    re.compile(rb"<%b\b[^>]{0,200}>(.{0,500}?)</%b>" % (tag, tag), re.IGNORECASE | re.DOTALL)
    for tag in (b"title", b"h[12]")
]
_ASIDE = re.compile(rb"<([ou]l|noscript)\b.*?(?:</\1>|\Z)", re.IGNORECASE | re.DOTALL)
"""Such as a list of earlier alerts."""
_NAME = re.compile(r"maint|wartung|unavailable|offline|outage|\b50[023x]\b", re.IGNORECASE)


def is_one(page: bytes, main_part: bytes, message: str) -> bool:
    """Say whether an answer states an outage: in a headline, or in a short text with no word of receipt."""
    page, words = _without_advice(page), _words(_without_advice(main_part))
    title, heading = _headlines(page, words)
    if _says_taken(heading):
        return False
    if not words:  # a long page may show anything in one of them
        return _states(title, message) and _states(heading, message)
    if _says_taken(words) or _THANKS.search(heading):  # a receipt, whose banner may stand first
        return _states(heading, message) and not _STILL_TO_COME.search(heading)
    return _states(heading, message) or _states(words, message)


def hints_at_one(page: bytes, message: str) -> bool:
    """Say whether a short answer has a phrase of an outage, and is no receipt by its headline and no echo."""
    words, said = _words(page), " ".join(message.split())
    if not words or is_json(page) or f" {said} " in f" {words} ":
        return False
    page = _without_advice(page)
    words = _words(page)
    headline = " ".join([*_headlines(page, words), *_OF_THE_MESSAGE.findall(words)])
    return bool(_HINT.search(_words(_ASIDE.sub(b" ", page[:PORTAL_BYTES])))) and not (
        _says_taken(headline) or _THANKS.search(headline)
    )


def are_alike(page: bytes, other: bytes) -> bool:
    """Say whether two pages have the same words, but for times and ids."""
    ours, theirs = ([word for word in _words(each).split() if word.isalpha()] for each in (page, other))
    return bool(ours) and ours == theirs


def is_named_as_one(address: str) -> bool:
    return bool(_NAME.search(urlsplit(address).path))


def _states(text: str, message: str) -> bool:
    return bool((found := _STATEMENT.search(text)) and found[0].lower() not in message.lower())


def _without_advice(page: bytes) -> bytes:
    """Return it without the words of receipt that stand in advice, as in "please note that data is saved"."""
    text = page[:PORTAL_BYTES].decode(errors="replace")
    return _ADVICE.sub(
        lambda found: found[0] if _REPORT.search(found[0]) else _TAKEN.sub("", found[0]), text
    ).encode()


def _says_taken(text: str) -> bool:
    return bool(_TAKEN.search(_DENIAL.sub("", text)))


def _headlines(page: bytes, words: str) -> tuple[str, str]:
    """Return the title, and the first heading or else the first sentence."""
    title, heading = (
        _words(found[1]) if (found := each.search(page[:PORTAL_BYTES])) else "" for each in _HEADINGS
    )
    return title, heading or re.split(r"[.!] ", words.removeprefix(title).strip())[0]


def _words(page: bytes) -> str:
    """Return a page's text, or none if it is too long for a notice."""
    text = short_text(page[:PORTAL_BYTES], PORTAL_WORDS) or b""
    return " ".join(html.unescape(text.decode(errors="replace")).split())
