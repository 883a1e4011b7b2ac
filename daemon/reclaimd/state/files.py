"""Writes, removes and locks reclaimd's own files."""

import contextlib
import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from typing import IO

from reclaimd.host.platforms import current_platform

_PRIVATE = 0o600  # As `mkstemp` makes it.


def try_flock(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextlib.contextmanager
def file_lock(path: str, patience_seconds: float) -> Iterator[bool]:
    """Yield whether this process got the lock. The kernel releases it if the process dies."""
    deadline = time.monotonic() + patience_seconds
    with open(path, "ab") as file:
        while not (held := try_flock(file.fileno())) and time.monotonic() < deadline:
            time.sleep(0.02)
        yield held


def write_atomically(path: str, text: str, mode: int = _PRIVATE) -> None:
    """Write a file that is whole or absent, even after a crash. The inbox ignores the temporary file's name."""
    directory, name = os.path.split(path)
    with replacing(path, staging=directory, prefix=f".{name[:100]}.") as file:
        if mode != _PRIVATE:
            os.fchmod(file.fileno(), mode)
        file.write(text.encode())
    with contextlib.suppress(OSError):  # The file is in place, so the caller must not report that nothing was written.
        sync_directory(directory)


@contextlib.contextmanager
def replacing(path: str, *, staging: str, prefix: str | None = None, suffix: str | None = None) -> Iterator[IO[bytes]]:
    """Yield a new file in `staging`. If the block succeeds, sync that file and move it to `path`."""
    fd, temporary = tempfile.mkstemp(suffix, prefix, staging)
    try:
        with open(fd, "wb") as file:
            yield file
            file.flush()
            current_platform().sync(fd)
        os.replace(temporary, path)
    except BaseException:
        discard(temporary)
        raise


def sync_directory(path: str, parent: int | None = None) -> None:
    """Wait until the names in a directory would outlast a power cut. `path` may be relative to the open `parent`."""
    fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY, dir_fd=parent)
    try:
        current_platform().sync(fd)
    finally:
        os.close(fd)


def discard(path: str) -> None:
    """Remove one of reclaimd's own files."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
