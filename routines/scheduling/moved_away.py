"""Keeps the routines in a home's old SQLite file from running once they have moved to PostgreSQL."""

from sqlmodel import Session, col

from routines.core.notice import Action, Notice
from routines.core.settings import Settings
from routines.notify.outbox import enqueue
from routines.scheduling.time_off import pause_together
from routines.spend import limits_file
from routines.store import facts
from routines.store.database import Store
from routines.store.tables import RoutineRow


def pause_what_has_moved(session: Session, store: Store, settings: Settings) -> None:
    """Pause them, once for each move. Some may since have been done, paused or removed there."""
    if store.url or not (moved := limits_file.moved_at(store)):
        return
    came_back = facts.RESTORED.written_at(session)
    if (came_back and came_back > moved) or not facts.first_time(session, f"moved:{moved.timestamp()}"):
        return
    if pause_together(session, None, col(RoutineRow.created_at) <= moved):
        text = "They were moved to PostgreSQL, and a scheduler has now met the old ones in the SQLite file."
        actions = (
            Action("To go on with PostgreSQL, check ROUTINES_DATABASE_URL in .env."),
            Action("To use the old ones", "resume", "--all"),
        )
        enqueue(session, settings, "The old copies of your routines are paused", Notice(text, actions))
