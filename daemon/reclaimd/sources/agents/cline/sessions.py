"""Cline's sessions. Each is a directory and a row, and Cline lists it for as long as either is left."""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from reclaimd.host.mounts import resolve
from reclaimd.host.reader import Reader, describe
from reclaimd.kinds import Kind
from reclaimd.model import Classification, Item, Shape, Target, Verdict, is_within, item_id, newest
from reclaimd.sources.agents.cline.records import Facts, Row, read_manifest, read_rows
from reclaimd.sources.agents.cline.stores import HARNESS, Place, Store
from reclaimd.sources.base import Lister, doubt, listed, other_directories, present, unreadable, unrecognised
from reclaimd.sources.kit.databases import free_space_item, reading
from reclaimd.text import one_line

MESSAGES_SUFFIX = ".messages.json"
_FILE_INDEX = "sessions.index.json"  # It takes the database's place where Cline cannot load SQLite.
_SCHEDULED = listed("the history of a schedule refers to it")
_OTHER_CLIENT = Verdict(Classification.PROTECTED, "report only, since Cline's command line did not make it")


@dataclass(slots=True)
class _Files:
    entries: dict[str, Target] = field(default_factory=dict)  # By name.
    directory: Target | None = None


def find_sessions(store: Store, reader: Reader) -> Iterator[Item]:
    (root, folder), lister = store.sessions, Lister(HARNESS, reader)
    names = lister.names(root, folder)
    rows, others, vetoes = _read_database(store.database, reader)
    yield from (*others, *lister.failures)
    vetoes += [veto for failure in lister.failures for veto in failure.vetoes]
    if _FILE_INDEX in names:
        vetoes.append(doubt(f"{folder}/{_FILE_INDEX} may list it, and reclaimd does not edit that"))

    files = {name: _measure(root, f"{folder}/{name}", reader) for name in names if not _is_file(f"{folder}/{name}")}
    _give_subagents_their_messages(files, rows)
    for key in sorted({*rows, *(key for key, own in files.items() if own.entries or _problem(own))}):
        yield _session_item(store.sessions, key, files.get(key, _Files()), rows.get(key), vetoes, reader)


def _read_database(place: Place | None, reader: Reader) -> tuple[Mapping[str, Row], list[Item], list[Verdict]]:
    """Return the rows, the database's own items, and what keeps every session if the rows cannot be known."""
    if place is None or reader.file(*place) is None:
        return {}, [], [doubt("Cline's sessions.db was not found, and a session must leave that too")]
    try:
        with reading(*place, reader) as database:
            return read_rows(database), list(free_space_item(HARNESS, database)), []
    except sqlite3.Error as error:
        veto = unreadable(place.path, error)
        return {}, [unrecognised(HARNESS, Kind.DATABASE, *place, veto)], [veto]


def _is_file(path: str) -> bool:
    return not os.path.islink(path) and os.path.isfile(path)


def _problem(files: _Files) -> str | None:
    return files.directory.problem if files.directory else None


def _measure(root: str, path: str, reader: Reader) -> _Files:
    if (directory := reader.empty_directory(root, path)) is None or directory.problem:
        return _Files(directory=directory)
    try:
        entries = present(*(reader.entry(root, f"{path}/{name}") for name in reader.names(root, path)))
    except OSError as error:
        return _Files(directory=directory._replace(problem=describe(error, path)))
    return _Files({os.path.basename(entry.path): entry for entry in entries}, directory)


def _give_subagents_their_messages(files: dict[str, _Files], rows: Mapping[str, Row]) -> None:
    """Move each subagent's messages from its main session's files to its own.

    Only the last two names of the recorded path count, since a home can move.
    """
    for key, row in rows.items():
        if row.parent and row.messages_path:
            holder, name = row.messages_path.split("/")[-2:]
            is_theirs = name.endswith(MESSAGES_SUFFIX) and name != holder + MESSAGES_SUFFIX
            if is_theirs and holder in files and (messages := files[holder].entries.pop(name, None)):
                files.setdefault(key, _Files()).entries[name] = messages


def _session_item(
    sessions: Place, key: str, files: _Files, row: Row | None, unread: Sequence[Verdict], reader: Reader
) -> Item:
    manifest, vetoes = files.entries.get(f"{key}.json"), list(unread)
    records = [row.facts] if row else []
    if manifest and not manifest.problem:
        try:
            records.append(Facts(*reader.remember(manifest, read_manifest)))
        except (OSError, ValueError) as error:
            vetoes.append(unreadable(manifest.path, error))
    facts, parent = next(iter(records), None), row.parent if row else None
    # The manifest goes after the other files, since without a row only it says whose they are.
    entries = sorted(files.entries.values(), key=lambda entry: entry is manifest)
    targets = (*entries, *present(files.directory, row.target if row else None))
    return Item(
        id=item_id(HARNESS, sessions.path, key),
        harness=HARNESS,
        kind=Kind.SUBAGENT if parent else Kind.TRANSCRIPT,
        title=one_line((facts and (facts.title or facts.prompt)) or f"Session {key}"),
        targets=targets,
        last_activity=newest(targets, *(each.active for each in records)),
        session=key,
        parent=parent,
        project=facts.project if facts else None,
        directories=other_directories(facts.project, *(each.workspace for each in records)) if facts else (),
        prompt=facts.prompt if facts else None,
        owner=parent and item_id(HARNESS, sessions.path, parent),
        vetoes=(*vetoes, *_vetoes(sessions, targets, row, records)),
        named=not parent and any(each.named for each in records),
        pinned_as=(item_id(HARNESS, "command-line session", ""),),  # The first release made one item of them all.
    )


def _vetoes(sessions: Place, targets: Sequence[Target], row: Row | None, records: Sequence[Facts]) -> Iterator[Verdict]:
    if not records and not any(target.problem for target in targets):
        yield doubt("it has neither a row nor a manifest that says what it is")
    if any(each.active is None for each in records):
        yield doubt("the time of its last activity cannot be read")
    if any(each.client != "cli" for each in records):
        yield _OTHER_CLIENT
    if row and row.scheduled:
        yield _SCHEDULED
    # Its row alone would go, and leave the files where they are.
    if row and row.messages_path and all(target.shape is Shape.ROWS for target in targets):
        try:
            if not is_within(resolve(row.messages_path), sessions.path):
                yield doubt(f"its messages are at {row.messages_path}, outside {sessions.path}")
        except OSError as error:
            yield unreadable(row.messages_path, error)
