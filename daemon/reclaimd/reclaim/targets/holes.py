"""Gives a database's free pages back to the filesystem as holes, which needs no free space.

SQLite's file format says that a leaf page of the freelist contains no information, and SQLite never reads one. The file
keeps its length, and no row moves.
"""

import errno
import os
import re
import sqlite3
import struct
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

from reclaimd.host.platforms import current_platform
from reclaimd.state.files import sync_directory

# From a database's header: the page size, the first trunk page of the freelist, and the number of free pages.
_HEADER = struct.Struct(">16xH14xII")
_LARGEST_PAGE_BYTES = 65536  # The header gives it as 1.
_LEAF, _TRUNK = 1, 2
_SAMPLE = """
    CREATE TABLE sample (content);
    INSERT INTO sample VALUES (randomblob(9000)), (randomblob(80000)), (randomblob(9000));
    DELETE FROM sample WHERE rowid = 2"""


def make_holes(connection: sqlite3.Connection, fd: int, path: str, last_check: Callable[[], None]) -> None:
    """Make a hole of each free page, once the database is shown to be sound. Raises OSError or sqlite3.Error.

    The connection must have the exclusive lock. `fd` is the same file, and must be closed after the connection, since
    closing any descriptor drops this process's locks on the file. `last_check` is called just before the first hole.
    """
    if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise sqlite3.OperationalError("its WAL could not be emptied")
    # Only this shows that no page is both free and in use.
    if connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
        raise sqlite3.DatabaseError("it is damaged (PRAGMA quick_check fails)")
    if not os.path.samestat(os.fstat(fd), os.lstat(path)):
        raise OSError(errno.ESTALE, "it has just been replaced", path)
    _sync(fd, path)
    runs = _free_runs(fd)
    last_check()
    _punch(fd, runs)


def rehearse(directory: str) -> None:
    """Make holes in a tiny database in this directory. Raise OSError unless that frees space and keeps the rows.

    The database is a file without a name, so a kill leaves nothing behind.
    """
    with closing(sqlite3.connect(":memory:")) as sample, tempfile.TemporaryFile(dir=directory) as file:
        if not hasattr(sample, "serialize"):
            raise OSError(errno.ENOTSUP, "this SQLite is older than 3.36")
        sample.executescript(_SAMPLE)
        rows, fd = sample.execute("SELECT * FROM sample").fetchall(), file.fileno()
        with current_platform().writing_to_disk(fd):
            file.write(sample.serialize())
            file.flush()
        before = os.fstat(fd)
        with current_platform().writing_to_disk(fd):
            _punch(fd, _free_runs(fd))
        if os.fstat(fd).st_blocks >= before.st_blocks:
            raise OSError(errno.ENOTSUP, "a hole frees no space")
        with suppress(sqlite3.Error):
            sample.deserialize(os.pread(fd, before.st_size, 0))
            is_sound = sample.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            if is_sound and sample.execute("SELECT * FROM sample").fetchall() == rows:
                return
    raise OSError(errno.EIO, "a hole damaged the test database")


def _sync(fd: int, path: str) -> None:
    """Make the freelist final. After a power cut, an old journal could otherwise put a free page back into use."""
    current_platform().sync(fd)
    for suffix in ("-wal", "-journal"):  # SQLite keeps no lock on these.
        with suppress(FileNotFoundError), open(path + suffix, "rb") as journal:
            current_platform().sync(journal.fileno())
    sync_directory(os.path.dirname(path))


def _free_runs(fd: int) -> Iterator[tuple[int, int]]:
    """Read and check the whole freelist now, and return where each run of leaf pages starts and ends, in bytes."""
    damaged = sqlite3.DatabaseError("it is damaged (its list of free pages does not add up)")
    try:
        page_bytes, trunk, expected = _HEADER.unpack(os.pread(fd, _HEADER.size, 0))
        page_bytes = _LARGEST_PAGE_BYTES if page_bytes == 1 else page_bytes
        roles = bytearray(os.fstat(fd).st_size // page_bytes)  # A byte for each page: 25 MB for 100 GB.

        def mark(page: int, role: int) -> None:
            if not 1 < page <= len(roles) or roles[page - 1]:  # Pages count from 1, and the first has the header.
                raise damaged
            roles[page - 1] = role

        while trunk:
            mark(trunk, _TRUNK)
            content = os.pread(fd, page_bytes, (trunk - 1) * page_bytes)
            trunk, leaves = struct.unpack_from(">II", content)
            for leaf in struct.unpack_from(f">{leaves}I", content, 8):
                mark(leaf, _LEAF)
    except struct.error:
        raise damaged from None
    if len(roles) - roles.count(0) != expected:
        raise damaged
    return ((run.start() * page_bytes, run.end() * page_bytes) for run in re.finditer(b"%c+" % _LEAF, roles))


def _punch(fd: int, runs: Iterator[tuple[int, int]]) -> None:
    """Free the whole blocks within each run. A page can be smaller than a block."""
    block = os.fstatvfs(fd).f_frsize
    for start, end in runs:
        first, last = start + -start % block, end - end % block
        if first < last:
            current_platform().punch_hole(fd, first, last - first)
