"""Builds Cline's files: its command line's store, with the columns that reclaimd reads, and its extension's."""

import itertools
import json

from support.databases import Database
from support.editors import user_directory

SCHEMA = """
    CREATE TABLE sessions (session_id TEXT PRIMARY KEY, source TEXT, status TEXT, cwd TEXT, started_at TEXT,
        ended_at TEXT, updated_at TEXT, parent_session_id TEXT, prompt TEXT, metadata_json TEXT, messages_path TEXT);
    CREATE TABLE subagent_spawn_queue (id INTEGER PRIMARY KEY AUTOINCREMENT, root_session_id TEXT, task TEXT);
    CREATE TABLE schedules (schedule_id TEXT PRIMARY KEY);
    CREATE TABLE schedule_executions (execution_id TEXT PRIMARY KEY,
        session_id TEXT REFERENCES sessions ON DELETE SET NULL);"""
LONG_AGO = "2020-01-01T10:00:00.000Z"


def message(role, text, **more):
    return {"role": role, "content": [{"type": "text", "text": text}], **more}


class Cline:
    def __init__(self, world, root=None):
        self.world, self.root = world, root or world.home / ".cline/data"
        self.sessions, self.project = self.root / "sessions", world.home / "src/app"
        self.database = Database(world, self.root / "db/sessions.db", SCHEMA)
        self._numbers = itertools.count(1)

    def session(self, prompt="Plan the release", *, metadata=None, later=(), row=True, ending="", **columns):
        """Returns its id. `later` are the messages after the prompt."""
        key, typed = f"157787280000{next(self._numbers)}_abcde{ending}", f'<user_input mode="act">{prompt}</user_input>'
        metadata = {"title": prompt.partition("\n")[0], **(metadata or {})}
        record = self._record(key, self.sessions / key / f"{key}.messages.json", typed, later) | columns
        self.world.write(self.sessions / key / f"{key}.json", json.dumps(record | {"metadata": metadata}))
        if row:
            self.database.insert(("sessions", record | {"updated_at": LONG_AGO, "metadata_json": json.dumps(metadata)}))
        return key

    def subagent(self, parent, prompt="Audit the tax rules"):
        """Returns its id, and the file of its messages."""
        agent = f"agent_{next(self._numbers)}"
        key, messages = f"{parent}__{agent}", self.sessions / parent / f"{agent}.messages.json"
        row = self._record(key, messages, prompt, ()) | {"parent_session_id": parent, "updated_at": LONG_AGO}
        self.database.insert(("sessions", row), ("subagent_spawn_queue", {"root_session_id": parent, "task": prompt}))
        return key, messages

    def listed(self):
        """As Cline lists them: whatever has a row or a manifest."""
        rows = {key for (key,) in self.database.sql("SELECT session_id FROM sessions")}
        return rows | {each.name for each in self.sessions.iterdir() if (each / f"{each.name}.json").exists()}

    def _record(self, key, messages, prompt, later):
        self.project.mkdir(parents=True, exist_ok=True)
        self.world.write(messages, json.dumps({"messages": [message("user", prompt), *later]}, indent=2))
        # A session that was killed stays "running" for good.
        record = {"session_id": key, "source": "cli", "status": "running", "cwd": str(self.project)}
        return record | {"started_at": LONG_AGO, "prompt": prompt, "messages_path": str(messages)}


def populate_extension(world):
    root, project = user_directory(world) / "globalStorage/saoudrizwan.claude-dev", str(world.home / "src/shop")
    for task in ("1", "2", "3"):
        world.write(root / f"tasks/{task}/ui_messages.json", "[]")
    index = [{"id": task, "cwdOnTaskInitialization": project} for task in ("1", "2")]
    world.write(root / "state/taskHistory.json", json.dumps(index))
    world.write(root / "checkpoints/12345/.git/config", f"[core]\n\tworktree = {project}\n")
    world.write(root / "settings/cline_mcp_settings.json", "{}")
    return root


def populate(world):
    """A store with every shape of item."""
    populate_extension(world)
    cline = Cline(world)
    cline.subagent(cline.session())
    cline.session("It has no row", row=False)
    world.write(cline.root / "logs/cline.log")
    world.write(cline.root / "settings/providers.json", "{}")
    cline.database.leave_free(100_000)
