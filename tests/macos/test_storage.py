"""Apple's SQLite, its way to the disk, and its limit on open files."""

import errno
import fcntl
import os
import sqlite3
from contextlib import closing

import pytest

from reclaimd.host.database import connect
from support.archives import archives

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
