"""Writes one archive. It has its name only once it is on the disk, and has been read back from there."""

import errno
import glob
import io
import os
import stat
import tarfile
from collections.abc import Container, Sequence
from contextlib import suppress

import zstandard

from reclaimd.archives.format import (
    CHUNK_BYTES,
    INDEX_NAME,
    NAMED_COMMENT,
    ROWS_FOLDER,
    Index,
    Unusable,
    encode_index,
    read_entries,
)
from reclaimd.host.fingerprints import signature
from reclaimd.host.hardlinks import unpack_linked
from reclaimd.host.platforms import current_platform
from reclaimd.host.presence import is_absent
from reclaimd.host.roots import check_link_is_mounted
from reclaimd.host.walk import mount_error, open_directory, open_parent, walk
from reclaimd.model import Item, Root, Target
from reclaimd.reclaim.archiving.row_export import export_rows
from reclaimd.reclaim.targets.files import Changed, verify
from reclaimd.shapes import Shape
from reclaimd.state.files import discard, sync_directory

PARTIAL_SUFFIX = ".partial"
# A socket or a device contains no data, and is left out.
_TYPES = {
    stat.S_IFREG: tarfile.REGTYPE,
    stat.S_IFDIR: tarfile.DIRTYPE,
    stat.S_IFLNK: tarfile.SYMTYPE,
    stat.S_IFIFO: tarfile.FIFOTYPE,
}


def index_of(item: Item, targets: Sequence[Target], plan: str, created: float, roots: Sequence[Root]) -> Index:
    """Describe the archive for these targets of an item. `roots` are all of its harness's."""
    places = (item.real_project, item.main_project, *item.directories, *item.pinned_as)
    return Index(
        plan=plan,
        created=created,
        item=item.id,
        harness=item.harness,
        kind=item.kind,
        title=item.title,
        session=item.session,
        project=item.project,
        owner=item.owner,
        needs=item.needs,
        size_bytes=sum(target.size_bytes for target in targets),
        roots=tuple(roots),
        paths=tuple((target.root, target.path) for target in targets if not target.rows),
        databases=tuple((target.root, target.path) for target in targets if target.rows),
        directories=tuple(dict.fromkeys(each for each in places if each and each.startswith("/"))),
        project_hint=item.project_hint,
        outputs=item.outputs,
        parent=item.parent,
        orphan=item.orphan,
        remote=item.details.remote,
        branch=item.details.branch,
        named=item.named,
    )


def pack(path: str, index: Index, targets: Sequence[Target], mounts: Container[str]) -> None:
    """Write the targets to an archive at `path`. On Changed, OSError or sqlite3.Error it leaves nothing behind."""
    partial = path + PARTIAL_SUFFIX
    if not is_absent(path):
        raise OSError(errno.EEXIST, "an archive of this name exists already", path)
    make_directory(os.path.dirname(path))
    try:
        _read_back(partial, _write(partial, index, targets, mounts))
        os.rename(partial, path)
        sync_directory(os.path.dirname(path))
    except BaseException:
        for leftover in (partial, path):
            with suppress(OSError):
                discard(leftover)
        raise


def make_directory(path: str) -> None:
    check_link_is_mounted(path)  # An archive in a mount point would be hidden once the disk is back.
    if not os.path.isdir(path):
        make_directory(os.path.dirname(path))
        os.mkdir(path, 0o700)
        sync_directory(os.path.dirname(path))


def discard_unfinished(directory: str, pattern: str) -> None:
    """Delete the files that a crash left half written. `pattern` is a glob of their names, without the suffix."""
    for name in glob.glob(pattern + PARTIAL_SUFFIX, root_dir=directory):
        with suppress(OSError):
            discard(f"{directory}/{name}")


def _write(path: str, index: Index, targets: Sequence[Target], mounts: Container[str]) -> list[int]:
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with open(fd, "wb") as file, current_platform().writing_to_disk(fd):
        with (
            zstandard.ZstdCompressor(level=3, write_checksum=True).stream_writer(file, closefd=False) as stream,
            _Packer(mode="w", fileobj=stream, copybufsize=CHUNK_BYTES) as packer,
        ):
            packer.start(index)
            for target in targets:
                packer.add_target(target, mounts)
        file.flush()
    return packer.written


def _read_back(path: str, written: list[int]) -> None:
    """Check that the archive lists what was written. Reading it also verifies zstd's checksum of the content."""
    try:
        if [_outline(member) for member, _content in read_entries(path)] != written:
            raise Unusable("it does not list what was written")
    except Unusable as error:
        raise OSError(errno.EIO, f"the archive did not read back: {error}") from None


def _outline(member: tarfile.TarInfo) -> int:
    return hash((member.name, member.type, member.mode, member.size, member.linkname))


class _Packer(tarfile.TarFile):
    """Adds entries by descriptor, and only those that the plan saw."""

    members: list[tarfile.TarInfo]

    def start(self, index: Index) -> None:
        self.written: list[int] = []
        self._first_names: dict[tuple[int, int], str] = {}
        self._created = int(index.created)
        self._add_content(INDEX_NAME, encode_index(index), NAMED_COMMENT if index.named else "")

    def add_target(self, target: Target, mounts: Container[str]) -> None:
        """Verify a file, a directory or a session's rows, and add it."""
        if target.shape is Shape.ROWS:
            for table, content in export_rows(target, mounts):
                member = self._add_content(f"{ROWS_FOLDER}{len(self.written):06}-{table}.jsonl", content)
                self.written.append(_outline(member))
            return
        verified = verify(target, mounts, removable=False)
        with open_parent(target.root, target.path, mounts) as (parent, name):
            self._add_entry(parent, name, target.path, os.lstat(name, dir_fd=parent))
            if target.shape is Shape.TREE:
                with open_directory(name, parent) as top:
                    if self._add_tree(top, target, mounts) != verified:
                        raise Changed(target.path)

    def _add_content(self, name: str, content: bytes, comment: str = "") -> tarfile.TarInfo:
        member = tarfile.TarInfo(name)
        member.pax_headers = {"comment": comment} if comment else {}
        member.size, member.mode, member.mtime = len(content), 0o600, self._created
        self.addfile(member, io.BytesIO(content))
        self.members.clear()
        return member

    def _add_tree(self, top: int, target: Target, mounts: Container[str]) -> set[int]:
        added, linked = set(), unpack_linked(target.linked)
        for fd, directory, entries in walk(top, target.path, mounts):
            for name, status in entries or ():
                if (path := f"{directory}/{name}") in mounts:
                    raise mount_error(path)
                self._add_entry(fd, name, path, status)
                added.add(hash(signature(name, status, linked=status.st_ino in linked)))
        return added

    def _add_entry(self, parent: int, name: str, path: str, status: os.stat_result) -> None:
        if (kind := _TYPES.get(stat.S_IFMT(status.st_mode))) is None:
            return
        member = tarfile.TarInfo(path[1:])
        member.type, member.mode, member.mtime = kind, stat.S_IMODE(status.st_mode), int(status.st_mtime)
        member.uid, member.gid = status.st_uid, status.st_gid
        if member.issym():
            member.linkname = os.readlink(name, dir_fd=parent)
        elif member.isreg() and status.st_nlink > 1:
            first = self._first_names.setdefault((status.st_dev, status.st_ino), member.name)
            if first != member.name:
                member.type, member.linkname = tarfile.LNKTYPE, first
        if member.isreg():
            member.size = status.st_size
            with open(_open_file(parent, name, path), "rb") as content:
                if not os.path.samestat(os.fstat(content.fileno()), status):
                    raise Changed(path)
                self.addfile(member, content)
        else:
            self.addfile(member)
        self.members.clear()
        self.written.append(_outline(member))


def _open_file(parent: int, name: str, path: str) -> int:
    try:
        return os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
