"""Which of OpenCode's sessions `reclaimd subagents` is about. Any doubt stops it; a scope never widens."""

import os
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from reclaimd.errors import PlanRefused, cause_of
from reclaimd.host.reader import Reader, describe
from reclaimd.model import is_within
from reclaimd.sources.base import Search
from reclaimd.sources.opencode import data_directories
from reclaimd.sources.opencode.store import GLOBAL, HARNESS, Project, Session, Store
from reclaimd.state.context import Context

REPAIR = "Repair it or move it away, then ask for a new preview."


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
    places: tuple[str, ...]  # The directories and databases that hold its records.

    def holds(self, session: Session) -> bool:
        return not session.is_orphan and (self.reach is Reach.ALL or project_of(session) in self.projects)


def project_of(session: Session) -> str:
    """A record that cannot be read belongs to the directory that it lies in."""
    return session.newest.project if session.newest else os.path.basename(os.path.dirname(session.records[0].path))


def check_root(context: Context) -> None:
    settings = context.settings.harness(HARNESS)
    remedy = "Set one directory as `roots` under [harnesses.opencode]."
    if not settings.enabled:
        raise PlanRefused("OpenCode is disabled in the settings", remedy="Set `enabled` under [harnesses.opencode].")
    paths = data_directories(Search(env=context.env, configured=settings.roots))
    if len(paths) > 1:
        raise PlanRefused(f"this command uses one storage root, and {len(paths)} are configured", remedy=remedy)
    try:
        os.listdir(paths[0])
    except OSError as error:
        raise PlanRefused(f"OpenCode's storage root {paths[0]}: {cause_of(error)}", remedy=remedy) from None


def resolve_scope(store: Store, reach: Reach, directory: str | None, reader: Reader) -> Scope:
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
    directories = _scope_directories(store, projects, reader, required=not databases)
    return Scope(
        reach=reach,
        root=store.root,
        worktree=worktree,
        projects=projects,
        outside=outside,
        places=(*directories, *databases),
    )


def _current_project(store: Store, directory: str | None) -> tuple[str, list[Project]]:
    """Each format lists it separately, perhaps under another id."""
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
    """Of the JSON format. With no `projects`, all of them. They need not exist where a database has the scope."""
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
