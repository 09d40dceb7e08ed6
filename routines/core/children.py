"""Child processes that end, with everything that they started, when we stop them or die."""

import asyncio
import contextlib
import os
import shlex
import signal
import subprocess
from asyncio.subprocess import Process, SubprocessStreamProtocol
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

from routines.core.errors import RoutinesError

MAX_OUTPUT_BYTES = 20_000_000
NOT_RUN = (126, 127)  # the shell's "couldn't run it"


class ChildError(RoutinesError):
    """It couldn't start, ran out of time or printed too much."""


@dataclass(frozen=True, slots=True)
class Finished:
    status: int
    output: bytes
    """Its standard output. Decoding megabytes takes long enough to be left to another process."""
    stderr: str
    fix: str | None = None
    """What to do about a script that failed because of its line ends."""

    @property
    def stdout(self) -> str:
        return self.output.decode(errors="replace")


@contextlib.asynccontextmanager
async def child(command: str | Sequence[str], *, cwd: Path, env: Mapping[str, str]) -> AsyncIterator[Process]:
    """Start a child with three pipes, in a session of its own. A string goes to the shell; a list doesn't."""
    # Started through the loop, which also gives the transport: nothing else can close the child's pipes.
    loop = asyncio.get_running_loop()
    streams = partial(SubprocessStreamProtocol, MAX_OUTPUT_BYTES, loop)
    options: dict[str, Any] = {"cwd": cwd, "env": env, "start_new_session": True}
    try:
        if isinstance(command, str):
            transport, protocol = await loop.subprocess_shell(streams, command, **options)
        else:
            transport, protocol = await loop.subprocess_exec(streams, *command, **options)
    except OSError as error:
        raise ChildError(f"{error.filename}: {error.strerror}.") from None
    except ValueError as error:
        raise ChildError(f"The command can't be started: {error}.") from None
    process = Process(transport, protocol, loop)
    with contextlib.closing(transport):
        try:
            with _lifeline(process):
                yield process
        finally:
            _close_pipes(transport)
            await process.wait()


def _close_pipes(transport: asyncio.SubprocessTransport) -> None:
    """Close a child's pipes, or `wait` would wait for them to be read.

    On POSIX, closing the whole transport could reap the child behind asyncio's back, which prints a warning.
    """
    if os.name != "posix":
        transport.close()
    stdin = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
    if stdin.get_write_buffer_size():
        stdin.abort()
    for pipe in filter(None, map(transport.get_pipe_transport, (0, 1, 2))):
        pipe.close()


def _lifeline(process: Process) -> contextlib.ExitStack:
    """Return a context that ends the child's group on exit. If we are killed, a waiting shell does it."""
    ending = contextlib.ExitStack()
    if os.name == "posix":
        watcher = ending.enter_context(
            subprocess.Popen(
                ["/bin/sh", "-c", f"read _; kill -9 -{process.pid}"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={},
                start_new_session=True,
            )
        )
        ending.callback(watcher.kill)
        ending.callback(_end_group, process.pid)
    return ending


def _end_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):  # it had ended by itself
        os.killpg(leader, signal.SIGKILL)


async def run_command(
    command: str | Sequence[str], *, cwd: Path, env: Mapping[str, str], timeout: float, stdin: str = ""
) -> Finished:
    """Run a command to its end, and return its status and what it printed."""

    async def drain(stream: asyncio.StreamReader | None) -> bytes:
        assert stream is not None
        data = bytearray()
        while chunk := await stream.read(1 << 16):
            data += chunk
            if len(data) > MAX_OUTPUT_BYTES:
                raise ChildError(f"It printed more than {MAX_OUTPUT_BYTES // 1_000_000} MB, the limit.")
        return bytes(data)

    async with child(command, cwd=cwd, env=env) as process:
        assert process.stdin is not None
        process.stdin.write(stdin.encode(errors="replace"))
        process.stdin.close()
        try:
            async with asyncio.timeout(timeout):
                stdout, stderr = await asyncio.gather(drain(process.stdout), drain(process.stderr))
                status = await process.wait()
        except TimeoutError:
            raise ChildError(f"It was stopped after {timeout:g} seconds.") from None
    said = stderr.decode(errors="replace")
    if status and said and (script := _windows_script(command, cwd, started=status not in NOT_RUN)):
        fix = f"Save {script} with Unix line ends."
        return Finished(status, stdout, f"{said}({script.name} has Windows line ends)", fix)
    return Finished(status, stdout, said)


def _windows_script(command: str | Sequence[str], cwd: Path, *, started: bool) -> Path | None:
    """Return the script that a command starts or hands to a shell, if it was saved on Windows."""
    with contextlib.suppress(OSError, ValueError, IndexError, RuntimeError):
        first, *rest = shlex.split(command) if isinstance(command, str) else command
        by_shell = Path(first).name in ("sh", "bash", "dash", "zsh")
        name = next((word for word in rest if not word.startswith("-")), "") if by_shell else first
        if (by_shell or not started) and (script := cwd / Path(name).expanduser()).is_file():
            with script.open("rb") as file:
                if file.readline(1000).endswith(b"\r\n"):
                    return script
    return None
