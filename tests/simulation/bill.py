"""The provider's own bill, held against the limits as they stood when each request was sent."""

from collections import Counter
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from routines.core.money import from_dollars

HOME_ZONE = "Europe/Berlin"
ALL = ""


def month_of(at):
    return f"{at.astimezone(ZoneInfo(HOME_ZONE)):%Y-%m}"


@dataclass
class Entry:
    step: int
    attended: bool
    month: str
    limits: dict
    """In dollars, for all routines and for its own."""
    cost: int = 0
    """A batch's is known only when it ends."""
    is_error: bool = False
    """It was billed, and got a server error. The limit must allow for that, but no ledger can know."""


class Bill:
    def __init__(self, clock, members, limit):
        self.clock, self.members, self.limit = clock, members, limit
        self.kept_paused = None
        """The month for which the person chose that, until they raise the limit."""
        self.ever_paused = set()
        self.attended = set()
        """The routines that the person has just asked to run, whatever the limits."""
        self.step, self.fullest, self._entries = 0, 0.0, []

    def set_limit(self, limit):
        if limit > self.limit:
            self.kept_paused = None
        self.limit = limit

    def keep_paused(self):
        self.kept_paused = month_of(self.clock.now)
        self.ever_paused.add(self.kept_paused)

    def open(self, name):
        """Return the entry of a request that has just come. A probe names no routine."""
        month = month_of(self.clock.now)
        limits = {ALL: 0 if month == self.kept_paused else self.limit}
        limits |= {name: self.members[name].keys.get("monthly_limit")} if name else {}
        attended = name in self.attended if name else bool(self.attended)
        self._entries.append(entry := Entry(self.step, attended, month, limits))
        return entry

    @property
    def totals(self):
        """By month and routine, without the errors."""
        totals = Counter()
        for entry in (each for each in self._entries if not each.is_error):
            totals.update({(entry.month, whose): entry.cost for whose in entry.limits})
        return totals

    def limits_held(self):
        """Yield what is wrong. Of requests that were out together, those the person asked for count last."""
        totals = Counter()
        for entry in sorted(self._entries, key=lambda entry: (entry.step, entry.attended)):
            for whose, limit in entry.limits.items():
                totals[entry.month, whose] += entry.cost
                if entry.attended or not entry.cost or limit is None:
                    continue
                if not limit:
                    yield f"{entry.month}: a request was paid for after Keep paused."
                    continue
                self.fullest = max(self.fullest, share := totals[entry.month, whose] / from_dollars(limit))
                if share > 1:
                    yield f"{entry.month}: {whose or 'the month'} passed its ${limit} limit."
