"""Works out what an interrupted apply did to each item, from what is left on disk."""

import os
from collections.abc import Container, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from reclaimd.host.aside import find_set_aside
from reclaimd.host.database import Patience
from reclaimd.host.mounts import read_mounts
from reclaimd.host.reader import Reader
from reclaimd.host.roots import why_unavailable
from reclaimd.kinds import SHRINKS
from reclaimd.model import Classification, Item, Target, Verdict
from reclaimd.plans.manifest import Manifest
from reclaimd.reclaim.recheck import discover_again
from reclaimd.reclaim.results import Fate, Result, is_superseded
from reclaimd.reclaim.targets import compression, files
from reclaimd.shapes import SHAPES, Shape
from reclaimd.state.context import Context

_UNKNOWN = "its state after the interruption is unknown"


class _Remains(NamedTuple):
    """What a crash left of a target. By default, all of it."""

    gone: bool = False
    begun: bool = False  # Part of the target is gone.
    unknown: str | None = None  # Why its state cannot be told.
    freed_bytes: int = 0
    free_inside_bytes: int | None = None


def results_from_disk(context: Context, manifest: Manifest, items: Sequence[Item]) -> list[Result]:
    """Return a result for each item. A target that cannot be seen is failed as unknown, and frees nothing."""
    stores, disk = _Stores(context, manifest), _Disk(items)
    shrinks = {item.id: _result(item, stores, disk) for item in items if item.kind in SHRINKS}
    disk.shrunk = {path for each in shrinks.values() for path, fate in each.fates.items() if fate is Fate.REMOVED}
    results = {item.id: shrinks.get(item.id) or _result(item, stores, disk) for item in items}
    for result in results.values():
        if is_superseded(result.item, results):
            result.supersede()
    return list(results.values())


class _Disk:
    """Measures planned targets again. A receipt is never corrected, so a read that fails is tried once more."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._mounts = read_mounts()
        self._planned = {target.path for item in items for target in item.targets}
        self._why_unavailable = cache(lambda root: why_unavailable(root) and why_unavailable(root))
        self.shrunk: Container[str] = ()  # Paths that the plan shrank. A compressed file is whole under another name.

    def look_at(self, target: Target) -> Target | None:
        """Return the target as it is now, None if it is proven gone, or with a `problem` if that cannot be told."""
        now = self._measure(target)
        if now is None and target.path in self.shrunk:
            return target
        return self._measure(target) if now and now.problem else now

    def _measure(self, target: Target) -> Target | None:
        reader = Reader(mounts=self._mounts)
        if now := files.measure(target, reader):
            return now
        if target.shape is Shape.UNCOMPRESSED and (now := reader.entry(target.root, target.path + compression.SUFFIX)):
            return now
        if target.shape is Shape.TREE and find_set_aside(target):
            return target
        if cause := self._why_unavailable(target.root):
            return target._replace(problem=cause)
        # An apply removes no directory that it did not plan to. If one is missing, this may be another disk, such as
        # a mount point that the harness has begun to fill.
        directory = os.path.dirname(target.path)
        while directory in self._planned:
            directory = os.path.dirname(directory)
        if not os.path.isdir(directory):
            return target._replace(problem=f"{directory} is not there, and may be on a disk that is not mounted")
        # An apply never removes a database either.
        if SHAPES[target.shape].in_database:
            return target._replace(problem=f"{target.path} is not there")
        return None


class _Stores:
    """Asks the sources about targets such as rows, whose paths do not show if they are gone.

    It reads only on demand.
    """

    def __init__(self, context: Context, manifest: Manifest) -> None:
        self._context, self._manifest = context, manifest

    def was_read(self, item: Item) -> bool:
        """Say whether the source could read the item or, if the item is gone, all of its store."""
        fresh = self._found.get(item.id)
        return not (_is_unread(fresh) if fresh else item.harness in self._troubled)

    def target(self, item: Item, planned: Target) -> Target | None:
        """Return the target as the item has it now."""
        targets = fresh.targets if (fresh := self._found.get(item.id)) else ()
        return next((each for each in targets if (each.path, each.shape) == (planned.path, planned.shape)), None)

    @cached_property
    def _found(self) -> dict[str, Item]:
        return {item.id: item for item in discover_again(self._context, self._manifest, Patience(), {}).items}

    @cached_property
    def _troubled(self) -> set[str]:
        return {item.harness for item in self._found.values() if _is_unread(item)}


def _is_unread(item: Item) -> bool:
    return any(veto.failed_read for veto in item.vetoes)


def _result(item: Item, stores: _Stores, disk: _Disk) -> Result:
    result = Result(item)
    measured = {target: disk.look_at(target) for target in item.targets}
    unseen = next((now.problem for now in measured.values() if now and now.problem), None)
    record_is_gone = measured[item.targets[-1]] is None

    def rows_left(target: Target) -> _Remains:
        if found := stores.target(item, target):
            return _Remains(begun=target.shape is Shape.ROW_COPIES and found.entries < target.entries)
        # The record is deleted last. Without that sign, missing rows prove nothing unless their store can be read.
        if record_is_gone or (stores.was_read(item) and not unseen):
            return _Remains(gone=True, free_inside_bytes=target.size_bytes)
        return _Remains(unknown=unseen or "its store could not be read")

    left: dict[Target, _Remains] = {}
    unknown: dict[Target, str] = {}
    for target, now in measured.items():
        is_rows = now and not now.problem and target.shape in (Shape.ROWS, Shape.ROW_COPIES)
        remains = rows_left(target) if is_rows else _remains(target, now)
        if now is None and item.kind in SHRINKS:  # It was deleted, which frees nothing in the shrink's name.
            result.fates[target.path] = Fate.MISSING
        elif remains.unknown:
            unknown[target] = remains.unknown
        elif remains.gone:
            result.fates[target.path] = Fate.REMOVED
            result.freed_bytes += remains.freed_bytes
            if remains.free_inside_bytes is not None:
                result.free_inside[target.path] = remains.free_inside_bytes
        else:
            left[target] = remains
    # Targets are deleted in order, so only the first that is left can be half removed.
    solid = [each for each in left if each.shape is not Shape.EMPTY_DIRECTORY]  # Such a directory may stay.
    stalled = next(iter(solid if solid or record_is_gone else left), None)
    if unknown:
        for target, cause in unknown.items():
            result.fail(target, InterruptedError(f"{_UNKNOWN}: {cause}"), damaged=True)
        result.remedy = "Once its store can be read again, run `reclaimd scan`, which offers what is left."
    elif Fate.MISSING in result.fates.values():
        result.skip(Verdict(Classification.AMBIGUOUS, "it was already gone"))
    elif stalled is None and result.fates:
        result.succeed("it was gone after the interruption")
    elif stalled and (result.fates or left[stalled].begun):
        result.freed_bytes += left[stalled].freed_bytes
        result.fail(stalled, InterruptedError("reclaimd was interrupted here"), damaged=True)
    return result


def _remains(target: Target, now: Target | None) -> _Remains:
    """Say what is left of a target, given what is at its path `now`."""
    if now is None:
        return _Remains(gone=True, freed_bytes=_freed_bytes(target, left_bytes=0))
    if now.problem:
        return _Remains(unknown=now.problem)
    if target.shape is Shape.UNCOMPRESSED and now.path != target.path:
        return _Remains(gone=True, freed_bytes=max(0, compression.plain_bytes(now.path) - now.size_bytes))
    if target.shape is not Shape.TREE:
        return _Remains()
    if aside := find_set_aside(target):
        now = Reader().tree(os.path.dirname(aside), aside) or now
    shrunk = now.entries < target.entries or now.size_bytes < target.size_bytes
    return _Remains(begun=bool(aside) or shrunk, freed_bytes=_freed_bytes(target, left_bytes=now.size_bytes))


def _freed_bytes(planned: Target, *, left_bytes: int) -> int:
    """Work out what was freed. Hard links count for nothing, since their twins may still use the bytes."""
    return 0 if planned.linked else max(0, planned.size_bytes - left_bytes)
