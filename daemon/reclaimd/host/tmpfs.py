"""Tells whether a directory's files are held in memory."""

import os
from contextlib import suppress


def is_in_memory(directory: str) -> bool:
    """Whether the directory is on a tmpfs. Only Linux has one by default."""
    with suppress(OSError), open("/proc/self/mountinfo", "rb") as mounts:
        device = os.stat(directory).st_dev
        number = b"%d:%d" % (os.major(device), os.minor(device))
        return any(line.split(b" ")[2] == number and b" - tmpfs " in line for line in mounts)
    return False
