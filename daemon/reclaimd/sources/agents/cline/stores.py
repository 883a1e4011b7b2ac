"""Where Cline's command line keeps its sessions and their database. Each can be moved by itself."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reclaimd.model import Root
from reclaimd.sources.base import Search, paths_of, root_at
from reclaimd.sources.kit.locations import expand, variables_in

HARNESS = "cline"

DATA = "data"
_MOVED_SESSIONS, _MOVED_DATABASES = "moved sessions", "moved databases"
_SESSIONS_ALONE = "sessions"  # A configured directory of sessions, whose database is unknown.
_DATA_LOCATION = "$CLINE_DATA_DIR | $CLINE_DIR/data | ~/.cline/data"
_PARTS = ((_MOVED_SESSIONS, "CLINE_SESSION_DATA_DIR", "sessions"), (_MOVED_DATABASES, "CLINE_DB_DATA_DIR", "db"))
VARIABLES = (*variables_in([_DATA_LOCATION]), *(variable for _role, variable, _name in _PARTS))


class Place(NamedTuple):
    root: str
    path: str


class Store(NamedTuple):
    sessions: Place
    database: Place | None


def locate_usual(search: Search) -> Iterator[Root]:
    """Yield the data directory, and each part of it that a variable or a link has moved."""
    (path,) = expand([_DATA_LOCATION], search.env)
    for data in root_at(DATA, path, mounts=search.mounts):
        yield data
        for role, variable, name in _PARTS:
            usual = f"{data.path}/{name}"
            moved = root_at(role, search.env.path_variable(variable) or usual, mounts=search.mounts)
            yield from (root for root in moved if root.path != usual)


def locate_configured(path: str) -> list[Root]:
    """Return the root that a setting names, if it is a data directory, the one above that, or one of sessions."""
    for data in (path, f"{path}/data"):
        if any(os.path.lexists(f"{data}/{name}") for _role, _variable, name in _PARTS):
            return list(root_at(DATA, data))
    return list(root_at(_SESSIONS_ALONE, path)) if os.path.basename(path) == "sessions" else []


def stores_of(roots: Sequence[Root]) -> list[Store]:
    def part(data: str, role: str, name: str) -> Place:
        return next((Place(moved, moved) for moved in paths_of(roots, role)), Place(data, f"{data}/{name}"))

    stores = [Store(Place(path, path), None) for path in paths_of(roots, _SESSIONS_ALONE)]
    for data in paths_of(roots, DATA):
        sessions, databases = (part(data, role, name) for role, _variable, name in _PARTS)
        stores.append(Store(sessions, Place(databases.root, f"{databases.path}/sessions.db")))
    return stores
