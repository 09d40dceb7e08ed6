"""Says which of a routine's variables aren't set, or stand where nothing fills them in."""

from collections.abc import Iterable, Iterator

from routines.core.notice import Action, Notice
from routines.core.redaction import names_a_secret
from routines.core.settings import Settings
from routines.core.typed_secrets import LEFT_OUT
from routines.definition.command_variables import Why, read_variables
from routines.definition.grants import commands_of, grants_of, variables_of
from routines.definition.routine import Routine

_EMPTY = "has a command that isn't given {}, so it would be empty."
_FAULTS: dict[Why, tuple[str, str]] = {
    "unlisted": (_EMPTY, "Add `env: [{}]` to the routine"),
    "unlisted at its source": (_EMPTY, "Add `env: [{}]` to that source"),
    "quoted": (
        "has {} in single quotes, where the shell doesn't fill it in.",
        "Use double quotes, and `env: [{}]`",
    ),
    "in a prompt": ("has ${{{}}} in a prompt, which is sent as written.", "Use it in a source or a command"),
}


def notes_on_variables(routine: Routine, settings: Settings) -> list[Notice]:
    """Name the variables that it lacks, which may be set later or elsewhere, and those named in vain."""
    needed, unfilled = read_variables(routine)
    unset = [
        Notice(f"{routine.name} needs {name}, which is not set.", (Action(settings.how_to_set(name)),))
        for name in needed
        if not settings.env(name)
    ]
    return [*unset, *named_in_vain(routine.name, unfilled, settings)]


def named_in_vain(routine: str, names: Iterable[tuple[str, Why]], settings: Settings) -> Iterator[Notice]:
    """Tell of those that are meant as variables: they are set here, or are named as a secret is."""
    for name, why in names:
        is_a_secret = name.isupper() and names_a_secret(name) and why.startswith("unlisted")
        if is_a_secret or settings.env(name):
            fault, fix = _FAULTS[why]
            yield Notice(f"{routine} {fault.format(name)}", (Action(fix.format(name), "edit", routine),))


def secrets_to_type(routine: Routine) -> list[str]:
    """List the names that a backup put where nothing fills them in, as in a command or a prompt."""
    handed_over = {grant.what for grant in grants_of(routine) if grant.kind == "env"}
    in_commands = set(LEFT_OUT.findall(" ".join(commands_of(routine)))) - handed_over
    in_vain = LEFT_OUT.findall(" ".join(f"${{{name}}}" for name, _ in read_variables(routine).unfilled))
    elsewhere = set(LEFT_OUT.findall(routine.model_dump_json())) - handed_over - set(variables_of(routine))
    return sorted(in_commands.union(elsewhere, in_vain))
