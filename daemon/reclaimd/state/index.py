"""The item index: the last scan's items, and what they were built from, in SQLite.

It is a cache. A file that is damaged, or from another release, is dropped, and that costs one full scan.
"""

import hashlib
import marshal
import sqlite3
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from reclaimd.host.cache import Cache, Entry, Found
from reclaimd.host.database import connect
from reclaimd.host.own_code import stamp_code
from reclaimd.model import FLOOR_SECONDS
from reclaimd.state.codec import decode_item, decode_target, encode_item, encode_target
from reclaimd.state.directory import State
from reclaimd.state.files import discard
from reclaimd.state.reserve import can_spare, is_lack_of_room
from reclaimd.units import DAY

FULL_WALK_SECONDS = DAY
_BYTES_PER_ITEM = 2000
_LAYOUT = "PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL;"  # Large pages, since a scan reads them all.
_SCHEMA = """
    CREATE TABLE walks (harness TEXT PRIMARY KEY, conditions TEXT NOT NULL, at REAL NOT NULL);
    CREATE TABLE entries (key INTEGER UNIQUE, harness TEXT NOT NULL, checksum INTEGER, body BLOB);
    CREATE INDEX entries_by_harness ON entries (harness);
    CREATE TABLE items (
        harness TEXT, id TEXT, session TEXT, family TEXT, PRIMARY KEY (harness, id)
    ) WITHOUT ROWID;
"""
# Other code may read other facts, or store them in another order. marshal's format and hash() belong to one Python.
_VERSION = stamp_code()


class Indexed(NamedTuple):
    """An item's row, which says where to look for it."""

    harness: str
    id: str
    session: str | None
    family: str | None  # The session that it belongs to, if it can be judged without any other.


class _Walk(NamedTuple):
    conditions: str
    at: float  # When every file of the harness was last looked at.


class ItemIndex:
    """The index as one scan uses it: read while the sources look, and saved when the scan is recorded."""

    def __init__(self, state: State, now: float) -> None:
        self._state, self._now = state, now
        self._connection: sqlite3.Connection | None = None
        self._walks: dict[str, _Walk] = {}
        self._distrusted: set[str] = set()
        self.caches: dict[str, Cache] = {}

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Let the caches load entries while the block runs."""
        with ExitStack() as stack:
            with suppress(OSError, sqlite3.Error):
                self._connection = stack.enter_context(_snapshot(self._state))
            try:
                yield
            finally:
                self._connection = None

    def cache_for(self, harness: str, conditions: str) -> Cache:
        """Return a harness's cache. It is empty if `conditions`, such as its roots and mounts, have changed."""
        row = self._ask("SELECT conditions, at FROM walks WHERE harness = ?", harness)
        known = bool(row) and row[0] == conditions
        is_fresh = known and isinstance(row[1], float) and 0 <= self._now - row[1] < FULL_WALK_SECONDS
        self._walks[harness] = _Walk(conditions, row[1] if is_fresh else self._now)
        load = partial(self._load, harness, trust_stamps=is_fresh) if known else lambda _key: None
        cache = self.caches[harness] = Cache(load=load, idle_before=self._now - FLOOR_SECONDS)
        return cache

    def forget(self, paths: Collection[str]) -> bool:
        """Stop trusting the entries that contain any of these paths. Return whether this scan has reused one."""

        def holding(entries: Iterable[tuple[str, Found]]) -> list[str]:
            return [key for key, found in entries if any(target.path in paths for target in found.all_targets())]

        before = len(self._distrusted)
        for cache in self.caches.values() if paths else ():
            self._distrusted.update(holding(cache.reused.items()))
            for key in holding((key, entry.found) for key, entry in cache.built.items()):
                del cache.built[key]
        return len(self._distrusted) > before

    def save(self, rows: Mapping[str, Collection[Indexed]]) -> None:
        """Replace what is stored of the harnesses that were scanned. It never fails, and never fills the disk."""
        with suppress(OSError):
            built = sum(len(entry.found.items) + 1 for cache in self.caches.values() for entry in cache.built.values())
            if can_spare(self._state.directory, built * _BYTES_PER_ITEM):
                self._save(rows)

    def _save(self, rows: Mapping[str, Collection[Indexed]]) -> None:
        try:
            with closing(_open_for_writing(self._state)) as connection, connection:
                connection.execute("BEGIN IMMEDIATE")
                for harness, cache in self.caches.items():
                    connection.execute(
                        "INSERT OR REPLACE INTO walks VALUES (?, ?, ?)", (harness, *self._walks[harness])
                    )
                    _save_entries(connection, harness, cache)
                    _save_rows(connection, harness, rows.get(harness, ()))
        except (sqlite3.Error, ValueError) as error:
            if not _is_busy(error) and not is_lack_of_room(error):
                _drop(self._state)

    def _load(self, harness: str, key: str, *, trust_stamps: bool) -> Entry | None:
        number = _number(harness, key)
        row = self._ask("SELECT checksum, body FROM entries WHERE key = ?", number)
        if not row or key in self._distrusted or not isinstance(row[1], bytes) or row[0] != _checksum(number, row[1]):
            return None
        inputs, stamped, stamps, remembered, items, targets, facts = marshal.loads(row[1])
        if stamped and not trust_stamps:
            return None
        return Entry(
            inputs,
            stamped,
            stamps,
            remembered,
            Found(list(map(decode_item, items)), list(map(decode_target, targets)), facts),
        )

    def _ask(self, sql: str, value: object) -> Any:
        try:
            return self._connection and self._connection.execute(sql, (value,)).fetchone()
        except (sqlite3.Error, ValueError):
            return None


def find_rows(state: State, prefix: str) -> list[Indexed]:
    """Return the rows whose id or session starts with `prefix`. There are none if the index cannot be read."""
    sql = "SELECT * FROM items WHERE substr(id, 1, length(?1)) = lower(?1) OR substr(session, 1, length(?1)) = ?1"
    with suppress(OSError, sqlite3.Error, ValueError), _snapshot(state) as connection:
        return [Indexed(*row) for row in connection.execute(sql, (prefix,))]
    return []


def _number(harness: str, key: str) -> int:
    digest = hashlib.blake2b(f"{harness}\0{key}".encode(errors="surrogatepass"), digest_size=7).digest()
    return int.from_bytes(digest)


def _checksum(number: int, body: bytes) -> int:
    """Compute an entry's checksum. The key is included, so that a body cannot pass for another's."""
    return zlib.crc32(body) ^ number


def _save_entries(connection: sqlite3.Connection, harness: str, cache: Cache) -> None:
    def encoded(number: int, entry: Entry) -> tuple[int, str, int, bytes]:
        items, targets, facts = entry.found
        plain: Any = (*entry[:-1], list(map(encode_item, items)), list(map(encode_target, targets)), facts)
        body = marshal.dumps(plain)
        return number, harness, _checksum(number, body), body

    stored = {key for (key,) in connection.execute("SELECT key FROM entries WHERE harness = ?", (harness,))}
    stale = stored.difference(_number(harness, key) for key in cache.reused)
    connection.executemany("DELETE FROM entries WHERE key = ?", zip(stale))
    # In the order in which the next scan will ask for them, so that it reads each page once.
    rows = (encoded(_number(harness, key), entry) for key, entry in cache.built.items())
    connection.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)


def _save_rows(connection: sqlite3.Connection, harness: str, rows: Collection[Indexed]) -> None:
    """Insert the new ids and delete the lost ones. An id always stands for the same session, so no row is updated."""
    stored = {key for (key,) in connection.execute("SELECT id FROM items WHERE harness = ?", (harness,))}
    lost = stored.difference([row.id for row in rows])
    connection.executemany("DELETE FROM items WHERE harness = ? AND id = ?", ((harness, key) for key in lost))
    new = (row for row in rows if row.id not in stored)
    connection.executemany("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?)", new)


@contextmanager
def _snapshot(state: State) -> Iterator[sqlite3.Connection]:
    with closing(connect(state.index_file)) as connection:
        connection.text_factory = str
        connection.execute("BEGIN")
        if connection.execute("PRAGMA user_version").fetchone()[0] != _VERSION:
            raise sqlite3.DatabaseError("it is from another release")
        yield connection


def _open_for_writing(state: State) -> sqlite3.Connection:
    try:
        with _snapshot(state):
            pass
    except sqlite3.Error as error:
        if _is_busy(error):
            raise
        _drop(state)
        with closing(sqlite3.connect(state.index_file)) as new:
            new.executescript(f"{_LAYOUT} BEGIN; {_SCHEMA} PRAGMA user_version = {_VERSION}; COMMIT")
    connection = connect(state.index_file, "rw")
    connection.text_factory = str
    connection.execute("PRAGMA synchronous = OFF")  # A power cut can only damage a cache.
    return connection


def _is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY


def _drop(state: State) -> None:
    for suffix in ("", "-journal"):
        discard(state.index_file + suffix)
