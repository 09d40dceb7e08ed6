"""From a stored routine's text to the routine."""

from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary
from zoneinfo import ZoneInfo

from routines.core.errors import InputError
from routines.store.tables import RoutineRow

if TYPE_CHECKING:
    from routines.definition.routine import Routine
    from routines.definition.schedule.kinds import Schedule

_parsed: "WeakValueDictionary[tuple[str, str, str], Routine]" = WeakValueDictionary()
_recent: "deque[Routine]" = deque(maxlen=1024)  # a run asks when it is claimed, and again when it starts


def routine_of(row: RoutineRow) -> "Routine":
    """Return the routine, with the zone and the model that were fixed when it was added."""
    routine = as_written(row.name, row.text, row.folder)
    return routine.model_copy(update={"timezone": row.timezone, "model": row.model})


def as_written(name: str, text: str, folder: str, label: str | None = None) -> "Routine":
    """Parse a routine's text, unless that was done lately or anyone still holds the result."""
    if (routine := _parsed.get((name, text, folder))) is None:
        from routines.definition.file.parse import parse_routine

        routine = _parsed[name, text, folder] = parse_routine(
            text, name=name, folder=Path(folder), label=label
        )
        _recent.append(routine)
    return routine


def schedule_of(row: RoutineRow) -> "Schedule | None":
    """Return its schedule, which gives no time past its `until`."""
    from routines.definition.schedule.parse import parse_schedule
    from routines.definition.time_off import Ending

    words = as_written(row.name, row.text, row.folder).schedule
    schedule = parse_schedule(words, ZoneInfo(row.timezone), row.anchor) if words else None
    return Ending((schedule,), row.anchor, row.ends_at) if schedule and row.ends_at else schedule


def is_urgent(row: RoutineRow) -> bool:
    try:
        return as_written(row.name, row.text, row.folder).urgent
    except InputError:
        return False


def channels_of(row: RoutineRow) -> tuple[str, ...] | None:
    """Return where its news goes. That of a routine which can't be read goes to every channel."""
    try:
        return as_written(row.name, row.text, row.folder).notify
    except InputError:
        return None
