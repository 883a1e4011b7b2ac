"""What was said in a pi session, on all of its branches."""

from collections.abc import Iterator

from reclaimd.host.records import content_text, dig
from reclaimd.model import Item
from reclaimd.sources.kit.turns import Turn, TurnReader, turn_of


def read_turns(item: Item, reader: TurnReader) -> Iterator[Turn]:
    for record in reader.records(item.path, b'"user"', b'"assistant"'):
        yield from turn_of(dig(record, "message", "role"), content_text(dig(record, "message", "content")))
