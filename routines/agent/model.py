"""Puts a job's turns to its engine, and keeps the transcript within the model's window."""

import asyncio
from dataclasses import replace

from routines.agent import compaction
from routines.agent.asking import TooLong, ask
from routines.agent.job import Job
from routines.agent.programs.supervisor import Supervisor
from routines.agent.progress import Tracker
from routines.agent.prompt import binding_schema, system_prompt
from routines.core.notice import Action
from routines.core.outcome import Halt, failed
from routines.core.transcript import Message
from routines.core.usage import Usage
from routines.engines.api.errors import SHORTER
from routines.engines.engine import ANSWER_SHARE, Reply, Turn
from routines.spend.limits import MIN_RUN_CAP
from routines.spend.reservation import Quote

LONGEST_SUMMARY = 8000  # tokens, the model's reasoning included
SHRINK = 0.7  # after "too long", the capacity is taken as this much of the request that was refused
SMALLEST_CAPACITY = 2000  # tokens; no model has less, so shrinking further would only lose work
TURN_MARGIN = 1.1  # the next turn may be a little longer than the latest


class Model:
    def __init__(self, job: Job, tracker: Tracker) -> None:
        self.job, self.engine, self.tracker = job, job.engine, tracker
        self.system = system_prompt(job)
        self.tools = sorted((tool.spec for tool in job.tools), key=lambda spec: spec.name)
        self.capacity: int | None = None
        """Tokens that the input may take, or 0 where nobody knows."""
        self.own_window: int | None = None

    def turn(self, deadline: asyncio.Timeout | None = None) -> Turn:
        """Return the next turn. A call that is cut off is paid for and lost, so its cap has a floor."""
        job, longest = self.job, max(self.tracker.progress.written, default=0)
        return Turn(
            job.journal,
            job.meter,
            Supervisor(job, self.tracker, deadline),
            job.folder,
            self.system,
            job.journal.messages,
            self.tools,
            job.routine.allow,
            job.routine.max_output,
            min_output=max(int(longest * TURN_MARGIN), MIN_RUN_CAP),
            effort=job.routine.effort,
            schema=binding_schema(job),
        )

    def quote(self) -> Quote:
        return self.engine.quote(self.turn())

    def _prompt_tokens(self) -> int:
        return self.engine.quote(replace(self.turn(), messages=self.job.journal.messages[:1])).input_estimate

    async def next_turn(self, deadline: asyncio.Timeout) -> Reply | None:
        refused: TooLong | None = None
        while True:
            try:
                if refused and not await self._compact():
                    raise Halt(refused.outcome)
                await self._fit()
                return await ask(self.engine, self.turn(deadline))
            except TooLong as error:
                if refused and self.capacity == SMALLEST_CAPACITY:
                    raise
                refused, tokens = error, self.quote().input_estimate
                self.capacity = max(int(min(self.capacity or tokens, tokens) * SHRINK), SMALLEST_CAPACITY)

    async def _compact(self) -> bool:
        capacity, task = self.capacity or 0, self.tracker.progress.stage_prompt
        space = compaction.space_for_steps(capacity, self._prompt_tokens())
        return await compaction.compact(self.job.journal, capacity, space, task, self._summarise)

    def _is_full(self, tokens: int, capacity: int) -> bool:
        if tokens <= capacity * compaction.FULL_AT:
            return False
        prompt = self._prompt_tokens()
        return tokens - prompt > compaction.space_for_steps(capacity, prompt)

    async def _fit(self) -> None:
        self.own_window = await self.engine.context_window() if self.capacity is None else self.own_window
        if self.capacity == 0 or not (self.own_window or self.job.journal.messages[1:]):
            return  # a prompt alone can't be shortened
        quote = self._find_capacity() if self.capacity is None else self.quote()
        while quote and self.capacity and self._is_full(quote.input_estimate, self.capacity):
            if not await self._compact():
                break
            quote = self.quote()
        tokens = quote.input_estimate if quote else 0
        # A local server would cut the prompt and say nothing. Others refuse it themselves, for free.
        if self.own_window and tokens >= self.own_window:
            window = f"the {self.own_window:,}-token window of {self.engine.model}"
            fixes = self._shorter(), Action("Or start its server with a larger context")
            raise Halt(failed(f"The prompt, about {tokens:,} tokens, doesn't fit {window}.", *fixes))

    def _find_capacity(self) -> Quote | None:
        """Set the capacity, and return the quote that this took. With no known window there is none."""
        price = self.engine.price
        if not (window := self.own_window or (price and price.context_window)):
            self.capacity = 0
            return None
        quote = self.quote()
        self.capacity = window - min(quote.max_output, int(window * ANSWER_SHARE))
        return quote

    async def _summarise(self, record: str) -> str:
        turn = replace(
            self.turn(),
            system=compaction.SUMMARY_SYSTEM,
            messages=[Message("user", record)],
            tools=(),
            max_output=min(LONGEST_SUMMARY, int((self.capacity or 0) * ANSWER_SHARE)),
            min_output=None,
            schema=None,
        )
        reply = await ask(self.engine, turn)
        assert reply  # an engine that records its own turns also keeps its own window
        message, cut_off = reply.message, reply.end == "cut-off"
        self.tracker.budget.count(message.usage or Usage())
        self.job.journal.note("Asked for a summary of earlier steps.", reply.reservation.cost)
        if not message.text.strip() or reply.end == "refused":
            none = failed("The window is full, and the model gave no summary of its work.", self._shorter())
            raise (cut_off and cut_short(self.job, reply)) or Halt(none)
        return message.text + ("\n[The summary was cut off here.]" if cut_off else "")

    def _shorter(self) -> Action:
        return Action(SHORTER, "edit", self.job.routine.name)


def cut_short(job: Job, reply: Reply) -> Halt | None:
    """Return the guard's halt, if a reply was cut off because a guard had lowered its cap."""
    reservation = reply.reservation
    return job.meter.cut_short(reservation) if reservation.max_output < reservation.quote.max_output else None
