"""Restoring rows into a database that has changed since they left it."""

import shutil
import sqlite3
from types import SimpleNamespace

import pytest

from reclaimd.host import database as host_database
from reclaimd.reclaim.restoring import row_restore
from reclaimd.reclaim.restoring.row_transaction import Transaction
from reclaimd.units import DAY
from support.archives import archive_all, archives, contents, directory, repack
from support.goose import Goose
from support.opencode import JSON, SCHEMAS, V1, V2, OpenCode

LATER = "2021-01-01 00:00:00"


@pytest.fixture(autouse=True)
def main_sessions_may_go(world):
    world.configure("[keep]\nmain_sessions = []\n")


@pytest.fixture
def archived(world):
    """A session that was in files and in rows."""
    opencode = OpenCode(world, JSON, V1)
    opencode.database.script("CREATE TABLE migration (id TEXT); INSERT INTO migration VALUES ('01_a'), ('02_b')")
    session = opencode.session()
    archive_all(world)
    return SimpleNamespace(id=session.id, record=session.record, database=opencode.database)


def refused(world, databases, *arguments):
    """Return the message, having checked that no file, row or archive changed."""

    def state():
        saved = {path: path.read_bytes() for path in directory(world).iterdir()}
        return contents(world), [each.dump() for each in databases], saved

    before = state()
    run = world.run("restore", *arguments)
    assert (run.code, run.out, "Nothing was changed." in run.err) == (1, "", True)
    assert state() == before
    return run.err


def sessions_of(goose):
    return goose.database.sql("""SELECT id, name, parent_session_id,
        (SELECT group_concat(role, ' ') FROM messages WHERE session_id = sessions.id),
        (SELECT count(*) FROM usage_ledger WHERE session_id = sessions.id) FROM sessions ORDER BY id""")


@pytest.mark.parametrize("at_once", [True, False])
def test_a_goose_session_whose_id_was_given_away_takes_the_days_next_number(world, at_once):
    goose = Goose(world)
    main = goose.session("Main")
    goose.session("First", parent=main), goose.session("Second", parent=main)
    receipt = archive_all(world)
    goose.session("New", id="20200101_1", created_at=LATER), goose.session("Newer", id="20200101_2", created_at=LATER)

    out = "" if at_once else world.run("restore", receipt.item(title="Second")["id"]).out
    out += world.run("restore", "--plan", receipt.plan_id).out

    whole = ("user user assistant", 1)
    assert sessions_of(goose) == [
        ("20200101_1", "New", None, *whole),
        ("20200101_2", "Newer", None, *whole),
        ("20200101_3", "Second", "20200101_4", *whole),
        ("20200101_4", "Main", None, *whole),
        ("20200101_5", "First", "20200101_4", *whole),
    ]
    assert '"Main" is now session 20200101_4, because Goose has given 20200101_1 to another' in out
    assert world.run("restore").out.count("(restored)") == 3
    assert "already" in refused(world, [goose.database], "--plan", receipt.plan_id)


def test_a_goose_session_does_not_inherit_what_another_left_under_its_id(world):
    goose = Goose(world)
    key = goose.session("Main")
    archive_all(world)
    goose.database.insert(("messages", {"id": 1, "session_id": key, "role": "left"}))

    world.run("restore", key)

    assert sessions_of(goose) == [("20200101_2", "Main", None, "user user assistant", 1)]


@pytest.mark.parametrize("ran_in", ["", "/cart"])
def test_a_session_follows_its_project_to_a_new_id(world, ran_in):
    opencode = OpenCode(world)
    session, database, shop = opencode.session(), opencode.database, world.home / "src/shop"
    database.sql("UPDATE session SET directory = directory || ?", ran_in)
    archive_all(world)
    # The project names another clone, so only its list of directories leads to it.
    database.script(f"""
        DELETE FROM project;
        INSERT INTO project (id, worktree, vcs) VALUES ('new', '/clone', 'git'), ('home', '{world.home}', 'git');
        CREATE TABLE project_directory (project_id, directory);
        INSERT INTO project_directory VALUES ('new', '{shop}'), ('home', '{world.home}')""")

    world.run("restore", session.id)

    assert database.sql("SELECT project_id, (SELECT count(*) FROM project) FROM session") == [("new", 2)]


def test_a_database_that_was_made_anew_gets_the_project_too(world):
    opencode = OpenCode(world)
    session, before = opencode.session(), sorted(opencode.database.dump())
    archive_all(world)
    opencode.database.path.unlink()

    run = world.run("restore", session.id)
    assert "opencode.db is gone" in run.err
    assert (run.code, opencode.database.path.exists()) == (1, False)

    database = OpenCode(world).database
    assert world.run("restore", session.id).code == 0
    assert sorted(database.dump()) == before


def test_columns_are_matched_by_name_and_new_ones_take_their_default(world, archived):
    archived.database.script("""
        DROP TABLE session_share; DROP TABLE todo;
        CREATE TABLE todo (time_updated, priority NOT NULL DEFAULT 'low', content, time_created, session_id)""")

    assert world.run("restore", archived.id).code == 0

    assert archived.database.sql("SELECT * FROM todo") == [(1, "low", "Run the tests", 1, archived.id)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            "ALTER TABLE todo DROP COLUMN content",
            "no column todo.content, which it had when the rows were archived at schema 02_b",
        ),
        ("DROP TABLE todo", "has no table todo"),
        ("ALTER TABLE event ADD COLUMN kind TEXT NOT NULL", "table event: NOT NULL constraint failed: event.kind"),
        ("ALTER TABLE todo ADD COLUMN list DEFAULT 'none' REFERENCES project", "FOREIGN KEY constraint failed"),
        ("INSERT INTO event_sequence VALUES ('{id}', 99)", "UNIQUE constraint failed: event_sequence.aggregate_id"),
    ],
)
def test_rows_that_no_longer_fit_are_refused_with_their_files(world, archived, change, cause):
    archived.database.script(change.format(id=archived.id))

    assert cause in refused(world, [archived.database], archived.id)


@pytest.mark.parametrize(("formats", "warned"), [([V1], True), ([V1, V2], False)])
def test_a_session_that_missed_the_upgrade_is_restored_with_a_warning(world, formats, warned):
    opencode = OpenCode(world, *formats)
    session = opencode.session()
    archive_all(world)
    upgrade = "" if V2 in formats else SCHEMAS[V2]
    opencode.database.script(f"{upgrade} CREATE TABLE kv (key TEXT); INSERT INTO kv VALUES ('migration.v1-v2')")

    run = world.run("restore", session.id)

    assert (run.code, "Only 1.x lists it" in run.out) == (0, warned)


def test_a_session_that_is_back_and_has_grkeeps_its_rows_and_gets_its_missing_files(world, archived):
    world.run("restore", archived.id)
    archived.database.sql("UPDATE session SET title = 'Resumed'")
    assert "opencode.db already" in refused(world, [archived.database], archived.id)
    archived.record.unlink()

    assert "its rows were left as they are" in world.run("restore", archived.id).out
    assert (archived.record.exists(), archived.database.sql("SELECT title FROM session")) == (True, [("Resumed",)])


def test_a_locked_database_is_refused(world, archived, monkeypatch):
    monkeypatch.setattr(host_database, "BUSY_SECONDS", 0)
    writer = archived.database.hold("BEGIN IMMEDIATE")

    assert "database is locked" in refused(world, [archived.database], archived.id)

    world.end(writer)
    assert world.run("restore", archived.id).code == 0


def test_only_a_small_restore_runs_beside_the_harness(world, archived, monkeypatch):
    archived.database.hold()
    with monkeypatch.context() as patch:
        patch.setattr(row_restore, "_MOST_BYTES_BESIDE_HARNESS", 100)
        assert "could make its prompts fail" in refused(world, [archived.database], archived.id)

    assert world.run("restore", archived.id).code == 0


def test_a_disk_without_room_for_the_rows_is_refused(world, archived, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _path: SimpleNamespace(free=100))

    assert "free on its disk, and there is 100 B" in refused(world, [archived.database], archived.id)


def test_a_link_in_place_of_the_database_is_not_followed(world, archived):
    archived.database.path.symlink_to(archived.database.path.rename(world.home / "elsewhere.db"))

    assert "not a regular file" in refused(world, [archived.database], archived.id)


@pytest.mark.parametrize("line", [b"[1]\n", b"not JSON\n"])
def test_a_damaged_row_takes_back_those_before_it(world, archived, line):
    repack(archives(world)[0], lambda members: [*members[:-1], (members[-1][0], members[-1][1] + line)])

    assert "it is damaged: reclaimd-rows/" in refused(world, [archived.database], archived.id)


@pytest.mark.parametrize("written_meanwhile", [False, True])
def test_a_commit_is_taken_back_when_the_next_fails_unless_the_harness_has_written(
    world, monkeypatch, written_meanwhile
):
    stores = [OpenCode(world, JSON, V1), OpenCode(world, V1, database="opencode-dev.db")]
    session = stores[0].session()
    stores[1].database.path.write_bytes(stores[0].database.path.read_bytes())
    databases, commit, committed = [store.database for store in stores], Transaction.commit, []
    archive_all(world)

    def commit_only_once(transaction):
        if committed:
            raise sqlite3.OperationalError("database or disk is full")
        commit(transaction)
        committed.append(transaction.connection.execute("PRAGMA database_list").fetchone()[2])
        if written_meanwhile:
            next(each for each in databases if [str(each.path)] == committed).sql("UPDATE session SET title = 'New'")

    with monkeypatch.context() as patch:
        patch.setattr(Transaction, "commit", commit_only_once)
        if written_meanwhile:
            assert "was restored, and could not be removed again" in world.run("restore", session.id).err
            assert session.record.exists()
        else:
            assert "disk is full" in refused(world, databases, session.id)

    assert world.run("restore", session.id).code == 0
    titles = {title for each in databases for (title,) in each.sql("SELECT title FROM session")}
    assert titles == {"Fix the total", "New" if written_meanwhile else "Fix the total"}
    assert [each.sql("SELECT count(*) FROM part") for each in databases] == [[(2,)], [(2,)]]


@pytest.mark.parametrize("own_is_gone", [False, True])
@pytest.mark.parametrize(
    ("own", "vcs", "other_vcs"), [("global", None, None), ("global", None, "git"), ("a", "git", None)]
)
def test_a_session_returns_to_its_own_project_though_another_has_its_directory(world, own, vcs, other_vcs, own_is_gone):
    opencode = OpenCode(world)
    session, database = opencode.session(), opencode.database
    database.sql("UPDATE project SET id = ?, vcs = ?, worktree = iif(?2 IS NULL, '/', worktree)", own, vcs)
    database.sql("UPDATE session SET project_id = ?", own)
    archive_all(world)
    database.sql("DELETE FROM project WHERE ?", own_is_gone)
    database.sql(
        "INSERT INTO project (id, worktree, vcs) VALUES ('other', ?, ?)", str(world.home / "src/shop"), other_vcs
    )

    assert world.run("restore", session.id).code == 0

    assert database.sql("SELECT project.id FROM session JOIN project ON project.id = project_id") == [(own,)]


@pytest.mark.parametrize("how", ["opencode", "goose", "goose under a new id"])
def test_a_restored_session_counts_as_active_until_it_is_old_again(world, how):
    store = OpenCode(world) if how == "opencode" else Goose(world)
    store.session("Restored")
    plan = archive_all(world).plan_id
    if how == "goose under a new id":
        store.session("Control", id="20200101_1", created_at=LATER)
    elif how == "goose":
        store.session("Control", id="20200101_7")
    else:
        store.session("Control")
    world.scan()

    assert world.run("restore", "--plan", plan).code == 0

    def verdicts():
        return {item["title"]: item["classification"] for item in world.scan().where(kind="transcript")}

    assert verdicts() == {"Restored": "skipped_recent", "Control": "candidate"}
    world.now += 90 * DAY
    assert verdicts() == {"Restored": "candidate", "Control": "candidate"}


def test_a_plan_from_before_the_restore_does_not_delete_the_session_again(world):
    goose = Goose(world)
    key, _control = goose.session("Restored"), goose.session("Control")
    older = world.scan()
    plan = world.scan("--kind", "transcript")
    world.write(
        world.inbox / "plan.toml",
        world.ballot(plan, without=[plan.item(title="Control")]).replace("archive = false", "archive = true"),
    )
    world.work_inbox()
    assert world.run("restore", key).code == 0

    receipt = world.apply(older)

    assert receipt.item(title="Restored")["classification"] == "skipped_recent"
    assert goose.database.sql("SELECT name FROM sessions") == [("Restored",)]


def test_a_restore_succeeds_though_the_archives_vanish_once_its_rows_are_back(world, archived, monkeypatch):
    finish, folder = row_restore.RowRestorer.finish, directory(world)

    def finish_and_unplug(restorer):
        finish(restorer)
        folder.rename(world.base / "away")
        folder.symlink_to(world.base / "unmounted")

    monkeypatch.setattr(row_restore.RowRestorer, "finish", finish_and_unplug)

    run = world.run("restore", archived.id)

    assert (run.code, "Nothing was changed" in run.err) == (0, False)
    assert archived.database.sql("SELECT id FROM session") == [(archived.id,)]
