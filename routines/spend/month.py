"""The person's calendar month, and its limit."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from sqlmodel import Session

from routines.core import clock
from routines.core.money import Money
from routines.spend import stored_limits
from routines.store import facts


@dataclass(frozen=True, slots=True)
class Month:
    now: datetime
    """The present, in the ledger's zone."""

    @property
    def name(self) -> str:
        return f"{self.now.year}-{self.now.month:02}"

    @property
    def zone(self) -> tzinfo:
        return self.now.tzinfo or UTC

    @property
    def start(self) -> datetime:
        return self.now.replace(day=1, hour=0, minute=0, second=0, microsecond=0, fold=0)

    @property
    def end(self) -> datetime:
        return (self.start + timedelta(days=32)).replace(day=1)


@dataclass(frozen=True, slots=True)
class MonthLimit:
    """One monthly limit as it stands: that of all routines, or one routine's own."""

    month: Month
    routine: str
    amount: Money
    spent: Money
    closed: bool = False
    """Nothing paid may run unattended: it is used up, or the person was told so, or chose to pause."""
    kept_back: Money = 0
    """What server errors may have cost. It isn't spent, and can't be."""

    @property
    def left(self) -> Money:
        return 0 if self.closed else self.amount - self.spent - self.kept_back

    @property
    def pause_id(self) -> str:
        """What an answer to its alert names, so that it is refused in another month or at another limit."""
        return f"{self.month.name}-{self.amount}"

    @property
    def reached_fact(self) -> facts.Fact[int]:
        return facts.REACHED.of(self.month.name, self.routine)

    def was_told_reached(self, session: Session) -> bool:
        told = self.reached_fact.get(session)
        return told is not None and told >= self.amount

    def taken(self, reservations: list[Any], before: tuple[datetime, str]) -> Money:
        """Return what is out, and what those who began to wait `before` us are waiting for."""
        return sum(
            row.amount
            for row in reservations
            if row.month == self.month.name
            and self.routine in ("", row.routine)
            and (not row.waiting or (row.created_at, row.id) < before)
        )


def zone(session: Session) -> ZoneInfo:
    """Return the zone in which months begin.

    The first reservation fixes it, so that travel or a second machine can't start a month early.
    """
    return ZoneInfo(session.connection().info.get("zone") or _read_zone(session) or clock.local_zone())


def _read_zone(session: Session) -> str | None:
    """Read it, and keep it with the connection: it never changes once it is there."""
    session.connection().info["zone"] = name = facts.ZONE.get(session)
    return name


def this_month(session: Session) -> Month:
    return Month(clock.now().astimezone(zone(session)))


def fix_zone(session: Session) -> Month:
    """Return this month, and fix its zone, in a transaction that is about to count money."""
    if not (name := _read_zone(session)):
        facts.ZONE.put(session, name := clock.local_zone())
    return Month(clock.now().astimezone(ZoneInfo(name)))


def is_kept_paused(session: Session, month: Month) -> bool:
    """Say whether the person chose Keep paused in that month."""
    return facts.KEPT_PAUSED.get(session) == month.name


def month_limit(session: Session) -> Money | None:
    return stored_limits.get(session, "month")
