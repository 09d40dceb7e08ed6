"""Takes a shell command's text apart, as far as is needed to tell what its `curl` did."""

import re

_QUOTED = r"""'[^']*+'|"(?:\\.|[^"\\])*+"|\\."""
_COMMENT = r"(?<!\S)#[^\n]*"
_REDIRECTION = rf"(?:(?<!\S)\d)?[<>]++&?\s*(?:{_QUOTED}|[^\s;&|])+"
_OPERATOR = re.compile(rf"({_QUOTED}|[<>]&|&>)|(\|\|?|&&?|[;\n])\s*", re.DOTALL)
_TIMEOUT = re.compile(
    r"^(?:[\w/.-]*/)?g?timeout\s+(?:(?:-[ks]|--signal|--kill-after)\s+\S+\s+|-\S+\s+)*+\S+\s+"
)


def plain(command: str) -> str:
    """Return it without comments, redirections, continued lines and a leading `timeout`."""
    return without_timeout(_without(f"{_COMMENT}|{_REDIRECTION}", command))


def without_timeout(command: str) -> str:
    return _TIMEOUT.sub("", command)


def outside_quotes(line: str) -> str:
    return re.sub(_QUOTED, "", line, flags=re.DOTALL)


def last_pipes(command: str) -> tuple[str, list[list[str]]]:
    """Return what comes before the last statement, and the stages of the pipes that it joins with `&&`.

    There are none if one may fail and leave the status 0, as with `||`, `!` or brackets.
    """
    line = _without(_COMMENT, command).removesuffix(";")
    marked = _OPERATOR.sub(lambda found: found[1] or f"\0{found[2]}\0", line)
    *before, last = re.split("\0[;&\n]\0", marked)
    pipes = [[stage.strip() for stage in pipe.split("\0|\0")] for pipe in last.split("\0&&\0")]
    may_fail = "\0||\0" in last or any(stage.startswith(("!", "(", "{")) for pipe in pipes for stage in pipe)
    return " ".join(before).replace("\0", " "), [] if may_fail else pipes


def _without(pattern: str, command: str) -> str:
    """Drop what a pattern finds outside quotes, and join continued lines."""
    line = re.sub(f"({_QUOTED})|{pattern}", lambda found: found[1] or " ", command, flags=re.DOTALL)
    return line.replace("\\\n", "").strip()
