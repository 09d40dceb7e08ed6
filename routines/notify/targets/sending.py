"""One process's turn at a target. The result is only ever data: a file's text, a body or standard input."""

import asyncio
import contextlib
import errno
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from routines.core.children import ChildError, run_command
from routines.core.errors import InputError
from routines.core.login_pages import PORTAL_BYTES
from routines.core.settings import Settings
from routines.core.typed_secrets import command_hider
from routines.definition.outputs import Target
from routines.definition.routine import Routine
from routines.notify.receipts import NO_RECEIPT, is_a_login_page, may_have_taken
from routines.notify.targets import files, queue
from routines.notify.targets.queue import Parcel
from routines.store import leases
from routines.store.database import Store
from routines.store.machine import machine_name
from routines.store.tables import OutboxRow

POST_SECONDS = 30
COMMAND_SECONDS = 300  # as for a command source
KEY_VARIABLE = "ROUTINES_IDEMPOTENCY_KEY"


@dataclass
class TargetQueue:
    """A target's results. It is leased, so they go once and in order with any number of processes."""

    store: Store
    settings: Settings
    channel: str
    failed: bool = False
    owner: str = field(default_factory=leases.new_owner)

    async def drain(self) -> int:
        """Deliver what is due, up to the first failure, and say how many went."""
        machine, count = machine_name(self.store, self.settings) if self.store.url else None, 0
        lease = f"sending:{self.channel}"
        longest = COMMAND_SECONDS if self.channel.startswith("command:") else POST_SECONDS
        while True:
            with self.store.write() as session:
                if not leases.acquire(session, lease, self.owner, timedelta(seconds=longest + 15)):
                    return count
                if self.failed or not (row := queue.take(session, self.settings, self.channel, machine)):
                    leases.release(session, lease, self.owner)
                    return count
                try:
                    if not (found := queue.destination(session, row)):
                        continue
                except InputError as error:  # its routine can't be read
                    queue.failed(session, self.settings, row, error)
                    self.failed = True
                    continue
            await self._try(_Delivery(self.store, self.settings, *found, row))
            count += not self.failed

    async def _try(self, delivery: "_Delivery") -> None:
        try:
            await delivery.make()
        except InputError as error:
            self.failed = True
            with self.store.write() as session:
                queue.failed(session, self.settings, session.get_one(OutboxRow, delivery.row.id), error)
        else:
            with self.store.write() as session:
                queue.went(session, session.get_one(OutboxRow, delivery.row.id))


@dataclass(frozen=True, slots=True)
class _Delivery:
    store: Store
    settings: Settings
    routine: Routine
    target: Target
    row: OutboxRow

    async def make(self) -> None:
        """Try once. Raises `InputError`, whose words hold nothing of an address, a header or a reply."""
        if self.target.kind == "post":
            await self._post()
        elif self.target.kind == "command":
            await self._pipe()
        else:
            try:
                await asyncio.to_thread(self._file)
            except (OSError, RuntimeError, ValueError) as error:
                why = getattr(error, "strerror", None) or "It is not a usable path"
                raise InputError(f"{self._dated(self.target.to)} can't be written: {why}.") from None

    @property
    def _key(self) -> str:
        return f"{self.row.run_id}-{self.row.id}"

    def _dated(self, text: str) -> str:
        return Parcel.of(self.row).dated(text)

    def _filled(self, text: str) -> str:
        return self.settings.expand(self._dated(text))

    def _file(self) -> None:
        folder, text = self.routine.folder, self.row.body
        path = (folder / Path(self._filled(self.target.to)).expanduser()).resolve()
        with self._turn():
            with self.store.read() as session:
                row = session.get_one(OutboxRow, self.row.id)  # another process may have had a go meanwhile
            if row.state == "sent":
                return
            parcel = Parcel.of(row)
            files.make_room(path, folder)
            if self.target.kind == "append":
                self._append(path, parcel)
            elif not (
                parcel.restored and path.exists() and path.stat().st_mtime > row.created_at.timestamp()
            ):
                files.write(path, text.encode(), key=self._key, private=parcel.private)

    def _append(self, path: Path, parcel: Parcel) -> None:
        text = self.row.body
        if parcel.mark and files.settle(parcel.mark, text, key=self._key):
            return
        mark = files.mark(path, text)
        if parcel.restored and mark["copies"] > parcel.earlier_copies:
            return
        with self.store.write() as session:
            queue.keep_mark(session.get_one(OutboxRow, self.row.id), mark)
        files.append(mark, text, private=parcel.private)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """Hold the target's lock. A lease lapses, but a stalled write may land for as long as it lives."""
        from filelock import FileLock, Timeout

        try:
            with FileLock(self.settings.home / "locks" / self.row.channel.replace(":", "-"), blocking=False):
                yield
        except Timeout:
            raise OSError(errno.EBUSY, "an earlier try is still writing to it") from None

    async def _post(self) -> None:
        import httpx

        from routines.core import http

        form = "application/json" if Parcel.of(self.row).is_json else "text/plain; charset=utf-8"
        headers = {"content-type": form, "idempotency-key": self._key}
        headers |= {name.lower(): self._filled(value).strip() for name, value in self.target.headers.items()}
        url, client = self._filled(self.target.to).strip(), http.client(self.settings)
        try:
            async with (
                asyncio.timeout(POST_SECONDS),
                client.stream("POST", url, headers=headers, content=self.row.body, timeout=None) as response,
            ):
                status, start = response.status_code, b""
                if response.is_success and "html" in response.headers.get("content-type", ""):
                    with contextlib.suppress(httpx.HTTPError):  # the status has come
                        start = await anext(response.aiter_bytes(PORTAL_BYTES), b"")
        except TimeoutError:
            raise InputError(f"The server gave no answer in {POST_SECONDS} seconds.") from None
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, ValueError):
            raise InputError("The address or one of its headers is not valid.") from None
        except httpx.HTTPError:
            raise InputError("The server couldn't be reached, or hung up.") from None
        if not response.is_success:
            if may_have_taken(status, url, response.headers.get("location", "")):
                raise queue.MayHaveArrived(
                    f"The server answered HTTP {status}, a redirect, and may have taken the result.",
                    "If it takes each one, have it answer 200, or use a json:// channel.",
                )
            moved = " A redirect is not followed." if response.is_redirect else ""
            raise InputError(f"The server answered HTTP {status}.{moved}")
        if is_a_login_page(start, url, url, self.row.body):
            raise InputError(NO_RECEIPT)

    async def _pipe(self) -> None:
        env = self.settings.child_env(self.row.run_id or "", (*self.routine.env, *self.target.env))
        secrets = [env[name] for name in (*self.routine.env, *self.target.env) if name in env]
        try:
            done = await run_command(
                self._dated(self.target.to),
                cwd=self.routine.folder,
                env=env | Parcel.of(self.row).times | {KEY_VARIABLE: self._key},
                timeout=COMMAND_SECONDS,
                stdin=self.row.body + ("\n" if Parcel.of(self.row).is_json else ""),  # `read` needs it
            )
        except ChildError as error:
            raise InputError(error.message) from None
        if done.status:
            said = command_hider(self.target.to, self.settings)(done.stderr)
            for secret in secrets:
                said = said.replace(secret, "[hidden]")
            said = "".join(filter(str.isprintable, " ".join(said.split())[-300:])).rstrip(".")
            raise InputError(f"The command ended with status {done.status}{said and ': '}{said}.", done.fix)
