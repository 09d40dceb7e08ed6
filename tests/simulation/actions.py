"""Every notice of a failure or a hold carries an action that works. The person types and presses them."""

from collections import Counter

from routines.core.money import from_dollars
from tests.simulation.bill import month_of
from tests.simulation.world import BOT

TYPED_AT_FIRST, THEN_A_SHARE = 2, 0.06
STAYS_UP = ("worker", "serve", "init")
# A dry run is there to show a source's fault, and on a terminal the person is asked about paid work.
FAIR_REFUSALS = {"run": ("SourceError", "WorkWaits")}


class Actions:
    def __init__(self, year):
        self.year, self.dice, self.books, self.world = year, year.dice, year.books, year.world
        self._typed, self._read = Counter(), 0

    def _new_notices(self):
        new, self._read = self.year.post.written[self._read :], len(self.year.post.written)
        return [each for each in new if each.is_trouble and not each.released]

    def follow_the_new_ones(self, *, act):
        """See that each has a command. With `act`, try the first few of each kind, and some of the rest."""
        tried, notices = False, self._new_notices()
        asks = act and any(
            each.channel == BOT and action.pause for each in notices for action in each.actions
        )
        presses = asks and self.dice.random() < 0.6
        for notice in (each for each in notices if each.channel == "phone"):
            self.year.figures["notices of trouble"] += 1
            if not any(action.command for action in notice.actions):
                self.year.faults.append(f'"{notice.title}" has no action: {notice.body}')
            for action in (
                self.dice.sample(notice.actions, len(notice.actions)) if act and not presses else ()
            ):
                kind = notice.title.partition(" ")[2], action.verb
                wanted = self._typed[kind] < TYPED_AT_FIRST or self.dice.random() < THEN_A_SHARE
                if action.verb and wanted and self._stands(notice, action):
                    self._typed[kind] += 1
                    self._type(notice, action)
                    tried = True
        if presses:
            self.press_a_button(newest=True)
        return tried

    def _stands(self, notice, action):
        """Say whether the pause that it answers still lasts."""
        if action.verb.startswith("spending "):
            return (notice.month, notice.limit) == (month_of(self.year.clock.now), self.world.bill.limit)
        return not action.pause or self.books.rows("SELECT 1 FROM run WHERE pause_id = ?1", action.pause)

    def _type(self, notice, action):
        year, bill, verb = self.year, self.world.bill, action.verb
        was_paused = self.books.column("SELECT name FROM routine WHERE state = 'paused'")
        if "--anyway" in action.target or verb.startswith("model"):
            bill.attended.add(notice.routine)
        if verb == "spending set":
            bill.set_limit(float(action.target))
        command = f"routines {verb} --help" if verb in STAYS_UP else action.command
        ended = year.ask("type", command, asked=verb == "stop")
        kind, shown = year.machine.answer if ended == "refused" else (None, year.machine.answer)
        self.world.leaks.search("what a command printed", shown)
        year.figures[f"actions typed: {verb}"] += 1
        if kind and kind not in FAIR_REFUSALS.get(verb, ()):
            year.faults.append(f'"{notice.title}" offers `{command}`, which is refused ({kind}): {shown}')
        elif verb == "spending keep-paused":
            bill.keep_paused()
        elif verb == "resume" and action.target in was_paused:
            year.due.turn_on(action.target, year.clock.now, retimed=False)

    def press_a_button(self, *, newest=False):
        """Press one on the phone: the newest or any, and at times twice."""
        year, telegram, bill = self.year, self.world.telegram, self.world.bill
        messages = [each for each in telegram.sent if each["buttons"] and not each.get("cleared")]
        if not messages or self.world.suffers("offline"):
            return
        message = messages[-1] if newest else self.dice.choice(messages)
        label, message["cleared"] = self.dice.choice(sorted(message["buttons"])), True
        notice = year.post.by_id[message["buttons"][label].partition(".")[0]]
        action = next(each for each in notice.actions if each.pause)
        stood, written, toasts = self._stands(notice, action), len(year.post.written), len(telegram.toasts)
        before = bill.limit, bill.kept_paused
        if stood and label.startswith("Raise the limit"):
            bill.set_limit(float(label.rpartition("$")[2]))
        bill.attended |= {notice.routine} - {None}
        for _ in range(self.dice.choice((1, 1, 2))):
            telegram.press(message, label)
        year.step(asked=label == "Stop", follows=False)
        if (
            len(telegram.toasts) == toasts
        ):  # it is sent aside, and is all the answer that a forgotten button gets
            year.step(safe=True, follows=False)
        year.figures["presses: " + ("in time" if stood else "too late")] += 1
        replies = (each for each in year.post.written[written:] if each.channel == BOT and not each.title)
        said = [each.body for each in replies] or telegram.toasts[toasts:]
        obeyed = sum(each.startswith("You ") for each in said)
        if (
            not obeyed
            and label.startswith("Raise the limit")
            and self._stored_limit() != from_dollars(bill.limit)
        ):
            bill.limit, bill.kept_paused = before  # nobody was held any more
        wrong = {
            "got no answer": not said,
            "was obeyed twice": obeyed > 1,
            "was obeyed after its pause was over": obeyed and not stood,
            "did nothing": stood
            and not obeyed
            and self._stands(notice, action)
            and "changed" not in str(said),
            f"left another limit than ${bill.limit}": self._stored_limit() != from_dollars(bill.limit),
        }
        year.faults += [
            f'"{label}" under "{notice.title}" {fault}: {said}' for fault in wrong if wrong[fault]
        ]

    def _stored_limit(self):
        return self.books.column("SELECT value FROM spending_limit WHERE name = 'month'")[0]
