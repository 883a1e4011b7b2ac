"""Builds pi stores, in the shapes that the real program writes."""

import secrets
import uuid
from dataclasses import dataclass
from pathlib import Path

LONG_AGO = "2020-01-01T10:00:00.000Z"


@dataclass(frozen=True)
class Session:
    id: str
    project: Path
    transcript: Path


class Pi:
    def __init__(self, world):
        self.world = world
        self.root = world.home / ".pi/agent"

    def session(self, prompt="Explain the cart", *, project="src/shop", key=None, folder=None, records=()):
        key, project = key or str(uuid.uuid4()), self.world.home / project
        project.mkdir(parents=True, exist_ok=True)
        folder = folder or self.root / f"sessions/-{str(project).replace('/', '-')}--"
        transcript = self.world.write_lines(
            folder / f"2020-01-01T10-00-00-{secrets.randbelow(10**9)}Z_{key}.jsonl",
            {"type": "session", "version": 3, "id": key, "timestamp": LONG_AGO, "cwd": str(project)},
            message("system", "You are an assistant"),
            message("user", prompt),
            *records,
        )
        return Session(key, project, transcript)

    def output(self):
        return self.world.write(self.world.tmp / f"pi-bash-{secrets.token_hex(8)}.log")


def message(role, text, timestamp=LONG_AGO):
    content = [{"type": "text", "text": text}]
    return {"type": "message", "timestamp": timestamp, "message": {"role": role, "content": content}}


def naming(output):
    return message("toolResult", f"Full output: {output}")


def name(text):
    return {"type": "session_info", "timestamp": LONG_AGO, "name": text}


def populate(world):
    """A store with every shape of item."""
    pi = Pi(world)
    own, shared, _stranded = pi.output(), pi.output(), pi.output()
    pi.session(records=[naming(own), naming(shared)])
    pi.session(records=[naming(shared)])
    for path in ("AGENTS.md", "skills/deploy/SKILL.md"):
        world.write(pi.root / path)
    world.write(pi.root / "settings.json", "{}")
