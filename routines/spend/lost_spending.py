"""Counts spending whose rows the ledger has lost, until a backup brings them back."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlmodel import Session, col, func, select

from routines.core.money import Money
from routines.spend import ledger
from routines.spend.ledger import Entry
from routines.spend.month import fix_zone, this_month
from routines.store.tables import LedgerRow

CARRIED_OVER = "(carried over)"
"""In place of a routine's name."""
_AT_LEAST = "at-least:"
"""Begins the id of a row that stands in for lost ones. What the month had cost by then comes next."""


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
                _stand_in(session, Entry("", month.name, name, None, "unknown", month.now), known, amount)
                more -= amount
    return ledger.spent(session, month.name)


def last_raised_to(session: Session, month: str) -> Money:
    return max(map(_known, _stand_ins(session, month)), default=0)


def _stand_ins(session: Session, month: str) -> Sequence[LedgerRow]:
    found = select(LedgerRow).where(LedgerRow.month == month, col(LedgerRow.request).startswith(_AT_LEAST))
    return session.exec(found.order_by(col(LedgerRow.at), col(LedgerRow.request))).all()


def _known(stand_in: LedgerRow) -> Money:
    return int(stand_in.request.split(":")[1])


def take_off_what_was_found(session: Session, month: str) -> None:
    """Lower each stand-in of a month by the rows from before it that the ledger has since been given."""
    of_month, rows = LedgerRow.month == month, _stand_ins(session, month)
    corrected = {row.request for row in rows if row.final}
    for row in (each for each in rows if each.request not in corrected):
        known = _known(row)
        counted = session.exec(select(func.sum(LedgerRow.amount)).where(of_month, LedgerRow.at <= row.at))
        if (twice := int(counted.one()) - known) > 0:
            entry = Entry(row.request, month, row.routine, None, row.model, row.at)
            ledger.append(session, entry, -row.amount, "list", final=True)
            if twice < row.amount:
                _stand_in(session, entry, known, row.amount - twice)


def _stand_in(session: Session, entry: Entry, known: Money, amount: Money) -> None:
    entry = replace(entry, id=f"{_AT_LEAST}{known}:{secrets.token_hex(8)}")
    ledger.append(session, entry, amount, "estimate", final=False)
