"""Gathers each Codex thread's rollouts, side files and rows into one item."""

import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from reclaimd.host.mounts import resolve_or_keep
from reclaimd.host.presence import is_absent
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Item, Lock, Target, Verdict, item_id, newest
from reclaimd.sources.agents.codex.app import Keeps, read_app
from reclaimd.sources.agents.codex.index import Folder, Index, Indexed
from reclaimd.sources.agents.codex.rollout import ROLLOUT_NAME, Rollout, read_rollout
from reclaimd.sources.agents.codex.unread import latest_unread, started_at, unread_vetoes
from reclaimd.sources.base import UUID, Lister, doubt, other_directories, present, unreadable
from reclaimd.sources.kit.keeps import with_keeps_of_twin
from reclaimd.text import one_line

HARNESS = "codex"
_SIDE_FILES = {
    "shell_snapshots": re.compile(rf"({UUID})(\.\d+)?\.sh"),
    "tui-thread-reference-capabilities": re.compile(f"({UUID})"),
}


@dataclass(slots=True)
class _Thread:
    files: list[Target] = field(default_factory=list)
    rollout_ids: list[str] = field(default_factory=list)
    rollouts: list[Rollout] = field(default_factory=list)
    sides: list[Target] = field(default_factory=list)
    vetoes: list[Verdict] = field(default_factory=list)


def find_threads(home: str, databases: Sequence[Folder], reader: Reader) -> tuple[list[Item], Keeps]:
    """Return a home's threads, and its keeps, which may also name threads of another home."""
    lister = Lister(HARNESS, reader)
    threads: defaultdict[str, _Thread] = defaultdict(_Thread)
    unread = []
    # By name, so that a reverted thread's later file comes after the one it builds on.
    for path, match in sorted(_rollout_paths(home, lister), key=lambda found: found[1][0]):
        if file := reader.file(home, path):
            thread = threads[match[1]]
            thread.files.append(file)
            thread.rollout_ids.append(match[2] or match[1])
            if not _read_into(thread, match[1], file, reader) and (file.size_bytes or file.problem):
                unread.append(path)
    latest = latest_unread(unread, [item.path for item in lister.failures])
    for key, thread in threads.items():
        thread.vetoes += unread_vetoes(_started(key, thread), latest)
    hidden = next((item.path for item in lister.failures), None)
    for folder, pattern in _SIDE_FILES.items():
        for side in filter(None, map(pattern.fullmatch, lister.names(home, f"{home}/{folder}"))):
            threads[side[1]].sides += present(reader.file(home, f"{home}/{folder}/{side[0]}"))

    owners = {rollout: key for key, thread in threads.items() for rollout in thread.rollout_ids}
    for thread in threads.values() if hidden else ():
        parents = {rollout["parent"] for rollout in thread.rollouts} - {None}
        if not thread.files or not parents <= owners.keys():
            thread.vetoes.append(doubt(f"its session may be in {hidden}, which cannot be read"))
    shared, has_locks = [], False
    try:
        has_locks = not is_absent(f"{home}/thread-writer-locks")
    except OSError as error:
        shared.append(unreadable(f"{home}/thread-writer-locks", error))
    with Index(databases, reader) as index:
        keeps = read_app(home, reader).with_index(index.pinned, index.vetoes)
        shared += keeps.doubts
        items = [
            _thread_item(home, key, thread, index, keeps, owners, shared, has_locks)
            for key, thread in threads.items()
            if thread.files or thread.sides
        ]
    return items + lister.failures, keeps


def with_keeps_of_other_homes(home: str, threads: Sequence[Item], others: Mapping[str, Keeps]) -> list[Item]:
    """Apply the keeps of each home that has no file of its own for a thread, as when its `sessions` is a link.

    Where that home has a file or a link to one, it has an item too, and `spread_keeps` compares the two.
    """
    result = list(threads)
    for other, keeps in others.items():
        real_folder = cache(resolve_or_keep)
        for position, item in enumerate(result):
            if item.session is None or item.orphan:
                continue
            folder, name = os.path.split(other + item.path.removeprefix(home))
            is_linked = real_folder(folder) == os.path.dirname(item.path)
            is_named, vetoes = item.session in keeps.pinned, keeps.sidebar_vetoes(item.session)
            if is_linked:
                paths = [f"{folder}/{name}"]
                result[position] = with_keeps_of_twin(
                    item, named=is_named, vetoes=vetoes + keeps.doubts, pinned_as=paths
                )
            elif (is_named or vetoes) and not os.path.lexists(f"{folder}/{name}"):
                result[position] = with_keeps_of_twin(item, named=is_named, vetoes=vetoes, pinned_as=())
    return result


def _rollout_paths(home: str, lister: Lister) -> Iterator[tuple[str, re.Match[str]]]:
    folders = [f"{home}/sessions", f"{home}/archived_sessions"]
    while folders:
        folder = folders.pop()
        for name in lister.names(home, folder):
            if match := ROLLOUT_NAME.fullmatch(name):
                yield f"{folder}/{name}", match
            elif name.isdigit():
                folders.append(f"{folder}/{name}")


def _started(key: str, thread: _Thread) -> float | None:
    """Return when a thread began, or None if only the rollouts of its reverts were found."""
    return started_at(thread.files[thread.rollout_ids.index(key)].path) if key in thread.rollout_ids else None


def _read_into(thread: _Thread, key: str, file: Target, reader: Reader) -> bool:
    if file.problem:
        return False
    try:
        rollout = reader.remember(file, read_rollout)
    except (OSError, ValueError) as error:
        thread.vetoes.append(unreadable(file.path, error))
        return False
    if rollout["thread"] != key:
        thread.vetoes.append(doubt(f"{file.path} holds another thread than its name says"))
    thread.rollouts.append(rollout)
    return True


def _thread_item(
    home: str,
    key: str,
    thread: _Thread,
    index: Index,
    keeps: Keeps,
    owners: Mapping[str, str],
    shared: list[Verdict],
    has_locks: bool,
) -> Item:
    def first(fact: str) -> str | None:
        return next((str(value) for rollout in thread.rollouts if (value := rollout.get(fact))), None)

    indexed = index.threads.get(key, Indexed())
    try:
        rows = tuple(index.rows_of(list(dict.fromkeys([key, *thread.rollout_ids]))))
    except sqlite3.Error as error:
        rows = ()
        thread.vetoes.append(unreadable("Codex's databases", error))
    # Rows go first: a file without rows is indexed again, but rows without a file keep the messages for good.
    # A later rollout goes before the one it builds on, so that what an interruption leaves is whole.
    targets = (*rows, *thread.sides, *reversed(thread.files))
    bases = {owners.get(rollout["base"] or "") for rollout in thread.rollouts} | {indexed.attached_to}
    parent, prompt = first("parent"), first("prompt") or indexed.title
    nameless = f"Subagent {first('nickname') or key}" if parent else f"Thread {key}"
    places = (place for each in thread.rollouts for place in (each["project"], each["last_directory"]))
    lock = Lock(home, f"{home}/thread-writer-locks/{key}.lock", guard=".coordination.lock")
    return Item(
        id=item_id(HARNESS, home, key),
        harness=HARNESS,
        kind=Kind.SUBAGENT if parent else Kind.TRANSCRIPT,
        title=one_line(indexed.name or indexed.title or prompt or nameless),
        targets=targets,
        last_activity=newest(targets, indexed.updated, *(rollout["last_record"] for rollout in thread.rollouts)),
        session=key,
        parent=parent,
        project=first("project"),
        directories=other_directories(first("project"), *places),
        remote=first("remote"),
        prompt=prompt or None,
        orphan=not thread.files,
        owner=parent and item_id(HARNESS, home, parent),
        needs=tuple(item_id(HARNESS, home, base) for base in sorted(filter(None, bases - {key}))),
        vetoes=(*thread.vetoes, *keeps.sidebar_vetoes(key), *shared),
        # The TUI names threads unasked, so only a pin shows the user's will.
        named=key in keeps.pinned,
        locks=(lock,) if has_locks else (),
        # Archiving moves the rollouts. Subagents are moved along with their parent.
        archived=bool(thread.files) and thread.files[-1].path.startswith(f"{home}/archived_sessions/"),
    )
