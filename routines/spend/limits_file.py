"""The file in which a home copies a database's limits. It has one for each database that it has used."""

import contextlib
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError
from sqlalchemy import bindparam
from sqlmodel import Session, col, func, select

from routines.core.files import replace_text
from routines.spend import ledger, stored_limits
from routines.spend.month import this_month
from routines.spend.stored_limits import Name
from routines.store import facts, schema
from routines.store.database import Store
from routines.store.tables import LedgerRow, LimitRow

_NEWEST = select(func.max(LedgerRow.at)).where(LedgerRow.month == bindparam("month"))
_NEWEST_UNTIL = _NEWEST.where(col(LedgerRow.at) <= bindparam("until"))


class Copy(BaseModel):
    model_config = ConfigDict(defer_build=True)

    limits: dict[Name, NonNegativeInt | None]
    """Those that the person has set."""
    times: dict[Name, float] = {}
    """When each was set."""
    kept_paused: str | None
    month: str
    spent: NonNegativeInt
    by_routine: dict[str, int] = {}
    latest: datetime | None = None
    """The time of the month's newest row."""
    ledger: str
    """The mark of the ledger that they were set in."""
    restored_at: datetime | None = None
    has_a_scheduler: bool = False
    number: NonNegativeInt
    """The database counts its copies, so one with a lower count is older than this copy."""

    def is_of(self, session: Session) -> bool:
        return self.ledger == schema.ledger_mark(session)

    def is_ahead_of(self, session: Session) -> bool:
        """Say whether the database is older. Other homes may since have raised its count, but no row goes."""
        if self.number > (facts.COPIES.get(session) or 0):
            return True
        lacks_a_row = bool(self.latest) and _newest(session, self.month, self.latest) != self.latest
        return lacks_a_row and self.month == this_month(session).name

    def limits_no_older(self, session: Session, limits: Mapping[Name, int | None]) -> dict[Name, int | None]:
        """Leave out of these the limits that a person has set in the database since."""
        return {
            name: value
            for name, value in limits.items()
            if self.times.get(name, 0) >= stored_limits.set_at(session, name)
        }


def _newest(session: Session, month: str, until: datetime | None) -> datetime | None:
    query = _NEWEST_UNTIL if until else _NEWEST
    found: datetime | None = session.connection().execute(query, {"month": month, "until": until}).scalar()
    return found


def read(file: Path) -> Copy | None:
    try:
        return Copy.model_validate_json(file.read_bytes())
    except (OSError, ValidationError):
        return None


def last_used(store: Store, *, elsewhere: bool = False) -> Path | None:
    """Return the file of the database that the home used last or, with `elsewhere`, last before this one."""
    own = store.limits_copy
    files = _files(store) - ({own} if elsewhere else set())
    with contextlib.suppress(OSError):  # another process is just replacing one
        return max(files, key=lambda file: (file.stat().st_mtime_ns, file == own), default=None)
    return None


def moved_at(store: Store) -> datetime | None:
    """Return when the home last moved to another database. A restore that nothing has run on is a drill."""
    copies = filter(None, map(read, _files(store) - {store.limits_copy}))
    return max(
        (each.restored_at for each in copies if each.restored_at and each.has_a_scheduler), default=None
    )


def _files(store: Store) -> set[Path]:
    return set(store.limits_copy.parent.glob(".limits*"))


def write(session: Session, store: Store) -> None:
    """Write the copy if it has changed. Where that fails there is none, which is safer than an old one."""
    old, month, number = read(store.limits_copy), this_month(session).name, facts.COPIES.get(session) or 0
    copy = Copy(
        limits={row.name: row.value for row in session.exec(select(LimitRow))},
        times={name: stored_limits.set_at(session, name) for name in stored_limits.DEFAULTS},
        kept_paused=facts.KEPT_PAUSED.get(session),
        month=month,
        spent=max(ledger.spent(session, month), 0),
        by_routine=ledger.spent_by_routine(session, month),
        latest=_newest(session, month, None),
        ledger=schema.ledger_mark(session),
        restored_at=facts.RESTORED.written_at(session),
        has_a_scheduler=bool(facts.SCHEDULER_SEEN.written_at(session)),
        number=min(number, old.number) if old else number,
    )
    with contextlib.suppress(OSError):  # beside PostgreSQL, a home may be read-only
        if copy != old:
            copy.number = max(number, old.number if old else 0) + 1
            facts.COPIES.put(session, copy.number)
            store.limits_copy.unlink(missing_ok=True)
            replace_text(store.limits_copy, copy.model_dump_json())
        store.limits_copy.touch()  # its time says when the home last used this database
