"""Works out how much of a plan comes back to the disk, given archives, and that rows must be compacted."""

import os
import sqlite3
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from reclaimd.archives.format import archive_directory
from reclaimd.errors import cause_of
from reclaimd.host.database import connect
from reclaimd.host.database_space import Obstacle, choose_method, held_open, read_space
from reclaimd.host.disks import read_pools
from reclaimd.kinds import KINDS
from reclaimd.model import Item
from reclaimd.scan.by_disk import OnDisk, bytes_on, disks_of, is_elsewhere, is_on
from reclaimd.scan.totals import without_superseded
from reclaimd.shapes import SHAPES
from reclaimd.shares import own_bytes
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
    by_disk: Sequence[OnDisk] = ()  # What comes back on each disk, before archives. Empty if there is only one.
    archives: OnDisk | None = None  # Where they are written, and their size before compression.
    archives_elsewhere: bool = False  # Nothing is deleted from their disk.

    @property
    def freed_bytes(self) -> int:
        return self.planned_bytes - sum(each.size_bytes for each in self.uncompacted)


def forecast(context: Context, items: Sequence[Item], *, archive: bool = False) -> Forecast:
    """Predict what these items free, and which databases could not be compacted afterwards. It changes nothing."""
    items, directory = without_superseded(items), archive_directory(context.env)
    planned, disks = sum(item.size_bytes for item in items), disks_of(items)
    packed = [item for item in items if archive and KINDS[item.kind].archived]
    # A hard-linked file takes room in an archive, whether or not deleting it frees any.
    packed_bytes = sum(own_bytes(item) + sum(share.size_bytes for share in item.shares) for item in packed)
    archives = next((OnDisk(disk, packed_bytes) for disk in read_pools([directory] if packed else [])), None)
    uncompacted = _uncompacted(context, items, archives, planned)
    by_disk = [
        OnDisk(disk, bytes_on(disk, items) - sum(each.size_bytes for each in uncompacted if is_on(disk, each.path)))
        for disk in (disks if len(disks) > 1 else ())
    ]
    return Forecast(planned, uncompacted, by_disk, archives, bool(archives) and is_elsewhere(directory, items))


def _uncompacted(context: Context, items: Sequence[Item], archives: OnDisk | None, planned: int) -> list[Uncompacted]:
    offered, rows = _bytes_by_database(items, free=True), _bytes_by_database(items, free=False)
    if not (offered or rows):
        return []
    table, coming, uncompacted = context.env.processes(), _file_bytes_by_device(items), []
    if archives:
        coming[archives.disk.device] = max(0, coming[archives.disk.device] - archives.size_bytes)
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
    return uncompacted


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


def _file_bytes_by_device(items: Sequence[Item]) -> Counter[int]:
    """Add up by device the bytes that deleting files frees."""
    by_root: Counter[str] = Counter()
    for item in items:
        for target in item.targets:
            if SHAPES[target.shape].takes_path:
                by_root[target.root] += target.size_bytes
    by_device: Counter[int] = Counter()
    for root, size in by_root.items():
        with suppress(OSError):
            by_device[os.stat(root).st_dev] += size
    return by_device
