"""Keeps track of hard-linked files: where their names are, and which of a tree's inodes they are."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from itertools import groupby

from reclaimd.host.fingerprints import digest

_LONGEST_LIST = 64
_OWN_BUNDLE_BYTES = 10**6

# A file's number of links, and each measured path with the number of its names there. The first path counted its bytes.
Names = tuple[int, tuple[tuple[str, int], ...]]
# Files of one tree that also have names outside it: a key, their bytes, the links of each, and how many are inside.
Bundle = tuple[str, int, int, int]


class Links:
    """The hard-linked files that one look at the disk has found."""

    def __init__(self) -> None:
        self.sizes: Counter[Names] = Counter()  # The bytes of all files whose names are in the same places.
        self.bundles: dict[str, Sequence[Bundle]] = {}  # By build tree. Its files are not in `sizes`.
        self._files: dict[tuple[int, int], Names] = {}  # By device and inode.
        self._interned: dict[Names, Names] = {}

    def __contains__(self, file: tuple[int, int]) -> bool:
        return file in self._files

    def add(self, path: str, file: tuple[int, int], size_bytes: int, links: int, inside: int = 1) -> int:
        """Note that a file has `inside` of its names at or below `path`. Return its size if `path` is to count it."""
        before = self._files.get(file)
        places = dict(before[1]) if before else {}
        names = links, tuple((places | {path: inside}).items())
        if before:
            self.sizes[before] -= size_bytes
            if self.sizes[before] <= 0:
                del self.sizes[before]
                self._interned.pop(before, None)
        self._files[file] = self._interned.setdefault(names, names)
        self.sizes[names] += size_bytes
        return size_bytes if names[1][0][0] == path else 0


def bundles_of(device: int, linked: Mapping[int, Sequence[int]]) -> tuple[Bundle, ...]:
    """Summarise the files in `Tree.linked` that have a name outside the tree, briefly enough for the index.

    A large file is a bundle by itself. The small files with equally many links make one, which matches another tree's
    only if that tree has exactly the same ones.
    """
    groups = defaultdict(list)
    for inode, (size_bytes, links, inside) in linked.items():
        if inside < links:
            groups[inode if size_bytes >= _OWN_BUNDLE_BYTES else None, links, inside].append(inode)
    return tuple(
        (digest(map(str, [device, links, *sorted(inodes)])), sum(linked[each][0] for each in inodes), links, inside)
        for (_large, links, inside), inodes in groups.items()
    )


def enclosed(bundles: Mapping[str, Sequence[Bundle]]) -> set[str]:
    """Return the keys of the bundles that have no name outside these trees."""
    unseen: dict[str, int] = {}
    for key, _size, links, inside in (each for of_tree in bundles.values() for each in of_tree):
        unseen[key] = unseen.get(key, links) - inside
    return {key for key, names in unseen.items() if not names}


def bytes_linked_outside(bundles: Iterable[Bundle]) -> int:
    """Return a tree's part of the bundles' bytes. One link is taken to be a package store's, and the others divide."""
    return sum(size_bytes * inside // (links - 1) for _key, size_bytes, links, inside in bundles)


def pack_linked(linked: Collection[int], others: Iterable[int]) -> tuple[int, ...]:
    """Return the value of `Target.linked`. `others` are the inodes of the tree's other files.

    A package store links every file, so a long list becomes ranges. A negative number ends a range that starts at the
    number before it. No range covers one of `others`.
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
