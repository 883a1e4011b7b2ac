"""Gathers the files of each Qwen Code session and subagent by their names."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from reclaimd.host.reader import Reader
from reclaimd.model import Target, Verdict
from reclaimd.sources.base import UUID, Lister, doubt, present, unreadable

_SESSION = re.compile(UUID)
_CHAT_FILE = re.compile(rf"({UUID})\.(jsonl|runtime\.json|worktree\.json|pr\.json|ledger\.jsonl)")
_SUBAGENT_FILE = re.compile(r"agent-([\w-]+)\.(jsonl|meta\.json)")


@dataclass(slots=True)
class Files:
    """What has been found under one id."""

    records: list[Target] = field(default_factory=list)
    sides: list[Target] = field(default_factory=list)
    vetoes: list[Verdict] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)  # The project folders that they lie in.
    subagents: defaultdict[str, "Files"] = field(default_factory=lambda: defaultdict(Files))

    def add(self, folder: str, target: Target | None, *, is_record: bool = False) -> None:
        (self.records if is_record else self.sides).extend(present(target))
        if folder not in self.folders:
            self.folders.append(folder)


def list_sessions(roots: Iterable[str], reader: Reader, lister: Lister) -> dict[str, Files]:
    sessions: defaultdict[str, Files] = defaultdict(Files)
    for root in roots:
        for folder in (f"{root}/projects/{name}" for name in lister.names(root, f"{root}/projects")):
            failures = len(lister.failures)
            for chats in (f"{folder}/chats/archive", f"{folder}/chats"):
                for match in filter(None, map(_CHAT_FILE.fullmatch, lister.names(root, chats))):
                    target = reader.file(root, f"{chats}/{match[0]}")
                    sessions[match[1]].add(folder, target, is_record=match[2] == "jsonl")
            for session in filter(_SESSION.fullmatch, lister.names(root, f"{folder}/subagents")):
                _list_subagents(sessions[session], root, folder, session, reader)
            for failure in lister.failures[failures:]:
                for files in (each for each in sessions.values() if folder in each.folders):
                    files.vetoes.append(doubt(f"part of it may be in {failure.path}, which cannot be read"))
    return dict(sessions)


def add_undo_copies(sessions: dict[str, Files], roots: Iterable[str], reader: Reader, lister: Lister) -> None:
    """Add `file-history` to the sessions that were found. The rest may belong to a runtime directory elsewhere."""
    for root in roots:
        for session in lister.names(root, f"{root}/file-history"):
            if (files := sessions.get(session)) and files.records:
                files.sides += present(reader.tree(root, f"{root}/file-history/{session}"))


def _list_subagents(owner: Files, root: str, folder: str, session: str, reader: Reader) -> None:
    nest = f"{folder}/subagents/{session}"
    try:
        matches = list(map(_SUBAGENT_FILE.fullmatch, reader.names(root, nest)))
    except OSError as error:
        matches = []
        owner.vetoes.append(unreadable(nest, error))
    # A directory that holds anything else would never become empty.
    owner.add(folder, reader.empty_directory(root, nest) if all(matches) else None)
    for match in filter(None, matches):
        owner.subagents[match[1]].add(folder, reader.file(root, f"{nest}/{match[0]}"), is_record=match[2] == "jsonl")
