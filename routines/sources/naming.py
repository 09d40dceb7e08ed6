"""What a source is called, in words that give no secret away."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace

from routines.core.errors import RoutinesError, StoreError
from routines.core.redaction import ADDRESS
from routines.definition.parts import Source
from routines.definition.source_kinds import KINDS
from routines.sources.base import Context, SourceError, redact
from routines.sources.shell_text import first_program
from routines.sources.text import one_line

_SECRET_LOOKING = re.compile(
    r"[?#]|private|secret|token|key|(?=[\w-]{0,99}\d)[\w-]{12}|\w{20}", re.IGNORECASE
)


def shown(target: str) -> str:
    """Give an unexpanded address, or only its host where the rest could be a secret."""
    if not (found := ADDRESS.match(target)):
        return one_line(target.partition("?")[0], 120)
    _, login, host, path, rest = found.groups()
    return host if login or _SECRET_LOOKING.search(path + rest) else found[0]


def label(source: Source) -> str:
    if source.name:
        return f"{source.kind} {source.name}"
    if KINDS[source.kind].target == "command":  # its arguments may hold a secret
        return f"command {first_program(source.target)}".strip()
    if KINDS[source.kind].target == "path" and "://" not in source.target:
        return f"{source.kind} {one_line(source.target, 120)}"
    return f"{source.kind} {shown(source.target)}".strip()


@contextlib.contextmanager
def named_errors(source: Source, context: Context) -> Iterator[None]:
    """Add to an error which source it was about, and hide the secrets in it."""
    try:
        yield
    except RoutinesError as error:
        if isinstance(error, StoreError):
            raise
        message = redact(f"The {label(source)} can't be read: {error.message}", source, context)
        actions = [replace(each, label=redact(each.label, source, context)) for each in error.actions]
        transient = isinstance(error, SourceError) and error.transient
        answered = not (isinstance(error, SourceError) and error.unreachable)
        raise SourceError(message, *actions, transient=transient, answered=answered) from None
