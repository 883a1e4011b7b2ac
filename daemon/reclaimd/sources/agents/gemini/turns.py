"""What was said in a Gemini CLI session or subagent."""

from collections.abc import Iterator

from reclaimd.host.records import content_text, dig, list_at, text_at
from reclaimd.model import Item
from reclaimd.shapes import Shape
from reclaimd.sources.agents.gemini.transcript import CONTEXT_TAGS
from reclaimd.sources.kit.turns import Turn, TurnReader, turn_of

_ROLES = {"user": "user", "gemini": "assistant"}


def read_turns(item: Item, reader: TurnReader) -> Iterator[Turn]:
    """Read the newest transcript, of which any other is an earlier copy."""
    if item.targets[-1].shape is not Shape.FILE:
        return
    path, seen = item.path, set()
    is_lines = path.endswith(".jsonl")
    for message in reader.records(path, b'"content"') if is_lines else list_at(reader.document(path), "messages"):
        text = content_text(dig(message, "content")) or ""
        # A message is written again each time one of its tool calls moves on.
        identity = (text_at(message, "id"), hash(text))
        if identity not in seen and not text.startswith(CONTEXT_TAGS):
            seen.add(identity)
            yield from turn_of(_ROLES.get(text_at(message, "type") or ""), text)
