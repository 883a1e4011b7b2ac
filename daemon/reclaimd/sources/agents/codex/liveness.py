"""Which Codex threads are loaded. A crash leaves the lock file behind, so the lock itself is tested."""

import contextlib
import glob
import os
from collections.abc import Container, Sequence

from reclaimd.host.processes import ProcessTable
from reclaimd.model import Classification, Item, Verdict
from reclaimd.sources.agents.codex.rollout import ROLLOUT_NAME, read_rollout
from reclaimd.sources.base import Liveness, running, uninspectable, unreadable

PROGRAMS = ("codex",)


def read_liveness(homes: Sequence[str], known_paths: Container[str], table: ProcessTable) -> Liveness:
    unknown = uninspectable(table.programs(*PROGRAMS))
    needed: set[str | None] = set()
    try:
        for home in homes:
            needed |= _needed_by_newcomers(home, known_paths)
    except OSError as error:
        unknown = unreadable(error.filename or "a new rollout", error)
    needed.discard(None)

    def liveness(item: Item) -> Verdict | None:
        if unknown:
            return unknown
        for lock in item.locks:
            if table.is_locked(lock.path):
                return running(f"it is loaded in {table.holder(lock.path) or 'Codex'}")
        if needed and any(rollout in path for rollout in filter(None, needed) for path in item.paths):
            return Verdict(Classification.PROTECTED, "a thread that has just started needs it")
        return None

    return liveness


def newest_days(home: str) -> list[str]:
    """Return the two newest day folders. Local midnight may pass during one scan."""
    folders = [f"{home}/sessions"]
    for _level in ("year", "month", "day"):
        folders = sorted(each for folder in folders for each in glob.glob(f"{glob.escape(folder)}/[0-9]*"))[-2:]
    return folders


def _needed_by_newcomers(home: str, known_paths: Container[str]) -> set[str | None]:
    """Return the ids that rollouts made since the scan depend on.

    A fork changes nothing in its original, so one made while a plan is applied shows only here.
    """
    needed: set[str | None] = set()
    for day in filter(os.path.isdir, newest_days(home)):
        for path in (f"{day}/{name}" for name in os.listdir(day) if ROLLOUT_NAME.fullmatch(name)):
            if path not in known_paths and path.removesuffix(".zst") not in known_paths:
                # A first line that is still being written is seen by the next look.
                with contextlib.suppress(FileNotFoundError, ValueError):
                    rollout = read_rollout(home, path)
                    needed |= {rollout.parent, *(base for _home, base in rollout.needs)}
    return needed
