"""`log`: one run's steps."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from routines.cli import words
from routines.cli.common import get_service, run_argument
from routines.cli.output import (
    bold,
    dim,
    echo,
    fields,
    json_option,
    print_json,
    print_warnings,
)
from routines.cli.steps import call_lines, excerpt, result_lines
from routines.core.words import money

if TYPE_CHECKING:
    from routines.service.views import StepView


@click.command()
@run_argument
@click.option("--full", is_flag=True, help="Show every prompt, call and answer whole.")
@json_option
def log(run_id: str, full: bool, as_json: bool) -> None:
    """One run's steps, with the cost of each. RUN is an id, or a routine's name for its latest run."""
    run = get_service().log(run_id)
    if as_json:
        print_json(run)
        return
    echo(bold(run.routine), dim(f"  run {run.id}  "), words.status(run.status))
    took = run.took and run.took.total_seconds()
    started = words.time(run.started_at.astimezone()) if run.started_at else None
    fields(
        [
            ("Trigger", "a trial of a file" if run.trial else run.trigger),
            (f"{run.kind.capitalize()} of", run.parent),
            ("Started", f"{started}, took {words.length(took)}" if took else started),
            ("Model", run.cost.model),
            ("Used", words.used(run.cost)),
            ("Cost", ", ".join(filter(None, (words.price(run.cost), words.savings(run.cost))))),
            ("Delivery", None if run.delivery == "none" else run.delivery),
        ]
    )
    if run.steps:
        echo()
    for step in run.steps:
        is_result = step is run.steps[-1] and step.text == run.output  # which follows, whole
        _print_step(
            step.model_copy(update={"text": ""}) if is_result else step,
            paid=run.cost.billing == "metered",
            full=full,
        )
    for text in filter(None, (run.output, run.message)):
        echo("\n", text)
    print_warnings(run.warnings, run.output)


def _print_step(step: StepView, *, paid: bool, full: bool) -> None:
    figures = [money(step.usd)] if paid and step.usd is not None else []
    if step.input_tokens or step.output_tokens:
        figures.append(
            words.tokens(step.input_tokens or 0, step.cached_input_tokens or 0, step.output_tokens or 0)
        )
    for line in result_lines(step, full=full):
        echo(line)
    if step.text or not step.results:
        who = {"user": "prompt", "assistant": "model"}.get(step.kind, step.kind)
        echo(dim(f"{step.at.astimezone():%H:%M:%S}  "), bold(who), f"  {' · '.join(figures)}".rstrip())
    if step.text:
        echo(excerpt(step.text, full=full or step.kind == "note"))
    for line in call_lines(step, full=full):
        echo(line)
