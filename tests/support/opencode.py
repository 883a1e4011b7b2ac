"""Builds OpenCode stores in the three formats, with the columns that reclaimd reads."""

import hashlib
import itertools
import json
import time
from dataclasses import dataclass, field
from pathlib import Path

from support.databases import Database
from support.shrinks import log_events

JSON, V1, V2 = FORMATS = ("json", "v1", "v2")

_TIMES = "time_created INTEGER, time_updated INTEGER"
_SESSION = f"""id TEXT PRIMARY KEY, project_id TEXT REFERENCES project ON DELETE CASCADE, parent_id TEXT,
    directory TEXT, title TEXT, share_url TEXT, {_TIMES}"""
_OF_V1, _OF_V2 = (f"session_id TEXT REFERENCES {table} ON DELETE CASCADE" for table in ("session", "session_v2"))
COMMON_SCHEMA = """
    CREATE TABLE project (id TEXT PRIMARY KEY, worktree TEXT, vcs TEXT, sandboxes TEXT);
    CREATE TABLE credential (id TEXT PRIMARY KEY, value TEXT);
    INSERT INTO credential VALUES ('provider', 'secret');
    CREATE TABLE event_sequence (aggregate_id TEXT PRIMARY KEY, seq INTEGER);
    CREATE TABLE event (id TEXT PRIMARY KEY, aggregate_id TEXT REFERENCES event_sequence ON DELETE CASCADE,
        seq INTEGER, data TEXT);
    CREATE UNIQUE INDEX event_order ON event (aggregate_id, seq);"""
SCHEMAS = {
    V1: f"""
        CREATE TABLE session ({_SESSION});
        CREATE TABLE message (id TEXT PRIMARY KEY, {_OF_V1}, {_TIMES}, data TEXT);
        CREATE TABLE part (id TEXT PRIMARY KEY, message_id TEXT REFERENCES message ON DELETE CASCADE,
            session_id TEXT, {_TIMES}, data TEXT);
        CREATE TABLE todo ({_OF_V1}, content TEXT, {_TIMES});
        CREATE TABLE session_share ({_OF_V1}, secret TEXT);
        CREATE INDEX message_order ON message (session_id, time_created, id);
        CREATE INDEX part_order ON part (message_id, id);
        CREATE INDEX part_session ON part (session_id);""",
    V2: f"""
        CREATE TABLE session_v2 ({_SESSION}, fork_session_id TEXT, time_busy INTEGER, time_idle INTEGER,
            time_suspended INTEGER);
        CREATE TABLE session_message (id TEXT PRIMARY KEY, {_OF_V2}, type TEXT, seq INTEGER, {_TIMES}, data TEXT);
        CREATE TABLE schedule (id TEXT PRIMARY KEY, {_OF_V2});
        CREATE TABLE job (id TEXT PRIMARY KEY, session_id TEXT, child_session_id TEXT, status TEXT, output TEXT);
        CREATE TABLE blob (hash TEXT PRIMARY KEY, data BLOB);
        CREATE TABLE blob_ref ({_OF_V2}, hash TEXT REFERENCES blob ON DELETE CASCADE);
        CREATE UNIQUE INDEX session_message_order ON session_message (session_id, seq);""",
}
_numbers = itertools.count(1)


@dataclass(frozen=True)
class Session:
    id: str
    project_id: str
    record: Path  # Where it is, or would be, in the JSON format.
    paths: list = field(default_factory=list)  # Its own files and directories, in removal order.


class OpenCode:
    def __init__(self, world, *formats, root=None, database="opencode.db"):
        self.world, self.formats = world, formats or (V1,)
        self.root = root or world.home / ".local/share/opencode"
        self.storage = self.root / "storage"
        schemas = [SCHEMAS[each] for each in self.formats if each != JSON]
        self.database = Database(world, self.root / database, COMMON_SCHEMA + "".join(schemas)) if schemas else None
        world.write(self.root / "auth.json", "{}")

    def session(self, title="Fix the total", *, parent=None, project="src/shop", formats=None, **options):
        """With `project=None` it is outside any. It is in all of the store's formats unless told otherwise."""
        formats = formats or self.formats
        directory = self.world.home / (project or "notes")
        directory.mkdir(parents=True, exist_ok=True)
        key = f"ses_{next(_numbers):026}"
        is_global = project is None and V2 not in formats
        project_id = "global" if is_global else hashlib.sha1(bytes(directory)).hexdigest()
        session = Session(key, project_id, self.storage / f"session/{project_id}/{key}.json")
        listed = {"id": project_id, "worktree": "/" if is_global else str(directory), "vcs": project and "git"}
        at = int((self.world.now - options["days"] * 86400 if "days" in options else time.time()) * 1000)
        answer = " ".join(["Done." + "x" * options.get("size", 0), *map(str, options.get("naming", ()))])
        texts = {"user": f"Please: {title}", "assistant": answer}
        if JSON in formats:
            facts = {"parentID": parent.id} if parent else {}
            facts |= {"directory": str(directory), "title": title, "time": {"created": 1, "updated": at}}
            self._write_json(session, listed, facts, texts)
        row = {"id": key, "project_id": project_id, "parent_id": parent and parent.id, "directory": str(directory)}
        row |= {"title": title, "time_created": 1, "time_updated": at}
        if V1 in formats:
            self.database.insert(("project", listed), ("session", row), *_v1_rows(key, texts))
        if V2 in formats:
            row["fork_session_id"] = options["fork_of"].id if "fork_of" in options else None
            self.database.insert(("project", listed), ("session_v2", row), *_v2_rows(key, texts))
        return session

    def _write_json(self, session, project, facts, texts):
        def write(path, record):
            return self.world.write(self.storage / path, json.dumps(record, indent=2))

        write(f"project/{session.project_id}.json", project)
        for role, text in texts.items():
            message, part = f"msg_{next(_numbers):026}", f"prt_{next(_numbers):026}"
            write(f"message/{session.id}/{message}.json", {"id": message, "sessionID": session.id, "role": role})
            record = {"id": part, "sessionID": session.id, "messageID": message, "type": "text", "text": text}
            session.paths.append(write(f"part/{message}/{part}.json", record).parent)
        session.paths.append(self.storage / f"message/{session.id}")
        session.paths.extend(write(f"{folder}/{session.id}.json", []) for folder in ("session_diff", "todo"))
        session.paths.append(write(session.record, {"id": session.id, "projectID": session.project_id, **facts}))

    def output(self, *, shell=False):
        number = next(_numbers)
        return self.world.write(self.root / (f"shell/p/sh_{number}.out" if shell else f"tool-output/tool_{number}"))

    def edit(self, path, **fields):
        path.write_text(json.dumps(json.loads(path.read_text()) | fields))

    def pin(self, *sessions):
        self.world.write(".local/state/opencode/session.json", json.dumps({"pinned": [each.id for each in sessions]}))

    def traces_of(self, session):
        """The files and rows that are left of it."""
        rows = self.database.rows_naming(session.id) if self.database else []
        return [*(path for path in session.paths if path.exists()), *rows]


def _v1_rows(key, texts):
    times = {"time_created": 1, "time_updated": 1}
    yield "event_sequence", {"aggregate_id": key, "seq": len(texts)}
    yield "todo", {"session_id": key, "content": "Run the tests", **times}
    for seq, (role, text) in enumerate(texts.items()):
        message, data = f"msg_{next(_numbers):026}", json.dumps({"type": "text", "text": text})
        yield "message", {"id": message, "session_id": key, "data": json.dumps({"role": role}), **times}
        yield "part", {"id": f"prt_{message}", "message_id": message, "session_id": key, "data": data, **times}
        yield "event", {"id": f"evt_{message}", "aggregate_id": key, "seq": seq, "data": data}


def _v2_rows(key, texts):
    yield "event_sequence", {"aggregate_id": key, "seq": len(texts)}
    for seq, (role, text) in enumerate(texts.items()):
        row = {"id": f"msg_{next(_numbers):026}", "session_id": key, "type": role, "seq": seq}
        yield "session_message", row | {"time_created": 1, "time_updated": 1, "data": json.dumps({"text": text})}


def populate(world):
    """A store with every shape of item."""
    opencode = OpenCode(world, *FORMATS)
    shared = opencode.output()
    main = opencode.session()
    child = opencode.session("In every format", parent=main, naming=[opencode.output(), shared])
    opencode.session("Only in files", parent=child, formats=[JSON], naming=[shared])
    opencode.session("Only in 2.x", parent=main, formats=[V2], naming=[opencode.output(shell=True)])
    opencode.session("Only in 1.x", formats=[V1])
    log_events(opencode)
    opencode.output()
    world.write(opencode.storage / "session_diff/ses_deleted.json", "[]")
    world.write(opencode.storage / "part/msg_deleted/prt_1.json", "{}")
    world.write(opencode.root / "log/opencode.log")
    world.write(opencode.root / f"snapshot/{main.project_id}/objects/pack/tmp_pack_a1B2c3")
    opencode.database.leave_free(100_000)
