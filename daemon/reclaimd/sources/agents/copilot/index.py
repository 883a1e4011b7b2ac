"""Copilot CLI's search index. It repeats every prompt and answer, and would go on showing a deleted session."""

import json
import sqlite3
from collections.abc import Collection

from reclaimd.model import Statement, Target
from reclaimd.sources.kit.databases import Database
from reclaimd.sources.kit.rows import SessionRows, Table

DATABASE_NAME = "session-store.db"
_TABLES = (
    Table("turns"),
    Table("checkpoints"),
    Table("session_files"),
    Table("session_refs"),
    Table("forge_trajectory_events"),
    Table("assistant_usage_events"),
    Table("sessions", key="id", is_record=True),
)
_OF_NO_SESSION = ("schema_version", "dynamic_context_items", "forge_skill_proposals")
_SEARCH = "search_index"
_SEARCH_TABLES = (_SEARCH, *(f"{_SEARCH}_{part}" for part in ("data", "idx", "content", "docsize", "config")))
_FORGET = f"DELETE FROM {_SEARCH} WHERE rowid IN (SELECT value FROM json_each(?)) AND session_id = ?"


def indexed_rows(database: Database, sessions: Collection[str]) -> dict[str, Target]:
    """Return the rows of each session that has any. Raises sqlite3.Error."""
    if not database.shape:
        return {}
    if not database.has("sessions", "id"):
        raise sqlite3.DatabaseError("it has an unknown shape")
    searchable = database.has(_SEARCH, "session_id")
    rows = SessionRows(database, _TABLES, unrelated=(*_OF_NO_SESSION, *(_SEARCH_TABLES if searchable else ())))
    # The search table has no index by session, so it is read once for all of them and not by each deletion.
    by_session = f"SELECT session_id, json_group_array(rowid) FROM {_SEARCH} GROUP BY 1"
    searched = dict(database.connection.execute(by_session)) if searchable else {}
    targets = {}
    for session in rows.named_in("sessions").intersection(sessions):
        target, _nothing = rows.measure(session, lambda: None)
        if target.rows and (rowids := searched.get(session)):
            deletion = target.rows._replace(deletes=(Statement(_FORGET, (rowids, session)), *target.rows.deletes))
            target = target._replace(rows=deletion, entries=target.entries + len(json.loads(rowids)))
        targets[session] = target
    return targets
