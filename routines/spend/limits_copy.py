"""Holds a database to the home's copy of the limits, so that a lost, old or other one never loosens them."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from weakref import WeakSet

from sqlmodel import Session, col, select

from routines.core.errors import InputError
from routines.core.money import Money, money_text
from routines.core.notice import Action, Notice
from routines.core.settings import Settings
from routines.notify.outbox import enqueue, tell_once, withdraw
from routines.spend import ledger, limits_file, lost_spending, stored_limits, totals
from routines.spend.limits_file import Copy
from routines.spend.month import month_limit, this_month
from routines.spend.stored_limits import Name
from routines.store import facts
from routines.store.database import Store, after_commit
from routines.store.tables import LedgerRow, LimitRow, RoutineRow

_FIXES = Action("Check ROUTINES_DATABASE_URL in .env."), Action("To move routines here", "restore", "FILE")
_MOVED = "another-database"
_settled: WeakSet[Store] = WeakSet()
"""The stores that have been held to the home's other databases. A store never changes its own."""


def keep(store: Store, settings: Settings) -> None:
    """Bring the copy up to date, after making good what the database has forgotten of it."""
    if not store.was_left():  # else it would seem that the home had come back
        with changing(store, settings):
            pass


def keep_if_behind(store: Store, settings: Settings) -> None:
    """Do as `keep`, before the month is shown. If it and its copy lack nothing, it is only read."""
    with store.read() as session:
        behind = _left_for_this(session, store) or _copy_ahead(session, store)
        is_stale = bool(store.url) and _has_grown(session, store)  # other homes spend there too
    if behind or is_stale:
        keep(store, settings)


def _has_grown(session: Session, store: Store) -> bool:
    month, copy = this_month(session).name, read(store)
    return ledger.spent(session, month) > (copy.spent if copy and copy.month == month else 0)


@contextlib.contextmanager
def changing(store: Store, settings: Settings) -> Iterator[Session]:
    """Open the transaction in which a limit, or Keep paused, is changed."""
    _settled.discard(store)
    with store.write() as session:
        if (copy := read(store)) and not copy.is_of(session):
            put_back(session, copy)  # it was restored by a home that didn't know the limits
        with _caught_up(session, store, settings):
            yield session
        limits_file.write(session, store)


def renew(store: Store) -> None:
    """Make the copy anew after a restore, whose limits the person has agreed to."""
    with store.write() as session:
        withdraw(session, _MOVED)  # it advises a restore
        limits_file.write(session, store)


def read(store: Store) -> Copy | None:
    return limits_file.read(store.limits_copy)


def put_back(session: Session, copy: Copy) -> None:
    """Give a rebuilt database what it lacks of the copy."""
    for name, value in copy.limits.items():
        if not session.get(LimitRow, name):
            session.add(LimitRow(name=name, value=value, revision=1))
    if copy.kept_paused:
        facts.KEPT_PAUSED.put(session, copy.kept_paused)


def count_what_was_seen(session: Session, store: Store) -> None:
    """Raise this month to what the home last saw, if this database may not know all of that."""
    last = limits_file.last_used(store)
    if last and (copy := limits_file.read(last)) and (last != store.limits_copy or copy.is_ahead_of(session)):
        is_same = copy.is_of(session)
        _count(session, _with_later(session, copy) if is_same else _with_others(session, store, copy))


def catch_up(session: Session, store: Store, settings: Settings) -> None:
    """Make good what an old or another database lacks. It is called before money is reserved."""
    if store.was_left():
        raise InputError(
            "This home has moved to another database, so this process spends nothing more.",
            "Start it again.",
        )
    with _caught_up(session, store, settings):
        pass


@contextlib.contextmanager
def _caught_up(session: Session, store: Store, settings: Settings) -> Iterator[None]:
    """Catch up on entering, and tell of it on leaving, with the limit that stands by then."""
    was_old = False
    if copy := _copy_ahead(session, store):
        limits = copy.limits_no_older(session, stored_limits.DEFAULTS | copy.limits)
        was_old = _tighten(session, limits, copy.times, copy.kept_paused if "month" in limits else None)
        was_old |= _count(session, _with_later(session, copy))
    file, has_joined = (None, False) if store in _settled else _settle(session, store)
    yield
    if was_old:
        text = f"An older copy of the database was put back. {_how_it_stands(session)}"
        enqueue(
            session, settings, "The database is an old one", Notice(text, (Action("Check it", "spending"),))
        )
    if file:
        behind = " Others use it, so any routines or spending of this home stayed behind." * has_joined
        text = f"This home has changed to {_name(store)}.{behind} {_how_it_stands(session)}"
        key = f"{_MOVED}:{file.stat().st_mtime // 3600:.0f}"
        tell_once(
            session, settings, key, "Routines uses another database", Notice(text, _FIXES), subject=_MOVED
        )


def _settle(session: Session, store: Store) -> tuple[Path | None, bool]:
    """Hold the database to another that the home has just left, if any, and return that one's copy.

    A home that joins one which others are using brings nothing to it, and that is returned too. One that
    follows its routines here brings what was spent on them since their backup, and needn't be told.
    """
    after_commit(session, lambda: _settled.add(store))
    if not (left := _left_for_this(session, store)):
        return None, False
    file, copy = left
    in_use = any(session.exec(select(table).limit(1)).first() for table in (LimitRow, LedgerRow))
    if is_new := in_use and not store.limits_copy.exists():
        if facts.MOVED_FROM.get(session) != copy.ledger:
            return file, True
        copy = _with_later(session, copy, facts.MOVED_FROM.written_at(session))
    _tighten(session, copy.limits_no_older(session, copy.limits), copy.times, copy.kept_paused)
    _count(session, _with_others(session, store, copy))
    return None if is_new else file, False


def _with_others(session: Session, store: Store, left: Copy) -> Copy:
    """Add to a copy what other homes have spent in this database since this one left it.

    What one of them has restored meanwhile may be this home's own spending.
    """
    if not (store.url and (own := read(store)) and own.is_of(session)):
        return left
    month = this_month(session).name
    seen, seen_by_routine = (own.spent, own.by_routine) if own.month == month else (0, {})
    more = ledger.spent(session, month) - max(seen, lost_spending.last_raised_to(session, month))
    if (restored := facts.RESTORED.written_at(session)) and restored != own.restored_at:
        more = min(more, sum(totals.rows_by_routine(session, month, col(LedgerRow.at) > restored).values()))
    if more <= 0:
        return left
    grown = Counter(ledger.spent_by_routine(session, month)) - Counter(seen_by_routine)
    return _plus(left, more, grown)


def _with_later(session: Session, copy: Copy, since: datetime | None = None) -> Copy:
    """Add to a copy what other homes have spent here since then, or since an old database was put back."""
    since = since or copy.latest
    later = Counter(lost_spending.spent_after(session, copy.month, since) if since else {})
    return _plus(copy, max(later.total(), 0), later)


def _plus(copy: Copy, more: Money, by_routine: Counter[str]) -> Copy:
    return copy.model_copy(
        update={"spent": copy.spent + more, "by_routine": Counter(copy.by_routine) + by_routine}
    )


def _copy_ahead(session: Session, store: Store) -> Copy | None:
    """Return a copy of this database that is newer than it, perhaps made under another spelling of it."""
    file = store.limits_copy if store in _settled else limits_file.last_used(store)
    for copy in map(limits_file.read, dict.fromkeys([file or store.limits_copy, store.limits_copy])):
        if copy and copy.is_ahead_of(session) and copy.is_of(session):
            return copy
    return None


def _left_for_this(session: Session, store: Store) -> tuple[Path, Copy] | None:
    """Return the copy of another database that the home used last."""
    file = limits_file.last_used(store)
    if not file or file == store.limits_copy or not (copy := limits_file.read(file)) or copy.is_of(session):
        return None
    return file, copy


def _tighten(
    session: Session, limits: Mapping[Name, int | None], times: Mapping[Name, float], kept_paused: str | None
) -> bool:
    """Tighten the database to those limits and that pause, and say whether it was looser."""
    looser = False
    for name, value in limits.items():
        if value is not None and ((now := stored_limits.get(session, name)) is None or now > value):
            stored_limits.put(session, name, value, at=times.get(name, 0))
            looser = True
    if kept_paused and kept_paused > (facts.KEPT_PAUSED.get(session) or ""):
        facts.KEPT_PAUSED.put(session, kept_paused)
        looser = True
    return looser


def _count(session: Session, copy: Copy) -> bool:
    """Raise the month to the copy's total, and say whether it was lower."""
    if lower := copy.month == this_month(session).name and ledger.spent(session, copy.month) < copy.spent:
        lost_spending.count_at_least(session, copy.spent, copy.by_routine)
    return lower


def _how_it_stands(session: Session) -> str:
    spent, limit = ledger.spent(session, this_month(session).name), month_limit(session)
    of = "with no limit" if limit is None else f"of a limit of {money_text(limit)}"
    return (
        f"The month counts {money_text(spent)} {of}. "
        "Routines, with their own limits, are only as this database has them."
    )


def _name(store: Store) -> str:
    return "a PostgreSQL database" if store.url else "its SQLite file"


def empty_database(session: Session, store: Store) -> Notice | None:
    """Say so if the home has come to an empty database, as a slip in `.env` can make it."""
    if session.exec(select(RoutineRow.name).limit(1)).first():
        return None
    file = limits_file.last_used(store, elsewhere=True)
    if not (file and (copy := limits_file.read(file))) or copy.is_of(session):
        return None
    return Notice(f"This home now uses {_name(store)}, which has none of its routines.", _FIXES)
