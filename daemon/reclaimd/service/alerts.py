"""Follows each disk's free space and decides when to diagnose it, so that each problem gives one alert."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from reclaimd.host.disks import Disk, floor_bytes
from reclaimd.reports.messages import Message
from reclaimd.service.record import RecordStore
from reclaimd.settings import Alerts
from reclaimd.units import HOUR, MINUTE

# A fall has ended after CALM_SECONDS without one. A shortage has ended at _RECOVERED times the floor.
CALM_SECONDS = 10 * MINUTE
_RECOVERED = 1.2
# A diagnosis costs about as much as a scan, so the pause doubles after each one that finds nothing.
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 45, 8 * MINUTE


@dataclass(kw_only=True)
class _Trend:
    at: float
    free_bytes: int
    last_fall: float
    fallen_bytes: float = 0.0  # Since the last calm.
    diagnosed: float = 0.0
    diagnosed_rate: float = 0.0
    pause_seconds: float = 0.0


class DiskMonitor:
    def __init__(self, records: RecordStore, diagnose: Callable[[Disk, bool, bool], Message | None]) -> None:
        """`diagnose` gets the disk, whether space is low, and whether the whole fall exceeds `growth_per_hour`."""
        self._records, self._diagnose = records, diagnose
        self._trends: dict[str, _Trend] = {}

    def check(self, disks: Sequence[Disk], alerts: Alerts, clock: float) -> Iterator[Message]:
        """Yield an alert for each new problem. `clock` is monotonic, so that setting the time changes no rate."""
        for disk in disks:
            trend = self._trends.setdefault(disk.mount, _Trend(at=clock, free_bytes=disk.free_bytes, last_fall=clock))
            rate = (trend.free_bytes - disk.free_bytes) * HOUR / max(clock - trend.at, 1.0)
            trend.fallen_bytes = max(0, trend.fallen_bytes + trend.free_bytes - disk.free_bytes)
            trend.at, trend.free_bytes = clock, disk.free_bytes
            low_key, fall_key, floor = f"low {disk.mount}", f"falling {disk.mount}", floor_bytes(disk, alerts)
            told = set(self._records.current.alerted)
            if falling := rate > alerts.growth_per_hour:
                trend.last_fall = clock
            elif clock - trend.last_fall >= CALM_SECONDS:
                told.discard(fall_key)
                trend.pause_seconds = trend.fallen_bytes = 0.0
            if disk.free_bytes >= floor * _RECOVERED:
                told.discard(low_key)

            low = disk.free_bytes < floor and low_key not in told
            rested = clock - trend.diagnosed >= trend.pause_seconds or rate > 2 * trend.diagnosed_rate
            if low or (falling and rested and fall_key not in told):
                trend.diagnosed, trend.diagnosed_rate = clock, rate
                trend.pause_seconds = min(max(2 * trend.pause_seconds, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
                if message := self._diagnose(disk, low, trend.fallen_bytes > alerts.growth_per_hour):
                    yield message
                    told |= {key for key, holds in ((low_key, low), (fall_key, falling)) if holds}
            self._records.update(alerted=sorted(told))
