"""What routines may spend."""

from typing import Annotated

from fastapi import Form, Request, Response

from routines.core.clock import day_text
from routines.core.errors import InputError
from routines.core.money import parse_amount, to_dollars
from routines.core.notice import Action
from routines.core.words import round_money
from routines.service import overview
from routines.service.revisions import check_seen
from routines.spend.plan_guard import OFFERED_ROOMS
from routines.web.pages import charts
from routines.web.pages.rendering import App, Seen, Text, go, new_router, page

DEAREST = 10

router = new_router()


@router.get("/spending")
def spending(request: Request, app: App) -> Response:
    month = app.spending(read_plans=False, most_routines=DEAREST)
    names = [routine.name for routine in month.routines]
    drawn = names[: charts.SERIES]
    return page(
        request,
        "spending.html",
        month=month,
        chart=charts.by_day(month.month, app.spending_by_day(drawn), drawn),
        series=charts.SERIES,
        titles=overview.titles(app, names),
        others=round(month.spent_usd - sum(routine.spent_usd for routine in month.routines), 6),
        rooms=sorted({*OFFERED_ROOMS, month.plan_room_percent or OFFERED_ROOMS[0]}),
    )


@router.post("/spending/limit")
def set_limit(
    app: App,
    limit: Text = "",
    back: Text = "/spending",
    raising: Annotated[bool, Form()] = False,
    seen: Seen = None,
) -> Response:
    """Set the monthly limit. A button that says "Raise" never lowers it."""
    now = overview.standing(app).limit_usd
    asked = None if limit.strip().lower() == "none" else to_dollars(parse_amount(limit))
    if asked != now:
        check_seen("The monthly limit", str(now), seen)
    if raising and asked is not None and (now is None or asked < now):
        stands = "there is no limit now" if now is None else f"it is {round_money(now)} now"
        raise InputError(
            f"{round_money(asked)} would lower the monthly limit: {stands}. Nothing was changed.",
            Action("Lower it under Spending", "spending"),
        )
    usd = app.set_spending(limit).limit_usd
    return go(
        back, "There is no monthly limit." if usd is None else f"The limit is {round_money(usd)} a month."
    )


@router.post("/spending/keep-paused")
def keep_paused(app: App, back: Text = "/spending", pause: Text = "") -> Response:
    until = day_text(app.keep_paused(pause=pause).resets_at)
    return go(back, f"All paid routines stay paused until {until}.")


@router.post("/spending/plan-room")
def set_plan_room(app: App, room: Text = "") -> Response:
    percent = app.set_spending(plan_room=room).plan_room_percent
    return go(
        "/spending", f"Routines wait from {percent}%." if percent else "Routines keep no room on a plan."
    )


@router.post("/spending/read-plans")
def read_plans(app: App) -> Response:
    """Read the plans. It is done only when asked, as it starts each plan's program."""
    app.spending(most_routines=0)
    return go("/spending")
