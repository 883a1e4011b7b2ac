"""Measures very large directories that are not to be deleted, so that a repeat scan walks only what has changed."""

import os
import stat
import zlib
from array import array
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from reclaimd.host.cache import Found
from reclaimd.host.fingerprints import BLOCK_BYTES, digest
from reclaimd.host.gitfiles import ancestors
from reclaimd.host.reader import Reader
from reclaimd.host.walk import open_directory, walk
from reclaimd.model import Target
from reclaimd.ordering import group_by
from reclaimd.shapes import Shape

_MOST_LISTED, _FEW_ENTRIES = 64, 32
_BATCHES = 16  # A change to one branch has its whole batch walked again. More batches would make a larger index.
_NEVER_FREED = 2**32  # More links than any file has.


class Size(NamedTuple):
    target: Target  # It has no fingerprint, so it cannot be deleted.
    unlinked_bytes: int = 0  # Of the files that are not `needed`, and have no hard link from outside.


class _Batch(NamedTuple):
    single_bytes: int  # Of the entries that have one link.
    unneeded_bytes: int  # Of those, what is not `needed`.
    files: int
    mtime: float
    linked: bytes  # Compressed: the inode, size and link count of each other entry.


def branches(root: str, path: str, reader: Reader) -> tuple[list[str], list[str]]:
    """Divide a tree near its top. Return the directories that were listed, and the entries that were not.

    A cache has a few levels of layout, then one wide level of entries that are written once. The division stops there.
    """
    queue, listed, ends = [path], list[str](), []
    for folder in queue:
        try:
            names = reader.names(root, folder) if len(listed) < _MOST_LISTED else None
        except OSError:  # Such as a file, or a link.
            names = None
        if names is None:
            ends.append(folder)
        else:
            listed.append(folder)
            (queue if len(names) < _FEW_ENTRIES else ends).extend(f"{folder}/{name}" for name in names)
    return listed, ends


def size_in_scan(root: str, path: str, reader: Reader, needed: Collection[str] = ()) -> Size | None:
    """Like `size_of`, but walk nothing during an apply, which has no use for the size."""
    if reader.cache:
        return size_of(root, path, reader, needed)
    top = reader.empty_directory(root, path)
    return top and Size(top._replace(shape=Shape.TREE, fingerprint=""))


def size_of(root: str, path: str, reader: Reader, needed: Collection[str] = ()) -> Size | None:
    """Measure a directory, or return None if there is none. `needed` are directories near its top that are in use.

    Only the daily walk sees a change deep inside one of its `branches`, or to a file's other links.
    """
    top = reader.empty_directory(root, path)
    if top is None or top.problem:
        return top and Size(top._replace(shape=Shape.TREE))
    listed, ends = branches(root, path, reader)
    batches = []
    for number, paths in group_by(ends, lambda end: zlib.crc32(os.fsencode(end)) % _BATCHES).items():
        build = partial(_walk_batch, root, paths, needed, reader)
        batches.append(_Batch(*reader.reuse(f"batch {number} {path}", digest([*paths, "", *needed]), build).facts))
    batches.append(_add_up((_is_needed(each, needed), os.lstat(each)) for each in listed if os.path.lexists(each)))
    checksums = digest(str(zlib.crc32(each.linked)) for each in batches)
    shared, freed = reader.reuse(f"links {path}", checksums, partial(_count_links, batches)).facts
    size_bytes = shared + sum(each.single_bytes for each in batches)
    mtime, files = max(each.mtime for each in batches), sum(each.files for each in batches)
    return Size(
        Target(root, path, Shape.TREE, "", size_bytes, mtime, files),
        freed + sum(each.unneeded_bytes for each in batches),
    )


def _walk_batch(root: str, paths: Sequence[str], needed: Collection[str], reader: Reader) -> Found:
    def entries() -> Iterator[tuple[bool, os.stat_result]]:
        for path in paths:
            top, is_needed = reader.empty_directory(root, path), _is_needed(path, needed)  # The reader notes its stamp.
            with suppress(OSError):
                if path not in reader.mounts:
                    yield is_needed, os.lstat(path)
                if top and not top.problem:
                    with open_directory(path) as fd:
                        for _fd, _folder, found in walk(fd, path, reader.mounts, on_error=lambda _error: None):
                            yield from ((is_needed, status) for _name, status in found or ())

    return Found(facts=tuple(_add_up(entries())))


def _is_needed(path: str, needed: Collection[str]) -> bool:
    return bool(needed) and any(each in needed for each in ancestors(path))


def _add_up(entries: Iterator[tuple[bool, os.stat_result]]) -> _Batch:
    single_bytes, unneeded_bytes, files, mtime, linked = 0, 0, 0, 0.0, array("Q")
    for is_needed, status in entries:
        size, is_file = status.st_blocks * BLOCK_BYTES, not stat.S_ISDIR(status.st_mode)
        files += is_file
        mtime = status.st_mtime if status.st_mtime > mtime else mtime
        if is_file and status.st_nlink > 1:
            linked.extend((status.st_ino, size, _NEVER_FREED if is_needed else status.st_nlink))
        else:
            single_bytes += size
            unneeded_bytes += 0 if is_needed else size
    return _Batch(single_bytes, unneeded_bytes, files, mtime, zlib.compress(linked, 1))


def _count_links(batches: Sequence[_Batch]) -> Found:
    """Add up the hard-linked files, each once: all of them, and those whose every link is in these batches."""
    shared_bytes, freed_bytes, unseen = 0, 0, dict[int, int]()
    for batch in batches:
        numbers = iter(array("Q", zlib.decompress(batch.linked)))
        for inode, size, links in zip(numbers, numbers, numbers, strict=True):
            shared_bytes += 0 if inode in unseen else size
            unseen[inode] = left = links if links == _NEVER_FREED else unseen.get(inode, links) - 1
            freed_bytes += 0 if left else size
    return Found(facts=(shared_bytes, freed_bytes))
