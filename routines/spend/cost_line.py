"""The one line that says what a routine costs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median

from routines.core.money import CENT, DOLLAR, Money, money_text

LOPSIDED = 2  # a mean this far from the median means that the median run isn't the month's
FREE = "Free on this computer"


@dataclass(frozen=True, slots=True)
class CostLine:
    text: str | None = None
    monthly: Money | None = None
    run: Money | None = None


def usual_cost(recent: Sequence[Money]) -> float:
    """Return the median, or the mean if a few runs carry the cost and the rest find nothing to do."""
    middle, mean = median(recent), fmean(recent)
    return mean if middle * LOPSIDED < mean or min(recent) == 0 else middle


def metered_line(recent: Sequence[Money], guess: Money | None, runs_a_month: float) -> CostLine:
    """Return a paid routine's line. `guess` is for before a first run, and `None` with no price."""
    word, run = ("About", usual_cost(recent)) if recent else ("Roughly", guess)
    if run is None:
        return CostLine()
    if not runs_a_month:
        return CostLine(f"{word} {_rounded(run)} a run", run=round(run))
    monthly = round(run * runs_a_month)
    return CostLine(f"{word} {_rounded(monthly)} a month", monthly, round(run))


def range_line(low: Money, high: Money, runs_a_month: float) -> CostLine:
    """Return the line for a routine with tools that hasn't run: how much they will read isn't known."""
    low, high = sorted((low, high))
    times, period = (runs_a_month, "month") if runs_a_month else (1, "run")
    text = f"Roughly {_rounded(low * times)} to {_rounded(high * times)} a {period}"
    run = math.sqrt(low * high)
    return CostLine(text, round(run * runs_a_month) if runs_a_month else None, round(run))


def beside_own_limit(line: CostLine, limit: Money | None) -> CostLine:
    """Add a routine's own monthly limit to its line, if that stops it before the month is over."""
    if limit is None or (line.monthly or 0) <= limit:
        return line
    return replace(line, text=f"{line.text}, but held at its limit of {money_text(limit)}")


def plan_line(plan: str, shares: Sequence[float]) -> CostLine:
    if not shares:
        return CostLine(f"Runs on your {plan} plan")
    usual = median(shares)
    return CostLine(f"About {round(usual, None if usual >= 1 else 1) or 0.1}% of your {plan} limit a run")


def _rounded(amount: float) -> str:
    if amount >= 10 * DOLLAR:
        return f"${amount / DOLLAR:,.0f}"
    return money_text(round(amount / CENT) * CENT if amount >= CENT else round(amount))
