"""Claude Code's logs, and the temporary files that it forgets."""

import re
from collections.abc import Sequence

from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Item, Root
from reclaimd.sources.agents.claude.listing import HARNESS
from reclaimd.sources.base import TEMP_ROLE, Lister, paths_of

_MCP_FOLDER, _MCP_LOG = re.compile("mcp-logs-"), re.compile(r"\d{4}-.*\.(jsonl|txt)")
_SNAPSHOT = re.compile(r"snapshot-.*\.sh")
# With a time in the name, so that a marketplace called temp_something is not taken for one.
_PLUGIN_DOWNLOAD = re.compile(r"temp_[a-z]+_\d+_\w+(\.clone)?")
_PROBE = re.compile(r"fswatch-probe-[0-9a-f]+")
_CWD_NOTE = re.compile(r"claude-[0-9a-f]{4}-cwd")
SHELL_SNAPSHOT = "shell snapshot"


def find_leaks(roots: Sequence[Root], reader: Reader, sessions: Sequence[Item], uid: int) -> list[Item]:
    lister = Lister(HARNESS, reader)
    items: list[Item] = []
    for root in paths_of(roots, "config"):
        items += lister.leaks(root, f"{root}/shell-snapshots", _SNAPSHOT, Kind.CACHE, SHELL_SNAPSHOT)
        plugins = f"{root}/plugins/cache"
        items += lister.leaks(root, plugins, _PLUGIN_DOWNLOAD, Kind.CACHE, "abandoned plugin download", trees=True)
    for root in paths_of(roots, TEMP_ROLE):
        items += lister.leaks(
            root, root, _PROBE, Kind.CACHE, "file-watch probe", wording="leftover test folder", trees=True
        )
    for root in paths_of(roots, "shared temp"):
        items += lister.leaks(root, root, _CWD_NOTE, Kind.CACHE, "working-directory note", uid=uid)
    for root in paths_of(roots, "cache"):
        for project in lister.names(root, root, Kind.LOG):
            for folder in lister.matching(root, f"{root}/{project}", _MCP_FOLDER.match, Kind.LOG):
                items += lister.leaks(root, folder, _MCP_LOG, Kind.LOG, "MCP log")
    known = {item.id for item in sessions}
    return items + [item for item in lister.failures if item.id not in known]
