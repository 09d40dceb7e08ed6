"""A run's life cycle. Nothing else writes its phase, its wait, its owner or its status.

    queued ──start──▶ running ──end──▶ done
      ▲ ▲──put back────┘ │              ▲
      │                 wait            │
      └─wake, answer── waiting ───end───┘

Each move is one UPDATE that holds only if the run still has the phase and the owner that the caller saw.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, TypeAlias

from sqlalchemy import bindparam
from sqlalchemy.orm.attributes import instance_state, set_committed_value
from sqlmodel import Session, col, insert, update

from routines.core import clock
from routines.core.errors import TakenOver
from routines.core.notice import Notice
from routines.core.outcome import GOOD, PLANNED, Cause, Decision, Outcome, Phase, Status, Wait
from routines.store.runs import LIMITS_REVISION, RUNNING, WAITING
from routines.store.tables import RoutineRow, RunRow, new_id

Move: TypeAlias = Literal["start", "adopt", "mark", "put back", "wait", "wake", "change", "end"]

TRANSITIONS: dict[Move, dict[Phase, Phase]] = {
    "start": {"queued": "running"},
    "adopt": {"running": "running"},
    "mark": {"running": "running"},
    "put back": {"running": "queued"},
    "wait": {"queued": "waiting", "running": "waiting", "waiting": "waiting"},
    "wake": {"waiting": "queued"},
    "change": {"queued": "queued", "waiting": "waiting"},
    "end": {"queued": "done", "running": "done", "waiting": "done"},
}
ANSWERS = ("continue", "approve", "deny", "stop", "allow-more")
"""The actions that answer a pause, and are good only as long as it lasts."""

_ADD = insert(RunRow)
_AS_SEEN = update(RunRow).where(
    col(RunRow.id) == bindparam("run"),
    col(RunRow.phase) == bindparam("was"),
    col(RunRow.owner).is_not_distinct_from(bindparam("held_by")),
)
_START = _AS_SEEN.values(limits_seen=LIMITS_REVISION)
_NOT_WAITING = dict.fromkeys(("wake_at", "pause_id", "finished_at", "guard", "paused", "message", "actions"))


def _move(session: Session, run: RunRow, move: Move, **values: Any) -> None:
    if run.phase not in TRANSITIONS[move]:
        raise ValueError(f"Run {run.id} is {run.phase}, and can't {move}.")
    values = instance_state(run).info.pop("unsaved", {}) | values
    phase = values["phase"] = TRANSITIONS[move][run.phase]
    if phase in ("queued", "running"):
        values["status"] = phase
    if run.status == "needs-you" and run.finished_at and move != "change":  # that wait ends here
        values["waited"] = run.waited + max((clock.now() - run.finished_at).total_seconds(), 0)
    session.flush()
    seen = {"run": run.id, "was": run.phase, "held_by": run.owner}
    if not session.connection().execute(_START if move == "start" else _AS_SEEN, values | seen).rowcount:
        raise TakenOver
    _show(run, values)


def _show(run: RunRow, values: dict[str, Any]) -> None:
    for name, value in values.items():
        set_committed_value(run, name, value)


def with_next_move(run: RunRow, values: dict[str, Any]) -> None:
    """Change a run that is about to move, in that move's UPDATE."""
    instance_state(run).info["unsaved"] = values
    _show(run, values)


def queue(
    session: Session, row: RoutineRow, trigger: Cause, due_at: datetime | None = None, **more: Any
) -> RunRow:
    """Add a run of the routine to the queue."""
    run = RunRow(**new_run(row, trigger, due_at), **more)
    run.own = run.kind == "real"
    session.add(run)
    return run


def new_run(row: RoutineRow, trigger: Cause, due_at: datetime | None) -> dict[str, Any]:
    """Return what sets a new run of the routine apart from the table's defaults."""
    whose = {"id": new_id(), "routine": row.name, "queue": row.queue}
    return whose | {"trigger": trigger, "due_at": due_at, "created_at": clock.now()}


def queue_all(session: Session, new_runs: list[dict[str, Any]]) -> None:
    """Add runs to the queue in one statement, for a caller that has no more to do with them."""
    if new_runs:
        session.connection().execute(_ADD, new_runs)


def start(session: Session, run: RunRow, owner: str, **inputs: Any) -> None:
    now = clock.now()
    _move(session, run, "start", owner=owner, alive_at=now, started_at=run.started_at or now, **inputs)


def adopt(session: Session, run: RunRow, owner: str) -> None:
    """Take over a run whose process is gone."""
    _move(session, run, "adopt", owner=owner, alive_at=clock.now(), crashes=run.crashes + 1)


def heartbeat(session: Session, owners: Iterable[str]) -> None:
    session.exec(update(RunRow).where(RUNNING, col(RunRow.owner).in_(owners)).values(alive_at=clock.now()))


def ask_to_stop(session: Session, run: RunRow) -> None:
    """Mark a running run, so that its owner ends it."""
    _move(session, run, "mark", stop_asked=True)


def mark_late(session: Session, run: RunRow) -> None:
    """Make a catch-up of a running run whose window was slept through."""
    _move(session, run, "mark", trigger="catch-up")


def use_decision(session: Session, run: RunRow) -> None:
    _move(session, run, "mark", decision=None)


def put_back(session: Session, run: RunRow) -> None:
    """Queue a run again after a shutdown or a crash. Who asked for it, and their answer, still stand."""
    _move(session, run, "put back", owner=None)


def wait(session: Session, run: RunRow, outcome: Outcome) -> None:
    """Make the run wait. An answer that it has not acted on outlasts any wait but a new pause."""
    assert outcome.waits_for and outcome.notice
    pause_id, now = new_id(), clock.now()
    actions = [
        replace(action, pause=pause_id) if action.verb in ANSWERS else action
        for action in outcome.notice.actions
    ]
    _move(
        session,
        run,
        "wait",
        **_said(replace(outcome, notice=Notice(outcome.notice.text, tuple(actions)))),
        status=_waiting_status(outcome.waits_for, run),
        waits_for=outcome.waits_for,
        waiting_since=waiting_since(run, outcome.waits_for),
        wake_at=outcome.wake_at,
        pause_id=pause_id,
        decision=None if outcome.paused else run.decision,
        attended=False,
        owner=None,
        finished_at=None if outcome.waits_for in PLANNED else now,
    )


def waiting_since(run: RunRow, waits_for: Wait) -> datetime:
    """Return when this wait began: another try that meets the same obstacle doesn't start it anew."""
    return (run.waits_for == waits_for and run.waiting_since) or clock.now()


def _waiting_status(waits_for: Wait, run: RunRow) -> Status:
    if waits_for == "person" or (waits_for == "month" and run.has_work):
        return "needs-you"
    return "queued" if waits_for in PLANNED else "skipped"


def wake(session: Session, run: RunRow) -> None:
    """Queue a held run again. One that had got nowhere goes as a catch-up, dated now."""
    anew: dict[str, Any] = {}
    is_early = run.due_at and run.due_at > clock.now()
    if not (run.has_work or is_early or run.waits_for in PLANNED):
        anew = {"created_at": clock.now(), "started_at": None, "waited": 0}
        anew["trigger"] = "catch-up" if run.trigger == "schedule" else run.trigger
    _move(session, run, "wake", **_NOT_WAITING, **anew)


def answer(session: Session, run: RunRow, decision: Decision, *, attended: bool) -> None:
    """Queue a run with the person's answer."""
    decision = run.decision or decision  # an approval that a hold came between still stands
    _move(session, run, "wake", **_NOT_WAITING, decision=decision, attended=attended, waits_for=None)


def attend(session: Session, run: RunRow) -> None:
    """Mark a queued run as the one that a person is asking for."""
    _move(session, run, "change", attended=True)


def stand_in(session: Session, run: RunRow, due_at: datetime, trigger: Cause = "catch-up") -> None:
    """Let a run that has got nowhere do for a later due time too."""
    _move(session, run, "change", due_at=due_at, trigger=trigger)


def suspend(session: Session, run: RunRow) -> None:
    """Keep a held run from waking until `wake_soon`."""
    _move(session, run, "change", wake_at=None)


def wake_soon(session: Session, *where: Any, anew: bool = False) -> None:
    """Bring the wake-up of those runs forward to now. With `anew`, their wait counts from now too."""
    now = clock.now()
    timed = update(RunRow).where(WAITING, *where)
    session.exec(timed.values(wake_at=now, **({"waiting_since": now} if anew else {})))


def end(session: Session, run: RunRow, outcome: Outcome) -> None:
    """End the run. Of a good one's checkpoint, only the place of its work outlasts the transaction."""
    result, whole = outcome.result, run.state
    kept = {"workspace": whole["workspace"]} if whole and "workspace" in whole else None
    _move(
        session,
        run,
        "end",
        **_said(outcome),
        **ended(outcome.status, clock.now()),
        **({"state": kept} if outcome.status in GOOD else {}),
        answer=result.answer,
        data=result.data,
        notes=list(result.notes) or None,
    )
    _show(run, {"state": whole})


def ended(status: str, at: datetime) -> dict[str, Any]:
    """Return the state of a run that is over, which is also how a restore brings an unfinished one back."""
    nothing = dict.fromkeys(("owner", "waits_for", "waiting_since", "wake_at", "pause_id", "decision"))
    return nothing | {"phase": "done", "status": status, "finished_at": at, "stop_asked": False}


def _said(outcome: Outcome) -> dict[str, Any]:
    notice = outcome.notice
    return {
        "guard": outcome.guard,
        "paused": outcome.paused,
        "message": notice and notice.text,
        "actions": notice and notice.stored_actions(),
        "warnings": list(outcome.warnings) or None,
    }
