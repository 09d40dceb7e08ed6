"""Holds a provider that keeps failing in ways that may be billed.

A request of unknown fate counts at its worst case, while a server error is only kept back from the month.
After two of the first, or a round of the second (fewer, if they are dear), a tiny probe must be answered
before each full request. If that request then fails, it counts as lost whatever the error, and the pause
before the next one grows.
"""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import bindparam
from sqlmodel import Session, col, or_, select, update

from routines.core import clock
from routines.core.notice import Action, Notice
from routines.core.outcome import Halt, provider_hold
from routines.core.providers import split_model
from routines.store.tables import ProviderRow

LOST_IN_A_ROW = 2
TRIES_A_ROUND = 4
FIRST_PAUSE = timedelta(seconds=15)
LONGEST_PAUSE = timedelta(hours=12)  # a lost probe is counted too, so probes must become rare
# Between full requests that fail after a good probe: at most ten such estimates in a month.
FIRST_FULL_PAUSE = timedelta(minutes=10)
LONGEST_FULL_PAUSE = timedelta(days=7)
USUAL_OUTAGE = timedelta(hours=6)
OUTAGE_SHARE = 1 / 8  # of an outage's time beyond that, between probes that the month can ill afford

_NAMED = col(ProviderRow.name) == bindparam("provider")
_FAILING = or_(col(ProviderRow.lost) > 0, col(ProviderRow.failed_rounds) > 0)
_STATE = select(
    ProviderRow.lost, ProviderRow.lost_at, ProviderRow.failed_rounds, ProviderRow.failed_at
).where(_NAMED)
_PROBE_ANSWERED = update(ProviderRow).where(_NAMED, _FAILING).values(lost=0, lost_at=None)
_ANSWERED = _PROBE_ANSWERED.values(failed_rounds=0)


def provider_row(session: Session, model: str) -> ProviderRow:
    """Return the row of the model's provider or program, to be changed."""
    name = split_model(model)[0]
    session.add(row := session.get(ProviderRow, name) or ProviderRow(name=name))
    return row


def lost(session: Session, model: str, sent_at: datetime, *, doubted: bool) -> None:
    """Count a request whose fate is unknown against its provider. `doubted` is as in its reservation."""
    row, now = provider_row(session, model), clock.now()
    # Requests that were out together are one fault, or a blink would earn the longest pause.
    if not (row.lost >= LOST_IN_A_ROW and row.lost_at and sent_at < row.lost_at <= now):
        row.lost, row.lost_at = row.lost + 1, now
    if doubted and not (row.failed_at and sent_at < row.failed_at <= now):
        row.failed_rounds, row.failed_at = row.failed_rounds + 1, now
    elif row.lost >= LOST_IN_A_ROW:
        failed_round(session, model)


def failed_round(session: Session, model: str) -> None:
    """Have the provider probed from now on. This starts no pause: the outage may be an ordinary one."""
    if not (row := provider_row(session, model)).failed_rounds:
        row.failed_rounds, row.failed_at = 1, clock.now()


def dear_probe_failed(session: Session, model: str) -> None:
    """Slow the probes as the outage goes on, or what they keep back would use up a small month."""
    row, now = provider_row(session, model), clock.now()
    due = _slowed(row) or max(filter(None, (row.lost_at, row.failed_at)), default=now)
    if row.failed_rounds == 1 and now - due > USUAL_OUTAGE:  # nothing has asked meanwhile, so it is a new one
        row.failed_at = now
    row.lost_at = now


def _slowed(state: Any) -> datetime | None:
    """Return when a long outage is next probed. Full requests that fail have pauses of their own."""
    if not (state.failed_rounds == 1 and state.lost_at and state.failed_at):
        return None
    beyond = state.lost_at - state.failed_at - USUAL_OUTAGE
    return _after(state.lost_at, min(beyond * OUTAGE_SHARE, LONGEST_PAUSE)) if beyond > timedelta(0) else None


def answered(session: Session, model: str, *, probe: bool) -> None:
    session.connection().execute(_PROBE_ANSWERED if probe else _ANSWERED, {"provider": split_model(model)[0]})


def next_probe(session: Session, model: str) -> datetime | None:
    """Return when a failing provider may be tried again; `None` if it isn't failing."""
    state = session.connection().execute(_STATE, {"provider": split_model(model)[0]}).first()
    times = []
    if state and state.lost >= LOST_IN_A_ROW and state.lost_at:
        pause = FIRST_PAUSE * (4 ** min(state.lost - LOST_IN_A_ROW, 10) - 1)
        times.append(_after(state.lost_at, min(pause, LONGEST_PAUSE)))
    if state and state.failed_rounds and state.failed_at:
        pause = FIRST_FULL_PAUSE * int(4 ** min(state.failed_rounds - 2, 10))
        times.append(_after(state.failed_at, min(pause, LONGEST_FULL_PAUSE)))
        times += filter(None, [_slowed(state)])
    return max(times, default=None)


def _after(last: datetime, pause: timedelta) -> datetime:
    now = clock.now()
    return now if not pause or last - now > FIRST_PAUSE else last + pause  # the clock may have been set back


def provider_held(model: str, routine: str, retry_at: datetime | None, said: Notice | None = None) -> Halt:
    """Return the hold. `said` is how a probe has just failed."""
    why = f"{split_model(model)[0]} keeps leaving requests unanswered, and may bill for them."
    then = "Runs wait until it answers a tiny request." if said else "Runs wait before it is tried again."
    fix = Action("Try it now", "run", f"{routine} --anyway")
    said = said or Notice("")
    return provider_hold(f"{said.text} {why} {then}".lstrip(), fix, *said.actions, wake_at=retry_at)
