"""Reads what was said in a conversation, whichever harness stored it."""

import sqlite3
from collections.abc import Iterator

from reclaimd.kinds import KINDS, Loss
from reclaimd.model import Item
from reclaimd.sources import source_named
from reclaimd.sources.turns import Turn as Turn
from reclaimd.sources.turns import TurnReader as TurnReader


def read_turns(item: Item, reader: TurnReader | None = None) -> Iterator[Turn]:
    """Stream a conversation from its start. Any other item has no turns.

    It ends early where a file or database cannot be read, and the reason is added to `reader.problems`.
    """
    reader = reader or TurnReader()
    if KINDS[item.kind].loss is not Loss.HISTORY:
        return
    try:
        yield from source_named(item.harness).turns(item, reader)
    except (OSError, ValueError, sqlite3.Error) as error:
        reader.note(item.path, error)
