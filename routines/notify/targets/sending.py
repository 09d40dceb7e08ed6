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
from routines.core.settings import Settings
from routines.core.typed_secrets import command_hider
from routines.definition.outputs import Target
from routines.definition.routine import Routine
from routines.notify.receipts import SILENT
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
    passing: bool = False
    """A result that keeps failing has failed again, so the least tried of the others has a turn."""
    owner: str = field(default_factory=leases.new_owner)

    async def drain(self) -> int:
        """Deliver what is due, up to the first failure, and say how many went."""
        machine, count = machine_name(self.store, self.settings) if self.store.url else None, 0
        lease = f"sending:{self.channel}"
        longest = COMMAND_SECONDS if self.channel.startswith("command:") else 2 * POST_SECONDS  # and a probe
        while True:
            with self.store.write() as session:
                if not leases.acquire(session, lease, self.owner, timedelta(seconds=longest + 15)):
                    return count
                row = None
                if self.passing or not self.failed:
                    row = queue.take(session, self.settings, self.channel, machine, passing=self.passing)
                if not row:
                    leases.release(session, lease, self.owner)
                    return count
                try:
                    if not (found := queue.destination(session, row)):
                        continue
                except InputError as error:  # its routine can't be read
                    queue.failed(session, self.settings, row, error)
                    self.failed, self.passing = True, False
                    continue
            await self._try(_Delivery(self.store, self.settings, *found, row))
            count += not self.failed

    async def _try(self, delivery: "_Delivery") -> None:
        try:
            await delivery.make()
        except InputError as error:
            with self.store.write() as session:
                queue.failed(
                    session, self.settings, row := session.get_one(OutboxRow, delivery.row.id), error
                )
                self.failed, self.passing = True, queue.may_be_passed(row) and not self.failed
        else:
            self.failed = self.passing = False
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
        from routines.core import http
        from routines.notify.targets.posts import Post

        form = "application/json" if Parcel.of(self.row).is_json else "text/plain; charset=utf-8"
        own = {name.lower(): self._filled(value).strip() for name, value in self.target.headers.items()}
        address, was_silent = self._filled(self.target.to).strip(), self.row.last_error == SILENT
        was_let_go = bool(self.row.attempts and not self.row.last_error)
        post = Post(http.client(self.settings), address, own, was_silent, is_up=was_let_go)
        await post.send(self.row.body, {"content-type": form, "idempotency-key": self._key}, POST_SECONDS)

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
