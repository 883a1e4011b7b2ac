"""Measures how much free space an apply really gained. A file's blocks can be shared, or held by a snapshot."""

from collections.abc import Iterable

from reclaimd.host.disks import measure_space
from reclaimd.host.mounts import resolve
from reclaimd.host.platforms import current_platform
from reclaimd.model import Item
from reclaimd.scan.by_disk import disks_of
from reclaimd.units import format_size

# Below this, whatever else writes to the disk drowns the measurement.
NOTABLE_BYTES = 50 * 10**6
_EXPECTED_SHARE = 0.8


class Gain:
    """The change in free space on the items' disks since it was made."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._mounts = [disk.mount for disk in disks_of(items)]
        self._before = self._free_bytes()

    def measure(self) -> int | None:
        """Return the change in free space since then, or None if a disk can no longer be measured."""
        after = self._free_bytes()
        return None if after is None or self._before is None else after - self._before

    def _free_bytes(self) -> int | None:
        try:
            places = [resolve(mount) for mount in self._mounts]
            for place in places:
                current_platform().settle_space(place)
            return sum(measure_space(place)[0] for place in places)
        except OSError:
            return None


def shortfall_notes(freed_bytes: int, gained_bytes: int | None) -> list[str]:
    if gained_bytes is None or freed_bytes < NOTABLE_BYTES or gained_bytes >= freed_bytes * _EXPECTED_SHARE:
        return []
    return [
        f"{format_size(freed_bytes - gained_bytes)} was deleted but not freed. A file that uv, pnpm or Bun "
        "cloned shares its blocks with their caches, and a snapshot, such as Time Machine's, keeps deleted blocks "
        "until it expires. Other programs may also have written meanwhile."
    ]
