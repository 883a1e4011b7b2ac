"""Free space on the filesystems that contain some directories."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from reclaimd.host.mounts import read_mounts, resolve
from reclaimd.host.platforms import current_platform
from reclaimd.host.presence import nearest_existing
from reclaimd.settings import Alerts


class Disk(NamedTuple):
    mount: str  # Its name: unlike the device number, this outlasts a reboot.
    device: int
    free_bytes: int
    total_bytes: int
    directories: tuple[str, ...]


def read_disks(directories: Iterable[str]) -> list[Disk]:
    """Group the directories by filesystem.

    A directory that is gone or unreadable is skipped, and so is a filesystem that states no size.
    """
    disks: dict[int, Disk] = {}
    for directory in directories:
        try:
            device = os.stat(directory).st_dev
            disk = disks.get(device) or Disk(_mount(directory, device), device, *measure_space(directory), ())
        except OSError:
            continue
        disks[device] = disk._replace(directories=(*disk.directories, directory))
    return [disk for disk in disks.values() if disk.total_bytes]


def read_pools(directories: Iterable[str]) -> list[Disk]:
    """Group the directories by the free space that they draw on. One that is not there yet counts as its parent.

    The volumes of one APFS container or btrfs pool share their space, and so give the same reading.
    """
    mounts, names = read_mounts(), dict[str, list[str]]()
    for directory in directories:
        with suppress(OSError):
            names.setdefault(nearest_existing(resolve(directory, mounts)), []).append(directory)
    pools: dict[tuple[int, ...], Disk] = {}
    for disk in read_disks(names):
        key = (disk.device,) if current_platform().is_in_memory(disk.mount) else (disk.free_bytes, disk.total_bytes)
        pool = pools.get(key) or disk._replace(directories=())
        own = (name for place in disk.directories for name in names[place])
        pools[key] = pool._replace(directories=(*pool.directories, *own))
    return list(pools.values())


def measure_space(directory: str) -> tuple[int, int]:
    """Return the bytes that an ordinary user may still write, and the filesystem's size."""
    status = os.statvfs(directory)
    return status.f_bavail * status.f_frsize, status.f_blocks * status.f_frsize


def floor_bytes(disk: Disk, alerts: Alerts) -> int:
    """Return the free space below which a disk counts as low.

    The default is lowered for a small filesystem, such as a /tmp in memory, which would otherwise always be low.
    """
    small = alerts.min_free == Alerts().min_free and disk.total_bytes < 2 * alerts.min_free
    return disk.total_bytes // 10 if small else alerts.min_free


def _mount(directory: str, device: int) -> str:
    while directory != "/" and os.stat(parent := os.path.dirname(directory)).st_dev == device:
        directory = parent
    return directory
