"""No failure destroys work: what isn't in a commit goes into a stash entry."""

import re
import shlex

from routines.core.checkpoint import Checkpoint
from routines.core.errors import RoutinesError
from routines.core.notice import Action, Notice
from routines.core.settings import Settings
from routines.runs.workspace.git import NAMELESS, Git, one_at_a_time
from routines.runs.workspace.worktree import Worktree


async def keep_work(state: Checkpoint, settings: Settings) -> Notice | None:
    """Store or refresh the run's stash entry, and say where the work is. `None` for a clean tree."""
    worktree = Worktree(state, settings)
    try:
        await _store(worktree)
        said = Notice(await submodule_note(worktree) or "") + await _whereabouts(worktree)
    except (RoutinesError, OSError) as error:
        if not worktree.exists:
            return None
        return Notice(f"Its work is in {worktree.path}, and couldn't be stashed. {error}")
    return said if said.text else None


async def clean_up(state: Checkpoint, settings: Settings) -> bool:
    """Remove the run's worktree if all of its work is in a commit or a stash entry. True once it is gone."""
    if "workspace" not in state:
        return True
    worktree = Worktree(state, settings)
    try:
        await _store(worktree)
        if await submodule_note(worktree):
            return False
        await worktree.remove()
    except (RoutinesError, OSError):
        return not worktree.path.exists()
    return True


async def submodule_note(worktree: Worktree) -> str | None:
    if worktree.exists and (names := await worktree.changed_submodules()):
        return f"Changes inside a submodule ({', '.join(names)}) are only in {worktree.path}, which is kept."
    return None


async def _store(worktree: Worktree) -> None:
    place = worktree.place
    if not worktree.exists:
        return
    if "stash" in place and "prepared" not in place and "commit" not in place:
        return  # being made again: the entry holds work that the folder doesn't have yet
    tree = None if "commit" in place else await worktree.snapshot()
    git = worktree.owner.using(**NAMELESS)
    async with one_at_a_time(git):
        entries = await _entries(worktree)
        current = None
        if tree and await worktree.changes(tree):
            if entries and await git("rev-parse", f"{entries[0]}^{{tree}}") == tree:
                current = entries[0]
            else:
                # Made from the base, so that it also holds what the model committed by itself.
                base, label = place["base"], _label(worktree)
                index = await git.commit(f"{base}^{{tree}}", [base], f"index of {label}")
                current = await git.commit(tree, [base, index], label)
                await git("stash", "store", "-m", label, current)
            place["stash"] = current
        else:
            place.pop("stash", None)
        for outdated in set(entries) - {current}:
            await _drop(git, outdated)


def _label(worktree: Worktree) -> str:
    return f"routines: {worktree.place['routine']} {_mark(worktree)}"


def _mark(worktree: Worktree) -> str:
    return f"(run {worktree.place['run']})"


async def _entries(worktree: Worktree) -> list[str]:
    """Find this run's stash entries, newest first, by name: a crash may have kept their ids unsaved."""
    listed = await worktree.owner("stash", "list", "--format=%H", "-F", f"--grep={_label(worktree)}")
    return listed.split()


async def _position(git: Git, commit: str) -> str | None:
    commits = (await git("stash", "list", "--format=%H")).split()
    return f"stash@{{{commits.index(commit)}}}" if commit in commits else None


async def _drop(git: Git, commit: str) -> None:
    """Drop a stash entry. Git goes by position, so one that the owner made just then is put back."""
    if position := await _position(git, commit):
        dropped = re.search(r"\(([0-9a-f]{40,})\)", await git("stash", "drop", position))
        if dropped and dropped[1] != commit:
            await git("stash", "store", "-m", await git("log", "-1", "--format=%s", dropped[1]), dropped[1])


async def _whereabouts(worktree: Worktree) -> Notice | None:
    place = worktree.place
    if "commit" in place:
        return Notice(f"Its work is on the branch {place['branch']} in {place['repository']}.")
    if "stash" not in place or not (position := await _position(worktree.owner, place["stash"])):
        return None
    stash = f"git -C {shlex.quote(place['repository'])} stash"
    # Positions shift with every new entry, so neither command relies on today's. Nor is the id
    # shortened: git takes one that has only digits for a position.
    entry = f'"$({stash} list --format=%gd --grep={shlex.quote(_mark(worktree))})"'
    return Notice(
        f'Its work is kept as the stash entry "{_label(worktree)}", now {position}.',
        (
            Action("Apply it", shell=f"{stash} apply {place['stash']}"),
            Action("Drop it", shell=f"{stash} drop {entry}"),
        ),
    )
