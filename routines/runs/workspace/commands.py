"""A routine's own shell commands: `setup`, `on_success` and its checks."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from routines.agent.job import Job
from routines.core.children import ChildError, run_command
from routines.core.typed_secrets import command_hider

COMMAND_SECONDS = 1800  # installing dependencies, or a whole test suite
SHOWN_CHARACTERS = 3000  # room for a traceback, without a build log filling the model's window


@dataclass(frozen=True, slots=True)
class Ran:
    status: int | None
    """`None` if it never got to exit."""
    words: str

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def failure(self) -> str:
        how = "didn't finish" if self.status is None else f"exited with status {self.status}"
        return f"{how}:\n{self.words}" if self.words else f"{how}."


async def run_own(
    job: Job,
    command: str | Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    seconds: float = COMMAND_SECONDS,
) -> Ran:
    full_env = job.settings.child_env(job.journal.run_id, job.routine.env) | dict(env or {})
    try:
        done = await run_command(command, cwd=job.folder, env=full_env, timeout=seconds, stdin=stdin)
    except ChildError as error:
        return Ran(None, error.message)
    hide = command_hider(command if isinstance(command, str) else shlex.join(command), job.settings)
    words = hide("\n".join(filter(None, (done.stdout.strip(), done.stderr.strip()))))
    if len(words) > SHOWN_CHARACTERS:
        half = SHOWN_CHARACTERS // 2
        words = f"{words[:half]}\n[{len(words) - 2 * half} characters left out]\n{words[-half:]}"
    return Ran(done.status, words)
