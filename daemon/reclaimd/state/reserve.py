"""Keeps some disk space in a file, and releases it so that a full disk can still be scanned and freed.

Each step releases the space as briefly as it can, since whatever filled the disk may still be writing.
"""

import errno
import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum

from reclaimd.host.disks import measure_space
from reclaimd.host.platforms import current_platform

LARGEST_BYTES = 16 * 10**6
_SHARE_OF_DISK = 0.1
# btrfs frees no part of an extent while the rest is in use. With O_DSYNC, each write becomes an extent of its own.
_OPEN = os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW | os.O_DSYNC
_PIECE_BYTES = 256 * 1024
_PIECE_MARK = b"piece\n"


class Step(Enum):
    """A kind of work, with the share of the reserve that it must leave. So no number of scans can block an approval."""

    LOOK = 0.9  # Reading a harness's database makes its `-shm` file.
    PLAN = 0.5
    SMALL_PLAN = 0.25  # One that the user asks for, when large plans have used up their share.
    APPLY = 0.125
    RECEIPT = 0.0


@contextmanager
def drawing_on_reserve(directory: str, step: Step) -> Iterator[None]:
    """Release the step's share of the reserve for the block. This never fails, since the step may fit without it."""
    with ExitStack() as stack:
        with suppress(OSError):
            fd = os.open(f"{directory}/reserve", _OPEN, 0o600)
            stack.callback(os.close, fd)
            fcntl.flock(fd, fcntl.LOCK_SH)
            held, (free, whole) = os.fstat(fd).st_size, _free_and_whole(directory)
            stack.callback(_refill, fd, directory, held, whole)
            # Looking stores nothing, so it gets its share however small the reserve has become.
            left = int(step.value * (held if step is Step.LOOK else whole))
            if os.pread(fd, len(_PIECE_MARK), 0) != _PIECE_MARK:
                os.ftruncate(fd, 0)  # An earlier release wrote it in one piece. It is refilled in pieces.
            elif free < whole and left < os.fstat(fd).st_size:
                os.ftruncate(fd, left)
        yield


def can_spare(directory: str, size_bytes: int) -> bool:
    """Say whether that much can be stored permanently, and still leave room for the whole reserve."""
    (free, whole), held = _free_and_whole(directory), 0
    with suppress(FileNotFoundError):
        held = os.stat(f"{directory}/reserve").st_size
    return free + held - size_bytes >= whole or not whole  # Some filesystems state no size.


def is_lack_of_room(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL


@contextmanager
def unless_disk_is_full() -> Iterator[None]:
    """Like `suppress`, for a lack of room in a file or a database."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        if not is_lack_of_room(error):
            raise


def _free_and_whole(directory: str) -> tuple[int, int]:
    """Return the free bytes, and the size of a whole reserve on that disk."""
    if measure_space(directory)[0] < 4 * LARGEST_BYTES:  # The last refill may not be counted yet.
        current_platform().settle_space(directory)
    free, total = measure_space(directory)
    return free, min(LARGEST_BYTES, int(total * _SHARE_OF_DISK))


def _refill(fd: int, directory: str, held: int, whole: int) -> None:
    """Grow the reserve back to its earlier size. Beyond that, use at most half of the free space."""
    with suppress(OSError):
        if os.fstat(fd).st_size >= whole:
            return
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)  # This fails while another step is under way.
        size = os.fstat(fd).st_size
        wanted = min(whole, max(held, (size + measure_space(directory)[0]) // 2))
        while size < wanted:
            # Zeros would take no room on a filesystem that compresses.
            size += os.write(fd, (_PIECE_MARK + os.urandom(_PIECE_BYTES))[: min(_PIECE_BYTES, wanted - size)])
