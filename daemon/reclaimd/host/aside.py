"""Says where a tree is moved while it is being emptied, so that other programs see it whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from reclaimd.host.gitfiles import enclosing_checkouts, open_checkout
from reclaimd.model import Target

PREFIX = ".reclaimd-removing-"


class SetAside(NamedTuple):
    """What an interrupted removal left, and what the plan knew of the tree."""

    path: str
    original_path: str
    item: str
    harness: str
    kind: str
    project: str | None
    mtime: float  # These three are the planned target's.
    changed_ns: int
    linked: list[int]
    owner: str | None = None  # The item id of its session.

    @property
    def directory(self) -> str:
        return os.path.dirname(self.path)


def aside_paths(tree: Target) -> Iterator[str]:
    """Yield the paths that a tree may be renamed to, the best first.

    Each is in a directory that exists already, since a full disk has no room for a new one.
    """
    for directory in dict.fromkeys([*_outside_checkout(tree.root), tree.root, os.path.dirname(tree.path)]):
        yield f"{directory}/{PREFIX}{tree.fingerprint}"


def find_set_aside(tree: Target) -> str | None:
    """Return the path at which the rest of a planned tree lies, if it was set aside and not finished."""
    # A receipt is never corrected, so a read that fails is tried once more.
    return next((path for path in [*aside_paths(tree)] * 2 if path != tree.path and os.path.lexists(path)), None)


def is_set_aside(path: str) -> bool:
    return os.path.basename(path).startswith(PREFIX)


def set_aside_in(directory: str) -> list[str]:
    with suppress(OSError):
        return [f"{directory}/{name}" for name in sorted(os.listdir(directory)) if name.startswith(PREFIX)]
    return []


@lru_cache(maxsize=64)
def _outside_checkout(root: str) -> tuple[str, ...]:
    """Return the places where git sees nothing: the repository's directory, and the one above the checkout."""
    with suppress(OSError, ValueError):
        if (top := next(enclosing_checkouts(root), None)) and (checkout := open_checkout(top)):
            places = (checkout.repository.common_dir, os.path.dirname(top))
            return tuple(each for each in places if os.path.isdir(each) and os.stat(each).st_uid == os.getuid())
    return ()
