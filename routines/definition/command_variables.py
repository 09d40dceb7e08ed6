"""Finds the variables that a routine needs, and those that it names where nothing would fill them in."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from routines.core.redaction import names_a_secret
from routines.core.settings import INHERITED, VARIABLE
from routines.definition.grants import commands_of, variables_of
from routines.definition.keys import TIMES
from routines.definition.routine import Routine
from routines.definition.shell_names import names_in

Why: TypeAlias = Literal["unlisted", "unlisted at its source", "quoted", "in a prompt"]

_GIVEN = {*INHERITED.split(), *TIMES, "PWD", "OLDPWD", "HOSTNAME", "SHLVL", "IFS", "_"}
_OURS = re.compile(r"ROUTINES_(?:RUN|FILE|BRANCH|COMMIT|BASE|IDEMPOTENCY_KEY)")
_OF_THE_GATE = ("_API_KEY", "_BASE_URL")


class Variables(NamedTuple):
    needed: list[str]
    """The names that must be set: those that we fill in, and the secrets that its commands use."""
    unfilled: list[tuple[str, Why]]
    """Each name that would come out empty or as written, and why."""


def read_variables(routine: Routine) -> Variables:
    uses = dict.fromkeys(_uses(routine))
    secrets = (name for name, why in uses if not why and names_a_secret(name))
    return Variables(
        sorted({*variables_of(routine), *secrets}),
        [(name, why) for name, why in uses if why and not (name in _GIVEN or _OURS.fullmatch(name))],
    )


def _uses(routine: Routine) -> Iterator[tuple[str, Why | None]]:
    placed = set()
    for source in filter(None, (*routine.sources, routine.when, *routine.not_on)):
        if command := source.target if source.kind == "command" else source.token_command:
            placed.add(command)
            names = _in_command(command, source.env, "unlisted at its source")
            yield from (each for each in names if not (source.metered and each[0].endswith(_OF_THE_GATE)))
    for target in routine.deliver:
        if target.kind == "command":
            placed.add(target.to)
            yield from _in_command(target.to, (*routine.env, *target.env), "unlisted")
    for command in commands_of(routine):
        if command not in placed:
            yield from _in_command(command, routine.env, "unlisted")
    for prompt in (routine.prompt, *(stage.prompt for stage in routine.stages)):
        yield from ((name, "in a prompt") for name in VARIABLE.findall(prompt))


def _in_command(command: str, env: tuple[str, ...], unlisted: Why) -> Iterator[tuple[str, Why | None]]:
    names = names_in(command)
    yield from ((name, "quoted") for name in sorted(names.quoted - names.filled))
    if not names.loads_a_file:
        yield from ((name, None if name in env else unlisted) for name in sorted(names.filled - names.own))
