"""Goose's sessions: rows in one database, and the JSONL files of releases before 1.10."""

import os
import re
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from reclaimd.host.database import read_columns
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
from reclaimd.model import Classification, Item, Note, Verdict, newest
from reclaimd.shapes import Shape
from reclaimd.sources.base import (
    UNKNOWN_LAYOUT,
    UUID,
    Findings,
    Lister,
    clipped,
    doubt,
    listed,
    unreadable,
    unrecognised,
)
from reclaimd.sources.kit.databases import Database, free_space_item, reading
from reclaimd.sources.kit.rows import SessionRows, Table
from reclaimd.sources.kit.turns import Turn, TurnReader, turn_of
from reclaimd.sources.session import Key, Session, file, merged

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
_UNLISTED = {
    "hidden": "stored by `goose run --no-session`; Goose lists it nowhere",
    "terminal": "made by `goose term`; Goose lists it nowhere",
}
_THREADED = Verdict(Classification.PROTECTED, "a thread from an earlier Goose also contains its messages")
_PAIRED = listed("a chat that is paired with Goose's gateway may continue it")
_ONLY_COPY = "it is not in Goose's database, so this file is the only copy"
_GENERATED_ID = re.compile(rf"(?:\d{{8}}_\d+|{UUID})(?:\.jsonl)?")
_SUBAGENT_MENTION = re.compile(r'"subagent_session_id":\s*"([^"]+)"')


def find_sessions(root: str, reader: Reader) -> Findings:
    lister, folder = Lister(HARNESS, reader), f"{root}/sessions"
    names, path = lister.names(root, folder), f"{folder}/{DATABASE_NAME}"
    files = {name.removesuffix(".jsonl"): f"{folder}/{name}" for name in names if name.endswith(".jsonl")}
    found, vetoes = Findings(items=lister.failures), tuple[Verdict, ...]()
    if DATABASE_NAME in names:
        try:
            with reading(root, path, reader) as database:
                found = _read_database(database, files)
        except sqlite3.Error as error:
            vetoes = (unreadable(path, error),)
            found = Findings(items=[unrecognised(HARNESS, Kind.DATABASE, root, path, *vetoes)])
    elif not files and not lister.failures:
        text = (
            f"{root} has no sessions/{DATABASE_NAME}. If you have Goose sessions, its layout may have changed, "
            "or they are elsewhere: set roots under [harnesses.goose]."
        )
        found = Findings(notes=[Note(HARNESS, UNKNOWN_LAYOUT, text)])
    imported = {session.id for session in found.sessions if session.paths}
    legacy = (
        Session((record,), key, records=file(record), note=None if vetoes else _ONLY_COPY, vetoes=vetoes)
        for key, record in files.items()
        if key not in imported
    )
    return replace(found, sessions=[*found.sessions, *legacy])


def _read_database(database: Database, files: Mapping[str, str]) -> Findings:
    """Describe the sessions in the database. `files` are the older JSONL files, by session id."""
    if not database.shape:
        return Findings()
    for table, columns in _REQUIRED.items():
        if missing := [column for column in columns if not database.has(table, column)]:
            raise sqlite3.DatabaseError(f"it has an unknown shape: there is no {table}.{missing[0]}")
    rows = SessionRows(database, _TABLES, unrelated=_UNRELATED, schema=database.highest("schema_version", "version"))
    records = {str(row["id"]): row for row in database.select("sessions", *_REQUIRED["sessions"], *_OPTIONAL)}
    for subagent, parent in _find_missing_parents(database, records).items():
        records[subagent]["parent_session_id"] = parent
    # Deleting such a session would be rolled back, since the table would still name it.
    threaded = {row["session_id"] for row in database.select("thread_messages", "session_id")}
    path, sessions = database.file.path, []
    for key in sorted({*records, *rows.named_in("messages")}):
        target, (active, prompt) = rows.measure(key, partial(_read_messages, database, key))
        messages = Session(id=key, rows=(target,), last_activity=active, vetoes=(_THREADED,) if key in threaded else ())
        if key in records:
            imported = Session(paths=file(files[key]) if key in files else (), named=_is_named(key))
            sessions.append(merged([_describe_row(path, key, records), messages._replace(prompt=prompt), imported]))
        else:  # Its messages are still a conversation.
            title = f"Leftovers of the deleted session {key}"
            sessions.append(messages._replace(key=(path, "leftovers", key), title=title, orphan=True))
    return Findings(sessions=sessions, items=list(free_space_item(HARNESS, database)), notes=[rows.note(HARNESS)])


def _find_missing_parents(database: Database, records: Mapping[str, Record]) -> dict[str, str]:
    """Return the parents that Goose 1.37 did not record, by subagent. A tool result in the parent names each one."""

    def read() -> list[list[str]]:
        query = "SELECT session_id, content_json || '' FROM messages WHERE instr(content_json, ?) ORDER BY id"
        results = database.connection.execute(query, ('"subagent_session_id"',))
        return [[subagent, parent] for parent, text in results for subagent in _SUBAGENT_MENTION.findall(text)]

    subagents = (key for key, row in records.items() if row["session_type"] == "sub_agent")
    lacking = {key for key in subagents if not records[key]["parent_session_id"]}
    mentions = database.remember("subagents", str(database.highest("messages", "id")), read) if lacking else []
    return {
        subagent: parent
        for subagent, parent in mentions
        # A fork has a copy of the tool result, but is younger than the subagent.
        if subagent in lacking and parent in records and not _is_younger(records[parent], records[subagent])
    }


def named_sessions(database: Database) -> Iterator[object]:
    return (row["id"] for row in database.select("sessions", "id", "user_set_name") if row["user_set_name"])


def _read_messages(database: Database, key: str) -> list[Any]:
    """Return the time of a session's last message, and its first prompt."""
    run = database.connection.execute
    in_seconds = "CASE WHEN created_timestamp > 1e11 THEN created_timestamp / 1000.0 ELSE created_timestamp + 0 END"
    (active,) = run(f"SELECT max({in_seconds}) FROM messages WHERE session_id = ?", (key,)).fetchone()
    message = _message_sql(has_metadata=database.has("messages", "metadata_json"))
    said = run(
        f"SELECT {message} FROM messages WHERE session_id = ? AND role = 'user' AND content_json NOT NULL ORDER BY id",
        (key,),
    )
    return [active, _first_prompt(parse_record(message) for (message,) in said)]


def _message_sql(*, has_metadata: bool) -> str:
    """Return SQL for a row of `messages` as one JSON object, in the shape that the older files have."""
    metadata = "metadata_json" if has_metadata else "NULL"
    return f"""CAST('{{"content":' || content_json || ',"metadata":' || ifnull({metadata}, 'null') || '}}' AS BLOB)"""


def _first_prompt(messages: Iterator[Record | None]) -> str | None:
    """Return the first text that the user typed. Tool results and injected context have the role `user` too."""
    for message in filter(None, messages):
        if dig(message, "metadata", "userVisible") is not False and (text := content_text(message.get("content"))):
            return clipped(text)
    return None


def _describe_row(database: str, key: str, records: Mapping[str, Record]) -> Session:
    record = records[key]
    parent, created, updated = text_at(record, "parent_session_id"), *_times(record)
    owner = records.get(parent or "")
    if owner and _is_younger(owner, record):
        owner = None  # Its parent was deleted, and a later session has reused the id.
    return Session(
        key=session_key(database, key, record["created_at"]),
        kind=Kind.SUBAGENT if record["session_type"] == "sub_agent" else None,
        title=text_at(record, "name") or text_at(record, "description"),
        untitled=f"Session {key}",
        note=_UNLISTED.get(record["session_type"]),
        unlisted=record["session_type"] in _UNLISTED,
        last_activity=newest((), created, updated),
        project=path_at(record, "working_dir"),
        parent=parent,
        owner=session_key(database, parent, owner["created_at"]) if owner else None,
        named=bool(record["user_set_name"]),
        vetoes=(
            *([_PAIRED] if record["session_type"] == "gateway" else []),
            *([doubt("the time of its last activity cannot be read")] if updated is None else []),
        ),
    )


def _times(record: Record) -> tuple[float | None, float | None]:
    return parse_time(record["created_at"]), parse_time(record["updated_at"])


def _is_younger(record: Record, other: Record) -> bool:
    return (parse_time(record["created_at"]) or 0) > (parse_time(other["created_at"]) or 0)


def session_key(database: str, session: object, created_at: object) -> Key:
    """Return a `Session.key`. It includes the time, since deleting the day's newest session frees that session's id."""
    return database, str(session), str(created_at)


def read_legacy(path: str) -> Session:
    with open_regular(path) as stream:
        records = head_records(stream)
        if (header := next((each for each in records if "working_dir" in each or "description" in each), None)) is None:
            raise ValueError("its first line is not a session's header")
        prompt = _first_prompt(each for each in records if text_at(each, "role") == "user")
    title, project = text_at(header, "description"), path_at(header, "working_dir")
    return Session(title=title, project=project, prompt=prompt, named=_is_named(path))


def _is_named(id_or_file: str) -> bool:
    """Say whether the user named an older session. `goose session --name` made that its file's name, and so its id."""
    return not _GENERATED_ID.fullmatch(os.path.basename(id_or_file))


def read_turns(item: Item, reader: TurnReader) -> Iterator[Turn]:
    if item.targets[-1].shape is Shape.ROWS:
        with reader.storage.database(item.path, ["messages"]) as connection:
            message = _message_sql(has_metadata="metadata_json" in read_columns(connection, "messages"))
            query = f"SELECT role, {message} FROM messages WHERE session_id = ?"
            for role, data in reader.rows(connection, query, item.session, "id"):
                yield from _turn_in(role, reader.parse(data))
    elif item.path.endswith(".jsonl"):
        for record in reader.records(item.path, b'"role"'):
            yield from _turn_in(record.get("role"), record)


def _turn_in(role: object, message: object) -> list[Turn]:
    is_injected = dig(message, "metadata", "userVisible") is False
    return [] if is_injected else turn_of(role, content_text(dig(message, "content")))
