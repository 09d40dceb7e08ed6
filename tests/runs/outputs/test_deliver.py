"""A result reaches its file, address or command exactly, and survives whatever happens on the way."""

import asyncio
import signal
import subprocess
import sys
import time
from datetime import timedelta

import pytest
import time_machine

from routines import Routines
from routines.core.errors import InputError
from routines.mcp.tools import Agent
from routines.notify.delivery import deliver
from routines.notify.targets import files, sending
from routines.testing import say
from tests.support.fixtures import routine
from tests.support.shell import type_in
from tests.support.site import Page

# Runs the routine, and is killed just before the Nth call that a delivery makes to the disk or the store.
KILLED = """
import os, signal, sys, threading
from routines import Routines
left = int(sys.argv[1])
def watch(frame, event, called):
    global left
    if "/notify/targets/" in frame.f_code.co_filename:
        name = called.__name__ if event == "c_call" else frame.f_code.co_name if event == "call" else ""
        if name in ("drain", "keep_mark", "append", "write", "fsync", "went"):
            if (left := left - 1) < 0:
                os.kill(os.getpid(), signal.SIGKILL)
with Routines() as app:  # so that each child starts with its imports done
    app.save("first", "---\\nmodel: none\\n---\\nHello")
    app.run("first")
import filelock, httpcore, routines.core.http
routines.core.http.tls()
while os.fork():
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
    left = int(input())
sys.setprofile(watch)
threading.setprofile(watch)
Routines().run("job")
os._exit(0)
"""


@pytest.fixture
def save(app, tmp_path):
    def save(*targets, text="Hello", **keys):
        app.save("job", routine(text, **{"model": "none", "deliver": targets} | keys), folder=tmp_path)

    return save


def test_each_target_gets_the_answer_as_data_with_no_footnote(app, save, provider, site, later, tmp_path):
    provider.script = [said := "$(touch hacked) ${TODAY} ${HOME} ../é\n\n'; rm x"]
    site.pages["/in"] = "ok"
    (tmp_path / "log").write_text("mine")
    targets = {"append": "log"}, {"write": "a/b/${TODAY}.md"}, {"command": "cat > piped"}
    missing = {"file": "missing", "optional": True}
    save(
        *targets,
        {"post": site.url + "/in?on=${TODAY}"},
        model="anthropic/claude-haiku-4-5",
        sources=[missing],
    )
    run = app.run("job")
    assert run.output != said and run.delivery == "sent"
    written = [(tmp_path / name).read_text() for name in ("log", "a/b/2027-03-10.md", "piped")]
    assert written == [f"mine\n{said}\n", said, said] and not (tmp_path / "hacked").exists()
    assert [(visit.path, visit.body.decode()) for visit in site.visits] == [("/in?on=2027-03-10", said)]


def test_a_kill_at_any_point_leaves_the_result_once_and_whole(app, save, site, tmp_path):
    log, point, status = tmp_path / "log", 0, -signal.SIGKILL
    site.pages["/in"] = "ok"
    save({"append": "log"}, {"write": "last"}, {"post": f"{site.url}/in"}, text="One\nTwo")
    command = [sys.executable, "-W", "ignore", "-c", KILLED, "0"]
    log.write_text("One\nTwo\n")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as runs:
        while (status := int(runs.stdout.readline())) == -signal.SIGKILL:
            log.write_text(f"Above\n{log.read_text()}Below\n")
            app.tick()
            assert sorted(log.read_text().split()) == ["Above", "Below", "One", "One", "Two", "Two"]
            assert log.read_text().count("One\nTwo\n") == 2 and (tmp_path / "last").read_text() == "One\nTwo"
            assert len({visit.headers["idempotency-key"] for visit in site.visits}) == 1
            assert not list(tmp_path.glob(".last*")) and app.history()[0].delivery == "sent"
            log.write_text("One\nTwo\n")
            (tmp_path / "last").unlink()
            site.visits.clear()
            print(point := point + 1, file=runs.stdin, flush=True)
        runs.kill()
    assert status == 0 and point >= 10


@pytest.mark.parametrize(("cut", "theirs"), [(3, ""), (4091, ""), (4091, "theirs\n")])
def test_an_append_that_was_cut_short_is_completed(tmp_path, cut, theirs):
    (log := tmp_path / "log").write_text("mine\n")
    mark = files.mark(log, text := "A long line.\n" * 900 + "End")
    log.write_text(f"mine\n{text[:cut]}{theirs}")
    assert files.settle(mark, text, key="key") and log.read_text() == f"mine\n{text}\n{theirs}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a\r\nb", "a\r\nb\r\né\r\nz\r\n"),
        ("a\r\nb\r\nc\n", "a\r\nb\r\nc\né\r\nz\r\n"),
        ("a\n", "a\né\nz\n"),
        ("", "é\nz\n"),
    ],
)
def test_an_append_keeps_to_the_files_encoding_and_line_ends(tmp_path, encoding, before, after):
    (log := tmp_path / "log").write_bytes(f"\ufeff{before}".encode(encoding))
    mark = files.mark(log, "é\nz")
    assert not files.settle(mark, "é\nz", key="key")
    files.append(mark, "é\nz", private=False)
    assert files.settle(mark, "é\nz", key="key") and log.read_bytes() == f"\ufeff{after}".encode(encoding)


def test_a_failing_post_is_told_once_without_its_secrets_and_goes_when_it_is_mended(
    app, save, site, phone, later
):
    site.pages |= {"/hush-hush": Page("hush-hush", 500), "/right": "ok"}
    save({"post": f"{site.url}/hush-hush", "headers": {"X-Key": "hush-hush"}}, notify="none")
    assert app.run("job").delivery == "pending"
    for _ in range(3):
        later(minutes=20)
    [told], [finding] = phone(), [each for each in app.doctor() if each.kind == "delivery"]
    assert "HTTP 500" in told["message"] and "routines edit job" in told["message"]
    assert "hush" not in f"{told}{finding}"
    save({"post": f"{site.url}/right"}, notify="none")
    later(hours=1)
    posts = [visit for visit in site.visits if visit.path != "/phone"]
    assert (len(posts), posts[-1].path, app.history()[0].delivery) == (5, "/right", "sent")
    assert len({visit.headers["idempotency-key"] for visit in posts}) == 1


def test_a_failing_command_is_told_without_the_password_that_was_typed_into_it(app, save, later):
    save({"command": "set -x; false mysql -pWeasel72ee"}, notify="none")
    app.run("job")
    for _ in range(3):
        later(minutes=20)
    [finding] = [each for each in app.doctor() if each.kind == "delivery"]
    assert "-p[hidden]" in finding.problem and "Weasel" not in str(finding)


def test_a_post_that_a_login_page_answers_goes_again(app, save, site, later):
    site.pages["/in"] = "<html><title>Log in</title>"
    save({"post": f"{site.url}/in"}, notify="none")
    assert app.run("job").delivery == "pending"
    site.pages["/in"] = "<html>Thank you"
    later(minutes=5)
    assert (len(site.visits), app.history()[0].delivery) == (2, "sent")


def posts(site):
    return [visit.body.decode() for visit in site.visits if visit.path == "/in"]


def too_slow(_):
    time.sleep(0.5)
    return "ok"


@pytest.mark.parametrize(
    "answer",
    [
        Page("", 303, {"location": "/notes/7"}),
        Page("", 302, {"location": "http://forms.example.org/thanks"}),
    ],
)
def test_a_server_that_may_have_taken_a_result_gets_three_copies(app, save, site, phone, later, answer):
    site.pages |= {"/in": answer} | ({"/routines-probe": answer} if "thanks" in str(answer) else {})
    for text in ("One", "Two"):
        save({"post": f"{site.url}/in"}, text=text, notify="none")
        app.run("job")
    assert posts(site) == ["One", "Two"]
    for hours in (1, 1, 6, 24, 24):
        later(hours=hours)
    assert posts(site) == ["One", "Two"] * 3 and {run.delivery for run in app.history()} == {"failed"}
    assert "three times at most" in phone()[0]["message"] and "no longer tried" in phone()[1]["message"]
    site.pages["/in"] = "ok"
    app.doctor(fix=True)
    assert {run.delivery for run in app.history()} == {"sent"}


@pytest.mark.parametrize("answer", [Page("", 504), too_slow])
def test_a_slow_server_gets_two_copies_a_day_until_it_answers(app, save, site, later, monkeypatch, answer):
    site.pages["/in"] = answer
    with monkeypatch.context() as hurried:
        hurried.setattr(sending, "POST_SECONDS", 0.3 if answer is too_slow else 30)
        save({"post": f"{site.url}/in"}, notify="none")
        app.run("job")
        for hours in (*[1] * 8, 12, 12):
            later(hours=hours)
    assert len(posts(site)) == 6
    site.pages["/in"] = "<html>Saved. Next scheduled maintenance: Sunday."
    later(hours=12)
    assert app.history()[0].delivery == "sent"


@pytest.mark.parametrize("status", [502, 504])
def test_a_server_that_is_down_gets_no_copy_until_it_is_back(app, save, site, phone, later, status):
    site.pages["/in"], site.asked = Page("", 504), lambda: status
    save({"post": f"{site.url}/in"}, notify="none")
    app.run("job")
    for _ in range(6):
        later(hours=7)
    assert len(posts(site)) == 1 and "stopped answering" in phone()[0]["message"]
    site.pages["/in"], site.asked = "ok", lambda: 501
    later(minutes=31)
    assert (len(posts(site)), app.history()[0].delivery) == (2, "sent")


def test_a_server_that_fails_every_probe_gets_its_copy_once_it_takes_another_result(app, save, site, later):
    site.pages["/in"], site.asked = lambda _: Page("", 200 if site.visits[1:] else 504), lambda: 502
    for text in "12":
        save({"post": f"{site.url}/in"}, text=text, notify="none")
        app.run("job")
    for _ in range(4):
        later(minutes=5)
    assert posts(site) == list("121")


def test_a_slow_result_is_not_sent_again_with_each_later_one(app, save, site, later):
    site.pages["/in"], site.asked = lambda visit: Page("", 504 if visit.body == b"0" else 200), lambda: 502
    for number in range(12):
        save({"post": f"{site.url}/in"}, text=str(number), notify="none")
        app.run("job")
        later(minutes=30)
    assert posts(site).count("0") <= 3 and len(set(posts(site))) == 12


@pytest.mark.parametrize("location", ["https://[your-domain]/login", "mailto:a@b", "http://xn--/"])
def test_a_redirect_to_no_address_is_an_ordinary_failure(app, save, site, location):
    odd = {"location": location}
    for answer in (Page("", 401, odd), Page("", 302, odd), Page("", 302, {"location": "/"})):
        site.pages |= {"/in": answer, "/routines-probe": Page("", 302, odd)}
        save({"post": f"{site.url}/in?{answer.status}{len(site.visits)}"}, notify="none")
        assert app.run("job").delivery == "pending"


def test_after_an_outage_results_come_in_order(app, save, site, later):
    site.pages["/in"] = Page("", 503)
    for text in "123":
        save({"post": f"{site.url}/in"}, text=text, notify="none")
        app.run("job")
        for _ in range(6):
            later(minutes=7)
    site.pages["/in"], site.visits[:] = "ok", []
    save({"post": f"{site.url}/in"}, text="4", notify="none")
    app.run("job")
    assert posts(site) == list("1234")


def test_a_result_that_keeps_failing_is_passed_however_seldom_the_scheduler_looks(app, save, site, later):
    site.pages["/in"] = lambda visit: Page("", 400 if visit.body == b"Bad" else 200)
    for text in ("Bad", "Good"):
        save({"post": f"{site.url}/in"}, text=text, notify="none")
        app.run("job")
    for _ in range(4):
        later(hours=1)
    assert posts(site).count("Good") == 1


@pytest.mark.parametrize(
    "answer",
    [
        *(Page("", 302, {"location": to}) for to in ("http://gate.example.org/start", "/login", "/", "/in/")),
        lambda visit: Page("", 302, {"location": f"http://gate.example.org/start{visit.path}"}),
        "<html><h1>Down for maintenance</h1>",
        Page("Maintenance mode is on", headers={"content-type": "text/plain"}),
    ],
)
def test_a_result_outlasts_a_server_that_turns_everything_away(app, save, site, later, answer):
    site.pages |= dict.fromkeys(("/in", "/routines-probe"), answer)
    save({"post": f"{site.url}/in"}, notify="none")
    app.run("job")
    for _ in range(4):
        later(hours=7)
    site.pages["/in"] = "ok"
    later(hours=1)
    assert app.history()[0].delivery == "sent"


def test_results_wait_in_order_for_a_missing_disk_and_keep_their_day(app, save, later, tmp_path_factory):
    disk = tmp_path_factory.mktemp("media") / "disk"
    for text in ("First", "Second"):
        save({"append": f"{disk}/daily/${{TODAY}}.md"}, text=text)
        app.run("job")
    disk.mkdir()
    later(days=1)
    assert (disk / "daily/2027-03-10.md").read_text() == "First\nSecond\n"


def test_a_target_is_given_up_after_a_week_and_a_removed_one_gets_no_more(app, save, phone, later, tmp_path):
    save({"command": "echo >> tries; exit 3"}, notify="none")
    app.run("job")
    for _ in range(9):
        later(days=1)
    assert app.history()[0].delivery == "failed" and "no longer tried" in phone()[-1]["message"]
    app.run("job")
    save(notify="none")
    (tmp_path / "tries").unlink()
    later(days=1)
    assert not (tmp_path / "tries").exists()


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_a_file_is_written_only_by_the_machine_that_ran_it(database, app, save, later, tmp_path):
    (tmp_path / "log").mkdir()
    save({"append": "log"})
    app.run("job")
    (tmp_path / "log").rmdir()
    later(minutes=5, tick=False)
    with Routines(tmp_path / "other") as other:
        assert other.history()
        asyncio.run(deliver(other.store, other.settings))
    assert not (tmp_path / "log").exists()
    app.tick()
    assert (tmp_path / "log").read_text() == "Hello\n"


def test_an_agent_cannot_add_a_target_by_way_of_a_prompt(app, tmp_path):
    prompt = f"---\nnotes: true\ndeliver: {{write: {tmp_path}/out}}\n---\nHi"
    name = Agent(app, "none").create("Job", prompt).name
    app.resume(name)
    assert app.run(name).delivery == "none" and not app.notes(name).enabled


@pytest.mark.parametrize(
    "target",
    ["log.md", {"append": "a", "write": "b"}, {"append": "a/"}, {"write": "a", "headers": {"a": "b"}}],
)
def test_a_target_that_is_unclear_is_refused_with_its_line(save, target):
    with pytest.raises(InputError, match="line 3"):
        save(target)


def test_a_warning_is_told_when_the_result_goes_only_to_a_file(app, save, provider, phone, tmp_path):
    provider.script = [say("Half of", cut_off=True)]
    save({"write": "out"}, model="anthropic/claude-haiku-4-5", notify="none")
    app.run("job")
    assert (tmp_path / "out").read_text() == "Half of" and "cut off" in phone()[0]["message"]


def test_a_backup_holds_no_secret_that_was_typed_into_a_target(app, save, site, tmp_path):
    secret = "T0kq83Zx91LmPa77Qe"
    save({"post": f"{site.url}/hooks/{secret}", "headers": {"X-Pass": "plain words"}})
    app.run("job")
    app.backup(file := tmp_path / "backup")
    assert secret not in file.read_text() and "plain words" not in file.read_text()


STALLED = """
from routines import Routines
from routines.notify.targets import files
append = files.append
files.append = lambda *given, **named: (print(flush=True), input(), append(*given, **named))
Routines().run("job")
"""


def test_an_append_that_stalls_is_not_made_by_another_process_too(app, save, tmp_path):
    save({"append": "log"})
    with subprocess.Popen(
        [sys.executable, "-c", STALLED], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as stalled:
        stalled.stdout.readline()
        for wait in (timedelta(minutes=10), timedelta(days=3)):
            with time_machine.travel(wait):
                app.tick()
        assert "still writing" in str(app.doctor())
        stalled.communicate(b"\n")
    assert (tmp_path / "log").read_text() == "Hello\n" and app.history()[0].delivery == "sent"


def test_a_command_whose_delivery_was_killed_runs_again_with_the_same_key(app, save, tmp_path):
    first = "test -e seen || { touch seen; kill -9 $(cat pid); exit 1; }"
    save({"command": f"echo $ROUTINES_IDEMPOTENCY_KEY >> keys; {first}; cat >> got"})
    code = "import os, sys; from routines import Routines; "
    code += "print(os.getpid(), file=open(sys.argv[1], 'w'), flush=True); Routines().run('job')"
    killed = subprocess.run([sys.executable, "-c", code, tmp_path / "pid"], check=False)
    assert killed.returncode == -signal.SIGKILL
    app.tick()
    one, other = (tmp_path / "keys").read_text().split()
    assert one == other and (tmp_path / "got").read_text() == "Hello" and app.history()[0].delivery == "sent"


def test_a_run_that_starts_early_delivers_on_time_and_in_quiet_hours(app, save, provider, later, tmp_path):
    app.settings.set_config(("quiet_hours",), "22:00-09:00")
    keys = {"schedule": "daily at 8", "timezone": "UTC", "start_early": "1h", "notes": True}
    provider.script = ["Hello.\n\n---\n<notes>a</notes>"]
    (log := tmp_path / "log").write_bytes(b"mine\r\nlast")
    save({"append": "log"}, model="anthropic/claude-haiku-4-5", **keys)
    for minutes in (61, 30, 28):
        later(minutes=minutes)
        assert log.read_bytes() == b"mine\r\nlast"
    later(minutes=2)
    assert log.read_bytes() == b"mine\r\nlast\r\nHello.\r\n" and app.notes("job").text == "a"


def test_a_missing_folder_is_named_when_the_routine_is_stored(app, tmp_path):
    targets = [{"append": "~/Vault/Daily/${TODAY}.md"}, {"write": "~/Inbox/last.md"}, {"write": "a/b/c.md"}]
    (folder := tmp_path / "jobs").mkdir()
    notes = app.save("job", routine(model="none", deliver=targets, notify="none"), folder=folder).notes
    assert len(notes) == 1 and f"there is no folder {tmp_path}/user/Vault." in notes[0]


def test_a_target_that_fails_at_night_is_not_blamed_on_quiet_hours(app, save, later):
    app.settings.set_config(("quiet_hours",), "22:00-09:00")
    save({"command": "false"}, notify="none")
    assert "routines doctor" in type_in("run job").output


def test_a_script_can_read_the_data_as_a_line(app, save, tmp_path):
    script = 'while read -r line; do echo "$line" >> got; done'
    save({"command": script}, schema={"type": "object"}, sources=[{"command": """echo '{"a": 3}'"""}])
    app.run("job")
    assert (tmp_path / "got").read_text() == '{"a": 3}\n'
