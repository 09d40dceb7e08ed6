"""One run's spending: each request passes guard 1, then reserves its worst case under guard 2."""

import asyncio
import contextlib
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import TypeAlias

from sqlmodel import Session

from routines.core import clock
from routines.core.errors import StoreError, TakenOver
from routines.core.money import Money
from routines.core.outcome import Halt, planned
from routines.core.settings import Settings
from routines.core.usage import Billing, Usage
from routines.definition.routine import Routine
from routines.spend import (
    ledger,
    limits,
    limits_copy,
    lost_requests,
    month_guard,
    month_notices,
    server_errors,
)
from routines.spend.charges import charge_for, dearer, fee_charge, lost_note
from routines.spend.ledger import Charge, Entry
from routines.spend.month import Month, MonthLimit, fix_zone, this_month
from routines.spend.prices.find import ESTIMATE, Price, find_price
from routines.spend.probes import Probes
from routines.spend.reservation import Quote, Reservation
from routines.spend.run_guard import RunGuard
from routines.spend.worst_case import NoRoom, fit, is_crowded, most_output
from routines.store.database import Store
from routines.store.tables import new_id

GRACE = timedelta(minutes=1)  # between a request's time-out and its reservation becoming an estimate
BATCH_KEPT = timedelta(days=29)  # for so long a provider can still say what a batch cost
PLACE_KEPT = timedelta(seconds=15)  # a waiter that stops asking for this long loses its place in the line

OnReserved: TypeAlias = Callable[[Session, Entry, int], None]
"""Is given a new reservation and its output cap, in the transaction that writes it."""


@dataclass(eq=False)
class Meter:
    store: Store
    settings: Settings
    routine: Routine
    run_id: str | None = None
    attended: bool = False
    """A person asked, so the month counts it but doesn't hold it."""
    guard: RunGuard = field(default_factory=RunGuard)
    cap_floor: int = limits.MIN_MONTH_CAP
    cost: Money = 0
    fence: Callable[[Session], object] = lambda _: None
    """Raises if the run is no longer ours."""
    aside: Callable[[], AbstractContextManager[object]] = contextlib.nullcontext
    """Gives up the run's slot while it waits for other requests to be settled."""
    note: Callable[[str, Money | None], None] = lambda *_: None
    """Writes a step in the run's log."""
    estimated: Money = 0
    """The part of `cost` that stands for lost requests, each of which has a step of its own."""
    probing: bool = False
    _entries: dict[str, Entry] = field(default_factory=dict)
    _shrunk_by: dict[str, MonthLimit] = field(default_factory=dict)

    @cached_property
    def probes(self) -> Probes:
        return Probes(self.store, self.routine.name)

    async def reserve(self, quote: Quote, also: OnReserved | None = None) -> Reservation:
        """Reserve a request, or raise `Halt`. Waits while only other open reservations are in the way."""
        with contextlib.ExitStack() as waiting:
            entry = waiting.enter_context(self.place(quote))
            pauses = pauses_between_tries()
            while True:
                try:
                    if reservation := self.try_reserve(quote, entry, also):
                        return reservation
                except NoRoom as error:
                    if not quote.count:
                        raise self.refuse(error.short) from None
                    count = await quote.count() or quote.input_bound
                    quote = replace(quote, input_bound=min(count, quote.input_bound), count=None)
                    continue
                with self.aside():
                    await asyncio.sleep(next(pauses))

    @contextlib.contextmanager
    def place(self, quote: Quote) -> Iterator[Entry]:
        """Keep a place in the line, and give it up unless it becomes a reservation."""
        entry = Entry(new_id() + new_id(), "", self.routine.name, self.run_id, quote.model, clock.now())
        try:
            yield entry
        except BaseException:
            with contextlib.suppress(StoreError), self.store.write() as session:  # else it lapses
                ledger.drop(session, entry.id)
            raise

    def try_reserve(self, quote: Quote, place: Entry, also: OnReserved | None = None) -> Reservation | None:
        """Try to reserve, in one transaction. `None` means wait. Raises `NoRoom`."""
        price = self._price(quote)
        cap = self.guard.cap(quote, price)
        if cap is None:
            return None
        with self.store.write() as session:
            self.fence(session)
            if price is None and quote.fee is None:
                return self._grant(quote, place, None, 0, cap)
            limits_copy.catch_up(session, self.store, self.settings)
            doubted = (
                self.probes.is_failing(session, quote.model, attended=self.attended) and not self.probing
            )
            month = fix_zone(session)
            out = ledger.reservations(session)
            ledger.estimate(session, [row for row in out if row.deadline < month.now])
            out = [row for row in out if row.deadline >= month.now]
            monthly = [] if self.attended else self._limits(session, month)
            wanted, (cap, amount) = cap, fit(quote, price, cap, self.cap_floor, monthly)
            crowded = is_crowded(amount, monthly, out)
            if quote.count and (cap < wanted or crowded):  # the free count may spare it a cut or a wait
                raise NoRoom(min(monthly, key=lambda each: each.left))
            if crowded:
                # That can take hours, too long to keep a process waiting.
                raise planned(
                    "room", "It waits for room under the monthly limit, which open batches have reserved."
                )
            wait = any(amount > each.left - each.taken(out, (place.created_at, place.id)) for each in monthly)
            wait = wait or any(server_errors.must_follow(amount, each, out) for each in monthly)
            entry = replace(place, month=month.name, created_at=place.created_at if wait else month.now)
            timeout = limits.wait_seconds(most_output(quote, price, cap), local=False) + quote.patience
            if any(row.id == place.id for row in out):
                ledger.drop(session, place.id)
            deadline = clock.now() + (PLACE_KEPT if wait else timedelta(seconds=timeout) + GRACE)
            if batch := quote.tier == "batch" and not wait:
                deadline = clock.now() + BATCH_KEPT
            ledger.hold(
                session, entry, amount, deadline, waiting=wait, batch=batch, max_output=cap, fee=quote.fee
            )
            if also and not wait:
                also(session, entry, cap)
        if wait:
            return None
        if cap < wanted:
            self._shrunk_by[entry.id] = min(monthly, key=lambda each: each.left)
        self.probes.answered.discard(quote.model)
        return replace(self._grant(quote, entry, price, amount, cap), doubted=doubted)

    def for_probe(self) -> "Meter":
        """Return the meter for a probe, which counts toward the month and not toward the run."""
        return Meter(
            self.store, self.settings, self.routine, attended=self.attended, fence=self.fence, probing=True
        )

    def _price(self, quote: Quote) -> Price | None:
        if quote.billing != "metered" or quote.fee is not None:
            return None
        return find_price(self.settings, quote.model) or ESTIMATE

    def _limits(self, session: Session, month: Month) -> list[MonthLimit]:
        return month_guard.month_limits(session, month, self.routine, under_way=bool(self.run_id))

    def _grant(self, quote: Quote, entry: Entry, price: Price | None, amount: Money, cap: int) -> Reservation:
        timeout = limits.wait_seconds(most_output(quote, price, cap), local=quote.billing == "free")
        self._entries[entry.id] = entry
        self.guard.sent(entry.id, quote, price, cap)
        return Reservation(self, quote, entry.id, price, amount, cap, timeout + quote.patience)

    def settle_batch(self, session: Session, entry: Entry, usage: Usage) -> Money:
        """Count what a batch was billed, in the month that reserved it. Any process may do so, once."""
        price = find_price(self.settings, entry.model) or ESTIMATE
        charge = charge_for(usage, dearer(price, entry, usage), "metered")
        ledger.settle(session, entry, replace(charge, tier=None, tier_saved=0))  # its answer may go unused
        self._tell(session)
        return charge.cost

    def refuse(self, short: MonthLimit, *, tell: bool = True) -> Halt:
        """Return the hold for a request that a monthly limit has no money for, and tell the person of it."""
        with self.store.write() if tell else self.store.read() as session:
            if tell:
                notice = month_notices.tell_held(session, self.settings, short, self.routine.name)
            else:
                notice = month_notices.held_notice(session, short, self.routine.name)
        return month_guard.hold(short, notice)

    def preview(self, quote: Quote, *, tell: bool = False) -> tuple[int, Money]:
        """Return the output cap and the worst case that the request would get, or raise as `reserve` would.

        `tell` is for a `Halt` that holds the run.
        """
        price = self._price(quote)
        cap = self.guard.cap(quote, price) or quote.max_output
        with self.store.read() as session:
            held = quote.billing == "metered" and not self.attended
            monthly = self._limits(session, this_month(session)) if held else []
        try:
            return fit(quote, price, cap, self.cap_floor, monthly)
        except NoRoom as error:
            raise self.refuse(error.short, tell=tell) from None

    def is_crowded(self, *quotes: Quote) -> bool:
        """Say whether requests that each fit the monthly limits would together wait for open batches."""
        try:
            amount = sum(self.preview(quote)[1] for quote in quotes)
        except Halt:
            return False
        with self.store.read() as session:
            monthly = self._limits(session, this_month(session))
            return is_crowded(amount, monthly, ledger.reservations(session))

    def cut_short(self, reservation: Reservation) -> Halt | None:
        """Return the halt of the guard that had lowered a filled answer's cap, if one had."""
        if short := self._shrunk_by.get(reservation.id):
            with self.store.read() as session:
                spent = ledger.spent(session, short.month.name, short.routine)
            return self.refuse(replace(short, spent=spent))
        wanted = self.guard.wanted_cap(reservation.quote, reservation.price)
        return self.guard.halt() if reservation.max_output < wanted else None

    def settle(self, reservation: Reservation, usage: Usage) -> Money:
        quote = reservation.quote
        if reservation.id in self._entries:
            price = reservation.price and dearer(reservation.price, self._entries[reservation.id], usage)
            charge = (
                charge_for(usage, price, quote.billing) if quote.fee is None else fee_charge(usage, quote.fee)
            )
            self._close(reservation, charge)
            self.probes.erring.discard(quote.model)
        return reservation.cost or 0

    def release(self, reservation: Reservation) -> None:
        if reservation.id in self._entries:
            self._close(reservation, Charge(0, 0, None, requests=0))

    def keep_back(self, reservation: Reservation, *, overloaded: bool) -> None:
        """Release a request that got a server error, and keep what it may have cost back from the month."""
        entry = self._entries[reservation.id]
        took = clock.now() - entry.created_at
        amount = server_errors.most_billed(reservation, took, overloaded=overloaded, probe=self.probing)
        if not amount:
            self.release(reservation)
            return

        def keep(session: Session) -> None:
            server_errors.keep_back(session, entry, amount)
            monthly = self._limits(session, this_month(session))
            if not any(server_errors.is_too_dear(amount, each) for each in monthly):
                return
            if self.probing:
                lost_requests.dear_probe_failed(session, entry.model)
            elif not overloaded:
                lost_requests.failed_round(session, entry.model)

        self.probes.erring.add(entry.model)
        self._close(reservation, Charge(0, 0, None, requests=0), keep)

    def _close(
        self, reservation: Reservation, charge: Charge, also: Callable[[Session], None] = lambda _: None
    ) -> None:
        entry = self._entries[reservation.id]

        def count(session: Session) -> None:
            if entry.month:
                ledger.settle(session, entry, charge)
                also(session)
                if charge.requests:
                    lost_requests.answered(session, entry.model, probe=self.probing)
                    self._tell(session)
            elif charge.requests and reservation.cost is None:
                ledger.add_to_run(session, self.run_id, charge)

        self.store.write_surely(count)
        del self._entries[reservation.id]
        self._counted(reservation, charge)

    def abandon(self, reservation: Reservation) -> None:
        """Count a request of unknown fate at its worst case. If that can't be saved, its deadline does it."""
        entry, amount, stopped = self._entries[reservation.id], reservation.amount, _cancelled()
        self._counted(reservation, Charge(amount, amount, "estimate"))
        self.estimated += amount
        with contextlib.suppress(StoreError), self.store.write() as session:
            if not entry.month:
                ledger.add_to_run(session, self.run_id, Charge(0, 0, None))
                return
            ledger.estimate(session, [row for row in ledger.reservations(session) if row.id == entry.id])
            if not stopped:
                lost_requests.lost(session, entry.model, entry.created_at, doubted=reservation.doubted)
            self._tell(session)
        fate = "was stopped before its reply came" if stopped else "got no reply that gave its cost"
        with contextlib.suppress(StoreError, TakenOver):
            self.note(lost_note(entry.model, fate), amount)

    def _counted(self, reservation: Reservation, charge: Charge) -> None:
        more = charge.cost - (reservation.cost or 0)
        reservation.cost = charge.cost
        self.cost += more
        self.guard.count(more, charge.usage, reservation.id)

    def _tell(self, session: Session) -> None:
        for each in self._limits(session, this_month(session)):
            month_notices.tell_how_it_stands(session, self.settings, each, self.routine.name)

    def observe(
        self,
        model: str,
        usage: Usage,
        notional: Money | None = None,
        requests: int = 1,
        *,
        priced_as: str | None = None,
        billing: Billing = "plan",
    ) -> Charge:
        """Count what was used without a reservation: by a program on a plan, or by the caller's own code."""
        price = find_price(self.settings, priced_as) if priced_as else None
        usage = usage if notional is None else replace(usage, reported_cost=notional)
        charge = charge_for(usage, price or (ESTIMATE if billing == "metered" else None), billing)
        charge = replace(charge, requests=requests)
        with self.store.write() as session:
            if billing == "metered":
                month = fix_zone(session)
                entry = Entry(
                    new_id() + new_id(), month.name, self.routine.name, self.run_id, model, month.now
                )
                ledger.settle(session, entry, charge)
                self._tell(session)
            else:
                ledger.add_to_run(session, self.run_id, charge)
        self.cost += charge.cost
        self.guard.count(charge.notional, usage)
        return charge

    def over_limit(self) -> Halt | None:
        """Return the halt of a run at its limit. A program can only be stopped between its requests."""
        return self.guard.halt() if self.guard.is_spent else None

    @property
    def left(self) -> Money | None:
        return self.guard.left


def pauses_between_tries() -> Iterator[float]:
    pause = 0.01
    while True:
        yield pause
        pause = min(pause * 1.5, 0.5)


def _cancelled() -> bool:
    """Say whether we cut the request off ourselves, which says nothing against its provider."""
    return isinstance(sys.exception(), asyncio.CancelledError | KeyboardInterrupt)
