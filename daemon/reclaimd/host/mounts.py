"""Mount points. A bind mount keeps its device number, so only the kernel's list gives it away."""

import os
import re
import sys


def read_mounts() -> frozenset[str]:
    if sys.platform != "linux":
        import psutil

        return frozenset(partition.mountpoint for partition in psutil.disk_partitions(all=True))
    with open("/proc/self/mountinfo", "rb") as stream:
        points = [line.split(b" ")[4] for line in stream]
    return frozenset(os.fsdecode(re.sub(rb"\\([0-7]{3})", _unescape, point)) for point in points)


def _unescape(match: re.Match[bytes]) -> bytes:
    return bytes([int(match[1], 8)])
