"""Tells a service's receipt from the 200 of a login page or a home page, which has taken no message."""

import re
from urllib.parse import urlsplit

from routines.core import login_pages

NO_RECEIPT = "A web page (a login page, perhaps) answered in the service's place."
_SENDS_ON = re.compile(
    rb"""(?:refresh\W.{0,30}?url=|location[.\w]{0,8}\s?[=(])\s?["']?https?://([\w.-]+)""", re.I
)


def is_a_web_page(body: bytes) -> bool:
    """Say whether an answer is HTML. A receipt in JSON may quote some from the message."""
    return login_pages.is_html(body) and not body.lstrip().startswith((b"{", b"["))


def is_a_login_page(body: bytes, asked: str, came: str) -> bool:
    """Say whether the answer from `came` is one, or only sends a browser on, as a network's may."""
    if not is_a_web_page(body):
        return False
    if login_pages.asks_a_password(body) or login_pages.is_a_login_form(body):
        return True
    host = urlsplit(asked).hostname or ""
    if came != asked and (login_pages.is_for_signing_in(came) or login_pages.is_a_portal(came, host)):
        return True
    sends_on = (found := _SENDS_ON.search(body)) and found[1].decode().lower() != host
    return urlsplit(came).scheme == "http" and bool(sends_on or login_pages.is_a_networks_login(body))
