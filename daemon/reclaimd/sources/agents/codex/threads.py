"""Lists each Codex thread's rollouts, side files and rows."""

import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from reclaimd.host.mounts import resolve_or_keep
from reclaimd.host.presence import is_absent
from reclaimd.host.reader import Reader
from reclaimd.model import Item, Lock
from reclaimd.sources.agents.codex.app import Keeps, read_keeps
from reclaimd.sources.agents.codex.index import HARNESS, Folder, Index, Indexed, find_free_space
from reclaimd.sources.agents.codex.rollout import ROLLOUT_NAME
from reclaimd.sources.agents.codex.shrink import UNFINISHED
from reclaimd.sources.base import UUID, Findings, Lister, unreadable
from reclaimd.sources.kit.copied_homes import with_originals
from reclaimd.sources.session import Form, Session

_SIDE_FILES = {
    "shell_snapshots": re.compile(rf"({UUID})(\.\d+)?\.sh"),
    "tui-thread-reference-capabilities": re.compile(f"({UUID})"),
}


class Home(NamedTuple):
    """What one home contains."""

    path: str
    databases: Sequence[Folder]
    found: Findings
    files: set[str]  # Those of its threads.
    keeps: Keeps  # They may also name threads of another home.
    unfinished: set[str]  # The rollouts that Codex may be rewriting.
    hidden: Sequence[str]  # The folders of rollouts that cannot be listed.


def list_home(home: str, databases: Sequence[Folder], reader: Reader) -> Home:
    lister, unfinished = Lister(HARNESS, reader), set[str]()
    rollouts: defaultdict[str, dict[str, str]] = defaultdict(dict)  # By thread, then by path: the rollout's own id.
    # The newest first. It is deleted before the rollout that it builds on, so what an interruption leaves is whole.
    for name, folder in sorted(_names_in_rollout_folders(home, lister), reverse=True):
        if match := ROLLOUT_NAME.fullmatch(name):
            rollouts[match[1]][f"{folder}/{name}"] = match[2] or match[1]
        if name.endswith(UNFINISHED):
            unfinished.add(f"{folder}/{name.rpartition('.')[0]}")
    hidden, sides = [item.path for item in lister.failures], defaultdict(list)
    for folder, pattern in _SIDE_FILES.items():
        for match in filter(None, map(pattern.fullmatch, lister.names(home, f"{home}/{folder}"))):
            sides[match[1]].append((Form.FILE, f"{home}/{folder}/{match[0]}"))

    locks, has_locks, shared = f"{home}/thread-writer-locks", False, []
    try:
        has_locks = not is_absent(locks)
    except OSError as error:
        shared.append(unreadable(locks, error))
    threads = []
    with Index(databases, reader) as index:
        keeps = read_keeps(home, index, reader)
        for key in dict.fromkeys([*reversed(rollouts), *sides]):
            files, indexed, vetoes = rollouts.get(key, {}), index.threads.get(key, Indexed()), []
            names = list(dict.fromkeys([key, *reversed(files.values())]))
            try:
                rows = tuple(index.rows_of(names))
            except sqlite3.Error as error:
                rows = ()
                vetoes.append(unreadable("Codex's databases", error))
            thread = Session(
                key=(home, key),
                aliases=tuple((home, name) for name in names[1:]),
                id=key,
                paths=tuple(sides.get(key, ())),
                records=tuple((Form.FILE, path) for path in files),
                rows=rows,
                title=indexed.name or indexed.title,
                prompt=indexed.title,
                untitled=f"Thread {key}",
                last_activity=indexed.updated,
                owner=(home, indexed.attached_to) if indexed.attached_to else None,  # Its host's pin covers it.
                needs=((home, indexed.attached_to),) if indexed.attached_to else (),
                locks=(Lock(home, f"{locks}/{key}.lock", guard=".coordination.lock"),) if has_locks else (),
                named=key in keeps.pinned,  # The TUI names threads unasked, so only a pin shows the user's will.
                # Archiving moves the rollouts. Subagents are moved along with their parent.
                archived=next(iter(files), "").startswith(f"{home}/archived_sessions/"),
                vetoes=(*vetoes, *keeps.vetoes(key), *shared, *keeps.doubts),
            )
            threads.append(thread)
    threads = [*with_originals(threads, home, {key: each.home for key, each in index.threads.items() if each.home})]
    found = Findings(sessions=threads, items=lister.failures).plus(find_free_space(each, reader) for each in databases)
    paths = {path for thread in threads for _form, path in (*thread.paths, *thread.records)}
    return Home(home, databases, found, paths, keeps, unfinished, hidden)


def _names_in_rollout_folders(home: str, lister: Lister) -> Iterator[tuple[str, str]]:
    folders = [f"{home}/sessions", f"{home}/archived_sessions"]
    while folders:
        folder = folders.pop()
        for name in lister.names(home, folder):
            if name.isdigit():
                folders.append(f"{folder}/{name}")
            else:
                yield name, folder


def names_in_other_homes(homes: Sequence[Home]) -> Iterator[Session]:
    """Let a fork find its origin in another home if its own has none, as when its `sessions` is a link."""
    if len(homes) > 1:
        threads = (each for home in homes for each in home.found.sessions if each.records)
        known = {name: each.key for each in threads for name in (each.key, *each.aliases)}
        for (_its_home, name), key in known.items():
            yield Session(key, aliases=tuple((home.path, name) for home in homes if (home.path, name) not in known))


def keeps_of_other_homes(
    home: str, threads: Sequence[Item], others: Mapping[str, Keeps]
) -> Iterator[tuple[str, Session]]:
    """Yield, after a thread's id, the keeps of each home that has no file of its own for the thread.

    That home's `sessions` may be a link. Where it has a file or a link to one, it has an item too, and `spread_keeps`
    compares the two.
    """
    real_folder = cache(resolve_or_keep)
    for (other, keeps), item in product(others.items(), threads):
        if item.session is None or item.orphan:
            continue
        path = other + item.path.removeprefix(home)
        is_named, vetoes = item.session in keeps.pinned, keeps.vetoes(item.session)
        if real_folder(os.path.dirname(path)) == os.path.dirname(item.path):
            yield item.id, Session(named=is_named, vetoes=vetoes + keeps.doubts, pinned_as=(path,))
        elif (is_named or vetoes) and not os.path.lexists(path):
            yield item.id, Session(named=is_named, vetoes=vetoes)
