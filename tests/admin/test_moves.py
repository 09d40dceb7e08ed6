"""However a home moves between databases, each request counts once, and no routine is dropped unsaid."""

import asyncio
import random
from collections import Counter

import pytest
import time_machine

from routines import Routines
from routines.core.money import DOLLAR
from routines.scheduling.due import Scheduler
from routines.spend import ledger, limits_copy
from routines.spend.month import this_month
from tests.support import cluster
from tests.support.fixtures import routine
from tests.support.upkeep import make_due, spend, spent

STEPS = 14


def by_routine(app):
    with app.store.read() as session:
        found = ledger.spent_by_routine(session, this_month(session).name)
    return {name: amount / DOLLAR for name, amount in found.items() if amount}


@pytest.mark.parametrize("seed", range(4))
def test_any_walk_between_databases_and_backups(postgres_server, monkeypatch, tmp_path, seed):
    """`known` is what the home has spent or seen; another home spends only in the first PostgreSQL."""
    chance = random.Random(seed)
    places = ["", postgres_server.new_database(), postgres_server.new_database()]
    place, backups, known, unseen, log = 0, [], Counter(), Counter(), []

    def opened(home, at):
        monkeypatch.setenv("ROUTINES_DATABASE_URL", places[at])
        return Routines(tmp_path / home)

    has_come = False
    for step in range(STEPS):
        act = chance.choice(["spend", "spend", "move", "move", "backup", "restore", "put back", "theirs"])
        name, dollars = chance.choice("ab"), 2**step / 64
        if act == "theirs" and has_come:
            with opened("theirs", 1) as theirs:
                spend(theirs, dollars, name)
            unseen[name] += dollars
            log.append(f"theirs {name} {dollars}")
            continue
        if act == "put back" and (file := tmp_path / "home/routines.db").exists():
            old = tmp_path / "old.db"
            log.append("put back" if old.exists() else "copy")
            old.replace(file) if old.exists() else old.write_bytes(file.read_bytes())
        if act == "move":
            place = chance.choice([each for each in range(3) if each != place])
            log.append(f"move {place}")
        with opened("home", place) as app:
            if act in ("move", "restore") and backups and chance.random() < 0.7:
                app.restore(file := chance.choice(backups), agree=True)
                log.append(f"restore {file.name}")
            app.tick()
            if act == "spend":
                spend(app, dollars, name)
                known[name] += dollars
                app.tick()
                log.append(f"spend {name} {dollars}")
            elif act == "backup":
                backups.append(tmp_path / f"backup{step}")
                app.backup(backups[-1])
                log.append(backups[-1].name)
            if place == 1:
                known, unseen, has_come = known + unseen, Counter(), True
            assert (spent(app), by_routine(app)) == (known.total(), known), "; ".join(log)


@pytest.mark.parametrize("restores_at", ["home", "shared"])
def test_a_restore_hides_nothing_that_others_spent_while_the_home_was_away(
    new_home, file, postgres_server, monkeypatch, restores_at
):
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url := postgres_server.new_database())
    with Routines() as first:
        first.tick()
        first.backup(file)
    spend(new_home("theirs", url), 4)
    monkeypatch.delenv("ROUTINES_DATABASE_URL")
    with Routines(first.settings.home) as away:
        if restores_at == "home":
            away.restore(file, agree=True)
        spend(away, 2)
        away.tick()
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url)
    with Routines(first.settings.home) as back:
        if restores_at == "shared":
            back.restore(file, agree=True)
        assert spent(back) == 6


def dump(app):
    """Copy the money's tables, and give a function that puts them back."""
    tables = ("ledger", "total", "fact", "spending_limit")
    cluster.sql(app, ";".join(f"CREATE TABLE old_{each} AS TABLE {each}" for each in tables))
    back = ";".join(f"TRUNCATE {each}; INSERT INTO {each} TABLE old_{each}" for each in tables)
    return lambda: cluster.sql(app, back)


def test_a_home_that_slept_through_a_put_back_undoes_no_later_raise(new_home, postgres_server):
    url = postgres_server.new_database()
    ours, asleep = new_home("ours", url), new_home("asleep", url)
    ours.set_spending("2")
    put_back = dump(ours)
    spend(ours, 2)
    asleep.keep_paused()
    put_back()
    ours.set_spending("5")
    now = asleep.spending()
    assert (now.limit_usd, now.spent_usd, now.kept_paused) == (5, 2, False)


def test_a_move_counts_once_what_was_spent_while_the_clock_was_fast(app, file, postgres_server, monkeypatch):
    with time_machine.travel("2027-03-10 09:00Z") as time:
        spend(app, 3)
        time.shift(-3600)
        app.backup(file)
        monkeypatch.setenv("ROUTINES_DATABASE_URL", postgres_server.new_database())
        with Routines() as moved:
            assert moved.restore(file, agree=True).spent_usd == 3


def test_keep_paused_does_not_come_back_after_a_time_with_no_limit(app, file):
    app.set_spending(None)
    app.backup(file)
    app.set_spending("1")
    spend(app, 1)
    app.keep_paused()
    app.restore(file, agree=True)
    assert not app.set_spending("50").paused


@pytest.mark.parametrize("their_looks", [1, 5])
def test_what_another_home_spends_after_an_old_dump_is_put_back_is_added(
    new_home, postgres_server, their_looks
):
    ours, theirs = (
        new_home(name, url) for url in [postgres_server.new_database()] for name in ("ours", "theirs")
    )
    spend(ours, 1)
    theirs.tick()
    put_back = dump(ours)
    spend(ours, 2)
    ours.tick()
    put_back()
    for _ in range(their_looks):
        spend(theirs, 4)
        theirs.tick()
    assert spent(ours) == spent(theirs) == 3 + 4 * their_looks


async def test_the_home_sees_what_a_run_cost_while_its_scheduler_stays_up(app, provider):
    await asyncio.to_thread(app.save, "job", routine(schedule="hourly"))
    make_due(app)
    scheduler = Scheduler(app.spend)
    async with scheduler.runner.running(), asyncio.timeout(30):
        await scheduler.start_due_runs()
        while not limits_copy.read(app.store).spent:
            await asyncio.sleep(0.1)
    assert limits_copy.read(app.store).spent == provider.billed


def test_the_routines_in_the_file_that_was_left_are_paused_once(
    app, phone, file, postgres_server, monkeypatch
):
    app.save("job", routine("Hello", schedule="hourly", model="none"))
    app.backup(file)
    monkeypatch.setenv("ROUTINES_DATABASE_URL", postgres_server.new_database())
    with Routines() as moved:
        moved.restore(file, agree=True)
        with monkeypatch.context() as after_a_drill:
            after_a_drill.delenv("ROUTINES_DATABASE_URL")
            with Routines() as home:
                home.tick()
                assert home.show("job").state == "active"
    with Routines() as moved:
        moved.tick()
        moved.remove("job")
    monkeypatch.delenv("ROUTINES_DATABASE_URL")
    with Routines() as slipped:
        make_due(slipped)
        slipped.tick()
        assert slipped.history() == [] and any("resume --all" in each["message"] for each in phone())
        assert any("resume --all" in note for note in slipped.restore(file, agree=True).notes)
        slipped.resume_all()
        make_due(slipped)
        slipped.tick()
        assert len(slipped.history()) == 1


def test_a_home_that_joins_hears_what_stayed_behind(app, new_home, phone, file, postgres_server):
    app.set_spending("1")
    app.backup(file)
    new_home("theirs", postgres_server.new_database()).set_spending("5")
    with Routines(app.settings.home) as joined:
        joined.tick()
        assert ["stayed behind" in each["message"] for each in phone()] == [True]
        assert "was $5.00, and is now the backup's $1.00" in joined.restore(file, agree=True).notes[0]


def test_a_time_that_fell_in_the_move_is_named(app, new_home, file):
    with time_machine.travel("2027-03-10 08:49Z") as time:
        app.save("job", routine(schedule="daily at 9", timezone="UTC", model="none"))
        app.backup(file)
        time.shift(1800)
        [note] = new_home().restore(file, agree=True).notes
    assert "fell due after the backup" in note and "routines run job" in note
