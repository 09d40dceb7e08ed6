"""What a command prints."""

import contextlib
from dataclasses import replace
from datetime import timedelta
from typing import Any

from routines.core.children import ChildError, Finished, run_command
from routines.core.notice import Action
from routines.definition.parts import Source
from routines.sources.base import Context, Reading, SourceError, redact, seconds_allowed
from routines.sources.curl import sent_nothing
from routines.sources.formats.excerpt import output_excerpt
from routines.sources.isolation import SMALL, isolated_if_large
from routines.sources.pipes import failed_in_a_pipe
from routines.sources.plain import reading_of, rules_for
from routines.sources.text import one_line

TIMEOUT = timedelta(minutes=5)  # room for a real script, while a stuck one doesn't hold a slot for long
LONE_CHARACTERS = 2_000_000  # of a result that is one command's output; storing more holds up other runs
INSTALL_IT = "Install the program, or give its full path: a service has a shorter PATH than your shell."
MAKE_IT_EXECUTABLE = "Make the program executable, with chmod +x."


async def read(source: Source, context: Context, cursor: Any) -> Reading:
    command = source.target
    for name, value in context.times.items():
        command = command.replace(f"${{{name}}}", value)
    env = context.settings.child_env(context.run_id, source.env) | context.times
    run_it = Action("Run it", "run", context.routine.name)
    async with contextlib.AsyncExitStack() as stack:
        if source.metered:
            if context.metered is None:
                raise SourceError("it spends money, so it runs only in a real run.", run_it)
            # With the real key, the command could go round the gate.
            key = context.settings.env(context.settings.provider(source.metered).api_key_env or "")
            env = {name: value for name, value in env.items() if value != key}
            env |= await stack.enter_async_context(context.metered(source.metered))
        try:
            done = await run_command(
                command,
                cwd=context.routine.folder,
                env=env,
                timeout=seconds_allowed(source, TIMEOUT),
            )
        except ChildError as error:
            raise SourceError(error.message, _fix(error, context)) from None
        if done.status or failed_in_a_pipe(command, done, env):
            # Raised while the gate is open, as it may know the cause.
            raise _failure(done, source, context, never_left=await sent_nothing(command, done, env))
    limit = 0 if context.for_model or context.routine.sources[1:] else LONE_CHARACTERS
    work = (done.output, rules_for(source, context, cursor), limit)
    part, sent = await isolated_if_large(
        len(done.output), output_excerpt, *work, seconds=seconds_allowed(source)
    )
    return replace(reading_of(part), digest=sent)


def _failure(done: Finished, source: Source, context: Context, *, never_left: bool) -> SourceError:
    said = (done.stderr.strip() or done.stdout)[-SMALL:]  # with room for a secret that reaches into its end
    words = one_line(redact(said, source, context)[-300:], 900)
    ending = f": {words}" if words else "."
    return SourceError(
        f"it ended with status {done.status}{ending}" if done.status else f"its curl failed{ending}",
        done.fix or _status_fix(done.status, context),
        transient=never_left,
    )


def _fix(error: ChildError, context: Context) -> str:
    if not context.routine.folder.is_dir():
        return (
            "The routine's folder has gone. Put it back, or add the routine again from where its file is now."
        )
    return "Give it a longer `timeout`." if "seconds" in error.message else "Make it print less."


def _status_fix(status: int, context: Context) -> str:
    if status == 127:
        return INSTALL_IT
    if status == 126:
        return MAKE_IT_EXECUTABLE
    return f"Try it by hand in {context.routine.folder}. It is given only the variables that `env` lists."
