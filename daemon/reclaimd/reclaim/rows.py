"""Checks and removes a session's rows in another program's database."""

import errno
import os
import sqlite3
import stat
from collections.abc import Container
from contextlib import ExitStack, closing

from reclaimd.host.database import connect, probe, quoted, read_shape
from reclaimd.host.walk import open_parent
from reclaimd.model import RowDeletion, Target
from reclaimd.reclaim.files import Changed


def open_database(target: Target, mounts: Container[str]) -> sqlite3.Connection:
    with open_parent(target.root, target.path, mounts) as (parent, name):
        if not stat.S_ISREG(os.lstat(name, dir_fd=parent).st_mode):
            raise OSError(errno.ELOOP, "it is not a regular file", target.path)
    connection = connect(target.path, "rw")
    connection.execute("PRAGMA foreign_keys = ON")
    return connection


def free_bytes(connection: sqlite3.Connection) -> int:
    return int(
        connection.execute("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size").fetchone()[
            0
        ]
    )


class Databases(ExitStack):
    """Connections that last for one apply. Between items they hold no transaction."""

    def __init__(self) -> None:
        super().__init__()
        self._open: dict[tuple[str, int], sqlite3.Connection] = {}

    def verify(self, target: Target, mounts: Container[str]) -> None:
        """Finds out, before an item's files go, what would make `remove` roll back."""
        connection, rows = self._connection(target, mounts), _deletion(target)
        if probe(connection, rows.probes) != target.fingerprint:
            raise Changed(f"its rows in {target.path}")
        _refuse_strangers(connection, rows, spare_cascades=True)

    def remove(self, target: Target, mounts: Container[str]) -> int:
        """One short transaction, rechecked inside. Returns the bytes that it left free inside the file."""
        connection, rows = self._connection(target, mounts), _deletion(target)
        connection.execute("BEGIN IMMEDIATE")
        with connection:
            if probe(connection, rows.probes) != target.fingerprint:
                raise Changed(f"its rows in {target.path}")
            before = free_bytes(connection)
            for statement in rows.deletes:
                connection.execute(*statement)
            _refuse_strangers(connection, rows, spare_cascades=False)
            return max(0, free_bytes(connection) - before)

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
    for table, columns in read_shape(connection).items():
        if table in rows.known_tables:
            continue
        if spare_cascades:
            keys = connection.execute("SELECT on_delete FROM pragma_foreign_key_list(?)", (table,))
            if any(action in ("CASCADE", "SET NULL") for (action,) in keys.fetchall()):
                continue
        names = " OR ".join(f"{quoted(each)} = ?1 OR instr({quoted(each)}, '\"' || ?1 || '\"')" for each in columns)
        for name in rows.names:
            if connection.execute(f"SELECT 1 FROM {quoted(table)} WHERE {names} LIMIT 1", (name,)).fetchall():
                raise sqlite3.IntegrityError(f"the table {table}, which reclaimd does not know, names this session")
