"""Checks that no table which reclaimd does not know names a session that is being deleted.

Such a table may contain what the harness needs, or would be left pointing at nothing.
"""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from reclaimd.host.database import quoted, read_columns, read_tables
from reclaimd.model import RowDeletion

# SQLite finds a name that reads as a number in other spellings too, and the index splits text at quotes.
_INDEXABLE_NAME = re.compile(r"(?![0-9.eE+-]*$)[\w.:+-]+", re.ASCII)
_CLEARING_KEYS = """SELECT "table" FROM pragma_foreign_key_list(?) WHERE on_delete IN ('CASCADE', 'SET NULL')"""


def _deletes_from(rows: RowDeletion, table: str) -> bool:
    return any(re.match(rf'DELETE FROM "?{re.escape(table)}\b', sql) for sql, _parameters in rows.deletes)


class _Index(NamedTuple):
    """The rows of one table that may contain each name."""

    key_columns: list[str]
    keys: dict[str, list[tuple[object, ...]]]  # By name, in lower case.


class UnknownTables:
    """Searches the unknown tables of one database, through the connection that deletes from it.

    A name can be in any column, so a search reads whole tables. To do that once and not once per session, it indexes
    the rows that contain any of the plan's names. The index is used only while nothing can have added a name.
    """

    def __init__(self, connection: sqlite3.Connection, planned_names: Iterable[str]) -> None:
        self._connection = connection
        self._names = {name.lower() for name in planned_names if _INDEXABLE_NAME.fullmatch(name)}
        self._indexes: dict[str, _Index | None] = {}
        self._version: int | None = None
        self._triggers_write = False
        connection.set_authorizer(self._note_trigger_writes)

    def check_before(self, rows: RowDeletion) -> None:
        """Raise IntegrityError if a table names the session, and no foreign key would clear that."""
        # An index pays only if it lasts, so it is made once nobody else has written since the last session.
        quiet = self._drop_stale_indexes()
        for table in self._tables(rows):
            if quiet and table not in self._indexes:
                self._indexes[table] = self._index(table)
            parents = [parent for (parent,) in self._connection.execute(_CLEARING_KEYS, (table,))]
            if not any(parent not in rows.known_tables or _deletes_from(rows, parent) for parent in parents):
                self._check(table, rows.names)

    def check_after(self, rows: RowDeletion) -> None:
        """Raise IntegrityError if a table still names the session. Call it inside the deleting transaction."""
        self._drop_stale_indexes()
        for table in self._tables(rows):
            self._check(table, rows.names)

    def _tables(self, rows: RowDeletion) -> list[str]:
        if not rows.names:
            return []
        return [table for table in read_tables(self._connection) if table not in rows.known_tables]

    def _note_trigger_writes(
        self, action: int, _table: object, _column: object, _schema: object, trigger: str | None
    ) -> int:
        if trigger and action in (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE):
            self._triggers_write = True
        return sqlite3.SQLITE_OK

    def _drop_stale_indexes(self) -> bool:
        """Return True if no other connection, and no trigger, can have added a name since the last call."""
        (version,) = self._connection.execute("PRAGMA data_version").fetchone()
        quiet = version == self._version and not self._triggers_write
        if not quiet:
            self._indexes.clear()
        self._version = version
        return quiet

    def _index(self, table: str) -> _Index | None:
        """Return None if the table's rows cannot be found again by their keys."""
        # This pragma lists a table's key only if it is WITHOUT ROWID.
        primary = self._connection.execute("SELECT name FROM pragma_index_info(?)", (table,))
        index = _Index([quoted(name) for (name,) in primary] or ["_rowid_"], defaultdict(list))
        texts = [f"CAST({quoted(column)} AS TEXT)" for column in read_columns(self._connection, table)]
        width = len(index.key_columns)
        for row in self._connection.execute(f"SELECT {', '.join([*index.key_columns, *texts])} FROM {quoted(table)}"):
            # A column may compare without regard to case or to trailing spaces.
            pieces = '"'.join(text.rstrip(" ") for text in row[width:] if text).lower().split('"')
            for name in self._names.intersection(pieces):
                if "\N{REPLACEMENT CHARACTER}" in str(row[:width]):  # A key that is not valid text.
                    return None
                index.keys[name].append(row[:width])
        return index

    def _check(self, table: str, names: Iterable[str]) -> None:
        columns = map(quoted, read_columns(self._connection, table))
        holds_name = " OR ".join(f"{each} = ?1 OR instr({each}, '\"' || ?1 || '\"')" for each in columns)
        for name in names:
            query, index = f"SELECT 1 FROM {quoted(table)} WHERE ({holds_name})", self._indexes.get(table)
            keys: Iterable[tuple[object, ...]] = [()]
            if index and name.lower() in self._names:
                query += "".join(f" AND {column} IS ?{place}" for place, column in enumerate(index.key_columns, 2))
                keys = index.keys.get(name.lower(), ())
            if any(self._connection.execute(f"{query} LIMIT 1", (name, *key)).fetchall() for key in keys):
                raise sqlite3.IntegrityError(f"the table {table}, which reclaimd does not know, names this session")
