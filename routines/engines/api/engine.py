"""A model behind an HTTP API. Nothing is sent without a reservation, and each reply closes its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from routines.core import clock
from routines.core.engine import Account
from routines.core.errors import InputError
from routines.core.notice import Action, Notice
from routines.core.outcome import Halt, failed
from routines.core.providers import Provider, matches, split_model
from routines.core.settings import Settings
from routines.core.transcript import Message, ToolSpec
from routines.core.usage import Billing, Usage
from routines.engines.api import bound, catalogue, effort, local, markup, paid
from routines.engines.api.endpoint import Endpoint
from routines.engines.api.errors import OTHER_MODEL, PASSING, SHORTER, TOOL_MODEL, ProviderError, error_in
from routines.engines.api.history import RawTurn, replay
from routines.engines.engine import ANSWER_SHARE, Engine, Reply, Turn
from routines.engines.wires.formats import WIRES
from routines.engines.wires.output_format import output_format
from routines.engines.wires.schemas import portable
from routines.engines.wires.wire import Completion, Json, Prompt, encode
from routines.spend.meter import Meter
from routines.spend.prices.find import Price, find_price
from routines.spend.reservation import DEFAULT_MAX_OUTPUT, Quote, Reservation

SMALLEST_CAP = 16  # providers turn down a lower cap, or write more than it
LOWEST_FITTED_CAP = 1_000  # below this, it is the prompt that has to give way
ESTIMATE_MARGIN = 1.1


@dataclass(frozen=True, slots=True)
class Request:
    prompt: Prompt
    body: Json
    """With the output cap that was asked for; `send` puts in the reservation's."""
    size: int
    quote: Quote


class ApiEngine(Engine):
    needs_price = True

    def __init__(self, model: str, settings: Settings, provider: Provider | None = None) -> None:
        owner, self._name = split_model(model)
        self.model = model
        self.provider = provider or settings.provider(owner)
        if not self._name:
            raise InputError(
                f'"{model}" names no model. Write it like {owner}/{self.provider.default or "MODEL"}.'
            )
        self._endpoint = Endpoint(self.provider, settings)
        self._wire = WIRES[self.provider.api]
        self._billing: Billing | None = None
        self._window: int | None = None
        self._refuses_effort = self._refuses_schema = False

    @cached_property
    def price(self) -> Price | None:
        """The price that it plans with. Each reservation looks up the price of that moment."""
        return find_price(self._endpoint.settings, self.model)

    def light_model(self) -> str:
        """Return the provider's small model, unless this one is no dearer."""
        if not self.provider.small:
            return self.model
        small = f"{self.provider.name}/{self.provider.small}"
        given, light = self.price, find_price(self._endpoint.settings, small)
        return self.model if given and (not light or given.typical <= light.typical) else small

    async def check(self, meter: Meter) -> None:
        if self.provider.runs_tools(self._name) and not meter.attended:
            why = (
                "searches on the server, where the monthly limit can't hold it, so it doesn't run unattended"
            )
            fix = Action("Name another model, and give it `tools: [web_search]`", "edit", meter.routine.name)
            raise Halt(failed(f"{self.model} {why}.", fix))

    async def take_turn(self, turn: Turn) -> Reply:
        await self.account()
        request = self._request_to_send(turn)
        try:
            with await self.reserve(turn.meter, request.quote) as reservation:
                return await self.send(request, reservation)
        except ProviderError as error:
            if request.prompt.output_format and _may_be_the_schema(error):
                self._refuses_schema = True
                turn.journal.note(f"{error.message} Asking without structured output.")
            elif not (request.prompt.effort and self._is_effort_refused(error, turn)):
                raise
        return await self._ask_again(turn)

    async def _ask_again(self, turn: Turn) -> Reply:
        """Take the turn without the setting that was refused."""
        return await ApiEngine.take_turn(self, turn)

    def _is_effort_refused(self, error: ProviderError, turn: Turn) -> bool:
        """Say whether an error is about the effort. If so, later requests go without it."""
        if refused := effort.is_refused(error):
            self._do_without_effort(turn)
        return refused

    def effort_levels(self) -> Sequence[str] | None:
        return () if self._refuses_effort else effort.levels(self.provider, self._name)

    def _effort(self, turn: Turn) -> str | None:
        """Return the turn's effort, unless the model is known to refuse it."""
        levels = self.effort_levels()
        return turn.effort if levels is None or turn.effort in levels else None

    def _do_without_effort(self, turn: Turn) -> None:
        if not self._refuses_effort:
            turn.journal.note(f'{self.model} doesn\'t take the effort "{turn.effort}", so it used its own.')
        self._refuses_effort = True

    async def reserve(self, meter: Meter, quote: Quote) -> Reservation:
        """Reserve a full request. If its provider turns out to be failing, a probe goes first."""
        probed = self.model in meter.probes.answered
        reservation = await meter.reserve(quote)
        if probed or not reservation.doubted:
            return reservation
        reservation.release()
        await self.probe(meter)
        return await meter.reserve(quote)

    async def probe(self, meter: Meter) -> None:
        """Have a provider that has been failing answer a tiny request, before it gets a full one."""
        metered = (await self.account()).billing == "metered"
        if not (metered and meter.probes.is_needed(self.model, attended=meter.attended)):
            return
        request = self.prepare("", [Message("user", "Say OK.")], (), max_output=SMALLEST_CAP, cache=False)
        try:
            with await meter.for_probe().reserve(request.quote) as reservation:
                await self.send(request, reservation)
        except ProviderError as error:
            if error.kind in PASSING and self.model in meter.probes.erring:
                raise  # it stands in for one of the retries
            if error.kind in PASSING:  # any other refusal shows that it is up
                said = Notice(error.message, tuple(error.actions_for(meter.routine.name)))
                raise meter.probes.hold(self.model, said, error.wait) from None
        meter.probes.answered.add(self.model)

    def quote(self, turn: Turn) -> Quote:
        return self._request(turn).quote

    def request_body(self, turn: Turn) -> Json:
        return self._request(turn).body

    def _request_to_send(self, turn: Turn) -> Request:
        """Return the turn's request, and note in the run's log if its effort had to be left out."""
        if turn.effort and not self._effort(turn):
            self._do_without_effort(turn)
        return self._request(turn)

    def _request(self, turn: Turn) -> Request:
        cache = bool(turn.tools)  # without tools there is one request, and a write would be wasted
        request = self.prepare(
            turn.system,
            turn.messages,
            turn.tools,
            max_output=turn.max_output,
            cache=cache,
            effort=self._effort(turn),
            schema=None if self._refuses_schema else turn.schema,
        )
        return replace(request, quote=replace(request.quote, min_output=turn.min_output))

    async def account(self) -> Account:
        if self._billing is None:
            self._endpoint.url(self._wire.PATH)  # a bad address or key is met here
            self._endpoint.headers()
            billing = self.provider.apparent_billing(self._name)
            remote = billing == "free" and await local.in_cloud(self._endpoint, self._name)
            self._billing = "metered" if remote else billing
        return Account(self._billing)

    async def availability(self) -> str | None:
        """Ask the provider, for free, whether the model is unknown, retired or about to be, and say so.

        `None` means that nothing is known against it, also where the provider can't be asked.
        """
        try:
            return await catalogue.objection(self._endpoint, self._name)
        except (Halt, InputError):
            return None

    async def context_window(self) -> int | None:
        """Return the window that a local server really has; `None` for others, whose price list knows."""
        self._window = await local.window(self._endpoint, self._name)
        return self._window

    def prepare(
        self,
        system: str,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        *,
        max_output: int | None = None,
        cache: bool,
        effort: str | None = None,
        schema: Json | None = None,
    ) -> Request:
        """Write a request and quote it. Ask `account` first: only Ollama knows its renamed cloud models."""
        ready = replay(messages, self.model, self.provider.api)
        plain = matches(self.provider.plain_schemas, self._name)
        specs = tuple(portable(tool, plain=plain) for tool in tools)
        form = output_format(self.provider, schema, tools=bool(tools)) if schema else None
        prompt = Prompt(self.provider, self._name, system, ready, specs, cache, effort, output_format=form)
        wanted = max(max_output or DEFAULT_MAX_OUTPUT, SMALLEST_CAP)
        body = self._wire.write(prompt, wanted)
        size = len(encode(body))
        tokens = bound.measure(self._wire, prompt, self.model, messages, size)
        cap = self._fitted(wanted, tokens.estimate)
        quote = Quote(
            self.model,
            self._billing or self.provider.apparent_billing(self._name),
            input_bound=tokens.bound,
            input_estimate=tokens.estimate,
            cached_estimate=tokens.cached,
            max_output=cap,
            capped=self.provider.caps_output(self._name),
            count=partial(self._endpoint.count, body)
            if self.provider.counts_tokens and self.provider.api != "openai-chat"
            else None,
        )
        return Request(prompt, body, size, quote)

    def _fitted(self, cap: int, input_tokens: int) -> int:
        """Lower a cap to what the window has left: many servers count the prompt and the cap together."""
        price = None if self._window else self.price
        if not (window := self._window or (price and price.context_window)):
            return cap
        left = window - int(input_tokens * ESTIMATE_MARGIN)
        return min(cap, max(left, int(window * ANSWER_SHARE), SMALLEST_CAP))

    async def send(self, request: Request, reservation: Reservation) -> Reply:
        """Send a request, and settle or release its reservation. If its fate is unknown, that stays open."""
        if refusal := await self._would_be_cut(request, reservation.timeout):
            reservation.release()
            raise refusal
        received = await self._post(request.prompt, reservation)
        received.close(reservation)
        completion = self._read(received)
        if completion and completion.stopped != "failed":
            return self._reply(request, reservation, completion, received.usage)
        if await paid.price_has_moved(received, reservation):
            raise ProviderError("busy", f"The price of {self.model} has changed.", edit=OTHER_MODEL, wait=0)
        failure = received.failure
        if received.usage:  # it is paid for, so its fate is known
            fault = "busy" if failure.fault == "unknown" else failure.fault
            failure = replace(failure, fault=fault, maybe_billed=False)
        if reservation.doubted and reservation.cost is None:  # it counts as lost, so a pause comes first
            failure = replace(failure, retry=False)
        raise self._endpoint.error(failure, self._name)

    async def _post(self, prompt: Prompt, reservation: Reservation) -> paid.Received:
        """Send a prompt, with half the cap for as long as that may be why it is turned down as too long."""
        cap = reservation.max_output
        while True:
            received = await paid.post(self._endpoint, self._wire, self._wire.write(prompt, cap), reservation)
            if received.usage or cap <= LOWEST_FITTED_CAP or not received.failure.cap_may_help:
                return received
            cap = max(cap // 2, LOWEST_FITTED_CAP)

    async def _would_be_cut(self, request: Request, timeout: float) -> ProviderError | None:
        """Try a prompt that may be too long for Ollama, which would answer from a part of it."""
        row = self.provider
        if (row.server, row.api, request.quote.billing) != ("ollama", "openai-chat", "free"):
            return None
        window = self._window or await self.context_window()
        if not window or min(request.size, request.quote.input_bound) < window:
            return None
        if await local.ollama_takes(self._endpoint, request.body, timeout):
            return None
        said = f"The prompt doesn't fit the {window:,}-token window of {self.model}."
        return ProviderError(
            "too-long", said, "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH", edit=SHORTER
        )

    def _read(self, received: paid.Received) -> Completion | None:
        if not received.response.is_success or error_in(received.body):
            return None
        try:
            return self._wire.read(received.body, self.provider)
        except (AttributeError, LookupError, TypeError):
            return None

    def _answer(self, prompt: Prompt, completion: Completion) -> str:
        """Return a completion's words without its thought. Thought alone, or a call as text, raises."""
        text = markup.without_thought(completion.text)
        if completion.calls or completion.stopped == "refused":
            return text
        if markup.writes_a_call(text, [tool.name for tool in prompt.tools]):
            if completion.stopped:
                return ""
            said = f"{self.model} wrote a tool call as text, in place of an answer."
            raise ProviderError("rejected", said, edit=TOOL_MODEL)
        if completion.text.strip() and not text and not completion.stopped:
            raise ProviderError(
                "rejected", f"{self.model} only thought, and gave no answer.", edit=OTHER_MODEL
            )
        return text

    def _reply(
        self, request: Request, reservation: Reservation, completion: Completion, usage: Usage | None
    ) -> Reply:
        text, stopped = self._answer(request.prompt, completion), completion.stopped
        whole = stopped is None and bool(text.strip() or completion.calls)
        written = usage.output_tokens if usage else request.quote.max_output
        raw = RawTurn(
            api=self.provider.api,
            echo=completion.echo if whole else None,
            reasoning=written if completion.thought else 0,
            head=bound.head(request.prompt),
            size=request.size,
            at=clock.now().timestamp(),
        )
        calls = completion.calls if whole else ()
        message = Message("assistant", text, calls, model=self.model, raw=raw, usage=usage)
        if stopped == "cut-off":
            return Reply(message, stopped, reservation, lost_calls=bool(completion.calls))
        if stopped == "refused":
            return Reply(message, stopped, reservation)
        return Reply(message, "calls" if calls else "done", reservation)


def _may_be_the_schema(error: ProviderError) -> bool:
    """Say whether a request may have been turned down for its structured output. Few servers say so."""
    refused = error.kind == "rejected" and error.status in (400, 422)
    return refused and (matches("schema|format", error.message) or not effort.is_refused(error))
