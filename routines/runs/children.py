"""Runs that begin from another run's transcript: follow-ups and replays.

A child has no stored routine and reads no source, so it moves no cursor and ends no other run. Its own text
holds only the settings that were picked for it, which keeps out any command, workspace or delivery.
"""

import asyncio
import contextlib
import shutil
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlmodel import Session

from routines.core import clock
from routines.core.checkpoint import Checkpoint, Read
from routines.core.notice import Action, Notice
from routines.core.outcome import RunKind
from routines.core.settings import Settings
from routines.core.transcript import Message, ToolResult
from routines.notify.outbox import enqueue
from routines.runs import inputs, lifecycle, steps
from routines.store.routines import routine_of
from routines.store.runs import notice_of, result_of
from routines.store.tables import RoutineRow, RunRow, StepRow

_WRITING = ("shell", "write_file", "edit_file")
_NOT_RUN = "This call was not run."


def queue_child(
    session: Session,
    settings: Settings,
    parent: RunRow,
    row: RoutineRow,
    kind: RunKind,
    messages: Sequence[Message],
    *,
    attended: bool,
    footnotes: Sequence[str] = (),
) -> RunRow:
    """Queue a run that goes by `row` and answers the last of `messages`."""
    now, (*earlier, last) = clock.now(), [_hidden_again(message, settings) for message in messages]
    state = Checkpoint(read=Read(at=now.isoformat(), cursors={}, footnotes=list(footnotes)))
    if any(call.name in _WRITING for message in earlier for call in message.calls):
        state["tools"] = {"shell": True}  # any file may hold the model's own words
    more: dict[str, Any] = {
        "definition": inputs.definition_of(row),
        "private": parent.private,
        "state": state,
    }
    run = lifecycle.queue(
        session, row, "manual", kind=kind, parent=parent.id, attended=attended, takes_over=False, **more
    )
    taken: dict[str, Any] = {
        "text": f"It goes on from run {parent.id}.",
        "messages": [steps.to_json(message) for message in earlier],
    }
    for number, (step, data) in enumerate(
        [*([("rewrite", taken)] if earlier else []), ("message", steps.to_json(last))], 1
    ):
        session.add(StepRow(run_id=run.id, number=number, at=now, kind=step, data=data))
    session.flush()
    return run


def _hidden_again(message: Message, settings: Settings) -> Message:
    """Return a stored turn without the secrets that were not known when it was stored."""
    results = tuple(replace(result, text=settings.redact(result.text)) for result in message.results)
    return steps.without_secrets(
        replace(message, text=settings.redact(message.text), results=results), settings
    )


def transcript_with(session: Session, run: RunRow, question: str) -> list[Message]:
    """Return the run's transcript with a question at its end; empty if it has none.

    Thinking is left out: a provider takes it back only under the very prompt and tools that it came with.
    """
    found = steps.replay(steps.steps_of(session, run.id))
    if not (messages := [replace(message, raw=None, usage=None) for message in found]):
        return []
    closed = tuple(ToolResult(call.id, call.name, _NOT_RUN, is_error=True) for call in messages[-1].calls)
    return [*messages, Message("user", question, results=closed)]


async def copy_files(settings: Settings, run: RunRow) -> None:
    """Give a follow-up its own copy of the files that its parent left."""
    if run.kind != "follow-up":
        return
    theirs, ours = (settings.home / "runs" / str(each) / "files" for each in (run.parent, run.id))
    if theirs.is_dir() and not ours.exists():
        with contextlib.suppress(shutil.Error):  # a socket or pipe can't be copied, and the rest has been
            await asyncio.to_thread(shutil.copytree, theirs, ours, symlinks=True)


def tell_follow_up(session: Session, settings: Settings, run: RunRow) -> None:
    """Queue a follow-up's answer, or why there is none yet."""
    if run.status == "stopped" or not (row := inputs.row_as_begun(run)):
        return
    routine, notice = routine_of(row), notice_of(run) or Notice("")
    title = routine.title
    if run.status == "succeeded":
        notice = Notice(result_of(run).text or "")
    elif run.status == "nothing-to-do":
        notice = Notice("There is nothing to add.")
    elif run.status == "needs-you":
        title = f"{title} needs you"
    else:
        title = f"{title} could not answer"
        notice += Notice("", (Action("See its steps", "log", run.id),))
    enqueue(session, settings, title, notice, run_id=run.id, channels=routine.notify)
