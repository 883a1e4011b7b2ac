"""Finds the files of each Qwen Code session and subagent by their names."""

import re
from collections.abc import Iterator, Sequence

from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Root
from reclaimd.sources.agents.qwen.keeps import read_keeps
from reclaimd.sources.agents.qwen.transcript import subagent_key
from reclaimd.sources.base import UUID, Lister, doubt, unreadable
from reclaimd.sources.session import Form, Session, file, log_at, tree

_SESSION = re.compile(UUID)
_CHAT_FILE = re.compile(rf"({UUID})\.(jsonl|runtime\.json|worktree\.json|pr\.json|ledger\.jsonl)")
_SUBAGENT_FILE = re.compile(r"agent-([\w-]+)\.(jsonl|meta\.json)")
_DEBUG_LOG = re.compile(rf"({UUID})\.txt")


def list_sessions(roots: Sequence[Root], reader: Reader, lister: Lister) -> Iterator[Session]:
    """Yield the files in each project's folder, and what keeps their sessions."""
    keeps, recorded_in = read_keeps(roots), dict[str | None, str]()
    for root in (root.path for root in roots):
        for name in lister.names(root, f"{root}/projects"):
            folder, failures = f"{root}/projects/{name}", len(lister.failures)
            found = [*_chats(root, folder, lister), *_subagents(root, folder, reader, lister)]
            yield from (each._replace(project_hint=name) for each in found)
            lost = [
                doubt(f"part of it may be in {each.path}, which cannot be read") for each in lister.failures[failures:]
            ]
            for session in dict.fromkeys(each.parent or each.id or "" for each in found):
                vetoes = (*lost, *keeps.vetoes(session, [folder]))
                yield Session(("session", session), named=session in keeps.pinned, vetoes=vetoes)
            for each in found:
                if each.records and not each.parent and recorded_in.setdefault(each.id, folder) != folder:
                    yield Session(each.key, vetoes=(doubt("more than one project has a transcript with its id"),))


def list_side_files(roots: Sequence[Root], sessions: Sequence[Session], lister: Lister) -> Iterator[Session]:
    """Yield the undo copies and debug logs. Those of an unknown session may belong to a store elsewhere."""
    recorded = {each.id for each in sessions if each.records}
    for root in (root.path for root in roots):
        for session in filter(recorded.__contains__, lister.names(root, f"{root}/file-history")):
            yield Session(("session", session), paths=tree(f"{root}/file-history/{session}"))
        for match in filter(None, map(_DEBUG_LOG.fullmatch, lister.names(root, f"{root}/debug", Kind.LOG))):
            yield log_at(f"{root}/debug/{match[0]}", "debug log", match[1], ("session", match[1]))


def _chats(root: str, folder: str, lister: Lister) -> Iterator[Session]:
    archive, current = (lister.names(root, chats) for chats in (f"{folder}/chats/archive", f"{folder}/chats"))
    for chats, names in ((f"{folder}/chats/archive", archive), (f"{folder}/chats", current)):
        for match in filter(None, map(_CHAT_FILE.fullmatch, names)):
            session, path = Session(("session", match[1]), match[1]), file(f"{chats}/{match[0]}")
            is_record = match[2] == "jsonl"
            yield (
                session._replace(records=path, archived=match[0] not in current)
                if is_record
                else session._replace(paths=path)
            )


def _subagents(root: str, folder: str, reader: Reader, lister: Lister) -> Iterator[Session]:
    for session in filter(_SESSION.fullmatch, lister.names(root, f"{folder}/subagents")):
        owner, nest = ("session", session), f"{folder}/subagents/{session}"
        try:
            matches, vetoes = list(map(_SUBAGENT_FILE.fullmatch, reader.names(root, nest))), []
        except OSError as error:
            matches, vetoes = [], [unreadable(nest, error)]
        # A directory that contains anything else would never become empty.
        yield Session(owner, session, paths=((Form.FOLDER, nest),) if all(matches) else (), vetoes=tuple(vetoes))
        for match in filter(None, matches):
            agent = Session(subagent_key(session, match[1]), match[1], parent=session, owner=owner, family=owner)
            path = file(f"{nest}/{match[0]}")
            yield agent._replace(records=path) if match[2] == "jsonl" else agent._replace(paths=path)
