import asyncio
import itertools
import os
import subprocess
import sys
import threading
from datetime import timedelta

import pytest
import time_machine
from sqlmodel import select

from routines.core import clock
from routines.core.errors import InputError, NotFound
from routines.core.notice import Notice
from routines.core.settings import Settings
from routines.notify import channels, delivery, outbox
from routines.notify.channel_queue import LEASE, ChannelQueue
from routines.notify.delivery import deliver, send_now
from routines.scheduling.due import agenda
from routines.store.tables import ChannelRow, OutboxRow
from tests.support.site import Page


@pytest.fixture
def phone(site, monkeypatch):
    monkeypatch.setenv("ROUTINES_NOTIFY_PHONE", site.channel("phone"))


@pytest.fixture
def chat(site, monkeypatch):
    monkeypatch.setenv("ROUTINES_NOTIFY_CHAT", site.channel("chat"))


@pytest.fixture
def traveller():
    with time_machine.travel(clock.now(), tick=False) as traveller:
        yield traveller


@pytest.fixture
async def one_child(monkeypatch):
    """Tests of many rounds share one real child, as each takes most of a second to start."""

    class Shared(delivery.Courier):
        async def __aexit__(self, *_):
            pass

    shared = Shared(Settings())
    monkeypatch.setattr(delivery, "Courier", lambda _: shared)
    yield
    await super(Shared, shared).__aexit__(None, None, None)


def queue(store, *bodies, **options):
    with store.write() as session:
        for body in bodies:
            outbox.enqueue(session, Settings(), "News", Notice(body), **options)


def state(store, run_id="r1"):
    with store.read() as session:
        return outbox.delivery_states(session, [run_id]).get(run_id)


def due(store):
    with store.read() as session:
        return agenda(session).message


def bodies(site, name="phone"):
    return [push["message"] for push in site.pushes(name)]


LONG = "\n\n".join(letter * 3000 for letter in "abc")


def in_parts(site, answer):
    """The URL of a channel that takes `LONG` in three parts."""
    site.pages["/"] = answer
    return f"ntfy://127.0.0.1:{site.port}/topic?mode=private"


def parts(site):
    return "".join(visit.json()["message"].strip()[-1] for visit in site.visits)


async def test_a_channel_is_added_used_and_removed_and_its_url_stays_out_of_the_database(store, site, home):
    url = site.channel("s3cret-topic")
    channels.add_channel(store, Settings(), "My-Phone", f" {url} ")
    assert channels.describe_channels(store, Settings()) == [("my-phone", "JSON")]
    queue(store, f"Sent to {url}", run_id="r1", channels=["my_phone"])
    assert state(store) == "pending"
    assert await deliver(store, Settings()) == 1
    assert (bodies(site, "s3cret-topic"), state(store), due(store)) == (["Sent to [hidden]"], "sent", None)
    assert not [file for file in home.glob("routines.db*") if b"s3cret" in file.read_bytes()]

    queue(store, "Late", run_id="r2")
    channels.remove_channel(store, Settings(), "my-phone")
    assert (channels.describe_channels(store, Settings()), state(store, "r2")) == ([], "failed")
    assert "s3cret" not in (home / ".env").read_text()
    with pytest.raises(NotFound):
        channels.remove_channel(store, Settings(), "my-phone")


@pytest.mark.parametrize(("name", "url"), [("phone", "nonsense://s3cret"), ("json://host/s3cret", "phone")])
def test_a_bad_channel_is_refused_without_showing_its_url(store, name, url):
    with pytest.raises(InputError) as refusal:
        channels.add_channel(store, Settings(), name, url)
    assert "s3cret" not in str(refusal.value)
    assert channels.describe_channels(store, Settings()) == []


async def test_messages_go_once_and_in_order_when_several_senders_start_together(store, site, phone, chat):
    queue(store, *map(str, range(10)))
    assert sum(await asyncio.gather(*(deliver(store, Settings()) for _ in range(3)))) == 20
    assert bodies(site) == bodies(site, "chat") == list(map(str, range(10)))


async def test_a_crashed_sender_only_delays_a_message(store, site, phone, traveller):
    queue(store, "Hello")
    with store.write() as session:
        assert ChannelQueue(Settings(), "phone", owner="another-machine 1 abc").begin(session)
    assert await deliver(store, Settings()) == 0
    traveller.shift(LEASE.total_seconds() + 1)
    assert await deliver(store, Settings()) == 1


async def test_a_hung_channel_holds_up_no_other_and_a_stop_loses_nothing(store, site, phone, chat):
    freed = threading.Event()
    site.pages["/chat"] = lambda _: freed.wait(60) and "{}"
    queue(store, "First")
    sending = asyncio.create_task(deliver(store, Settings()))
    while not (bodies(site) and bodies(site, "chat")):
        await asyncio.sleep(0.02)
    queue(store, "Second")
    while len(bodies(site)) < 2:
        await asyncio.sleep(0.02)
    sending.cancel()
    await asyncio.gather(sending, return_exceptions=True)
    freed.set()
    await deliver(store, Settings())
    assert bodies(site, "chat") == ["First", "First", "Second"]


async def test_a_dead_channel_is_tried_once_a_round_and_catches_up_in_order(
    store, site, phone, traveller, one_child
):
    site.pages["/phone"] = Page("down", 503)
    queue(store, "a", "b", "c", run_id="r1")
    assert await deliver(store, Settings()) == await deliver(store, Settings()) == 0
    assert (bodies(site), state(store)) == (["a"], "pending")
    assert due(store) - clock.now() < timedelta(seconds=5)
    site.pages["/phone"] = "{}"
    traveller.move_to(due(store))
    assert await deliver(store, Settings()) == 3
    assert bodies(site) == ["a", "a", "b", "c"]


async def test_a_channel_that_keeps_failing_is_reported_once_and_given_up_after_a_week(
    store, site, phone, chat, traveller, one_child
):
    site.pages["/phone"] = Page("gone", 404)
    queue(store, "Hello", run_id="r1", channels=["phone"])
    for _ in range(13):
        await deliver(store, Settings())
        traveller.shift(timedelta(hours=12))
    assert state(store) == "pending"
    traveller.shift(timedelta(days=1))
    await deliver(store, Settings())
    assert (state(store), due(store)) == ("failed", None)
    (told,) = site.pushes("chat")
    assert "phone" in told["title"] and "status 404" in told["message"]


async def test_hours_offline_are_not_blamed_on_a_channel_afterwards(
    store, site, phone, chat, traveller, one_child
):
    site.pages["/phone"] = site.pages["/chat"] = Page("", 503)
    queue(store, "Hello", channels=["phone"])
    for _ in range(6):
        await deliver(store, Settings())
        traveller.shift(timedelta(hours=1))
    site.pages["/phone"] = site.pages["/chat"] = "{}"
    site.visits.clear()
    await deliver(store, Settings())
    assert (bodies(site), bodies(site, "chat")) == (["Hello"], [])


async def test_a_message_that_the_service_refuses_does_not_block_the_rest(
    store, site, phone, traveller, one_child
):
    site.pages["/phone"] = lambda visit: Page("{}", 400 if b"poison" in visit.body else 200)
    queue(store, "poison")
    queue(store, "fine", "also fine", run_id="r1")
    for _ in range(4):
        traveller.move_to(due(store))
        await deliver(store, Settings())
    assert state(store) == "sent"


@pytest.mark.parametrize("lost", [0, 1, 2])
async def test_a_part_whose_answer_is_always_lost_goes_three_times_and_the_others_once(
    store, site, monkeypatch, traveller, one_child, lost
):
    def take(visit):
        if visit.json()["message"].strip().endswith("abc"[lost]):
            raise ConnectionError
        return "{}"

    monkeypatch.setenv("ROUTINES_NOTIFY_PHONE", in_parts(site, take))
    queue(store, LONG, run_id="r1")
    for _ in range(6):
        traveller.move_to(due(store) or clock.now())
        await deliver(store, Settings())
    assert (state(store), parts(site)) == ("sent", "abc".replace("abc"[lost], "abc"[lost] * 3))


async def rounds(store, traveller, hours):
    """Deliver whenever something is due, for that long."""
    end = clock.now() + timedelta(hours=hours)
    while (at := due(store)) and at <= end:
        traveller.move_to(max(at, clock.now()))
        await deliver(store, Settings())
    traveller.move_to(end)


@pytest.mark.parametrize("status", [504, 524])
async def test_a_service_that_saves_behind_a_gateway_that_times_out_gets_three_copies(
    store, site, phone, chat, traveller, one_child, status
):
    site.pages["/phone"] = Page("", status)
    queue(store, "a", "b", run_id="r1", channels=["phone"])
    await rounds(store, traveller, 1)
    assert bodies(site) == ["a", "a", "b", "b"]
    assert (state(store), len(site.pushes("chat"))) == ("pending", 1)
    await rounds(store, traveller, 100)
    assert (state(store), bodies(site), len(site.pushes("chat"))) == ("sent", list("aabbab"), 1)


@pytest.mark.parametrize("hours", [0.01, 8])
@pytest.mark.parametrize("hangs", [False, True])
async def test_an_outage_in_which_the_server_is_silent_uses_up_no_copies(
    store, site, monkeypatch, traveller, one_child, hours, hangs
):
    monkeypatch.setenv("ROUTINES_NOTIFY_PHONE", site.channel() + "?rto=0.1" * hangs)
    site.asked = lambda: (hangs and threading.Event().wait(0.5)) or 504
    site.pages["/phone"] = lambda _: Page("", site.asked())
    queue(store, "a", "b", run_id="r1")
    await rounds(store, traveller, hours)
    assert (state(store), len(set(bodies(site)))) == ("pending", len(bodies(site)))
    monkeypatch.setenv("ROUTINES_NOTIFY_PHONE", site.channel())
    site.asked, site.visits[:] = lambda: 204, []
    await rounds(store, traveller, 0.5)
    assert (state(store), bodies(site)) == ("sent", ["a", "b"])


async def test_one_timeout_at_a_gateway_keeps_the_order(store, site, phone, traveller, one_child):
    site.pages["/phone"] = lambda _: Page("{}", 200 if site.visits[1:] else 504)
    queue(store, "a", "b", "c")
    await rounds(store, traveller, 0.02)
    assert bodies(site) == list("aabc")


@pytest.mark.parametrize("status", [502, 504])
async def test_no_recipient_gets_a_copy_while_the_server_is_down(
    store, site, monkeypatch, traveller, one_child, status
):
    monkeypatch.setenv("ROUTINES_NOTIFY_PHONE", f"ntfy://127.0.0.1:{site.port}/one/two?mode=private")
    site.pages["/"], site.asked = Page("", 504), lambda: status
    queue(store, "a")
    await rounds(store, traveller, 0.1)
    assert len(site.visits) == 2


def test_a_try_by_hand_uses_up_no_copy_and_a_good_test_lets_it_go(app, site, phone, traveller):
    site.pages["/phone"] = Page("", 504)
    queue(app.store, "a", run_id="r1")
    asyncio.run(rounds(app.store, traveller, 1))
    app.doctor(fix=True)
    assert (state(app.store), bodies(site)) == ("pending", ["a"] * 3)
    site.pages["/phone"] = "{}"
    app.test_channels()
    app.tick()
    assert (state(app.store), bodies(site)[-1]) == ("sent", "a")


async def test_a_server_that_fails_every_probe_gets_its_copy_once_it_takes_another_message(
    store, site, phone, traveller, one_child
):
    site.pages["/phone"], site.asked = lambda _: Page("{}", 200 if site.visits[1:] else 504), lambda: 502
    queue(store, "a", "b", run_id="r1")
    await rounds(store, traveller, 0.2)
    assert (state(store), bodies(site)) == ("sent", list("aba"))


async def test_no_further_try_is_promised_for_a_message_that_has_had_its_copies(
    store, site, phone, chat, traveller, one_child
):
    site.pages["/phone"] = lambda _: Page("", 504 if site.visits[1:] else 503)
    queue(store, "a", channels=["phone"])
    await rounds(store, traveller, 14)
    assert ["may not have arrived" in body for body in bodies(site, "chat")] == [True]


async def test_a_copy_that_waits_goes_as_soon_as_another_message_gets_through(
    store, site, phone, traveller, one_child
):
    site.pages["/phone"] = Page("", 504)
    queue(store, "a", run_id="r1")
    await rounds(store, traveller, 2)
    site.pages["/phone"] = "{}"
    queue(store, "b")
    await deliver(store, Settings())
    assert (state(store), bodies(site)) == ("sent", ["a", "a", "b", "a"])


async def test_a_message_that_gets_a_part_further_each_try_goes_on_at_once(store, site, monkeypatch):
    every_other = itertools.cycle(["{}", Page("{}", 503)])
    monkeypatch.setenv("ROUTINES_NOTIFY_PHONE", in_parts(site, lambda _: next(every_other)))
    queue(store, LONG, run_id="r1")
    await deliver(store, Settings())
    assert (state(store), parts(site)) == ("sent", "abbcc")


async def test_parts_that_were_taken_before_a_stop_are_not_sent_again(store, site, monkeypatch):
    freed = threading.Event()
    url = in_parts(site, lambda _: (parts(site) == "a" or freed.wait(60)) and "{}")
    monkeypatch.setenv("ROUTINES_NOTIFY_PHONE", url)
    queue(store, LONG)
    sending = asyncio.create_task(deliver(store, Settings()))
    while parts(site) != "ab":
        await asyncio.sleep(0.02)
    await asyncio.sleep(0.02)
    sending.cancel()
    await asyncio.gather(sending, return_exceptions=True)
    freed.set()
    await deliver(store, Settings())
    assert parts(site) == "abbc"


async def test_a_failed_test_is_kept_until_a_message_gets_through(store, site, phone):
    def errors():
        with store.read() as session:
            return session.exec(select(ChannelRow.test_error)).all()

    site.pages["/phone"] = Page("gone", 404)
    delivery.record_test(store, await send_now(Settings(), "A test", "Hello"))
    assert "404" in errors()[0] and channels.describe_channels(store, Settings()) == [("phone", "JSON")]
    site.pages["/phone"] = "{}"
    queue(store, "Hello")
    await deliver(store, Settings())
    assert errors() == [None]


async def test_a_machine_without_the_url_leaves_the_message_for_one_that_has_it(store, site, monkeypatch):
    with store.write() as session:
        session.add(ChannelRow(name="phone", service="JSON"))
    queue(store, "Hello")
    assert await deliver(store, Settings()) == 0
    assert due(store) > clock.now()
    monkeypatch.setenv("ROUTINES_NOTIFY_PHONE", site.channel())
    assert await deliver(store, Settings()) == 1


def test_a_message_for_a_missing_channel_waits_and_the_others_hear_of_it_but_not_its_text(store, chat):
    queue(store, "Private", "Private too", channels=["phone"])
    with store.read() as session:
        rows = session.exec(select(OutboxRow)).all()
    assert [row.state for row in rows if row.channel == "phone"] == ["pending", "pending"]
    (told,) = [str(Notice.stored(row.body, row.actions)) for row in rows if row.channel == "chat"]
    assert "routines notify add phone" in told and "Private" not in told


def test_an_alert_is_queued_once_and_only_with_its_transaction(store, phone):
    def tell(session):
        outbox.tell_once(session, Settings(), "month", "Paused", Notice("At the limit."))

    with pytest.raises(ZeroDivisionError), store.write() as session:
        tell(session)
        raise ZeroDivisionError
    with store.write() as session:
        tell(session)
        tell(session)
        assert len(session.exec(select(OutboxRow)).all()) == 1


async def test_a_test_message_needs_no_database_and_errors_hide_the_url(
    site, phone, home, monkeypatch, capfd
):
    monkeypatch.setenv("ROUTINES_NOTIFY_GONE", f"json://127.0.0.1:{site.port}/s3cret")
    monkeypatch.setenv("ROUTINES_NOTIFY_TYPO", "jsno://s3cret")
    text = "@everyone <@12> <\\!channel> ![x](http://e.test/a) <img src=x> a < 3 <https://e.test/b>"
    errors = await send_now(Settings(), "@here", text)
    assert errors["phone"] is None and "404" in errors["gone"] and "URL" in errors["typo"]
    assert "s3cret" not in f"{errors}{capfd.readouterr()}"
    assert not list(home.iterdir())
    (push,) = site.pushes()
    assert (push["title"], push["message"]) == ("@here", text)


def test_the_process_that_delivers_never_loads_apprise(store, site, phone):
    queue(store, "Hello")
    script = (
        "import asyncio, sys; from routines.notify.delivery import *;"
        "print(asyncio.run(deliver(Store(Settings()), Settings())), 'apprise' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], env=os.environ).split() == [b"1", b"False"]
