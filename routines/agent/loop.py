"""The tool loop. What comes next is read off the transcript's last turn, so it can be picked up anywhere."""

import asyncio
import time
from dataclasses import replace

from routines.agent import pauses
from routines.agent.budget import Measure, limits_for
from routines.agent.calls import Step
from routines.agent.job import Job
from routines.agent.loop_watch import LoopWatch
from routines.agent.model import Model, cut_short
from routines.agent.progress import Tracker
from routines.core.notice import Action
from routines.core.outcome import INTERRUPTED, Halt, Outcome, failed, succeeded
from routines.core.transcript import Journal, Message, ToolResult
from routines.core.usage import Usage
from routines.engines.api.errors import OTHER_MODEL, QUOTED

TURNS_REMEMBERED = 3  # one long call, far back, says little of the next

CUT_OFF = "The answer was cut off at the output limit. A higher max_output allows a longer one."
_EMPTY = "Your last turn was empty. Go on with the task, or give your answer."
MID_CALL = "in the middle of a call, which was not run."
_FINISH = "Your answer was cut off. Go on from exactly where it stopped, without repeating any of it."
_TOO_MUCH = "Your last turn was cut off at the output limit, and no call in it was run. Send less at a time."
_OUT_OF_TIME = "The run's time ran out before this call gave an answer."
_MORE = "The person has allowed more, so there is no need to wrap up yet."


async def think(job: Job) -> Outcome:
    """Carry the transcript on until the job is done or has to pause. Raises `Halt` at a guard."""
    loop = Loop(job)
    try:
        return await loop.think()
    finally:
        del loop.model  # they refer to each other, which would keep all of the run until a garbage collection


def reset(journal: Journal) -> None:
    """Forget the budget and the watch, for a new stage. It is saved with the journal's next write."""
    journal.checkpoint.pop("loop", None)
    journal.checkpoint.pop("open_step", None)
    journal.checkpoint.pop("approval", None)


class Loop(Tracker):
    def __init__(self, job: Job) -> None:
        super().__init__(job.journal)
        self.job, self.model = job, Model(job, self)

    async def think(self) -> Outcome:
        guard = self.job.meter.guard
        limit = [self.job.engine.model, guard.limit.money, guard.limit.tokens]
        if self.progress.stopped_by == limit:  # going on would only spend the last scraps in vain
            raise guard.halt()
        self.progress.stopped_by = None
        try:
            outcome = await self.run()
        except Halt as halt:
            self.progress.stopped_by = limit if halt.outcome.guard == "run" else None
            self.save()
            raise
        # A plain answer is already in the journal, and judging it again after a crash changes nothing.
        if outcome.status != "succeeded" or self.job.tools or self.job.review:
            self.save()
        return replace(outcome, warnings=(*self.progress.warnings, *outcome.warnings))

    async def run(self) -> Outcome:
        job = self.job
        free, turns = (await job.engine.account()).billing == "free", job.settings.config.long_turns
        self.limits = limits_for(
            job.routine, turns, watched=job.watched, over_month=job.over_month, free=free
        )
        self._pick_up()
        while True:
            last = self.journal.messages[-1]
            if last.role == "user":
                if not (outcome := await self._check_in()):
                    await self._ask()
            elif last.calls:
                outcome = await self._answer_calls(last)
            else:
                outcome = await self._judge(last)
            if outcome:
                return outcome

    def _pick_up(self) -> None:
        job, progress, last = self.job, self.progress, self.journal.messages[-1]
        decision = self.journal.take_decision()
        if last.calls:
            Step(job, last.calls).decide(decision)
        elif progress.pause and decision in ("continue", "approve"):
            kind, reason = progress.pause
            progress.pause, progress.watch = None, LoopWatch()
            self.budget.renew()
            advice = "Try another way." if kind in ("loop", "stall") else "Carry on from where you were."
            self._say(f"This run was paused because {reason}. The person has let it continue. {advice}")

    async def _check_in(self) -> Outcome | None:
        """Return the pause that comes before the next request, if there is a reason for one."""
        progress = self.progress
        self.count_time()
        while not progress.pause and (measure := self.budget.spent(self.limits)):
            progress.pause = (measure, self.budget.reason(measure))
            self.job.meter.preview(self.model.quote(), tell=True)
            if await self._may_go_on(measure):
                progress.pause = None
                self.budget.extend(self.limits, measure)
                if self.budget.warned:
                    self._say(_MORE)
        if progress.pause:
            # A pause and a limit at once show only the limit.
            self.job.meter.preview(self.model.quote(), tell=True)
            return pauses.paused(self.journal.run_id, *progress.pause)
        return INTERRUPTED if self.job.stopping() else None

    async def _may_go_on(self, measure: Measure) -> bool:
        if not self.job.go_on:
            return False
        try:
            return await self.job.go_on(self.budget.question(self.limits, measure, self.job.meter.cost))
        except Exception:
            return False
        finally:
            self.since = time.monotonic()  # the person's time isn't the run's

    async def _ask(self) -> None:
        try:
            async with asyncio.timeout(self.budget.patience(self.limits)) as deadline:
                reply = await self.model.next_turn(deadline)
        except TimeoutError:
            if not deadline.expired():
                raise
            self._out_of_time("the model")
            return
        if not reply:
            return
        message, end, usage = reply.message, reply.end, reply.message.usage or Usage()
        halt = cut_short(self.job, reply) if end == "cut-off" else None
        self.progress.end = "mid-call" if reply.lost_calls else "short" if halt else end
        if message.calls or reply.lost_calls:
            self.progress.written = [*self.progress.written, usage.output_tokens][-TURNS_REMEMBERED:]
        if message.calls:
            self.progress.begun = ""
        self.budget.step()
        self.budget.count(usage)
        self.append(message, reply.reservation.cost)
        if reply.lost_calls:
            cap = reply.reservation.max_output
            self.journal.note(f"That turn was cut off at {cap:,} tokens {MID_CALL}")
        if halt:
            raise halt

    async def _answer_calls(self, turn: Message) -> Outcome | None:
        step = Step(self.job, turn.calls)
        try:
            async with asyncio.timeout(self.budget.patience(self.limits)):
                approval = await step.run()
        except TimeoutError:
            approval = None
            self._out_of_time("a tool")
        if approval:
            return pauses.for_approval(self.journal.run_id, approval.call)
        results = step.close(_OUT_OF_TIME)
        words = filter(None, map(self.watch_call, turn.calls, results))
        self._say(*words, results=results)
        return None

    async def _judge(self, turn: Message) -> Outcome | None:
        """Judge a turn that called nothing: the model is done, or is told why not."""
        progress = self.progress
        if progress.end == "refused":
            said = " ".join(turn.text.split())[:QUOTED]
            return failed(
                f"The model refused the task{f'. It wrote: {said}' if said else '.'}",
                self._edit("Reword its prompt, or name another model"),
            )
        if progress.end == "short":
            progress.begun += turn.text
            self._say(_FINISH if turn.text.strip() else _EMPTY)
            return None
        cut_off = progress.end in ("cut-off", "mid-call")
        output = "" if progress.end == "mid-call" else (progress.begun + turn.text).strip()
        if not output and not self.job.tools:
            why = "reached max_output before it wrote an answer" if cut_off else "gave an empty answer"
            return failed(f"The model {why}.", self._edit("Raise max_output" if cut_off else OTHER_MODEL))
        if output:
            missing = await self.job.review(output) if self.job.review else None
        else:
            missing = _TOO_MUCH if cut_off else _EMPTY
        if missing:
            progress.begun = ""
            if (found := progress.watch.idle()) and found.pause:
                progress.pause = (found.pause, found.text)
            self._say(missing)
            return None
        if cut_off:
            return replace(succeeded(output).with_notes(CUT_OFF), warnings=(CUT_OFF,))
        return succeeded(output)

    def _edit(self, label: str) -> Action:
        return Action(label, "edit", self.job.routine.name)

    def _out_of_time(self, waited_for: str) -> None:
        self.progress.pause = ("time", f"its time ran out while it waited for {waited_for}")

    def _say(self, *words: str, results: tuple[ToolResult, ...] = ()) -> None:
        self.count_time()
        wrap_up = None if self.progress.pause else self.budget.wrap_up(self.limits)
        self.append(Message("user", "\n".join(filter(None, (*words, wrap_up))), results=results))
