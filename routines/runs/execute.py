"""One run's way: admit, gather, think. `ending` records how it came out."""

import contextlib
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager
from dataclasses import replace

from routines.agent.job import Job
from routines.core.checkpoint import Read
from routines.core.outcome import Halt, Outcome, stopped
from routines.core.providers import NO_MODEL
from routines.engines.engine import Engine
from routines.runs import children, only_if, reading, result
from routines.runs.admission import Admission
from routines.runs.answer_schema import with_data, with_schema
from routines.runs.attempt import Attempt
from routines.runs.cursors import MEMORY, cursors_of
from routines.runs.days_off import skip_a_day_off
from routines.runs.fallback import Fallback
from routines.runs.gathering import gather_for
from routines.runs.thinking import think
from routines.runs.windows import Window
from routines.sources.errors import SourceError
from routines.spend.gate import RoutineSpend
from routines.store.machine import machine_name


class Run:
    def __init__(
        self,
        spend: RoutineSpend,
        attempt: Attempt,
        *,
        stopping: Callable[[], bool],
        aside: Callable[[], AbstractContextManager[object]],
    ) -> None:
        self.attempt, self.settings = attempt, attempt.settings
        last_run = attempt.row.last_good_at if attempt.row else None
        began = attempt.run.started_at or attempt.run.created_at
        present = max(began, attempt.run.due_at or began)
        self.routine = reading.with_last_run(with_schema(attempt.routine), last_run, present)
        self._times = reading.times_of(self.routine, last_run, present)
        self.stopping = stopping
        self._unsure_of_the_day: list[str] = []
        self.admission = Admission.of(spend, attempt, self.routine)
        self.meter = self.admission.meter
        self.meter.aside = aside
        self.model = attempt.run.asked_model or self.routine.model or self.settings.default_model
        self.window = Window(attempt, self.routine, self.meter)

    async def perform(self) -> Outcome:
        """Return the run's outcome, or raise `Halt` from whichever station ends it early."""
        outcome, store = await self.window.around(self._perform), self.attempt.store
        machine = machine_name(store, self.settings) if store.url and self.routine.deliver else None
        self.attempt.checkpoint["delivery"] = {"times": self._times, "machine": machine}
        return with_data(outcome, self.routine, self.settings.redact)

    async def _perform(self) -> Outcome:
        attempt = self.attempt
        self.model = self.window.batched_model or self.model
        asked_for = attempt.run.trigger == "manual" or attempt.run.attended or attempt.run.decision
        if attempt.row and attempt.row.state in ("paused", "draft") and not (asked_for or attempt.messages):
            raise Halt(stopped("Its routine was turned off before it began."))
        if not (asked_for or attempt.messages):
            self._unsure_of_the_day = await skip_a_day_off(attempt, self.routine)
        if not self.model or self.model == NO_MODEL:
            return await self._without_model()
        models = Fallback(self.admission, attempt, self.model, self.routine.fallback)
        engine = await models.admit()
        await children.copy_files(self.settings, attempt.run)
        if not attempt.messages:
            self.window.wait_for_off_peak(engine)
            material = await gather_for(attempt, self.routine, self._proxy, for_model=True, times=self._times)
            self._read["footnotes"] += self._unsure_of_the_day
            if (condition := self.routine.only_if) and condition.kind == "words":
                unchecked = await only_if.check_in_words(
                    self._job(engine), condition.text, material.for_model
                )
                self._read["footnotes"] += filter(None, [unchecked])
            text = reading.first_message(
                replace(material.context, now=self.window.present), material.for_model
            )
            attempt.keep_prompt(text)
            if self.meter.cost or not self.settings.provider_of(engine.model):
                attempt.save()  # it was paid for, or a program gets it with no reservation
        outcome = await models.run(self._work)
        return result.judged(outcome, self._read["footnotes"] + attempt.checkpoint.get("fallback", []))

    @property
    def _read(self) -> Read:
        return self.attempt.checkpoint["read"]

    async def _without_model(self) -> Outcome:
        material = await gather_for(
            self.attempt, self.routine, self._proxy, for_model=False, times=self._times
        )
        self._read["footnotes"] += self._unsure_of_the_day
        reminder = self.model and not self.routine.sources  # with nothing to read, the prompt is the message
        text = "\n\n".join(filter(None, (self.routine.prompt if reminder else "", material.for_person)))
        return result.digest(text, self._read["footnotes"], chosen=bool(self.model))

    @contextlib.asynccontextmanager
    async def _proxy(self, provider: str) -> AsyncIterator[dict[str, str]]:
        """Put a `metered` command under this run's guards."""
        from routines.engines.proxy.server import open_proxy

        if self.meter.guard.billing != "metered" or self.meter.guard.limit.money is None:
            self.admission.meter_script()
        async with open_proxy(self.meter, self.settings, provider) as proxy:
            try:
                yield proxy.env
            except SourceError as error:
                raise proxy.outage or error from None
            finally:
                if proxy.halt:
                    raise proxy.halt

    def _job(self, engine: Engine) -> Job:
        attempt = self.attempt
        return Job(
            routine=self.routine,
            settings=self.settings,
            journal=attempt,
            meter=self.meter,
            engine=engine,
            folder=self.settings.home / "runs" / attempt.run_id / "files",
            watched=attempt.spectator.go_on is not None,
            over_month=self.admission.over_month,
            go_on=attempt.spectator.go_on,
            stopping=self.stopping,
        )

    async def _work(self, engine: Engine) -> Outcome:
        routine, job = self.routine, self._job(self.window.patient(engine))
        if not (
            routine.workspace or routine.stages or routine.done_when or routine.check_edits or routine.todos
        ):
            return await think(job)
        from routines.runs.stages.work import work

        checkpoint = self.attempt.checkpoint
        if "memory" not in checkpoint:
            with self.attempt.store.read() as session:
                kept = cursors_of(session, routine.name) if self.attempt.row else {}
            checkpoint["memory"] = kept.get(MEMORY, {})
        return await work(job, think, checkpoint["memory"])
