"""What was said in a Copilot CLI session, in each of its three layouts."""

from collections.abc import Iterator

from reclaimd.host.records import content_text, dig, list_at, text_at
from reclaimd.model import Item, Shape
from reclaimd.sources.kit.turns import Turn, TurnReader, turn_of

_ROLES = {"user.message": "user", "assistant.message": "assistant"}


def read_turns(item: Item, reader: TurnReader) -> Iterator[Turn]:
    """Read the newest layout, into which any other was copied."""
    path = item.path
    if item.targets[-1].shape is Shape.TREE:
        if "events.jsonl" in reader.storage.names(path):
            yield from _read_events(f"{path}/events.jsonl", reader)
    elif path.endswith(".jsonl"):
        yield from _read_events(path, reader)
    elif path.endswith(".json"):
        for message in list_at(reader.document(path), "chatMessages"):
            yield from turn_of(dig(message, "role"), content_text(dig(message, "content")))


def _read_events(path: str, reader: TurnReader) -> Iterator[Turn]:
    for event in reader.records(path, b'"user.message"', b'"assistant.message"'):
        role = _ROLES.get(text_at(event, "type") or "")
        # A subagent's turns lie in its session's file, and its prompt is the assistant's words.
        yield from turn_of("assistant" if role and event.get("agentId") else role, text_at(event, "data", "content"))
