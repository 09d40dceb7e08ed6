"""What a run reads before it thinks, and the first message that is made of it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlmodel import col, select

from routines.core import clock
from routines.core.settings import Settings
from routines.definition.parts import Part
from routines.definition.routine import Routine
from routines.definition.source_kinds import KINDS
from routines.runs import answer_schema, notebook
from routines.runs.cursors import WATCH, cursors_of
from routines.sources.base import LAST_RUN, Context, PastResult
from routines.sources.base import times_of as times_of
from routines.sources.gather import Gathered, fence, identity
from routines.store.database import Store
from routines.store.runs import OWN, result_of
from routines.store.tables import RoutineRow, RunRow


def with_last_run(routine: Routine, last_run: datetime | None, now: datetime) -> Routine:
    """Fill `${LAST_RUN}` and `${TODAY}` in to every prompt, command and check. A source fills in its own."""
    times = times_of(routine, last_run, now)

    def fill(value: Any) -> Any:
        if isinstance(value, str):
            return value.replace(LAST_RUN, times["LAST_RUN"]).replace("${TODAY}", times["TODAY"])
        if isinstance(value, tuple):
            return tuple(map(fill, value))
        if isinstance(value, dict):
            return {key: fill(each) for key, each in value.items()}
        if isinstance(value, Part):
            given = vars(value).items()
            texts = {
                name: fill(each) for name, each in given if each and name not in ("sources", "when", "ping")
            }
            return value.model_copy(update=texts)
        return value

    filled: Routine = fill(routine)
    return filled


def beside_events(routine: Routine, events: Sequence[str]) -> Routine:
    """Return the routine with the sources that this run reads.

    A feed or mailbox that is also the trigger would only repeat the events. With no event, as in a run by
    hand, the trigger is read as a source, so that there is something to work on.
    """
    if not (when := routine.when) or not KINDS[when.kind].readable:
        return routine
    others = tuple(source for source in routine.sources if identity(source) != identity(when))
    if events:
        sources = others if KINDS[when.kind].events_are_its_items else routine.sources
    elif others == routine.sources:
        # With nothing else to read, a trigger that can't be read leaves nothing worth paying for.
        sources = (when.model_copy(update={"optional": bool(others)}), *others)
    else:
        return routine
    return routine.model_copy(update={"sources": sources})


def context_for(
    store: Store, settings: Settings, routine: Routine, stored: RoutineRow | None, **more: Any
) -> Context:
    """Return what the sources are read with. A trial has no `stored` routine, and starts from nothing."""

    def results(name: str, count: int) -> list[PastResult]:
        found = select(RunRow).where(RunRow.routine == name, RunRow.status == "succeeded", OWN)
        with store.read() as session:
            runs = session.exec(found.order_by(col(RunRow.created_at).desc()).limit(count))
            return [
                PastResult(run.finished_at or run.created_at, result_of(run).text or "", run.private)
                for run in runs
            ]

    cursors, last_run = {}, stored.last_good_at if stored else None
    if stored and (last_run or stored.last_run or routine.notes):
        with store.read() as session:
            cursors = cursors_of(session, routine.name)
    return Context(
        routine,
        settings,
        clock.now(),
        last_run=last_run,
        cursors=cursors,
        watch=cursors.get(WATCH),
        only_new=bool(stored),
        results=results,
        **more,
    )


def material(gathered: Gathered, events: Sequence[str]) -> str:
    return "\n\n".join(filter(None, [*(fence("event", text) for text in events), gathered.for_model]))


def first_message(context: Context, read: str) -> str:
    """Join the prompt, what was read and the time. The time is last, so that the rest can be cached."""
    routine = context.routine
    local = context.local_now
    present = f"It is {local:%A}, {local.day} {local:%B %Y, %H:%M} ({routine.timezone})."
    return "\n\n".join(filter(None, (task_of(routine), read, present)))


def task_of(routine: Routine) -> str:
    """Return the prompt, with what the model must know of the form of its answer."""
    form = routine.schema and answer_schema.instructions(routine), routine.notes and notebook.INSTRUCTIONS
    return "\n\n".join(part for part in (routine.prompt, *form) if part)
