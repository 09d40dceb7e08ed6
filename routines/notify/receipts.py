"""Tells a service's receipt from the 200 of a login page or a home page, which has taken no message."""

import contextlib
import html
import re
from urllib.parse import unquote_plus, urljoin, urlsplit

from routines.core import login_pages
from routines.notify import outage_pages

NO_RECEIPT = "A page (of a login or an outage, perhaps) answered in the service's place."
MOVED = "The service redirected the request, which loses its message: use its new address."
SILENT = "The server has stopped answering, so no more copies go until it does."
PROBE = "routines-probe"
"""A page beside an address that no server has: its answer is what the server says to everything."""
ECHO_WORDS = 4  # fewer may stand on any page
_SENDS_ON = re.compile(
    r"""(?:refresh\W.{0,30}?url=["']?|location[.\w]{0,8}\s?[=(]\s?["'])([\w./:?=%-]{1,200})""", re.IGNORECASE
)
_THANKS = re.compile("thank|danke|merci|gracias|saved|success|received|submitted|/echo", re.IGNORECASE)
_AROUND = re.compile(rb"<(header|nav|aside|footer|dialog)\b.*?(?:</\1>|\Z)", re.IGNORECASE | re.DOTALL)


def is_a_web_page(body: bytes) -> bool:
    """Say whether an answer is HTML. A receipt in JSON may quote some from the message."""
    return login_pages.is_html(body) and not login_pages.is_json(body)


def has_moved(status: int, old: str, new: str) -> bool:
    """Tell a new address from a page that a program shows once it has taken the message."""
    same_path = urlsplit(old).path.rstrip("/") == urlsplit(new).path.rstrip("/")
    return status == 301 or (status == 302 and same_path and old.partition("?")[0] != new.partition("?")[0])


def is_after_saving(status: int, asked: str, location: str) -> bool:
    """Say whether a redirect may be that of a program which has taken the message and shows a page."""
    with contextlib.suppress(ValueError):  # it leads to no address
        onward = urljoin(asked, location)
        return status in (302, 303) and not (has_moved(status, asked, onward) or _is_a_login(onward, asked))
    return False


def says_thanks(location: str) -> bool:
    """Say whether a redirect is a receipt by its name. Some programs answer every address so."""
    return bool(_THANKS.search(urlsplit(location).path))


def turns_all_away(asked: str, location: str, probed: str | None) -> bool:
    """Say whether the probe was sent to the same page or other host, as by a login, a hotel or an outage."""
    with contextlib.suppress(ValueError):
        ours, theirs = (urlsplit(urljoin(asked, each or "")) for each in (location, probed))
        is_alike = ours.path == theirs.path or ours.netloc != urlsplit(asked).netloc
        return bool(probed) and ours.netloc == theirs.netloc and is_alike
    return False


def is_a_login_page(body: bytes, asked: str, came: str, message: str) -> bool:
    """Say whether the answer from `came` is one, leads to one, or is a notice of an outage.

    A page that repeats the message is not.
    """
    if login_pages.is_json(body):
        return False
    page = _AROUND.sub(b" ", body[: login_pages.PORTAL_BYTES])
    text = page.decode(errors="replace")
    if _repeats(text, message):
        return False
    if outage_pages.is_one(body, page, message):
        return True
    if not login_pages.is_html(body):
        return False
    if login_pages.asks_a_password(page) or login_pages.is_a_login_form(page):
        return True
    if came != asked and _is_a_login(came, asked):
        return True
    if found := _SENDS_ON.search(text):
        onward = urljoin(came, found[1])
        is_led_away = urlsplit(came).scheme == "http" and urlsplit(onward).netloc != urlsplit(asked).netloc
        if login_pages.has_few_words(body) and (is_led_away or _is_a_login(onward, asked)):
            return True
    return urlsplit(came).scheme == "http" and login_pages.is_a_networks_login(page)


def _is_a_login(address: str, asked: str) -> bool:
    host = urlsplit(asked).hostname or ""
    return login_pages.is_for_signing_in(address) or login_pages.is_a_portal(address, host)


def _repeats(page: str, message: str) -> bool:
    shown = " ".join(_words(unquote_plus(html.unescape(page))))
    lines = (_words(line) for line in message.splitlines()[:50])
    return any(len(words) >= ECHO_WORDS and " ".join(words[:10]) in shown for words in lines)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)
