"""Which of OpenCode's sessions `reclaimd subagents` is about. Any doubt stops it; a scope never widens."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from reclaimd.errors import PlanRefused
from reclaimd.host.reader import Reader, describe
from reclaimd.model import Item, Target, is_within
from reclaimd.shapes import Shape
from reclaimd.sources.agents import opencode
from reclaimd.sources.agents.opencode.files import audit
from reclaimd.sources.agents.opencode.store import GLOBAL, Project, Store, newest_copy
from reclaimd.sources.base import Findings, Search

REPAIR = "Repair it or move it away, then ask for a new preview."
# By the folder that contains them, in the order in which they are shown.
_ARTIFACTS = {
    "storage/part/": "part directories",
    "storage/message/": "message directories",
    "storage/session_diff/": "diffs",
    "storage/todo/": "todo lists",
    "tool-output/": "tool output files",
    "shell/": "tool output files",
    "storage/session/": "session records",
}


class Reach(StrEnum):
    PROJECT = "project"
    GLOBAL = "global"
    ALL = "all"


@dataclass(frozen=True, slots=True, kw_only=True)
class Scope:
    reach: Reach
    root: str
    worktree: str | None  # Only for one project.
    projects: frozenset[str]  # Their ids. Empty for all.
    outside: frozenset[str]  # The ids of the projects that are no repository.
    places: tuple[str, ...]  # The directories and databases that contain its records.


@dataclass(frozen=True, slots=True)
class ScopedStore:
    """One reading of a store, with its sessions divided by project."""

    store: Store

    @property
    def is_readable(self) -> bool:
        return not self.store.unread_databases

    def resolve_scope(self, reach: Reach, directory: str | None, reader: Reader) -> Scope:
        """Find the scope that a command in this directory means. Raises PlanRefused at any doubt."""
        store = self.store
        for unread in (*store.unread_databases, *(store.unread_projects if reach is not Reach.GLOBAL else ())):
            raise PlanRefused(unread.reason, remedy=f"Try again if it is locked. Otherwise: {REPAIR.lower()}")
        outside = frozenset({GLOBAL, *(project.id for project in store.projects if not project.is_repository)})
        worktree = None
        if reach is Reach.PROJECT:
            worktree, found = _current_project(store, directory)
            projects = frozenset(project.id for project in found)
            databases = [project.place for project in found if project.place in store.databases]
        else:
            projects, databases = outside if reach is Reach.GLOBAL else frozenset(), store.databases
        places = (*_scope_directories(store, projects, reader, required=not databases), *databases)
        return Scope(reach=reach, root=store.root, worktree=worktree, projects=projects, outside=outside, places=places)

    def holds(self, scope: Scope, session: Item) -> bool:
        if not (copies := self.store.copies.get(session.session or "")):
            return False
        return scope.reach is Reach.ALL or newest_copy(copies).project in scope.projects

    def scope_name(self, scope: Scope, session: Item) -> str:
        """Name a session's own scope: "global", or its project's directory."""
        project = newest_copy(self.store.copies[session.session or ""]).project
        return GLOBAL if project in scope.outside and not scope.worktree else session.project or project

    def may_hide_files(self, path: str) -> bool:
        """Say whether a path that could not be read may contain files of the scope's sessions."""
        # The scope's own directories of records have been checked, and the others do not matter.
        folders = (f"{self.store.root}/{name}" for name in ("storage", "tool-output", "shell"))
        return any(is_within(path, each) for each in folders) and not path.startswith(self.store.scope_directory(""))

    def audit(self, session: Item) -> Iterable[str]:
        """Read all of a session's files, and give a cause for each that is not as it should be."""
        return audit(self.store, session.session or "")

    def count_files(self, items: Iterable[Item]) -> Mapping[str, int]:
        """Count the items' paths by what they are, such as diffs."""
        counts = Counter(dict.fromkeys(_ARTIFACTS.values(), 0))
        counts.update(_artifact(each) for item in items for each in item.targets if each.shape is not Shape.ROWS)
        return counts


def store_directories(search: Search) -> Sequence[str]:
    """Return where the stores should be, whether or not they are."""
    return opencode.data_directories(opencode.PROGRAM, search)


def store_in(findings: Findings | None) -> ScopedStore | None:
    """Return the first store that a scan read, or None if the scan failed."""
    return ScopedStore(findings.stores[0]) if isinstance(findings, opencode.StoreFindings) else None


def _artifact(target: Target) -> str:
    return next(name for folder, name in _ARTIFACTS.items() if target.path.startswith(f"{target.root}/{folder}"))


def _current_project(store: Store, directory: str | None) -> tuple[str, list[Project]]:
    """Find the project whose top directory this is. Each format lists it separately, perhaps under another id."""
    if directory is None:
        raise PlanRefused("the working directory no longer exists", remedy="Run it in the project's directory.")
    here = os.path.realpath(directory)
    worktrees = {
        each: os.path.realpath(each.worktree) for each in store.projects if each.worktree and each.id != GLOBAL
    }
    found = [project for project, worktree in worktrees.items() if worktree == here]
    if not found:
        cause = f"no OpenCode project has {here} as its worktree"
        if above := [worktree for worktree in worktrees.values() if is_within(here, worktree)]:
            raise PlanRefused(cause, remedy=f"Run it in {max(above, key=len)}")
        raise PlanRefused(cause, remedy="Run it in a project's top directory, or choose --global or --all.")
    if len({project.place for project in found}) < len(found):
        ids = ", ".join(sorted({project.id for project in found}))
        raise PlanRefused(
            f"several OpenCode projects have {here} as their worktree ({ids})",
            remedy=f"`reclaimd scan --harness opencode --kind subagent --project {here}` covers them all.",
        )
    return here, found


def _scope_directories(store: Store, projects: frozenset[str], reader: Reader, *, required: bool) -> list[str]:
    """List the JSON format's directories of these projects, or of all. They need not exist beside a database."""
    sessions = f"{store.storage}/session"
    try:
        names = reader.names(store.root, sessions)
        if projects:
            wanted = {project.casefold() for project in projects}
            names = [name for name in names if name.casefold() in wanted]
        else:
            names = [name for name in names if os.path.islink(path := f"{sessions}/{name}") or os.path.isdir(path)]
        for name in names:
            reader.names(store.root, store.scope_directory(name))
    except OSError as error:
        raise PlanRefused(f"the scope directory {describe(error, sessions)}", remedy=REPAIR) from None
    for name, uses in Counter(name.casefold() for name in names).items():
        if uses > 1:
            raise PlanRefused(f"{sessions} has {uses} scope directories for {name}", remedy=REPAIR)
    if required and (projects.isdisjoint(names) if projects else not os.path.isdir(sessions)):
        missing = store.scope_directory(min(projects)) if projects else sessions
        raise PlanRefused(
            f"the scope directory {missing} is missing",
            remedy="OpenCode has stored no session there; `reclaimd scan --harness opencode` shows what it has.",
        )
    return [store.scope_directory(name) for name in names]
