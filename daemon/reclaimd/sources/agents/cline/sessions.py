"""Cline's sessions. Each is a directory and a row, and Cline lists it for as long as either is left."""

import os
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from reclaimd.host.mounts import resolve
from reclaimd.host.reader import Reader
from reclaimd.host.records import content_text, dig, list_at, open_regular, parse_record, path_at, read_tail
from reclaimd.kinds import Kind
from reclaimd.model import Item, Verdict, is_within
from reclaimd.sources.agents.cline.records import Row, read_rows, typed_text
from reclaimd.sources.agents.cline.stores import HARNESS, Place, Store
from reclaimd.sources.base import Findings, Lister, doubt, unreadable, unrecognised
from reclaimd.sources.kit.copied_homes import with_originals
from reclaimd.sources.kit.databases import free_space_item, reading
from reclaimd.sources.kit.turns import Turn, TurnReader, turn_of
from reclaimd.sources.session import Form, Session, file

_MESSAGES_SUFFIX = ".messages.json"
_PROMPT_BYTES = 256 * 1024  # The system prompt ends the file of messages.
_WORKING_DIRECTORY = re.compile(rb'Working Directory: (/(?:[^"\\]|\\[^n])*+)\\n</env>')
_FILE_INDEX = "sessions.index.json"  # Cline uses it instead of the database if it cannot load SQLite.


def find_sessions(store: Store, reader: Reader) -> Findings:
    (root, folder), lister = store.sessions, Lister(HARNESS, reader)
    names = lister.names(root, folder)
    rows, items, vetoes = _read_database(store.database, reader)
    vetoes += [veto for failure in lister.failures for veto in failure.vetoes]
    if _FILE_INDEX in names:
        vetoes.append(doubt(f"{folder}/{_FILE_INDEX} may list it, and reclaimd does not edit that"))

    contents, unlisted = dict[str, list[str]](), dict[str, Verdict]()  # By session id.
    for key, path in ((name, f"{folder}/{name}") for name in names):
        try:
            contents[key] = [f"{path}/{name}" for name in reader.names(root, path)]
        except OSError as error:
            if os.path.islink(path) or not os.path.isfile(path):
                unlisted[key] = unreadable(error.filename or path, error)
    directories = {*contents, *unlisted}
    _give_subagents_their_messages(folder, contents, rows)

    sessions = []
    for key in sorted({*rows, *unlisted, *filter(contents.get, contents)}):
        row, manifest = rows.get(key), f"{folder}/{key}/{key}.json"
        facts, paths = row.facts if row else Session(), contents.get(key)
        own = [unlisted[key]] if key in unlisted else _layout_vetoes(folder, row, paths, manifest)
        entries = tuple((Form.ANY, path) for path in paths or () if path != manifest)
        sessions.append(
            facts._replace(
                key=(folder, key),
                id=key,
                paths=(*entries, (Form.FOLDER, f"{folder}/{key}")) if key in directories else entries,
                records=file(manifest) if manifest in (paths or ()) else (),
                untitled=f"Session {key}",
                owner=(folder, facts.parent) if facts.parent else None,
                vetoes=(*vetoes, *facts.vetoes, *own),
            )
        )
    stores = {key: row.messages_path.rsplit("/", 2)[0] for key, row in rows.items() if row.messages_path}
    return Findings(sessions=list(with_originals(sessions, folder, stores)), items=[*items, *lister.failures])


def _read_database(place: Place | None, reader: Reader) -> tuple[Mapping[str, Row], list[Item], list[Verdict]]:
    """Return the rows, the database's own items, and what keeps every session if the rows cannot be known."""
    if place is None or reader.file(*place) is None:
        return {}, [], [doubt("Cline's sessions.db was not found, so the session cannot be removed from it")]
    try:
        with reading(*place, reader) as database:
            return read_rows(database), list(free_space_item(HARNESS, database)), []
    except sqlite3.Error as error:
        veto = unreadable(place.path, error)
        return {}, [unrecognised(HARNESS, Kind.DATABASE, *place, veto)], [veto]


def _give_subagents_their_messages(folder: str, contents: dict[str, list[str]], rows: Mapping[str, Row]) -> None:
    """Move each subagent's messages from its main session's paths to its own.

    Only the last two names of the recorded path count, since a home can move.
    """
    for key, row in rows.items():
        if row.facts.parent and row.messages_path:
            holder, name = row.messages_path.split("/")[-2:]
            is_theirs = name.endswith(_MESSAGES_SUFFIX) and name != holder + _MESSAGES_SUFFIX
            if is_theirs and (path := f"{folder}/{holder}/{name}") in contents.get(holder, ()):
                contents[holder].remove(path)
                contents.setdefault(key, []).append(path)


def last_directory(session: Session) -> Session:
    """Read where a session last ran. After a resume in another project, only its system prompt says so."""
    for path in (path for _form, path in session.paths if path.endswith(_MESSAGES_SUFFIX)):
        with suppress(OSError), open_regular(path) as stream:
            for found in _WORKING_DIRECTORY.findall(read_tail(stream, _PROMPT_BYTES))[-1:]:
                return Session(directories=(path_at(parse_record(b'{"path":"%s"}' % found), "path"),))
    return Session()


def _layout_vetoes(folder: str, row: Row | None, paths: Sequence[str] | None, manifest: str) -> Iterator[Verdict]:
    """Yield a veto if a session's files are not where they should be. `paths` is None if it has no directory."""
    if row is None and manifest not in (paths or ()):
        yield doubt("it has neither a row nor a manifest that says what it is")
    # Only its row would be deleted, and the files would stay where they are.
    if row and row.messages_path and paths is None:
        try:
            if not is_within(resolve(row.messages_path), folder):
                yield doubt(f"its messages are at {row.messages_path}, outside {folder}")
        except OSError as error:
            yield unreadable(row.messages_path, error)


def read_turns(item: Item, reader: TurnReader) -> Iterator[Turn]:
    for path in item.paths if item.session else ():
        name = os.path.basename(path)
        if name == f"{item.session}{_MESSAGES_SUFFIX}" or (
            item.kind is Kind.SUBAGENT and name.endswith(_MESSAGES_SUFFIX)
        ):
            for message in list_at(reader.document(path), "messages"):
                # Reminders, hooks' output and errors are stored as messages too.
                if dig(message, "metadata", "displayRole") not in ("system", "status", "error"):
                    role, text = dig(message, "role"), content_text(dig(message, "content"))
                    yield from turn_of(role, typed_text(text) if role == "user" else text)
