"""What a backup would be allowed to do, in words. A backup can come from anyone."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from shlex import join

from routines.admin.backup.file import Backup
from routines.core.config import Config
from routines.core.errors import InputError
from routines.core.money import round_text
from routines.core.settings import VARIABLE
from routines.core.words import counted
from routines.definition.grants import described
from routines.spend.stored_limits import DEFAULTS, Name
from routines.store.routines import routine_of
from routines.store.tables import RoutineRow

Limits = Mapping[Name, int | None]

_RATES = ("input", "output", "cache_read", "cache_write")


def of_limits(theirs: Limits, here: Limits) -> Iterator[str]:
    """Name each limit that is looser than the default, or than what is in force here."""

    def looser(name: Name) -> bool:
        value, now, default = theirs.get(name), here.get(name), DEFAULTS[name]
        return name in theirs and (value is None or value > min(default, default if now is None else now))

    if looser("month"):
        limit = theirs["month"]
        yield "No monthly limit at all" if limit is None else f"A monthly limit of {round_text(limit)}"
    if looser("plan-room"):
        room = theirs["plan-room"]
        yield f"Plan room: routines go on until a plan is {room}% used" if room else "Plan room is off"


def of_routines(rows: Sequence[RoutineRow]) -> Iterator[str]:
    for row in rows:
        with contextlib.suppress(InputError):  # it comes back paused, and can't be turned on as it is
            yield from (f"{row.name} {grant}" for grant in described(routine_of(row)))
    for row in rows:
        if row.token_limit:
            yield f"{row.name} has its own run limit of {row.token_limit} tokens"


def of_lost_limits(rows: Sequence[RoutineRow], here: Mapping[str, RoutineRow]) -> Iterator[str]:
    """Name each limit that a routine has here, and not in the backup."""
    for row in (row for row in rows if row.name in here and row.text != here[row.name].text):
        with contextlib.suppress(InputError):
            now, then = routine_of(here[row.name]), routine_of(row)
            for key in ("run_limit", "monthly_limit"):
                if (amount := getattr(now, key)) is not None and getattr(then, key) is None:
                    yield f"{row.name} loses its own {key.replace('_', ' ')} of {round_text(amount)}"


def of_deliveries(backup: Backup) -> list[str]:
    """Say whose waiting results the backup would deliver."""
    counts = Counter(backup.new_names.get(each.routine, each.routine) for each in backup.header.deliveries)
    return [
        f"{name} may deliver {counted(count, 'result')} that still waited" for name, count in counts.items()
    ]


def of_config(config: Config) -> Iterator[str]:
    if config.model:
        yield f"The default model is {config.model}"
    for name, provider in config.providers.items():
        key = f", with the key in {provider.api_key_env}" if provider.api_key_env else ""
        free = ", and counts as free, so no limit applies" if provider.billing == "free" else ""
        named = dict.fromkeys(VARIABLE.findall(" ".join(provider.headers.values())))
        holding = f" with the value of {', '.join(named)}" if named else ""
        headers = (
            f", and is sent the headers {', '.join(provider.headers)}{holding}" if provider.headers else ""
        )
        yield f"The provider {name} is at {provider.base_url or 'its usual address'}{key}{headers}{free}"
    for model, price in config.prices.items():
        rates = ", ".join(f"{name} ${rate}" for name, rate in price if rate is not None and name in _RATES)
        yield f"{model} counts at its own price a million tokens: {rates}"
    for name, server in config.mcp.items():
        given = [*server.env, *server.headers.values()]
        what = f"runs the command: {join(server.command)}" if server.command else f"is at {server.url}"
        yield f"The MCP server {name} {what}" + (f", and is given {', '.join(given)}" if given else "")
    for name, program in config.programs.items():
        said = [
            program.command and f"runs the command: {join(program.command)}",
            program.api_key_env and f"pays with the key in {program.api_key_env}",
            program.billing and f"counts as {program.billing}",
            program.env and f"is given {', '.join(program.env)}",
        ]
        if any(said):
            yield f"The program {name} {'; '.join(str(each) for each in said if each)}"
    tools = config.tools
    if tools.private_hosts:
        yield f"Models may open these private hosts: {', '.join(tools.private_hosts)}"
    if tools.chromium:
        yield f"The browser is the program {tools.chromium}"
    if search := [
        f"{name} = {value}" for name, value in tools if name.startswith("sear") and value is not None
    ]:
        yield f"Web search uses {', '.join(search)}"
    if config.ping:
        yield f"The scheduler pings {config.ping}"
