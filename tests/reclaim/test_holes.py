"""Where VACUUM has no room, free pages come back as holes. The store is on a small tmpfs of its own."""

import errno
import fcntl
import os
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing

import pytest

from reclaimd.host import database_space, linux, macos
from reclaimd.reclaim.targets import compaction, holes
from support.databases import Database
from support.disk import du, leave_room
from support.opencode import OpenCode
from support.shrinks import add_events, events_of, log_events
from support.system import mounted

MB = 10**6
_READ = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('SELECT * FROM session')"


@pytest.fixture
def opencode(world, monkeypatch):
    monkeypatch.setattr(compaction, "SMALL_BYTES", 0)  # As for a large database, no VACUUM follows the holes.
    (root := world.home / ".local/share/opencode").mkdir(parents=True)
    with mounted(root, "-t", "tmpfs", "-o", "size=80m", "none"):
        opencode = OpenCode(world)
        log_events(opencode)
        opencode.kept = opencode.session("Kept", size=MB, days=1)
        yield opencode


def with_events(opencode, megabytes):
    session = opencode.session()
    add_events(opencode, session, 50 * megabytes, 20_000)
    leave_room(opencode.root, 400_000)
    return session


def before_each_hole(monkeypatch, action):
    punch = linux.punch_hole
    monkeypatch.setattr(linux, "punch_hole", lambda fd, *place: (action(fd), punch(fd, *place))[1])


def is_rehearsal(fd):
    return not os.fstat(fd).st_nlink


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
@pytest.mark.parametrize("page_bytes", [1024, 4096, 65536])
def test_rows_come_back_and_the_rest_is_as_it_was(world, opencode, journal, page_bytes):
    database = opencode.database
    database.script(f"PRAGMA journal_mode = DELETE; PRAGMA page_size = {page_bytes}; VACUUM")
    database.script(f"PRAGMA journal_mode = {journal}")
    child = opencode.session(parent=opencode.session(), size=3 * MB)
    rest = [line for line in database.dump() if child.id not in line]
    leave_room(opencode.root, 2 * MB)
    length, before, names = database.path.stat().st_size, du(database.path), set(os.listdir(opencode.root))

    receipt = world.reclaim("--kind", "subagent")

    assert receipt["summary"]["freed_bytes"] == before - du(database.path) == pytest.approx(6 * MB, rel=0.05)
    assert (receipt["result"], receipt["databases"][0]["not_compacted"]) == ("complete", None)
    assert (database.path.stat().st_size, set(os.listdir(opencode.root))) == (length, names)
    assert (database.sql("PRAGMA integrity_check"), database.dump()) == ([("ok",)], rest)
    opencode.session(size=MB)  # New rows fill the holes.
    assert database.sql("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("auto_vacuum", ["FULL", "INCREMENTAL"])
def test_a_database_that_shrinks_in_place_gives_its_space_back_too(world, opencode, auto_vacuum):
    database = opencode.database
    database.script(f"PRAGMA auto_vacuum = {auto_vacuum}; VACUUM")
    with_events(opencode, 12)
    leave_room(opencode.root, 1_500_000)
    before = du(database.path)

    receipt = world.reclaim()

    assert receipt["summary"]["freed_bytes"] == before - du(database.path) == pytest.approx(12 * MB, rel=0.05)
    assert database.sql("PRAGMA integrity_check") == [("ok",)]


def test_a_hole_is_not_offered_again_but_a_new_free_page_is(world, opencode):
    opencode.database.script(f"CREATE TABLE later AS SELECT zeroblob({2 * MB})")
    opencode.database.leave_free(60 * MB // 2)
    leave_room(opencode.root, 400_000)
    assert world.reclaim().item(kind="database")["freed_bytes"] == pytest.approx(30 * MB, rel=0.01)

    scan = world.scan()

    assert scan.where(kind="database") == []
    assert scan["summary"]["bytes"] + scan["harnesses"][0]["other_bytes"] == pytest.approx(du(opencode.root), rel=0.01)
    opencode.database.script("DROP TABLE later")
    assert world.scan().item(kind="database")["bytes"] == pytest.approx(2 * MB, rel=0.1)


def test_a_small_database_is_rewritten_once_its_holes_have_made_room(world, opencode, monkeypatch):
    monkeypatch.setattr(compaction, "SMALL_BYTES", 64 * MB)
    with_events(opencode, 20)

    world.reclaim()

    assert opencode.database.path.stat().st_size < 2.5 * MB


def test_batches_grow_with_the_room_gained(world, opencode, monkeypatch):
    session, make_holes, left = with_events(opencode, 35), holes.make_holes, []

    def counting(connection, *rest):
        left.append(connection.execute("SELECT count(*) FROM event WHERE aggregate_id = ?", [session.id]).fetchone()[0])
        make_holes(connection, *rest)

    monkeypatch.setattr(compaction, "make_holes", counting)

    assert world.reclaim()["summary"]["freed_bytes"] > 34 * MB

    assert (len(left), left[0]) == (3, 1752)  # By then VACUUM has room for the rest.
    assert left[1] - left[2] > 5 * (left[0] - left[1])


def test_no_other_process_can_read_while_holes_are_made(world, opencode, monkeypatch):
    with_events(opencode, 2)
    command, errors = [sys.executable, "-c", _READ, opencode.database.path], []
    before_each_hole(monkeypatch, lambda _fd: errors.append(subprocess.run(command, capture_output=True).stderr))

    world.reclaim()

    assert len(errors) > 1
    assert all(b"database is locked" in each for each in errors)
    assert subprocess.run(command).returncode == 0


def test_no_hole_is_made_once_another_process_has_opened_the_file(world, opencode, monkeypatch):
    opencode.database.script(f"CREATE TABLE dropped AS SELECT zeroblob({MB})")
    session, sync = with_events(opencode, 2), holes.sync_directory
    opencode.database.script("PRAGMA secure_delete = OFF; DROP TABLE dropped")
    scan, before = world.scan("--kind", "shrink"), du(opencode.database.path)
    opening = f"exec 3<{opencode.database.path}; echo; read line"

    def open_it(directory):
        process = subprocess.Popen(["sh", "-c", opening], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        world.own(process).stdout.readline()
        sync(directory)

    monkeypatch.setattr(holes, "sync_directory", open_it)

    assert "sh (pid" in world.apply(scan).item()["reason"]
    assert (du(opencode.database.path), len(events_of(opencode, session))) == (before, 102)


def refuse(fd, start, length):
    raise OSError(errno.EOPNOTSUPP, "Operation not supported")


def overshoot(fd, start, length, punch=linux.punch_hole):
    punch(fd, start, length + 4096)


@pytest.mark.parametrize(
    ("punch", "cause"),
    [(refuse, "not supported"), (lambda *_: None, "frees no space"), (overshoot, "damaged the test database")],
)
def test_no_row_is_touched_if_the_rehearsal_fails(world, opencode, monkeypatch, punch, cause):
    with_events(opencode, 2)
    scan, before = world.scan(), opencode.database.path.read_bytes()
    monkeypatch.setattr(linux, "punch_hole", punch)

    item = world.apply(scan).item()

    assert (item["outcome"], opencode.database.path.read_bytes()) == ("skipped", before)
    assert cause in item["reason"]
    assert "free 6.2 MB more there first" in item["reason"]
    leave_room(opencode.root, 6_700_000)
    assert world.reclaim()["summary"]["freed_bytes"] > 1.9 * MB


@pytest.mark.parametrize("trouble", ["type", "rehearsal", None])
def test_an_open_database_loses_rows_only_if_holes_can_follow(world, opencode, monkeypatch, trouble):
    session = with_events(opencode, 2)
    leave_room(opencode.root, 2 * MB)
    scan = world.scan()
    opencode.database.hold(name="opencode")
    if trouble == "type":
        monkeypatch.setattr(database_space, "HOLE_FILESYSTEMS", {"ext4"})
    elif trouble:
        monkeypatch.setattr(linux, "punch_hole", refuse)

    item = world.apply(scan).item()

    assert ("more there first" in item["reason"], len(events_of(opencode, session))) == (
        (True, 102) if trouble else (False, 0)
    )


def test_no_row_is_touched_if_the_rehearsal_has_no_room(world, opencode):
    session = with_events(opencode, 2)
    scan = world.scan()
    leave_room(opencode.root, 0)

    assert "free 1 MB more there first" in world.apply(scan).item()["reason"]

    assert len(events_of(opencode, session)) == 102
    leave_room(opencode.root, MB)
    assert world.reclaim()["summary"]["freed_bytes"] > 1.9 * MB


def test_no_row_is_touched_on_a_filesystem_of_another_type(world, opencode, monkeypatch):
    session = with_events(opencode, 2)
    scan = world.scan()
    monkeypatch.setattr(database_space, "HOLE_FILESYSTEMS", {"ext4"})

    assert "free 6.2 MB more there first" in world.apply(scan).item()["reason"]
    assert len(events_of(opencode, session)) == 102


def test_a_page_that_is_both_free_and_in_use_keeps_every_row_and_page(world, opencode):
    with_events(opencode, 2)
    database = opencode.database
    leave_room(opencode.root, MB)
    database.script("CREATE TABLE other AS SELECT 'precious' AS text")
    database.leave_free(30_000)
    ((page,),) = database.sql("SELECT rootpage FROM sqlite_master WHERE name = 'other'")
    content = bytearray(database.path.read_bytes())
    struct.pack_into(">I", content, (int.from_bytes(content[32:36]) - 1) * 4096 + 8, page)
    database.path.write_bytes(content)

    assert "it is damaged" in world.reclaim().item()["reason"]
    assert database.path.read_bytes() == content


@pytest.mark.parametrize(
    ("offset", "value"),
    [(None, None), (0, "itself"), (0, 10**6), (4, 10**6), (4, 3), (8, 0), (8, 1), (8, "itself"), (8, 10**6)],
)
def test_a_freelist_that_does_not_add_up_gets_no_hole(world, offset, value):
    """The connection checks a sound copy, so only the walk of the freelist can object."""
    sound = Database(world, world.base / "sound.db", "CREATE TABLE kept AS SELECT 1")
    sound.leave_free(100_000)
    content = bytearray(sound.path.read_bytes())
    trunk = int.from_bytes(content[32:36])
    if offset is not None:
        struct.pack_into(">I", content, (trunk - 1) * 4096 + offset, trunk if value == "itself" else value)
    path = world.write(world.base / "other.db", bytes(content))

    with path.open("r+b") as file, closing(sqlite3.connect(sound.path)) as connection:
        if offset is None:
            holes.make_holes(connection, file.fileno(), str(path), lambda: None)
        else:
            with pytest.raises(sqlite3.DatabaseError, match="does not add up"):
                holes.make_holes(connection, file.fileno(), str(path), lambda: None)

    assert (du(path) < 50_000) == (offset is None)


def test_a_large_database_gets_holes_where_a_rewrite_is_not_worth_it(world, opencode, monkeypatch):
    monkeypatch.setattr(database_space, "SMALL_BYTES", MB)
    opencode.session(size=15 * MB, days=1)
    opencode.session(parent=opencode.session(), size=600_000)

    assert world.reclaim("--kind", "subagent")["summary"]["freed_bytes"] == pytest.approx(1.2 * MB, rel=0.05)


def test_a_restore_does_not_count_holes_as_room(world, opencode):
    child = opencode.session(parent=opencode.session(), size=2 * MB)
    leave_room(opencode.root, 2 * MB)
    world.run("approve", world.scan("--kind", "subagent").plan_id, "--archive", "--yes")
    leave_room(opencode.root, 5 * MB)

    assert "free on its disk" in world.run("restore", child.id).err
    leave_room(opencode.root, 10 * MB)
    assert world.run("restore", child.id).code == 0


def test_macos_asks_for_a_hole_with_an_fpunchhole_t(monkeypatch):
    calls = []
    monkeypatch.setattr(fcntl, "fcntl", lambda *call: calls.append(call))

    macos.punch_hole(7, 2**33, 4096)

    assert calls == [(7, 99, bytes(8) + (2**33).to_bytes(8, sys.byteorder) + (4096).to_bytes(8, sys.byteorder))]


@pytest.mark.parametrize("platform", [linux, macos])
def test_the_type_is_that_of_the_nearest_mount(world, platform):
    (point := world.base / "a disk").mkdir()
    with mounted(point, "-t", "ramfs", "none"):
        assert platform.filesystem_type(str(world.write(point / "file"))) == "ramfs"
        assert platform.filesystem_type(str(world.write(world.base / "a disk too"))) not in ("ramfs", "")
