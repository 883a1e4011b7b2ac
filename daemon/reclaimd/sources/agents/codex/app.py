"""What Codex's desktop app keeps beside the store that it shares with the command line."""

import re
import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from reclaimd.host.presence import is_absent
from reclaimd.host.reader import Reader
from reclaimd.model import Verdict
from reclaimd.sources.base import UUID, listed, read_pins, unreadable
from reclaimd.sources.kit.databases import reading

_SIDEBAR_TABLE = "local_thread_catalog"
_THREAD_ID = re.compile(UUID)
_IN_SIDEBAR = listed("it is in the Codex app's sidebar, which would still list it; delete it there")


class Keeps(NamedTuple):
    """The threads that one home pins or lists."""

    pinned: frozenset[str]
    sidebar: frozenset[str]
    doubts: tuple[Verdict, ...]  # Why there may be more.

    def sidebar_vetoes(self, thread: str) -> tuple[Verdict, ...]:
        return (_IN_SIDEBAR,) if thread in self.sidebar else ()

    def with_index(self, pinned: Iterable[str], doubts: Iterable[Verdict]) -> "Keeps":
        """Add what Codex's own databases say."""
        every = tuple(each._replace(listed=True) for each in (*self.doubts, *doubts))
        return self._replace(pinned=self.pinned.union(pinned), doubts=every)


def read_app(home: str, reader: Reader) -> Keeps:
    state, catalog = f"{home}/.codex-global-state.json", f"{home}/sqlite/codex-dev.db"
    pinned = sidebar = frozenset[str]()
    doubts = []
    try:
        pinned = _thread_ids(read_pins(state, "pinned-thread-ids"))
    except (OSError, ValueError) as error:
        doubts.append(unreadable(f"{state}, which lists pinned threads", error))
    try:
        sidebar = sidebar if is_absent(catalog) else _read_sidebar(home, catalog, reader)
    except (OSError, sqlite3.Error) as error:
        doubts.append(unreadable(f"{catalog}, which lists the threads in the app's sidebar", error))
    return Keeps(pinned, sidebar, tuple(doubts))


def _read_sidebar(home: str, path: str, reader: Reader) -> frozenset[str]:
    with reading(home, path, reader) as database:
        if database.has(_SIDEBAR_TABLE) and not database.has(_SIDEBAR_TABLE, "thread_id"):
            raise sqlite3.DatabaseError("it has an unknown shape")
        return _thread_ids(str(row["thread_id"]) for row in database.select(_SIDEBAR_TABLE, "thread_id"))


def _thread_ids(entries: Iterable[str]) -> frozenset[str]:
    """Take the id out of each entry, which may have its host in front, as in "local:<id>"."""
    return frozenset(_THREAD_ID.findall(" ".join(entries).lower()))
