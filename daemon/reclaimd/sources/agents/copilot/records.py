"""What a Copilot CLI session says about itself, in each of its three layouts."""

import contextlib
import json
import os
import re
from typing import TypedDict

from reclaimd.host.records import (
    Record,
    head_records,
    open_regular,
    parse_time,
    path_at,
    read_tail,
    records_with,
    text_at,
)
from reclaimd.sources.base import clipped, remote_address

_END_BYTES = 128 * 1024
_WORKSPACE_BYTES = 1024 * 1024
_OLDEST_PROMPT = re.compile(rb'"role":\s*"user",\s*"content":\s*("(?:[^"\\]|\\.)*+")')


class Facts(TypedDict, total=False):
    """What a session's files say about it. It is empty if there is no record at all."""

    project: str | None
    git_root: str | None
    remote: str | None  # Only "owner/name".
    name: str | None
    named: bool
    prompt: str | None
    last_event: float | None


def read_folder(folder: str) -> Facts:
    """Read a session's directory.

    Raises OSError or ValueError. Starting and quitting leaves a workspace with no events.
    """
    facts = Facts()
    with contextlib.suppress(FileNotFoundError):
        facts = read_events(f"{folder}/events.jsonl")
    with contextlib.suppress(FileNotFoundError):
        workspace = _read_workspace(f"{folder}/workspace.yaml")
        facts["project"] = path_at(workspace, "cwd") or facts.get("project")
        facts["git_root"] = path_at(workspace, "git_root") or facts.get("git_root")
        facts["remote"] = remote_address(text_at(workspace, "repository")) or facts.get("remote")
        facts["name"] = clipped(text_at(workspace, "name") or text_at(workspace, "summary"))
        facts["named"] = workspace.get("user_named") == "true"
    return facts


def read_events(path: str) -> Facts:
    context = prompt = None
    with open_regular(path) as stream:
        understood = False
        for event in head_records(stream):
            understood = True
            if context is None and path_at(event, "data", "context", "cwd"):
                context = event["data"]["context"]
            if event.get("type") == "user.message" and (prompt := text_at(event, "data", "content")):
                break
        if not understood:
            raise ValueError(f"{os.path.basename(path)} holds no event")
        last = next(records_with(b'"timestamp"', read_tail(stream, _END_BYTES)), None)
    return Facts(
        project=path_at(context, "cwd"),
        git_root=path_at(context, "gitRoot"),
        remote=remote_address(text_at(context, "repository")),
        prompt=clipped(prompt),
        last_event=parse_time(text_at(last, "timestamp")),
    )


def read_oldest(path: str) -> Facts:
    """Read a session of the oldest layout: one JSON object, which names no project."""
    with open_regular(path) as stream:
        head = stream.read(_END_BYTES)
    if b'"sessionId"' not in head:
        raise ValueError("it names no session")
    match = _OLDEST_PROMPT.search(head)
    return Facts(prompt=clipped(json.loads(match[1])) if match else None)


def _read_workspace(path: str) -> Record:
    import yaml  # noqa: PLC0415 - Slow to import, and most scans do not need it.

    with open_regular(path) as stream:
        text = stream.read(_WORKSPACE_BYTES + 1)
    if len(text) > _WORKSPACE_BYTES:
        raise ValueError("workspace.yaml is larger than 1 MiB")
    try:
        # This loader makes only strings, so a session named `no` or `2024` keeps its name.
        workspace = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        workspace = None
    if not isinstance(workspace, dict):
        raise ValueError("workspace.yaml is not a YAML mapping")
    return workspace
