"""The processes of one home tell of a fault, and of its end, once between them."""

import subprocess
import sys
from datetime import timedelta

from routines.core.errors import StoreError
from routines.scheduling.alarm import all_clear, raise_alarm

OTHER = """
import asyncio
from routines.core.errors import StoreError
from routines.core.settings import Settings
from routines.scheduling.alarm import all_clear, raise_alarm
asyncio.run({})
"""


def in_another_process(call):
    subprocess.run([sys.executable, "-c", OTHER.format(call)], check=True, capture_output=True)


async def test_a_fault_that_two_meet_is_told_once(app, site, phone):
    def while_it_is_sent(_):
        site.pages["/phone"] = "{}"
        in_another_process("raise_alarm(Settings(), StoreError('Away.'))")
        return "{}"

    app.add_channel("phone", f"{site.channel()}?rto=60")
    site.pages["/phone"] = while_it_is_sent
    await raise_alarm(app.settings, StoreError("Away."))
    in_another_process("all_clear(Settings())")
    await all_clear(app.settings, calm=timedelta(0))
    assert [each["title"] for each in phone()] == ["Routines have stopped", "Routines work again"]
