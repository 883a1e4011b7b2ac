"""Reads other programs' SQLite databases."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from urllib.parse import quote

from reclaimd.host.fingerprints import digest
from reclaimd.host.platforms import current_platform
from reclaimd.model import Statement

BUSY_SECONDS = 2.0
HAS_OCTET_LENGTH = sqlite3.sqlite_version_info >= (3, 43)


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
