"""A routine that has one name here and another in the backup. It stays one routine, under the later name."""

from collections.abc import Mapping

from sqlmodel import Session, select

from routines.admin.backup.file import Backup
from routines.core.notice import Notice
from routines.service.renaming import rename
from routines.spend.transfers import transfer_month
from routines.store import facts
from routines.store.database import Store
from routines.store.tables import RoutineRow


def read_under_new_names(session: Session, backup: Backup) -> None:
    """Have the backup give its rows under the names that its routines have been given since."""
    backup.new_names = {}
    theirs = {row["name"]: row["created_at"] for row in backup.rows("routine")}
    backup.new_names = {
        old: name
        for name, created_at in session.exec(select(RoutineRow.name, RoutineRow.created_at)).all()
        if name not in theirs
        for old in facts.FORMERLY.of(name).get(session) or ()
        if theirs.get(old) == created_at
    }
    for old, new in backup.new_names.items():
        if old in backup.header.left_out:
            backup.header.left_out[new] = backup.header.left_out.pop(old)


def take_new_names(store: Store, backup: Backup) -> dict[str, str]:
    """Rename the routines here that the backup knows by a later name. Return all new names, by the old."""
    known = backup.facts()
    with store.write() as session:
        read_under_new_names(session, backup)
        theirs = {row["name"]: row["created_at"] for row in backup.rows("routine")}
        here = dict(session.exec(select(RoutineRow.name, RoutineRow.created_at)).all())
        later = {
            old: name
            for name, created_at in theirs.items()
            if name not in here
            for old in known.get(facts.FORMERLY.of(name).key, ())
            if here.get(old) == created_at
        }
        for old, new in later.items():
            rename(session, old, new)
    return backup.new_names | later


def carry_spending(session: Session, new_names: Mapping[str, str]) -> list[Notice]:
    """Count under each new name what the merged ledger still has under the old, unless that is in use."""
    for old, new in new_names.items():
        if not session.get(RoutineRow, old):
            transfer_month(session, old, new)
    return [Notice(f"{old} was renamed, and is restored as {new}.") for old, new in new_names.items()]
