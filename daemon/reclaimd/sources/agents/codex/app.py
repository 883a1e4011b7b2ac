"""What Codex's desktop app keeps beside the store that it shares with the command line."""

import os
import re
import sqlite3
import tomllib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from reclaimd.host.mounts import resolve
from reclaimd.host.presence import is_absent, names_in
from reclaimd.host.reader import Reader
from reclaimd.host.records import open_regular, text_at
from reclaimd.model import Verdict
from reclaimd.sources.agents.codex.index import Index
from reclaimd.sources.base import UUID, doubt, listed, read_pins, unreadable
from reclaimd.sources.kit.databases import reading

_SIDEBAR_TABLE = "local_thread_catalog"
_THREAD_ID = re.compile(UUID)
_IN_SIDEBAR = listed("it is in the Codex app's sidebar, which would still list it; delete it there")
_AUTOMATED = listed("an automation in the Codex app continues it")


class Keeps(NamedTuple):
    """The threads that one home pins, lists or will continue."""

    pinned: frozenset[str]
    listed: Mapping[str, Verdict]
    doubts: tuple[Verdict, ...]  # Why there may be more.

    def vetoes(self, thread: str) -> tuple[Verdict, ...]:
        return (self.listed[thread],) if thread in self.listed else ()


def read_keeps(home: str, index: Index, reader: Reader) -> Keeps:
    """Add what the app keeps to what Codex's own databases say."""
    state, catalog = f"{home}/.codex-global-state.json", f"{home}/sqlite/codex-dev.db"
    pinned, vetoes, doubts = frozenset(index.pinned), dict(index.needed), []
    if not index.exists and os.path.lexists(f"{home}/installation_id"):  # A release that has databases ran here.
        doubts.append(doubt(f"cannot find the database with the pins of {home}; set sqlite_home in its config.toml"))
    try:
        pinned |= _thread_ids(read_pins(state, "pinned-thread-ids"))
    except (OSError, ValueError) as error:
        doubts.append(unreadable(f"{state}, which lists pinned threads", error))
    try:
        vetoes |= dict.fromkeys(() if is_absent(catalog) else _read_sidebar(home, catalog, reader), _IN_SIDEBAR)
    except (OSError, sqlite3.Error) as error:
        doubts.append(unreadable(f"{catalog}, which lists the threads in the app's sidebar", error))
    path = folder = f"{home}/automations"
    try:
        for path in (f"{folder}/{name}/automation.toml" for name in names_in(folder)):
            vetoes |= dict.fromkeys(_thread_ids([read_setting(path, "target_thread_id") or ""]), _AUTOMATED)
    except (OSError, ValueError) as error:
        doubts.append(unreadable(f"{path}, which may continue a thread", error))
    return Keeps(pinned, vetoes, tuple(each._replace(listed=True) for each in (*doubts, *index.vetoes)))


def read_setting(path: str, key: str) -> str | None:
    """Read a text from a TOML file, which may be a link or not exist. Raises OSError or ValueError."""
    if is_absent(path):
        return None
    with open_regular(resolve(path)) as stream:
        return text_at(tomllib.loads(stream.read().decode("utf-8-sig")), key)


def _read_sidebar(home: str, path: str, reader: Reader) -> frozenset[str]:
    with reading(home, path, reader) as database:
        if database.has(_SIDEBAR_TABLE) and not database.has(_SIDEBAR_TABLE, "thread_id"):
            raise sqlite3.DatabaseError("it has an unknown shape")
        return _thread_ids(str(row["thread_id"]) for row in database.select(_SIDEBAR_TABLE, "thread_id"))


def _thread_ids(entries: Iterable[str]) -> frozenset[str]:
    """Take the id out of each entry, which may have its host in front, as in "local:<id>"."""
    return frozenset(_THREAD_ID.findall(" ".join(entries).lower()))
