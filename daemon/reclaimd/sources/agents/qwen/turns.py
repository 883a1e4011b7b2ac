"""What was said in a Qwen Code session or subagent."""

from collections.abc import Iterator

from reclaimd.host.records import content_text, dig, list_at
from reclaimd.model import Item
from reclaimd.sources.agents.qwen.transcript import typed_text
from reclaimd.sources.kit.turns import Turn, TurnReader, turn_of


def read_turns(item: Item, reader: TurnReader) -> Iterator[Turn]:
    if not item.path.endswith(".jsonl"):  # Only side files are left of it.
        return
    for record in reader.records(item.path, b'"user"', b'"assistant"'):
        if record.get("type") == "assistant":
            parts = [part for part in list_at(record, "message", "parts") if not dig(part, "thought")]
            yield from turn_of("assistant", content_text(parts))
        else:
            yield from turn_of("user", typed_text(record))
