"""Goose's sessions: rows in one database, and the JSONL files of releases before 1.10."""

import sqlite3
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from reclaimd.host.reader import Reader
from reclaimd.host.records import (
    Record,
    content_text,
    dig,
    head_records,
    open_regular,
    parse_record,
    parse_time,
    path_at,
    text_at,
)
from reclaimd.kinds import Kind
from reclaimd.model import Classification, Item, Note, Target, Verdict, item_id, newest
from reclaimd.sources.base import (
    UNKNOWN_LAYOUT,
    Findings,
    Lister,
    clipped,
    doubt,
    present,
    unreadable,
    unrecognised,
)
from reclaimd.sources.kit.databases import Database, free_space_item, reading
from reclaimd.sources.kit.rows import SessionRows, Table
from reclaimd.text import one_line

HARNESS = "goose"
DATABASE_NAME = "sessions.db"

# Messages do not cascade, and a new session that reuses the id would send any that are left to the model.
_TABLES = (
    Table("messages", payload="content_json", revision="id"),
    Table("usage_ledger", revision="id"),
    Table("sessions", "id", is_record=True),
)
_UNRELATED = ("schema_version", "provider_inventory_entries", "provider_inventory_models")
_REQUIRED = {
    "sessions": ("id", "working_dir", "created_at", "updated_at"),
    "messages": ("id", "session_id", "role", "content_json", "created_timestamp"),
}
_OPTIONAL = ("name", "description", "user_set_name", "session_type", "parent_session_id")
_NOTES = {
    "hidden": "stored by `goose run --no-session`; Goose lists it nowhere",
    "terminal": "made by `goose term`; Goose lists it nowhere",
}
_THREADED = Verdict(Classification.PROTECTED, "a thread from an earlier Goose also holds its messages")


def find_sessions(root: str, reader: Reader) -> Findings:
    lister, folder = Lister(HARNESS, reader), f"{root}/sessions"
    names, path = lister.names(root, folder), f"{folder}/{DATABASE_NAME}"
    legacy = present(*(reader.file(root, f"{folder}/{name}") for name in names if name.endswith(".jsonl")))
    files = {file.path[len(folder) + 1 :].removesuffix(".jsonl"): file for file in legacy}
    items, unread = list(lister.failures), []
    notes: list[Note] = []
    if DATABASE_NAME in names:
        try:
            with reading(root, path, reader) as database:
                found = _read(database, files)
            items += found.items
            notes += found.notes
        except sqlite3.Error as error:
            unread.append(unreadable(path, error))
            items.append(unrecognised(HARNESS, Kind.DATABASE, root, path, unread[0]))
    elif not files and not items:
        text = (
            f"{root} has no sessions/{DATABASE_NAME}. If you have Goose sessions, its layout may have changed, "
            "or they are elsewhere: set roots under [harnesses.goose]."
        )
        notes.append(Note(HARNESS, UNKNOWN_LAYOUT, text))
    imported = {path for item in items for path in item.paths}
    for item in (_legacy_item(key, file, reader) for key, file in files.items() if file.path not in imported):
        items.append(item._replace(vetoes=(*item.vetoes, *unread), note=None) if unread else item)
    return Findings(items=items, notes=notes)


def _read(database: Database, files: Mapping[str, Target]) -> Findings:
    if not database.shape:
        return Findings(items=[])
    for table, columns in _REQUIRED.items():
        if missing := [column for column in columns if not database.has(table, column)]:
            raise sqlite3.DatabaseError(f"it has an unknown shape: there is no {table}.{missing[0]}")
    rows = SessionRows(database, _TABLES, unrelated=_UNRELATED, schema=database.highest("schema_version", "version"))
    records = {str(row["id"]): row for row in database.select("sessions", *_REQUIRED["sessions"], *_OPTIONAL)}
    items = []
    for key in sorted({*records, *rows.named_in("messages")}):
        target, (active, prompt) = rows.measure(key, partial(_read_messages, database, key))
        if key in records:
            items.append(_session_item(records, key, (*present(files.get(key)), target), active, prompt))
        else:
            items.append(_leftovers(key, target, active))
    # Removing such a session would be rolled back, since the table would still name it.
    threaded = {row["session_id"] for row in database.select("thread_messages", "session_id")}
    items = [item._replace(vetoes=(*item.vetoes, _THREADED)) if item.session in threaded else item for item in items]
    return Findings(items=[*items, *free_space_item(HARNESS, database)], notes=[rows.note(HARNESS)])


def named_sessions(database: Database) -> Iterator[object]:
    return (row["id"] for row in database.select("sessions", "id", "user_set_name") if row["user_set_name"])


def _read_messages(database: Database, key: str) -> list[Any]:
    """Return the time of a session's last message, and its first prompt."""
    run = database.connection.execute
    in_seconds = "CASE WHEN created_timestamp > 1e11 THEN created_timestamp / 1000.0 ELSE created_timestamp + 0 END"
    (active,) = run(f"SELECT max({in_seconds}) FROM messages WHERE session_id = ?", (key,)).fetchone()
    message = message_sql(has_metadata=database.has("messages", "metadata_json"))
    said = run(
        f"SELECT {message} FROM messages WHERE session_id = ? AND role = 'user' AND content_json NOT NULL ORDER BY id",
        (key,),
    )
    return [active, _first_prompt(parse_record(message) for (message,) in said)]


def message_sql(*, has_metadata: bool) -> str:
    """Return SQL for a row of `messages` as one JSON object, in the shape that the older files have."""
    metadata = "metadata_json" if has_metadata else "NULL"
    return f"""CAST('{{"content":' || content_json || ',"metadata":' || ifnull({metadata}, 'null') || '}}' AS BLOB)"""


def _first_prompt(messages: Iterator[Record | None]) -> str | None:
    """Return the first text that the user typed. Tool results and injected context have the role `user` too."""
    for message in filter(None, messages):
        if dig(message, "metadata", "userVisible") is not False and (text := content_text(message.get("content"))):
            return clipped(text)
    return None


def _session_item(
    records: Mapping[str, Record], key: str, targets: tuple[Target, ...], active: float | None, prompt: str | None
) -> Item:
    record, database = records[key], targets[-1].path
    parent, created, updated = text_at(record, "parent_session_id"), *_times(record)
    owner = records.get(parent or "")
    if owner and (_times(owner)[0] or 0) > (created or 0):
        owner = None  # Its parent was deleted, and a later session has taken the id.
    is_subagent = parent is not None or record["session_type"] == "sub_agent"
    return Item(
        id=session_item_id(database, key, record["created_at"]),
        harness=HARNESS,
        kind=Kind.SUBAGENT if is_subagent else Kind.TRANSCRIPT,
        title=one_line(text_at(record, "name") or text_at(record, "description") or prompt or f"Session {key}"),
        targets=targets,
        last_activity=newest(targets, created, updated, active),
        session=key,
        parent=parent,
        project=path_at(record, "working_dir"),
        prompt=prompt,
        note=_NOTES.get(record["session_type"]),
        owner=session_item_id(database, parent, owner["created_at"]) if owner else None,
        vetoes=() if updated is not None else (doubt("the time of its last activity cannot be read"),),
        named=bool(record["user_set_name"]),
    )


def _times(record: Record) -> tuple[float | None, float | None]:
    return parse_time(record["created_at"]), parse_time(record["updated_at"])


def session_item_id(database: str, key: object, created_at: object) -> str:
    """Return a session's item id. Deleting the day's newest session frees its own id for the next one."""
    return item_id(HARNESS, database, str(key), str(created_at))


def _leftovers(key: str, rows: Target, active: float | None) -> Item:
    return Item(
        id=item_id(HARNESS, rows.path, "leftovers", key),
        harness=HARNESS,
        kind=Kind.TRANSCRIPT,  # Its messages are a conversation, whatever became of its row.
        title=one_line(f"Leftovers of the deleted session {key}"),
        targets=(rows,),
        last_activity=active or 0.0,
        session=key,
        orphan=True,
    )


def _legacy_item(key: str, file: Target, reader: Reader) -> Item:
    title, project, prompt, vetoes = None, None, None, []
    try:
        if not file.problem:
            title, project, prompt = reader.remember(file, _read_legacy)
    except (OSError, ValueError) as error:
        vetoes.append(unreadable(file.path, error))
    return Item(
        id=item_id(HARNESS, file.path),
        harness=HARNESS,
        kind=Kind.TRANSCRIPT,
        title=one_line(title or prompt or f"Session {key}"),
        targets=(file,),
        last_activity=file.mtime,
        session=key,
        project=project,
        prompt=prompt,
        note="it is not in Goose's database, so this file is the only copy",
        vetoes=tuple(vetoes),
    )


def _read_legacy(path: str) -> list[str | None]:
    with open_regular(path) as stream:
        records = head_records(stream)
        if (header := next((each for each in records if "working_dir" in each or "description" in each), None)) is None:
            raise ValueError("its first line is not a session's header")
        prompt = _first_prompt(each for each in records if text_at(each, "role") == "user")
    return [text_at(header, "description"), path_at(header, "working_dir"), prompt]
