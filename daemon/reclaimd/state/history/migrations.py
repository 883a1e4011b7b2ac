"""The history's format. Its version is the number of steps applied. A released step never changes: add another."""

import time

from reclaimd.state.history.store import History, pack, read_mark, write_mark

# SQLite stores this text, and the check for damage compares it. So even its spacing must stay.
_TABLES = (
    """CREATE TABLE scans (
            id INTEGER PRIMARY KEY,
            at REAL NOT NULL,
            origin TEXT NOT NULL,
            whole INTEGER NOT NULL,  -- No filter narrowed it, so it belongs in trends.
            label TEXT,
            plan TEXT
        )""",
    "CREATE INDEX scans_by_label ON scans (label) WHERE label IS NOT NULL",
    """CREATE TABLE totals (
            scan INTEGER NOT NULL REFERENCES scans ON DELETE CASCADE,
            harness TEXT NOT NULL,
            kind TEXT NOT NULL,
            items INTEGER NOT NULL,
            bytes INTEGER NOT NULL,
            candidates INTEGER NOT NULL,
            candidate_bytes INTEGER NOT NULL,
            PRIMARY KEY (scan, harness, kind)
        ) WITHOUT ROWID""",
    """CREATE TABLE projects (  -- Only for the scans that are kept for good.
            scan INTEGER PRIMARY KEY REFERENCES scans ON DELETE CASCADE,
            sizes BLOB NOT NULL
        )""",
    """CREATE TABLE vanished (  -- What went without reclaimd, dated by the scan that missed it.
            at REAL NOT NULL,
            harness TEXT NOT NULL,
            conversations INTEGER NOT NULL,
            bytes INTEGER NOT NULL
        )""",
    """CREATE TABLE plans (
            id TEXT PRIMARY KEY,
            created REAL NOT NULL,
            expires REAL NOT NULL,
            origin TEXT NOT NULL,
            state TEXT NOT NULL,
            items INTEGER NOT NULL,
            bytes INTEGER NOT NULL,
            intent TEXT,  -- The approved plan file, stored before anything is removed.
            manifest BLOB  -- Dropped when the plan can no longer be applied; the row stays to say why.
        )""",
    """CREATE TABLE receipts (
            plan TEXT PRIMARY KEY REFERENCES plans,
            at REAL NOT NULL,
            body BLOB NOT NULL
        )""",
    """CREATE TABLE freed (
            plan TEXT NOT NULL REFERENCES receipts,
            harness TEXT NOT NULL,
            bytes INTEGER NOT NULL,
            PRIMARY KEY (plan, harness)
        ) WITHOUT ROWID""",
    """CREATE TABLE deliveries (  -- Messages that a target has not taken yet.
            id INTEGER PRIMARY KEY,
            target TEXT NOT NULL,  -- Never a URL, which holds a secret.
            message BLOB NOT NULL,
            created REAL NOT NULL,
            tried REAL NOT NULL,
            problem TEXT  -- Null once the target has taken a later message.
        )""",
    "CREATE TABLE disturbed (path BLOB PRIMARY KEY, until REAL NOT NULL, mtime_before REAL NOT NULL)",
    "CREATE TABLE marks (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
)


def _create_tables(history: History) -> None:
    for statement in _TABLES:
        history.execute(statement)


def _upgrade_marks(history: History) -> None:
    """Convert the inventory, queue the messages that the service's record held, and drop what the index replaced."""
    if (inventory := read_mark(history, "inventory")) and not read_mark(history, "seen items"):
        if (rows := inventory.pop("items", None)) is not None:  # The first release had a row per item, and no roots.
            inventory["ids"], inventory["paths"], inventory["sizes"] = ([row[at] for row in rows] for at in (0, 2, 3))
            inventory["sorts"] = [(row[1], row[4], row[5], None) for row in rows]
            inventory["sort_numbers"] = list(range(len(rows)))
        write_mark(history, "seen sizes", {key: inventory.pop(key) for key in ("at", "sizes")})
        write_mark(history, "seen items", inventory)
    if "outbox" in (record := read_mark(history, "service") or {}):
        for fields in record.pop("outbox"):
            message = pack(dict(zip(("title", "body", "remote_body"), fields, strict=True)))
            history.execute("INSERT INTO deliveries VALUES (NULL, '', ?, ?, 0, NULL)", (message, time.time()))
        write_mark(history, "service", record)
    history.execute("DELETE FROM marks WHERE name IN ('inventory', 'readings')")


STEPS = (_create_tables, _upgrade_marks)
# A history of this version or later still works while a full or read-only disk delays the remaining steps.
USABLE_VERSION = 1
