"""Builds Copilot CLI stores, in the shapes that the real program writes."""

import json
import sqlite3
import uuid
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

LONG_AGO = "2020-01-01T10:00:00.000Z"
SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS sessions (id TEXT PRIMARY KEY, updated_at TEXT);
CREATE TABLE IF NOT EXISTS turns (session_id TEXT REFERENCES sessions (id), user_message TEXT);
CREATE VIRTUAL TABLE IF NOT EXISTS search_index USING fts5 (content, session_id UNINDEXED);
"""


@dataclass(frozen=True)
class Session:
    id: str
    project: Path
    folder: Path


class Copilot:
    def __init__(self, world, root=None):
        self.world = world
        self.root = root or world.home / ".copilot"
        self.database = self.root / "session-store.db"

    def session(
        self, prompt="Edit the readme", *, project="src/shop", workspace=None, events=(), indexed=True, key=None
    ):
        """`workspace` is more lines of its workspace.yaml, in place of its name."""
        key, project = key or str(uuid.uuid4()), self.world.home / project
        project.mkdir(parents=True, exist_ok=True)
        folder = self.root / "session-state" / key
        workspace = f"name: {json.dumps(prompt)}\nuser_named: false" if workspace is None else workspace
        self.world.write(folder / "workspace.yaml", f"id: {key}\ncwd: {json.dumps(str(project))}\n{workspace}\n")
        self.world.write_lines(folder / "events.jsonl", *opening(project, prompt), *events)
        self.world.write(folder / "checkpoints/index.md")
        self.world.write(folder.parent / f".session-operation-locks/{key}.lock", "")
        (folder / "files").mkdir()
        if indexed:
            self.sql("INSERT INTO sessions VALUES (?, ?)", key, LONG_AGO)
            self.sql("INSERT INTO turns VALUES (?, ?)", key, prompt)
            self.sql("INSERT INTO search_index VALUES (?, ?)", prompt, key)
        return Session(key, project, folder)

    def flat_session(self, prompt="A flat layout", key=None):
        key = key or str(uuid.uuid4())
        events = opening(self.world.home / "src/shop", prompt)
        return key, self.world.write_lines(self.root / f"session-state/{key}.jsonl", *events)

    def oldest_session(self, prompt="The oldest layout", key=None):
        key = key or str(uuid.uuid4())
        document = json.dumps({"sessionId": key, "chatMessages": [{"role": "user", "content": prompt}]}, indent=2)
        return key, self.world.write(self.root / f"history-session-state/session_{key}_1577872800000.json", document)

    def mark_in_use(self, session, pid):
        """The files that a process makes, and that a crash leaves. Returns the one that it locks."""
        self.world.write(session.folder / f"inuse.{pid}.lock", f"{pid}\n")
        return self.world.write(session.folder / f"inuse.{pid}.hold", "")

    def tool_output(self, pid, written=1577872800):
        return self.world.write(self.world.tmp / f"{written * 1000:.0f}-copilot-tool-output-{pid}-{uuid.uuid4()}.txt")

    def log(self, pid):
        return self.world.write(self.root / f"logs/process-1577872800000-{pid}.log")

    def sql(self, statement, *parameters):
        with closing(sqlite3.connect(self.database, isolation_level=None)) as connection:
            connection.executescript("PRAGMA synchronous = OFF;" + SCHEMA)
            return connection.execute(statement, parameters).fetchall()


def opening(project, prompt):
    return event("session.start", context={"cwd": str(project)}), event("user.message", content=prompt)


def event(kind, timestamp=LONG_AGO, **data):
    return {"type": kind, "data": data, "id": str(uuid.uuid4()), "timestamp": timestamp}


def populate(world):
    """A store with every shape of item."""
    copilot = Copilot(world)
    world.write(copilot.session().folder / "plan.md")
    copilot.mark_in_use(copilot.session("A crash", indexed=False), 523)
    copilot.tool_output(523)
    copilot.tool_output(524)
    copilot.flat_session()
    copilot.oldest_session()
    copilot.log(523)
    world.write(world.home / ".cache/copilot/pkg/linux-x64/1.0.0/index.js")
