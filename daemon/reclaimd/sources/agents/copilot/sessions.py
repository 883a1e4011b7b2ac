"""Lists each Copilot CLI session: a directory, or one file in older releases, and its rows in the index."""

import os
import re
import sqlite3
from collections.abc import Iterator

from reclaimd.host.reader import Reader
from reclaimd.model import Item, Lock
from reclaimd.sources.agents.copilot.index import DATABASE_NAME, indexed_rows
from reclaimd.sources.agents.copilot.records import EVENTS, SESSION_ID, WORKSPACE
from reclaimd.sources.base import UUID, Findings, Lister, present, unreadable
from reclaimd.sources.kit.databases import free_space_item, reading
from reclaimd.sources.session import Session, file, tree

HARNESS = "copilot"
_FLAT = re.compile(rf"({UUID})\.jsonl")
_OLDEST = re.compile(rf"session_({UUID})_\d+\.json")


def find_sessions(home: str, reader: Reader, lister: Lister) -> Findings:
    records = list(_records(home, lister))
    keys = dict.fromkeys(key for key, _record in records)
    index, rows, items, vetoes = f"{home}/{DATABASE_NAME}", {}, list[Item](), []
    try:
        if os.path.lexists(index):
            with reading(home, index, reader) as database:
                rows = indexed_rows(database, keys)
                items += free_space_item(HARNESS, database)
    except sqlite3.Error as error:
        vetoes.append(unreadable(index, error))
    sessions = [record._replace(key=("session", home, key)) for key, record in records]
    for key in keys:
        lock = Lock(home, f"{home}/session-state/.session-operation-locks/{key}.lock")
        own = present(rows.get(key))
        sessions.append(Session(("session", home, key), id=key, rows=own, locks=(lock,), vetoes=tuple(vetoes)))
    return Findings(sessions=sessions, items=items)


def _records(home: str, lister: Lister) -> Iterator[tuple[str, Session]]:
    """Yield each record with its session's id, the oldest layout first."""
    oldest, state = f"{home}/history-session-state", f"{home}/session-state"
    for match in filter(None, map(_OLDEST.fullmatch, lister.names(home, oldest))):
        yield match[1], Session(records=file(f"{oldest}/{match[0]}"))
    names = [name for name in lister.names(home, state) if not name.startswith(".")]
    for match in filter(None, map(_FLAT.fullmatch, names)):
        yield match[1], Session(records=file(f"{state}/{match[0]}"))
    for name, path in ((name, f"{state}/{name}") for name in names):
        if SESSION_ID.fullmatch(name) or os.path.isdir(path):
            yield name, Session(records=tree(path), read_inside=file(f"{path}/{EVENTS}") + file(f"{path}/{WORKSPACE}"))
