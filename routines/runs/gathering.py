"""A run's first stretch: its condition, its events and its sources."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from routines.core import clock
from routines.core.checkpoint import Read
from routines.core.notice import Action, Notice
from routines.core.outcome import Halt, held
from routines.definition.routine import Routine
from routines.definition.source_kinds import KINDS, is_private
from routines.runs import holds, inputs, only_if, reading
from routines.runs.attempt import Attempt
from routines.runs.commands import CommandOutputs
from routines.runs.cursors import FINGERPRINT, NOTEBOOK, PRIVATE_MEMORY
from routines.runs.events import take_events
from routines.runs.notebook import Notebook
from routines.runs.notices import alert
from routines.runs.record import take_over
from routines.sources.base import Context, SourceError, mark_of
from routines.sources.gather import Gathered, fence, gather
from routines.sources.watch import for_person
from routines.store import facts
from routines.store.tables import RoutineRow

OPTIONAL_PATIENCE = timedelta(hours=3)  # then the fault is likelier the sources' than the network's


@dataclass(frozen=True, slots=True)
class Material:
    context: Context
    for_model: str
    for_person: str
    """The same as Markdown, for a routine with no model."""


async def gather_for(
    attempt: Attempt,
    routine: Routine,
    metered: Callable[[str], AbstractAsyncContextManager[dict[str, str]]],
    *,
    for_model: bool,
    times: dict[str, str],
) -> Material:
    """Read all that the run works on, and keep it with the run. Raises `Halt` if it is not to go on."""
    await _ask_command(attempt, routine, times)
    events = _take_events(attempt, routine)
    read = reading.beside_events(routine, events)
    context = reading.context_for(
        attempt.store,
        attempt.settings,
        read,
        attempt.row,
        run_id=attempt.run_id,
        metered=metered,
        for_model=for_model,
    )
    commands = None
    if any(KINDS[each.kind].once for each in read.sources):
        commands = CommandOutputs(attempt, partial(_wait_if_offline, attempt, read))
    attempt.only_reading = not commands
    try:
        gathered = await _gather(attempt, replace(context, once=commands.once) if commands else context)
    finally:
        attempt.only_reading = False
    earlier = commands.earlier() if commands else []
    for row, output in earlier:
        label = f"command output of {clock.time_text(row.at, context.zone)}, not yet reported"
        gathered.blocks[f"{row.key} {row.run_id} {row.number}"] = fence(label, output.text)
    if routine.notes:
        notebook = Notebook.among(context.cursors)
        gathered.blocks[NOTEBOOK], attempt.checkpoint["notebook"] = notebook.block, notebook.text
        attempt.private |= notebook.private
    for key, text in gathered.blocks.items():
        attempt.keep_input("reading", key, text)
    attempt.private |= gathered.private or bool(earlier)
    attempt.private |= bool(context.cursors.get(PRIVATE_MEMORY))
    attempt.checkpoint["read"] = Read(
        at=context.now.isoformat(),
        since=inputs.read_since(attempt.row),
        cursors=gathered.cursors | ({FINGERPRINT: gathered.fingerprint} if routine.only_if else {}),
        footnotes=[*gathered.missing, *gathered.credits],
        missing=list(gathered.failed),
        outputs=commands.given if commands else [],
    )
    if routine.only_if and routine.only_if.kind == "changed":
        stand_in = events and (not routine.sources or read.sources != routine.sources)
        if context.cursors.get(FINGERPRINT) == gathered.fingerprint and not (stand_in or earlier):
            raise only_if.skip("Nothing has changed since its last run.")
    digests = (for_person(routine.when, events), *(output.digest for _, output in earlier), gathered.digest)
    return Material(context, reading.material(gathered, events), "\n\n".join(filter(None, digests)))


async def _ask_command(attempt: Attempt, routine: Routine, times: dict[str, str]) -> None:
    """Ask an `only_if` command before anything is read, so that a no marks nothing as read."""
    if not routine.only_if or routine.only_if.kind != "command" or attempt.checkpoint.get("said_yes"):
        return
    subject = f"only-if:{mark_of(routine.name, routine.only_if.text)}"
    if refusal := await only_if.ask_command(routine, attempt.settings, attempt.run_id, times):
        events_lapse = bool(routine.when and not KINDS[routine.when.kind].events_keep)
        if attempt.row and events_lapse:
            with attempt.write() as session:  # their moment will have passed by the next yes
                take_events(session, attempt.run, unclaimed=True)
        if attempt.row and refusal.is_suspect:
            _tell_of_suspect_no(attempt, attempt.row, subject, refusal, events_lapse=events_lapse)
        raise only_if.skip(refusal.text)
    attempt.checkpoint["said_yes"] = True
    with attempt.write() as session:
        facts.TOLD.of(subject).forget(session)


def _tell_of_suspect_no(
    attempt: Attempt, row: RoutineRow, subject: str, refusal: only_if.Refusal, *, events_lapse: bool
) -> None:
    """Tell, once a streak, of a no that came with an error: a broken command says no for ever."""
    with attempt.write() as session:
        if facts.first_time(session, subject):
            text = f"{refusal.text}\nIf that is a real no, do nothing. You are told again only after a yes."
            if events_lapse:
                text += " Meanwhile its events are passed over."
            notice = Notice(text, (Action("Correct it", "edit", row.name),))
            alert(session, attempt.settings, row, f"{row.title} may have a broken only_if", notice)


def _take_events(attempt: Attempt, routine: Routine) -> list[str]:
    run, events = attempt.run, []
    if attempt.row and routine.when:
        with attempt.write() as session:
            take_over(session, run)
            events = take_events(session, run, unclaimed=not run.takes_over)
    if run.trigger == "event" and not events:
        raise only_if.skip("Another run had dealt with its events.")
    for event in events:
        attempt.keep_input("event", event.key, event.text)
        attempt.private |= event.private
    attempt.private |= bool(routine.when and is_private(routine.when))
    return [event.text for event in events]


def _has_patience(attempt: Attempt) -> bool:
    """Say whether the run may still wait for a network that it could do without."""
    run, row = attempt.run, attempt.row
    if not (row and holds.can_wait(run, row)):
        return False
    return holds.waited_for_source(run) < OPTIONAL_PATIENCE and not holds.is_too_late(run, row)


async def _wait_if_offline(attempt: Attempt, routine: Routine) -> None:
    """Hold a run whose command would use up its one turn with no network."""
    if attempt.row and _has_patience(attempt):
        from routines.runs.network import unfound_host

        if host := await unfound_host(routine, attempt.row.model, attempt.settings):
            text = f"Its command waits for the network: {host} can't be found."
            raise Halt(held("source", text, Action("Run it all the same", "run", routine.name)))


async def _gather(attempt: Attempt, context: Context) -> Gathered:
    run, row = attempt.run, attempt.row

    def wait_for_the_network(failed: dict[str, Notice]) -> None:
        """Hold a run that would be bought without its news. Sources that the last run lacked too are down."""
        if row and failed.keys() - set(row.missing_sources or ()) and _has_patience(attempt):
            first = next(iter(failed.values()))
            raise Halt(held("source", first.text, *first.actions))

    try:
        return await gather(context, wait_for_the_network)
    except SourceError as error:
        if error.transient and holds.can_wait(run, row):
            raise Halt(held("source", error.message, *error.actions)) from None
        raise
