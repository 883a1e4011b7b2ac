"""Space on one disk does not help another. These tests mount small disks of their own."""

import os

import pytest

from support.system import mounted

MB = 10**6


def near(size_bytes):
    return pytest.approx(size_bytes, abs=MB / 4)


def said(run):
    return " ".join(run.out.split())


@pytest.fixture
def disks(world, claude):
    """A nearly full home with a conversation of 2 MB, and a roomy /tmp with a scratchpad of 5 MB."""
    with mounted(world.home, "-t", "tmpfs", "-o", "size=40m", "none"), mounted(world.tmp, "-t", "tmpfs", "none"):
        session = claude.session("Large")
        world.write(session.folder / "tool-results/large.txt", os.urandom(2 * MB))
        pad = claude.session("Small", scratchpad=True).scratchpad
        world.write(pad / "large", os.urandom(5 * MB))
        world.write("filler", b"x" * 36 * MB)
        yield session.transcript, pad


def test_free_counts_only_the_full_disk(world, disks):
    transcript, pad = disks
    scan = world.scan("--free", "1.5MB")

    assert (scan["free"]["reached"], scan["free"]["disk"]) == (True, str(world.home))
    assert world.apply(scan)["summary"]["free_space_change_bytes"] == near(2 * MB)
    assert (transcript.exists(), pad.exists()) == (False, True)


def test_another_disk_does_not_make_up_what_is_missing(world, disks):
    scan, out = world.scan("--free", "4MB"), said(world.run("scan", "--free", "4MB"))

    assert (scan["free"]["reached"], scan["summary"]["candidate_bytes"]) == (False, near(2 * MB))
    assert scan.item(kind="scratchpad")["reason"] == f"it frees no space on {world.home}"
    assert "5.0 MB on other disks would not help" in out


def test_another_disk_can_be_named(world, disks):
    transcript, pad = disks

    world.reclaim("--free", "4MB", "--disk", world.tmp)

    assert (transcript.exists(), pad.exists()) == (True, False)


@pytest.mark.parametrize("options", [("--disk", "."), ("--free", "1MB", "--disk", "nowhere")])
def test_a_disk_that_makes_no_sense_is_refused(world, options):
    run = world.run("scan", *options)
    assert (run.code, "--disk" in run.err) == (2, True)


@pytest.mark.usefixtures("disks")
@pytest.mark.parametrize("command", ["scan", "show"])
def test_the_summary_and_the_preview_give_each_disk(world, command):
    world.scan()

    out = said(world.run(command))

    assert f"5.0 MB on {world.tmp}, which has" in out
    assert f"2.0 MB on {world.home}, which has" in out


@pytest.mark.parametrize("elsewhere", [True, False])
def test_an_archive_costs_only_the_disk_that_it_is_on(world, claude, elsewhere):
    with mounted(world.home, "-t", "tmpfs", "none"), mounted(world.tmp, "-t", "tmpfs", "none"):
        world.write(claude.session().folder / "tool-results/large.txt", os.urandom(2 * MB))
        world.variables["XDG_DATA_HOME"] = str((world.tmp if elsewhere else world.home) / "data")
        scan = world.scan()

        out = said(world.run("approve", scan.plan_id, "--yes", "--archive"))

        summary = world.receipt(scan)["summary"]
    assert summary["freed_bytes"] == near(2 * MB if elsewhere else 0)
    assert summary["free_space_change_bytes"] == near(2 * MB if elsewhere else 0)
    assert f"The archives need up to 2.0 MB on {world.tmp if elsewhere else world.home}," in out
    assert ("That does not reduce" in out, "That is after subtracting" in out) == (elsewhere, not elsewhere)
