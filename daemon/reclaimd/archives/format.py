"""What an archive is: a plain .tar.zst that starts with an index, and names each file by its full path.

Format 2 adds database rows, which `rows.py` describes. An archive without any has format 1.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import IO, TYPE_CHECKING, Any, cast

from reclaimd.errors import cause_of
from reclaimd.host.environment import Environment
from reclaimd.host.records import open_regular
from reclaimd.kinds import Kind
from reclaimd.model import Item, Root, Target, requirements_of
from reclaimd.shapes import Shape
from reclaimd.text import one_line

if TYPE_CHECKING:
    from tarfile import TarFile, TarInfo

FILES_FORMAT, ROWS_FORMAT = 1, 2
INDEX_NAME = "reclaimd-index.json"
ROWS_FOLDER = "reclaimd-rows/"
ARCHIVE_NAME = re.compile(r"(?P<plan>[0-9]{8}-[0-9a-f]+)-(?P<item>[0-9a-f]+)\.tar\.zst")
RESTORED_SUFFIX = ".restored"  # A file beside an archive that has been put back.
CHUNK_BYTES = 1024 * 1024
# `Index.named` is stored as this comment on the index's tar entry.
NAMED_COMMENT = "pinned in its harness"

_MAX_INDEX_BYTES = 256 * 1024 * 1024
_END_MARK = b"the frame before this one was whole"


class Unusable(ValueError):
    """An archive that is damaged, or from a newer release."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Index:
    plan: str
    created: float
    item: str
    harness: str
    kind: Kind
    title: str
    session: str | None
    project: str | None
    owner: str | None
    needs: tuple[str, ...]
    size_bytes: int  # Before packing.
    roots: tuple[Root, ...]  # All of the harness's, so that its store can be read again.
    paths: tuple[tuple[str, str], ...]  # Each root and a path below it, the identifying record last.
    databases: tuple[tuple[str, str], ...] = ()  # Likewise, the databases that its rows are from.
    directories: tuple[str, ...] = ()  # Other places than `project` whose pins covered it.
    project_hint: str | None = None
    outputs: tuple[str, ...] = ()
    parent: str | None = None
    orphan: bool = False  # It is only what was left of a session whose record was gone.
    remote: str | None = None
    branch: str | None = None
    named: bool = False  # The user named or pinned it in the harness, perhaps in rows that are not archived.

    @property
    def places(self) -> tuple[tuple[str, str], ...]:
        return self.paths + self.databases

    @property
    def quoted_title(self) -> str:
        return f'"{one_line(self.title, 60)}"'

    @property
    def record(self) -> str:
        return self.places[-1][1]

    @property
    def record_is_back(self) -> bool:
        """Say whether the item's record is at its path again. For rows a path cannot show that, so the answer is no."""
        return not self.databases and os.path.lexists(self.record)

    @property
    def requirements(self) -> tuple[str, ...]:
        return requirements_of(self.kind, self.owner, self.needs)

    def as_item(self) -> Item:
        """Describe the archived item well enough to pin it."""
        targets = tuple(Target(root, path, Shape.FILE) for root, path in self.places)
        return Item(self.item, self.harness, self.kind, self.title, targets, self.created, self.session, self.parent)


def archive_directory(env: Environment) -> str:
    return f"{env.data_home}/reclaimd/archives"


def archive_path(env: Environment, plan: str, item: str) -> str:
    return f"{archive_directory(env)}/{plan}-{item}.tar.zst"


def encode_index(index: Index) -> bytes:
    stored = {"format": ROWS_FORMAT if index.databases else FILES_FORMAT, **asdict(index)}
    for optional in ("databases", "directories", "project_hint", "outputs", "parent", "orphan", "remote", "branch"):
        if not stored[optional]:
            del stored[optional]
    del stored["named"]
    return json.dumps(stored, indent=1).encode()


def read_index(path: str) -> Index:
    """Read the index, which is at the start of the archive. Raises OSError or Unusable."""
    with _opened(path) as tar:
        return _index_in(tar)


def holds_rows(member: "TarInfo") -> bool:
    return member.name.startswith(ROWS_FOLDER)


def read_members(path: str) -> Iterator[tuple["TarInfo", IO[bytes] | None]]:
    """Like `read_entries`, but only the files, directories and links."""
    return (entry for entry in read_entries(path) if not holds_rows(entry[0]))


def read_entries(path: str) -> Iterator[tuple["TarInfo", IO[bytes] | None]]:
    """Yield each entry after the index, with a file's content. The checksum is verified only at the end."""
    with _opened(path) as tar:
        _index_in(tar)
        while member := tar.next():
            cast(Any, tar).members.clear()  # The list would grow with every entry.
            yield member, tar.extractfile(member) if member.isreg() else None
        tail = b""
        while chunk := cast(IO[bytes], tar.fileobj).read(CHUNK_BYTES):
            tail = tail[-len(_END_MARK) :] + chunk
        if not tail.endswith(_END_MARK):
            raise Unusable("it is damaged: it is cut short")


def damage_of(path: str) -> str | None:
    """Read a whole archive, and say why it does not read back. Return None if it does."""
    try:
        for _entry in read_entries(path):
            pass
    except (OSError, ValueError) as error:
        return cause_of(error)
    return None


@contextmanager
def naming_damage() -> Iterator[None]:
    """Turn the block's tar and zstd errors into Unusable."""
    import tarfile  # noqa: PLC0415 - Slow to import, and most runs open no archive.

    import zstandard  # noqa: PLC0415 - Slow to import, and most runs open no archive.

    try:
        yield
    except (tarfile.TarError, zstandard.ZstdError) as error:
        raise Unusable(f"it is damaged: {cause_of(error)}") from None


class _Followed:
    """Reads a file and then an end mark.

    zstd is silent about a file that is cut short, but then never gives the mark.
    """

    def __init__(self, file: IO[bytes], frame: bytes) -> None:
        self._file, self._frame = file, frame

    def read(self, size: int) -> bytes:
        if not (chunk := self._file.read(size)):
            chunk, self._frame = self._frame, b""
        return chunk


@contextmanager
def _opened(path: str) -> Iterator["TarFile"]:
    import tarfile  # noqa: PLC0415 - Slow to import, and most runs open no archive.

    import zstandard  # noqa: PLC0415 - Slow to import, and most runs open no archive.

    with open_regular(os.path.realpath(path)) as file, naming_damage():
        source = cast(IO[bytes], _Followed(file, zstandard.compress(_END_MARK)))
        with (
            zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True, closefd=False) as stream,
            tarfile.TarFile(fileobj=stream) as tar,
        ):
            yield tar


def _index_in(tar: "TarFile") -> Index:
    first = tar.next()
    content = first and first.name == INDEX_NAME and first.size <= _MAX_INDEX_BYTES and tar.extractfile(first)
    if not (first and content):
        raise Unusable(f"it is damaged: it does not start with {INDEX_NAME}")
    try:
        stored = json.load(content)
        if (version := stored.pop("format")) in (FILES_FORMAT, ROWS_FORMAT):
            return _decode_index(stored | {"named": first.pax_headers.get("comment") == NAMED_COMMENT})
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise Unusable("it is damaged: its index cannot be read") from None
    raise Unusable(f"it has format {version}, which needs a newer reclaimd")


def _decode_index(stored: dict[str, Any]) -> Index:
    stored |= {
        "kind": Kind(stored["kind"]),
        "needs": tuple(stored["needs"]),
        "directories": tuple(map(str, stored.get("directories", ()))),
        "outputs": tuple(map(str, stored.get("outputs", ()))),
        "roots": tuple(Root(*root) for root in stored["roots"]),
        "paths": tuple((root, path) for root, path in stored["paths"]),
        "databases": tuple((root, path) for root, path in stored.get("databases", ())),
    }
    index = Index(**stored)
    if not index.places or not {root for root, _path in index.places} <= {root.path for root in index.roots}:
        raise ValueError
    return index
