"""The month's money, the room kept on plans, and a routine's run limit."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

import click

from routines.cli import words
from routines.cli.common import TakesAmounts, get_service, routine_argument
from routines.cli.output import (
    Styled,
    bold,
    dim,
    echo,
    json_option,
    print_json,
    print_notes,
    print_notice,
    table,
)
from routines.core import clock
from routines.core.errors import InputError
from routines.core.notice import Action, Notice
from routines.core.words import counted, money, round_money

if TYPE_CHECKING:
    from routines.service.spending import PlanView, Spending

GAUGE_CELLS = 30
NEARLY_FULL = 0.8  # where the month's early warning goes out
MOST_SHOWN = 15  # routines; --json has them all
_MID_MONTH = timedelta(days=15)


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def spending(context: click.Context, as_json: bool) -> None:
    """What this month has cost, its limit and forecast, and how full your plans are."""
    if context.invoked_subcommand:
        return
    now = get_service().spending()
    if as_json:
        print_json(now)
        return
    _print_month(now)
    if now.routines:
        echo()
        _print_routines(now)
    for plan in now.plans:
        echo()
        _print_plan(plan)
    if now.notice:
        echo()
        print_notice(Notice(now.notice.text) if now.kept_paused else now.notice, err=False)


def _gauge(share: float) -> tuple[Styled, Styled]:
    cells = min(max(int(share * GAUGE_CELLS), share > 0), GAUGE_CELLS)
    colour = "red" if share >= 1 else "yellow" if share >= NEARLY_FULL else "green"
    return Styled("█" * cells, colour), dim("░" * (GAUGE_CELLS - cells))


def _print_month(now: Spending) -> None:
    of = ", with no limit" if now.limit_usd is None else f" of {round_money(now.limit_usd)}"
    echo(bold(f"{now.resets_at - _MID_MONTH:%B %Y}"), f"  {money(now.spent_usd)}{of}")
    if now.limit_usd is not None:
        share = now.spent_usd / now.limit_usd if now.limit_usd else 1
        echo("  ", *_gauge(share), f"  {share:.0%}")
    if now.estimated_usd:
        echo(f"  {money(now.estimated_usd)} of that is an estimate, for requests whose real cost is unknown.")
    if now.reserved_usd:
        echo(f"  {money(now.reserved_usd)} more is reserved for requests under way.")
    if now.kept_back_usd:
        echo(f"  {money(now.kept_back_usd)} more is kept back for server errors that may have been billed.")
    over = now.limit_usd is not None and now.forecast_usd > max(now.limit_usd, now.spent_usd)
    echo(
        f"  Forecast: {money(now.forecast_usd)} by {clock.day_text(now.resets_at)}",
        ", if they weren't paused" if now.paused and now.forecast_usd > now.spent_usd else "",
        Styled(", so paid routines would pause before then", "yellow") if over and not now.paused else "",
    )


def _print_routines(now: Spending) -> None:
    shares = [(each.name, each.spent_usd, each.estimated_usd) for each in now.routines]
    if len(rest := shares[MOST_SHOWN:]) > 1:
        shares[MOST_SHOWN:] = [
            (f"{len(rest):,} others", sum(each[1] for each in rest), sum(each[2] for each in rest))
        ]
    whole = sum(spent for _, spent, _ in shares)
    table(
        [
            (
                f"  {name}",
                money(spent),
                dim(f"{spent / whole:.0%}"),
                dim(f"{money(unsure)} estimated" if unsure else ""),
            )
            for name, spent, unsure in shares
        ],
        right=[1, 2],
    )


def _print_plan(plan: PlanView) -> None:
    echo(bold(plan.plan), dim(f"  {plan.program}, read {words.time(plan.read_at.astimezone())}"))
    for window in plan.windows:
        resets = f", resets {words.time(window.resets_at.astimezone())}" if window.resets_at else ""
        echo("  ", *_gauge(window.percent / 100), f" {window.percent:3.0f}% {window.name}", dim(resets))
    echo("  ", Styled(plan.line, "yellow" if plan.waiting else None))


@spending.command("set", cls=TakesAmounts, short_help="Set the monthly limit, or the room kept on plans.")
@click.argument("amount", metavar="[AMOUNT|none]", required=False)
@click.option(
    "--plan-room",
    metavar="PERCENT|never",
    help="Routines wait while a plan is this full: 70, 80, 90, 95, or any from 50 to 99.",
)
@json_option
def set_(amount: str | None, plan_room: str | None, as_json: bool) -> None:
    """Set the monthly limit in dollars, the room kept on plans, or both."""
    if amount is None and plan_room is None:
        raise InputError(
            "Give an amount of dollars, or --plan-room.", Action("For example", "spending set", "35")
        )
    now = get_service().set_spending(
        ... if amount is None else amount, plan_room=... if plan_room is None else plan_room
    )
    if as_json:
        print_json(now)
        return
    if amount is not None:
        limit = (
            "There is no monthly limit now"
            if now.limit_usd is None
            else f"The monthly limit is {round_money(now.limit_usd)}"
        )
        echo(f"{limit}; {money(now.spent_usd)} is spent so far.")
        print_notes(filter(None, [now.message]))
    if plan_room is not None:
        room = now.plan_room_percent
        echo(
            f"Routines wait while a plan is {room}% used or more."
            if room
            else "Routines never wait for room on a plan."
        )
        for plan in now.plans:
            echo(f"  {plan.plan}: {plan.line}")


@spending.command("keep-paused", short_help="Leave paid routines paused until next month.")
@json_option
def keep_paused(as_json: bool) -> None:
    """Answer the month's alert: leave paid routines paused until the 1st."""
    now = get_service().keep_paused()
    if as_json:
        print_json(now)
    elif now.paused:
        echo(f"Paid routines stay paused until {clock.day_text(now.resets_at)}.")
    else:
        echo("Nothing is paused: the monthly limit holds no routine.")


@spending.command(short_help="What would make the month cheaper.")
@json_option
def advice(as_json: bool) -> None:
    """Say what would make the month cheaper, from the runs that your routines have had."""
    found = get_service().spending_advice()
    if as_json:
        print_json(found)
        return
    for notice in filter(None, (each.notice for each in found)):
        print_notice(notice, None, err=False)
    if not found:
        echo("The runs so far show nothing that would make the month cheaper.")


@click.command("allow-more")
@routine_argument
@json_option
def allow_more(name: str, as_json: bool) -> None:
    """Set a routine's limit for one run to three times the present one."""
    app = get_service()
    allowed = app.allow_more(name)
    if as_json:
        print_json(allowed)
        return
    limits = [round_money(allowed.run_limit_usd)] if allowed.run_limit_usd else []
    limits += [counted(allowed.token_limit, "token")] if allowed.token_limit else []
    echo(f"A run of {allowed.routine} may now use {' and '.join(limits)}.")
    if allowed.run:
        echo(f"  Carry on:  routines continue {allowed.run}")
