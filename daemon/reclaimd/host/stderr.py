"""Prints a warning to stderr, which for the service is its log."""

import sys
from contextlib import suppress

from reclaimd.text import plain


def warn(message: str) -> None:
    with suppress(OSError):  # It may be a file on the disk that is full.
        print("reclaimd: " + "\n".join(map(plain, message.split("\n"))), file=sys.stderr)
