"""The file in which a home copies a database's limits. It has one for each database that it has used."""

import contextlib
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError
from sqlmodel import Session, select

from routines.core.files import replace_text
from routines.spend import ledger, stored_limits
from routines.spend.month import this_month
from routines.spend.stored_limits import Name
from routines.store import facts, schema
from routines.store.database import Store
from routines.store.tables import LimitRow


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
    ledger: str
    """The mark of the ledger that they were set in."""
    restored_at: datetime | None = None
    number: NonNegativeInt
    """The database counts its copies, so one with a lower count is older than this copy."""

    def is_of(self, session: Session) -> bool:
        return self.ledger == schema.ledger_mark(session)

    def is_ahead_of(self, session: Session) -> bool:
        return self.number > (facts.COPIES.get(session) or 0)


def read(file: Path) -> Copy | None:
    try:
        return Copy.model_validate_json(file.read_bytes())
    except (OSError, ValidationError):
        return None


def last_used(store: Store, *, elsewhere: bool = False) -> Path | None:
    """Return the file of the database that the home used last or, with `elsewhere`, last before this one."""
    own = store.limits_copy
    files = set(own.parent.glob(".limits*")) - ({own} if elsewhere else set())
    with contextlib.suppress(OSError):  # another process is just replacing one
        return max(files, key=lambda file: (file.stat().st_mtime_ns, file == own), default=None)
    return None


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
        ledger=schema.ledger_mark(session),
        restored_at=facts.RESTORED.written_at(session),
        number=min(number, old.number) if old else number,
    )
    with contextlib.suppress(OSError):  # beside PostgreSQL, a home may be read-only
        if copy != old:
            copy.number = max(number, old.number if old else 0) + 1
            facts.COPIES.put(session, copy.number)
            store.limits_copy.unlink(missing_ok=True)
            replace_text(store.limits_copy, copy.model_dump_json())
        store.limits_copy.touch()  # its time says when the home last used this database
