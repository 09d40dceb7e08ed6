"""Looking after it: `doctor`, `backup`, `restore` and `service`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from routines.cli.common import NEEDS_YOU, get_service, on_terminal
from routines.cli.output import Styled, bold, echo, json_option, print_json, print_notes
from routines.cli.questions import confirm
from routines.core.errors import InputError
from routines.core.notice import Action
from routines.core.words import counted, money

if TYPE_CHECKING:
    from routines.admin.restore.restore import Restore


@click.command()
@click.option("--fix", is_flag=True, help="Do what is safe, and list it.")
@json_option
def doctor(fix: bool, as_json: bool) -> None:
    """List what needs you, each with its fix. Exits 0 when all is well, and 3 when it isn't."""
    findings = get_service().doctor(fix)
    left = [finding for finding in findings if not finding.fixed]
    if as_json:
        print_json(findings)
    else:
        for finding in findings:
            if finding.fixed:
                echo(Styled("Fixed: ", "green"), finding.problem)
        for finding in left:
            echo(Styled(finding.problem, "yellow"), *(f"\n  {line}" for line in finding.fix.splitlines()))
        if not left:
            echo("All is well.")
    if left:
        raise click.exceptions.Exit(NEEDS_YOU)


@click.command()
@click.argument("file", type=click.Path())
@json_option
def backup(file: str, as_json: bool) -> None:
    """Write routines, settings, history and the ledger to FILE, with no secrets."""
    made = get_service().backup(file)
    if as_json:
        return print_json(made)
    routines, runs = counted(made.routines, "routine"), counted(made.runs, "run")
    echo(f"Backed up {routines}, {runs} and {counted(made.ledger_rows, 'ledger row')} to {made.file}")
    return print_notes(made.notes)


@click.command()
@click.argument("file", required=False, type=click.Path())
@click.option("--yes", "-y", is_flag=True, help="Grant the powers that it lists, without asking.")
@click.option("--salvage", is_flag=True, help="With no backup: keep what a damaged database still holds.")
@click.option("--spent", metavar="AMOUNT", help="What this month has really cost, if part of that was lost.")
@json_option
def restore(file: str | None, yes: bool, salvage: bool, spent: str | None, as_json: bool) -> None:
    """Merge the backup FILE in. It first lists the powers that it would grant, and asks."""
    if salvage and not file:
        from routines.admin.restore import restore

        notes = restore.salvage(get_service(), spent)
        return print_json({"notes": notes}) if as_json else echo("\n".join(notes))
    if not file:
        raise InputError(
            "Name a backup, or say that there is none.",
            Action("With a backup", "restore", "FILE"),
            Action("With none", "restore", "--salvage"),
        )

    def agree(plan: Restore) -> bool:
        if not as_json or (on_terminal() and not yes):
            _describe(plan, err=as_json)
        return yes or (on_terminal() and confirm("Restore it?"))

    done = get_service().restore(file, agree=agree, spent=spent)
    if as_json:
        print_json(done)
    elif done.restored:
        echo(f"Restored. This month's spending stands at {money(done.spent_usd or 0)}.")
        for note in done.notes:
            echo(note)
    if not done.restored:
        echo("Nothing was changed.", "" if on_terminal() else "\n  To restore it, add --yes", err=True)
        raise click.exceptions.Exit(NEEDS_YOU)
    return None


def _describe(plan: Restore, *, err: bool) -> None:
    names = f": {', '.join(plan.routines)}" if plan.routines else ""
    lines = [f"The backup holds {counted(len(plan.routines), 'routine')}{names}.", plan.knows]
    if plan.damaged:
        lines.append("The database here is damaged or missing. What can still be read of it is kept.")
    if plan.replaces:
        lines.append(f"It replaces the text that these have here: {', '.join(plan.replaces)}.")
    echo("\n".join(lines), err=err)
    echo(bold("It would grant:") if plan.powers else "It grants nothing beyond the defaults.", err=err)
    for power in plan.powers:
        echo("  - ", power.replace("\n", "\n      "), err=err)


@click.group()
def service() -> None:
    """Keep `routines serve` running, with systemd or launchd."""


@service.command()
@click.option("--port", type=click.IntRange(1, 65535), help="The page's port.")
@click.option("--no-web", is_flag=True, help="Only the scheduler: no page, API or webhooks.")
@click.option("--dry-run", "--print", "dry_run", is_flag=True, help="Print the file, and install nothing.")
def install(port: int | None, no_web: bool, dry_run: bool) -> None:
    """Start the scheduler now, and whenever you log in."""
    from routines.admin import system_service

    options = [*(("--port", str(port)) if port else ()), *(("--no-web",) if no_web else ())]
    if dry_run:
        echo(system_service.file_text(get_service().settings, options), nl=False)
        return print_notes(system_service.only_in_the_shell(get_service()))
    said, warnings = system_service.install(get_service(), options)
    echo(said)
    return print_notes(warnings)


@service.command()
def uninstall() -> None:
    """Stop the service and remove it. Routines and their history stay."""
    from routines.admin import system_service

    echo(system_service.uninstall())
