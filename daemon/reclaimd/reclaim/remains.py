"""Works out what an interrupted apply did to each item, from what is left on disk."""

import os
from collections.abc import Mapping, Sequence
from functools import cache

from reclaimd.host.mounts import read_mounts
from reclaimd.host.reader import Reader
from reclaimd.host.roots import why_unavailable
from reclaimd.model import Item, Shape, Target
from reclaimd.plans.manifest import Manifest
from reclaimd.reclaim.recheck import discover_again
from reclaimd.reclaim.results import Fate, Result
from reclaimd.state.context import Context

_UNKNOWN = "its state after the interruption is unknown"


def results_from_disk(context: Context, manifest: Manifest, items: Sequence[Item]) -> list[Result]:
    """Return a result for each item. A target that cannot be seen is failed as unknown, and frees nothing."""
    row_fates, disk = _row_fates(context, manifest, items), _Disk(items)
    return [_result(item, row_fates, disk) for item in items]


class _Disk:
    """Measures planned targets again. A receipt is for good, so a read that fails is tried once more."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._mounts = read_mounts()
        self._planned = {target.path for item in items for target in item.targets}
        self._why_unavailable = cache(lambda root: why_unavailable(root) and why_unavailable(root))

    def remains(self, target: Target) -> Target | None:
        """Return the target as it is now, None if it is proven gone, or with a `problem` if that cannot be told."""
        now = self._measure(target)
        return self._measure(target) if now and now.problem else now

    def _measure(self, target: Target) -> Target | None:
        measure = Reader.empty_directory if target.shape is Shape.EMPTY_DIRECTORY else Reader.entry
        if now := measure(Reader(mounts=self._mounts), target.root, target.path):
            return now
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
        if target.shape in (Shape.ROWS, Shape.FREE_PAGES):
            return target._replace(problem=f"{target.path} is not there")
        return None


def _row_fates(context: Context, manifest: Manifest, items: Sequence[Item]) -> dict[tuple[str, str], Fate]:
    """By item id and database, for rows that a fresh look no longer finds. They are gone only if it could read."""
    planned = [(item, each.path) for item in items for each in item.targets if each.shape is Shape.ROWS]
    found = {item.id: item for item in (discover_again(context, manifest).items if planned else [])}
    unread = {key for key, item in found.items() if any(veto.failed_read for veto in item.vetoes)}
    troubled = {found[key].harness for key in unread}
    fates = {}
    for item, path in planned:
        fresh = found.get(item.id)
        if fresh is None or all(target.path != path for target in fresh.targets):
            unsure = item.id in unread if fresh else item.harness in troubled
            fates[item.id, path] = Fate.FAILED if unsure else Fate.REMOVED
    return fates


def _result(item: Item, row_fates: Mapping[tuple[str, str], Fate], disk: _Disk) -> Result:
    result = Result(item)
    remains = {target: disk.remains(target) for target in item.targets}
    # A fresh look finds rows only through a store that it can see.
    unseen = next((now.problem for now in remains.values() if now and now.problem), None)
    # The record goes last, so when it is gone, so are the rows.
    ended = remains[item.targets[-1]] is None
    left: dict[Target, Target] = {}  # As planned, and as it is now.
    unknown: dict[Target, str] = {}
    for target, now in remains.items():
        rows = row_fates.get((item.id, target.path))
        if now is None:
            result.fates[target.path] = Fate.REMOVED
            result.freed_bytes += _freed_bytes(target, left_bytes=0)
        elif now.problem:
            unknown[target] = now.problem
        elif rows and (ended or (rows is Fate.REMOVED and not unseen)):
            result.fates[target.path] = Fate.REMOVED
            result.free_inside[target.path] = target.size_bytes
        elif rows:
            unknown[target] = unseen or "its store could not be read"
        else:
            left[target] = now
    # Targets go in order, so only the first that is left can be half removed. A bare directory may stay for good.
    solid = [each for each in left if each.shape is not Shape.EMPTY_DIRECTORY]
    stalled = next(iter(solid if solid or ended else left), None)
    if unknown:
        for target, cause in unknown.items():
            result.fail(target, InterruptedError(f"{_UNKNOWN}: {cause}"), damaged=True)
        result.remedy = "Once its store can be read again, run `reclaimd scan`, which offers what is left."
    elif stalled is None and result.fates:
        result.succeed("it was gone after the interruption")
    elif stalled and (result.fates or _has_shrunk(stalled, left[stalled])):
        if stalled.shape is Shape.TREE:
            result.freed_bytes += _freed_bytes(stalled, left_bytes=left[stalled].size_bytes)
        result.fail(stalled, InterruptedError("reclaimd was interrupted here"), damaged=True)
    return result


def _freed_bytes(planned: Target, *, left_bytes: int) -> int:
    """Count nothing for a target that held hard links: their twins may still hold the bytes."""
    return 0 if planned.linked else max(0, planned.size_bytes - left_bytes)


def _has_shrunk(planned: Target, now: Target) -> bool:
    return planned.shape is Shape.TREE and (now.entries < planned.entries or now.size_bytes < planned.size_bytes)
