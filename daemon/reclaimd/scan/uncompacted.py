"""Finds the databases that cannot be compacted now. Deleting their rows gives the disk nothing back."""

import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress

from reclaimd.errors import cause_of
from reclaimd.host.database import connect
from reclaimd.host.database_space import Obstacle, choose_method, held_open, read_space
from reclaimd.host.processes import ProcessTable
from reclaimd.model import Item, Waiting
from reclaimd.scan.by_disk import OnDisk
from reclaimd.shapes import SHAPES
from reclaimd.shares import NEGLIGIBLE_BYTES

_NOTABLE_SHARE = 0.1


def find_waiting(
    items: Iterable[Item], read_processes: Callable[[], ProcessTable], archives: OnDisk | None = None
) -> list[Waiting]:
    """Say which databases could not be compacted after deleting these items. It changes nothing.

    A few index rows beside a session's files are not worth a mention.
    """
    offered, rows, files, harnesses = Counter[str](), Counter[str](), Counter[str](), {}
    for item in items:
        for target in item.targets:
            if (traits := SHAPES[target.shape]).in_database:
                (offered if traits.is_free_space else rows)[target.path] += target.size_bytes
                harnesses[target.path] = item.harness
            elif traits.takes_path:
                files[target.root] += target.size_bytes
    if not harnesses:
        return []
    table, coming, found = read_processes(), _by_device(files), []
    if archives:
        coming[archives.disk.device] = max(0, coming[archives.disk.device] - archives.size_bytes)
    least = min(NEGLIGIBLE_BYTES, _NOTABLE_SHARE * (offered.total() + rows.total() + files.total()))
    # In the order of an apply, since each compaction makes room for the next.
    for path in dict.fromkeys([*offered, *rows]):
        try:
            reason = held_open(path, table) or _try_on_paper(path, rows[path], coming, asked=path in offered)
        except (OSError, UnicodeError, sqlite3.Error) as error:
            reason = f"it cannot be read now: {cause_of(error)}"
        if reason and (size := offered[path] + rows[path]) >= least:
            found.append(Waiting(path, size, reason, harnesses[path]))
    return found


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


def _by_device(by_root: Mapping[str, int]) -> Counter[int]:
    by_device: Counter[int] = Counter()
    for root, size in by_root.items():
        with suppress(OSError):
            by_device[os.stat(root).st_dev] += size
    return by_device
