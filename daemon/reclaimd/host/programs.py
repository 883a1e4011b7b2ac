"""Runs another program within a time limit."""

import subprocess
from collections.abc import Callable, Mapping, Sequence

from reclaimd.errors import cause_of
from reclaimd.text import one_line


def failure_of(
    command: Sequence[str],
    seconds: float,
    variables: Mapping[str, str] | None = None,
    *,
    stdin: str = "",
    complaint: Callable[[subprocess.CompletedProcess[str]], str] = lambda done: done.stderr,
) -> str | None:
    """Run a program, and return why it failed, or None if it succeeded. `complaint` picks the cause from its output."""
    try:
        done = subprocess.run(
            command,
            input=stdin,
            env=variables,
            timeout=seconds,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except subprocess.TimeoutExpired:
        return f"there was no answer in {seconds:g} seconds"
    except OSError as error:
        return f"{command[0]}: {cause_of(error)}"
    if not done.returncode:
        return None
    return one_line(complaint(done), 400).rstrip(".") or f"exit status {done.returncode}"
