"""`restore`: say what a backup would grant, ask, and merge it in."""

import contextlib
import shlex
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic import ValidationError
from sqlmodel import Session, select

from routines.admin.backup import file as backup_file
from routines.admin.backup.file import Backup
from routines.admin.restore import grants, old_database, outputs, renames
from routines.admin.restore import history as restore_history
from routines.admin.restore import ledger as restore_ledger
from routines.admin.restore import routines as restore_routines
from routines.admin.restore.config import merge_config
from routines.admin.restore.salvage import Salvage, preview, rebuilding
from routines.core import clock
from routines.core.config import Config
from routines.core.errors import InputError, StoreError
from routines.core.money import money_text, parse_amount, to_dollars
from routines.core.notice import Action, Notice
from routines.core.view import View
from routines.notify.two_way.hearing import lost_pairings
from routines.service.base import Service, only_a_person
from routines.spend import ledger, limits_copy, lost_spending, month, stored_limits
from routines.spend.plan_guard import LOWEST_ROOM
from routines.store import facts, health
from routines.store.database import Store
from routines.store.tables import LimitRow, RoutineRow

_STRICTEST: grants.Limits = {"month": 0, "plan-room": LOWEST_ROOM}


class Restore(View):
    made_at: datetime
    routines: tuple[str, ...]
    replaces: tuple[str, ...]
    """Routines that are here with another text."""
    powers: tuple[str, ...]
    knows: str
    """Up to which day it knows the month's spend."""
    damaged: bool
    restored: bool = False
    new_ledger_rows: int = 0
    spent_usd: float | None = None
    notes: tuple[str, ...] = ()


def restore(
    service: Service, file: str | Path, agree: bool | Callable[[Restore], bool], spent: str | float | None
) -> Restore:
    only_a_person()
    path, stated = Path(file).expanduser(), None if spent is None else parse_amount(spent)
    with backup_file.opened(path) as backup:
        try:
            limits, plan = _plan(service, backup)
        except (ValidationError, LookupError, ValueError):
            raise InputError(
                f"{path} holds settings that can't be read, so none of it was restored."
            ) from None
        if not (agree(plan) if callable(agree) else agree):
            return plan
        with contextlib.ExitStack() as stack:
            salvage = stack.enter_context(rebuilding(service.store)) if _is_damaged(service.store) else None
            store, notes = salvage.store if salvage else service.store, _salvage_notes(salvage)
            left_behind = restore_ledger.left_behind(service.store, service.settings)
            new_names = renames.take_new_names(store, backup)
            # Money first and routines last: a restore that is cut short has started nothing uncounted.
            restore_history.merge_facts(store, backup)
            is_back = bool(not salvage and store.url and store.limits_copy.exists())
            if is_back:  # before the backup's rows come, which would pass for other homes' spending
                with store.write() as session:
                    limits_copy.count_what_was_seen(session, store)
            added = restore_ledger.merge(store, backup)
            with store.write() as session:
                notes += renames.carry_spending(session, new_names)
                if not is_back:
                    limits_copy.count_what_was_seen(session, service.store)
                counted = lost_spending.count_at_least(session, max(left_behind, stated or 0))
            if salvage and not salvage.ledger_whole and stated is None:
                text = "What was spent after the backup may be missing. Look the month up at your providers."
                count = Action("Count it", "restore", f"{shlex.quote(str(path))} --spent AMOUNT")
                notes.append(Notice(text, (count,)))
            ended = restore_history.merge_history(store, backup)
            notes += _set_limits(store, limits)
            if salvage and "spending_limit" in salvage.torn:
                text = "A limit that was set after the backup may have been lost."
                notes.append(Notice(text, (Action("Check it", "spending"),)))
            if salvage and "routine" in salvage.torn:
                text = "Changes to routines since the backup may be lost, their own limits too."
                notes.append(Notice(text, (Action("Check them", "list"),)))
            notes += merge_config(service.settings, backup)
            for row in backup.rows("routine"):
                left_out = backup.header.left_out.get(row["name"], {})
                notes += outputs.take_in_schema(theirs := RoutineRow(**row), backup)
                with store.write() as session:
                    notes += restore_routines.bring_back(session, service.settings, theirs, left_out)
            notes += outputs.merge_deliveries(store, service.settings, backup)
            notes += old_database.mind_its_schedulers(store, service.settings, backup)
            with store.read() as session:
                notes += lost_pairings(session)
    _finish(service.store)
    done = {
        "restored": True,
        "new_ledger_rows": added,
        "spent_usd": to_dollars(counted),
        "notes": tuple(map(str, [*notes, *ended])),
    }
    return plan.model_copy(update=done)


def salvage(service: Service, spent: str | float | None) -> list[str]:
    """Rebuild a damaged store with no backup. Unless its whole ledger can be read, `spent` is needed."""
    only_a_person()
    stated = None if spent is None else parse_amount(spent)
    if not _is_damaged(service.store):
        raise InputError("The database is not damaged, so there is nothing to salvage.")
    with rebuilding(service.store) as kept, kept.store.write() as session:
        limits_copy.count_what_was_seen(session, service.store)
        known = ledger.spent(session, month.this_month(session).name)
        if stated is None and not kept.ledger_whole:
            raise InputError(
                f"Only {money_text(known)} of this month's spending is known, and there may be more.",
                Action("Look it up at your providers, then", "restore", "--salvage --spent AMOUNT"),
            )
        counted = lost_spending.count_at_least(session, stated)
        routines = len(session.exec(select(RoutineRow.name)).all())
        said = f"This month counts {money_text(counted)}. Routines that were kept: {routines}."
        notes = [*_salvage_notes(kept), Notice(said, (Action("Check the limit", "spending"),))]
        if "routine" in kept.torn:
            notes.append(Notice("Routines may have been lost.", (Action("Add them again", "add", "FILE"),)))
        if "spending_limit" in kept.torn:
            notes += _tighten_lost_limits(session)
    _finish(service.store)
    return list(map(str, notes))


def _finish(store: Store) -> None:
    """Let the other homes of a database that was wiped go on with it."""
    with store.write() as session:
        facts.RESTORED.put(session, None)
    limits_copy.renew(store)


def _tighten_lost_limits(session: Session) -> Iterator[Notice]:
    """Give each limit that can't be read its lowest value, as the default may be above the person's own."""
    if not session.get(LimitRow, "month"):
        stored_limits.put(session, "month", _STRICTEST["month"])
        text = "Your monthly limit was lost, so it is $0: nothing paid runs unattended."
        yield Notice(text, (Action("Set it again", "spending set", "AMOUNT"),))
    if not session.get(LimitRow, "plan-room"):
        stored_limits.put(session, "plan-room", _STRICTEST["plan-room"])
        text = f"Routines on a subscription now wait while it is {LOWEST_ROOM}% used."
        yield Notice(text, (Action("Change that", "spending set", "--plan-room PERCENT"),))


def _is_damaged(store: Store) -> bool:
    try:
        store.check()
    except StoreError as error:
        if health.trouble(error) != "damaged":
            raise
        return True
    return False


def _salvage_notes(kept: Salvage | None) -> list[Notice]:
    if not kept or not kept.aside:
        return []
    rows = f"Ledger rows read from it: {kept.ledger_rows:,}."
    return [Notice(f"The damaged database is kept as {kept.aside}. {rows}")]


def _plan(service: Service, backup: Backup) -> tuple[grants.Limits, Restore]:
    settings, damaged = service.settings, _is_damaged(service.store)
    _ = settings.config  # one that can't be read couldn't be merged into
    known = backup.facts()
    limits = {row["name"]: row["value"] for row in backup.rows("spending_limit")}
    here, in_force = (_left_here if damaged else _here)(service.store, backup)
    theirs = [RoutineRow(**row) for row in backup.rows("routine")]
    for row in theirs:
        ZoneInfo(row.timezone)  # raises for a zone that isn't one
        outputs.take_in_schema(row, backup)
    powers = (
        *grants.of_limits(limits, in_force),
        *grants.of_routines(theirs),
        *grants.of_lost_limits(theirs, here),
        *grants.of_deliveries(backup),
        *grants.of_config(Config.model_validate(backup.header.config)),
    )
    changed = (row for row in theirs if row.name in here)
    return limits, Restore(
        made_at=backup.header.made_at,
        routines=tuple(sorted(row.name for row in theirs)),
        replaces=tuple(
            row.name for row in changed if not restore_routines.is_same(here[row.name], row, settings)
        ),
        powers=powers,
        knows=_knows(backup.header.made_at, ZoneInfo(known.get(facts.ZONE.key) or clock.local_zone())),
        damaged=damaged,
    )


def _here(store: Store, backup: Backup) -> tuple[dict[str, RoutineRow], grants.Limits]:
    """Return the routines and the limits that the backup would meet."""
    with store.read() as session:
        renames.read_under_new_names(session, backup)
        limits = {name: stored_limits.get(session, name) for name in stored_limits.DEFAULTS}
        return {row.name: row for row in session.exec(select(RoutineRow))}, limits


def _left_here(damaged: Store, backup: Backup) -> tuple[dict[str, RoutineRow], grants.Limits]:
    """Return what `_here` would after a salvage. A limit that is unknown may have been the strictest."""
    if damaged.url:
        return {}, copy.limits if (copy := limits_copy.read(damaged)) else _STRICTEST
    with preview(damaged) as kept:
        routines, limits = _here(kept.store, backup)
        return routines, _STRICTEST if "spending_limit" in kept.torn else limits


def _knows(made_at: datetime, zone: ZoneInfo) -> str:
    made, now = made_at.astimezone(zone), clock.now().astimezone(zone)
    day = f"{clock.day_text(made)} {made:%Y, %H:%M}"
    if month.Month(made).name < month.Month(now).name:
        return f"The backup knows spending up to {day}, so none of this month's."
    return f"The backup knows this month's spending up to {day}."


def _set_limits(store: Store, limits: grants.Limits) -> list[Notice]:
    """Set the backup's limits, and say so if that lowers a monthly one that a person had set."""
    with store.write() as session:
        before = session.get(LimitRow, "month") and stored_limits.get(session, "month")
        for name, value in limits.items():
            if stored_limits.get(session, name) != value:
                stored_limits.put(session, name, value)
        now = stored_limits.get(session, "month")
    if not before or now is None or now >= before:
        return []
    text = f"The monthly limit was {money_text(before)}, and is now the backup's {money_text(now)}."
    return [Notice(text, (Action("Change it", "spending set", "AMOUNT"),))]
