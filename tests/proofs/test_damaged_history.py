"""A damaged history is set aside and the command goes on. One from a newer release is left alone."""

import random
import sqlite3
from contextlib import closing

import pytest

from reclaimd.reclaim import apply
from reclaimd.state.history import opening
from support.archives import archive_all, contents
from support.service import Service
from support.world import wait_for

PAGE_BYTES = 4096


@pytest.fixture
def history(world):
    return world.state / "history.db"


def set_aside(world):
    return [path.read_bytes() for path in world.state.glob("history.db.damaged-*")]


def execute(history, script):
    with closing(sqlite3.connect(history)) as database:
        database.executescript(script)


def overwrite_table(history, table):
    with closing(sqlite3.connect(history)) as database:
        (page,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (table,)).fetchone()
    with history.open("r+b") as file:
        file.seek((page - 1) * PAGE_BYTES)
        file.write(b"\xff" * PAGE_BYTES)


DAMAGE = {
    "not a database": lambda history: history.write_bytes(b"something else\n" * 1000),
    "cut short": lambda history: history.write_bytes(history.read_bytes()[: 3 * PAGE_BYTES + 100]),
    "a page that is read first": lambda history: overwrite_table(history, "plans"),
    "a page that is read last": lambda history: overwrite_table(history, "totals"),
    "a packed value": lambda history: execute(history, "UPDATE marks SET value = x'789c0000'"),
    "a table gone": lambda history: execute(history, "DROP TABLE scans"),
}


@pytest.mark.parametrize("harm", DAMAGE.values(), ids=DAMAGE)
def test_a_scan_sets_it_aside_and_goes_on_and_pins_and_archives_outlive_it(world, claude, history, harm):
    archived, pinned = claude.session(), claude.session()
    before = contents(world)
    assert world.run("keep", pinned.id).code == 0
    receipt = archive_all(world)
    harm(history)
    damaged = history.read_bytes()

    run = world.run("scan", "--format", "json")

    assert run.code == 0
    assert run.err.count("the history was damaged") == 1
    assert set_aside(world) == [damaged]
    assert run.json.session(pinned.id)["classification"] == "skipped_protected"
    assert world.run("show", receipt.plan_id, "--format", "json").json == receipt
    assert world.run("restore", archived.id).code == 0
    assert contents(world) == before
    assert world.run("scan").err == ""
    assert "A damaged history was set aside" in world.run("status").out


@pytest.mark.parametrize("command", ["status", "history", "digest", "run --once", "keep --list", "restore"])
def test_other_commands_go_on_as_on_a_first_run(world, history, command):
    world.variables |= {"RECLAIMD_NOTIFY__DESKTOP": "false", "RECLAIMD_ALERTS__MIN_FREE": "0B"}
    first = world.run(*command.split())
    world.write(history, "something else\n" * 1000)

    run = world.run(*command.split())

    assert run.code == first.code, run.err


def test_a_damaged_manifest_deletes_nothing(world, claude, history):
    claude.session()
    scan, before = world.scan(), world.snapshot()
    execute(history, "UPDATE plans SET manifest = substr(manifest, 1, 40) || x'00' || substr(manifest, 42)")
    world.write(world.inbox / "plan.toml", world.ballot(scan))

    world.work_inbox()

    assert "the plan was lost when the history was damaged. Nothing was deleted." in world.reasons()[0]
    assert world.snapshot() == before
    assert world.run("approve", world.scan().plan_id, "--yes").code == 0


@pytest.mark.parametrize("found_by_another", [False, True])
def test_damage_after_the_removals_still_ends_in_the_receipt(world, claude, history, monkeypatch, found_by_another):
    session, build = claude.session(), apply.build_receipt
    scan = world.scan()

    def harm_and_build(*args):
        DAMAGE["not a database"](history)
        if found_by_another:
            world.run("history")
        return build(*args)

    monkeypatch.setattr(apply, "build_receipt", harm_and_build)

    run = world.run("approve", scan.plan_id, "--yes", "--format", "json")

    assert run.code == 0, run.err
    assert run.json.session(session.id)["outcome"] == "deleted"
    assert len(set_aside(world)) == 1


def test_the_running_service_goes_on(world, claude, history):
    world.variables |= {"RECLAIMD_NOTIFY__DESKTOP": "false", "RECLAIMD_ALERTS__MIN_FREE": "0B"}
    session, service = claude.session(), Service(world)
    service.start().wait_for("scanned")
    with closing(sqlite3.connect(history, timeout=60)) as database:
        database.execute("BEGIN EXCLUSIVE")  # A write of the service's that is under way would mend it.
        DAMAGE["not a database"](history)
    wait_for(lambda: set_aside(world))

    assert world.run("approve", world.scan().plan_id, "--yes").code == 0

    assert not session.transcript.exists()
    assert len(set_aside(world)) == 1
    assert service.stop() == 0


def test_whoever_finds_the_damage_second_leaves_the_new_history_alone(world, history):
    world.write(history, "something else\n" * 1000)
    damaged = opening.identity(str(history))
    world.scan()

    opening.set_aside(str(history), damaged)

    assert len(set_aside(world)) == 1
    assert history.exists()


def test_a_bug_or_a_busy_lock_does_not_cost_the_history(world, history):
    world.scan()
    with pytest.raises(sqlite3.OperationalError, match="no such table"), world.context.state.history() as database:
        database.execute("SELECT * FROM misspelt")
    with closing(sqlite3.connect(history)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(sqlite3.OperationalError, match="locked"), world.context.state.history() as database:
            database.executescript("PRAGMA busy_timeout = 0; BEGIN IMMEDIATE")

    assert not set_aside(world)


@pytest.mark.parametrize("seed", range(20))
def test_any_overwritten_stretch_leaves_a_scan_working(world, claude, history, seed):
    claude.session()
    world.scan()
    chance, content = random.Random(seed), bytearray(history.read_bytes())
    used = [offset for offset in range(100, len(content)) if content[offset]]
    for start in chance.sample(used, 3):
        length = len(content[start : start + chance.choice([1, 16, 512])])
        content[start : start + length] = chance.randbytes(length)
    history.write_bytes(content)

    assert world.reclaim()["result"] == "complete"
    assert world.run("history").code == 0


@pytest.mark.parametrize("command", ["scan", "show", "approve 20200101-3f9a --yes", "status", "run --once"])
def test_one_from_a_newer_release_is_refused_untouched(world, claude, history, command):
    claude.session()
    world.scan()
    execute(
        history,
        """PRAGMA user_version = 99; PRAGMA writable_schema = ON;
        UPDATE sqlite_master SET sql = sql || ' SYNTAX TO COME' WHERE name = 'scans'""",
    )
    before = history.read_bytes(), history.stat().st_mtime_ns, world.snapshot()

    run = world.run(*command.split())

    assert run.code == 1
    assert "written by a newer reclaimd" in run.err
    assert (history.read_bytes(), history.stat().st_mtime_ns, world.snapshot()) == before
    assert not set_aside(world)
