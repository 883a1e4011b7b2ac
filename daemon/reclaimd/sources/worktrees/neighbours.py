"""What the other repositories that reclaimd knows of want from a checkout."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from reclaimd.host.git import Git, Repository
from reclaimd.host.gitfiles import Checkout, Form, object_stores, open_checkout, registered_worktrees, repository_at
from reclaimd.host.presence import is_absent
from reclaimd.model import Classification, Verdict, is_within
from reclaimd.sources.worktrees.commits import local_remotes
from reclaimd.sources.worktrees.work import active, cannot_tell


class Neighbours:
    """The known repositories. One that is gone needs nothing, and one that cannot be read may need any clone."""

    def __init__(self, git: Git, paths: Iterable[str]) -> None:
        self._git = git
        self._checkouts: list[Checkout] = []
        self._unreadable: dict[str, OSError] = {}
        for path in paths:
            with self._reading(path):
                self._checkouts += filter(None, [open_checkout(path)])

    def registration(self, path: str) -> Verdict | None:
        """Whatever its own `.git` says, or if it has none."""
        for worktree, repository in self._registered.items():
            # Without its `.git`, a worktree looks like a folder of checkouts.
            if is_within(worktree, path) or (is_within(path, worktree) and not os.path.lexists(f"{worktree}/.git")):
                return active(f"{repository} has {'it' if worktree == path else worktree} registered as a worktree")
        return None

    def dependence(self, checkout: Checkout) -> Verdict | None:
        """Return why another repository needs this checkout, or may need it."""
        for place, user, how in self._needs:
            if is_within(place, checkout.path) and not is_within(user, checkout.path):
                return Verdict(Classification.PROTECTED, f"{user} {how}")
        # Only a clone has objects that another could need.
        if checkout.form is Form.CLONE and self._unreadable:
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

    @cached_property
    def _repositories(self) -> dict[str, str]:
        """For each repository's directory, a checkout of it; its main one if that is known."""
        ordered = sorted(self._checkouts, key=lambda each: each.repository.git_dir == each.repository.common_dir)
        return {each.repository.common_dir: each.path for each in ordered}

    @cached_property
    def _registered(self) -> dict[str, str]:
        registered: dict[str, str] = {}
        for common_dir, user in self._repositories.items():
            with self._reading(user):
                registered |= dict.fromkeys(registered_worktrees(common_dir), common_dir.removesuffix("/.git"))
        return registered

    @cached_property
    def _needs(self) -> list[tuple[str, str, str]]:
        """The place needed, who needs it, and how. Remotes on this machine are asked too, if they can be read."""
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
        repository = Repository(common_dir, common_dir, common_dir)
        for section in ("remote", "submodule"):
            for _name, path in local_remotes(self._git, repository, section):
                # One remote that cannot be seen must not hide the next.
                with suppress(OSError, ValueError):
                    if path and (remote := repository_at(path)):
                        yield remote.common_dir
