"""Gathers each Claude Code session's scattered files into its transcript, subagent and scratchpad items."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.host.records import read_document, text_at
from reclaimd.kinds import Kind
from reclaimd.model import Classification, Item, Root, Target, Verdict, item_id, newest
from reclaimd.sources.base import UUID, Lister, doubt, loose, may_precede, paths_of, present, unreadable, vanished
from reclaimd.sources.checkouts import checkout_vetoes
from reclaimd.sources.claude.retention import Retention, read_retention
from reclaimd.sources.claude.transcript import Transcript, read_transcript
from reclaimd.text import one_line

HARNESS = "claude"
FOLDER_NAME_LIMIT = 200  # A longer project name is cut here, and a hash is added.
_SESSION = re.compile(UUID)
_TRANSCRIPT = re.compile(rf"({UUID})\.jsonl")
_AGENT = re.compile(r"agent-([\w-]+)\.jsonl")
_TODO = re.compile(rf"({UUID})-agent-[\w-]+\.json")
_SIDE_FOLDERS = ("file-history", "tasks", "session-env", "image-cache", "uploads")
_IN_DESKTOP = Verdict(
    Classification.PROTECTED, "it belongs to Claude Desktop, which would go on listing it; delete it there"
)
_UNREAD = Transcript(
    session=None, project=None, prompt=None, title=None, named=False, desktop=False, first_record=None, last_record=None
)


@dataclass(slots=True)
class _Files:
    """What has been found so far under one session's or subagent's id."""

    records: list[Target] = field(default_factory=list)
    sides: list[Target] = field(default_factory=list)
    scratch: list[Target] = field(default_factory=list)
    vetoes: list[Verdict] = field(default_factory=list)
    named: bool = False
    subagents_active: float = 0.0


class _Store:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.lister = Lister(HARNESS, reader)
        self.sessions: defaultdict[str, _Files] = defaultdict(_Files)
        self.agents: defaultdict[tuple[str | None, str], _Files] = defaultdict(_Files)  # By parent and own id.
        # By project folder: the subagents in it whose parent is unknown.
        self.unattributed: defaultdict[str, list[Target]] = defaultdict(list)
        self.in_desktop: set[str | None] = set()
        self.stray_outputs: list[Target] = []

    def read(self, files: _Files) -> Transcript:
        """The first of an id's records speaks for it, but any that cannot be read keeps it."""
        read = []
        for record in (record for record in files.records if not record.problem):
            try:
                read.append(self.reader.remember(record, read_transcript))
            except (OSError, ValueError) as error:
                files.vetoes.append(unreadable(record.path, error))
        if len(read) > 1:
            last = max(each["last_record"] or 0 for each in read)
            named, desktop = any(each["named"] for each in read), any(each.get("desktop") for each in read)
            return {**read[0], "named": named, "desktop": desktop, "last_record": last}
        return read[0] if read else _UNREAD


def find_sessions(roots: Sequence[Root], reader: Reader, env: Environment) -> list[Item]:
    store = _Store(reader)
    configs = paths_of(roots, "config")
    for root in configs:
        for name in store.lister.names(root, f"{root}/projects"):
            _read_project(store, root, f"{root}/projects/{name}")
    hidden = next((item.path for item in store.lister.failures), vanished(configs))
    for root in configs:
        _read_side_files(store, root)
        _read_jobs(store, root)
    for root in paths_of(roots, "temp"):
        _read_temp(store, root)

    retention = {root: read_retention(root) for root in configs}
    for (parent, _agent), files in store.agents.items():
        if parent and parent in store.sessions:
            owner = store.sessions[parent]
            owner.subagents_active = newest(files.records, owner.subagents_active)
    items: list[Item] = []
    for session, files in store.sessions.items():
        if hidden and not files.records:
            files.vetoes.append(doubt(f"its session may be in {hidden}, which cannot be read"))
        items += _session_items(store, session, files, retention, env)
    projects = {item.session: item.project for item in items}
    with_record = {session for session, files in store.sessions.items() if files.records}
    for (parent, agent), files in store.agents.items():
        if not files.records:
            continue
        orphan = parent not in with_record
        if hidden and orphan:
            files.vetoes.append(doubt(f"its session may be in {hidden}, which cannot be read"))
        items.append(_subagent_item(store, parent, agent, files, projects.get(parent), orphan))
    items += [loose(HARNESS, Kind.SCRATCHPAD, output, "task output") for output in store.stray_outputs]
    return items + store.lister.failures


def _read_project(store: _Store, root: str, folder: str) -> None:
    for name in store.lister.names(root, folder):
        path = f"{folder}/{name}"
        if match := _TRANSCRIPT.fullmatch(name):
            store.sessions[match[1]].records += present(store.reader.file(root, path))
        elif _SESSION.fullmatch(name):
            _read_session_folder(store, root, path, name)
        elif (match := _AGENT.fullmatch(name)) and (record := store.reader.file(root, path)):
            # In the oldest layout only the file's first line names its parent.
            files = _Files(records=[record])
            parent = store.read(files)["session"]
            if parent is None:
                files.vetoes.append(doubt("it names no session"))
                if record.size_bytes or record.problem:
                    store.unattributed[folder].append(record)
            store.agents[parent, match[1]].records.append(record)
            store.agents[parent, match[1]].vetoes += files.vetoes


def _read_session_folder(store: _Store, root: str, folder: str, session: str) -> None:
    reader, files, nest = store.reader, store.sessions[session], f"{folder}/subagents"
    # If the folder cannot be searched, measuring it fails too, and that keeps the session.
    files.named |= os.access(f"{folder}/custom-title.json", os.F_OK, follow_symlinks=False)
    if not os.access(nest, os.F_OK, follow_symlinks=False):
        files.sides += present(reader.tree(root, folder))
        return
    try:
        names, nested = reader.names(root, folder), reader.names(root, nest)
    except OSError as error:
        files.sides += present(reader.empty_directory(root, folder))
        files.vetoes.append(unreadable(error.filename or folder, error))
        return
    agents = {match[1] for match in map(_AGENT.fullmatch, nested) if match}
    for name in nested:
        agent, _, suffix = name.removeprefix("agent-").partition(".")
        if agent in agents and _AGENT.fullmatch(name):
            store.agents[session, agent].records += present(reader.file(root, f"{nest}/{name}"))
        else:
            owner = store.agents[session, agent] if agent in agents and suffix == "meta.json" else files
            owner.sides += present(reader.entry(root, f"{nest}/{name}"))
    files.sides += present(*(reader.entry(root, f"{folder}/{name}") for name in names if name != "subagents"))
    files.sides += present(reader.empty_directory(root, nest), reader.empty_directory(root, folder))


def _read_side_files(store: _Store, root: str) -> None:
    for folder in (f"{root}/{name}" for name in _SIDE_FOLDERS):
        for name in filter(_SESSION.fullmatch, store.lister.names(root, folder)):
            store.sessions[name].sides += present(store.reader.tree(root, f"{folder}/{name}"))
    for match in filter(None, map(_TODO.fullmatch, store.lister.names(root, f"{root}/todos"))):
        store.sessions[match[1]].sides += present(store.reader.file(root, f"{root}/todos/{match[0]}"))


def _read_jobs(store: _Store, root: str) -> None:
    """A background job, named by the start of its session's id, would be left listing a session that is gone."""
    try:
        jobs = set(store.reader.names(root, f"{root}/jobs"))
    except NotADirectoryError:
        return
    except OSError as error:
        for files in store.sessions.values():
            if any(record.root == root for record in files.records):
                files.vetoes.append(unreadable(f"{root}/jobs, which lists background sessions", error))
        return
    for session, files in store.sessions.items():
        if session[:8] not in jobs:
            continue
        try:
            named = text_at(read_document(f"{root}/jobs/{session[:8]}/state.json"), "sessionId")
        except (OSError, ValueError):
            named = None
        if named in (session, None):
            reason = f"it is a background job; `claude rm {session[:8]}` removes it"
            files.vetoes.append(Verdict(Classification.PROTECTED, reason))


def _read_temp(store: _Store, root: str) -> None:
    agents = defaultdict(list)
    for (_parent, agent), files in store.agents.items():
        agents[f"{agent}.output"].append(files)
    for project in store.lister.names(root, root, Kind.SCRATCHPAD):
        for name in store.lister.names(root, f"{root}/{project}", Kind.SCRATCHPAD):
            path = f"{root}/{project}/{name}"
            if _SESSION.fullmatch(name):
                store.sessions[name].scratch += present(store.reader.tree(root, path))
            elif name == "tasks":
                # Older releases keep a project's task outputs together. A subagent's is a link to its transcript.
                for output in store.lister.matching(root, path, lambda each: each.endswith(".output"), Kind.SCRATCHPAD):
                    owners = agents.get(os.path.basename(output), [])
                    into = owners[0].sides if len(owners) == 1 else store.stray_outputs
                    into += present(store.reader.file(root, output, link_ok=True))


def _session_items(
    store: _Store, session: str, files: _Files, retention: dict[str, Retention], env: Environment
) -> Iterator[Item]:
    facts = store.read(files)
    for record in files.records:
        for agent in store.unattributed.get(os.path.dirname(record.path), ()):
            if may_precede(facts.get("first_record"), agent.mtime):
                files.vetoes.append(doubt(f"it may be the parent of {agent.path}, which cannot be read"))
                break
    if desktop := facts.get("desktop", False):
        store.in_desktop.add(session)
        files.vetoes.append(_IN_DESKTOP)
    own_id = item_id(HARNESS, "session", session)
    title = one_line(facts["title"] or facts["prompt"] or f"{'Session' if files.records else 'Lost session'} {session}")
    targets = (*files.sides, *files.records)
    last_activity = newest(targets, facts["last_record"])
    if targets:
        record = targets[-1]
        yield Item(
            id=own_id,
            harness=HARNESS,
            kind=Kind.TRANSCRIPT,
            title=title,
            targets=targets,
            last_activity=last_activity or os.lstat(record.path).st_mtime,
            session=session,
            project=facts["project"],
            prompt=facts["prompt"],
            orphan=not files.records,
            vetoes=(*files.vetoes, *checkout_vetoes(targets, env)),
            named=facts["named"] or (files.named and bool(files.records)),
            swept_at=retention[record.root].swept_at(record.mtime, desktop=desktop) if files.records else None,
        )
    if files.scratch:
        yield Item(
            id=item_id(HARNESS, "scratchpad", session),
            harness=HARNESS,
            kind=Kind.SCRATCHPAD,
            title=title,
            targets=tuple(files.scratch),
            last_activity=newest(files.scratch, last_activity, files.subagents_active),
            session=session,
            project=facts["project"],
            orphan=not files.records,
            project_hint=files.scratch[0].path.split("/")[-2][:FOLDER_NAME_LIMIT] if len(files.scratch) == 1 else None,
            owner=own_id,
            vetoes=(*(() if targets else files.vetoes), *checkout_vetoes(files.scratch, env)),
        )


def _subagent_item(
    store: _Store, parent: str | None, agent: str, files: _Files, project: str | None, orphan: bool
) -> Item:
    facts = store.read(files)
    targets = (*files.sides, *files.records)
    return Item(
        id=item_id(HARNESS, "subagent", parent or "", agent),
        harness=HARNESS,
        kind=Kind.SUBAGENT,
        title=one_line(facts["prompt"] or f"Subagent {agent}"),
        targets=targets,
        last_activity=newest(targets, facts["last_record"]),
        session=agent,
        parent=parent,
        project=project or facts["project"],
        prompt=facts["prompt"],
        orphan=orphan,
        owner=parent and item_id(HARNESS, "session", parent),
        vetoes=(*files.vetoes, _IN_DESKTOP) if parent in store.in_desktop else tuple(files.vetoes),
    )
