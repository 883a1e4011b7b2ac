"""Reports why a command failed: on stderr, and as JSON on stdout if JSON was asked for."""

import errno
import json
import shlex
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise, takewhile
from typing import Any

import typer

from reclaimd.errors import ReclaimdError, Sandboxed, cause_of
from reclaimd.host.stderr import warn
from reclaimd.text import clipped

Failure = ReclaimdError | OSError | sqlite3.Error | typer.TyperException

_BRIEF_BYTES = 1500
_FOR_SCRIPTS = ("--json", "--format=json", "--brief", "--yes")
_FORBIDDEN = (errno.EROFS, errno.EACCES, errno.EPERM)
_WAYS_ON = """To continue, do one of these:
  approve an earlier plan, if `reclaimd status` lists one;
  free a few megabytes by hand, and scan again;
  set RECLAIMD_STATE_DIR to a new directory on another filesystem, and scan
  again. On Linux, /dev/shm/reclaimd will do. On macOS, use
  /Volumes/NAME/reclaimd on an external drive or a RAM disk."""


class AfterReport(Exception):
    """A failure that came with a report. The report's JSON has the error, so stdout gets no second document."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def report_failure(failure: Failure, arguments: Sequence[str], *, on_stdout: bool = True) -> int:
    """Report a failure of this command line, and return the exit status."""
    error = error_document(failure, arguments)
    if hasattr(failure, "show") and "--brief" not in arguments:
        failure.show()  # Typer adds the usage.
    else:
        warn(error["message"])
    if on_stdout and _asks_for_json(arguments):
        with suppress(OSError):  # Writing to stdout may be what failed.
            print(json.dumps({"format": 1, "error": error}))
    return int(error["exit_code"])


def error_document(failure: Failure, arguments: Sequence[str]) -> dict[str, Any]:
    """Describe a failure. If a sandbox may be the cause, `command` is what the user can run outside it."""
    message, is_brief = _message(failure), "--brief" in arguments
    if is_brief:
        message = clipped(message, _BRIEF_BYTES)
    command = _for_a_person(arguments, failure) if isinstance(failure, Sandboxed) or _is_forbidden(failure) else None
    if command and is_brief and clipped(command, _BRIEF_BYTES) != command:
        command = "reclaimd browse"  # Part of a command could approve more than the whole.
    if command:
        message += f"\n  {command}"
    return {"message": message, "exit_code": getattr(failure, "exit_code", 1), "command": command}


def _message(failure: Failure) -> str:
    if isinstance(failure, ReclaimdError):
        return str(failure)
    if isinstance(failure, typer.TyperException):
        return failure.format_message()
    from reclaimd.state.reserve import is_lack_of_room  # noqa: PLC0415 - `--help` does not need the state's code.

    place = getattr(failure, "filename", None) or "the state directory"
    cause = f"{place}: {cause_of(failure)}. Nothing is deleted without a record of it."
    if is_lack_of_room(failure):
        return f"{cause}\n{_WAYS_ON}"
    if _is_forbidden(failure):
        return f"{cause} Check the permissions there. If a sandbox forbids writing, run this in your own terminal:"
    return f"{cause} Check the free space and permissions there, and try again."


def _is_forbidden(failure: Failure) -> bool:
    """Say whether reclaimd was not allowed to write one of its own files."""
    if isinstance(failure, OSError):
        return failure.errno in _FORBIDDEN
    return getattr(failure, "sqlite_errorname", "").startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN"))


def _asks_for_json(arguments: Sequence[str]) -> bool:
    """Read the raw words, since a command line that cannot be parsed may ask for JSON too."""
    words = list(takewhile(lambda word: word != "--", arguments))
    return ("--format", "json") in pairwise(words) or not {"--json", "--format=json", "--brief"}.isdisjoint(words)


def _for_a_person(arguments: Sequence[str], failure: Failure) -> str:
    """Rewrite a command line so that it prints text, and asks before it deletes."""
    words = [
        word
        for before, word in pairwise(["", *arguments])
        if word not in _FOR_SCRIPTS and "--format" not in (before, word)
    ]
    more = failure.options if isinstance(failure, Sandboxed) else ()
    return shlex.join(["reclaimd", *words, *(option for option in more if option not in words)])
