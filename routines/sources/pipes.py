"""Tells when the `curl` in a pipe has failed, which the pipe's status hides."""

import re
from collections.abc import Mapping

from routines.core.children import Finished
from routines.sources.curl import count_addresses
from routines.sources.shell_text import last_pipes, outside_quotes

_CURL = re.compile(r"(?<![^\s(`])(?:[\w/.-]*/)?curl\s")
_COMPLAINT = re.compile(r"\bcurl: \((?!23\))(\d+)\)(.*)")  # 23: the pipe's reader had had enough
_RETRY = re.compile(r"\s--retry\s+(\d*)")
_BUSY = re.compile(r"error: (?:408|429|50[0234]|52[24])")
_LEAVES = re.compile(r"\b(?:exit|exec)\b")
_JQ = re.compile(r"(?<!\S)(?:[\w/.-]*/)?jq(?!\S)(?P<options>.*)", re.DOTALL)
_JUDGES_NO_INPUT = re.compile(r"\s(?:-[a-zA-Z]*[sn]|--slurp\b|--null-input)")
_EXIT_STATUS = re.compile(r"\s(?:-[a-zA-Z]*e|--exit-status)")
_REDIRECTS_OUTPUT = re.compile(r"(?<!\s2)(?<!>)>")


def failed_in_a_pipe(command: str, done: Finished) -> bool:
    """Say whether `curl … | …` printed nothing because curl failed."""
    if not _COMPLAINT.search(done.stderr) or done.output.strip():
        return False
    return any(_count_failed(curl, done.stderr) for curl, _ in _curl_pipes(command))


def left_jq_nothing(command: str, done: Finished, env: Mapping[str, str]) -> bool:
    """Say whether `curl … | jq` got no input. Before 1.7, jq then exits with 0, even with `-e`."""
    if done.output.strip():
        return False
    for curl, readers in _curl_pipes(command):
        jq = next(filter(None, map(_JQ.search, map(outside_quotes, readers))), None)
        if not jq or _JUDGES_NO_INPUT.search(jq["options"]):
            continue
        if not (done.output or readers[1:] or "halt" in readers[0]) and _prints_its_yes(jq["options"]):
            return True
        if _count_failed(curl, done.stderr) >= count_addresses(curl, env):
            return True
    return False


def _prints_its_yes(options: str) -> bool:
    return bool(_EXIT_STATUS.search(options)) and not _REDIRECTS_OUTPUT.search(options)


def _curl_pipes(command: str) -> list[tuple[str, list[str]]]:
    """Return each piped `curl` that the command's status rests on, with the stages that read it."""
    before, pipes = last_pipes(command)
    if _CURL.search(before) or _LEAVES.search(outside_quotes(before)):  # the pipe may not be the cause
        return []
    return [
        (stage[found.start() :], pipe[place + 1 :])
        for pipe in pipes
        for place, stage in enumerate(pipe[:-1])
        if (found := _CURL.search(stage))
    ]


def _count_failed(curl: str, stderr: str) -> int:
    """Return how many addresses curl gave up on. It complains of each try, even if the next one works."""
    complaints = _COMPLAINT.findall(stderr)
    if not (retry := _RETRY.search(curl)):
        return len(complaints)
    retried = sum(_is_retried(curl, int(status), words) for status, words in complaints)
    return len(complaints) - retried + (retried // (int(retry[1]) + 1) if retry[1] else 0)


def _is_retried(curl: str, status: int, words: str) -> bool:
    if status in (5, 6, 28) or "--retry-all" in curl:
        return True
    return "--retry-conn" in curl if status == 7 else bool(_BUSY.search(words))
