"""One snapshot of who is running, and which files they have open."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

DELETED = " (deleted)"  # Linux adds this to the path of an open file that has been unlinked.
# What may stand between a path and the rest of an argument, as in `--config=PATH`, `a.jar:b.jar` or a shell's command.
_SEPARATORS = re.compile(r"""[\s=:,;"'()<>|&]+|^-\w(?=/)""")
_LONGEST_PATH = 4096
_INTERPRETERS = ("node", "bun", "python")
_CODE_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX", "PATH", "PYTHONPATH", "NODE_PATH", "CLASSPATH", "LD_LIBRARY_PATH")


class OpenFile(NamedTuple):
    path: str
    status: os.stat_result
    writing: bool | None  # None if it is not known.


@dataclass(frozen=True, kw_only=True)
class Process:
    pid: int
    ours: bool  # It belongs to this user.
    name: str
    arguments: tuple[str, ...]
    started: str  # As Claude Code records it: clock ticks since boot on Linux, a UTC date on macOS.
    readable: bool  # If not, its arguments and the fields below may be unknown rather than empty.
    directory: str | None = None
    executable: str | None = None
    open_paths: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} (pid {self.pid})"

    def named_paths(self) -> Iterator[str]:
        """Yield what may be a path on its command line. What it passes to reclaimd is left out."""
        before, runs_reclaimd = "", False
        for argument in self.arguments:
            pieces = _SEPARATORS.split(argument)
            # The rest of an argument counts too, since a path may have spaces in it.
            starts = [0, *(match.end() for match in _SEPARATORS.finditer(argument))]
            for start, piece in zip(starts, pieces, strict=True):
                is_ours, before = runs_reclaimd and before in ("--project", "--repo", "keep"), piece
                runs_reclaimd |= os.path.basename(piece) == "reclaimd"
                if is_ours:
                    continue
                for word in {piece, argument[start : start + _LONGEST_PATH]} if "/" in piece or not start else ():
                    if word.startswith("/") or (self.directory and word and not word.startswith("-")):
                        yield os.path.normpath(os.path.join(self.directory or "/", word)).replace("//", "/")

    def is_program(self, *names: str) -> bool:
        """Say whether its name, its executable or the script that it runs has one of these names, in any case."""
        if not self.readable and not self.arguments and self.name.lower().startswith(_INTERPRETERS):
            return bool(names)  # It could be running any script.
        endings = tuple("/" + name.lower() for name in names)
        return any(word.endswith(endings) for word in self._program_names)

    @cached_property
    def _program_names(self) -> list[str]:
        words = [self.name, self.executable or "", *self.arguments[:1]]
        if self.arguments and os.path.basename(self.arguments[0]).lower().startswith(_INTERPRETERS):
            words += [word for word in self.arguments[1:] if not word.startswith("-")][:1]
        return ["/" + word.lower() for word in words]


@dataclass(frozen=True, kw_only=True)
class ProcessTable:
    """Every process but this one."""

    processes: tuple[Process, ...]
    blind: str | None = None  # Why the table cannot be trusted, if so.
    domain: str = ""  # Where these pids mean something, as Claude Code records it.
    locked_inodes: frozenset[tuple[int, int]] = frozenset()  # Device and inode of each file under flock.
    read_mapped: Callable[[int], Iterable[str]] = lambda _pid: ()  # The files that a pid has mapped. macOS shows none.
    read_variables: Callable[[int], Mapping[str, str]] = lambda _pid: {}  # As at its start. Empty if unreadable.
    spell: Callable[[str], str] = str  # The form in which paths are compared. A root may be typed in another case.
    resolve: Callable[[str], str] = str  # Follows the links in a path from a command line.

    def programs(self, *names: str) -> list[Process]:
        """Return this user's processes of these programs. Root gets everyone's, as it could delete anyone's files."""
        return [each for each in self.processes if (each.ours or each.readable) and each.is_program(*names)]

    def find(self, pid: int) -> Process | None:
        return next((process for process in self.processes if process.pid == pid), None)

    def holder(self, path: str) -> Process | None:
        """Find a process that has this very path open, runs it, or has it as its directory."""
        return self._held.get(self.spell(path))

    def holder_within(self, path: str) -> Process | None:
        return self._held_within.get(self.spell(path))

    def mapper_within(self, path: str) -> Process | None:
        """Find a process that has a file at or below `path` mapped. The first call is slow."""
        return self._mapped_within.get(path)

    def namer_within(self, path: str) -> Process | None:
        """Find a process whose arguments or variables name a path at or below `path`. Interpreters close scripts."""
        return self.named_within.get(self.spell(path))

    def user_of(self, directory: str) -> Process | None:
        """Find a process that uses anything in a directory, in any way."""
        return self.holder_within(directory) or self.namer_within(directory) or self.mapper_within(directory)

    def is_locked(self, path: str) -> bool:
        """Say whether a file is under flock, without locking it. macOS lists no locks, so an open file counts."""
        try:
            status = os.lstat(path)
        except FileNotFoundError:
            return False
        return (status.st_dev, status.st_ino) in self.locked_inodes or self.holder(path) is not None

    def _search_paths(self, process: Process) -> list[str]:
        """List the places from which a process's variables tell it to load code."""
        # The shell that runs reclaimd may have run `activate` or `deactivate` since it started.
        is_shell = process.pid == os.getppid()
        variables = os.environ if is_shell else self.read_variables(process.pid) if process.readable else {}
        entries = (entry for name in _CODE_VARIABLES for entry in variables.get(name, "").split(":") if entry)
        return [os.path.normpath(os.path.join(process.directory or "/", entry)) for entry in entries]

    @cached_property
    def _held(self) -> dict[str, Process]:
        return {
            self.spell(path): process
            for process in self.processes
            for path in (process.directory, process.executable, *process.open_paths)
            if path
        }

    @cached_property
    def _held_within(self) -> dict[str, Process]:
        return _with_ancestors(self._held.items())

    @cached_property
    def named_within(self) -> dict[str, Process]:
        """Map each path that a process names, and each folder above it, to that process."""
        named = {path: each for each in self.processes for path in (*self._search_paths(each), *each.named_paths())}
        # Both forms count: the link `.venv/bin/python` leads out of its environment.
        return _with_ancestors((self.spell(form), named[path]) for path in named for form in {path, self.resolve(path)})

    @cached_property
    def _mapped_within(self) -> dict[str, Process]:
        readable = (each for each in self.processes if each.readable)
        return _with_ancestors((path, each) for each in readable for path in self.read_mapped(each.pid))


def _with_ancestors(held: Iterable[tuple[str, Process]]) -> dict[str, Process]:
    within: dict[str, Process] = {}
    for path, process in held:
        while path and path not in within:
            within[path] = process
            path = path.rpartition("/")[0]
    return within
