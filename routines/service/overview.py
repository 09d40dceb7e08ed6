"""How things stand: what needs the person, and each routine with its latest run."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from sqlmodel import Session, col, func, select

from routines.core.errors import InputError
from routines.core.outcome import UNDER_WAY
from routines.core.view import View
from routines.notify.channels import pairings
from routines.runs.record import waiting_part_way
from routines.scheduling.time_off import BY_ALL
from routines.service import spending
from routines.service.base import Service
from routines.service.follow_ups import BEFORE_A_QUESTION
from routines.service.queries import matching, view_routines
from routines.service.run_limits import Allowed, raised_limit
from routines.service.views import LogView, RoutineView, RunView, run_views
from routines.store.runs import HELD, OWN, checkpoint_of, routine_row
from routines.store.tables import RoutineRow, RunRow

EXCERPT = 400  # characters: two lines of a card, once the Markdown is taken out
LONGEST_SECRET = 2_000  # read beyond an excerpt, as a secret that is cut in two would not be found


class Waiting(View):
    """A run that needs its person, with what they can answer."""

    run: RunView
    title: str
    allowance: str | None
    """What approving it always would add to `allow`."""
    more: Allowed | None
    """The limit that it would go on under, if its run limit stopped it."""


class Card(View):
    routine: RoutineView
    excerpt: str | None
    """How its last result starts."""
    under_way: str | None
    """The id of its queued or running run."""


class Origin(View):
    """The stored routine that a run is of."""

    title: str
    timezone: str
    held: bool
    """The run waits, and goes again by itself."""

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)


class Attention(View):
    waiting: tuple[Waiting, ...]
    waiting_count: int
    failing: tuple[RoutineView, ...]
    failing_count: int
    drafts: tuple[RoutineView, ...]
    draft_count: int


class AllPaused(View):
    count: int
    until: datetime | None
    """When the first of them comes on by itself."""


def standing(service: Service) -> spending.Standing:
    with service.store.read() as session:
        return spending.standing(session)


def all_paused(service: Service) -> AllPaused:
    """Return how many routines `pause_all` is keeping off."""
    with service.store.read() as session:
        ends = session.exec(select(RoutineRow.resume_at).where(BY_ALL)).all()
    return AllPaused(count=len(ends), until=min(filter(None, ends), default=None))


def paired(service: Service) -> dict[str, Literal["waiting", "paired"]]:
    """Return how each two-way channel stands, by its name."""
    with service.store.read() as session:
        found = pairings(session, service.settings)
    return {name: "waiting" if each.waits_for_code else "paired" for name, each in found.items()}


def attention(service: Service, most: int) -> Attention:
    """Return the first few of each kind, and how many there are."""
    failing = (col(RoutineRow.failures) > 0, col(RoutineRow.state).in_(("active", "paused")))
    draft = (RoutineRow.state == "draft",)
    with service.store.read() as session:
        waiting_count = _count(session, RunRow, RunRow.status == "needs-you")
        failing_count = _count(session, RoutineRow, *failing)
        draft_count = _count(session, RoutineRow, *draft)
        return Attention(
            waiting=_waiting(service, session, most) if waiting_count else (),
            waiting_count=waiting_count,
            failing=tuple(_by_title(service, session, failing, most)[0] if failing_count else ()),
            failing_count=failing_count,
            drafts=tuple(_by_title(service, session, draft, most)[0] if draft_count else ()),
            draft_count=draft_count,
        )


def _count(session: Session, table: Any, *where: Any) -> int:
    return session.exec(select(func.count()).select_from(table).where(*where)).one()


def waiting_for(service: Service, *, routine: str | None = None, run: str | None = None) -> Waiting | None:
    with service.store.read() as session:
        which = RunRow.id == run if run else OWN & (RunRow.routine == routine)
        return next(iter(_waiting(service, session, 1, which)), None)


def part_way(service: Service, name: str) -> list[RunView]:
    """Return the routine's waiting runs that a new run would end."""
    with service.store.read() as session:
        return run_views(session, service.settings, waiting_part_way(session, name))


def _waiting(service: Service, session: Session, most: int, *where: Any) -> tuple[Waiting, ...]:
    found = select(RunRow).where(RunRow.status == "needs-you", *where)
    runs = session.exec(found.order_by(col(RunRow.created_at).desc()).limit(most)).all()
    waiting = []
    for run, view in zip(runs, run_views(session, service.settings, runs), strict=True):
        row = routine_row(session, run)
        allowance = checkpoint_of(run)["approval"]["allowance"] if view.approval else None
        waiting.append(
            Waiting(
                run=view,
                title=row.title if row else run.routine,
                allowance=": ".join(filter(None, allowance.values())) if allowance else None,
                more=_more(service, run),
            )
        )
    return tuple(waiting)


def _more(service: Service, run: RunRow) -> Allowed | None:
    with suppress(InputError):  # its routine has since been broken, or made free
        return raised_limit(service, run.id) if run.guard == "run" else None
    return None


def cards(
    service: Service, *, drafts: bool, search: str | None, limit: int, offset: int
) -> tuple[list[Card], int]:
    """Return a page of the drafts, or of the rest, and how many there are. A search looks at both."""
    where = matching("draft" if drafts else None, search) or [RoutineRow.state != "draft"]
    with service.store.read() as session:
        routines, count = _by_title(service, session, where, limit, offset)
        last = col(RunRow.id).in_([each.last_run.id for each in routines if each.last_run])
        starts = select(RunRow.id, func.substr(RunRow.answer, 1, EXCERPT + LONGEST_SECRET)).where(last)
        excerpts = {
            run: text and service.settings.redact(text)[:EXCERPT] for run, text in session.exec(starts)
        }
        going = select(RunRow.routine, RunRow.id).where(
            col(RunRow.routine).in_([each.name for each in routines]),
            col(RunRow.status).in_(UNDER_WAY),
            OWN,
        )
        under_way = dict(session.exec(going).all())
        return [
            Card(
                routine=each,
                excerpt=excerpts.get(each.last_run.id) if each.last_run else None,
                under_way=under_way.get(each.name),
            )
            for each in routines
        ], count


def search(service: Service, words: str, most: int) -> tuple[list[RoutineView], int]:
    with service.store.read() as session:
        return _by_title(service, session, matching(None, words), most)


def _by_title(
    service: Service, session: Session, where: Sequence[Any], limit: int, offset: int = 0
) -> tuple[list[RoutineView], int]:
    """Return a page of the routines that match, in the order of their titles, and how many match."""
    names = list(_titles(session, *where))
    shown = names[offset : offset + limit]
    views = view_routines(session, service.settings, col(RoutineRow.name).in_(shown))
    return sorted(views, key=lambda view: shown.index(view.name)), len(names)


def _titles(session: Session, *where: Any) -> dict[str, str]:
    found = session.exec(select(RoutineRow.name, RoutineRow.title).where(*where))
    return dict(sorted(found, key=lambda pair: (unicodedata.normalize("NFKD", pair[1]).casefold(), pair[0])))


def titles(service: Service, names: list[str] | None = None) -> dict[str, str]:
    """Return the titles of these routines, or of all, in their order."""
    with service.store.read() as session:
        return _titles(session, *([] if names is None else [col(RoutineRow.name).in_(names)]))


def origins(service: Service, runs: Sequence[RunView]) -> dict[str, Origin]:
    """Return each run's origin by its id. A trial has none, nor has the run of a routine that was removed."""
    found = select(RunRow.id, RoutineRow.title, RoutineRow.timezone, HELD).where(
        col(RunRow.id).in_([run.id for run in runs]),
        OWN | col(RunRow.parent).is_not(None),
        RunRow.routine == RoutineRow.name,
    )
    with service.store.read() as session:
        rows = session.exec(found)
        return {id: Origin(title=title, timezone=zone, held=bool(held)) for id, title, zone, held in rows}


def latest_result(service: Service, name: str) -> RunView | None:
    found = select(RunRow).where(RunRow.routine == name, RunRow.status == "succeeded", OWN)
    with service.store.read() as session:
        runs = session.exec(found.order_by(col(RunRow.created_at).desc()).limit(1)).all()
        return next((run for run in run_views(session, service.settings, runs) if run.output), None)


def children(service: Service, run: str, most: int) -> list[RunView]:
    """Return a run's latest follow-ups and replays."""
    with service.store.read() as session:
        since = select(RunRow.created_at).where(RunRow.id == run)  # so that an index narrows the search
        found = select(RunRow).where(RunRow.parent == run, RunRow.created_at >= session.exec(since).one())
        runs = session.exec(found.order_by(col(RunRow.created_at).desc()).limit(most)).all()
        return run_views(session, service.settings, runs)


def question_of(run: LogView) -> str | None:
    """Return what a follow-up asked."""
    texts = (step.text for step in reversed(run.steps) if step.kind == "user" and run.kind == "follow-up")
    return next((text.rpartition(BEFORE_A_QUESTION)[2] for text in texts if BEFORE_A_QUESTION in text), None)
