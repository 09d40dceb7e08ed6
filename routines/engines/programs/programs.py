"""Which program a model's name stands for."""

import shutil

from routines.core.config import expanded
from routines.core.errors import InputError
from routines.core.notice import Action
from routines.core.providers import split_model
from routines.core.settings import Settings
from routines.engines.programs.acp import Acp
from routines.engines.programs.base import Program
from routines.engines.programs.claude_code import ClaudeCode
from routines.engines.programs.codex import Codex
from routines.engines.programs.copilot import Copilot
from routines.engines.programs.gemini import Gemini

_KNOWN: dict[str, type[Program]] = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "acp/gemini": Gemini,
    "acp/copilot": Copilot,
}


def open_program(model: str, settings: Settings) -> Program:
    """Return the program that a model names, without running it."""
    name, _ = split_model(model)
    if name in _KNOWN:
        return _KNOWN[name](model, settings)
    if name.startswith("acp/") and (config := settings.config.programs.get(name)) and config.command:
        return Acp(model, settings)
    raise InputError(
        f'"{name}" is not a program that is known here: {", ".join(_KNOWN)}.',
        Action(f'For another ACP program, set command under [programs."acp/NAME"] in {settings.config_file}'),
    )


def installed(settings: Settings) -> list[str]:
    """List the programs that are there, by the names of their models. None of them is run."""
    commands = {name: program.executable for name, program in _KNOWN.items()}
    commands |= {name: row.command[0] for name, row in settings.config.programs.items() if row.command}
    return [name for name, command in commands.items() if shutil.which(expanded(command))]
