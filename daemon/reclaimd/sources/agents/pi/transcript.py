"""What a pi transcript says about itself."""

import re
from typing import TypedDict

from reclaimd.host.records import (
    content_text,
    dig,
    head_records,
    open_regular,
    parse_time,
    path_at,
    records_with,
    text_at,
)
from reclaimd.sources.base import clipped
from reclaimd.sources.kit.outputs import overlapping_blocks

TOOL_OUTPUT = re.compile(r"pi-bash-[0-9a-f]{16}\.log")
_MENTION = re.compile(TOOL_OUTPUT.pattern.encode())


class Transcript(TypedDict):
    session: str
    project: str | None
    prompt: str | None
    name: str | None  # The user gave it.
    updated: float | None
    outputs: list[str]  # The file names of the tool outputs that it mentions.


def read_transcript(path: str) -> Transcript:
    """Search the whole file, since a name or an output can be anywhere. Raises OSError or ValueError."""
    with open_regular(path) as stream:
        records = head_records(stream)
        header = next((each for each in records if each.get("type") == "session"), None)
        if (session := text_at(header, "id")) is None:
            raise ValueError("it does not start with a session's header")
        prompts = (dig(each, "message", "content") for each in records if dig(each, "message", "role") == "user")
        prompt = next(filter(None, map(content_text, prompts)), None)
        info, outputs, block = None, set(), b""
        stream.seek(0)
        for block in overlapping_blocks(stream):
            outputs.update(_MENTION.findall(block))
            infos = (each for each in records_with(b'"session_info"', block) if each.get("type") == "session_info")
            info = next(infos, info)
    return Transcript(
        session=session,
        project=path_at(header, "cwd"),
        prompt=clipped(prompt),
        name=clipped((text_at(info, "name") or "").strip()) or None,
        updated=parse_time(text_at(next(records_with(b'"timestamp"', block), None), "timestamp")),
        outputs=sorted(name.decode() for name in outputs),
    )
