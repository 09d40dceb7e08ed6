"""Pausing one routine or all of them, for good or until a time."""

from datetime import date, datetime
from typing import TypeAlias
from zoneinfo import ZoneInfo

from sqlmodel import Session, col, select

from routines.core import clock
from routines.core.errors import InputError
from routines.core.notice import Action, Notice
from routines.core.outcome import UNDER_WAY
from routines.definition.time_off import pause_end
from routines.runs.record import stand_down
from routines.scheduling import move_wait
from routines.scheduling.time_off import BY_ALL, end_pause, pause_together
from routines.service import validation
from routines.service.base import Service, find_routine, only_a_person
from routines.service.queries import view_routine, view_routines
from routines.service.removing import stop_its_runs, stop_these_runs
from routines.service.views import RoutineView
from routines.store.routines import schedule_of
from routines.store.runs import OWN
from routines.store.tables import RoutineRow, RunRow

When: TypeAlias = str | datetime | date | None


def pause(service: Service, name: str, until: When = None) -> RoutineView:
    """Turn a routine off. For one that is paused already, this pause takes the other's place."""
    only_a_person()
    with service.store.write() as session:
        row = find_routine(session, name)
        end = None if until is None else pause_end(until, ZoneInfo(row.timezone))
        if end and row.state == "paused":
            validation.check_enabled(row)
            validation.check_routine(row, service.settings)
        notes = []
        if row.state in ("active", "paused"):
            stand_down(session, row, "paused")
            row.resume_at = end
            notes = _falls_inside(row)
    stop_its_runs(service, row.name)
    with service.store.read() as session:
        return view_routine(session, service.settings, row.name).model_copy(update={"notes": tuple(notes)})


def pause_all(service: Service, until: When = None) -> list[RoutineView]:
    """Turn off all that are on or would come on by themselves, and return them."""
    only_a_person()
    end = None if until is None else pause_end(until, ZoneInfo(clock.local_zone()))
    with service.store.write() as session:
        notes = {row.name: tuple(_falls_inside(row)) for row in pause_together(session, end)}
        if notes and (still_waits := move_wait.outlast_pause(session, end)):
            notes[min(notes)] += (str(still_waits),)
        under_way = select(RunRow.id).where(
            OWN,
            col(RunRow.status).in_(UNDER_WAY),
            col(RunRow.routine).in_(select(RoutineRow.name).where(BY_ALL)),
        )
        runs = list(session.exec(under_way))
    stop_these_runs(service, runs)
    with service.store.read() as session:
        return [
            view.model_copy(update={"notes": notes[view.name]})
            for view in _views(service, session, set(notes))
        ]


def resume_all(service: Service) -> list[RoutineView]:
    """Turn on what `pause_all` turned off, and return them. One with a pause of its own keeps it.

    Where routines wait for another machine after a move, it ends that wait, and returns those too.
    """
    only_a_person()
    with service.store.write() as session:
        now, names = clock.now(), move_wait.end(session, service.settings)
        for row in session.exec(select(RoutineRow).where(BY_ALL, col(RoutineRow.name).not_in(names))).all():
            if row.own_resume_at and row.own_resume_at > now:
                row.paused_by, row.resume_at, row.own_resume_at = None, row.own_resume_at, None
            else:
                end_pause(session, service.settings, row, min(row.resume_at or now, now))
                names.add(row.name)
        return _views(service, session, names)


def _views(service: Service, session: Session, names: set[str]) -> list[RoutineView]:
    session.flush()
    return [view for view in view_routines(session, service.settings) if view.name in names]


def _falls_inside(row: RoutineRow) -> list[str]:
    """Warn of a one-off whose time falls in the pause."""
    try:
        schedule = schedule_of(row) if row.resume_at and not (row.runs_a_month or row.trigger) else None
    except InputError:
        return []
    if not (schedule and schedule.once and row.resume_at and clock.now() < schedule.once < row.resume_at):
        return []
    when = clock.time_text(schedule.once, ZoneInfo(row.timezone))
    text = f"{row.name} is due only on {when}, in the pause, so it will be missed."
    return [str(Notice(text, (Action("Keep it on", "resume", row.name),)))]
