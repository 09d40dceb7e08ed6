"""What routines have spent and may spend: the month, each routine and each plan."""

from collections import defaultdict
from datetime import datetime

from pydantic import Field
from sqlmodel import Session, col, select

from routines.core import clock
from routines.core.errors import Outdated
from routines.core.money import Money, to_dollars
from routines.core.notice import Notice
from routines.core.view import View
from routines.service.base import Service
from routines.service.views import dollars, unlisted
from routines.spend import ledger, limits_copy, month_guard, month_notices, plan_guard, server_errors
from routines.spend.month import Month, MonthLimit, is_kept_paused, month_limit, this_month
from routines.spend.month_forecast import still_to_come
from routines.store import facts
from routines.store.tables import TotalRow


class RoutineSpending(View):
    name: str
    spent_usd: float
    estimated_usd: float


class WindowView(View):
    name: str
    percent: float
    resets_at: datetime | None


class PlanView(View):
    program: str
    plan: str
    read_at: datetime
    windows: tuple[WindowView, ...]
    waiting: bool
    line: str
    """What the chosen room means right now."""


class Standing(View):
    """The month against its limit. It takes no longer to work out for a thousand routines than for one."""

    month: str
    limit_usd: float | None
    spent_usd: float
    estimated_usd: float
    """The part of that which stands for requests whose real cost is unknown, at their worst case."""
    reserved_usd: float
    kept_back_usd: float
    """What server errors may have cost. It is not counted as spent, but the limit leaves room for it."""
    paused: bool
    """Nothing paid runs unattended."""
    kept_paused: bool
    held: tuple[str, ...]
    """The routines that wait for the limit. Unless all are paused, others go on."""
    message: str | None
    notice: Notice | None = unlisted()
    pause_id: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """While any routine is held: give this to `keep_paused`, to have it refused if things have changed."""
    suggested_limit_usd: float | None
    resets_at: datetime


class Spending(Standing):
    forecast_usd: float
    plan_room_percent: int | None
    routines: tuple[RoutineSpending, ...]
    """Dearest first."""
    plans: tuple[PlanView, ...]


def standing(session: Session) -> Standing:
    month = this_month(session)
    return _standing(session, month, ledger.estimated(session, month.name).total())


def _standing(session: Session, month: Month, estimated: Money) -> Standing:
    whole, held = _whole(session, month), month_notices.held_routines(session)
    paused = bool(whole and whole.closed)
    notice = month_notices.held_notice(session, whole) if whole and (paused or held) else None
    out = [row.amount for row in ledger.reservations(session) if row.month == month.name and not row.waiting]
    return Standing(
        month=month.name,
        limit_usd=dollars(month_limit(session)),
        spent_usd=to_dollars(ledger.spent(session, month.name)),
        estimated_usd=to_dollars(estimated),
        reserved_usd=to_dollars(sum(out)),
        kept_back_usd=to_dollars(server_errors.kept_back(session, month.name)[ledger.ALL]),
        paused=paused,
        kept_paused=paused and is_kept_paused(session, month),
        held=tuple(held),
        message=str(notice) if notice else None,
        notice=notice,
        pause_id=whole.pause_id if whole and notice else None,
        suggested_limit_usd=to_dollars(month_notices.suggested_limit(whole)) if whole else None,
        resets_at=month.end,
    )


def spending(session: Session, most_routines: int | None = None) -> Spending:
    month, kept = this_month(session), plan_guard.plan_room(session)
    by_routine = select(TotalRow.routine, TotalRow.spent).where(
        TotalRow.period == month.name, TotalRow.routine != ledger.ALL, TotalRow.spent > 0
    )
    dearest = session.exec(
        by_routine.order_by(col(TotalRow.spent).desc(), TotalRow.routine).limit(most_routines)
    )
    unsure = ledger.estimated(session, month.name)
    return Spending(
        **dict(_standing(session, month, unsure.total())),
        forecast_usd=to_dollars(ledger.spent(session, month.name) + still_to_come(session, month)),
        plan_room_percent=kept,
        routines=tuple(
            RoutineSpending(name=name, spent_usd=to_dollars(amount), estimated_usd=to_dollars(unsure[name]))
            for name, amount in dearest
        ),
        plans=tuple(
            _plan_view(name, last, kept, month) for name, last in sorted(plan_guard.readings(session).items())
        ),
    )


def _whole(session: Session, month: Month) -> MonthLimit | None:
    return next(iter(month_guard.month_limits(session, month)), None)


def set_limit(service: Service, amount: Money | None, pause: str | None) -> None:
    with limits_copy.changing(service.store, service.settings) as session:
        check_pause(session, pause)
        month_notices.set_month_limit(session, amount)


def keep_paused(service: Service, pause: str | None = None) -> Spending:
    """Hold every paid routine until the month ends or the limit is raised.

    With none held and no alert that it answers, it does nothing.
    """
    with limits_copy.changing(service.store, service.settings) as session:
        check_pause(session, pause)
        now = standing(session)
        if now.notice or pause or month_notices.was_any_held(session, now.month):
            facts.KEPT_PAUSED.put(session, now.month)
        return spending(session)


def check_pause(session: Session, pause: str | None) -> None:
    """Refuse an answer to an alert of another month, or of another limit."""
    whole = _whole(session, this_month(session))
    if pause is not None and pause != (whole and whole.pause_id):
        now = standing(session)
        said = now.notice or Notice("No routine is held by the monthly limit now.")
        raise Outdated(f"That has changed since you saw it. {said.text}", *said.actions)


def _plan_view(program: str, last: plan_guard.Reading, kept: int | None, month: Month) -> PlanView:
    windows = plan_guard.applying(last, program, month.now)
    full = plan_guard.blocking(last, program, kept, month.now)
    tightest = max(windows, key=lambda window: window.percent, default=None)
    if full:
        until = f" until {clock.time_text(full.resets_at, month.zone)}" if full.resets_at else ""
        who = f"Routines on {full.only.title()}" if full.only else "Routines"
        line = f"{who} wait{until}: the {full.name} limit is {full.percent:.0f}% used."
    elif tightest:
        rule = f"they wait from {kept}%" if kept else "they don't keep room for you"
        line = f"Routines can run: the {tightest.name} limit is {tightest.percent:.0f}% used, and {rule}."
    else:
        line = "Routines can run: " + (
            "its windows have reset." if last.windows else "it has no windows to read."
        )
    shown = tuple(
        WindowView(name=each.name, percent=each.percent, resets_at=each.resets_at) for each in windows
    )
    return PlanView(
        program=program, plan=last.plan, read_at=last.at, windows=shown, waiting=bool(full), line=line
    )


def by_day(session: Session, routines: list[str]) -> dict[str, dict[str, float]]:
    """Return this month's dollars by day, for these routines and, under the empty name, for all together."""
    month = this_month(session)
    periods = [f"{month.name}-{day:02}" for day in range(1, 32)]
    wanted = (col(TotalRow.period).in_(periods), col(TotalRow.routine).in_([ledger.ALL, *routines]))
    days: dict[str, dict[str, float]] = defaultdict(dict)
    for row in session.exec(select(TotalRow).where(*wanted)):
        days[row.period][row.routine] = to_dollars(row.spent)
    return dict(days)
