"""Every due time and event ends in a result, a silence that the person asked for, or a message why not.

That each has a run, and that results and messages arrive, is checked in `due_times` and `post`.
"""

from collections import Counter
from datetime import timedelta

from tests.simulation.bill import month_of
from tests.simulation.books import read_time

UNTOLD_FOR = timedelta(minutes=30)  # a source that can't be reached
ON_TIME = timedelta(minutes=6)
# The run that took over is judged in its turn. The others follow from what the person did.
FAIR_STOPS = ("The next run took over.", "Its routine was turned off", "Its schedule was changed")

_UNJUDGED = """
    SELECT * FROM run WHERE trigger != 'manual' AND phase IN ('waiting', 'done')
    AND id NOT IN (SELECT id FROM explained)"""
_GOOD_RUNS_SINCE = """
    SELECT other.id FROM run JOIN run other ON other.routine = run.routine
    WHERE run.id = ?1 AND other.status = 'succeeded' AND other.finished_at >= run.created_at"""


class Endings:
    def __init__(self, books, world, post):
        self.books, self.world, self.post = books, world, post
        self._silences, self._heard, self._kept_paused = Counter(), 0, set()
        self.by_the_person = set()
        """The runs that they ended."""
        books.rows("CREATE TEMP TABLE explained (id text PRIMARY KEY)")

    def begin(self):
        """Leave unjudged what release 0.1 has ended, which is known to keep silent at times."""
        self.books.rows("INSERT INTO explained SELECT id FROM run WHERE phase = 'done'")
        self.world.provider.silences.clear()

    def unexplained(self, *, asked):
        """Judge the runs that wait or have just ended. With `asked`, the person just stopped some."""
        faults = []
        for run in () if self.books.released else self.books.rows(_UNJUDGED):
            by_the_person = asked and run["phase"] == "done" and run["status"] in ("stopped", "skipped")
            if by_the_person:
                self.by_the_person.add(run["id"])
            if by_the_person and run["status"] == "stopped" and not run["message"].startswith(FAIR_STOPS):
                self.post.note_a_stop(run["routine"])
            if not (by_the_person or self._is_explained(run)):
                name, told = run["routine"], self.post.news_of(run["routine"])[-4:]
                faults.append(f"{name}: {run['id']} is {run['status']} in silence: {run['message']} ({told})")
            faults += self._untimely(run)
            if run["phase"] == "done":
                self.books.rows("INSERT INTO explained VALUES (?1)", run["id"])
        self._heard = len(self.post.written)
        return faults

    def _untimely(self, run):
        name, keys = run["routine"], self.world.members[run["routine"]].keys
        if run["status"] == "succeeded" and run["due_at"] and "start_early" in keys:
            late = read_time(run["finished_at"]) - read_time(run["due_at"])
            self.world.figures["early starts: " + ("on time" if late < ON_TIME else "held up")] += 1
            if late < timedelta():
                yield f"{name}: {run['id']} was delivered before its time."
        lost = run["status"] == "failed" and self.world.clock.offline and not run["crashes"]
        if lost and run["started_at"] and keys.get("catch_up") is True:
            yield f"{name}: {run['id']} failed, and did not wait for the network: {run['message']}"

    def _is_explained(self, run):
        name, keys = run["routine"], self.world.members[run["routine"]].keys
        if run["status"] in ("succeeded", "queued"):  # a wait for a lower price ends with its window
            return True
        if run["status"] == "nothing-to-do":
            return self._was_asked_to_be_silent(run, keys)
        if run["status"] == "missed":
            return keys["catch_up"] is not True
        if run["status"] == "stopped":
            return run["message"].startswith(FAIR_STOPS) or self._was_reported_by_another(run)
        if run["guard"] == "month":
            held_in = month_of(read_time(run["finished_at"]))
            if held_in == self.world.bill.kept_paused:  # still so between a new limit and the next step
                self._kept_paused.add(run["pause_id"])
            asked_for = run["pause_id"] in self._kept_paused
            return run["phase"] == "done" or asked_for or self.post.was_told_of_the_limit(held_in, name)
        if run["waits_for"] == "person" or not run["started_at"]:  # which is a look that failed
            return any(each.run_id == run["id"] for each in self.post.written)
        since = run["waiting_since"] and read_time(run["waiting_since"])
        if run["waits_for"] == "source" and read_time(run["finished_at"]) - since < UNTOLD_FOR:
            return True
        if run["waits_for"] == "plan" and read_time(run["due_at"]) <= since:  # until its next time goes by
            return True
        just_told = {each.title for each in self.post.written[self._heard :]}
        trouble = {f"{name} is waiting", f"{name} failed", f"{name} is paused"}
        return bool(just_told & trouble) or self.post.news_of(name).endswith(("w", "f"))

    def _was_reported_by_another(self, run):
        """Say whether a good run, such as one by hand, took its stories while it waited for a batch."""
        is_said = run["message"] == "Another run has reported what it had read."
        return is_said and bool(self.books.rows(_GOOD_RUNS_SINCE, run["id"]))

    def _was_asked_to_be_silent(self, run, keys):
        if run["message"] == "Another run had dealt with its events.":
            return True
        if not run["worked"]:
            return "only_if" in keys or (keys["model"] == "none" and "sources" in keys)
        self._silences[run["routine"]] += 1
        return self._silences[run["routine"]] <= self.world.provider.silences[run["routine"]]
