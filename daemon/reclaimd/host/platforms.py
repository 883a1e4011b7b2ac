"""Chooses between `linux.py` and `macos.py`. A process has one platform, which `Environment.activate` sets."""

import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager
from functools import cache
from typing import Protocol

from reclaimd.host.processes import OpenFile, Process, ProcessTable

_chosen: str = sys.platform


class Platform(Hashable, Protocol):
    PASS_THROUGH: int  # The flags that open a directory only to reach what is in it.
    IGNORES_CASE: bool  # Its usual filesystem ignores letter case and Unicode form.
    READS_IDLE_WAL: bool  # Its SQLite can open a WAL database read-only when the side files are not there.

    def guarded_folders(self, home: str) -> list[str]:
        """Return the folders in which the system may block a program until the user answers a prompt."""

    def read_processes(self, include: Callable[[int], bool]) -> ProcessTable:
        """Read the processes whose pid is included. If they cannot be listed, the table is blind."""

    def open_files(self, process: Process, *, only_deleted: bool = False) -> Iterator[OpenFile]:
        """Yield each regular file that the process has open, or only those whose name was deleted since."""

    def bytes_written(self, process: Process) -> int | None:
        """Return what the process has written since it started, if that is known."""

    def read_mounts(self) -> frozenset[str]:
        """Return every mount point."""

    def is_in_memory(self, directory: str) -> bool:
        """Say whether the directory is on a tmpfs."""

    def filesystem_type(self, path: str) -> str:
        """Return the type of the filesystem that a path is on, such as "ext4", or "" if that is not known."""

    def settle_space(self, directory: str) -> None:
        """Wait until the filesystem's free space reflects what was just written or deleted. This never fails."""

    def punch_hole(self, fd: int, start: int, length: int) -> None:
        """Free whole blocks of a file, which then read as zeros. The file keeps its length."""

    def open_at_once(self, directory: str) -> int | None:
        """Open a directory in one step, if it can then be shown that no link was on the way."""

    def sync(self, fd: int) -> None:
        """Wait until the file or directory would outlast a power cut."""

    def writing_to_disk(self, fd: int) -> AbstractContextManager[None]:
        """Sync what the block writes, and keep it out of the cache, so that reading it back tests the disk."""


@cache
def platform_named(name: str) -> Platform:
    """Return the platform that has this name in `sys.platform`."""
    if name == "linux":
        from reclaimd.host import linux  # noqa: PLC0415 - A process needs only one platform.

        return linux
    from reclaimd.host import macos  # noqa: PLC0415 - It needs psutil, which is slow to import.

    return macos


def choose_platform(name: str) -> None:
    global _chosen
    _chosen = name


def current_platform() -> Platform:
    return platform_named(_chosen)
