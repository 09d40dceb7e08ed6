"""Says why a send failed, and whether the service may have the message all the same.

Apprise gives only a yes or a no, and logs the rest. Its words can hold a URL, so none of them is passed on.
"""

import contextlib
import logging
import re
import smtplib
import socket
import sys
import traceback
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import requests

from routines.core.gateways import GATEWAY_TIMEOUTS, NOBODY_BEHIND
from routines.core.login_pages import is_a_networks_login
from routines.notify import outage_pages
from routines.notify.courier import BROKE_OFF
from routines.notify.receipts import (
    MOVED,
    NO_RECEIPT,
    PROBE,
    SILENT,
    has_moved,
    is_a_login_page,
    is_a_web_page,
    is_after_saving,
    says_thanks,
    turns_all_away,
)

NO_ANSWER = "The message went out, but the service didn't answer."
NOT_REACHED = "The service couldn't be reached."
HANG_UP_SECONDS = 0.25
_ANSWERED = "The service answered with status {}."
_STATUS = re.compile(r"error=([45]\d\d)")  # ntfy adds two digits of its own
_WAITS_FOR_ANSWER = {"getresponse", "content", "data"}  # of http.client, requests and smtplib


class _NotTaken(requests.RequestException):
    """The answer is no receipt."""


@dataclass
class Failure:
    message: str
    has_an_api: bool
    """The service never answers with a web page, as a person's own webhook may."""
    error: str = "The service didn't take the message."
    unanswered: bool = False
    cause: OSError | None = None
    is_a_copy: bool = False
    """The service may have this part from an earlier try."""

    def holds_back(self, address: str, options: dict[str, Any]) -> bool:
        """Say whether a copy must wait, as the server is silent. An outage would use up its few tries."""
        if self.is_a_copy and _is_silent(address, options):
            self.error = SILENT
        self.is_a_copy = False  # one asking does for all of the part's recipients
        return self.error == SILENT

    def note_status(self, status: int) -> None:
        if status in GATEWAY_TIMEOUTS:
            self.error, self.unanswered = BROKE_OFF, True
        else:
            self.error = _ANSWERED.format(status)

    def note_no_answer(self, error: Exception) -> None:
        """Record that a request went out unanswered, unless it is plain that nothing read it."""
        if _hangs_up_on_everyone(str(getattr(getattr(error, "request", None), "url", ""))):
            self.error = NOT_REACHED
        else:
            self.error, self.unanswered = NO_ANSWER, True


_watched: ContextVar[Failure] = ContextVar("watched")


@contextlib.contextmanager
def watching(message: str, *, has_an_api: bool) -> Iterator[Failure]:
    """Give a `Failure` that is filled in from what Apprise logs during the block."""
    token = _watched.set(failure := Failure(message, has_an_api))
    try:
        yield failure
    except OSError as error:
        _explain(failure, error)
    finally:
        _watched.reset(token)


class CheckingSession(requests.Session):
    """Fails a request whose 2xx is no receipt, as Apprise looks at the status alone."""

    def request(self, method: str, url: str, **options: Any) -> requests.Response:  # type: ignore[override]
        if not (failure := _watched.get(None)):
            return super().request(method, url, **options)
        if failure.holds_back(url, options):
            raise _NotTaken(failure.error)
        answers: list[requests.Response] = []
        hooks = {"response": lambda answer, **_: answers.append(answer)}
        try:
            response = super().request(method, url, hooks=hooks, **options)
        except requests.RequestException:
            if answers and not failure.has_an_api:
                _check_broken_page(_to_the_message(answers), failure, options, NOT_REACHED)
            raise
        first = _to_the_message(answers)
        is_dropped = first.request.method != response.request.method
        is_lost = is_dropped and (failure.has_an_api or has_moved(first.status_code, first.url, response.url))
        is_a_login = is_a_login_page(response.content, url, response.url, failure.message)
        if is_dropped and not is_lost:
            _check_redirect(first, response, failure, options, is_a_login=is_a_login)
        if response.status_code in GATEWAY_TIMEOUTS:
            failure.note_status(response.status_code)
            raise _NotTaken(failure.error)
        if not response.ok:
            return response
        if is_a_login or (not is_dropped and _is_shown_to_all(response, failure.message, options)):
            raise _NotTaken(NO_RECEIPT)
        if is_lost:
            raise _NotTaken(MOVED)
        if failure.has_an_api and is_a_web_page(response.content):
            raise _NotTaken(NO_RECEIPT)
        return response


def _to_the_message(answers: list[requests.Response]) -> requests.Response:
    """Return the answer to the last request that carried the message, as a 307 or 308 passes it on."""
    return [each for each in answers if each.request.method == answers[0].request.method][-1]


def _check_redirect(
    first: requests.Response,
    shown: requests.Response,
    failure: Failure,
    options: dict[str, Any],
    *,
    is_a_login: bool,
) -> None:
    """Raise if a webhook's redirect turned the message away, or leaves it open whether it was taken."""
    onward = first.headers.get("location", "")
    if not is_after_saving(first.status_code, first.url, onward):
        return
    is_shut = shown.status_code in (401, 403, 404, 405)
    if not (shown.ok or is_shut):
        _check_broken_page(first, failure, options, _ANSWERED.format(shown.status_code))
    for_all = is_a_web_page(shown.content) and _is_for_all(first, options)
    is_named = outage_pages.is_named_as_one(shown.url)
    is_a_notice = is_a_login or is_named or outage_pages.hints_at_one(shown.content, failure.message)
    if for_all and (is_a_notice or urlsplit(shown.url).netloc != urlsplit(first.url).netloc):
        raise _NotTaken(NO_RECEIPT)
    # The page that it would show is missing or behind a login, or any request leads there.
    is_behind_a_login = is_a_login and not is_a_networks_login(shown.content)
    if is_shut or is_behind_a_login or (for_all and first.status_code == 302):
        failure.unanswered = True
        raise _NotTaken(BROKE_OFF if for_all or is_named else NO_ANSWER)


def _check_broken_page(
    first: requests.Response, failure: Failure, options: dict[str, Any], error: str
) -> None:
    """Raise for a redirect whose page failed. Unless every request leads there, the message may be saved."""
    onward = first.headers.get("location", "")
    if first.request.method != "GET" and is_after_saving(first.status_code, first.url, onward):
        failure.unanswered = not _is_for_all(first, options)
        raise _NotTaken(BROKE_OFF if failure.unanswered else error)


def _is_for_all(first: requests.Response, options: dict[str, Any]) -> bool:
    onward = first.headers.get("location", "")
    return not says_thanks(onward) and turns_all_away(first.url, onward, _probe(first.url, options))


def _is_shown_to_all(response: requests.Response, message: str, options: dict[str, Any]) -> bool:
    """Say whether an answer hints at an outage, and a probe gets the same one."""
    if outage_pages.hints_at_one(response.content, message):
        with (
            contextlib.suppress(requests.RequestException),
            _asking("GET", urljoin(response.url, PROBE), options) as answer,
        ):
            return outage_pages.are_alike(response.content, answer.content)
    return False


@contextlib.contextmanager
def _asking(method: str, address: str, options: dict[str, Any]) -> Iterator[requests.Response]:
    """Make a request that carries no message, signed in as the message's is."""
    same = {name: options.get(name) for name in ("headers", "auth", "verify", "timeout")}
    with (
        requests.Session() as session,
        session.request(method, address, allow_redirects=False, stream=True, **same) as answer,
    ):
        yield answer


def _probe(asked: str, options: dict[str, Any]) -> str | None:
    """Return where a request for a page beside this address is redirected."""
    with (
        contextlib.suppress(requests.RequestException, ValueError),
        _asking("GET", urljoin(asked, PROBE), options) as answer,
    ):
        return answer.headers.get("location")
    return None


def _is_silent(address: str, options: dict[str, Any]) -> bool:
    try:
        with _asking("OPTIONS", address, options) as answer:
            return answer.status_code in NOBODY_BEHIND
    except requests.RequestException as error:
        return isinstance(error, requests.ReadTimeout)


class Watcher(logging.Handler):
    """Reads Apprise's log, with the exception that it is handling as it writes each line."""

    def emit(self, record: logging.LogRecord) -> None:
        if not (failure := _watched.get(None)):
            return
        if isinstance(error := sys.exception(), OSError):
            _explain(failure, error)
        elif record.levelno >= logging.WARNING and (status := _STATUS.search(record.getMessage())):
            failure.note_status(int(status[1]))


def _explain(failure: Failure, error: OSError) -> None:
    if error is failure.cause:  # Apprise logs it more than once
        return
    failure.cause = error
    if isinstance(error, _NotTaken):
        failure.error = str(error)
    elif isinstance(error, smtplib.SMTPResponseException):
        failure.error = f"The mail server answered with status {error.smtp_code}."
    elif isinstance(error, smtplib.SMTPRecipientsRefused):
        failure.error = "The mail server refused the recipient's address."
    elif _WAITS_FOR_ANSWER.intersection(_functions(error)):
        failure.note_no_answer(error)
    else:
        failure.error = NOT_REACHED


def _hangs_up_on_everyone(address: str) -> bool:
    """Say whether a port closes a connection on which nothing was sent.

    Docker's ports and tunnels do while their server is down. To count those tries as copies would lose the
    message in seconds. With TLS, the handshake fails first.
    """
    parts = urlsplit(address)
    if parts.scheme != "http" or ({"http", "all"} & getproxies().keys() and not proxy_bypass(parts.netloc)):
        return False
    try:
        with socket.create_connection((parts.hostname, parts.port or 80), HANG_UP_SECONDS) as line:
            return not line.recv(1)
    except OSError as error:
        return isinstance(error, ConnectionResetError)


def _functions(error: BaseException | None) -> Iterator[str]:
    """Name the functions that an error and its causes came through.

    The type can't tell: a reset or a timeout is the same error in a TLS handshake as after the request.
    """
    while error:
        yield from (frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__))
        error = error.__context__
