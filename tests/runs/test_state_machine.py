"""Every wait meets everything that can happen to a waiting run, in a seeded order.

The wait for a plan, and a crash, are put in where a run begins to think or saves a step.
All else is the product's own path. The simulated year kills real processes.
"""

import asyncio
import itertools
import random
import re
import traceback
from collections import Counter

import pytest
from sqlalchemy import Engine, event
from sqlmodel import select

from routines.core import clock, http
from routines.core.errors import Outdated, TakenOver, WorkWaits
from routines.core.outcome import Halt, held
from routines.notify.courier import Courier, Sent
from routines.runs import execute
from routines.runs.attempt import Attempt
from routines.scheduling import batches, runner
from routines.scheduling.due import Scheduler
from routines.store.tables import ClaimRow, RunRow
from routines.testing import Wait, call, fail, say
from tests.runs.test_one_writer import STATE
from tests.support.fixtures import routine
from tests.support.site import Page
from tests.support.upkeep import spent

WAITS = ("person", "month", "plan", "provider", "source")
BLOWS = ("stop", "shut_down", "crash", "next_time", "pause", "remove", "edit", "run_now", "answer_late")
ITEM = re.compile(r"item\d+x")


class Crash(BaseException):
    """Nothing in the product catches it, so nothing more of the run is saved."""


class Story:
    def __init__(self, app, provider, site, later, dice):
        self.app, self.site, self.later, self.dice = app, site, later, dice
        self.obstacle, self.crash_at, self.on_request = None, None, lambda: None
        self.serial, self.items, self.pushes = itertools.count(), [], []
        self.asked_to_end, self.pauses, self.endings = set(), [], {}
        provider.script, site.pages["/feed"] = self.model, self.feed
        self.add()

    def add(self):
        sources = [{"feed": f"{self.site.url}/feed", "limit": 50}]
        self.app.save("job", routine(schedule="hourly", tools=["files"], max_steps=2, sources=sources))

    def model(self, request):
        self.on_request()
        if self.obstacle == "provider":
            return fail(401)
        if self.obstacle == "person" or not request.step:
            return call("list_files")
        return self.result(request)

    def result(self, request):
        return say(f"Result {next(self.serial)}: {' '.join(sorted(set(ITEM.findall(request.text))))}")

    def feed(self, _):
        items = "".join(f"<item><title>{item}</title><guid>{item}</guid></item>" for item in self.items[::-1])
        return Page("", 503) if self.obstacle == "source" else f"<rss><channel>{items}</channel></rss>"

    def runs(self, *phases):
        with self.app.store.read() as session:
            found = session.exec(select(RunRow).order_by(RunRow.created_at))
            return [run for run in found if not phases or run.phase in phases]

    def block(self, obstacle):
        if "month" in (obstacle, self.obstacle):
            self.app.set_spending(0 if obstacle == "month" else 100)
        self.obstacle = obstacle

    def wait_for(self, what, *, with_work):
        """Have a due time's run wait for that, and return it."""
        self.block("person" if with_work else what)
        self.next_time(None)
        if with_work and what != "person":
            self.block(what)
            self.app.answer(self.runs("waiting")[-1].id, "continue", wait=False)
            self.later(seconds=1)
        (run,) = self.runs("queued", "running", "waiting")
        assert (run.phase, run.waits_for, run.has_work) == ("waiting", what, with_work or what == "person")
        self.pauses.append((run.id, run.pause_id))
        return run

    def release(self, run):
        """Take the obstacle away, so that the run goes again at the next pass."""
        self.block(None)
        self.later(minutes=2, tick=False)
        if run.waits_for == "person":
            self.app.answer(run.id, "continue", wait=False, pause=run.pause_id)

    # What can happen to it.

    def stop(self, run):
        self.asked_to_end.add(run.id)
        assert self.app.stop(run.id, pause=run.pause_id).status == "stopped"

    def serve_once(self, *, stopping=False):
        """Do one pass of `serve`, which is asked to shut down before it or at its first request."""

        async def serve():
            scheduler = Scheduler(self.app.spend)
            scheduler.runner.stopping = stopping
            self.on_request = lambda: setattr(scheduler.runner, "stopping", True)
            async with scheduler.runner.running():
                await scheduler.do_what_is_due()
                await scheduler.runner.idle()
            await asyncio.gather(scheduler.delivery.done(), scheduler.upkeep.done())
            await http.close()

        asyncio.run(serve())
        self.on_request = lambda: None

    def shut_down(self, run):
        self.release(run)
        self.serve_once()
        assert self.app.log(run.id).status == ("succeeded" if run.requests else "queued")

    def crash(self, run):
        self.release(run)
        self.crash_at = self.dice.choice((1, 2)) if not run.has_work else 1
        self.app.tick()
        assert self.app.log(run.id).status == "running"

    def next_time(self, _):
        self.items.append(f"item{next(self.serial)}x")
        self.later(hours=1)

    def pause(self, run):
        if not run.has_work:
            self.asked_to_end.add(run.id)
        self.app.pause("job")
        self.block(None)
        before = [(each.id, each.requests) for each in self.runs()]
        self.later(hours=2)
        assert [(each.id, each.requests) for each in self.runs()] == before
        self.app.resume("job")

    def remove(self, run):
        self.asked_to_end.add(run.id)
        self.app.remove("job")
        assert not self.runs("queued", "running", "waiting")
        self.items.clear()
        self.add()

    def edit(self, _):
        self.app.change("job", prompt=f"Say hello {next(self.serial)}")
        self.later(seconds=1)

    def run_now(self, run):
        self.block(None)
        if run.has_work:
            with pytest.raises(WorkWaits):
                self.app.run("job", anyway=True)
        assert self.app.run("job", anyway=True, replace=True).status == "succeeded"

    def answer_late(self, run):
        if run.waits_for == "person":
            self.app.answer(run.id, "continue", pause=run.pause_id)
        else:
            self.block(self.obstacle)
            self.later(minutes=2)
        before = self.runs()
        for run_id, pause in self.pauses:
            with pytest.raises(Outdated):
                self.app.answer(run_id, "continue", pause=pause)
            with pytest.raises(Outdated):
                self.app.stop(run_id, pause=pause)
        assert self.runs() == before

    # What must hold.

    def calm_down(self):
        """With nothing in the way and every question answered, no run is left."""
        self.block(None)
        for _ in range(3):
            self.later(minutes=2)
            for run in self.runs("waiting"):
                if run.waits_for == "person":
                    self.app.answer(run.id, "continue", pause=run.pause_id)
            if not self.runs("queued", "running", "waiting"):
                return
        raise AssertionError(f"Stuck: {self.runs('queued', 'running', 'waiting')}")

    def final_cost(self, run):
        return run.cost

    def check(self):
        runs = self.runs()
        for run in runs:
            assert (run.phase == "running") == bool(run.owner)
            assert (run.phase == "waiting") == bool(run.pause_id)
            if run.phase != "done":
                assert run.id not in self.endings
                continue
            ending = run.status, self.final_cost(run)
            assert self.endings.setdefault(run.id, ending) == ending
            if run.status != "succeeded" and run.id not in self.asked_to_end:
                assert run.message.startswith("The next run took over."), run
                assert any(each.created_at > run.created_at and each.has_work for each in runs)
        told = Counter(item for push in self.pushes for item in ITEM.findall(push))
        assert set(told.values()) <= {1}
        return told


class BatchStory(Story):
    """A routine with no tools that can wait, so that its request goes in a batch."""

    def __init__(self, app, provider, *others):
        super().__init__(app, provider, *others)
        self.provider = provider
        provider.batch_wait = lambda _: Wait() if self.obstacle else 0

    def add(self):
        sources = [{"feed": f"{self.site.url}/feed", "limit": 50}]
        self.app.save("job", routine(schedule="hourly", can_wait="50m", sources=sources))

    def model(self, request):
        return self.result(request)

    def wait_for(self, what, *, with_work):
        self.block(what)
        self.items.append(f"item{next(self.serial)}x")
        self.later(seconds=(self.app.show("job").next_run - clock.now()).total_seconds() + 30)
        (run,) = self.runs("queued", "running", "waiting")
        assert (run.phase, run.waits_for) == ("waiting", "batch")
        self.pauses.append((run.id, run.pause_id))
        return run

    def block(self, obstacle):
        self.obstacle = obstacle
        if not obstacle:
            self.provider.finish_batches()

    def shut_down(self, run):
        self.release(run)
        asyncio.run(batches.look_after(self.app.spend))
        self.serve_once(stopping=True)
        assert self.app.log(run.id).status == "queued"

    def pause(self, run):
        self.asked_to_end.add(run.id)
        self.app.pause("job")
        self.app.resume("job")

    def run_now(self, run):
        self.asked_to_end.add(run.id)
        assert self.app.run("job", anyway=True).status == "succeeded"

    def final_cost(self, run):
        """Return nothing: a batch may be billed after its run is over."""

    def answer_late(self, run):
        self.later(minutes=49)  # its window ends, and it is answered at the standard price
        super().answer_late(run)


@pytest.fixture
def story(app, provider, site, later, monkeypatch, request):
    kind = BatchStory if "batch" in request.node.name else Story
    story = kind(app, provider, site, later, random.Random(request.node.name))
    think, append, finish = execute.think, Attempt.append, runner.finish

    async def think_or_wait(job):
        if story.obstacle == "plan":
            raise Halt(held(story.obstacle, f"It waits for its {story.obstacle}."))
        return await think(job)

    def append_and_crash(*arguments):
        append(*arguments)
        story.crash_at = story.crash_at and story.crash_at - 1
        if story.crash_at == 0:
            story.crash_at = None
            raise Crash

    async def finish_or_vanish(*arguments, **options):
        try:
            return await finish(*arguments, **options)
        except Crash:
            raise TakenOver from None

    async def send(_, url, title, body, *, skip=0, extras=None, is_a_copy=False):
        story.pushes.append(body)
        return Sent(1)

    monkeypatch.setenv("ROUTINES_NOTIFY_PHONE", site.channel())
    monkeypatch.setattr(execute, "think", think_or_wait)
    monkeypatch.setattr(Attempt, "append", append_and_crash)
    monkeypatch.setattr(runner, "finish", finish_or_vanish)
    monkeypatch.setattr(Courier, "send_parts", send)
    return story


@pytest.fixture(autouse=True)
def only_the_life_cycle_writes():
    writers = set()

    def watch(connection, cursor, statement, *_):
        if statement.startswith("UPDATE run ") and STATE & set(re.findall(r"(\w+)=", statement)):
            files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(None)]
            by_a_flush = any(file.endswith("unitofwork.py") for file in files)
            ours = next(file for file in files if "/routines/" in file and "/site-packages/" not in file)
            writers.add(statement if by_a_flush else ours.rpartition("/routines/")[2])

    event.listen(Engine, "before_cursor_execute", watch)
    yield
    event.remove(Engine, "before_cursor_execute", watch)
    assert writers == {"runs/lifecycle.py"}


@pytest.mark.parametrize(
    ("what", "with_work"),
    [(what, False) for what in WAITS] + [(what, True) for what in ("month", "plan", "provider", "batch")],
)
def test_no_run_is_stuck_no_work_is_dropped_and_nothing_comes_twice(story, provider, what, with_work):
    for blow in story.dice.sample(BLOWS, len(BLOWS)):
        getattr(story, blow)(story.wait_for(what, with_work=with_work))
        story.check()
        story.calm_down()
        story.check()
    story.next_time(None)
    story.calm_down()
    assert set(story.check()) >= set(story.items)
    results = [run.answer for run in story.runs() if run.status == "succeeded"]
    assert sorted(results) == sorted(push for push in story.pushes if push.startswith("Result"))
    with story.app.store.read() as session:
        assert set(session.exec(select(ClaimRow.run_id))) <= set(story.endings)
    assert (provider.stored, round(spent(story.app) * 1e6)) == ([], provider.billed)


def test_a_run_held_for_room_on_a_plan_is_told_of_only_once_its_next_time_goes_by(story):
    story.wait_for("plan", with_work=False)
    story.later(minutes=45)
    assert story.pushes == []
    for _ in range(2):
        story.next_time(None)
    assert [push.partition("\n")[0] for push in story.pushes] == ["It waits for its plan."]
