"""Finds the largest files of an item."""

import heapq
import stat
from collections.abc import Callable, Iterable, Iterator

from reclaimd.host.fingerprints import BLOCK_BYTES
from reclaimd.host.mounts import read_mounts
from reclaimd.host.walk import open_directory, open_parent, walk
from reclaimd.model import Target
from reclaimd.shapes import SHAPES


def largest_files(
    targets: Iterable[Target], number: int, on_error: Callable[[OSError], None], should_stop: Callable[[], bool]
) -> list[tuple[int, str]]:
    """Return the bytes and path of each, largest first. No link is followed and no mount is entered."""
    mounts = read_mounts()

    def files_in(tree: Target) -> Iterator[tuple[int, str]]:
        try:
            with open_parent(tree.root, tree.path, mounts) as (parent, name), open_directory(name, parent) as top:
                for _fd, directory, entries in walk(top, tree.path, mounts, on_error=on_error):
                    if should_stop():
                        return
                    for each, status in entries or ():
                        if stat.S_ISREG(status.st_mode):
                            yield status.st_blocks * BLOCK_BYTES, f"{directory}/{each}"
        except OSError as error:
            on_error(OSError(error.errno, error.strerror, tree.path))

    def files() -> Iterator[tuple[int, str]]:
        for target in targets:
            if (traits := SHAPES[target.shape]).takes_path:
                yield from files_in(target) if traits.is_directory else [(target.size_bytes, target.path)]

    return heapq.nlargest(number, files())
