"""Finds the secret parts of an address, and hides secrets in a text however they are spelt there."""

import base64
import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, quote_plus, unquote, unquote_plus

HIDDEN = "[hidden]"
SHORTEST_SECRET = 6  # hiding anything shorter would blank out ordinary words
SHORTEST_TOKEN = 8
USUAL_WORD = 13  # letters at most: "international"
RARE_IN_A_WORD = 0.15  # of its letters; under 1% of long English words have more

_RAW_LOGIN = r"[^/?#\s:@\[]{0,99}:(?!(?:\d*|\$\{\w*\})[/?#])[^\s@]{0,200}"
"""A user and a password that may hold `/`, `?` or `#` unescaped: what follows its colon is no port."""
ADDRESS = re.compile(
    rf"([a-z][a-z0-9+.-]{{0,30}})://(?:([^/?#\s]*|{_RAW_LOGIN})@)?([^/?#\s]*)([^?#\s]*)(\S*)", re.IGNORECASE
)
"""Its groups are the scheme, the login, the host, the path and the rest."""
_PARAMETER = re.compile(r"[?&;#](?:([^=&;#]*)=)?([^&;#]*)")
_NAMES_A_SECRET = re.compile(
    r"token|secret|passw|credential|signature|cookie|session|authoriz|(api|access|auth|private).?key"
    r"|(key|auth|pass|pwd|sig|appid|private)$|(^|[\W_])(pw|code|hash|jwt)$",
    re.IGNORECASE,
)
_WORD = re.compile(r"[A-Z]?[a-z]{1,11}|[A-Z]{1,11}")
_LONG_WORD = re.compile(r"[A-Za-z][a-z]{13,25}")
_RARE = re.compile(r"[qjxz]|(?=[^aeiouyhlrnsm][^aeiouyhlrnst]|[^aeiouyhs]{3})")
_ORDINARY = re.compile(
    r"[a-z]{0,13}|[A-Z]{1,13}|[a-z]{0,12}([A-Z][a-z]{2,14}){1,4}|[^\x00-\x7f]+|\d{1,11}|\d{1,4}[a-z]{1,7}"
    r"|([A-Z]?[a-z]{1,12}|[A-Z]{1,5})(\d{1,3}|(19|20)\d\d)|[a-z]{1,5}\d{1,2}[a-z]{3,7}\d?"
)
"""A word, a number, or such a mix as `python311`, `v1beta` or `3days`."""
_SLASH = r"(?:\\?/|%(?:25)?2[Ff])"
_EQUALS = r"(?:=|%(?:25)?3[Dd])"


@dataclass(frozen=True, slots=True)
class Place:
    """A part of a secret address that may be an ordinary word, so it is hidden only in that address."""

    part: str
    after: str
    """A pattern for what comes before it."""

    def hide(self, text: str) -> str:
        for form in _longest_first(form for form in spellings(self.part) if form in text):
            text = re.sub(rf"({self.after}){re.escape(form)}(?![^\W_])", rf"\1{HIDDEN}", text)
        return text


class Hider:
    """Hides secrets in a text. It pickles, for the process that parses."""

    def __init__(self, secrets: Iterable[str], places: Iterable[Place] = ()) -> None:
        self.secrets = set(secrets)
        self.forms = _longest_first({form for secret in self.secrets for form in spellings(secret)})
        self.places = list(dict.fromkeys(places))

    def __call__(self, text: str) -> str:
        for form in self.forms:
            text = text.replace(form, HIDDEN)
        for place in self.places:
            text = place.hide(text)
        return text


def _longest_first(forms: Iterable[str]) -> list[str]:
    return sorted(forms, key=lambda form: (-len(form), form))


def spellings(secret: str) -> set[str]:
    """Return the ways in which an address, JSON or HTML spells a secret."""
    if len(unquote(secret)) < SHORTEST_SECRET:
        return set()
    plain = {secret, unquote(secret), unquote_plus(secret)}
    data = [each.encode(errors="replace") for each in plain]
    quoted = {form for each in data for form in (quote(each), quote(each, safe=""), quote_plus(each))}
    quoted |= {re.sub("%..", lambda found: found[0].lower(), each) for each in quoted}
    quoted |= {quote(each, safe="") for each in quoted}
    in_json = {json.dumps(each, ensure_ascii=ascii)[1:-1] for each in plain for ascii in (True, False)}
    in_json |= {each.replace("/", "\\/") for each in in_json}
    return plain | quoted | in_json | set(map(html.escape, plain))


def places_in(value: str, *, hostless: bool = False) -> Iterator[Place]:
    """Yield each step of the path, and each parameter, of the addresses in a secret value.

    Any of them may be the token, whatever it looks like. Only where the address names its password or token
    are the words of its path left, as links often share them. `hostless` also covers links that name no host.
    """
    for _, userinfo, host, path, query in ADDRESS.findall(value):
        named = userinfo or any(names_a_secret(name) for name, _ in _PARAMETER.findall(query))
        site = re.escape(re.sub(r":\d+$", "", host)) + r"(?:(?::|%3[Aa])\d+)?"
        before = rf"(?:{site}|(?<![\w./-]))" if hostless else site
        for step in path.split("/")[1:]:
            before += _SLASH
            if not (named and re.fullmatch(r"\D+", step) and not is_token(step)):
                yield Place(_stem(step), before)
            forms = {HIDDEN, step, unquote(step), quote(step.encode(errors="replace"), safe="")}
            before += f"(?:{'|'.join(map(re.escape, sorted(forms)))})"
        for name, text in _PARAMETER.findall(query):
            yield Place(text, rf"{re.escape(name)}{_EQUALS}" if name else "[?&#]")


def host_of(address: str) -> str:
    return found[3] if (found := ADDRESS.search(address)) else ""


def _stem(step: str) -> str:
    return re.sub(r"\.[a-z]{2,4}$", "", step)


def names_a_secret(name: str) -> bool:
    return bool(_NAMES_A_SECRET.search(name))


def secret_parts(
    value: str, *, also_words: bool = False, looks_secret: Callable[[str], object] | None = None
) -> Iterator[str]:
    """Yield the passwords and tokens of each address in a value, to be hidden wherever they stand.

    A password that is an ordinary word is given with what stands beside it, or alone too with `also_words`.
    A part that no name marks is judged by `looks_secret`, or else by `is_token`.
    """
    looks_secret = looks_secret or is_token

    def stands_alone(text: str) -> bool:
        return len(text) >= SHORTEST_SECRET and (also_words or not _WORD.fullmatch(text))

    for scheme, userinfo, host, path, query in ADDRESS.findall(value):
        user, _, password = userinfo.partition(":")
        if password or (user and also_words):
            yield as_sent(unquote(userinfo))
            yield (password or user) if stands_alone(password or user) else userinfo
        steps = list(map(_stem, path.split("/")))
        for before, step in zip(["", *steps], steps, strict=False):
            if looks_secret(step) or (names_a_secret(before) and not _WORD.fullmatch(step)):
                yield from _with_its_tokens(step)
        for name, text in _PARAMETER.findall(query):
            if names_a_secret(name) and text:
                yield from _with_its_tokens(text if stands_alone(text) else f"{name}={text}")
            elif looks_secret(text) and "://" not in unquote(text):
                yield from _with_its_tokens(text)
        # A notification service's address may have a token where the host would be.
        hosts = [] if scheme.lower().startswith(("http", "postgres")) or "." in host else [host]
        yield from filter(is_token, [user, *hosts])


def as_sent(login: str) -> str:
    """Return `user:password` as HTTP's basic authentication sends it."""
    return base64.b64encode(login.encode(errors="replace")).decode()


def _with_its_tokens(text: str) -> list[str]:
    return [text, *filter(is_token, words_of(text))]


def words_of(part: str) -> list[str]:
    return re.split(r"[\W_]", unquote(part))


def is_token(text: str) -> bool:
    """Say whether a text looks drawn at random, or calls itself a secret."""
    text = unquote(text)
    if len(text) < SHORTEST_TOKEN or is_a_time(text):
        return False
    if len(text) >= 12 and re.search(r"secret|token", text, re.IGNORECASE):
        return True
    if re.search(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", text, re.IGNORECASE):  # a UUID
        return True
    plain = re.sub(r"[à-ÿ]", "e", text)  # an accent makes no word a token
    return not all(map(_is_ordinary, re.split(r"[\W_]", plain)))


def _is_ordinary(word: str) -> bool:
    if _LONG_WORD.fullmatch(word):
        return rare_spellings(word) <= len(word) * RARE_IN_A_WORD
    return bool(_ORDINARY.fullmatch(word))


def rare_spellings(word: str) -> int:
    """Count the letters and clusters that are rare in words: about one in two of letters drawn at random."""
    return len(_RARE.findall(re.sub(r"(.)\1", r"\1", re.sub("ck|qu", "k", word.lower()))))


def may_be_a_passphrase(text: str) -> bool:
    """Say whether a value that was kept secret is a token, or is too long to be mistaken for a word."""
    return is_token(text) or (text.isalpha() and len(text) > USUAL_WORD)


def is_a_time(text: str) -> bool:
    return bool(re.fullmatch(r"[\d:.TZ+-]{0,32}", text)) and not text.isdigit()


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    """Return a JSON value with `change` made to every text in it."""
    if isinstance(value, dict):
        return {key: each_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
