"""What a file or tree looked like. Any write, addition or replacement changes it; a reboot does not."""

import hashlib
import marshal
import os
import stat
from collections.abc import Container, Iterable
from typing import NamedTuple

from reclaimd.host.cache import stamp_of
from reclaimd.host.walk import Entries, mount_error, walk

Signature = tuple[str, int, int, int, int]

BLOCK_BYTES = 512
# Far quicker than formatting the numbers. Later versions depend on which objects happen to be shared.
_MARSHAL_VERSION = 2


def signature(name: str, status: os.stat_result, *, linked: bool) -> Signature:
    """mtime can be set back and ctime cannot, but removing a hard link's twin moves its ctime too."""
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
    linked_bytes: dict[int, int]  # By inode.
    files: int
    newest_file: float
    newest_directory: float
    checkouts: tuple[str, ...]


def read_tree(
    fd: int,
    top: os.stat_result,
    path: str,
    mounts: Container[str],
    *,
    linked: Container[int] | None = None,
    seen: set[int] | None = None,
    stamps: dict[str, int] | None = None,
) -> Tree:
    """Measure and fingerprint a tree. `linked` gives the inodes that an earlier look found hard-linked.

    `seen` collects the hash of each entry's signature, and `stamps` the stamp of each directory below the top.
    """
    whole = hashlib.blake2b(digest_size=12)
    signatures = [signature("", top, linked=False)]
    blocks, files, newest_file, newest_directory = top.st_blocks, 0, 0.0, top.st_mtime
    linked_bytes: dict[int, int] = {}
    checkouts = []
    # A scan spends most of its time in this loop, where even a call to max() shows.
    for _fd, directory, entries in walk(fd, path, mounts):
        if entries is None:
            continue
        for name, status in entries:
            mtime, shared = status.st_mtime, False
            if stat.S_ISDIR(status.st_mode):
                newest_directory = mtime if mtime > newest_directory else newest_directory
                if stamps is not None:
                    stamps[f"{directory}/{name}"] = stamp_of(status)
            else:
                if f"{directory}/{name}" in mounts:
                    raise mount_error(f"{directory}/{name}")
                files += 1
                newest_file = mtime if mtime > newest_file else newest_file
                shared = status.st_nlink > 1 if linked is None else status.st_ino in linked
            if shared:
                linked_bytes[status.st_ino] = status.st_blocks * BLOCK_BYTES
            else:
                blocks += status.st_blocks
            if name == ".git" or (name == "HEAD" and _is_bare_repository(directory, entries)):
                checkouts.append(directory)
            signatures.append(signature(name, status, linked=shared))
            if seen is not None:
                seen.add(hash(signatures[-1]))
        whole.update(marshal.dumps(signatures, _MARSHAL_VERSION))
        signatures = []
    return Tree(
        whole.hexdigest(), blocks * BLOCK_BYTES, linked_bytes, files, newest_file, newest_directory, tuple(checkouts)
    )


def _is_bare_repository(directory: str, entries: Entries) -> bool:
    return "/.git/" not in f"{directory}/" and {"objects", "refs"} <= {name for name, _status in entries}
