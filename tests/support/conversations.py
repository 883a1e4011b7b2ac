"""Adds turns to a conversation that lies in a file."""

import json


def append(path, *records):
    """Bytes are written as they are."""
    with path.open("ab") as file:
        file.writelines((each if isinstance(each, bytes) else json.dumps(each).encode()) + b"\n" for each in records)


def claude_line(role, content, **extra):
    return {"type": role, "message": {"role": role, "content": content}, **extra}


def claude_answer(text):
    return claude_line("assistant", [{"type": "text", "text": text}])


def codex_line(kind, text):
    item = {"type": kind, "content": [{"type": "text", "text": text}]}
    return {"type": "event_msg", "payload": {"type": "item_completed", "item": item}}
