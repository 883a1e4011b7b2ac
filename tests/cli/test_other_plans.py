"""A command among other plans: the service's, one that waits in the inbox, and earlier ones."""

import errno
import os

import pytest

from reclaimd.cli import approve
from support.archives import archive_all, contents
from support.world import DAY


def test_yes_takes_only_a_plan_that_is_named(world, claude, monkeypatch):
    monkeypatch.setattr(approve, "at_terminal", lambda: True)
    session, plan = claude.session(), world.scan().plan_id
    world.run("scan", "--kind", "logs")

    assert ("name the plan" in world.run("approve", "--yes").err, session.transcript.exists()) == (True, True)
    assert (world.run("approve", plan, "--yes").code, session.transcript.exists()) == (0, False)


def test_approve_says_what_became_of_other_files_in_the_inbox(world, claude):
    session, _log = claude.session(), claude.debug_log()
    earlier = world.scan("--kind", "transcript")
    world.write(world.inbox / "earlier.toml", world.ballot(earlier))
    world.write(world.inbox / "notes.txt", "no plan")

    run = world.run("approve", world.scan("--kind", "log").plan_id, "--yes")

    applied, refused = run.err.splitlines()
    assert not session.transcript.exists()
    assert f"plan {earlier.plan_id} was approved earlier, and has been applied too" in applied
    assert "notes.txt was waiting in the inbox too, and was refused" in refused


def test_restore_names_the_archive_of_a_removal_that_failed_halfway(world, claude, monkeypatch):
    session, unlink = claude.session(), os.unlink
    before = contents(world)

    def spare_the_record(name, **where):
        if str(name).endswith(".jsonl"):
            raise PermissionError(errno.EACCES, "denied")
        unlink(name, **where)

    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", spare_the_record)
        assert archive_all(world).session(session.id)["outcome"] == "partial"
    world.now += 100
    assert archive_all(world).session(session.id)["outcome"] == "deleted"

    advice = world.run("restore", session.id).out.partition("may contain more: `reclaimd ")[2].partition("`")[0]
    assert contents(world) != before
    run = world.run(*advice.split())

    assert "may contain more" not in run.out
    assert contents(world) == before


@pytest.mark.parametrize(("days", "file_stays"), [(29, True), (31, False)])
def test_an_old_receipt_is_kept_only_in_the_history(world, claude, days, file_stays):
    claude.session()
    receipt = world.reclaim()
    world.now += days * DAY
    claude.session()

    world.reclaim()

    assert (world.state / f"receipts/{receipt.plan_id}.json").exists() == file_stays
    assert world.run("show", receipt.plan_id, "--format", "json").json == receipt
