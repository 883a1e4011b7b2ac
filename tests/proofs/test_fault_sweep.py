"""Fails each operation of an apply in turn, and kills the process at each, and checks what is left."""

import itertools
import os
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from reclaimd.history import plans
from reclaimd.reclaim import files
from support.claude import Claude
from support.codex import Codex
from support.faults import FAULTS, NOT_REACHED, run_until_killed, run_with_fault
from support.world import World


class Case:
    """A store that is old by the real clock, so that what a removal does to directories' mtimes shows."""

    def __init__(self, base):
        shutil.rmtree(base, ignore_errors=True)
        base.mkdir()
        self.world = world = World(base)
        claude, self.codex = Claude(world), Codex(world)
        session = claude.session(scratchpad=True)
        claude.subagent(session)
        world.write(session.scratchpad / "scratchpad/draft.txt")
        claude.session(records=[{"type": "custom-title", "customTitle": "Kept"}])
        self.thread, self.pinned = self.codex.thread(), self.codex.thread(pinned=True)
        world.now = time.time()
        for path in base.rglob("*"):
            world.set_age(path, days=90)
        self.scan = world.scan("--harness", "claude", "--harness", "codex")
        self.approved = self.scan.where(classification="candidate")
        assert len(self.approved) == 4
        self.before = self.files()

    def files(self):
        # A kill leaves the empty lock file that was made to keep Codex out, as a crash of Codex's own does.
        passed_over = (".sqlite", ".sqlite-wal", self.thread.lock.name)
        return {path: entry for path, entry in self.world.snapshot().items() if not path.endswith(passed_over)}

    def rows(self, thread):
        tables = (("state_5", "threads", "id"), ("thread_history_1", "thread_items", "thread_id"))
        return {
            str(self.codex.root / f"{name}.sqlite")
            for name, table, column in tables
            if self.codex.sql(name, f"SELECT 1 FROM {table} WHERE {column} = ?", thread.id)
        }

    def check_nothing_unapproved_changed(self):
        trees = tuple(path for item in self.approved for path in item["paths"])
        folders = {each["path"] for item in self.approved for each in item["directories"]}
        now = self.files()
        assert now.items() <= self.before.items()
        assert [path for path in self.before.keys() - now.keys() - folders if not path.startswith(trees)] == []
        assert len(self.rows(self.pinned)) == 2

    def check_receipt_matches_the_disk(self):
        if not (self.world.state / f"receipts/{self.scan.plan_id}.json").exists():
            assert (self.files(), len(self.rows(self.thread))) == (self.before, 2)
            return
        receipt, now = self.world.receipt(self.scan), self.files()
        assert {item["id"] for item in receipt["items"]} == {item["id"] for item in self.approved}
        for item in receipt["items"]:
            failed = [each["path"] for each in item["failed"] if each["path"] in item["paths"]]
            assert sorted(item["removed"] + item["missing"] + item["not_attempted"] + failed) == sorted(item["paths"])
            assert [path for path in item["paths"] if path not in now] == item["removed"]
            assert [
                path for path in self.before if path.startswith(tuple(item["not_attempted"])) and path not in now
            ] == []
            for each in item["rows"]:
                if "unknown" not in str(item["failed"]):
                    assert (each["state"] == "removed") == (each["path"] not in self.rows(self.thread))
            assert (item["outcome"] == "deleted") == (item["path"] not in now)
        assert self.world.run("show", self.scan.plan_id, "--format", "json").json == receipt

    def check_the_next_scan_offers_what_is_left(self):
        with closing(sqlite3.connect(self.world.state / "history.db")) as history:
            assert history.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        left = {path for item in self.approved for path in item["paths"] if os.path.lexists(path)}
        scan = self.world.scan("--harness", "claude", "--harness", "codex")
        assert {path for item in scan.where(classification="candidate") for path in item["paths"]} >= left

    def check(self):
        self.check_nothing_unapproved_changed()
        self.world.work_inbox()  # The next start.
        self.check_nothing_unapproved_changed()
        self.check_receipt_matches_the_disk()
        self.check_the_next_scan_offers_what_is_left()


@pytest.fixture(params=FAULTS)
def sweep(world, request):
    """Runs the command that `prepare` returns once per operation, and returns the last case, which met no fault."""
    fault, stride = request.param, 1 if request.config.getoption("--whole-sweep") else 23

    def run(prepare):
        for nth in itertools.count(1 + FAULTS.index(fault) * stride // len(FAULTS), stride):
            case = Case(world.base / "case")
            code = run_with_fault(case.world, prepare(case), fault, nth)
            try:
                case.check()
            except AssertionError as error:
                raise AssertionError(f"after {fault} at operation {nth}") from error
            if code == NOT_REACHED:
                assert nth > 20
                return case
        return None

    return run


def test_a_fault_at_any_point_of_an_apply(sweep):
    undisturbed = sweep(lambda case: ["approve", case.scan.plan_id, "--yes"])

    assert undisturbed.world.receipt(undisturbed.scan)["result"] == "complete"


def test_a_fault_at_any_point_of_the_recovery_from_a_crash(sweep):
    def crash_halfway(case):
        run_until_killed(case.world, ["approve", case.scan.plan_id, "--yes"], before_unlinking="notes.txt")
        return ["show", case.scan.plan_id]

    recovered = sweep(crash_halfway)

    receipt = recovered.world.receipt(recovered.scan)
    assert receipt.item(kind="scratchpad")["outcome"] == "partial"
    assert "interrupted" in receipt["notes"][0]


def test_the_intent_is_synced_before_the_first_removal(world, claude, monkeypatch):
    claude.session()
    scan, record_intent, remove, events = world.scan(), plans.record_intent, files.remove, []

    def recording(history, *arguments):
        recorded = record_intent(history, *arguments)
        (synchronous,) = history.execute("PRAGMA synchronous").fetchone()
        events.append(("committed" if not history.in_transaction else "pending", synchronous))
        return recorded

    def removing(*arguments):
        with closing(sqlite3.connect(world.state / "history.db")) as history:
            events.append(history.execute("SELECT state, intent FROM plans").fetchone())
        return remove(*arguments)

    ballot = world.ballot(scan)
    monkeypatch.setattr(plans, "record_intent", recording)
    monkeypatch.setattr(files, "remove", removing)
    world.apply(scan)

    extra = 3  # SQLite's strongest: a commit syncs the file, the journal and the directory.
    assert events[:2] == [("committed", extra), ("applying", ballot)]
