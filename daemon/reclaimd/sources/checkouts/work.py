"""Finds what would be lost if a checkout were deleted."""

import glob
import os
import stat
from collections.abc import Container, Iterator
from functools import cache

from reclaimd.errors import cause_of
from reclaimd.host.cache import read_stamp
from reclaimd.host.git import Git, Repository
from reclaimd.host.gitfiles import Checkout, Form, files_below, read_lines, registered_worktrees
from reclaimd.host.presence import is_absent
from reclaimd.model import Classification, Target, Verdict, is_within
from reclaimd.sources.base import doubt, is_own
from reclaimd.sources.checkouts.clone_contents import lone_lfs_files, lone_objects, own_setup
from reclaimd.sources.checkouts.commits import Commits
from reclaimd.sources.checkouts.contents import Contents
from reclaimd.sources.checkouts.files import WhyKept, read_status, tree_of_files, uncommitted

CODEX_THREAD = "codex-thread.json"  # In `.git/worktrees/NAME` of a worktree that Codex made.
_NEEDS_FETCH = "may be on no remote. Its remote branches may be wrong, so run `git fetch --all --prune` there"
_UNFINISHED = {
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase or `git am`",
    "sequencer": "a cherry-pick or revert",
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "BISECT_LOG": "a bisection",
    "index.lock": "a git command",
}
# Anything else may be work: a submodule's repository, git-annex's files, an autostash, a patch put out of sight.
_ORDINARY = frozenset(
    {
        *("HEAD", "ORIG_HEAD", "FETCH_HEAD", "REBASE_HEAD", "AUTO_MERGE", "MERGE_RR", "COMMIT_EDITMSG"),
        *("index", "logs", "refs", "opencode", ".DS_Store"),
    }
)
_ORDINARY_BY_FORM = {
    Form.LINKED: _ORDINARY | {"commondir", "gitdir", "locked"},
    Form.CLONE: _ORDINARY
    | {"branches", "config", "description", "gc.log", "hooks", "lfs", "objects", "packed-refs", "rr-cache", "shallow"}
    | {"config.worktree", "info", "worktrees"},
}


def active(reason: str) -> Verdict:
    return Verdict(Classification.ACTIVE_WORKTREE, reason)


def dirty(reason: str) -> Verdict:
    return Verdict(Classification.DIRTY, reason)


def unpushed(reason: str) -> Verdict:
    return Verdict(Classification.UNPUSHED, reason)


def cannot_tell(error: Exception) -> Verdict:
    place = getattr(error, "filename", None)
    return Verdict(Classification.AMBIGUOUS, f"{place}: {cause_of(error)}" if place else cause_of(error), True)


def _nested_checkouts(tree: Target) -> list[str]:
    return [path for path in tree.checkouts if path != tree.path and not path.startswith(f"{tree.path}/.git/")]


class Inspector:
    """Finds what would be lost with a checkout. It reads each repository once, for all of its worktrees."""

    def __init__(self, git: Git, marks: Container[str] = ()) -> None:
        """`marks` are untracked names that are no work."""
        self._git, self._marks = git, marks
        self._commits: dict[tuple[str, str], Commits] = {}
        self.ignored: set[str] = (
            set()
        )  # The paths that `git status` has shown to be ignored with all that they contain.
        self._tips_of = cache(lambda remote: git.ask(remote, "for-each-ref", "--format=%(objectname)").split())

    def loss(
        self,
        checkout: Checkout,
        contents: Contents,
        *,
        doomed: str | None = None,
        why_kept: WhyKept | None = None,
    ) -> Verdict | None:
        """Return the first reason to keep a checkout. `doomed` is the tree that would be deleted with it.

        For a linked worktree's commits, ask `unpushed_in`.
        """
        if contents.tree.problem:
            return doubt(contents.tree.problem)._replace(failed_read=True)
        try:
            return next(self._losses(checkout, contents, doomed or checkout.path, why_kept or contents.why_kept), None)
        except (OSError, ValueError, RecursionError) as error:
            return cannot_tell(error)

    def unpushed_in(self, worktree: Repository) -> list[str]:
        """List the unpushed commits in a linked worktree's HEAD and reflog. Branches and stashes outlive it."""
        commits = self._commits_of(worktree, worktree.work_tree)
        if not (lone := commits.unpushed()):
            return []
        held = {word for line in read_lines(f"{worktree.git_dir}/logs/HEAD") for word in line.split()[:2]}
        held |= {commits.resolve(head) for head in read_lines(f"{worktree.git_dir}/HEAD")}
        return [commit for commit in lone if commit in held]

    def _losses(self, checkout: Checkout, contents: Contents, doomed: str, why_kept: WhyKept) -> Iterator[Verdict]:
        form, repository = checkout
        if form is Form.COPY:
            yield doubt("it was moved or copied, and its repository has another path for it; see `git worktree repair`")
        elif form is Form.DETACHED:
            yield doubt(f"its .git leads to {repository.git_dir}, which has no entry for it")
        elif not os.path.isdir(repository.common_dir):
            yield doubt(f"its repository {repository.common_dir} is gone; if it was moved, see `git worktree repair`")
        elif not is_own(repository.common_dir, os.getuid()):
            yield doubt("its repository belongs to another user")
        elif form is Form.CLONE and (linked := registered_worktrees(repository.common_dir)):
            yield active(f"it is the repository of the worktree {linked[0]}")
        else:
            yield from (dirty(f"it contains another repository, {path}") for path in _nested_checkouts(contents.tree))
            if form is Form.ORPHAN:
                yield from self._of_orphan(repository, doomed, why_kept)
                return
            yield from _in_git_dir(self._git, checkout)
            status = read_status(self._git, repository)
            self.ignored.update(f"{checkout.path}/{name}" for code, name in status if code == "!!")
            yield from map(dirty, uncommitted(self._git, repository, status, why_kept, self._marks))
            if form is Form.CLONE:
                yield from self._of_clone(repository, doomed)
            elif any(files_below(f"{repository.git_dir}/refs")):
                yield unpushed("it has refs of its own, such as refs/worktree/*")

    def _of_clone(self, repository: Repository, doomed: str) -> Iterator[Verdict]:
        commits = self._commits_of(repository, doomed)
        if commits.has_stash():
            yield dirty("it has a stash")
        for commit in commits.unpushed():
            where = _NEEDS_FETCH if commits.needs_fetch(commit) else "is on no remote"
            yield unpushed(f"commit {commit[:8]}, on {commits.holder_of(commit)}, {where}")
        yield from (unpushed(f"{ref} may be on no remote") for ref in commits.lone_refs())
        yield from map(unpushed, lone_lfs_files(self._git, repository, commits.local_copies))
        yield from map(dirty, own_setup(self._git, repository, commits.cloned_at()))
        yield from map(unpushed, lone_objects(self._git, repository, commits.cloned_at()))

    def _of_orphan(self, repository: Repository, doomed: str, why_kept: WhyKept) -> Iterator[Verdict]:
        borrowed = repository._replace(git_dir=repository.common_dir)
        if tree_of_files(self._git, borrowed, why_kept) not in self._commits_of(repository, doomed).pushed_trees():
            yield dirty("its repository has forgotten it, and its files match no pushed commit")

    def _commits_of(self, repository: Repository, doomed: str) -> Commits:
        # Worktrees share an answer: a remote inside one of them is a nested repository, and keeps it already.
        alone = doomed == repository.work_tree and not is_within(repository.common_dir, doomed)
        key = (repository.common_dir, repository.common_dir if alone else doomed)
        if key not in self._commits:
            self._commits[key] = Commits(self._git, *key, self._tips_of)
        return self._commits[key]


def _in_git_dir(git: Git, checkout: Checkout) -> Iterator[Verdict]:
    form, repository = checkout
    names = sorted(os.listdir(repository.git_dir))
    yield from (dirty(f"{_UNFINISHED[name]} is unfinished") for name in names if name in _UNFINISHED)
    if "HEAD" not in names:
        yield doubt("its .git is not a repository")
    for name in names:
        if name in _ORDINARY_BY_FORM[form] or (form is Form.LINKED and _is_agents_mark(git, repository, name)):
            continue
        yield dirty(f"{repository.git_dir}/{name} may contain work")


def _is_agents_mark(git: Git, repository: Repository, name: str) -> bool:
    """Return whether an entry of `.git/worktrees/NAME` is an agent's bookkeeping, and so no work."""
    path = f"{repository.git_dir}/{name}"
    status = os.lstat(path)
    if not stat.S_ISREG(status.st_mode):
        return False
    if name == "config.worktree":
        # Codex sets this one key. Any other is a setting that would be lost with the worktree.
        keys = git.ask(repository, "config", "--file", path, "--list", "--name-only").splitlines()
        return set(keys) <= {"core.worktree"}
    if name == "claude-desktop-worktree":
        return status.st_size == 0
    return name in ("CLAUDE_BASE", CODEX_THREAD)


def last_git_activity(checkout: Checkout) -> float:
    """Return when a linked worktree's HEAD last moved. A commit need not touch any file in the worktree."""
    reflog = f"{checkout.repository.git_dir}/logs/HEAD"
    return 0.0 if is_absent(reflog) else os.lstat(reflog).st_mtime


def last_git_work(checkout: Checkout) -> float:
    """Return when a clone last had a commit, a switch or a staged change, in any branch or worktree. Raises OSError."""
    names = ["HEAD", "index", "logs/HEAD", "logs/refs/heads", "logs/refs/stash", "refs/heads", "reftable"]
    names += glob.glob("worktrees/*/index", root_dir=checkout.repository.git_dir)
    paths = (path for name in names for path in files_below(f"{checkout.repository.git_dir}/{name}"))
    return max((os.lstat(path).st_mtime for path in paths), default=0.0)


def git_state(checkout: Checkout) -> str:
    """Return a text that changes whenever git stages, commits or switches in a checkout."""
    return repr([read_stamp(f"{checkout.repository.git_dir}/{name}") for name in ("HEAD", "index", "logs/HEAD")])
