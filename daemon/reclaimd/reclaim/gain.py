"""Measures how much free space an apply really gained. A file's blocks can be shared, or held by a snapshot."""

from collections.abc import Iterable

from reclaimd.host.disks import measure_space
from reclaimd.host.mounts import resolve
from reclaimd.model import Item
from reclaimd.scan.by_disk import disks_of
from reclaimd.units import format_size

# Below this, whatever else writes to the disk drowns the measurement.
NOTABLE_BYTES = 50 * 10**6
_EXPECTED_SHARE = 0.8


class Gain:
    """The change in free space on the items' disks since it was made."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._before = disks_of(items)

    def measure(self) -> int | None:
        """Return the change in free space since then, or None if a disk can no longer be measured."""
        try:
            return sum(measure_space(resolve(disk.mount))[0] - disk.free_bytes for disk in self._before)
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
