"""What was said in an OpenCode session, in the newest of the three formats that contains it."""

import os
import sqlite3
from collections.abc import Iterator

from reclaimd.host.database import read_tables
from reclaimd.host.records import dig, list_at, parse_record, text_at
from reclaimd.model import Item
from reclaimd.shapes import Shape
from reclaimd.sources.agents.opencode.files import said_in
from reclaimd.sources.agents.opencode.store import Format
from reclaimd.sources.kit.turns import Turn, TurnReader, turn_of

_TABLES = (Format.V1, "message", "part", Format.V2, "session_message", "session_part")
_V1_PARTS = """
    SELECT message.id, CAST(part.data AS BLOB) FROM message JOIN part ON part.message_id = message.id
    WHERE message.session_id = ?"""
# A message can hold megabytes of diffs, so it is read only for a part that was said.
_V1_ROLE = "SELECT json_extract(data, '$.role') FROM message WHERE id = ? AND json_valid(data)"
_V2_MESSAGES = "SELECT id, type, CAST(data AS BLOB) FROM session_message WHERE session_id = ?"
_V2_PARTS = "SELECT CAST(data AS BLOB) FROM session_part WHERE message_id = ? AND type = 'text' ORDER BY ordinal"


def read_turns(item: Item, reader: TurnReader) -> Iterator[Turn]:
    for rows in (target for target in reversed(item.targets) if target.shape is Shape.ROWS):
        with reader.storage.database(rows.path, _TABLES) as connection:
            tables = read_tables(connection)
            for table, read in ((Format.V2, _read_v2), (Format.V1, _read_v1)):
                holds = f"SELECT 1 FROM {table} WHERE id = ?"
                if table in tables and connection.execute(holds, (item.session,)).fetchall():
                    yield from read(connection, item.session, reader)
                    return
    for folder in (path for path in item.paths if path.endswith(f"/storage/message/{item.session}")):
        yield from _read_files(folder, reader)


def _read_v2(connection: sqlite3.Connection, session: str | None, reader: TurnReader) -> Iterator[Turn]:
    has_parts = "session_part" in read_tables(connection)
    for key, role, data in reader.rows(connection, _V2_MESSAGES, session, "seq"):
        message = reader.parse(data)
        yield from turn_of(role, text_at(message, "text"))
        for part in list_at(message, "content"):
            yield from turn_of(role, said_in(part))
        for (part,) in connection.execute(_V2_PARTS, (key,)) if has_parts else ():
            yield from turn_of(role, text_at(reader.parse(part), "text"))


def _read_v1(connection: sqlite3.Connection, session: str | None, reader: TurnReader) -> Iterator[Turn]:
    for message, part in reader.rows(connection, _V1_PARTS, session, "message.time_created", "message.id", "part.id"):
        if text := said_in(reader.parse(part)):
            for (role,) in connection.execute(_V1_ROLE, (message,)):
                yield from turn_of(role, text)


def _read_files(messages: str, reader: TurnReader) -> Iterator[Turn]:
    """Read the turns of the JSON format. Ids ascend with time, so names give the order."""
    storage = os.path.dirname(os.path.dirname(messages))
    for message in reader.storage.names(messages):
        folder = f"{storage}/part/{message.removesuffix('.json')}"
        for part in reader.storage.names(folder):
            if text := said_in(reader.document(f"{folder}/{part}")):
                yield from turn_of(dig(parse_record(reader.read(f"{messages}/{message}")), "role"), text)
