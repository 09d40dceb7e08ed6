"""Messages are saved with whatever caused them, and sent afterwards, so a fault in sending loses nothing."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Literal, TypeAlias

from sqlmodel import Session, col, delete, func, insert, select, update

from routines.core import clock
from routines.core.notice import Action, Notice
from routines.core.settings import Settings
from routines.notify.channels import by_variable, variable
from routines.store import facts
from routines.store.database import IN_A_QUERY
from routines.store.tables import OutboxRow

Delivery: TypeAlias = Literal["pending", "sent", "failed"]

MAX_BODY = 100_000  # characters: already 25 pushes on ntfy, and a command may print megabytes
MAX_TITLE = 200
_WORST_LAST: tuple[Delivery, ...] = ("sent", "pending", "failed")
_ADD = insert(OutboxRow)
_LATEST = select(func.max(OutboxRow.created_at)).where(OutboxRow.state == "pending")


def enqueue(
    session: Session,
    settings: Settings,
    title: str,
    notice: Notice,
    *,
    run_id: str | None = None,
    subject: str | None = None,
    channels: Sequence[str] | None = None,
    urgent: bool = False,
) -> None:
    """Queue one message for each channel. An urgent one goes in quiet hours too.

    One for a channel that doesn't exist waits for it. It isn't sent elsewhere, as it may be private.
    """
    known = by_variable(session, settings)
    wanted = known if channels is None else {variable(name): name.lower() for name in channels}
    if not wanted:
        return
    title, body = tidy(settings, title, notice.text)
    actions = Notice("", notice.actions).through(settings.redact).stored_actions()
    message = {"run_id": run_id, "subject": subject, "title": title, "body": body, "actions": actions}
    for key, name in wanted.items():
        name, at = known.get(key, name), clock.now()
        own = {"channel": name, "created_at": _place(session, at), "next_at": at, "urgent": urgent}
        session.connection().execute(_ADD, message | own)
        if key not in known:
            text = f'Messages for "{name}" are kept for a week, and go when it is added.'
            missing = Notice(text, (Action("Add it", "notify add", f"{name} URL"),))
            tell_once(session, settings, trouble_key(name), f'There is no channel named "{name}"', missing)


def withdraw(session: Session, subject: str) -> bool:
    """Drop the unsent news of a subject, which has stopped being true. Say whether none of it had gone."""
    about = col(OutboxRow.subject) == subject
    unsent = (col(OutboxRow.state) == "pending", col(OutboxRow.parts_sent) + OutboxRow.unanswered == 0)
    dropped = session.exec(delete(OutboxRow).where(about, *unsent)).rowcount
    return not session.exec(update(OutboxRow).where(about).values(subject=None)).rowcount and bool(dropped)


def _place(session: Session, at: datetime) -> datetime:
    """Return a time after that of every waiting message, as they go in its order, whatever the clock does."""
    last = session.connection().execute(_LATEST).scalar()
    return max(at, last + timedelta(microseconds=1)) if last else at


def tidy(settings: Settings, title: str, body: str) -> tuple[str, str]:
    """Hide a message's secrets and cut it to the limits, in that order, so that no half of one is left."""
    title, body = " ".join(settings.redact(title).split())[:MAX_TITLE], settings.redact(body)
    if len(body) > MAX_BODY:
        body = f"{body[:MAX_BODY]}\n\n[Cut at {MAX_BODY:,} characters. The rest is in `routines history`.]"
    return title, body if body.strip() else title or "(empty)"


def trouble_key(channel: str) -> str:
    return f"channel-trouble:{variable(channel)}"


def tell_once(
    session: Session,
    settings: Settings,
    key: str,
    title: str,
    notice: Notice,
    *,
    subject: str | None = None,
    channels: Sequence[str] | None = None,
) -> None:
    """Queue a message unless one with that key has been queued before."""
    if facts.first_time(session, key):
        enqueue(session, settings, title, notice, subject=subject, channels=channels)


def delivery_states(session: Session, run_ids: Iterable[str]) -> dict[str, Delivery]:
    """Return the worst state among each run's messages. A run that had none is left out."""
    found: set[tuple[str | None, str]] = set()
    ids = iter(run_ids)
    while some := list(islice(ids, IN_A_QUERY)):
        query = select(OutboxRow.run_id, OutboxRow.state).where(col(OutboxRow.run_id).in_(some))
        found.update((run_id, state) for run_id, state in session.exec(query))
    return {run_id: worst for worst in _WORST_LAST for run_id, state in found if run_id and state == worst}
