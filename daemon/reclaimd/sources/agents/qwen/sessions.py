"""Makes the items of Qwen Code's sessions and subagents, with the tool outputs that they name."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

from reclaimd.host.reader import Reader
from reclaimd.host.records import path_at, read_document, text_at
from reclaimd.kinds import Kind
from reclaimd.model import Item, Target, item_id, newest
from reclaimd.sources.agents.qwen.keeps import Keeps
from reclaimd.sources.agents.qwen.listing import Files
from reclaimd.sources.agents.qwen.transcript import Transcript, output_key, read_transcript
from reclaimd.sources.base import belonging_to, clipped, doubt, other_directories, unreadable
from reclaimd.sources.kit.locations import folder_name
from reclaimd.sources.kit.outputs import share_outputs
from reclaimd.text import one_line

HARNESS = "qwen"


def find_sessions(
    listed: Mapping[str, Files],
    outputs: Sequence[Item],
    keeps: Keeps,
    hidden: str | None,
    reader: Reader,
) -> list[Item]:
    """Return the conversations, and the outputs that belong to no single one. More sessions may lie in `hidden`."""
    transcripts, items = _Transcripts(reader, hidden), []
    for session, files in listed.items():
        if hidden and not files.records:
            files.vetoes.append(doubt(f"its session may be in {hidden}, which cannot be read"))
        files.vetoes += keeps.vetoes(session, files.folders)
        owner = None
        if files.records or files.sides:
            owner = _session(session, files, transcripts, pinned=session in keeps.pinned)
            items.append(owner)
        for agent, own in files.subagents.items():
            if own.records or own.sides:
                own.vetoes += files.vetoes if owner is None else ()
                item = _subagent(session, agent, own, transcripts)
                items.append(belonging_to(owner, item._replace(orphan=not files.records)))
    naming = transcripts.naming
    return share_outputs(items, outputs, lambda output: list(naming[output_key(output.path)]), transcripts.unread)


class _Transcripts:
    """Reads transcripts, and notes which outputs they name and which of them cannot be read."""

    def __init__(self, reader: Reader, hidden: str | None) -> None:
        self.reader = reader
        self.naming: defaultdict[str, set[str]] = defaultdict(set)  # Item ids, by `output_key`.
        self.unread: dict[str, float | None] = {hidden: None} if hidden else {}

    def read(self, item: str, files: Files) -> list[Transcript]:
        """Return what an item's records say, the last first. One that cannot be read adds a veto to `files`."""
        read = []
        for record in reversed(files.records):
            if record.problem:
                self.unread[record.path] = None
                continue
            try:
                read.append(self.reader.remember(record, read_transcript))
            except (OSError, ValueError) as error:
                self.unread[record.path] = record.mtime
                files.vetoes.append(unreadable(record.path, error))
        for key in (key for facts in read for key in facts["outputs"]):
            self.naming[key].add(item)
        return read


def _session(session: str, files: Files, transcripts: _Transcripts, *, pinned: bool) -> Item:
    key = item_id(HARNESS, "session", session)
    read = transcripts.read(key, files)
    if len({record.path.rpartition("/chats/")[0] for record in files.records}) > 1:
        files.vetoes.append(doubt("more than one project has a transcript with its id"))
    item = _conversation(key, Kind.TRANSCRIPT, session, files, read)
    title = next(filter(None, (facts["title"] for facts in read)), item.prompt)
    sidecars = (side for side in files.sides if side.path.endswith(".worktree.json"))
    worktrees = (place for side in sidecars for place in _worktree_places(side, transcripts.reader))
    return item._replace(
        directories=other_directories(item.project, *item.directories, *worktrees),
        title=one_line(title or f"{'Session' if files.records else 'Lost session'} {session}"),
        orphan=not files.records,
        named=pinned or any(facts["named"] for facts in read),
        archived=bool(files.records) and all("/chats/archive/" in record.path for record in files.records),
    )


def _subagent(session: str, agent: str, files: Files, transcripts: _Transcripts) -> Item:
    key = _subagent_id(session, agent)
    item = _conversation(key, Kind.SUBAGENT, agent, files, transcripts.read(key, files), parent=session)
    description = next(filter(None, (_description(meta, transcripts.reader) for meta in files.sides)), None)
    return item._replace(
        title=one_line(description or item.prompt or f"Subagent {agent}"), owner=item_id(HARNESS, "session", session)
    )


def _conversation(
    key: str, kind: Kind, session: str, files: Files, read: Sequence[Transcript], parent: str | None = None
) -> Item:
    """Build what a session and a subagent have in common."""
    targets = (*files.sides, *files.records)
    folder = os.path.basename(files.folders[0])
    projects = [project for facts in read for project in facts["projects"]]
    # A session that was moved to another directory lies in that one's folder.
    project = min(projects, key=lambda each: folder_name(each) != folder, default=None)
    # A fork names the transcripts of the background subagents that its original started.
    borrowed = {_subagent_id(*each) for facts in read for each in facts["subagents"] if each[0] != (parent or session)}
    return Item(
        id=key,
        harness=HARNESS,
        kind=kind,
        title=session,
        targets=targets,
        last_activity=newest(targets, *(facts["updated"] for facts in read)) or os.lstat(targets[-1].path).st_mtime,
        session=session,
        parent=parent,
        project=project,
        directories=other_directories(project, *projects),
        project_hint=folder,
        prompt=next(filter(None, (facts["prompt"] for facts in read)), None),
        needs=tuple(sorted(borrowed)),
        vetoes=tuple(files.vetoes),
        # The first release made one item of a project's sessions.
        pinned_as=tuple(item_id(HARNESS, "session", place) for place in dict.fromkeys([folder, *projects])),
    )


def _subagent_id(session: str, agent: str) -> str:
    """Return a subagent's item id. It includes the session, since some models reuse an agent id in each."""
    return item_id(HARNESS, "subagent", session, agent)


def _worktree_places(sidecar: Target, reader: Reader) -> list[str | None]:
    """Read a session's worktree, and the directory from which the session entered it."""

    def read(path: str) -> list[str | None]:
        record = read_document(path)
        return [path_at(record, "originalCwd"), path_at(record, "worktreePath")]

    with suppress(OSError, ValueError):
        if not sidecar.problem:
            return reader.remember(sidecar, read)
    return []


def _description(meta: Target, reader: Reader) -> str | None:
    with suppress(OSError, ValueError):  # Only the title depends on it.
        if not meta.problem:
            return reader.remember(meta, lambda path: clipped(text_at(read_document(path), "description")))
    return None
