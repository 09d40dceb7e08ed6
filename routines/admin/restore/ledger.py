"""Merging a backup's ledger: money spent stays counted, and none is counted twice."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from sqlmodel import Session, col, insert, select

from routines.admin.backup.file import Backup, Record
from routines.core.errors import StoreError
from routines.core.money import Money
from routines.core.settings import Settings
from routines.spend import ledger, limits_file, lost_spending, totals
from routines.spend.month import this_month, zone
from routines.spend.transfers import TRANSFER
from routines.store.database import Store
from routines.store.tables import LedgerRow, RunRow

ESTIMATE, FINAL = False, True
Counted: TypeAlias = Mapping[bool, Money]
"""What one store has for one request. Beside an estimate, the final amount is only the difference."""


def to_append(here: Counted, theirs: Counted) -> Counted:
    """Return what brings this store's count of a request to the best that either store knows."""
    cost = sum(theirs.values())
    if FINAL in here or min(cost, theirs.get(ESTIMATE, 0)) < 0:
        return {}
    if ESTIMATE in here:
        return {FINAL: cost - here[ESTIMATE]} if FINAL in theirs else {}
    return theirs


def merge(store: Store, backup: Backup) -> int:
    """Merge the ledger and say how many rows were new. It can be done again after any of its transactions."""
    added, months = 0, set[str]()
    for rows in backup.batches("ledger"):
        with store.write() as session:
            added += _merge(session, rows)
        months.update(row["month"] for row in rows)
    open_ones = list(backup.rows("reservation"))
    with store.write() as session:
        added += _merge(session, _estimates(session, open_ones))
    for month in sorted(months | {row["month"] for row in open_ones}):
        with store.write() as session:
            totals.rebuild(session, month, may_lower=False)
            lost_spending.take_off_what_was_found(session, month)
    with store.write() as session:
        for row in backup.rows("total"):
            if (more := row["spent"] - ledger.spent(session, row["period"], row["routine"])) > 0:
                ledger.add_to_totals(session, [(row["period"], row["routine"])], more)
    return added


def left_behind(store: Store, settings: Settings) -> Money:
    """Return what the SQLite file that the home is moving from has spent this month, or has out.

    A scheduler that is still running there may have gone on since the backup.
    """
    with contextlib.suppress(StoreError), contextlib.closing(Store(settings, own_file=True)) as old:
        if store.url and limits_file.last_used(store, elsewhere=True) == old.limits_copy:
            with old.read() as session:
                month = this_month(session).name
                out = (row for row in ledger.reservations(session) if row.month == month and not row.waiting)
                return ledger.spent(session, month) + sum(int(row.amount) for row in out)
    return 0


def _merge(session: Session, rows: Iterable[Record]) -> int:
    theirs: dict[str, dict[bool, Record]] = defaultdict(dict)
    for row in rows:
        theirs[row["request"]][row["final"]] = row
    here: dict[str, dict[bool, Money]] = defaultdict(dict)
    known = select(LedgerRow.request, LedgerRow.final, LedgerRow.amount)
    for request, final, amount in session.connection().execute(
        known.where(col(LedgerRow.request).in_(theirs))
    ):
        here[request][final] = amount
    for reservation in ledger.reservations(session):
        if reservation.id in theirs:
            ledger.drop(session, reservation.id)
    new = []
    for request, its in theirs.items():
        counted = here.get(request, {})
        for final, amount in to_append(counted, {final: row["amount"] for final, row in its.items()}).items():
            new.append(row := its[final] | {"amount": amount})
            if counted or request.startswith(TRANSFER):  # these may lower a total; rebuilding never does
                periods = ledger.totals_of(row["month"], row["at"], row["routine"], zone(session))
                ledger.add_to_totals(session, periods, amount)
    if new:
        session.connection().execute(insert(LedgerRow), new)
    return len(new)


def _estimates(session: Session, reservations: list[Record]) -> list[Record]:
    """Return the worst case of each request that was out at the backup, unless this store saw it end."""
    still_open = {row.id for row in ledger.reservations(session)}
    estimates = []
    for row in reservations:
        run = session.get(RunRow, row["run_id"] or "")
        # Its run went on here, and a request that was refused leaves no row.
        seen = run and run.alive_at and run.alive_at > row["created_at"]
        if not (row["waiting"] or seen or row["id"] in still_open):
            same = {name: row[name] for name in ("month", "routine", "run_id", "model", "amount")}
            estimates.append(
                same
                | {"request": row["id"], "final": ESTIMATE, "at": row["created_at"], "priced_by": "estimate"}
            )
    return estimates
