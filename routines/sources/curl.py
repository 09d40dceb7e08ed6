"""What can be told of a `curl` or `wget` command from its text and its status."""

import asyncio
import getopt
import re
import shlex
from collections.abc import Mapping
from urllib.parse import urlsplit

from routines.core.children import Finished
from routines.core.typed_secrets import typed_addresses
from routines.sources.shell_text import masked, plain, without_substitutions

CONNECT_SECONDS = 5
_NOT_CONNECTED = (5, 6, 7)
_LONE = re.compile(r"(?:/[\w/.-]*/)?curl\s[^;&|\n]*")
_FETCHES = re.compile(r"(?:/[\w/.-]*/)?(?:curl|wget)\s")
_VARIABLE = re.compile(r"\$(\{)?(\w+)(?(1)(?::?-([^}]*))?\})")
_GOES_ROUND_DNS = re.compile(r"\s(?:-[\w#]{0,9}x|--(?:connect-to|proxy|resolve|socks|unix-socket))")
_SHORT_OPTIONS = "01246#fGgIiJjkLNnOpqRSsvZA:b:C:c:D:d:E:e:H:m:o:r:U:u:w:X:x:Y:y:z:"
_LONG_OPTIONS = """
anyauth aws-sigv4= basic cacert= capath= cert-type= cert= ciphers= compressed connect-timeout= connect-to=
continue-at= cookie-jar= cookie= create-dirs data-raw= data-urlencode= data= digest disable dns-servers=
doh-url= dump-header= etag-compare= etag-save= fail fail-early fail-with-body get globoff head header=
http1.0 http1.1 http2 http3 include insecure interface= ipv4 ipv6 keepalive-time= key-type= key= limit-rate=
location location-trusted max-filesize= max-redirs= max-time= negotiate netrc netrc-file= netrc-optional
no-buffer no-keepalive no-progress-meter no-sessionid noproxy= ntlm oauth2-bearer= output-dir= output=
parallel pass= path-as-is pinnedpubkey= progress-bar proto-redir= proto= proxy-cacert= proxy-header=
proxy-insecure proxy-user= proxy= range= raw referer= remote-header-name remote-name remote-time request=
resolve= retry-all-errors retry-connrefused retry-delay= retry-max-time= retry= show-error silent
socks5-hostname= socks5= speed-limit= speed-time= ssl ssl-no-revoke ssl-reqd stderr= tcp-nodelay time-cond=
tls-max= tlsv1 tlsv1.2 tlsv1.3 unix-socket= url-query= url= user-agent= user= verbose write-out=
"""
"""With the short ones, those whose effect is known. One that isn't listed may send data."""
_FAILED_AT = r"(?m)resolve host: {0}$|connect to {0} port {1}\b"
_FOLLOWS = {"-L", "--location", "--location-trusted"}


async def sent_nothing(command: str, done: Finished, env: Mapping[str, str]) -> bool:
    """Say whether it is one `curl` GET that reached no server, and so may be run again."""
    if done.status not in _NOT_CONNECTED:
        return False
    try:
        options, addresses = _parse(command, env)
        hosts = list(map(_host_and_port, addresses))
    except (ValueError, getopt.GetoptError):
        return False
    if not (hosts and _is_a_get(options)):
        return False
    if not hosts[1:]:
        is_named = re.search(
            _FAILED_AT.format(re.escape(hosts[0][0]), hosts[0][1]), done.stderr + done.stdout
        )
        if is_named or _GOES_ROUND_DNS.search(command) or not options.keys() & _FOLLOWS:
            return True
    elif done.output:
        return False
    # The status is that of its last request, so an earlier one may have got through.
    return not any(await asyncio.gather(*(_connects(*host) for host in hosts)))


def _parse(command: str, env: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Return a lone `curl`'s options and addresses. Raises `ValueError` for any other command."""
    line = plain(command)
    if "$(" in command or "`" in command or not _LONE.fullmatch(masked(line)):
        raise ValueError(command)
    words = [
        _VARIABLE.sub(lambda found: env.get(found[2]) or found[3] or "", word) for word in shlex.split(line)
    ]
    given, rest = getopt.gnu_getopt(words[1:], _SHORT_OPTIONS, _LONG_OPTIONS.split())
    return dict(given), [*filter(None, rest), *(value for name, value in given if name == "--url")]


def _is_a_get(options: Mapping[str, str]) -> bool:
    has_data = any(name.startswith(("-d", "--data")) for name in options)
    methods = {options.get(name, "GET") for name in ("-X", "--request")}
    return methods == {"GET"} and (not has_data or "-G" in options or "--get" in options)


def _host_and_port(address: str) -> tuple[str, int]:
    parts = urlsplit(address if "://" in address else f"http://{address}")
    if not parts.hostname or "{" in parts.hostname:
        raise ValueError(address)
    return parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


async def _connects(host: str, port: int) -> bool:
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            _, line = await asyncio.open_connection(host, port)
    except (OSError, UnicodeError):
        return False
    line.close()
    return True


def count_addresses(command: str, env: Mapping[str, str]) -> int:
    """Return how many addresses a lone `curl` fetches: one, unless it is plain that there are more."""
    try:
        return len(_parse(without_substitutions(command), env)[1]) or 1
    except (ValueError, getopt.GetoptError):
        return 1


def looked_up(command: str) -> list[str]:
    """Return the addresses whose hosts it will look up."""
    line = plain(command)
    return list(typed_addresses(line)) if _FETCHES.match(line) and not _GOES_ROUND_DNS.search(line) else []
