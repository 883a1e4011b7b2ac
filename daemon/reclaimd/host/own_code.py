"""Tells when reclaimd itself has been changed on disk, with or without a new version number."""

import os
import sys
import zlib
from contextlib import suppress

import reclaimd


def stamp_code() -> int:
    """Return a number of 31 bits that changes when the interpreter or a module of the package does."""
    paths, stamps = [os.path.realpath(sys.executable)], []
    for directory, folders, names in os.walk(reclaimd.__path__[0]):
        folders[:] = [name for name in folders if name != "__pycache__"]
        paths += [f"{directory}/{name}" for name in names if name.endswith(".py")]
    with suppress(OSError):
        for path in sorted(paths):
            status = os.stat(path)
            stamps.append((path, status.st_size, status.st_mtime_ns))
    return zlib.crc32(ascii(stamps).encode()) >> 1
