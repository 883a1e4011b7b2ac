"""What agents leave in a worktree that they made, and in its admin directory, `.git/worktrees/NAME`."""

import os
import re
import stat

from reclaimd.host.git import Git, Repository
from reclaimd.host.presence import is_absent
from reclaimd.host.processes import ProcessTable
from reclaimd.host.records import open_regular
from reclaimd.sources.base import UUID

_CODEX_THREAD = "codex-thread.json"
_CLAUDE_LOCK = re.compile(r"claude session .+ \(pid (\d+) start (.+)\)")
_QWEN_MARK, _QWEN_MARK_BYTES = ".qwen-session", 512


def is_agents_mark(git: Git, repository: Repository, name: str) -> bool:
    """Return whether this entry of the admin directory is an agent's bookkeeping, which holds no work."""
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
    return name in ("CLAUDE_BASE", _CODEX_THREAD)


def is_qwens_mark(repository: Repository, path: str) -> bool:
    """Return whether this is the file at a worktree's top in which Qwen Code notes only its session's id."""
    if path != f"{repository.work_tree}/{_QWEN_MARK}" or not stat.S_ISREG(os.lstat(path).st_mode):
        return False
    with open_regular(path) as file:
        return re.fullmatch(UUID.encode(), file.read(_QWEN_MARK_BYTES).removesuffix(b"\n")) is not None


def is_stale_claude_lock(reason: str, table: ProcessTable) -> bool:
    """Return whether a worktree's lock names a Claude Code process that has ended. Print mode leaves these behind."""
    if table.blind or not (match := _CLAUDE_LOCK.fullmatch(reason)):
        return False
    process = table.find(int(match[1]))
    if process is None:
        return True
    # Another start time means that the pid was used again. Only Linux's clock ticks are known to be comparable.
    return match[2].isdigit() and process.started.isdigit() and match[2] != process.started


def agent_that_needs(repository: Repository) -> str | None:
    """Name the agent that made this worktree, if its sessions cannot go on without it."""
    if not is_absent(f"{repository.git_dir}/{_CODEX_THREAD}"):
        return "Codex"
    places = {"/opencode/worktree/": "OpenCode", "/.gemini/worktrees/": "Gemini CLI"}
    return next((agent for place, agent in places.items() if place in repository.work_tree), None)
