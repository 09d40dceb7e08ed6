"""Recognises a notice of maintenance or of an outage, which many servers send with a 200."""

import html
import re
from urllib.parse import urlsplit

from routines.core.login_pages import PORTAL_WORDS, short_text

_OUTAGE = re.compile(
    r"""\b(?:(?:down|offline|closed|unavailable)\ (?:for|due\ to)|under(?:going)?|performing|doing|running
        |carrying\ out|conducting)\ (?:\w+\ ){0,3}maintenance
    |\b(?:in|en|em|de)\ (?:maintenance|mantenimiento|manuten[çz])
    |maintenance\ (?:(?:work|is|currently)\ ){0,3}(?:mode|in\ progress|under\ ?way|ongoing|en\ cours)
    |wartungs(?:arbeiten|modus)|(?:in|wegens)\ onderhoud
    |\bbe\ (?:right\ back|back\ (?:up\ |online\ )?(?:soon|shortly))
    |(?:temporarily|currently|briefly|service|site)\ (?:is\ )?(?:unavailable|offline|down\b)
    |try\ again\ (?:later|in\ a)""",
    re.IGNORECASE | re.VERBOSE,
)
_HEADING = re.compile(
    rb"(?:\A|<(?:title|h1|h2)\b[^>]{0,200}>)\s*(?:(?:scheduled|planned|site|system|server|website) )?"
    rb"(?:maintenance|back soon)[.!\s]*(?:</|\Z)",
    re.IGNORECASE,
)
_RECEIPT = re.compile(
    r"\b(?:saved|received|submitted|stored|recorded|added|accepted|queued|success(?:ful(?:ly)?)?|ok)\b",
    re.IGNORECASE,
)
_NO_RECEIPT = re.compile(
    r"(?:\b(?:not|no|nothing|cannot|never|be|being|your (?:\w+ )?(?:data|work))|n['\u2019]t)\b[^.!]{0,60}",
    re.IGNORECASE,
)
"""The rest of a sentence such as "Nothing was saved" or "Your data is safely stored"."""
_NAME = re.compile(r"maint|wartung|unavailable|offline|outage|(?:^|error\w?)/50[023x]\b", re.IGNORECASE)


def is_one(body: bytes, main_part: bytes, message: str) -> bool:
    """Say whether a short answer tells of an outage, and neither confirms the message nor is its echo."""
    if (main := _words(main_part)) is None or _RECEIPT.search(_NO_RECEIPT.sub("", main)):
        return False
    words, said = _words(body) or main, " ".join(message.split())
    if said in words and _OUTAGE.search(said):
        return False
    return bool(_OUTAGE.search(words) or _HEADING.search(main_part))


def _words(page: bytes) -> str | None:
    text = short_text(page, PORTAL_WORDS)
    return None if text is None else " ".join(html.unescape(text.decode(errors="replace")).split())


def is_named_as_one(address: str, asked: str) -> bool:
    """Say whether a redirect leads to such a notice, by a word that the address asked for doesn't have."""
    return bool(_NAME.search(urlsplit(address).path)) and not _NAME.search(urlsplit(asked).path)
