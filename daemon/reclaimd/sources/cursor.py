"""Cursor, the editor and the command-line agent. Report only: its layout is unpublished and changes often."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Root
from reclaimd.sources.base import Findings, Search, Source, paths_of, root_at
from reclaimd.sources.editors import user_directories, workspace_folder
from reclaimd.sources.reported import Report

_REMEDY = 'run "Developer: Delete Old Chats…" in Cursor (Archive only hides a chat)'
_DATABASE_SUFFIXES = ("-wal", "-shm", ".backup", "")


def _locate(search: Search) -> Iterator[Root]:
    env = search.env
    agents = filter(None, (env.path_variable("CURSOR_CONFIG_DIR"), f"{env.home}/.cursor", f"{env.config_home}/cursor"))
    users = user_directories(env, ["Cursor"])
    for path in search.configured or (*agents, *users):
        is_editors = os.path.basename(path) == "User"
        yield from root_at("user" if is_editors else "agent", path, owned=not is_editors)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    report = Report("cursor", reader, _REMEDY)
    folders = set()
    for root in paths_of(roots, "user"):
        for database in ("conversation-search.db", "state.vscdb"):
            _add_database(report, root, f"{root}/globalStorage/{database}", None, "Editor chats of all workspaces")
        for storage in report.folders(root, f"{root}/workspaceStorage"):
            folders.add(project := workspace_folder(storage))
            _add_database(report, root, f"{storage}/state.vscdb", project, "Workspace state and chat list")
    # The agent names a workspace by a hash or a slug of its path, and neither can be turned back.
    projects = {name: folder for folder in sorted(filter(None, folders)) for name in _names_of(folder)}
    for root in paths_of(roots, "agent"):
        for folder in report.folders(root, f"{root}/chats"):
            name = os.path.basename(folder)
            report.add_sessions(root, folder, projects.get(name, name), "command-line chat")
        for folder in report.folders(root, f"{root}/projects"):
            name = os.path.basename(folder)
            report.add_sessions(root, f"{folder}/agent-transcripts", projects.get(name, name), "text transcript")
    return report.findings()


def _add_database(report: Report, root: str, path: str, project: str | None, title: str) -> None:
    for suffix in _DATABASE_SUFFIXES:
        report.add(root, path + suffix, project, title)


def _names_of(folder: str) -> tuple[str, str]:
    digest = hashlib.md5(os.fsencode(folder), usedforsecurity=False).hexdigest()
    return digest, re.sub(r"[^A-Za-z0-9]+", "-", folder).strip("-")


SOURCE = Source(
    label="Cursor",
    programs=("cursor",),
    kinds=frozenset({Kind.TRANSCRIPT}),
    locate=_locate,
    discover=_discover,
    variables=("CURSOR_CONFIG_DIR",),
)
