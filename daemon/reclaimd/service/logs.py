"""The service's log, on stderr."""

import os
import shutil
import stat
import sys
from contextlib import suppress

import structlog
from structlog.typing import EventDict, FilteringBoundLogger

from reclaimd.state.context import Context
from reclaimd.text import plain

MAX_FILE_BYTES = 1024 * 1024
_PRIORITIES = {"error": 3, "warning": 4}


def make_log(context: Context) -> FilteringBoundLogger:
    """Make a log that writes one logfmt line for each event."""

    render = structlog.processors.LogfmtRenderer(key_order=["timestamp", "level", "event"], drop_missing=True)
    journal = _is_journal(context.env.variables.get("JOURNAL_STREAM"))

    def line(logger: object, method: str, event: EventDict) -> str:
        # The journal files a line as info unless this prefix says otherwise.
        prefix = f"<{_PRIORITIES.get(event['level'], 6)}>" if journal else ""
        return prefix + plain(render(logger, method, event))

    log: FilteringBoundLogger = structlog.wrap_logger(
        _Stderr(),
        processors=[
            structlog.processors.add_log_level,
            *([] if journal else [structlog.processors.TimeStamper(fmt="iso")]),
            # The richer formatters log local variables, and so transcript text.
            structlog.processors.format_exc_info,
            line,
        ],
    )
    return log


class _Stderr:
    def info(self, line: str) -> None:
        with suppress(OSError):  # The service matters most when the disk that holds its log is full.
            sys.stderr.write(line + "\n")
            sys.stderr.flush()

    warning = error = info


def _is_journal(stream: str | None) -> bool:
    """Say whether JOURNAL_STREAM names our stderr. It may not, since a desktop's terminals inherit it."""
    status = os.fstat(2)
    return stream == f"{status.st_dev}:{status.st_ino}"


def rotate_log(context: Context) -> None:
    """Keep launchd's log small, and make it again if it was deleted. launchd opens it once and never rotates it."""
    path = context.log_file
    if context.env.is_macos and stat.S_ISREG((status := os.fstat(2)).st_mode) and not status.st_nlink:
        with open(path, "ab") as file:
            os.dup2(file.fileno(), 2)
    if os.path.isfile(path) and os.path.getsize(path) > MAX_FILE_BYTES:
        shutil.copy(path, f"{path}.1")
        os.truncate(path, 0)
