"""A lock that stays held is waited for once, however many sessions are behind it."""

import sqlite3
from types import SimpleNamespace

import pytest

from reclaimd.host import database as host
from reclaimd.reclaim import locks
from reclaimd.reclaim.recheck import Recheck
from support.databases import Database
from support.opencode import JSON, V1, V2, OpenCode

NO_READING = "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE"
NO_WRITING = "BEGIN IMMEDIATE"


@pytest.fixture
def waits(monkeypatch):
    """The statements that waited for a lock until their time ran out."""
    waits, connect = [], sqlite3.connect

    class Connection(sqlite3.Connection):
        def execute(self, sql, *args):
            try:
                return super().execute(sql, *args)
            except sqlite3.OperationalError as error:
                if "locked" in str(error) and super().execute("PRAGMA busy_timeout").fetchone()[0]:
                    waits.append(sql)
                raise

    monkeypatch.setattr(host, "BUSY_SECONDS", 0.01)
    monkeypatch.setattr(sqlite3, "connect", lambda *args, **kwargs: connect(*args, factory=Connection, **kwargs))
    return waits


def before_items(monkeypatch, actions):
    """Runs each action just before the item of that number is checked."""
    verdict, seen = Recheck.verdict, []

    def hooked(self, item):
        if item.id not in seen:
            seen.append(item.id)
            actions.get(len(seen), lambda: None)()
        self.refresh()
        return verdict(self, item)

    monkeypatch.setattr(Recheck, "verdict", hooked)


def test_a_scan_waits_once(world, codex, waits):
    threads = [codex.thread() for _ in range(3)]
    Database(world, codex.root / "state_5.sqlite", "").hold(NO_READING)

    scan = world.scan()

    assert all("database is locked" in scan.session(each.id)["reason"] for each in threads)
    assert len(waits) == 1


def test_the_check_for_busy_sessions_waits_once(world, waits, monkeypatch):
    opencode = OpenCode(world, V2)
    main = opencode.session()
    for _ in range(4):
        opencode.session(parent=main)
    scan = world.scan()
    before_items(monkeypatch, {1: lambda: opencode.database.hold(NO_READING)})

    receipt = world.apply(scan)

    assert [(item["outcome"], "locked" in item["reason"]) for item in receipt["items"]] == [("skipped", True)] * 4
    assert len(waits) == 1


def test_removal_waits_once_then_leaves_sessions_whole_until_the_lock_is_free(world, waits, monkeypatch):
    opencode = OpenCode(world, JSON, V1)
    main = opencode.session()
    children = [opencode.session(parent=main) for _ in range(5)]
    scan, holder = world.scan(), opencode.database.hold(NO_WRITING, name="opencode")
    before_items(monkeypatch, {5: lambda: world.end(holder)})

    receipt = world.apply(scan)

    assert sorted(item["outcome"] for item in receipt["items"]) == ["deleted", *["failed"] * 4]
    assert sum(all(path.exists() for path in each.paths) for each in children) == 4
    assert len(waits) == 1


def test_codexs_coordination_lock_is_waited_for_once(world, codex, monkeypatch):
    threads, sleeps = [codex.thread() for _ in range(4)], []
    scan = world.scan()
    holder = world.spawn("holder", lock=[codex.root / "thread-writer-locks/.coordination.lock"])
    # Each sleep lasts a minute, so a wait is one sleep.
    monkeypatch.setattr(locks, "time", SimpleNamespace(monotonic=lambda: 60 * len(sleeps), sleep=sleeps.append))
    before_items(monkeypatch, {4: lambda: world.end(holder)})

    world.apply(scan)

    assert sorted(each.rollout.exists() for each in threads) == [False, True, True, True]
    assert len(sleeps) == 1
