"""Tells when the `curl` in a pipe has failed, which the pipe's status hides."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from routines.core.children import Finished
from routines.sources.curl import count_addresses
from routines.sources.shell_text import last_pipes, masked

_CURL = re.compile(r"(?<!\S)(?:[\w/.-]*/)?curl\s")
_CAPTURED_CURL = re.compile(r"(?:\$\(|`)\s*(?:[\w/.-]*/)?curl\s")
_COMPLAINT = re.compile(r"\bcurl: \((?!23\))(\d+)\)(.*)")  # 23: the pipe's reader had had enough
_NEVER_BEGAN = re.compile(r"\bcurl: (?:try 'curl --help'|(?:command )?not found|No such file)")
_RETRY = re.compile(r"--retry\s+(\d{0,9})")
_BUSY = re.compile(r"error: (?:408|429|50[0234]|52[24])")
_JQ = re.compile(r"(?<!\S)(?:[\w/.-]*/)?jq(?!\S)(?P<options>.*)", re.DOTALL)
_JUDGES_NO_INPUT = re.compile(r"\s(?:-[a-zA-Z]*[sn]|--slurp\b|--null-input)")
_EXIT_STATUS = re.compile(r"\s(?:-[a-zA-Z]*e|--exit-status)")
_REDIRECTS_OUTPUT = re.compile(r"(?<!\s2)(?<!>)>")


class _Pipe(NamedTuple):
    readers: list[str]
    """The stages after curl's."""
    addresses: int
    failures: int
    """How many of them curl gave up on."""


def failed_in_a_pipe(command: str, done: Finished, env: Mapping[str, str]) -> bool:
    """Say whether `curl … | …` printed nothing because curl failed."""
    if "curl: " not in done.stderr or done.output.strip():
        return False
    return any(pipe.failures for pipe in _curl_pipes(command, done.stderr, env))


def left_jq_nothing(command: str, done: Finished, env: Mapping[str, str]) -> bool:
    """Say whether `curl … | jq` got no input. Before 1.7, jq then exits with 0, even with `-e`."""
    for readers, addresses, failures in _curl_pipes(command, done.stderr, env):
        jq = next(filter(None, map(_JQ.search, map(masked, readers))), None)
        if not jq or _JUDGES_NO_INPUT.search(jq["options"]):
            continue
        is_redirected = _REDIRECTS_OUTPUT.search(jq["options"])
        prints_its_yes = _EXIT_STATUS.search(jq["options"]) and not (is_redirected or "halt" in readers[0])
        if prints_its_yes and not (readers[1:] or done.output):
            return True
        has_failed = failures >= addresses and "--fail-with-body" not in command
        if has_failed and (is_redirected or not done.output.strip()):
            return True
    return False


def _curl_pipes(command: str, stderr: str, env: Mapping[str, str]) -> Iterator[_Pipe]:
    """Yield each pipe from a `curl` that the command's status rests on."""
    if _CAPTURED_CURL.search(command):  # a complaint may be that one's
        stderr = ""
    options = " ".join([command, *(env.get(name, "") for name in re.findall(r"\$\{?(\w+)", command))])
    for pipe in last_pipes(command):
        for place, stage in enumerate(pipe[:-1]):
            if found := _CURL.search(masked(stage)):
                addresses = count_addresses(stage[found.start() :], env)
                yield _Pipe(pipe[place + 1 :], addresses, _count_failures(stderr, options, addresses))


def _count_failures(stderr: str, options: str, addresses: int) -> int:
    """Count by curl's complaints. It makes one for each try, even if the next try works."""
    if _NEVER_BEGAN.search(stderr):
        return addresses
    complaints = _COMPLAINT.findall(stderr)
    if not (retry := _RETRY.search(options)):
        return len(complaints)
    retried = sum(_is_retried(options, int(status), words) for status, words in complaints)
    has_no_tries_left = retry[1] and retried >= (int(retry[1]) + 1) * addresses
    return addresses if has_no_tries_left else len(complaints) - retried


def _is_retried(options: str, status: int, words: str) -> bool:
    if status in (5, 6, 28) or "--retry-all" in options:
        return True
    return "--retry-conn" in options if status == 7 else bool(_BUSY.search(words))
