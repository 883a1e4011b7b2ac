"""Writes, removes and locks reclaimd's own files."""

import contextlib
import fcntl
import os
import tempfile

_PRIVATE = 0o600  # As `mkstemp` makes it.


def try_flock(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def write_atomically(path: str, text: str, mode: int = _PRIVATE) -> None:
    """Write a file that is whole or absent, even after a crash. The inbox passes over the dot name meanwhile."""
    directory, name = os.path.split(path)
    fd, temporary = tempfile.mkstemp(dir=directory, prefix=f".{name[:100]}.")
    try:
        with open(fd, "w", encoding="utf-8") as file:
            if mode != _PRIVATE:
                os.fchmod(fd, mode)
            file.write(text)
            file.flush()
            os.fsync(fd)
        os.replace(temporary, path)
    except BaseException:
        discard(temporary)
        raise


def discard(path: str) -> None:
    """Remove one of reclaimd's own files."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
