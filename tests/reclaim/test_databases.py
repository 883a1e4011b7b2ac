"""Reading, removing rows from and compacting other programs' databases."""

import os
import sqlite3

import pytest

from reclaimd.host import database as host
from reclaimd.reclaim.targets.rows import Databases
from reclaimd.sources.kit import databases
from support.databases import Database
from support.goose import Goose
from support.opencode import JSON, V1, V2, OpenCode
from support.shrinks import add_events, log_events
from support.system import mounted

MB = 10**6


@pytest.fixture
def opencode(world):
    return OpenCode(world)


@pytest.fixture
def child(opencode):
    return opencode.session(parent=opencode.session(), size=MB)


def test_a_database_that_is_all_in_its_wal_reads_fully_and_a_scan_leaves_it_so(world, opencode):
    holder = opencode.database.hold()
    child = opencode.session(parent=opencode.session())
    world.end(holder)
    assert child.id.encode() not in opencode.database.path.read_bytes()
    before = world.snapshot()

    scan = world.scan()

    assert world.snapshot() == before
    assert world.apply(scan).session(child.id)["outcome"] == "deleted"


@pytest.mark.parametrize("store", [OpenCode, Goose])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda database: database.hold("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE"), "database is locked"),
        (lambda database: database.path.write_bytes(b"junk" * 2000), "not a database"),
        (lambda database: database.path.write_bytes(database.path.read_bytes()[:9000]), "malformed"),
        (lambda database: database.script("DROP TABLE IF EXISTS session; DROP TABLE IF EXISTS sessions"), "shape"),
        (lambda database: database.path.symlink_to(database.path.rename(database.path.with_name("x"))), "link"),
    ],
)
def test_a_database_that_cannot_be_read_is_ambiguous_and_the_scan_goes_on(
    world, codex, monkeypatch, store, spoil, cause
):
    monkeypatch.setattr(host, "BUSY_SECONDS", 0)
    thread, made = codex.thread(), store(world)
    made.session()
    spoil(made.database)

    scan = world.scan()

    item = scan.item(path=str(made.database.path))
    assert item["classification"] == "skipped_ambiguous"
    assert cause in item["reason"]
    assert scan.session(thread.id)["classification"] == "candidate"


def test_files_stay_while_the_database_that_may_hold_their_session_cannot_be_read(world):
    opencode = OpenCode(world, JSON, V1)
    opencode.session(parent=opencode.session(), naming=[opencode.output()])
    opencode.output()
    opencode.database.path.write_bytes(b"junk" * 2000)
    assert {item["classification"] for item in world.scan()["items"]} == {"skipped_ambiguous"}


@pytest.mark.parametrize("remembered", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        "UPDATE part SET data = '{}' WHERE session_id = ?",
        "UPDATE session SET title = 'Renamed' WHERE id = ?",
        "INSERT INTO event VALUES ('new', ?, 9, '{}')",
    ],
)
def test_any_write_after_the_plan_keeps_the_session(world, opencode, child, monkeypatch, change, remembered):
    if remembered:
        monkeypatch.setattr(databases, "_REMEMBERED_BYTES", 0)
        world.scan()
    control = opencode.session(parent=opencode.session(), size=MB)
    scan = world.scan()
    opencode.database.sql(change, child.id)
    before = opencode.traces_of(child)

    receipt = world.apply(scan)

    assert [receipt.session(each.id)["outcome"] for each in (child, control)] == ["skipped", "deleted"]
    assert opencode.traces_of(child) == before


def test_a_remembered_size_follows_the_session(world, opencode, child, monkeypatch):
    monkeypatch.setattr(databases, "_REMEMBERED_BYTES", 0)
    before = world.scan().session(child.id)["bytes"]
    opencode.database.sql("INSERT INTO event VALUES ('new', ?, 9, ?)", child.id, "é" * 500)
    assert world.scan().session(child.id)["bytes"] == before + 1000


def test_a_table_we_do_not_know_keeps_the_session_that_it_names(world, opencode, child):
    control = opencode.session(parent=opencode.session())
    opencode.database.script(f"CREATE TABLE novelty AS SELECT '{child.id}' AS about")
    before = opencode.traces_of(child)

    assert "the table novelty" in world.reclaim().session(child.id)["reason"]
    assert (opencode.traces_of(child), opencode.traces_of(control)) == (before, [])


def test_deleted_rows_come_back_to_the_disk(world, opencode, child):
    before = opencode.database.path.stat().st_size

    summary = world.reclaim()["summary"]

    assert before - opencode.database.path.stat().st_size == pytest.approx(2 * MB, rel=0.05)
    assert summary["freed_bytes"] == pytest.approx(2 * MB, rel=0.05)
    assert summary["free_in_databases_bytes"] == 0
    assert opencode.database.sql("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("kind", ["shrink", "subagent"])
def test_the_size_of_many_small_rows_includes_their_keys_and_indexes(world, opencode, kind):
    log_events(opencode)
    add_events(opencode, opencode.session(parent=opencode.session()), 3000, 300)
    scan = world.scan("--kind", kind)

    assert 0.8 < scan["summary"]["candidate_bytes"] / world.apply(scan)["summary"]["freed_bytes"] <= 1


def test_compaction_waits_for_the_holder_and_is_then_offered(world):
    opencode = OpenCode(world, V2)
    opencode.session(parent=opencode.session(), size=2 * MB)
    holder = opencode.database.hold()
    summary = world.reclaim()["summary"]
    assert (summary["freed_bytes"], summary["free_in_databases_bytes"]) == (0, pytest.approx(2 * MB, rel=0.05))
    assert f"(pid {holder.pid})" in world.scan().item(kind="database")["reason"]
    world.end(holder)
    rows = opencode.database.dump()

    assert world.reclaim().item(kind="database")["freed_bytes"] > 1.9 * MB

    assert opencode.database.dump() == rows
    assert opencode.database.sql("PRAGMA journal_mode") == [("wal",)]
    assert world.scan().where(kind="database") == []


def test_a_holder_that_no_process_table_shows_still_stops_compaction(world, opencode, monkeypatch):
    monkeypatch.setattr(host, "BUSY_SECONDS", 0)
    opencode.database.leave_free(MB)
    unseen = sqlite3.connect(opencode.database.path)
    unseen.execute("SELECT * FROM session").fetchall()

    item = world.reclaim().item(kind="database")

    unseen.close()
    assert (item["outcome"], item["reason"]) == ("skipped", "another process has it open; stop it to compact")


def test_without_holes_compaction_names_the_room_that_it_needs_and_needs_no_more(world, monkeypatch):
    monkeypatch.setattr("reclaimd.host.database_space.HOLE_FILESYSTEMS", ())
    (root := world.home / ".local/share/opencode").mkdir(parents=True)
    with mounted(root, "-t", "tmpfs", "-o", "size=16m", "none"):
        opencode = OpenCode(world)
        opencode.session(size=MB)
        opencode.database.leave_free(5 * MB)
        filler = world.write(root / "filler", bytes(5 * MB))

        scan = world.scan()
        assert "compacting needs 6.4 MB free" in str(scan["advice"])
        assert scan["summary"]["candidate_bytes"] < 1.1 * MB
        assert "compacting needs 6.4 MB free" in world.apply(world.scan("--kind", "database")).item()["reason"]
        filler.write_bytes(bytes(3 * MB))
        assert world.reclaim().item(kind="database")["freed_bytes"] > 4.9 * MB


def test_without_holes_compaction_uses_the_room_that_its_own_plan_frees(world, monkeypatch):
    monkeypatch.setattr("reclaimd.host.database_space.HOLE_FILESYSTEMS", ())
    (root := world.home / ".local/share/opencode").mkdir(parents=True)
    with mounted(root, "-t", "tmpfs", "-o", "size=16m", "none"):
        opencode = OpenCode(world)
        opencode.session(size=MB, days=1)
        opencode.database.leave_free(5 * MB)
        world.write(root / "log/2020-01-01T000000.log", bytes(8 * MB))

        assert world.reclaim().item(kind="database")["freed_bytes"] > 4.9 * MB


def test_rows_that_a_search_index_may_point_at_are_not_renumbered(world, opencode):
    opencode.database.script("CREATE TABLE notes (text); CREATE VIRTUAL TABLE search USING fts5(text, content=notes)")
    opencode.database.leave_free(MB)
    assert "would renumber the table" in world.reclaim().item(kind="database")["reason"]


def test_codex_databases_are_compacted_but_never_the_users_own(world, codex):
    schema = "PRAGMA auto_vacuum = INCREMENTAL; VACUUM; CREATE TABLE logs AS SELECT 'kept' AS line"
    logs = Database(world, codex.root / "logs_2.sqlite", schema)
    state, memories = (Database(world, codex.root / f"{name}.sqlite", "") for name in ("state_5", "memories_1"))
    for each in (logs, state, memories):
        each.leave_free(10 * MB)

    world.reclaim()

    assert [each.path.stat().st_size > MB for each in (logs, state, memories)] == [False, False, True]
    assert logs.sql("SELECT line FROM logs") == [("kept",)]


def test_a_scan_sizes_a_database_by_table_and_says_what_no_age_reaches(world, opencode, child):
    opencode.database.script(f"CREATE TABLE embeddings AS SELECT zeroblob({5 * MB}) AS vector")

    scan = world.scan()

    notes = " ".join(note["text"] for note in scan["notes"])
    assert "is 7.1 MB: embeddings 5.0 MB, event 1.0 MB, part 1.0 MB" in notes
    assert "No session accounts for 5.1 MB" in notes
    assert scan.session(child.id)["bytes"] == pytest.approx(2 * MB, rel=0.01)


def subagents(opencode, number):
    main = opencode.session()
    return [opencode.session(parent=main) for _ in range(number)]


@pytest.mark.parametrize(
    ("table", "row"),
    [
        ("(id, about)", "1, '{}'"),
        ("(id, about)", """1, '{{"of": ["{}"]}}'"""),
        ("(id, about)", """1, CAST(x'ff00' || '"{}"' AS BLOB)"""),
        ("(id, about COLLATE NOCASE)", "1, upper('{}')"),
        ("(id, about COLLATE RTRIM)", "1, '{}  '"),
        ("(id REFERENCES session ON DELETE CASCADE, about)", "NULL, '{}'"),
        ("(id, about, PRIMARY KEY (about, id)) WITHOUT ROWID", "1, '{}'"),
        ("(id PRIMARY KEY, about) WITHOUT ROWID", "CAST(x'ff' AS TEXT), '{}'"),
    ],
)
def test_an_unknown_table_keeps_a_session_late_in_a_plan_however_it_names_it(world, opencode, table, row):
    *_controls, named = subagents(opencode, 4)
    opencode.database.script(f"CREATE TABLE novelty {table}; INSERT INTO novelty VALUES ({row.format(named.id)})")

    assert "the table novelty" in world.reclaim().session(named.id)["reason"]
    assert opencode.database.sql("SELECT id FROM session WHERE parent_id NOT NULL") == [(named.id,)]


@pytest.mark.parametrize("writer", ["the harness", "a trigger"])
def test_a_name_that_enters_an_unknown_table_during_the_apply_keeps_its_session(world, opencode, monkeypatch, writer):
    *_controls, named = subagents(opencode, 4)
    opencode.database.script("CREATE TABLE novelty (about)")
    insert, remove = f"INSERT INTO novelty VALUES ('{named.id}')", Databases.remove

    def removing(self, target, mounts):
        if named.id in target.rows.names:
            opencode.database.sql(insert)
        return remove(self, target, mounts)

    if writer == "a trigger":
        opencode.database.script(f"""
            CREATE TRIGGER noting AFTER DELETE ON session WHEN old.id = '{named.id}' BEGIN {insert}; END""")
    else:
        monkeypatch.setattr(Databases, "remove", removing)

    assert "the table novelty" in world.reclaim().session(named.id)["reason"]
    assert opencode.database.sql("SELECT id FROM session WHERE parent_id NOT NULL") == [(named.id,)]


def test_the_log_stays_small_while_many_sessions_are_deleted(world, opencode, monkeypatch):
    subagents(opencode, 40)
    remove, sizes = Databases.remove, []

    def removing(self, target, mounts):
        freed = remove(self, target, mounts)
        sizes.append(os.path.getsize(f"{target.path}-wal"))
        return freed

    monkeypatch.setattr(Databases, "remove", removing)

    assert world.reclaim()["summary"]["deleted"] == 40
    assert max(sizes) < MB / 2
