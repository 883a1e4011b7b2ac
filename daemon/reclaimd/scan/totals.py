"""Adds up items so that a session's bytes count once, though it may be offered for shrinking and for deletion."""

from collections.abc import Collection, Iterable, Sequence

from reclaimd.kinds import SHRINKS
from reclaimd.model import Item, Judged


def without_superseded(items: Collection[Item]) -> list[Item]:
    """Leave out each shrink whose session is among the items too, since that session is deleted instead."""
    ids = {item.id for item in items} if any(item.kind in SHRINKS for item in items) else ()
    return [item for item in items if item.kind not in SHRINKS or item.owner not in ids]


def total_bytes(items: Collection[Item]) -> int:
    return sum([item.size_bytes for item in without_superseded(items)])


def less_their_shrinks(items: Iterable[Item], taken: Iterable[Item]) -> list[Item]:
    """Make each session as small as a shrink among `taken` leaves it. The result is only for adding up."""
    shrunk = {item.owner: item.size_bytes for item in taken if item.kind in SHRINKS}
    return [_smaller(item, shrunk[item.id]) if item.id in shrunk else item for item in items]


def _smaller(item: Item, size_bytes: int) -> Item:
    *others, record = item.targets
    return item._replace(targets=(*others, record._replace(size_bytes=record.size_bytes - size_bytes)))


def counted_sizes(judged: Sequence[Judged]) -> dict[str, int]:
    """Return, by id, the bytes that each item adds to a total of candidates or of what is kept.

    A shrink has a share of its session's bytes only if it is offered and the session is not.
    """
    sizes = {item.id: item.size_bytes for item, _verdict in judged}
    shrinks = [each for each in judged if each.item.kind in SHRINKS]
    offered = {item.id for item, verdict in judged if verdict.is_candidate} if shrinks else ()
    for item, verdict in shrinks:
        if item.owner in sizes:
            sizes[item.id] = sizes[item.id] if verdict.is_candidate and item.owner not in offered else 0
            sizes[item.owner] -= sizes[item.id]
    return sizes
