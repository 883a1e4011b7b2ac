"""A harness's database as a whole: opening it, its free space, and the sizes of its tables."""

import os
import sqlite3
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

from reclaimd.host.database import connect, length_of, quoted, read_shape
from reclaimd.host.database_space import Space, read_space
from reclaimd.host.reader import Reader
from reclaimd.host.records import open_regular
from reclaimd.kinds import Kind
from reclaimd.model import Item, Note, Target, item_id
from reclaimd.shapes import Shape
from reclaimd.units import format_size

T = TypeVar("T")

_LEAST_OFFERED_BYTES = 64 * 1024
_TABLES_NAMED = 4
_WAL_MARK_AT = 18  # This byte of a database's header is 2 in WAL mode.
# A smaller database is read again in a moment, so nothing about it is taken on trust.
_REMEMBERED_BYTES = 32 * 10**6


@dataclass(frozen=True, slots=True, kw_only=True)
class Database:
    file: Target
    reader: Reader
    connection: sqlite3.Connection
    shape: Mapping[str, frozenset[str]]
    space: Space
    schema_version: int

    def has(self, table: str, *columns: str) -> bool:
        return table in self.shape and self.shape[table].issuperset(columns)

    def select(self, table: str, *columns: str) -> list[dict[str, Any]]:
        """Return every row. A column that this release lacks reads as NULL, and a table that it lacks as empty."""
        if table not in self.shape:
            return []
        listed = ", ".join(each if each in self.shape[table] else "NULL" for each in columns)
        rows = self.connection.execute(f"SELECT {listed} FROM {table}")
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def highest(self, table: str, column: str) -> str | None:
        """Return a column's highest value as text, or None if there is none."""
        query = f"SELECT CAST(max({column}) AS TEXT) FROM {table}"
        return self.connection.execute(query).fetchone()[0] if self.has(table, column) else None

    def remember(self, subject: str, stamp: str, read: Callable[[], T]) -> T:
        """Return `read()`, or its result in an earlier scan that saw the same stamp and schema."""
        if self.space.used_bytes < _REMEMBERED_BYTES:
            return read()
        part = Target(self.file.root, f"{self.file.path}/{subject}", Shape.ROWS, f"{stamp}/{self.schema_version}")
        return self.reader.remember(part, lambda _path: read())


@contextmanager
def reading(root: str, path: str, reader: Reader, *, may_block: bool = True) -> Iterator[Database]:
    """Open a database in one snapshot, so that a session's facts and its fingerprint agree. Raises sqlite3.Error.

    A reader blocks the writers of a database that has no WAL. Without `may_block`, such a one is read with no lock,
    so a write in between can make the results wrong.
    """
    file = reader.file(root, path)
    if file is None or file.problem:
        raise sqlite3.DatabaseError(((file and file.problem) or "it has just been removed").removeprefix(f"{path}: "))
    locks = may_block or _has_wal(path)
    with (
        reader.patience.attempt(path) as wait,
        closing(connect(path, wait=wait) if locks else _unlocked(path)) as connection,
    ):
        connection.execute("BEGIN")
        yield Database(
            file=file,
            reader=reader,
            connection=connection,
            shape=read_shape(connection),
            space=read_space(connection, path),
            schema_version=connection.execute("PRAGMA schema_version").fetchone()[0],
        )


def _has_wal(path: str) -> bool:
    """Say whether a database is in WAL mode and has rows in its WAL. A stale file of that name proves neither."""
    try:
        with open_regular(path) as stream:
            return stream.read(_WAL_MARK_AT + 1)[_WAL_MARK_AT:] == b"\2" and os.path.getsize(f"{path}-wal") > 0
    except OSError:
        return False


def _unlocked(path: str) -> sqlite3.Connection:
    connection = sqlite3.connect(f"file:{quote(os.fsencode(path))}?immutable=1", uri=True, isolation_level=None)
    connection.text_factory = lambda data: data.decode(errors="replace")
    return connection


def read_keeps(root: str, path: str, reader: Reader, read: Callable[[Database], Iterable[Hashable]]) -> list[Hashable]:
    """Return one database's part of `Conversations.keeps`: each value of `read`, or one for a failed read."""
    try:
        with reading(root, path, reader) as database:
            return [(path, each) for each in read(database)]
    except sqlite3.Error:
        return [path]


def free_space_item(harness: str, database: Database) -> Iterator[Item]:
    """Yield the `database` item, if compacting would return enough."""
    file, space = database.file, database.space
    if space.free_bytes < _LEAST_OFFERED_BYTES or not space.worth_compacting:
        return
    yield Item(
        id=item_id(harness, "database", file.path),
        harness=harness,
        kind=Kind.DATABASE,
        title=f"Free space in {os.path.basename(file.path)}",
        targets=(Target(file.root, file.path, Shape.FREE_PAGES, size_bytes=space.free_bytes, entries=0),),
        last_activity=file.mtime,
    )


def payload_of(columns: Iterable[str]) -> str:
    """Return SQL for the bytes that the selected rows have in these columns."""
    return " + ".join(f"ifnull(sum({length_of(quoted(column))}), 0)" for column in sorted(columns))


def table_sizes(database: Database, tables: Iterable[str]) -> dict[str, int]:
    """Measure the tables by reading them whole.

    The figures are only shown, so they are cached until the database's shown size changes.
    """

    def read() -> dict[str, int]:
        queries = {table: f"SELECT {payload_of(database.shape[table])} FROM {quoted(table)}" for table in tables}
        return {table: database.connection.execute(query).fetchone()[0] for table, query in queries.items()}

    return database.remember("tables", format_size(database.space.used_bytes), read)


def size_note(harness: str, database: Database, sizes: Mapping[str, int], session_bytes: int) -> Note:
    """Say which tables fill a database."""
    space = database.space
    largest = sorted((table for table in sizes if sizes[table]), key=lambda table: -sizes[table])[:_TABLES_NAMED]
    parts = [f"{table} {format_size(sizes[table])}" for table in largest]
    return Note(
        harness,
        "database-size",
        f"{database.file.path} is {format_size(space.used_bytes + space.free_bytes)}: "
        f"{', '.join([*parts, f'free {format_size(space.free_bytes)}'])}. No session accounts for "
        f"{format_size(max(0, space.used_bytes - session_bytes))} of it (indexes, and tables without sessions).",
        space.used_bytes + space.free_bytes,
    )
