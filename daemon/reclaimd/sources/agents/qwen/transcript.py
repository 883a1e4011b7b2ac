"""What the transcript of a Qwen Code session or subagent says about itself."""

import re
from itertools import chain
from typing import TypedDict

from reclaimd.host.records import (
    dig,
    head_records,
    list_at,
    open_regular,
    parse_time,
    path_at,
    records_with,
    text_at,
)
from reclaimd.sources.base import UUID, clipped
from reclaimd.sources.kit.outputs import overlapping_blocks

_ADDED_CONTEXT = "<system-reminder>"
_OUTPUT_END = r"[0-9a-f]{12}\.output"
TOOL_OUTPUT = re.compile(rf"[\w.-]+_{_OUTPUT_END}")
# Each starts with a literal, which makes the search many times faster.
_OUTPUT_MENTION = re.compile(rf"\.output(?<=_({_OUTPUT_END}))".encode())
_SUBAGENT_MENTION = re.compile(rf"/subagents/({UUID})/agent-([\w-]{{1,200}})\.jsonl".encode())


class Transcript(TypedDict):
    projects: list[str]  # Where it began and where it ended.
    prompt: str | None
    title: str | None
    named: bool  # The user chose the title.
    updated: float | None
    outputs: list[str]  # The `output_key` of each tool output that it mentions.
    subagents: list[list[str]]  # Of a fork: the session and id of each subagent whose transcript it mentions.


def output_key(path: str) -> str:
    """Return the random end of a tool output's name."""
    return path.rpartition("_")[2]


def read_transcript(path: str) -> Transcript:
    """Search the whole file, since a title or an output can be anywhere. Raises OSError or ValueError."""
    with open_regular(path) as stream:
        records = head_records(stream)
        if (first := next((each for each in records if text_at(each, "sessionId")), None)) is None:
            raise ValueError("it does not start with a session's record")
        prompt = next(filter(None, map(typed_text, chain([first], records))), None)
        title, outputs, subagents, block = None, set(), set(), b""
        stream.seek(0)
        for block in overlapping_blocks(stream):
            outputs.update(_OUTPUT_MENTION.findall(block))
            if dig(first, "forkedFrom"):
                subagents.update(_SUBAGENT_MENTION.findall(block))
            titles = (each for each in records_with(b'"custom_title"', block) if each.get("subtype") == "custom_title")
            title = next(titles, title)
    # A fork copies its records with their old times, so only the last one tells its age.
    last = next(records_with(b'"timestamp"', block), None)
    text = clipped(text_at(title, "systemPayload", "customTitle"))
    return Transcript(
        projects=[project for record in (first, last) if (project := path_at(record, "cwd"))],
        prompt=clipped(prompt),
        title=text,
        # A title that does not say where it came from may be the user's.
        named=text is not None and dig(title, "systemPayload", "titleSource") != "auto",
        updated=parse_time(text_at(last, "timestamp")),
        outputs=sorted(key.decode() for key in outputs),
        subagents=sorted([session.decode(), agent.decode()] for session, agent in subagents),
    )


def typed_text(record: object) -> str | None:
    """Return the prompt in a record. Qwen Code also stores its own notifications under the user's role."""
    if dig(record, "type") != "user" or dig(record, "subtype") not in (None, "mid_turn_user_message"):
        return None
    texts = (text_at(part, "text") for part in list_at(record, "message", "parts"))
    typed = "\n".join(text for text in texts if text and not text.startswith(_ADDED_CONTEXT))
    return text_at(record, "systemPayload", "displayText") or typed or None
