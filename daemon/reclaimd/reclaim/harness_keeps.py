"""Notices a pin that the user makes in a harness while a plan is being applied."""

import time
from collections.abc import Hashable

from reclaimd.host.database import Patience
from reclaimd.host.reader import Reader
from reclaimd.scan.discovery import Roots
from reclaimd.sources import NAMES, source_named

# The keeps are read before every item until that has taken this long, and then for this share of the time.
_ALLOWANCE_SECONDS, _SHARE = 0.25, 0.03
_LIFE_SECONDS = 1.0  # Whatever a reading costs, it serves for no longer.


class HarnessKeeps:
    """Make it just before the sources look, so that no pin can fall between the two."""

    def __init__(self, roots: Roots, mounts: frozenset[str], patience: Patience) -> None:
        self._roots, self._patience = roots, patience
        self._started = self._read_at = time.monotonic()
        self._spent = 0.0
        self._seen = self._read(mounts)

    def have_grown(self, mounts: frozenset[str]) -> bool:
        """Say whether a harness keeps something that it did not keep at first, or its keeps have become unreadable."""
        now = time.monotonic()
        affordable = self._spent < _ALLOWANCE_SECONDS + _SHARE * (now - self._started)
        return (affordable or now > self._read_at + _LIFE_SECONDS) and not self._read(mounts) <= self._seen

    def _read(self, mounts: frozenset[str]) -> set[Hashable]:
        started, keeps = time.monotonic(), set[Hashable]()
        reader = Reader(mounts=mounts, patience=self._patience)
        for name in self._roots.keys() & NAMES:
            try:
                keeps.update((name, each) for each in source_named(name).keeps(self._roots[name], reader))
            except Exception:  # As in a scan, one store's trouble does not stop the others.
                keeps.add(name)
        self._read_at = time.monotonic()
        self._spent += self._read_at - started
        return keeps
