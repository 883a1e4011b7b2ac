"""Tells a store that lost a file from one whose disk is not mounted."""

import os

from reclaimd.errors import cause_of
from reclaimd.host.presence import is_absent


def why_unavailable(root: str) -> str | None:
    """Say why a path that is not found below `root` may still exist. Return None if it is really gone.

    A disk that is not mounted leaves a root that is missing, empty, or behind a dangling link.
    """
    try:
        if is_absent(root):
            return f"{root} is not there, and may be on a disk that is not mounted"
        with os.scandir(root) as entries:
            if next(entries, None) is None:
                return f"{root} is empty, and may be on a disk that is not mounted"
    except OSError as error:
        return f"{error.filename or root}: {cause_of(error)}"
    return None
