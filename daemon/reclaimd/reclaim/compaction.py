"""Gives a database's free pages back to the disk. It loses nothing."""

import os
import shutil
import sqlite3
from collections.abc import Container
from contextlib import closing, suppress
from typing import NamedTuple

from reclaimd.errors import cause_of
from reclaimd.host.fingerprints import BLOCK_BYTES
from reclaimd.host.processes import ProcessTable
from reclaimd.model import Target
from reclaimd.reclaim.rows import open_database
from reclaimd.units import format_size


class Compaction(NamedTuple):
    freed_bytes: int = 0
    blocked: str | None = None  # Why it did not happen, and what would let it.


def compact(target: Target, table: ProcessTable, mounts: Container[str], *, asked: bool) -> Compaction:
    """`asked` is for an approved `database` item; otherwise this follows row deletions."""
    if table.blind:
        return Compaction(blocked=f"cannot tell who has it open: {table.blind}")
    if process := table.holder(target.path):
        return Compaction(blocked=f"{process} has it open; stop it to compact")
    before = _allocated(target.path)
    try:
        if (room := shutil.disk_usage(os.path.dirname(target.path)).free) < 2 * before:
            return Compaction(
                blocked=f"compacting needs {format_size(2 * before)} free, and there is {format_size(room)}"
            )
        with closing(open_database(target, mounts)) as connection:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            connection.execute("VACUUM")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    except (OSError, sqlite3.Error) as error:
        return Compaction(blocked=cause_of(error))
    return Compaction(max(0, before - _allocated(target.path)))


def _allocated(path: str) -> int:
    total = 0
    for suffix in ("", "-wal"):
        with suppress(FileNotFoundError):
            total += os.lstat(path + suffix).st_blocks * BLOCK_BYTES
    return total
