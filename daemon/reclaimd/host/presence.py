"""Tells a path that is not there from one that cannot be seen."""

import errno
import os

from reclaimd.host.mounts import check_answering


def is_absent(path: str) -> bool:
    """Return True if nothing is at `path`, and False if something is. Raise OSError if that cannot be told.

    `os.path.exists` also says False behind an unreadable directory or a dangling link, such as one to a disk that is
    not mounted. A keep or a receipt must not mistake those for absence.
    """
    place = path = path if path.startswith("/") else os.path.join(os.getcwd(), path)
    check_answering(path)
    while True:
        try:
            os.lstat(place)
            break
        except NotADirectoryError:
            return True
        except FileNotFoundError:
            place = os.path.dirname(place)
    try:
        os.stat(place)
    except FileNotFoundError:
        raise OSError(errno.ENOLINK, f"it is a link to {os.readlink(place)}, which is not there", place) from None
    return place != path


def nearest_existing(path: str) -> str:
    """Return a full path if something can be seen there, or else the nearest such path above it."""
    while not os.path.lexists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return path


def names_in(directory: str) -> list[str]:
    """List a directory that need not exist. Raises OSError if it may exist but cannot be read."""
    return [] if is_absent(directory) else os.listdir(directory)
