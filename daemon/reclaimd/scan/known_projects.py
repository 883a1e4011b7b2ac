"""Remembers the projects that scans have seen. A project still needs what it links to or runs once its sessions go."""

import os
from collections.abc import Collection, Container, Iterable
from contextlib import suppress

from reclaimd.errors import ReclaimdError
from reclaimd.host.environment import Environment, may_visit
from reclaimd.host.gitfiles import ancestors, checkouts_around, may_exist, place_in_repository, registered_worktrees
from reclaimd.host.roots import may_be_unplugged
from reclaimd.model import Item
from reclaimd.scan.projects import gone_directories, locate_projects
from reclaimd.state.context import Context
from reclaimd.state.history.store import History, read_mark, write_mark
from reclaimd.state.pins import read_pins

_MARK = "projects seen"


def read_seen_projects(history: History) -> list[str]:
    return read_mark(history, _MARK) or []


def record_projects(history: History, projects: Iterable[str], items: Iterable[Item], env: Environment) -> None:
    """Add projects, and forget those that are gone. One inside an item is left out, or it might keep that for ever."""
    in_items = {path for item in items for path in item.paths}
    seen = {each for each in (*read_seen_projects(history), *projects) if in_items.isdisjoint(ancestors(each))}
    gone = {each for each in gone_directories(seen, env) if not may_be_unplugged(each, env)}
    write_mark(history, _MARK, sorted(seen - gone))


def present_projects(projects: Iterable[str], mounts: Container[str]) -> set[str]:
    """Return where those projects lead that may exist."""
    return set(filter(may_exist, locate_projects(projects, mounts).real.values()))


def with_checkouts(projects: Collection[str], env: Environment, mounts: Container[str]) -> list[str]:
    """Add the checkout that each project lies in and, if that is a linked worktree, its main checkout."""
    tops = checkouts_around(projects)
    mains = filter(None, (place_in_repository(top, mounts) for top in tops))
    return sorted({*projects, *tops, *(each for each in mains if may_visit(each, env))})


def with_worktrees(projects: Collection[str], env: Environment) -> list[str]:
    """Add the registered worktrees of those projects that are main checkouts or bare repositories."""
    found = set(projects)
    for project in projects:
        with suppress(OSError):
            common_dir = project if is_bare(project) else f"{project}/.git"
            found.update(each for each in registered_worktrees(common_dir) if may_visit(each, env))
    return sorted(found)


def is_bare(project: str) -> bool:
    return os.path.lexists(f"{project}/HEAD") and os.path.lexists(f"{project}/objects")


def kept_projects(context: Context) -> list[str]:
    """List the paths that a pin or `keep.projects` names."""
    try:
        return [*context.protected_projects, *read_pins(context).paths]
    except ReclaimdError:  # If the pins cannot be read, judging the items fails later.
        return []
