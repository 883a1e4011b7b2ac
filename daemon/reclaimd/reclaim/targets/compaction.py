"""Gives a database's free pages back to the disk. It loses nothing."""

import os
import sqlite3
from collections.abc import Container
from contextlib import closing, suppress
from typing import NamedTuple

from reclaimd.errors import cause_of
from reclaimd.host.database import Space, allocated_bytes, free_page_bytes, lack_of_room, read_space
from reclaimd.host.processes import ProcessTable
from reclaimd.model import Target
from reclaimd.reclaim.targets.rows import open_database

# Rewriting this much takes a moment, so it is done however little it returns.
_SMALL_BYTES = 64 * 10**6
_PAGES_PER_STEP = 2000

# VACUUM renumbers the rows of a table that has neither a key nor an index, and a search index may point at them.
_RELIES_ON_ROWIDS = """
    SELECT name FROM sqlite_master AS each
    WHERE type = 'table' AND name NOT LIKE 'sqlite_%' AND rootpage
      AND EXISTS (SELECT 1 FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%')
      AND NOT EXISTS (SELECT 1 FROM pragma_table_info(each.name) WHERE pk)
      AND NOT EXISTS (SELECT 1 FROM pragma_index_list(each.name))"""


class Compaction(NamedTuple):
    freed_bytes: int = 0
    blocked: str | None = None  # Why it did not happen, and what would let it.


def compact(target: Target, table: ProcessTable, mounts: Container[str], *, asked: bool) -> Compaction:
    """Compact a database, or say why not.

    `asked` is true for an approved `database` item, false after row deletions.
    """
    if held := held_open(target.path, table):
        if not asked:
            _empty_log(target, mounts)
        return Compaction(blocked=held)
    try:
        before = allocated_bytes(target.path)
        with closing(open_database(target, mounts)) as connection:
            blocked = _compact(connection, target.path, asked=asked)
        return Compaction(blocked=blocked) if blocked else Compaction(max(0, before - allocated_bytes(target.path)))
    except (OSError, UnicodeError, sqlite3.Error) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            return Compaction(blocked="another process has it open; stop it to compact")
        return Compaction(blocked=cause_of(error))


def held_open(path: str, table: ProcessTable) -> str | None:
    """Say who keeps the database from being compacted, if anyone does."""
    if table.blind:
        return f"cannot tell who has it open: {table.blind}"
    process = table.holder(path)
    return f"{process} has it open; stop it to compact" if process else None


def obstacle(
    connection: sqlite3.Connection, path: str, space: Space, *, asked: bool, coming_bytes: int = 0
) -> str | None:
    """Say why a database with this `space` is not compacted, or return None if it is. It only reads."""
    if space.in_place:
        return None
    if space.used_bytes > _SMALL_BYTES and not (asked or space.worth_compacting):
        return "that is too little to be worth rewriting the file; new sessions will use the room"
    if relied_on := connection.execute(_RELIES_ON_ROWIDS).fetchone():
        return f"compacting would renumber the table {relied_on[0]}, which a search index may point into"
    return lack_of_room(path, space, coming_bytes)


def _empty_log(target: Target, mounts: Container[str]) -> None:
    """Give back what the deletions added to the WAL, which otherwise stays while the harness has the database open."""
    with suppress(OSError, sqlite3.Error), closing(open_database(target, mounts)) as connection:
        connection.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")


def _compact(connection: sqlite3.Connection, path: str, *, asked: bool) -> str | None:
    # This fails while anyone has it open, seen or not, and then keeps everyone out until the connection closes.
    connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    connection.executescript("PRAGMA wal_checkpoint(TRUNCATE)")
    space = read_space(connection, path)
    if space.used_bytes > _SMALL_BYTES and not space.free_bytes:
        return None
    if blocked := obstacle(connection, path, space, asked=asked):
        return blocked
    if space.in_place:
        _release_pages(connection)
    else:
        _rewrite(connection, os.path.dirname(path))
    return None


def _release_pages(connection: sqlite3.Connection) -> None:
    """Release the free pages in steps, so that the WAL stays small on a disk that is nearly full."""
    before = None
    while (free := free_page_bytes(connection)) and free != before:
        connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_STEP}); PRAGMA wal_checkpoint(TRUNCATE)")
        before = free


def _rewrite(connection: sqlite3.Connection, directory: str) -> None:
    """Run VACUUM with its copy beside the database, where the room was checked. /tmp is often small, or memory."""
    literal = directory.replace("'", "''")
    connection.executescript(f"PRAGMA temp_store = FILE; PRAGMA temp_store_directory = '{literal}'")
    try:
        connection.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        connection.execute("PRAGMA temp_store_directory = ''")  # It is one setting for the whole process.
