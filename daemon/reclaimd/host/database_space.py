"""The free space inside a database, and the way in which it can come back to the disk. Nothing here writes."""

import os
import shutil
import sqlite3
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from reclaimd.host.fingerprints import BLOCK_BYTES
from reclaimd.host.platforms import current_platform
from reclaimd.host.processes import ProcessTable
from reclaimd.units import format_size

# Rewriting this much takes a moment, so it is done however little it returns.
SMALL_BYTES = 64 * 10**6
# On others a hole may free nothing, or need room itself.
HOLE_FILESYSTEMS = frozenset({"ext4", "xfs", "tmpfs", "apfs"})

# A log of a few megabytes is the working size, and would be back after the next prompt.
_USUAL_WAL_BYTES = 32 * 10**6
# Rewriting a large file has to return one of these.
_WORTHWHILE_SHARE, _WORTHWHILE_BYTES = 0.05, 500 * 10**6
# Making holes only reads the file, so this much is enough.
_WORTH_HOLES_BYTES = 10**6
_SPARE_ROOM_BYTES = 16 * 10**6
# For each free page, what never becomes a hole: its entry in the freelist, and the filesystem's record of the hole.
_BOOKKEEPING_BYTES = 16

# VACUUM renumbers the rows of a table that has neither a key nor an index, and a search index may point at them.
_RELIES_ON_ROWIDS = """
    SELECT name FROM sqlite_master AS each
    WHERE type = 'table' AND name NOT LIKE 'sqlite_%' AND rootpage
      AND EXISTS (SELECT 1 FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%')
      AND NOT EXISTS (SELECT 1 FROM pragma_table_info(each.name) WHERE pk)
      AND NOT EXISTS (SELECT 1 FROM pragma_index_list(each.name))"""


class Space(NamedTuple):
    """How much of the disk a database uses for data, and how much for nothing."""

    used_bytes: int
    free_bytes: int
    in_place: bool = False  # The file can shrink without being rewritten.
    hole_bytes: int = 0  # Free pages that are back on the disk already. They are not part of `free_bytes`.
    log_bytes: int = 0  # What a WAL of the usual size adds. It is not part of `free_bytes` either.

    @property
    def worth_compacting(self) -> bool:
        return self.free_bytes >= min(_WORTHWHILE_SHARE * self.used_bytes, _WORTHWHILE_BYTES)

    @property
    def room_bytes(self) -> int:
        """The free space that VACUUM needs for a temporary copy, for the journal, and for the holes that it fills."""
        used = 0 if self.in_place else self.used_bytes
        return round(2.05 * used) + min(used, _SPARE_ROOM_BYTES) + min(used, self.hole_bytes)

    def after_deleting(self, row_bytes: int) -> "Space":
        gone = min(row_bytes, self.used_bytes)
        return self._replace(used_bytes=self.used_bytes - gone, free_bytes=self.free_bytes + gone)


class Method(Enum):
    """How a database is compacted."""

    IN_PLACE = auto()
    REWRITE = auto()
    HOLES = auto()


class Obstacle(NamedTuple):
    reason: str  # Why a database is not compacted, and what would allow it.
    lacks_room: bool = False  # More free space would.


def read_space(connection: sqlite3.Connection, path: str) -> Space:
    names = ("page_count", "freelist_count", "page_size", "auto_vacuum")
    pages, free_pages, page_bytes, auto_vacuum = (_pragma(connection, name) for name in names)
    free, holes = free_pages * page_bytes, _hole_bytes(path)
    if holes:
        holes = min(free, holes + free_pages * _BOOKKEEPING_BYTES)
    surplus = allocated_bytes(path) + holes - pages * page_bytes
    log = surplus if surplus > _USUAL_WAL_BYTES else 0
    return Space(pages * page_bytes - free, free - holes + log, auto_vacuum == 2, holes, max(0, surplus - log))


def choose_method(
    connection: sqlite3.Connection, path: str, space: Space, *, asked: bool = False, coming_bytes: int = 0
) -> Method | Obstacle:
    """Say how a database with this `space` is compacted, or why it is not.

    `asked` is true for an approved `database` item. `coming_bytes` will have been freed on its disk by then.
    """
    if space.in_place:
        return Method.IN_PLACE
    if relied_on := connection.execute(_RELIES_ON_ROWIDS).fetchone():
        return Obstacle(f"compacting would renumber the table {relied_on[0]}, which a search index may point into")
    if space.used_bytes > SMALL_BYTES and not (asked or space.worth_compacting):
        if space.free_bytes >= _WORTH_HOLES_BYTES and allows_holes(path):
            return Method.HOLES
        return Obstacle("that is too little to be worth compacting; new sessions will use the room")
    if lack := lack_of_room(path, space, coming_bytes):
        return Method.HOLES if allows_holes(path) else Obstacle(lack, lacks_room=True)
    return Method.REWRITE


def allows_holes(path: str) -> bool:
    """Say whether a path is on a type of filesystem where a hole frees space. Only a rehearsal can prove that."""
    return current_platform().filesystem_type(path) in HOLE_FILESYSTEMS


def held_open(path: str, table: ProcessTable) -> str | None:
    """Say who keeps the database from being compacted, if anyone does."""
    if table.blind:
        return f"cannot tell who has it open: {table.blind}"
    process = table.holder(path)
    return f"{process} has it open; stop it to compact" if process else None


def lack_of_room(path: str, space: Space, coming_bytes: int = 0) -> str | None:
    """Say how much room VACUUM lacks, if any. `coming_bytes` will have been freed on that disk by then."""
    room = room_beside(path, space.room_bytes - coming_bytes) + coming_bytes
    if room >= space.room_bytes:
        return None
    there = f"will be {format_size(room)} with what this plan frees" if coming_bytes else f"is {format_size(room)}"
    return (
        f"compacting needs {format_size(space.room_bytes)} free on its disk, and there {there}; "
        f"free {format_size(space.room_bytes - room)} more there first"
    )


def room_beside(path: str, needed_bytes: int = 0) -> int:
    """Return the free space on a file's disk. If that is less than is needed, first wait for recent deletions."""
    directory = os.path.dirname(path)
    if shutil.disk_usage(directory).free < needed_bytes:
        current_platform().settle_space(directory)
    return shutil.disk_usage(directory).free


def free_page_bytes(connection: sqlite3.Connection) -> int:
    """Return the length of the free pages, holes included."""
    return _pragma(connection, "freelist_count") * _pragma(connection, "page_size")


def allocated_bytes(path: str) -> int:
    """Return the disk space that the database and its WAL use."""
    total = 0
    for suffix in ("", "-wal"):
        with suppress(FileNotFoundError):
            total += os.lstat(path + suffix).st_blocks * BLOCK_BYTES
    return total


def _hole_bytes(path: str) -> int:
    with suppress(FileNotFoundError):
        status = os.lstat(path)
        missing = status.st_size - status.st_blocks * BLOCK_BYTES
        if missing > 0 and allows_holes(path):  # Elsewhere the file may just be compressed.
            return missing
    return 0


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])
