"""The ledger's rows, their running totals, and the reservations that become them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from typing import Any

from sqlalchemy import ColumnElement, String, bindparam, case, text
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, delete, exists, func, insert, select, update

from routines.core.money import Money
from routines.core.usage import PricedBy, Tier, Usage
from routines.spend.month import zone
from routines.store.tables import ESTIMATED, LedgerRow, ReservationRow, RunRow, TotalRow

ALL = ""
"""In place of a routine's name: every routine together."""

_ADD_TO_TOTAL = text(
    "INSERT INTO total (period, routine, spent) VALUES (:period, :routine, :amount) "
    "ON CONFLICT (period, routine) DO UPDATE SET spent = total.spent + excluded.spent"
)
_HOLD, _APPEND = insert(ReservationRow), insert(LedgerRow)
_OPEN = select(ReservationRow)
_CLOSE = delete(ReservationRow).where(col(ReservationRow.id) == bindparam("request"))
_COUNTED = select(LedgerRow.final, LedgerRow.amount).where(col(LedgerRow.request) == bindparam("request"))
_SUMS = (
    "cost",
    "notional",
    "cache_saved",
    "tier_saved",
    "requests",
    "input_tokens",
    "cached_input_tokens",
    "cache_write_tokens",
    "output_tokens",
)
_ADD_TO_RUN = (
    update(RunRow)
    .where(col(RunRow.id) == bindparam("run"))
    .values({name: getattr(RunRow, name) + bindparam(f"more_{name}") for name in _SUMS})
    .values(priced_by=case((col(RunRow.priced_by) == "estimate", "estimate"), else_=bindparam("basis")))
    .values(tier=func.coalesce(bindparam("cheaper", type_=String), RunRow.tier))
)


@dataclass(frozen=True, slots=True)
class Entry:
    """One request, as the ledger knows it."""

    id: str
    month: str
    routine: str
    run_id: str | None
    model: str
    created_at: datetime


@dataclass(frozen=True, slots=True)
class Charge:
    """What one request adds to its run."""

    cost: Money
    notional: Money
    priced_by: PricedBy | None
    usage: Usage = Usage()  # noqa: RUF009 (frozen)
    cache_saved: Money = 0
    requests: int = 1
    tier: Tier | None = None
    """The cheaper tier that served it."""
    tier_saved: Money = 0


def entry_of(reservation: Any) -> Entry:
    return Entry(*(getattr(reservation, name) for name in Entry.__slots__))


def total(routine: object) -> ColumnElement[Money]:
    """Return what was spent in the parameter `period`, as a part of a query."""
    row = select(TotalRow.spent).where(TotalRow.period == bindparam("period"), TotalRow.routine == routine)
    return func.coalesce(row.scalar_subquery(), 0)


_SPENT = select(total(bindparam("name")))


def spent(session: Session, period: str, routine: str = ALL) -> Money:
    return session.connection().execute(_SPENT, {"period": period, "name": routine}).scalar() or 0


def spent_by_routine(session: Session, month: str) -> dict[str, Money]:
    rows = session.exec(select(TotalRow).where(TotalRow.period == month, TotalRow.routine != ALL))
    return {row.routine: row.spent for row in rows}


def estimated(session: Session, month: str | None = None, runs: Sequence[str] = ()) -> Counter[str | None]:
    """Return the estimates that no reply has corrected: one month's by routine, or those runs' by run."""
    whose = col(LedgerRow.routine) if month else col(LedgerRow.run_id)
    final = aliased(LedgerRow)
    corrected = exists().where(
        col(final.request) == LedgerRow.request, col(final.final), ~col(LedgerRow.final)
    )
    sums = select(whose, func.sum(LedgerRow.amount)).where(ESTIMATED, ~corrected)
    sums = sums.where(LedgerRow.month == month if month else col(LedgerRow.run_id).in_(runs))
    return Counter({key: int(amount) for key, amount in session.exec(sums.group_by(whose))})


def reservations(session: Session) -> list[Any]:
    """Return the few open reservations and waiters, with the fields of `ReservationRow`."""
    return list(session.connection().execute(_OPEN))


def hold(session: Session, entry: Entry, amount: Money, deadline: datetime, **more: Any) -> None:
    """Write a reservation. `more` are its row's other fields."""
    values = {name: getattr(entry, name) for name in Entry.__slots__}
    values |= {"amount": amount, "deadline": deadline} | more
    session.connection().execute(_HOLD, values)


def drop(session: Session, request: str) -> bool:
    """Take a reservation away, and say whether it was still open."""
    return bool(session.connection().execute(_CLOSE, {"request": request}).rowcount)


def estimate(session: Session, open_ones: Iterable[Any]) -> None:
    """Count reservations whose fate is unknown at their worst case."""
    for row in open_ones:
        if drop(session, row.id) and not row.waiting:
            append(session, entry_of(row), row.amount, "estimate", final=False)
            add_to_run(session, row.run_id, Charge(row.amount, row.amount, "estimate"))


def estimate_run(session: Session, run_id: str) -> None:
    """Count the requests of a run whose process is gone. Its batch can still be collected."""
    estimate(session, [row for row in reservations(session) if row.run_id == run_id and not row.batch])


def settle(session: Session, entry: Entry, charge: Charge) -> None:
    """Count what a request really cost. If it was estimated meanwhile, count the difference, once."""
    guess = None
    if not drop(session, entry.id):
        counted = dict(session.connection().execute(_COUNTED, {"request": entry.id}).all())
        if True in counted:
            return
        guess = counted.get(False)
    more = charge.cost - (guess or 0)
    if more or guess is not None:
        append(session, entry, more, charge.priced_by or "list", final=True)
    if charge.requests or guess is not None:
        requests = charge.requests - (guess is not None)
        add_to_run(session, entry.run_id, replace(charge, cost=more, notional=more, requests=requests))


def add_to_run(session: Session, run_id: str | None, charge: Charge) -> None:
    if run_id:
        more = {
            f"more_{name}": getattr(charge if hasattr(charge, name) else charge.usage, name) for name in _SUMS
        }
        session.connection().execute(
            _ADD_TO_RUN, {"run": run_id, "basis": charge.priced_by, "cheaper": charge.tier, **more}
        )


def append(session: Session, entry: Entry, amount: Money, priced_by: PricedBy, *, final: bool) -> None:
    """Write one row and add it to its totals. One that isn't `final` can be corrected, once."""
    row = {name: getattr(entry, name) for name in ("month", "routine", "run_id", "model")}
    row |= {
        "request": entry.id,
        "final": final,
        "at": entry.created_at,
        "amount": amount,
        "priced_by": priced_by,
    }
    session.connection().execute(_APPEND, row)
    add_to_totals(session, totals_of(entry.month, entry.created_at, entry.routine, zone(session)), amount)


def totals_of(month: str, at: datetime, routine: str, ledger_zone: tzinfo) -> list[tuple[str, str]]:
    """Return the (period, routine) totals that one row counts toward."""
    day = at.astimezone(ledger_zone).date().isoformat()
    return [(period, name) for period in (month, day) for name in (ALL, routine)]


def add_to_totals(session: Session, totals: Iterable[tuple[str, str]], amount: Money) -> None:
    rows = [{"period": period, "routine": routine, "amount": amount} for period, routine in totals]
    session.connection().execute(_ADD_TO_TOTAL, rows)
