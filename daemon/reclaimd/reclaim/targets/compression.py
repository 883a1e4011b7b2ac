"""Replaces a file by NAME.zst. The plain file is deleted only once the copy is on the disk and reads back equal."""

import errno
import os
import stat
import time
from collections.abc import Callable, Container
from contextlib import suppress
from typing import BinaryIO

import zstandard

from reclaimd.host.compressed_size import compressor
from reclaimd.host.database_space import room_beside
from reclaimd.host.fingerprints import BLOCK_BYTES, file_fingerprint
from reclaimd.host.platforms import current_platform
from reclaimd.host.processes import ProcessTable
from reclaimd.host.records import open_regular
from reclaimd.host.walk import open_parent
from reclaimd.model import Classification, Target, Verdict
from reclaimd.reclaim.targets.files import Changed, Kept
from reclaimd.state.files import sync_directory
from reclaimd.units import format_size

SUFFIX = ".zst"
_TEMPORARY = ".zst.reclaimd.tmp"
_CHUNK_BYTES = 128 * 1024
_FRAME_HEADER_BYTES = 18
# After a compression that took longer, the processes are read again.
_MOMENT_SECONDS = 1.0


class NoRoom(Kept):
    """The compressed copy would not fit on the disk."""


def shrink(target: Target, mounts: Container[str], read_processes: Callable[[], ProcessTable]) -> int:
    """Compress a file that is still idle, and return the bytes that were freed. Raises Kept if it stays as it is."""
    started = time.monotonic()

    def refuse_if_open() -> None:
        if time.monotonic() - started > _MOMENT_SECONDS and (process := read_processes().holder(target.path)):
            raise Kept(Verdict(Classification.RUNNING, f"{process} has it open"))

    # Both forms of the file exist for a while, and a full disk would fail the harness's writes.
    needed = os.lstat(target.path).st_blocks * BLOCK_BYTES - target.size_bytes
    if (room := room_beside(target.path, needed)) < needed:
        lack = f"compressing it needs about {format_size(needed)} free on its disk, and there is {format_size(room)}"
        raise NoRoom(Verdict(Classification.PROTECTED, lack))
    if not (freed := compress(target, mounts, refuse_if_open)):
        raise Kept(Verdict(Classification.PROTECTED, "compressing it would free nothing"))
    return freed


def compress(target: Target, mounts: Container[str], last_check: Callable[[], None]) -> int:
    """Compress the file, and return the bytes that were freed. If that would be none, nothing is changed.

    `last_check` is called just before the files are swapped. After any error the plain file is as it was.
    """
    with open_parent(target.root, target.path, mounts) as (parent, name):
        _drop_unfinished(parent, name)
        try:
            freed = _write_verified(target, parent, name)
            if freed > 0:
                last_check()
                _swap(target, parent, name)
        finally:
            drop_unfinished(target, mounts)
    return max(0, freed)


def drop_unfinished(target: Target, mounts: Container[str]) -> None:
    """Remove what a compression has left beside the file. No scan offers such a leftover, so this tries twice."""
    for _attempt in range(2):
        with suppress(OSError), open_parent(target.root, target.path, mounts) as (parent, name):
            _drop_unfinished(parent, name)
            return


def plain_bytes(path: str) -> int:
    """Return the size that a compressed file says it unpacks to, or 0 if it does not say."""
    with suppress(OSError, zstandard.ZstdError), open_regular(path) as stream:
        return max(0, zstandard.frame_content_size(stream.read(_FRAME_HEADER_BYTES)))
    return 0


def _write_verified(target: Target, parent: int, name: str) -> int:
    """Write the temporary file, and return how many bytes less than the plain one it takes."""
    with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent), "rb") as plain:
        before = _unchanged(target, os.fstat(plain.fileno()))
        with open(
            os.open(name + _TEMPORARY, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent), "r+b"
        ) as packed:
            try:
                written = _pack(plain, packed, before)
                # A frame that lacks only its end unpacks without an error.
                is_equal = _unpacks_to(packed, plain) and packed.tell() >= written
            except zstandard.ZstdError:
                is_equal = False
            _unchanged(target, os.fstat(plain.fileno()))
            if not is_equal:
                raise OSError(errno.EIO, "its compressed copy did not read back equal")
            _copy_attributes(packed.fileno(), before)
            return (before.st_blocks - os.fstat(packed.fileno()).st_blocks) * BLOCK_BYTES


def _pack(plain: BinaryIO, packed: BinaryIO, status: os.stat_result) -> int:
    """Write one frame that records its content's size, and return the frame's length."""
    with current_platform().writing_to_disk(packed.fileno()):
        compressor().copy_stream(plain, packed, size=status.st_size)
        packed.flush()
    return packed.tell()


def _unpacks_to(packed: BinaryIO, plain: BinaryIO) -> bool:
    packed.seek(0)
    plain.seek(0)
    unpacker = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True, closefd=False)
    with unpacker:
        while chunk := unpacker.read(_CHUNK_BYTES):
            if chunk != plain.read(len(chunk)):
                return False
    return not plain.read(1)


def _copy_attributes(fd: int, status: os.stat_result) -> None:
    made = os.fstat(fd)
    if (made.st_uid, made.st_gid) != (status.st_uid, status.st_gid):
        os.fchown(fd, status.st_uid, status.st_gid)
    os.fchmod(fd, stat.S_IMODE(status.st_mode))
    os.utime(fd, ns=(status.st_atime_ns, status.st_mtime_ns))
    current_platform().sync(fd)


def _swap(target: Target, parent: int, name: str) -> None:
    _unchanged(target, os.lstat(name, dir_fd=parent))
    try:
        # Unlike a rename, a link never replaces a file.
        os.link(name + _TEMPORARY, name + SUFFIX, src_dir_fd=parent, dst_dir_fd=parent)
    except FileExistsError:
        raise Changed(target.path + SUFFIX) from None
    sync_directory(".", parent)
    _unchanged(target, os.lstat(name, dir_fd=parent))
    os.unlink(name, dir_fd=parent)


def _drop_unfinished(parent: int, name: str) -> None:
    """Remove the temporary file.

    Remove NAME.zst too if it is a link to that file, and the plain file is still there.
    """
    with suppress(FileNotFoundError):
        temporary = os.lstat(name + _TEMPORARY, dir_fd=parent)
        with suppress(FileNotFoundError):
            is_ours = os.path.samestat(temporary, os.lstat(name + SUFFIX, dir_fd=parent))
            if is_ours and stat.S_ISREG(os.lstat(name, dir_fd=parent).st_mode):
                os.unlink(name + SUFFIX, dir_fd=parent)
        os.unlink(name + _TEMPORARY, dir_fd=parent)


def _unchanged(target: Target, status: os.stat_result) -> os.stat_result:
    if file_fingerprint(status) != target.fingerprint:
        raise Changed(target.path)
    return status
