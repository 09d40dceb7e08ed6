"""Counts spending whose rows the ledger has lost, until a backup brings them back."""

import secrets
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


def count_at_least(session: Session, known: Money | None) -> Money:
    """Raise this month to what it is known to have cost, and return what it then counts."""
    month = fix_zone(session) if known else this_month(session)
    if known and (more := known - ledger.spent(session, month.name)) > 0:
        _stand_in(session, Entry("", month.name, CARRIED_OVER, None, "unknown", month.now), known, more)
    return ledger.spent(session, month.name)


def take_off_what_was_found(session: Session, month: str) -> None:
    """Lower each stand-in of a month by the rows from before it that the ledger has since been given."""
    of_month = LedgerRow.month == month
    stand_ins = select(LedgerRow).where(of_month, col(LedgerRow.request).startswith(_AT_LEAST))
    rows = session.exec(stand_ins.order_by(col(LedgerRow.at), col(LedgerRow.request))).all()
    corrected = {row.request for row in rows if row.final}
    for row in (each for each in rows if each.request not in corrected):
        known = int(row.request.split(":")[1])
        counted = session.exec(select(func.sum(LedgerRow.amount)).where(of_month, LedgerRow.at <= row.at))
        if (twice := int(counted.one()) - known) > 0:
            entry = Entry(row.request, month, row.routine, None, row.model, row.at)
            ledger.append(session, entry, -row.amount, "list", final=True)
            if twice < row.amount:
                _stand_in(session, entry, known, row.amount - twice)


def _stand_in(session: Session, entry: Entry, known: Money, amount: Money) -> None:
    entry = replace(entry, id=f"{_AT_LEAST}{known}:{secrets.token_hex(8)}")
    ledger.append(session, entry, amount, "estimate", final=False)
