"""What is particular to Linux. `platforms.Platform` says what each public name is for."""

import fcntl
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

from reclaimd.host.bind_mounts import BindMounts, mount_table, parse_mounts
from reclaimd.host.processes import DELETED, OpenFile, Process, ProcessTable

# O_PATH passes through a directory that may be searched but not listed, as /home sometimes is.
PASS_THROUGH = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
IGNORES_CASE = False
READS_IDLE_WAL = True

_KEEP_SIZE, _PUNCH_HOLE = 1, 2  # From <linux/falloc.h>.
_BTRFS_SYNC = 0x9408  # From <linux/btrfs.h>. Other filesystems refuse it.


def guarded_folders(home: str) -> list[str]:
    return []


def read_processes(include: Callable[[int], bool]) -> ProcessTable:
    try:
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        found = filter(None, (_from_proc(pid) for pid in pids if pid != os.getpid() and include(pid)))
        processes = tuple(map(BindMounts().with_our_paths, found))
        return ProcessTable(
            processes=processes,
            blind=_blindness(processes),
            domain=_domain(),
            locked_inodes=_flocks(),
            read_mapped=_mapped,
            read_variables=_variables,
        )
    except OSError as error:
        return ProcessTable(processes=(), blind=f"{error.filename} cannot be read ({error.strerror})")


def _from_proc(pid: int) -> Process | None:
    """Read one process from /proc. psutil is six times slower here and leaves out open directories."""
    base = f"/proc/{pid}"
    try:
        head, _, tail = _text(f"{base}/stat").rpartition(") ")
        # The owner of /proc/<pid> will not do: it is root for a process that forbids inspection.
        ours = int(_text(f"{base}/status").partition("\nUid:")[2].split(None, 1)[0]) == os.getuid()
        arguments = tuple(filter(None, _text(f"{base}/cmdline").split("\0")))
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return None
    columns = tail.split()
    if not columns or (columns[0] == "Z" and columns[17] == "1"):
        return None
    directory, executable, paths = None, None, []
    try:
        directory, executable = _link(f"{base}/cwd"), _link(f"{base}/exe")
        paths = [path for fd in os.listdir(f"{base}/fd") if (path := _link(f"{base}/fd/{fd}"))]
        readable = True
    except PermissionError:
        readable = False
    except (FileNotFoundError, ProcessLookupError):
        return None
    return Process(
        pid=pid,
        ours=ours,
        name=head.partition("(")[2],
        arguments=arguments,
        started=columns[19],
        readable=readable,
        directory=directory,
        executable=executable,
        open_paths=tuple(paths),
    )


def _text(path: str) -> str:
    with open(path, "rb", buffering=0) as stream:
        return os.fsdecode(stream.read())


def _link(path: str) -> str | None:
    try:
        destination = os.readlink(path)
    except PermissionError:
        raise
    except OSError:
        return None
    return destination if destination.startswith("/") else None


def _mapped(pid: int) -> set[str]:
    try:
        lines = _text(f"/proc/{pid}/maps").split("\n")
    except OSError:
        return set()
    return {line[line.index("/") :] for line in lines if "/" in line}


def _variables(pid: int) -> dict[str, str]:
    with suppress(OSError):
        return dict(each.partition("=")[::2] for each in _text(f"/proc/{pid}/environ").split("\0") if each)
    return {}


def _blindness(processes: tuple[Process, ...]) -> str | None:
    """Say why the processes cannot be trusted, if so.

    From a private user namespace, the user's other processes are listed but all look idle.
    """
    ours = [process.readable for process in processes if process.ours]
    if ours.count(False) > ours.count(True) and _text("/proc/self/uid_map").split() != ["0", "0", "4294967295"]:
        return "reclaimd runs in a user namespace (PrivateUsers=) that hides what other processes have open"
    return None


def _domain() -> str:
    machine = ""
    with suppress(OSError):
        machine = _text("/etc/machine-id").strip()
    return f"linux:{machine}:{os.readlink('/proc/self/ns/pid')}"


def _flocks() -> frozenset[tuple[int, int]]:
    def held() -> Iterator[tuple[int, int]]:
        for columns in map(str.split, _text("/proc/locks").splitlines()):
            if columns[1] == "FLOCK":
                major, minor, inode = columns[5].split(":")
                yield os.makedev(int(major, 16), int(minor, 16)), int(inode)

    return frozenset(held())


def open_files(process: Process, *, only_deleted: bool = False) -> Iterator[OpenFile]:
    with suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as links:
        for link in links:
            with suppress(OSError):
                path = os.readlink(link)
                if only_deleted and not path.endswith(DELETED):
                    continue
                status, writing = os.stat(link), bool(os.lstat(link).st_mode & stat.S_IWUSR)
                if stat.S_ISREG(status.st_mode):
                    is_gone = only_deleted or not status.st_nlink
                    yield OpenFile(path.removesuffix(DELETED) if is_gone else path, status, writing)


def bytes_written(process: Process) -> int | None:
    with suppress(OSError, IndexError):
        return int(_text(f"/proc/{process.pid}/io").partition("wchar:")[2].split()[0])
    return None


def read_mounts() -> frozenset[str]:
    return _mount_points(mount_table("self"))


@lru_cache(maxsize=1)
def _mount_points(table: bytes) -> frozenset[str]:
    return frozenset(mount.point for mount in parse_mounts(table))


def is_in_memory(directory: str) -> bool:
    return filesystem_type(directory) == "tmpfs"


def filesystem_type(path: str) -> str:
    with suppress(OSError):
        device = os.stat(path).st_dev
        for line in _text("/proc/self/mountinfo").split("\n"):
            if line.split(" ")[2:3] == [f"{os.major(device)}:{os.minor(device)}"]:
                return line.partition(" - ")[2].partition(" ")[0]
    return ""


def settle_space(directory: str) -> None:
    """Make btrfs commit. It updates its free space only then, which can be 30 seconds away, and not on fsync."""
    with suppress(OSError):
        fd = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.ioctl(fd, _BTRFS_SYNC)
        finally:
            os.close(fd)


def punch_hole(fd: int, start: int, length: int) -> None:
    import ctypes  # noqa: PLC0415 - Few commands need it.

    if _fallocate()(fd, _PUNCH_HOLE | _KEEP_SIZE, ctypes.c_int64(start), ctypes.c_int64(length)):
        raise OSError(number := ctypes.get_errno(), os.strerror(number))


@lru_cache(maxsize=1)
def _fallocate() -> Callable[..., int]:
    """Return the C library's `fallocate`, in the form that takes 64-bit offsets. Python's own takes no flags."""
    import ctypes  # noqa: PLC0415

    library = ctypes.CDLL(None, use_errno=True)
    return getattr(library, "fallocate64", None) or library.fallocate


def open_at_once(directory: str) -> int | None:
    """Open a directory in one step. If Linux reports the path that was asked for, no link was on the way."""
    with suppress(OSError):
        fd = os.open(directory, PASS_THROUGH)
        with suppress(OSError):
            if os.readlink(f"/proc/self/fd/{fd}") == directory:
                return fd
        os.close(fd)
    return None


def sync(fd: int) -> None:
    os.fsync(fd)


@contextmanager
def writing_to_disk(fd: int) -> Iterator[None]:
    yield
    sync(fd)
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
