"""What can be told of a `curl` or `wget` command from its text and its status."""

import asyncio
import getopt
import re
import shlex
from collections.abc import Mapping
from itertools import takewhile
from string import Template
from urllib.parse import urlsplit

from routines.core.children import Finished
from routines.core.typed_secrets import typed_addresses

CONNECT_SECONDS = 5
_NOT_CONNECTED = (5, 6, 7)
_LONE = re.compile(r"""(?!.*(?:\$\(|`))curl\s(?:'[^']*+'|"[^"]*+"|\\\n|[^;&|'"\n])*+\s*""", re.DOTALL)
_GOES_ROUND_DNS = re.compile(r"\s(?:-[\w#]{0,9}x|--(?:connect-to|proxy|resolve|socks|unix-socket))")
_SHORT_OPTIONS = "01246#fGgIiJjkLNnOpqRSsvA:b:C:c:D:E:e:H:m:o:r:U:u:w:x:Y:y:z:"
_LONG_OPTIONS = """
anyauth basic compressed create-dirs digest disable fail fail-early fail-with-body get globoff head http1.0
http1.1 http2 http3 include insecure ipv4 ipv6 location location-trusted negotiate netrc netrc-optional
no-buffer no-keepalive no-progress-meter ntlm path-as-is progress-bar remote-name retry-all-errors
retry-connrefused show-error silent ssl-reqd tlsv1 tlsv1.2 tlsv1.3 verbose aws-sigv4= cacert= capath= cert=
cert-type= ciphers= connect-timeout= connect-to= cookie= cookie-jar= dump-header= etag-compare= etag-save=
header= interface= key= limit-rate= max-filesize= max-redirs= max-time= netrc-file= noproxy= oauth2-bearer=
output= pinnedpubkey= proto= proxy= proxy-user= range= referer= resolve= retry= retry-delay= retry-max-time=
socks5= socks5-hostname= speed-limit= speed-time= stderr= time-cond= unix-socket= url= url-query= user=
user-agent= write-out=
"""
"""With the short ones, those that send no data. One that isn't listed may."""
_FOLLOWS = {"-L", "--location", "--location-trusted"}


async def sent_nothing(command: str, done: Finished, env: Mapping[str, str]) -> bool:
    """Say whether it is one `curl` GET that reached no server, and so may be run again."""
    if done.status not in _NOT_CONNECTED or done.output or not _LONE.fullmatch(command):
        return False
    try:
        options, addresses = _parse(Template(command).safe_substitute(env))
    except (ValueError, getopt.GetoptError):
        return False
    if len(addresses) == 1 and (_GOES_ROUND_DNS.search(command) or not options & _FOLLOWS):
        return True
    # The status is that of its last request, so an earlier one may have got through.
    return not any(await asyncio.gather(*map(_may_connect, addresses)))


def _parse(command: str) -> tuple[set[str], list[str]]:
    """Return a `curl` command's options and addresses."""
    words = shlex.split(command.replace("\\\n", ""))[1:]
    given, rest = getopt.gnu_getopt(words, _SHORT_OPTIONS, _LONG_OPTIONS.split())
    addresses = takewhile(lambda word: not word.startswith(("#", ">", "2>", "<")), rest)
    return {name for name, _ in given}, [*addresses, *(value for name, value in given if name == "--url")]


async def _may_connect(address: str) -> bool:
    try:
        parts = urlsplit(address if "://" in address else f"http://{address}")
        async with asyncio.timeout(CONNECT_SECONDS):
            _, line = await asyncio.open_connection(
                parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
            )
    except OSError:
        return False
    except ValueError:  # such as a range of ports
        return True
    line.close()
    return True


def looked_up(command: str) -> list[str]:
    """Return the addresses whose hosts it will look up."""
    is_direct = command.startswith(("curl ", "wget ")) and not _GOES_ROUND_DNS.search(command)
    return list(typed_addresses(command)) if is_direct else []
