"""Codex's databases. They only index its rollouts, but pins and names live nowhere else."""

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from reclaimd.host.database import length_of, probe
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Item, RowDeletion, Statement, Target, Verdict
from reclaimd.shapes import Shape
from reclaimd.sources.base import Findings, doubt, listed, unreadable, unrecognised, vanished
from reclaimd.sources.kit.databases import Database, free_space_item, reading, size_note, table_sizes

HARNESS = "codex"
DATABASE_NAME = re.compile(r"(state|thread_history|turn_metadata|logs)_([0-9]+)\.sqlite")
_ANY_DATABASE = re.compile(r"([a-z_]+)(?:_v[0-9]+)?_([0-9]+)\.sqlite")
_ROLLOUT_HOME = re.compile(r"(/[^\0]+)/(?:archived_)?sessions/")
# "Pinned" is a section, and the user makes every other.
_PIN_MARKS = {"thread_section_id": "thread_section_id IS NOT NULL", "is_pinned": "is_pinned != 0"}
# Per database: the threads that Codex still needs. Earlier releases have these tables in the database `state`.
_NEEDED = {
    "goals": ("thread_goals", "status != 'complete'", listed("it has an unfinished goal; clear that in Codex")),
    "queue": ("queued_items", "1", listed("a message is queued for it in Codex")),
    "memories": ("stage1_outputs", "1", listed("Codex has a memory from it, and would erase that once it is gone")),
}

# Per database: the table and column that name a thread or one of its rollouts, in the order of deletion.
# Goals, queue and memories are the user's data, and Codex expires its own log rows.
_NAMING = {
    "thread_history": (
        ("thread_items", "thread_id"),
        ("thread_realtime_items", "thread_id"),
        ("thread_turns", "thread_id"),
        ("thread_history_projection_state", "thread_id"),
    ),
    "turn_metadata": (("turns", "rollout"),),
    "state": (
        ("thread_dynamic_tools", "thread_id"),
        ("thread_attachments", "thread_id"),
        ("guardian_review_feedback", "thread_id"),
        ("thread_read_receipts", "thread_id"),
        ("session_model_ids", "session_id"),
        ("thread_spawn_edges", "child_thread_id"),
        ("thread_spawn_edges", "parent_thread_id"),
        ("threads", "id"),
    ),
}
# A subagent's own removal takes its edge, which must not look like a change to its parent.
_NOT_PROBED = ("thread_spawn_edges", "parent_thread_id")
_PAYLOAD = {"thread_items": "item_json"}
_NOTEWORTHY_BYTES = 10 * 10**6


class Folder(NamedTuple):
    """A directory that may hold databases, and the root that it lies in."""

    root: str
    path: str


class Indexed(NamedTuple):
    name: str | None = None
    title: str | None = None
    pinned: bool = False
    updated: float | None = None
    attached_to: str | None = None
    home: str | None = None  # The one in which Codex looks for its rollout.


class Index(ExitStack):
    """The databases of one Codex home, open for the length of a scan."""

    def __init__(self, folders: Sequence[Folder], reader: Reader, *, only_pins: bool = False) -> None:
        super().__init__()
        self._only_pins = only_pins
        self._databases: list[tuple[Database, Sequence[tuple[str, str]]]] = []  # Each with what it has of `_NAMING`.
        self.threads: dict[str, Indexed] = {}
        self.needed: dict[str, Verdict] = {}  # By thread.
        self.vetoes: list[Verdict] = []
        if gone := vanished(folder.root for folder in folders):
            self.vetoes.append(doubt(f"Codex keeps its pins in {gone}, which is not there"))
        found = []
        for folder in folders:
            try:
                found += [(folder, match) for match in _databases_in(folder, reader, _ANY_DATABASE)]
            except OSError as error:
                self.vetoes.append(unreadable(f"{folder.path}, which may contain pins", error))
        self.exists = any(match[1] == "state" for _folder, match in found)
        for family in (*_NEEDED, *(("state",) if only_pins else _NAMING)):
            for folder, match in (each for each in found if each[1][1] == family):
                path = f"{folder.path}/{match[0]}"
                try:
                    self._open(family, folder.root, path, reader)
                except sqlite3.Error as error:
                    self.vetoes.append(unreadable(path, error))

    @property
    def pinned(self) -> list[str]:
        return [key for key, thread in self.threads.items() if thread.pinned]

    def rows_of(self, names: Sequence[str]) -> Iterator[Target]:
        """Yield the rows that name a thread, given its id and those of its rollouts."""
        marks, parameters = ", ".join("?" * len(names)), tuple(names)
        for database, naming in self._databases:
            clauses = {each: f"FROM {each[0]} WHERE {each[1]} IN ({marks})" for each in naming}
            probes = [
                Statement(f"SELECT count(*), {_payload(database, each[0])} {clause}", parameters)
                for each, clause in clauses.items()
                if each != _NOT_PROBED
            ]
            counts = [database.connection.execute(*statement).fetchone() for statement in probes]
            if not (rows := sum(count for count, _size in counts)):
                continue
            if "threads" in database.shape:
                probes.append(Statement(f"SELECT {_thread_columns(database)} {clauses['threads', 'id']}", parameters))
            deletes = tuple(Statement(f"DELETE {clause}", parameters) for clause in clauses.values())
            yield Target(
                database.file.root,
                database.file.path,
                Shape.ROWS,
                probe(database.connection, probes),
                sum(size or 0 for _count, size in counts),
                entries=rows,
                rows=RowDeletion(tuple(probes), deletes, parameters, frozenset(dict(naming))),
            )

    def _open(self, family: str, root: str, path: str, reader: Reader) -> None:
        database = self.enter_context(reading(root, path, reader))
        if family in _NEEDED:
            self._read_needed(database, [_NEEDED[family]] if database.shape else [])
            return
        if family == "state":
            if not database.has("threads", "id", "updated_at"):
                self.vetoes.append(doubt(f"{path} has an unknown shape, so pins cannot be read"))
                return
            self._read_threads(database)
            self._read_needed(database, [each for each in _NEEDED.values() if each[0] in database.shape])
        self._databases.append((database, [each for each in _NAMING[family] if database.has(*each)]))

    def _read_needed(self, database: Database, tables: Sequence[tuple[str, str, Verdict]]) -> None:
        for table, condition, veto in tables:
            rows = database.connection.execute(f"SELECT thread_id FROM {table} WHERE {condition}")
            self.needed |= {thread: veto for (thread,) in rows}

    def _read_threads(self, database: Database) -> None:
        marks = " OR ".join(sql for column, sql in _PIN_MARKS.items() if column in database.shape["threads"]) or "0"
        wanted = marks if self._only_pins else "1"
        path = "rollout_path" if database.has("threads", "rollout_path") else "NULL"
        rows = database.connection.execute(f"SELECT {path}, {_thread_columns(database)} FROM threads WHERE {wanted}")
        for rollout, thread, name, title, section, is_pinned, attached_to, *times in rows:
            # The last database names a thread, but a pin or later activity in any of them counts.
            other = self.threads.get(thread, Indexed())
            times.append(other.updated)
            self.threads[thread] = Indexed(
                name=name if isinstance(name, str) else None,
                title=title if isinstance(title, str) else None,
                pinned=section is not None or bool(is_pinned) or other.pinned,
                updated=max((at for at in times if isinstance(at, int | float)), default=None),
                attached_to=attached_to if isinstance(attached_to, str) else other.attached_to,
                home=found[1] if (found := _ROLLOUT_HOME.match(str(rollout))) else None,
            )


def database_folders(home: str, databases: str) -> list[Folder]:
    """List the folders that may hold databases: `sqlite/`, which some builds of the app used, then the usual one."""
    apps, own = Folder(home, f"{home}/sqlite"), Folder(databases, databases)
    return [own] if os.path.realpath(apps.path) == databases else [apps, own]


def _databases_in(folder: Folder, reader: Reader, name: re.Pattern[str] = DATABASE_NAME) -> list[re.Match[str]]:
    """List a folder's databases, oldest version first. Raises OSError."""
    try:
        names = reader.names(*folder)
    except NotADirectoryError:
        return []
    return sorted(filter(None, map(name.fullmatch, names)), key=lambda match: int(match[2]))


def find_free_space(folder: Folder, reader: Reader) -> Findings:
    """Return an item for each database that is worth compacting, and a note on each large one."""
    items: list[Item] = []
    notes = []
    try:
        matches = _databases_in(folder, reader)
    except OSError:  # It is reported on the threads.
        matches = []
    for match in matches:
        root, path = folder.root, f"{folder.path}/{match[0]}"
        try:
            with reading(root, path, reader) as database:
                items += free_space_item(HARNESS, database)
                if database.space.used_bytes >= _NOTEWORTHY_BYTES:
                    sizes, of_threads = table_sizes(database, database.shape), dict(_NAMING.get(match[1], ()))
                    notes.append(size_note(HARNESS, database, sizes, sum(sizes.get(table, 0) for table in of_threads)))
        except sqlite3.Error as error:
            if match[1] not in _NAMING:  # The others are reported on their threads.
                items.append(unrecognised(HARNESS, Kind.DATABASE, root, path, unreadable(path, error)))
    return Findings(items=items, notes=notes)


def _thread_columns(database: Database) -> str:
    """Return SQL for the columns to read from `threads`, with NULL for those that an older release lacks."""
    wanted = ("id", "name", "title", "thread_section_id", "is_pinned", "attached_thread_parent_id")
    columns = [each if each in database.shape["threads"] else "NULL" for each in (*wanted, "updated_at", "recency_at")]
    return ", ".join("substr(title, 1, 1000)" if each == "title" else each for each in columns)


def _payload(database: Database, table: str) -> str:
    column = _PAYLOAD.get(table)
    return f"sum({length_of(column)})" if column and column in database.shape[table] else "0"
