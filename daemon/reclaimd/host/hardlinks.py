"""Stores which of a tree's inodes are hard-linked. A package store links every file, so long lists become ranges."""

from bisect import bisect_left
from collections.abc import Collection, Container, Iterable, Sequence
from itertools import groupby

_LONGEST_LIST = 64


def pack_linked(linked: Collection[int], others: Iterable[int]) -> tuple[int, ...]:
    """Return the value of `Target.linked`. `others` are the inodes of the tree's other files.

    A negative number ends a range that starts at the number before it. No range covers one of `others`.
    """
    if len(linked) <= _LONGEST_LIST:
        return tuple(linked)
    packed: list[int] = []
    for is_linked, run in groupby(sorted([*linked, *others]), key=linked.__contains__):
        if is_linked:
            first, *rest = run
            packed += (first, -rest[-1]) if rest else (first,)
    return tuple(packed)


def unpack_linked(packed: Sequence[int]) -> Container[int]:
    """Return the hard-linked inodes that `Target.linked` stands for."""
    return _Ranges(packed) if min(packed, default=0) < 0 else frozenset(packed)


class _Ranges:
    def __init__(self, packed: Sequence[int]) -> None:
        self._packed, self._inodes = packed, [abs(number) for number in packed]

    def __contains__(self, inode: object) -> bool:
        index = bisect_left(self._inodes, inode) if isinstance(inode, int) else len(self._inodes)
        return index < len(self._inodes) and (self._packed[index] == inode or self._packed[index] < 0)
