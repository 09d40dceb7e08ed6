"""No damage to the database loosens a limit."""

import os
import time
from datetime import timedelta

import pytest
import time_machine

from routines import Routines
from routines.admin.restore import restore
from routines.core.errors import InputError, StoreError
from routines.core.money import DOLLAR
from routines.core.usage import Usage
from routines.scheduling.alarm import all_clear
from routines.scheduling.due import Scheduler
from routines.service.base import wait_for
from routines.spend import ledger, stored_limits
from routines.spend.month import this_month
from routines.store.tables import Row
from tests.support import cluster
from tests.support.fixtures import routine
from tests.support.upkeep import DAMAGE, overwrite_table, spend

LOSSES = DAMAGE | {"limits": lambda file: overwrite_table(file, "spending_limit")}


@pytest.fixture(params=[*LOSSES, "postgres"])
def lose(request, monkeypatch):
    """Damages the database, each time in another way."""
    if request.param == "postgres":
        monkeypatch.setenv("ROUTINES_DATABASE_URL", request.getfixturevalue("postgres_server").new_database())

    def lose(app):
        if request.param == "postgres":
            cluster.sql(app, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        else:
            app.close()
            LOSSES[request.param](app.store.file)

    return lose


def limits(app):
    now = app.spending(read_plans=False)
    return now.limit_usd, now.plan_room_percent


def test_limits_set_after_the_backup_outlast_the_database(lose, app, file):
    app.backup(file)
    app.set_spending("3", plan_room=60)
    for _ in range(2):
        lose(app)
        assert app.restore(file, agree=True).powers == ()
        assert limits(app) == (3, 60)


def test_spending_since_the_backup_counts_as_the_scheduler_last_saw_it(lose, app, file):
    spend(app, 1)
    app.backup(file)
    spend(app, 2)
    app.tick()
    lose(app)
    assert app.restore(file, agree=True).spent_usd == 3
    lose(app)
    assert app.restore(file, agree=True, spent="2").spent_usd == 3
    lose(app)
    assert "counts $3" in "".join(restore.salvage(app, "1"))


@pytest.mark.parametrize(("stated", "counted"), [("2", 3.5), ("3", 3.5), ("5", 5.5)])
def test_spending_that_was_stated_counts_once_when_backups_bring_it_back(
    lose, app, file, tmp_path, new_home, stated, counted
):
    spend(app, 1)
    app.backup(file)
    spend(app, 2)
    app.backup(newer := tmp_path / "newer")
    lose(app)
    restore.salvage(app, stated)
    app.backup(salvaged := tmp_path / "salvaged")
    spend(app, 0.5)
    for each in (file, newer, salvaged, file, newer):
        app.restore(each, agree=True)
    assert app.spending().spent_usd == counted
    assert "ledger" not in [each.kind for each in app.doctor()]
    app.backup(last := tmp_path / "last")
    other = new_home()
    assert [other.restore(each, agree=True) for each in (newer, salvaged, last)][-1].spent_usd == counted


def test_a_higher_limit_in_the_backup_is_listed_before_it_wins(lose, app, file):
    app.set_spending("10")
    app.backup(file)
    app.set_spending("3")
    lose(app)
    assert app.restore(file).powers == ("A monthly limit of $10",)
    app.restore(file, agree=True)
    lose(app)
    restore.salvage(app, "0")
    assert limits(app) == (10, 80)


def test_keep_paused_outlasts_the_database(lose, app, file):
    app.set_spending("2")
    app.backup(file)
    app.set_spending("1")
    spend(app, 1)
    assert app.keep_paused().kept_paused
    lose(app)
    app.restore(file, agree=True)
    assert not app.spend.allow("job", "anthropic/claude-haiku-4-5")


def test_keep_paused_moves_to_a_new_home(app, file, new_home):
    app.set_spending("1")
    spend(app, 1)
    app.keep_paused()
    app.backup(file)
    (other := new_home()).restore(file, agree=True)
    assert other.spending().kept_paused and "Paused, as you chose" in other.spending().message


@pytest.mark.parametrize(("limit", "dollars"), [(..., 20), (3 * DOLLAR, 3), (None, None)])
def test_the_scheduler_copies_a_limit_that_was_set_elsewhere(app, limit, dollars):
    if limit is not ...:
        with app.store.write() as session:
            stored_limits.put(session, "month", limit)
    app.tick()
    app.close()
    DAMAGE["deleted"](app.store.file)
    assert "was lost" not in "".join(restore.salvage(app, "0"))
    assert limits(app) == (dollars, 80)


@pytest.mark.parametrize(
    "copy", [b"", b"\xff{", b'{"limits": {"month": -1}, "kept_paused": null, "ledger": ""}']
)
def test_with_the_copy_lost_too_a_salvage_lets_nothing_be_spent(app, provider, copy):
    app.set_spending("3")
    app.save("job", routine(schedule="daily at 7"))
    app.close()
    LOSSES["limits"](app.store.file)
    app.store.limits_copy.write_bytes(copy)

    said = "\n".join(restore.salvage(app, None))

    assert "monthly limit was lost" in said and "Routines may" not in said
    cluster.make_due(app)
    app.tick()
    assert (cluster.statuses(app), provider.requests) == (["skipped"], [])
    assert "They start again when you raise it." in app.history()[0].message
    app.set_spending("3")
    app.tick()
    assert cluster.statuses(app) == ["succeeded"]


def test_with_the_copy_lost_too_a_restore_lists_any_limit_and_says_to_check(app, file):
    app.set_spending("10")
    app.backup(file)
    app.close()
    LOSSES["limits"](app.store.file)
    app.store.limits_copy.unlink()
    done = app.restore(file, agree=True)
    assert done.powers == ("A monthly limit of $10",) and "routines spending" in done.notes[-1]


def test_an_edit_that_the_damage_spared_is_named_before_it_is_replaced(app, file):
    app.save("job", routine(monthly_limit=5))
    app.backup(file)
    app.save("job", routine(monthly_limit=1))
    app.close()
    LOSSES["limits"](app.store.file)
    assert app.restore(file).replaces == ("job",)


def test_a_restore_says_when_routines_own_limits_may_be_lost(app, file):
    app.save("job", routine(model="none"))
    app.backup(file)
    app.change("job", monthly_limit="0.1")
    app.close()
    DAMAGE["deleted"](app.store.file)
    assert "their own limits too" in "".join(app.restore(file, agree=True).notes)


def test_a_routines_own_limit_that_the_backup_lacks_is_listed(app, file):
    app.save("job", routine(model="none"))
    app.backup(file)
    app.change("job", monthly_limit="0.1", run_limit="2")
    assert app.restore(file).powers == (
        "job loses its own run limit of $2",
        "job loses its own monthly limit of $0.10",
    )


@pytest.fixture
def put_back_an_old_copy(database, app):
    """Copies every table now. Call it to put them back, as a dump or a file would."""
    app.save("job", routine(schedule="daily at 7"))
    app.tick()
    with app.store.read() as session:
        old = {each: session.exec(each.select()).mappings().all() for each in Row.metadata.sorted_tables}

    def put_back():
        with app.store.write() as session:
            for table in reversed(old):
                session.exec(table.delete())
            for table, rows in old.items():
                for row in rows:
                    session.exec(table.insert().values(**row))

    return put_back


def test_an_old_copy_of_the_database_loosens_nothing(app, provider, phone, put_back_an_old_copy):
    app.set_spending("1", plan_room=60)
    spend(app, 1)
    app.keep_paused()
    put_back_an_old_copy()
    cluster.make_due(app)
    app.tick()
    app.tick()
    now = app.spending(read_plans=False)
    assert (limits(app), now.spent_usd, now.kept_paused, provider.requests) == ((1, 60), 1, True, [])
    assert sum("older copy" in each["message"] for each in phone()) == 1


@pytest.mark.parametrize("anyway", [False, True])
def test_a_request_before_the_next_tick_sees_an_old_copy(app, provider, put_back_an_old_copy, anyway):
    app.set_spending("1")
    spend(app, 1)
    app.tick()
    put_back_an_old_copy()
    run = app.run("job", anyway=anyway)
    app.tick()
    assert len(provider.requests) == anyway
    assert app.spending().spent_usd == pytest.approx(1 + run.cost.usd)


@pytest.mark.parametrize("by_hand", [True, False])
def test_the_last_run_is_not_forgotten_and_is_shown_at_once(app, provider, put_back_an_old_copy, by_hand):
    cluster.make_due(app)
    app.run("job") if by_hand else app.tick()
    put_back_an_old_copy()
    assert round(app.spending().spent_usd * 1e6) == provider.billed > 0


def test_a_routines_own_limit_holds_on_an_old_copy(app, provider, put_back_an_old_copy):
    app.spend.record("job", Usage(input_tokens=1_000_000), model="anthropic/claude-haiku-4-5")
    app.tick()
    put_back_an_old_copy()
    app.change("job", monthly_limit="1")
    assert (app.run("job").guard, provider.requests, app.spending().spent_usd) == ("month", [], 1)


def test_a_running_scheduler_sees_an_old_copy_at_its_next_look(app, put_back_an_old_copy):
    scheduler = Scheduler(app.spend)
    wait_for(scheduler.start_due_runs())
    app.set_spending("0")
    put_back_an_old_copy()
    wait_for(scheduler.start_due_runs())
    assert limits(app) == (0, 80)


def test_a_limit_that_is_set_on_an_old_copy_stands(app, put_back_an_old_copy):
    app.set_spending("1", plan_room=60)
    put_back_an_old_copy()
    app.set_spending("5")
    app.tick()
    assert limits(app) == (5, 60)


def test_a_home_that_comes_to_an_empty_database_says_so_each_time(app, phone, postgres_server, monkeypatch):
    monkeypatch.setenv("ROUTINES_DATABASE_URL", postgres_server.new_database())
    with Routines() as on_postgres:
        on_postgres.save("job", routine(model="none"))
        on_postgres.tick()
    monkeypatch.delenv("ROUTINES_DATABASE_URL")
    app.tick()
    app.tick()
    assert ["ROUTINES_DATABASE_URL" in each["message"] for each in phone()] == [True]
    assert "ROUTINES_DATABASE_URL" in app.doctor()[0].fix
    with time_machine.travel(timedelta(hours=2)):
        os.utime(on_postgres.store.limits_copy, (time.time(),) * 2)  # it was mended for a while
        app.tick()
    assert len(phone()) == 2


@pytest.mark.parametrize("change", ["another", "respelt", "respelt and wiped", "respelt and put back"])
def test_another_address_for_the_database_loosens_nothing(provider, postgres_server, monkeypatch, change):
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url := postgres_server.new_database())
    with Routines() as before:
        before.set_spending("1")
        spend(before, 1)
        before.tick()
        if "wiped" in change:
            cluster.sql(before, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        elif "put back" in change:
            cluster.sql(before, "TRUNCATE ledger, total, spending_limit; DELETE FROM fact WHERE key > 'd'")
    url = postgres_server.new_database() if change == "another" else f"{url}/."  # its socket's folder
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url)
    with Routines() as after:
        after.save("job", routine())
        assert (after.run("job").guard, provider.requests) == ("month", [])
        after.tick()
        assert (limits(after), after.spending().spent_usd) == ((1, 80), 1)


def test_a_home_that_falls_back_to_the_file_that_it_moved_from_spends_no_more(
    app, provider, phone, file, postgres_server, monkeypatch
):
    app.set_spending("6")
    app.save("job", routine())
    spend(app, 1)
    app.backup(file)
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url := postgres_server.new_database())
    with Routines() as moved:
        moved.restore(file, agree=True)
        spend(moved, 2)
        moved.set_spending("3")
        moved.tick()
    assert phone() == []
    monkeypatch.delenv("ROUTINES_DATABASE_URL")
    monkeypatch.setenv("ROUTINES_DATABSE_URL", url)
    with Routines() as slipped:
        with pytest.raises(InputError, match="ROUTINES_DATABSE_URL means nothing"):
            slipped.run("job")
        assert ["ROUTINES_DATABSE_URL" in each.problem for each in slipped.doctor()] == [True]
    monkeypatch.delenv("ROUTINES_DATABSE_URL")
    with Routines() as back:
        assert (back.run("job").guard, provider.requests) == ("month", [])
        back.set_spending("9")
        spend(back, 1)
        back.tick()
    assert sum("changed to its SQLite file" in each["message"] for each in phone()) == 1
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url)
    with Routines() as mended:
        assert (mended.spending().spent_usd, limits(mended)) == (4, (3, 80))


@pytest.mark.parametrize("before", ["100", "2"])
def test_a_look_at_another_database_lowers_no_limit(new_home, postgres_server, monkeypatch, before):
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url := postgres_server.new_database())
    with Routines() as first:
        first.set_spending(before)
    monkeypatch.delenv("ROUTINES_DATABASE_URL")
    with Routines() as slipped:
        assert limits(slipped) == (min(int(before), 20), 80)
    if before == "2":
        new_home("theirs", url).set_spending("100")
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url)
    with Routines(first.settings.home) as mended:
        assert limits(mended) == (100, 80)


@pytest.mark.parametrize(("change", "after"), [({"limit": "2"}, (2, 80)), ({"plan_room": 60}, (50, 60))])
def test_only_what_was_set_on_another_database_comes_back_from_it(
    app, phone, file, postgres_server, monkeypatch, change, after
):
    app.set_spending("6")
    app.backup(file)
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url := postgres_server.new_database())
    with Routines() as moved:
        moved.restore(file, agree=True)
        moved.set_spending("50")
    monkeypatch.delenv("ROUTINES_DATABASE_URL")
    with Routines() as slipped:
        slipped.set_spending(**change)
        slipped.tick()
        assert f"of a limit of ${limits(slipped)[0]:.2f}" in phone()[0]["message"]
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url)
    with Routines() as mended:
        assert limits(mended) == after


def test_a_move_counts_what_the_old_file_spent_after_the_backup_and_has_out(
    app, provider, file, postgres_server, monkeypatch
):
    app.tick()
    app.backup(file)
    spend(app, 1)
    with app.spend.reserve("job", model="anthropic/claude-haiku-4-5", input_tokens=1000) as out:
        monkeypatch.setenv("ROUTINES_DATABASE_URL", postgres_server.new_database())
        with Routines() as moved:
            assert round(moved.restore(file, agree=True).spent_usd * DOLLAR) == DOLLAR + out.amount


def test_a_process_that_is_left_on_the_old_database_spends_nothing_and_says_nothing_untrue(
    app, provider, phone, file, postgres_server, monkeypatch
):
    app.save("job", routine())
    app.backup(file)
    monkeypatch.setenv("ROUTINES_DATABASE_URL", postgres_server.new_database())
    with Routines() as moved:
        moved.restore(file, agree=True)
        run = app.run("job")
        assert (run.status, provider.requests) == ("failed", []) and "has moved" in run.message
        app.tick()
        moved.tick()
    assert not any("has changed to" in each["message"] for each in phone())


def test_a_restore_is_not_advised_once_it_is_done(app, phone, file, postgres_server, monkeypatch):
    app.tick()
    app.backup(file)
    monkeypatch.setenv("ROUTINES_DATABASE_URL", postgres_server.new_database())
    with Routines() as moved:
        moved.spending()
        moved.restore(file, agree=True)
        moved.tick()
    assert phone() == []


def test_a_home_that_comes_back_adds_what_it_spent_to_what_others_have(
    new_home, postgres_server, monkeypatch
):
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url := postgres_server.new_database())
    with Routines() as first:
        spend(first, 1)
        first.tick()
    monkeypatch.delenv("ROUTINES_DATABASE_URL")
    with Routines() as away:
        away.tick()
        spend(away, 2)
        away.tick()
    spend(new_home("theirs", url), 4)
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url)
    for _ in range(2):  # a reservation leaves the copy as it is
        with Routines(first.settings.home) as back:
            with back.spend.reserve("job", model="anthropic/claude-haiku-4-5", input_tokens=1) as out:
                out.settle(Usage())
            with back.store.read() as session:
                assert ledger.spent(session, this_month(session).name) == 7 * DOLLAR
                assert list(ledger.spent_by_routine(session, this_month(session).name).values()) == [
                    7 * DOLLAR
                ]


def test_what_a_restore_has_put_in_both_databases_counts_once(new_home, file, postgres_server, monkeypatch):
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url := postgres_server.new_database())
    with Routines() as first:
        spend(first, 1)
        first.tick()
        spend(new_home("theirs", url), 4)
        first.backup(file)
    monkeypatch.delenv("ROUTINES_DATABASE_URL")
    with Routines(first.settings.home) as away:
        away.restore(file, agree=True)
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url)
    with Routines(first.settings.home) as back:
        assert back.spending().spent_usd == 5


def test_a_backup_brings_back_each_routines_own_spending(app, file, postgres_server, monkeypatch):
    for name in "abcdefgh":
        app.spend.record(name, Usage(input_tokens=1_000_000), model="anthropic/claude-haiku-4-5")
        if name == "d":
            app.backup(file)
    app.tick()
    monkeypatch.setenv("ROUTINES_DATABASE_URL", postgres_server.new_database())
    with Routines() as moved:
        assert moved.spending().spent_usd == moved.restore(file, agree=True).spent_usd == 8
        with moved.store.read() as session:
            spent = ledger.spent_by_routine(session, this_month(session).name)
    assert spent == dict.fromkeys("abcdefgh", DOLLAR)


def test_a_scheduler_that_stays_up_tells_of_a_misspelt_address(phone, postgres_server, monkeypatch):
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url := postgres_server.new_database())
    with Routines() as running:
        running.tick()
        monkeypatch.delenv("ROUTINES_DATABASE_URL")
        monkeypatch.setenv("ROUTINES_DATABSE_URL", url)
        with pytest.raises(InputError, match="means nothing"):
            running.tick()
        wait_for(all_clear(running.settings, calm=timedelta(0)))  # as a worker does
    assert ["ROUTINES_DATABSE_URL" in each["message"] for each in phone()] == [True]


def test_a_home_that_leaves_counts_what_it_was_shown(new_home, postgres_server, monkeypatch):
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url := postgres_server.new_database())
    with Routines() as first:
        first.tick()
        spend(new_home("theirs", url), 4)
        monkeypatch.setenv("ROUTINES_DATABASE_URL", url)
        assert first.spending().spent_usd == 4
    monkeypatch.delenv("ROUTINES_DATABASE_URL")
    with Routines(first.settings.home) as away:
        assert away.spending().spent_usd == 4


def test_a_first_misspelling_of_the_address_is_named(app, monkeypatch):
    monkeypatch.setenv("ROUTINES_DATABSE_URL", "postgresql://host/name")
    assert "ROUTINES_DATABSE_URL means nothing, so" in app.doctor()[0].problem


def test_a_home_that_joins_a_database_in_use_brings_nothing_to_it(
    app, new_home, postgres_server, monkeypatch
):
    home = str(app.settings.home)
    app.set_spending("1")
    new_home("theirs", url := postgres_server.new_database()).set_spending("100")
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url)
    with Routines(home) as joined:
        joined.tick()
        assert limits(joined) == (100, 80)


@pytest.fixture
def newcomer(file, new_home, postgres_server):
    """A new home, which has begun anew in the wiped PostgreSQL of a home that had a $3 limit."""
    old = new_home("old", url := postgres_server.new_database())
    old.backup(file)
    old.set_spending("3")
    cluster.sql(old, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    with pytest.raises(StoreError):
        old.list()
    (new := new_home("new", url)).save("theirs", routine(model="none"))
    return old, new


def test_a_wiped_database_stays_refused_when_a_new_home_begins_anew_in_it(newcomer):
    old, new = newcomer
    with pytest.raises(InputError, match="--spent"):
        restore.salvage(old, None)
    with pytest.raises(StoreError, match="spending is unknown"):
        old.tick()
    restore.salvage(old, "1")
    assert (limits(old), limits(new), old.count()) == ((3, 80), (3, 80), 1)


def test_a_restore_by_a_new_home_lets_the_old_one_go_on_with_its_limits(newcomer, file):
    old, new = newcomer
    new.restore(file, agree=True)
    old.tick()
    assert limits(new) == (3, 80)
