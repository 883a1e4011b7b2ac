"""What the transcript of a Qwen Code session or subagent says about itself."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from reclaimd.host.records import (
    Record,
    content_text,
    dig,
    head_records,
    list_at,
    open_regular,
    overlapping_blocks,
    parse_time,
    path_at,
    read_document,
    records_with,
    text_at,
)
from reclaimd.model import Item
from reclaimd.sources.base import UUID
from reclaimd.sources.kit.locations import entered_worktrees, folder_name, working_directories
from reclaimd.sources.kit.turns import Turn, TurnReader, turn_of
from reclaimd.sources.session import Key, Session

_ADDED_CONTEXT = "<system-reminder>"
_OUTPUT_END = r"[0-9a-f]{12}\.output"
TOOL_OUTPUT = rf"[\w.-]+_({_OUTPUT_END})"
# Each starts with a literal, which makes the search many times faster.
_OUTPUT_MENTION = re.compile(rf"\.output(?<=_({_OUTPUT_END}))".encode())
_SUBAGENT_MENTION = re.compile(rf"/subagents/({UUID})/agent-([\w-]{{1,200}})\.jsonl".encode())


def subagent_key(session: str, agent: str) -> Key:
    """Return a subagent's key. It includes the session, since some models reuse an agent id in each."""
    return "subagent", session, agent


def read_transcript(path: str) -> Session:
    """Search the whole file, since a title or an output can be anywhere."""
    with open_regular(path) as stream:
        records = head_records(stream)
        first = next((each for each in records if "sessionId" in each), None)
        if text_at(first, "sessionId") is None:
            raise ValueError("it does not start with a session's record")
        prompt = next(filter(None, map(typed_text, chain([first], records))), None)
        titles, outputs, subagents, visited, block = list[Record](), set(), set(), set[str](), b""
        for block in overlapping_blocks(stream):
            outputs.update(_OUTPUT_MENTION.findall(block))
            visited.update(working_directories(block), filter(None, _added_directories(block)))
            if dig(first, "forkedFrom"):
                subagents.update(_SUBAGENT_MENTION.findall(block))
            titles[:0] = (each for each in records_with(b'"custom_title"', block) if _title_in(each))  # Last first.
    # A fork copies its records with their old times, so only the last one tells its age.
    last = next(records_with(b'"timestamp"', block), None)
    projects = [project for record in (first, last) if (project := path_at(record, "cwd"))]
    stem, name = path.removesuffix(".jsonl"), next(map(_title_in, titles), None)
    is_subagent = os.path.basename(stem).startswith("agent-")
    own_session = stem.split("/")[-2 if is_subagent else -1]
    return Session(
        title=None if is_subagent else name,
        prompt=prompt,
        last_activity=parse_time(text_at(last, "timestamp")),
        # A session that was moved to another directory lies in that one's folder.
        project=min(projects, key=lambda each: f"/projects/{folder_name(each)}/" not in path, default=None),
        directories=(*projects, *sorted(visited)),
        branch=text_at(first, "gitBranch"),
        # A fork names the transcripts of the background subagents that its original started.
        needs=tuple(subagent_key(*map(bytes.decode, each)) for each in subagents if each[0].decode() != own_session),
        outputs=tuple(output.decode() for output in outputs),
        # A title that does not say where it came from may be the user's. Unarchiving can add an automatic one after it.
        named=not is_subagent and any(dig(each, "systemPayload", "titleSource") != "auto" for each in titles),
    )


def _added_directories(block: bytes) -> Iterator[str | None]:
    """Yield the directories that `/directory add` listed in its answer. Nothing else records them."""
    for record in records_with(b'"/dir', block):
        for answer in list_at(record, "systemPayload", "outputHistoryItems"):
            for path in re.findall("(?m)^- (.+)", text_at(answer, "text") or ""):
                yield path_at(os.path.join(path_at(record, "cwd") or "", path))


def _title_in(record: Record) -> str | None:
    return text_at(record, "systemPayload", "customTitle") if record.get("subtype") == "custom_title" else None


def read_side_files(session: Session) -> Session:
    """Read a subagent's title, and the worktrees that a session entered."""
    worktrees = [_side_file(path) for _form, path in session.paths if path.endswith(".worktree.json")]
    meta = next((_side_file(path) for _form, path in session.paths if path.endswith(".meta.json")), None)
    return entered_worktrees(session.project, worktrees)._replace(title=text_at(meta, "description"))


def _side_file(path: str) -> Record:
    with suppress(OSError, ValueError):
        return read_document(path)
    return {}


def typed_text(record: object) -> str | None:
    """Return the prompt in a record. Qwen Code also stores its own notifications under the user's role."""
    if dig(record, "type") != "user" or dig(record, "subtype") not in (None, "mid_turn_user_message"):
        return None
    texts = (text_at(part, "text") for part in list_at(record, "message", "parts"))
    typed = "\n".join(text for text in texts if text and not text.startswith(_ADDED_CONTEXT))
    return text_at(record, "systemPayload", "displayText") or typed or None


def read_turns(item: Item, reader: TurnReader) -> Iterator[Turn]:
    if not item.path.endswith(".jsonl"):  # Only side files are left of it.
        return
    for record in reader.records(item.path, b'"user"', b'"assistant"'):
        if record.get("type") == "assistant":
            parts = [part for part in list_at(record, "message", "parts") if not dig(part, "thought")]
            yield from turn_of("assistant", content_text(parts))
        else:
            yield from turn_of("user", typed_text(record))
