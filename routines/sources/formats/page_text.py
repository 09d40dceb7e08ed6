"""The text of what was fetched as a page, whatever its format."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from routines.sources.errors import SourceError
from routines.sources.fetched import Fetched
from routines.sources.formats.charsets import decode
from routines.sources.formats.html import html_to_text
from routines.sources.formats.pdf import is_pdf, pdf_text
from routines.sources.formats.xml import xml_to_text
from routines.sources.text import printable

Read = TypeVar("Read")
_NOT_TEXT = ("image/", "audio/", "video/", "font/", "application/zip", "application/vnd.openxml")
_PLAIN = re.compile(r"text/(?!html|xml)|.*(?:json|yaml|javascript|csv)")
_SHELL = re.compile(
    r"(?:(?:loading|redirecting)\W*)?"
    r"|.{0,60}(?:(?:enable|requires?|needs?|without) (?:javascript|js\b)"
    r"|javascript.{0,20}(?:abled|required)).{0,120}",
    re.IGNORECASE | re.DOTALL,
)


class Blank(SourceError):
    """The page has nothing to read."""


def page_text(fetched: Fetched, select: str | None) -> str:
    """Return the text of a page or of its selected part."""
    return text_of(fetched, select, lambda page: shown_text(page, select, labels=True, documents=True))


def text_of(fetched: Fetched, select: str | None, of_html: Callable[[str], Read]) -> str | Read:
    """Return the text of any format but HTML, or else what `of_html` makes of it."""
    kind = fetched.content_type.partition(";")[0].strip().lower()
    if is_pdf(fetched.body):
        if select:
            raise SourceError("it is a PDF, in which nothing can be selected.", "Take out `select`.")
        return pdf_text(fetched.body)
    page = "" if kind.startswith(_NOT_TEXT) else decode(fetched.body, fetched.charset)
    if kind.startswith(_NOT_TEXT) or page[:1024].count("\0") > 8:
        raise SourceError(
            f"it is {kind or 'a binary file'}, not text.", "Use the address of a page or a PDF."
        )
    start = page[:2000].lstrip().lower()
    if not start and (select or not _PLAIN.match(kind)):
        raise _blank()
    if not select and (_PLAIN.match(kind) or ("html" not in kind and not re.search("<[a-z!?]", start))):
        return printable(page)
    if "html" not in kind and "<html" not in start and ("xml" in kind or start.startswith("<?xml")):
        return xml_to_text(page, select)
    return of_html(page)


def shown_text(page: str, select: str | None, **options: Any) -> str:
    text = html_to_text(page, select=select, **options)
    if not select and _SHELL.fullmatch(text):
        raise _blank()
    return text


def _blank() -> Blank:
    return Blank(
        "it has no text, or only text that its scripts would fetch.",
        "Use its feed, or the address that the page gets its data from, if it has one.",
    )
