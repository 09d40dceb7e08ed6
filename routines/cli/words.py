"""Times, states and costs as a person reads them."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from routines.cli.output import Styled
from routines.core import clock
from routines.core.words import counted, money

if TYPE_CHECKING:
    from routines.core.usage import RunCost
    from routines.service.views import RoutineView

_COLOURS = {
    "active": "green",
    "succeeded": "green",
    "failed": "red",
    "stopped": "red",
    "running": "cyan",
    "queued": "cyan",
    "needs-you": "yellow",
    "skipped": "yellow",
    "missed": "yellow",
    "draft": "yellow",
}
_HOLDS = {"month": "monthly limit", "plan-room": "plan room", "provider": "provider or source"}
_PLAIN_YEAR = timedelta(days=180)  # nearer than this, nobody wonders which year is meant


def status(word: str) -> Styled:
    return Styled(word, _COLOURS.get(word), dim=word not in _COLOURS)


def state(routine: RoutineView) -> Styled:
    if routine.paused_until:
        return status(f"paused until {time(routine.paused_until)}")
    return Styled(f"held: {_HOLDS[routine.held]}", "yellow") if routine.held else status(routine.state)


def time(at: datetime) -> str:
    """Write a time in the zone that it carries."""
    year = f" {at.year}" if abs(at - clock.now()) > _PLAIN_YEAR else ""
    return f"{at:%a} {clock.day_text(at)}{year} {at:%H:%M}"


def time_and_wait(at: datetime) -> str:
    wait = (at - clock.now()).total_seconds()
    return f"{time(at)}, {f'in {length(wait)}' if wait > 0 else 'due now'}"


def length(seconds: float) -> str:
    for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 1.5 * size:
            return counted(round(seconds / size), unit)
    return counted(max(round(seconds), 1), "second")


def price(cost: RunCost) -> str:
    if cost.billing == "plan":
        return "on your plan" if cost.plan_percent is None else f"{cost.plan_percent:.3g}% of plan"
    if cost.billing == "free":
        return "free"
    if cost.usd is None:
        return "no price"
    return money(cost.usd) + (" (estimate)" if cost.priced_by == "estimate" else "")


def tokens(into: int, cached: int, out: int) -> str:
    return f"{into:,} in{f' ({cached:,} cached)' if cached else ''} / {out:,} out"


def used(cost: RunCost) -> str | None:
    if not cost.requests:
        return None
    counts = tokens(cost.input_tokens, cost.cached_input_tokens, cost.output_tokens)
    return f"{counted(cost.requests, 'request')}, {counts}"


def savings(cost: RunCost) -> str | None:
    """Say what a cheaper tier and the cache saved. The latter is net of writes, and may be a loss."""
    if cost.billing != "metered" or cost.usd is None:
        return None
    said = [f"{cost.tier} saved {money(cost.tier_saved_usd)}"] if cost.tier_saved_usd else []
    if saved := cost.cache_saved_usd:
        said.append(f"caching saved {money(saved)}" if saved > 0 else f"caching cost {money(-saved)} more")
    return ", ".join(said) or None
