"""Shrinks in scans and plans: their line, their totals, what holds them off, and deletion beside them."""

import random
import re
import tomllib

import pytest

from support.browser import run_with
from support.disk import du
from support.faults import run_until_killed
from support.opencode import V1, OpenCode
from support.shrinks import add_events, events_of, log_events, used_by_codex


def offered(scan, kind="shrink"):
    return {item["session"] for item in scan.where(kind=kind, classification="candidate")}


def shrink_line(world, scan):
    (line,) = {*tomllib.loads(world.ballot(scan))["delete"]} - {item["id"] for item in scan["items"]}
    return line


@pytest.fixture
def threads(world, codex):
    """One that is old enough to be deleted, and one only old enough to shrink."""
    old, kept = codex.thread("Old"), codex.thread("Kept", project="src/web")
    world.set_age(kept.rollout, days=10)
    used_by_codex(codex)
    return old, kept


def test_a_store_has_one_line_and_removing_it_keeps_all_its_rollouts_plain(world, threads):
    old, kept = threads
    scan = world.scan()

    world.apply(scan, without=[{"id": shrink_line(world, scan)}])

    assert offered(scan) == {old.id, kept.id}
    assert (old.rollout.exists(), kept.rollout.exists()) == (False, True)


def test_totals_count_a_sessions_bytes_once(world, codex, threads):
    old, kept = threads
    scan = world.scan()

    expected = scan.session(old.id)["bytes"] + scan.item(kind="shrink", session=kept.id)["bytes"]
    (harness,) = scan["harnesses"]
    assert scan["summary"]["candidate_bytes"] == harness["candidate_bytes"] == expected
    assert scan["summary"]["bytes"] == scan.session(old.id)["bytes"] + scan.session(kept.id)["bytes"]
    assert expected + harness["kept_bytes"] + harness["other_bytes"] == pytest.approx(du(codex.root), abs=1024)
    assert world.run("show", scan.plan_id, "--format", "json").json["summary"]["candidate_bytes"] == expected
    assert [plan["bytes"] for plan in world.run("status", "--format", "json").json["plans"]] == [expected]
    for text in (world.ballot(scan), world.run("scan").out, world.run("show", scan.plan_id).out):
        assert f"{expected / 1000:.0f} kB" in text.splitlines()[0]


@pytest.mark.parametrize("crash", [False, True])
def test_a_session_that_is_approved_for_both_is_deleted(world, codex, threads, crash):
    old, kept = threads
    scan = world.scan()
    if crash:
        run_until_killed(world, ["approve", scan.plan_id, "--yes"], before_unlinking=f"{kept.id}.lock")
        world.work_inbox()

    receipt = world.receipt(scan) if crash else world.apply(scan)

    assert [path.name for path in codex.root.rglob("rollout-*")] == [f"{kept.rollout.name}.zst"]
    shrink = receipt.item(kind="shrink", session=old.id)
    assert (shrink["reason"], shrink["freed_bytes"]) == ("its session was deleted instead", 0)
    assert receipt["result"] == "complete"
    shown = world.run("show", scan.plan_id).out
    assert 'Deleted: codex shrink "Old"' in shown
    assert 'Shrunk: codex shrink "Kept"' in shown


def test_a_session_whose_line_is_removed_still_shrinks(world, codex, threads):
    scan = world.scan()

    world.apply(scan, without=[scan.session(threads[0].id)])

    assert [path.suffix for path in codex.root.rglob("rollout-*")] == [".zst", ".zst"]


def test_a_session_whose_deletion_is_refused_still_shrinks(world, codex):
    thread = codex.thread()
    used_by_codex(codex)
    scan = world.scan()
    codex.pin_in_app(thread.id)

    receipt = world.apply(scan)

    assert (receipt.session(thread.id)["outcome"], receipt.item(kind="shrink")["outcome"]) == ("skipped", "deleted")
    assert [path.suffix for path in codex.root.rglob("rollout-*")] == [".zst"]


@pytest.mark.parametrize("indexed", [False, True])
def test_after_a_crash_a_rollout_that_was_compressed_does_not_pass_for_deleted(world, codex, indexed):
    thread = codex.thread()
    used_by_codex(codex)
    if not indexed:
        codex.sql("thread_history_1", "DELETE FROM thread_items")
        codex.sql("state_5", "DELETE FROM threads")
    scan, size = world.scan(), du(thread.rollout)
    codex.pin_in_app(thread.id)
    run_until_killed(world, ["approve", scan.plan_id, "--yes"], before_unlinking=f"{thread.id}.lock")

    world.work_inbox()

    receipt, (packed,) = world.receipt(scan), codex.root.rglob("rollout-*.zst")
    session, shrink = receipt.session(thread.id), receipt.item(kind="shrink")
    assert (session["outcome"], session["removed"], session["freed_bytes"]) == ("not_attempted", [], 0)
    assert shrink["reason"] == "compressed; nothing was lost"
    assert 0 < receipt["summary"]["freed_bytes"] <= size - du(packed)


@pytest.mark.parametrize("pinned", ["session", "project", "rollout", "shrink", "line", "setting"])
def test_a_pin_holds_off_a_shrink_also_in_an_older_plan(world, threads, pinned):
    old, kept = threads
    scan = world.scan("--kind", "shrink")
    names = {
        "session": kept.id,
        "project": world.home / "src/web",
        "rollout": kept.rollout,
        "shrink": scan.item(session=kept.id)["id"],
        "line": shrink_line(world, scan),
    }
    if pinned == "setting":
        world.configure('[keep]\nprojects = ["~/src/web"]')
    else:
        done = world.run("keep", names[pinned])
        assert (done.code, "may still be deleted" in done.out) == (0, pinned == "line")

    assert offered(world.scan()) == (set() if pinned == "line" else {old.id})
    world.apply(scan)

    assert (old.rollout.exists(), kept.rollout.exists()) == (pinned == "line", True)


def test_a_pin_holds_off_its_subagents_shrink_and_the_other_keep_rules_do_not(world, codex):
    named, pinned = codex.thread(pinned=True), codex.thread()
    child = codex.thread(parent=named)
    codex.thread(parent=pinned)
    used_by_codex(codex)
    world.configure('[keep]\nlast_per_project = 5\nmain_sessions = ["codex"]')
    world.run("keep", pinned.id)

    scan = world.scan()

    assert (offered(scan), offered(scan, "transcript")) == ({named.id, child.id}, set())


def test_its_age_is_a_setting(world, threads):
    world.configure('[older_than]\nshrink = "11d"')

    assert offered(world.scan()) == {threads[0].id}


def test_free_takes_shrinks_first_and_counts_no_byte_twice(world, codex, threads):
    old, kept = threads
    log = world.write(codex.root / "log/codex-tui.log")
    whole = world.scan("--older-than", "2d")
    shrinks = sum(item["bytes"] for item in whole.where(kind="shrink"))

    def plan(size_bytes):
        scan = world.scan("--free", f"{size_bytes}B")
        chosen = {(item["kind"], item["session"]) for item in scan.where(classification="candidate")}
        return chosen, scan["summary"]["candidate_bytes"] >= size_bytes, scan["free"]["reached"]

    assert plan(shrinks) == ({("shrink", old.id), ("shrink", kept.id)}, True, True)
    with_one_deleted = {("transcript", old.id), ("shrink", kept.id), ("log", None)}
    assert plan(shrinks + du(log) + 1) == (with_one_deleted, True, True)
    assert plan(whole["summary"]["bytes"] + 1)[1:] == (False, False)


def test_the_ways_of_a_report_add_up_to_what_deleting_everything_frees(world, threads):
    old, kept = threads
    with kept.rollout.open("a") as rollout:  # So that enough of it is left to be worth a word.
        rollout.write(random.Random(0).randbytes(200_000).hex())
    world.set_age(kept.rollout, days=10)
    scan = world.scan()

    shrinks, out = sum(item["bytes"] for item in scan.where(kind="shrink")), world.run("scan").out

    def left_of(thread):
        return scan.session(thread.id)["bytes"] - scan.item(kind="shrink", session=thread.id)["bytes"]

    assert re.search(rf"{shrinks / 1000:.0f} kB +nothing lost +2 sessions to shrink", out)
    assert re.search(rf"{left_of(old) / 1000:.1f} kB +history", out)
    assert [each["bytes"] for each in scan["advice"]] == [left_of(kept)]


def test_cleanup_and_subagents_take_none_of_it(world, threads):
    opencode = OpenCode(world, V1)
    log_events(opencode)
    main = opencode.session()
    opencode.session(parent=main)

    for command in (["cleanup", "--all", "--older-than", "7d"], ["subagents", "--all"]):
        assert world.run(*command).code == 0
        items = world.run("show", "--format", "json").json["items"]
        assert items
        assert [item for item in items if item["kind"] == "shrink"] == []
    assert main.id in offered(world.scan())


def test_rows_are_deleted_shrunk_and_compacted_in_one_plan(world):
    opencode = OpenCode(world, V1)
    log_events(opencode)
    main = opencode.session()
    child = opencode.session(parent=main)
    for session in (main, child):
        add_events(opencode, session, 30, 10_000)
    opencode.database.leave_free(300_000)
    scan, before = world.scan(), du(opencode.database.path)

    receipt = world.apply(scan)

    assert (receipt["result"], events_of(opencode, main), opencode.traces_of(child)) == ("complete", [], [])
    assert receipt["summary"]["freed_bytes"] == before - du(opencode.database.path)
    assert scan["summary"]["candidate_bytes"] == pytest.approx(receipt["summary"]["freed_bytes"], rel=0.1)


def test_a_shrink_needs_no_archive_and_does_not_pass_for_a_loss(world, threads):
    scan = world.scan()
    assert world.run("approve", scan.plan_id, "--kind", "shrink", "--archive", "--yes").code == 0
    world.scan()

    receipt = world.receipt(scan)
    assert [(item["outcome"], item["archive"]) for item in receipt["items"]] == [("deleted", None)] * 2
    (harness,) = world.run("history", "--format", "json").json["harnesses"]
    assert harness["disappeared_bytes"] == 0


def test_the_full_screen_view_has_one_row_for_a_store_and_counts_bytes_once(world, codex):
    old, young = codex.thread("Old"), codex.thread("Young")
    world.set_age(young.rollout, days=3)
    used_by_codex(codex)
    size = f"{world.scan().session(old.id)['bytes'] / 1000:.0f} kB"

    async def steps(user):
        await user.see("Sessions to shrink", f"of {size} offered")
        await user.press("space")
        await user.see("Ticked: 1 item")
        await user.press("d")

    run = run_with(world, steps, "browse", answers="yes\n")

    assert "the size is an estimate" in run.out
    assert sorted(path.name for path in codex.root.rglob("rollout-*")) == [
        f"{old.rollout.name}.zst",
        young.rollout.name,
    ]


@pytest.mark.parametrize("user", ["src/web/notes.jsonl", ".local/bin/notes", ".config/systemd/user/a.service"])
def test_a_rollout_that_something_names_by_its_path_is_not_compressed(world, threads, user):
    control, named = threads
    if user.endswith(".service"):
        world.write(user, f"ExecStart=tail -f {named.rollout}")
    else:
        (link := world.home / user).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(named.rollout)

    world.reclaim("--kind", "shrink")

    assert (named.rollout.exists(), control.rollout.exists()) == (True, False)
