"""Which Copilot CLI sessions are open. Its `inuse` files survive a crash, so the lock itself is tested."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from reclaimd.host.processes import Process, ProcessTable
from reclaimd.host.records import parse_time, read_document, text_at
from reclaimd.kinds import Kind
from reclaimd.model import Item, Verdict, is_within
from reclaimd.shapes import Shape
from reclaimd.sources.agents.amplihack import marker_veto
from reclaimd.sources.agents.copilot.outputs import TOOL_OUTPUT, writer_of
from reclaimd.sources.base import Liveness, running, uninspectable, unreadable

PROGRAMS = ("copilot", "@github/copilot/index.js", "@github/copilot/npm-loader.js")
_IN_USE = re.compile(r"inuse\.([0-9]+)\.(?:lock|hold)")
_OWN_LOG = re.compile(r"/logs/process-([0-9]+)-[0-9]+\.log$")
_START_SECONDS = 60  # It opens its log a little after it starts.


def read_liveness(homes: Sequence[str], user_home: str, table: ProcessTable) -> Liveness:
    processes = table.programs(*PROGRAMS)
    unknown = uninspectable(processes)
    locking = list(filter(_takes_locks, processes))
    silent = processes_without_locks(processes)
    asked_for = {argument.rpartition("=")[2]: each for each in processes for argument in each.arguments}
    unlisted = None
    try:
        opened = _opened(homes, locking)
    except (OSError, ValueError) as error:
        opened, unlisted = set(), unreadable("its list of open sessions", error)

    def liveness(item: Item) -> Verdict | None:
        if unknown:
            return unknown
        if item.kind is not Kind.TRANSCRIPT:
            writer, is_output = writer_of(item.path), TOOL_OUTPUT.fullmatch(os.path.basename(item.path))
            user = next((each for each in processes if is_output and writer in (each.pid, None)), None)
            return running(f"{user} may still read it") if user else None
        if unlisted:
            return unlisted
        folder = item.targets[-1]
        is_folder = folder.shape is Shape.TREE and not folder.problem
        if is_folder and (
            veto := _in_use(folder.path, table) or marker_veto(folder.path, table, user_home, item.project)
        ):
            return veto
        if item.session in opened:
            return running("Copilot CLI lists it as open")
        if item.session in asked_for:
            return running(f"{asked_for[item.session]} was started on it")
        for process in silent:
            if item.project is None or is_within(process.directory or "", item.project):
                return running(f"{process} may be using it, and does not name its session")
        return None

    return liveness


def processes_without_locks(processes: Sequence[Process]) -> list[Process]:
    """Return those of older releases, which give no sign of what they use."""
    locking = list(filter(_takes_locks, processes))
    # npm's launcher takes no lock either, but it waits in the directory of the program that it started.
    return [each for each in processes if all(each.directory != other.directory for other in locking)]


def _in_use(folder: str, table: ProcessTable) -> Verdict | None:
    try:
        names = os.listdir(folder)
    except FileNotFoundError:
        return None
    for pid in {match[1] for match in map(_IN_USE.fullmatch, names) if match}:
        hold = f"inuse.{pid}.hold"
        if hold not in names:
            if process := table.find(int(pid)):
                return running(f"it is open in {process}")
        elif table.is_locked(f"{folder}/{hold}"):
            return running(f"it is open in {table.holder(f'{folder}/{hold}') or 'Copilot CLI'}")
    return None


def _opened(homes: Sequence[str], processes: Sequence[Process]) -> set[str]:
    """Read the sessions that Copilot CLI lists as open. A resumed one is not locked until its first new prompt.

    A crash leaves its entries there, so only those made since a living process started count.
    """
    opened: set[str] = set()
    since = min(map(_started, processes), default=None)
    for path in (f"{home}/open-sessions-state.json" for home in homes):
        if since is not None and os.path.lexists(path):
            for session, entry in read_document(path).items():
                times = filter(None, (parse_time(text_at(entry, key)) for key in ("openedAt", "refreshedAt")))
                if max(times, default=since) >= since:
                    opened.add(session)
    return opened


def _started(process: Process) -> float:
    """Return when a process started, from the name of its log. That uses the same clock as the list of sessions.

    The result is 0 if that is unknown, or if the log's last write shows that the clock was set back since.
    """
    logs = filter(None, map(_OWN_LOG.search, process.open_paths))
    starts = {match.string: int(match[1]) / 1000 - _START_SECONDS for match in logs}
    with suppress(OSError):
        if any(os.stat(log).st_mtime < start for log, start in starts.items()):
            return 0.0
    return min(starts.values(), default=0.0)


def _takes_locks(process: Process) -> bool:
    """Say whether a process is of a release that locks its sessions. Such a release also locks its own package."""
    return any(path.endswith(".hold") for path in process.open_paths)
