"""Works out how much of a plan comes back to the disk, given archives, and that rows must be compacted."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from reclaimd.archives.format import archive_directory
from reclaimd.host.database import connect
from reclaimd.host.database_space import read_space
from reclaimd.host.disks import read_pools
from reclaimd.kinds import KINDS
from reclaimd.model import Item, Waiting
from reclaimd.scan.by_disk import OnDisk, bytes_on, disks_of, is_elsewhere, is_on
from reclaimd.scan.totals import without_superseded
from reclaimd.scan.uncompacted import find_waiting
from reclaimd.shapes import SHAPES
from reclaimd.shares import own_bytes
from reclaimd.state.context import Context
from reclaimd.state.reserve import Step


class Forecast(NamedTuple):
    planned_bytes: int
    uncompacted: list[Waiting]
    by_disk: Sequence[OnDisk] = ()  # What comes back on each disk, before archives. Empty if there is only one.
    archives: OnDisk | None = None  # Where they are written, and their size before compression.
    archives_elsewhere: bool = False  # Nothing is deleted from their disk.
    log_bytes: int = 0  # What compacting frees besides, by emptying logs of the usual size.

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
    with context.state.room(Step.APPLY):
        uncompacted = find_waiting(items, context.env.processes, archives)
        databases = {target.path for item in items for target in item.targets if SHAPES[target.shape].in_database}
        logs = sum(map(_log_bytes, databases.difference(each.path for each in uncompacted)))
    by_disk = [
        OnDisk(disk, bytes_on(disk, items) - sum(each.size_bytes for each in uncompacted if is_on(disk, each.path)))
        for disk in (disks if len(disks) > 1 else ())
    ]
    return Forecast(planned, uncompacted, by_disk, archives, bool(archives) and is_elsewhere(directory, items), logs)


def _log_bytes(database: str) -> int:
    with suppress(OSError, UnicodeError, sqlite3.Error), closing(connect(database)) as connection:
        return read_space(connection, database).log_bytes
    return 0
