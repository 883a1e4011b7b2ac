"""Checks and removes a session's rows in another program's database."""

import errno
import os
import sqlite3
import stat
import time
from collections.abc import Container, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager

from reclaimd.host.database import Patience, connect, probe
from reclaimd.host.database_space import free_page_bytes, room_beside
from reclaimd.host.walk import open_parent
from reclaimd.model import Item, RowDeletion, Target
from reclaimd.reclaim.targets.files import Changed
from reclaimd.reclaim.targets.unknown_tables import UnknownTables

# A waiting writer only polls, every 0.1 s at the slowest, so back-to-back transactions could starve the harness.
_TURN_SECONDS, _PAUSE_SECONDS = 0.5, 0.12
# SQLite's default lets the WAL grow to 4 MB before it is reused, which is more than a full disk's reserve may be.
_WAL_BYTES = 256 * 1024
# The limits of one batch. The harness waits for its transaction, and the WAL grows by about as much.
_BATCH_BYTES, _BATCH_SECONDS, _BATCH_SHARE_OF_ROOM = 8 * 10**6, 0.2, 0.25


def open_database(target: Target, mounts: Container[str], *, mode: str = "rw", wait: bool = True) -> sqlite3.Connection:
    with open_parent(target.root, target.path, mounts) as (parent, name):
        if not stat.S_ISREG(os.lstat(name, dir_fd=parent).st_mode):
            raise OSError(errno.ELOOP, "it is not a regular file", target.path)
    connection = connect(target.path, mode, wait=wait)
    connection.execute("PRAGMA foreign_keys = ON")
    # Some builds zero every freed page, which writes as much to the WAL as was deleted, under the write lock.
    connection.execute("PRAGMA secure_delete = FAST")
    return connection


class Databases(ExitStack):
    """Connections that last for one apply. Between items they hold no transaction."""

    def __init__(self, items: Iterable[Item]) -> None:
        super().__init__()
        self._names = {name for item in items for each in item.targets if each.rows for name in each.rows.names}
        self._open: dict[tuple[str, int], tuple[sqlite3.Connection, UnknownTables]] = {}
        self._patience = Patience()
        self._locked_seconds = 0.0

    def verify(self, target: Target, mounts: Container[str]) -> None:
        """Raise now whatever would make `remove` roll back, before any of the item's files are deleted."""
        with self.using(target, mounts) as (connection, unknown_tables):
            connection.execute("BEGIN IMMEDIATE")  # Only reading would not show that another program is writing.
            connection.rollback()
            unknown_tables.check_before(unchanged_rows(connection, target))

    def remove(self, target: Target, mounts: Container[str]) -> int:
        """Check and delete the rows in one short transaction. Return the bytes that this left free inside the file."""
        with self.writing(target, mounts) as (connection, rows):
            before = free_page_bytes(connection)
            for statement in rows.deletes:
                connection.execute(*statement)
            return max(0, free_page_bytes(connection) - before)

    def remove_in_batches(self, target: Target, mounts: Container[str]) -> Iterator[int]:
        """Repeat statements that delete a few rows each, until no row is left.

        After each transaction, yield the bytes that it left free inside the file.
        """
        left = target.entries
        while left > 0:
            most_bytes = min(_BATCH_BYTES, _BATCH_SHARE_OF_ROOM * room_beside(target.path))
            with self.writing(target, mounts) as (connection, rows):
                before, deadline = free_page_bytes(connection), time.monotonic() + _BATCH_SECONDS
                while True:
                    removed = sum(connection.execute(*statement).rowcount for statement in rows.deletes)
                    freed = max(0, free_page_bytes(connection) - before)
                    left = left - removed if removed else 0  # Another plan may have deleted some.
                    if left <= 0 or freed >= most_bytes or time.monotonic() > deadline:
                        break
            yield freed

    @contextmanager
    def writing(self, target: Target, mounts: Container[str]) -> Iterator[tuple[sqlite3.Connection, RowDeletion]]:
        """Hold the write lock for one transaction, in which the target's rows are as they were planned."""
        if self._locked_seconds > _TURN_SECONDS:
            time.sleep(_PAUSE_SECONDS)
            self._locked_seconds = 0.0
        with self.using(target, mounts) as (connection, unknown_tables), connection:
            connection.execute("BEGIN IMMEDIATE")
            started = time.monotonic()
            rows = unchanged_rows(connection, target)
            yield connection, rows
            unknown_tables.check_after(rows)
        self._locked_seconds += time.monotonic() - started

    def close(self) -> None:
        self._open.clear()
        super().close()

    @contextmanager
    def using(self, target: Target, mounts: Container[str]) -> Iterator[tuple[sqlite3.Connection, UnknownTables]]:
        """Yield the database's connection.

        After one wait for its lock has run out, fail at once while it stays locked.
        """
        with self._patience.attempt(target.path) as wait:
            if not wait:
                with closing(open_database(target, mounts, wait=False)) as trial:
                    trial.executescript("BEGIN EXCLUSIVE; ROLLBACK")
            yield self._connect(target, mounts)

    def _connect(self, target: Target, mounts: Container[str]) -> tuple[sqlite3.Connection, UnknownTables]:
        # By inode too: a connection to a file that has been replaced would delete from the wrong one.
        key = (target.path, os.lstat(target.path).st_ino)
        if key not in self._open:
            connection = self.enter_context(closing(open_database(target, mounts)))
            (page_bytes,) = connection.execute("PRAGMA page_size").fetchone()
            connection.execute(f"PRAGMA wal_autocheckpoint = {_WAL_BYTES // page_bytes}")
            self._open[key] = connection, UnknownTables(connection, self._names)
        return self._open[key]


def unchanged_rows(connection: sqlite3.Connection, target: Target) -> RowDeletion:
    """Return the target's statements. Raise Changed unless its rows match its fingerprint."""
    if target.rows is None or probe(connection, target.rows.probes) != target.fingerprint:
        raise Changed(f"its rows in {target.path}")
    return target.rows
