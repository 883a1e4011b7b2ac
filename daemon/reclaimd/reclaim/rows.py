"""Checks and removes a session's rows in another program's database."""

import errno
import os
import sqlite3
import stat
import time
from collections.abc import Container
from contextlib import ExitStack, closing

from reclaimd.host.database import connect, free_page_bytes, probe, quoted, read_columns, read_tables
from reclaimd.host.walk import open_parent
from reclaimd.model import RowDeletion, Target
from reclaimd.reclaim.files import Changed

# A waiting writer only polls, every 0.1 s at the slowest, so back-to-back transactions could starve the harness.
_TURN_SECONDS, _PAUSE_SECONDS = 0.5, 0.12


def open_database(target: Target, mounts: Container[str]) -> sqlite3.Connection:
    with open_parent(target.root, target.path, mounts) as (parent, name):
        if not stat.S_ISREG(os.lstat(name, dir_fd=parent).st_mode):
            raise OSError(errno.ELOOP, "it is not a regular file", target.path)
    connection = connect(target.path, "rw")
    connection.execute("PRAGMA foreign_keys = ON")
    # Some builds zero every freed page, which writes as much to the WAL as was deleted, under the write lock.
    connection.execute("PRAGMA secure_delete = FAST")
    return connection


class Databases(ExitStack):
    """Connections that last for one apply. Between items they hold no transaction."""

    def __init__(self) -> None:
        super().__init__()
        self._open: dict[tuple[str, int], sqlite3.Connection] = {}
        self._locked_seconds = 0.0

    def verify(self, target: Target, mounts: Container[str]) -> None:
        """Finds out, before an item's files go, what would make `remove` roll back."""
        connection, rows = self._connection(target, mounts), _deletion(target)
        if probe(connection, rows.probes) != target.fingerprint:
            raise Changed(f"its rows in {target.path}")
        _refuse_strangers(connection, rows, spare_cascades=True)

    def remove(self, target: Target, mounts: Container[str]) -> int:
        """One short transaction, rechecked inside. Returns the bytes that it left free inside the file."""
        connection, rows = self._connection(target, mounts), _deletion(target)
        if self._locked_seconds > _TURN_SECONDS:
            time.sleep(_PAUSE_SECONDS)
            self._locked_seconds = 0.0
        connection.execute("BEGIN IMMEDIATE")
        started = time.monotonic()
        with connection:
            if probe(connection, rows.probes) != target.fingerprint:
                raise Changed(f"its rows in {target.path}")
            before = free_page_bytes(connection)
            for statement in rows.deletes:
                connection.execute(*statement)
            _refuse_strangers(connection, rows, spare_cascades=False)
            freed = max(0, free_page_bytes(connection) - before)
        self._locked_seconds += time.monotonic() - started
        return freed

    def close(self) -> None:
        self._open.clear()
        super().close()

    def _connection(self, target: Target, mounts: Container[str]) -> sqlite3.Connection:
        # By inode too: a connection to a file that has been replaced would delete from the wrong one.
        key = (target.path, os.lstat(target.path).st_ino)
        if key not in self._open:
            self._open[key] = self.enter_context(closing(open_database(target, mounts)))
        return self._open[key]


def _deletion(target: Target) -> RowDeletion:
    if target.rows is None:
        raise Changed(f"its rows in {target.path}")
    return target.rows


def _refuse_strangers(connection: sqlite3.Connection, rows: RowDeletion, *, spare_cascades: bool) -> None:
    """A table that we do not know may hold what the harness needs, or would be left with a ghost."""
    for table in read_tables(connection):
        if table in rows.known_tables:
            continue
        if spare_cascades:
            keys = connection.execute("SELECT on_delete FROM pragma_foreign_key_list(?)", (table,))
            if any(action in ("CASCADE", "SET NULL") for (action,) in keys.fetchall()):
                continue
        columns = read_columns(connection, table)
        names = " OR ".join(f"{quoted(each)} = ?1 OR instr({quoted(each)}, '\"' || ?1 || '\"')" for each in columns)
        for name in rows.names:
            if connection.execute(f"SELECT 1 FROM {quoted(table)} WHERE {names} LIMIT 1", (name,)).fetchall():
                raise sqlite3.IntegrityError(f"the table {table}, which reclaimd does not know, names this session")
