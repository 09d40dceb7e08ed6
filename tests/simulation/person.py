"""The owner of the routines, who looks in now and then."""

from datetime import timedelta

from tests.simulation.cast import GPT, OPUS, RARER, SONNET, once
from tests.simulation.world import BOT
from tests.support.telegram import OWNER, TOKEN

HELD = "state = 'active' AND name IN (SELECT routine FROM held)"


class Person:
    def __init__(self, year):
        self.year, self.dice, self.books, self.members = year, year.dice, year.books, year.members

    def _one(self, query):
        """Ordered by name, so that the seed decides."""
        return self.dice.choice(sorted(map(tuple, self.books.rows(query))) or [None])

    def save(self, name, times=None):
        year, member = self.year, self.members[name]
        new = not self.books.rows("SELECT 1 FROM routine WHERE name = ?1", name)
        if retimed := times and times != member.times:
            year.due.turn_off(name, year.clock.now)
            member.times = times
        assert year.ask("save", name, member.text, asked=True) == "done", year.machine.answer
        if new or retimed:
            year.due.turn_on(name, year.clock.now, retimed=True)

    def set_limit(self, limit):
        self.year.world.bill.set_limit(limit)
        self.year.ask("set_spending", limit)

    def choose_a_limit(self):
        self.set_limit(self.year.usual_limit * self.dice.choice((0.5, 1, 1, 2)))

    def raise_the_limit(self):
        if self.books.rows("SELECT 1 FROM held WHERE waits_for = 'month'"):
            self.set_limit(self.year.world.bill.limit + self.year.usual_limit / 4)

    def edit(self):
        """Routines that wait are picked as often as all the others."""
        where = self.dice.choice(("state != 'paused'", HELD))
        if not (found := self._one(f"SELECT name FROM routine WHERE {where}")):
            return
        member = self.members[found[0]]
        if "monthly_limit" in member.keys:
            member.keys["monthly_limit"] = self.dice.choice((0.3, 1, 3))
        elif member.keys["model"] in (OPUS, SONNET, GPT):
            member.keys["model"] = self.dice.choice((OPUS, SONNET, GPT))
        retimed = member.times in RARER and self.dice.random() < 0.5
        self.save(member.name, self.dice.choice(RARER) if retimed else member.times)

    def plan_a_one_off(self):
        if found := self._one("SELECT name FROM routine WHERE state = 'completed'"):
            self.save(found[0], once(self.year.clock.now + timedelta(days=self.dice.uniform(0.1, 10))))

    def pause(self):
        where = self.dice.choice(("state = 'active'", HELD))
        if found := self._one(f"SELECT name FROM routine WHERE {where}"):
            self.year.due.turn_off(found[0], self.year.clock.now)
            self.year.ask("pause", found[0], asked=True)

    def resume(self):
        paused = self.books.column("SELECT name FROM routine WHERE state = 'paused' ORDER BY name")
        for name in paused:
            member, now = self.members[name], self.year.clock.now
            if retimed := bool(member.times and member.times.once):
                member.times = once(now + timedelta(hours=self.dice.uniform(1, 24)))
                self.year.ask("save", name, member.text, asked=True)
            assert self.year.ask("resume", name) == "done", name
            self.year.due.turn_on(name, self.year.clock.now, retimed=retimed)
        for name in self.books.column("SELECT DISTINCT routine FROM event WHERE state = 'set-aside'"):
            self.year.ask("resume", name)

    def answer(self, *, stop=True):
        """Says whether any run needed them."""
        if found := self._one("SELECT routine, id, guard, paused FROM run WHERE status = 'needs-you'"):
            name, run, guard, paused = found
            if stop and self.dice.random() < 0.3:
                self.year.ask("stop", run, asked=True)
                return True
            if guard == "run":
                self.year.ask("allow_more", name)
            decision = self.dice.choice(("approve", "deny")) if paused == "approval" else "continue"
            self._start(name, "answer", run, decision, anyway=not stop or self.dice.random() < 0.5)
        return bool(found)

    def stop_a_held_run(self):
        if found := self._one("SELECT routine, id FROM held"):
            self.year.ask("stop", found[1], asked=True)

    def run_by_hand(self):
        where = self.dice.choice(("true", HELD))
        if found := self._one(f"SELECT name FROM routine WHERE {where}"):
            self._start(found[0], "run", found[0], anyway=self.dice.random() < 0.5)

    def _start(self, name, *what, anyway):
        """A run that the person starts may be killed like any other."""
        if anyway:
            self.year.world.bill.attended.add(name)
        self.year.ask(*what, anyway=anyway, mortal=True)

    def pair_the_phone(self):
        self.year.write_setting(".env", f"ROUTINES_NOTIFY_{BOT.upper()}=tgram://{TOKEN}/{OWNER}\n".encode())
        assert self.year.ask("pair", BOT) == "done", self.year.machine.answer
        self.year.world.telegram.write(f"/start {self.year.machine.answer.partition('start=')[2]}")

    def look_around(self):
        """Read pages and logs, and make a backup. All must open, and hold no secret."""
        year, search = self.year, self.year.world.leaks.search
        if year.world.released:
            return
        latest = "SELECT id FROM run WHERE {} ORDER BY created_at DESC LIMIT 1"
        kinds = (
            "status = 'failed'",
            "phase = 'waiting'",
            "routine LIKE 'reader%'",
            "routine = 'plain-optional'",
        )
        runs = [run for kind in kinds for run in self.books.column(latest.format(kind))]
        paths = [
            "/",
            "/runs",
            "/spending",
            "/api/runs",
            f"/routines/{self.dice.choice(sorted(self.members))}",
        ]
        paths += [path for run in runs for path in (f"/runs/{run}", f"/api/runs/{run}/log")]
        year.ask("browse", *paths)
        for path, (status, text) in zip(paths, year.machine.answer, strict=True):
            search("a page", text)
            if status != 200:
                year.faults.append(f"The page {path} answers {status}.")
        file = year.folder / "routines.backup"
        assert year.ask("backup", str(file)) == "done", year.machine.answer
        search("a backup", file.read_text())
        file.unlink()
