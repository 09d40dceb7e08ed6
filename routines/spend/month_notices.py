"""What the person is told as a monthly limit runs out. Each text says who is held and who goes on."""

from dataclasses import replace

from sqlmodel import Session, col, select

from routines.core.clock import day_text
from routines.core.money import DOLLAR, Money, money_text, round_text
from routines.core.notice import Action, Notice
from routines.core.settings import Settings
from routines.core.words import listed
from routines.notify.outbox import enqueue, withdraw
from routines.spend import ledger, limits, stored_limits
from routines.spend.month import MonthLimit, is_kept_paused, month_limit, this_month
from routines.store import facts
from routines.store.runs import LIMITS_REVISION, OWN, WAITING, notice_of
from routines.store.tables import RoutineRow, RunRow

RAISE = "spending set"
_TOO_DEAR = "too-dear"


def suggested_limit(limit: MonthLimit) -> Money:
    """Return three quarters more, in round dollars: $35 after $20."""
    step = 5 * DOLLAR if limit.amount >= 10 * DOLLAR else DOLLAR
    return max(-(-max(limit.amount, limit.spent) * 7 // 4 // step), 1) * step


def held_routines(session: Session) -> list[str]:
    """Return the routines that wait for the limit of all routines, not for one of their own."""
    same_limit = RunRow.limits_seen == LIMITS_REVISION  # after a change, they are about to try again
    runs = session.exec(select(RunRow).where(WAITING, RunRow.waits_for == "month", OWN, same_limit))
    notices = ((run.routine, notice_of(run)) for run in runs)
    return sorted(
        {name for name, said in notices if said and any(each.verb == RAISE for each in said.actions)}
    )


def _others_paid(session: Session, held: list[str]) -> dict[str, Money]:
    """Return the usual cost of a run of each paid routine that is on and not held."""
    paid = (RoutineRow.state == "active", RoutineRow.billing == "metered")
    rows = session.exec(
        select(RoutineRow.name, RoutineRow.run_cost).where(*paid).order_by(col(RoutineRow.name))
    )
    return {name: cost or 0 for name, cost in rows if name not in held}


def _actions(limit: MonthLimit, *, kept_paused: bool) -> tuple[Action, ...]:
    if limit.routine:
        return (Action("Raise its monthly_limit", "edit", limit.routine),)
    amount = round_text(suggested_limit(limit))[1:].replace(",", "")
    keep = Action(
        "Keep paused" if limit.closed else "Pause them all", "spending keep-paused", pause=limit.pause_id
    )
    more = Action("Raise the limit", RAISE, amount, pause=limit.pause_id)
    return (more,) if kept_paused else (more, keep)


def held_notice(session: Session, limit: MonthLimit, *also_held: str) -> Notice:
    """Say who the limit holds, who goes on, and what the person can do."""
    amount, again = round_text(limit.amount), day_text(limit.month.end)
    used = f"used {money_text(limit.spent)} of"
    kept_paused = is_kept_paused(session, limit.month)
    if limit.routine:
        text = f"Paused: {limit.routine} has {used} its own {amount} limit this month."
        text += f" It starts again {f'on {again}' if limit.amount else 'when you raise it'}."
    elif limit.closed:
        why = ", as you chose" if kept_paused else ""
        text = f"Paused{why}: routines have {used} this month's {amount} limit."
        text += f" They start again {f'on {again}' if limit.amount else 'when you raise it'}."
        text += " Free routines, and those on a plan, go on."
    else:
        held = sorted({*held_routines(session), *also_held})
        text = (
            f"{listed(held)} {'is' if len(held) == 1 else 'are'} held until {again}: a request could cost "
            f"more than the {money_text(limit.left)} left of this month's {amount} limit."
        )
        if others := list(_others_paid(session, held)):
            goes = "goes on while its" if len(others) == 1 else "go on while their"
            text += f" {listed(others)} {goes} runs fit."
    if limit.kept_back:
        text += f" {money_text(limit.kept_back)} is kept back for server errors that may have been billed."
    return Notice(text, _actions(limit, kept_paused=kept_paused))


def tell_held(session: Session, settings: Settings, limit: MonthLimit, routine: str) -> Notice:
    """Tell the person that a request didn't fit: once a month, and again only for a higher limit."""
    if not (limit.closed or limit.routine or _is_the_end(session, limit, routine)):
        notice = held_notice(session, limit, routine)
        if facts.first_time(session, f"{_TOO_DEAR}:{limit.month.name}:{routine}:{limit.amount}"):
            withdraw(session, _subject(limit.routine))  # this one names the others too
            enqueue(session, settings, f"{routine} is held", notice, subject=_subject(limit.routine))
        return notice
    notice = held_notice(session, replace(limit, closed=True))
    kept_paused = not limit.routine and is_kept_paused(session, limit.month)
    if not (limit.was_told_reached(session) or kept_paused):
        limit.reached_fact.put(session, limit.amount)  # which closes it, so that what is said stays true
        title = f"{limit.routine} is paused" if limit.routine else "Routines are paused"
        enqueue(session, settings, title, notice, subject=_subject(limit.routine))
    return notice


def was_any_held(session: Session, month: str) -> bool:
    """Say whether the person was told of a request that didn't fit, and hasn't raised the limit since."""
    return bool(_too_dear(month).members(session))


def _too_dear(month: str) -> facts.Fact[bool]:
    return facts.TOLD.of(_TOO_DEAR, month, "")


def set_month_limit(session: Session, amount: Money | None) -> None:
    """Set the limit of all routines. After a raise, its alerts and Keep paused no longer stand."""
    if (before := month_limit(session)) is not None and (amount is None or amount > before):
        withdraw(session, _subject(ledger.ALL))
        month = this_month(session).name
        facts.REACHED.of(month, ledger.ALL).forget(session)
        for held in (too_dear := _too_dear(month)).members(session):
            too_dear.of(held).forget(session)
    if before is None or amount is None or amount > before:
        facts.KEPT_PAUSED.forget(session)
    stored_limits.put(session, "month", amount)


def _subject(routine: str) -> str:
    return f"month:{routine}"


def _is_the_end(session: Session, limit: MonthLimit, routine: str) -> bool:
    """Say whether little is left, and no other paid routine's usual run would fit into it."""
    if not limits.is_the_end(limit.spent, limit.amount):
        return False
    return all(
        cost > limit.left for cost in _others_paid(session, [*held_routines(session), routine]).values()
    )


def tell_how_it_stands(session: Session, settings: Settings, limit: MonthLimit, routine: str) -> None:
    """Tell the person, after money was counted, that the limit is reached or near."""
    if limit.spent >= limit.amount:
        tell_held(session, settings, limit, routine)
    elif (
        limits.is_near(limit.spent, limit.amount)
        and not (limit.closed or limit.was_told_reached(session))
        and facts.first_time(session, f"near:{limit.month.name}:{limit.routine}")
    ):
        title = f"{limit.spent * 100 // limit.amount}% of {limit.routine or 'the month'}'s budget is used"
        enqueue(session, settings, title, _near_notice(session, limit))


def _near_notice(session: Session, limit: MonthLimit) -> Notice:
    month = limit.month
    runs_out = month.start + (month.now - month.start) * (limit.amount / limit.spent)
    pace = f"it runs out on {day_text(runs_out)}" if runs_out < month.end else "it lasts the month"
    used = f"used {money_text(limit.spent)} of this month's {round_text(limit.amount)}; at this pace {pace}."
    if limit.routine:
        return Notice(
            f"{limit.routine} has {used}", (Action("Change its monthly_limit", "edit", limit.routine),)
        )
    name, most = max(ledger.spent_by_routine(session, month.name).items(), key=lambda item: item[1])
    text = f"Routines have {used} {name} spends most: {money_text(most)}."
    return Notice(text, (Action("See it all", "spending"),))
