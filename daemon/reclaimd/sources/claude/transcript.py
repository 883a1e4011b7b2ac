"""What a Claude Code transcript says about itself."""

import re
from typing import TypedDict

from reclaimd.host.records import (
    Record,
    content_text,
    dig,
    head_lines,
    open_regular,
    parse_record,
    parse_time,
    path_at,
    read_tail,
    records_with,
    text_at,
)
from reclaimd.sources.base import UUID, clipped

# Titles recur near the end, but one line of 140 kB can follow them, or follow the last timestamp.
_TAIL_BYTES = 512 * 1024
_TIMESTAMP = re.compile(rb'"timestamp":\s*"([^"]{10,40})"')
_EARLIER_ID = re.compile(rf'"session_id":\s*"({UUID})"'.encode())
_NOT_TYPED = ("<command-name>", "<command-message>", "<local-command-")


class Transcript(TypedDict):
    session: str | None
    project: str | None
    prompt: str | None
    title: str | None
    named: bool
    last_record: float | None


def read_transcript(path: str) -> Transcript:
    """Raises OSError, or ValueError if there is no record in it."""
    session = project = prompt = name = None
    understood = False
    with open_regular(path) as stream:
        for record in filter(None, map(parse_record, head_lines(stream))):
            understood = understood or text_at(record, "type") is not None
            session = session or text_at(record, "sessionId")
            # Later ones follow `cd` and resumes.
            project = project or path_at(record, "cwd")
            prompt = prompt or _typed_text(record)
            name = text_at(record, "customTitle") or name
            if project and prompt:
                break
        if not understood:
            raise ValueError("it holds no transcript record")
        tail = read_tail(stream, _TAIL_BYTES)
    name = _last(tail, "customTitle") or name
    return Transcript(
        session=session,
        project=project,
        prompt=clipped(prompt),
        title=clipped(name or _last(tail, "aiTitle")),
        named=name is not None,
        last_record=_last_timestamp(tail),
    )


def earlier_ids(path: str) -> set[str]:
    """After /clear, a process goes on writing task output under its first session's id, which these records name."""
    with open_regular(path) as stream:
        chunk = stream.read(_TAIL_BYTES) + read_tail(stream, _TAIL_BYTES)
    return {found.decode() for found in _EARLIER_ID.findall(chunk)}


def _typed_text(record: Record) -> str | None:
    if record.get("type") != "user" or record.get("isMeta"):
        return None
    text = content_text(dig(record, "message", "content"))
    return text if text and text.strip() and not text.startswith(_NOT_TYPED) else None


def _last(tail: bytes, key: str) -> str | None:
    return next(filter(None, (text_at(record, key) for record in records_with(f'"{key}"'.encode(), tail))), None)


def _last_timestamp(tail: bytes) -> float | None:
    end = len(tail)
    while (end := tail.rfind(b'"timestamp"', 0, end)) >= 0:
        if (match := _TIMESTAMP.match(tail, end)) and (at := parse_time(match[1].decode("latin-1"))):
            return at
    return None
