"""Hands the terminal to the user's editor or pager."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress

from reclaimd.errors import PlanRefused
from reclaimd.reports.terminal import print_lines

_STDERR = 2  # The editor and the pager draw here, since stdout may be a pipe for the receipt.
_CLOSING_SECONDS = 5.0


def open_in_editor(path: str, variables: Mapping[str, str]) -> bool:
    """Let the user edit a file. Say whether it was saved by the time that the editor ended."""
    editor, before = variables.get("VISUAL") or variables.get("EDITOR") or "vi", _written(path)
    # As git does: the variable is a shell command, such as `code --wait`, and the path is only ever an argument.
    if status := _run(f'{editor} "$@"', ["editor", path], variables):
        raise PlanRefused(
            f"the editor `{editor}` ended with status {status}", remedy="The plan can still be used. Check $EDITOR."
        )
    return _written(path) != before


def _written(path: str) -> tuple[int, int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def page(lines: Iterable[str], variables: Mapping[str, str]) -> None:
    """Show lines in $PAGER or `less`. If there is none, or it fails, print them."""
    text = "\n".join(lines)
    pager = variables.get("PAGER") or (shutil.which("less", path=variables.get("PATH")) and "less")
    if not pager or _run(pager, [], variables, f"{text}\n".encode()):
        print_lines([text], sys.stderr)


def _run(script: str, arguments: list[str], variables: Mapping[str, str], fed: bytes | None = None) -> int:
    stdin = None if fed is None else subprocess.PIPE
    shell = subprocess.Popen(["/bin/sh", "-c", script, *arguments], env=variables, stdin=stdin, stdout=_STDERR)
    try:
        shell.communicate(fed)
    except KeyboardInterrupt:
        _close_program(shell.pid)
        raise
    return shell.returncode


def _close_program(shell_pid: int) -> None:
    """Ask the program to end, and give it time to restore the terminal. A window that it detached stays open."""
    import psutil  # noqa: PLC0415 - Slow to import, and needed only after Ctrl-C.

    asked = []
    with suppress(psutil.Error):
        shell = psutil.Process(shell_pid)
        for process in (shell, *shell.children(recursive=True)):
            with suppress(psutil.Error, OSError):
                if os.getpgid(process.pid) == os.getpgrp():
                    process.terminate()
                    asked.append(process)
    psutil.wait_procs(asked, _CLOSING_SECONDS)
