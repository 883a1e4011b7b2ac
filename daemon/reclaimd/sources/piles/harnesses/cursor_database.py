"""Advice on Cursor's `state.vscdb`, which holds every editor chat and can reach tens of gigabytes."""

import math
import sqlite3
from collections import Counter
from contextlib import suppress

from reclaimd.host.database import length_of, quoted
from reclaimd.host.reader import Reader
from reclaimd.model import Advice, Item
from reclaimd.sources.kit.advice import largest_parts
from reclaimd.sources.kit.databases import Database, payload_of, reading
from reclaimd.units import format_size

_CHATS = "cursorDiskKV"
# Of a larger database only a sample of this size is read, so that a scan stays quick.
SAMPLE_BYTES = 64 * 10**6
_WINDOWS = 500


def advise_on_database(item: Item, reader: Reader) -> Advice | None:
    """Explain the item whose last target is the editor's global database."""
    file = item.targets[-1]
    if not file.path.endswith("/globalStorage/state.vscdb"):
        return None
    parts = ""
    with suppress(sqlite3.Error), reading(file.root, file.path, reader, may_block=False) as database:
        parts = largest_parts({**_sizes(database), "free space": database.space.free_bytes})
    backup = sum(each.size_bytes for each in item.targets if each.path == f"{file.path}.backup")
    sentences = [
        f"Cursor's editor chats and all its other state{parts and ', roughly: '}{parts}.",
        f"{format_size(backup)} of it is a backup, which Cursor copies afresh when it closes." if backup else "",
        'In Cursor, run "Developer: Delete Old Chats…", then "Developer: GC Agent KV Blobs", and quit.',
        f"The second step needs up to {format_size(2 * file.size_bytes)} free. Never delete these files.",
    ]
    return Advice(item.harness, file.path, item.size_bytes, " ".join(filter(None, sentences)), item=item.id)


def _sizes(database: Database) -> dict[str, int]:
    """Measure each table, and the table of chats by the prefix of its keys."""
    sizes: Counter[str] = Counter()
    share = min(1.0, SAMPLE_BYTES / max(1, database.space.used_bytes))
    for table, columns in database.shape.items():
        if table == _CHATS and database.has(table, "key", "value"):
            query = f"SELECT substr(key, 1, instr(key || ':', ':') - 1), sum({length_of('value')})"
        else:
            query = f"SELECT NULL, {payload_of(columns)}"
        with suppress(sqlite3.OperationalError):  # Such as a table without rowids.
            ends = (f"SELECT ifnull({end}(rowid), 0) FROM {quoted(table)}" for end in ("min", "max"))
            first, last = (database.connection.execute(each).fetchone()[0] for each in ends)
            stride = max(math.ceil((last - first + 1) / _WINDOWS), round(1 / share))
            width = max(1, round(stride * share))
            for start in range(first, last + 1, stride):
                # The last window may be cut short by the end of the table.
                rest = last - start + 1
                scale = min(stride, rest) / min(width, rest)
                window = f"{query} FROM {quoted(table)} WHERE rowid BETWEEN ? AND ? GROUP BY 1"
                for prefix, size in database.connection.execute(window, (start, start + width - 1)):
                    sizes[table if prefix is None else str(prefix)] += round((size or 0) * scale)
    return sizes
