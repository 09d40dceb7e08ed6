"""A page as a person would see it, in plain text."""

import contextlib
import re
from typing import Any
from urllib.parse import urljoin

from routines.sources.errors import FIX_SELECT, SourceError
from routines.sources.formats.charsets import decode
from routines.sources.formats.html_marks import BLANK_LINE, CELL_END, SPACE, wrap
from routines.sources.formats.html_tables import keep_drawings, tables_to_rows
from routines.sources.formats.products import drop_other_products
from routines.sources.formats.reveal import reveal
from routines.sources.text import printable

_NEVER_SEEN = {"script", "style", "template", "head", "svg", "iframe"}
_HIDING_STYLE = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|(?<![\w-])opacity\s*:\s*0\s*(;|!|$)", re.IGNORECASE
)
_STRUCK_CLASS = re.compile(r"(?:^|[\s_-])(?:line-through|strike(?:-?through)?)(?:\s|$)")
_DOCUMENT = re.compile(r"[^/]+\.(?:pdf|docx?|xlsx?|pptx?|od[tsp]|csv|epub|zip|gz|dmg|exe|msi|deb|apk|iso)")
_INLINE = frozenset(("a", "b", "code", "em", "i", "img", "label", "s", "small", "span", "strong", "sup", "u"))
_MANY_PIECES = 1_000
_NAME_A_PART = "Name a part of it with `select`."


def html_to_text(
    html: str | bytes,
    *,
    select: str | None = None,
    base_url: str | None = None,
    links: bool = False,
    labels: bool = True,
    documents: bool = False,
    one_product: bool = False,
) -> str:
    """Return the visible text, with struck-out text marked `~~so~~`. `select` must match something.

    `links` adds each link's address, and `documents` the name of each file that is linked. `labels` are the
    words of images and of a form's buttons. `one_product` leaves out a shop's other offers.
    """
    root = parse_page(html)
    if select and (values := _unseen_values(root, select)):
        return printable("\n".join(values))
    if one_product:
        drop_other_products(root)
    if labels:
        keep_drawings(root)
    parts = visible_parts(root, select)
    for part in filter(_is_preformatted, parts):
        part.tag = "pre"
    for node in list(root.iter("*")):
        if labels:
            _label(node)
        if _is_cents(node):
            node.tag = "sup"
        if _STRUCK_CLASS.search(node.get("class", "")) and not _is_struck(node):
            node.set("style", "line-through")
        if node.tag == "a" and links and (address := _address(node.get("href", ""), base_url)):
            wrap(node, "", "" if address == node.text_content().strip() else f" ({address})")
        elif node.tag == "a" and documents:
            name = re.split(r"[?#]", node.get("href", ""))[0].rpartition("/")[2][-120:]
            wrap(node, "", f" ({name})" if _DOCUMENT.fullmatch(name.lower()) else "")
    tables_to_rows(root, icons=labels)
    _keep_indents(root)
    text = layout(parts) or "\n".join(filter(None, map(_value, parts if select else ())))
    lines = (re.sub(rf"[ {CELL_END}]{{2,}}|{CELL_END}", "  ", line).strip() for line in text.split("\n"))
    return printable("\n".join(filter(None, lines)).replace(SPACE, " ").replace(BLANK_LINE, ""))


def parse_page(html: str | bytes) -> Any:
    """Return a page's tree as it stands once its scripts have shown what the HTML holds."""
    import lxml.etree

    text = html if isinstance(html, str) else decode(html)
    text = re.sub(r"</(?:body|html)\s*>", "", text, flags=re.IGNORECASE)  # browsers read on after these
    root = parse(text.encode(errors="replace"), "utf-8", comments=True)
    reveal(root)
    lxml.etree.strip_tags(root, lxml.etree.Comment)
    return root


def parse(data: bytes, encoding: str | None, *, comments: bool = False) -> Any:
    import lxml.etree
    import lxml.html

    parser = lxml.html.HTMLParser(encoding=encoding, remove_comments=not comments, huge_tree=True)
    try:
        return lxml.html.document_fromstring(re.sub(rb"[\x01-\x08\x0b\x0c\x0e-\x1f]", b" ", data), parser)
    except lxml.etree.LxmlError:  # it holds no element at all
        return lxml.html.document_fromstring("<p></p>")


def matches(root: Any, select: str) -> list[Any]:
    """Return the outermost elements that a CSS selector matches, which must be some."""
    from cssselect import SelectorError

    try:
        found = root.cssselect(select)
    except SelectorError:
        raise SourceError(
            f'"{select}" is not a CSS selector.', "Write it like `.price` or `#news li`."
        ) from None
    if not found:
        raise SourceError(f'nothing on it matches "{select}".', FIX_SELECT)
    chosen = set(found)
    return [node for node in found if chosen.isdisjoint(node.iterancestors())]


def visible_parts(root: Any, select: str | None) -> list[Any]:
    """Drop what is hidden, and return what is selected of the rest."""
    import lxml.etree

    for node in list(root.iter("*")):
        if is_hidden(node) and node.getparent() is not None and node.tag != "body":
            node.tag = "template"
    lxml.etree.strip_elements(
        root, "template", with_tail=False
    )  # one by one, each would copy the text so far
    if not select:
        return [root]
    try:
        parts = matches(root, select)
    except SourceError:
        raise SourceError(f'all that matches "{select}" on it is hidden.', FIX_SELECT) from None
    for node in parts:
        node.tail = None
        if node.tag in ("td", "th", "tr"):  # out of its table, it is just a block
            for cell in node.iter("td", "th"):
                wrap(cell, "", " ")
    return parts


def layout(parts: list[Any]) -> str:
    """Return the text of elements, a block a line."""
    from inscriptis.html_engine import Inscriptis  # type: ignore[import-untyped]
    from inscriptis.model.canvas import MarginOutputLimitError  # type: ignore[import-untyped]
    from inscriptis.model.config import ParserConfig  # type: ignore[import-untyped]

    for node in (node for part in parts for node in part.iter("*")):
        node.attrib.pop("align", None)
        if _is_struck(node):
            wrap(node, "~~", "~~")
        elif node.tag == "sup":  # else $49<sup>99</sup> reads as $4999
            wrap(node, "^", "")
        node.attrib.pop("style", None)  # a margin of a million lines is not worth drawing
    for node in [node for part in parts for node in part.iter("*") if len(node) > _MANY_PIECES]:
        _join_pieces(node)
    try:
        text = "\n".join(Inscriptis(part, ParserConfig()).get_text() for part in parts)
    except RecursionError:
        raise SourceError("its tags are nested too deeply.", _NAME_A_PART) from None
    except MarginOutputLimitError:
        raise SourceError("it has over a million paragraphs.", _NAME_A_PART) from None
    lines = (re.sub(r"\s{2,}", "  ", line.strip()) for line in printable(text).split("\n"))
    return "\n".join(line for line in lines if line)


def _join_pieces(node: Any) -> None:
    """Make one text of a line or listing of many pieces, as inscriptis copies all that is before each."""
    if all(each.tag in _INLINE for each in node.iterdescendants()):
        if not _is_preformatted(node):
            for span in node.iterdescendants("span"):
                wrap(span, gap := " " if span.text else "", gap)  # as inscriptis sets its words apart
        node.text, node[:] = printable("".join(node.itertext())), []


def _is_preformatted(node: Any) -> bool:
    return node.tag == "pre" or next(node.iterancestors("pre"), None) is not None


def is_hidden(node: Any) -> bool:
    return (
        node.tag in _NEVER_SEEN
        or "hidden" in node.attrib
        or bool(_HIDING_STYLE.search(node.get("style", "")))
    )


def _is_struck(node: Any) -> bool:
    return node.tag in ("s", "del", "strike") or "line-through" in node.get("style", "")


def _is_cents(node: Any) -> bool:
    is_marked = node.tag == "small" or re.search("cents|fraction|decimal", node.get("class", ""))
    return bool(is_marked and not len(node) and re.fullmatch(r"\d\d", node.text or ""))


def _value(node: Any) -> str:
    return str(node.get("content") or node.get("value") or node.get("datetime") or "").strip()


def _unseen_values(root: Any, select: str) -> list[str]:
    """Return what the selector names if that is all data for programs, which is never on show."""
    found = matches(root, select)
    if any(node.tag not in ("meta", "link", "script", "title") for node in found):
        return []
    return [text for node in found if (text := _value(node) or node.get("href") or (node.text or "").strip())]


def _label(node: Any) -> None:
    kind = node.get("type", "").lower() if node.tag == "input" else None
    unusable = " (disabled)" if "disabled" in node.attrib else ""
    if (node.tag == "img" or kind == "image") and (alt := node.get("alt", "").strip()):
        node.tag = "label"
        wrap(node, f" [{alt}] ", "")
    elif kind in ("submit", "button"):
        wrap(node, f" {node.get('value', '')}{unusable} ", "")
    elif node.tag in ("button", "option"):
        wrap(node, " ", unusable + (CELL_END if node.tag == "option" else " "))


def _keep_indents(root: Any) -> None:
    def kept(text: str | None) -> str | None:
        text = text and re.sub(r"(?<=\n)[ \t]*+(?=\n)", BLANK_LINE, text)
        return text and re.sub(r"[ \t]{2,}|\t", lambda run: SPACE * len(run[0].expandtabs(4)), text)

    for node in {node for block in root.iter("pre") for node in block.iter("*")}:
        with contextlib.suppress(ValueError):  # as in `wrap`
            node.text = kept(node.text)
            for child in node:
                child.tail = kept(child.tail)


def _address(href: str, base_url: str | None) -> str | None:
    try:
        address = urljoin(base_url or "", href.strip())
    except ValueError:
        return None
    return address if href and href[0] != "#" and address.startswith(("http://", "https://")) else None
