"""Puts an archive's entries back by descriptor. It never overwrites, and never follows a link."""

import errno
import os
import stat
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, TYPE_CHECKING

from reclaimd.archives.format import CHUNK_BYTES, Index, Unusable, naming_damage, read_members
from reclaimd.host.environment import Environment
from reclaimd.host.platforms import current_platform
from reclaimd.host.signals import uninterrupted
from reclaimd.host.walk import OPEN_DIRECTORY, open_parent
from reclaimd.state.files import sync_directory

if TYPE_CHECKING:  # Every scan loads this module, and has no use for tarfile.
    from tarfile import TarInfo

# A file has its name only once it is whole. Restores take turns, so one left under this name is from a crash.
_STAGING = ".reclaimd-restoring"
_HOLE = bytes(16 * 1024)


class Place:
    """Where an archive may write: at or below the paths that its index records, each below its root."""

    def __init__(self, index: Index, mounts: Container[str]) -> None:
        self._roots = {path: root for root, path in index.paths}
        self.mounts = mounts

    def root_of(self, path: str) -> str:
        above = path
        while above and above not in self._roots:
            above = above.rpartition("/")[0]
        if not above or not path.startswith(self._roots[above] + "/") or {"", ".", ".."} & {*path.split("/")[1:]}:
            raise Unusable(f"it contains {path}, which is outside the paths that it records")
        # Found at once for the next entry, however deep the tree.
        return self._roots.setdefault(path.rpartition("/")[0] if above != path else path, self._roots[above])

    @contextmanager
    def parent_of(self, path: str) -> Iterator[tuple[int, str]]:
        with open_parent(self.root_of(path), path, self.mounts) as found:
            yield found


class _Cursor(ExitStack):
    """Keeps the last directory open. Starting from the root for each entry would take minutes in a very deep tree."""

    def __init__(self, mounts: Container[str]) -> None:
        super().__init__()
        self._mounts, self._directory, self._fd = mounts, "", -1

    def parent_of(self, root: str, path: str) -> tuple[int, str]:
        """Return the parent's descriptor, which lasts until the next call, and the entry's name."""
        directory, _, name = path.rpartition("/")
        if directory != self._directory:
            above, _, step = directory.rpartition("/")
            if self._directory and above == self._directory and directory not in self._mounts:
                fd = os.open(step, OPEN_DIRECTORY, dir_fd=self._fd)
            else:
                with open_parent(root, path, self._mounts) as (parent, _name):
                    fd = os.dup(parent)
            self.close()
            self.callback(os.close, fd)
            self._directory, self._fd = directory, fd
        return self._fd, name


def _absent_entries(archive: str, place: Place) -> set[str]:
    """Reads the whole archive, and returns what is to be written. What is there already must be identical.

    Raises Unusable, or OSError for a path that is occupied or cannot be reached.
    """
    absent = set()
    with naming_damage():
        for member, content in read_members(archive):
            path = f"/{member.name}"
            if not (member.isreg() or member.isdir() or member.issym() or member.islnk() or member.isfifo()):
                raise Unusable(f"it contains {path}, which is of a type that reclaimd never packs")
            place.root_of(path)
            if path.rpartition("/")[0] in absent:
                absent.add(path)
                continue
            try:
                with place.parent_of(path) as (parent, name):
                    same = _is_same(parent, name, member, content, place)
            except FileNotFoundError:
                absent.add(path)
                continue
            if not same:
                # Damage further on would explain the difference better.
                for _entry in read_members(archive):
                    pass
                raise FileExistsError(errno.EEXIST, "something else is there now", path)
    return absent


def _is_same(parent: int, name: str, member: "TarInfo", content: IO[bytes] | None, place: Place) -> bool:
    status = os.lstat(name, dir_fd=parent)
    if member.issym():
        return stat.S_ISLNK(status.st_mode) and os.readlink(name, dir_fd=parent) == member.linkname
    if member.islnk():
        with suppress(FileNotFoundError), place.parent_of(f"/{member.linkname}") as (other_parent, other):
            return os.path.samestat(status, os.lstat(other, dir_fd=other_parent))
        return False
    if content is None:
        return (stat.S_ISDIR if member.isdir() else stat.S_ISFIFO)(status.st_mode)
    if not stat.S_ISREG(status.st_mode) or status.st_size != member.size:
        return False
    with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent), "rb") as there:
        return all(chunk == there.read(len(chunk)) for chunk in iter(lambda: content.read(CHUNK_BYTES), b""))


class Unpacker:
    """Restores files. It remembers what it made, so that a restore that fails halfway can be taken back."""

    warnings = new_ids = ()

    def __init__(self, env: Environment, mounts: Container[str]) -> None:
        self._times, self._mounts = (env.now(), env.now()), mounts
        self._made: dict[str, str] = {}  # Each path's root, in the order of making.
        self._modes: dict[str, int] = {}  # Of the directories among them.

    def absent(self, archive: str, index: Index) -> set[str]:
        return _absent_entries(archive, Place(index, self._mounts))

    def unpack(self, archive: str, index: Index, absent: Container[str]) -> None:
        place = Place(index, self._mounts)
        with naming_damage(), _Cursor(self._mounts) as cursor:
            for member, content in read_members(archive):
                # Sessions that share a file each have it in their archive.
                if (path := f"/{member.name}") not in absent or (path in self._made and not member.isdir()):
                    continue
                try:
                    with uninterrupted():  # An entry that is made but not yet noted could not be taken back.
                        self._put(path, member, content, place, cursor)
                except OSError as error:
                    raise OSError(error.errno, error.strerror, path) from None

    def finish(self) -> None:
        """Sync the new names, and set the directories' modes. Those come last, since one may be read-only."""
        with _Cursor(self._mounts) as cursor:
            for path in {os.path.dirname(path): path for path in self._made}.values():
                sync_directory(".", cursor.parent_of(self._made[path], path)[0])
            for path, mode in self._modes.items():
                parent, name = cursor.parent_of(self._made[path], path)
                fd = os.open(name, OPEN_DIRECTORY, dir_fd=parent)
                try:
                    os.fchmod(fd, mode)
                finally:
                    os.close(fd)

    def undo(self) -> list[str]:
        """Remove what was made, and return what could not be removed."""
        left = []
        for path, root in reversed(self._made.items()):
            try:
                with open_parent(root, path, self._mounts) as (parent, name):
                    with suppress(OSError):
                        _drop_staging(parent)
                    (os.rmdir if path in self._modes else os.unlink)(name, dir_fd=parent)
            except OSError:
                left.append(f"{path} (with its parent folders)")
        return left

    def _put(self, path: str, member: "TarInfo", content: IO[bytes] | None, place: Place, cursor: _Cursor) -> None:
        root = place.root_of(path)
        self._make_directories(root, path if member.isdir() else os.path.dirname(path), cursor)
        if member.isdir():
            if path in self._modes:
                self._modes[path] = member.mode
            return
        parent, name = cursor.parent_of(root, path)
        if content:
            _write_file(parent, name, member, content)
        elif member.issym():
            os.symlink(member.linkname, name, dir_fd=parent)
        elif member.islnk():
            with place.parent_of(f"/{member.linkname}") as (first_parent, first):
                os.link(first, name, src_dir_fd=first_parent, dst_dir_fd=parent, follow_symlinks=False)
        else:
            os.mkfifo(name, member.mode, dir_fd=parent)
        self._made[path] = root
        if content:
            _drop_staging(parent)
        # With its old time, a harness's own sweep would take it at once.
        os.utime(name, self._times, dir_fd=parent, follow_symlinks=False)

    def _make_directories(self, root: str, directory: str, cursor: _Cursor) -> None:
        pending = [] if directory == root or directory in self._modes else [directory]
        while pending:
            try:
                parent, name = cursor.parent_of(root, pending[-1])
                with suppress(FileExistsError):
                    os.mkdir(name, 0o700, dir_fd=parent)
                    self._made[pending[-1]], self._modes[pending[-1]] = root, 0o700
                pending.pop()
            except FileNotFoundError:
                if (above := os.path.dirname(pending[-1])) == root:
                    raise
                pending.append(above)


def _drop_staging(parent: int) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_STAGING, dir_fd=parent)


def _write_file(parent: int, name: str, member: "TarInfo", content: IO[bytes]) -> None:
    """Write a file and give it its name. The caller drops the staging name, once it has noted the file as made."""
    _drop_staging(parent)
    fd = os.open(_STAGING, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent)
    try:
        with open(fd, "wb") as file:
            while chunk := content.read(len(_HOLE)):
                if chunk == _HOLE:
                    file.seek(len(_HOLE), os.SEEK_CUR)
                else:
                    file.write(chunk)
            file.truncate()
            os.fchmod(fd, member.mode)
            current_platform().sync(fd)
        os.link(_STAGING, name, src_dir_fd=parent, dst_dir_fd=parent)  # Unlike a rename, it refuses to overwrite.
    except BaseException:
        _drop_staging(parent)
        raise
