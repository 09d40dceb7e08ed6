"""The stash entry and the worktree, whatever state a run left them in."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest

from routines.core.errors import InputError
from routines.core.settings import Settings
from routines.definition.routine import Routine
from routines.runs.workspace.keep import clean_up, keep_work
from routines.runs.workspace.repository import check_workspace
from routines.runs.workspace.worktree import Place, Worktree
from tests.support.repository import Repository, follow, git, write


@pytest.fixture
def settings(home):
    return Settings(home)


async def opened(repo, settings, run="r1"):
    place = Place(
        run=run,
        routine="docs",
        repository=str(repo.path),
        inside="",
        worktree=str(settings.home / "runs" / run / "worktree"),
        base=repo.git("rev-parse", "HEAD"),
        branch=f"routines/docs/{run}",
    )
    worktree = Worktree(state := {"workspace": place}, settings)
    await worktree.create()
    place["prepared"] = await worktree.snapshot()
    return json.loads(json.dumps(state)), worktree.path


async def test_the_commands_in_the_message_apply_and_drop_that_entry_after_the_owner_stashed_too(
    repo, settings
):
    state, tree = await opened(repo, settings)
    write(tree, {"README.md": "new\n", "doc é/a b.md": "fresh\n", "debug.log": "ignored\n"})
    (tree / "gone.txt").unlink()
    message = str(await keep_work(state, settings))
    assert f"stash apply {repo.git('rev-parse', 'stash')}" in message  # a short id may be all digits
    write(repo.path, {"mine.txt": "the owner's\n"})
    repo.git("stash")
    owners = repo.stashes()[0]

    assert follow(message, "Apply it").returncode == 0
    assert (repo.path / "README.md").read_text() == "new\n"
    assert (repo.path / "doc é/a b.md").read_text() == "fresh\n"
    assert not (repo.path / "gone.txt").exists()
    assert not (repo.path / "debug.log").exists()
    assert follow(message, "Drop it").returncode == 0
    assert follow(message, "Drop it").returncode != 0
    assert repo.stashes() == [owners]


async def test_a_run_has_one_entry_however_often_its_work_is_kept(repo, settings):
    state, tree = await opened(repo, settings)
    unsaved = json.loads(json.dumps(state))
    write(tree, {"a": "1"})
    assert await keep_work(state, settings) == await keep_work(state, settings)
    write(tree, {"b": "2"})
    await keep_work(unsaved, settings)
    (entry,) = repo.stashes()
    assert repo.files(entry).items() >= {"a": "1", "b": "2"}.items()


async def test_a_clean_tree_leaves_no_entry_and_no_worktree(repo, settings):
    state, tree = await opened(repo, settings)
    write(tree, {"only.log": "ignored"})
    assert await keep_work(state, settings) is None
    assert await clean_up(state, settings)
    assert (repo.stashes(), repo.worktrees(), list(tree.parent.iterdir())) == ([], 0, [])


async def test_own_commits_nested_repositories_and_a_wrecked_worktree_lose_no_file(repo, settings):
    state, tree = await opened(repo, settings)
    write(tree, {"committed": "1", "vendor/a": "2", "vendor/deep/b": "3", "vendor/c.log": "ignored"})
    git(tree, "add", "committed")
    git(tree, "commit", "-qm", "By the model")
    git(tree / "vendor", "init", "-q")
    git(tree / "vendor/deep", "init", "-q")
    git(tree / "vendor/deep", "add", "b")
    git(tree / "vendor/deep", "commit", "-qm", "Nested")
    (tree / ".git").unlink()
    Path(state["workspace"]["git_dir"], "index.lock").touch()

    assert await clean_up(state, settings)
    assert repo.files("stash") == repo.files("HEAD") | {
        "committed": "1",
        "vendor/a": "2",
        "vendor/deep/b": "3",
    }
    assert repo.worktrees() == 0
    assert "Apply it" in str(await keep_work(state, settings))


@pytest.mark.parametrize("checked_out", [True, False])
async def test_a_worktree_with_work_inside_a_submodule_is_never_removed(
    repo, settings, tmp_path, checked_out
):
    repo.git("submodule", "add", "-q", str(Repository(tmp_path / "library").path), "deps/lib")
    repo.git("commit", "-qm", "Add a submodule")
    state, tree = await opened(repo, settings)
    if checked_out:
        git(tree, "submodule", "update", "-q", "--init")
    assert await keep_work(state, settings) is None
    write(tree, {"deps/lib/patch.txt": "work"})
    assert f"(deps/lib) are only in {tree}" in str(await keep_work(state, settings))
    assert not await clean_up(state, settings)
    assert (tree / "deps/lib/patch.txt").read_text() == "work"


async def test_work_that_cannot_be_stashed_stays_in_its_worktree(repo, settings):
    state, tree = await opened(repo, settings)
    write(tree, {"a": "1"})
    shutil.rmtree(repo.path)
    assert f"Its work is in {tree}" in str(await keep_work(state, settings))
    assert not await clean_up(state, settings)
    assert (tree / "a").read_text() == "1"


async def test_runs_that_race_on_one_repository_each_keep_their_own_entry(repo, settings):
    async def run(name):
        state, tree = await opened(repo, settings, name)
        for text in ("draft", name):
            write(tree, {"work": text})
            await keep_work(state, settings)
        assert await clean_up(state, settings)

    names = ["r1", "r10", "r11", "r2"]
    await asyncio.gather(*map(run, names))
    assert sorted(repo.git("show", f"{entry}:work") for entry in repo.stashes()) == names


async def test_git_variables_in_the_environment_never_aim_a_run_at_the_owners_index(
    repo, settings, monkeypatch
):
    repo.make_dirty()
    before = repo.fingerprint()
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", str(repo.path / ".git"))
        patch.setenv("GIT_INDEX_FILE", str(repo.path / ".git/index"))
        patch.setenv("GIT_WORK_TREE", str(repo.path))
        state, tree = await opened(repo, settings)
        write(tree, {"a": "1"})
        assert await clean_up(state, settings)
    assert repo.files("stash") == repo.files("HEAD") | {"a": "1"}
    assert repo.fingerprint() == before


@pytest.mark.parametrize(("name", "words"), [("missing", "not a folder"), ("user", "not a checkout")])
def test_a_workspace_that_is_no_repository_is_refused(tmp_path, name, words):
    with pytest.raises(InputError, match=words):
        check_workspace(Routine(name="docs", folder=tmp_path, workspace=name), Settings())
