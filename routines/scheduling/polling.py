"""Looking at triggers. An event is stored in the transaction that marks it seen."""

import asyncio
import logging
import re
from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from typing import Any

from sqlmodel import Session, col, select

from routines.core import clock
from routines.core.errors import RoutinesError, StoreError
from routines.core.notice import Action, Notice
from routines.core.outcome import Outcome
from routines.core.settings import Settings
from routines.definition.source_kinds import KINDS
from routines.runs import lifecycle
from routines.runs.cursors import UNREADABLE, WARNED, WATCH, save_cursors
from routines.runs.events import store_events
from routines.runs.holds import SOURCE_PATIENCE
from routines.runs.notices import alert
from routines.scheduling.time_off import pass_over
from routines.sources.base import AT_ONCE, Context, Look, SourceError
from routines.sources.watch import interval, look
from routines.store import leases
from routines.store.database import Store
from routines.store.routines import routine_of
from routines.store.tables import CursorRow, RoutineRow

GLANCE_SECONDS = 0.5  # how soon a look that falls due starts beside a slow one
RETRY = timedelta(minutes=5)
SLACK = timedelta(seconds=30)  # or an hourly `tick` that starts a moment early would look every other hour
CAUSES_TOLD = 5  # in one streak of failed looks, should a cause be worded anew each time
MENDED_AFTER = timedelta(days=1)  # a fault that comes and goes sooner is told once
WARNINGS_NAMED = 20  # in one message
LOOKING = "look:"
"""Before a routine's name, the lease on its look. A look stays due until it is saved."""

log = logging.getLogger("routines")


async def poll(store: Store, settings: Settings, due_by: Callable[[], datetime]) -> None:
    """Look at every trigger that is due, side by side. `due_by` may move on meanwhile."""
    looks: dict[str, asyncio.Task[None]] = {}
    ours = leases.new_owner()
    try:
        while True:
            for row, state in _claim(store, ours, due_by(), looks):
                looks[row.name] = asyncio.create_task(_look(store, settings.fresh(), ours, row, state))
            if not looks:
                return
            await asyncio.wait(looks.values(), timeout=GLANCE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            for name in [name for name, task in looks.items() if task.done()]:
                looks.pop(name).result()
    finally:
        leases.give_up(ours)
        for task in looks.values():
            task.cancel()
        await asyncio.gather(*looks.values(), return_exceptions=True)


def _claim(store: Store, ours: str, due_by: datetime, busy: Collection[str]) -> list[tuple[RoutineRow, Any]]:
    def unclaimed(session: Session) -> list[RoutineRow]:
        taken = [name.removeprefix(LOOKING) for name in leases.taken(session) if name.startswith(LOOKING)]
        due = select(RoutineRow).where(
            col(RoutineRow.next_look) <= due_by, col(RoutineRow.name).not_in([*busy, *taken])
        )
        return list(session.exec(due.order_by(col(RoutineRow.next_look)).limit(AT_ONCE - len(busy))))

    with store.read() as session:
        if not unclaimed(session):
            return []
    with store.write() as session:
        rows = unclaimed(session)
        for row in rows:
            leases.acquire(session, LOOKING + row.name, ours)
        return [(row, _state(session, row.name)) for row in rows]


def _state(session: Session, routine: str) -> Any:
    cursor = session.get(CursorRow, (routine, WATCH))
    return cursor and cursor.value


async def _look(store: Store, settings: Settings, ours: str, row: RoutineRow, state: Any) -> None:
    seen: Look | RoutinesError
    began, every = clock.now(), RETRY
    try:
        routine = routine_of(row)
        assert routine.when
        every = interval(routine.when)
        context = Context(routine=routine, settings=settings, now=began, last_run=row.last_good_at)
        seen = await look(routine.when, context, state)
    except StoreError:
        raise
    except RoutinesError as error:
        seen = error
    except Exception as error:  # one broken routine never stops another
        log.debug("Looking for %s failed", row.name, exc_info=True)
        seen = RoutinesError(f"A fault in routines itself ended the look: {error!r}")
    with store.write() as session:
        leases.release(session, LOOKING + row.name, ours)
        current = session.get(RoutineRow, row.name)
        if not current or not current.next_look or current.text != row.text:
            return  # it was removed, paused or changed meanwhile
        if _state(session, row.name) != state:
            return  # another process looked meanwhile
        again = began + every - min(SLACK, every / 10)
        if isinstance(seen, Look):
            # The trigger may be changed before they run.
            private = bool(row.trigger and KINDS[row.trigger].private)
            store_events(session, row.name, [(each.key, each.text) for each in seen.events], private=private)
            pass_over(session, settings, current, seen)
            if seen.state != state:
                save_cursors(session, row.name, {WATCH: seen.state})
            again = min(again, seen.again or again)
            _recovered(session, settings, current)
            _warn(session, settings, current, seen.warnings)
        elif _failed(session, settings, current, seen):
            again = min(again, began + RETRY)
        # A time that was set during the look stands: a folder changed again.
        current.next_look = again if current.next_look == row.next_look else min(again, current.next_look)


def _warn(session: Session, settings: Settings, row: RoutineRow, warnings: dict[str, str]) -> None:
    """Tell of each part of a trigger that can't be read, once, and keep those of this look for the doctor."""
    last, now = session.get(CursorRow, (row.name, UNREADABLE)), list(warnings.values())
    if now and (not last or last.value != now):
        save_cursors(session, row.name, {UNREADABLE: now})
    elif last and not now:
        session.delete(last)
    if (last or now) and (new := _untold(session, row.name, warnings)):
        alert(session, settings, row, f"{row.title} can't read all that it watches", unreadable_notice(new))


def _untold(session: Session, routine: str, warnings: dict[str, str]) -> list[str]:
    """Return the warnings that are new, or back after they were mended, and mark them told."""
    cursor, now = session.get(CursorRow, (routine, WARNED)), clock.now().timestamp()
    gone_since: dict[str, float | None] = cursor.value if cursor else {}
    told = {
        key: at or now for key, at in gone_since.items() if now - (at or now) < MENDED_AFTER.total_seconds()
    }
    if (kept := told | dict.fromkeys(warnings)) != gone_since:
        save_cursors(session, routine, {WARNED: kept})
    return [text for key, text in warnings.items() if key not in told]


def unreadable_notice(warnings: list[str]) -> Notice:
    more = [f"And {len(warnings) - WARNINGS_NAMED} more."] if len(warnings) > WARNINGS_NAMED else []
    advice = Action("Correct it where it comes from. The rest is still watched.")
    return Notice("\n".join(warnings[:WARNINGS_NAMED] + more), (advice,))


def _failed(session: Session, settings: Settings, row: RoutineRow, fault: RoutinesError) -> bool:
    """Record a lasting fault and tell of each cause once. Say whether this one may pass by itself."""
    now, notice = clock.now().timestamp(), fault.notice.through(settings.redact)
    failure = {"since": now, "told": False, **(row.look_failure or {})}
    failure |= {"why": notice.text, "actions": notice.stored_actions()}
    passing = isinstance(fault, SourceError) and fault.transient
    causes, cause = failure.get("causes", []), re.sub(r'".*"|\d', "", notice.text)
    is_due = not passing or now - failure["since"] >= SOURCE_PATIENCE.total_seconds()
    is_another = not passing and 0 < len(causes) < CAUSES_TOLD and cause not in causes
    if is_due and (not failure["told"] or is_another):
        notice += Notice("", (Action("Try it", "run", f"{row.name} --dry-run"),))
        run = lifecycle.queue(session, row, "event")
        lifecycle.end(session, run, Outcome("failed", notice=notice))
        before = failure["run_before"] if causes and row.last_run == failure["run"] else row.last_run
        failure |= {"told": True, "causes": [*causes, cause], "run": run.id, "run_before": before}
        row.last_run = run.id
        alert(session, settings, row, f"{row.title} failed to check", notice, run_id=run.id)
    row.look_failure = failure
    return passing


def _recovered(session: Session, settings: Settings, row: RoutineRow) -> None:
    failure, row.look_failure = row.look_failure, None
    if failure and failure["told"]:
        if row.last_run == failure["run"]:  # a list would go on showing the fault until the next event
            row.last_run = failure["run_before"]
        notice = Notice(f"{row.title} can read what it watches again.")
        alert(session, settings, row, f"{row.title} works again", notice)
