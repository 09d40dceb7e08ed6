"""A restore counts all money once, and runs and sends nothing again."""

import itertools
import shutil
from datetime import timedelta
from pathlib import Path

import pytest
import time_machine

from routines import Routines
from routines.admin.restore import restore
from routines.core import clock
from routines.core.errors import InputError
from routines.spend import ledger
from routines.spend.month import fix_zone
from routines.store import facts, schema
from routines.testing import fail
from tests.support.fixtures import eventually, routine
from tests.support.upkeep import DAMAGE, HAIKU, make_due, overwrite_table, spend, spent, sql

FEED = "<rss><channel><title>N</title><item><guid>1</guid><title>Old news</title></item></channel></rss>"


def test_money_spent_before_and_after_a_backup_counts_once_however_often_it_is_restored(app, file, database):
    spend(app, 3)
    app.backup(file)
    spend(app, 4)
    for _ in range(2):
        assert app.restore(file, agree=True).spent_usd == 7
    assert app.doctor() == []


def test_sqlite_and_postgresql_restore_into_each_other(app, file, provider, new_home, postgres_server):
    app.save("brief", routine("Grüße ✓", schedule="daily at 7", timezone="Asia/Tokyo"))
    run = app.run("brief")
    source = app
    for name, url in (("pg", postgres_server.new_database()), ("back", "")):
        source.backup(file)
        target = new_home(name, url)
        spend(target, 1)
        for _ in range(2):
            target.restore(file, agree=True)
        assert spent(target) == pytest.approx(spent(source) + 1)
        assert (target.show("brief"), target.log(run.id)) == (app.show("brief"), app.log(run.id))
        source = target


def test_each_days_spending_comes_back_on_its_day_in_the_ledgers_zone(app, file, new_home):
    with app.store.write() as session:
        facts.ZONE.put(session, "America/New_York")
    for at in ("03-01 05:00", "03-14 04:59", "03-15 04:00", "04-01 03:59"):
        with time_machine.travel(f"2027-{at}Z", tick=False):
            spend(app, 1)
    app.backup(file)
    (other := new_home()).restore(file, agree=True)
    with time_machine.travel("2027-03-20 12:00Z"):
        days = other.spending_by_day(["script"])
        assert days == app.spending_by_day(["script"]) and len(days) == spent(other) == 4


FATES = {"unknown": 0, "open": 5, "estimated": 5, "settled": 2, "corrected": 2}


def meet_fate(app, fate):
    """One request, whose worst case is $5 and whose cost is $2."""
    with app.store.write() as session:
        entry = ledger.Entry("request", fix_zone(session).name, "job", None, HAIKU, clock.now())
        if fate != "unknown":
            ledger.hold(
                session, entry, 5_000_000, clock.now() + timedelta(hours=1), waiting=False, max_output=1
            )
        if fate in ("estimated", "corrected"):
            ledger.estimate(session, ledger.reservations(session))
        if fate in ("settled", "corrected"):
            ledger.settle(session, entry, ledger.Charge(2_000_000, 2_000_000, "list"))


@pytest.mark.parametrize(("theirs", "here"), list(itertools.product(FATES, repeat=2)))
def test_a_request_counts_at_its_real_cost_if_either_store_knows_it(app, file, new_home, theirs, here):
    meet_fate(app, theirs)
    app.backup(file)
    meet_fate(other := new_home(), here)
    for _ in range(2):
        other.restore(file, agree=True)
        month = other.spending()
        assert month.spent_usd + month.reserved_usd == min(
            filter(None, (FATES[theirs], FATES[here])), default=0
        )
    assert other.doctor() == []


def test_a_request_that_was_out_at_the_backup_and_then_refused_is_not_counted(app, file, provider, new_home):
    provider.script = lambda _: (app.backup(file), fail(400, "No."))[1]
    app.save("job", routine())
    assert app.run("job").status == "failed"
    assert app.restore(file, agree=True).spent_usd == 0
    other = new_home()
    for _ in range(2):
        counted = other.restore(file, agree=True).spent_usd
        cost = other.get_run("job").cost
        assert counted == cost.usd == cost.estimated_usd > 0  # it can't know
    assert app.get_run("job").cost.usd == 0
    other.tick()
    assert ([run.status for run in other.history()], len(provider.requests)) == (["stopped"], 1)


def test_money_that_only_the_totals_know_of_stays_counted(app, home, file, new_home):
    spend(app, 3)
    sql(home, "DELETE FROM ledger")
    app.backup(file)
    assert new_home().restore(file, agree=True).spent_usd == app.restore(file, agree=True).spent_usd == 3


def test_nothing_is_run_read_or_told_again(app, file, site, phone, new_home):
    site.pages["/feed"] = FEED
    app.save("news", routine(schedule="daily at 7", model="none", sources=[{"feed": f"{site.url}/feed"}]))
    app.save("call", routine(schedule="in 2 days", model="none", sources=[{"command": "echo Call"}]))
    app.save("after", routine(when={"routine": "news"}, model="none"))
    spend(app, 17)
    app.run("news")
    app.backup(file)
    other = new_home()
    other.add_channel("phone", site.channel())

    with time_machine.travel(clock.now() + timedelta(days=3)):
        app.tick()
        told = len(phone())
        for each in (app, other):
            done = each.restore(file, agree=True)
            runs = len(each.history())
            each.tick()
            assert (len(each.history()), len(phone())) == (runs, told)
        assert (app.show("call").state, other.show("call").state) == ("completed", "paused")
        assert "news fell due" in done.notes[0] and "call came back paused" in done.notes[1]
        assert other.run("news").status == "nothing-to-do"


def test_an_alert_that_was_told_is_not_told_again(app, file, site, phone, new_home):
    spend(app, 17)
    app.tick()
    app.backup(file)
    (other := new_home()).add_channel("phone", site.channel())
    other.restore(file, agree=True)
    spend(other, 0.5)
    other.tick()
    assert len(phone()) == 1


def test_a_due_time_that_ran_elsewhere_does_not_run_here(app, file, new_home):
    app.save("job", routine(schedule="daily at 7", model="none", sources=[{"command": "echo hi"}]))
    app.backup(file)
    (other := new_home()).restore(file, agree=True)
    with time_machine.travel(app.show("job").next_run + timedelta(minutes=1)):
        app.tick()
        app.backup(file)
        other.restore(file, agree=True)
        other.tick()
    assert len(other.history()) == 1


def test_a_held_due_time_stays_held_at_home_and_is_named_elsewhere(app, file, provider, new_home):
    app.save("job", routine(schedule="daily at 7"))
    provider.script = fail(401, "Revoked.")
    make_due(app)
    app.tick()
    app.backup(file)
    provider.script = "Done."

    app.change("job", prompt="Another")
    assert app.restore(file, agree=True).notes == ()
    app.tick()
    assert [run.status for run in app.history()] == ["succeeded"]

    [old_machine, note] = (other := new_home()).restore(file, agree=True).notes
    assert "each runs twice" in old_machine
    assert note.endswith("routines run job") and other.history()[0].message.endswith("routines run job")


def test_a_removed_routine_comes_back_with_its_results(app, file):
    app.save("first", routine("Its result", model="none"))
    app.run("first")
    app.backup(file)
    app.remove("first")
    app.restore(file, agree=True)
    app.save("second", routine(model="none", sources=[{"routine": "first"}]))
    assert "Its result" in app.run("second").output


def test_a_backup_is_restored_by_a_release_with_one_more_migration(
    app, file, new_home, tmp_path, monkeypatch
):
    app.save("job", routine(model="none", summary="Before"))
    app.run("job")
    spend(app, 3)
    app.backup(file)
    folder = shutil.copytree(Path(schema.__file__).with_name("migrations"), tmp_path / "migrations")
    usual, later = schema.alembic_config, f"{int(schema.VERSION) + 1:04}"
    (folder / "versions" / "later.py").write_text(
        f"from alembic import op\nrevision, down_revision = {later!r}, {schema.VERSION!r}\n"
        "def upgrade():\n    op.execute(\"UPDATE ledger SET routine = 'renamed'\")\n"
    )

    def config(connection):
        (found := usual(connection)).set_main_option("script_location", str(folder))
        return found

    monkeypatch.setattr(schema, "alembic_config", config)
    monkeypatch.setattr(schema, "VERSION", later)
    assert (other := new_home()).restore(file, agree=True).spent_usd == 3
    assert (other.history(), sql(other.settings.home, "SELECT routine FROM ledger")) == (
        app.history(),
        [("renamed",)],
    )


def test_a_typed_secret_stays_where_it_is_and_is_asked_for_where_it_is_not(app, file, site, new_home):
    site.pages["/feed"] = FEED
    address = f"{site.url}/feed?token=abcdef"
    app.save("news", text := routine(schedule="daily at 7", model="none", sources=[{"feed": address}]))
    app.save("hook", routine(when="webhook", model="none"))
    hook = app.show("hook").hook
    app.run("news")
    app.backup(file)

    assert app.restore(file, agree=True).notes == ()
    assert (app.show("news").text, app.show("news").state, app.show("hook").hook) == (text, "active", hook)

    notes = "\n".join((other := new_home()).restore(file, agree=True).notes)
    assert "ROUTINES_NEWS_SECRET_1=" in notes and "new address" in notes
    assert other.show("news").state == "paused" and other.show("hook").hook not in (None, hook)
    other.settings.set_env("ROUTINES_NEWS_SECRET_1", address)
    other.resume("news")
    assert other.run("news").status == "nothing-to-do"


@pytest.mark.parametrize(
    "keys",
    [
        {"sources": [{"command": "true mysql -pWeasel72ee"}]},
        {"deliver": [{"command": "true mysql -pWeasel72ee"}]},
        {"sources": [{"command": 'true "http://127.0.0.1/?api_key=Weasel72ee&page=1"'}]},
        {"tools": ["shell"], "allow": ["shell: mysql -pWeasel72ee"]},
        {"stages": [{"name": "one", "prompt": "Log in with password=Weasel72ee"}]},
    ],
)
def test_a_secret_that_nothing_fills_in_must_be_typed_again(app, provider, file, new_home, keys):
    app.save("job", text := routine(schedule="daily at 7", **keys))
    app.backup(file)
    [note] = (other := new_home()).restore(file, agree=True).notes
    assert "in place of ${ROUTINES_JOB_SECRET_1}" in note and "Add a line" not in note
    other.settings.set_env("ROUTINES_JOB_SECRET_1", "Weasel72ee")
    for turn_on in (other.resume, other.run, lambda name: other.pause(name, until="tomorrow")):
        with pytest.raises(InputError, match="took a secret out"):
            turn_on("job")
    assert any("off since a restore" in note for note in other.save("job", text).notes)
    assert any("off since a restore" in each.problem for each in other.doctor())
    assert other.resume("job").state == "active"
    assert not any("off since a restore" in each.problem for each in other.doctor())


def test_each_part_of_an_address_is_asked_for_by_its_place(app, file, new_home):
    address = "http://127.0.0.1/orders?since=${TODAY}&api_key=abcdef123456"
    app.save("job", routine(schedule="daily at 7", model="none", sources=[{"json": address}]))
    app.backup(file)
    [note] = new_home().restore(file, agree=True).notes
    assert "127.0.0.1, all of it before ${TODAY}" in note and "all of it after ${TODAY}" in note


def test_a_secret_in_a_comment_or_a_ping_needs_no_typing(app, file, new_home):
    text = routine(schedule="daily at 7", model="none", ping="https://hc-ping.com/abcdef-123456")
    app.save("job", text.replace("---\n", "---\n# password=Weasel72ee\n", 1))
    app.backup(file)
    [note] = (other := new_home()).restore(file, agree=True).notes
    assert note.count("Add a line") == 1 and "in place of" not in note
    assert other.resume("job").state == "active"


def test_a_command_may_be_handed_the_name_that_a_backup_gave(app, provider):
    app.settings.set_env(name := "ROUTINES_JOB_SECRET_1", "Weasel72ee")
    app.save(
        "job", routine(model="none", sources=[{"command": f"printf ${{{name}}} | wc -c", "env": [name]}])
    )
    assert app.run("job").output.endswith("10")


def test_a_restore_names_the_events_that_it_sets_aside(app, home, file, new_home):
    app.save("hook", routine(when="webhook", model="none"))
    columns = "routine, key, at, text, private, state, failures"
    sql(
        home,
        f"INSERT INTO event ({columns}) VALUES ('hook', 'k', '2027-01-01 00:00:00', 'x', 0, 'waiting', 0)",
    )
    app.backup(file)
    note = new_home().restore(file, agree=True).notes[-1]
    assert "an event set aside" in note and "routines resume hook" in note


def test_a_restore_names_what_it_replaces_and_keeps_the_rest(app, file):
    app.save("job", routine("First", schedule="daily at 7", model="none"))
    app.backup(file)
    app.change("job", prompt="Second")
    app.pause("job")
    app.save("later", routine(model="none"))
    assert app.restore(file, agree=True).replaces == ("job",)
    assert (app.show("job").prompt, app.show("job").state, app.count()) == ("First", "paused", 2)


def test_it_says_up_to_which_day_it_knows_the_month(app, file):
    with time_machine.travel("2027-03-09 08:00Z"):
        app.backup(file)
    with time_machine.travel("2027-03-20 08:00Z"):
        assert "this month's spending up to 9 Mar" in app.restore(file).knows
    with time_machine.travel("2027-04-02 08:00Z"):
        assert "none of this month's" in app.restore(file).knows


@pytest.mark.parametrize(
    ("damage", "counted"), {"header": 3, "page": 7, "cut": 7, "emptied": 3, "deleted": 3}.items()
)
def test_a_damaged_database_is_set_aside_and_its_ledger_kept(app, home, file, damage, counted):
    app.save("job", routine(model="none"))
    spend(app, 3)
    app.backup(file)
    spend(app, 4)
    app.close()
    DAMAGE[damage](database := home / "routines.db")
    left = [database.read_bytes()] if database.exists() else []

    assert app.restore(file).damaged and not list(home.glob("*.damaged-*"))
    for _ in range(2):
        assert app.restore(file, agree=True).spent_usd == counted

    assert [aside.read_bytes() for aside in home.glob("*.damaged-*")] == left
    assert (app.count(), app.doctor()) == (1, [])


def test_a_restore_says_so_when_later_spending_cannot_be_read(app, home, file, tmp_path):
    app.backup(file)
    spend(app, 4)
    shutil.copytree(home, crashed := tmp_path / "crashed")
    DAMAGE["emptied"](crashed / "routines.db")
    with Routines(crashed) as other:
        assert other.doctor()[0].kind == "database"
        assert "--spent AMOUNT" in "".join(other.restore(file, agree=True).notes)


def test_a_process_that_had_the_damaged_file_open_moves_to_the_restored_one(app, home, file, cli):
    spend(app, 3)
    app.backup(file)
    DAMAGE["deleted"](home / "routines.db")
    assert not app.spend.allow("job", HAIKU).ok
    assert cli("restore", file, "--yes").returncode == 0
    spend(app, 1)
    assert cli.json("spending")["spentUsd"] == 4


def test_a_running_scheduler_is_seen_as_soon_as_the_database_is_back(app, home, file, serve):
    server = serve()
    app.backup(file)
    eventually(lambda: server.api.get("/healthz").is_success)
    DAMAGE["deleted"](home / "routines.db")
    app.restore(file, agree=True)
    eventually(lambda: server.api.get("/healthz").is_success, seconds=30)  # its next sign of life takes 60


def test_with_no_backup_you_must_say_what_a_lost_ledger_held(app, home, cli):
    spend(app, 3)
    app.close()
    DAMAGE["header"](home / "routines.db")
    refused = cli("restore", "--salvage")
    assert (refused.returncode, "--spent AMOUNT" in refused.stderr) == (2, True)
    assert not app.spend.allow("job", HAIKU).ok
    restore.salvage(app, "12")
    app.set_spending("20")
    assert (spent(app), app.doctor()) == (12, [])
    with pytest.raises(InputError, match="not damaged"):
        restore.salvage(app, "0")


def test_you_can_say_what_was_spent_after_the_backup(app, home, file):
    spend(app, 3)
    app.backup(file)
    app.close()
    DAMAGE["deleted"](home / "routines.db")
    assert "--spent AMOUNT" in app.restore(file, agree=True).notes[0]
    assert [app.restore(file, agree=True, spent=said).spent_usd for said in ("9", "9", "1")] == [9, 9, 9]


def test_a_salvage_keeps_all_that_the_damage_spared(app, home, provider):
    app.save("job", routine(schedule="daily at 7"))
    app.set_spending("5")
    run = app.run("job")
    app.close()
    overwrite_table(home / "routines.db", "ix_run_status")
    restore.salvage(app, None)
    assert (app.get_run(run.id), app.spending().limit_usd, spent(app)) == (run, 5, run.cost.usd)
