"""Opens the history and brings its schema up to date."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from reclaimd.errors import HistoryLost, ReclaimdError
from reclaimd.host.database import sync_fully
from reclaimd.state.history.damage import BadBlob, identity, set_aside, shows_damage
from reclaimd.state.history.migrations import STEPS

History = sqlite3.Connection

_BUSY_SECONDS = 30.0
_HEAD_BYTES = 256 * 1024
_SPARE_PAGES = 2048  # 8 MB, which the next plan will take anyway.


@contextmanager
def open_history(path: str) -> Iterator[History]:
    """Open the history. If it proves damaged, now or in the block, set it aside and raise HistoryLost."""
    opened = identity(path)  # First, or it could be that of a new history that has just taken this one's place.
    with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)) as history:
        try:
            _prepare(history, path)
            yield history
        except Exception as error:
            if not shows_damage(error, history):
                raise
            history.close()
            set_aside(path, opened)
            raise HistoryLost from error


def _prepare(history: History, path: str) -> None:
    # The version first: a newer release's schema may look like damage.
    outdated = _version(history, path) < len(STEPS)
    # With a rollback journal, only EXTRA makes a commit outlast a power cut that follows at once.
    history.execute("PRAGMA synchronous = EXTRA")
    sync_fully(history)
    history.execute("PRAGMA foreign_keys = ON")
    if outdated:
        history.execute("PRAGMA auto_vacuum = INCREMENTAL")  # It counts only before the first table is made.
        with transaction(history):
            for step in STEPS[_version(history, path) :]:
                for statement in step:
                    history.execute(statement)
            history.execute(f"PRAGMA user_version = {len(STEPS)}")


def _version(history: History, path: str) -> int:
    version: int = history.execute("PRAGMA user_version").fetchone()[0]
    if version > len(STEPS):
        raise ReclaimdError(
            f"{path} was written by a newer reclaimd (schema {version}; this one knows {len(STEPS)}). "
            "It was left untouched.",
            remedy="Upgrade reclaimd, or move the file away to begin a new history.",
        )
    return version


@contextmanager
def transaction(history: History) -> Iterator[None]:
    history.execute("BEGIN IMMEDIATE")
    with history:
        yield


def shrink(history: History) -> None:
    """Give the disk back the room that closed plans took. Not for use inside a transaction."""
    if (excess := history.execute("PRAGMA freelist_count").fetchone()[0] - _SPARE_PAGES) > 0:
        history.executescript(f"PRAGMA incremental_vacuum({excess})")  # `execute` would stop after one page.


def pack(value: object) -> bytes:
    """Compress a value as ASCII JSON, which can hold names that are not UTF-8 and integers too large for SQLite."""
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


def drop_mark(history: History, name: str) -> None:
    history.execute("DELETE FROM marks WHERE name = ?", (name,))
