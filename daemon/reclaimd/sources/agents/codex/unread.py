"""Keeps the threads that an unreadable rollout or folder could need: those that began before it."""

import os
import re
from collections.abc import Container, Iterator, Sequence

from reclaimd.host.records import parse_time
from reclaimd.model import Item
from reclaimd.sources.agents.codex.rollout import ROLLOUT_NAME
from reclaimd.sources.base import doubt, may_precede
from reclaimd.sources.session import Session
from reclaimd.units import DAY

_NAMED_TIME = re.compile(r"rollout-(\d{4}-\d\d-\d\d)T(\d\d)-(\d\d)-(\d\d)-")
_DATED_FOLDER = re.compile(r"/sessions/(\d{4})(?:/(\d\d)(?:/(\d\d))?)?$")


def keep_what_may_be_needed(
    threads: Sequence[Item], unread: Container[str], folders: Sequence[str]
) -> Iterator[tuple[str, Session]]:
    """Yield, after its id, the vetoes of each thread that one of the unreadable rollouts or folders could need."""
    files = (each for thread in threads for each in thread.targets if each.path in unread)
    timed = [(each.path, _started_at(each.path)) for each in files if each.size_bytes or each.problem]
    timed += [(folder, _end_of(folder)) for folder in folders]
    if not timed:
        return
    latest, latest_at = max(timed, key=lambda each: each[1] or float("inf"))
    known = {None, *(thread.session for thread in threads if not thread.orphan)}
    for thread in threads:
        reasons = []
        if not thread.orphan and may_precede(_began(thread), latest_at):
            reasons.append(f"{latest} cannot be read, and may need it; repair or move that")
        if folders and (thread.orphan or thread.parent not in known):
            reasons.append(f"its session may be in {folders[0]}, which cannot be read")
        yield thread.id, Session(vetoes=tuple(map(doubt, reasons)))


def _began(thread: Item) -> float | None:
    """Return when a thread began, or None if only the rollouts of its reverts were found."""
    names = filter(None, (ROLLOUT_NAME.fullmatch(os.path.basename(path)) for path in reversed(thread.paths)))
    return next((_started_at(name[0]) for name in names if name[2] in (None, name[1])), None)


def _started_at(rollout: str) -> float | None:
    """Return the local time in a rollout's name, read as if it were UTC."""
    match = _NAMED_TIME.match(os.path.basename(rollout))
    return parse_time("{}T{}:{}:{}".format(*match.groups())) if match else None


def _end_of(folder: str) -> float | None:
    """Return a time just after the year, month or day that a folder is named for."""
    if not (match := _DATED_FOLDER.search(folder)):
        return None
    year, month, day = match.groups()
    start = parse_time(f"{year}-{month or '01'}-{day or '01'}")
    return start and start + (1 if day else 31 if month else 366) * DAY
