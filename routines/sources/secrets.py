"""Finds what is secret in a source's settings, so that it is hidden however a server echoes it."""

import re
from collections.abc import Iterator, Sequence

from routines.core.redaction import (
    HIDDEN,
    SHORTEST_SECRET,
    SHORTEST_TOKEN,
    USUAL_WORD,
    Hider,
    as_sent,
    is_token,
    names_a_secret,
    places_in,
    rare_spellings,
    secret_parts,
    words_of,
)
from routines.core.settings import VARIABLE, Settings
from routines.core.typed_secrets import command_secrets, is_no_word
from routines.definition.keys import TIMES
from routines.definition.parts import Source
from routines.definition.source_kinds import KINDS

_NAMED_VALUE = re.compile(r"""(?<![\w-])([\w-]++)["']?\s*+[:=]\s*+["']?([^\s"'&,;}]+)""")


def hider_for(source: Source, settings: Settings) -> Hider:
    """Return what hides the known secrets and this source's own, typed in or in variables of any name."""
    secrets, places = set(_credentials(source, settings)), []
    target, address = KINDS[source.kind].target, _filled(source.target, settings).strip()
    if target == "address" or (target == "path" and "://" in address):
        address = address if "://" in address else f"https://{address}"
        secrets.update(tokens := set(secret_parts(address, also_words=True)))
        secrets.update(_values(" ".join(re.findall(r"^\$\{\w+\}$|://[^/]*@|\?.*", source.target)), settings))
        if _is_from_variable(source):
            places = [each for each in places_in(address, hostless=True) if each.part not in source.target]
            parts = [each.part for each in places if len(each.part) >= SHORTEST_TOKEN]
            secrets.update(mixed := set(filter(is_no_word, parts)))
            if not (tokens or mixed):  # so what makes it secret may be made of letters alone
                secrets.update(
                    word for part in parts for word in words_of(part) if _is_an_unlikely_word(word)
                )
    elif target == "command":
        secrets.update(command_secrets(source.target))
    return Hider(secrets | settings.hider.secrets, [*places, *settings.hider.places])


def shared_hider(sources: Sequence[Source], settings: Settings) -> Hider:
    """Return what hides each source's tokens in what the others give. Words are left, even passwords."""
    own = (hider_for(source, settings).secrets for source in (sources if sources[1:] else ()))
    return Hider(filter(is_token, set().union(*own) - settings.hider.secrets))


def _credentials(source: Source, settings: Settings) -> Iterator[str]:
    password = _filled(source.password or "", settings)
    yield password
    if password and source.user:
        yield as_sent(f"{_filled(source.user, settings)}:{password}")
    for name, written in source.headers.items():
        if names_a_secret(name):
            value = _filled(written, settings)
            yield from (value, *re.findall(r"[^\s;]+(?=;|$)", value))
            yield from (cookie.partition("=")[2] for cookie in value.split(";"))
    yield from (value for name, value in _NAMED_VALUE.findall(source.body or "") if names_a_secret(name))
    options = [source.password or "", source.body or "", *source.headers.values(), str(source.more)]
    yield from _values(" ".join(options), settings)


def _filled(text: str, settings: Settings) -> str:
    return VARIABLE.sub(lambda found: settings.env(found[1]) or found[0], text)


def _values(text: str, settings: Settings) -> list[str]:
    """Return the values of the variables that a text names."""
    return [settings.env(name) or "" for name in VARIABLE.findall(text) if name not in TIMES]


def _is_an_unlikely_word(part: str) -> bool:
    """Say whether letters are too many for a usual word, or have two spellings that are rare in words."""
    letters = len(part) >= SHORTEST_TOKEN and part.isalpha() and part.isascii()
    return letters and (len(part) > USUAL_WORD or rare_spellings(part) > 1)


def _is_from_variable(source: Source) -> bool:
    """Say whether the person has kept some of its address out of the routine's file."""
    return bool(set(VARIABLE.findall(source.target)).difference(TIMES))


def masked_base(url: str, source: Source) -> str:
    """Hide the folders of a document's address that a relative link must not give away."""
    scheme, _, rest = url.partition("://")
    host, *steps = rest.split("/")
    secret = _is_from_variable(source)
    shown = [
        HIDDEN if (secret and len(each) >= SHORTEST_SECRET) or is_token(each) else each for each in steps
    ]
    return "/".join([f"{scheme}://{host}", *shown])
