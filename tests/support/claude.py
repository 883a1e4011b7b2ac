"""Builds Claude Code stores, in the shapes that the real program writes."""

import json
import os
import re
import subprocess
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Session:
    id: str
    project: Path
    transcript: Path
    folder: Path
    scratchpad: Path


class Claude:
    def __init__(self, world, root=None, temp=None):
        self.world = world
        self.root = root or world.home / ".claude"
        self.temp = (temp or world.tmp) / f"claude-{os.getuid()}"

    def session(self, prompt="Fix the login redirect", *, project="src/shop", records=(), scratchpad=False, key=None):
        """With a tool result and a file's history beside the transcript."""
        key, project = key or str(uuid.uuid4()), self.world.home / project
        project.mkdir(parents=True, exist_ok=True)
        name = re.sub(r"[^A-Za-z0-9]", "-", str(project))[:200]
        folder = self.root / "projects" / name / key
        session = Session(key, project, folder.with_suffix(".jsonl"), folder, self.temp / name / key)
        self.world.write_lines(session.transcript, {"type": "mode", "sessionId": key}, turn(session, prompt), *records)
        self.world.write(folder / "tool-results/b1.txt")
        self.world.write(self.root / f"file-history/{key}/d46bf582@v1")
        if scratchpad:
            self.world.write(session.scratchpad / "scratchpad/notes.txt")
        return session

    def subagent(self, session, prompt="Look around", *, flat=False):
        """Returns its id and its transcript. `flat` is the oldest layout."""
        agent = "a" + uuid.uuid4().hex[:16]
        folder = session.folder.parent if flat else session.folder / "subagents"
        if not flat:
            self.world.write(folder / f"agent-{agent}.meta.json", "{}")
        return agent, self.world.write_lines(folder / f"agent-{agent}.jsonl", turn(session, prompt, agentId=agent))

    def debug_log(self, key=None):
        return self.world.write(self.root / f"debug/{key or uuid.uuid4()}.txt")

    def resume(self, session, text="One more thing"):
        with session.transcript.open("a") as file:
            file.write(json.dumps(turn(session, text)) + "\n")
        self.world.set_age(session.transcript, days=0)

    def open(self, session, **overrides):
        """Start an idle process with this session in the registry. It holds none of the session's files."""
        process = self.world.spawn("claude", directory=session.project)
        record = {"pid": process.pid, "sessionId": session.id, "cwd": str(session.project), "status": "idle"}
        record |= identity(process.pid, self.world.platform)
        self.world.write(self.root / f"sessions/{process.pid}.json", json.dumps(record | overrides))
        return process


def identity(pid, platform=sys.platform):
    """What Claude Code records to tell its process from a later one with the same pid."""
    if platform == "darwin":
        command, variables = ["/bin/ps", "-o", "lstart=", "-p", str(pid)], {"TZ": "UTC", "LC_ALL": "C"}
        return {"procStart": subprocess.check_output(command, env=variables, text=True).strip(), "pidDomain": "darwin"}
    machine = Path("/etc/machine-id").read_text().strip() if Path("/etc/machine-id").exists() else ""
    return {
        "procStart": Path(f"/proc/{pid}/stat").read_text().split()[21],  # Field 22; the name here has no space.
        "pidDomain": f"linux:{machine}:pid:[{os.stat(f'/proc/{pid}/ns/pid').st_ino}]",
    }


def turn(session, content, **extra):
    return {
        "type": "user",
        "message": {"role": "user", "content": content},
        "timestamp": "2020-01-01T10:00:00.000Z",
        "cwd": str(session.project),
        "sessionId": session.id,
        **extra,
    }


def populate(world):
    """A store with every shape of item."""
    claude = Claude(world)
    session = claude.session(scratchpad=True)
    claude.subagent(session)
    claude.subagent(claude.session("An older layout"), flat=True)
    claude.debug_log(session.id)
    world.write(session.folder.parent / "memory/MEMORY.md")
    world.write(claude.root / "plugins/cache/temp_git_1700000000000_abc123/README.md")
