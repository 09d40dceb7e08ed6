"""When one run must send a tiny request to a failing provider before a full one."""

from dataclasses import dataclass, field
from datetime import timedelta

from sqlmodel import Session

from routines.core import clock
from routines.core.notice import Notice
from routines.core.outcome import Halt
from routines.spend import lost_requests
from routines.store.database import Store


@dataclass(frozen=True, eq=False)
class Probes:
    store: Store
    routine: str
    answered: set[str] = field(default_factory=set)
    """The models that have answered a probe, and have had no full request since."""
    erring: set[str] = field(default_factory=set)
    """The models that have given the run a server error, and no answer since."""

    def is_failing(self, session: Session, model: str, *, attended: bool) -> bool:
        """Say whether the model's provider has been failing. Raises `Halt` until it may be tried again.

        A person who asks gets one try at once.
        """
        due = None if attended and model not in self.erring else lost_requests.next_probe(session, model)
        if due and due > clock.now():
            raise lost_requests.provider_held(model, self.routine, due)
        return due is not None

    def is_needed(self, model: str, *, attended: bool) -> bool:
        """Say whether a probe has to go first. Raises `Halt` while not even that may."""
        with self.store.read() as session:
            return self.is_failing(session, model, attended=attended) and model not in self.answered

    def hold(self, model: str, said: Notice, wait: float | None) -> Halt:
        """Return the hold after a failed probe. With no time of its own, it ends by the usual backoff."""
        now = clock.now()
        with self.store.read() as session:
            due = max(lost_requests.next_probe(session, model) or now, now + timedelta(seconds=wait or 0))
        return lost_requests.provider_held(model, self.routine, due if due > clock.now() else None, said)

    def failed_round(self, model: str) -> None:
        """Record that a round of tries got no answer, and a server error that may have been billed."""
        with self.store.write() as session:
            lost_requests.failed_round(session, model)
