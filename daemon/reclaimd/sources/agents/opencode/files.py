"""The JSON format of releases before 1.2, and the side files that later ones still write."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from reclaimd.host.reader import Reader
from reclaimd.host.records import FINDER_FILE, dig, open_regular, path_at, read_document, text_at
from reclaimd.kinds import Kind
from reclaimd.model import Group, Verdict
from reclaimd.sources.agents.opencode.store import (
    GLOBAL,
    SAFE_ID,
    Copy,
    Format,
    Project,
    Store,
    outputs_named,
    sandboxes_in,
    seconds,
)
from reclaimd.sources.base import Lister, doubt, unreadable
from reclaimd.sources.session import Form, Session, file, tree

# Diffs and pasted images are stored inline.
_RECORD_BYTES = 128 * 2**20


def list_files(store: Store, reader: Reader) -> list[Session]:
    """Add the JSON files to the store, after the databases. Return the folders of parts that belong to no session."""
    lister = Lister(store.program.name, reader)
    _read_projects(store, reader)
    for scope in lister.names(store.root, f"{store.storage}/session"):
        for name in lister.names(store.root, folder := store.scope_directory(scope)):
            if (key := name.removesuffix(".json")) != name:
                store.copies.setdefault(key, []).append(Copy(Format.JSON, scope, f"{folder}/{name}"))
                store.facts[key].append(Session(records=file(f"{folder}/{name}")))
    unclaimed = _list_messages(store, lister, reader)
    for folder in ("session_diff", "todo", *store.program.side_folders):
        for key in _ids_in(store, folder, ".json", lister):
            store.facts[key].append(Session(paths=file(f"{store.storage}/{folder}/{key}.json")))
    for folder in ("session_share", "share"):
        for key in store.facts.keys() & _ids_in(store, folder, ".json", lister):
            store.facts[key].append(_read_share(store, f"{store.storage}/{folder}/{key}.json"))
    store.items += lister.failures
    for failure in lister.failures:
        store.unread_files += failure.vetoes
        # A directory of one project's records says nothing about another project's sessions. The others do.
        project = failure.path.removeprefix(store.scope_directory(""))
        for key, facts in store.facts.items():
            if project == failure.path or any(copy.project == project for copy in store.copies.get(key, ())):
                facts.append(Session(vetoes=failure.vetoes))
    group = Group(f"{store.storage}/part", "deleted message's folder", first_kind=Kind.CACHE.value)
    return [Session(("loose", path), kind=Kind.LOG, paths=tree(path), group=group, orphan=True) for path in unclaimed]


def _ids_in(store: Store, folder: str, suffix: str, lister: Lister) -> list[str]:
    names = lister.names(store.root, f"{store.storage}/{folder}")
    ids = (name.removesuffix(suffix) for name in names if name.endswith(suffix))
    return [key for key in ids if SAFE_ID.fullmatch(key) and (key in store.facts or key.startswith("ses_"))]


def _list_messages(store: Store, lister: Lister, reader: Reader) -> list[str]:
    """Add each session's messages and parts to it. Return the folders of parts whose message is in no session."""
    parts = f"{store.storage}/part"
    with_parts = dict.fromkeys(lister.names(store.root, parts))
    owners: dict[str, str] = {}
    for key in _ids_in(store, "message", "", lister):
        folder, folders, vetoes = f"{store.storage}/message/{key}", [], []
        try:
            names = _records_in(store, folder, reader)
        except OSError as error:
            names, vetoes = [], [unreadable(folder, error)]
            store.unread_files += vetoes
        for name in names:
            if (message := name.removesuffix(".json")) == name:
                vetoes.append(doubt(f"{folder}/{name}: it is not named like a message"))
            if message not in owners:  # Parts that two sessions claim are counted under the first.
                owners[message] = key
                folders += [f"{parts}/{message}"] if message in with_parts else []
            elif owners[message] != key:
                vetoes.append(doubt(f"its message {message} is also in another session"))
                store.facts[owners[message]].append(Session(vetoes=(vetoes[-1],)))
        store.folders[key] = [*folders, folder]
        store.with_messages.update([key] if names else ())
        paths = tuple([(Form.TREE, each) for each in store.folders[key]])
        store.facts[key].append(Session(paths=paths, vetoes=tuple(vetoes)))
    return [f"{parts}/{name}" for name in with_parts if name not in owners and name.startswith("msg_")]


def _read_share(store: Store, path: str) -> Session:
    """Keep a session that is shared. If the file only says that it was uploaded, it is deleted with the session."""
    if not store.program.syncs:
        return Session(vetoes=(store.program.shared,))
    try:
        return Session(paths=file(path), vetoes=(store.program.shared,) if read_document(path).get("url") else ())
    except (OSError, ValueError) as error:
        return Session(paths=file(path), vetoes=(unreadable(path, error),))


def _read_projects(store: Store, reader: Reader) -> None:
    folder = f"{store.storage}/project"
    try:
        names = reader.names(store.root, folder)
    except OSError as error:
        store.unread_projects.append(unreadable(folder, error))
        return
    for key in (name.removesuffix(".json") for name in names if name.endswith(".json")):
        try:
            record = read_document(path := f"{folder}/{key}.json")
            if record.get("id") != key or not SAFE_ID.fullmatch(key):
                raise ValueError("its id is not its file's name")
            store.projects.append(
                Project(key, path_at(record, "worktree"), folder, key != GLOBAL, sandboxes_in(record))
            )
        except (OSError, ValueError) as error:
            store.unread_projects.append(unreadable(path, error))


def read_record(store: Store, key: str, listed: Copy) -> tuple[Copy, Verdict | None]:
    """Read a session's JSON record, and say if it gives a reason to keep the session. Raises OSError or ValueError."""
    record = read_document(listed.path, _RECORD_BYTES)
    updated, created = dig(record, "time", "updated"), dig(record, "time", "created")
    copy = listed._replace(
        parent=record.get("parentID"),
        title=text_at(record, "title"),
        directory=path_at(record, "directory"),
        updated=seconds(updated, created),
        created=seconds(created),
    )
    if record.get("id") != key:
        return copy, doubt(f"{copy.path}: its id is not its file's name")
    if record.get("projectID") not in (copy.project, None):
        return copy, doubt(f"{copy.path}: it belongs to another project than its directory's")
    if (first := next(each for each in store.copies[key] if each.format is Format.JSON)) != listed:
        return copy, doubt(f"{copy.path}: {first.path} has the same id")
    return copy, store.program.shared if record.get("share") else None


def read_messages(store: Store, folders: Sequence[str], reader: Reader, *, searching: bool) -> Session:
    """Read a session's first prompt, and find the tool outputs that its parts mention."""
    *parts, messages = folders
    outputs = set[str]()
    try:
        for folder in parts if searching else ():
            for name in _records_in(store, folder, reader):
                with open_regular(f"{folder}/{name}") as stream:
                    outputs |= outputs_named(stream.read(_RECORD_BYTES))
    except OSError as error:
        store.unread_files.append(unreadable(error.filename or messages, error))
        return Session(vetoes=(store.unread_files[-1],))
    return Session(prompt=_first_prompt(store, messages, parts[0], reader) if parts else None, outputs=tuple(outputs))


def _first_prompt(store: Store, messages: str, first_parts: str, reader: Reader) -> str | None:
    """Read a session's first prompt. Ids ascend with time, and a session opens with its user's message."""
    with suppress(OSError, ValueError):
        if read_document(f"{messages}/{os.path.basename(first_parts)}.json").get("role") == "user":
            parts = (read_document(f"{first_parts}/{name}") for name in _records_in(store, first_parts, reader))
            return next(filter(None, map(said_in, parts)), None)
    return None


def said_in(part: object) -> str | None:
    """Return a part's text, unless OpenCode made it up."""
    return text_at(part, "text") if dig(part, "type") == "text" and not dig(part, "synthetic") else None


def _records_in(store: Store, folder: str, reader: Reader) -> list[str]:
    return [name for name in reader.names(store.root, folder) if name != FINDER_FILE]


def audit(store: Store, key: str) -> Iterator[str]:
    """Read a session's messages and parts, and yield a reason for each that is misplaced or is another session's."""
    for directory in store.folders.get(key, ()):
        *_above, folder, owner = directory.split("/")
        for name in sorted({*os.listdir(directory)} - {FINDER_FILE}):
            path = f"{directory}/{name}"
            expected = {"id": name.removesuffix(".json"), "sessionID": key}
            expected |= {"messageID": owner} if folder == "part" else {}
            if os.path.islink(path):
                yield f"{path}: it is a symbolic link"
            elif not name.endswith(".json") or not SAFE_ID.fullmatch(expected["id"]):
                yield f"{path}: it is not named like a {folder}"
            else:
                try:
                    record = read_document(path, _RECORD_BYTES)
                except (OSError, ValueError) as error:
                    yield unreadable(path, error).reason
                    continue
                if wrong := next((field for field in expected if record.get(field) != expected[field]), None):
                    yield f"{path}: its {wrong} is not {expected[wrong]}"
