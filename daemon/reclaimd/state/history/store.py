"""What every table of the history shares: transactions, packed values, and named marks."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any

History = sqlite3.Connection

_ROWS_AT_ONCE = 200
_HEAD_BYTES = 256 * 1024
_SPARE_PAGES = 2048  # 8 MB, which the next plan will need anyway.


class BadBlob(sqlite3.DatabaseError):
    """A packed value fails its checksum. SQLite itself does not check a row's content."""


@contextmanager
def transaction(history: History) -> Iterator[None]:
    history.execute("BEGIN IMMEDIATE")
    with history:
        yield


def shrink(history: History) -> None:
    """Return the space of closed plans to the disk. Not for use inside a transaction."""
    if (excess := history.execute("PRAGMA freelist_count").fetchone()[0] - _SPARE_PAGES) > 0:
        history.executescript(f"PRAGMA incremental_vacuum({excess})")  # `execute` would stop after one page.


def pack(value: object) -> bytes:
    """Compress a value as ASCII JSON, which can contain names that are not UTF-8 and integers too large for SQLite."""
    return zlib.compress(_as_json(value), 1)


def pack_with_rows(head: Mapping[str, object], key: str, rows: Iterable[object]) -> bytes:
    """Pack `head` with a long list under `key`, without ever having all of that list, or its JSON, in memory."""
    packer, rest, comma = zlib.compressobj(1), iter(rows), b""
    parts = [packer.compress(_as_json({**head, key: []}).removesuffix(b"]}"))]
    while batch := list(islice(rest, _ROWS_AT_ONCE)):
        parts.append(packer.compress(comma + _as_json(batch)[1:-1]))
        comma = b","
    return b"".join([*parts, packer.compress(b"]}"), packer.flush()])


def _as_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), check_circular=False).encode()


def unpack(packed: bytes) -> Any:
    try:
        return json.loads(zlib.decompress(packed))
    except (zlib.error, TypeError) as error:
        raise BadBlob(error) from None


def unpack_head(packed: bytes, key: str) -> Any:
    """Unpack what `pack_with_rows` packed, with an empty list under `key`. The rows are not even decompressed."""
    opening = b",%s:[" % _as_json(key)
    try:
        head, found, _rows = zlib.decompressobj().decompress(packed, _HEAD_BYTES).partition(opening)
    except (zlib.error, TypeError) as error:
        raise BadBlob(error) from None
    return json.loads(head + opening + b"]}") if found else {**unpack(packed), key: []}


def read_mark(history: History, name: str) -> Any:
    """Return a named value, such as when a job last ran, or None if it was never set."""
    row = history.execute("SELECT value FROM marks WHERE name = ?", (name,)).fetchone()
    return unpack(row[0]) if row else None


def write_mark(history: History, name: str, value: object) -> None:
    history.execute("INSERT OR REPLACE INTO marks VALUES (?, ?)", (name, pack(value)))
