"""The work of an apply grows in step with its plan. Work is counted in lines run and SQLite steps, never in time."""

import itertools
import sqlite3
import sys
from dataclasses import replace
from functools import cached_property
from types import SimpleNamespace

import pytest

from reclaimd.host.processes import ProcessTable
from reclaimd.reclaim import recheck
from reclaimd.reclaim.targets import files
from support.claude import Claude
from support.codex import Codex
from support.opencode import OpenCode
from support.world import World


@pytest.fixture
def clock(monkeypatch):
    """The clock that a snapshot's age and cost are read from. It moves only when a test moves it."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(recheck, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def take_snapshots_in(seconds, clock, monkeypatch):
    """Return a list that collects the time of each snapshot."""
    taken, env = [], World.env.fget

    def read():
        clock.now += seconds
        taken.append(clock.now)
        return ProcessTable(processes=())

    monkeypatch.setattr(World, "env", property(lambda world: replace(env(world), processes=read)))
    return taken


def swept_by_the_harness(world, size):
    claude = Claude(world)
    logs = [claude.debug_log() for _ in range(4 * size)]
    scan = world.scan()
    for log in logs[::2]:
        log.unlink()
    return scan


def a_side_file_per_subagent(world, size):
    claude = Claude(world)
    session = claude.session()
    for _ in range(size):
        agent, _transcript = claude.subagent(session)
        world.write(claude.root / f"todos/{session.id}-agent-{agent}.json", "[]")
    return world.scan()


def a_chain_of_subagents(world, size):
    codex, parent = Codex(world, indexed=False), None
    for _ in range(size):
        parent = codex.thread(parent=parent)
    return world.scan()


def an_unknown_table(world, size, options=""):
    opencode = OpenCode(world)
    main = opencode.session()
    for _ in range(size):
        opencode.session(parent=main)
    opencode.database.script(f"""
        CREATE TABLE usage (id TEXT PRIMARY KEY, session_id TEXT REFERENCES session ON DELETE CASCADE) {options};
        CREATE INDEX usage_session ON usage (session_id);
        CREATE INDEX todo_session ON todo (session_id);
        INSERT INTO usage SELECT part.id || copy.key, session_id FROM part, json_each('{[0] * 10}') AS copy""")
    return world.scan()


def an_unknown_table_without_rowids(world, size):
    return an_unknown_table(world, size, "WITHOUT ROWID")


def work_of_applying(world, scan, monkeypatch):
    """Counts the lines of Python that run, and each ten steps of SQLite."""
    work, connect, tracer = itertools.count(), sqlite3.connect, sys.gettrace()

    def trace(_frame, _event, _argument):
        next(work)
        return trace

    def counting(*args, **kwargs):
        connection = connect(*args, **kwargs)
        connection.set_progress_handler(lambda: None, 10)  # These calls are traced too.
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", counting)
        sys.settrace(trace)
        try:
            assert world.apply(scan)["result"] == "complete"
        finally:
            sys.settrace(tracer)
    return next(work)


@pytest.mark.parametrize(
    "shape",
    [
        swept_by_the_harness,
        a_side_file_per_subagent,
        a_chain_of_subagents,
        an_unknown_table,
        an_unknown_table_without_rowids,
    ],
)
def test_each_further_item_takes_the_same_work(world, clock, monkeypatch, shape):
    take_snapshots_in(0.5, clock, monkeypatch)
    work = []
    for size in (2, 20, 40, 80):  # The first only fills the caches of imports and patterns.
        (base := world.base / f"{size:02}").mkdir()
        each = World(base)
        work.append(work_of_applying(each, shape(each, size), monkeypatch))

    early, late = (work[2] - work[1]) / 20, (work[3] - work[2]) / 40
    assert late < 1.05 * early


@pytest.mark.parametrize("slow", ["the processes", "their mapped files"])
def test_a_slow_snapshot_serves_a_second_of_removals_and_no_more(world, claude, clock, monkeypatch, slow):
    for _ in range(12):
        claude.session(scratchpad=True)
    scan, remove = world.scan("--kind", "scratchpad"), files.remove

    def after(seconds, function):
        def call(*arguments):
            clock.now += seconds
            return function(*arguments)

        return call

    taken = take_snapshots_in(3 if slow == "the processes" else 0.5, clock, monkeypatch)
    if slow == "their mapped files":
        mapped = cached_property(after(3, lambda _table: {}))
        mapped.__set_name__(ProcessTable, "_mapped_within")
        monkeypatch.setattr(ProcessTable, "_mapped_within", mapped)
    monkeypatch.setattr(files, "remove", after(0.3, remove))

    assert world.apply(scan)["result"] == "complete"

    # One finds the other homes, and the rest serve four items each. The check of the whole plan may use up one more.
    assert len(taken) == (4 if slow == "the processes" else 5)
