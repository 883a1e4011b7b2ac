"""Takes a snapshot of the processes, and trusts it only where a child's open file can be seen."""

import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache

from reclaimd.errors import cause_of
from reclaimd.host.mounts import resolve_or_keep
from reclaimd.host.platforms import Platform, current_platform
from reclaimd.host.processes import ProcessTable

_SHELL = "/bin/sh"


def read_processes(include: Callable[[int], bool] = lambda _pid: True) -> ProcessTable:
    platform = current_platform()
    table = platform.read_processes(include)
    blind = table.blind or why_blind(platform)
    mounts = cache(platform.read_mounts)  # Once for all the paths on command lines, and only if they are asked for.
    return replace(table, blind=blind, resolve=lambda path: resolve_or_keep(path, mounts()))


@cache
def why_blind(platform: Platform) -> str | None:
    """Say why a child's open file cannot be seen, or return None if it can. A process asks this once.

    The child opens the shell's own file, so that nothing is written and it works on a full disk.
    """
    try:
        with open(_SHELL, "rb") as file, idle_child([file.fileno()], "/") as pid:
            child = platform.read_processes(lambda each: each == pid).find(pid)
            for path in child.open_paths if child else ():
                with suppress(OSError):
                    if os.path.samefile(path, _SHELL):
                        return None
    except OSError as error:
        return f"reclaimd cannot start {_SHELL} to test what it sees ({cause_of(error)})"
    return "reclaimd cannot see a file that its own child has open, so other programs would look idle too"


@contextmanager
def idle_child(holding: Sequence[int], directory: str) -> Iterator[int]:
    """Run a child that only keeps these descriptors open, and yield its pid. It ends when its input is closed."""
    command, pipe = [_SHELL, "-c", "echo; read line"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, pass_fds=holding, cwd=directory, env={}) as child:
        if child.stdout:
            child.stdout.readline()  # On macOS, sh first turns into another shell.
        yield child.pid
