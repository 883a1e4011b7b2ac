"""Measures how much free space an apply really gained. A file's blocks can be shared, or held by a snapshot."""

import os
from collections.abc import Iterable
from contextlib import suppress

from reclaimd.host.disks import measure_space
from reclaimd.host.mounts import resolve
from reclaimd.model import Item
from reclaimd.units import format_size

# Below this, whatever else writes to the disk drowns the measurement.
NOTABLE_BYTES = 50 * 10**6
_EXPECTED_SHARE = 0.8


class Gain:
    """The change in free space since it was made. `archives` is a directory on the archives' disk."""

    def __init__(self, items: Iterable[Item], archives: str) -> None:
        self._before: dict[int, tuple[str, int, int]] = {}  # By device: a directory, the free bytes and the size.
        for directory in sorted({archives, *(target.root for item in items for target in item.targets)}):
            with suppress(OSError):
                device = os.stat(resolve(directory)).st_dev
                if device not in self._before:
                    self._before[device] = directory, *measure_space(directory)

    def measure(self) -> int | None:
        """Return the change in free space since then, or None if a disk can no longer be measured."""
        # The volumes of one APFS container or btrfs pool share their space, and so give the same reading.
        pools = {(free, total): directory for directory, free, total in self._before.values()}
        try:
            return sum(measure_space(resolve(directory))[0] - free for (free, _total), directory in pools.items())
        except OSError:
            return None


def shortfall_notes(freed_bytes: int, gained_bytes: int | None) -> list[str]:
    if gained_bytes is None or freed_bytes < NOTABLE_BYTES or gained_bytes >= freed_bytes * _EXPECTED_SHARE:
        return []
    return [
        f"{format_size(freed_bytes - gained_bytes)} less came free than was deleted. A file that uv, pnpm or Bun "
        "cloned shares its blocks with their caches, and a snapshot, such as Time Machine's, holds deleted blocks "
        "until it expires. Other programs may also have written meanwhile."
    ]
