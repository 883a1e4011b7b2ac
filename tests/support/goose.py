"""Builds Goose stores, with the columns that reclaimd reads."""

import itertools
import json

from support.databases import Database

SCHEMA = """
    CREATE TABLE schema_version (version INTEGER PRIMARY KEY);
    INSERT INTO schema_version VALUES (16);
    CREATE TABLE sessions (id TEXT PRIMARY KEY, name TEXT, user_set_name BOOLEAN DEFAULT FALSE,
        session_type TEXT DEFAULT 'user', working_dir TEXT, created_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP,
        updated_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP, parent_session_id TEXT);
    CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT REFERENCES sessions, role TEXT,
        content_json TEXT, created_timestamp INTEGER, metadata_json TEXT);
    CREATE TABLE usage_ledger (id INTEGER PRIMARY KEY, session_id TEXT REFERENCES sessions ON DELETE CASCADE);"""


class Goose:
    def __init__(self, world, root=None):
        self.world, self.root = world, root or world.home / ".local/share/goose"
        self.database = Database(world, self.root / "sessions/sessions.db", SCHEMA)
        self._numbers = itertools.count(1)

    def session(self, name="Plan the release", *, parent=None, size=0, **columns):
        """Returns its id."""
        (project := self.world.home / "src/app").mkdir(parents=True, exist_ok=True)
        row = {"id": f"20200101_{next(self._numbers)}", "name": name, "working_dir": str(project)}
        row |= {"parent_session_id": parent, "session_type": "sub_agent"} if parent else {}
        row |= columns
        turns = [("user", "<turn-context>", False), ("user", "What is left?", True), ("assistant", "x" * size, True)]
        messages = [
            {"session_id": row["id"], "role": role, "content_json": json.dumps([{"type": "text", "text": text}])}
            | {"created_timestamp": 1, "metadata_json": json.dumps({"userVisible": visible})}
            for role, text, visible in turns
        ]
        ledger = ("usage_ledger", {"session_id": row["id"]})
        self.database.insert(("sessions", row), *(("messages", message) for message in messages), ledger)
        return row["id"]

    def legacy(self, key, description="Fix the importer"):
        return self.world.write_lines(
            self.root / f"sessions/{key}.jsonl",
            {"working_dir": str(self.world.home / "src/app"), "description": description},
            {"role": "user", "created": 1, "content": [{"type": "text", "text": "It drops rows"}]},
        )


def populate(world):
    """A store with every shape of item."""
    goose = Goose(world)
    main = goose.session()
    goose.session("Delegated task", parent=main)
    goose.session("Answer and forget", session_type="hidden")
    goose.legacy(goose.session("Imported", id="20190101_100000"))
    goose.legacy("20190202_100000")
    world.write(".local/state/goose/logs/cli/2020-01-01/20200101_100000.log")
    world.write(".local/state/goose/logs/llm_request.0.jsonl")
    goose.database.leave_free(100_000)
