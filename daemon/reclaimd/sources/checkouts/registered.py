"""Judges whether git could remove a registered worktree without loss. reclaimd itself never removes one."""

import filecmp
import os
from functools import cache
from typing import NamedTuple

from reclaimd.host.environment import Environment
from reclaimd.host.git import Git
from reclaimd.host.gitfiles import Checkout, read_lines
from reclaimd.host.presence import is_absent
from reclaimd.model import FLOOR_SECONDS, Classification, Verdict, is_within
from reclaimd.sources.checkouts.contents import Contents
from reclaimd.sources.checkouts.marks import agent_that_needs, is_qwens_mark, is_stale_claude_lock
from reclaimd.sources.checkouts.merges import merged_into
from reclaimd.sources.checkouts.work import Inspector
from reclaimd.sources.kit.advice import shell_command


class Standing(NamedTuple):
    state: str  # Such as "idle, clean and pushed".
    command: str | None = None  # The line that removes it, if that loses nothing.
    caveat: str | None = None


class RegisteredWorktrees:
    def __init__(self, git: Git, inspector: Inspector, env: Environment) -> None:
        self._git, self._inspector, self._env = git, inspector, env
        self._processes = cache(env.processes)

    def standing(self, checkout: Checkout, contents: Contents, active_at: float, claim: Verdict | None) -> Standing:
        """Say what state a worktree is in. `claim` is another checkout's use of its files. Raises OSError."""
        repository = checkout.repository
        lock = f"{repository.git_dir}/locked"
        locked, lock_reason = not is_absent(lock), next(iter(read_lines(lock)), "")
        if loss := self._loss(checkout, contents):
            unknown = loss.classification is Classification.AMBIGUOUS
            return Standing(f"its state is unknown: {loss.reason}" if unknown else loss.reason)
        saved = "pushed"
        if commits := self._inspector.unpushed_in(repository):
            if not (base := merged_into(self._git, repository, commits)):
                return Standing(f"commit {commits[0][:8]} is on no remote")
            saved = f"merged into {base}"
        if locked and not is_stale_claude_lock(lock_reason, self._processes()):
            return Standing(": ".join(filter(None, [f"clean and {saved}, but locked", lock_reason])))
        if self._env.now() - active_at < FLOOR_SECONDS or self._in_use(checkout.path):
            return Standing(f"clean and {saved}, but in use")
        if claim:
            return Standing(f"clean and {saved}, but {claim.reason}")
        if contents.read_only:  # git would stop there, with half of the files and the worktree's entry gone.
            return Standing(f"clean and {saved}, but {contents.read_only} is read-only")
        agent = agent_that_needs(repository)
        return Standing(
            f"idle, clean and {saved}" + ("; the Claude Code session that locked it has ended" if locked else ""),
            _removal_command(checkout, locked=locked),
            agent and f"its {agent} sessions resume only if you add it again",
        )

    def _loss(self, checkout: Checkout, contents: Contents) -> Verdict | None:
        def why_kept(path: str) -> str | None:
            original = checkout.repository.main_checkout + path[len(checkout.path) :]
            reason = contents.why_kept(path)
            return (
                None
                if reason is None or is_qwens_mark(checkout.repository, path) or _is_copy(path, original)
                else reason
            )

        return self._inspector.loss(checkout, contents, why_kept=why_kept)

    def _in_use(self, path: str) -> bool:
        table = self._processes()
        own = is_within(self._env.directory or "", path)
        return own or bool(table.blind or table.user_of(path))


def _removal_command(checkout: Checkout, *, locked: bool) -> str | None:
    unlock, remove = (
        shell_command("git", "-C", checkout.repository.main_checkout, "worktree", step, checkout.path)
        for step in ("unlock", "remove")
    )
    return f"{unlock} && {remove}" if locked and remove else remove


def _is_copy(path: str, original: str) -> bool:
    """Whether an ignored file is only a copy of the main checkout's, as a `.env` often is, or a link to it."""
    if os.path.islink(path):
        return os.path.realpath(path) == os.path.realpath(original) and not os.path.islink(original)
    # By way of a linked directory, the original may be this very file.
    is_elsewhere = os.path.realpath(original) == original
    return is_elsewhere and os.path.isfile(original) and filecmp.cmp(path, original, shallow=False)
