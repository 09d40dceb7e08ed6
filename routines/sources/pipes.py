"""Tells when the `curl` in a pipe has failed, which the pipe's status hides."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from routines.core.children import Finished
from routines.sources.curl import count_addresses
from routines.sources.shell_text import first_program, last_pipes, masked, plain, starting_programs

_CURL = re.compile(r"(?<![^\s(`|&;])(?:[\w/.-]*/)?curl\s")
_MAY_FETCH = re.compile(r"curl|(?:ba|da|z)?sh|source|\.|(?!(?:/usr)?/bin/(?!curl$)).*/.*")
"""curl, or a script."""
_PRINTS_ANYWAY = re.compile(r"\s(?:-[a-zA-Z]*w|--write-out)")
_COMPLAINT = re.compile(r"\bcurl: \((?!23\))(\d+)\)(.*)")  # 23: the pipe's reader had had enough
_CUT_SHORT = re.compile(r"with [1-9]\d* (?:out of \S+ )?bytes received")
_NEVER_BEGAN = re.compile(r"\bcurl: (?:try 'curl --help'|(?:command )?not found|No such file)")
_RETRY = re.compile(r"""--retry\s+["']?(\d{0,9})""")
_BUSY = re.compile(r"error: (?:408|429|50[0234]|52[24])")
_JQ = re.compile(r"(?<!\S)(?:[\w/.-]*/)?jq(?!\S)(?P<options>.*)", re.DOTALL)
_JUDGES_NO_INPUT = re.compile(r"\s(?:-[a-zA-Z]*[sn]|--slurp\b|--null-input)")
_EXIT_STATUS = re.compile(r"\s(?:-[a-zA-Z]*e|--exit-status)")
_REDIRECTS_OUTPUT = re.compile(r"(?<!\s2)(?<!>)>")


class _Pipe(NamedTuple):
    curl: str
    readers: list[str]
    """The stages after curl's."""
    is_last: bool
    addresses: int
    """Its own, and one for each other curl, as a complaint doesn't say whose it is."""
    failures: int
    """How many of them curl gave up on."""


def failed_in_a_pipe(command: str, done: Finished, env: Mapping[str, str]) -> bool:
    """Say whether `curl … | …` printed nothing because curl failed."""
    if "curl: " not in done.stderr or done.output.strip():
        return False
    return any(pipe.failures for pipe in _curl_pipes(command, done.stderr, env))


def left_jq_nothing(command: str, done: Finished, env: Mapping[str, str]) -> bool:
    """Say whether `curl … | jq` got no input. Before 1.7, jq then exits with 0, even with `-e`."""
    return any(_jq_got_nothing(pipe, done) for pipe in _curl_pipes(command, done.stderr, env))


def _jq_got_nothing(pipe: _Pipe, done: Finished) -> bool:
    jq = next(filter(None, map(_JQ.search, map(masked, pipe.readers))), None)
    if not jq or _JUDGES_NO_INPUT.search(options := jq["options"]):
        return False
    prints_its_yes = _EXIT_STATUS.search(options) and not _REDIRECTS_OUTPUT.search(options)
    if prints_its_yes and not (done.output or pipe.readers[1:] or "halt" in pipe.readers[0]):
        return True
    has_a_body = "--fail-with-body" in pipe.curl and "(22)" in done.stderr
    if has_a_body or _CUT_SHORT.search(done.stderr) or _PRINTS_ANYWAY.search(masked(pipe.curl)):
        return False
    return pipe.failures >= pipe.addresses and not (pipe.is_last and done.output.strip())


def _curl_pipes(command: str, stderr: str, env: Mapping[str, str]) -> Iterator[_Pipe]:
    """Yield each pipe from a `curl` that the command's status rests on."""
    pipes = last_pipes(command)
    line = plain(command)
    other_curls = max(len(_CURL.findall(line)) - 1, 0)
    options = " ".join([line, *(env.get(name, "") for name in re.findall(r"\$\{?(\w+)", command))])
    in_curl_stages = sum(_count_fetchers(pipe[0]) for pipe in pipes if _is_curl(pipe[0]))
    has_a_script = _count_fetchers(command) != in_curl_stages  # whose curl complains in the same words
    for pipe in pipes:
        for place, stage in enumerate(pipe[:-1]):
            if found := _CURL.search(masked(stage)):
                curl = stage[found.start() :]
                addresses = count_addresses(curl, env) + other_curls
                is_its_own = _is_curl(stage) and not has_a_script
                failures = _count_failures(stderr, options, addresses) if is_its_own else 0
                yield _Pipe(curl, pipe[place + 1 :], pipe is pipes[-1], addresses, failures)


def _count_fetchers(command: str) -> int:
    return sum(bool(_MAY_FETCH.fullmatch(program)) for program in starting_programs(command))


def _is_curl(stage: str) -> bool:
    return first_program(stage).rpartition("/")[2] == "curl"


def _count_failures(stderr: str, options: str, addresses: int) -> int:
    """Count by curl's complaints. It makes one for each try, even if the next try works."""
    if _NEVER_BEGAN.search(stderr):
        return addresses
    complaints = _COMPLAINT.findall(stderr)
    if not (retries := _RETRY.findall(options)):
        return len(complaints)
    retried = sum(_is_retried(options, int(status), words) for status, words in complaints)
    has_no_tries_left = retries[-1] and retried >= (int(retries[-1]) + 1) * addresses
    return addresses if has_no_tries_left else len(complaints) - retried


def _is_retried(options: str, status: int, words: str) -> bool:
    if status in (5, 6, 28) or "--retry-all" in options:
        return True
    return "--retry-conn" in options if status == 7 else bool(_BUSY.search(words))
