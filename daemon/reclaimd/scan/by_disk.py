"""Counts items by filesystem, since space on one disk does not help another."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from reclaimd.host.disks import Disk, floor_bytes, read_pools
from reclaimd.model import Item
from reclaimd.scan.choosing import with_dependants
from reclaimd.scan.totals import without_superseded
from reclaimd.settings import Alerts

_NOTABLE_SHARE = 0.1


class OnDisk(NamedTuple):
    disk: Disk
    size_bytes: int


def disks_of(items: Iterable[Item], *directories: str) -> list[Disk]:
    """Return the disks of these items and directories. An item crosses no mount, so its roots tell where it lies."""
    roots = {target.root for item in items for target in item.targets if target.size_bytes or target.linked}
    return read_pools([*directories, *sorted(roots)])


def is_on(disk: Disk, path: str) -> bool:
    return len(read_pools([disk.mount, path])) == 1


def is_elsewhere(directory: str, items: Iterable[Item]) -> bool:
    """Say whether a directory is on a disk that none of the items is on."""
    return any(disk.directories == (directory,) for disk in disks_of(items, directory))


def bytes_on(disk: Disk, items: Collection[Item]) -> int:
    roots = set(disk.directories)
    return sum([each.size_bytes for item in without_superseded(items) for each in item.targets if each.root in roots])


def fullest(disks: Sequence[Disk], items: Collection[Item], alerts: Alerts) -> Disk | None:
    """Return the disk that most needs room: one that is low, or else one with a notable part of the items' bytes."""
    if len(disks) < 2:
        return next(iter(disks), None)
    sizes = {disk: bytes_on(disk, items) for disk in disks}
    low = [disk for disk in disks if disk.free_bytes < floor_bytes(disk, alerts)]
    notable = [disk for disk in disks if sizes[disk] >= _NOTABLE_SHARE * max(sizes.values())]
    return min(low or notable, key=lambda disk: (disk.free_bytes / disk.total_bytes, -sizes[disk]))


def helping(disk: Disk, items: Sequence[Item]) -> list[Item]:
    """Return the items on a disk, and those that must be deleted before them. Bytes on other disks count as none."""
    roots = set(disk.directories)
    useful = with_dependants(items, lambda item: any(target.root in roots for target in item.targets))
    return [_counting_only(item, roots) for item in useful]


def _counting_only(item: Item, roots: Collection[str]) -> Item:
    if not (elsewhere := {target.path for target in item.targets if target.root not in roots}):
        return item
    targets = (target._replace(size_bytes=0) if target.path in elsewhere else target for target in item.targets)
    shares = (share for share in item.shares if share.path not in elsewhere)
    return item._replace(targets=tuple(targets), shares=tuple(shares))
