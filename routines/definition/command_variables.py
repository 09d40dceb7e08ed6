"""Finds the variables that a routine's commands and prompts name in vain, as nothing would fill them in."""

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias

from routines.core.redaction import names_a_secret
from routines.core.settings import INHERITED, VARIABLE
from routines.definition.grants import commands_of, grants_of, variables_of
from routines.definition.keys import TIMES
from routines.definition.routine import Routine

Why: TypeAlias = Literal["unlisted", "unlisted at its source", "quoted", "in a prompt"]

_PIECES = re.compile(r"""\\.|(?<!\S)#[^\n]*|'[^']*'|"(?:\\.|[^"\\])*+"|[^\\'"#]+""", re.DOTALL)
_NAMED = re.compile(r"\\.|\$\{?([A-Za-z_]\w*)", re.DOTALL)
_SETS = re.compile(
    r"""(?<![\w$?&-])(\w++)=(?!["']?\$\{?\1\b)  # but not `TOKEN=$TOKEN`
    |\b(?:for|as)\ \$?(\w+)|\bread\ ([\w -]{1,99})|--arg\w{0,4}\ (\w+)  # the shell's and jq's""",
    re.VERBOSE,
)
_LOADS_A_FILE = re.compile(r"""(?:^|[;&(\n]|-c ['"]|then|do) {0,9}(?:\. |source |eval |export "?[$`])""")
_READS_QUOTES_HERE = re.compile(r"sh (?:-\w+ ){0,3}-\w*c |envsubst")
_RUNS_ELSEWHERE = re.compile(r"\b(?:ssh|docker|podman|kubectl|dotenv) ")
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
        found += ((name, "in a prompt") for name in VARIABLE.findall(prompt) if name not in routine.env)
    return [each for each in dict.fromkeys(found) if not (each[0] in _GIVEN or _OURS.fullmatch(each[0]))]


def _in_command(command: str, env: tuple[str, ...], unlisted: Why) -> Iterator[tuple[str, Why]]:
    if "$" not in command:
        return
    own = {"", *(name for names in _SETS.findall(command) for name in " ".join(names).split())}
    is_remote, is_reread = _RUNS_ELSEWHERE.search(command), _READS_QUOTES_HERE.search(command)
    is_loaded = _LOADS_A_FILE.search(command)
    for piece in _PIECES.findall(command):
        is_quoted = piece.startswith("'")
        if piece.startswith("#") or (is_quoted and is_remote):
            continue
        for name in sorted(set(_NAMED.findall(piece)) - own):
            if is_quoted and not is_reread:
                yield name, "quoted"
            if name not in env and not is_loaded:
                yield name, unlisted
