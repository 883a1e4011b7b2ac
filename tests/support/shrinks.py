"""Gives a built store the columns that allow shrinking. Call these once its sessions have been made."""

import json

# What OpenCode 1.x adds to the columns of `support.opencode`.
EVENT_LOG = """
    ALTER TABLE event ADD type TEXT DEFAULT 'message.part.updated.1';
    ALTER TABLE event_sequence ADD owner_id TEXT;
    ALTER TABLE session ADD workspace_id TEXT;
    CREATE TABLE workspace (id TEXT PRIMARY KEY);
    CREATE INDEX event_types ON event (aggregate_id, type, seq);"""


def used_by_codex(codex, release="0.177.3", migration=64):
    """Record which release made every thread, and the last migration that any release has run."""
    codex.sql("state_5", f"ALTER TABLE threads ADD cli_version TEXT DEFAULT '{release}'")
    codex.sql("state_5", f"ALTER TABLE threads ADD created_at INTEGER DEFAULT {int(codex.world.now) - 90 * 86400}")
    codex.sql("state_5", f"CREATE TABLE _sqlx_migrations AS SELECT 1 AS version UNION SELECT {migration}")


def log_events(opencode):
    opencode.database.script(EVENT_LOG)


def add_events(opencode, session, number, size_bytes, kind="message.updated.1"):
    ((last,),) = opencode.database.sql("SELECT max(seq) FROM event WHERE aggregate_id = ?", session.id)
    row = {"aggregate_id": session.id, "type": kind, "data": json.dumps("x" * (size_bytes - 2))}
    numbers = range(last + 1, last + 1 + number)
    opencode.database.insert(*(("event", row | {"id": f"evt_{session.id}_{seq}", "seq": seq}) for seq in numbers))
    opencode.database.sql("UPDATE event_sequence SET seq = ? WHERE aggregate_id = ?", last + number, session.id)


def events_of(opencode, session):
    rows = opencode.database.sql("SELECT seq FROM event WHERE aggregate_id = ? ORDER BY seq", session.id)
    return [seq for (seq,) in rows]
