"""Fails each operation of an apply in turn, and kills the process at each, and checks what is left."""

import io
import itertools
import os
import shutil
import sqlite3
import tarfile
import time
import tomllib
from contextlib import closing

import pytest
import zstandard

from reclaimd.host import database_space
from reclaimd.reclaim.targets import files
from reclaimd.state.history import plans
from support.archives import archives
from support.claude import Claude
from support.codex import Codex
from support.faults import FAULTS, NOT_REACHED, run_until_killed, run_with_fault
from support.opencode import JSON, V1, OpenCode
from support.shrinks import add_events, log_events, used_by_codex
from support.world import World

ASIDE = ".reclaimd-removing-"
_EVENT = 'INSERT INTO "event" '


def sessions_in_files(world):
    claude, codex = Claude(world), Codex(world)
    session = claude.session(scratchpad=True)
    claude.subagent(session)
    world.write(session.scratchpad / "scratchpad/draft.txt")
    claude.session(records=[{"type": "custom-title", "customTitle": "Kept"}])
    codex.thread()
    codex.thread(pinned=True)
    return "--harness", "claude", "--harness", "codex"


def sessions_in_rows(world):
    opencode = OpenCode(world, JSON, V1)
    opencode.session("A subagent", parent=opencode.session("Kept"), days=90)
    opencode.database.leave_free(2_000_000)
    return "--harness", "opencode"


def rollouts_to_shrink(world):
    codex = Codex(world)
    codex.revert(codex.thread())
    used_by_codex(codex)
    return "--kind", "shrink"


def events_to_shrink(world):
    opencode = OpenCode(world, V1)
    log_events(opencode)
    add_events(opencode, opencode.session(days=90), 70, 2000)
    opencode.session("Kept")
    return "--kind", "shrink"


class Case:
    """A store that is old by the real clock, so that what a removal does to directories' mtimes shows."""

    def __init__(self, base, build):
        shutil.rmtree(base, ignore_errors=True)
        base.mkdir()
        self.world = world = World(base)
        world.now = time.time()
        self.filters = build(world)
        self.databases = [*base.rglob("*.sqlite"), *base.rglob("*.db")]
        for path in base.rglob("*"):
            world.set_age(path, days=90)
        self.scan = world.scan(*self.filters)
        self.approved = self.scan.where(classification="candidate")
        self.approve = ["approve", self.scan.plan_id, "--yes"]
        self.files_before, self.rows_before = self.files(), self.rows()

    def files(self):
        # A kill leaves the empty lock file that was made to keep Codex out, as a crash of Codex's own does.
        locks = (f"{item['session']}.lock" for item in self.approved)
        passed_over = (*locks, "-wal", *map(str, self.databases))
        entries = self.world.snapshot().items()
        return {path: entry for path, entry in entries if not path.endswith(passed_over) and ASIDE not in path}

    def rows(self):
        rows = set()
        for path in self.databases:
            with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
                assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
                rows |= {(str(path), line) for line in database.iterdump()}
        return rows

    def check(self):
        self.check_nothing_unapproved_changed(self.files(), self.rows())
        self.world.work_inbox()  # The next start.
        files, rows = self.files(), self.rows()
        self.check_nothing_unapproved_changed(files, rows)
        if (self.world.state / f"receipts/{self.scan.plan_id}.json").exists():
            self.check_the_receipt_matches(files, rows)
        else:
            assert (files, rows) == (self.files_before, self.rows_before)
        self.check_the_next_scan_offers_what_is_left()

    def check_nothing_unapproved_changed(self, files, rows):
        trees = tuple(path for item in self.approved for path in item["paths"])
        folders = {each["path"] for item in self.approved for each in item["directories"]}
        assert files.items() <= self.files_before.items()
        assert [path for path in self.files_before.keys() - files.keys() - folders if not path.startswith(trees)] == []
        sessions = [item["session"] for item in self.approved if item["rows"]]
        for tree in filter(os.path.isdir, trees):  # Whole or gone.
            assert all(path in files for path in self.files_before if path.startswith(f"{tree}/"))
        assert rows <= self.rows_before
        assert [row for row in self.rows_before - rows if not any(key in row[1] for key in sessions)] == []

    def check_the_receipt_matches(self, files, rows):
        receipt = self.world.receipt(self.scan)
        assert {item["id"] for item in receipt["items"]} == {item["id"] for item in self.approved}
        for item in receipt["items"]:
            failed = [each["path"] for each in item["failed"] if each["path"] in item["paths"]]
            assert sorted(item["removed"] + item["missing"] + item["not_attempted"] + failed) == sorted(item["paths"])
            assert [path for path in item["paths"] if path not in files] == item["removed"]
            untouched = [path for path in self.files_before if path.startswith(tuple(item["not_attempted"]))]
            assert all(path in files for path in untouched)
            gone = {path for path, line in self.rows_before - rows if item["rows"] and item["session"] in line}
            if "unknown" not in str(item["failed"]):
                assert {each["path"] for each in item["rows"] if each["state"] == "removed"} == gone
            if item["outcome"] == "deleted":
                assert (item["removed"], len(gone)) == (item["paths"], len(item["rows"]))
        assert self.world.run("show", self.scan.plan_id, "--format", "json").json == receipt

    def check_the_next_scan_offers_what_is_left(self):
        with closing(sqlite3.connect(self.world.state / "history.db")) as history:
            assert history.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        left = {path for item in self.approved for path in item["paths"] if os.path.lexists(path)}
        left |= set(map(str, self.world.base.rglob(f"{ASIDE}*")))
        offered = self.world.scan(*self.filters).where(classification="candidate")
        assert {path for item in offered for path in item["paths"]} >= left

    def check_what_went_is_archived(self):
        archived = {}
        for path in archives(self.world):
            with zstandard.open(path) as stream, tarfile.open(fileobj=io.BytesIO(stream.read())) as tar:
                archived |= {f"/{each.name}": tar.extractfile(each).read() for each in tar if each.isfile()}
        left = self.files()
        gone = {path: was[0] for path, was in self.files_before.items() if isinstance(was, tuple) and path not in left}
        assert gone.items() <= archived.items()


class ShrinkCase(Case):
    def check(self):
        self.check_every_conversation_is_whole()
        self.world.work_inbox()  # The next start.
        self.check_every_conversation_is_whole()
        files, rows = self.files(), self.rows()
        assert sorted(path.removesuffix(".zst") for path in files) == sorted(self.files_before)
        (approved,) = self.approved
        events = [line for _path, line in rows if line.startswith(_EVENT) and approved["session"] in line]
        left = [each for each in approved["compressed"] if each["path"] in files] or events
        if (self.world.state / f"receipts/{self.scan.plan_id}.json").exists():
            item = self.world.receipt(self.scan).item()
            assert all((each["state"] == "removed") != (each["path"] in files) for each in item["compressed"])
            assert (item["outcome"] == "deleted") == (not left) or "unknown" in item["reason"]
            is_untouched = (files, rows) == (self.files_before, self.rows_before)
            assert is_untouched or item["outcome"] in ("deleted", "partial")
        else:
            assert (files, rows) == (self.files_before, self.rows_before)
        assert bool(self.world.scan(*self.filters)["plan"]) == bool(left)

    def check_every_conversation_is_whole(self):
        files, rows = self.files(), self.rows()
        for path, was in self.files_before.items():
            forms = [files[path]] if path in files else []
            if packed := files.get(f"{path}.zst"):
                forms.append((zstandard.decompress(packed[0]), *packed[1:]))
            assert set(forms) == {was}
        session = self.approved[0]["session"]
        assert rows <= self.rows_before
        assert all(line.startswith(_EVENT) and session in line for _path, line in self.rows_before - rows)
        numbers = sorted(int(line.split(",")[2]) for _path, line in self.rows_before - rows)
        assert numbers == list(range(len(numbers)))  # The first events go first.


@pytest.fixture(params=FAULTS)
def sweep(world, request):
    """Runs the command that `prepare` returns once per operation. Returns the receipt of the run that met no fault."""
    fault = request.param

    def run(build, prepare, also=lambda case: None, make_case=Case, sample=37):
        stride = 1 if request.config.getoption("--whole-sweep") else sample
        for nth in itertools.count(1 + FAULTS.index(fault) * stride // len(FAULTS), stride):
            case = make_case(world.base / "case", build)
            code = run_with_fault(case.world, prepare(case), fault, nth)
            try:
                case.check()
                also(case)
            except AssertionError as error:
                raise AssertionError(f"after {fault} at operation {nth}") from error
            if code == NOT_REACHED:
                break
        assert nth > 37
        return case.world.receipt(case.scan)

    return run


def test_a_fault_while_removing_files(sweep):
    receipt = sweep(sessions_in_files, lambda case: case.approve)

    assert (receipt["result"], receipt["summary"]["deleted"]) == ("complete", 4)


def test_a_fault_while_removing_rows_and_compacting(sweep):
    receipt = sweep(sessions_in_rows, lambda case: case.approve)

    assert [(item["kind"], item["outcome"]) for item in receipt["items"]] == [
        ("database", "deleted"),
        ("subagent", "deleted"),
    ]


def test_a_fault_while_archiving(sweep):
    receipt = sweep(sessions_in_files, lambda case: [*case.approve, "--archive"], Case.check_what_went_is_archived)

    assert (receipt["result"], receipt["summary"]["deleted"]) == ("complete", 4)


@pytest.mark.parametrize("build", [rollouts_to_shrink, events_to_shrink])
def test_a_fault_while_shrinking(sweep, build, monkeypatch):
    monkeypatch.setattr("reclaimd.reclaim.targets.rows._BATCH_BYTES", 1)  # Several transactions.

    receipt = sweep(build, lambda case: case.approve, make_case=ShrinkCase, sample=149)

    assert receipt["result"] == "complete"
    assert receipt["summary"]["freed_bytes"] > 0


@pytest.mark.parametrize(("build", "make_case"), [(sessions_in_rows, Case), (events_to_shrink, ShrinkCase)])
def test_a_fault_while_making_holes(world, sweep, monkeypatch, build, make_case):
    if not database_space.allows_holes(str(world.base)):
        pytest.skip("the temporary directory is on a filesystem without holes")
    usage = shutil.disk_usage(world.base)._replace(free=4000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _path: usage)
    monkeypatch.setattr("reclaimd.reclaim.targets.compaction._LEAST_BATCH_BYTES", 1)

    receipt = sweep(build, lambda case: case.approve, make_case=make_case, sample=149)

    status = os.stat(receipt["databases"][0]["path"])
    assert receipt["result"] == "complete"
    assert status.st_size - status.st_blocks * 512 == receipt["databases"][0]["freed_bytes"] > 100_000


def test_a_fault_while_recovering_from_a_crash(sweep):
    def crash_halfway(case):
        run_until_killed(case.world, case.approve, before_unlinking="notes.txt")
        return ["show", case.scan.plan_id]

    receipt = sweep(sessions_in_files, crash_halfway)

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
    committed, (state, intent) = events[:2]
    assert (committed, state) == (("committed", extra), "applying")
    assert tomllib.loads(intent) == tomllib.loads(ballot)
