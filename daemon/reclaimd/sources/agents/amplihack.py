"""amplihack's `session-state` directories. The ones under ~/.copilot are Copilot's own, and its source lists them."""

import os
import stat
from collections.abc import Iterator, Sequence

from reclaimd.host.environment import Environment
from reclaimd.host.presence import is_absent
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Root, Verdict
from reclaimd.sources.base import Agent, Findings, Layout, Lister, Search, Source, doubt, root_at, running, unreadable
from reclaimd.sources.session import Session, tree

HARNESS = "amplihack"
_LOCKS = ("LOCK", "lock", ".lock")
_PID_FILES = ("pid", "PID", ".pid", "process.pid")
_PID_BYTES = 32


def marker_veto(directory: str, table: ProcessTable, *places: str | None) -> Verdict | None:
    """Return a veto if amplihack's lock or pid files claim a session's directory.

    `places` are the home and, if known, the project. A lock names no process and a pid no start time, so a stale one
    keeps the session too.
    """
    name = os.path.basename(directory)
    locks = [f"{directory}/{lock}" for lock in _LOCKS]
    locks += [f"{place}/.claude/runtime/locks/{name}" for place in places if place]
    try:
        if lock := next(filter(_mode, locks), None):
            return running(f"it is locked by {lock}")
        for path in (f"{directory}/{file}" for file in _PID_FILES):
            if not (mode := _mode(path)):
                continue
            if (pid := _read_pid(path) if stat.S_ISREG(mode) else None) is None:
                return doubt(f"{path} does not contain a process id")
            if process := table.find(pid):
                return running(f"{path} names {process}")
    except OSError as error:
        return unreadable(error.filename or directory, error)
    return None


def _mode(path: str) -> int:
    """Return a path's mode, or 0 if nothing is there. Raises OSError if that cannot be told."""
    try:
        return 0 if is_absent(path) else os.lstat(path).st_mode
    except FileNotFoundError:
        return 0


def _read_pid(path: str) -> int | None:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        text = file.read(_PID_BYTES).strip()
    return int(text) if text.isascii() and text.isdigit() else None


def _locate(search: Search) -> Iterator[Root]:
    home = search.env.home
    for path in search.configured or (f"{home}/.amplihack/session-state", f"{home}/.claude/session-state"):
        yield from root_at("sessions", path)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    lister = Lister(HARNESS, reader)
    sessions = [
        Session(("session", f"{root}/{name}"), name, records=tree(f"{root}/{name}"))
        for root in (root.path for root in roots)
        for name in lister.names(root, root)
        if not (name.startswith(".") or name == "memory" or stat.S_ISREG(_mode(f"{root}/{name}")))
    ]
    return Findings(
        sessions=sessions,
        items=lister.failures,
        liveness=lambda table: lambda item: marker_veto(item.path, table, env.home),
    )


SOURCE = Source(
    label="amplihack",
    kinds=frozenset({Kind.TRANSCRIPT}),
    locate=_locate,
    discover=_discover,
    agent=Agent(
        programs=("amplihack",),
        session_variables=(
            "AMPLIHACK_SESSION_ID",
            "CLAUDE_SESSION_ID",
            "COPILOT_AGENT_SESSION_ID",
            "COPILOT_SESSION_ID",
        ),
    ),
    layout=Layout(watched=lambda roots: [root.path for root in roots]),
)
