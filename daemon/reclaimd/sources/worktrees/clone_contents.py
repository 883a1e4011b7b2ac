"""What a clone's `.git` holds, beside its commits, that a fresh clone would not bring back.

Each function yields the reasons. A server is never asked, so nothing but commits can be shown to be on one.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence

from reclaimd.host.git import Git, Repository
from reclaimd.host.gitfiles import files_below, read_lines
from reclaimd.host.records import FINDER_FILE, open_regular

# The settings that git, git-lfs and editors write by themselves, and those that say where the clone came from.
_USUAL_SETTING = re.compile(
    r"core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)"
    r"|extensions\..+|remote\..+\.(?:url|pushurl|fetch|tagopt|promisor|partialclonefilter|gh-resolved)"
    r"|branch\..+\.(?:remote|merge|rebase|pushremote|vscode-merge-base|github-pr-[\w-]+)|submodule\.(?:.+\.)?(?:url|active)"
    r"|filter\.lfs\..+|lfs\.(?:repositoryformatversion|.+\.(?:access|locksverify))"
)
_LFS_HOOK = re.compile(r"#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{[^\n]*\}\ngit lfs [a-z-]+ \"\$@\"")
_LFS_POINTER = b"version https://git-lfs"
_UNREACHABLE = re.compile(r"^([0-9a-f]{2})([0-9a-f]{38,62}) (\w+)$", re.MULTILINE)


def own_setup(git: Git, repository: Repository) -> Iterator[str]:
    """Yield a reason for each hook, setting or rule that was made for this clone alone."""
    top = repository.git_dir
    for path in (path for name in ("hooks", "info", "branches", "rr-cache") for path in files_below(f"{top}/{name}")):
        if not _is_from_git(path, path[len(top) + 1 :]):
            yield f"a fresh clone would lack its {os.path.relpath(path, repository.work_tree)}"
    if any(not line.startswith("Unnamed repository") for line in read_lines(f"{top}/description")):
        yield "a fresh clone would lack its .git/description"
    listed = git.ask(repository, "config", "--list", "--show-scope", "-z").split("\0")[:-1]
    settings = list(zip(listed[::2], listed[1::2], strict=True))
    inherited = {setting for scope, setting in settings if scope in ("system", "global")}
    for scope, setting in settings:
        key = setting.partition("\n")[0]
        if scope in ("local", "worktree") and setting not in inherited and not _USUAL_SETTING.fullmatch(key):
            yield f"a fresh clone would lack its setting {key}"


def _is_from_git(path: str, name: str) -> bool:
    if name.endswith((".sample", f"/{FINDER_FILE}")) or name == "info/refs":
        return True
    if os.path.islink(path):
        return False
    if name == "info/exclude":
        return all(line.startswith("#") or line == FINDER_FILE for line in read_lines(path))
    return name.startswith("hooks/") and bool(_LFS_HOOK.fullmatch("\n".join(read_lines(path))))


def lone_lfs_files(git: Git, repository: Repository, remotes: Sequence[str]) -> Iterator[str]:
    """Yield a reason for each file in Git LFS that no remote is shown to have. A commit holds only its pointer.

    `remotes` are the directories of the remotes on this machine.
    """

    def is_on_a_remote(digest: str, path: str) -> bool:
        copies = (f"{remote}/lfs/objects/{digest[:2]}/{digest[2:4]}/{digest}" for remote in remotes)
        return any(os.path.isfile(copy) and os.path.getsize(copy) == os.lstat(path).st_size for copy in copies)

    if "filter.lfs.clean" in git.config(repository) or "filter.lfs.process" in git.config(repository):
        for name in git.ask_of_index(repository, "ls-files", "-z", "--", ":(attr:filter=lfs)").split("\0")[:-1]:
            path = f"{repository.work_tree}/{name}"
            if _has_content(path) and not (remotes and is_on_a_remote(_sha256(path), path)):
                yield f"{name} is in Git LFS, and nothing shows that it was uploaded"
    for path in files_below(f"{repository.git_dir}/lfs/objects"):
        if not path.endswith(FINDER_FILE) and not is_on_a_remote(digest := os.path.basename(path), path):
            yield f"nothing shows that its Git LFS object {digest[:8]} was uploaded"


def _has_content(path: str) -> bool:
    """Say whether a file in LFS was filled in, and is not just its pointer."""
    if not os.path.isfile(path) or os.path.islink(path):
        return False
    with open_regular(path) as file:
        return file.read(len(_LFS_POINTER)) not in (_LFS_POINTER, b"")


def _sha256(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def lone_objects(git: Git, repository: Repository, cloned_at: float) -> Iterator[str]:
    """Yield a reason for each object that nothing refers to, such as a dropped stash or a file that was only staged."""

    def is_own(path: str) -> bool:
        """A clone from this machine links to or copies all of the original's objects, with their times."""
        status = os.lstat(path)
        return status.st_nlink == 1 and status.st_mtime >= cloned_at

    objects = f"{repository.git_dir}/objects"
    for start, rest, kind in _UNREACHABLE.findall(git.ask_of_index(repository, "prune", "--dry-run")):
        if is_own(f"{objects}/{start}/{rest}"):
            yield f"the {kind} {start}{rest[:6]} is in no commit that was pushed; `git prune` drops it"
    # `git gc` gathers such objects into a pack that has this file beside it.
    if any(path.endswith(".mtimes") and is_own(path) for path in files_below(f"{objects}/pack")):
        yield "it holds objects that are in no commit that was pushed; `git gc --prune=now` drops them"
