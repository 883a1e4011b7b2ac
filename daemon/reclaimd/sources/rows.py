"""Sessions that are rows: how much each holds, its fingerprint, and the statements that remove it."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from reclaimd.host.database import fingerprint
from reclaimd.model import RowDeletion, Shape, Statement, Target
from reclaimd.sources.databases import Database, payload_of, size_note, table_sizes


class Table(NamedTuple):
    """A table whose rows belong to one session each."""

    name: str
    key: str = "session_id"
    payload: str | None = None  # The column that holds nearly all of its bytes, if one does.
    revision: str | None = None  # A numeric column that moves with each write.
    is_record: bool = False  # Its one row is the session, so every column is in the fingerprint.
    is_log: bool = False  # Rows are only ever added, so the fingerprint need not read them.
    where: str | None = None  # Selects the rows of session ?1, where the key alone does not.

    @property
    def rows(self) -> str:
        return f"FROM {self.name} WHERE {self.where or f'{self.key} = ?1'}"


class SessionRows:
    def __init__(
        self, database: Database, tables: Iterable[Table], *, unrelated: Iterable[str], first: Sequence[str] = ()
    ) -> None:
        """`tables` are in the order of deletion, after the statements in `first`. `unrelated` ones hold no session."""
        self._database = database
        self._tables = [table for table in tables if database.has(table.name, table.key)]
        self._mutable = [table for table in self._tables if not table.is_log]
        self._logs = [table for table in self._tables if table.is_log]
        self._stamps = [
            " UNION ALL ".join(f"SELECT count(*), {self._revision(table)} {table.rows}" for table in self._tables),
            *(f"SELECT * {table.rows}" for table in self._tables if table.is_record),
        ]
        self._mutable_sizes, self._log_sizes = self._sizes(self._mutable), self._sizes(self._logs)
        self._deletes = [*first, *(f"DELETE {table.rows}" for table in self._tables)]
        self._known = frozenset({*unrelated, *(table.name for table in self._tables)})
        self._bytes_by_table: Counter[str] = Counter()

    def measure(self, session: str, read: Callable[[], Any], *, reads: str = "") -> tuple[Target, Any]:
        """Its target, and what `read` makes of its rows. `reads` changes whenever `read` looks for something else."""
        database, key = self._database, (session,)
        run = database.connection.execute
        stamps = [run(sql, key).fetchall() for sql in self._stamps]

        def read_all() -> list[Any]:
            logs = run(self._log_sizes, key).fetchone() if self._logs else ()
            return [list(run(self._mutable_sizes, key).fetchone()), list(logs), read()]

        mutable, logs, facts = database.remember(session, fingerprint([*stamps, reads]), read_all)
        for table, size in zip([*self._mutable, *self._logs], [*mutable, *logs], strict=True):
            self._bytes_by_table[table.name] += size
        deletion = RowDeletion(
            probes=tuple(Statement(sql, key) for sql in (*self._stamps, self._mutable_sizes)),
            deletes=tuple(Statement(sql, key) for sql in self._deletes),
            names=key,
            known_tables=self._known,
        )
        target = Target(
            database.file.root,
            database.file.path,
            Shape.ROWS,
            fingerprint([*stamps, [tuple(mutable)]]),
            sum(mutable) + sum(logs),
            entries=sum(count for count, _revision in stamps[0]),
            rows=deletion,
        )
        return target, facts

    def named_in(self, *names: str) -> set[str]:
        """The sessions that have rows in these tables."""
        queries = [f"SELECT DISTINCT {table.key} FROM {table.name}" for table in self._tables if table.name in names]
        rows = (row for query in queries for row in self._database.connection.execute(query))
        return {session for (session,) in rows if isinstance(session, str)}

    def note(self) -> str:
        """Once every session has been measured."""
        others = table_sizes(self._database, self._database.shape.keys() - {table.name for table in self._tables})
        return size_note(self._database, others | self._bytes_by_table, self._bytes_by_table.total())

    def _revision(self, table: Table) -> str:
        return f"sum({table.revision})" if table.revision in self._database.shape[table.name] else "0"

    def _sizes(self, tables: Sequence[Table]) -> str:
        def size(table: Table) -> str:
            columns = self._database.shape[table.name]
            return f"(SELECT {payload_of([table.payload] if table.payload in columns else columns)} {table.rows})"

        return "SELECT " + ", ".join(map(size, tables))
