"""What is particular to macOS. `platforms.Platform` says what each public name is for."""

import errno
import fcntl
import os
import stat
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import psutil

from reclaimd.errors import cause_of
from reclaimd.host.mounts import ANSWER_SECONDS, resolve
from reclaimd.host.processes import OpenFile, Process, ProcessTable
from reclaimd.model import folded, is_within

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

PASS_THROUGH = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
IGNORES_CASE = True  # On a volume that was formatted otherwise, this only keeps more.
READS_IDLE_WAL = False

_GUARDED = ("Documents", "Desktop", "Downloads", "Library/Mobile Documents", "Library/CloudStorage")
# From <sys/fcntl.h>. Python names them only on a Mac, and the tests run this file elsewhere too.
_F_NOCACHE, _F_FULLFSYNC, _F_PUNCHHOLE = 48, 51, 99
_UNSUPPORTED = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY)
_ABOUT_PATHS = ("cwd", "exe", "open_files")
_NEXT_THREAD_SECONDS = 0.01  # After this long another thread joins in, since the last one may hang.
_hung: dict[Hashable, threading.Thread] = {}  # By question: the thread that got no answer in time.


def guarded_folders(home: str) -> list[str]:
    # A home on another disk cannot be avoided.
    return [f"{home}/{name}" for name in _GUARDED] + ([] if is_within(home, "/Volumes") else ["/Volumes"])


def read_processes(include: Callable[[int], bool]) -> ProcessTable:
    try:
        pids = psutil.pids()
    except Exception as error:  # psutil's C code raises more than it documents.
        return ProcessTable(processes=(), blind=f"the processes cannot be listed ({cause_of(error)})")
    wanted = [pid for pid in pids if pid != os.getpid() and include(pid)]
    # Each of these may stat a path, and so hang on a mount that does not answer.
    answers = _ask_in_time({(pid, name): partial(_fact, pid, name) for pid in wanted for name in _ABOUT_PATHS})
    processes = (_read_process(pid, *(answers[pid, name] for name in _ABOUT_PATHS)) for pid in wanted)
    return ProcessTable(
        processes=tuple(filter(None, processes)), domain="darwin", read_variables=_variables, spell=folded
    )


def _variables(pid: int) -> dict[str, str]:
    with suppress(Exception):  # psutil's C code raises more than it documents.
        return dict(_fact(pid, "environ"))
    return {}


def _fact(pid: int, name: str) -> Any:
    return getattr(psutil.Process(pid), name)()


def _read_process(
    pid: int, directory: str | None, executable: str | None, files: Sequence[Any] | None
) -> Process | None:
    """Return None for a process that has ended. Each fact is asked alone, so one that fails hides no other."""
    try:
        process = psutil.Process(pid)
        with process.oneshot():
            if _ask(process.status) == psutil.STATUS_ZOMBIE:
                return None
            uids, started, arguments = _ask(process.uids), _ask(process.create_time), _ask(process.cmdline)
            return Process(
                pid=pid,
                ours=uids is None or uids.real == os.getuid(),
                name=_ask(process.name) or "",
                arguments=tuple(filter(None, arguments or ())),
                started=time.asctime(time.gmtime(started)) if started else "",
                readable=None not in (arguments, directory, files),
                directory=directory or None,
                executable=executable or None,
                open_paths=tuple(file.path for file in files or ()),
            )
    except psutil.NoSuchProcess:
        return None
    except Exception:
        return Process(pid=pid, ours=True, name="", arguments=(), started="", readable=False)


def _ask_in_time(questions: Mapping[K, Callable[[], T]]) -> dict[K, T | None]:
    """Return the answer to each question, or None if it fails or hangs. All that hang share one wait.

    A thread that waits in the kernel cannot be called back. It is left behind as a daemon, so the process can still
    exit, and its question is not asked again until it ends.
    """
    waiting = deque(key for key in questions if not (key in _hung and _hung[key].is_alive()))
    answers: dict[K, T | None] = dict.fromkeys(questions)
    asking: dict[K, threading.Thread] = {}

    def work() -> None:
        with suppress(IndexError):
            while True:
                asking[key := waiting.popleft()] = threading.current_thread()
                with suppress(Exception):
                    answers[key] = questions[key]()
                del asking[key]

    threads = []
    while waiting:
        threads.append(thread := threading.Thread(target=work, daemon=True))
        thread.start()
        thread.join(_NEXT_THREAD_SECONDS)
    deadline = time.monotonic() + ANSWER_SECONDS
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
    _hung.update(asking.copy().items())
    return answers.copy()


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
    if only_deleted or not process.open_paths:
        return
    mounts = read_mounts()

    def status_of(path: str) -> os.stat_result:
        return os.stat(resolve(path, mounts))  # A silent mount is waited for once, however many processes use it.

    for path, status in _ask_in_time({path: partial(status_of, path) for path in process.open_paths}).items():
        if status and stat.S_ISREG(status.st_mode):
            yield OpenFile(path, status, writing=None)


def bytes_written(process: Process) -> int | None:
    return None


def read_mounts() -> frozenset[str]:
    return frozenset(partition.mountpoint for partition in psutil.disk_partitions(all=True))


def is_in_memory(directory: str) -> bool:
    return False


def filesystem_type(path: str) -> str:
    """Go by the nearest mount point above the path, since asking each mount for its device could hang."""
    above = [each for each in psutil.disk_partitions(all=True) if is_within(folded(path), folded(each.mountpoint))]
    return max(reversed(above), key=lambda each: len(each.mountpoint)).fstype if above else ""


def settle_space(directory: str) -> None:
    """No such wait is known for APFS."""


def punch_hole(fd: int, start: int, length: int) -> None:
    fcntl.fcntl(fd, _F_PUNCHHOLE, struct.pack("IIqq", 0, 0, start, length))  # An fpunchhole_t.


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
