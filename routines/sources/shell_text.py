"""Takes a shell command's text apart, as far as is needed to tell which programs it runs."""

import re

_STRING = r"""'[^']*+'|"(?:\\.|[^"\\])*+"|\\."""
_BRACKETED = rf"\((?:{_STRING}|\((?:{_STRING}|\([^()]*+\)|[^()])*+\)|[^()])*+\)"  # three deep
_SUBSTITUTION = rf"\${_BRACKETED}|`[^`]*+`"
_QUOTED = rf"""'[^']*+'|"(?:\\.|{_SUBSTITUTION}|[^"\\])*+"|\\.|{_SUBSTITUTION}|\$\{{[^{{}}]*+\}}"""
"""What the shell keeps whole, whatever operators it holds."""
_WORD = rf"(?:{_QUOTED}|\S)++"
_COMMENT = r"(?<!\S)#[^\n]*"
_REDIRECTION = rf"(?:(?<!\S)\d)?[<>]++&?\s*(?:{_QUOTED}|[^\s;&|])+"
_OPERATOR = re.compile(rf"({_QUOTED}|[<>]&|&>)|(\|\|?|&&?|[;\n])\s*", re.DOTALL)
_TIMEOUT = r"(?:[\w/.-]*/)?g?timeout\s+(?:(?:-[ks]|--signal|--kill-after)\s+\S+\s+|-\S+\s+)*+\S+\s+"
_WRAPPER = r"(?:/usr/bin/)?(?:env|nice(?: +-n *\d+)?|nohup|sudo|command|exec) +(?![ -])"
_PROGRAM = re.compile(rf"[\s({{]*+(?:\w+=(?:{_WORD})?\s*|{_WRAPPER}|{_TIMEOUT})*+({_WORD})?", re.DOTALL)
_PREPARES = ("", "cd", "set", "export", "source", ".", ":")
_STOPS_WITH_A_FAILURE = re.compile(r"\0(?:\|\|\0exit|(?:\|\||&&)\0exit [1-9]\d*)\s*$")


def plain(command: str) -> str:
    """Return it without comments, redirections, continued lines and a leading `timeout`."""
    return re.sub(f"^{_TIMEOUT}", "", _without(f"{_COMMENT}|{_REDIRECTION}", command))


def masked(line: str) -> str:
    """Return it with filler of the same length in place of quotes and substitutions."""
    return re.sub(_QUOTED, lambda found: "_" * len(found[0]), line, flags=re.DOTALL)


def without_substitutions(command: str) -> str:
    return re.sub(_SUBSTITUTION, "_", command, flags=re.DOTALL)


def first_program(command: str) -> str:
    """Return the first that does more than prepare, as `cd` does, and none of its arguments."""
    programs = (program for statement in _statements(command) for program in _programs(statement))
    first = next((each for each in programs if each not in _PREPARES), "")
    return "" if re.search(r"\$\(|`", first) else first


def starting_programs(command: str) -> list[str]:
    """Return the first program of each of its pipes and substitutions."""
    inner = [each.strip("$()`") for each in re.findall(_SUBSTITUTION, command, flags=re.DOTALL)]
    statements = [statement for script in (command, *inner) for statement in _statements(script)]
    return [_programs(pipe)[0] for each in statements for pipe in re.split("\0(?:&&|\\|\\|)\0", each)]


def last_pipes(command: str) -> list[list[str]]:
    """Return the stages of the pipes that its last statement joins with `&&`.

    There are none if one may fail and leave the status 0, as with `||`, `!` or brackets, or if an earlier
    statement does more than prepare.
    """
    *before, last = _statements(command)
    if any(program not in (*_PREPARES, "[", "test") for each in before for program in _programs(each)):
        return []
    if re.search("\0\\|\\|\0|[()]|(?:^|\0)[!{]", masked(last)):
        return []
    return [[stage.strip() for stage in pipe.split("\0|\0")] for pipe in last.split("\0&&\0")]


def _statements(command: str) -> list[str]:
    """Return them with a NUL, which no command can hold, on each side of `|`, `||` and `&&`."""
    line = _without(_COMMENT, command).removesuffix(";")
    marked = _OPERATOR.sub(lambda found: found[1] or f"\0{found[2]}\0", line)
    return [_STOPS_WITH_A_FAILURE.sub("", each) for each in re.split("\0[;&\n]\0", marked)]


def _programs(statement: str) -> list[str]:
    stages = statement.split("\0")[::2]
    return [found[1] if (found := _PROGRAM.match(stage)) and found[1] else "" for stage in stages]


def _without(pattern: str, command: str) -> str:
    """Drop what a pattern finds outside quotes, and join continued lines."""
    line = re.sub(f"({_QUOTED})|{pattern}", lambda found: found[1] or " ", command, flags=re.DOTALL)
    return line.replace("\\\n", "").strip()
