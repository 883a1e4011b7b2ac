"""Reads other programs' SQLite databases."""

import os
import sqlite3
from collections.abc import Iterable
from urllib.parse import quote

from reclaimd.host.fingerprints import digest
from reclaimd.model import Statement

BUSY_SECONDS = 2.0


def connect(path: str, mode: str = "ro") -> sqlite3.Connection:
    """Never `immutable`: committed rows often lie only in the WAL. Neither "ro" nor "rw" creates a database."""
    uri = f"file:{quote(os.fsencode(path))}?mode={mode}"
    connection = sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None)
    connection.text_factory = lambda data: data.decode(errors="replace")
    return connection


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def read_shape(connection: sqlite3.Connection) -> dict[str, frozenset[str]]:
    """Each table's columns."""
    tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'")
    return {
        table: frozenset(name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (table,)))
        for (table,) in tables.fetchall()
    }


def probe(connection: sqlite3.Connection, statements: Iterable[Statement]) -> str:
    """The fingerprint of a target's rows."""
    return digest(ascii(connection.execute(*statement).fetchall()) for statement in statements)
