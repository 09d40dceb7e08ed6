"""What a restore does about the database that the backup was made of, which may still be in use."""

from sqlmodel import col

from routines.admin.backup.file import Backup
from routines.core.notice import Action, Notice
from routines.core.settings import Settings
from routines.scheduling import other_schedulers
from routines.spend import limits_file
from routines.store import facts, schema
from routines.store.database import Store
from routines.store.tables import RoutineRow


def mind_its_schedulers(store: Store, settings: Settings, backup: Backup) -> list[Notice]:
    """Wait for the other machines if this home has just left them. A new home can only name them."""
    header, own = backup.header, other_schedulers.own_name(store, settings)
    with store.write() as session:
        if header.ledger and header.ledger == schema.ledger_mark(session):
            return []
        machines = other_schedulers.not_here(session, header.schedulers, own)
        if header.ledger:
            facts.MOVED_FROM.put(session, header.ledger)
        if not limits_file.has_left(store, header.ledger):
            stop = Notice("", (Action("Stop it there", "service uninstall"),))
            return [other_schedulers.warning(machines) + stop] if machines else []
        theirs = col(RoutineRow.name).in_(row["name"] for row in backup.rows("routine"))
        notice = other_schedulers.wait_for(session, settings, machines, theirs)
    return [notice] if notice else []
