"""The stores and the state share a real tmpfs, which is filled to the last byte."""

import os
from contextlib import suppress

import pytest

from reclaimd.plans import recording
from reclaimd.reclaim import apply
from reclaimd.state import reserve
from reclaimd.state.history import plans
from support.claude import Claude
from support.codex import Codex
from support.isolation import confine
from support.opencode import V1, OpenCode
from support.service import Service
from support.system import mounted
from support.world import World

MEGABYTE = 10**6


@pytest.fixture
def world(tmp_path, monkeypatch):
    (base := tmp_path.resolve() / "disk").mkdir()
    confine(monkeypatch, tmp_path.resolve())
    monkeypatch.setattr(reserve, "LARGEST_BYTES", 2 * MEGABYTE)
    with mounted(base, "-t", "tmpfs", "-o", "size=20m", "tmpfs"):
        world = World(base)
        world.variables |= {"RECLAIMD_NOTIFY__DESKTOP": "false", "RECLAIMD_ALERTS__MIN_FREE": "0B"}
        world.variables |= {"RECLAIMD_ALERTS__GROWTH_PER_HOUR": "999999TB"}
        yield world
        world.close()


class ServiceOnFullDisk(Service):
    """Its log and its clock are on another disk."""

    def __init__(self, world, elsewhere):
        super().__init__(world)
        self._log, self._clock = elsewhere / "service.log", elsewhere / "clock"
        (world.base / "clock").symlink_to(self._clock)

    def _write_clock(self):
        self.world.write(f"{self._clock}.new", repr(self.world.now)).rename(self._clock)


@pytest.fixture
def service(world, tmp_path):
    service = ServiceOnFullDisk(world, tmp_path)
    yield service
    service.close()


def free_bytes(world):
    status = os.statvfs(world.base)
    return status.f_bavail * status.f_frsize


def fill(world):
    assert os.path.ismount(world.base)
    with open(world.base / "filler", "ab", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(MEGABYTE))
    assert free_bytes(world) == 0


def large_session(world):
    session = Claude(world).session()
    world.write(session.folder / "tool-results/large.txt", bytes(MEGABYTE))
    return session


def approve(world, plan):
    run = world.run("approve", plan, "--yes", "--format", "json")
    assert run.code == 0, run.err + run.out
    return run.json


def test_scan_and_approve_free_space_though_the_disk_is_refilled_between_them(world):
    world.scan()
    session, thread = large_session(world), Codex(world).thread()
    opencode = OpenCode(world, V1)
    subagent = opencode.session("A subagent", parent=opencode.session("Kept"), days=90)
    fill(world)

    scan = world.scan()
    fill(world)
    receipt = approve(world, scan.plan_id)

    assert scan["summary"]["errors"] == 0
    assert {receipt.session(each)["outcome"] for each in (session.id, thread.id, subagent.id)} == {"deleted"}
    assert world.receipt(scan) == receipt
    assert not session.transcript.exists()
    assert free_bytes(world) > MEGABYTE // 2
    assert (world.state / "reserve").stat().st_size > 1.5 * MEGABYTE


def test_without_the_reserve_the_same_disk_takes_no_plan(world):
    world.scan()
    large_session(world)
    (world.state / "reserve").unlink()
    fill(world)

    assert world.run("scan").code == 1


def test_scans_that_use_up_their_share_leave_room_for_a_small_plan_and_to_approve(world, monkeypatch):
    monkeypatch.setattr(recording, "_SMALL_PLAN_ITEMS", 10)
    claude = Claude(world)
    sessions = [claude.session(os.urandom(40).hex()) for _ in range(100)]
    plan, log = world.scan().plan_id, claude.debug_log()

    for number in range(100):
        fill(world)
        # At the same age, the same plan would be named again.
        if (run := world.run("scan", "--older-than", f"{50 + number}h")).code:
            break

    assert run.code == 1
    assert "100 conversations" in run.out
    for _ in range(20):
        fill(world)
        small = world.scan("--kind", "log").plan_id
    assert (approve(world, small)["result"], log.exists()) == ("complete", False)
    fill(world)
    assert approve(world, plan)["summary"]["deleted"] == len(sessions)


def test_the_receipt_is_written_though_all_that_was_freed_is_taken_at_once(world, monkeypatch):
    large_session(world)
    scan, build = world.scan(), apply.build_receipt
    monkeypatch.setattr(apply, "build_receipt", lambda *args: fill(world) or build(*args))
    fill(world)

    assert approve(world, scan.plan_id) == world.receipt(scan)


def test_doctor_tries_holes_with_room_from_the_reserve(world):
    world.scan()
    fill(world)

    checks = {each["name"]: each for each in world.run("doctor", "--format", "json").json["checks"]}

    assert checks["holes"]["detail"].startswith("A database can give space back")


def test_a_pin_can_be_added(world):
    session = large_session(world)
    world.scan()
    fill(world)

    assert world.run("keep", session.id).code == 0
    assert world.scan().session(session.id)["classification"] == "skipped_protected"


@pytest.mark.parametrize("started", ["before", "after"])
def test_the_service_scans_and_frees_space(world, service, started):
    service.start().wait_for("scanned")
    if started == "after":
        service.stop()
    session = large_session(world)
    fill(world)
    service.advance(7 * 3600)
    if started == "after":
        service.start()
    service.wait_for("scanned", 2)
    fill(world)

    approve(world, world.run("status", "--format", "json").json["plans"][0]["id"])

    service.wait_for("plan applied")
    assert not session.transcript.exists()
    assert free_bytes(world) > MEGABYTE // 2
    assert service.stop() == 0


def test_a_first_run_reports_and_its_advice_works(world, tmp_path):
    session = large_session(world)
    fill(world)

    run = world.run("scan")

    assert run.code == 1
    assert "Fix the login redirect" in run.out
    assert "no plan could be stored" in run.out
    assert "set RECLAIMD_STATE_DIR to a new directory on another filesystem" in run.err

    world.variables["RECLAIMD_STATE_DIR"] = str(tmp_path / "elsewhere")
    approve(world, world.scan().plan_id)

    assert not session.transcript.exists()


def test_a_first_run_on_a_nearly_full_disk_leaves_half_of_the_room(world):
    fill(world)
    os.truncate(world.base / "filler", (world.base / "filler").stat().st_size - MEGABYTE)

    world.scan()

    assert (world.state / "reserve").stat().st_size > 0.3 * MEGABYTE
    assert free_bytes(world) > 0.3 * MEGABYTE


def many_rows(world, number):
    """Subagents that are only rows, so that deleting them frees less than their receipt takes."""
    opencode = OpenCode(world, V1)
    main = opencode.session("Kept", size=MEGABYTE)
    opencode.database.script(
        f"""WITH RECURSIVE each(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM each WHERE n < {number})
        INSERT INTO session SELECT printf('ses_x%025d', n), project_id, id, '/shop', 'Task', NULL, 1, time_updated
        FROM each, session WHERE id = '{main.id}'"""
    )
    return opencode


@pytest.mark.parametrize(("number", "held"), [(1200, False), (60, True)])
def test_a_plan_that_frees_little_leaves_the_reserve_and_its_receipts_file_follows(world, number, held):
    opencode = many_rows(world, number)
    if held:
        opencode.database.hold(name="opencode")
    else:
        opencode.database.script("PRAGMA journal_mode = DELETE")  # A WAL would outgrow this small reserve.
    log = world.write(".claude/debug/00000000-1111-4111-8111-111111111112.txt", bytes(4 * MEGABYTE))
    rows = world.scan("--harness", "opencode")
    fill(world)

    receipt = approve(world, rows.plan_id)

    assert receipt["summary"]["deleted"] == number
    assert receipt["summary"]["freed_bytes"] <= (0 if held else 0.3 * MEGABYTE)
    assert (world.state / "reserve").stat().st_size > 1.8 * MEGABYTE
    assert world.run("show", rows.plan_id).out.endswith(f"Receipt: reclaimd show {rows.plan_id}\n")
    fill(world)
    approve(world, world.scan("--kind", "log").plan_id)
    assert not log.exists()
    assert world.receipt(rows) == receipt


def no_room_for(monkeypatch, step, plan):
    """Have one plan's write to the history be larger than the disk."""
    write = getattr(plans, step)

    def write_too_much(history, which, *rest):
        if which == plan:
            history.execute("INSERT INTO marks VALUES ('large', zeroblob(?))", (30 * MEGABYTE,))
        return write(history, which, *rest)

    monkeypatch.setattr(plans, step, write_too_much)


def test_a_receipt_that_finds_no_room_holds_up_no_other_plan_and_status_names_it(world, monkeypatch):
    session, log = large_session(world), Claude(world).debug_log()
    large, small = (world.scan("--kind", kind).plan_id for kind in ("transcript", "log"))
    with monkeypatch.context() as patch:
        no_room_for(patch, "add_receipt", large)

        assert approve(world, large).session(session.id)["outcome"] == "deleted"
        approve(world, small)

        assert not log.exists()
        assert f"Plan {large} is stuck" in world.run("status").out
        assert "has no receipt yet" in world.run("show", large).err

    assert world.run("show", large, "--format", "json").json.session(session.id)["outcome"] == "deleted"
    assert "stuck" not in world.run("status").out


def test_a_plan_too_large_to_record_is_refused_and_the_next_is_applied(world, monkeypatch):
    session, log = large_session(world), Claude(world).debug_log()
    large, small = (world.scan("--kind", kind) for kind in ("transcript", "log"))
    no_room_for(monkeypatch, "record_intent", large.plan_id)
    world.write(world.inbox / "1-large.toml", world.ballot(large))

    approve(world, small.plan_id)

    assert "too full to record the plan" in world.reasons()[0]
    assert (session.transcript.exists(), log.exists()) == (True, False)


def test_a_history_that_has_no_room_for_its_migration_still_applies_its_plan(world):
    session = large_session(world)
    plan = world.scan().plan_id
    with world.context.state.history() as history:
        history.execute("PRAGMA user_version = 1")
    fill(world)

    assert world.run("status").code == 0
    approve(world, plan)

    assert not session.transcript.exists()
