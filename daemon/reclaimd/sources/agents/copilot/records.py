"""What a Copilot CLI session says about itself, in each of its three layouts."""

import contextlib
import json
import os
import re
from collections.abc import Container, Iterator

from reclaimd.host.records import (
    content_text,
    dig,
    head_records,
    list_at,
    open_regular,
    parse_record,
    parse_time,
    path_at,
    read_tail,
    records_with,
    text_at,
)
from reclaimd.model import Item
from reclaimd.shapes import Shape
from reclaimd.sources.agents.copilot.outputs import read_mentions
from reclaimd.sources.base import UUID, clipped, doubt, listed, remote_address
from reclaimd.sources.kit.locations import blocks_to_search, working_directories
from reclaimd.sources.kit.turns import Turn, TurnReader, turn_of
from reclaimd.sources.session import Session, merged

EVENTS, WORKSPACE, OF_EDITOR = "events.jsonl", "workspace.yaml", "vscode.metadata.json"
WORKING_FOLDERS = ("files", "research")  # In a session's folder: what the agent made, rather than said.
SESSION_ID = re.compile(UUID)
_END_BYTES = 128 * 1024
_WORKSPACE_BYTES = 1024 * 1024
_OLDEST_PROMPT = re.compile(rb'"role":\s*"user",\s*"content":\s*("(?:[^"\\]|\\.)*+")')
# Only the system prompt records what `--add-dir` and `/add-dir` added.
_ADDED_DIRECTORIES = re.compile(rb'Additional directories[^"\\]{0,80}((?:\\n +- `(?:[^"\\]|\\[^n])*+)++)')
_OWN_CLIENTS = (None, "github/cli", "sdk")  # The last is a script that gives no name.
_ROLES = {"user.message": "user", "assistant.message": "assistant"}


def read_record(since: float | None, path: str, *, whole_since: float) -> Session:
    """Read a session in any layout. `since` is the time of the earliest tool output. Raises OSError or ValueError."""
    if os.path.isdir(path):
        return _read_folder(path, since, whole_since)
    facts = _read_events(path, whole_since) if path.endswith(".jsonl") else _read_oldest(path)
    return facts._replace(outputs=read_mentions(path, since))


def _read_folder(folder: str, since: float | None, whole_since: float) -> Session:
    """Read a session's directory. Starting and quitting leaves a workspace with no events."""
    key, names, found = os.path.basename(folder), os.listdir(folder), []
    if WORKSPACE in names:
        found.append(_read_workspace(f"{folder}/{WORKSPACE}", is_empty=EVENTS not in names))
    if EVENTS in names:
        events = f"{folder}/{EVENTS}"
        found.append(_read_events(events, whole_since)._replace(outputs=read_mentions(events, since)))
    is_stranger = not found and not SESSION_ID.fullmatch(key)
    layout = Session(
        untitled=f"{'Session' if EVENTS in names else 'Empty session' if found else 'Lost session'} {key}",
        note=_documents_note(folder, names),
        outputs=tuple(name for name in names if name.startswith("inuse.")),  # These link it to a crash's outputs.
        orphan=not found and not is_stranger,
        named=OF_EDITOR in names and _has_editors_name(f"{folder}/{OF_EDITOR}"),
        vetoes=(doubt("it has neither a session's name nor a session's files"),) if is_stranger else (),
    )
    return merged([*found, layout])


def _has_editors_name(path: str) -> bool:
    """Earlier releases of VS Code record a new name only in their own file."""
    with open_regular(path) as stream:
        return b'"customTitle"' in stream.read(_WORKSPACE_BYTES)


def _documents_note(folder: str, names: Container[str]) -> str | None:
    """Name the documents that the agent wrote for the user in a session. Nothing copies them into the project."""
    held = ["plan.md"] if "plan.md" in names else []
    for name in WORKING_FOLDERS:
        with contextlib.suppress(OSError):
            held += [f"{name}/"] if name in names and os.listdir(f"{folder}/{name}") else []
    return f"contains what may be the only copy: {', '.join(held)}" if held else None


def _read_events(path: str, whole_since: float) -> Session:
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
            raise ValueError(f"{os.path.basename(path)} contains no event")
        last = next(records_with(b'"timestamp"', read_tail(stream, _END_BYTES)), None)
        visited = set[str]().union(*map(_directories, blocks_to_search(stream, whole_since)))
    return Session(
        project=path_at(context, "cwd"),
        directories=(path_at(context, "gitRoot"), *sorted(visited)),
        remote=remote_address(text_at(context, "repository")),
        branch=text_at(context, "branch"),
        prompt=clipped(prompt),
        last_activity=parse_time(text_at(last, "timestamp")),
    )


def _directories(block: bytes) -> set[str]:
    """Return the directories that some events ran in, as after /cwd, and those that the user added."""
    lists = (text_at(parse_record(b'{"list":"%s"}' % each), "list") for each in set(_ADDED_DIRECTORIES.findall(block)))
    added = (path_at(path) for text in lists for path in re.findall("`(.*)`", text or ""))
    return working_directories(block).union(filter(None, added))


def _read_oldest(path: str) -> Session:
    """Read a session of the oldest layout: one JSON object, which names no project."""
    with open_regular(path) as stream:
        head = stream.read(_END_BYTES)
    if b'"sessionId"' not in head:
        raise ValueError("it names no session")
    match = _OLDEST_PROMPT.search(head)
    return Session(prompt=clipped(json.loads(match[1])) if match else None)


def _read_workspace(path: str, *, is_empty: bool) -> Session:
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
    # Editors and the desktop app share this store, but keep the user's pins and titles in their own files.
    client = clipped(text_at(workspace, "client_name"))
    of_client = listed(f"{client} made it, and may have it pinned; delete it there")
    return Session(
        title=clipped(text_at(workspace, "name") or text_at(workspace, "summary")),
        project=path_at(workspace, "cwd"),
        directories=(path_at(workspace, "git_root"),),
        remote=remote_address(text_at(workspace, "repository")),  # Only "owner/name".
        branch=text_at(workspace, "branch"),
        # Before `user_named` existed, only the user set `name`. The automatic title was `summary`.
        named=workspace["user_named"] == "true" if "user_named" in workspace else bool(text_at(workspace, "name")),
        vetoes=() if is_empty or client in _OWN_CLIENTS else (of_client,),
    )


def read_turns(item: Item, reader: TurnReader) -> Iterator[Turn]:
    """Read the newest layout, into which any other was copied."""
    path = item.path
    if item.targets[-1].shape is Shape.TREE:
        if EVENTS in reader.storage.names(path):
            yield from _turns_in_events(f"{path}/{EVENTS}", reader)
    elif path.endswith(".jsonl"):
        yield from _turns_in_events(path, reader)
    elif path.endswith(".json"):
        for message in list_at(reader.document(path), "chatMessages"):
            yield from turn_of(dig(message, "role"), content_text(dig(message, "content")))


def _turns_in_events(path: str, reader: TurnReader) -> Iterator[Turn]:
    for event in reader.records(path, b'"user.message"', b'"assistant.message"'):
        role = _ROLES.get(text_at(event, "type") or "")
        # A subagent's turns lie in its session's file, and its prompt is the assistant's words.
        yield from turn_of("assistant" if role and event.get("agentId") else role, text_at(event, "data", "content"))
