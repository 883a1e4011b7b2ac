"""What a file or tree looked like. Any write, addition or replacement changes it; a reboot does not."""

import hashlib
import marshal
import os
import stat
from array import array
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from reclaimd.host.cache import stamp_of
from reclaimd.host.walk import Entries, mount_error, walk

Signature = tuple[str, int, int, int, int]
# Called with each directory of a tree and its entries. An entry that it removes from the list is left out.
Visit = Callable[[str, Entries], None]

BLOCK_BYTES = 512
# Far quicker than formatting the numbers. Later versions depend on which objects happen to be shared.
_MARSHAL_VERSION = 2
_KIND_BITS, _DIRECTORY, _SYMLINK = 0o170000, stat.S_IFDIR, stat.S_IFLNK
_REPOSITORY_SIGNS = frozenset({".git", "HEAD"})


def signature(name: str, status: os.stat_result, *, linked: bool) -> Signature:
    """Return the facts about one entry that go into a fingerprint.

    mtime can be set back and ctime cannot, but removing a hard link's twin moves its ctime too.
    """
    if stat.S_ISDIR(status.st_mode):
        return name, status.st_ino, 0, status.st_mtime_ns, 0
    return name, status.st_ino, status.st_size, status.st_mtime_ns, 0 if linked else status.st_ctime_ns


def file_fingerprint(status: os.stat_result, *, linked: bool = False) -> str:
    return "/".join(map(str, signature("", status, linked=linked)))


def digest(parts: Iterable[str]) -> str:
    return hashlib.blake2b("\0".join(parts).encode(errors="surrogatepass"), digest_size=12).hexdigest()


class Tree(NamedTuple):
    fingerprint: str
    unshared_bytes: int
    linked: dict[int, list[int]]  # By hard-linked inode: its bytes, its links, and how many of those are in the tree.
    unlinked: Sequence[int]  # The inodes of the other files.
    symlinks: Sequence[str]
    guarded: Sequence[str]  # The directories that are another user's, or that their owner may not write to.
    files: int
    newest_file: float
    newest_directory: float
    checkouts: tuple[str, ...]
    changed_ns: int  # The newest ctime, hard-linked files aside.

    def read_only_directory(self) -> str | None:
        """Return a directory in the tree that this user cannot empty."""
        closed = (each for each in self.guarded if not os.access(each, os.W_OK, effective_ids=True))
        return next(filter(os.listdir, closed), None)


def read_tree(
    fd: int,
    top: os.stat_result,
    path: str,
    mounts: Container[str],
    *,
    linked: Container[int] | None = None,
    seen: set[int] | None = None,
    stamps: dict[str, int] | None = None,
    visit: Visit | None = None,
    dated: Callable[[str, float], float] = lambda _directory, mtime: mtime,
) -> Tree:
    """Measure and fingerprint a tree. `linked` gives the inodes that an earlier look found hard-linked.

    `seen` collects the hash of each entry's signature, and `stamps` the stamp of each directory below the top.
    `dated` may give a directory an earlier time than its mtime.
    """
    whole = hashlib.blake2b(digest_size=12)
    signatures = [signature("", top, linked=False)]
    blocks, files, newest_file, newest_directory = top.st_blocks, 0, 0.0, dated(path, top.st_mtime)
    changed_ns = 0  # Not the top's, which a rename moves.
    found_linked: dict[int, list[int]] = {}
    unlinked, symlinks, checkouts, uid = array("Q"), [], [], os.geteuid()
    guarded = [path] if top.st_uid != uid or not top.st_mode & stat.S_IWUSR else []
    # A scan spends most of its time in this loop, where even a call to max() or to `signature` shows.
    for _fd, directory, entries in walk(fd, path, mounts):
        if entries is None:
            continue
        if visit:
            visit(directory, entries)
        for name, status in entries:
            mtime, inode, kind = status.st_mtime, status.st_ino, status.st_mode & _KIND_BITS
            if name in _REPOSITORY_SIGNS and (name == ".git" or _is_bare_repository(directory, entries)):
                checkouts.append(directory)
            if kind == _DIRECTORY:
                if mtime > newest_directory:
                    newest_directory = max(newest_directory, dated(f"{directory}/{name}", mtime))
                if stamps is not None:
                    stamps[f"{directory}/{name}"] = stamp_of(status)
                if status.st_uid != uid or not status.st_mode & stat.S_IWUSR:
                    guarded.append(f"{directory}/{name}")
                blocks += status.st_blocks
                changed_ns = max(changed_ns, status.st_ctime_ns)
                signatures.append((name, inode, 0, status.st_mtime_ns, 0))
                continue
            if mounts and f"{directory}/{name}" in mounts:
                raise mount_error(f"{directory}/{name}")
            if kind == _SYMLINK:
                symlinks.append(f"{directory}/{name}")
            files += 1
            newest_file = mtime if mtime > newest_file else newest_file
            if status.st_nlink > 1 if linked is None else inode in linked:
                found_linked.setdefault(inode, [status.st_blocks * BLOCK_BYTES, status.st_nlink, 0])[2] += 1
                signatures.append((name, inode, status.st_size, status.st_mtime_ns, 0))
            else:
                blocks += status.st_blocks
                unlinked.append(inode)
                ctime = status.st_ctime_ns
                changed_ns = ctime if ctime > changed_ns else changed_ns
                signatures.append((name, inode, status.st_size, status.st_mtime_ns, ctime))
        if seen is not None:
            seen.update(map(hash, signatures[len(signatures) - len(entries) :]))
        whole.update(marshal.dumps(signatures, _MARSHAL_VERSION))
        signatures = []
    size = blocks * BLOCK_BYTES
    return Tree(
        whole.hexdigest(),
        size,
        found_linked,
        unlinked,
        symlinks,
        guarded,
        files,
        newest_file,
        newest_directory,
        tuple(checkouts),
        changed_ns,
    )


def _is_bare_repository(directory: str, entries: Entries) -> bool:
    return "/.git/" not in f"{directory}/" and {"objects", "refs"} <= {name for name, _status in entries}
