"""Reads a file in the inbox. One that crashed the reader is refused the next time."""

import glob
import os
import stat
from contextlib import suppress
from pathlib import Path

from reclaimd.errors import PlanRefused, cause_of
from reclaimd.host.fingerprints import digest, file_fingerprint
from reclaimd.host.records import open_regular
from reclaimd.plans.plan_file import MAX_FILE_BYTES, Choice, parse_plan_file
from reclaimd.state.directory import State
from reclaimd.state.files import discard

# An empty file, since that fits on a full disk. It is in rejected/, where it wakes no watcher.
_MARKER = ".reading-"
_RETRY = "If it is a plan file, move it to the inbox again."


def read_choice(state: State, name: str) -> Choice:
    """Parse a file in the inbox. A marker exists meanwhile, so an old one means that this file crashed the reader."""
    path = f"{state.inbox}/{name}"
    status = os.lstat(path)
    marker = f"{state.rejected}/{_MARKER}{digest([ascii(name), file_fingerprint(status)])}"
    if os.path.lexists(marker):
        raise PlanRefused("reclaimd was killed or crashed while it read this file", remedy=_RETRY)
    with suppress(OSError):  # The plan matters more than the marker.
        Path(marker).touch(mode=0o600)
    try:
        return parse_plan_file(_read(path, status))
    except MemoryError:
        raise PlanRefused("there is not enough memory to read this file", remedy=_RETRY) from None
    finally:
        discard(marker)


def clear_markers(state: State) -> None:
    """Remove the markers that crashes left. Call this once the inbox is empty."""
    for marker in glob.glob(f"{glob.escape(state.rejected)}/{_MARKER}*"):
        discard(marker)


def _read(path: str, status: os.stat_result) -> bytes:
    remedy = "Move or copy the plan file itself into the inbox."
    if not stat.S_ISREG(status.st_mode):
        what = {stat.S_IFLNK: "a symlink", stat.S_IFIFO: "a FIFO", stat.S_IFDIR: "a directory"}
        raise PlanRefused(
            f"it is {what.get(stat.S_IFMT(status.st_mode), 'special')}, not a regular file", remedy=remedy
        )
    if status.st_uid != os.getuid():
        raise PlanRefused(
            "the file belongs to another user", remedy="Copy it into the inbox as yourself, without sudo."
        )
    try:
        with open_regular(path) as file:
            return file.read(min(status.st_size, MAX_FILE_BYTES) + 1)
    except FileNotFoundError:
        raise
    except OSError as error:
        raise PlanRefused(f"the file cannot be read: {cause_of(error)}", remedy=remedy) from None
