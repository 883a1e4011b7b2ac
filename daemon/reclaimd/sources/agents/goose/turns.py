"""What was said in a Goose session."""

from collections.abc import Iterator

from reclaimd.host.database import read_columns
from reclaimd.host.records import content_text, dig
from reclaimd.model import Item, Shape
from reclaimd.sources.agents.goose.sessions import message_sql
from reclaimd.sources.kit.turns import Turn, TurnReader, turn_of


def read_turns(item: Item, reader: TurnReader) -> Iterator[Turn]:
    if item.targets[-1].shape is Shape.ROWS:
        with reader.storage.database(item.path, ["messages"]) as connection:
            message = message_sql(has_metadata="metadata_json" in read_columns(connection, "messages"))
            query = f"SELECT role, {message} FROM messages WHERE session_id = ?"
            for role, data in reader.rows(connection, query, item.session, "id"):
                yield from _turn_in(role, reader.parse(data))
    elif item.path.endswith(".jsonl"):
        for record in reader.records(item.path, b'"role"'):
            yield from _turn_in(record.get("role"), record)


def _turn_in(role: object, message: object) -> list[Turn]:
    is_injected = dig(message, "metadata", "userVisible") is False
    return [] if is_injected else turn_of(role, content_text(dig(message, "content")))
