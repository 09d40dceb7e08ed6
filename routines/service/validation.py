"""What must hold before a routine is stored or turned on, and what is fixed when it is."""

import asyncio
import contextlib
import secrets
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from sqlmodel import Session

from routines.agent.tools.toolbox import check_tools
from routines.core import clock
from routines.core.durations import duration_text
from routines.core.engine import Account
from routines.core.errors import InputError, Unpriced
from routines.core.notice import Action, Notice
from routines.core.outcome import Halt
from routines.core.providers import LIGHT, NO_MODEL
from routines.core.settings import Settings
from routines.core.typed_secrets import LEFT_OUT
from routines.core.usage import Billing
from routines.definition.routine import Routine
from routines.definition.source_kinds import KINDS
from routines.definition.time_off import end_of, until_text
from routines.engines.choice import light_model, open_engine
from routines.engines.engine import Engine
from routines.notify.channels import variable
from routines.notify.targets.files import needed_folder
from routines.runs.answer_schema import with_schema
from routines.runs.events import follower_of
from routines.service.variables import secrets_to_type
from routines.spend.gate import RoutineSpend
from routines.spend.prices.find import find_price
from routines.spend.prices.updates import refresh_price
from routines.spend.tiers import early_by
from routines.store.routines import as_written, routine_of, schedule_of
from routines.store.tables import RoutineRow

SHORTEST_GAP = timedelta(minutes=15)
SHORTEST_FREE_GAP = timedelta(minutes=1)
LOOKUP_SECONDS = 5  # for a provider's list of models, which nobody should have to wait for


@dataclass(eq=False)
class ModelCheck:
    """What was found out about a model, once for any number of routines."""

    billing: Billing
    notes: list[Notice] = field(default_factory=list)


def draft_row(
    settings: Settings,
    name: str,
    text: str,
    *,
    folder: Path,
    file: Path | None = None,
    old: RoutineRow | None = None,
    default_model: str | None = None,
) -> RoutineRow:
    """Return a row for this text, not yet stored. What the text leaves open stays as `old` had it fixed."""
    routine = as_written(name, text, str(folder), file.name if file else name)
    was = _if_readable(old)
    zone = routine.timezone if "timezone" in routine.model_fields_set else None
    if old and was and not zone and "timezone" not in was.model_fields_set:
        zone = old.timezone
    zone = zone or clock.local_zone()
    same_times = old and was and (was.schedule, old.timezone) == (routine.schedule, zone)
    pinned = old.model if old and was and was.model == routine.model else None
    row = RoutineRow(
        name=name,
        text=text,
        folder=str(folder),
        file=str(file) if file else old.file if old else None,
        timezone=zone,
        model=pinned or model_for(routine.model, default_model or settings.default_model, settings),
        created_at=old.created_at if old else clock.now(),
        anchor=old.anchor if old and same_times else clock.now(),
        title=routine.title,
        summary=routine.summary,
        queue=routine.queue,
        run_on_full_plan=routine.run_on_full_plan,
        ends_at=end_of(routine.until, ZoneInfo(zone)) if routine.until else None,
    )
    if when := routine.when:
        row.trigger = follower_of(when.target) if when.kind == "routine" else when.kind
        row.schedule_text = (KINDS[when.kind].when_text or str)(when)
        if when.kind == "webhook":
            row.hook_secret = (old and old.hook_secret) or secrets.token_urlsafe(24)
    elif schedule := schedule_of(row):
        row.schedule_text, row.runs_a_month = schedule.text, schedule.runs_a_month
        row.early_by = early_by(routine, schedule)
    else:
        row.schedule_text = "Only when you run it"
    if routine.not_on:
        row.schedule_text += ", not on days off"
    if routine.until:
        row.schedule_text += f", {until_text(routine.until, ZoneInfo(zone))}"
    return row


def _if_readable(row: RoutineRow | None) -> Routine | None:
    try:
        return as_written(row.name, row.text, row.folder) if row else None
    except InputError:
        return None


def model_for(written: str | None, default: str | None, settings: Settings) -> str | None:
    """Return the model that a routine's `model` stands for."""
    if written != LIGHT:
        return written or default
    if not default or default == NO_MODEL:
        raise InputError(
            "`light` is the small model of your default, and there is none yet.", Action("Choose one", "init")
        )
    return light_model(default, settings)


def start_clock(row: RoutineRow) -> None:
    """Set when an active routine is next due or looked at, or refuse a schedule that it may not have."""
    routine, schedule, now = routine_of(row), schedule_of(row), clock.now()
    if has_ended(row):
        raise InputError(
            f"{row.name} has no time left before its `until`.", Action("Change it", "edit", row.name)
        )
    row.next_look = now if routine.when and KINDS[routine.when.kind].poll_every else None
    # "In a second" must not be refused for the time that it took to get here.
    row.next_run = schedule.next_after(min(now, row.anchor) if schedule.once else now) if schedule else None
    if schedule and schedule.once and schedule.once < now - SHORTEST_FREE_GAP:
        row.next_run = None
    if schedule and not row.next_run:
        when = clock.time_text(schedule.once, ZoneInfo(row.timezone)) if schedule.once else "its last time"
        raise InputError(f"{row.name}: {when} has passed. Give it a schedule that is still to come.")


def has_ended(row: RoutineRow) -> bool:
    """Say whether its `until` has passed, or comes before its next time."""
    if not row.ends_at:
        return False
    schedule, now = schedule_of(row), clock.now()
    return row.ends_at <= now or bool(schedule and not schedule.next_after(now))


def check_enabled(row: RoutineRow) -> None:
    """Refuse to turn on a routine whose file says `enabled: false`."""
    if not routine_of(row).enabled:
        where = (
            Action(f"Take that line out of {row.file}")
            if row.file
            else Action("Take it out", "edit", row.name)
        )
        raise InputError(f"{row.name} is kept off by `enabled: false`.", where)


def check_gap(row: RoutineRow) -> None:
    """Refuse a schedule whose times come too close together."""
    routine, schedule = routine_of(row), schedule_of(row)
    free = row.model == NO_MODEL and not any(source.metered for source in routine.sources)
    shortest = SHORTEST_FREE_GAP if free else SHORTEST_GAP
    if schedule and schedule.shortest_gap and schedule.shortest_gap < shortest:
        raise InputError(
            f'{row.name}: "{routine.schedule}" would run {duration_text(schedule.shortest_gap)} apart. '
            "The most often is every 15 minutes, or every minute with `model: none`."
        )


def check_secrets_are_back(row: RoutineRow) -> None:
    if LEFT_OUT.search(row.text) and (names := secrets_to_type(routine_of(row))):
        raise InputError(
            f"{row.name}: a backup took a secret out of its text, at a place where .env isn't read.",
            *(Action(f"Put it in place of ${{{name}}}", "edit", row.name) for name in names),
        )


def left_off(name: str) -> Notice:
    actions = Action("Turn it on", "resume", name), Action("Keep it off", "pause", name)
    return Notice(f"{name} has been off since a restore.", actions)


def check_routine(row: RoutineRow, settings: Settings) -> None:
    """Refuse a routine that couldn't run as it is written, whatever its model."""
    check_gap(row)
    check_secrets_are_back(row)
    routine = routine_of(row)
    if row.model == NO_MODEL and routine.only_if and routine.only_if.kind == "words":
        raise InputError(f"{row.name}: an only_if in words needs a model. Use `changed` or a command.")
    if routine.only_if and routine.only_if.kind == "changed" and not (routine.sources or routine.when):
        raise InputError(f"{row.name}: `only_if: changed` compares its sources, and it has none. Add one.")
    for provider in filter(None, (source.metered for source in routine.sources)):
        settings.provider(provider)
    try:
        check_tools(routine, settings)
        with_schema(routine)
        if routine.workspace:
            from routines.runs.workspace.repository import check_workspace

            check_workspace(routine, settings)
    except InputError as error:  # of a folder of files, the person must know which
        raise InputError(f"{row.name}: {error.message}", *error.actions) from None


def missing_folders(routine: Routine) -> list[Notice]:
    """Name the folders that its results are to go under, and that aren't there."""
    notes = []
    for target in routine.deliver:
        if target.kind in ("append", "write") and not target.to.startswith("$"):
            with contextlib.suppress(OSError, RuntimeError, ValueError):  # said when a result is delivered
                path = (routine.folder / Path(target.to).expanduser()).resolve()
                if "${" not in str(needed := needed_folder(path, routine.folder)) and not needed.is_dir():
                    text = f"{routine.name} can't deliver to {target.to} yet: there is no folder {needed}."
                    notes.append(Notice(text, (Action("Make it, or change the path", "edit", routine.name),)))
    return notes


def missing_channels(routine: Routine, channels: list[str]) -> list[Notice]:
    """Name the channels that its messages are meant for, and that aren't there."""
    if routine.notify is None and not channels:
        add = Action("Add one", "notify add", "phone URL")
        return [Notice("There is no channel yet, so results and alerts stay in the history.", (add,))]
    known = set(map(variable, channels))
    return [
        Notice(f'There is no channel named "{name}" yet.', (Action("Add it", "notify add", f"{name} URL"),))
        for name in routine.notify or ()
        if variable(name) not in known
    ]


def check_links(session: Session, row: RoutineRow, channels: list[str]) -> list[Notice]:
    """Refuse a ring of routines that set each other off. Return notes on names that aren't there yet."""
    ring, link = [row.name], row
    notes = []
    while link.trigger and link.trigger.startswith(follower_of("")):
        ring.append(leader := link.trigger.removeprefix(follower_of("")))
        if leader in ring[:-1]:
            raise InputError(
                f"These routines would set each other off in a cycle: {' → '.join(ring)}.",
                "Take `when` out of one.",
            )
        if not (found := session.get(RoutineRow, leader)):
            text = f'There is no routine named "{leader}" yet, so nothing will set it off.'
            notes.append(Notice(text, (Action("Write it", "new", leader),)))
            break
        link = found
    return notes + missing_channels(routine_of(row), channels)


async def check_model(
    spend: RoutineSpend, model: str | None, *, needs_price: bool, ask_provider: bool = False
) -> ModelCheck:
    """Find out who would pay for a model. That it can't run just now is a note: its runs wait till it can.

    It also loads the model's price, which may start a process and so can't wait for the write lock.
    With `ask_provider`, the provider is asked whether it still has the model, and at what price.
    """
    if not model:
        text = "No model is set, so it sends its sources as they are."
        return ModelCheck("free", [Notice(text, (Action("Choose one", "init"),))])
    if model == NO_MODEL:
        return ModelCheck("free")
    settings = spend.settings
    engine, usable = open_engine(model, settings), True
    notes: list[Notice] = []
    try:
        account = await engine.account()
    except Halt as halt:
        account, usable = Account(engine.likely_billing), False
        notes += filter(None, [halt.outcome.notice])
    if usable and account.billing == "plan":
        await spend.read_windows(engine, account)
        if not spend.has_windows(model):
            notes.append(
                Notice(
                    f"{model} has no usage windows to read, so room can't be kept on its plan. "
                    "A run that it refuses for quota is held."
                )
            )
    if usable:
        notes += filter(None, [engine.outside_the_gate(account)])
    by_token = account.billing == "metered" and engine.needs_price
    if usable and ask_provider:
        notes += filter(None, [await unavailable(engine)])
        if by_token and find_price(settings, model):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(LOOKUP_SECONDS):
                    await refresh_price(settings, model)
    if (
        by_token
        and not find_price(settings, model)
        and needs_price
        and not await refresh_price(settings, model)
    ):
        raise Unpriced(model)
    return ModelCheck(account.billing, notes)


async def unavailable(engine: Engine) -> Notice | None:
    """Ask an API, for free, whether its model is unknown or retiring. With no quick answer, say nothing."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(LOOKUP_SECONDS):
            if text := await engine.availability():
                return Notice(text, (Action("Try another", "model test", "MODEL"),))
    return None
