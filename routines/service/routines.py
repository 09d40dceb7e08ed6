"""Storing routines, and turning them on and off."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pydantic import Field
from sqlalchemy import ColumnElement
from sqlmodel import Session, col, select, update

from routines.core import clock
from routines.core.errors import InputError, NotFound, Outdated
from routines.core.notice import Action, Notice
from routines.core.providers import LIGHT
from routines.definition.file.change import change_routine_text
from routines.definition.names import check_name
from routines.notify.channels import channel_names
from routines.runs import lifecycle
from routines.runs.record import lift_holds, stand_down
from routines.scheduling import move_wait
from routines.scheduling.time_off import PASSED_OVER, leave_pause
from routines.service import validation, windows
from routines.service.base import Service, find_routine, only_a_person, wait_for
from routines.service.queries import view_routine, view_routines
from routines.service.revisions import check_seen
from routines.service.unreadable import unreadable_addresses
from routines.service.variables import notes_on_variables
from routines.service.views import RoutineView
from routines.sources.base import mark_of
from routines.spend.forecast import refresh_forecast
from routines.store.database import IN_A_QUERY
from routines.store.needs import needs_to_keep
from routines.store.routines import as_written, routine_of
from routines.store.runs import HELD, OWN
from routines.store.tables import EventRow, RoutineRow, RunRow

_FROM_TEXT = (
    "text",
    "folder",
    "file",
    "timezone",
    "model",
    "anchor",
    "hook_secret",
    "title",
    "summary",
    "schedule_text",
    "trigger",
    "billing",
    "queue",
    "run_on_full_plan",
    "runs_a_month",
    "early_by",
    "ends_at",
    "day_off_until",
)


Version: TypeAlias = tuple[str | None, ...]


@dataclass(frozen=True)
class Edit:
    """A new text for one routine."""

    name: str
    text: Callable[[RoutineRow | None], tuple[str, list[Notice]]]
    """Makes the text, and any notes on it, from the routine as it is stored. It may refuse."""
    folder: Path | None = None
    file: Path | None = None
    file_text: str | None = None
    formerly: str | None = None
    """The name that it is stored under, until `store` has called `first`."""
    model: str | None = None
    """Takes the place of the model that was fixed when it was added."""


class StoredRoutine(RoutineView):
    """A routine that was just stored or turned on. Its JSON is that of any routine."""

    notices: tuple[Notice, ...] = Field(default=(), exclude=True)
    """Its `notes`, with the actions apart."""
    effect: Literal["added", "updated", "unchanged"] = Field(default="updated", exclude=True)


def _stored(
    view: RoutineView, notices: list[Notice], before: Version | None, row: RoutineRow
) -> StoredRoutine:
    fields: dict[str, Any] = dict(view) | {"notes": tuple(map(str, notices)), "notices": tuple(notices)}
    fields["effect"] = "added" if not before else "unchanged" if before == _version(row) else "updated"
    return StoredRoutine(**fields)


def save(
    service: Service,
    name: str,
    text: str,
    *,
    folder: Path | None,
    draft: bool,
    model: str | None,
    new: bool,
    seen: str | None = None,
) -> StoredRoutine:
    name = check_name(name)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")

    def unless_outdated(old: RoutineRow | None) -> tuple[str, list[Notice]]:
        if seen is not None and not old:
            raise Outdated(f"{name} has been removed since you saw it.")
        if old and old.text != text:  # to save the same text twice loses nothing
            check_seen(name, old.text, seen)
        return text, []

    return store(service, [Edit(name, unless_outdated, folder)], draft=draft, default_model=model, new=new)[0]


def change(service: Service, name: str, changes: dict[str, object], *, draft: bool = False) -> StoredRoutine:
    with service.store.read() as session:
        name = find_routine(session, name).name
    return store(service, [_rewrite(name, lambda text: change_routine_text(text, changes))], draft=draft)[0]


def _rewrite(name: str, change: Callable[[str], str]) -> Edit:
    def changed(old: RoutineRow | None) -> tuple[str, list[Notice]]:
        if not old:
            raise NotFound(f"{name} was removed just now.")
        return change(old.text), []

    return Edit(name, changed)


def store(
    service: Service,
    edits: Sequence[Edit],
    *,
    draft: bool = False,
    default_model: str | None = None,
    new: bool = False,
    ask_provider: bool = False,
    first: Callable[[Session], None] | None = None,
    dry_run: bool = False,
) -> list[StoredRoutine]:
    """Store all the edits, or none. `first` begins their transaction, which a dry run then undoes.

    They are checked outside the write lock, since that may ask a provider. If a routine changes
    meanwhile, they are made again on what is stored then.
    """
    only_a_person()
    settings, names = service.settings, [edit.name for edit in edits]
    parsed = []  # held to the end, so that none is parsed again while others wait for the database
    while True:
        with service.store.read() as session:
            olds = _before(session, edits)
        rows, notes = [], {}
        for edit in edits:
            text, notes[edit.name] = edit.text(old := olds.get(edit.name))
            folder = edit.folder or (Path(old.folder) if old else Path.cwd())
            rows.append(
                validation.draft_row(
                    settings,
                    edit.name,
                    text,
                    folder=folder,
                    file=edit.file,
                    old=old,
                    default_model=default_model,
                )
            )
            rows[-1].model = edit.model or rows[-1].model
            parsed.append(as_written(edit.name, text, str(folder)))
        drafts = {name for name in names if draft or (name in olds and olds[name].state == "draft")}
        for name, said in _check(service, rows, drafts, ask_provider=ask_provider).items():
            notes[name] += said
        with service.store.write() as session:
            now, channels = _before(session, edits), channel_names(session, settings)
            if _marks(now) != _marks(olds):
                continue
            if first:
                first(session)
                now = _rows(session, names)
            before = {name: _version(row) for name, row in now.items()}
            stored = [_put(session, row, now.get(row.name), draft=draft, new=new) for row in rows]
            for row, edit in zip(stored, edits, strict=True):
                if edit.file_text is not None:
                    row.file_text, row.file_mark = edit.file_text, mark_of(edit.file_text)
            for row in stored:
                notes[row.name] += validation.check_links(session, row, channels)
                if row.state == "completed" and row.ends_at:
                    notes[row.name].append(Notice(f"{row.name} has no time left before its `until`."))
                if row.paused_by == "restore":
                    notes[row.name].append(validation.left_off(row.name))
                refresh_forecast(session, settings, row)
                row.needs = needs_to_keep(row.name, row.text, row.folder)
            session.flush()
            views = {
                view.name: view
                for some in _among(names)
                for view in view_routines(session, service.settings, some)
            }
            done = [_stored(views[row.name], notes[row.name], before.get(row.name), row) for row in stored]
            if dry_run:
                session.rollback()
            return done


def _before(session: Session, edits: Sequence[Edit]) -> dict[str, RoutineRow]:
    """Return the stored routine that each edit changes, by the edit's name."""
    names = {edit.formerly or edit.name: edit.name for edit in edits}
    return {names[stored]: row for stored, row in _rows(session, list(names)).items()}


def _version(row: RoutineRow) -> Version:
    return row.text, row.folder, row.model, row.timezone, row.state


def _marks(rows: dict[str, RoutineRow]) -> dict[str, tuple[Version, str | None]]:
    """Return all that an edit takes from each stored routine."""
    return {name: (_version(row), row.file_mark) for name, row in rows.items()}


def _among(names: list[str]) -> list[ColumnElement[bool]]:
    return [col(RoutineRow.name).in_(names[at : at + IN_A_QUERY]) for at in range(0, len(names), IN_A_QUERY)]


def _rows(session: Session, names: list[str]) -> dict[str, RoutineRow]:
    return {row.name: row for some in _among(names) for row in session.exec(select(RoutineRow).where(some))}


def _check(
    service: Service, rows: Sequence[RoutineRow], drafts: set[str], *, ask_provider: bool = False
) -> dict[str, list[Notice]]:
    """Refuse routines that can't be turned on, set who pays for each, and return the notes on each.

    What would refuse a draft is only a note: it is checked again when it is turned on.
    """
    checked: dict[tuple[str | None, bool], validation.ModelCheck] = {}
    notes: dict[str, list[Notice]] = {row.name: [] for row in rows}

    async def check_model(model: str | None, needs_price: bool) -> validation.ModelCheck:
        if (model, needs_price) not in checked:
            checked[model, needs_price] = await validation.check_model(
                service.spend, model, needs_price=needs_price, ask_provider=ask_provider
            )
        return checked[model, needs_price]

    async def check_all() -> None:
        for row in rows:
            try:
                validation.check_routine(row, service.settings)
            except InputError as error:
                if row.name not in drafts:
                    raise
                notes[row.name].append(error.notice)
            found = await check_model(row.model, row.name not in drafts)
            row.billing = found.billing
            notes[row.name] += found.notes + windows.notes(row, service.settings)
            routine = routine_of(row)
            notes[row.name] += notes_on_variables(routine, service.settings)
            notes[row.name] += validation.missing_folders(routine)
            notes[row.name] += unreadable_addresses(routine, service.settings)
            if (fallback := routine.fallback) and fallback != LIGHT:
                notes[row.name] += (await check_model(fallback, row.name not in drafts)).notes

    wait_for(check_all())
    return notes


def _put(
    session: Session, fresh: RoutineRow, row: RoutineRow | None, *, draft: bool, new: bool
) -> RoutineRow:
    if row and new:
        raise InputError(
            f"There is already a routine named {row.name}.", Action("Change it", "edit", row.name)
        )
    existed = bool(row)
    retimed = not row or (row.anchor, row.trigger) != (fresh.anchor, fresh.trigger) or bool(fresh.trigger)
    other_end = bool(row and row.ends_at != fresh.ends_at)
    if row:
        for name in _FROM_TEXT:
            setattr(row, name, getattr(fresh, name))
    else:
        session.add(row := fresh)
    if draft:
        stand_down(session, row, "draft")
    elif not routine_of(row).enabled:
        if would_run(row):
            stand_down(session, row, "paused")
            row.paused_by = "file"
    elif _is_back(row) or ((retimed or other_end) and row.state in ("active", "completed")):
        _set_going(session, row, retimed=retimed and existed)
    if existed and row.state == "active":
        _retry_held(session, row)  # the change may be what it waited for
    return row


def would_run(row: RoutineRow) -> bool:
    """Say whether it is on, or is off only for a time."""
    return row.state == "active" or bool(row.resume_at) or row.paused_by == "all"


def _is_back(row: RoutineRow) -> bool:
    """Say whether it was off only for its file, which said so or had gone."""
    return row.paused_by == "file" or (row.paused_by == "sync" and Path(row.file or "").is_file())


def _set_going(session: Session, row: RoutineRow, *, retimed: bool) -> None:
    if validation.has_ended(row):
        stand_down(session, row, "completed")
        return
    row.state, row.paused_by = "active", None
    validation.start_clock(row)
    if retimed and not row.trigger:
        lift_holds(session, row)  # the time that was held is no longer its time


def _retry_held(session: Session, row: RoutineRow) -> None:
    lifecycle.wake_soon(session, HELD, OWN, col(RunRow.routine) == row.name)


def resume(service: Service, name: str, shown: str | None = None) -> StoredRoutine:
    only_a_person()
    with service.store.read() as session:
        seen = find_routine(session, name)
    validation.check_enabled(seen)
    seen.model = seen.model or service.settings.default_model
    notes = _check(service, [seen], set())[seen.name]
    with service.store.write() as session:
        row = find_routine(session, name)
        if row.text != seen.text or shown not in (None, row.text):
            raise Outdated(f"{row.name} was changed just now.", Action("Look at it again", "show", row.name))
        before = _version(row)
        if machines := move_wait.awaited(session):
            notes.append(move_wait.warning(machines))
        if row.state == "completed":
            row.anchor = clock.now()  # "in 20 minutes" goes again
        if row.state != "active":
            validation.start_clock(row)
        again = ("set-aside", PASSED_OVER) if row.state == "active" else ("set-aside",)
        leave_pause(session, row)
        _retry_held(session, row)
        row.state, row.costly_failures, row.model, row.billing = "active", 0, seen.model, seen.billing
        aside = (col(EventRow.routine) == row.name, col(EventRow.state).in_(again))
        session.exec(update(EventRow).where(*aside).values(state="waiting", failures=0, run_id=None))
        refresh_forecast(session, service.settings, row)
        return _stored(view_routine(session, service.settings, row.name), notes, before, row)


def pin_default_model(service: Service) -> None:
    """Give the default model to routines that were added before there was one."""
    with service.store.read() as session:
        rows = session.exec(select(RoutineRow).where(col(RoutineRow.model).is_(None))).all()
    store(service, [_rewrite(row.name, lambda text: text) for row in rows])


def move_to_model(service: Service, model: str) -> list[str]:
    """Give a model to every routine whose text names none, or to none of them, and return their names."""
    with service.store.read() as session:
        rows = session.exec(select(RoutineRow).order_by(col(RoutineRow.name))).all()
    edits = []
    for row in rows:
        with contextlib.suppress(InputError):  # one that can't be read may name a model
            if row.model != model and not as_written(row.name, row.text, row.folder).model:
                edits.append(replace(_rewrite(row.name, lambda text: text), model=model))
    return [each.name for each in store(service, edits)]
