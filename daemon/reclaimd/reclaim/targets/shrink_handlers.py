"""The handlers that make a session smaller: by compressing a file, or by removing rows that are only copies."""

import os
import shutil
import sqlite3
import time
from collections.abc import Container

from reclaimd.host.database import free_page_bytes
from reclaimd.host.fingerprints import BLOCK_BYTES
from reclaimd.host.reader import Reader
from reclaimd.model import Classification, RowDeletion, Shape, Target, Verdict
from reclaimd.reclaim.results import Result
from reclaimd.reclaim.targets import compression, files
from reclaimd.reclaim.targets.database_handlers import RowsHandler
from reclaimd.reclaim.targets.files import Tally
from reclaimd.reclaim.targets.handler import Evidence, Handler, Kept, Remains, Tools
from reclaimd.units import format_size

# After a compression that took longer, the processes are read again.
_MOMENT_SECONDS = 1.0
# What one transaction may take. The harness waits for it, and the WAL holds at most about as much.
_BATCH_BYTES, _BATCH_SECONDS = 8 * 10**6, 0.2


class UncompressedHandler(Handler):
    done = "compressed; nothing was lost"

    def verify(self, target: Target, tools: Tools) -> set[int]:
        return files.verify(target._replace(shape=Shape.FILE), tools.mounts)

    def remove(self, target: Target, verified: set[int], tools: Tools, tally: Tally, result: Result) -> bool:
        started = time.monotonic()

        def refuse_if_open() -> None:
            if time.monotonic() - started > _MOMENT_SECONDS and (
                process := tools.snapshot.fresh_processes().holder(target.path)
            ):
                raise Kept(Verdict(Classification.RUNNING, f"{process} has it open"))

        _refuse_without_room(target)
        if not (freed := compression.compress(target, tools.mounts, refuse_if_open)):
            raise Kept(Verdict(Classification.PROTECTED, "compressing it would free nothing"))
        tally.entries += 1
        tally.freed_bytes += freed
        return True

    def tidy(self, target: Target, mounts: Container[str]) -> None:
        compression.drop_unfinished(target, mounts)

    def measure(self, target: Target, reader: Reader) -> Target | None:
        return reader.entry(target.root, target.path) or reader.entry(target.root, target.path + compression.SUFFIX)

    def remains(self, target: Target, now: Target, evidence: Evidence) -> Remains:
        if now.path == target.path:
            return Remains()
        return Remains(gone=True, freed_bytes=max(0, compression.plain_bytes(now.path) - now.size_bytes))


class RowCopiesHandler(RowsHandler):
    """Removes rows that are only copies. Its statement takes a few at a time, and is repeated until none is left."""

    done = "its copies were removed; the conversation is whole"

    def remove(self, target: Target, verified: set[int], tools: Tools, tally: Tally, result: Result) -> bool:
        left = target.entries
        while left > 0:
            with tools.databases.writing(target, tools.mounts) as (connection, rows):
                freed, left = _remove_batch(connection, rows, left)
            result.free_inside[target.path] = result.free_inside.get(target.path, 0) + freed
            tally.entries += 1
        return True

    def remains(self, target: Target, now: Target, evidence: Evidence) -> Remains:
        if left := evidence.found(target):
            return Remains(begun=left.entries < target.entries)
        return super().remains(target, now, evidence)


def _refuse_without_room(target: Target) -> None:
    """Raise Kept unless the disk has room for both forms of the file. A full disk would fail the harness's writes."""
    needed = os.lstat(target.path).st_blocks * BLOCK_BYTES - target.size_bytes
    if (room := shutil.disk_usage(os.path.dirname(target.path)).free) < needed:
        lack = f"compressing it needs about {format_size(needed)} free on its disk, and there is {format_size(room)}"
        raise Kept(Verdict(Classification.PROTECTED, lack))


def _remove_batch(connection: sqlite3.Connection, rows: RowDeletion, left: int) -> tuple[int, int]:
    """Remove some of the rows that are `left`. Return the bytes now free inside the file, and the rows still left."""
    before, deadline = free_page_bytes(connection), time.monotonic() + _BATCH_SECONDS
    while True:
        removed = sum(connection.execute(*statement).rowcount for statement in rows.deletes)
        freed = max(0, free_page_bytes(connection) - before)
        left = left - removed if removed else 0  # Another plan may have taken some.
        if left <= 0 or freed >= _BATCH_BYTES or time.monotonic() > deadline:
            return freed, left
