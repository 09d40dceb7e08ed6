"""A copy of the limits in the home, so that a lost or outdated database never loosens them."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError
from sqlmodel import Session, select

from routines.core.files import replace_text
from routines.core.money import Money, money_text
from routines.core.notice import Action, Notice
from routines.core.settings import Settings
from routines.notify.outbox import enqueue, tell_once
from routines.spend import ledger, lost_spending, stored_limits
from routines.spend.month import this_month
from routines.spend.stored_limits import Name
from routines.store import facts, schema
from routines.store.database import Store
from routines.store.tables import LedgerRow, LimitRow, RoutineRow


class Copy(BaseModel):
    model_config = ConfigDict(defer_build=True)

    limits: dict[Name, NonNegativeInt | None]
    """Those that the person has set."""
    kept_paused: str | None
    month: str
    spent: NonNegativeInt
    ledger: str
    """The mark of the ledger that they were set in."""
    number: NonNegativeInt
    """The database counts its copies, so one with a lower count is older than this copy."""


def keep(store: Store, settings: Settings) -> None:
    """Bring the copy up to date, after making good what the database has forgotten of it."""
    with changing(store, settings) as session, contextlib.suppress(OSError):
        _tell_of_another_database(session, store, settings)
        os.utime(store.limits_copy)  # its time says when the home last used this database


@contextlib.contextmanager
def changing(store: Store, settings: Settings) -> Iterator[Session]:
    """Open the transaction in which a limit, or Keep paused, is changed."""
    with store.write() as session:
        if (copy := read(store)) and copy.ledger != schema.ledger_mark(session):
            put_back(session, copy)  # it was restored by a home that didn't know the limits
        catch_up(session, store, settings)
        yield session
        _write(session, store)


def renew(store: Store) -> None:
    """Make the copy anew after a restore, whose limits the person has agreed to."""
    with store.write() as session:
        _write(session, store)


def read(store: Store) -> Copy | None:
    return _read(store.limits_copy)


def _read(file: Path) -> Copy | None:
    try:
        return Copy.model_validate_json(file.read_bytes())
    except (OSError, ValidationError):
        return None


def put_back(session: Session, copy: Copy) -> None:
    """Give a rebuilt database what it lacks of the copy."""
    for name, value in copy.limits.items():
        if not session.get(LimitRow, name):
            session.add(LimitRow(name=name, value=value, revision=1))
    if copy.kept_paused:
        facts.KEPT_PAUSED.put(session, copy.kept_paused)


def spending_ahead(session: Session, store: Store) -> Money:
    """Return this month's total in the copy, if the database is older than that."""
    copy = read(store)
    return copy.spent if copy and _is_ahead(session, copy) and copy.month == this_month(session).name else 0


def _is_ahead(session: Session, copy: Copy) -> bool:
    return copy.number > (facts.COPIES.get(session) or 0)


def _write(session: Session, store: Store) -> None:
    """Write the copy if it has changed. Where that fails there is none, which is safer than an old one."""
    old, month, number = read(store), this_month(session).name, facts.COPIES.get(session) or 0
    copy = Copy(
        limits={row.name: row.value for row in session.exec(select(LimitRow))},
        kept_paused=facts.KEPT_PAUSED.get(session),
        month=month,
        spent=max(ledger.spent(session, month), 0),
        ledger=schema.ledger_mark(session),
        number=min(number, old.number) if old else number,
    )
    if copy != old:
        copy.number = max(number, old.number if old else 0) + 1
        facts.COPIES.put(session, copy.number)
        with contextlib.suppress(OSError):  # beside PostgreSQL, a home may be read-only
            store.limits_copy.unlink(missing_ok=True)
            replace_text(store.limits_copy, copy.model_dump_json())


def catch_up(session: Session, store: Store, settings: Settings) -> None:
    """Make good what an old or a new database lacks of the limits. It is called before money is reserved."""
    if not (copy := read(store)) and (other := _last_used_elsewhere(store)):
        copy = _read(other)  # with the same mark it is of this database, under another spelling
        if copy and copy.ledger != schema.ledger_mark(session) and _is_unused(session):
            _tighten(session, copy)
    if not (copy and _is_ahead(session, copy) and copy.ledger == schema.ledger_mark(session)):
        return
    if _tighten(session, copy):
        text = (
            "An older copy of the database was put back. The limits are no looser than before, and the month "
            f"counts {money_text(ledger.spent(session, this_month(session).name))}. "
            "Routines, with their own limits, are as in that copy."
        )
        notice = Notice(text, (Action("Check it", "spending"),))
        enqueue(session, settings, "The database is an old one", notice)


def _tighten(session: Session, copy: Copy) -> bool:
    """Tighten an outdated database to the copy, and say whether it was looser."""
    looser, kept_paused = False, facts.KEPT_PAUSED.get(session)
    for name, value in (stored_limits.DEFAULTS | copy.limits).items():
        if value is not None and ((now := stored_limits.get(session, name)) is None or now > value):
            stored_limits.put(session, name, value)
            looser = True
    if paused := max(copy.kept_paused or "", kept_paused or ""):
        facts.KEPT_PAUSED.put(session, paused)
        looser |= paused != kept_paused
    if copy.month == this_month(session).name and ledger.spent(session, copy.month) < copy.spent:
        lost_spending.count_at_least(session, copy.spent)
        looser = True
    return looser


def _is_unused(session: Session) -> bool:
    """Say whether no home has yet set a limit or spent anything in this database."""
    return not any(session.exec(select(table).limit(1)).first() for table in (LimitRow, LedgerRow))


def _last_used_elsewhere(store: Store) -> Path | None:
    """Return the copy for the database that the home last used at another address."""
    others = set(store.limits_copy.parent.glob(".limits*")) - {store.limits_copy}
    return max(others, key=os.path.getmtime, default=None)


def empty_database(session: Session, store: Store) -> Notice | None:
    """Say so if the home has come to an empty database, as a slip in `.env` can make it."""
    if session.exec(select(RoutineRow.name).limit(1)).first() or not (other := _last_used_elsewhere(store)):
        return None
    if (copy := _read(other)) and copy.ledger == schema.ledger_mark(session):
        return None
    text = (
        f"This home now uses {'another PostgreSQL database' if store.url else 'its SQLite file'}, "
        "which has none of its routines."
    )
    fixes = Action("Check ROUTINES_DATABASE_URL in .env."), Action("To move them", "restore", "FILE")
    return Notice(text, fixes)


def _tell_of_another_database(session: Session, store: Store, settings: Settings) -> None:
    if (notice := empty_database(session, store)) and (other := _last_used_elsewhere(store)):
        key = f"empty-database:{other.stat().st_mtime // 3600:.0f}"
        tell_once(session, settings, key, "Routines has an empty database", notice)
