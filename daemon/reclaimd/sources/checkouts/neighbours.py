"""Finds the known repositories that have registered a checkout, or depend on it."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from reclaimd.host.git import Git, Repository
from reclaimd.host.gitfiles import (
    Checkout,
    ancestors,
    object_stores,
    open_checkout,
    registered_worktrees,
    repository_at,
)
from reclaimd.host.presence import is_absent
from reclaimd.model import Classification, Verdict, is_within
from reclaimd.sources.checkouts.commits import local_remotes
from reclaimd.sources.checkouts.work import active, cannot_tell


class Neighbours:
    """What the known repositories depend on. A repository that cannot be read may depend on any clone."""

    def __init__(self, git: Git, paths: Iterable[str]) -> None:
        self._git = git
        self._checkouts: list[Checkout] = []
        self._unreadable: dict[str, OSError] = {}
        for path in paths:
            with self._reading(path):
                self._checkouts += filter(None, [open_checkout(path)])
        # For each repository's directory, a checkout of it; its main one if that is known.
        ordered = sorted(self._checkouts, key=lambda each: each.repository.git_dir == each.repository.common_dir)
        self._repositories = {each.repository.common_dir: each.path for each in ordered}
        self._registered = self._read_registrations()
        # Both are by directory, so that a question costs the same however many checkouts there are.
        self._registered_within = {above: each for each in self._registered for above in ancestors(each)}
        self._needs_within: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        for place, user, how in self._read_needs():
            for above in ancestors(place):
                self._needs_within[above].append((user, how))

    def registration(self, path: str) -> Verdict | None:
        """Return a veto if a repository has registered this path, whatever its own `.git` says."""
        # Without its `.git`, a worktree looks like a folder of checkouts.
        around = (each for each in ancestors(path) if each in self._registered and not os.path.lexists(f"{each}/.git"))
        if worktree := self._registered_within.get(path) or next(around, None):
            name = "it" if worktree == path else worktree
            return active(f"{self._registered[worktree]} has {name} registered as a worktree")
        return None

    def claim_on(self, path: str) -> Verdict | None:
        return self.registration(path) or self.dependence(path)

    def dependence(self, path: str) -> Verdict | None:
        """Return why another repository needs this checkout, or may need it."""
        for user, how in self._needs_within.get(path, ()):
            if not is_within(user, path):
                return Verdict(Classification.PROTECTED, f"{user} {how}")
        # Only a clone has objects that another could need.
        if self._unreadable and f"{path}/.git" in self._repositories:
            user = min(self._unreadable)
            veto = cannot_tell(self._unreadable[user])
            return veto._replace(reason=f"cannot tell whether {user} borrows from it: {veto.reason}")
        return None

    @contextmanager
    def _reading(self, path: str) -> Iterator[None]:
        """Note a failure to read the repository at `path`. A `.git` that names no repository needs nothing."""
        try:
            with suppress(ValueError):
                yield
        except OSError as error:
            self._unreadable.setdefault(path, error)

    def _read_registrations(self) -> dict[str, str]:
        registered: dict[str, str] = {}
        for common_dir, user in self._repositories.items():
            with self._reading(user):
                registered |= dict.fromkeys(registered_worktrees(common_dir), common_dir.removesuffix("/.git"))
        return registered

    def _read_needs(self) -> list[tuple[str, str, str]]:
        """List each place that is needed, who needs it, and how. Readable remotes on this machine count too."""
        needs = [(each.repository.common_dir, each.path, "is a checkout of it") for each in self._checkouts]
        pending = list(self._repositories.items())
        seen = set(self._repositories)
        for common_dir, user in pending:
            with self._reading(user) if common_dir in self._repositories else suppress(OSError, ValueError):
                needs += [(store, user, "borrows its objects") for store in object_stores(common_dir)]
                for remote in self._remotes_of(common_dir):
                    needs.append((remote, user, "has it as a remote"))
                    if remote not in seen:
                        seen.add(remote)
                        pending.append((remote, remote.removesuffix("/.git")))
        return needs

    def _remotes_of(self, common_dir: str) -> Iterator[str]:
        if is_absent(f"{common_dir}/config"):
            return
        repository = Repository.bare(common_dir)
        for section in ("remote", "submodule"):
            for _name, path in local_remotes(self._git, repository, section):
                # One remote that cannot be seen must not hide the next.
                with suppress(OSError, ValueError):
                    if remote := repository_at(path):
                        yield remote.common_dir
