"""Checks on each routine. None of them costs anything."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from sqlmodel import col, func, select

from routines.admin.doctor.commands import of_commands
from routines.admin.doctor.diagnosis import Diagnosis, edit, found, of_several, passed_on
from routines.admin.doctor.files import of_routine_files
from routines.admin.doctor.groups import Group, active_groups, names_in
from routines.admin.doctor.models import of_models
from routines.admin.doctor.runs import of_runs
from routines.admin.doctor.servers import of_servers, server_variables
from routines.agent.tools.toolbox import check_tools
from routines.core.errors import InputError
from routines.core.notice import Action, Notice
from routines.core.outcome import GOOD
from routines.core.providers import LIGHT, NO_MODEL
from routines.core.settings import Settings
from routines.engines.choice import light_model
from routines.notify.channels import channel_names
from routines.scheduling import move_wait
from routines.service.base import Service
from routines.service.validation import left_off, missing_channels
from routines.service.variables import named_in_vain
from routines.store.runs import OWN
from routines.store.tables import RoutineRow, RunRow

_NEWEST_FIRST = col(RunRow.created_at).desc()
_LAST_MODEL = select(RunRow.model).where(RunRow.routine == RoutineRow.name, OWN).order_by(_NEWEST_FIRST)
_LAST_ON_ANOTHER_MODEL = select(RoutineRow.name).where(
    _LAST_MODEL.limit(1).scalar_subquery() != func.coalesce(RoutineRow.model, "")
)

LASTING = 2  # runs; one may be a passing outage


def of_routines(service: Service) -> list[Diagnosis]:
    settings = service.settings
    _ = settings.config  # broken settings are one problem, not one for each routine
    causes = [*of_routine_files(service.store), *_in_the_set_up(service, settings), *_left_off(service)]
    return [*of_runs(service, causes), *causes]


def _left_off(service: Service) -> Iterator[Diagnosis]:
    with service.store.read() as session:
        names = session.exec(select(RoutineRow.name).where(RoutineRow.paused_by == "restore")).all()
        after_a_move = move_wait.notice(session)
    if after_a_move:
        yield Diagnosis("routine", after_a_move)
    for name in sorted(names):
        yield Diagnosis("routine", left_off(name), name)


def _in_the_set_up(service: Service, settings: Settings) -> list[Diagnosis]:
    """Find what is wrong with the routines' texts, tools, variables, channels, commands and models."""
    groups, refused = active_groups(service.store)
    with service.store.read() as session:
        channels = channel_names(session, settings)
        any_fallback = any(group.needs.fallback for group in groups)
        switched = set(session.exec(_LAST_ON_ANOTHER_MODEL) if any_fallback else ())
    problems: list[Diagnosis] = []
    unset: dict[str, list[Group]] = defaultdict(list)
    unheard: dict[Notice, list[Group]] = defaultdict(list)
    run_here: list[Group] = []
    users: dict[str, list[Group]] = defaultdict(list)
    for group in groups:
        needs = group.needs
        if _refusal(group, group.names[0], settings):
            refused |= {name: error for name in group.names if (error := _refusal(group, name, settings))}
            continue
        if fallback := _fallback_of(group, settings):
            for name in filter(switched.__contains__, group.names):
                problems += _on_its_fallback(service, name, group.model, fallback)
        for variable in dict.fromkeys([*needs.variables, *server_variables(group, settings)]):
            if not settings.env(variable):
                unset[variable].append(group)
        for name in group.names if needs.unfilled else ():
            problems += (
                Diagnosis("key", each, name) for each in named_in_vain(name, needs.unfilled, settings)
            )
        if needs.sends:
            for notice in missing_channels(group.stand_in(group.names[0]), channels):
                unheard[notice].append(group)
        if not group.queue:  # a worker's machine has its own programs
            run_here.append(group)
            problems += of_servers(group, service.store, settings)
        for model in {group.model, needs.fallback} - {NO_MODEL, LIGHT}:
            if model:
                users[model].append(group)
    for name, error in sorted(refused.items()):
        problems.append(passed_on("routine", f"{name}:", error.notice, edit(name), name))
    problems += (_unset(variable, names_in(its), settings) for variable, its in unset.items())
    for notice, its in unheard.items():
        problems.append(of_several("channel", "Messages from {} lack a channel.", notice, names_in(its)))
    return [*problems, *of_commands(run_here, settings), *of_models(users, settings)]


def _refusal(group: Group, name: str, settings: Settings) -> InputError | None:
    """Return why one of the group can't have its tools or its fallback, in words that name it."""
    try:
        check_tools(group.stand_in(name), settings)
        _fallback_of(group, settings)
    except InputError as error:
        return error
    return None


def _fallback_of(group: Group, settings: Settings) -> str | None:
    fallback = group.needs.fallback
    return light_model(group.model, settings) if fallback == LIGHT and group.model else fallback


def _unset(variable: str, names: list[str], settings: Settings) -> Diagnosis:
    notice = Notice(f"{variable}, which is not set.", (Action(settings.how_to_set(variable)),))
    return replace(
        of_several("key", "{} need" if names[1:] else "{} needs", notice, names), stops=tuple(names)
    )


def _on_its_fallback(service: Service, name: str, model: str | None, fallback: str) -> Iterator[Diagnosis]:
    """Find a model that stays down, which the good results of its fallback would hide."""
    latest = select(RunRow).where(RunRow.routine == name, OWN).order_by(_NEWEST_FIRST)
    with service.store.read() as session:
        runs = session.exec(latest.limit(LASTING)).all()
    if len(runs) == LASTING and all(run.status in GOOD and run.model == fallback != model for run in runs):
        text = f"{name} needed its fallback for its last {LASTING} runs."
        why = Action("See why", "log", runs[0].id)
        test = Action("Try its model", "model test", model or "")
        yield found("model", text, why, test, routine=name)
