"""Builds Codex homes, in the shapes that the real program writes."""

import itertools
import json
import sqlite3
import uuid
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import zstandard

from support.shrinks import used_by_codex

PINNED_SECTION = "01984de2-8f74-7c91-a3b2-5c5e937cf318"
SCHEMAS = {
    "state_5": """
        CREATE TABLE threads (id TEXT PRIMARY KEY, updated_at INTEGER, title TEXT, name TEXT, thread_section_id TEXT,
            attached_thread_parent_id TEXT);
        CREATE TABLE thread_spawn_edges (parent_thread_id TEXT, child_thread_id TEXT);
        CREATE TABLE thread_attachments (thread_id TEXT REFERENCES threads ON DELETE CASCADE);""",
    "thread_history_1": "CREATE TABLE thread_items (thread_id TEXT, item_json TEXT);",
    "memories_1": "CREATE TABLE stage1_outputs (thread_id TEXT, memory TEXT);",
}


@dataclass(frozen=True)
class Thread:
    id: str
    rollout: Path
    lock: Path


class Codex:
    def __init__(self, world, root=None, databases=None, *, indexed=True):
        self.world, self.indexed = world, indexed
        self.root = root or world.home / ".codex"
        self.databases = databases or self.root
        self._minutes = itertools.count()
        world.write(self.root / "thread-writer-locks/.coordination.lock", "")
        self.databases.mkdir(exist_ok=True)
        for name, schema in SCHEMAS.items() if indexed else ():
            with closing(sqlite3.connect(self.databases / f"{name}.sqlite")) as database:
                database.executescript(f"PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; {schema}")

    def sql(self, name, statement, *parameters):
        with closing(sqlite3.connect(self.databases / f"{name}.sqlite")) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            return database.execute(statement, parameters).fetchall()

    def thread(self, prompt="Profile the query", *, parent=None, fork_of=None, pinned=False, name=None, **options):
        key = str(uuid.uuid4())
        meta = {"parent_thread_id": parent.id} if parent else {}
        meta |= {"forked_from_id": fork_of.id, "history_base": {"thread_id": fork_of.id}} if fork_of else {}
        rollout = self.rollout(key, key, prompt, meta, **options)
        if self.indexed:
            section = PINNED_SECTION if pinned else None
            self.sql("state_5", "INSERT INTO threads VALUES (?, 1, ?, ?, ?, NULL)", key, prompt, name, section)
            self.sql("thread_history_1", "INSERT INTO thread_items VALUES (?, ?)", key, json.dumps(prompt))
            if parent:
                self.sql("state_5", "INSERT INTO thread_spawn_edges VALUES (?, ?)", parent.id, key)
        return Thread(key, rollout, self.root / f"thread-writer-locks/{key}.lock")

    def revert(self, thread):
        """Returns the new rollout's id and file."""
        key = str(uuid.uuid4())
        self.sql("thread_history_1", "INSERT INTO thread_items VALUES (?, '{}')", key)
        return key, self.rollout(thread.id, f"{thread.id}_{key}", "Again", {"history_base": {"thread_id": thread.id}})

    def rollout(
        self, key, stem, prompt, meta, *, project="src/api", archived=False, compressed=False, day="2020-01-01"
    ):
        (self.world.home / project).mkdir(parents=True, exist_ok=True)
        minute = next(self._minutes)
        folder = self.root / ("archived_sessions" if archived else f"sessions/{day.replace('-', '/')}")
        meta = {"id": key, "cwd": str(self.world.home / project), "base_instructions": {"text": "x" * 21000}, **meta}
        said = {
            "type": "item_completed",
            "item": {"type": "UserMessage", "content": [{"type": "text", "text": prompt}]},
        }
        path = self.world.write_lines(
            folder / f"rollout-{day}T{minute // 60:02}-{minute % 60:02}-00-{stem}.jsonl",
            {"timestamp": "2020-01-01T10:00:00.000Z", "type": "session_meta", "payload": meta},
            {"timestamp": "2020-01-01T10:00:01.000Z", "type": "event_msg", "payload": said},
        )
        if compressed:
            path.write_bytes(zstandard.compress(path.read_bytes()))
            return path.rename(f"{path}.zst")
        return path

    def thread_of_2025(self, prompt="Tidy the importer", context="<cwd>{}</cwd>"):
        """As release 0.29 writes it: a bare header and bare messages, with no row in any database."""
        key = str(uuid.uuid4())
        texts = (
            "<user_instructions>\n\nBe brief.\n\n</user_instructions>",
            f"<environment_context>\n  {context.format(self.world.home / 'src/a&b')}\n</environment_context>",
            prompt,
        )
        rollout = self.world.write_lines(
            self.root / f"sessions/2019/08/30/rollout-2019-08-30T10-00-00-{key}.jsonl",
            {"id": key, "timestamp": "2019-08-30T10:00:00.000Z", "instructions": "Be brief."},
            {"record_type": "state"},
            *({"type": "message", "role": "user", "content": [{"type": "input_text", "text": each}]} for each in texts),
        )
        return Thread(key, rollout, self.root / f"thread-writer-locks/{key}.lock")

    def pin_in_app(self, *pins):
        return self.world.write(self.root / ".codex-global-state.json", json.dumps({"pinned-thread-ids": pins}))

    def load(self, thread):
        """Start a process that holds the thread's writer lock."""
        return self.world.spawn("codex", lock=[self.world.write(thread.lock, "")])


def populate(world):
    """A store with every shape of item."""
    codex = Codex(world)
    thread = codex.thread()
    codex.revert(thread)
    codex.thread("A subagent", parent=thread)
    codex.thread("A fork", fork_of=thread, compressed=True)
    codex.thread("Archived", archived=True)
    codex.thread_of_2025()
    used_by_codex(codex)
    world.write(codex.root / "log/codex-tui.log")
    world.write(".codex/.tmp/marketplaces/.staging/marketplace-upgrade-a1/README.md")
