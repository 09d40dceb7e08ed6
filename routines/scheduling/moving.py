"""Noticing that the home has moved to another database under a process that stays up."""

import asyncio
import logging

from routines.store.database import Store

log = logging.getLogger("routines")


class MoveWatch:
    """Sets `stop` once `.env` names another database, and a command has used that since this process began.

    Left on the old one, the process would run each routine a second time, against a ledger of its own.
    """

    def __init__(self, store: Store, stop: asyncio.Event) -> None:
        self._store, self._stop = store, stop
        self.found = False

    async def look(self) -> None:
        if not self._stop.is_set() and self._store.was_left():
            log.info("This home has moved to another database. Restarting.")
            self.found = True
            self._stop.set()
