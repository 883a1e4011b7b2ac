"""What is particular to macOS. `platforms.Platform` says what each public name is for."""

import errno
import fcntl
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import psutil

from reclaimd.errors import cause_of
from reclaimd.host.guarded import avoided_folder
from reclaimd.host.processes import OpenFile, Process, ProcessTable
from reclaimd.model import folded, is_within

T = TypeVar("T")

PASS_THROUGH = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
IGNORES_CASE = True  # On a volume that was formatted otherwise, this only keeps more.
READS_IDLE_WAL = False

_GUARDED = ("Documents", "Desktop", "Downloads", "Library/Mobile Documents", "Library/CloudStorage")
# From <sys/fcntl.h>. Python names them only on a Mac, and the tests run this file elsewhere too.
_F_NOCACHE, _F_FULLFSYNC = 48, 51
_UNSUPPORTED = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY)


def guarded_folders(home: str) -> list[str]:
    # A home on another disk cannot be avoided.
    return [f"{home}/{name}" for name in _GUARDED] + ([] if is_within(home, "/Volumes") else ["/Volumes"])


def read_processes(include: Callable[[int], bool]) -> ProcessTable:
    try:
        pids = psutil.pids()
    except Exception as error:  # psutil's C code raises more than it documents.
        return ProcessTable(processes=(), blind=f"the processes cannot be listed ({cause_of(error)})")
    processes = (_read_process(pid) for pid in pids if pid != os.getpid() and include(pid))
    return ProcessTable(processes=tuple(filter(None, processes)), domain="darwin", spell=folded)


def _read_process(pid: int) -> Process | None:
    """Return None for a process that has ended. Each fact is asked alone, so one that fails hides no other."""
    try:
        process = psutil.Process(pid)
        with process.oneshot():
            if _ask(process.status) == psutil.STATUS_ZOMBIE:
                return None
            uids, started, arguments = _ask(process.uids), _ask(process.create_time), _ask(process.cmdline)
            directory, files = _ask(process.cwd), _ask(process.open_files)
            return Process(
                pid=pid,
                ours=uids is None or uids.real == os.getuid(),
                name=_ask(process.name) or "",
                arguments=tuple(filter(None, arguments or ())),
                started=time.asctime(time.gmtime(started)) if started else "",
                readable=None not in (arguments, directory, files),
                directory=directory or None,
                executable=_ask(process.exe) or None,
                open_paths=tuple(file.path for file in files or ()),
            )
    except psutil.NoSuchProcess:
        return None
    except Exception:
        return Process(pid=pid, ours=True, name="", arguments=(), started="", readable=False)


def _ask(question: Callable[[], T]) -> T | None:
    """Return None if it fails. Besides AccessDenied, psutil raises SystemError, RuntimeError and OSError here."""
    try:
        return question()
    except psutil.ZombieProcess:  # It says so of some live processes too, so only the status is believed.
        return None
    except psutil.NoSuchProcess:
        raise
    except Exception:
        return None


def open_files(process: Process, *, only_deleted: bool = False) -> Iterator[OpenFile]:
    """Yield the regular files that a process has open. psutil shows neither deleted files nor how a file was opened."""
    for path in () if only_deleted else process.open_paths:
        with suppress(OSError):
            if not avoided_folder(path) and stat.S_ISREG((status := os.stat(path)).st_mode):
                yield OpenFile(path, status, writing=None)


def bytes_written(process: Process) -> int | None:
    return None


def read_mounts() -> frozenset[str]:
    return frozenset(partition.mountpoint for partition in psutil.disk_partitions(all=True))


def is_in_memory(directory: str) -> bool:
    return False


def open_at_once(directory: str) -> int | None:
    return None


def sync(fd: int) -> None:
    """Flush a file through the drive's own cache. Where that is unsupported, as on network shares, use fsync."""
    if not _control(fd, _F_FULLFSYNC):
        os.fsync(fd)


@contextmanager
def writing_to_disk(fd: int) -> Iterator[None]:
    _control(fd, _F_NOCACHE)  # First, since it does not drop what is cached already.
    yield
    sync(fd)


def _control(fd: int, command: int) -> bool:
    """Give an fcntl command. Return False if the filesystem does not have it."""
    try:
        fcntl.fcntl(fd, command, 1)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        return False
    return True
