"""The stores and the state share a real tmpfs, which is filled to the last byte."""

import os
from contextlib import suppress

import pytest

from reclaimd.planning import reserve
from reclaimd.reclaim import apply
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


def test_scans_that_use_up_their_share_leave_room_to_approve(world):
    claude = Claude(world)
    sessions = [claude.session(os.urandom(40).hex()) for _ in range(100)]
    plan = world.scan().plan_id

    for _ in range(100):
        fill(world)
        if (run := world.run("scan")).code:
            break

    assert run.code == 1
    assert "100 items" in run.out
    fill(world)
    assert approve(world, plan)["summary"]["deleted"] == len(sessions)


def test_the_receipt_is_written_though_all_that_was_freed_is_taken_at_once(world, monkeypatch):
    large_session(world)
    scan, build = world.scan(), apply.build_receipt
    monkeypatch.setattr(apply, "build_receipt", lambda *args: fill(world) or build(*args))
    fill(world)

    assert approve(world, scan.plan_id) == world.receipt(scan)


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
