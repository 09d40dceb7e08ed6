"""Checks on what all routines share: the settings, the database, the month and the scheduler."""

import os
import shlex
import shutil
from collections.abc import Iterator
from datetime import timedelta

from sqlmodel import Session, select

from routines.admin.doctor.deliveries import of_deliveries
from routines.admin.doctor.diagnosis import Diagnosis, found, passed_on
from routines.admin.doctor.groups import TIMED
from routines.core import clock
from routines.core.errors import InputError, StoreError
from routines.core.money import money_text
from routines.core.notice import Action
from routines.core.settings import Settings
from routines.scheduling.cluster import queues
from routines.scheduling.recovery import orphaned_runs, recover
from routines.service.base import Service, wait_for
from routines.spend import ledger, limits_copy, month_guard, month_notices, totals
from routines.spend.month import Month, is_kept_paused, this_month
from routines.store import facts, health
from routines.store.database import ADDRESS, database_address
from routines.store.runs import holds
from routines.store.tables import RoutineRow

SILENT_FOR = timedelta(minutes=16)  # a `tick` every quarter of an hour counts as a scheduler
OUTDATED_FOR = timedelta(seconds=90)  # it shows life every minute
LOW_DISK = 20_000_000  # bytes: about what one long run and the database's log need
FIX = Action("Put it right", "doctor", "--fix")


def of_files(settings: Settings) -> Iterator[Diagnosis]:
    try:
        yield from _misspelt(settings)
        _ = settings.config
    except InputError as error:
        yield passed_on("settings", "", error.notice, Action("Correct that file."))
    secrets = settings.env_file
    if os.name == "posix" and secrets.exists() and secrets.stat().st_mode & 0o077:
        yield found(
            "permissions",
            f"{secrets} holds your keys, and other users can open it.",
            Action("Keep it to yourself", shell=f"chmod 600 {shlex.quote(str(secrets))}"),
            mend=lambda: secrets.chmod(0o600),
        )
    if settings.home.exists() and (free := shutil.disk_usage(settings.home).free) < LOW_DISK:
        text = f"The disk that holds {settings.home} is full or nearly so: {free // 1_000_000} MB are free."
        yield found("disk", text, Action("Free some space. Routines go on by themselves."))


def _misspelt(settings: Settings) -> Iterator[Diagnosis]:
    """Find a slip in the one name whose absence leads a home to other routines and another ledger."""
    database_address(settings)  # raises if the home has used PostgreSQL
    for name in settings.misspellings(ADDRESS):
        text = f"{name} means nothing, so this home uses its SQLite file."
        yield found("settings", text, Action(f"Call it {ADDRESS}."))


def unusable(service: Service, error: StoreError) -> Diagnosis:
    store = service.store
    trouble = health.trouble(error)
    if trouble == "damaged":
        name = "The database" if store.url else store.file
        return found(
            "database",
            f"{name} is damaged, empty or missing, so this month's spending is unknown.",
            Action("Restore a backup, with all that can still be read", "restore", "FILE"),
            Action("With no backup, keep what can still be read", "restore", "--salvage"),
        )
    fix = {
        "locked": f"End the program that holds {store.file} open. Routines go on by themselves.",
        "full": f"Free some space on the disk that holds {store.file}. Routines go on by themselves.",
        "other": "Check that the server is up, and that ROUTINES_DATABASE_URL is right."
        if store.url
        else f"Check that you may read and write {store.file} and its folder.",
    }[trouble]
    return found("database", error.message, Action(fix))


def of_database(service: Service) -> list[Diagnosis]:
    with service.store.write() as session:  # only a write meets a lock or a full disk
        facts.WRITE_CHECKED.put(session, None)
    limits_copy.keep_if_behind(service.store, service.settings)
    with service.store.read() as session:
        month = this_month(session)
        empty = limits_copy.empty_database(session, service.store)
        return [
            *([Diagnosis("database", empty)] if empty else ()),
            *_ledger(service, session, month),
            *_limit(session, month),
            *_scheduler(session, month),
            *(_workers(session) if service.store.url else ()),
            *_cut_off(service, session),
            *of_deliveries(service, session),
        ]


def _ledger(service: Service, session: Session, month: Month) -> Iterator[Diagnosis]:
    def mend() -> None:
        with service.store.write() as session:
            totals.rebuild(session, month.name, may_lower=totals.fault(session, month.name) == "totals")

    if not (fault := totals.fault(session, month.name)):
        return
    total, rows = ledger.spent(session, month.name), sum(totals.rows_by_routine(session, month.name).values())
    text = (
        f"The ledger's month total ({money_text(total)}) disagrees with its rows ({money_text(rows)})."
        if total != rows
        else "The ledger's totals by routine disagree with its rows."
    )
    if fault == "totals" or total < rows:
        yield found("ledger", text, FIX, mend=mend)
    else:
        text += " Rows seem to be lost, so the higher figure counts until the month ends."
        yield found("ledger", text, Action("Bring them back from a backup", "restore", "FILE"))


def _limit(session: Session, month: Month) -> Iterator[Diagnosis]:
    for whole in month_guard.month_limits(session, month):
        if whole.closed and not is_kept_paused(session, month):
            yield Diagnosis("limit", month_notices.held_notice(session, whole))


def _scheduler(session: Session, month: Month) -> Iterator[Diagnosis]:
    now, last = clock.now(), facts.SCHEDULER_SEEN.written_at(session)
    if (outdated := facts.OUTDATED_SCHEDULER_SEEN.written_at(session)) and now - outdated < OUTDATED_FOR:
        text = "A `routines serve` from before the upgrade is still running, and starts nothing. Restart it."
        yield found("scheduler", text, Action("If it is the system service", "service install"))
    if last and now - last <= SILENT_FOR:
        return
    on = select(RoutineRow.name).where(RoutineRow.state == "active", TIMED)
    if session.exec(on.limit(1)).first() or holds(session):
        since = f" The last was seen on {clock.time_text(last, month.zone)}." if last else ""
        yield found(
            "scheduler",
            f"No scheduler is running, so nothing runs on time.{since}",
            Action("Start one", "serve"),
            Action("Keep it running", "service install"),
        )


def _workers(session: Session) -> Iterator[Diagnosis]:
    for queue, runs in queues.stranded(session).items():
        yield found("worker", queues.waiting_text(queue, runs), queues.start_one(queue))


def _cut_off(service: Service, session: Session) -> Iterator[Diagnosis]:
    def mend() -> None:
        wait_for(recover(service.store, service.settings))

    for run in orphaned_runs(session):
        text = f"{run.routine} has a run whose process is gone."
        yield found("cut-off", text, FIX, routine=run.routine, mend=mend)
