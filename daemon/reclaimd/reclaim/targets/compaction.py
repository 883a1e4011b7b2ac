"""Gives databases' free pages back to the disk. It loses nothing."""

import os
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import NamedTuple

from reclaimd.errors import cause_of
from reclaimd.host.database_space import (
    SMALL_BYTES,
    Method,
    Obstacle,
    Space,
    allocated_bytes,
    choose_method,
    free_page_bytes,
    held_open,
    lack_of_room,
    read_space,
    room_beside,
)
from reclaimd.host.environment import Environment
from reclaimd.host.mounts import read_mounts
from reclaimd.host.walk import open_parent
from reclaimd.model import Item, Target
from reclaimd.reclaim.targets.holes import make_holes, rehearse
from reclaimd.reclaim.targets.rows import Databases, open_database
from reclaimd.scan.totals import without_superseded
from reclaimd.sources import source_named
from reclaimd.state.reserve import is_lack_of_room

# Releasing a page in place can write a few others to the WAL, so a step gets only a share of the room.
_STEP_BYTES, _STEP_SHARE_OF_ROOM = 8 * 10**6, 0.2
# Holes are made after a check that reads the whole file. So each batch is this many times the room gained so far.
_BATCH_GROWTH, _LEAST_BATCH_BYTES = 8, 10**6
_TROUBLE = (OSError, UnicodeError, sqlite3.Error)


class Compaction(NamedTuple):
    freed_bytes: int = 0
    blocked: str | None = None  # Why it did not happen or finish, and what would let it.


UNFINISHED = Compaction(blocked="the work stopped before it was compacted")


class _Blocked(Exception):
    """Ends a compaction. Its argument is an Obstacle."""


class Compactor:
    """Compacts the databases of one apply: after the deletions and, where room is short, between batches of them.

    It keeps the total of each database in `done`.
    """

    def __init__(
        self, items: Collection[Item], databases: Databases, env: Environment, done: dict[str, Compaction]
    ) -> None:
        self._databases, self._env = databases, env
        self.done = done  # This and the rest are by database.
        self._planned_rows, self._planned_files = Counter[str](), Counter[str]()
        for item in without_superseded(items):
            for target in _main_rows(item):
                self._planned_rows[target.path] += target.size_bytes
                self._planned_files[target.path] += sum(each.size_bytes for each in item.targets if not each.rows)
        self._uncompacted: dict[str, Target] = {}  # Those that lost rows since they were last compacted.
        self._sizes: dict[str, int] = {}  # On disk, before the deletions whose gain is not yet in `done`.
        self._batches: dict[str, int] = {}  # For those that get holes between batches: the bytes deleted in this one.
        self._obstacles: dict[str, Obstacle | None] = {}  # For those that are prepared: why no more rows are deleted.

    def prepare(self, item: Item) -> bool:
        """Get the item's databases ready to lose rows. Say whether that took any work, which can last minutes."""
        new = [target for target in _main_rows(item) if target.path not in self._obstacles]
        self._obstacles |= {target.path: self._prepare(target) for target in new}
        return any(target.path in self.done for target in new)

    def obstacle_to(self, item: Item) -> Obstacle | None:
        """Say why a prepared item must stay, if its disk is too full to get the space of its rows back."""
        return next(filter(None, (self._obstacles.get(target.path) for target in _main_rows(item))), None)

    def note_deletion(self, target: Target, freed_bytes: int) -> None:
        """Record that rows were deleted, and left that many bytes free inside the file."""
        self._uncompacted[target.path] = target
        self._planned_rows[target.path] -= min(freed_bytes, self._planned_rows[target.path])
        if target.path in self._batches:
            self._batches[target.path] += freed_bytes

    def make_room(self, needed_bytes: int = 0) -> None:
        """Make holes wherever a batch is complete, or sooner if the next step needs more room than there is."""
        for path, batch in self._batches.items():
            with suppress(OSError):
                room = room_beside(path)
                size = max(room, self.done[path].freed_bytes) * (1 if needed_bytes > room else _BATCH_GROWTH)
                if batch >= max(size, _LEAST_BATCH_BYTES):
                    self._obstacles[path] = self._run(self._uncompacted[path], between_batches=True)

    def compact(self, target: Target, *, asked: bool) -> Obstacle | None:
        """Compact a database, or say why not. `asked` is true for an approved `database` item."""
        obstacle = self._run(target, asked=asked)
        if not (obstacle and obstacle.lacks_room):
            self._uncompacted.pop(target.path, None)
        return obstacle

    def compact_all(self) -> bool:
        """Compact each database that lost rows, and say whether that freed anything. One may make room for another."""
        self._obstacles.clear()
        self._databases.close()
        before = self._freed_bytes()
        for target in list(self._uncompacted.values()):
            self.compact(target, asked=False)
        if has_freed := self._freed_bytes() > before:
            self.compact_all()
        return has_freed

    def _freed_bytes(self) -> int:
        return sum(each.freed_bytes for each in self.done.values())

    def _prepare(self, target: Target) -> Obstacle | None:
        """If VACUUM will have no room, make the first holes now. That shows that they work before any row is lost."""
        path = target.path
        try:
            size = self._sizes.setdefault(path, allocated_bytes(path))
            if not lack_of_room(path, Space(size, 0, hole_bytes=size)):
                return None
            with self._databases.using(target, read_mounts()) as (connection, _unknown_tables):
                space = read_space(connection, path).after_deleting(self._planned_rows[path])
                method = choose_method(connection, path, space, coming_bytes=self._planned_files[path])
            if method is Method.HOLES and held_open(path, self._env.processes()):
                _rehearse(path, space)
                return None  # The preview has warned that the holes must wait until the harness stops.
        except (_Blocked, *_TROUBLE) as error:
            return _obstacle_of(error)
        if method is not Method.HOLES:
            return method if isinstance(method, Obstacle) and method.lacks_room else None
        if (obstacle := self._run(target, between_batches=True)) is None:
            self._batches[path], self._uncompacted[path] = 0, target
        return obstacle

    def _run(self, target: Target, *, asked: bool = False, between_batches: bool = False) -> Obstacle | None:
        """Compact a database, and add what was freed to its total, even if an error ends the work."""
        path, obstacle, before = target.path, None, 0
        self._databases.close()  # Our own connection would keep the compaction out.
        if path in self._batches:
            self._batches[path] = 0
        try:
            if held := held_open(path, self._env.processes()):
                self._empty_log(target)
                raise _Blocked(Obstacle(held))
            # With full auto-vacuum, the deletions themselves have made the file smaller.
            before = self._sizes.get(path) or allocated_bytes(path)
            with self._locked(target) as (connection, fd):
                if between_batches:
                    self._make_holes(connection, fd, path)
                else:
                    self._compact(connection, fd, path, asked=asked)
        except (_Blocked, *_TROUBLE) as error:
            obstacle = _obstacle_of(error)
        freed = self.done.get(path, UNFINISHED).freed_bytes
        with suppress(OSError):
            if before:
                self._sizes[path] = allocated_bytes(path)
                freed += max(0, before - self._sizes[path])
        unfinished = UNFINISHED.blocked if between_batches else None
        self.done[path] = Compaction(freed, obstacle.reason if obstacle else unfinished)
        return obstacle

    def _compact(self, connection: sqlite3.Connection, fd: int, path: str, *, asked: bool) -> None:
        space = read_space(connection, path)
        if space.used_bytes > SMALL_BYTES and not space.free_bytes:
            return
        method = choose_method(connection, path, space, asked=asked)
        if method is Method.HOLES or (isinstance(method, Obstacle) and path in self._batches):
            self._make_holes(connection, fd, path)
            # The holes may have made room to rewrite a small file, which also frees the rest of partly used pages.
            method = choose_method(connection, path, read_space(connection, path))
            if method is not Method.REWRITE or space.used_bytes > SMALL_BYTES:
                return
        if isinstance(method, Obstacle):
            raise _Blocked(method)
        if method is Method.IN_PLACE:
            _release_pages(connection, path)
        else:
            _rewrite(connection, os.path.dirname(path))

    def _make_holes(self, connection: sqlite3.Connection, fd: int, path: str) -> None:
        def refuse_if_open() -> None:
            if held := held_open(path, self._env.processes()):
                raise _Blocked(Obstacle(held))

        space = read_space(connection, path)
        if path not in self._batches:
            _rehearse(path, space.after_deleting(self._planned_rows[path]))
        if space.free_bytes or path not in self._batches:
            make_holes(connection, fd, path, refuse_if_open)

    def _empty_log(self, target: Target) -> None:
        """Give back what the deletions added to the WAL, which stays while the harness has the database open."""
        if target.path in self._uncompacted:
            with suppress(*_TROUBLE), closing(open_database(target, read_mounts())) as connection:
                connection.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _locked(self, target: Target) -> Iterator[tuple[sqlite3.Connection, int]]:
        """Keep every other connection out. Yield ours, and a descriptor of the file that is closed after it."""
        mounts = read_mounts()
        with open_parent(target.root, target.path, mounts) as (parent, name), ExitStack() as stack:
            stack.callback(os.close, fd := os.open(name, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent))
            connection = stack.enter_context(closing(open_database(target, mounts)))
            # This fails while anyone has it open, seen or not.
            connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            connection.executescript("PRAGMA wal_checkpoint(TRUNCATE)")
            yield connection, fd


def _main_rows(item: Item) -> list[Target]:
    """Return the item's rows, unless they only index its files. Those files free space whatever happens to the rows."""
    rows = [each for each in item.targets if each.rows]
    return [] if not rows or source_named(item.harness).conversations.rows_only_index else rows


def _rehearse(path: str, space: Space) -> None:
    """Raise unless holes work beside the database. The reason says how much room VACUUM lacks for this `space`."""
    try:
        rehearse(os.path.dirname(path))
    except OSError as error:
        if is_lack_of_room(error):
            raise
        lack, reason = lack_of_room(path, space), f"holes do not work on its disk ({cause_of(error)})"
        raise _Blocked(Obstacle(f"{reason}, so {lack}" if lack else reason, bool(lack))) from None


def _obstacle_of(error: Exception) -> Obstacle:
    if isinstance(error, _Blocked):
        return Obstacle(*error.args[0])
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
        return Obstacle("another process has it open; stop it to compact")
    if is_lack_of_room(error):
        return Obstacle("its disk is too full to compact it; free 1 MB more there first", lacks_room=True)
    return Obstacle(cause_of(error))


def _release_pages(connection: sqlite3.Connection, path: str) -> None:
    """Release the free pages in steps, so that the WAL stays small on a disk that is nearly full."""
    before, (page_bytes,) = None, connection.execute("PRAGMA page_size").fetchone()
    while (free := free_page_bytes(connection)) and free != before:
        pages = max(1, int(min(_STEP_BYTES, _STEP_SHARE_OF_ROOM * room_beside(path)) / page_bytes))
        connection.executescript(f"PRAGMA incremental_vacuum({pages}); PRAGMA wal_checkpoint(TRUNCATE)")
        before = free


def _rewrite(connection: sqlite3.Connection, directory: str) -> None:
    """Run VACUUM with its copy beside the database, where the room was checked. /tmp is often small, or memory."""
    literal = directory.replace("'", "''")
    connection.executescript(f"PRAGMA temp_store = FILE; PRAGMA temp_store_directory = '{literal}'")
    try:
        connection.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        connection.execute("PRAGMA temp_store_directory = ''")  # It is one setting for the whole process.
