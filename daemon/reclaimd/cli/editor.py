"""Opens a file in the user's editor."""

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress

from reclaimd.errors import PlanRefused

_STDERR = 2  # Where the editor draws, since stdout may be a pipe for the receipt.
_CLOSING_SECONDS = 5.0


def open_in_editor(path: str, variables: Mapping[str, str]) -> None:
    editor = variables.get("VISUAL") or variables.get("EDITOR") or "vi"
    # As git does: the variable is a shell command, such as `code --wait`, and the path is only ever an argument.
    shell = subprocess.Popen(["/bin/sh", "-c", f'{editor} "$@"', "editor", path], env=variables, stdout=_STDERR)
    try:
        status = shell.wait()
    except KeyboardInterrupt:
        _close_editor(shell.pid)
        raise
    if status:
        raise PlanRefused(
            f"the editor `{editor}` ended with status {status}", remedy="The plan can still be used. Check $EDITOR."
        )


def _close_editor(shell_pid: int) -> None:
    """Ask the editor to end, and give it time to restore the terminal. A window that it detached stays open."""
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
