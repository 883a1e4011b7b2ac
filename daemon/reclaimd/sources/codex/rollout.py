"""What a Codex rollout says about itself."""

import re
from typing import IO, TypedDict

from reclaimd.host.records import (
    content_text,
    decompressed,
    dig,
    head_lines,
    open_regular,
    parse_record,
    parse_time,
    path_at,
    read_tail,
    text_at,
)
from reclaimd.sources.base import UUID, clipped

# The thread's id, then the rollout's own id if a revert made the file.
ROLLOUT_NAME = re.compile(rf"rollout-.*?({UUID})(?:_({UUID}))?\.jsonl(?:\.zst)?")

# A subagent may have no prompt at all, so the search for one stops sooner than the first line may.
_PROMPT_SEARCH_BYTES = 512 * 1024
_TAIL_BYTES = 16 * 1024
_RECORD_TIME = re.compile(rb'\n\{"timestamp":\s*"([^"]{10,40})"')
CONTEXT_TAGS = ("<environment_context>", "<user_instructions>")
_CONTEXT_DIRECTORY = re.compile(r"<cwd>(.*)</cwd>|Current working directory: (.*)")


class Rollout(TypedDict):
    thread: str
    project: str | None
    parent: str | None
    base: str | None  # The rollout that holds the start of this one's history.
    nickname: str | None
    prompt: str | None
    last_record: float | None


def read_rollout(path: str) -> Rollout:
    """Read a rollout's two ends. Raises OSError, or ValueError if it does not start as a rollout does."""
    with open_regular(path) as stream:
        if not path.endswith(".zst"):
            rollout = _read_head(stream)
            times = _RECORD_TIME.findall(read_tail(stream, _TAIL_BYTES))
            return {**rollout, "last_record": parse_time(times[-1].decode("latin-1")) if times else None}
        with decompressed(stream) as unpacked:
            return _read_head(unpacked)


def _read_head(stream: IO[bytes]) -> Rollout:
    # Copied history brings a second session_meta; only the first is this thread's.
    first = parse_record(next(head_lines(stream), b""))
    if first and "type" not in first and "timestamp" in first and (thread := text_at(first, "id")):
        return _read_bare_records(thread, stream)
    meta = dig(first, "payload")
    thread = text_at(meta, "id")
    if dig(first, "type") != "session_meta" or thread is None:
        raise ValueError("its first line is not a whole session_meta record")
    base = text_at(meta, "history_base", "thread_id")
    if base is None and meta.get("history_base") is not None:
        raise ValueError("its history_base has an unknown shape")
    spawn = dig(meta, "source", "subagent", "thread_spawn")
    prompt = _first_prompt(stream)
    return Rollout(
        thread=thread,
        project=path_at(meta, "cwd"),
        parent=text_at(meta, "parent_thread_id") or text_at(spawn, "parent_thread_id"),
        base=base,
        nickname=text_at(meta, "agent_nickname"),
        prompt=clipped(prompt),
        last_record=None,
    )


def _read_bare_records(thread: str, stream: IO[bytes]) -> Rollout:
    """Read the format of mid-2025, which has no forks or subagents and names its directory only in a message."""
    project = prompt = None
    for record in filter(None, map(parse_record, head_lines(stream))):
        text = content_text(record.get("content")) if record.get("role") == "user" else None
        if text and not text.startswith(CONTEXT_TAGS):
            prompt = text
            break
        if text and text.startswith("<environment_context>") and (found := _CONTEXT_DIRECTORY.search(text)):
            project = project or path_at(found[1] or found[2])
    return Rollout(
        thread=thread, project=project, parent=None, base=None, nickname=None, prompt=clipped(prompt), last_record=None
    )


def _first_prompt(stream: IO[bytes]) -> str | None:
    for line in head_lines(stream, _PROMPT_SEARCH_BYTES):
        if b'"UserMessage"' in line or b'"user_message"' in line:
            payload = dig(parse_record(line), "payload")
            if dig(payload, "type") == "user_message":
                return text_at(payload, "message")
            if dig(payload, "item", "type") == "UserMessage":
                return content_text(dig(payload, "item", "content"))
    return None
