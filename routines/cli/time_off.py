"""Pausing one routine or all of them."""

from __future__ import annotations

import click

from routines.cli import words
from routines.cli.common import get_service, routine_names
from routines.cli.output import echo, json_option, print_json, print_notes
from routines.core.errors import InputError
from routines.core.words import counted

name_or_all_argument = click.argument("name", required=False, shell_complete=routine_names)


def check_one_of(name: str | None, every: bool) -> None:
    if (name is not None) == every:
        raise InputError("Give either a routine's name or --all.")


@click.command()
@name_or_all_argument
@click.option("--all", "every", is_flag=True, help="Every routine that is on.")
@click.option("--until", metavar="WHEN", help='The first day back, a time, or a length: "2 weeks".')
@json_option
def pause(name: str | None, every: bool, until: str | None, as_json: bool) -> None:
    """Turn a routine off, and stop its run. With --until it comes on again by itself, with no catch-up."""
    check_one_of(name, every)
    app = get_service()
    paused = app.pause_all(until=until) if name is None else [app.pause(name, until=until)]
    if as_json:
        print_json(paused if every else paused[0])
    elif not paused:
        echo("No routine was on.")
    elif paused[0].state != "paused":
        echo(f"{paused[0].name} was not on: its state is {paused[0].state}.")
    else:
        which, target = (counted(len(paused), "routine"), "--all") if every else (paused[0].name,) * 2
        end = min((each.paused_until for each in paused if each.paused_until), default=None)
        back = f" until {words.time_and_wait(end.astimezone() if every else end)}" if end else ""
        lead = f"Turn {'them' if every else 'it'} on {'sooner' if end else 'again'}"
        echo(f"Paused {which}{back}.\n  {lead}:  routines resume {target}")
        print_notes(note for each in paused for note in each.notes)


def resume_all(*, as_json: bool) -> None:
    resumed = get_service().resume_all()
    if as_json:
        print_json(resumed)
        return
    if not resumed:
        echo("No routine was turned on: this undoes only a pause of all.")
    elif on := [each.name for each in resumed if each.state == "active"]:
        echo(f"Turned on {', '.join(on)}.")
    for each in resumed:
        if each.state == "completed":
            echo(f"{each.name} came to its end during the pause.")
        elif each.paused_until:
            echo(f"{each.name} stays off until {words.time_and_wait(each.paused_until)}.")
        elif each.state != "active" and each.last_run:
            echo(f"{each.name} stays off. {each.last_run.message}")
