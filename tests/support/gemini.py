"""Builds Gemini CLI stores, in the shapes that the real program writes."""

import hashlib
import json
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

LONG_AGO = "2020-01-01T10:00:00.000Z"


@dataclass(frozen=True)
class Session:
    id: str
    project: Path
    folder: Path
    transcript: Path


class Gemini:
    def __init__(self, world, root=None):
        self.world = world
        self.root = root or world.home / ".gemini"
        self._minute = 0

    def session(self, prompt="Explain the cart", *, project="src/shop", key=None, idle_days=None, records=()):
        """With one large tool output."""
        key, project = key or str(uuid.uuid4()), self._project(project)
        folder = self.root / "tmp" / project.name
        self.world.write(folder / ".project_root", str(project))
        self.world.write(folder / f"tool-outputs/session-{key}/run_shell_command_1.txt")
        updated = LONG_AGO
        if idle_days is not None:
            updated = datetime.fromtimestamp(self.world.now - idle_days * 86400, UTC).isoformat()
        transcript = self.world.write_lines(
            folder / f"chats/{self._name(key)}.jsonl",
            header(key, project, kind="main"),
            message([{"text": "<session_context>\nThe date\n</session_context>"}]),
            message([{"text": prompt}]),
            {"$set": {"lastUpdated": updated}},
            *records,
        )
        return Session(key, project, folder, transcript)

    def old_session(self, prompt="An older layout", *, project="src/shop", key=None, folder=None, answer="Done"):
        """One indented object, by default in a folder named by the hash of its project."""
        key, project = key or str(uuid.uuid4()), self._project(project)
        folder = folder or self.root / "tmp" / project_hash(project)
        document = header(key, project) | {"messages": [message(prompt), message(answer, "gemini")]}
        transcript = self.world.write(folder / f"chats/{self._name(key)}.json", json.dumps(document, indent=2))
        return Session(key, project, folder, transcript)

    def subagent(self, session, prompt="Read the build log"):
        key = str(uuid.uuid4())
        records = header(key, session.project, kind="subagent"), message([{"text": prompt}])
        transcript = self.world.write_lines(session.folder / f"chats/{session.id}/{key}.jsonl", *records)
        return Session(key, session.project, session.folder, transcript)

    def _project(self, project):
        (self.world.home / project).mkdir(parents=True, exist_ok=True)
        return self.world.home / project

    def _name(self, key):
        self._minute += 1
        return f"session-2020-01-01T10-{self._minute:02}-{key[:8]}"


def project_hash(project):
    return hashlib.sha256(str(project).encode()).hexdigest()


def header(key, project, **extra):
    return {"sessionId": key, "projectHash": project_hash(project), "lastUpdated": LONG_AGO, **extra}


def message(content, author="user"):
    return {"id": uuid.uuid4().hex, "timestamp": LONG_AGO, "type": author, "content": content}


def populate(world):
    """A store with every shape of item."""
    gemini = Gemini(world)
    session = gemini.session()
    gemini.subagent(session)
    gemini.old_session(key=session.id)
    gemini.old_session(key=session.id, folder=session.folder)
    gemini.old_session(project="src/legacy")
    world.write(session.folder / f"{session.id}/plans/plan.md")
    world.write(session.folder / f"logs/session-{session.id}.jsonl", "{}\n")
    world.write(session.folder / f"tool-outputs/session-{uuid.uuid4()}/read_file_1.txt")
    world.write(gemini.root / "tmp/background-processes/background-194.log")
    world.write(gemini.root / f"projects.json.{uuid.uuid4()}.tmp")
    for name in ("memory/MEMORY.md", "checkpoint-launch.json", "logs.json"):
        world.write(session.folder / name)
