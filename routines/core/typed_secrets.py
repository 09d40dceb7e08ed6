"""Finds, by their looks, the secrets that were typed into a command, a prompt or a comment."""

import re
from collections.abc import Iterator

from routines.core.redaction import (
    SHORTEST_SECRET,
    Hider,
    as_sent,
    is_a_time,
    is_token,
    names_a_secret,
    secret_parts,
)
from routines.core.settings import Settings

LEFT_OUT = re.compile(r"\$\{(ROUTINES_\w+_SECRET_\d+)\}")
"""What a backup writes in the place of one."""
_ADDRESS = re.compile(r"\b[a-z][a-z\d+]{1,15}://[^\s\"'<>`|]+", re.I)
_ARGUMENT = re.compile(r"""(?<![\w-])(?=([\w-]++)["']?[\s:=]++["']?(?:Bearer |Basic )?([^\s"'&,;|$]+))""")
_LOGIN = re.compile(
    r"""(?<![\w-])(?:-[A-Za-z]{0,6}u|--(?:proxy-)?user[ =])\ {0,9}(["']?)
    (?!\+|\d+:|\w+://)  # not `date -u +%H:%M`, nor `docker run -u 1000:1000`
    ([^\s:"']{1,200}:(?:(?:(?!\1).){1,200}(?=\1)|[^\s"']{0,200}))""",
    re.VERBOSE,
)
_VARIABLE = re.compile(r":\$|^\$.*:$")
_WORD = r"(?:(?<!sort_)key|token|secret|passw(?:or)?d|passphrase|pass|auth|signature|sig|appid)"
_VALUE = r"(?P<secret>[\w+/.~!@#%^*-][^\s\"'`,;&|)}\]]{5,})"
_QUOTED = r"(?P<quote>[\"'])(?P<secret>[^\s\"'$|;&)][^\n\"']{5,200})(?P=quote)"
_MYSQL = r"\b(?:mysql|mariadb)[\s\S]{0,500}?\s-p"
_PASSWORD_OPTIONS = {
    "redis-cli": "-a",
    "7z[az]?|(?:docker|podman) login|mongo(?:sh|dump|restore)?": "-p",
    "(?:un)?zip|mosquitto_[ps]ub|sqlcmd|ipmitool": "-P",
    "ldap[a-z]{3,8}": "-w",
}
_TAKES_A_PASSWORD = r"\b(?:sshpass +-p|{}) *".format(
    "|".join(
        rf"(?:{programs}) (?:[^\n|;&]{{0,200}}? )?{option}" for programs, option in _PASSWORD_OPTIONS.items()
    )
)
_TAKES_A_LOGIN = r"""\b(?:smbclient|lftp|https?) (?:[^\n|;&]{0,200}? )?-[Uua] +["']?[\w.@-]{1,99}[%,:]"""
_READS_A_PASSWORD = r"""["']? *\| *(?:sudo -S|[^\n|;&]{0,200}?--(?:passphrase-fd|password-stdin))"""
_NO_SECRET = re.compile(
    r"[./~]|\w+://|(?:file|env|fd):|\d+:\d+$|[\w./-]+\.(?:key|pem|csv|json|txt|gz|zip|pdf)$"
)
"""A path or an address only says where a secret is, and `-p80:80` maps a port."""
_PASS = r"(?i:pass(?:w(?:or)?d|phrase)|_pwd|_pass)"
_PASSWORD = re.compile(
    rf"(?:{_MYSQL}|{_TAKES_A_PASSWORD}|--[\w-]{{0,20}}{_PASS}[= ]|{_PASS}(?:=|\": ?)){_QUOTED}"
)
_IN_TEXT = [
    re.compile(pattern)
    for pattern in (
        rf"\b(?:Bearer|Authorization: \w+) +(?=\S*[\d_-]|\S{{20}}){_VALUE}",
        rf"(?i:{_WORD})=[\"']?{_VALUE}",
        rf"--oauth2-bearer[= ][\"']?{_VALUE}",
        rf"(?i:(?<!\w)--?[\w-]{{0,20}}{_WORD})[\"']?(?:,? +|\n *- +)[\"']?{_VALUE}",
        rf"(?i:{_WORD}[\"']?(?::| is)) +[\"']?(?=[^\s\"']*\d){_VALUE}",
        rf"(?i:{_WORD})\":\"(?=[^\s\"]*\d)(?P<secret>[^\s\"$\\]{{6,}})",
        rf"{_MYSQL}[\"']{{0,2}}{_VALUE}",
        rf"{_MYSQL}(?P<secret>\w+&\w{{3,}})",  # the shell takes the rest for a command, and names it
        rf"(?:{_TAKES_A_PASSWORD}|{_TAKES_A_LOGIN}|MYSQL_PWD=){_VALUE}",
        rf"\becho +[\"']?{_VALUE}(?={_READS_A_PASSWORD})",
        rf"(?i:--[\w-]{{0,20}}{_WORD})[= ]{_QUOTED}",
        _PASSWORD.pattern,
        r"\b(?P<secret>(?:sk|xai|xox[a-z]|glpat|gh[pousr]|github_pat|whsec|hf)[-_][\w-]{12,}|(?:AKIA|AIza)[\w-]{16,})",
    )
]


def typed_addresses(text: str) -> Iterator[str]:
    """Yield each address, without the punctuation of the sentence or the JSON around it."""
    for found in _ADDRESS.findall(text):
        address = found.rstrip(".,;:)]\\")
        yield address.rstrip("}") if address.count("}") > address.count("{") else address


def _logins(text: str) -> list[str]:
    """Return each `user:password` that is given as curl takes it."""
    return [login for _, login in _LOGIN.findall(text) if not _VARIABLE.search(login)]


def typed_values(text: str) -> Iterator[str]:
    """Yield each value that a name, an option or a vendor's prefix marks as a secret."""
    text = text.replace('\\"', '"')  # as YAML or JSON writes a quote inside quotes
    text = re.sub(r"''([^\s'][^\n']{0,200})''", r"'\1'", text)
    marked = [found["secret"] for pattern in _IN_TEXT for found in pattern.finditer(text)]
    marked += (value for name, value in _ARGUMENT.findall(text) if names_a_secret(name) and is_token(value))
    marked += _of_logins(text)
    starts = {each.partition(" ")[0] for each in marked if " " in each}
    marked = [each for each in marked if each not in starts]  # the first word of a passphrase
    yield from (each.rstrip(".") for each in marked if not _NO_SECRET.match(each))


def _of_logins(text: str) -> list[str]:
    logins = (login.partition(":") for login in _logins(text))
    return [each for user, _, password in logins if len(each := password or user) >= SHORTEST_SECRET]


def command_hider(command: str, settings: Settings) -> Hider:
    """Return what hides the known secrets, and those typed into a command, in its output."""
    return Hider(command_secrets(command) | settings.hider.secrets, settings.hider.places)


def command_secrets(command: str) -> set[str]:
    """Return what to hide in a command's output. A password that is one word is left, as output has words."""
    passwords = {*(found["secret"] for found in _PASSWORD.finditer(command)), *_of_logins(command)}
    values = {part for each in typed_values(command) for part in (each, *each.split("&"))}
    return {
        *(part for each in typed_addresses(command) for part in secret_parts(each)),
        *map(as_sent, _logins(command)),
        *(
            each
            for each in values
            if is_token(each) or is_no_word(each) or (" " in each and each in passwords)
        ),
    }


def is_no_word(part: str) -> bool:
    return bool(re.search(r"\d|[a-z][A-Z]{2}", part)) and not is_a_time(part)
