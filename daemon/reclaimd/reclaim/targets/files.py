"""Checks and removes files and trees by descriptor, never through a link or across a mount."""

import errno
import os
import stat
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from reclaimd.host.aside import aside_paths, is_set_aside
from reclaimd.host.fingerprints import BLOCK_BYTES, file_fingerprint, read_tree, signature
from reclaimd.host.hardlinks import unpack_linked
from reclaimd.host.reader import Reader
from reclaimd.host.roots import why_unavailable
from reclaimd.host.walk import mount_error, open_directory, open_parent, walk
from reclaimd.model import Target, Verdict
from reclaimd.shapes import Shape


class Changed(Exception):
    """What is on disk is not what was approved."""

    def __init__(self, path: str) -> None:
        super().__init__(f"{path} changed after the plan was made")


class Kept(Exception):
    """A reason, found at the last moment, to leave a target as it is."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.reason)
        self.verdict = verdict


@dataclass(slots=True)
class Tally:
    """What has been deleted so far. It stays true when a removal fails halfway."""

    entries: int = 0
    freed_bytes: int = 0

    def add(self, status: os.stat_result) -> None:
        self.entries += 1
        if status.st_nlink == 1 or stat.S_ISDIR(status.st_mode):
            self.freed_bytes += status.st_blocks * BLOCK_BYTES


def verify(target: Target, mounts: Container[str], *, removable: bool = True) -> set[int]:
    """Compare a target with its fingerprint, and return the entries that `remove` may delete from a tree.

    Raises Changed, FileNotFoundError or another OSError, also if a tree must be `removable` and could not be emptied.
    """
    seen: set[int] = set()
    with open_parent(target.root, target.path, mounts) as (parent, name):
        status = os.lstat(name, dir_fd=parent)
        _check_top(target, status)
        if target.shape is Shape.TREE:
            with open_directory(name, parent) as fd:
                tree = read_tree(fd, status, target.path, mounts, linked=unpack_linked(target.linked), seen=seen)
            if tree.fingerprint != target.fingerprint:
                raise Changed(target.path)
            if _may_unlock(target):
                tree = tree._replace(guarded=[each for each in tree.guarded if os.lstat(each).st_uid != os.geteuid()])
            if removable and (directory := tree.read_only_directory()):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), directory)
    return seen


def remove(target: Target, verified: set[int], mounts: Container[str], tally: Tally) -> bool:
    """Delete what `verify` saw, and stop at anything else. Return False if a bare directory was not empty."""
    with open_parent(target.root, target.path, mounts) as (parent, name):
        status = os.lstat(name, dir_fd=parent)
        _check_top(target, status)
        if target.shape is Shape.TREE:
            _remove_tree(parent, name, status, target, verified, mounts, tally)
            return True
        try:
            _take(parent, name, target.path, status, tally)
        except OSError as error:
            if target.shape is Shape.EMPTY_DIRECTORY and error.errno in (errno.ENOTEMPTY, errno.EEXIST):
                return False
            raise
    return True


def is_present(target: Target, mounts: Container[str]) -> bool:
    """Return False only if the path is proven gone: by ENOENT, in a store that is available."""
    try:
        with open_parent(target.root, target.path, mounts) as (parent, name):
            os.lstat(name, dir_fd=parent)
    except OSError as error:
        return not isinstance(error, FileNotFoundError) or why_unavailable(target.root) is not None
    return True


def measure(target: Target, reader: Reader) -> Target | None:
    """Return what is at the target's path now, or None if nothing is."""
    look = reader.empty_directory if target.shape is Shape.EMPTY_DIRECTORY else reader.entry
    return look(target.root, target.path)


def _may_unlock(tree: Target) -> bool:
    """Say whether the user's read-only directories in a tree may be made writable, once the tree is set aside."""
    return tree.may_unlock or is_set_aside(tree.path)


def _unlock(directory: int) -> None:
    if not (mode := os.fstat(directory).st_mode) & stat.S_IWUSR:
        with suppress(PermissionError):  # It is another user's, and `verify` found that it can be emptied as it is.
            os.fchmod(directory, stat.S_IMODE(mode) | stat.S_IWUSR)
            os.utime(directory)  # After a kill it then looks half emptied, and not like one that was moved in.


def _check_top(target: Target, status: os.stat_result) -> None:
    if target.shape is Shape.FILE:
        same = file_fingerprint(status, linked=bool(target.linked)) == target.fingerprint
    else:
        same = stat.S_ISDIR(status.st_mode) and (target.shape is Shape.TREE or str(status.st_ino) == target.fingerprint)
    if not same:
        raise Changed(target.path)


def _remove_tree(
    parent: int,
    name: str,
    status: os.stat_result,
    tree: Target,
    verified: set[int],
    mounts: Container[str],
    tally: Tally,
) -> None:
    """Rename a tree aside, and empty it there. If that fails before anything is deleted, put the tree back."""
    before = tally.entries
    with open_directory(name, parent) as fd, _set_aside(parent, name, tree, mounts) as (holder, new_name):
        try:
            _empty(fd, tree, verified, mounts, tally)
            _take(holder, new_name, tree.path, status, tally)
        except (Changed, OSError):
            if tally.entries == before and not _move(holder, new_name, parent, name):
                tally.entries += 1  # It is no longer where it was.
            raise


@contextmanager
def _set_aside(parent: int, name: str, tree: Target, mounts: Container[str]) -> Iterator[tuple[int, str]]:
    """Move a tree to the first place that works. Yield the descriptor of that directory, and the tree's name."""
    if is_set_aside(name):
        yield parent, name
        return
    for path in aside_paths(tree):
        with ExitStack() as stack:
            try:
                holder, new_name = stack.enter_context(open_parent(os.path.dirname(path), path, mounts))
                os.rename(name, new_name, src_dir_fd=parent, dst_dir_fd=holder)
            except OSError as error:
                failure = OSError(error.errno, error.strerror, tree.path)
                continue
            yield holder, new_name
            return
    raise failure


def _move(source: int, name: str, destination: int, new_name: str) -> bool:
    with suppress(OSError):
        os.rename(name, new_name, src_dir_fd=source, dst_dir_fd=destination)
        return True
    return False


def _empty(top: int, target: Target, verified: set[int], mounts: Container[str], tally: Tally) -> None:
    linked, may_unlock = unpack_linked(target.linked), _may_unlock(target)
    directories: dict[str, os.stat_result] = {}
    for fd, directory, entries in walk(top, target.path, mounts):
        if entries is None:
            _take(fd, directory.rpartition("/")[2], directory, directories.pop(directory), tally)
            continue
        for name, status in entries:
            if hash(signature(name, status, linked=status.st_ino in linked)) not in verified:
                raise Changed(f"{directory}/{name}")
        if may_unlock:
            _unlock(fd)
        for name, status in entries:
            path = f"{directory}/{name}"
            if stat.S_ISDIR(status.st_mode):
                directories[path] = status
            elif path in mounts:
                raise mount_error(path)
            else:
                with suppress(FileNotFoundError):
                    # A twin in this same directory may have gone since it was listed.
                    _take(fd, name, path, os.lstat(name, dir_fd=fd) if status.st_nlink > 1 else status, tally)


def _take(parent: int, name: str, path: str, status: os.stat_result, tally: Tally) -> None:
    try:
        (os.rmdir if stat.S_ISDIR(status.st_mode) else os.unlink)(name, dir_fd=parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    tally.add(status)
