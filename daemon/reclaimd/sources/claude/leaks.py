"""Claude Code's logs, and the temporary files that it forgets."""

import re
from collections.abc import Sequence

from reclaimd.host.reader import Reader
from reclaimd.model import Item, Kind, Root
from reclaimd.sources.base import UUID, Lister, doubt, is_own, loose, paths_of, present
from reclaimd.sources.claude.sessions import HARNESS

_DEBUG_LOG = re.compile(rf"({UUID})\.txt")
SHELL_SNAPSHOT = "shell snapshot"


def find_leaks(roots: Sequence[Root], reader: Reader, sessions: Sequence[Item], uid: int) -> list[Item]:
    lister = Lister(HARNESS, reader)
    items = _debug_logs(roots, reader, lister, sessions)

    def add(root: str, directory: str, pattern: str, kind: Kind, noun: str, *, trees: bool = False) -> None:
        for path in lister.matching(root, directory, re.compile(pattern).fullmatch, kind):
            for target in present((reader.tree if trees else reader.file)(root, path)):
                if is_own(path, uid):
                    items.append(loose(HARNESS, kind, target, noun))

    for root in paths_of(roots, "config"):
        add(root, f"{root}/shell-snapshots", r"snapshot-.*\.sh", Kind.CACHE, SHELL_SNAPSHOT)
        add(
            root,
            f"{root}/plugins/cache",
            r"temp_[a-z]+_\d+_\w+(\.clone)?",
            Kind.CACHE,
            "abandoned plugin download",
            trees=True,
        )
    for root in paths_of(roots, "temp"):
        add(root, root, r"fswatch-probe-[0-9a-f]+", Kind.CACHE, "file-watch probe", trees=True)
    for root in paths_of(roots, "shared temp"):
        add(root, root, r"claude-[0-9a-f]{4}-cwd", Kind.CACHE, "working-directory note")
    for root in paths_of(roots, "cache"):
        for project in lister.names(root, root, Kind.LOG):
            for folder in lister.matching(root, f"{root}/{project}", re.compile("mcp-logs-").match, Kind.LOG):
                add(root, folder, r"\d{4}-.*\.(jsonl|txt)", Kind.LOG, "MCP log")
    known = {item.id for item in sessions}
    return items + [item for item in lister.failures if item.id not in known]


def _debug_logs(roots: Sequence[Root], reader: Reader, lister: Lister, sessions: Sequence[Item]) -> list[Item]:
    """A log has its session's project, so while that cannot be read it could be in a kept one."""
    projects = {item.session: item.project for item in sessions if item.project}
    unread = {item.session for item in sessions if item.kind is Kind.TRANSCRIPT and _was_not_read(item)}
    logs = []
    for root in paths_of(roots, "config"):
        for match in filter(None, map(_DEBUG_LOG.fullmatch, lister.names(root, f"{root}/debug", Kind.LOG))):
            session = match[1]
            # A folder that could not be listed has no session id, and could hold any session.
            unknown = session in unread or (None in unread and session not in projects)
            vetoes = (doubt("its session cannot be read"),) if unknown else ()
            for target in present(reader.file(root, f"{root}/debug/{match[0]}")):
                project = projects.get(session)
                logs.append(
                    loose(HARNESS, Kind.LOG, target, "debug log", session=session, project=project, vetoes=vetoes)
                )
    return logs


def _was_not_read(item: Item) -> bool:
    return any(veto.failed_read for veto in item.vetoes) or item.targets[-1].problem is not None
