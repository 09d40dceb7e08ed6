"""`only_if`: is there a reason to wake the model at all?"""

import re
import shutil
import signal
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from routines.agent.job import Job
from routines.core import clock
from routines.core.children import NOT_RUN, run_command
from routines.core.errors import RoutinesError
from routines.core.notice import Action
from routines.core.outcome import Halt, nothing_to_do
from routines.core.settings import Settings
from routines.core.transcript import Message
from routines.core.typed_secrets import command_hider
from routines.definition.routine import Routine
from routines.engines.choice import open_engine
from routines.runs.scratch import ScratchJournal
from routines.runs.thinking import think
from routines.sources.pipes import left_jq_nothing
from routines.store.tables import RoutineRow

CHECKS_AN_HOUR = 10
CHECK_OUTPUT = 1_024  # a word, after a reasoning model's thought
QUESTION = "Does this condition hold for any of the above? Answer only YES or NO."
COMMAND_SECONDS = 60
COMPLAINT_READ = 8_000  # characters
_KILLED = {128 + each for each in (signal.SIGABRT, signal.SIGSEGV, signal.SIGTERM, 9)}  # 9 is SIGKILL
_CRASH = re.compile(
    r"""
      :\ (?:line\ )?\d+:\ .{0,300}(?:[Ss]yntax\ error|not\ found|can't\ cd|cd:\ |cannot\ open
          |unbound\ variable|parameter\ not\ set|expected|Illegal\ number)  # a shell, of one of its lines
    | :\ (?:can't\ open\ file\ '|No\ module\ named\ \w)  # Python finds no script
    | ^(?:Syntax|Indentation|Tab)Error:
    | ^Traceback\ \(most\ recent(?![\s\S]*^AssertionError)  # an `assert` may be how it says no
    | ^\ {4}at\ .*:\d+:\d+\)?$  # Node's traceback
    | ^[\w/.-]+:\ (?:unrecognized|invalid|illegal|unknown)\ option
    | ^curl:\ option\b
    | \b[Ss]yntax\ error\b
    | ^(?:Can't\ (?:locate|open\ perl\ script)|Undefined\ subroutine|Illegal\ division)\   # Perl
    """,
    re.MULTILINE | re.VERBOSE,
)
_SPEAKER = re.compile(r"^([\w/.-]{1,200}): ", re.MULTILINE)
_TESTS_FOR_A_FILE = ("ls", "stat", "rm", "mv", "mkdir", "rmdir")  # their complaint is how they say no
_ERROR = re.compile(r"(?<!Assertion)Error\b|\b(?:error|ERROR|fatal|panic)\b|Exception\b|\bline \d")
_CURL_GOT_NO_ANSWER = (5, 6, 7, 28, 35, 52, 56, 60)


class Refusal(NamedTuple):
    """A command's no."""

    text: str
    is_suspect: bool
    """It may have broken."""


def skip(why: str) -> Halt:
    return Halt(nothing_to_do(why))


async def ask_command(
    routine: Routine, settings: Settings, run_id: str, times: dict[str, str]
) -> Refusal | None:
    """Run the `only_if` command. Return its no, or `None` for a yes. A crash is neither."""
    assert routine.only_if
    env = settings.child_env(run_id, routine.env) | times
    done = await run_command(routine.only_if.text, cwd=routine.folder, env=env, timeout=COMMAND_SECONDS)
    if not (done.status or left_jq_nothing(routine.only_if.text, done, env)):
        return None
    hide = command_hider(routine.only_if.text, settings)
    lines = hide(done.stderr).strip()[-COMPLAINT_READ:].replace("\r\n", "\n").split("\n")
    complaint = "\n".join(line.rpartition("\r")[2] for line in lines)  # as a terminal shows a progress meter
    cause = f"exit status {done.status}" if done.status else "its curl gave jq nothing"
    said = f"({cause}){f': {complaint[-300:]}' if complaint else '.'}"
    if done.fix or done.status < 0 or done.status in (*NOT_RUN, *_KILLED) or _CRASH.search("\n".join(lines)):
        raise RoutinesError(
            f"The only_if command broke {said}", done.fix or Action("Correct it", "edit", routine.name)
        )
    speakers = (name for name in _SPEAKER.findall(complaint) if Path(name).name not in _TESTS_FOR_A_FILE)
    is_suspect = (
        not done.status
        or any(shutil.which(name, path=env.get("PATH")) for name in speakers)
        or bool(_ERROR.search(complaint))
        or (done.status in _CURL_GOT_NO_ANSWER and "curl" in routine.only_if.text)  # `-s` prints nothing
    )
    return Refusal(f"The only_if command said no {said}", is_suspect)


async def check_in_words(job: Job, condition: str, read: str) -> str | None:
    """Ask the light model, and raise `Halt` on a clear no. Return a note if it couldn't be checked."""
    if not _may_ask(job):
        return f"Unchecked: only_if was already asked {CHECKS_AN_HOUR} times this hour."
    question = f"{read}\n\n{QUESTION}\nCondition: {condition}"
    bare = Routine(name=job.routine.name, folder=job.routine.folder, max_output=CHECK_OUTPUT)
    engine = open_engine(job.engine.light_model(), job.settings)
    aside = ScratchJournal(job.journal.run_id, [Message("user", question)], job.journal.note)
    try:
        await engine.check(job.meter)
        answer = await think(replace(job, routine=bare, engine=engine, journal=aside))
    except Halt as halt:
        for_the_fallback = halt.outcome.waits_for == "provider" and job.routine.fallback
        if halt.outcome.status != "failed" and not for_the_fallback:
            raise
        answer = halt.outcome
    if (holds := verdict(answer.result.answer or "")) is None:
        return "Unchecked: the light model gave no clear answer to only_if."
    if not holds:
        raise skip("Its only_if condition doesn't hold.")
    return None


def verdict(answer: str) -> bool | None:
    """Read a yes or no that comes first and stands alone: "No one can tell" is unclear."""
    said = re.match(r"\W*(?:answer\W+)?(yes|no)[ \t]*(?:$|\n|[^\w\s](?!\w))", answer, re.IGNORECASE)
    if not said or (said[1].lower() == "no" and re.search(r"\byes\b", answer, re.IGNORECASE)):
        return None
    return said[1].lower() == "yes"


def _may_ask(job: Job) -> bool:
    now = clock.now()
    with job.meter.store.write() as session:
        if not (row := session.get(RoutineRow, job.meter.routine.name)):  # a trial is asked for by hand
            return True
        times = map(datetime.fromisoformat, row.conditions_asked or ())
        recent = [at.isoformat() for at in times if abs(now - at) < timedelta(hours=1)]
        if len(recent) < CHECKS_AN_HOUR:
            row.conditions_asked = [*recent, now.isoformat()]
    return len(recent) < CHECKS_AN_HOUR
