"""Bringing a backup's routines back, so that each next runs at a time that is still to come."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from zoneinfo import ZoneInfo

from sqlmodel import Session, col, select, update

from routines.admin.backup.secrets import Scrubber
from routines.core import clock
from routines.core.errors import InputError
from routines.core.notice import Action, Notice
from routines.core.settings import Settings
from routines.definition.grants import variables_of
from routines.runs import lifecycle
from routines.runs.record import lift_holds
from routines.scheduling.time_off import BY_ALL
from routines.service import validation
from routines.service.routines import would_run
from routines.service.variables import secrets_to_type
from routines.spend.forecast import refresh_forecast
from routines.store.routines import routine_of
from routines.store.runs import HELD, OWN
from routines.store.tables import RoutineRow, RunRow

_PAUSE = ("state", "paused_by", "resume_at", "own_resume_at")
_KEPT = (
    *_PAUSE,
    *("billing", "last_good_at", "last_run", "failures", "costly_failures", "told"),
    *("file_text", "file_mark", "token_limit", "was_on"),
)


def is_same(here: RoutineRow, theirs: RoutineRow, settings: Settings) -> bool:
    """Say whether the two are alike but for secrets, which the one that is here still has."""
    same_text = theirs.text == here.text or theirs.text == Scrubber(here.name, settings).routine(here.text)
    return same_text and (here.model, here.timezone) == (theirs.model, theirs.timezone)


def bring_back(
    session: Session, settings: Settings, theirs: RoutineRow, left_out: dict[str, str]
) -> list[Notice]:
    """Restore one routine, and return what the person should know of it."""
    here = session.get(RoutineRow, theirs.name)
    if here and is_same(here, theirs, settings):
        _catch_up(session, here, theirs)
        here.token_limit, here.was_on = here.token_limit or theirs.token_limit, here.was_on or theirs.was_on
        row, notes = here, list[Notice]()
    else:
        row, notes = _as_restored(settings, theirs, here, left_out)
        row = session.merge(row)
        its = col(RunRow.routine) == row.name
        if row.state == "active":
            lifecycle.wake_soon(session, HELD, OWN, its)  # its other text may not be held
        else:
            lift_holds(session, row)
        if not here:  # it was removed or lost, and its runs are its own again
            since = col(RunRow.created_at) >= theirs.created_at
            session.exec(update(RunRow).where(its, since, col(RunRow.kind) == "real").values(own=True))
    with contextlib.suppress(InputError):  # one that can't be read has been paused for it
        refresh_forecast(session, settings, row)
    return notes


def still_paused(session: Session) -> Iterator[Notice]:
    """Say so if all were paused here with no end, as they are in a file that the home had moved from."""
    if session.exec(select(RoutineRow.name).where(BY_ALL, col(RoutineRow.resume_at).is_(None))).first():
        yield Notice(
            "Routines that were paused together stay paused.", (Action("Turn them on", "resume", "--all"),)
        )


def _catch_up(session: Session, here: RoutineRow, theirs: RoutineRow) -> None:
    """Bring the routine up to the runs that only the backup knows of."""
    if theirs.last_good_at and (not here.last_good_at or theirs.last_good_at > here.last_good_at):
        here.last_good_at, here.last_run = theirs.last_good_at, theirs.last_run
        lift_holds(session, here)
    if theirs.state == "completed" and here.state == "active" and here.anchor == theirs.anchor:
        here.state, here.next_run = "completed", None
        lift_holds(session, here)


def _as_restored(
    settings: Settings, theirs: RoutineRow, here: RoutineRow | None, left_out: dict[str, str]
) -> tuple[RoutineRow, list[Notice]]:
    name, notes, was_due = theirs.name, [], theirs.next_run
    theirs.hook_secret = here.hook_secret if here else None
    row, why = theirs, None
    try:
        row = validation.draft_row(settings, name, theirs.text, folder=Path(theirs.folder), old=theirs)
        row.model = theirs.model
        if would_run(theirs):
            validation.check_routine(row, settings)
        if theirs.state == "active":
            validation.start_clock(row)
            if row.next_run and row.next_run <= clock.now():
                raise InputError("Its time has passed.")
    except InputError as error:
        why = Notice(error.message.removeprefix(f"{name}: "), error.actions)
    if steps := list(_to_put_back(settings, row, left_out)):
        why = Notice("A backup holds no secrets.", (*steps, Action("Then", "resume", name)))
    for kept in _KEPT:
        setattr(row, kept, getattr(theirs, kept))
    if here:
        row.last_good_at = max(filter(None, (here.last_good_at, theirs.last_good_at)), default=None)
        row.last_run = here.last_run or theirs.last_run
        if would_run(row) and here.state in ("paused", "draft"):
            for kept in _PAUSE:  # a restore turns on nothing that a person has turned off
                setattr(row, kept, getattr(here, kept))
    row.resume_at = row.resume_at and max(row.resume_at, clock.now())
    if why and would_run(row):
        row.state, row.paused_by, row.resume_at, row.own_resume_at = "paused", "restore", None, None
        notes.append(Notice(f"{name} came back paused. {why.text}", why.actions))
    elif row.state == "active" and not here and was_due and was_due < clock.now():
        text = f"{name} fell due after the backup, on {clock.time_text(was_due, ZoneInfo(row.timezone))}."
        notes.append(Notice(text, (Action("If it hasn't run since", "run", name),)))
    if row.state != "active":
        row.next_run = row.next_look = None
    if row.hook_secret and not (here and here.hook_secret):
        notes.append(Notice(f"{name}'s webhook has a new address.", (Action("See it", "show", name),)))
    return row, notes


def _to_put_back(settings: Settings, row: RoutineRow, left_out: dict[str, str]) -> Iterator[Action]:
    """Say where each secret goes that the routine lacks."""
    try:
        routine = routine_of(row)
    except InputError:  # a name in a schedule, say, makes it unreadable
        filled, to_type = list(left_out), list[str]()
    else:
        filled, to_type = variables_of(routine), secrets_to_type(routine)
    for variable, what in left_out.items():
        if variable in filled and not settings.env(variable):
            yield Action(f"Add a line {variable}=… to {settings.env_file}: {what}")
        if variable in to_type:
            yield Action(f"Put {what} in place of ${{{variable}}}", "edit", row.name)
