"""Tells a store that lost a file from one whose disk is not mounted."""

import errno
import os
import re

from reclaimd.errors import cause_of
from reclaimd.host.environment import Environment
from reclaimd.host.mounts import resolve
from reclaimd.host.presence import is_absent, nearest_existing
from reclaimd.model import is_within

_HAS_MOUNTS = re.compile(r"/(?:Volumes|mnt|media(?:/[^/]+)?)$")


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


def check_link_is_mounted(path: str) -> None:
    """Raise OSError if `path` is, or lies behind, a link to what may be the mount point of a disk that is not mounted.

    That is an empty directory on the link's own disk, or on the system's.
    """
    path = nearest_existing(path)
    if os.path.islink(path) and not os.listdir(path):
        nearby = (os.lstat(path).st_dev, os.stat("/").st_dev)
        if os.stat(path).st_dev in nearby:
            cause = f"it is a link to {os.readlink(path)}, which is empty and may be a disk that is not mounted"
            raise OSError(errno.ENOLINK, f"{cause} (if it is just new, put any file in it)", path)


def may_be_unplugged(folder: str, env: Environment) -> bool:
    """Say whether a folder is missing or empty in a way that an unmounted disk would explain, and not just deleted."""
    try:
        resolve(folder)  # It raises where a mount would hang.
        if not is_absent(folder):
            return not os.listdir(folder)
        above = nearest_existing(folder)
        is_local = any(is_within(above, each) for each in (env.home, *env.temp_dirs))
        is_beside_others = above == os.path.dirname(folder) and not _HAS_MOUNTS.search(above)
        return not (os.listdir(above) and (is_local or is_beside_others))
    except OSError:
        return True
