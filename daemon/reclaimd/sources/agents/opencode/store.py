"""What has been found in one OpenCode data directory, whichever of the three formats it is in."""

import os
import re
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from reclaimd.host.records import list_at, path_at
from reclaimd.model import Classification, Item, Note, Verdict
from reclaimd.sources.kit.rows import Table
from reclaimd.sources.session import Session

GLOBAL = "global"  # The project of sessions outside any repository, before 2.x.
SAFE_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]*")

# By name, since the directory in a message is stale once a home has moved. The last is a session's id: a
# fork names the subagents that its origin started.
_OUTPUT_NAMES = (re.compile(rb"tool-output/(tool_\w+)"), re.compile(rb"(sh_\w+\.out)"), re.compile(rb"ses_\w+"))


class Program(NamedTuple):
    """What differs between OpenCode and a fork of it that has the same kind of store."""

    name: str  # Of the harness, and also of its directories, its database and its command.
    label: str
    executables: tuple[str, ...]
    database_variable: str
    snapshots_off: str  # How to stop its snapshots, as a clause.
    servers: tuple[str, ...] = ()  # More subcommands that serve every project.
    tables: tuple[Table, ...] = ()  # More tables of a session's rows, in the order of deletion.
    side_folders: tuple[str, ...] = ()  # More folders of `storage/` that have a file for each session.
    syncs: bool = False  # It has a file in `storage/session_share` for each session that it uploads, shared or not.

    @property
    def shared(self) -> Verdict:
        return Verdict(Classification.PROTECTED, f"it is shared, and only {self.label} can withdraw the share")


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
    sandboxes: tuple[str, ...] = ()  # Its other clones and worktrees.


class Copy(NamedTuple):
    """A session's record in one format. Only the first three fields are known until a JSON record is read."""

    format: Format
    project: str
    path: str  # Of its file or database.
    parent: object = None
    title: str | None = None
    directory: str | None = None
    updated: float | None = None
    created: float | None = None
    fork_of: str | None = None


@dataclass(kw_only=True)
class Store:
    program: Program
    root: str
    has_outputs: bool  # Only tool output calls for reading every part of every session.
    pinned: Container[str] = ()

    # These four are by session id.
    facts: defaultdict[str, list[Session]] = field(default_factory=lambda: defaultdict(list))
    copies: dict[str, list[Copy]] = field(default_factory=dict)  # What a deleted session left behind has none.
    folders: dict[str, list[str]] = field(default_factory=dict)  # Those of its JSON parts, then that of its messages.
    with_messages: set[str] = field(default_factory=set)

    projects: list[Project] = field(default_factory=list)
    databases: list[str] = field(default_factory=list)
    scheduled: set[str] = field(default_factory=set)  # The sessions that a schedule or an automation names.
    in_backups: dict[str, Verdict] = field(default_factory=dict)  # By session id, and by the name of a tool output.
    marking_busy: list[str] = field(default_factory=list)  # The databases that have the 2.x tables.

    unread_projects: list[Verdict] = field(default_factory=list)
    # Each could contain a newer copy of any session, and need its files.
    unread_databases: list[Verdict] = field(default_factory=list)
    unread_files: list[Verdict] = field(default_factory=list)  # Each could mention any output, or own any leftover.
    unread_records: list[Copy] = field(default_factory=list)  # Each could be a subagent of a session beside it.

    items: list[Item] = field(default_factory=list)  # Free space, and what could not be opened.
    notes: list[Note] = field(default_factory=list)

    @property
    def storage(self) -> str:
        return f"{self.root}/storage"

    @property
    def has_sessions_in_a_known_place(self) -> bool:
        return bool(self.databases or self.unread_databases) or os.path.lexists(f"{self.storage}/session")

    def is_searched(self, key: str, copies: Iterable[Copy]) -> bool:
        """Say whether to read all of a session's parts. A 1.x fork shows only by its title, which can be changed."""
        is_fork = any(copy.fork_of or "(fork #" in (copy.title or "") for copy in copies)
        return self.has_outputs or is_fork or key in self.pinned

    def scope_directory(self, project: str) -> str:
        return f"{self.storage}/session/{project}"


def newest_copy(copies: list[Copy]) -> Copy:
    return max(copies, key=lambda copy: copy.format)


def outputs_named(content: bytes) -> set[str]:
    return {name.decode() for pattern in _OUTPUT_NAMES for name in pattern.findall(content)}


def seconds(*milliseconds: object) -> float | None:
    """Return the latest of some of OpenCode's times, in seconds."""
    return max((at / 1000 for at in milliseconds if isinstance(at, int | float) and abs(at) < 1e15), default=None)


def sandboxes_in(project: object) -> tuple[str, ...]:
    return tuple(filter(None, map(path_at, list_at(project, "sandboxes"))))
