"""Finds what a clone's `.git` contains, beside its commits, that a fresh clone would not bring back.

Each function yields the reasons. A server is never asked, so nothing but commits can be shown to be on one.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence

from reclaimd.host.git import Git, Repository
from reclaimd.host.gitfiles import files_below, read_lines
from reclaimd.host.presence import is_absent
from reclaimd.host.records import FINDER_FILE, open_regular
from reclaimd.sources.checkouts.build_output.proof import newest, read_text, written_at
from reclaimd.units import MINUTE

# What git, git-lfs and editors set by themselves, where the clone came from, and what agents set in order to commit.
_USUAL_SETTING = re.compile(
    r"core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)"
    r"|extensions\..+|remote\..+\.(?:url|pushurl|fetch|tagopt|promisor|partialclonefilter|gh-resolved)"
    r"|branch\..+\.(?:remote|merge|rebase|pushremote|vscode-merge-base|github-pr-[\w-]+)|submodule\.(?:.+\.)?(?:url|active)"
    r"|filter\.lfs\..+|lfs\.(?:repositoryformatversion|.+\.(?:access|locksverify))"
    r"|user\.(?:name|email)|commit\.gpgsign|(?:gc|maintenance)\.auto|core\.autocrlf|pull\.rebase|push\.autosetupremote"
)
_LFS_HOOK = re.compile(r"#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{[^\n]*\}\ngit lfs [a-z-]+ \"\$@\"")
_LFS_POINTER = b"version https://git-lfs"
_INDEX_OF_100_BYTES = 3872
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_COMMIT_IN_REFLOG = re.compile(r"^\w+ (\w+) [^\t\n]* (\d+) \S+\tcommit\b", re.MULTILINE)


def own_setup(git: Git, repository: Repository, cloned_at: float) -> Iterator[str]:
    """Yield a reason for each hook, setting or rule that was made for this clone alone."""
    top = repository.git_dir
    for path in (path for name in ("hooks", "info", "branches", "rr-cache") for path in files_below(f"{top}/{name}")):
        if not _is_from_git(path, path[len(top) + 1 :], cloned_at):
            yield f"a fresh clone would lack its {os.path.relpath(path, repository.work_tree)}"
    if any(not line.startswith("Unnamed repository") for line in read_lines(f"{top}/description")):
        yield "a fresh clone would lack its .git/description"
    listed = git.ask(repository, "config", "--list", "--show-scope", "-z").split("\0")[:-1]
    settings = list(zip(listed[::2], listed[1::2], strict=True))
    inherited = {setting for scope, setting in settings if scope in ("system", "global")}
    for scope, setting in settings:
        key, _, value = setting.partition("\n")
        # An install points git at the hooks that the project has committed, as husky's does.
        is_usual = _USUAL_SETTING.fullmatch(key) or (
            key == "core.hookspath" and re.match(r"(?!\.git/|\.\.)[\w.]", value)
        )
        if scope in ("local", "worktree") and setting not in inherited and not is_usual:
            yield f"a fresh clone would lack its setting {key}"


def _is_from_git(path: str, name: str, cloned_at: float) -> bool:
    if name.endswith(f"/{FINDER_FILE}") or name == "info/refs":
        return True
    if name.endswith(".sample"):
        return os.lstat(path).st_mtime <= cloned_at + MINUTE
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
    """Yield a reason for each dropped stash or other commit that nothing refers to, and each file that was only staged.

    A draft that was staged before the last commit does not count, since every second `git add` leaves one.
    """
    top = repository.git_dir
    # `prune` sees only loose objects, but is far quicker. `git gc` and `git maintenance` leave these files.
    packs = list(files_below(f"{top}/objects/pack"))
    was_maintained = any(os.path.basename(each).startswith(("loose-", "multi-pack-index")) for each in packs)
    packed_ns = newest(packs)  # No packed object is newer.
    # git packs a very large file as soon as it is staged. A fetch makes a pack only of 100 objects or more.
    small = [each for each in packs if each.endswith(".idx") and os.lstat(each).st_size < _INDEX_OF_100_BYTES]
    was_packed = was_maintained or newest(small) / 10**9 > cloned_at + 1 or not is_absent(f"{top}/objects/info/packs")
    asked = ("fsck", "--unreachable", "--connectivity-only", "--no-progress") if was_packed else ("prune", "--dry-run")

    def saved_ns(name: str) -> int | None:
        return written_at(f"{top}/objects/{name[:2]}/{name[2:]}")

    # The reflog has only whole seconds, so it dates a commit only once that is packed.
    last = _COMMIT_IN_REFLOG.findall(read_text(f"{top}/logs/HEAD"))[-1:]
    committed_ns = next((saved_ns(name) or int(seconds) * 10**9 for name, seconds in last), 0)
    for words in map(str.split, git.ask_of_index(repository, *asked).splitlines()):
        if "tree" in words or not (name := next(filter(_OBJECT_ID.fullmatch, words), None)):
            continue
        # A clone from this machine links to or copies all of the original's objects, with their times.
        is_new = (made_ns := saved_ns(name) or packed_ns) / 10**9 >= cloned_at
        is_own = (is_new or not saved_ns(name)) if "commit" in words else (is_new and made_ns > committed_ns)
        if is_own:
            what = next((each for each in words if each in ("commit", "tag")), "staged or merged file")
            yield f"the {what} {name[:8]} is on no branch; if you do not need it, run `git gc --prune=now`"
