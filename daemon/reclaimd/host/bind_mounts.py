"""Finds what a Linux process uses through a bind mount, as in a container. It knows those files by other paths."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from reclaimd.host.processes import Process
from reclaimd.model import is_within
from reclaimd.ordering import group_by


class Mount(NamedTuple):
    device: str
    root: str  # The part of the device's filesystem that is mounted.
    point: str


class BindMounts:
    def __init__(self) -> None:
        self._namespace, self._table = os.readlink("/proc/self/ns/mnt"), mount_table("self")

    def with_our_paths(self, process: Process) -> Process:
        """Add our paths for the files that a process has open.

        Whatever is mounted into another namespace counts as open, since only root can see a container's open files.
        """
        table = self._table
        with suppress(OSError):
            if process.arguments and not self._shares_namespace(process):  # The kernel's threads have no arguments.
                table = mount_table(str(process.pid))
        pairs = _same_places(table, self._table)
        moved = [(theirs, ours) for theirs, ours in pairs if theirs != ours]
        used = (process.directory, process.executable, *process.open_paths, *process.named_paths()) if moved else ()
        held = list(filter(None, used))
        more = [ours + path[len(theirs) :] for theirs, ours in moved for path in held if is_within(path, theirs)]
        more += (ours for _theirs, ours in pairs - _same_places(self._table, self._table))
        return replace(process, open_paths=(*process.open_paths, *more)) if more else process

    def _shares_namespace(self, process: Process) -> bool:
        return process.readable and os.readlink(f"/proc/{process.pid}/ns/mnt") == self._namespace


@lru_cache(maxsize=256)
def _same_places(theirs: bytes, ours: bytes) -> frozenset[tuple[str, str]]:
    """Compare two mount tables. Return each pair of paths, theirs and ours, at which the same place is mounted."""
    by_device, pairs = group_by(parse_mounts(ours), lambda mount: mount.device), set()
    for their in parse_mounts(theirs):
        for our in by_device.get(their.device, ()):
            shared = max(their.root, our.root, key=len)
            if is_within(shared, their.root) and is_within(shared, our.root):
                pairs.add((_path_in(their, shared), _path_in(our, shared)))
    return frozenset(pairs)


def _path_in(mount: Mount, place: str) -> str:
    """Return the path of a place in a mounted filesystem, with no final slash. So the root directory is ""."""
    return (mount.point.rstrip("/") + place.removeprefix(mount.root.rstrip("/"))).rstrip("/")


def mount_table(pid: str) -> bytes:
    return Path(f"/proc/{pid}/mountinfo").read_bytes()


def parse_mounts(table: bytes) -> list[Mount]:
    return [Mount(*map(_unescaped, line.split(b" ")[2:5])) for line in table.split(b"\n") if line]


def _unescaped(field: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), field))
