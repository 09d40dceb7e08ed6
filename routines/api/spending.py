"""The month's spending and its limits."""

from __future__ import annotations

from decimal import Decimal
from types import EllipsisType
from typing import TYPE_CHECKING

from sqlmodel import select

from routines.core.money import parse_amount
from routines.core.providers import is_program, split_model
from routines.service.base import Service, only_a_person, wait_for
from routines.store.tables import RoutineRow

if TYPE_CHECKING:
    from routines.service.spending import Spending


class SpendingMethods(Service):
    def spending(self, *, read_plans: bool = True, most_routines: int | None = None) -> Spending:
        """Return the month's spending. With `read_plans`, programs are first asked for their windows."""
        from routines.service.spending import spending
        from routines.spend import limits_copy

        limits_copy.keep_if_behind(self.store, self.settings)
        if read_plans and (programs := self._programs_in_use()):
            from routines.service import models

            wait_for(models.read_plans(self, programs))
        with self.store.read() as session:
            return spending(session, most_routines)

    def _programs_in_use(self) -> list[str]:
        with self.store.read() as session:
            used = session.exec(select(RoutineRow.model).where(RoutineRow.billing == "plan").distinct()).all()
        named = filter(None, (*used, self.settings.default_model))
        return sorted({split_model(model)[0] for model in named if is_program(model)})

    def spending_by_day(self, routines: list[str]) -> dict[str, dict[str, float]]:
        from routines.service.spending import by_day

        with self.store.read() as session:
            return by_day(session, routines)

    def set_spending(
        self,
        limit: str | float | Decimal | EllipsisType | None = ...,
        *,
        plan_room: str | int | EllipsisType | None = ...,
        pause: str | None = None,
    ) -> Spending:
        """Set the month's limit in dollars, the plan room in percent, or both. `None` lifts either.

        `pause` is the `pause_id` that the person saw. If that alert no longer stands, `Outdated` is raised.
        """
        from routines.service.spending import set_limit
        from routines.spend.plan_guard import parse_room

        only_a_person()
        room = plan_room if plan_room is ... or plan_room is None else parse_room(plan_room)
        if limit is not ...:
            amount = None if limit is None or str(limit).strip().lower() == "none" else parse_amount(limit)
            set_limit(self, amount, pause)
        if room is not ...:
            self.spend.set_plan_room(room)
        return self.spending(read_plans=False)

    def keep_paused(self, *, pause: str | None = None) -> Spending:
        """Hold every paid routine until the month ends. `pause` is the `pause_id` that the person saw."""
        from routines.service.spending import keep_paused

        return keep_paused(self, pause)
