"""The files behind a process's descriptors, deleted ones included."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from reclaimd.host.processes import Process

DELETED = " (deleted)"  # Linux adds this to the path of an open file that has been unlinked.


class OpenFile(NamedTuple):
    path: str
    status: os.stat_result
    writing: bool


def open_files(process: Process, *, only_deleted: bool = False) -> Iterator[OpenFile]:
    """Yield each regular file that the process has open. Only Linux shows the deleted ones."""
    if sys.platform != "linux":
        for path in () if only_deleted else process.open_paths:
            with suppress(OSError):
                if stat.S_ISREG((status := os.stat(path)).st_mode):
                    yield OpenFile(path, status, writing=True)
        return
    with suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as links:
        for link in links:
            with suppress(OSError):
                path = os.readlink(link)
                if only_deleted and not path.endswith(DELETED):
                    continue
                status, writing = os.stat(link), bool(os.lstat(link).st_mode & stat.S_IWUSR)
                if stat.S_ISREG(status.st_mode) and not (only_deleted and status.st_nlink):
                    yield OpenFile(path if status.st_nlink else path.removesuffix(DELETED), status, writing)
