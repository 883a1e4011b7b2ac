"""Keeps the threads that an unreadable rollout or folder could need: those that began before it."""

import os
import re
from collections.abc import Sequence

from reclaimd.host.records import parse_time
from reclaimd.model import Verdict
from reclaimd.sources.base import doubt, may_precede
from reclaimd.units import DAY

_NAMED_TIME = re.compile(r"rollout-(\d{4}-\d\d-\d\d)T(\d\d)-(\d\d)-(\d\d)-")
_DATED_FOLDER = re.compile(r"/sessions/(\d{4})(?:/(\d\d)(?:/(\d\d))?)?$")


def started_at(rollout: str) -> float | None:
    """Return the local time in a rollout's name, read as if it were UTC."""
    match = _NAMED_TIME.match(os.path.basename(rollout))
    return parse_time("{}T{}:{}:{}".format(*match.groups())) if match else None


def unread_vetoes(started: float | None, unread: tuple[str, float | None] | None) -> tuple[Verdict, ...]:
    """Hold back a thread that began at `started`, if the result of `latest_unread` could need it."""
    if unread and may_precede(started, unread[1]):
        return (doubt(f"{unread[0]} cannot be read, and may need it; repair or move that"),)
    return ()


def latest_unread(rollouts: Sequence[str], folders: Sequence[str]) -> tuple[str, float | None] | None:
    """Return the one that could need the most threads, and the latest time at which it can have been started."""
    timed = [*((path, started_at(path)) for path in rollouts), *((path, _end_of(path)) for path in folders)]
    return max(timed, key=lambda each: each[1] or float("inf"), default=None)


def _end_of(folder: str) -> float | None:
    """Return a time just after the year, month or day that a folder is named for."""
    if not (match := _DATED_FOLDER.search(folder)):
        return None
    year, month, day = match.groups()
    start = parse_time(f"{year}-{month or '01'}-{day or '01'}")
    return start and start + (1 if day else 31 if month else 366) * DAY
