"""A history of either release is migrated once, and still works while it cannot be."""

import sqlite3
from contextlib import closing

import pytest

from reclaimd.state.history.migrations import STEPS
from reclaimd.state.history.store import read_mark
from support.stored import FORMATS, copy_history
from support.system import mode

NOW = {"1": 1_800_172_900, "2": 1_900_000_600}


@pytest.fixture(params=NOW)
def release(request, world):
    world.now = NOW[request.param]
    copy_history(world, FORMATS / request.param / "history.db")
    world.context.state.prepare()
    return request.param


def stored(world):
    with closing(sqlite3.connect(world.state / "history.db")) as history:
        return history.execute("PRAGMA user_version").fetchone()[0], dict(history.execute("SELECT * FROM marks"))


def test_the_old_marks_are_converted_once(world, release):
    assert world.run("history").code == 0
    version, marks = migrated = stored(world)

    assert version == len(STEPS)
    assert not marks.keys() & {"inventory", "readings"}
    with world.context.state.history() as history:
        assert "outbox" not in read_mark(history, "service")
        assert read_mark(history, "service")["scanned"] is not None
    assert stored(world) == migrated


def test_what_the_old_inventory_had_is_missed_by_the_next_scan(world, release):
    world.write(".claude/history.jsonl")
    world.write(".claude/projects/-tmp-example-home-src-shop/memory/MEMORY.md")

    def lost():
        harnesses = world.run("history", "--json", "--since", "52w").json["harnesses"]
        return sum(each["disappeared_conversations"] for each in harnesses if each["harness"] == "claude")

    before = lost()
    world.scan(), world.scan()

    assert lost() == before + 1


@pytest.mark.parametrize("locked", ["history.db", "."], ids=["file", "directory"])
def test_a_history_that_cannot_be_written_is_read_and_migrated_later(world, release, locked):
    before = stored(world)

    with mode(world.state / locked, 0o500):
        run = world.run("history")

    assert (run.code, stored(world)) == (0, before)
    assert world.run("history").out == run.out
    assert stored(world)[0] == len(STEPS)


def test_a_history_with_a_damaged_mark_is_set_aside(world, release):
    with closing(sqlite3.connect(world.state / "history.db")) as history:
        history.executescript("UPDATE marks SET value = x'00' WHERE name = 'inventory'")

    assert world.run("scan").code == 0
    assert list(world.state.glob("*.damaged-*"))


def test_the_tables_are_those_of_the_releases(world, release):
    """Otherwise any error in a released history would be taken for damage."""
    with pytest.raises(sqlite3.OperationalError), world.context.state.history() as history:
        history.execute("SELECT * FROM misspelt")

    assert not list(world.state.glob("*.damaged-*"))
