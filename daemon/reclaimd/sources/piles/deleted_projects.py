"""Proves that a project was deleted, and is not merely out of sight on a disk that is away."""

import os
import re
from collections.abc import Container, Mapping

from reclaimd.errors import cause_of
from reclaimd.host.environment import Environment
from reclaimd.host.gitfiles import ancestors, enclosing_checkouts, open_checkout, registered_worktrees
from reclaimd.host.mounts import resolve
from reclaimd.host.presence import is_absent, nearest_existing
from reclaimd.model import Classification, Verdict, is_within
from reclaimd.sources.base import doubt, is_own
from reclaimd.sources.piles.look import Look
from reclaimd.state.worktrees import WORKTREES, remember_pairs

STILL_THERE = Verdict(Classification.PROTECTED, "its project is still there")
_WORKTREES_FOLDER = re.compile(r".*/(?:[^/]*[.-])?(?:worktrees?|\.conductor|conductor/workspaces)(?=/)")


def remembered_worktrees(look: Look) -> Mapping[str, str]:
    """Return the main checkout of each worktree that a scan has seen. Raises OSError or ValueError."""
    return dict(sorted(remember_pairs(look.env, WORKTREES, ())))


def main_checkout_of(project: str, worktrees: Mapping[str, str]) -> str | None:
    return next((worktrees[top] + project[len(top) :] for top in ancestors(project) if top in worktrees), None)


def why_not_gone(
    project: str, worktrees: Mapping[str, str], env: Environment, mounts: Container[str]
) -> Verdict | None:
    """Return a veto unless a project is proven gone. `worktrees` are the remembered ones."""
    try:
        real = resolve(project, mounts)  # First, since it does not hang on a mount that is silent.
        return _why_unproven(real, worktrees, env) if is_absent(project) else STILL_THERE
    except (OSError, ValueError) as error:
        return doubt(f"its project cannot be seen ({getattr(error, 'filename', None) or project}: {cause_of(error)})")


def _why_unproven(project: str, worktrees: Mapping[str, str], env: Environment) -> Verdict | None:
    """Judge a project whose path does not exist."""
    above = nearest_existing(project)
    # A home that is kept in git says nothing about the folders in it.
    around = [each for each in enclosing_checkouts(above) if not is_within(env.home, each)][:1]
    remembered = [worktrees[top] for top in ancestors(project) if top in worktrees and is_absent(top)]
    for main in (*remembered, *around):
        if (checkout := open_checkout(main)) is None:
            return doubt(f"its repository {main} is not there either, and may be on a disk that is not mounted")
        repository = checkout.repository.common_dir
        for top in (each for each in registered_worktrees(repository) if is_within(project, each) and is_absent(each)):
            # git still lists the worktree, as it does after `rm`.
            if top in registered_worktrees(repository, only_locked=True):
                return Verdict(Classification.ACTIVE_WORKTREE, f"its worktree is missing, but is locked in {main}")
            if os.stat(above).st_dev == os.stat(repository).st_dev and (around or _parent_is_mounted(top, above, env)):
                return None
            reason = f"its worktree may be on an unmounted disk; if you deleted it, run `git worktree prune` in {main}"
            return Verdict(Classification.ACTIVE_WORKTREE, reason)
    if remembered or (around and is_within(_worktrees_folder(project), around[0])):
        return None  # Its repository no longer lists it.
    if around:
        return Verdict(
            Classification.PROTECTED, f"its project is missing from {around[0]}, but may be on another branch"
        )
    if _parent_is_mounted(project, above, env):
        return None
    return doubt("its project is missing, but may be on a disk that is not mounted")


def _parent_is_mounted(missing: str, above: str, env: Environment) -> bool:
    """Say whether a missing path's parent is the user's, and contains folders. `above` is its nearest that exists.

    A disk that is away leaves an empty mount point, or none in a directory of the system's such as /Volumes.
    """
    # An agent's own hidden folder, such as ~/.codex/worktrees, has no mount points in it.
    folder = _worktrees_folder(missing)
    parent = folder if "/." in folder and is_within(above, folder) else os.path.dirname(missing)
    if not (is_own(parent, env.uid) or parent in env.temp_dirs):
        return False
    with os.scandir(parent) as entries:
        return any(entry.is_dir(follow_symlinks=False) for entry in entries)


def _worktrees_folder(path: str) -> str:
    """Return the folder above a path whose name says that it is for worktrees, or "" if there is none."""
    return match[0] if (match := _WORKTREES_FOLDER.match(path)) else ""
