"""The bytes under a harness's roots that belong to no item."""

import contextlib
import os
from collections.abc import Iterable

from reclaimd.host.walk import OPEN_DIRECTORY, walk
from reclaimd.model import Shape
from reclaimd.planning.discovery import Discovery


def measure_other(discovery: Discovery, harnesses: Iterable[str]) -> dict[str, int]:
    targets = [target for item in discovery.items for target in item.targets if not target.problem]
    claimed = {target.path for target in targets if target.shape in (Shape.FILE, Shape.TREE)}
    other = {}
    for name in harnesses:
        roots = {root.path for root in discovery.roots[name] if root.owned}
        # Rows, free pages and bare directories are parts of what the walk counts whole.
        parts = sum(each.size_bytes for each in targets if each.root in roots and each.path not in claimed)
        other[name] = max(0, sum(_unclaimed(root, claimed, discovery) for root in roots) - parts)
    return other


def _unclaimed(root: str, claimed: set[str], discovery: Discovery) -> int:
    total, reader = 0, discovery.reader
    with contextlib.suppress(OSError):
        fd = os.open(root, OPEN_DIRECTORY)
        try:
            total += reader.allocated(os.fstat(fd))
            for _fd, _path, entries in walk(fd, root, reader.mounts, skip=claimed, on_error=lambda _error: None):
                total += sum(reader.allocated(status) for _name, status in entries or ())
        finally:
            os.close(fd)
    return total
