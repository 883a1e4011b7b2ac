"""Builds Qwen Code stores, in the shapes that the real program writes."""

import hashlib
import json
import re
import secrets
import uuid
from dataclasses import dataclass
from pathlib import Path

LONG_AGO = "2020-01-01T10:00:00.000Z"


@dataclass(frozen=True)
class Session:
    id: str
    project: Path
    folder: Path
    transcript: Path


class Qwen:
    def __init__(self, world, root=None):
        self.world = world
        self.root = root or world.home / ".qwen"

    def session(self, prompt="Explain the cart", *, project="src/shop", key=None, records=(), chats="chats", **first):
        key, project = key or str(uuid.uuid4()), self.world.home / project
        project.mkdir(parents=True, exist_ok=True)
        folder = self.root / "projects" / re.sub("[^A-Za-z0-9]", "-", str(project))
        transcript = self._write(folder / f"{chats}/{key}.jsonl", key, project, said("user", prompt, **first), *records)
        return Session(key, project, folder, transcript)

    def subagent(self, session, prompt="Read the build log", *, key=None, records=()):
        key = key or f"general-purpose-call_{secrets.token_hex(6)}"
        stem = session.folder / f"subagents/{session.id}/agent-{key}"
        self.world.write(f"{stem}.meta.json", json.dumps({"parentSessionId": session.id, "description": "Audit"}))
        transcript = self._write(f"{stem}.jsonl", session.id, session.project, said("user", prompt), *records)
        return Session(key, session.project, session.folder, transcript)

    def temp(self, project="src/shop"):
        return self.root / "tmp" / hashlib.sha256(bytes(self.world.home / project)).hexdigest()

    def output(self):
        return self.world.write(self.temp() / f"run_shell_command_{secrets.token_hex(6)}.output")

    def _write(self, path, key, project, *records):
        common = {"sessionId": key, "timestamp": LONG_AGO, "cwd": str(project)}
        return self.world.write_lines(path, *(common | record for record in records))


def said(kind, text, **extra):
    return {"type": kind, "message": {"parts": [{"text": text}]}, **extra}


def naming(path):
    response = {"output": f"The full output has been saved to: {path}"}
    return {"type": "tool_result", "message": {"parts": [{"functionResponse": {"response": response}}]}}


def title(text, source):
    return {"type": "system", "subtype": "custom_title", "systemPayload": {"customTitle": text, "titleSource": source}}


def populate(world):
    """A store with every shape of item."""
    qwen = Qwen(world)
    own, shared, _stranded = qwen.output(), qwen.output(), qwen.output()
    session = qwen.session(records=[naming(own), naming(shared)])
    qwen.session(records=[naming(shared)], chats="chats/archive")
    qwen.subagent(session)
    for suffix in ("runtime.json", "worktree.json", "pr.json", "ledger.jsonl"):
        world.write(session.folder / f"chats/{session.id}.{suffix}", "{}\n")
    world.write(qwen.root / f"file-history/{session.id}/0a1b@v1")
    world.write(qwen.root / f"debug/{session.id}.txt")
    for path in (session.folder / "memory/MEMORY.md", qwen.temp() / "logs.json", qwen.root / "QWEN.md"):
        world.write(path)
