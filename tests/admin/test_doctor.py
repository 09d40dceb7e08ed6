import os
from unittest import mock

import pytest

from routines.core import clock
from routines.core.errors import Refused
from routines.store import needs
from routines.testing import call, fail
from tests.support.fixtures import routine
from tests.support.site import Page
from tests.support.stand_ins import StandIn
from tests.support.upkeep import DAMAGE, HAIKU, make_due, spend, spent, sql


def found(app, fix=False):
    return {finding.kind: finding for finding in app.doctor(fix)}


def test_a_well_kept_home_is_well_and_a_missing_scheduler_needs_you(app, provider, phone, cli, database):
    app.save("brief", routine(schedule="daily at 7"))
    waiting = cli("doctor")
    assert (waiting.returncode, "routines serve" in waiting.stdout) == (3, True)
    app.tick()
    well = cli("doctor")
    assert (well.returncode, well.stdout, provider.requests) == (0, "All is well.\n", [])


def test_a_reached_limit_is_said_once_until_you_keep_it_paused(app, provider, phone):
    app.save("brief", routine(schedule="daily at 7"))
    spend(app, 21)
    make_due(app)
    app.tick()
    [finding] = app.doctor(fix=True)
    assert "routines spending set" in finding.fix and not finding.fixed
    app.keep_paused()
    assert app.doctor() == []


def test_missing_keys_prices_and_changed_files_are_named_and_left_to_you(app, home, tmp_path, site):
    config = f'[providers.office]\nbase_url = "{site.url}/v1"\n'
    (home / "config.toml").write_text(config + '[prices."office/big"]\ninput = 1\noutput = 2\n')
    (file := tmp_path / "a b.md").write_text(routine(model=HAIKU, sources=[{"feed": "${FEED}"}]))
    app.add(file)
    app.save("office", routine(model="office/big"))
    (home / "config.toml").write_text(config)
    file.write_text(routine("Something else", model=HAIKU))

    findings = app.doctor(fix=True)

    said = "\n".join(f"{finding.problem} {finding.fix}" for finding in findings)
    for words in ("ANTHROPIC_API_KEY=", "FEED=", "routines prices set office/big", f"routines add '{file}'"):
        assert words in said
    assert not any(finding.fixed for finding in findings)


def test_a_routine_that_was_edited_in_place_is_not_a_changed_file(app, tmp_path):
    (file := tmp_path / "note.md").write_text(routine(model="none"))
    app.add(file)
    app.change("note", prompt="Another")
    assert app.doctor() == []


def test_routines_that_fail_wait_or_need_you_are_each_listed(app, provider, phone, site):
    app.save("broken", routine(schedule="daily at 7", model="none", sources=[{"command": "exit 4"}]))
    app.save("asks", routine("Ask", schedule="daily at 7", tools=["shell"]))
    app.save("down", routine("Down", schedule="daily at 7", model="openai/gpt-5"))
    app.save("watch", routine(when={"feed": f"{site.url}/gone"}, model="none"))
    provider.script = lambda request: call("shell", command="ls") if request.api == "anthropic" else fail(401)
    make_due(app)
    app.tick()
    findings = found(app)
    assert {kind: finding.routine for kind, finding in findings.items()} == {
        "failing": "broken",
        "needs-you": "asks",
        "held": "down",
        "trigger": "watch",
    }
    assert "routines approve" in findings["needs-you"].fix


def test_events_that_were_set_aside_are_listed(app, home):
    app.save("hook", routine(when="webhook", model="none"))
    sql(
        home,
        "INSERT INTO event (routine, key, at, text, private, state, failures) "
        "VALUES ('hook', 'k', '2027-01-01 00:00:00', 'x', 0, 'set-aside', 3)",
    )
    assert "routines resume hook" in found(app)["events"].fix


def test_fix_sends_undelivered_messages_and_says_when_it_cannot(app, phone, site):
    app.save("note", routine(model="none", sources=[{"command": "echo hi"}]))
    site.pages["/phone"] = Page("down", 500)
    app.run("note")
    assert not found(app, fix=True)["delivery"].fixed
    site.pages["/phone"], site.visits[:] = "{}", []
    assert found(app, fix=True)["delivery"].fixed
    assert len(phone()) == 1 and app.doctor() == []


def test_fix_closes_an_open_env_file_and_lists_that(app, home, cli):
    (home / ".env").write_text("A_KEY=123456789\n")
    (home / ".env").chmod(0o644)
    done = cli("doctor", "--fix")
    assert (done.returncode, done.stdout.startswith("Fixed: ")) == (0, True)
    assert (home / ".env").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("harm", "fixed", "counted"),
    [
        ("UPDATE total SET spent = 1", True, 5),
        ("DELETE FROM total", True, 5),
        ("UPDATE total SET spent = 9000000 WHERE routine = '' AND length(period) = 7", True, 5),
        ("DELETE FROM ledger WHERE amount = 3000000", False, 5),
    ],
)
def test_fix_lowers_the_months_total_only_when_that_is_certain(app, home, harm, fixed, counted):
    spend(app, 2)
    spend(app, 3)
    sql(home, harm)
    assert found(app, fix=True)["ledger"].fixed == fixed
    assert (spent(app), "ledger" in found(app)) == (counted, not fixed)


@pytest.mark.parametrize("damage", DAMAGE)
def test_doctor_helps_when_the_database_cannot_be_opened(app, home, damage):
    spend(app, 2)
    app.close()
    DAMAGE[damage](home / "routines.db")
    finding = found(app, fix=True)["database"]
    assert "routines restore FILE" in finding.fix and not finding.fixed


def test_broken_settings_are_one_finding(app, home):
    app.save("brief", routine(model=HAIKU))
    (home / "config.toml").write_text("modle = 1")
    assert [(finding.kind, "modle" in finding.problem) for finding in app.doctor()] == [("settings", True)]


def test_a_run_may_not_fix(app, monkeypatch):
    monkeypatch.setenv("ROUTINES_RUN", "a1")
    with pytest.raises(Refused):
        app.doctor(fix=True)


def test_a_key_that_was_just_added_is_no_longer_called_missing(app, provider, phone, monkeypatch):
    key = os.environ["ANTHROPIC_API_KEY"]
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    app.save("brief", routine(schedule="daily at 7"))
    make_due(app)
    app.tick()
    assert ["not set" in finding.problem for finding in app.doctor()] == [True]
    app.settings.set_env("ANTHROPIC_API_KEY", key)
    [finding] = app.doctor(fix=True)
    assert finding.fixed and "not set" not in finding.problem
    app.tick()
    assert (app.doctor(), app.get_run("brief").status) == ([], "succeeded")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"schedule": "daily at 7", "model": HAIKU}, "ANTHROPIC_API_KEY"),
        ({"schedule": "daily at 7", "model": "claude-code"}, "claude"),
        ({"schedule": "daily at 7", "model": "none", "sources": [{"feed": "${FEED}"}]}, "FEED"),
        ({"when": {"feed": "${FEED}"}, "model": "none"}, "FEED"),
    ],
)
def test_a_cause_is_named_once_however_many_runs_met_it(app, phone, keys, cause):
    for name in "ab":
        app.save(name, routine(**keys))
    make_due(app)
    app.tick()
    for _ in range(2):
        [finding] = app.doctor()
        assert finding.problem.startswith("a and 1 more") and cause in finding.problem
        app.settings.set_env("UNRELATED", "1")


def test_a_key_that_two_models_lack_is_named_once(app):
    app.save("a", routine(model=HAIKU))
    app.save("b", routine(model="anthropic/claude-sonnet-5-5"))
    app.run("a")
    assert [finding.kind for finding in app.doctor()] == ["key"]


@pytest.mark.parametrize(("command", "fix"), [("no-such-program", "Install"), ("./plain.sh", "chmod +x")])
def test_a_program_that_failed_a_run_is_named_once_with_its_fix(app, tmp_path, command, fix):
    (tmp_path / "plain.sh").write_text("echo hi")
    app.save("a", routine(model="none", sources=[{"command": command}]), folder=tmp_path)
    assert app.run("a").status == "failed"
    assert [fix in finding.fix for finding in app.doctor()] == [True]


def test_a_missing_key_of_the_fallback_hides_no_other_trouble(app, provider, phone, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    provider.script = [fail(401)]
    app.save("a", routine(schedule="daily at 7", fallback="openai/gpt-6-luna"))
    make_due(app)
    app.tick()
    assert set(found(app)) == {"held", "key"}


def test_a_failure_keeps_its_cause_until_a_change_of_settings_could_have_ended_it(app, site):
    app.save("exits", routine(model="none", sources=[{"command": "exit 4"}]))
    app.save("lacks", routine(model="none", sources=[{"feed": "${FEED}"}]))
    assert [app.run(name).status for name in ("exits", "lacks")] == ["failed", "failed"]
    app.settings.set_env("FEED", site.url)
    exits, lacks = app.doctor()
    assert "status 4" in exits.problem
    assert "not set" not in lacks.problem and "routines run lacks" in lacks.fix


def test_messages_with_nowhere_to_go_are_named_until_the_channel_is_added(app, site):
    for name, keys in {"a": {}, "b": {}, "quiet": {"notify": "none"}, "c": {"notify": "pager"}}.items():
        app.save(name, routine(model="none", schedule="daily at 7", **keys))
    app.tick()
    nowhere, unknown = app.doctor()
    assert "a and 1 more" in nowhere.problem and "routines notify add" in nowhere.fix
    assert (unknown.routine, "routines notify add pager URL" in unknown.fix) == ("c", True)
    app.add_channel("pager", site.channel())
    assert app.doctor() == []


def test_a_channel_that_failed_its_test_is_named_until_it_passes(app, phone, site):
    site.pages["/phone"] = Page("down", 500)
    app.test_channels()
    assert "routines notify test phone" in found(app)["channel"].fix
    site.pages["/phone"] = "{}"
    app.test_channels()
    assert app.doctor() == []


@pytest.mark.parametrize(
    ("command", "missing"),
    [
        ("no-such-program --all", "no-such-program"),
        ("LIMIT=3 ./gone.sh", "./gone.sh"),
        ("echo hi | no-such-filter", "no-such-filter"),
        ("cd sub && ./there.sh", None),
        ("cd sub && A=1 no-such-program | cat", "no-such-program"),
        ("if true; then echo yes; fi", None),
        ("echo 'a | b' > made", None),
        ('"$TOOL" go', None),
        ("hi() { echo hi; }; hi", None),
    ],
)
def test_a_missing_program_is_named_and_no_command_is_run(app, tmp_path, command, missing):
    app.save("a", routine(model="none", sources=[{"command": command}]), folder=tmp_path)
    app.save("b", routine(model="none", only_if={"command": command}), folder=tmp_path)
    assert [f'"{missing}"' in finding.problem for finding in app.doctor()] == [True, True] * bool(missing)
    assert not (tmp_path / "made").exists()


def test_a_model_whose_fallback_keeps_doing_its_work_is_named(app, provider):
    provider.script = lambda request: "Hello." if request.provider == "openai" else fail(401)
    app.save("a", routine(fallback="openai/gpt-6-luna"))
    assert app.run("a").output and "model" not in found(app)
    assert app.run("a").output and "needed its fallback" in found(app)["model"].problem
    provider.script = "Hello."
    assert app.run("a").output and "model" not in found(app)


def test_a_retired_model_is_named_by_add_and_once_by_the_doctor(app, provider, tmp_path):
    provider.models = [{"id": HAIKU.partition("/")[2], "lifecycle": "retired"}]
    for name in "ab":
        (file := tmp_path / f"{name}.md").write_text(routine(model=HAIKU))
        assert "was retired" in app.add(file).notes[0]
    [finding] = app.doctor()
    assert "a and 1 more" in finding.problem and "was retired" in finding.problem and not provider.requests


def test_a_program_that_spends_outside_the_gate_is_named_until_it_is_on_a_plan(
    app, phone, tmp_path, monkeypatch
):
    program = StandIn(tmp_path / "programs")
    program.set(sign_in="key")
    monkeypatch.setenv("PATH", f"{program.folder}{os.pathsep}{os.environ['PATH']}")
    [note] = app.save("a", routine(model="claude-code", schedule="daily at 7")).notes
    assert "doesn't run unattended" in note and "doesn't run unattended" in found(app)["model"].problem
    program.set(sign_in="plan")
    assert "model" not in found(app)


def test_routines_that_need_the_same_are_each_named_and_never_from_memory(app, home, tmp_path):
    (program := tmp_path / "report").write_text("#!/bin/sh\n")
    program.chmod(0o700)
    (home / "config.toml").write_text('[mcp.wiki]\ncommand = ["true"]\n')
    for name in ("a", "b"):
        app.save(f"{name}-runs", routine(model="none", sources=[{"command": str(program)}]))
        app.save(f"{name}-asks", routine(model="none", tools=["wiki"]))
    assert app.doctor() == []

    program.unlink()
    (home / "config.toml").write_text("")

    fixes = {finding.routine: finding.fix for finding in app.doctor()}
    assert sorted(fixes) == ["a-asks", "a-runs", "b-asks", "b-runs"]
    assert all(f"routines edit {name}" in fix for name, fix in fixes.items())


def test_the_doctor_parses_a_text_once_and_again_when_it_or_the_install_changes(app, home, monkeypatch):
    app.save("note", routine(model="none", sources=[{"feed": "${FIRST}"}]))
    assert "FIRST" in found(app)["key"].problem
    parsed = mock.Mock(wraps=needs.as_written)
    monkeypatch.setattr(needs, "as_written", parsed)
    assert "FIRST" in found(app)["key"].problem and parsed.call_count == 0

    sql(home, "UPDATE routine SET text = replace(text, 'FIRST', 'SECOND')")
    assert "SECOND" in found(app)["key"].problem and parsed.call_count == 1

    monkeypatch.setattr(needs, "_INSTALL", "another")
    assert "SECOND" in found(app)["key"].problem and parsed.call_count == 2

    sql(home, "UPDATE routine SET text = replace(text, 'sources', 'sauces')")
    assert list(found(app)) == ["routine"]


def test_what_the_doctor_keeps_of_a_command_puts_no_secret_in_a_backup(app, home, tmp_path):
    secret = "made-up-0123456789-abcdefghij"
    app.settings.set_env("SHOP_TOKEN", secret)
    app.save("note", routine(model="none", sources=[{"command": f"echo {secret}"}]))
    app.doctor()
    app.backup(file := tmp_path / "backup")
    assert b"echo" in (saved := file.read_bytes()) and secret.encode() not in saved


def test_an_mcp_servers_missing_program_and_variable_are_named(app, provider, phone, home):
    (home / "config.toml").write_text(
        '[mcp.desk]\ncommand = ["deskprog"]\n'
        '[mcp.shop]\nurl = "http://127.0.0.1/mcp"\nheaders = {authorization = "Bearer ${SHOP_TOKEN}"}\n'
    )
    app.save("job", routine(tools=["desk", "shop.orders"]))
    problems = found(app)
    assert '"deskprog", which is missing' in problems["command"].problem
    assert "[mcp.desk]" in problems["command"].fix
    assert "job needs SHOP_TOKEN" in problems["key"].problem


@pytest.mark.parametrize(("program", "is_missing"), [("~/desk", False), ("~/gone", True), ("./desk", True)])
def test_an_mcp_servers_path_is_looked_up_as_a_run_would(
    app, provider, phone, home, tmp_path, program, is_missing
):
    (tmp_path / "user/desk").touch(0o755)
    (home / "config.toml").write_text(f'[mcp.desk]\ncommand = ["{program}"]\n')
    app.save("job", routine(tools=["desk"]), folder=tmp_path / "user")
    assert ("command" in found(app)) == is_missing


def test_a_fallback_without_its_key_is_not_said_to_stop_the_routine(app, provider, phone, monkeypatch):
    app.save("job", routine(fallback="openai/gpt-6-luna"))
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert found(app)["key"].problem.startswith("The fallback of job can't run")


def test_a_message_that_was_never_confirmed_is_named_until_one_is(app, site, phone, time_machine):
    def hang_up(_):
        raise ConnectionError

    time_machine.move_to(clock.now())
    app.add_channel("mute", site.channel("mute"))
    app.save("note", routine("Hello", model="none", notify=["mute"]))
    site.pages["/mute"] = hang_up
    for _ in range(2):
        run = app.run("note")
        for _ in range(4):
            time_machine.shift(60)
            app.tick()
        assert "may not have arrived" in app.log(run.id).warnings[0]
    assert ["notify test mute" in each["message"] for each in phone()] == [True]
    assert "may not have arrived" in found(app)["channel"].problem
    site.pages["/mute"] = "{}"
    app.run("note")
    assert app.doctor() == []
