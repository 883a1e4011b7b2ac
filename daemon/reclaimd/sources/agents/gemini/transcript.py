"""What a Gemini CLI transcript says about itself: JSON Lines now, one indented object in older releases."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import IO

from reclaimd.host.records import (
    Record,
    content_text,
    head_records,
    list_at,
    open_regular,
    overlapping_blocks,
    parse_record,
    parse_time,
    path_at,
    read_tail,
    records_with,
    text_at,
)
from reclaimd.kinds import Kind
from reclaimd.sources.agents.gemini.projects import lineage, project_hash
from reclaimd.sources.base import UUID, clipped
from reclaimd.sources.kit.locations import blocks_to_search
from reclaimd.sources.session import Session

_END_BYTES = 64 * 1024
_OBJECT_HEAD_BYTES = 512 * 1024
CONTEXT_TAGS = ("<session_context>", "<hook_context>")
_NOT_TYPED = (*CONTEXT_TAGS, "/", "?")
_MESSAGES = re.compile(r'"messages"\s*:\s*\[')
_BETWEEN_MESSAGES = re.compile(r"[\s,]*")
_AFTER_A_LIST = re.compile(rb'\]\s*,(?=\s*")')
_NAMED_FILES = re.compile(rb"/tool-outputs/session-([\w-]+)/"), re.compile(rf"/plans/(?<=/({UUID})/plans/)".encode())
_NAMED_SUBAGENT = re.compile(rb'"agentId":\s*"([\w-]+)"')
IMPORTED = re.compile(r"/session-\d{13}-[^/]+$")  # By `--session-file`. It is a copy of another session.
_WORKSPACE_LIST = re.compile(rb'Workspace Directories:\*\*((?:\\n  - (?:[^"\\]|\\[^n])*+)++)')
_NAMED_PATH = re.compile(r'[" ](?=(/[^"\\]{1,300}))')


def read_transcript(path: str, *, whole_since: float) -> Session:
    """Read a transcript's two ends. Raises OSError, or ValueError if it names no session."""
    with open_regular(path) as stream:
        facts = _read_lines(stream, whole_since) if path.endswith(".jsonl") else _read_object(stream)
        origins = sessions_named_in(stream) - {facts.id} if IMPORTED.search(path) else ()
        return facts._replace(mentions=tuple(("session", key) for key in sorted(origins)))


def sessions_named_in(stream: IO[bytes], patterns: Iterable[re.Pattern[bytes]] = _NAMED_FILES) -> set[str]:
    """Return the sessions whose tool outputs or plans a file names."""
    return {key.decode() for block in overlapping_blocks(stream) for each in patterns for key in each.findall(block)}


def read_named_ids(path: str) -> set[str]:
    """Return the ids of a transcript's subagents, and those under which its tool outputs and plans are filed."""
    with open_regular(path) as stream:
        return sessions_named_in(stream, (*_NAMED_FILES, _NAMED_SUBAGENT))


def _read_lines(stream: IO[bytes], whole_since: float) -> Session:
    records = head_records(stream)
    facts = _opening(next((each for each in records if "sessionId" in each), None), records)
    tail = read_tail(stream, _END_BYTES)
    updated = parse_time(_last_set(tail, "lastUpdated")) or facts.last_activity
    changes = (
        each for block in blocks_to_search(stream, whole_since) for each in records_with(b'"directories"', block)
    )
    added = (path_at(path) for each in changes for path in list_at(each, "$set", "directories"))  # By /directory add.
    directories = (*facts.directories, *added, *_included(os.pread(stream.fileno(), _END_BYTES, 0)))
    return facts._replace(title=_last_set(tail, "summary"), last_activity=updated, directories=directories)


def _included(head: bytes) -> Iterator[str | None]:
    """Yield the directories that the first message lists. Only it records `--include-directories`."""
    for found in _WORKSPACE_LIST.findall(head)[:1]:
        yield from map(path_at, (text_at(parse_record(b'{"list":"%s"}' % found), "list") or "").split("\n  - "))


def _read_object(stream: IO[bytes]) -> Session:
    head = stream.read(_OBJECT_HEAD_BYTES).decode(errors="replace")
    start = _MESSAGES.search(head)
    before = parse_record(head[: start.end()].encode() + b"]}") if start else None
    header = (before or {}) | _keys_after_messages(read_tail(stream, _END_BYTES))
    facts = _opening(header, _messages(head, start.end()) if start else ())
    # Only the hash of the project is recorded, but the files that its tools touched lie below it.
    places = {place for path in set(_NAMED_PATH.findall(head, 0, _END_BYTES)) for place in lineage(path)}
    wanted = text_at(header, "projectHash")
    project = next((path_at(place) for place in places if project_hash(place) == wanted), None)
    return facts._replace(title=clipped(text_at(header, "summary")), project=project)


def _keys_after_messages(tail: bytes) -> Record:
    """Read the keys that end the object. After a nested list, the rest has too many closing brackets to parse."""
    rests = (parse_record(b"{" + tail[end.end() :]) for end in _AFTER_A_LIST.finditer(tail))
    return next(filter(None, rests), {})


def _opening(header: Record | None, messages: Iterable[object]) -> Session:
    if (session := text_at(header, "sessionId")) is None:
        raise ValueError("it does not start with a session's header")
    return Session(
        id=session,
        kind=Kind.SUBAGENT if text_at(header, "kind") == "subagent" else None,
        prompt=clipped(next(filter(None, map(_typed_text, messages)), None)),
        last_activity=parse_time(text_at(header, "lastUpdated")),
        directories=tuple(map(path_at, list_at(header, "directories"))),
    )


def _messages(head: str, position: int) -> Iterator[object]:
    decoder = json.JSONDecoder()
    with contextlib.suppress(ValueError, RecursionError):
        while gap := _BETWEEN_MESSAGES.match(head, position):
            message, position = decoder.raw_decode(head, gap.end())
            yield message


def _typed_text(message: object) -> str | None:
    if not isinstance(message, dict) or message.get("type") != "user":
        return None
    text = (content_text(message.get("content")) or "").strip()
    return None if text.startswith(_NOT_TYPED) else text


def _last_set(tail: bytes, key: str) -> str | None:
    values = (text_at(record, "$set", key) for record in records_with(f'"{key}"'.encode(), tail))
    return clipped(next(filter(None, values), None))
