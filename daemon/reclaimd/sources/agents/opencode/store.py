"""What one OpenCode data directory holds, whichever of the three formats it is in."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

from reclaimd.model import Item, Note, Target, Verdict
from reclaimd.sources.agents.opencode.program import Program

GLOBAL = "global"  # The project of sessions outside any repository, before 2.x.
SAFE_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]*")

# By name, since the directory in a message is stale once a home has moved.
_OUTPUT_NAMES = (re.compile(rb"tool-output/(tool_\w+)"), re.compile(rb"(sh_\w+\.out)"))
_BY_FORMAT = attrgetter("format")


class Format(StrEnum):
    """The storage formats, which sort oldest first. An upgrade copies a session and leaves the original."""

    JSON = "json"
    V1 = "session"
    V2 = "session_v2"


class Project(NamedTuple):
    id: str
    worktree: str | None
    place: str  # The directory or database that lists it.
    is_repository: bool = True


class Copy(NamedTuple):
    """A session's record in one format."""

    format: Format
    project: str
    parent: object
    title: str | None
    directory: str | None
    updated: float | None
    created: float | None = None
    fork_of: str | None = None


@dataclass(slots=True)
class Session:
    """Everything that bears one id. Without a record, it is what a deleted session left behind."""

    copies: list[Copy] = field(default_factory=list)
    content: list[Target] = field(default_factory=list)  # Parts, then messages.
    sides: list[Target] = field(default_factory=list)  # Its diff and todo list.
    records: list[Target] = field(default_factory=list)  # Files.
    rows: list[Target] = field(default_factory=list)
    events: list[Target] = field(default_factory=list)  # Those of its rows that are only copies.
    has_messages: bool = False
    is_synced: bool = False  # A workspace may read its events.
    outputs: set[str] = field(default_factory=set)  # The names of the tool output that it mentions.
    times: list[float | None] = field(default_factory=list)
    vetoes: list[Verdict] = field(default_factory=list)
    prompt: str | None = None

    @property
    def is_orphan(self) -> bool:
        return not self.copies and not self.records

    @property
    def newest(self) -> Copy | None:
        return max(self.copies, default=None, key=_BY_FORMAT)

    @property
    def parent(self) -> str | None:
        parent = copy.parent if (copy := self.newest) else None
        return parent if isinstance(parent, str) and parent.strip() else None


@dataclass(kw_only=True)
class Store:
    program: Program
    root: str
    outputs: list[Target]
    sessions: defaultdict[str, Session] = field(default_factory=lambda: defaultdict(Session))
    projects: list[Project] = field(default_factory=list)
    unread_projects: list[Verdict] = field(default_factory=list)
    databases: list[str] = field(default_factory=list)
    scheduled: set[str] = field(default_factory=set)  # The sessions that a schedule or an automation names.
    in_backups: dict[str, Verdict] = field(default_factory=dict)  # By session id, and by the name of a tool output.
    marking_busy: list[str] = field(default_factory=list)  # The databases that have the 2.x tables.
    # Each could hold a newer copy of any session, and need its files.
    unread_databases: list[Verdict] = field(default_factory=list)
    # Each could name any tool output, or own any leftover.
    unread_files: list[Verdict] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)  # Those that are not sessions.
    notes: list[Note] = field(default_factory=list)

    @property
    def harness(self) -> str:
        return self.program.name

    @property
    def storage(self) -> str:
        return f"{self.root}/storage"

    @property
    def has_sessions_in_a_known_place(self) -> bool:
        return bool(self.databases or self.unread_databases) or os.path.lexists(f"{self.storage}/session")

    def scope_directory(self, project: str) -> str:
        return f"{self.storage}/session/{project}"


def outputs_named(content: bytes) -> set[str]:
    return {name.decode() for pattern in _OUTPUT_NAMES for name in pattern.findall(content)}


def seconds(*milliseconds: object) -> float | None:
    """Return the latest of some of OpenCode's times, in seconds."""
    return max((at / 1000 for at in milliseconds if isinstance(at, int | float) and abs(at) < 1e15), default=None)
