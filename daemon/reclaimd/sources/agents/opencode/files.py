"""The JSON format of releases before 1.2, and the side files that later ones still write."""

import contextlib
import math
import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from reclaimd.host.cache import Found
from reclaimd.host.reader import Reader, describe
from reclaimd.host.records import FINDER_FILE, Record, dig, open_regular, path_at, read_document, text_at
from reclaimd.kinds import Kind
from reclaimd.model import Target, Verdict
from reclaimd.sources.agents.opencode.store import (
    GLOBAL,
    SAFE_ID,
    Copy,
    Format,
    Project,
    Session,
    Store,
    outputs_named,
    seconds,
)
from reclaimd.sources.base import Lister, as_scratch, clipped, doubt, loose, may_precede, present, unreadable

# Diffs and pasted images are stored inline.
RECORD_BYTES = 128 * 2**20


def read_files(store: Store, reader: Reader) -> None:
    """Add the JSON files to the store. Read the databases first: they can describe a session whose file is damaged."""
    lister = Lister(store.harness, reader)
    _read_projects(store, reader)
    for scope in lister.names(store.root, f"{store.storage}/session"):
        _read_scope(store, scope, lister, reader)
    for folder in ("session_diff", "todo", *store.program.side_folders):
        for key in _ids_in(store, folder, ".json", lister):
            store.sessions[key].sides += present(reader.file(store.root, f"{store.storage}/{folder}/{key}.json"))
    for folder in ("session_share", "share"):
        for key in store.sessions.keys() & _ids_in(store, folder, ".json", lister):
            _read_share(store, store.sessions[key], f"{store.storage}/{folder}/{key}.json", reader)
    unclaimed = _read_messages(store, lister, reader)
    store.unread_files += [item.vetoes[0] for item in lister.failures]
    store.items += lister.failures
    # A directory of one project's records says nothing about another project's sessions. The others do.
    scopes = f"{store.storage}/session/"
    for failure in lister.failures:
        project = failure.path.removeprefix(scopes) if failure.path.startswith(scopes) else None
        for session in store.sessions.values():
            if project is None or any(copy.project == project for copy in session.copies):
                session.vetoes += failure.vetoes
    for parts in present(*(reader.tree(store.root, f"{store.storage}/part/{message}") for message in unclaimed)):
        store.items.append(as_scratch(loose(store.harness, Kind.CACHE, parts, "deleted message's folder")))


def audit(key: str, session: Session) -> Iterator[str]:
    """Read a session's messages and parts, and yield a reason for each that is misplaced or is another session's."""
    for tree in session.content:
        *_above, folder, owner = tree.path.split("/")
        for name in _records_in(tree.path):
            path = f"{tree.path}/{name}"
            expected = {"id": name.removesuffix(".json"), "sessionID": key}
            expected |= {"messageID": owner} if folder == "part" else {}
            if os.path.islink(path):
                yield f"{path}: it is a symbolic link"
            elif not name.endswith(".json") or not SAFE_ID.fullmatch(expected["id"]):
                yield f"{path}: it is not named like a {folder}"
            else:
                try:
                    record = read_document(path, RECORD_BYTES)
                except (OSError, ValueError) as error:
                    yield unreadable(path, error).reason
                    continue
                if wrong := next((field for field in expected if record.get(field) != expected[field]), None):
                    yield f"{path}: its {wrong} is not {expected[wrong]}"


def _ids_in(store: Store, folder: str, suffix: str, lister: Lister) -> list[str]:
    names = lister.names(store.root, f"{store.storage}/{folder}")
    ids = (name.removesuffix(suffix) for name in names if name.endswith(suffix))
    return [key for key in ids if SAFE_ID.fullmatch(key) and (key in store.sessions or key.startswith("ses_"))]


def _read_share(store: Store, session: Session, path: str, reader: Reader) -> None:
    """Keep a session that is shared. If the file only says that it was uploaded, it goes with the session."""
    if store.program.syncs:
        session.sides += present(reader.file(store.root, path))
    try:
        if not store.program.syncs or read_document(path).get("url"):
            session.vetoes.append(store.program.shared)
    except (OSError, ValueError) as error:
        session.vetoes.append(unreadable(path, error))


def _read_projects(store: Store, reader: Reader) -> None:
    folder = path = f"{store.storage}/project"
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
            store.projects.append(Project(key, path_at(record, "worktree"), folder, key != GLOBAL))
        except (OSError, ValueError) as error:
            store.unread_projects.append(unreadable(path, error))


def _read_scope(store: Store, scope: str, lister: Lister, reader: Reader) -> None:
    folder = store.scope_directory(scope)
    members, unread = [], []
    for name in lister.names(store.root, folder):
        if not name.endswith(".json") or (file := reader.file(store.root, f"{folder}/{name}")) is None:
            continue
        key = name.removesuffix(".json")
        session = store.sessions[key]
        members.append(session)
        session.records.append(file)
        if veto := _read_record_into(store, key, scope, file, reader):
            session.vetoes.append(veto)
            if not session.copies and (file.size_bytes or file.problem):
                unread.append(file)
    if not unread:
        return
    latest = max(unread, key=lambda file: file.mtime or math.inf)
    for session in members:
        if any(may_precede(copy.created, latest.mtime) for copy in session.copies):
            session.vetoes.append(doubt(f"{latest.path} cannot be read, and may be its subagent; repair or move that"))


def _read_record_into(store: Store, key: str, scope: str, file: Target, reader: Reader) -> Verdict | None:
    session = store.sessions[key]
    if file.problem:
        return doubt(file.problem)
    try:
        stated, project, shared, *facts = reader.remember(file, _read_record)
    except (OSError, ValueError) as error:
        return unreadable(file.path, error)
    session.copies.append(Copy(Format.JSON, scope, *facts))
    if stated != key:
        return doubt(f"{file.path}: its id is not its file's name")
    if project not in (scope, None):
        return doubt(f"{file.path}: it belongs to another project than its directory's")
    if len(session.records) > 1:
        return doubt(f"{file.path}: {session.records[0].path} has the same id")
    return store.program.shared if shared else None


def _read_record(path: str) -> list[Any]:
    record = read_document(path, RECORD_BYTES)
    updated, created = dig(record, "time", "updated"), dig(record, "time", "created")
    times = [seconds(updated, created), seconds(created)]
    identity = [record.get("id"), record.get("projectID"), bool(record.get("share"))]
    return [*identity, record.get("parentID"), text_at(record, "title"), path_at(record, "directory"), *times]


def _read_messages(store: Store, lister: Lister, reader: Reader) -> list[str]:
    """Add each session's messages and parts to it. Return the messages that have parts but belong to no session."""
    with_parts = lister.names(store.root, f"{store.storage}/part")
    searching = bool(store.outputs)  # Only tool output calls for reading every part.
    owners: dict[str, Session] = {}
    for key in _ids_in(store, "message", "", lister):
        session, folder = store.sessions[key], f"{store.storage}/message/{key}"
        found = reader.reuse(folder, str(searching), partial(_measure_messages, store, folder, reader, searching))
        names, prompt, outputs = found.facts
        for message in (name.removesuffix(".json") for name in names):
            if (owner := owners.setdefault(message, session)) is not session:
                for each in (owner, session):
                    each.vetoes.append(doubt(f"its message {message} is also in another session"))
        if stray := next((name for name in names if not name.endswith(".json")), None):
            session.vetoes.append(doubt(f"{folder}/{stray}: it is not named like a message"))
        # Parts that two sessions claim are counted under the first.
        session.content += [
            tree for tree in found.targets if owners.get(tree.path.rpartition("/")[2], session) is session
        ]
        session.prompt = session.prompt or prompt
        session.has_messages |= bool(names)
        session.outputs.update(outputs)
        store.unread_files += [doubt(tree.problem) for tree in found.targets if tree.problem][:1]
    return [name for name in with_parts if name not in owners and name.startswith("msg_")]


def _measure_messages(store: Store, folder: str, reader: Reader, searching: bool) -> Found:
    """Measure one session's parts and then its messages. The facts are the messages' names, the prompt and outputs."""
    if (messages := reader.tree(store.root, folder)) is None:
        return Found(facts=([], None, []))
    names: list[str] = []
    parts: tuple[Target, ...] = ()
    try:
        names = [] if messages.problem else [name for name in reader.names(store.root, folder) if name != FINDER_FILE]
        ids = dict.fromkeys(name.removesuffix(".json") for name in names)
        parts = present(*(reader.tree(store.root, f"{store.storage}/part/{message}") for message in ids if message))
        if not any(tree.problem for tree in (*parts, messages)):
            facts = (names, _first_prompt(store, folder), _outputs_in(parts) if searching else [])
            return Found(targets=(*parts, messages), facts=facts)
    except OSError as error:
        messages = messages._replace(problem=describe(error, folder))
    return Found(targets=(*parts, messages), facts=(names, None, []))


def _first_prompt(store: Store, messages: str) -> str | None:
    """Read a session's first prompt. Ids ascend with time, and a session opens with its user's message."""
    with contextlib.suppress(OSError, ValueError):
        first = min(_records_in(messages))
        if read_document(f"{messages}/{first}").get("role") == "user":
            folder = f"{store.storage}/part/{first.removesuffix('.json')}"
            parts = (read_document(f"{folder}/{name}") for name in _records_in(folder))
            return next(filter(None, map(_typed_text, parts)), None)
    return None


def _records_in(folder: str) -> list[str]:
    return sorted(name for name in os.listdir(folder) if name != FINDER_FILE)


def _typed_text(part: Record) -> str | None:
    text = text_at(part, "text") if part.get("type") == "text" and not part.get("synthetic") else None
    return clipped(text)


def _outputs_in(parts: Sequence[Target]) -> list[str]:
    names = set()
    for tree in parts:
        for name in os.listdir(tree.path):
            with open_regular(f"{tree.path}/{name}") as stream:
                names |= outputs_named(stream.read(RECORD_BYTES))
    return sorted(names)
