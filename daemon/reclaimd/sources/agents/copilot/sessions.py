"""Gathers each Copilot CLI session: a directory, or one file in older releases, and its rows in the index."""

import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator

from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Item, Lock, Shape, Target, Verdict, item_id, newest
from reclaimd.sources.agents.copilot.index import DATABASE_NAME, indexed_rows
from reclaimd.sources.agents.copilot.records import Facts, read_events, read_folder, read_oldest
from reclaimd.sources.base import UUID, Lister, doubt, other_directories, present, unreadable
from reclaimd.sources.kit.databases import free_space_item, reading
from reclaimd.text import one_line

HARNESS = "copilot"
_SESSION = re.compile(UUID)
_FLAT = re.compile(rf"({UUID})\.jsonl")
_OLDEST = re.compile(rf"session_({UUID})_\d+\.json")

Records = list[tuple[Target, Callable[[str], Facts]]]


def find_sessions(home: str, reader: Reader, lister: Lister) -> Iterator[Item]:
    sessions = _records(home, reader, lister)
    index, rows, vetoes = f"{home}/{DATABASE_NAME}", {}, []
    try:
        if os.path.lexists(index):
            with reading(home, index, reader) as database:
                rows = indexed_rows(database, sessions)
                yield from free_space_item(HARNESS, database)
    except sqlite3.Error as error:
        vetoes.append(unreadable(index, error))
    for session, records in sessions.items():
        facts, problems = _read(session, records, reader)
        files = [target for target, _read_facts in records]
        unnamed = "Lost session" if not facts else "Session" if "prompt" in facts else "Empty session"
        yield Item(
            id=item_id(HARNESS, "session", home, session),
            harness=HARNESS,
            kind=Kind.TRANSCRIPT,
            title=one_line(facts.get("name") or facts.get("prompt") or f"{unnamed} {session}"),
            targets=(*present(rows.get(session)), *files),
            last_activity=newest(files, facts.get("last_event")),
            session=session,
            project=facts.get("project"),
            directories=other_directories(facts.get("project"), facts.get("git_root")),
            remote=facts.get("remote"),
            prompt=facts.get("prompt"),
            note=_documents_note(files[-1]),
            orphan=not facts and not problems,
            vetoes=(*problems, *vetoes),
            named=facts.get("named", False),
            locks=(Lock(home, f"{home}/session-state/.session-operation-locks/{session}.lock"),),
        )


def _records(home: str, reader: Reader, lister: Lister) -> dict[str, Records]:
    """List each session's files with the function that reads them, the oldest layout first."""
    found: defaultdict[str, Records] = defaultdict(list)
    oldest, state = f"{home}/history-session-state", f"{home}/session-state"
    for match in filter(None, map(_OLDEST.fullmatch, lister.names(home, oldest))):
        found[match[1]] += ((each, read_oldest) for each in present(reader.file(home, f"{oldest}/{match[0]}")))
    names = [name for name in lister.names(home, state) if not name.startswith(".")]
    for match in filter(None, map(_FLAT.fullmatch, names)):
        found[match[1]] += ((each, read_events) for each in present(reader.file(home, f"{state}/{match[0]}")))
    for name in names:
        if _SESSION.fullmatch(name) or os.path.isdir(f"{state}/{name}"):
            found[name] += ((each, read_folder) for each in present(reader.tree(home, f"{state}/{name}")))
    return {session: records for session, records in found.items() if records}


def _read(session: str, records: Records, reader: Reader) -> tuple[Facts, list[Verdict]]:
    facts, problems = Facts(), []
    for target, read in records:
        try:
            if not target.problem:
                facts |= reader.remember(target, read)
        except (OSError, ValueError) as error:
            problems.append(unreadable(target.path, error))
    if not facts and not problems and not _SESSION.fullmatch(session):
        problems.append(doubt("it has neither a session's name nor a session's files"))
    return facts, problems


def _documents_note(folder: Target) -> str | None:
    """Name the documents that the agent wrote for the user in a session. Nothing copies them into the project."""
    if folder.shape is not Shape.TREE or folder.problem:
        return None
    held = ["plan.md"] if os.path.lexists(f"{folder.path}/plan.md") else []
    held += [f"{name}/" for name in ("files", "research") if _has_entries(f"{folder.path}/{name}")]
    return f"holds what may be the only copy: {', '.join(held)}" if held else None


def _has_entries(directory: str) -> bool:
    try:
        return bool(os.listdir(directory))
    except OSError:
        return False
