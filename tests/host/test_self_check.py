"""reclaimd deletes nothing where it cannot see its own child's open file."""

import subprocess

import pytest

from reclaimd.host import snapshots
from support.system import hiding_open_files


@pytest.fixture(autouse=True)
def _as_a_new_process():
    snapshots.why_blind.cache_clear()
    yield
    snapshots.why_blind.cache_clear()


@pytest.mark.parametrize("platform", ["own", pytest.param("darwin", marks=pytest.mark.darwin)])
def test_where_open_files_are_hidden_nothing_is_offered_or_deleted(world, claude, platform):
    session, _log = claude.session(), claude.debug_log()
    scan, before = world.scan(), world.snapshot()

    with hiding_open_files(world):
        receipt, blind = world.apply(scan), world.run("scan")

    assert world.snapshot() == before
    assert "cannot see a file that its own child has open" in receipt.session(session.id)["reason"]
    assert "cannot see a file that its own child has open" in " ".join(blind.out.split())
    assert world.reclaim().session(session.id)["outcome"] == "deleted"


def test_a_child_that_cannot_start_proves_nothing(world, claude, monkeypatch):
    session = claude.session()
    monkeypatch.setattr(snapshots, "_SHELL", str(world.write("not-a-program")))

    assert "cannot start" in world.scan().session(session.id)["reason"]


def test_an_apply_of_many_items_starts_one_child(world, claude, monkeypatch):
    for _ in range(5):
        claude.session()
    scan, started, start = world.scan(), [], subprocess.Popen
    snapshots.why_blind.cache_clear()
    monkeypatch.setattr(
        subprocess, "Popen", lambda command, **options: started.append(command) or start(command, **options)
    )

    assert world.apply(scan)["summary"]["deleted"] == 5
    assert len(started) == 1
