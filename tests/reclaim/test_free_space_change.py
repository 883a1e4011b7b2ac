"""A receipt says what the disk really gained. These tests have a disk of their own, so nothing else writes to it."""

import os
from contextlib import ExitStack

import pytest

from reclaimd.reclaim import gain
from reclaimd.reports import receipt as report
from support.system import mounted

MB = 10**6


@pytest.mark.parametrize("held", [False, True])
def test_it_is_measured_and_a_shortfall_is_explained(world, claude, monkeypatch, held):
    for module in (gain, report):
        monkeypatch.setattr(module, "NOTABLE_BYTES", MB)
    with mounted(world.home, "-t", "tmpfs", "-o", "size=64m", "none"), ExitStack() as files:
        large = world.write(claude.session().folder / "tool-results/large.txt", os.urandom(8 * MB))
        if held:  # As a snapshot would. reclaimd does not count its own process as a user of the file.
            files.enter_context(large.open())

        out = world.run("approve", (scan := world.scan()).plan_id, "--yes").out

        summary = world.receipt(scan)["summary"]
    assert summary["freed_bytes"] == pytest.approx(8 * MB, abs=MB / 4)
    assert summary["free_space_change_bytes"] == pytest.approx(0 if held else 8 * MB, abs=MB / 4)
    assert ("free space rose by 8.0 MB" in out, "was deleted but not freed" in out) == (not held, held)
