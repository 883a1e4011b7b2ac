"""What a Codex rollout says about itself."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice
from typing import IO
from urllib.parse import unquote_to_bytes

from reclaimd.host.records import (
    Record,
    content_text,
    decompressed,
    dig,
    head_lines,
    head_records,
    list_at,
    open_regular,
    parse_record,
    parse_time,
    path_at,
    read_tail,
    records_in,
    records_with,
    text_at,
)
from reclaimd.sources.agents.codex.shrink import estimate_shrink
from reclaimd.sources.base import UUID, clipped, doubt, remote_address
from reclaimd.sources.kit.locations import SEARCHED_BYTES
from reclaimd.sources.session import Session

# The thread's id, then the rollout's own id if a revert made the file.
ROLLOUT_NAME = re.compile(rf"rollout-.*?({UUID})(?:_({UUID}))?\.jsonl(?:\.zst)?")

# A subagent may have no prompt at all, so the search for one stops sooner than the first line may.
_PROMPT_SEARCH_BYTES = 512 * 1024
_TAIL_BYTES = 16 * 1024
_BLOCK_BYTES, _UNPACKED_BLOCKS = 2**20, 256
# It looks behind for the record's start, since a pattern that begins with a literal is searched many times faster.
_RECORD_TIME = re.compile(rb'\{"timestamp":(?<=[\n\0}]\{"timestamp":)\s*"([^"]{10,40})"')
_ROOTS_KEY = "runtime_workspace_roots"  # With full access, only this lists what `--add-dir` added.
_WORKSPACE_ROOTS = re.compile(rf'"{_ROOTS_KEY}":\s*\[(?:[\s,]*+"(?:[^"\\]++|\\.)*+")++\s*\]'.encode())
# Where one command ran. Older rollouts have that only in the call's arguments, which are JSON in a string.
_COMMAND_URI = re.compile(rb'"cwd":\s*"file://(/[^"\\]*)"')
_COMMAND_ARGUMENT = re.compile(rb'workdir\\":\s*\\"(/(?:[^"\\]|\\\\u\w{4})*)\\"')
CONTEXT_TAGS = ("<environment_context>", "<user_instructions>")
_CONTEXT_DIRECTORY = re.compile(r"<cwd>(.*)</cwd>|Current working directory: (.*)")


def read_rollout(home: str, path: str, *, whole_since: float = math.inf) -> Session:
    """Read a rollout's two ends and, if it was written since then, search all of it for its directories.

    Raises OSError, or ValueError if it does not start as a rollout does.
    """
    with open_regular(path) as stream:
        whole = os.fstat(stream.fileno()).st_mtime >= whole_since
        if path.endswith(".zst"):
            with decompressed(stream) as unpacked:
                facts = _read_head(home, unpacked)
            facts = facts._replace(directories=_directories(islice(_blocks(path), None if whole else _UNPACKED_BLOCKS)))
        else:
            facts, tail = _read_head(home, stream), read_tail(stream, SEARCHED_BYTES)
            times = _RECORD_TIME.findall(tail[-_TAIL_BYTES:])
            facts = facts._replace(
                directories=_directories(_blocks(path) if whole and len(tail) == SEARCHED_BYTES else [tail]),
                last_activity=parse_time(times[-1].decode("latin-1")) if times else None,
                shrinks=estimate_shrink(home, path, stream),
            )
    if (name := ROLLOUT_NAME.fullmatch(path.rpartition("/")[2])) and name[1] == facts.id:
        return facts
    return facts._replace(id=None, vetoes=(doubt(f"{path} contains a different thread from the one in its name"),))


def _directories(blocks: Iterable[bytes]) -> tuple[str | None, ...]:
    """Return where the turns and commands in parts of a rollout ran. A thread can be resumed in another project."""
    found: list[str | None] = []
    for block in blocks:
        turns = (each for each in records_with(b'"turn_context"', block) if each.get("type") == "turn_context")
        found += (path for turn in turns for path in _writable_in(turn.get("payload")))
        lists = (parse_record(b"{%s}" % each) for each in set(_WORKSPACE_ROOTS.findall(block)))
        found += sorted(filter(None, (path_at(path) for each in lists for path in list_at(each, _ROOTS_KEY))))
        commands = {os.fsdecode(unquote_to_bytes(each)) for each in set(_COMMAND_URI.findall(block))}
        typed = (
            parse_record(b'{"in":"%s"}' % each.replace(b"\\\\", b"\\")) for each in _COMMAND_ARGUMENT.findall(block)
        )
        found += sorted(filter(None, {*map(path_at, commands), *(path_at(each, "in") for each in typed)}))
    return tuple(dict.fromkeys(found))


def _writable_in(turn: object) -> Iterator[str | None]:
    """Yield a turn's directory, and those that were added to it, as by `--add-dir`."""
    yield path_at(turn, "cwd")
    yield from map(path_at, list_at(turn, "sandbox_policy", "writable_roots"))
    entries = list_at(turn, "permission_profile", "file_system", "entries")
    yield from (path_at(each, "path", "path") for each in entries if dig(each, "access") == "write")


def _blocks(path: str) -> Iterator[bytes]:
    with open_regular(path) as stream, decompressed(stream) if path.endswith(".zst") else stream as lines:
        yield from iter(lambda: lines.read(_BLOCK_BYTES) + lines.readline(_BLOCK_BYTES), b"")


def _read_head(home: str, stream: IO[bytes]) -> Session:
    # Copied history brings a second session_meta; only the first is this thread's.
    line = records_in(next(head_lines(stream), b""))
    first, *beside = list(dropwhile(lambda each: each.keys().isdisjoint(("timestamp", "payload")), line)) or [{}]
    if first and "type" not in first and "timestamp" in first and (thread := text_at(first, "id")):
        return _read_bare_records(thread, chain(beside, head_records(stream)))
    meta = dig(first, "payload")
    thread = text_at(meta, "id")
    if dig(first, "type") != "session_meta" or thread is None:
        raise ValueError("its first line is not a whole session_meta record")
    base = text_at(meta, "history_base", "thread_id")  # The rollout that contains the start of its history.
    if base is None and meta.get("history_base") is not None:
        raise ValueError("its history_base has an unknown shape")
    spawn = dig(meta, "source", "subagent", "thread_spawn")
    parent = text_at(meta, "parent_thread_id") or text_at(spawn, "parent_thread_id")
    return Session(
        id=thread,
        prompt=clipped(_first_prompt(beside, stream)),
        untitled=parent and f"Subagent {text_at(meta, 'agent_nickname') or thread}",
        project=path_at(meta, "cwd"),
        remote=remote_address(text_at(meta, "git", "repository_url")),
        branch=text_at(meta, "git", "branch"),
        parent=parent,
        owner=(home, parent) if parent else None,
        needs=((home, base),) if base else (),
    )


def _read_bare_records(thread: str, records: Iterable[Record]) -> Session:
    """Read the format of mid-2025, which has no forks or subagents and names its directory only in a message."""
    project = prompt = None
    for record in records:
        text = content_text(record.get("content")) if record.get("role") == "user" else None
        if text and not text.startswith(CONTEXT_TAGS):
            prompt = text
            break
        if text and text.startswith("<environment_context>") and (found := _CONTEXT_DIRECTORY.search(text)):
            project = project or path_at(found[1] or found[2])
    return Session(id=thread, prompt=clipped(prompt), project=project)


def _first_prompt(read_already: Iterable[Record], stream: IO[bytes]) -> str | None:
    lines = head_lines(stream, _PROMPT_SEARCH_BYTES)
    likely = (line for line in lines if b'"UserMessage"' in line or b'"user_message"' in line)
    for record in chain(read_already, chain.from_iterable(map(records_in, likely))):
        payload = record.get("payload")
        if dig(payload, "type") == "user_message":
            return text_at(payload, "message")
        if dig(payload, "item", "type") == "UserMessage":
            return content_text(dig(payload, "item", "content"))
    return None
