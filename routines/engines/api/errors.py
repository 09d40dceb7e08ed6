"""Providers' errors, told apart by what cures them. The status isn't enough: a 429 often means money."""

import contextlib
import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from email.utils import parsedate_to_datetime
from typing import Any, Literal, TypeAlias

from routines.core import clock
from routines.core.errors import RoutinesError
from routines.core.gateways import GATEWAY_TIMEOUTS
from routines.core.notice import Action
from routines.core.outcome import Halt, provider_hold
from routines.core.providers import Provider

Kind: TypeAlias = Literal[
    "busy", "unreachable", "unknown", "credit", "key", "too-long", "thinking", "rejected"
]
PASSING: tuple[Kind, ...] = ("busy", "unreachable", "unknown")

QUOTED = 300  # characters of the provider's own words: enough for any real message, not for a web page
LONGEST_WAIT = 3000.0  # seconds; whatever a provider asks, it is tried again within the hour
_EPOCH_TIMES = 1e9  # a number of seconds above this is a date

FALLBACK = "Give the routine a fallback model for such times"
OTHER_MODEL = "Name another model in the routine"
SHORTER = "Give the routine fewer sources, or a model with a larger window"
TOOL_MODEL = "Name a model that can call tools, or take the routine's tools away"


@dataclass(frozen=True, slots=True)
class Fault:
    kind: Kind
    said: str
    edit: str | None = None
    """The change to the routine that deals with it."""
    pattern: str = ""
    """Matches the replies that mean it, whatever their status."""


# In the order in which their patterns are looked for.
FAULTS = {
    "busy": Fault(
        "busy",
        "is busy or down",
        FALLBACK,
        r'in_flight_budget_exhausted|engine_overloaded|"type": "overloaded_error"',
    ),
    "credit": Fault(
        "credit",
        "says that the credit is spent or a spending cap is reached",
        pattern=r"credit.balance|insufficient.(quota|balance|credits)|(spend|usage)_limit"
        r"|specified .{0,30}usage limits|requires more credits"
        r"|credits are depleted|spending (cap|limit)|all available credits|exceeded_current_quota"
        r"|key.limit|billing_hard_limit",
    ),
    "workspace": Fault("key", "needs to be told the key's workspace", pattern="anthropic-workspace-id"),
    "key": Fault(
        "key",
        "turned down the key",
        pattern=r"api_key_invalid|(incorrect|invalid).api.key|api key (not valid|expired)",
    ),
    "place": Fault(
        "key", "doesn't serve this country", OTHER_MODEL, "unsupported_country|user location is not supported"
    ),
    "too-long": Fault(
        "too-long",
        "says that the request is too long for the model",
        SHORTER,
        r"prompt is too long|context_length_exceeded|maximum (context|prompt) length|exceed_context_size"
        r"|exceeds the maximum number of tokens|exceed.{0,25}context (window|limit|size|length)"
        r"|model token limit|longer than the context length|request too large|length of the messages"
        r"|max_\w{0,11}tokens.{0,40}(too large|must be (less|<=)|be greater than max)"
        r"|range of max_tokens|allowed number of output",
    ),
    "thinking": Fault(
        "thinking",
        "says that earlier thinking no longer matches",
        OTHER_MODEL,
        r"bound to a different conversation|signature.{0,20}thinking|thinking.{0,80}cannot be modified"
        r"|thought.signature|invalid_encrypted_content",
    ),
    "tools": Fault(
        "rejected",
        "can't give this model tools",
        TOOL_MODEL,
        r"not support tools|that support tool use|requires --jinja|--enable-auto-tool-choice",
    ),
    "rejected": Fault(
        "rejected",
        "turned down the request",
        "Change the routine, or name another model",
        "requires moderation",
    ),
    "model": Fault("rejected", "has no such model for this account", OTHER_MODEL),
    "price": Fault("rejected", "has no host at the known price", OTHER_MODEL),
    "address": Fault("rejected", "has no API at this address"),
    "login": Fault("unreachable", "didn't answer, and a login page may stand in the way"),
    "unknown": Fault("unknown", "gave no usable answer", FALLBACK),
}
_NO_SUCH_MODEL = re.compile(
    r"model_not_found|access to (the )?model|(not a valid|unknown|invalid|not found the) model|\"model: "
    r"|model.{0,80}(not found|not exist|no longer|decommissioned|deprecated|retired)|no endpoints found",
    re.IGNORECASE,
)
_PROMPT_ALONE = re.compile(
    r"prompt is too long|input (length |token count .{0,12})?exceeds|exceed_context_size"
    r"|maximum prompt length|longer than the context|messages resulted in|request_too_large",
    re.IGNORECASE,
)
_STATUSES = {
    302: "login",
    303: "login",
    511: "login",
    401: "key",
    402: "credit",
    403: "key",
    404: "address",
    405: "address",
    408: "busy",
    409: "busy",
    413: "too-long",
    429: "busy",
}
_PAGE = re.compile(r"\W{0,99}<(?:!doctype html|html)", re.IGNORECASE)
_TITLE = re.compile(r"<title>([^<]{1,200})<", re.IGNORECASE)
_OVERLOADED = re.compile(r'overloaded|capacity|high demand|slow.down|server.busy|(?-i:"UNAVAILABLE")', re.I)
_GATEWAY_FAULTS = (502, 520)


class ProviderError(RoutinesError):
    def __init__(
        self,
        kind: Kind,
        message: str,
        *fixes: Action | str | None,
        edit: str | None = None,
        wait: float | None = None,
        retry: bool = True,
        maybe_billed: bool = False,
        status: int | None = None,
    ) -> None:
        """Make an error of that kind. `edit` is a fix that is made in the routine's file."""
        super().__init__(message, *fixes, edit)
        self.kind, self._edit = kind, edit
        self.wait = wait
        """Seconds that the provider asks for before another try."""
        self.retry = retry
        """False where it says that trying again now won't help."""
        self.maybe_billed = maybe_billed
        """The request was sent and answered with a 5xx, which seldom is billed but can be."""
        self.status = status

    def actions_for(self, routine: str) -> tuple[Action, ...]:
        """Return its actions, with advice to change the routine turned into the command that does."""
        return tuple(
            Action(each.label, "edit", routine) if each.label == self._edit else each for each in self.actions
        )

    def hold(self, routine: str) -> Halt:
        """Return the hold of a run that waits for this to end."""
        wake_at = clock.now() + timedelta(seconds=self.wait) if self.wait else None
        return provider_hold(self.message, *self.actions_for(routine), wake_at=wake_at)


@dataclass(frozen=True, slots=True)
class Failure:
    """What a reply that holds no answer means."""

    fault: str
    """A key of `FAULTS`."""
    quoted: str
    """Its status and the provider's own words."""
    wait: float | None
    retry: bool
    maybe_billed: bool
    overloaded: bool
    """It says, in the provider's own format, that there was no room for the request."""
    cap_may_help: bool
    """It is too long, and the output cap may have been counted in."""
    status: int
    is_a_page: bool
    """A web page came in the API's place."""


def error_in(body: Any) -> Any:
    """Return the error that a JSON reply holds, if any. Gemini wraps its own in a list."""
    body = body[0] if isinstance(body, list) and body else body
    return body.get("error") if isinstance(body, dict) else None


def refusal_status(error: Any) -> int | None:
    """Return the status that an error inside a 200 stands for, if it shows that the model never ran."""
    if isinstance(error, dict) and error.get("code") in range(400, 500):
        return int(error["code"])
    return 400 if _fault_by_pattern(json.dumps(error)) else None


def read_failure(
    provider: Provider, status: int, headers: Mapping[str, str], body: Any, redact: Callable[[str], str] = str
) -> Failure:
    """Read a reply that holds no answer. `body` is its JSON, or its text if it has none."""
    text, error = body if isinstance(body, str) else json.dumps(body), error_in(body)
    meant = (refusal_status(error) or status) if status < 300 and error else status
    own_words = not isinstance(body, str)
    is_a_page = not own_words and bool(_PAGE.match(text))
    fault, wait = _fault(meant, text, own_words=own_words), _wait(headers, text)
    advice = headers.get("x-should-retry")
    if fault == "rejected" and advice == "true":
        fault = "busy"
    if fault == "key" and is_a_page:
        fault = "login"
    if provider.routes and meant == 404 and "price" in text:
        fault = "price"
    if fault == "busy" and wait is None:
        fault, wait = "credit" if provider.bare_429_is_credit and meant == 429 else fault, provider.busy_wait
    error = error or body
    words = error.get("message") or error.get("detail") or text if isinstance(error, dict) else error
    if 300 <= status < 400:
        words = "a redirect, which is never followed with a key"
    elif is_a_page:
        title = _TITLE.search(text)
        words = f'a web page, "{title[1].strip()}"' if title else "a web page"
    words = " ".join(redact(str(words or "")).split())[:QUOTED].rstrip(".")
    return Failure(
        fault,
        "".join(filter(str.isprintable, f"{status}: {words}" if words else str(status))),
        wait,
        retry=advice != "false",
        maybe_billed=status >= 500 and fault in ("busy", "unknown"),
        overloaded=own_words and (meant == 529 or (meant == 503 and bool(_OVERLOADED.search(text)))),
        cap_may_help=fault == "too-long" and not _PROMPT_ALONE.search(text),
        status=meant,
        is_a_page=is_a_page,
    )


def _fault(status: int, text: str, *, own_words: bool) -> str:
    # A gateway that lost the reply can't know whether the model behind it ran, and was paid.
    if status in GATEWAY_TIMEOUTS or (status in _GATEWAY_FAULTS and not own_words):
        return "unknown"
    if status < 300:  # it took the request, and then gave no answer
        return "unknown"
    if matched := _fault_by_pattern(text):
        return matched
    if status in (400, 403, 404, 410, 422) and _NO_SUCH_MODEL.search(text):
        return "model"
    return _STATUSES.get(status, "busy" if status >= 500 else "address" if status < 400 else "rejected")


def _fault_by_pattern(text: str) -> str | None:
    return next(
        (name for name, each in FAULTS.items() if each.pattern and re.search(each.pattern, text, re.I)), None
    )


def _wait(headers: Mapping[str, str], text: str) -> float | None:
    """Return the seconds that a reply asks for. Some name a moment instead, in seconds or milliseconds."""
    after, in_body = headers.get("retry-after", ""), re.search(r'"retryDelay": "([\d.]+)s"', text)
    found = []
    for written, unit in (
        (headers.get("retry-after-ms", ""), 1000),
        (after, 1),
        (in_body[1] if in_body else "", 1),
    ):
        with contextlib.suppress(ValueError):
            found.append(float(written) / unit)
    with contextlib.suppress(ValueError, TypeError, OverflowError):
        found.append(parsedate_to_datetime(after).timestamp())
    if (seconds := next(filter(math.isfinite, found), None)) is None:
        return None
    if seconds > _EPOCH_TIMES:
        seconds = seconds / (1000 if seconds > _EPOCH_TIMES * 1000 else 1) - clock.now().timestamp()
    return min(max(seconds, 0), LONGEST_WAIT)
