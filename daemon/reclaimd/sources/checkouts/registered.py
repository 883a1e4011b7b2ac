"""Judges whether git could remove a registered worktree without loss. reclaimd itself never removes one."""

import filecmp
import os
import re
import stat
from collections.abc import Callable, Sequence
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from reclaimd.host.environment import Environment
from reclaimd.host.git import Git, Repository
from reclaimd.host.gitfiles import Checkout, ancestors, files_below, read_lines
from reclaimd.host.presence import is_absent
from reclaimd.host.processes import ProcessTable
from reclaimd.host.records import open_regular
from reclaimd.model import FLOOR_SECONDS, Classification, Verdict, is_within
from reclaimd.sources.base import UUID
from reclaimd.sources.checkouts.build_scripts import is_built_dist
from reclaimd.sources.checkouts.contents import Contents
from reclaimd.sources.checkouts.merges import merged_into
from reclaimd.sources.checkouts.work import CODEX_THREAD, Inspector
from reclaimd.sources.kit.advice import shell_command

_CLAUDE_LOCK = re.compile(r"claude session .+ \(pid (\d+) start (.+)\)")
_LOCAL_SETTINGS = ".claude/settings.local.json"
_FOLDERS_NAMED = 5
_QWEN_MARK, _QWEN_MARK_BYTES = ".qwen-session", 512


class Standing(NamedTuple):
    state: str  # Such as "idle, clean and pushed".
    command: str | None = None  # The line that removes it, if that loses nothing.
    caveat: str | None = None
    loses: str = ""  # The ignored files that the command deletes although they are not proven build output.


class RegisteredWorktrees:
    def __init__(self, git: Git, inspector: Inspector, env: Environment, processes: Callable[[], ProcessTable]) -> None:
        self._git, self._inspector, self._env, self._processes = git, inspector, env, processes

    def standing(self, checkout: Checkout, contents: Contents, active_at: float, claim: Verdict | None) -> Standing:
        """Say what state a worktree is in. `claim` is another checkout's use of its files. Raises OSError."""
        repository = checkout.repository
        lock = f"{repository.git_dir}/locked"
        locked, lock_reason = not is_absent(lock), next(iter(read_lines(lock)), "")
        unproven = set[str]()
        if loss := self._loss(checkout, contents, unproven):
            unknown = loss.classification is Classification.AMBIGUOUS
            return Standing(f"its state is unknown: {loss.reason}" if unknown else loss.reason)
        saved = "pushed"
        if commits := self._inspector.unpushed_in(repository):
            if not (base := merged_into(self._git, repository, commits)):
                return Standing(f"commit {commits[0][:8]} is on no remote")
            saved = f"merged into {base}"
        if locked and not _is_stale_claude_lock(lock_reason, self._processes()):
            return Standing(": ".join(filter(None, [f"clean and {saved}, but locked", lock_reason])))
        if self._env.now() - active_at < FLOOR_SECONDS or is_in_use(checkout.path, self._processes(), self._env):
            return Standing(f"clean and {saved}, but in use")
        if claim:
            return Standing(f"clean and {saved}, but {claim.reason}")
        if contents.read_only:  # git would stop there, with half of the files and the worktree's entry gone.
            return Standing(f"clean and {saved}, but {contents.read_only} is read-only")
        agent = _agent_that_needs(repository)
        return Standing(
            f"idle, clean and {saved}" + ("; the Claude Code session that locked it has ended" if locked else ""),
            _removal_command(checkout, locked=locked),
            agent and f"its {agent} sessions resume only if you add it again",
            _describe_unproven(sorted(unproven)),
        )

    def _loss(self, checkout: Checkout, contents: Contents, unproven: set[str]) -> Verdict | None:
        """Return what forbids a removal. Add to `unproven` the ignored names that need only be mentioned."""
        is_dist = cache(is_built_dist)

        def why_kept(path: str) -> str | None:
            original = checkout.repository.main_checkout + path[len(checkout.path) :]
            reason = contents.why_kept(path)
            if not reason or _is_qwens_mark(checkout.repository, path) or _is_copy(path, original):
                return None
            if path.endswith("/.claude") and os.path.isdir(path) and not os.path.islink(path):
                return next(filter(None, map(why_kept, files_below(path))), None)
            if path.endswith(f"/{_LOCAL_SETTINGS}") and os.path.isfile(path):
                unproven.add(os.path.relpath(path, checkout.path))
            elif dist := next(filter(is_dist, takewhile(checkout.path.__ne__, ancestors(path))), None):
                unproven.add(f"{os.path.relpath(dist, checkout.path)}/")
            else:
                return reason
            return None

        return self._inspector.loss(checkout, contents, why_kept=why_kept)


def _describe_unproven(names: Sequence[str]) -> str:
    folders = [name for name in names if name.endswith("/")]
    more = f" and {len(folders) - _FOLDERS_NAMED:,} more" if len(folders) > _FOLDERS_NAMED else ""
    parts = [f"{', '.join(folders[:_FOLDERS_NAMED])}{more} (written by the build script)"] if folders else []
    parts += [f"{name} (Claude Code's settings there)" for name in names if name not in folders]
    return " and ".join(parts)


def is_in_use(path: str, table: ProcessTable, env: Environment) -> bool:
    """Say whether this process or another may be using a checkout."""
    return is_within(env.directory or "", path) or bool(table.blind or table.user_of(path))


def _removal_command(checkout: Checkout, *, locked: bool) -> str | None:
    unlock, remove = (
        shell_command("git", "-C", checkout.repository.main_checkout, "worktree", step, checkout.path)
        for step in ("unlock", "remove")
    )
    return f"{unlock} && {remove}" if locked and remove else remove


def _is_copy(path: str, original: str) -> bool:
    """Say whether an ignored file is only a copy of the main checkout's, as a `.env` often is, or a link to it."""
    if os.path.islink(path):
        return os.path.realpath(path) == os.path.realpath(original) and not os.path.islink(original)
    # By way of a linked directory, the original may be this very file.
    is_elsewhere = os.path.realpath(original) == original
    return is_elsewhere and os.path.isfile(original) and filecmp.cmp(path, original, shallow=False)


def _is_qwens_mark(repository: Repository, path: str) -> bool:
    """Return whether this is the file at a worktree's top in which Qwen Code notes only its session's id."""
    if path != f"{repository.work_tree}/{_QWEN_MARK}" or not stat.S_ISREG(os.lstat(path).st_mode):
        return False
    with open_regular(path) as file:
        return re.fullmatch(UUID.encode(), file.read(_QWEN_MARK_BYTES).removesuffix(b"\n")) is not None


def _is_stale_claude_lock(reason: str, table: ProcessTable) -> bool:
    """Return whether a worktree's lock names a Claude Code process that has ended. Print mode leaves these behind."""
    if table.blind or not (match := _CLAUDE_LOCK.fullmatch(reason)):
        return False
    process = table.find(int(match[1]))
    if process is None:
        return True
    # Another start time means that the pid was used again. Only Linux's clock ticks are known to be comparable.
    return match[2].isdigit() and process.started.isdigit() and match[2] != process.started


def _agent_that_needs(repository: Repository) -> str | None:
    """Name the agent that made this worktree, if its sessions cannot go on without it."""
    if not is_absent(f"{repository.git_dir}/{CODEX_THREAD}"):
        return "Codex"
    places = {"/opencode/worktree/": "OpenCode", "/.gemini/worktrees/": "Gemini CLI"}
    return next((agent for place, agent in places.items() if place in repository.work_tree), None)
