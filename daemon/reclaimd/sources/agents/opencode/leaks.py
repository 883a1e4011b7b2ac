"""OpenCode's logs, its tool output, and the packs that a killed `git gc` leaves in its snapshots."""

import re
from collections.abc import Iterator

from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Item, Target
from reclaimd.sources.base import Lister, present

_LOG = re.compile(r".+\.log")
_TOOL_OUTPUT, _SHELL_OUTPUT = re.compile(r"tool_\w+", re.ASCII), re.compile(r"sh_\w+\.out", re.ASCII)
_CHECKOUT, _TEMPORARY_PACK = re.compile(r"[0-9a-f]{40}"), re.compile(r"tmp_pack_\w+")


def find_outputs(root: str, lister: Lister, reader: Reader) -> list[Target]:
    paths = lister.matching(root, f"{root}/tool-output", _TOOL_OUTPUT.fullmatch, Kind.CACHE)
    for project in lister.names(root, f"{root}/shell", Kind.CACHE):
        paths += lister.matching(root, f"{root}/shell/{project}", _SHELL_OUTPUT.fullmatch, Kind.CACHE)
    return list(present(*(reader.file(root, path) for path in paths)))


def find_leaks(root: str, lister: Lister) -> Iterator[Item]:
    yield from lister.leaks(root, f"{root}/log", _LOG, Kind.LOG, "log")
    # The snapshots themselves stay: without one, undo deletes the user's file.
    snapshots = f"{root}/snapshot"
    for project in (f"{snapshots}/{name}" for name in lister.names(root, snapshots, Kind.CACHE)):
        for repository in (project, *lister.matching(root, project, _CHECKOUT.fullmatch, Kind.CACHE)):
            packs = f"{repository}/objects/pack"
            yield from lister.leaks(
                root, packs, _TEMPORARY_PACK, Kind.CACHE, "abandoned snapshot pack", shown_in=snapshots
            )
