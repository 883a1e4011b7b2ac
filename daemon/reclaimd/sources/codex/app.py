"""What Codex's desktop app keeps beside the store that it shares with the command line."""

import re
import sqlite3
from dataclasses import dataclass

from reclaimd.host.reader import Reader
from reclaimd.model import Verdict
from reclaimd.sources.base import UUID, read_pins, unreadable
from reclaimd.sources.databases import reading

_SIDEBAR_TABLE = "local_thread_catalog"
_THREAD_ID = re.compile(UUID)


@dataclass(frozen=True, slots=True, kw_only=True)
class App:
    pinned: frozenset[str]
    sidebar: frozenset[str] | None  # None if it cannot be read.
    vetoes: tuple[Verdict, ...]

    def note_on(self, thread: str) -> str | None:
        if self.sidebar is None:
            return "the Codex app's sidebar cannot be read, and may keep a dead entry for it"
        if thread in self.sidebar:
            return "the Codex app's sidebar would keep a dead entry for it; delete it in the app instead"
        return None


def read_app(home: str, reader: Reader) -> App:
    path, pins, vetoes = f"{home}/.codex-global-state.json", set(), []
    try:
        pins = read_pins(path, "pinned-thread-ids")
    except (OSError, ValueError) as error:
        vetoes.append(unreadable(f"{path}, which lists pinned threads", error))
    # An entry may have its host in front, as in "local:<id>".
    pinned = frozenset(thread for pin in pins for thread in _THREAD_ID.findall(pin.lower()))
    return App(pinned=pinned, sidebar=_read_sidebar(home, reader), vetoes=tuple(vetoes))


def _read_sidebar(home: str, reader: Reader) -> frozenset[str] | None:
    path = f"{home}/sqlite/codex-dev.db"
    if reader.file(home, path) is None:
        return frozenset()
    try:
        with reading(home, path, reader) as database:
            return frozenset(row["thread_id"] for row in database.select(_SIDEBAR_TABLE, "thread_id"))
    except sqlite3.Error:
        return None
