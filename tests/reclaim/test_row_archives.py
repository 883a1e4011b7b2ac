"""Archiving sessions that are rows, and getting them back as they were."""

import sqlite3
from contextlib import closing

import pytest

from reclaimd.archives.rows import load_rows, read_rows
from reclaimd.reclaim.archiving import archiver as archiving
from reclaimd.units import DAY
from support.archives import archive_all, archives, contents
from support.goose import Goose
from support.opencode import FORMATS, JSON, V1, V2, OpenCode


@pytest.fixture(autouse=True)
def main_sessions_may_go(world):
    world.configure("[keep]\nmain_sessions = []\n")


@pytest.mark.parametrize("formats", [[V1], [V2], FORMATS], ids="+".join)
def test_a_family_comes_back_with_every_row_and_file(world, formats):
    opencode = OpenCode(world, *formats)
    main, other = opencode.session(naming=[opencode.output()]), opencode.session("Another", project="src/blog")
    opencode.session("A subagent", parent=main)
    rows, files = sorted(opencode.database.dump()), contents(world)
    archive_all(world)
    assert opencode.traces_of(main) == opencode.traces_of(other) == []

    assert "Restored 2 items" in world.run("restore", main.id).out
    assert opencode.traces_of(other) == []
    assert world.run("restore", other.id).code == 0

    assert (sorted(opencode.database.dump()), contents(world)) == (rows, files)
    listed = world.run("restore", "--format", "json").json["archives"]
    assert [(each["restored"], each["rows"]) for each in listed] == [
        (True, [{"path": str(opencode.database.path)}])
    ] * 3


def test_every_value_keeps_its_type_and_its_bytes(world):
    opencode = OpenCode(world)
    session, database = opencode.session(), opencode.database
    database.script('ALTER TABLE todo ADD COLUMN "odd ""name""" DEFAULT \'default\'')
    texts = ["CAST(x'ff00c3eda0bd0a' AS TEXT)", "'é\u2028\r\n\\udc80😀'", """'{"base64":""}'""", "''", "'12'"]
    for value in (*texts, "x'00ff'", "x''", "NULL", "0.1", "1.0", "9e999", "-9223372036854775808"):
        database.sql(f"INSERT INTO todo VALUES (?, 'Odd', 1, 1, {value})", session.id)
    query = 'SELECT typeof("odd ""name"""), hex("odd ""name""") FROM todo ORDER BY rowid'
    before = database.sql(query)
    archive_all(world)
    assert database.sql(query) == []

    world.run("restore", session.id)

    assert database.sql(query) == before


def test_a_large_table_is_cut_into_entries_that_load_as_one(world):
    goose = Goose(world)
    key = goose.session()
    texts = [f"{number}{'x' * 300_000}" for number in range(10)]
    goose.database.insert(*(("messages", {"session_id": key, "content_json": text}) for text in texts))
    archive_all(world)
    (archive,) = map(str, archives(world))

    sizes = [batch.size_bytes for batch in read_rows(archive) if batch.header.table == "messages"]
    with closing(sqlite3.connect(":memory:")) as scratch:
        load_rows(archive, scratch, {"messages"})
        loaded = [text for (text,) in scratch.execute("SELECT content_json FROM messages ORDER BY id")]
        tables = scratch.execute("SELECT name FROM sqlite_master").fetchall()

    assert max(sizes) < 1_500_000 < sum(sizes)
    assert (loaded[3:], tables) == (texts, [("messages",)])


def test_blobs_instructions_and_jobs_go_back_only_where_they_are_absent(world):
    opencode = OpenCode(world, V2)
    session, staying, database = opencode.session(), opencode.session("In use", days=0), opencode.database
    database.script(f"""
        CREATE TABLE instruction_blob (hash TEXT PRIMARY KEY, value TEXT);
        CREATE TABLE instruction_state (session_id TEXT REFERENCES session_v2, initial_values, current_values);
        INSERT INTO instruction_blob VALUES ('a1', 'First'), ('b2', 'Second'), ('c3', 'Of another session');
        INSERT INTO instruction_state VALUES ('{session.id}', '{{"date":"a1"}}', '{{"date":"b2"}}');
        INSERT INTO blob VALUES ('own', x'00ff'), ('both', x'01');
        INSERT INTO blob_ref VALUES ('{session.id}', 'own'), ('{session.id}', 'both'), ('{staying.id}', 'both');
        INSERT INTO job VALUES ('job', '{session.id}', 'ses_gone', 'completed', NULL);""")
    before = sorted(database.dump())
    archive_all(world)
    assert database.sql("SELECT hash FROM blob UNION ALL SELECT id FROM job") == [("both",)]
    database.sql("DELETE FROM instruction_blob WHERE hash != 'c3'")

    assert world.run("restore", session.id).code == 0

    assert sorted(database.dump()) == before
    saved = [value for batch in read_rows(str(archives(world)[0])) for row in batch.rows for value in row.values()]
    assert not {"secret", "c3", staying.id} & set(saved)


@pytest.mark.parametrize("together", [False, True])
def test_output_that_a_fork_names_too_comes_back_with_either(world, together):
    opencode = OpenCode(world)
    output = opencode.output()
    source, _fork = opencode.session(naming=[output]), opencode.session("A fork", naming=[output])
    plan = archive_all(world).plan_id
    assert not output.exists()

    run = world.run("restore", *(["--plan", plan] if together else [source.id]))

    assert (run.code, output.read_text()) == (0, "content\n")
    assert "Warning" not in run.out


@pytest.mark.parametrize("parent", ["message", "message (id)"])
def test_a_session_stays_if_an_unknown_table_would_lose_rows_with_it(world, parent):
    opencode = OpenCode(world)
    noted, control = opencode.session(), opencode.session("Without notes")
    opencode.database.script(f"""
        CREATE TABLE note (about TEXT REFERENCES {parent} ON DELETE CASCADE);
        INSERT INTO note SELECT id FROM message WHERE session_id = '{noted.id}'""")
    before = opencode.traces_of(noted)

    receipt = archive_all(world)

    assert "not archived, so not deleted: the table note" in receipt.session(noted.id)["reason"]
    assert (opencode.traces_of(noted), opencode.traces_of(control)) == (before, [])
    assert list(map(str, archives(world))) == [receipt.session(control.id)["archive"]]


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_session_written_to_around_its_packing_stays_and_leaves_no_archive(world, monkeypatch, when):
    opencode = OpenCode(world, JSON, V1)
    session, pack = opencode.session(), archiving.pack

    def pack_beside_a_writer(*arguments):
        steps = [lambda: opencode.database.sql("UPDATE part SET time_updated = 2"), lambda: pack(*arguments)]
        for step in steps if when == "before" else reversed(steps):
            step()

    monkeypatch.setattr(archiving, "pack", pack_beside_a_writer)

    assert archive_all(world).session(session.id)["outcome"] == "skipped"
    assert (archives(world), session.record.exists()) == ([], True)
    assert opencode.database.sql("SELECT count(*) FROM part") == [(2,)]


def test_an_archive_counts_as_the_only_copy_once_its_rows_have_gone_again(world):
    key = Goose(world).session()
    archive_all(world)
    world.run("restore", key)
    world.now += 90 * DAY
    world.reclaim()

    assert "(restored)" not in world.run("restore").out
    assert world.scan("--kind", "archive").item(kind="archive")["note"] == "it may be the only copy"
    assert world.run("restore", key).code == 0
