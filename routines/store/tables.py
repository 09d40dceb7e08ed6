"""Every table. A change here needs a migration."""

import secrets
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import (
    JSON,
    BigInteger,
    Connection,
    DateTime,
    Dialect,
    Index,
    MetaData,
    String,
    TypeDecorator,
    event,
    text,
)
from sqlmodel import Field, SQLModel

from routines.core import clock
from routines.core.money import Money
from routines.core.outcome import Cause, Decision, Guard, Pause, Phase, RunKind, State, Status, Wait
from routines.core.usage import Billing, PricedBy, Tier


class Time(TypeDecorator[datetime]):
    """UTC in, UTC out: SQLite drops the zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Words(TypeDecorator[str]):
    """Text from outside. PostgreSQL refuses a NUL, and neither database takes half a surrogate pair."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "").encode(errors="replace").decode()


def new_id() -> str:
    """Return a random id, so that two stores merge without a clash. A letter leads, so it stays text."""
    return secrets.choice("abcdf") + secrets.token_hex(6)[1:]


def _column(kind: Any, default: Any = None, **options: Any) -> Any:
    return Field(default=default, sa_type=kind, **options)


def _json() -> Any:
    return _column(JSON(none_as_null=True), nullable=True)


class Row(SQLModel):
    metadata = MetaData()  # our own, so that a program which embeds us keeps its tables apart
    model_config = {"defer_build": True}


class RoutineRow(Row, table=True):
    __tablename__ = "routine"

    name: str = Field(primary_key=True)
    text: str = _column(Words, ...)
    state: State = _column(String, "active")
    created_at: datetime = _column(Time, ...)

    # Fixed when it was added.
    folder: str
    file: str | None = None
    file_text: str | None = _column(Words)
    """The file as it was last added, against which later changes on either side are merged."""
    file_mark: str | None = None
    """The mark of that text. Where release 0.1 added the file and it was edited since, only this is known."""
    timezone: str
    model: str | None = None
    anchor: datetime = _column(Time, ...)
    """Where an interval or "in 20 minutes" counts from."""
    hook_secret: str | None = Field(default=None, index=True)

    next_run: datetime | None = _column(Time, index=True)
    next_look: datetime | None = _column(Time, index=True)
    """When its trigger is next polled."""
    last_good_at: datetime | None = _column(Time)
    last_run: str | None = None
    setback_at: datetime | None = _column(Time)
    """When its last run left its events undone. They get a rest before the next try."""
    failures: int = 0
    costly_failures: int = 0
    told: Literal["waiting", "failed"] | None = _column(String)
    """What the person has heard of its present trouble."""
    missing_sources: list[str] | None = _json()
    """The optional sources that its last run went without, which the person has heard of."""
    look_failure: dict[str, Any] | None = _json()
    """Since when its trigger can't be read, why, and whether the person knows."""
    conditions_asked: list[str] | None = _json()
    """When its `only_if` in words was asked in the last hour."""
    token_limit: int | None = _column(BigInteger)
    """As `allow-more` set it."""
    was_on: bool = False
    """An agent made a draft of it, and may not delete it."""

    # Time off.
    paused_by: Literal["all", "sync", "file", "restore"] | None = _column(String)
    """What turned it off. `pause --all`, `sync` and `enabled: false` may turn it on again."""
    resume_at: datetime | None = _column(Time, index=True)
    """When its pause ends by itself."""
    own_resume_at: datetime | None = _column(Time)
    """The end of a pause that it already had when all were paused."""
    ends_at: datetime | None = _column(Time, index=True)
    """The first moment past its `until`."""
    day_off_until: datetime | None = _column(Time)
    """The end of the `not_on` day that its events are waiting out."""

    # Derived from the text and the runs, so that a list needs neither the parser nor the prices.
    title: str = _column(Words, "")
    summary: str | None = _column(Words)
    schedule_text: str = _column(Words, "")
    trigger: str | None = Field(default=None, index=True)
    """The kind of its `when`; for another routine, `routine:NAME`."""
    billing: Billing | None = _column(String)
    """As it was last asked."""
    queue: str | None = None
    run_on_full_plan: bool = False
    runs_a_month: float = 0.0
    early_by: int | None = Field(default=None, index=True)
    """Seconds before `next_run` at which that run starts."""
    cost_line: str | None = None
    run_cost: Money | None = _column(BigInteger)
    """What a run usually costs."""
    monthly_cost: Money | None = _column(BigInteger)
    run_limit: Money | None = _column(BigInteger)
    needs: str | None = Field(default=None, exclude=True)
    """As `needs.py` keeps them. They quote its commands, so a backup leaves them out."""


class ClaimRow(Row, table=True):
    """A due time that has been dealt with. Its key is what makes it run once."""

    __tablename__ = "claim"

    routine: str = Field(primary_key=True)
    due_at: datetime = _column(Time, ..., primary_key=True)
    since: datetime = _column(Time, ...)
    """The first due time that it stands for: a catch-up also stands for those that were slept through."""
    run_id: str
    """The current attempt, or the record that says why there is none."""


class RunRow(Row, table=True):
    __tablename__ = "run"
    __table_args__ = (
        Index("ix_run_routine", "routine", "created_at"),
        Index("ix_run_status", "status", "created_at"),
        Index("ix_run_routine_status", "routine", "status", "created_at"),
        Index("ix_run_phase", "phase", "created_at"),
        Index("ix_run_phase_routine", "phase", "routine"),
    )

    id: str = Field(default_factory=new_id, primary_key=True)
    routine: str
    kind: RunKind = _column(String, "real")
    parent: str | None = None
    """The run that it replays or follows up."""
    own: bool = True
    """It is a run of the stored routine of that name: a real one, whose routine was never removed."""
    trigger: Cause = _column(String, ...)
    queue: str | None = None
    asked_model: str | None = None
    """The model that a person chose for this run alone."""
    takes_over: bool = True
    """Once it has got somewhere, it ends its routine's runs that wait part-way."""
    changed_at: datetime | None = _column(
        Time, index=True, sa_column_kwargs={"default": clock.now, "onupdate": clock.now}
    )
    """Set by every write, so that event streams find what any process changed."""

    # Its place in the life cycle. Only `runs/lifecycle.py` writes these.
    phase: Phase = _column(String, "queued")
    status: Status = _column(String, "queued")
    """As it is shown. It follows from the phase and the wait, or is the run's ending."""
    waits_for: Wait | None = _column(String)
    """What it waits for or, while it tries again, last waited for."""
    waiting_since: datetime | None = _column(Time)
    wake_at: datetime | None = _column(Time)
    limits_seen: int = 0
    """The limits' revision when its attempt began. A wait for a limit ends when they change."""
    pause_id: str | None = None
    """New for each wait, so that an answer can name the one that it was given to."""
    guard: Guard | None = _column(String)
    paused: Pause | None = _column(String)
    decision: Decision | None = _column(String)
    """The person's answer, until the run has acted on it."""
    attended: bool = False
    """A person asked for it, so guards 2 and 3 don't hold it."""
    owner: str | None = None
    """The attempt that may write: `host pid nonce`."""
    alive_at: datetime | None = _column(Time)
    stop_asked: bool = False
    crashes: int = 0
    created_at: datetime = _column(Time, ..., index=True)
    due_at: datetime | None = _column(Time)
    started_at: datetime | None = _column(Time)
    finished_at: datetime | None = _column(Time)
    waited: float = 0.0
    """Seconds between its start and its end in which it waited for its person."""

    # What it was given, and how far it has got. Its readings and events are in `input`.
    definition: dict[str, Any] | None = _json()
    """Its routine's text, folder, zone and model when it began."""
    private: bool = False
    """It has been given private text, so its result is private too."""
    state: dict[str, Any] | None = _json()
    """Its `Checkpoint`."""
    worked: bool = False
    """The model has answered, so there is paid work to keep."""
    acted: bool = False
    wasted: bool = False
    """It has been counted among its routine's costly failures."""

    # What came of it.
    answer: str | None = _column(Words)
    data: Any = _json()
    notes: list[str] | None = _json()
    notebook: str | None = _column(Words)
    """Its routine's notebook as it left it, if it wrote one."""
    warnings: list[str] | None = _json()
    message: str | None = _column(Words)
    actions: list[dict[str, str]] | None = _json()

    # The running total of its cost.
    model: str | None = None
    billing: Billing = _column(String, "free")
    priced_by: PricedBy | None = _column(String)
    unpriced: bool = False
    cost: Money = _column(BigInteger, 0)
    notional: Money = _column(BigInteger, 0)
    """What guard 1 measures: the cost, or on a plan what it would have been."""
    cache_saved: Money = _column(BigInteger, 0)
    tier: Tier = _column(String, "standard")
    tier_saved: Money = _column(BigInteger, 0)
    plan_percent: float | None = None
    requests: int = 0
    input_tokens: int = _column(BigInteger, 0)
    cached_input_tokens: int = _column(BigInteger, 0)
    cache_write_tokens: int = _column(BigInteger, 0)
    output_tokens: int = _column(BigInteger, 0)
    run_limit: Money | None = _column(BigInteger)
    token_limit: int | None = _column(BigInteger)

    @property
    def has_work(self) -> bool:
        return self.worked or self.acted


class InputRow(Row, table=True):
    """An event that a run took, what it was shown of a source, or what a command printed for it."""

    __tablename__ = "input"
    __table_args__ = (Index("ix_input_owed", "routine", "owed"),)

    run_id: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    routine: str
    kind: Literal["event", "reading", "output"] = _column(String, ...)
    key: str
    at: datetime = _column(Time, ..., index=True)
    data: dict[str, Any] | None = _json()
    """Null for a command that has been started and has not ended."""
    owed: int = 0
    """For a command's output that no result has covered yet: how many more runs may be given it."""


class StepRow(Row, table=True):
    """One line of a run's log. The transcript is these, replayed."""

    __tablename__ = "step"

    run_id: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    at: datetime = _column(Time, ..., index=True)
    kind: str
    """`message`, `rewrite` or `note`."""
    data: dict[str, Any] = _column(JSON, ...)
    cost: Money | None = _column(BigInteger)


ESTIMATED = text("priced_by = 'estimate'")
_ESTIMATES = Index("ix_ledger_estimate", "month", sqlite_where=ESTIMATED)


@event.listens_for(_ESTIMATES, "before_create")
def _make_partial(index: Index, connection: Connection, **_: Any) -> None:
    """Give PostgreSQL the index's condition. As an argument above, it would load that dialect: 2 MiB."""
    if connection.dialect.name == "postgresql":
        index.dialect_kwargs["postgresql_where"] = ESTIMATED


class LedgerRow(Row, table=True):
    """Money spent. Rows are only appended: a correction is a second row for the same request."""

    __tablename__ = "ledger"
    __table_args__ = (
        Index("ix_ledger_month", "month", "at"),
        Index("ix_ledger_routine", "month", "routine", "amount"),
        _ESTIMATES,
    )

    request: str = Field(primary_key=True)
    """The reservation's id."""
    final: bool = Field(primary_key=True)
    """False for an estimate, which one final row may correct by the difference."""
    at: datetime = _column(Time, ...)
    month: str
    routine: str
    run_id: str | None = None
    model: str
    amount: Money = _column(BigInteger, ...)
    priced_by: PricedBy = _column(String, ...)


class TotalRow(Row, table=True):
    """The ledger's running sums, so that neither the gate nor a chart reads history."""

    __tablename__ = "total"

    period: str = Field(primary_key=True)
    """A month (`2027-01`) or a day (`2027-01-02`), in the ledger's zone."""
    routine: str = Field(primary_key=True)
    """Empty for all routines together."""
    spent: Money = _column(BigInteger, 0)


class ReservationRow(Row, table=True):
    """A request that is out, or, with `waiting`, a place in the line for room."""

    __tablename__ = "reservation"

    id: str = Field(primary_key=True)
    month: str
    routine: str
    run_id: str | None = None
    model: str
    amount: Money = _column(BigInteger, ...)
    max_output: int
    fee: Money | None = _column(BigInteger)
    """For a call with a flat price."""
    waiting: bool = False
    batch: bool = False
    """It is for a batch, so it outlasts the process that made it."""
    created_at: datetime = _column(Time, ...)
    deadline: datetime = _column(Time, ...)


class BatchRow(Row, table=True):
    """One request in a provider's batch, from before it is sent until nothing of it is left there."""

    __tablename__ = "batch"

    id: str = Field(primary_key=True)
    """Its reservation's id, which is also the request's name at the provider."""
    month: str
    routine: str
    run_id: str = Field(index=True)
    model: str
    created_at: datetime = _column(Time, ...)
    account: str
    """A mark of the address and key that made it. Only they can tell that it isn't there."""
    remote_id: str | None = None
    """Null until the provider has confirmed it."""
    stage: Literal["out", "counted", "deleted"] = _column(String, "out")
    cancel_at: datetime = _column(Time, ...)
    next_at: datetime = _column(Time, ..., index=True)
    """When the provider is next asked about it."""
    reply: dict[str, Any] | None = _json()
    """The model's reply, kept until its run is over."""
    cost: Money = _column(BigInteger, 0)


class LimitRow(Row, table=True):
    """A limit that the person has set. Without a row, the default holds."""

    __tablename__ = "spending_limit"

    name: Literal["month", "plan-room"] = _column(String, ..., primary_key=True)
    value: int | None = _column(BigInteger)
    """Money, or a percentage. Null lifts the limit."""
    revision: int = 0


class ProviderRow(Row, table=True):
    """What is known of a provider or a program."""

    __tablename__ = "provider"

    name: str = Field(primary_key=True)
    lost: int = 0
    """Requests in a row whose fate is unknown."""
    lost_at: datetime | None = _column(Time)
    failed_rounds: int = 0
    """Rounds of tries in a row that ended in a server error, which may have been billed."""
    failed_at: datetime | None = _column(Time)
    plan: dict[str, Any] | None = _json()
    """The last reading of its plan's windows."""


class ChannelRow(Row, table=True):
    """A channel. Its URL is a secret, and is in `.env`."""

    __tablename__ = "channel"

    name: str = Field(primary_key=True)
    service: str
    test_error: str | None = _column(Words)
    """Why its last test failed, until a message gets through."""


class LeaseRow(Row, table=True):
    __tablename__ = "lease"

    name: str = Field(primary_key=True)
    owner: str
    alive_at: datetime = _column(Time, ...)


class FactRow(Row, table=True):
    """A value under one of the keys that `facts.py` declares."""

    __tablename__ = "fact"

    key: str = _column(String().with_variant(String(collation="C"), "postgresql"), ..., primary_key=True)
    """Sorted by its bytes on both databases, so that keys with one prefix are one range."""
    value: Any = _column(JSON)
    at: datetime = _column(Time, ...)


class CursorRow(Row, table=True):
    """How far a routine has read a source, and what else it remembers between runs."""

    __tablename__ = "cursor"

    routine: str = Field(primary_key=True)
    key: str = Field(primary_key=True)
    value: Any = _column(JSON)
    at: datetime = _column(Time, ...)


class EventRow(Row, table=True):
    """Something that a trigger saw. It is done only when its run is."""

    __tablename__ = "event"
    __table_args__ = (Index("ix_event_state", "state", "routine", "at"),)

    routine: str = Field(primary_key=True)
    key: str = Field(primary_key=True)
    at: datetime = _column(Time, ...)
    text: str = _column(Words, ...)
    private: bool = False
    """It is another routine's private result."""
    state: str = "waiting"
    """`waiting`, `done`, `set-aside` or, after time off, `passed-over`."""
    run_id: str | None = Field(default=None, index=True)
    failures: int = 0


class OutboxRow(Row, table=True):
    """One message for one channel, or one result for one target of `deliver`."""

    __tablename__ = "outbox"
    __table_args__ = (
        Index("ix_outbox_due", "next_at", sqlite_where=text("next_at IS NOT NULL")),
        Index("ix_outbox_state", "state", "created_at"),
    )

    id: str = Field(default_factory=new_id, primary_key=True)
    run_id: str | None = Field(default=None, index=True)
    channel: str
    title: str = _column(Words, ...)
    body: str = _column(Words, ...)
    actions: list[dict[str, str]] | None = _json()
    subject: str | None = None
    """What it is news of, where later news can make it untrue before it has gone."""
    urgent: bool = False
    """It goes in quiet hours too."""
    quiet_until: datetime | None = _column(Time)
    """The end of the quiet hours that last held it."""
    state: str = "pending"
    """`pending`, `sent`, `failed` or, for a target that is no longer wanted, `dropped`."""
    parcel: dict[str, Any] | None = _json()
    """Set only for a target."""
    created_at: datetime = _column(Time, ...)
    next_at: datetime | None = _column(Time)
    attempts: int = 0
    parts_sent: int = 0
    unanswered: int = 0
    """Tries whose answer was lost, so that the service may have the message."""
    reply_to: str | None = None
    """The Telegram message that it answers, as `bot:chat:message`."""
    posted: str | None = None
    """The Telegram messages that it became, each written that way, with a space on both sides."""
    pressed: dict[str, str] | None = _json()
    """What each button that has been used did, by its verb."""
    last_error: str | None = _column(Words)
