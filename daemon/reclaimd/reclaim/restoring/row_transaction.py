"""The one transaction in which a restore inserts into a database."""

import sqlite3
from collections.abc import Container

from reclaimd.archives.rows import insert_row
from reclaimd.host.database import quoted, read_shape
from reclaimd.model import Target
from reclaimd.reclaim.targets.rows import open_database
from reclaimd.shapes import Shape
from reclaimd.sources.kit.placement import Row


class Transaction:
    """Inserts rows into one database. It can be undone even after its commit, in case another database then fails."""

    def __init__(self, root: str, path: str, mounts: Container[str]) -> None:
        self.connection = open_database(Target(root, path, Shape.ROWS), mounts)
        self._last_rowids: dict[str, int] = {}  # Of each table before its first insert, in the order of insertion.
        self._version: int | None = None
        self._committed = False

    def begin(self) -> None:
        self.connection.execute("PRAGMA synchronous = EXTRA")  # Some builds do not sync a commit to the WAL by default.
        self.connection.execute("BEGIN IMMEDIATE")
        self.shape = read_shape(self.connection)
        self._version = self._data_version()

    def insert(self, table: str, row: Row, *, if_absent: bool) -> None:
        if table not in self._last_rowids:
            query = f"SELECT ifnull(max(rowid), 0) FROM {quoted(table)}"
            self._last_rowids[table] = self.connection.execute(query).fetchone()[0]
        insert_row(self.connection, table, row, if_absent=if_absent)

    def commit(self) -> None:
        self.connection.execute("COMMIT")
        self._committed = True

    def take_back(self) -> bool:
        """Close the connection. Return False if the rows stay, as they do once anyone else has written."""
        try:
            if self._committed:
                self.connection.execute("BEGIN IMMEDIATE")
                if self._data_version() != self._version:
                    return False
                self.connection.execute("PRAGMA defer_foreign_keys = ON")
                for table, rowid in reversed(self._last_rowids.items()):
                    self.connection.execute(f"DELETE FROM {quoted(table)} WHERE rowid > ?", (rowid,))
                self.connection.execute("COMMIT")
        except sqlite3.Error:
            return False
        finally:
            self.connection.close()  # This rolls back what is not committed.
        return True

    def _data_version(self) -> int:
        """Return a number that moves when another connection commits."""
        return int(self.connection.execute("PRAGMA data_version").fetchone()[0])
