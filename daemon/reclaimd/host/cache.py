"""What one source built in the last scan, with the stamps that tell whether it is still valid."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reclaimd.model import Item, Target


class Found(NamedTuple):
    """What a source made of some paths. `facts` holds only plain values."""

    items: Sequence[Item] = ()
    targets: Sequence[Target] = ()  # Those that are not in an item yet.
    facts: Any = None

    def all_targets(self) -> Iterator[Target]:
        yield from self.targets
        for item in self.items:
            yield from item.targets


class Entry(NamedTuple):
    inputs: str  # All that it was built from, apart from the disk.
    stamped: tuple[str, ...]  # Each file that was measured on its own, and every directory.
    stamps: int  # The hash of their stamps.
    remembered: tuple[str, ...]  # The keys of other entries that it was built from, which stay while it does.
    found: Found


@dataclass(kw_only=True)
class Cache:
    load: Callable[[str], Entry | None]
    idle_before: float  # What was active since then may change in place, so it is built anew by every scan.
    built: dict[str, Entry] = field(default_factory=dict)
    reused: dict[str, Found] = field(default_factory=dict)


def stamp_of(status: os.stat_result) -> int:
    """Return a number that changes with any write to a file, and with any change to the names in a directory."""
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def read_stamp(path: str) -> int:
    try:
        return stamp_of(os.lstat(path))
    except OSError as error:
        return error.errno or 0


def combined(stamps: Iterable[int]) -> int:
    return hash(tuple(stamps))
