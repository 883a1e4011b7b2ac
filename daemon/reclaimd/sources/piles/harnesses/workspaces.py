"""The ways in which a row finds a session's project."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from reclaimd.host.records import dig, head_lines, open_regular, parse_record, path_at, read_document
from reclaimd.sources.base import paths_of
from reclaimd.sources.piles.editors import workspace_folder
from reclaimd.sources.piles.look import Look
from reclaimd.sources.piles.row import Workspace

EDITOR = "user"  # The role of an editor's `User` directory.
EDITOR_WORKSPACES = "workspaceStorage/*/"


def own_name(_look: Look, _root: str, path: str) -> str:
    return os.path.basename(path)


def root_name(_look: Look, root: str, _path: str) -> str:
    return os.path.basename(root)


def editor_folder(_look: Look, _root: str, storage: str) -> str | None:
    return workspace_folder(storage)


def recorded(pattern: str, *keys: str, or_name: bool = False) -> Workspace:
    """Take the project from the first file that matches and names one under `keys`.

    With `or_name`, the folder's name stands in for a project that none names.
    Of a JSON Lines file only the first line is read. Of a list of projects the first counts.
    """

    def workspace(look: Look, root: str, folder: str) -> str | None:
        projects = (_project_in(path, keys) for path in look.matching(root, folder, pattern))
        return next(filter(None, projects), os.path.basename(folder) if or_name else None)

    return workspace


def named_after(names_of: Callable[[str], Iterable[str]]) -> Workspace:
    """Match a folder's name, a hash or slug that cannot be turned back, against the editor's workspaces."""

    def workspace(look: Look, _root: str, folder: str) -> str:
        name = os.path.basename(folder)
        return look.once(_editor_projects, look, names_of).get(name, name)

    return workspace


def md5_or_slug(project: str) -> tuple[str, str]:
    digest = hashlib.md5(os.fsencode(project), usedforsecurity=False).hexdigest()
    return digest, re.sub(r"[^A-Za-z0-9]+", "-", project).strip("-")


def half_sha256(project: str) -> tuple[str]:
    return (hashlib.sha256(os.fsencode(project)).hexdigest()[:32],)


def _project_in(path: str, keys: Iterable[str]) -> str | None:
    with suppress(OSError, ValueError):
        if path.endswith(".jsonl"):
            with open_regular(path) as stream:
                value = dig(parse_record(next(head_lines(stream), b"")), *keys)
        else:
            value = dig(read_document(path), *keys)
        return path_at(value[0] if isinstance(value, list) and value else value)
    return None


def _editor_projects(look: Look, names_of: Callable[[str], Iterable[str]]) -> dict[str, str]:
    storages = (each for root in paths_of(look.roots, EDITOR) for each in look.matching(root, root, EDITOR_WORKSPACES))
    projects = sorted(filter(None, map(workspace_folder, storages)))
    return {name: project for project in projects for name in names_of(project)}
