"""A run in a repository, from the outside: where its work ends up, and what it leaves alone."""

import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from routines.testing import call, calls, fail, hang
from tests.support.repository import Repository, follow, git

WORK = {"README.md": "new", "doc é/a b.md": "fresh"}
WRITE = calls(*(call("write_file", path=name, content=text) for name, text in WORK.items()))


def asked(model, times):
    deadline = time.monotonic() + 30
    while len(model.requests) < times:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_success_is_a_commit_on_a_branch_whatever_the_owners_hooks_and_signing(routines, add, model, repo):
    repo.commit({"AGENTS.md": "Spell it colour."})
    repo.make_dirty()
    for hook in ("pre-commit", "post-checkout", "reference-transaction", "post-index-change"):
        (repo.path / ".git/hooks" / hook).write_text(f"#!/bin/sh\ntouch '{repo.path}/hook ran'; exit 1\n")
        (repo.path / ".git/hooks" / hook).chmod(0o755)
    repo.git("config", "commit.gpgsign", "true")
    before = repo.fingerprint()
    model.script = [call("read_file", path="mine.txt"), WRITE, "Refreshed."]
    add()

    run = routines.run("docs")

    (branch,) = repo.branches()
    assert run.status == "succeeded"
    assert branch.startswith("routines/docs/")
    assert repo.files(branch) == repo.files("main") | WORK
    assert repo.git("rev-parse", f"{branch}^") == repo.git("rev-parse", "main")
    assert all(words in run.output for words in ("Refreshed.", branch, "README.md", "doc é/a b.md (added)"))
    assert "Spell it colour." in model.requests[0].text
    assert "staged" not in model.requests[1].last
    assert (repo.fingerprint(), repo.stashes(), repo.worktrees()) == (before, [], 0)


def test_no_change_is_nothing_to_do_even_if_setup_left_files(routines, add, model, repo, tmp_path):
    model.script = [call("read_file", path="made.txt"), "I rewrote everything."]
    add(setup="echo prepared > made.txt", on_success=f"touch {tmp_path}/ran")
    run = routines.run("docs")
    assert "prepared" in model.requests[1].last
    assert (run.status, repo.branches(), repo.stashes(), repo.worktrees()) == ("nothing-to-do", [], [], 0)
    assert not (tmp_path / "ran").exists()


def test_a_failing_setup_is_told_without_the_password_that_was_typed_into_it(routines, add, model):
    add(setup="set -x; false mysql -pWeasel72ee")
    run = routines.run("docs")
    assert run.status == "failed" and "-p[hidden]" in run.message and "Weasel" not in run.message


def test_a_remote_base_is_fetched_and_on_success_can_push_the_branch(routines, add, model, tmp_path):
    origin = Repository(tmp_path / "origin")
    git(tmp_path, "clone", "-q", "origin", "clone")
    origin.commit({"docs/latest.txt": "after the clone"})
    (tmp_path / "clone/docs").mkdir()
    model.script = [call("write_file", path="new.md", content="x"), "Done."]
    push = 'git push -q origin HEAD && echo "pushed $ROUTINES_BRANCH with key [$ANTHROPIC_API_KEY]"'
    add(workspace="clone/docs", base="origin/main", on_success=push)

    run = routines.run("docs")

    (branch,) = origin.branches()
    assert origin.files(branch) == origin.files("main") | {"docs/new.md": "x"}
    assert f"pushed {branch} with key []" in run.output


def test_commits_that_the_model_makes_stay_in_the_branch(routines, add, model, repo):
    commit = "git -c user.name=M -c user.email=m@example.org commit -qam Mine"
    model.script = [WRITE, call("shell", command=commit), "Done."]
    add(tools=["files", "shell"], allow=["shell"])
    routines.run("docs")
    (branch,) = repo.branches()
    assert repo.git("log", "-1", "--format=%s", f"{branch}^") == "Mine"
    assert repo.files(branch) == repo.files("main") | WORK


def test_a_failing_on_success_fails_the_run_and_names_the_branch(routines, add, model, repo):
    model.script = [WRITE, "Done."]
    add(on_success="echo no network >&2; exit 7")
    run = routines.run("docs")
    assert run.status == "failed"
    assert all(words in run.message for words in ("status 7", "no network", repo.branches()[0]))


@pytest.mark.parametrize(
    ("settings", "words"), [({"setup": "echo no npm; exit 1"}, "no npm"), ({"base": "nope"}, '"nope"')]
)
def test_a_bad_start_fails_before_any_money_is_spent(routines, add, model, repo, settings, words):
    add(**settings)
    run = routines.run("docs")
    assert (run.status, model.requests, repo.stashes()) == ("failed", [], [])
    assert words in run.message


def test_instructions_are_not_read_through_a_link_out_of_the_repository(routines, add, model, repo, tmp_path):
    (tmp_path / "diary").write_text("private thoughts")
    (repo.path / "AGENTS.md").symlink_to(tmp_path / "diary")
    repo.git("add", "AGENTS.md")
    repo.git("commit", "-qm", "Link")
    repo.commit({"CLAUDE.md": "Be brief."})
    add()
    routines.run("docs")
    assert "private thoughts" not in model.requests[0].text
    assert "Be brief." in model.requests[0].text


@pytest.mark.parametrize("ending", ["failure", "run limit", "stop", "kill -9"])
def test_every_file_can_be_recovered_and_the_checkout_is_untouched_after(ending, routines, add, model, repo):
    repo.make_dirty()
    before = repo.fingerprint()
    add(run_limit=0.1)
    if ending == "failure":
        model.script = [WRITE, fail(400, "Something is wrong with the request.")]
        routines.run("docs")
    elif ending == "run limit":
        model.script = WRITE.but(input_tokens=60_000)
        assert routines.run("docs").guard == "run"
    elif ending == "stop":
        model.script = [WRITE, hang()]
        with ThreadPoolExecutor() as pool:
            running = pool.submit(routines.run, "docs")
            asked(model, 2)
            routines.stop(routines.history("docs")[0].id)
            running.result()
    else:
        model.script = [WRITE, hang()]
        with subprocess.Popen(
            [sys.executable, "-c", "import routines; routines.Routines().run('docs')"]
        ) as process:
            try:
                asked(model, 2)
            finally:
                process.kill()
        routines.tick()

    (run,) = routines.history("docs")
    assert run.status == {"failure": "failed", "stop": "stopped"}.get(ending, "needs-you")
    assert repo.fingerprint() == before
    assert (len(repo.stashes()), repo.branches()) == (1, [])
    assert follow(run.message, "Apply it").returncode == 0
    assert {name: (repo.path / name).read_text() for name in WORK} == WORK


def test_two_routines_on_one_repository_each_keep_their_work(routines, add, model, repo):
    def script(request):
        name = "alpha" if "alpha job" in request.text else "beta"
        return fail(400) if request.step else call("write_file", path="README.md", content=name)

    repo.make_dirty()
    before = repo.fingerprint()
    model.script = script
    add("alpha")
    add("beta")
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(routines.run, ["alpha", "beta"]))
    for run in runs:
        (entry,) = [entry for entry in repo.stashes() if entry[:12] in run.message]
        assert repo.files(entry)["README.md"] == run.routine
    assert repo.fingerprint() == before


def test_a_superseded_run_keeps_its_entry_and_still_names_it(routines, add, model, repo):
    model.script = [WRITE, "Done."]
    add(done_when=[{"file": "LATER.md"}])
    assert routines.run("docs").paused == "contract"
    model.script = [call("write_file", path="LATER.md", content="x"), "Done."]
    assert routines.run("docs").status == "succeeded"
    assert repo.files("stash").items() >= WORK.items()
    assert repo.stashes()[0][:12] in routines.history("docs")[1].message


@pytest.mark.parametrize("name", ["docs-refresh", "hardware-design"])
def test_the_examples_can_be_added(routines, repo, tmp_path, name):
    text = (Path(__file__).parents[3] / "examples/routines" / f"{name}.md").read_text(encoding="utf-8")
    (file := tmp_path / f"{name}.md").write_text(re.sub("workspace: .*", f"workspace: {repo.path}", text))
    routines.add(file)
    assert [routine.name for routine in routines.list()] == [name]
