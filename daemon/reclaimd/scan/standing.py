"""How much agents hold, compared with `budget.size`."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from reclaimd.archives.format import archive_directory
from reclaimd.host.fingerprints import BLOCK_BYTES
from reclaimd.kinds import Kind
from reclaimd.sources import SHARED
from reclaimd.state.context import Context
from reclaimd.state.history.scans import Total

FREED_MARK = "freed since the last whole scan"  # The bytes of that scan's totals that receipts have deleted.


@dataclass(frozen=True, slots=True, kw_only=True)
class Standing:
    size_bytes: int  # The budget.
    held_bytes: int  # With the archives.
    archive_bytes: int
    planned_bytes: int  # How much of `held_bytes` the scan offers.
    youngest_seconds: Mapping[Kind, float] = field(default_factory=dict)  # Of the kinds whose age the budget lowered.

    @property
    def excess_bytes(self) -> int:
        return max(0, self.held_bytes - self.size_bytes)

    @property
    def reached(self) -> bool:
        return self.planned_bytes >= self.excess_bytes


def standing_of(context: Context, totals: Iterable[Total], freed_bytes: int = 0) -> Standing | None:
    """Add up a whole scan's totals and the archives. Caches that other work shares do not count. None if no budget."""
    if (size_bytes := context.settings.budget.size) is None:
        return None
    own, archives = [total for total in totals if total.harness not in SHARED], _archive_bytes(context)
    return Standing(
        size_bytes=size_bytes,
        held_bytes=max(0, sum(total.size_bytes for total in own) - freed_bytes) + archives,
        archive_bytes=archives,
        planned_bytes=sum(total.candidate_bytes for total in own),
    )


def _archive_bytes(context: Context) -> int:
    """Measure the archives. What cannot be read counts as nothing, which only makes a plan smaller."""
    total = 0
    with suppress(OSError), os.scandir(archive_directory(context.env)) as entries:
        for entry in entries:
            with suppress(OSError):
                total += entry.stat(follow_symlinks=False).st_blocks * BLOCK_BYTES
    return total
