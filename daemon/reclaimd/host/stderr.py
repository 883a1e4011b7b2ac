"""Prints a warning to stderr, which for the service is its log."""

import sys
from contextlib import suppress

from reclaimd.text import plain, wrapped


def warn(message: str) -> None:
    first, *rest = map(plain, f"reclaimd: {message}".split("\n"))
    with suppress(OSError):  # It may be a file on the disk that is full.
        print("\n".join([*(wrapped(first) if sys.stderr.isatty() else [first]), *rest]), file=sys.stderr)
