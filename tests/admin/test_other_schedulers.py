"""A machine that stays on the old database never makes a routine run, or the limit be spent, twice."""

import contextlib
import os
from datetime import timedelta

import pytest
import time_machine

from routines import Routines
from routines.core import clock
from tests.support import cluster
from tests.support.fixtures import routine
from tests.support.upkeep import spend, spent


@pytest.fixture
def time():
    with time_machine.travel("2037-03-10 08:00Z") as time:
        yield time


@pytest.fixture
def urls(postgres_server):
    return {place: postgres_server.new_database() for place in ("old", "new")}


@pytest.fixture
def on(urls, tmp_path, monkeypatch, time):
    """Opens a machine on a database. Both schedule on the old one, which has a routine at 9."""

    @contextlib.contextmanager
    def on(machine, place):
        monkeypatch.setenv("ROUTINES_DATABASE_URL", urls[place])
        with Routines(tmp_path / machine) as app:
            yield app

    for machine in ("a", "b"):
        with on(machine, "old") as app:
            app.save("job", routine("Hello", schedule="daily at 9", timezone="UTC", model="none"))
            app.tick()
    return on


def restored(on, file, machine="a"):
    with on("a", "old") as app:
        app.backup(file)
    with on(machine, "new") as app:
        return app.restore(file, agree=True).notes


def dumped(on, _):
    with on("a", "old") as old, on("other", "new") as new:
        tables = cluster.sql(new, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        with old.store.read() as source, new.store.write() as target:
            read, write = (each.connection().connection.cursor() for each in (source, target))
            for (table,) in (each for each in tables if not each[0].startswith("procrastinate")):
                write.execute(f'DELETE FROM "{table}"')
                with (
                    read.copy(f'COPY "{table}" TO STDOUT') as out,
                    write.copy(f'COPY "{table}" FROM STDIN') as to,
                ):
                    for block in out:
                        to.write(block)


def runs(on, machine, place):
    with on(machine, place) as app:
        app.tick()
        return len(app.history())


def titles(site):
    return [each["title"] for each in site.pushes() if "routines" in each["title"]]


@pytest.mark.parametrize("move", [restored, dumped])
def test_they_wait_for_a_machine_that_is_still_on_the_old_database(on, file, site, monkeypatch, time, move):
    monkeypatch.setenv("ROUTINES_NOTIFY_PHONE", site.channel())
    move(on, file)
    time.shift(timedelta(hours=1, seconds=1))
    assert (runs(on, "a", "new"), runs(on, "b", "old")) == (0, 1)
    with on("b", "old") as app:
        spend(app, 2)
        app.tick()
        os.utime(app.store.limits_copy, (clock.now().timestamp(),) * 2)  # files keep the real time
        left = app.store.limits_copy
    with on("a", "new") as app:
        spend(app, 1)
    time.shift(60)
    with on("b", "new") as app:
        app.tick()
        left.touch()
        app.store.limits_copy.touch()
        assert (len(app.history()), spent(app)) == (0, 3)
    time.shift(timedelta(days=1))
    assert (runs(on, "a", "new"), runs(on, "b", "new")) == (1, 1)
    assert "job fell due on the old database" in str(site.pushes())
    assert titles(site) == ["Your routines wait for another machine", "Your routines wait no longer"]


@pytest.mark.parametrize("move", [restored, dumped])
def test_a_time_that_nobody_ran_in_the_wait_is_made_up(on, file, time, move):
    move(on, file)
    time.shift(timedelta(minutes=70))
    assert (runs(on, "a", "new"), runs(on, "b", "new")) == (0, 1)


def test_the_wait_is_shown_until_the_person_ends_it_and_loses_no_time(on, file, time):
    [note] = restored(on, file)
    assert "routines resume --all" in note and restored(on, file) == (note,)
    time.shift(timedelta(minutes=70))
    with on("a", "new") as app:
        assert any("each runs twice" in each.problem for each in app.doctor())
        app.resume_all()
        assert not any("each runs twice" in each.problem for each in app.doctor())
    assert runs(on, "a", "new") == 1


def test_a_routine_that_is_resumed_alone_comes_with_the_warning(on, file):
    restored(on, file)
    with on("a", "new") as app:
        assert any("each runs twice" in note for note in app.resume("job").notes)


def test_ending_the_wait_names_what_fell_due_before_another_machine_came(on, file, site, monkeypatch, time):
    monkeypatch.setenv("ROUTINES_NOTIFY_PHONE", site.channel())
    runs(on, "retired", "old")
    restored(on, file)
    time.shift(3700)
    with on("b", "old") as app:
        os.utime(app.store.limits_copy, (clock.now().timestamp(),) * 2)
    with on("b", "new") as app:
        app.tick()
        app.resume_all()
        app.tick()
    assert "routines run job" in site.pushes()[-1]["message"]


def test_a_routine_that_a_second_backup_brings_waits_too(on, file):
    restored(on, file)
    with on("b", "old") as app:
        app.save("more", routine("Hello", schedule="hourly", model="none"))
        app.backup(file)
    with on("a", "new") as app:
        app.restore(file, agree=True)
        assert {each.state for each in app.list()} == {"paused"}


def test_a_meeting_whose_reminder_fell_in_the_wait_still_gets_it(on, file, time, tmp_path):
    event = "BEGIN:VEVENT\nUID:1\nSUMMARY:Talk\nDTSTART:20370310T093000Z\nEND:VEVENT"
    (calendar := tmp_path / "c.ics").write_text(f"BEGIN:VCALENDAR\n{event}\nEND:VCALENDAR")
    with on("a", "old") as app:
        app.save("prep", routine("Hello", when={"calendar": str(calendar), "before": "1h"}, model="none"))
        app.tick()
    restored(on, file)
    time.shift(timedelta(minutes=42))
    assert (runs(on, "a", "new"), runs(on, "b", "new")) == (0, 1)


def test_a_rehearsal_does_not_spare_the_move_its_wait(on, file, time):
    restored(on, file)
    with on("a", "new") as app:
        cluster.sql(app, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    restored(on, file)
    time.shift(3601)
    assert runs(on, "a", "new") == 0


def test_time_off_and_the_wait_each_outlast_the_other(on, file, time):
    restored(on, file)
    with on("a", "new") as app:
        assert "So they wait" in app.pause_all(until="2037-03-12")[0].notes[0]
    time.move_to("2037-03-14 09:00:01Z")
    assert runs(on, "a", "new") == 0
    with on("a", "new") as app:
        app.pause_all(until="2037-03-20")
        assert [each.paused_until.day for each in app.resume_all()] == [20]


def test_a_one_off_whose_time_came_on_the_old_database_is_not_called_missed(
    on, file, site, monkeypatch, time
):
    monkeypatch.setenv("ROUTINES_NOTIFY_PHONE", site.channel())
    with on("a", "old") as app:
        app.save("job", routine("Hello", schedule="2037-03-10T09:00+00:00", model="none"))
    restored(on, file)
    time.shift(3700)
    with on("b", "old") as app:
        app.tick()
        os.utime(app.store.limits_copy, (clock.now().timestamp(),) * 2)
    assert runs(on, "b", "new") == 0
    assert "should have run there" in site.pushes()[-1]["message"]


@pytest.mark.parametrize("until", [None, "2037-03-20"])
@pytest.mark.parametrize("place", ["old", "new"])
def test_a_machine_that_comes_ends_no_pause_of_the_persons(on, file, time, until, place):
    if place == "new":
        restored(on, file)
    with on("a", place) as app:
        app.pause_all(until=until)
    if place == "old":
        restored(on, file)
    time.shift(3601)
    assert runs(on, "b", "new") == 0
    time.move_to("2037-03-22 09:00:01Z")
    assert bool(runs(on, "b", "new")) == bool(until)


def test_nothing_waits_for_a_machine_that_came_first_or_is_long_gone(on, file, time):
    time.shift(timedelta(days=8))
    assert not any("scheduler" in note for note in restored(on, file))
    runs(on, "b", "old")
    with on("a", "old") as app:
        app.backup(file)
    runs(on, "b", "new")
    with on("a", "new") as app:
        assert not any("scheduler" in note for note in app.restore(file, agree=True).notes)


def test_another_spelling_of_the_address_is_no_move(on, urls, time):
    urls["new"] = urls["old"] + "&options=-csearch_path%3Dpublic"
    time.shift(3601)
    assert runs(on, "a", "new") == 1


def test_a_new_home_waits_for_all_but_the_machine_that_made_the_backup(on, file, time):
    wait, maker = restored(on, file, "c")
    time.shift(3601)
    assert "So they wait" in wait and "see that none runs" in maker
    assert (runs(on, "c", "new"), runs(on, "b", "new")) == (0, 1)
