"""Reads other programs' SQLite databases."""

import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple
from urllib.parse import quote

from reclaimd.host.fingerprints import BLOCK_BYTES, digest
from reclaimd.host.platforms import current_platform
from reclaimd.model import Statement
from reclaimd.units import format_size

BUSY_SECONDS = 2.0
HAS_OCTET_LENGTH = sqlite3.sqlite_version_info >= (3, 43)

# A log of a few megabytes is the working size, and would be back after the next prompt.
_USUAL_WAL_BYTES = 32 * 10**6
# Compacting rewrites the whole file, so it has to return one of these.
_WORTHWHILE_SHARE, _WORTHWHILE_BYTES = 0.05, 500 * 10**6
_SPARE_ROOM_BYTES = 16 * 10**6


def connect(path: str, mode: str = "ro", *, wait: bool = True) -> sqlite3.Connection:
    """Open a database that exists.

    Never `immutable`: committed rows often lie only in the WAL. Neither "ro" nor "rw" creates a database.
    """
    query_only = mode == "ro" and not current_platform().READS_IDLE_WAL and _is_idle(path)
    uri = f"file:{quote(os.fsencode(path))}?mode={'rw' if query_only else mode}"
    connection = sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS if wait else 0, isolation_level=None)
    connection.text_factory = lambda data: data.decode(errors="replace")
    if query_only:
        connection.execute("PRAGMA query_only = ON")
    if mode != "ro":
        sync_fully(connection)
    return connection


def sync_fully(connection: sqlite3.Connection) -> None:
    """Make SQLite sync with F_FULLFSYNC on macOS, where fsync does not reach the disk. Elsewhere it changes nothing."""
    connection.execute("PRAGMA fullfsync = ON")
    connection.execute("PRAGMA checkpoint_fullfsync = ON")


def _is_idle(path: str) -> bool:
    """Say whether a database has no log, which a connection that may write would replay into the file."""
    return not any(os.path.lexists(path + suffix) for suffix in ("-wal", "-journal"))


class Patience:
    """Remembers which databases stayed locked for a whole wait, so that each is waited for only once."""

    def __init__(self) -> None:
        self._locked: set[str] = set()

    @contextmanager
    def attempt(self, path: str) -> Iterator[bool]:
        """Yield whether this attempt may wait for a lock. One that succeeds lets the next wait again."""
        try:
            yield path not in self._locked
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
                self._locked.add(path)
            raise
        self._locked.discard(path)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def length_of(column: str) -> str:
    """Return SQL for a value's size in bytes. Only `octet_length` gets it without reading the value."""
    return f"octet_length({column})" if HAS_OCTET_LENGTH else f"length(CAST({column} AS BLOB))"


def read_tables(connection: sqlite3.Connection) -> list[str]:
    tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'")
    return [table for (table,) in tables]


def read_columns(connection: sqlite3.Connection, table: str) -> frozenset[str]:
    return frozenset(name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (table,)))


def read_shape(connection: sqlite3.Connection) -> dict[str, frozenset[str]]:
    """Return each table's columns."""
    return {table: read_columns(connection, table) for table in read_tables(connection)}


def probe(connection: sqlite3.Connection, statements: Iterable[Statement]) -> str:
    """Return the fingerprint of a target's rows."""
    return fingerprint(connection.execute(*statement).fetchall() for statement in statements)


def fingerprint(results: Iterable[object]) -> str:
    return digest(map(ascii, results))


class Space(NamedTuple):
    """How much of a database is in use, and how much is free."""

    used_bytes: int
    free_bytes: int
    in_place: bool  # The file can shrink without being rewritten.

    @property
    def worth_compacting(self) -> bool:
        return self.free_bytes >= min(_WORTHWHILE_SHARE * self.used_bytes, _WORTHWHILE_BYTES)

    @property
    def room_bytes(self) -> int:
        """The free space that compacting needs: the data in use, once for a temporary copy and once for the journal."""
        return 0 if self.in_place else round(2.05 * self.used_bytes) + min(self.used_bytes, _SPARE_ROOM_BYTES)

    def after_deleting(self, row_bytes: int) -> "Space":
        gone = min(row_bytes, self.used_bytes)
        return self._replace(used_bytes=self.used_bytes - gone, free_bytes=self.free_bytes + gone)


def read_space(connection: sqlite3.Connection, path: str) -> Space:
    pages, page_bytes, auto_vacuum = (_pragma(connection, name) for name in ("page_count", "page_size", "auto_vacuum"))
    free = free_page_bytes(connection)
    surplus = allocated_bytes(path) - pages * page_bytes
    return Space(pages * page_bytes - free, free + (surplus if surplus > _USUAL_WAL_BYTES else 0), auto_vacuum == 2)


def free_page_bytes(connection: sqlite3.Connection) -> int:
    return _pragma(connection, "freelist_count") * _pragma(connection, "page_size")


def lack_of_room(path: str, space: Space, coming_bytes: int = 0) -> str | None:
    """Say how much room compacting lacks, if any. `coming_bytes` will have been freed on that disk by then."""
    room = shutil.disk_usage(os.path.dirname(path)).free + coming_bytes
    if room >= space.room_bytes:
        return None
    there = f"will be {format_size(room)} with what this plan frees" if coming_bytes else f"is {format_size(room)}"
    return (
        f"compacting needs {format_size(space.room_bytes)} free on its disk, and there {there}; "
        f"free {format_size(space.room_bytes - room)} more there first"
    )


def allocated_bytes(path: str) -> int:
    """Return the disk space that the database and its WAL use."""
    total = 0
    for suffix in ("", "-wal"):
        with suppress(FileNotFoundError):
            total += os.lstat(path + suffix).st_blocks * BLOCK_BYTES
    return total


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])
