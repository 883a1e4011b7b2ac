"""Crush keeps a database in each project, and a list of those projects in its own directory."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from reclaimd.host.environment import may_visit
from reclaimd.host.mounts import resolve_or_keep
from reclaimd.host.records import path_at, read_document, text_at
from reclaimd.model import Root
from reclaimd.sources.base import Search, paths_of, root_at
from reclaimd.sources.piles.look import Look


def locate_crush_projects(roots: Sequence[Root], search: Search) -> Iterator[Root]:
    """Yield each project's data directory. It may be any directory of the user's, so its other files do not count."""
    for directory in _listed(*paths_of(roots, "store")):
        if may_visit(directory, search.env):
            with suppress(OSError):  # Such as a mount that does not answer.
                yield from root_at("project", directory, owned=False)


def crush_project(look: Look, root: str, _path: str) -> str:
    return look.once(_projects_by_root, look).get(root, os.path.dirname(root))


def _projects_by_root(look: Look) -> dict[str, str]:
    listed = _listed(*paths_of(look.roots, "store"))
    return {resolve_or_keep(each): project for each, project in listed.items() if may_visit(each, look.env)}


def _listed(*stores: str) -> dict[str, str]:
    """Map each data directory to its project."""
    projects = {}
    for store in stores:
        with suppress(OSError, ValueError):
            entries = read_document(f"{store}/projects.json").get("projects")
            for entry in entries if isinstance(entries, list) else ():
                project, data = path_at(entry, "path"), text_at(entry, "data_dir") or ".crush"
                if project and (directory := path_at(os.path.join(project, data))):
                    projects[directory] = project
    return projects
