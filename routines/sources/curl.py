"""What can be told of a `curl` or `wget` command from its text."""

import re

from routines.core.typed_secrets import typed_addresses

_LONE = re.compile(r"""curl\s(?:'[^']*+'|"[^"]*+"|\\\n|[^;&|'"\n])*+\s*""")
_ACTS = re.compile(r"\$\(|`|\s(?:-[A-Za-z]{0,9}[dFKTX]|--(?:config|data|form|json|request|upload))")
_GOES_ROUND_DNS = re.compile(r"\s(?:-[A-Za-z]{0,9}x|--(?:connect-to|proxy|resolve|socks|unix-socket))")


def only_fetches(command: str) -> bool:
    """Say whether it is one `curl` that sends nothing, and so may be run again."""
    return bool(_LONE.fullmatch(command)) and not _ACTS.search(command)


def looked_up(command: str) -> list[str]:
    """Return the addresses whose hosts it will look up."""
    is_direct = command.startswith(("curl ", "wget ")) and not _GOES_ROUND_DNS.search(command)
    return list(typed_addresses(command)) if is_direct else []
