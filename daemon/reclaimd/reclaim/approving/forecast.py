"""Works out how much of a plan comes back to the disk, given that deleted rows do so only after compaction."""

import os
import sqlite3
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from reclaimd.errors import cause_of
from reclaimd.host.database import connect
from reclaimd.host.database_space import Obstacle, choose_method, held_open, read_space
from reclaimd.kinds import KINDS
from reclaimd.model import Item
from reclaimd.scan.totals import without_superseded
from reclaimd.shapes import SHAPES
from reclaimd.state.context import Context
from reclaimd.state.reserve import Step

# A few index rows beside a session's files are not worth a warning.
_NOTABLE_BYTES, _NOTABLE_SHARE = 64 * 1024, 0.1


class Uncompacted(NamedTuple):
    path: str
    size_bytes: int  # Of the plan, and left inside this database.
    reason: str  # Why it cannot be compacted, and what would allow it.


class Forecast(NamedTuple):
    planned_bytes: int
    uncompacted: list[Uncompacted]

    @property
    def freed_bytes(self) -> int:
        return self.planned_bytes - sum(each.size_bytes for each in self.uncompacted)


def forecast(context: Context, items: Sequence[Item], *, archive: bool = False) -> Forecast:
    """Predict what these items free, and which databases could not be compacted afterwards. It changes nothing."""
    items = without_superseded(items)
    planned = sum(item.size_bytes for item in items)
    offered, rows = _bytes_by_database(items, free=True), _bytes_by_database(items, free=False)
    if not (offered or rows):
        return Forecast(planned, [])
    table, coming, uncompacted = context.env.processes(), _file_bytes_by_device(items, archive=archive), []
    with context.state.room(Step.APPLY):
        # In the order of an apply, since each compaction makes room for the next.
        for path in dict.fromkeys([*offered, *rows]):
            try:
                reason = held_open(path, table) or _try_on_paper(path, rows[path], coming, asked=path in offered)
            except (OSError, UnicodeError, sqlite3.Error) as error:
                reason = f"it cannot be read now: {cause_of(error)}"
            size = offered[path] + rows[path]
            if reason and size >= min(_NOTABLE_BYTES, _NOTABLE_SHARE * planned):
                uncompacted.append(Uncompacted(path, size, reason))
    return Forecast(planned, uncompacted)


def _try_on_paper(path: str, row_bytes: int, coming: Counter[int], *, asked: bool) -> str | None:
    """Return what would stop the compaction. If nothing would, add what it frees to `coming`."""
    device = os.stat(path).st_dev
    with closing(connect(path)) as connection:
        space = read_space(connection, path).after_deleting(row_bytes)
        method = choose_method(connection, path, space, asked=asked, coming_bytes=coming[device])
    if isinstance(method, Obstacle):
        return method.reason
    coming[device] += space.free_bytes
    return None


def _bytes_by_database(items: Sequence[Item], *, free: bool) -> Counter[str]:
    """Add up the space that is `free` inside each database already, or else the rows that will be deleted."""
    sizes: Counter[str] = Counter()
    for item in items:
        for target in item.targets:
            if SHAPES[target.shape].in_database and SHAPES[target.shape].is_free_space == free:
                sizes[target.path] += target.size_bytes
    return sizes


def _file_bytes_by_device(items: Sequence[Item], *, archive: bool) -> Counter[int]:
    """Add up by device the bytes that are sure to come free. An archive or another hard link may still use the rest."""
    by_root: Counter[str] = Counter()
    for item in items:
        for target in item.targets:
            if SHAPES[target.shape].takes_path and not target.linked:
                by_root[target.root] += 0 if archive and KINDS[item.kind].archived else target.size_bytes
    by_device: Counter[int] = Counter()
    for root, size in by_root.items():
        with suppress(OSError):
            by_device[os.stat(root).st_dev] += size
    return by_device
