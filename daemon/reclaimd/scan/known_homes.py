"""Remembers the harnesses' homes that scans have seen, since another shell or the service may not find them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from reclaimd.host.mounts import read_mounts, resolve_or_keep
from reclaimd.model import Root
from reclaimd.scan.known_projects import read_seen_projects
from reclaimd.sources.homes import DATABASES_OF, HOMES
from reclaimd.sources.kit.locations import find
from reclaimd.state.context import Context
from reclaimd.state.history.store import History, read_mark, write_mark
from reclaimd.units import DAY

_COUNTED_MARK, _SEEN_MARK = "homes", "homes seen"
_REMEMBERED_SECONDS = 365 * DAY


class KnownHomes(NamedTuple):
    """The first two are by harness."""

    counted: Mapping[str, Sequence[str]] = {}  # Those that the history's last scan found by default or by a variable.
    # When any scan last saw each, and where its links then led.
    seen: Mapping[str, Mapping[str, tuple[float, Sequence[str]]]] = {}
    projects: Sequence[str] = ()  # Those that any scan has seen, though no session may name them now.


def read_known_homes(history: History) -> KnownHomes:
    counted, seen = (read_mark(history, name) or {} for name in (_COUNTED_MARK, _SEEN_MARK))
    return KnownHomes(counted, seen, read_seen_projects(history))


def record_counted(history: History, context: Context, roots: Mapping[str, Sequence[Root]]) -> None:
    """Record the homes of a whole scan. Those from the settings are left out, since the user may drop them."""
    homes = {}
    for name, found in roots.items():
        if name in HOMES and not (settings := context.settings.harness(name)).roots:
            added = set(map(resolve_or_keep, settings.more_roots))
            owned = (root.path for root in found if root.owned and root.path not in added)
            homes[name] = list(filter(HOMES[name].is_at, owned))
    write_mark(history, _COUNTED_MARK, homes)


def record_seen(
    history: History, roots: Mapping[str, Sequence[Root]], others: Iterable[tuple[str, str]], now: float
) -> None:
    """Record the homes among a scan's roots, and the other homes that it found, each given after its harness."""
    scanned = ((name, root.path) for name in roots for root in roots[name] if not root.role.startswith(DATABASES_OF))
    seen = {
        name: {path: last for path, last in homes.items() if now - last[0] < _REMEMBERED_SECONDS}
        for name, homes in read_known_homes(history).seen.items()
    }
    for name, path in (*scanned, *others):
        if name in HOMES and HOMES[name].is_at(path):
            seen.setdefault(name, {})[path] = now, linked_places(name, path)
    write_mark(history, _SEEN_MARK, seen)


def linked_places(harness: str, home: str) -> list[str]:
    """List the places that a home's sessions, or their folders, are symbolic links to."""
    places, mounts = list[str](), read_mounts()
    real = cache(partial(resolve_or_keep, mounts=mounts))  # Thousands of sessions share a few folders.
    for mark in HOMES[harness].marks:
        with suppress(OSError):
            for folder, name in map(os.path.split, find(home, [mark], mounts, lenient=True)):
                path = f"{real(folder)}/{name}"
                place = real(path) if path in mounts or os.path.islink(path) else path
                places += [place] if place != f"{folder}/{name}" else []
    return places
