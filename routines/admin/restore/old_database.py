"""What a restore does about the database that the backup was made of, which may still be in use."""

from sqlmodel import col

from routines.admin.backup.file import Backup
from routines.admin.restore.routines import still_paused
from routines.core.notice import Action, Notice
from routines.core.settings import Settings
from routines.scheduling import other_schedulers
from routines.store import facts, schema
from routines.store.database import Store
from routines.store.machine import known_name
from routines.store.tables import RoutineRow

_STOP = Notice("", (Action("If they have moved here for good, stop it or give it this database's address."),))


def mind_its_schedulers(store: Store, settings: Settings, backup: Backup) -> list[Notice]:
    """Have the routines wait for the machines that shared that database, and say what is off.

    The machine that made the backup is only named: the person has just been at it, or it is lost.
    """
    header, machines = backup.header, list[str]()
    with store.write() as session:
        if not header.ledger or (
            header.ledger != schema.ledger_mark(session) and header.address != store.begun.name
        ):
            machines = other_schedulers.not_here(session, header.schedulers, known_name(settings))
            if header.ledger:
                facts.MOVED_FROM.put(session, header.ledger)
                theirs = col(RoutineRow.name).in_(row["name"] for row in backup.rows("routine"))
                others = [name for name in machines if name != header.machine]
                other_schedulers.wait_for(session, settings, others, theirs)
        wait, awaited = other_schedulers.waiting(session), facts.AWAITED.get(session) or {"machines": []}
        named = [name for name in machines if name not in awaited["machines"]]
        notes = [wait] if wait else list(still_paused(session))
    return [*notes, other_schedulers.warning(named) + _STOP] if named else notes
