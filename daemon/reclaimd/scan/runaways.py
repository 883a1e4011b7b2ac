"""Advice on a file that has grown huge and is too recent to be offered. Scans and alerts both use it."""

import glob
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from reclaimd.host.fingerprints import BLOCK_BYTES
from reclaimd.host.platforms import current_platform
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.model import Advice, Item, Root, Target, is_within
from reclaimd.shapes import Shape
from reclaimd.sources import source_named
from reclaimd.sources.base import Pile
from reclaimd.sources.kit.advice import TRIVIAL_BYTES, shell_command
from reclaimd.units import DAY

# An older file can be deleted with a lower `--older-than`, which is safer than doing it by hand.
RUNAWAY_SECONDS = 7 * DAY


def runaways_in(item: Item, table: ProcessTable, *, in_use: bool, kept: bool) -> Iterator[Advice]:
    """Advise on an item's large logs and outputs. `in_use`: its session may be running. `kept`: the user keeps it."""
    for target in item.targets:
        if target.size_bytes < TRIVIAL_BYTES:
            continue
        for pile in source_named(item.harness).layout.runaways:
            if PurePosixPath(target.path).match(pile.pattern):
                yield _advice(item.harness, target, pile, table, in_use=in_use, kept=kept)._replace(item=item.id)
            elif target.shape is Shape.TREE:
                for file in _files_in(target, pile.pattern):
                    yield _advice(item.harness, file, pile, table, in_use=in_use, kept=kept)._replace(item=item.id)


def runaway_at(path: str, roots: Mapping[str, Sequence[Root]], table: ProcessTable, now: float) -> Advice | None:
    """Advise on the runaway that a path is, or lies directly in. `roots` are by harness."""
    for harness, root in ((name, root) for name in roots for root in roots[name] if root.owned):
        source = source_named(harness)
        for place in (path, os.path.dirname(path)) if is_within(path, root.path) else ():
            pile = next((pile for pile in source.layout.runaways if PurePosixPath(place).match(pile.pattern)), None)
            target = Reader().entry(root.path, place) if pile else None
            if pile and target and target.size_bytes >= TRIVIAL_BYTES and now - target.mtime < RUNAWAY_SECONDS:
                return _advice(harness, target, pile, table, in_use=bool(table.programs(*source.agent.programs)))
    return None


def _files_in(tree: Target, pattern: str) -> Iterator[Target]:
    """Yield the large files that match. Skip links, since a subagent's output is a link to its transcript."""
    for path in glob.glob(f"{glob.escape(tree.path)}/{pattern}"):
        with suppress(OSError):
            status = os.lstat(path)
            size = status.st_blocks * BLOCK_BYTES
            if stat.S_ISREG(status.st_mode) and size >= TRIVIAL_BYTES and os.path.realpath(path) == path:
                linked = (status.st_ino,) if status.st_nlink > 1 else ()
                yield Target(tree.root, path, Shape.FILE, size_bytes=size, linked=linked)


def _advice(
    harness: str, target: Target, pile: Pile, table: ProcessTable, *, in_use: bool, kept: bool = False
) -> Advice:
    command = None
    if kept:
        step = "It is kept because you pinned or named it, or by keep.projects."
        step += f" {holder} has it open." if (holder := table.holder_within(target.path)) else ""
    elif holder := table.holder_within(target.path):
        step = f"{holder} still has it open. Stop that first; `reclaimd scan` then says how to empty it."
    elif target.shape is Shape.TREE and in_use:
        step = "Its session may be running. Once it has ended, `reclaimd scan` says how to remove it."
    elif target.shape is Shape.TREE:
        step = "It is too recent for reclaimd to remove, but its session has ended. To remove it yourself:"
        command = shell_command("rm", "-rf", target.path)
    elif target.linked:
        step = "It has another name, a hard link, so emptying it would empty that too."
    else:
        step = "It is too recent for reclaimd to remove, but nothing has it open. To empty it yourself:"
        command = shell_command("truncate", "-c", "-s", "0", target.path)
    memory = " It lies on a tmpfs, so it uses RAM." if current_platform().is_in_memory(target.root) else ""
    return Advice(harness, target.path, target.size_bytes, f"{pile.text}{memory} {step}", command)
