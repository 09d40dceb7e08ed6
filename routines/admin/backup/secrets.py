"""Keeps secrets out of a backup. One that was typed in, and not named with `${NAME}`, is given a name."""

import contextlib
import re
import tomllib
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from routines.core.redaction import host_of, secret_parts
from routines.core.settings import Settings
from routines.core.typed_secrets import typed_addresses, typed_values
from routines.definition.file.front_matter import Node, Problem, read_document
from routines.definition.file.values import key_of

CONFIG = "config.toml"
_SHORTEST = 6  # hiding anything shorter, wherever it stands, would blank out ordinary words

_SECRET_KEYS = ("password", "secret", "ping")
_HARMLESS_HEADERS = re.compile(r"accept.*|user-agent|content-type|.*-version", re.I)
_NAMED = re.compile(r"\$\{\w+\}")
_ONLY_NAMES = re.compile(r"(?:\w+[ =])?(?:\$\{\w+\}\W?)+")  # such as `Bearer ${TOKEN}`
_NAMED_LOGIN = re.compile(r"(?<=://)[^/]*\}@")
_MOSTLY_HARMLESS = re.compile(r"(?<=[?&])(?:[\w-]*(?:code|hash)|sort.?key)(?==)", re.I)  # names of parameters
_LONG_TOKEN = re.compile(
    r"(?<![A-Za-z\d])(?:(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{16}|[A-Za-z\d]{24}|[\da-f]{8}(?:-[\da-f]{4}){3})",
    re.I,
)
"""A shorter one is likelier an article's or a product's id, and an address that is left out is lost."""
_SECRET_BY_PLACE = re.compile(
    r"://(?:hc-ping\.com|ntfy\.sh)/.|[^/]/(?:\w+-)?(?:private|secret|token)[-_/=]?[^/.]{4}", re.I
)
"""An address whose secret may be any word."""


class Scrubber:
    """Names the secrets of one routine, or of `config.toml`. The same text always gets the same names."""

    def __init__(self, owner: str, settings: Settings) -> None:
        self._prefix = "ROUTINES_" + (re.sub(r"[^A-Z\d]+", "_", owner.upper()).strip("_") or "ROUTINE")
        self._settings = settings
        self._names: dict[str, str] = {}
        self.left_out: dict[str, str] = {}
        """What each new variable stands for, in words."""

    @property
    def values(self) -> set[str]:
        """The secrets, and the last word of each, which is what a server would echo of `Bearer …`."""
        found = {part for value in self._names for part in (value, *value.split()[-1:])}
        return {value for value in found if len(value) >= _SHORTEST}

    def name(self, value: str, what: str) -> str:
        if value not in self._names:
            self._names[value] = f"{self._prefix}_SECRET_{len(self._names) + 1}"
            self.left_out[self._names[value]] = what
        return f"${{{self._names[value]}}}"

    def routine(self, text: str) -> str:
        with contextlib.suppress(Problem):
            whole = Node(read_document(text).settings, 0, 0)
            named = [(node, self.name(str(node.value), what)) for node, what in _secret_nodes(whole)]
            for node, name in reversed(named):
                text = text[: node.start] + name + text[node.end :]
        return self.prose(text)

    def prose(self, text: str) -> str:
        """Name the secrets in commands, prompts and comments, where they can only be told by their looks."""
        for address in typed_addresses(text):
            text = text.replace(address, self._address(address), 1)
        for value in typed_values(text):
            self.name(value, "a token or password")
        for known in self._settings.secrets:
            if known in text:
                self.name(known, "a key that is also in .env")
        for value in sorted(self._names, key=len, reverse=True):
            if len(value) >= _SHORTEST:
                text = text.replace(value, self.name(value, ""))
        return text

    def _address(self, address: str) -> str:
        typed = _NAMED.sub("", _NAMED_LOGIN.sub("", address))
        typed = _MOSTLY_HARMLESS.sub("", typed)
        secrets = secret_parts(typed, also_words=True, looks_secret=_LONG_TOKEN.search)
        if not (any(secrets) or _SECRET_BY_PLACE.search(typed)):
            return address
        host = host_of(address)
        # Names that are filled in for each run, such as ${LAST_RUN}, stay where they are.
        parts = re.split(r"(\$\{\w+\})", address)
        names = ["", *parts[1::2], ""]
        for at, (after, before) in enumerate(pairwise(names)):
            place = " and ".join(filter(None, (after and f"after {after}", before and f"before {before}")))
            if len(part := parts[2 * at]) >= _SHORTEST:
                what = (
                    f"the address at {host}, all of it {place}" if place else f"the whole address at {host}"
                )
                parts[2 * at] = self.name(part, what)
        return "".join(parts)

    def config(self) -> dict[str, Any]:
        _ = self._settings.config  # says what is wrong with it, if anything is
        file = self._settings.config_file
        found: dict[str, Any] = self._setting(
            tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}, ()
        )
        return found

    def _setting(self, value: Any, path: tuple[str, ...]) -> Any:
        if isinstance(value, dict):
            return {key: self._setting(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):  # a command's flag and its value are two items
            items = [str(item) for item in value]
            self.prose(" ".join(items))
            return [self.prose(item) for item in items]
        if not isinstance(value, str):
            return value
        in_headers = path[-2:-1] == ("headers",) and not _HARMLESS_HEADERS.fullmatch(path[-1])
        if (path == ("ping",) or in_headers) and not _ONLY_NAMES.fullmatch(value):
            return self.name(value, ".".join(path))
        return self.prose(value)


def _secret_nodes(node: Node, key: str = "", in_headers: bool = False) -> Iterator[tuple[Node, str]]:
    if isinstance(node.value, tuple):
        for name, value in node.value:
            headers = key == "headers"
            yield from _secret_nodes(value, str(name.value) if headers else key_of(name), headers)
    elif isinstance(node.value, list):
        for item in node.value:
            yield from _secret_nodes(item, key, in_headers)
    elif node.value and not _ONLY_NAMES.fullmatch(node.value):
        if in_headers and not _HARMLESS_HEADERS.fullmatch(key):
            yield node, f"the header {key} (its whole value)"
        elif key in _SECRET_KEYS:
            yield node, "the ping address" if key == "ping" else f"the {key}"


def hidden(value: Any, secrets: re.Pattern[str]) -> Any:
    """Return a stored value with these secrets taken out of all of its text."""
    if isinstance(value, str):
        return secrets.sub("[hidden]", value)
    if isinstance(value, dict):
        return {hidden(key, secrets): hidden(item, secrets) for key, item in value.items()}
    return [hidden(item, secrets) for item in value] if isinstance(value, list) else value
