"""What happens in a year, and how often."""

from datetime import timedelta
from functools import partial

from tests.simulation.schedulers import HOUR, MINUTE

DAY = timedelta(days=1)
MONTH = 30.4 * DAY
# How often a month, and for how many hours at most.
TROUBLES = {
    "offline": (0.4, 72),
    "outage": (1.5, 16),
    "bad key": (1, 30),
    "lost replies": (1, 16),
    "billed errors": (0.7, 16),
    "no usage": (1, 16),
    "full plan": (1, 100),
    "signed out": (0.5, 60),
    "sources down": (1, 30),
    "odd sources": (1.5, 48),
    "runaways": (2, 200),
    "empty answers": (1, 120),
    "refusals": (1, 80),
    "alerts that end in the marker": (1, 24),
    "phone": (1, 24),
    "mail": (0.3, 300),
    "target": (1, 60),
}
HABITS = {
    "choose_a_limit": 1,
    "raise_the_limit": 2,
    "edit": 3,
    "plan_a_one_off": 2,
    "pause": 2,
    "resume": 3,
    "answer": 5,
    "stop_a_held_run": 2,
    "run_by_hand": 3,
    "look_around": 0.5,
}
TYPOS = (("config.toml", b"concurrency = eight\n"), (".env", b"NOTE=caf\xe9\n"), (".env", b"my shop token\n"))


def write_story(year):
    """Return each deed with its time. Each happens at least once, however short the year."""
    start, length = year.plan.start, year.plan.length
    often = {send_events: 5, sleep: 2, set_the_clock_wrong: 0.7, break_the_settings: 0.7}
    often = {partial(deed, year): times for deed, times in often.items()}
    often |= {getattr(year.person, name): times for name, times in HABITS.items()}
    often[year.actions.press_a_button] = 2
    often |= {partial(trouble, year, what, hours): times for what, (times, hours) in TROUBLES.items()}
    story = [
        (start + length * year.dice.random(), deed)
        for deed, times in often.items()
        for _ in range(max(round(times * (length / MONTH)), 1))
    ]
    story += [(start + length / 2, year.upgrade)] * year.plan.upgrade
    return sorted(story, key=lambda scene: scene[0])


def trouble(year, what, hours):
    longest = min(HOUR * hours, year.plan.length / 3)
    year.world.trouble(what, longest * year.dice.uniform(0.2, 1))


def sleep(year):
    year.figures["sleeps"] += 1
    year.clock.move(min(HOUR * year.dice.choice((2, 9, 14, 70)), year.plan.length / 8))
    year.scheduler.slept = True


def set_the_clock_wrong(year):
    """Set it wrong, and put it right some hours later."""
    step = year.dice.choice((3 * MINUTE, 5 * HOUR, 3 * DAY, 40 * DAY, 400 * DAY, -2 * HOUR, -3 * DAY))
    if any(map(year.world.suffers, ("phone", "offline", "target"))):
        step = min(step, 3 * DAY)  # a message seems over a week old after more, and is given up
    for jump in (step, -step):
        year.figures["clock jumps"] += 1
        year.clock.move(jump)
        year.world.wrong_by += jump
        year.scheduler.slept = True
        year.step(safe=True)
        year.live_until(year.clock.now + HOUR * year.dice.uniform(0, 6))


def break_the_settings(year):
    """Leave a typo in a file for some hours. The person must hear of it, since the upgrade."""
    if year.world.released:
        return
    (name, typo), alarms = year.dice.choice(TYPOS), year.post.alarms()
    file = year.folder / "home" / name
    before = file.read_bytes() if file.exists() else b""
    year.write_setting(name, typo)
    year.world.broken = True
    year.figures["broken settings"] += 1
    for _ in range(3):
        year.step()
        if year.world.reaches_the_phone and year.post.alarms() == alarms:
            year.faults.append(f"{name} is broken, and the person wasn't told.")
        year.clock.move(HOUR * year.dice.uniform(0.2, 6))
    year.write_setting(name, before, "wb")
    year.world.broken = False
    for _ in range(3):
        year.step(safe=True)
        year.clock.move(3 * MINUTE)


def send_events(year):
    year.world.stories.append(story := year.world.new_event())
    for name in year.members:
        if name.startswith("reader") or name == "event-feed":
            year.events[name].append(story)
    for name, secret in year.books.rows(
        "SELECT name, hook_secret FROM routine WHERE trigger = 'webhook' ORDER BY 1"
    ):
        for _ in range(year.dice.choice((0, 0, 0, 1, 1, 1, 1, 3, 3, 23))):
            if year.ask("receive", secret, event := year.world.new_event()) == "done":
                year.events[name].append(event)
