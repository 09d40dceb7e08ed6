"""One process's attempt at a run. Every write first checks that it is still the run's owner."""

import contextlib
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

from sqlalchemy import bindparam
from sqlmodel import Session, col, insert, select, update

from routines.core import checkpoint, clock
from routines.core.checkpoint import Checkpoint
from routines.core.errors import TakenOver
from routines.core.money import Money
from routines.core.notice import Notice
from routines.core.outcome import STOPPED, Decision, Halt, stopped
from routines.core.settings import Settings
from routines.core.transcript import Message
from routines.definition.routine import Routine
from routines.notify.outbox import enqueue
from routines.runs import affinity, inputs, lifecycle, notices, steps
from routines.store import leases
from routines.store.database import Store, after_commit
from routines.store.runs import checkpoint_of, routine_row, run_and_routine
from routines.store.tables import RunRow, StepRow

_OURS = (col(RunRow.id) == bindparam("run"), col(RunRow.owner) == bindparam("attempt"))
_STOP_ASKED = select(RunRow.stop_asked).where(*_OURS)
_CHANGE = update(RunRow).where(*_OURS)
_CHANGE_UNLESS_STOPPED = _CHANGE.where(~col(RunRow.stop_asked))
_ADD_STEP = insert(StepRow)
_OUTLASTS_A_FRESH_START = ("version", "workspace", "said_yes")


@dataclass(frozen=True, slots=True)
class Spectator:
    """A person who watches a run as it goes."""

    on_step: Callable[[StepRow], None] | None = None
    go_on: Callable[[str], Awaitable[bool]] | None = None
    """Set on a terminal, where they can be asked."""


class Attempt:
    """The `Journal` of a run. Make it in a write transaction: that starts the run, or picks it up."""

    def __init__(self, session: Session, store: Store, settings: Settings, run: RunRow) -> None:
        self.store, self.settings, self.run, self.run_id = store, settings, run, run.id
        self.row = routine_row(session, run)
        """The stored routine, which a trial doesn't have."""
        tried = bool(run.started_at or run.waits_for)
        earlier = steps.steps_of(session, run.id) if tried or run.parent else []
        self.messages = steps.replay(earlier)
        self.checkpoint: Checkpoint = {**checkpoint_of(run), "version": checkpoint.VERSION}
        # A follow-up begins with answers that are not its own work.
        if not run.parent and any(message.role == "assistant" for message in self.messages):
            run.worked = True
        begins = not tried or (run.kind in ("real", "trial") and inputs.is_stale(run, self.row))
        if tried and begins:
            inputs.forget(session, run)
            steps.forget(session, earlier)
            self.messages, self.checkpoint = [], self.lasting_checkpoint()
        self.worked, self.private, self.unpriced = run.worked, run.private, run.unpriced
        self.spectator = Spectator()
        self.only_reading = False
        """It is reading sources that can be read again, so a shutdown needn't wait for it."""
        self.recorded = False
        """It is past being stopped: its outcome is known, and is being saved."""
        self.on_message: Callable[[], None] = lambda: None
        self._decision = run.decision
        self._unsaved: list[dict[str, Any]] = []
        self._changes: dict[str, Any] = {}
        self._steps: list[dict[str, Any]] = []
        self._number = earlier[-1].number if earlier else 0
        self.owner = leases.new_owner()
        if self.row and run.waits_for:
            notices.take_back_waiting(session, self.row)
        begun = {"definition": inputs.definition_of(self.row)} if self.row and begins else {}
        lifecycle.start(session, run, self.owner, **begun)

    def lasting_checkpoint(self) -> Checkpoint:
        """Return what stays of the checkpoint when the run starts afresh."""
        kept = {key: value for key, value in self.checkpoint.items() if key in _OUTLASTS_A_FRESH_START}
        return cast(Checkpoint, kept)

    @property
    def routine(self) -> Routine:
        if self.row is None and self.run.kind == "real":
            raise Halt(stopped("Its routine was removed."))
        return inputs.routine_for(self.run, self.row)

    def fence(self, session: Session) -> None:
        """Raise unless the run may go on, and save the steps that it has kept. Money is reserved next."""
        key, execute = {"run": self.run_id, "attempt": self.owner}, session.connection().execute
        if self._steps and execute(_CHANGE_UNLESS_STOPPED, key | self._values()).rowcount:
            self._save_the_rest(session)
            return
        stop_asked = execute(_STOP_ASKED, key).scalar()
        if stop_asked is None:
            raise TakenOver
        if stop_asked:
            raise Halt(STOPPED)

    @contextlib.contextmanager
    def write(self, **changes: Any) -> Iterator[Session]:
        """Open a transaction that saves the checkpoint, with any other changes to the run."""
        changes |= self._tie()
        with self.store.write() as session:
            self._change(session, changes)
            yield session

    @contextlib.contextmanager
    def last_write(self) -> Iterator[tuple[Session, RunRow]]:
        """Open the transaction in which the run is given up. That move saves the checkpoint."""
        tie = self._tie()
        with self.store.write() as session:
            if not (found := run_and_routine(session, self.run_id, self.owner)):
                raise TakenOver
            run, _routine = found  # held, so that the session keeps it
            lifecycle.with_next_move(run, self._values() | tie)
            self._save_the_rest(session)
            yield session, run

    def _values(self) -> dict[str, Any]:
        own = {"state": self.checkpoint, "worked": self.worked, "private": self.private}
        return {"alive_at": clock.now()} | own | self._changes

    def _change(self, session: Session, changes: dict[str, Any]) -> None:
        values = {"run": self.run_id, "attempt": self.owner} | self._values() | changes
        if not session.connection().execute(_CHANGE, values).rowcount:
            raise TakenOver
        self._save_the_rest(session)

    def _save_the_rest(self, session: Session) -> None:
        if self.run.decision and not self._decision:
            lifecycle.use_decision(session, session.get_one(RunRow, self.run_id))
        if self._unsaved:
            inputs.add(session, self.run, self._unsaved)
        if self._steps:
            session.connection().execute(_ADD_STEP, self._steps)
        after_commit(session, self._saved)

    def _saved(self) -> None:
        saved, self._steps, self._unsaved, self._changes = self._steps, [], [], {}
        if self.spectator.on_step:
            for step in saved:
                self.spectator.on_step(StepRow(**step))

    def _tie(self) -> dict[str, Any]:
        """Return the change that keeps a run on this machine, from the first step that relies on its disk."""
        tied = self.store.url and affinity.has_files(self.settings, self.run_id, self.checkpoint)
        return {"queue": affinity.own_queue(self.store, self.settings)} if tied else {}

    def save(self, **changes: Any) -> None:
        with self.write(**changes):
            pass

    def keep(self, **changes: Any) -> None:
        """Have changes to the run saved with the next write."""
        self._changes |= changes

    def keep_input(self, kind: str, key: str, text: str) -> None:
        """Have an event or a reading saved with the next write."""
        self._unsaved.append({"kind": kind, "key": key, "data": {"text": self.settings.redact(text)}})

    def take_decision(self) -> Decision | None:
        decision, self._decision = self._decision, None
        return decision

    def append(self, message: Message, cost: Money | None = None) -> None:
        message = steps.without_secrets(message, self.settings)
        self.worked |= message.role == "assistant"
        self._step("message", steps.to_json(message), cost)
        self.messages.append(message)

    def keep_prompt(self, text: str) -> None:
        """Have the first message saved with the next write, which at the latest reserves its request."""
        message = Message("user", self.settings.redact(text))
        self._keep_step("message", steps.to_json(message))
        self.messages.append(message)

    def rewrite(self, messages: list[Message], why: str) -> None:
        hide = self.settings.redact  # a summary is the model's text in a user's turn
        messages = [replace(each, text=hide(each.text)) for each in messages]
        self._step("rewrite", {"text": why, "messages": [steps.to_json(message) for message in messages]})
        self.messages[:] = messages

    def note(self, text: str, cost: Money | None = None) -> None:
        self._step("note", {"text": self.settings.redact(text)}, cost)

    def _keep_step(self, kind: str, data: dict[str, Any], cost: Money | None = None) -> None:
        self.keep(**self._tie())
        self._number += 1
        step = {"run_id": self.run_id, "number": self._number, "at": clock.now()}
        self._steps.append(step | {"kind": kind, "data": data, "cost": cost})

    def _step(self, kind: str, data: dict[str, Any], cost: Money | None = None) -> None:
        self._keep_step(kind, data, cost)
        self.store.write_surely(lambda session: self._change(session, {}))

    def acting(self) -> None:
        self.save(acted=True)

    def tell(self, text: str) -> None:
        if self.run.kind in ("trial", "replay"):
            self.note(f"A {self.run.kind} sends nothing. The message was: {text}")
            return
        routine = self.routine
        with self.write(acted=True) as session:
            enqueue(
                session,
                self.settings,
                routine.title,
                Notice(text),
                run_id=self.run_id,
                channels=routine.notify,
                urgent=routine.urgent or self.run.attended,
            )
        self.on_message()
