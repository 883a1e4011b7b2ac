"""The 1.x and 2.x tables, which can share one database and one session id."""

import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from reclaimd.host.reader import Reader
from reclaimd.host.records import parse_record, path_at, text_at
from reclaimd.kinds import Kind
from reclaimd.model import Classification, SavedRows, Verdict
from reclaimd.sources.agents.opencode.events import EventCopies
from reclaimd.sources.agents.opencode.store import (
    GLOBAL,
    Copy,
    Format,
    Project,
    Store,
    outputs_named,
    sandboxes_in,
    seconds,
)
from reclaimd.sources.base import PROMPT_CHARACTERS, unreadable, unrecognised
from reclaimd.sources.kit.databases import Database, free_space_item, reading
from reclaimd.sources.kit.rows import SessionRows, Table
from reclaimd.sources.session import Session, file, merged

# Nothing is left to cascades: none leads from a session to its events or its jobs.
_TABLES = (
    Table("event", "aggregate_id", payload="data", revision="seq", is_log=True),
    Table("event_sequence", "aggregate_id", revision="seq"),
    Table("part", payload="data", revision="time_updated"),
    Table("message", payload="data", revision="time_updated"),
    Table("session_part", payload="data", revision="time_updated"),
    Table("session_message", payload="data", revision="time_updated"),
    Table("todo", revision="time_updated"),
    Table("session_share"),
    Table("session_input"),
    Table("session_inbox"),
    Table("session_context_epoch"),
    Table("instruction_entry", revision="time_updated"),
    Table("instruction_state"),
    Table("blob_ref"),
    Table("schedule"),
    Table("automation"),
    # A job that ran a subagent is the subagent's, so that its removal does not look like a change to the parent.
    Table(
        "job",
        "child_session_id",
        revision="time_updated",
        where="child_session_id = ?1 OR (session_id = ?1 AND child_session_id IS NULL)",
    ),
    Table("session", "id", is_record=True),
    Table("session_v2", "id", is_record=True),
)
_UNRELATED = (
    *("project", "project_directory", "workspace", "worktree", "permission", "blob", "instruction_blob", "kv"),
    *("account", "account_state", "control_account", "credential"),
    *("migration", "data_migration", "__drizzle_migrations"),
)
_DELETE_OWN_BLOBS = """
    DELETE FROM blob WHERE hash IN (SELECT hash FROM blob_ref WHERE session_id = ?1)
    AND NOT EXISTS (SELECT 1 FROM blob_ref WHERE blob_ref.hash = blob.hash AND session_id != ?1)"""
_DELETE_JOBS = "DELETE FROM job WHERE session_id = ?1"
# Without these a 2.x session does not resume. Its state names them by hash, inside JSON.
_INSTRUCTIONS = """hash IN (
    SELECT hash FROM instruction_state CROSS JOIN instruction_blob
    WHERE session_id = ?1 AND (instr(initial_values, hash) OR instr(current_values, hash)))"""

# Where a 2.x session worked before each time that it was moved.
_MOVES = """
    SELECT session_id, json_extract(data, '$.previous.location.directory') FROM session_message
    WHERE type = 'location-switched'"""

_REQUIRED = ("id", "project_id", "parent_id", "directory", "time_updated")
_BUSY_COLUMNS = ("time_suspended", "time_busy", "time_idle")
_TIMES = ("time_created", "time_updated", "time_busy", "time_idle")
_SESSION_ID = re.compile(r"ses_[\w-]+")

# An import stamps messages and parts with its own time, so a part counts only if it was written again after that.
_ACTIVITY = {
    "message": "max(time_created)",
    "part": "max(CASE WHEN time_updated > time_created THEN time_updated END)",
    "session_message": "max(time_updated)",
    "session_part": "max(time_updated)",
}
_PROMPTS = {
    "session_message": f"""
        SELECT substr(json_extract(data, '$.text'), 1, {PROMPT_CHARACTERS}) FROM session_message
        WHERE session_id = ?1 AND type = 'user' AND json_valid(data) ORDER BY seq LIMIT 1""",
    "part": f"""
        SELECT substr(json_extract(data, '$.text'), 1, {PROMPT_CHARACTERS}) FROM part
        WHERE message_id = (SELECT id FROM message WHERE session_id = ?1 ORDER BY time_created, id LIMIT 1)
        AND json_valid(data) AND json_extract(data, '$.type') = 'text' AND json_extract(data, '$.synthetic') IS NOT 1
        ORDER BY id LIMIT 1""",
}
_NAMING_OUTPUT = {"part": "data", "session_message": "data", "session_part": "data", "job": "output"}


def read_database(store: Store, root: str, path: str, reader: Reader) -> None:
    """Add a database's sessions to the store. If any part cannot be read, add none."""
    try:
        with reading(root, path, reader) as database:
            if database.shape:  # OpenCode creates the file before its tables.
                _read(store, database)
    except sqlite3.Error as error:
        store.unread_databases.append(unreadable(path, error))
        store.items.append(unrecognised(store.program.name, Kind.DATABASE, root, path, store.unread_databases[-1]))


def read_backup(store: Store, root: str, path: str, reader: Reader) -> Session:
    """Describe a database that may be the user's backup, so that it is kept. Note what its sessions own."""
    backup = Store(program=store.program, root=store.root, has_outputs=store.has_outputs)
    read_database(backup, root, path, reader)
    store.unread_databases += backup.unread_databases
    needed = Verdict(Classification.PROTECTED, f"it belongs to a session in {path}, which may be your backup")
    for key, facts in backup.facts.items():
        store.in_backups |= dict.fromkeys(
            (key, *(name for name in merged(facts).outputs if name[:4] != "ses_")), needed
        )
    reason = f"it may be your backup; if {store.program.label} uses it, name it in {store.program.database_variable}"
    return Session(
        ("backup", path),
        kind=Kind.DATABASE,
        paths=(*file(f"{path}-wal"), *file(path)),
        title=os.path.basename(path),
        vetoes=(*backup.unread_databases, Verdict(Classification.PROTECTED, reason)),
    )


def scheduled_sessions(database: Database) -> set[str]:
    """Return the sessions that the user's timed jobs name. An automation's action can name one too, in JSON."""
    keys = set()
    for table in filter(database.has, ("schedule", "automation")):
        keys |= {str(row["session_id"]) for row in database.select(table, "session_id") if row["session_id"]}
        for row in database.connection.execute(f"SELECT * FROM {table}"):
            keys.update(_SESSION_ID.findall(" ".join(map(str, row))))
    return keys


def busy_sessions(connection: sqlite3.Connection) -> set[str]:
    """Return the 2.x sessions that OpenCode is working on, or will take up again when it starts."""
    busy = "time_suspended IS NOT NULL OR time_busy > ifnull(time_idle, 0)"
    keys = {key for (key,) in connection.execute(f"SELECT id FROM session_v2 WHERE {busy}")}
    if connection.execute("SELECT 1 FROM pragma_table_info('job') WHERE name = 'status'").fetchall():
        jobs = connection.execute("SELECT session_id, child_session_id FROM job WHERE status = 'running'")
        keys.update(key for job in jobs for key in job if key)
    return keys


def _read(store: Store, database: Database) -> None:
    formats = [each for each in (Format.V1, Format.V2) if each in database.shape]
    _check_shape(database, formats)
    first = [_DELETE_OWN_BLOBS] if database.has("blob_ref", "hash") and database.has("blob", "hash") else []
    first += [_DELETE_JOBS] if database.has("job", "session_id") else []
    needed, schema = _shared_rows(database, formats), database.highest("migration", "id")
    tables = (*store.program.tables, *_TABLES)
    rows = SessionRows(database, tables, unrelated=_UNRELATED, first=first, shared=needed, schema=schema)

    copies, shared = _read_records(database, formats)
    shared |= copies.keys() & rows.named_in("session_share")
    store.scheduled |= scheduled_sessions(database)
    # Projects have event logs too.
    left_behind = {key for key in rows.named_in("event_sequence", "message", "session_message") if key[:4] == "ses_"}
    events = EventCopies(database)
    read = _Content(database, events)
    searches = {key: store.is_searched(key, copies.get(key, ())) for key in sorted({*copies, *left_behind})}
    measured = {key: rows.measure(key, partial(read, key, on), reads=f"{on}, ids") for key, on in searches.items()}
    projects, note = list(_projects(database, formats)), rows.note(store.program.name)
    can_move = database.has("session_message", "session_id", "type", "data")
    moves = database.connection.execute(_MOVES).fetchall() if can_move else ()

    # Nothing below can fail, so the store gets all of the database or none of it.
    for key, (target, (active, prompt, outputs, event_copies, other_event_bytes)) in measured.items():
        copy_bytes = rows.sizes[key].get("event", 0) - other_event_bytes + rows.key_bytes("event", event_copies)
        session = Session(
            rows=(target,),
            shrinks=events.shrinks(key, event_copies, copy_bytes),
            prompt=prompt,
            last_activity=active,
            outputs=tuple(outputs),
            vetoes=(store.program.shared,) if key in shared else (),
        )
        store.facts[key].append(session)
    for key, directory in moves:
        store.facts[key].append(Session(directories=(path_at(directory),)))
    for key, found in copies.items():
        store.copies.setdefault(key, []).extend(found)
    store.with_messages |= {key for key, sizes in rows.sizes.items() if sizes.keys() & {*_ACTIVITY, "event"}}
    store.projects += projects
    store.databases.append(database.file.path)
    store.marking_busy += [database.file.path] if Format.V2 in formats else []
    store.items += free_space_item(store.program.name, database)
    store.notes.append(note)


def _check_shape(database: Database, formats: list[Format]) -> None:
    if not formats:
        raise sqlite3.DatabaseError("it has an unknown shape: there is no table of sessions")
    for each in formats:
        required = (*_REQUIRED, *_BUSY_COLUMNS) if each is Format.V2 else _REQUIRED
        if missing := [column for column in required if not database.has(each, column)]:
            raise sqlite3.DatabaseError(f"it has an unknown shape: the table {each} has no {missing[0]}")


def _read_records(database: Database, formats: list[Format]) -> tuple[dict[str, list[Copy]], set[str]]:
    """Return each session's copies, and the sessions that are shared."""
    copies, shared = defaultdict(list), set()
    for table in formats:
        for row in database.select(table, *_REQUIRED[:-1], *_TIMES, "title", "share_url", "fork_session_id"):
            if not isinstance(row["id"], str):
                raise sqlite3.DatabaseError(f"it has an unknown shape: an id in the table {table} is not text")
            copy = Copy(
                table,
                str(row["project_id"]),
                database.file.path,
                row["parent_id"],
                text_at(row, "title"),
                path_at(row, "directory"),
                seconds(*(row[column] for column in _TIMES)),
                seconds(row["time_created"]),
                text_at(row, "fork_session_id"),
            )
            copies[row["id"]].append(copy)
            if row["share_url"]:
                shared.add(row["id"])
    return copies, shared


def _shared_rows(database: Database, formats: list[Format]) -> list[SavedRows]:
    """Select the rows that an archived session needs, but that other sessions may need too."""
    has, wheres = database.has, {}
    if has("project", "id"):
        wheres["project"] = " OR ".join(f"id IN (SELECT project_id FROM {each} WHERE id = ?1)" for each in formats)
    if has("instruction_blob", "hash") and has("instruction_state", "session_id", "initial_values", "current_values"):
        wheres["instruction_blob"] = _INSTRUCTIONS
    if has("blob", "hash") and has("blob_ref", "session_id", "hash"):
        wheres["blob"] = "hash IN (SELECT hash FROM blob_ref WHERE session_id = ?1)"
    if has("job", "session_id"):  # One that ran a subagent is deleted with the first of its two sessions.
        wheres["job"] = "?1 IN (session_id, child_session_id)" if has("job", "child_session_id") else "session_id = ?1"
    return [SavedRows(table, where, shared=True) for table, where in wheres.items()]


def _projects(database: Database, formats: list[Format]) -> Iterator[Project]:
    for row in database.select("project", "id", "worktree", "vcs", "sandboxes"):
        # 2.x makes a project of every directory.
        is_repository = row["id"] != GLOBAL and (Format.V2 not in formats or row["vcs"] is not None)
        listed = parse_record(os.fsencode(f'{{"sandboxes": {row["sandboxes"]}}}'))
        yield Project(str(row["id"]), path_at(row, "worktree"), database.file.path, is_repository, sandboxes_in(listed))


class _Content:
    """Reads a session's last activity, first prompt, tool output and event copies from its rows."""

    def __init__(self, database: Database, copies: EventCopies) -> None:
        self._run, self._copies = database.connection.execute, copies
        self._activity = [
            f"SELECT {latest} FROM {table} WHERE session_id = ?1"
            for table, latest in _ACTIVITY.items()
            if database.has(table, "session_id", "time_created", "time_updated")
        ]
        readable = {
            "session_message": database.has("session_message", "session_id", "type", "seq", "data"),
            "part": database.has("part", "id", "message_id", "data") and database.has("message", "id", "time_created"),
        }
        self._prompts = [sql for table, sql in _PROMPTS.items() if readable[table]]
        self._texts = [
            f"SELECT CAST({column} AS BLOB) FROM {table} WHERE session_id = ?1 AND {column} IS NOT NULL"
            for table, column in _NAMING_OUTPUT.items()
            if table in database.shape
        ]

    def __call__(self, key: str, searching: bool) -> list[Any]:
        def values(queries: list[str]) -> Iterator[Any]:
            return (value for query in queries for (value,) in self._run(query, (key,)))

        prompt = next((text for text in values(self._prompts) if isinstance(text, str)), None)
        outputs = {name for text in values(self._texts if searching else []) for name in outputs_named(text)}
        return [seconds(*values(self._activity)), prompt, sorted(outputs), *self._copies.count(key)]
