"""What shows that a directory can be built again."""

import fnmatch
import os
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from reclaimd.host.gitfiles import ancestors
from reclaimd.host.walk import Entries
from reclaimd.model import is_within


class Unproven(Exception):
    """A directory has the name of build output, but not the marks. The message says what is missing."""


class Store(NamedTuple):
    """A package manager's own copy of what it installs, to which it makes hard links."""

    name: str
    prune: str  # The command that drops what no project uses.
    path: str | None = None


class Proof(NamedTuple):
    rebuild: str  # What makes it again. Empty for a cache that comes back by itself.
    # Called with each directory in the tree. It yields a reason for each entry that the tool did not leave that way.
    edits: Callable[[str, Entries], Iterable[str]] = lambda _directory, _entries: ()
    store: Store | None = None
    remark: str = ""  # What the receipt should record.


def find_upwards(directory: str, checkout: str, patterns: Sequence[str]) -> str | None:
    """Find a file in a directory or, as a workspace has one for all its members, above it in the checkout."""
    for place in (each for each in ancestors(directory) if is_within(each, checkout)):
        names = sorted(os.listdir(place))
        for path in (f"{place}/{name}" for pattern in patterns for name in fnmatch.filter(names, pattern)):
            if os.path.isfile(path):
                return path
    return None
