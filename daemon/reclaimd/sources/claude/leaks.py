"""Claude Code's logs, and the temporary files that it forgets."""

import re
from collections.abc import Sequence
from dataclasses import replace

from reclaimd.host.reader import Reader
from reclaimd.model import Item, Kind, Root
from reclaimd.sources.base import UUID, Lister, is_own, loose, paths_of, present
from reclaimd.sources.claude.sessions import HARNESS

_DEBUG_LOG = re.compile(rf"{UUID}\.txt")
SHELL_SNAPSHOT = "shell snapshot"


def find_leaks(roots: Sequence[Root], reader: Reader, sessions: Sequence[Item], uid: int) -> list[Item]:
    lister = Lister(HARNESS, reader)
    projects = {item.session: item.project for item in sessions}
    items = []

    def add(root: str, directory: str, pattern: str, kind: Kind, noun: str, *, trees: bool = False) -> None:
        for path in lister.matching(root, directory, re.compile(pattern).fullmatch, kind):
            for target in present((reader.tree if trees else reader.file)(root, path)):
                if is_own(path, uid):
                    items.append(loose(HARNESS, kind, target, noun))

    for root in paths_of(roots, "config"):
        for path in lister.matching(root, f"{root}/debug", _DEBUG_LOG.fullmatch, Kind.LOG):
            session = path[-40:-4]
            for target in present(reader.file(root, path)):
                log = loose(HARNESS, Kind.LOG, target, "debug log", session=session)
                items.append(replace(log, project=projects[session]) if session in projects else log)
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
