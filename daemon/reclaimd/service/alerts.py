"""Decides from each tick's free space when to look for a cause, so that the user hears of each trouble once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from reclaimd.host.disks import Disk, floor_bytes
from reclaimd.reports.notifications import Message
from reclaimd.service.memory import Memory
from reclaimd.settings import Alerts
from reclaimd.units import HOUR, MINUTE

# A fall is over after this long without one, and a shortage once there is this much more than the floor.
CALM_SECONDS = 10 * MINUTE
_RECOVERED = 1.2
# A look costs about as much as a scan, so those that find nothing get further apart.
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 45, 8 * MINUTE


@dataclass(kw_only=True)
class _Trend:
    at: float
    free_bytes: int
    last_fall: float
    fallen_bytes: float = 0.0  # Since the last calm.
    looked: float = 0.0
    looked_rate: float = 0.0
    pause_seconds: float = 0.0


class Sentry:
    def __init__(self, memory: Memory, look: Callable[[Disk, bool, bool], Message | None]) -> None:
        """`look` is told whether space is low, and whether the fall has used up a whole hour's allowance."""
        self._memory, self._look = memory, look
        self._trends: dict[str, _Trend] = {}

    def check(self, disks: Sequence[Disk], alerts: Alerts, clock: float) -> Iterator[Message]:
        """`clock` is monotonic: a change of the time of day is no rate."""
        for disk in disks:
            trend = self._trends.setdefault(disk.mount, _Trend(at=clock, free_bytes=disk.free_bytes, last_fall=clock))
            rate = (trend.free_bytes - disk.free_bytes) * HOUR / max(clock - trend.at, 1.0)
            trend.fallen_bytes = max(0, trend.fallen_bytes + trend.free_bytes - disk.free_bytes)
            trend.at, trend.free_bytes = clock, disk.free_bytes
            low_key, fall_key, floor = f"low {disk.mount}", f"falling {disk.mount}", floor_bytes(disk, alerts)
            told = set(self._memory.record.alerted)
            if falling := rate > alerts.growth_per_hour:
                trend.last_fall = clock
            elif clock - trend.last_fall >= CALM_SECONDS:
                told.discard(fall_key)
                trend.pause_seconds = trend.fallen_bytes = 0.0
            if disk.free_bytes >= floor * _RECOVERED:
                told.discard(low_key)

            low = disk.free_bytes < floor and low_key not in told
            rested = clock - trend.looked >= trend.pause_seconds or rate > 2 * trend.looked_rate
            if low or (falling and rested and fall_key not in told):
                trend.looked, trend.looked_rate = clock, rate
                trend.pause_seconds = min(max(2 * trend.pause_seconds, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
                if message := self._look(disk, low, trend.fallen_bytes > alerts.growth_per_hour):
                    yield message
                    told |= {key for key, holds in ((low_key, low), (fall_key, falling)) if holds}
            self._memory.update(alerted=sorted(told))
