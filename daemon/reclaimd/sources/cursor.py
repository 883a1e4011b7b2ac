"""Cursor, the editor and the command-line agent. Report only: its layout is unpublished and changes often."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Root
from reclaimd.sources.base import Findings, Pile, Search, Source, paths_of, root_at
from reclaimd.sources.cursor_database import advise_on_database
from reclaimd.sources.editors import user_directories, workspace_folder
from reclaimd.sources.reported import Report
from reclaimd.sources.versions import (
    NUMBER,
    Version,
    launcher_rule,
    measure_version,
    pid_files_veto,
    version_names,
    with_versions,
)

_REMEDY = 'run "Developer: Delete Old Chats…" in Cursor (Archive only hides a chat)'
_DATABASE_SUFFIXES = ("-wal", "-shm", ".backup", "")
_VERSION = re.compile(rf"{NUMBER}(?:-[0-9]{{2}})*-[0-9a-f]{{7,40}}")  # A date and a commit.


def _locate(search: Search) -> Iterator[Root]:
    env = search.env
    agents = filter(None, (env.path_variable("CURSOR_CONFIG_DIR"), f"{env.home}/.cursor", f"{env.config_home}/cursor"))
    users = user_directories(env, ["Cursor"])
    for path in search.configured or (*agents, *users):
        is_editors = os.path.basename(path) == "User"
        yield from root_at("user" if is_editors else "agent", path, owned=not is_editors)
    if not search.configured:
        yield from root_at("versions", f"{env.home}/.local/share/cursor-agent/versions")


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
    findings = report.findings(partial(advise_on_database, reader=reader))
    return with_versions(findings, "cursor", _versions(roots, reader, env), reader)


def _versions(roots: Sequence[Root], reader: Reader, env: Environment) -> Iterator[Version]:
    launchers = [f"{env.home}/.local/bin/{name}" for name in ("cursor-agent", "agent")]
    for root in paths_of(roots, "versions"):
        for name in filter(_VERSION.fullmatch, version_names(root, root, reader)):
            for target in measure_version(root, f"{root}/{name}", reader):
                yield Version(
                    title=f"Cursor's agent {name}",
                    target=target,
                    why_kept=launcher_rule(target.path, launchers, _VERSION),
                    in_use=partial(pid_files_veto, f"{target.path}/.running"),
                    programs=("cursor-agent",),
                )


def _add_database(report: Report, root: str, path: str, project: str | None, title: str) -> None:
    for suffix in _DATABASE_SUFFIXES:
        report.add(root, path + suffix, project, title)


def _names_of(folder: str) -> tuple[str, str]:
    digest = hashlib.md5(os.fsencode(folder), usedforsecurity=False).hexdigest()
    return digest, re.sub(r"[^A-Za-z0-9]+", "-", folder).strip("-")


SOURCE = Source(
    label="Cursor",
    programs=("cursor",),
    kinds=frozenset({Kind.TRANSCRIPT, Kind.VERSION}),
    locate=_locate,
    discover=_discover,
    variables=("CURSOR_CONFIG_DIR",),
    piles=(
        Pile("extensions", "Cursor's installed extensions. Uninstall those you do not use in its Extensions view."),
        Pile("worktrees", "Checkouts that Cursor made for its agents. They may hold the only copy of your work."),
        Pile("ai-tracking", "Cursor's record of the code that its agents wrote."),
    ),
)
