"""A pipe hides the status of its `curl`, whose failure must not pass for a yes or for nothing to do."""

import itertools
import random

import pytest

from tests.support.fixtures import routine
from tests.support.site import Page
from tests.support.watching import statuses

LEADS = ["", "timeout 9 ", "/usr/bin/timeout -k 2 9 ", "nice ", "A=1 ", "cd . && ", "set -u\n", "echo | "]
LEADS += ["cd . || exit 1\n", "# Fetch it\nA=$(echo a | cat); ", "[ -d . ] || exit\n"]
LEADS += ["A=$(( $(date +%s) - 60 ))\n", "env A=1 ", "# was --retry 3\n"]
OPTIONS = ["", "-e {0}/app", '-H "Referer: {0}/app"', '-A "$(echo a)"', "--retry 2", "-A 'a | b; c'", "\\\n"]
READERS = ["jq -e .home", "timeout 5 jq -e .home", "\n jq -e --arg u {0}/me .home", "cat | jq -e '.a | .b'"]
ENDS = ["", " >/dev/null", " >/dev/null 2>&1", "  # see {0}/docs", ";", " && true\n"]


@pytest.fixture(autouse=True)
def old_jq(tmp_path, monkeypatch):
    (jq := tmp_path / "jq").write_text("#!/bin/sh\ncat\n")  # as 1.6 does, it exits with 0 on no input
    jq.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")


def ask(app, command):
    app.save("watch", routine(model="none", only_if={"command": command}))
    return app.run("watch").status


def read(app, command):
    app.save("brief", routine(model="none", sources=[{"command": command}]))
    return app.run("brief")


@pytest.mark.parametrize("seed", range(40))
def test_the_outcome_follows_the_server_however_the_pipe_is_written(app, site, seed):
    lead, options, reader, end = map(random.Random(seed).choice, (LEADS, OPTIONS, READERS, ENDS))
    command = f"{lead}curl -fsS {options} {{0}}/state | {reader}{end}".format(site.url)
    assert (ask(app, command), read(app, command).status) == ("nothing-to-do", "failed"), command
    site.pages["/state"] = '{"home": true}'
    assert ask(app, command) == "succeeded" and read(app, command).status != "failed", command


@pytest.mark.parametrize(
    ("command", "is_a_yes"),
    [
        ("curl -fsS {0}/gone | jq -e .home >/dev/null && echo yes", False),
        ("curl -fsS {0}/gone | jq -e .home || exit 1", False),
        ("curl -fsS $NOT_SET | jq -e .home >/dev/null", False),
        ('a=$(curl -fsS {0}/state | jq -er .home) && [ -n "$a" ]', True),
        ("a=$( curl -fsS {0}/state | jq -e '.a | length' )", True),
        ("a=`curl -fsS {0}/state | jq -e .home`", True),
        ('a="$(curl -fsS "{0}/state" | jq -e ".a | .b")"', True),
        ("a=$(curl -fsS {0}/gone); curl -fsS {0}/state | jq -e .home >/dev/null", True),
        ("sh -c 'curl -fsS {0}/gone'; curl -fsS {0}/state | jq -e .home >/dev/null", True),
        ('curl -fsS {0}/gone "{0}/state?a=$(echo a)" | jq -e .home >/dev/null', True),
        ("curl -sS --fail-with-body {0}/gone | jq -e .error >/dev/null", True),
        ("[ -d . ] && exit\ncurl -fsS {0}/gone | jq -e .home", True),
        ("curl -fsS {0}/gone | jq -e .home && echo yes", False),
        ("curl -fsS {0}/gone?a=$(( $(date +%s) - 60 )) | jq -e .home >/dev/null", False),
        ("curl -sS --fail-with-body --unix-socket none {0} | jq -e .home >/dev/null", False),
        ("curl -fsS -w '%{{http_code}}' {0}/gone | jq -e '. != 200' >/dev/null", True),
        ("echo {0}/gone {0}/state | xargs -n1 curl -fsS | jq -e .home >/dev/null", True),
        ('curl -fsS -A "$(sh -c :)" {0}/gone | jq -e .home >/dev/null', False),
        ('curl -fsS -A "$(curl -fsS {0}/gone || echo a)" {0}/state | jq -e .home >/dev/null', True),
        ("curl -fsS {0}/state | jq -e .home && curl -fsS {0}/gone | cat", True),
        ("curl -fsS {0}/gone | jq -e .home >/dev/null && curl -fsS {0}/gone | cat", False),
        ("curl -fs {0}/gone | jq -e .home", False),
        ("timeout 0.001 curl -fsS {0}/gone | jq -e .home", False),
        ("curl -fsS {0}/gone {0}/gone | jq -e .home >/dev/null", False),
        ("curl -fsS {0}/gone {0}/state | jq -e .home >/dev/null", True),
        ("curl -fsS {0}/gone | jq -es 'length == 0'", True),
        ("curl -fsS {0}/gone | jq -e 'length == 0' --slurp", True),
        ("curl -fsS {0}/gone | jq -e .home || true", True),
        ("curl -fsS {0}/gone; curl -fsS {0}/state | jq -e .home >/dev/null", True),
        ("true && exit 0; curl -fsS {0}/gone | jq -e .home", True),
        ("(cd . && curl -fsS {0}/state | jq -e .home && true) >/dev/null", True),
    ],
)
def test_only_a_jq_that_needed_input_and_got_none_is_a_no(app, site, command, is_a_yes):
    site.pages["/state"] = '{"home": true}'
    assert (ask(app, command.format(site.url)) == "succeeded") == is_a_yes


@pytest.mark.parametrize(
    "form", ["{script} {pipe}", "A=$({script}); {pipe}", "{pipe} && {script}", ". {script}; {pipe}"]
)
def test_a_complaint_of_a_scripts_curl_is_not_the_pipes(app, site, tmp_path, form):
    (script := tmp_path / "ping").write_text(f'#!/bin/sh\ncurl -fsS {site.url}/gone || true\n"$@"\n')
    script.chmod(0o755)
    site.pages["/state"] = '{"home": true}'
    command = form.format(script=script, pipe=f"curl -fsS {site.url}/state | jq -e .home >/dev/null")
    assert (ask(app, command), read(app, command).status) == ("succeeded", "nothing-to-do")


def test_a_stream_that_curl_cuts_short_has_reached_jq(app, site):
    site.pages["/stream"] = Page('{"home": true}', 200, {"content-length": 99, "connection": "keep-alive"})
    assert ask(app, f"curl -fsSN -m 1 {site.url}/stream | jq -e .home >/dev/null") == "succeeded"


def test_a_token_in_an_option_that_curl_refuses_is_hidden(app, site):
    assert "sk9Xq2" not in read(app, f"curl --oauth2-bearer=sk9Xq2LmT7vB --none {site.url} | cat").message


@pytest.mark.parametrize("options", ["-fsS", "-fs"])
def test_such_a_no_is_told(app, tick, phone, site, options):
    condition = {"command": f"curl {options} {site.url}/gone | jq -e .home"}
    app.save("watch", routine(model="none", schedule="hourly", only_if=condition))
    tick(hours=1)
    assert statuses(app) == ["nothing-to-do"] and "its curl gave jq nothing" in phone()[0]["message"]


@pytest.mark.parametrize(
    ("rest", "status"),
    [
        ("| awk '$1 || $2'", "failed"),
        ("|| true", "nothing-to-do"),
        ("| cat; true", "nothing-to-do"),
    ],
)
def test_a_source_may_allow_its_curl_to_fail(app, site, rest, status):
    assert read(app, f"curl -fsS {site.url}/gone {rest}").status == status


@pytest.mark.parametrize("curl", ["curl --no-such-option", "/no/such/curl"])
def test_a_curl_that_never_began_has_failed(app, site, curl):
    command = f"{curl} {site.url} | jq -e .home >/dev/null"
    assert (ask(app, command), read(app, command).status) == ("failed", "failed")


@pytest.mark.parametrize(
    "fetch",
    [
        "curl -fsS --retry 1 {0}",
        "curl -fsS --retry 1 {0} && curl -fsS --retry 1 {0}",
        "curl -fsS --retry 1 {0} {0}",
        "A='-fsS --retry 1'; curl $A {0}",
    ],
)
@pytest.mark.parametrize(("second", "status"), [(200, "nothing-to-do"), (503, "failed")])
def test_a_curl_that_tries_again_is_judged_by_its_last_try(app, site, fetch, second, status):
    answers = itertools.cycle([503, second])
    site.pages["/state"] = lambda visit: Page("", next(answers))
    assert read(app, fetch.format(f"{site.url}/state") + " | cat").status == status


@pytest.mark.parametrize(
    "lead",
    [
        *LEADS[:3],
        *LEADS[4:7],
        "# a\n",
        "A=${A:-a b} nice ",
        "A=$(printf a:hunter2 | cat); ",
        'A="$(echo "a b")" timeout 9 ',
    ],
)
def test_a_failure_names_the_program_and_nothing_else(app, site, lead):
    assert "The command curl can't be read" in read(app, f"{lead}curl -fsS {site.url}/gone").message
