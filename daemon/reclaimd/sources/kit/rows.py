"""Sessions that are rows: the size of each, its fingerprint, and the statements that delete it."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from reclaimd.host.database import HAS_OCTET_LENGTH, fingerprint, quoted
from reclaimd.model import Note, RowDeletion, SavedRows, Statement, Target
from reclaimd.shapes import Shape
from reclaimd.sources.kit.databases import Database, payload_of, size_note, table_sizes

_LARGE_ROW_BYTES = 4096
# Fewer rows share their pages of an index with other sessions, so deleting them frees none.
_MANY_ROWS = 200
_ENTRY_BYTES = 8  # SQLite's own, for each row and each entry of an index.
_MOST_OPENED = 600_000  # Python keeps about 90 bytes for each, until the connection closes.
_INDEXED = """
    SELECT each.name, key.name FROM pragma_index_list(?) AS each, pragma_index_info(each.name) AS key
    WHERE NOT each.partial AND key.name NOT NULL"""


class Table(NamedTuple):
    """A table whose rows belong to one session each."""

    name: str
    key: str = "session_id"
    payload: str | None = None  # The column that contains nearly all of the table's bytes, if one does.
    revision: str | None = None  # A numeric column that moves with each write.
    is_record: bool = False  # Its one row is the session, so every column is in the fingerprint.
    is_log: bool = False  # Rows are only ever added, so the fingerprint need not read them.
    where: str | None = None  # Selects the rows of session ?1, where the key alone does not.

    @property
    def condition(self) -> str:
        return self.where or f"{self.key} = ?1"

    @property
    def rows(self) -> str:
        return f"FROM {self.name} WHERE {self.condition}"


class SessionRows:
    def __init__(
        self,
        database: Database,
        tables: Iterable[Table],
        *,
        unrelated: Iterable[str],
        first: Sequence[str] = (),
        shared: Sequence[SavedRows] = (),
        schema: str | None = None,
    ) -> None:
        """Prepare the statements that measure and delete one session's rows.

        The statements in `first` run first, and then `tables` are emptied in order. `unrelated` tables contain no
        session. An archive also saves the `shared` rows, which a session depends on or which `first` deletes.
        """
        self._database, self._schema = database, schema
        self._tables = [self._as_found(table) for table in tables if database.has(table.name, table.key)]
        counts = (f"SELECT count(*), sum({table.revision or 0}) {table.rows}" for table in self._tables)
        self._stamps = [
            " UNION ALL ".join(counts),
            *(f"SELECT * {each.rows}" for each in self._tables if each.is_record),
        ]
        self._size_of = {
            table: f"SELECT {payload_of([table.payload] if table.payload else database.shape[table.name])} {table.rows}"
            for table in self._tables
        }
        sizes = ", ".join(f"({sql})" for table, sql in self._size_of.items() if not table.is_log)
        self._probes = [*self._stamps, f"SELECT {sizes}"]
        self._deletes = [*first, *(f"DELETE {table.rows}" for table in self._tables)]
        own = [table for table in reversed(self._tables) if all(table.name != each.table for each in shared)]
        self._saved = (*shared, *(SavedRows(table.name, table.condition) for table in own))
        self._known = frozenset({*unrelated, *(table.name for table in self._tables)})
        self._bytes_by_table: Counter[str] = Counter()
        self._key_bytes: dict[str, int] = {}  # By table, for one row.
        self._session_bytes = 0
        self.sizes: dict[str, dict[str, int]] = {}  # By session that has been measured, then by table.

    def measure(self, session: str, read: Callable[[], Any], *, reads: str = "") -> tuple[Target, Any]:
        """Return a session's target and the result of `read`, which may come from the cache.

        `reads` must change whenever `read` looks for something else.
        """
        database, key = self._database, (session,)
        stamps = [database.connection.execute(sql, key).fetchall() for sql in self._stamps]
        counts = [count for count, _revision in stamps[0]]

        def read_all() -> list[Any]:
            sizes = {
                each.name: self._size(each, session) for each, count in zip(self._tables, counts, strict=True) if count
            }
            probed = tuple(sizes.get(table.name, 0) for table in self._tables if not table.is_log)
            return [fingerprint([*stamps, [probed]]), sizes, read()]

        as_probed, sizes, facts = database.remember(session, fingerprint([stamps, reads]), read_all)
        self._bytes_by_table.update(sizes)
        self.sizes[session] = sizes
        deletion = RowDeletion(
            probes=tuple([Statement(sql, key) for sql in self._probes]),
            deletes=tuple([Statement(sql, key) for sql in self._deletes]),
            names=key,
            known_tables=self._known,
            saved=self._saved,
            schema=self._schema,
        )
        root, path = database.file.root, database.file.path
        keys = (self.key_bytes(table.name, count) for table, count in zip(self._tables, counts, strict=True))
        self._session_bytes += (size_bytes := sum(sizes.values()) + sum(keys))
        return Target(root, path, Shape.ROWS, as_probed, size_bytes, entries=sum(counts), rows=deletion), facts

    def key_bytes(self, name: str, rows: int) -> int:
        """Estimate, from a sample, what that many rows of a table use beside their payload: keys and index entries."""
        if rows < _MANY_ROWS:
            return 0
        if name not in self._key_bytes:
            run, payload = self._database.connection.execute, next(t.payload for t in self._tables if t.name == name)
            indexed = run(_INDEXED, (name,)).fetchall()
            columns = [*(self._database.shape[name] - {payload} if payload else ()), *(each for _, each in indexed)]
            listed = ", ".join(map(quoted, {*columns})) or "1"
            sample = (
                f"SELECT ({payload_of(columns) or 0}) / max(count(*), 1) FROM (SELECT {listed} FROM {name} LIMIT 50)"
            )
            self._key_bytes[name] = run(sample).fetchone()[0] + _ENTRY_BYTES * (1 + len(dict(indexed)))
        return rows * self._key_bytes[name]

    def named_in(self, *names: str) -> set[str]:
        """Return the sessions that have rows in these tables."""
        queries = [f"SELECT DISTINCT {table.key} FROM {table.name}" for table in self._tables if table.name in names]
        rows = (row for query in queries for row in self._database.connection.execute(query))
        return {session for (session,) in rows if isinstance(session, str)}

    def note(self, harness: str) -> Note:
        """Say which tables fill the database. Call it once every session has been measured."""
        others = table_sizes(self._database, self._database.shape.keys() - {table.name for table in self._tables})
        return size_note(harness, self._database, others | self._bytes_by_table, self._session_bytes)

    def _as_found(self, table: Table) -> Table:
        columns = self._database.shape[table.name]
        return table._replace(
            payload=table.payload if table.payload in columns else None,
            revision=table.revision if table.revision in columns else None,
        )

    def _size(self, table: Table, session: str) -> int:
        connection, column = self._database.connection, table.payload
        if column and self._opens_values:
            rows = connection.execute(f"SELECT rowid {table.rows} AND typeof({column}) IN ('text', 'blob')", (session,))
            return sum(len(connection.blobopen(table.name, column, rowid, readonly=True)) for (rowid,) in rows)
        return int(connection.execute(self._size_of[table], (session,)).fetchone()[0])

    @cached_property
    def _opens_values(self) -> bool:
        """Whether to size values by opening them as blobs. With large rows, that is quicker on older SQLite."""
        if HAS_OCTET_LENGTH:
            return False
        queries = (f"SELECT count(*) FROM {table.name}" for table in self._tables if table.payload)
        rows: int = sum(self._database.connection.execute(query).fetchone()[0] for query in queries)
        return rows <= min(self._database.space.used_bytes // _LARGE_ROW_BYTES, _MOST_OPENED)
