"""What every table of the history shares: transactions, packed values, and named marks."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

History = sqlite3.Connection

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


def _as_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), check_circular=False).encode()


def unpack(packed: bytes) -> Any:
    try:
        return json.loads(zlib.decompress(packed))
    except (zlib.error, TypeError) as error:
        raise BadBlob(error) from None


def unpack_head(packed: bytes, key: str) -> Any:
    """Unpack an object whose last key is a long list, and leave that list empty. Its rows are not decompressed."""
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
