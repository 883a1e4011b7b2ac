"""Which Copilot CLI sessions are open. Its `inuse` files survive a crash, so the lock itself is tested."""

import os
import re

from reclaimd.host.processes import Process, ProcessTable
from reclaimd.model import Item, Kind, Shape, Verdict, is_within
from reclaimd.sources.amplihack import marker_veto
from reclaimd.sources.base import Liveness, running, uninspectable
from reclaimd.sources.copilot.outputs import writer_of

_PROGRAMS = ("copilot", "@github/copilot/index.js", "@github/copilot/npm-loader.js")
_IN_USE = re.compile(r"inuse\.([0-9]+)\.(?:lock|hold)")


def read_liveness(home: str, table: ProcessTable) -> Liveness:
    processes = table.programs(*_PROGRAMS)
    unknown = uninspectable(processes)
    silent = _without_locks(processes)

    def liveness(item: Item) -> Verdict | None:
        if unknown:
            return unknown
        if item.kind is not Kind.TRANSCRIPT:
            writer = writer_of(item.path)
            user = next((each for each in processes if item.kind is Kind.CACHE and writer in (each.pid, None)), None)
            return running(f"{user} may still read it") if user else None
        folder = item.targets[-1]
        is_folder = folder.shape is Shape.TREE and not folder.problem
        if is_folder and (veto := _in_use(folder.path, table) or marker_veto(folder.path, table, home, item.project)):
            return veto
        for process in silent:
            if item.project is None or is_within(process.directory or "", item.project):
                return running(f"{process} may be using it, and does not name its session")
        return None

    return liveness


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


def _without_locks(processes: list[Process]) -> list[Process]:
    """Releases that hold no lock. Nor does npm's launcher, but it waits where the program that it started does."""
    locking = {
        each.pid: each.directory for each in processes if any(path.endswith(".hold") for path in each.open_paths)
    }
    return [each for each in processes if each.pid not in locking and each.directory not in locking.values()]
