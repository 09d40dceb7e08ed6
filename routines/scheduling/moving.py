"""Noticing that the home has moved to another database under a process that stays up."""

import asyncio
import contextlib
import logging
import time

from routines.core.errors import InputError
from routines.core.settings import Settings
from routines.store.database import Store

log = logging.getLogger("routines")


class MoveWatch:
    """Sets `stop` once `.env` names another database, and a command has used that since this process began.

    Left on the old one, the process would run each routine a second time, against a ledger of its own.
    """

    def __init__(self, store: Store, settings: Settings, stop: asyncio.Event) -> None:
        self._store, self._settings, self._stop = store, settings, stop
        self._began = time.time()
        self.found = False

    async def look(self) -> None:
        self._settings = self._settings.fresh()
        with contextlib.suppress(InputError, OSError):  # a slip in `.env` moves nothing
            named = Store(self._settings).limits_copy
            is_in_use = named != self._store.limits_copy and named.stat().st_mtime > self._began
            if is_in_use and not self._stop.is_set():
                log.info("This home has moved to another database. Restarting.")
                self.found = True
                self._stop.set()
