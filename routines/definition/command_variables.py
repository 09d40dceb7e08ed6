"""Finds the variables that a routine's commands and prompts name in vain, as nothing would fill them in."""

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias

from routines.core.redaction import names_a_secret
from routines.core.settings import INHERITED, VARIABLE
from routines.definition.grants import commands_of, grants_of, variables_of
from routines.definition.keys import TIMES
from routines.definition.routine import Routine
from routines.definition.shell_names import names_in

Why: TypeAlias = Literal["unlisted", "unlisted at its source", "quoted", "in a prompt"]

_GIVEN = {*INHERITED.split(), *TIMES, "PWD", "OLDPWD", "HOSTNAME", "SHLVL", "IFS", "_"}
_OURS = re.compile(r"ROUTINES_(?:RUN|FILE|BRANCH|COMMIT|BASE|IDEMPOTENCY_KEY)")
_OF_THE_GATE = ("_API_KEY", "_BASE_URL")


def needed_variables(routine: Routine) -> list[str]:
    """List the names that must be set: those that we fill in, and the secrets that `env` hands over."""
    listed = (grant.what for grant in grants_of(routine) if grant.kind == "env")
    return sorted({*variables_of(routine), *filter(names_a_secret, listed)})


def unfilled(routine: Routine) -> list[tuple[str, Why]]:
    """List each name that would come out empty or as written, and why."""
    found: list[tuple[str, Why]] = []
    placed = set()
    for source in filter(None, (*routine.sources, routine.when, *routine.not_on)):
        if command := source.target if source.kind == "command" else source.token_command:
            placed.add(command)
            names = _in_command(command, source.env, "unlisted at its source")
            found += (each for each in names if not (source.metered and each[0].endswith(_OF_THE_GATE)))
    for target in routine.deliver:
        if target.kind == "command":
            placed.add(target.to)
            found += _in_command(target.to, (*routine.env, *target.env), "unlisted")
    for command in commands_of(routine):
        if command not in placed:
            found += _in_command(command, routine.env, "unlisted")
    for prompt in (routine.prompt, *(stage.prompt for stage in routine.stages)):
        found += ((name, "in a prompt") for name in VARIABLE.findall(prompt))
    return [each for each in dict.fromkeys(found) if not (each[0] in _GIVEN or _OURS.fullmatch(each[0]))]


def _in_command(command: str, env: tuple[str, ...], unlisted: Why) -> Iterator[tuple[str, Why]]:
    names = names_in(command)
    yield from ((name, "quoted") for name in sorted(names.quoted))
    if not names.loads_a_file:
        yield from ((name, unlisted) for name in sorted(names.filled - names.own - set(env)))
