"""A command among other plans: the service's, one that waits in the inbox, and earlier ones."""

import errno
import os

import pytest

from reclaimd.cli import approve
from support.archives import archive_all, contents
from support.browser import run_with
from support.world import DAY


@pytest.mark.parametrize("service_scanned", [False, True])
def test_yes_without_a_plan_takes_only_a_plan_of_the_users_own(world, claude, monkeypatch, service_scanned):
    world.variables |= {"RECLAIMD_NOTIFY__DESKTOP": "false", "RECLAIMD_ALERTS__MIN_FREE": "0B"}
    monkeypatch.setattr(approve, "at_terminal", lambda: True)
    session, log = claude.session(), claude.debug_log()
    world.scan("--kind", "log")
    if service_scanned:
        world.run("run", "--once")

    run = world.run("approve", "--yes")

    assert ("was made by the service" in run.err) == log.exists() == service_scanned
    assert session.transcript.exists()


@pytest.mark.parametrize("last", ["found nothing", "was an agent's", "was the user's"])
def test_yes_without_a_plan_takes_only_the_plan_of_the_users_last_scan(world, claude, monkeypatch, last):
    monkeypatch.setattr(approve, "at_terminal", lambda: True)
    session = claude.session()
    world.scan()
    with monkeypatch.context() as patch:
        patch.setitem(world.variables, "CLAUDECODE", "1" if last == "was an agent's" else "")
        world.scan("--kind", "log" if last == "found nothing" else "transcript")

    run = world.run("approve", "--yes")

    assert ("Name the plan" in run.err) == session.transcript.exists() == (last != "was the user's")


@pytest.mark.parametrize("last", [("subagents", "--all", "--list"), ("scan", "--project", "src/shpo"), ("cleanup",)])
def test_nor_does_it_take_an_earlier_plan_after_a_command_that_made_none(world, claude, monkeypatch, last):
    monkeypatch.setattr(approve, "at_terminal", lambda: True)
    session, plan = claude.session(), world.scan().plan_id
    world.run(*last)

    assert ("Name the plan" in world.run("approve", "--yes").err, session.transcript.exists()) == (True, True)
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


@pytest.mark.parametrize("browsed", [False, True])
def test_yes_without_a_plan_does_not_take_the_plan_of_a_look_around(world, claude, monkeypatch, browsed):
    monkeypatch.setattr(approve, "at_terminal", lambda: True)
    session, log = claude.session(), claude.debug_log()
    world.scan("--kind", "log")
    if browsed:
        run_with(world, lambda user: user.press("q"), "browse")

    run = world.run("approve", "--yes")

    assert session.transcript.exists()
    assert ("was made by `reclaimd browse`" in run.err) == log.exists() == browsed
