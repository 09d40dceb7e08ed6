"""Takes a server's answer within the limit on size, or says what is wrong with it and what to do."""

import asyncio
import re
import zlib

import httpx

from routines.sources.errors import SourceError
from routines.sources.fetched import MAX_BYTES, Fetched, too_big
from routines.sources.login_pages import LOG_IN

MAX_REDIRECTS = 10
_VALIDATORS = {"etag": "if-none-match", "last-modified": "if-modified-since"}
_CREDENTIALS = "Check its `user` and `password`, `headers` or secret address. Some sites refuse all programs."
_TELL_THEM = "Tell whoever runs its server."
_MOVED = "Open the address in a browser, and correct it if it has moved."
_FIXES = {
    401: _CREDENTIALS,
    403: _CREDENTIALS,
    404: _MOVED,
    410: _MOVED,
    429: "Read it less often.",
    511: LOG_IN,
}


async def answer_of(response: httpx.Response, validators: dict[str, str]) -> Fetched:
    status = response.status_code
    if status == 304 and validators:
        return Fetched(b"", validators=validators, unchanged=True)
    if not response.is_success:
        answer = f"{status} {httpx.codes.get_reason_phrase(status)}".strip()
        passing = status >= 500 or status in (408, 429)
        fix = _FIXES.get(status, "Try again later." if passing else "Check the address and its options.")
        raise SourceError(f"its server answered {answer}.", fix, transient=passing, answered=status != 511)
    headers = response.headers
    return Fetched(
        await _read_limited(response),
        str(response.url.copy_with(userinfo=b"", query=None, fragment=None)),
        headers.get("content-type", ""),
        response.charset_encoding,
        {ask: value for name, ask in _VALIDATORS.items() if (value := headers.get(name)) and value.isascii()},
        address=str(response.url),
        next=_next_link(headers.get("link", "")),
        status=status,
    )


async def _read_limited(response: httpx.Response) -> bytes:
    """Read a streamed body, and refuse it as soon as it passes the limit, packed or unpacked."""
    length = response.headers.get("content-length", "")
    if length.isdecimal() and int(length) > MAX_BYTES:
        raise too_big()
    encoding = response.headers.get("content-encoding", "").lower()
    if re.search(r",|br|zstd", encoding):  # only gzip is asked for
        raise SourceError("it is compressed in another way than once with gzip.", _TELL_THEM)
    body = bytearray()
    try:
        # httpx would unpack half of a gzip file without a word, so that is done here.
        async for chunk in response.aiter_bytes() if encoding == "deflate" else response.aiter_raw():
            if len(body) + len(chunk) > MAX_BYTES:
                raise too_big()
            body += chunk
        return await asyncio.to_thread(_unpacked, body) if body.startswith(b"\x1f\x8b") else bytes(body)
    except (httpx.RemoteProtocolError, httpx.ReadError, EOFError):
        raise SourceError("its answer broke off.", "Try again later.", transient=True) from None
    except (httpx.DecodingError, zlib.error):
        raise SourceError("its compressed answer is damaged.", _TELL_THEM) from None


def _unpacked(packed: bytearray) -> bytes:
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 16)
    if len(body := unpacker.decompress(packed, MAX_BYTES + 1)) > MAX_BYTES:
        raise too_big()
    if not unpacker.eof:
        raise EOFError
    return body


def _next_link(header: str) -> str | None:
    """Find the next page in a Link header. httpx's own reading ends an address at its first semicolon."""
    for address, options in re.findall(r"<([^<>]*)>([^<]*)", header):
        if re.search(r"""\brel\s*=\s*["']?(?:[\w-]+ )*next(?![\w-])""", options, re.IGNORECASE):
            return str(address.strip())
    return None
