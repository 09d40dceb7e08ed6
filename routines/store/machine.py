"""This machine's name among those that share a database. A machine is a home folder."""

import secrets
import socket

from routines.core.files import replace_text
from routines.core.settings import Settings
from routines.store.database import Store

_FILE = ".machine"


def machine_name(store: Store, settings: Settings) -> str:
    """Return the name, which is kept in the home. Not for use in a transaction."""
    file = settings.home / _FILE
    if not file.exists():
        with store.write():  # two that start together agree on one
            if not file.exists():
                settings.make_home()
                replace_text(file, f"{socket.gethostname()[:24]}-{secrets.token_hex(4)}")
    return known_name(settings)


def known_name(settings: Settings) -> str:
    """Return the name that the home has been given, or else its host's."""
    file = settings.home / _FILE
    return file.read_text(encoding="utf-8").strip() if file.exists() else socket.gethostname()
