"""One snapshot of who is running, and which files they hold."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True, slots=True, kw_only=True)
class Process:
    pid: int
    ours: bool  # It belongs to this user.
    name: str
    arguments: tuple[str, ...]
    started: str  # As Claude Code records it: clock ticks since boot on Linux, a UTC date on macOS.
    readable: bool  # If not, the fields below are unknown rather than empty.
    directory: str | None = None
    executable: str | None = None
    open_paths: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} (pid {self.pid})"

    def is_program(self, *names: str) -> bool:
        """By its own name, its executable's, or that of the script its interpreter runs."""
        words = [self.name, self.executable or "", *self.arguments[:1]]
        if self.arguments and os.path.basename(self.arguments[0]).startswith(("node", "bun", "python")):
            words += [word for word in self.arguments[1:] if not word.startswith("-")][:1]
        return any(word == name or word.endswith("/" + name) for word in words for name in names)


@dataclass(frozen=True, kw_only=True)
class ProcessTable:
    """Every process but this one."""

    processes: tuple[Process, ...]
    blind: str | None = None  # Why the table cannot be trusted, if so.
    domain: str = ""  # Where these pids mean something, as Claude Code records it.
    locked_inodes: frozenset[tuple[int, int]] = frozenset()  # Device and inode of each file under flock.

    def programs(self, *names: str) -> list[Process]:
        """Return this user's processes of these programs. Root gets everyone's, as it could delete anyone's files."""
        return [each for each in self.processes if (each.ours or each.readable) and each.is_program(*names)]

    def find(self, pid: int) -> Process | None:
        return next((process for process in self.processes if process.pid == pid), None)

    def holder(self, path: str) -> Process | None:
        """Who has this very path open, runs it, or has it as their directory."""
        return self._held.get(path)

    def holder_within(self, path: str) -> Process | None:
        return self._held_within.get(path)

    def mapper_within(self, path: str) -> Process | None:
        """Who has a file at or below `path` mapped. The first call is slow."""
        return self._mapped_within.get(path)

    def is_locked(self, path: str) -> bool:
        """Whether the file is under flock, without taking it. macOS lists no locks, so there an open file counts."""
        try:
            status = os.lstat(path)
        except FileNotFoundError:
            return False
        return (status.st_dev, status.st_ino) in self.locked_inodes or path in self._held

    @cached_property
    def _held(self) -> dict[str, Process]:
        return {
            path: process
            for process in self.processes
            for path in (process.directory, process.executable, *process.open_paths)
            if path
        }

    @cached_property
    def _held_within(self) -> dict[str, Process]:
        return _with_ancestors(self._held.items())

    @cached_property
    def _mapped_within(self) -> dict[str, Process]:
        return _with_ancestors((path, each) for each in self.processes if each.readable for path in _mapped(each.pid))


def _with_ancestors(held: Iterable[tuple[str, Process]]) -> dict[str, Process]:
    within: dict[str, Process] = {}
    for path, process in held:
        while path and path not in within:
            within[path] = process
            path = path.rpartition("/")[0]
    return within


def read_processes(include: Callable[[int], bool] = lambda _pid: True) -> ProcessTable:
    if sys.platform != "linux":
        return read_with_psutil(include)
    try:
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        processes = tuple(filter(None, (_from_proc(pid) for pid in pids if pid != os.getpid() and include(pid))))
        return ProcessTable(processes=processes, blind=_blindness(processes), domain=_domain(), locked_inodes=_flocks())
    except OSError as error:
        return ProcessTable(processes=(), blind=f"{error.filename} cannot be read ({error.strerror})")


def _from_proc(pid: int) -> Process | None:
    """Read /proc directly: psutil is six times slower here and leaves out open directories."""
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


def _blindness(processes: tuple[Process, ...]) -> str | None:
    """From a private user namespace, the user's other processes are listed but all look idle."""
    ours = [process.readable for process in processes if process.ours]
    if ours.count(False) > ours.count(True) and _text("/proc/self/uid_map").split() != ["0", "0", "4294967295"]:
        return "reclaimd runs in a user namespace (PrivateUsers=) that hides what other processes have open"
    return None


def _domain() -> str:
    machine = ""
    with contextlib.suppress(OSError):
        machine = _text("/etc/machine-id").strip()
    return f"linux:{machine}:{os.readlink('/proc/self/ns/pid')}"


def _flocks() -> frozenset[tuple[int, int]]:
    def held() -> Iterator[tuple[int, int]]:
        for columns in map(str.split, _text("/proc/locks").splitlines()):
            if columns[1] == "FLOCK":
                major, minor, inode = columns[5].split(":")
                yield os.makedev(int(major, 16), int(minor, 16)), int(inode)

    return frozenset(held())


def read_with_psutil(include: Callable[[int], bool]) -> ProcessTable:
    import psutil  # noqa: PLC0415 - Slow to import, and Linux does not need it.

    processes = tuple(
        Process(
            pid=process.pid,
            ours=facts["uids"] is None or facts["uids"].real == os.getuid(),
            name=facts["name"] or "",
            arguments=tuple(facts["cmdline"] or ()),
            started=time.asctime(time.gmtime(facts["create_time"])) if facts["create_time"] else "",
            readable=facts["cwd"] is not None and facts["open_files"] is not None,
            directory=facts["cwd"],
            executable=facts["exe"],
            open_paths=tuple(file.path for file in facts["open_files"] or ()),
        )
        for process in psutil.process_iter(
            ["uids", "name", "cmdline", "create_time", "cwd", "exe", "open_files", "status"]
        )
        if process.pid != os.getpid() and include(process.pid)
        if (facts := process.info)["status"] != psutil.STATUS_ZOMBIE
    )
    return ProcessTable(processes=processes, domain=sys.platform)
