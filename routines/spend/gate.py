"""`RoutineSpend`: the one way that money is spent."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from routines.core import clock
from routines.core.engine import Account, Billed, Window
from routines.core.errors import InputError, StoreError, Unpriced
from routines.core.money import Money, to_dollars
from routines.core.outcome import Guard, Halt
from routines.core.providers import split_model
from routines.core.settings import Settings
from routines.core.usage import Billing, RunCost, Usage
from routines.definition.routine import Routine
from routines.spend import limits_copy, month, month_guard, month_notices, plan_guard, stored_limits
from routines.spend.meter import Meter, pauses_between_tries
from routines.spend.prices.find import find_price
from routines.spend.reservation import DEFAULT_MAX_OUTPUT, Quote, Reservation
from routines.spend.worst_case import NoRoom
from routines.store.database import Store
from routines.store.routines import routine_of
from routines.store.tables import RoutineRow


@dataclass(frozen=True, slots=True)
class Verdict:
    ok: bool
    guard: Guard | None = None
    message: str | None = None

    def __bool__(self) -> bool:
        return self.ok


class RoutineSpend:
    """Guards routines' model calls, and a program's own: ask with `allow`, then `reserve` or `record`.

    `engine` is a provider's or a program's name, or a whole model name such as `openai/gpt-6-luna`.
    """

    def __init__(self, home: str | Path | Settings | None = None, *, store: Store | None = None) -> None:
        self._settings = home if isinstance(home, Settings) else Settings(home)
        self.store = store or Store(self._settings)

    @property
    def settings(self) -> Settings:
        self._settings = self._settings.fresh()
        return self._settings

    def allow(self, routine: str | Routine, engine: str | Billed) -> Verdict:
        """Say whether an unattended run may start now. If the ledger can't be read, it may not."""
        model = _whole_name(engine, None)
        try:
            limits_copy.keep_if_behind(self.store, self.settings)
            self.hold_back(self._routine(routine), model, self._billing(model))
        except Halt as halt:
            return Verdict(False, halt.outcome.guard, halt.outcome.message)
        except (StoreError, InputError) as error:
            return Verdict(False, None, str(error))
        return Verdict(True)

    def record(
        self,
        routine: str | Routine,
        usage: Usage,
        *,
        engine: str | Billed | None = None,
        model: str | None = None,
    ) -> RunCost:
        """Count a request that was already made."""
        name = _whole_name(engine, model)
        billing = self._billing(name)
        charge = self.meter(routine).observe(
            name, usage, priced_as=name if self.settings.provider_of(name) else None, billing=billing
        )
        return RunCost(
            billing=billing,
            usd=None if charge.priced_by == "estimate" else to_dollars(charge.cost),
            priced_by=charge.priced_by,
            model=name,
            requests=1,
            input_tokens=usage.input_tokens,
            cached_input_tokens=usage.cached_input_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_tokens=usage.output_tokens,
            cache_saved_usd=to_dollars(charge.cache_saved),
        )

    @contextlib.contextmanager
    def reserve(
        self,
        routine: str | Routine,
        *,
        engine: str | Billed | None = None,
        model: str | None = None,
        input_tokens: int,
        max_output: int = DEFAULT_MAX_OUTPUT,
    ) -> Iterator[Reservation]:
        """Hold a request's worst case, or raise `Halt`. Send it with that output cap, then `settle` it."""
        if input_tokens < 0 or max_output < 1:
            raise InputError("input_tokens can't be negative, and max_output must be at least 1.")
        name = _whole_name(engine, model)
        billing = self._billing(name)
        if billing == "metered" and not find_price(self.settings, name):
            raise Unpriced(name)
        provider = self.settings.provider_of(name)
        capped = not provider or provider.caps_output(split_model(name)[1])
        quote = Quote(name, billing, input_tokens, input_tokens, 0, max_output, max_output, capped)
        meter = self.meter(routine)
        pauses = pauses_between_tries()
        try:
            with meter.place(quote) as place:
                while not (reservation := meter.try_reserve(quote, place)):
                    time.sleep(next(pauses))
        except NoRoom as error:
            raise meter.refuse(error.short) from None
        with reservation:
            yield reservation

    def meter(self, routine: str | Routine, **run: Any) -> Meter:
        return Meter(self.store, self.settings, self._routine(routine), **run)

    async def read_windows(self, engine: Billed, account: Account) -> list[Window]:
        """Read a plan's windows and keep them. Gives those that apply, or none if the reading failed."""
        windows = await engine.windows()
        with self.store.write() as session:
            last = plan_guard.remember(session, engine.model, account.plan, windows)
        return plan_guard.applying(last, engine.model, clock.now()) if windows else []

    def has_windows(self, model: str) -> bool:
        with self.store.read() as session:
            return bool((last := plan_guard.reading(session, model)) and last.windows)

    def hold_back(self, routine: Routine, model: str, billing: Billing, *, tell: bool = True) -> None:
        """Raise `Halt` unless the month, or the plan, has room for an unattended run to start."""
        if billing == "free":
            return
        by_token = billing == "metered" and split_model(model)[1] and self.settings.provider_of(model)
        if by_token and not find_price(self.settings, model):
            raise Unpriced(model)
        with self.store.read() as session:
            now = month.this_month(session)
            if billing == "plan":
                last = plan_guard.reading(session, model)
                kept = None if routine.run_on_full_plan else plan_guard.plan_room(session)
                if last and (window := plan_guard.blocking(last, model, kept, now.now)):
                    raise plan_guard.no_plan_room(last, window, month.zone(session))
                return
            spent = [each for each in month_guard.month_limits(session, now, routine) if each.closed]
        if spent:
            raise self.meter(routine).refuse(spent[0], tell=tell)

    def set_limit(self, limit: Money | None) -> None:
        with limits_copy.changing(self.store, self.settings) as session:
            month_notices.set_month_limit(session, limit)

    def set_plan_room(self, percent: int | None) -> None:
        with limits_copy.changing(self.store, self.settings) as session:
            stored_limits.put(session, "plan-room", percent)

    def _routine(self, routine: str | Routine) -> Routine:
        """Return the stored routine, with its own limits. Any other name is just a line in the ledger."""
        if isinstance(routine, Routine):
            return routine
        if not routine.strip():
            raise InputError("Spending needs a routine's name to be counted under.")
        with self.store.read() as session:
            row = session.get(RoutineRow, routine)
        return routine_of(row) if row else Routine(name=routine, folder=Path())

    def _billing(self, model: str) -> Billing:
        """Tell from a name who pays: whatever isn't known to be free or a plan is metered."""
        runner, name = split_model(model)
        if provider := self.settings.provider_of(model):
            return provider.apparent_billing(name)
        config = self.settings.config.programs.get(runner)
        with self.store.read() as session:
            on_plan = plan_guard.reading(session, model) and not (config and config.api_key_env)
        return "plan" if on_plan else "metered"


def _whole_name(engine: str | Billed | None, model: str | None) -> str:
    name = engine if engine is None or isinstance(engine, str) else engine.model
    if name is None or model is None:
        if not (only := name or model):
            raise InputError('Name the model: engine="openai", model="gpt-6-luna".')
        return only
    runner = split_model(name)[0]
    return model if model.startswith(f"{runner}/") else f"{runner}/{model}"
