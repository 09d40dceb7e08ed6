"""Trying a model: one tiny request and one tool call, as trials that pass the gate like any run."""

from typing import Literal

from routines.agent.loop import CUT_OFF, MID_CALL
from routines.core.errors import InputError
from routines.core.notice import Action, Notice, action_lines
from routines.core.outcome import GOOD
from routines.core.providers import BUILT_IN, NO_MODEL
from routines.core.usage import RunCost
from routines.core.view import View
from routines.definition.file.change import change_routine_text
from routines.engines.choice import open_engine
from routines.runs.lifecycle import ANSWERS
from routines.service import answers, runs, validation
from routines.service.base import only_a_person, wait_for
from routines.service.queries import Browsing
from routines.service.views import LogView, unlisted

NAME = "model-test"
MAX_OUTPUT = 2_000  # room for a model that thinks before it says a word

Kind = Literal["request", "tool-call"]

_TRIALS: dict[Kind, dict[str, object]] = {
    "request": {"prompt": "This is a test. Answer with the one word: ready"},
    "tool-call": {
        "prompt": "This is a test. Call the tool message_user once, with the text: ping\n"
        "Then answer with the one word: done",
        "tools": ["message_user"],
        "max_steps": 3,
    },
}
_ANOTHER = Action("Try another model", "model test", "MODEL")


class Check(View):
    kind: Kind
    ok: bool
    run: str
    """The trial's id."""
    cost: RunCost
    problem: str | None
    fix: str | None
    notice: Notice | None = unlisted()


class ModelTest(View):
    model: str
    ok: bool
    checks: tuple[Check, ...]
    """It stops at the first that fails."""
    notes: tuple[str, ...]


def try_model(service: Browsing, model: str | None, *, anyway: bool) -> ModelTest:
    only_a_person()
    model = _named(service, model)
    warning = wait_for(validation.unavailable(open_engine(model, service.settings)))
    checks: list[Check] = []
    notes = [warning.text] if warning else []
    for kind in _TRIALS:
        log = _trial(service, model, kind, anyway=anyway)
        checks.append(_judged(kind, model, log))
        notes += log.warnings
        if not checks[-1].ok:
            break
    return ModelTest(model=model, ok=checks[-1].ok, checks=tuple(checks), notes=tuple(dict.fromkeys(notes)))


def _named(service: Browsing, typed: str | None) -> str:
    settings = service.settings
    model = validation.model_for((typed or "").strip() or None, settings.default_model, settings)
    if not model or model == NO_MODEL:
        raise InputError(
            "There is no model to test.",
            Action("Name one", "model test", "MODEL"),
            Action("Choose one", "init"),
        )
    return f"{model}/{row.default}" if (row := BUILT_IN.get(model)) and row.default else model


def _trial(service: Browsing, model: str, kind: Kind, *, anyway: bool) -> LogView:
    """Run one trial. One that waits is then stopped, so that it can't wake up and spend later."""
    settings = service.settings
    settings.make_home()
    text = change_routine_text("", {"model": model, "max_output": MAX_OUTPUT} | _TRIALS[kind])
    row = validation.draft_row(settings, NAME, text, folder=settings.home)
    run = runs.run(service, row, None, anyway=anyway, replace=None, wait=True, on_step=None, go_on=None)
    log = service.log(run.id)
    if run.pause_id:
        answers.stop(service, run.id)
    return log


def _was_cut_off(log: LogView) -> bool:
    return CUT_OFF in log.warnings or any(step.text.endswith(MID_CALL) for step in log.steps)


def _judged(kind: Kind, model: str, log: LogView) -> Check:
    notice, results = None, [result for step in log.steps for result in step.results]
    if log.status not in GOOD:
        said = log.notice or Notice(f"The trial ended as {log.status}.")
        # No routine stands behind the trial, and the trial is over.
        fixes = [each for each in said.without(ANSWERS).actions if NAME not in each.target.split()]
        notice = Notice(said.text, tuple(fixes or [_ANOTHER]))
    elif kind == "request" and not log.output:
        notice = Notice(f"{model} gave no answer.", (_ANOTHER,))
    elif log.cost.estimated_usd and not log.cost.input_tokens:
        text = f"{model} doesn't say what a request used, so each would count at its worst case."
        notice = Notice(text, (Action('If its server is free, give its provider billing = "free"'), _ANOTHER))
    elif kind == "tool-call" and not results and _was_cut_off(log):
        text = f"{model} was cut off before it had called the tool. The test allows {MAX_OUTPUT:,} tokens."
        notice = Notice(text, (Action("Try a routine with tools and a higher max_output."), _ANOTHER))
    elif kind == "tool-call" and all(each.is_error for each in results):
        fault = "made only malformed calls" if results else "didn't call the tool"
        notice = Notice(f"{model} {fault}, so it suits only routines without tools.", (_ANOTHER,))
    return Check(
        kind=kind,
        ok=not notice,
        run=log.id,
        cost=log.cost,
        problem=notice.text if notice else None,
        fix="\n".join(action_lines(notice.actions)) if notice else None,
        notice=notice,
    )
