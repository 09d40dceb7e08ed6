"""What a restore does about the database that the backup was made of, which may still be in use."""

from sqlmodel import col

from routines.admin.backup.file import Backup
from routines.admin.restore.routines import still_paused
from routines.core.notice import Action, Notice
from routines.core.settings import Settings
from routines.scheduling import move_wait, other_schedulers
from routines.store import facts, schema
from routines.store.database import Store
from routines.store.machine import known_name
from routines.store.tables import RoutineRow


def mind_its_schedulers(store: Store, settings: Settings, backup: Backup) -> list[Notice]:
    """Have the routines wait for the machines that shared that database, and say what is off.

    The machine that made the backup is only named: the person has just been at it, or it is lost.
    """
    header = backup.header
    with store.write() as session:
        is_the_same = header.ledger == schema.ledger_mark(session) or header.address == store.begun.name
        seen = {} if header.ledger and is_the_same else header.schedulers
        machines = other_schedulers.not_here(session, seen, known_name(settings))
        if header.ledger and not is_the_same:
            facts.MOVED_FROM.put(session, header.ledger)
            theirs = col(RoutineRow.name).in_(row["name"] for row in backup.rows("routine"))
            others = [name for name in machines if name != header.machine]
            move_wait.begin(session, settings, others or move_wait.awaited(session), theirs)
        notes = [waits] if (waits := move_wait.notice(session)) else list(still_paused(session))
        if named := [name for name in machines if name not in move_wait.awaited(session)]:
            stop = Action("If they have moved here for good, see that none runs on the old database.")
            notes.append(move_wait.warning(named) + Notice("", (stop,)))
    return notes
