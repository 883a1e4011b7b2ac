"""Copilot CLI's search index. It repeats every prompt and answer, and would go on showing a deleted session."""

import json
import sqlite3
from collections.abc import Collection
from contextlib import closing

from reclaimd.host.database import connect, probe, read_shape
from reclaimd.host.reader import Reader
from reclaimd.model import RowDeletion, Shape, Statement, Target

DATABASE_NAME = "session-store.db"
_BY_SESSION = (
    "turns",
    "checkpoints",
    "session_files",
    "session_refs",
    "forge_trajectory_events",
    "assistant_usage_events",
)
_SEARCH = "search_index"
_SEARCH_PARTS = tuple(f"{_SEARCH}_{part}" for part in ("data", "idx", "content", "docsize", "config"))
_OF_NO_SESSION = ("schema_version", "dynamic_context_items", "forge_skill_proposals")


def read_index(home: str, reader: Reader, sessions: Collection[str]) -> dict[str, Target]:
    """The rows of each session that has any. Raises sqlite3.Error."""
    path = f"{home}/{DATABASE_NAME}"
    if (file := reader.file(home, path)) is None:
        return {}
    if file.problem:
        raise sqlite3.DatabaseError(file.problem.removeprefix(f"{path}: "))
    with closing(connect(path)) as connection:
        connection.execute("BEGIN")
        if not (shape := read_shape(connection)):
            return {}
        if not {"id", "updated_at"} <= shape.get("sessions", frozenset()):
            raise sqlite3.DatabaseError("it has an unknown shape")
        tables = [table for table in _BY_SESSION if "session_id" in shape.get(table, ())]
        is_searchable = {"session_id", "content"} <= shape.get(_SEARCH, frozenset())
        searched = _searched(connection) if is_searchable else {}
        known = frozenset(("sessions", *tables, *_OF_NO_SESSION, *((_SEARCH, *_SEARCH_PARTS) if is_searchable else ())))
        counts = "".join(f" + (SELECT count(*) FROM {table} WHERE session_id = ?1)" for table in tables)
        select = f"SELECT 1{counts}, updated_at FROM sessions WHERE id = ?1"
        rows = {}
        for session in sessions:
            probes = (Statement(select, (session,)),)
            if (found := connection.execute(*probes[0]).fetchone()) is None:
                continue
            rowids, size = searched.get(session, ([], 0))
            deletes = [Statement(f"DELETE FROM {table} WHERE session_id = ?", (session,)) for table in tables]
            if rowids:
                among = f"DELETE FROM {_SEARCH} WHERE rowid IN (SELECT value FROM json_each(?)) AND session_id = ?"
                deletes.append(Statement(among, (json.dumps(rowids), session)))
            deletes.append(Statement("DELETE FROM sessions WHERE id = ?", (session,)))
            deletion = RowDeletion(probes, tuple(deletes), (session,), known)
            fingerprint, entries = probe(connection, probes), found[0] + len(rowids)
            rows[session] = Target(home, path, Shape.ROWS, fingerprint, size, entries=entries, rows=deletion)
    return rows


def _searched(connection: sqlite3.Connection) -> dict[str, tuple[list[int], int]]:
    """Each session's rows in the search table, and their payload. It has no index by session, so it is read once."""
    rows = connection.execute(
        f"SELECT session_id, json_group_array(rowid), total(length(CAST(content AS BLOB))) FROM {_SEARCH} GROUP BY 1"
    )
    return {session: (json.loads(rowids), int(size)) for session, rowids, size in rows}
