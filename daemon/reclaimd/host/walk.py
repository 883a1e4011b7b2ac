"""Walks directories by descriptor, to any depth, never through a link or across a mount."""

import errno
import os
import stat
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager

from reclaimd.host.mounts import check_answering
from reclaimd.host.platforms import current_platform

Entries = list[tuple[str, os.stat_result]]

OPEN_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# Below this depth a parent is closed and found again by "..", so that no tree exhausts descriptors.
_OPEN_LEVELS = 32


def mount_error(path: str) -> OSError:
    return OSError(errno.EXDEV, "it is a mount point", path)


def link_error(path: str) -> OSError:
    return OSError(errno.ELOOP, "it is a symbolic link", path)


@contextmanager
def open_directory(name: str, parent: int | None = None) -> Iterator[int]:
    fd = os.open(name, OPEN_DIRECTORY, dir_fd=parent)
    try:
        yield fd
    finally:
        os.close(fd)


@contextmanager
def open_parent(root: str, path: str, mounts: Container[str]) -> Iterator[tuple[int, str]]:
    """Yield the descriptor of the directory that holds `path`, and its last segment. `root` must be canonical."""
    if not path.startswith(root.rstrip("/") + "/") or not {"", ".", ".."}.isdisjoint(path.split("/")[1:]):
        raise OSError(errno.EINVAL, f"it is not below {root}", path)
    check_answering(path)
    place = path
    while len(place) > len(root):
        if place in mounts:
            raise mount_error(place)
        place = place.rpartition("/")[0]
    directory, _, name = path.rpartition("/")
    fd = current_platform().open_at_once(directory) or _open_by_segment(directory)
    try:
        yield fd, name
    finally:
        os.close(fd)


def _open_by_segment(directory: str) -> int:
    """Slower, but works everywhere and names what is in the way."""
    flags = current_platform().PASS_THROUGH
    fd, reached = os.open("/", flags), ""
    for segment in directory.split("/")[1:]:
        parent, reached = fd, f"{reached}/{segment}"
        try:
            fd = os.open(segment, flags, dir_fd=parent)
        except OSError as error:
            raise (
                link_error(reached) if os.path.islink(reached) else OSError(error.errno, error.strerror, reached)
            ) from None
        finally:
            os.close(parent)
    return fd


def _raise(error: OSError) -> None:
    raise error


def walk(
    top: int,
    path: str,
    mounts: Container[str],
    *,
    skip: Container[str] = (),
    on_error: Callable[[OSError], None] = _raise,
) -> Iterator[tuple[int, str, Entries | None]]:
    """Yield (descriptor, path, entries by name) on entering each directory, `top` first, and
    (its parent's descriptor, path, None) on leaving each but `top`. The caller closes `top`.

    A directory that the caller takes out of the entries is not entered.
    """
    entries = _list(top, path, skip)
    yield top, path, entries
    pending = _subdirectories(entries)
    if not pending:
        return
    fd, here = top, os.fstat(top)
    above: list[tuple[int | None, str, os.stat_result, Entries]] = []
    try:
        while pending or above:
            if not pending:
                left, child = path, fd
                parent, path, here, pending = above.pop()
                fd = _climb(child, here, path) if parent is None else parent
                os.close(child)
                yield fd, left, None
                continue
            name, status = pending.pop()
            below = f"{path}/{name}"
            try:
                if below in mounts or status.st_dev != here.st_dev:
                    raise mount_error(below)
                child, entries = _enter(fd, name, below, skip)
            except FileNotFoundError:
                continue
            except OSError as error:
                on_error(OSError(error.errno, error.strerror, below))
                continue
            deep = len(above) >= _OPEN_LEVELS
            above.append((None if deep else fd, path, here, pending))
            if deep:
                os.close(fd)
            fd, path, here = child, below, status
            yield fd, path, entries
            pending = _subdirectories(entries)
    finally:
        for descriptor in {fd, *(level[0] for level in above)}:
            if descriptor is not None and descriptor != top:
                os.close(descriptor)


def _enter(parent: int, name: str, path: str, skip: Container[str]) -> tuple[int, Entries]:
    fd = os.open(name, OPEN_DIRECTORY, dir_fd=parent)
    try:
        return fd, _list(fd, path, skip)
    except BaseException:
        os.close(fd)
        raise


def _climb(child: int, expected: os.stat_result, path: str) -> int:
    fd = os.open("..", OPEN_DIRECTORY, dir_fd=child)
    if not os.path.samestat(os.fstat(fd), expected):
        os.close(fd)
        raise OSError(errno.ESTALE, "it was moved while being read", path)
    return fd


def _list(fd: int, path: str, skip: Container[str]) -> Entries:
    names = sorted(os.listdir(fd))
    if skip:
        names = [name for name in names if f"{path}/{name}" not in skip]
    entries, lstat = [], os.lstat
    for name in names:
        try:
            entries.append((name, lstat(name, dir_fd=fd)))
        except FileNotFoundError:
            continue
    return entries


def _subdirectories(entries: Entries) -> Entries:
    return [entry for entry in entries if stat.S_ISDIR(entry[1].st_mode)]
