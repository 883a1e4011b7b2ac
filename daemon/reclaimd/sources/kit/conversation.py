"""Reads what was said in a conversation, whichever harness stored it."""

import re
import sqlite3
from collections.abc import Iterator

from reclaimd.errors import cause_of
from reclaimd.kinds import KINDS, Loss
from reclaimd.model import Item
from reclaimd.sources import source_named
from reclaimd.sources.kit.turns import LONGEST_TAIL_BYTES
from reclaimd.sources.kit.turns import Turn as Turn
from reclaimd.sources.kit.turns import TurnReader as TurnReader

_FIRST_TAIL_BYTES = 2**20
_CHARACTERS_BEFORE, _CHARACTERS_AFTER = 20, 80


def read_turns(item: Item, reader: TurnReader | None = None) -> Iterator[Turn]:
    """Stream a conversation from its start. Any other item has no turns.

    It ends early where a file or database cannot be read, and the reason is added to `reader.problems`.
    """
    reader = reader or TurnReader()
    if KINDS[item.kind].loss is not Loss.HISTORY:
        return
    try:
        yield from source_named(item.harness).conversations.turns(item, reader)
    except (OSError, ValueError, sqlite3.Error) as error:
        reader.problems.append(f"{getattr(error, 'filename', None) or item.path}: {cause_of(error)}")


def find_excerpt(item: Item, reader: TurnReader) -> Turn | None:
    """Return the words around the first place where `reader.containing` was said. Case and spacing do not count."""
    wanted = re.compile(r"\s+".join(map(re.escape, reader.containing.split())), re.IGNORECASE)
    for role, text in read_turns(item, reader):
        if found := wanted.search(text):
            start, end = max(0, found.start() - _CHARACTERS_BEFORE), found.end() + _CHARACTERS_AFTER
            return Turn(role, "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text)))
    return None


def read_last_exchange(item: Item) -> tuple[list[Turn], list[str]]:
    """Return the last prompt and the last answer to it, and what could not be read. Only the end is looked at."""
    for tail_bytes in (_FIRST_TAIL_BYTES, LONGEST_TAIL_BYTES):
        reader = TurnReader(tail_bytes=tail_bytes)
        exchange: dict[str, Turn] = {}
        cuts = 0
        for turn in read_turns(item, reader):
            # What came before a gap may have been answered within it.
            if turn.role == "user" or cuts < len(reader.cuts):
                exchange, cuts = {}, len(reader.cuts)
            exchange[turn.role] = turn
        if cuts < len(reader.cuts):
            exchange = {}
        if "user" in exchange or _FIRST_TAIL_BYTES not in reader.cuts:
            break
    return list(exchange.values()), reader.problems
