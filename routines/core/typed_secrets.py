"""Finds, by their looks, the secrets that were typed into a command, a prompt or a comment."""

import re
from collections.abc import Iterator

from routines.core.redaction import is_token, names_a_secret

_ADDRESS = re.compile(r"\b[a-z][a-z\d+]{1,15}://[^\s\"'<>`|]+", re.I)
_ARGUMENT = re.compile(r"""(?<![\w-])(?=([\w-]++)["']?[\s:=]++["']?(?:Bearer |Basic )?([^\s"'&,;|$]+))""")
_WORD = r"(?:key|token|secret|passw(?:or)?d|pass|auth|signature|sig|appid)"
_VALUE = r"(?P<secret>[\w+/.~!@#%^*-][^\s\"'`,;&|)}\]]{5,})"
_IN_TEXT = [
    re.compile(pattern)
    for pattern in (
        rf"\b(?:Bearer|Authorization: \w+) +(?=\S*[\d_-]|\S{{20}}){_VALUE}",
        rf"(?i:{_WORD})=[\"']?{_VALUE}",
        rf"(?i:(?<!\w)--?[\w-]{{0,20}}{_WORD})[\"']?(?:,? +|\n *- +)[\"']?{_VALUE}",
        rf"(?i:{_WORD}[\"']?(?::| is)) +[\"']?(?=[^\s\"']*\d){_VALUE}",
        r"(?:-u|--user) +[\"']?[^\s:]+:(?P<secret>[^\s\"'$]{6,})",
        r"\b(?P<secret>(?:sk|xai|xox[a-z]|glpat|gh[pousr]|github_pat|whsec|hf)[-_][\w-]{12,}|(?:AKIA|AIza)[\w-]{16,})",
    )
]


def typed_addresses(text: str) -> Iterator[str]:
    """Yield each address, without the punctuation of the sentence or the JSON around it."""
    for found in _ADDRESS.findall(text):
        address = found.rstrip(".,;:)]")
        yield address.rstrip("}") if address.count("}") > address.count("{") else address


def typed_values(text: str) -> Iterator[str]:
    """Yield each value that a name, an option or a vendor's prefix marks as a secret."""
    marked = [found["secret"] for pattern in _IN_TEXT for found in pattern.finditer(text)]
    marked += (value for name, value in _ARGUMENT.findall(text) if names_a_secret(name) and is_token(value))
    # A path or an address only says where the secret is.
    yield from (each.rstrip(".") for each in marked if not re.match(r"[./~]|\w+://", each))
