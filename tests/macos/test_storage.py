"""Apple's SQLite, its way to the disk, and its limit on open files."""

import errno
import fcntl
import os
import sqlite3
from contextlib import closing
from itertools import product

import pytest

from reclaimd.host.database import connect
from reclaimd.host.reader import Reader
from reclaimd.reclaim.targets.compression import compress
from support.archives import archive_all, archives

pytestmark = pytest.mark.darwin
F_NOCACHE, F_FULLFSYNC = 48, 51


def test_an_idle_wal_database_is_read_and_cannot_be_written(world):
    path = world.home / "idle.db"
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 7")
    before = world.snapshot()

    with closing(connect(str(path))) as reader:
        assert reader.execute("SELECT * FROM t").fetchall() == [(7,)]
        with pytest.raises(sqlite3.OperationalError, match="readonly"):
            reader.execute("DELETE FROM t")

    assert world.snapshot() == before


def test_an_archive_bypasses_the_cache_and_is_fully_synced_before_the_first_removal(world, claude, monkeypatch):
    session, events, unlink = claude.session(), [], os.unlink
    plan = world.scan().plan_id
    monkeypatch.setattr(fcntl, "fcntl", lambda fd, command, _value: events.append((command, os.fstat(fd))))
    monkeypatch.setattr(os, "unlink", lambda name, **where: (where and events.append("removal"), unlink(name, **where)))

    world.run("approve", plan, "--archive", "--yes")

    (archive,) = archives(world)
    file, folder = archive.stat(), archive.parent.stat()
    assert not session.transcript.exists()
    assert [(command, seen.st_ino, seen.st_size) for command, seen in events[: events.index("removal")][-3:]] == [
        (F_NOCACHE, file.st_ino, 0),
        (F_FULLFSYNC, file.st_ino, file.st_size),
        (F_FULLFSYNC, folder.st_ino, folder.st_size),
    ]


@pytest.mark.parametrize(("number", "stays"), [(errno.EIO, True), (errno.ENOTSUP, False)])
def test_a_full_sync_that_fails_keeps_the_original_unless_the_disk_has_none(world, claude, monkeypatch, number, stays):
    session = claude.session()
    plan = world.scan().plan_id

    def control(_fd, command, _value):
        if command == F_FULLFSYNC:
            raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "fcntl", control)
    world.run("approve", plan, "--archive", "--yes")

    assert session.transcript.exists() == stays


def test_a_deep_tree_is_archived_within_256_descriptors(world, claude):
    session = claude.session(scratchpad=True)
    world.write(session.scratchpad.joinpath(*"d" * 260, "deep.txt"))
    before, plan = world.snapshot(), world.scan().plan_id

    assert world.run("approve", plan, "--archive", "--yes").code == 0
    assert not session.scratchpad.exists()
    assert world.run("restore", "--plan", plan).code == 0

    assert world.snapshot().keys() == before.keys()


@pytest.fixture
def fully_synced(monkeypatch):
    """The inodes that got F_FULLFSYNC. A plain fsync fails the test."""
    inodes = set()
    monkeypatch.setattr(os, "fsync", lambda _fd: pytest.fail("fsync does not reach a Mac's disk"))
    monkeypatch.setattr(
        fcntl, "fcntl", lambda fd, command, _value: command == F_FULLFSYNC and inodes.add(os.fstat(fd).st_ino)
    )
    return inodes


def with_folders(*paths):
    return {each.stat().st_ino for path in paths for each in (path, path.parent)}


def test_pins_stubs_and_restored_files_are_fully_synced_with_their_names(world, claude, fully_synced):
    session = claude.session(records=[{"type": "assistant", "message": {"id": "m", "usage": {"input_tokens": 1}}}])
    data = world.home / ".local/share/reclaimd"

    world.run("keep", world.write("notes.txt"))
    assert with_folders(data / "pins.json") <= fully_synced
    archive_all(world)
    (stub,) = data.glob("usage/**/*.jsonl")
    assert with_folders(stub) <= fully_synced
    fully_synced.clear()
    world.run("restore", session.id)
    assert with_folders(session.transcript) <= fully_synced


def test_a_compressed_file_is_fully_synced_before_the_plain_one_goes(world, fully_synced):
    plain = world.write("store/rollout.jsonl", "a line\n" * 10_000)

    compress(Reader().file(str(plain.parent), str(plain)), (), lambda: None)

    assert not plain.exists()
    assert with_folders(plain.with_suffix(".jsonl.zst")) <= fully_synced


def test_sqlite_syncs_fully_where_reclaimd_writes(world):
    with world.context.state.history() as history, closing(connect(str(world.write("a.db", b"")), "rw")) as other:
        for connection, pragma in product((history, other), ("fullfsync", "checkpoint_fullfsync")):
            assert connection.execute(f"PRAGMA {pragma}").fetchone() == (1,)
