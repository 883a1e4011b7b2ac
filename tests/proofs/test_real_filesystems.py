"""The stores and the state share a full XFS or btrfs, which each count free space in a way of their own."""

import os
import shutil
import subprocess
from contextlib import suppress

import pytest

from reclaimd.state import reserve
from support.isolation import confine
from support.opencode import OpenCode
from support.system import mounted
from support.world import World

MB = 10**6
LOG = ".claude/debug/00000000-1111-4111-8111-111111111112.txt"


@pytest.fixture
def world(request, tmp_path, monkeypatch):
    if not (mkfs := shutil.which(f"mkfs.{request.param}")):
        pytest.skip(f"mkfs.{request.param} is not installed")
    (base := tmp_path.resolve() / "disk").mkdir()
    (image := tmp_path / "image").touch()
    os.truncate(image, 320 * MB)
    subprocess.run([mkfs, "-q", image], check=True, capture_output=True)
    confine(monkeypatch, tmp_path.resolve())
    monkeypatch.setattr(reserve, "LARGEST_BYTES", 8 * MB)
    with mounted(base, "-o", "loop", image):
        world = World(base)
        yield world
        world.close()
    image.unlink()


def fill(world, leaving=0):
    assert os.path.ismount(world.base)
    with open(world.base / "filler", "ab", buffering=0) as file:
        for size in (16 * MB, MB, 4096):
            subprocess.run(["sync", "--file-system", world.base], check=True)
            with suppress(OSError):
                while not leaving or shutil.disk_usage(world.base).free >= leaving + size:
                    os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, size)
    assert shutil.disk_usage(world.base).free < leaving + MB


def approve(world, scan):
    run = world.run("approve", scan.plan_id, "--yes", "--format", "json")
    assert run.code == 0, run.err + run.out
    return run.json


@pytest.mark.parametrize("world", ["xfs"], indirect=True)
def test_the_first_approval_makes_its_lock_files_with_room_from_the_reserve(world):
    log = world.write(LOG, bytes(MB))
    scan = world.scan()
    fill(world, leaving=100_000)

    assert approve(world, scan) == world.receipt(scan)
    assert not log.exists()


@pytest.mark.parametrize("world", ["btrfs"], indirect=True)
@pytest.mark.parametrize("in_one_piece", [False, True])
def test_the_reserve_gives_room_to_scan_and_approve(world, in_one_piece):
    world.scan()
    if in_one_piece:
        (world.state / "reserve").write_bytes(os.urandom(8 * MB))
    log = world.write(LOG, bytes(MB))
    fill(world)

    scan = world.scan()
    assert (world.state / "reserve").stat().st_size > 6 * MB
    fill(world)

    assert approve(world, scan) == world.receipt(scan)
    assert not log.exists()


@pytest.mark.parametrize("world", ["btrfs"], indirect=True)
@pytest.mark.parametrize("free_pages", [0, 5 * MB])
def test_what_was_just_deleted_counts_for_compacting_and_in_the_receipt(world, free_pages):
    opencode = OpenCode(world)
    opencode.session(size=3 * MB, days=1)
    opencode.database.leave_free(free_pages)
    world.write(LOG, bytes(30 * MB))
    world.scan()
    fill(world)

    receipt = approve(world, world.scan())

    assert receipt["result"] == "complete"
    assert receipt["summary"]["free_space_change_bytes"] == pytest.approx(30 * MB + free_pages, rel=0.1)
