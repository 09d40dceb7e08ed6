"""The figures worth an alert. None of them reads history."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import inf
from typing import get_args

from sqlalchemy import bindparam
from sqlmodel import Session, col, func, select

from routines.core.money import to_dollars
from routines.core.outcome import UNDER_WAY, Hold, State
from routines.service.base import Service
from routines.service.spending import spending
from routines.spend.ledger import ALL, estimated
from routines.store import facts
from routines.store import runs as stored_runs
from routines.store.tables import OutboxRow, RoutineRow, RunRow, TotalRow

_SPENT = select(TotalRow.routine, TotalRow.spent).where(
    TotalRow.period == bindparam("month"), TotalRow.routine != ALL, TotalRow.spent > 0
)
_ROUTINES = select(RoutineRow.name, RoutineRow.state, RoutineRow.failures, col(RoutineRow.last_good_at))


@dataclass(frozen=True, slots=True)
class Gauge:
    name: str
    help: str
    values: Mapping[tuple[str, ...], float]
    """By the values of its labels."""
    labels: tuple[str, ...] = ()


def gauges(service: Service) -> list[Gauge]:
    with service.store.read() as session:
        return [*_money(session), *_work(session)]


def _one(name: str, help: str, value: float) -> Gauge:
    return Gauge(name, help, {(): value})


def _by(label: str, name: str, help: str, values: Mapping[str, float]) -> Gauge:
    return Gauge(name, help, {(key,): value for key, value in values.items()}, (label,))


def _money(session: Session) -> Iterator[Gauge]:
    month = spending(session, most_routines=0)
    yield _one("spent_usd", "Spent this month", month.spent_usd)
    yield _one("estimated_usd", "The part of that whose real cost is unknown", month.estimated_usd)
    yield _one("reserved_usd", "Held for requests that are out", month.reserved_usd)
    yield _one("limit_usd", "The monthly limit", inf if month.limit_usd is None else month.limit_usd)
    yield _one("forecast_usd", "What this month would come to with no limit", month.forecast_usd)
    yield _one("spending_paused", "1 while the monthly limit holds paid runs", month.paused)
    totals = session.connection().execute(_SPENT, {"month": month.month})
    spent = {name: to_dollars(amount) for name, amount in totals.all()}
    yield _by("routine", "routine_spent_usd", "Spent this month", spent)
    unsure = {str(name): to_dollars(amount) for name, amount in estimated(session, month.month).items()}
    yield _by("routine", "routine_estimated_usd", "The part of that whose real cost is unknown", unsure)
    used: dict[tuple[str, ...], float] = {
        (plan.program, each.name): each.percent for plan in month.plans for each in plan.windows
    }
    yield Gauge("plan_used_percent", "A plan's window at its last reading", used, ("program", "window"))


def _work(session: Session) -> Iterator[Gauge]:
    rows = session.connection().execute(_ROUTINES).all()
    states = Counter(state for _, state, _, _ in rows)
    holds = Counter(hold for hold, _ in stored_runs.holds(session).values())
    yield _by("state", "routines", "Routines", {state: states[state] for state in get_args(State)})
    yield _by("reason", "held", "Routines that wait", {hold: holds[hold] for hold in get_args(Hold)})
    yield _by("routine", "routine_failures", "Failed runs in a row", {name: n for name, _, n, _ in rows})
    good = {name: at.timestamp() for name, _, _, at in rows if at}
    yield _by("routine", "routine_last_success_timestamp_seconds", "When its last good run began", good)
    statuses = (*UNDER_WAY, "needs-you")
    runs = select(RunRow.status, func.count()).where(col(RunRow.status).in_(statuses)).group_by(RunRow.status)
    yield _by(
        "status", "runs", "Runs that aren't over", dict.fromkeys(statuses, 0) | dict(session.exec(runs).all())
    )
    unsent = select(func.count()).where(OutboxRow.state == "pending")
    yield _one("messages_pending", "Messages that wait to be sent", session.exec(unsent).one())
    if alive := facts.SCHEDULER_SEEN.written_at(session):
        at = alive.timestamp()
        yield _one("scheduler_last_seen_timestamp_seconds", "A scheduler's last sign of life", at)
