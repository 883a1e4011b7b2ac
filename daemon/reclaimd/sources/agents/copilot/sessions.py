"""Lists each Copilot CLI session: a directory, or one file in older releases, and its rows in the index."""

import json
import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Sequence

from reclaimd.host.reader import Reader
from reclaimd.model import Item, Lock, Root, Statement, Target, Verdict
from reclaimd.sources.agents.copilot.records import EVENTS, OF_EDITOR, SESSION_ID, WORKSPACE
from reclaimd.sources.base import UUID, Findings, Lister, listed, paths_of, present, unreadable
from reclaimd.sources.kit.databases import Database, free_space_item, reading
from reclaimd.sources.kit.rows import SessionRows, Table
from reclaimd.sources.session import Form, Part, Session, file, tree

HARNESS = "copilot"
_FLAT = re.compile(rf"({UUID})\.jsonl")
_OLDEST = re.compile(rf"session_({UUID})_\d+\.json")

# The search index repeats every prompt and answer, and would go on showing a deleted session.
_DATABASE_NAME = "session-store.db"
_TABLES = (
    Table("turns"),
    Table("checkpoints"),
    Table("session_files"),
    Table("session_refs"),
    Table("forge_trajectory_events"),
    Table("assistant_usage_events"),
    Table("sessions", key="id", is_record=True),
)
_OF_NO_SESSION = ("schema_version", "dynamic_context_items", "forge_skill_proposals")
_SEARCH = "search_index"
_SEARCH_TABLES = (_SEARCH, *(f"{_SEARCH}_{part}" for part in ("data", "idx", "content", "docsize", "config")))
_FORGET = f"DELETE FROM {_SEARCH} WHERE rowid IN (SELECT value FROM json_each(?)) AND session_id = ?"

# The desktop app lists the command line's sessions too, and the user can pin them there.
_APP_DATABASE_NAME = "data.db"
_IN_SIDEBAR = listed("it is in the Copilot app's sidebar, which would still list it; delete it there")


def find_sessions(home: str, reader: Reader, lister: Lister, sidebars: set[object], *, reads: str) -> Findings:
    records, vetoes = _records(home, lister), sorted(each for each in sidebars if isinstance(each, Verdict))
    index, rows, items = f"{home}/{_DATABASE_NAME}", {}, list[Item]()
    try:
        if os.path.lexists(index):
            with reading(home, index, reader) as database:
                rows = _indexed_rows(database, records)
                items += free_space_item(HARNESS, database)
    except sqlite3.Error as error:
        vetoes.append(unreadable(index, error))
    sessions = [
        Session(
            key=("session", home, key),
            id=key,
            records=parts,
            read_inside=tuple(
                (Form.FILE, f"{home}/session-state/{key}/{name}") for name in (EVENTS, WORKSPACE, OF_EDITOR)
            ),
            rows=present(rows.get(key)),
            locks=(Lock(home, f"{home}/session-state/.session-operation-locks/{key}.lock"),),
            reads=reads,
            vetoes=(*vetoes, _IN_SIDEBAR) if key in sidebars else tuple(vetoes),
        )
        for key, parts in records.items()
    ]
    return Findings(sessions=sessions, items=items)


def read_sidebars(roots: Sequence[Root], reader: Reader) -> set[object]:
    """Return the sessions in any home's sidebar, since homes can share them, and a veto for each unreadable one."""
    found = set[object]()
    for home in paths_of(roots, "home"):
        try:
            if os.path.lexists(app := f"{home}/{_APP_DATABASE_NAME}"):
                with reading(home, app, reader) as database:
                    found.update(row["id"] for row in database.select("sessions", "id"))
        except sqlite3.Error as error:
            found.add(unreadable(f"{app}, which lists the sessions in the app's sidebar", error))
    return found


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


def _indexed_rows(database: Database, sessions: Collection[str]) -> dict[str, Target]:
    """Return the rows of each session that has any. Raises sqlite3.Error."""
    if not database.shape:
        return {}
    if not database.has("sessions", "id"):
        raise sqlite3.DatabaseError("it has an unknown shape")
    searchable = database.has(_SEARCH, "session_id")
    rows = SessionRows(database, _TABLES, unrelated=(*_OF_NO_SESSION, *(_SEARCH_TABLES if searchable else ())))
    # The search table has no index by session, so it is read once for all of them and not by each deletion.
    by_session = f"SELECT session_id, json_group_array(rowid) FROM {_SEARCH} GROUP BY 1"
    searched = dict(database.connection.execute(by_session)) if searchable else {}
    targets = {}
    for session in rows.named_in("sessions").intersection(sessions):
        target, _nothing = rows.measure(session, lambda: None)
        if target.rows and (rowids := searched.get(session)):
            deletion = target.rows._replace(deletes=(Statement(_FORGET, (rowids, session)), *target.rows.deletes))
            target = target._replace(rows=deletion, entries=target.entries + len(json.loads(rowids)))
        targets[session] = target
    return targets
