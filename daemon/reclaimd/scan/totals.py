"""Adds up items so that a session's bytes count once, though it may be offered for shrinking and for deletion."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import attrgetter

from reclaimd.kinds import SHRINKS, Loss
from reclaimd.model import Item, Judged, Waiting
from reclaimd.ordering import group_by
from reclaimd.scan.lines import Line
from reclaimd.shares import holders_by_key, recounted


def with_true_sizes(judged: list[Judged], waiting: Sequence[Waiting] = ()) -> list[Judged]:
    """Count hard-linked files and rows so that the candidates add up to what deleting them frees now."""
    if by_path := {each.path: each for each in waiting}:
        whole = ((with_waiting_rows(item), verdict) for item, verdict in judged)
        judged = [
            Judged(_less_rows(item, by_path) if verdict.is_candidate else item, verdict) for item, verdict in whole
        ]
    if not (sharing := [each for each in judged if each[0].shares]):
        return judged
    kept = {item.id for item, verdict in sharing if not verdict.is_candidate}
    counted = iter(recounted([item for item, _verdict in sharing], kept))
    return [Judged(next(counted), each.verdict) if each.item.shares else each for each in judged]


def with_waiting_rows(item: Item) -> Item:
    """Give an item back the bytes that were left out because their database cannot be compacted now."""
    if not item.details.waiting:
        return item
    return _resized(item, {each.path: each.size_bytes for each in item.details.waiting}, None)


def _less_rows(item: Item, by_path: Mapping[str, Waiting]) -> Item:
    own = [by_path[each.path]._replace(size_bytes=each.size_bytes) for each in item.targets if each.path in by_path]
    return _resized(item, {each.path: 0 for each in own}, tuple(own)) if own else item


def _resized(item: Item, sizes: Mapping[str, int], waiting: tuple[Waiting, ...] | None) -> Item:
    targets = tuple(each._replace(size_bytes=sizes.get(each.path, each.size_bytes)) for each in item.targets)
    return item._replace(targets=targets, details=item.details._replace(waiting=waiting))


def uncounted_bytes(items: Iterable[Item]) -> Counter[str]:
    """Add up, by harness, the hard-linked files that count for no item, since a name elsewhere keeps them."""
    sizes: Counter[str] = Counter()
    for holders in holders_by_key(items).values():
        item, share = holders[0]
        sizes[item.harness] += share.size_bytes - sum(each.counted_bytes for _item, each in holders)
    return sizes


def without_superseded(items: Collection[Item]) -> list[Item]:
    """Leave out each shrink whose session is among the items too, since that session is deleted instead."""
    if SHRINKS.isdisjoint([item.kind for item in items]):
        return list(items)
    ids = {item.id for item in items}
    return [item for item in items if item.kind not in SHRINKS or item.owner not in ids]


def total_bytes(items: Collection[Item]) -> int:
    return sum([item.size_bytes for item in without_superseded(items)])


def less_their_shrinks(items: Iterable[Item], taken: Iterable[Item]) -> list[Item]:
    """Subtract from each session the bytes that its shrink among `taken` frees. The result is only for adding up."""
    shrunk = {item.owner: item.size_bytes for item in taken if item.kind in SHRINKS}
    return [_smaller(item, shrunk[item.id]) if item.id in shrunk else item for item in items] if shrunk else list(items)


def by_loss(lines: Sequence[Line]) -> dict[Loss, list[Line]]:
    """Divide a plan's lines by their loss, least first. Bytes that a shrink frees count under the shrink's loss."""
    if shrunk := {line.item.owner: line.size_bytes for line in lines if line.item.kind in SHRINKS}:
        lines = [line._replace(size_bytes=line.size_bytes - shrunk.get(line.id, 0)) for line in lines]
    groups = group_by(lines, attrgetter("item.loss"))
    return {loss: groups[loss] for loss in Loss if loss in groups}


def _smaller(item: Item, size_bytes: int) -> Item:
    *others, record = item.targets
    return item._replace(targets=(*others, record._replace(size_bytes=record.size_bytes - size_bytes)))


def counted_sizes(lines: Sequence[Line]) -> dict[str, int]:
    """Return, by id, the bytes that each line adds to a total of candidates or of what is kept.

    A shrink has a share of its session's bytes only if the shrink is offered and the session is not.
    """
    sizes = {line.id: line.size_bytes for line in lines}
    shrinks = [line for line in lines if line.item.kind in SHRINKS]
    offered = {line.id for line in lines if line.verdict.is_candidate} if shrinks else ()
    for line in shrinks:
        if (owner := line.item.owner) in sizes:
            sizes[line.id] = line.size_bytes if line.verdict.is_candidate and owner not in offered else 0
            sizes[owner] -= sizes[line.id]
    return sizes
