"""Checks on what routines have met: runs that wait or fail, and triggers that can't be read."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import cast

from sqlmodel import Session, col, select

from routines.admin.doctor.diagnosis import Diagnosis, edit, found, passed_on
from routines.core.notice import Action, Notice
from routines.core.settings import Settings
from routines.runs import lifecycle
from routines.runs.cursors import UNREADABLE
from routines.runs.events import set_aside_notices
from routines.runs.record import COSTLY_FAILURES
from routines.scheduling.polling import unreadable_notice
from routines.service.base import Service
from routines.spend import month_guard
from routines.spend.month import this_month
from routines.store.runs import HELD, OWN, notice_of
from routines.store.tables import CursorRow, RoutineRow, RunRow

IsNews = Callable[[str, Notice | None], bool]

_COLUMNS = ("name", "state", "trigger", "look_failure", "failures", "costly_failures")
_TROUBLED = (
    select(*(getattr(RoutineRow, name) for name in _COLUMNS))
    .where(
        (col(RoutineRow.failures) + col(RoutineRow.costly_failures) > 0)
        | col(RoutineRow.look_failure).is_not(None)
        | col(RoutineRow.name).in_(select(RunRow.routine).where(HELD, OWN))
    )
    .order_by(RoutineRow.name)
)
_PARTLY_READ = (
    select(CursorRow.routine, CursorRow.value)
    .join(RoutineRow, col(RoutineRow.name) == CursorRow.routine)
    .where(CursorRow.key == UNREADABLE, col(RoutineRow.next_look).is_not(None))
)


def of_runs(service: Service, causes: Sequence[Diagnosis]) -> list[Diagnosis]:
    """Return the routines' troubles, less those that one of `causes` accounts for."""
    told = {(name, fix) for cause in causes for name in cause.stops for fix in cause.notice.actions}

    def is_news(name: str, notice: Notice | None) -> bool:
        """Say whether a run's trouble is more than a cause that is named anyway."""
        return not (notice and any((name, fix) in told for fix in notice.actions if fix.verb != "edit"))

    with service.store.read() as session:
        rows = cast(Sequence[RoutineRow], session.connection().execute(_TROUBLED).all())
        met = [*_triggers(session, rows, is_news), *_held_or_failing(service, session, rows, is_news)]
        return [*_waiting_runs(session), *met]


def _waiting_runs(session: Session) -> Iterator[Diagnosis]:
    for run in session.exec(select(RunRow).where(RunRow.status == "needs-you", OWN)):
        see = Action("See it", "log", run.id)
        yield passed_on("needs-you", f"{run.routine} needs you.", notice_of(run), see, run.routine)


def _triggers(session: Session, rows: Sequence[RoutineRow], is_news: IsNews) -> Iterator[Diagnosis]:
    for row in rows:
        if row.state == "active" and row.trigger and (failure := row.look_failure):
            notice = Notice.stored(failure["why"], failure.get("actions"))
            lead = f"{row.name} is failing to read what it watches."
            if is_news(row.name, notice):
                yield passed_on("trigger", lead, notice, edit(row.name), row.name)
    for name, warnings in session.exec(_PARTLY_READ):
        lead = f"{name} can't read all that it watches."
        yield passed_on("trigger", lead, unreadable_notice(warnings), edit(name), name)
    yield from (Diagnosis("events", notice, name) for name, notice in set_aside_notices(session).items())


def _held_or_failing(
    service: Service, session: Session, rows: Sequence[RoutineRow], is_news: IsNews
) -> Iterator[Diagnosis]:
    month_is_over = any(whole.closed for whole in month_guard.month_limits(session, this_month(session)))
    changed_at = _settings_changed_at(service.settings)
    held = {run.routine: run for run in session.exec(select(RunRow).where(HELD, OWN))}
    for row in rows:
        name = row.name
        if row.state == "paused" and row.costly_failures >= COSTLY_FAILURES:
            text = f"{name} was paused after {row.costly_failures} failed runs in a row that cost money."
            yield found(
                "failing",
                text,
                Action("See why", "log", name),
                Action("Start it", "resume", name),
                routine=name,
            )
        elif run := held.get(name):
            if run.status == "needs-you" or (run.waits_for == "month" and month_is_over):
                continue
            if not is_news(name, said := notice_of(run)):
                continue
            see = Action("It goes again by itself. See why", "log", run.id)
            if run.waits_for == "provider" and run.finished_at and run.finished_at < changed_at:
                text = f"{name} was held before your settings last changed, and hasn't tried again yet."
                wake = partial(_wake, service, run.id) if row.state == "active" else None
                yield found("held", text, Action("Run it now", "run", name), see, routine=name, mend=wake)
            else:
                lead = "" if said and said.text.startswith(f"{name} is held") else f"{name} is held."
                yield passed_on("held", lead, said, see, name)
        elif row.failures and row.state in ("active", "completed"):
            failed = select(RunRow).where(RunRow.routine == name, RunRow.status == "failed", OWN)
            run = session.exec(failed.order_by(col(RunRow.created_at).desc()).limit(1)).first()
            if run and is_news(name, said := notice_of(run)):
                runs = "its last run" if row.failures == 1 else f"its last {row.failures} runs"
                see = Action("See its steps", "log", run.id)
                notice = said or Notice("")
                if run.finished_at and run.finished_at < changed_at:  # its cause may be gone
                    since = Notice("Your settings have changed since.", (Action("Try it now", "run", name),))
                    notice = since if _blames_settings(notice, service.settings) else notice + since
                notice += Notice("", (see,))
                yield passed_on("failing", f"{name} is failing: {runs} failed.", notice, see, name)


def _blames_settings(notice: Notice, settings: Settings) -> bool:
    """Say whether its fix is in one of the settings' files, where a change may have made it untrue."""
    files = (str(settings.env_file), str(settings.config_file))
    return any(fix.verb == "prices set" or any(file in fix.label for file in files) for fix in notice.actions)


def _settings_changed_at(settings: Settings) -> datetime:
    files = [file for file in (settings.env_file, settings.config_file) if file.exists()]
    return datetime.fromtimestamp(max((file.stat().st_mtime for file in files), default=0), UTC)


def _wake(service: Service, run_id: str) -> None:
    with service.store.write() as session:
        lifecycle.wake_soon(session, HELD, col(RunRow.id) == run_id)
