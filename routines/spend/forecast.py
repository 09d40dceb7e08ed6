"""A routine's cost line and run limit, worked out when they change and kept with it for lists."""

import contextlib
from datetime import timedelta

from sqlmodel import Session, col, func, select

from routines.core import clock
from routines.core.durations import DAYS_A_MONTH
from routines.core.errors import RoutinesError
from routines.core.money import Money
from routines.core.providers import NO_MODEL
from routines.core.settings import Settings
from routines.core.usage import Usage
from routines.definition.routine import Routine
from routines.definition.source_kinds import typical_tokens
from routines.spend import cost_line, limits, plan_guard, tiers
from routines.spend.cost_line import CostLine
from routines.spend.history import History, history, limit_in_force
from routines.spend.prices.find import Price, api_price
from routines.store import facts
from routines.store.routines import routine_of
from routines.store.runs import OWN
from routines.store.tables import RoutineRow, RunRow

# A first guess at a request with no tools. Its sources aren't fetched for this: that could run a command.
BYTES_A_TOKEN = 4
FIXED_TOKENS = 150
EVENT_TOKENS = 700
ANSWER_TOKENS = 500
FEWEST_TURNS = 2  # with tools: a call, and the answer


def refresh_forecast(session: Session, settings: Settings, row: RoutineRow) -> None:
    routine, model = routine_of(row), row.model or NO_MODEL
    if row.trigger:
        row.runs_a_month = _event_runs_a_month(session, row)
    past = history(session, row.name, model)
    price = None if row.billing == "free" else api_price(settings, model)
    line = _line(session, settings, row, routine, past, price)
    line = cost_line.beside_own_limit(line, routine.monthly_limit)
    row.cost_line, row.monthly_cost, row.run_cost = line.text, line.monthly, line.run
    if model == NO_MODEL:
        scripted = any(source.metered for source in routine.sources)
        row.run_limit = script_limit(routine, past) if scripted else None
    else:
        row.run_limit = limit_in_force(
            settings, routine, model, row.billing or "metered", price, past, row.token_limit
        ).money


def refresh_event_forecasts(session: Session, settings: Settings) -> None:
    """Work out the cost lines of event routines once a day: a quiet one has no run to bring its line down."""
    if (last := facts.FORECASTS_REFRESHED.written_at(session)) and last.date() == clock.now().date():
        return
    facts.FORECASTS_REFRESHED.put(session, None)
    fired = (col(RoutineRow.trigger).is_not(None), col(RoutineRow.monthly_cost) > 0)
    for row in session.exec(select(RoutineRow).where(*fired)).all():
        with contextlib.suppress(RoutinesError):  # its next look or run says what is wrong with it
            refresh_forecast(session, settings, row)


def script_limit(routine: Routine, past: History) -> Money:
    """Guard 1 for a `metered` command, whose model isn't known beforehand."""
    usual = limits.run_limit([run.cost for run in past.worked[: limits.HISTORY]], limits.UNLISTED_TYPICAL)
    return usual if routine.run_limit is None else routine.run_limit


def _line(
    session: Session,
    settings: Settings,
    row: RoutineRow,
    routine: Routine,
    past: History,
    price: Price | None,
) -> CostLine:
    if row.billing == "plan" and row.model:
        shares = [run.plan_percent for run in past.worked[: limits.HISTORY] if run.plan_percent]
        last = plan_guard.reading(session, row.model)
        return cost_line.plan_line(last.plan if last else row.model, shares)
    if row.billing == "free" and row.model not in (None, NO_MODEL):
        return CostLine(cost_line.FREE)
    runs = [run for run in past.good if price or run.priced_by != "estimate"]
    route = tiers.route_of(settings, routine) if price else tiers.Route()
    factor = 1 if route.tier == "off-peak" else route.factor  # that depends on the hour, as the price does
    if route.tier == "standard":
        costs = [run.cost + run.tier_saved for run in runs]
    else:
        rushed = _had_no_window(session, [run.id for run in runs if run.cost and not run.tier_saved])
        costs = [round(run.cost * factor) if run.id in rushed else run.cost for run in runs]
    if any(costs) or not price:
        return cost_line.metered_line(costs if any(costs) else [], None, row.runs_a_month)
    guess = round(_one_request(routine, price) * factor)
    if routine.tools or routine.workspace:
        return cost_line.range_line(FEWEST_TURNS * guess, round(price.typical * factor), row.runs_a_month)
    return cost_line.metered_line([], guess, row.runs_a_month)


def _had_no_window(session: Session, ids: list[str]) -> set[str]:
    """Return those of the runs that couldn't wait. One that could, and paid in full, may do so again."""
    found = set()
    for run in session.exec(select(RunRow).where(col(RunRow.id).in_(ids))) if ids else ():
        with contextlib.suppress(RoutinesError):
            was = routine_of(RoutineRow(name=run.routine, **run.definition)) if run.definition else None
            if run.trigger == "manual" or (was and not (was.can_wait or tiers.may_start_early(was))):
                found.add(run.id)
    return found


def _one_request(routine: Routine, price: Price) -> Money:
    tokens = (
        FIXED_TOKENS + len(routine.prompt.encode()) // BYTES_A_TOKEN + (EVENT_TOKENS if routine.when else 0)
    )
    tokens += sum(map(typical_tokens, routine.sources))
    return price.cost(Usage(tokens, min(ANSWER_TOKENS, routine.max_output or ANSWER_TOKENS)))


def _event_runs_a_month(session: Session, row: RoutineRow) -> float:
    """Return how often it really fires. A first day's burst is spread over the whole day."""
    span = min(max(clock.now() - row.created_at, timedelta(days=1)), timedelta(days=DAYS_A_MONTH))
    fired = select(func.count()).where(
        RunRow.routine == row.name,
        OWN,
        RunRow.trigger == "event",
        col(RunRow.created_at) >= clock.now() - span,
    )
    fired = fired.where(RunRow.status != "skipped", col(RunRow.started_at).is_not(None))
    return session.exec(fired).one() * (timedelta(days=DAYS_A_MONTH) / span)
