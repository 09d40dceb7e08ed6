"""Finds, by their looks, the secrets that were typed into a command, a prompt or a comment."""

import re
from collections.abc import Iterator

from routines.core.redaction import SHORTEST_SECRET, is_token, names_a_secret

_ADDRESS = re.compile(r"\b[a-z][a-z\d+]{1,15}://[^\s\"'<>`|]+", re.I)
_ARGUMENT = re.compile(r"""(?<![\w-])(?=([\w-]++)["']?[\s:=]++["']?(?:Bearer |Basic )?([^\s"'&,;|$]+))""")
_LOGIN = re.compile(
    r"""(?<![\w-])(?:-[A-Za-z]{0,6}u|--(?:proxy-)?user[ =])\ {0,9}(["']?)
    (?!\+|\d+:|\w+://)  # not `date -u +%H:%M`, nor `docker run -u 1000:1000`
    ([^\s:"']{1,200}:(?:(?:(?!\1).){1,200}(?=\1)|[^\s"']{0,200}))""",
    re.VERBOSE,
)
_VARIABLE = re.compile(r":\$|^\$.*:$")
_WORD = r"(?:(?<!sort_)key|token|secret|passw(?:or)?d|pass|auth|signature|sig|appid)"
_VALUE = r"(?P<secret>[\w+/.~!@#%^*-][^\s\"'`,;&|)}\]]{5,})"
_QUOTED = r"(?P<quote>[\"'])(?P<secret>[^\n\"'$][^\n\"']{5,200})(?P=quote)"
_MYSQL = r"\b(?:mysql|mariadb)[\s\S]{0,500}?\s-p"
_IN_TEXT = [
    re.compile(pattern)
    for pattern in (
        rf"\b(?:Bearer|Authorization: \w+) +(?=\S*[\d_-]|\S{{20}}){_VALUE}",
        rf"(?i:{_WORD})=[\"']?{_VALUE}",
        rf"(?i:(?<!\w)--?[\w-]{{0,20}}{_WORD})[\"']?(?:,? +|\n *- +)[\"']?{_VALUE}",
        rf"(?i:{_WORD}[\"']?(?::| is)) +[\"']?(?=[^\s\"']*\d){_VALUE}",
        rf"(?i:{_WORD})\":\"(?=[^\s\"]*\d)(?P<secret>[^\s\"$\\]{{6,}})",
        rf"{_MYSQL}[\"']{{0,2}}{_VALUE}",
        rf"(?:{_MYSQL}|(?i:--[\w-]{{0,20}}{_WORD})[= ]){_QUOTED}",
        r"\b(?P<secret>(?:sk|xai|xox[a-z]|glpat|gh[pousr]|github_pat|whsec|hf)[-_][\w-]{12,}|(?:AKIA|AIza)[\w-]{16,})",
    )
]


def typed_addresses(text: str) -> Iterator[str]:
    """Yield each address, without the punctuation of the sentence or the JSON around it."""
    for found in _ADDRESS.findall(text):
        address = found.rstrip(".,;:)]")
        yield address.rstrip("}") if address.count("}") > address.count("{") else address


def typed_logins(text: str) -> list[str]:
    """Return each `user:password` that is given as curl takes it."""
    return [login for _, login in _LOGIN.findall(text) if not _VARIABLE.search(login)]


def typed_values(text: str) -> Iterator[str]:
    """Yield each value that a name, an option or a vendor's prefix marks as a secret."""
    text = text.replace('\\"', '"')  # as YAML or JSON writes a quote inside quotes
    marked = [found["secret"] for pattern in _IN_TEXT for found in pattern.finditer(text)]
    marked += (value for name, value in _ARGUMENT.findall(text) if names_a_secret(name) and is_token(value))
    logins = (login.partition(":") for login in typed_logins(text))
    marked += (each for user, _, password in logins if len(each := password or user) >= SHORTEST_SECRET)
    starts = {each.partition(" ")[0] for each in marked if " " in each}
    marked = [each for each in marked if each not in starts]  # the first word of a passphrase
    # A path or an address only says where the secret is.
    yield from (each.rstrip(".") for each in marked if not re.match(r"[./~]|\w+://", each))
