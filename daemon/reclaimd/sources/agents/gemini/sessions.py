"""Gathers each Gemini CLI session's files by its full id. A file's name holds only the first eight characters."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Item, Target, Verdict, item_id, newest
from reclaimd.sources.agents.gemini.transcript import Transcript, read_transcript
from reclaimd.sources.base import UUID, Lister, doubt, loose, present, unreadable
from reclaimd.text import one_line

HARNESS = "gemini"
# Any other name beside `chats` may be the project's own, as `memory` is.
_SESSION_FOLDER = re.compile(UUID)
_TRANSCRIPT = re.compile(r"session-\d{4}-.*?(.{8})\.jsonl?")
_SUBAGENT = re.compile(r"([\w-]+)\.jsonl?")
_OUTPUTS = re.compile(r"session-([\w-]+)")
_ACTIVITY_LOG = re.compile(r"session-([\w-]+)\.jsonl")


@dataclass(slots=True)
class _Files:
    """What has been found so far under one id."""

    records: list[Target] = field(default_factory=list)
    read: list[Transcript] = field(default_factory=list)
    sides: list[Target] = field(default_factory=list)
    vetoes: list[Verdict] = field(default_factory=list)
    project: str | None = None
    parent: str | None = None
    has_plans: bool = False


class _Store:
    def __init__(self, reader: Reader, lister: Lister) -> None:
        self.reader, self.lister = reader, lister
        self.sessions: defaultdict[str, _Files] = defaultdict(_Files)
        self.others: list[Item] = []
        self.unread: dict[str, str] = {}  # By the start of an id: a transcript that does not say whose it is.

    def files(self, session: str, project: str | None) -> _Files:
        files = self.sessions[session]
        files.project = files.project or project
        return files

    def read(self, record: Target) -> Transcript | Verdict:
        if record.problem:
            return doubt(record.problem)._replace(failed_read=True)
        try:
            return self.reader.remember(record, read_transcript)
        except (OSError, ValueError) as error:
            return unreadable(record.path, error)


def find_sessions(
    folders: Mapping[str, str], projects: Mapping[str, str], reader: Reader, lister: Lister
) -> list[tuple[Item, float | None]]:
    """Return each item with its transcript's own time of last update. `folders` gives each project folder's root."""
    store = _Store(reader, lister)
    for folder, root in folders.items():
        _read_chats(store, root, folder, projects.get(folder))
    hidden = next((item.path for item in lister.failures), None)
    for folder, root in folders.items():
        _read_side_files(store, root, folder, projects.get(folder))
    for session, files in store.sessions.items():
        if copy := store.unread.get(session[:8]):
            files.vetoes.append(doubt(f"{copy} may be its transcript, and cannot be read"))
        elif hidden and not files.records:
            files.vetoes.append(doubt(f"its session may be in {hidden}, which cannot be read"))
    found = [_session(store, key, files) for key, files in store.sessions.items() if files.records or files.sides]
    return [*found, *((item, None) for item in store.others)]


def _read_chats(store: _Store, root: str, folder: str, project: str | None) -> None:
    for name in store.lister.names(root, f"{folder}/chats"):
        path = f"{folder}/chats/{name}"
        if (match := _TRANSCRIPT.fullmatch(name)) and (record := store.reader.file(root, path)):
            facts = store.read(record)
            if isinstance(facts, Verdict):
                store.unread[match[1]] = path
                store.others.append(_unread_item(record, project, facts))
                continue
            files = store.files(facts["session"], project or facts["project"])
            files.records.append(record)
            files.read.append(facts)
        elif _SESSION_FOLDER.fullmatch(name):
            _read_subagents(store, root, path, name, project)


def _read_subagents(store: _Store, root: str, nest: str, parent: str, project: str | None) -> None:
    """Read one session's subagents. Only their directory names their parent."""
    owner = store.files(parent, project)
    owner.sides += present(store.reader.empty_directory(root, nest))
    try:
        names = store.reader.names(root, nest)
    except OSError as error:
        owner.vetoes.append(unreadable(nest, error))
        return
    for match in filter(None, map(_SUBAGENT.fullmatch, names)):
        for record in present(store.reader.file(root, f"{nest}/{match[0]}")):
            files, facts = store.files(match[1], project), store.read(record)
            if files.records and files.parent != parent:
                files.vetoes.append(doubt(f"its id is also that of {files.records[0].path}"))
            files.parent = parent
            files.records.append(record)
            if isinstance(facts, Verdict):
                files.vetoes.append(facts)
            else:
                files.read.append(facts)


def _read_side_files(store: _Store, root: str, folder: str, project: str | None) -> None:
    reader, names = store.reader, store.lister.names
    for name in filter(_SESSION_FOLDER.fullmatch, names(root, folder)):
        files = store.files(name, project)
        files.sides += present(reader.tree(root, f"{folder}/{name}"))
        files.has_plans |= bool(names(root, f"{folder}/{name}/plans"))
    for match in filter(None, map(_OUTPUTS.fullmatch, names(root, f"{folder}/tool-outputs"))):
        store.files(match[1], project).sides += present(reader.tree(root, f"{folder}/tool-outputs/{match[0]}"))
    for match in filter(None, map(_ACTIVITY_LOG.fullmatch, names(root, f"{folder}/logs", Kind.LOG))):
        for log in present(reader.file(root, f"{folder}/logs/{match[0]}")):
            store.others.append(loose(HARNESS, Kind.LOG, log, "activity log", session=match[1], project=project))


def _unread_item(record: Target, project: str | None, veto: Verdict) -> Item:
    return Item(
        id=item_id(HARNESS, "unread", record.path),
        harness=HARNESS,
        kind=Kind.TRANSCRIPT,
        title=os.path.basename(record.path),
        targets=(record,),
        last_activity=record.mtime,
        project=project,
        vetoes=(veto,),
    )


def _session(store: _Store, session: str, files: _Files) -> tuple[Item, float | None]:
    # Older copies go first: one left behind would bring the session back with older content.
    records = sorted(files.records, key=lambda record: (record.path.endswith(".jsonl"), record.mtime))
    targets = (*files.sides, *records)
    read = sorted(files.read, key=lambda facts: -(facts["updated"] or 0))
    updated = read[0]["updated"] if read else None
    prompt = next(filter(None, (facts["prompt"] for facts in read)), None)
    # An id that has any main transcript is a main session, whatever else was recorded under it.
    is_subagent = files.parent is not None or (bool(read) and all(facts["is_subagent"] for facts in read))
    # A subagent's summary is its answer.
    summary = None if is_subagent else next(filter(None, (facts["summary"] for facts in read)), None)
    item = Item(
        id=item_id(HARNESS, "session", session),
        harness=HARNESS,
        kind=Kind.SUBAGENT if is_subagent else Kind.TRANSCRIPT,
        title=one_line(summary or prompt or f"{'Session' if records else 'Lost session'} {session}"),
        targets=targets,
        last_activity=newest(targets, updated) or os.lstat(targets[-1].path).st_mtime,
        session=session,
        parent=files.parent,
        project=files.project,
        prompt=prompt,
        note="holds a plan that may be the only copy" if files.has_plans else None,
        orphan=not store.sessions[files.parent or session].records,
        owner=files.parent and item_id(HARNESS, "session", files.parent),
        vetoes=tuple(files.vetoes),
    )
    return item, updated
