"""Small values that need no table of their own. Each is declared here, with its type."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Generic, Self, TypeVar

from sqlalchemy import ScalarSelect, bindparam
from sqlmodel import Session, col, delete, insert, select, update

from routines.core import clock
from routines.store.tables import FactRow

T = TypeVar("T")

_KEY = col(FactRow.key)
_GET = select(FactRow.value, FactRow.at).where(bindparam("name") == _KEY)
_CHANGE = update(FactRow).where(bindparam("name") == _KEY)
_FORGET = delete(FactRow).where(bindparam("name") == _KEY)
_ADD = insert(FactRow)
_UNDER = select(_KEY, col(FactRow.at)).where(bindparam("first") <= _KEY, bindparam("past") > _KEY)


def value_under(key: object) -> ScalarSelect[Any]:
    """Return a fact's value as a part of a larger query. `key` may be a parameter."""
    return select(FactRow.value).where(key == _KEY).scalar_subquery()


@dataclass(frozen=True)
class Fact(Generic[T]):
    """A key, or with a closing colon a family of keys, whose members `of` gives."""

    key: str
    backed_up: bool

    def of(self, *names: object) -> Self:
        return replace(self, key=self.key + ":".join(map(str, names)))

    def get(self, session: Session) -> T | None:
        value: T | None = session.connection().execute(_GET, {"name": self.key}).scalar()
        return value

    def written_at(self, session: Session) -> datetime | None:
        found = session.connection().execute(_GET, {"name": self.key}).first()
        return found[1] if found else None

    def members(self, session: Session) -> dict[str, datetime]:
        """Return when each of the family was written, by its name."""
        past = self.key[:-1] + ";"  # a range uses the index, where LIKE reads every fact
        rows = session.connection().execute(_UNDER, {"first": self.key, "past": past})
        return {key.removeprefix(self.key): at for key, at in rows}

    def put(self, session: Session, value: T) -> None:
        connection, values = session.connection(), {"value": value, "at": clock.now()}
        if not connection.execute(_CHANGE, values | {"name": self.key}).rowcount:
            connection.execute(_ADD, values | {"key": self.key})

    def forget(self, session: Session) -> None:
        session.connection().execute(_FORGET, {"name": self.key})

    def covers(self, key: str) -> bool:
        return key.startswith(self.key) if self.key.endswith(":") else key == self.key


ZONE = Fact[str]("ledger:zone", backed_up=True)
"""The zone in which the ledger's months begin."""
KEPT_PAUSED = Fact[str]("kept-paused", backed_up=True)
"""The month in which the person chose to leave routines paused."""
REACHED = Fact[int]("reached:", backed_up=True)
"""By month and routine: the highest limit that the person was told is reached."""
KEPT_BACK = Fact[dict[str, int]]("kept-back:", backed_up=True)
"""By month: what each routine's server errors may have cost."""
TOLD = Fact[bool]("told:", backed_up=True)
"""By subject: an alert that goes out only once has gone."""
IMPORTED = Fact[str]("imported:", backed_up=True)
"""By program and job: the routine that was made of it."""
FORMERLY = Fact[list[str]]("formerly:", backed_up=True)
"""By routine: the names that it had before."""
PAIRED = Fact[dict[str, Any]]("paired:", backed_up=False)
"""By channel: its `Pairing`."""
WAS_PAIRED = Fact[bool]("was-paired:", backed_up=True)
"""By channel, so that a restore can say which pairings it lacks."""
HEARD = Fact[dict[str, Any]]("heard:", backed_up=False)
"""By channel: its `Heard`."""
COPIES = Fact[int]("limit-copies", backed_up=False)
"""How many copies of the limits the homes have made."""
LIMIT_SET = Fact[float]("limit-set:", backed_up=False)
"""By limit: when a person last set it, in Unix time."""
SCHEDULER_ON = Fact[str]("scheduler-on:", backed_up=False)
"""By machine: a hash of the address at which its scheduler last found this database."""
OBJECT_IDS = Fact[str]("object-ids", backed_up=False)
"""What PostgreSQL called this database and its table of facts when a scheduler last looked."""
MOVED_FROM = Fact[str]("moved-from", backed_up=False)
"""The mark of the PostgreSQL ledger whose backup was last restored here."""
MOVE_WAIT = Fact[dict[str, Any]]("move-wait", backed_up=False)
"""After a move: the machines that routines wait for, and how those go on."""

# Only the time of these counts.
CREATED = Fact[None]("created", backed_up=False)
RESTORED = Fact[None]("restored", backed_up=False)
SCHEDULER_SEEN = Fact[None]("scheduler-seen", backed_up=False)
OUTDATED_SCHEDULER_SEEN = Fact[None]("scheduler:alive", backed_up=False)
"""Written by a `serve` of release 0.1 that is still running after an upgrade, and can do nothing else."""
WORKER_SEEN = Fact[None]("worker-seen:", backed_up=False)
PRUNED = Fact[None]("pruned:", backed_up=False)
FORECASTS_REFRESHED = Fact[None]("forecasts-refreshed", backed_up=False)
WRITE_CHECKED = Fact[None]("write-checked", backed_up=False)

_DECLARED: list[Fact[Any]] = [value for value in list(globals().values()) if isinstance(value, Fact)]


def is_backed_up(key: str) -> bool:
    return any(fact.backed_up and fact.covers(key) for fact in _DECLARED)


def first_time(session: Session, subject: str) -> bool:
    """Return true once for each subject, whatever the number of processes."""
    if first := not TOLD.of(subject).get(session):
        TOLD.of(subject).put(session, True)
    return first
