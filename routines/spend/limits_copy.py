"""A copy of the limits in the home, so that losing the database never loosens them."""

import contextlib

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError
from sqlmodel import Session, select

from routines.core.files import replace_text
from routines.spend.stored_limits import Name
from routines.store import facts, schema
from routines.store.database import Store
from routines.store.tables import LimitRow


class Copy(BaseModel):
    model_config = ConfigDict(defer_build=True)

    limits: dict[Name, NonNegativeInt | None]
    """Those that the person has set."""
    kept_paused: str | None
    ledger: str
    """The mark of the ledger that they were set in."""


def keep(store: Store) -> None:
    """Bring the copy up to date. Where that fails there is none, which is safer than an old one."""
    with store.write() as session, contextlib.suppress(OSError):  # beside PostgreSQL, a home may be read-only
        ledger = schema.ledger_mark(session)
        if (old := read(store)) and old.ledger != ledger:  # restored by a home that didn't know them
            put_back(session, old)
        limits = {row.name: row.value for row in session.exec(select(LimitRow))}
        copy = Copy(limits=limits, kept_paused=facts.KEPT_PAUSED.get(session), ledger=ledger)
        if copy != old:
            store.limits_copy.unlink(missing_ok=True)
            replace_text(store.limits_copy, copy.model_dump_json())


def read(store: Store) -> Copy | None:
    try:
        return Copy.model_validate_json(store.limits_copy.read_bytes())
    except (OSError, ValidationError):
        return None


def put_back(session: Session, copy: Copy) -> None:
    """Give a rebuilt database what it lacks of the copy."""
    for name, value in copy.limits.items():
        if not session.get(LimitRow, name):
            session.add(LimitRow(name=name, value=value, revision=1))
    if copy.kept_paused:
        facts.KEPT_PAUSED.put(session, copy.kept_paused)
