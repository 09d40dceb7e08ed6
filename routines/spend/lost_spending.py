"""Counts spending whose rows the ledger has lost, until a backup brings them back."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from sqlmodel import Session, col, select

from routines.core.money import Money
from routines.spend import ledger, totals
from routines.spend.ledger import Entry
from routines.spend.month import fix_zone, this_month
from routines.store.tables import LedgerRow

CARRIED_OVER = "(carried over)"
"""In place of a routine's name."""
_AT_LEAST = "at-least:"
"""Begins the id of a row that stands in for lost ones. Next: what the month, and its routine, had cost."""


def count_at_least(
    session: Session, known: Money | None, by_routine: Mapping[str, Money] | None = None
) -> Money:
    """Raise this month to what it is known to have cost, and return what it then counts.

    What is added goes to the routines that are known to have spent more, so that their own limits hold too.
    """
    month = fix_zone(session) if known else this_month(session)
    if known and (more := known - ledger.spent(session, month.name)) > 0:
        here = ledger.spent_by_routine(session, month.name)
        short = {name: spent - here.get(name, 0) for name, spent in (by_routine or {}).items()}
        short.pop(CARRIED_OVER, None)
        for name, amount in [*short.items(), (CARRIED_OVER, more)]:
            if (amount := min(amount, more)) > 0:
                entry = Entry("", month.name, name, None, "unknown", month.now)
                _stand_in(session, entry, (known, here.get(name, 0) + amount), amount)
                more -= amount
    return ledger.spent(session, month.name)


def spent_after(session: Session, month: str, at: datetime) -> dict[str, Money]:
    """Return what each routine's requests have cost since then. A stand-in is for earlier ones."""
    later = (col(LedgerRow.at) > at, ~col(LedgerRow.request).startswith(_AT_LEAST))
    return totals.rows_by_routine(session, month, *later)


def last_raised_to(session: Session, month: str) -> Money:
    return max((_known(row)[0] for row in _stand_ins(session, month)), default=0)


def _stand_ins(session: Session, month: str) -> Sequence[LedgerRow]:
    found = select(LedgerRow).where(LedgerRow.month == month, col(LedgerRow.request).startswith(_AT_LEAST))
    return session.exec(found.order_by(col(LedgerRow.at), col(LedgerRow.request))).all()


def _known(stand_in: LedgerRow) -> tuple[Money, Money]:
    _, of_all, of_routine, _ = stand_in.request.split(":")
    return int(of_all), int(of_routine)


def take_off_what_was_found(session: Session, month: str) -> None:
    """Lower each stand-in of a month by the rows from before it that the ledger has since been given.

    A routine's rows lower its own stand-in. Those that are left over lower any, the nameless first.
    """
    for own_only in (True, False):
        rows = _stand_ins(session, month)
        corrected = {row.request for row in rows if row.final}
        for row in sorted(rows, key=lambda each: (each.at, each.routine != CARRIED_OVER)):
            if row.request not in corrected:
                _lower(session, row, own_only=own_only)


def _lower(session: Session, row: LedgerRow, *, own_only: bool) -> None:
    of_all, of_routine = _known(row)
    counted = totals.rows_by_routine(session, row.month, col(LedgerRow.at) <= row.at)
    twice = sum(counted.values()) - of_all
    if (twice := min(twice, counted.get(row.routine, 0) - of_routine) if own_only else twice) > 0:
        entry = Entry(row.request, row.month, row.routine, None, row.model, row.at)
        ledger.append(session, entry, -row.amount, "list", final=True)
        if twice < row.amount:
            _stand_in(session, entry, (of_all, of_routine), row.amount - twice)


def _stand_in(session: Session, entry: Entry, known: tuple[Money, Money], amount: Money) -> None:
    entry = replace(entry, id=f"{_AT_LEAST}{known[0]}:{known[1]}:{secrets.token_hex(8)}")
    ledger.append(session, entry, amount, "estimate", final=False)
