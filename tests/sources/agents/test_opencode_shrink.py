"""Removing the event copies of OpenCode 1.x."""

import sqlite3

import pytest

from reclaimd.reclaim.targets.rows import Databases
from support.opencode import V1, V2, OpenCode
from support.shrinks import add_events, events_of, log_events

SHRINK = ("--kind", "shrink")


@pytest.fixture
def opencode(world):
    opencode = OpenCode(world, V1)
    log_events(opencode)
    return opencode


def all_but_events(opencode):
    return [line for line in opencode.database.dump() if not line.startswith('INSERT INTO "event" ')]


def test_only_the_events_of_idle_sessions_go_and_the_file_shrinks(world, opencode):
    main, recent = opencode.session(), opencode.session(days=3)
    child = opencode.session(parent=main)
    add_events(opencode, main, 100, 10_000)
    rows, blocks = all_but_events(opencode), opencode.database.path.stat().st_blocks
    scan = world.scan(*SHRINK)

    receipt = world.apply(scan)

    assert scan.item(session=main.id)["bytes"] == pytest.approx(1_000_000, abs=200)
    assert [events_of(opencode, each) for each in (main, child, recent)] == [[], [], [0, 1]]
    assert all_but_events(opencode) == rows
    freed = (blocks - opencode.database.path.stat().st_blocks) * 512
    assert (receipt["result"], receipt["summary"]["freed_bytes"]) == ("complete", freed)
    assert freed > 1_000_000
    assert [item["session"] for item in world.scan(*SHRINK)["items"]] == [recent.id]


def test_the_plan_and_its_preview_say_what_is_lost(world, opencode):
    opencode.session()
    scan = world.scan()

    for text in (world.ballot(scan), world.run("show", scan.plan_id).out):
        assert "can no longer warp to a remote workspace; the size is an estimate" in " ".join(text.split())


def test_events_of_other_types_stay(world, opencode):
    session, led_by_another = opencode.session(), opencode.session()
    add_events(opencode, session, 2, 50_000, "session.next.prompted.1")
    add_events(opencode, session, 1, 100)
    opencode.database.sql("UPDATE event SET type = 'new' WHERE aggregate_id = ? AND seq = 0", led_by_another.id)

    item = world.reclaim(*SHRINK).item()

    assert (item["rows"][0]["count"], item["bytes"] < 1000) == (3, True)
    assert (events_of(opencode, session), events_of(opencode, led_by_another)) == ([2, 3], [0, 1])


SYNC = {
    "a workspace": "INSERT INTO workspace VALUES ('remote')",
    "sent": "UPDATE session SET workspace_id = 'remote'",
    "received": "UPDATE event_sequence SET owner_id = 'remote'",
    "a table that needs them": "CREATE TABLE marks (event_id TEXT REFERENCES event ON DELETE CASCADE)",
}


@pytest.mark.parametrize("sign", SYNC)
def test_events_that_something_reads_stay(world, opencode, sign):
    session = opencode.session()
    scan = world.scan(*SHRINK)
    opencode.database.sql(SYNC[sign])

    assert world.apply(scan).item()["outcome"] == "skipped"
    assert events_of(opencode, session) == [0, 1]
    assert world.scan(*SHRINK)["plan"] is None


def test_a_session_that_2x_has_taken_over_is_left_alone(world):
    opencode = OpenCode(world, V1, V2)
    log_events(opencode)
    opencode.session()
    only_v1 = opencode.session(formats=[V1])

    assert world.scan(*SHRINK).item()["session"] == only_v1.id


def test_a_session_in_use_stays_and_the_others_shrink_without_compaction(world, opencode):
    used, idle = opencode.session(), opencode.session(project="src/blog")
    add_events(opencode, idle, 10, 10_000)
    scan = world.scan(*SHRINK)
    world.spawn("opencode", directory=world.home / "src/shop", hold=[opencode.database.path])

    receipt = world.apply(scan)

    assert (events_of(opencode, used), events_of(opencode, idle)) == ([0, 1], [])
    assert receipt["summary"]["freed_bytes"] == 0 < receipt["summary"]["free_in_databases_bytes"]


def between_transactions(monkeypatch, action):
    """Make each transaction take about 100 kB, and run `action` before each."""
    writing = Databases.writing
    monkeypatch.setattr("reclaimd.reclaim.targets.rows._BATCH_BYTES", 100_000)
    monkeypatch.setattr(Databases, "writing", lambda *arguments: (action(), writing(*arguments))[1])


def test_events_go_in_short_transactions_from_the_first_with_a_small_log(world, opencode, monkeypatch):
    session, seen, log = opencode.session(), [], opencode.database.path.with_suffix(".db-wal")
    add_events(opencode, session, 598, 5000)
    between_transactions(monkeypatch, lambda: seen.append((events_of(opencode, session), log.stat().st_size)))

    assert world.reclaim(*SHRINK)["result"] == "complete"

    assert len(seen) > 10
    assert all(left == list(range(600 - len(left), 600)) for left, _size in seen)
    assert max(size for _left, size in seen) < 600_000


@pytest.mark.parametrize("event", ["a new turn", "a locked database"])
def test_it_stops_halfway_and_says_that_the_conversation_is_whole(world, opencode, monkeypatch, event):
    session = opencode.session()
    add_events(opencode, session, 98, 5000)

    def interfere():
        if len(events_of(opencode, session)) < 100:
            if event == "a locked database":
                raise sqlite3.OperationalError("database is locked")
            add_events(opencode, session, 1, 100)

    between_transactions(monkeypatch, interfere)

    item = world.reclaim(*SHRINK).item()

    assert (item["outcome"], events_of(opencode, session)[0]) == ("partial", 32)
    assert item["remedy"].startswith("The conversation is whole.")
    assert "left as they were" not in item["remedy"]
