"""Reads from a shell command's text which variables it names, and whether the shell fills them in."""

import re
from dataclasses import dataclass, field

MOST_CHARACTERS = 20_000  # of a command that is read; a longer one is a script, and is left alone

_NAME = r"\\.|\$(?!\{\w+:?[-=+][^}])\{?(?P<name>[A-Za-z_]\w*)"  # one with a default may be unset
_NAMES = re.compile(_NAME, re.DOTALL)
_IN_QUOTES = re.compile(rf'{_NAME}|"|\$\(', re.DOTALL)
_OUTSIDE = re.compile(rf"""{_NAME}|(?<!\S)#[^\n]*|'[^']*'|["();&|\n]""", re.DOTALL)
_HERE_DOCUMENT = re.compile(
    r"""^(?P<lead>[^\n]*?)(?<!<)<<-? ?(?P<quote>['"\\]?)(?P<end>\w++)['"]?(?P<rest>[^\n]*+)\n"""
    r"(?P<body>.*?)(?:^\t*(?P=end)$|\Z)",
    re.DOTALL | re.MULTILINE,
)
_SETS = re.compile(
    r"""(?<![\w$?&-])(\w++)=(?!["']?\$\{?\1\b)|\bfor (\w+) in\b|\b(?:read|printf -v) ([\w -]{1,99})"""
)  # but not `TOKEN=$TOKEN`
_JQ_SETS = re.compile(r"(?:--arg\w{0,4} |\bas \$)(\w+)")
_LOADS_A_FILE = re.compile(
    r"""\s*(?:(?:if|then|do|else|\{) +)?(?:\. |source |eval |export "?\$?$|export `)"""
)
_IS_A_SCRIPT = re.compile(
    r"(?<![\w.-])(?:(?:ba|da|z|k)?sh(?: -\S*(?: pipefail)?)*|(?:flock|su) .*-c|trap|eval|watch) *$"
)
_RUNS_ELSEWHERE = re.compile(r"(?:^|\s|/bin/)(?:ssh|docker|podman|kubectl|dotenv) ")


@dataclass
class Names:
    filled: set[str] = field(default_factory=set)
    """Those that the shell takes from the environment."""
    quoted: set[str] = field(default_factory=set)
    """Those that it leaves as written."""
    own: set[str] = field(default_factory=set)
    """Those that the command sets."""
    loads_a_file: bool = False
    """It may set any."""


def names_in(command: str) -> Names:
    names = Names()
    if "$" in command and len(command) <= MOST_CHARACTERS:
        _read(command.replace("\\\n", ""), names)
        names.own = {name for found in _SETS.findall(command) for name in " ".join(found).split()}
        names.quoted -= set(_JQ_SETS.findall(command))
        if "envsubst" in command:
            names.filled, names.quoted = names.filled | names.quoted, set()
    return names


def _read(script: str, names: Names) -> None:
    for document in _HERE_DOCUMENT.finditer(script):
        if document["quote"]:
            _read_quoted(document["body"], document["lead"], names)
        else:
            names.filled |= _named(document["body"])
    script = _HERE_DOCUMENT.sub(r"\g<lead>\g<rest>", script)
    opened: list[str] = []
    start = at = 0  # of the simple command, and of what is still to read
    while found := (_IN_QUOTES if opened[-1:] == ['"'] else _OUTSIDE).search(script, at):
        token, at, lead = found[0], found.end(), script[start : found.start()]
        names.loads_a_file |= bool(_LOADS_A_FILE.match(lead))
        if found["name"]:
            names.filled.add(found["name"])
        elif token.startswith("'"):
            _read_quoted(token[1:-1], lead, names)
        elif token == '"':
            opened = opened[:-1] if opened[-1:] == ['"'] else [*opened, token]
        elif token in ("$(", "(", ")", ";", "&", "|", "\n"):
            start = at
            if token == ")":
                opened = opened[:-1]
            elif token.endswith("("):
                opened.append(token)


def _read_quoted(text: str, given_to: str, names: Names) -> None:
    if _RUNS_ELSEWHERE.search(given_to):
        return
    if _IS_A_SCRIPT.search(given_to[-200:]) and "<<" not in text:
        _read(text, names)
    else:
        names.quoted |= _named(text)


def _named(text: str) -> set[str]:
    return set(filter(None, _NAMES.findall(text)))
