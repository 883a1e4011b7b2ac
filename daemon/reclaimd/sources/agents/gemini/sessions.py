"""Finds each Gemini CLI session's files by its full id. A file's name has only the first eight characters."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from reclaimd.host.mounts import resolve
from reclaimd.host.reader import Reader
from reclaimd.host.records import open_regular
from reclaimd.kinds import Kind
from reclaimd.model import Verdict
from reclaimd.sources.agents.gemini.transcript import read_transcript, sessions_named_in
from reclaimd.sources.base import (
    UUID,
    Lister,
    doubt,
    listed,
    read_early,
    unreadable,
)
from reclaimd.sources.session import Form, Session, log_at, merged, tree

# Any other name beside `chats` may be the project's own, as `memory` is.
_SESSION_FOLDER = re.compile(UUID)
_TRANSCRIPT = re.compile(r"session-\d+-.*?(.{8})\.jsonl?")
_SUBAGENT = re.compile(r"([\w-]+)\.jsonl?")
_OUTPUTS = re.compile(r"session-([\w-]+)")
_SAVED_CHAT = re.compile(r"checkpoint-.+\.json")
_ACTIVITY_LOG = re.compile(r"session-([\w-]+)\.jsonl")
_HAS_PLANS = "contains a plan that may be the only copy"


def list_chats(root: str, folder: str, reader: Reader, lister: Lister) -> Iterator[Session]:
    """Yield the transcripts in a project's folder. Each is read here, since only its content says whose it is."""
    for name in lister.names(root, f"{folder}/chats"):
        path = f"{folder}/chats/{name}"
        if _TRANSCRIPT.fullmatch(name) and (facts := _read(root, path, reader)):
            yield facts._replace(
                key=("session", facts.id) if facts.id else ("unread", path), untitled=None if facts.id else name
            )
        elif _SESSION_FOLDER.fullmatch(name):
            yield from _subagents(root, path, name, reader)


def _read(root: str, path: str, reader: Reader) -> Session | None:
    return read_early(root, path, partial(read_transcript, whole_since=reader.whole_since), reader)


def _subagents(root: str, nest: str, parent: str, reader: Reader) -> Iterator[Session]:
    """Yield one session's subagents. Only their directory names their parent."""
    owner = ("session", parent)
    yield Session(owner, parent, paths=((Form.FOLDER, nest),))
    try:
        names = reader.names(root, nest)
    except OSError as error:
        yield Session(owner, vetoes=(unreadable(nest, error),))
        return
    for match in filter(None, map(_SUBAGENT.fullmatch, names)):
        if facts := _read(root, f"{nest}/{match[0]}", reader):
            yield facts._replace(key=("session", match[1]), id=match[1], parent=parent, owner=owner, project=None)


def list_side_files(root: str, folder: str, lister: Lister) -> Iterator[Session]:
    nameable: list[str] = []  # The sessions that have files which a saved chat may name.
    for name in filter(_SESSION_FOLDER.fullmatch, lister.names(root, folder)):
        note = _HAS_PLANS if lister.names(root, f"{folder}/{name}/plans") else None
        nameable += [name] if note else []
        yield Session(("session", name), name, paths=tree(f"{folder}/{name}"), note=note)
    for match in filter(None, map(_OUTPUTS.fullmatch, lister.names(root, f"{folder}/tool-outputs"))):
        nameable.append(match[1])
        yield Session(("session", match[1]), match[1], paths=tree(f"{folder}/tool-outputs/{match[0]}"))
    saved = dict(_keeps_of_saved_chats(folder, lister.names(root, folder))) if nameable else {}
    for name in dict.fromkeys(nameable):
        yield Session(("session", name), name, vetoes=tuple(saved[key] for key in (name, None) if key in saved))
    for match in filter(None, map(_ACTIVITY_LOG.fullmatch, lister.names(root, f"{folder}/logs", Kind.LOG))):
        yield log_at(f"{folder}/logs/{match[0]}", "activity log", match[1])


def _keeps_of_saved_chats(folder: str, names: Iterable[str]) -> Iterator[tuple[str | None, Verdict]]:
    """Yield a veto for each session whose tool outputs or plans a saved chat names. None stands for all."""
    for name in filter(_SAVED_CHAT.fullmatch, names):
        veto = listed(f"the saved chat {name} names its tool outputs or its plan")
        try:
            with open_regular(resolve(f"{folder}/{name}")) as stream:
                yield from ((key, veto) for key in sessions_named_in(stream))
        except OSError as error:
            yield None, unreadable(f"{folder}/{name}, a saved chat that may name its files", error)


def whole_sessions(found: Iterable[Session]) -> list[Session]:
    """Merge what was found under each id. A session may have several transcripts, and the newest speaks for it."""
    by_key = defaultdict(list)
    for session in sorted(found, key=lambda each: -(each.last_activity or 0)):
        by_key[session.key].append(session)
    unread = {match[1]: key[1] for key in by_key if key[0] == "unread" and (match := _TRANSCRIPT.search(key[1]))}
    recorded = {key for key, parts in by_key.items() if any(each.records for each in parts)}
    sessions = []
    for parts in by_key.values():
        session, transcripts = merged(parts), [each for each in parts if each.records]
        vetoes, oldest_first = [*session.vetoes], reversed(session.records)
        if copy := unread.get((session.id or "")[:8]) if not session.group else None:
            vetoes.append(doubt(f"{copy} may be its transcript, and cannot be read"))
        if len({each.parent for each in transcripts}) > 1:
            vetoes.append(doubt(f"its id is also that of {transcripts[-1].records[0][1]}"))
        # An id that has any main transcript is a main session, whatever else was recorded under it.
        is_subagent = session.parent or (transcripts and all(each.kind is Kind.SUBAGENT for each in transcripts))
        sessions.append(
            session._replace(
                kind=Kind.SUBAGENT if is_subagent else Kind.LOG if session.group else Kind.TRANSCRIPT,
                # Older copies are deleted first: one left behind would bring the session back with older content.
                records=tuple(sorted(oldest_first, key=lambda record: record[1].endswith(".jsonl"))),
                title=None if is_subagent else session.title,  # A subagent's summary is its answer.
                orphan=session.owner is not None and session.owner not in recorded,
                vetoes=tuple(vetoes),
            )
        )
    return sessions
