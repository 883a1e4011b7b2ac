"""Lists each Copilot CLI session: a directory, or one file in older releases, and its rows in the index."""

import os
import re
import sqlite3
from collections import defaultdict

from reclaimd.host.reader import Reader
from reclaimd.model import Item, Lock
from reclaimd.sources.agents.copilot.index import DATABASE_NAME, indexed_rows
from reclaimd.sources.agents.copilot.records import EVENTS, SESSION_ID, WORKSPACE
from reclaimd.sources.base import UUID, Findings, Lister, present, unreadable
from reclaimd.sources.kit.databases import free_space_item, reading
from reclaimd.sources.session import Form, Part, Session, file, tree

HARNESS = "copilot"
_FLAT = re.compile(rf"({UUID})\.jsonl")
_OLDEST = re.compile(rf"session_({UUID})_\d+\.json")


def find_sessions(home: str, reader: Reader, lister: Lister, *, reads: str) -> Findings:
    records = _records(home, lister)
    index, rows, items, vetoes = f"{home}/{DATABASE_NAME}", {}, list[Item](), []
    try:
        if os.path.lexists(index):
            with reading(home, index, reader) as database:
                rows = indexed_rows(database, records)
                items += free_space_item(HARNESS, database)
    except sqlite3.Error as error:
        vetoes.append(unreadable(index, error))
    sessions = [
        Session(
            key=("session", home, key),
            id=key,
            records=parts,
            read_inside=tuple((Form.FILE, f"{home}/session-state/{key}/{name}") for name in (EVENTS, WORKSPACE)),
            rows=present(rows.get(key)),
            locks=(Lock(home, f"{home}/session-state/.session-operation-locks/{key}.lock"),),
            reads=reads,
            vetoes=tuple(vetoes),
        )
        for key, parts in records.items()
    ]
    return Findings(sessions=sessions, items=items)


def _records(home: str, lister: Lister) -> dict[str, tuple[Part, ...]]:
    """List each session's records, the oldest layout first."""
    found: defaultdict[str, tuple[Part, ...]] = defaultdict(tuple)
    oldest, state = f"{home}/history-session-state", f"{home}/session-state"
    for match in filter(None, map(_OLDEST.fullmatch, lister.names(home, oldest))):
        found[match[1]] += file(f"{oldest}/{match[0]}")
    names = [name for name in lister.names(home, state) if not name.startswith(".")]
    for match in filter(None, map(_FLAT.fullmatch, names)):
        found[match[1]] += file(f"{state}/{match[0]}")
    for name in names:
        if SESSION_ID.fullmatch(name) or os.path.isdir(f"{state}/{name}"):
            found[name] += tree(f"{state}/{name}")
    return found
