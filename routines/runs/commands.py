"""Runs a `command` source once for each due time, however often its run is tried."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace

from sqlalchemy import ColumnElement
from sqlmodel import col, delete, update

from routines.core.errors import RoutinesError
from routines.core.notice import Action
from routines.core.outcome import Halt, needs_you
from routines.runs import inputs
from routines.runs.attempt import Attempt
from routines.sources.base import Reading
from routines.store.tables import InputRow


class CommandOutputs:
    def __init__(self, attempt: Attempt, before_running: Callable[[], Awaitable[None]]) -> None:
        self._attempt, self._before_running = attempt, before_running
        with attempt.store.read() as session:
            self._owed = inputs.outputs(session, attempt.run)
        self._used: dict[tuple[str, int], Reading] = {}
        for cut_off in [each for each in self._owed if each.data is None]:
            self._deal_with(cut_off)

    def _deal_with(self, cut_off: InputRow) -> None:
        run_id = self._attempt.run_id
        if not self._attempt.take_decision():
            text = "Its command was cut off in mid-run, so it wasn't run again by itself."
            actions = Action("Run it again", "continue", run_id), Action("Leave it", "stop", run_id)
            raise Halt(needs_you(text, *actions))
        self._owed.remove(cut_off)
        self._drop(cut_off.number)

    async def once(self, key: str, read: Callable[[], Awaitable[Reading]]) -> Reading:
        """Return what the command printed for this due time, running it if it hasn't been."""
        attempt, run = self._attempt, self._attempt.run
        for each in self._owed:
            if (each.run_id, each.key) == (run.id, key) and each.data and each.data["due"] == str(run.due_at):
                return self._use(each.number, Reading(**each.data["reading"]))
        await self._before_running()
        with attempt.write() as session:
            number = inputs.add(
                session, run, [{"kind": "output", "key": key, "data": None, "owed": inputs.OWED_TO}]
            )
        try:
            reading = await read()
        except (RoutinesError, Halt):  # it ended, and the run says how
            self._drop(number)
            raise
        hide = attempt.settings.redact
        reading = replace(reading, text=hide(reading.text), digest=hide(reading.digest))
        with attempt.write() as session:
            data = {"due": str(run.due_at), "reading": asdict(reading)}
            session.exec(update(InputRow).where(*self._row(number)).values(data=data))
        return self._use(number, reading)

    def earlier(self) -> list[tuple[InputRow, Reading]]:
        """Return what was printed for earlier due times and no result has covered, each text once."""
        seen = {reading.text for reading in self._used.values()}
        found: list[tuple[InputRow, Reading]] = []
        for each in self._owed:
            if each.data and (each.run_id, each.number) not in self._used and len(found) < inputs.MOST_OWED:
                reading = self._used[each.run_id, each.number] = Reading(**each.data["reading"])
                if reading.digest and reading.text not in seen:
                    seen.add(reading.text)
                    found.append((each, reading))
        return found

    @property
    def given(self) -> list[tuple[str, int]]:
        return list(self._used)

    def _use(self, number: int, reading: Reading) -> Reading:
        self._used[self._attempt.run_id, number] = reading
        return reading

    def _row(self, number: int) -> tuple[ColumnElement[bool], ...]:
        return col(InputRow.run_id) == self._attempt.run_id, col(InputRow.number) == number

    def _drop(self, number: int) -> None:
        with self._attempt.write() as session:
            session.exec(delete(InputRow).where(*self._row(number)))
