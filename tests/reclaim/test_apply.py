import os
import shutil

import pytest

from reclaimd.reclaim import inbox
from reclaimd.reclaim.targets import files
from support.claude import Claude
from support.system import mode, mounted


def before_first_removal(monkeypatch, action):
    """Runs after every check of the first item: the narrowest place where the disk can change."""
    remove, pending = files.remove, [action]

    def hooked(target, *arguments):
        while pending:
            pending.pop()(target)
        return remove(target, *arguments)

    monkeypatch.setattr(files, "remove", hooked)


def test_a_scan_changes_nothing(world, claude, codex):
    claude.subagent(claude.session(scratchpad=True))
    codex.thread()
    before = world.snapshot()

    assert world.scan()["summary"]["candidates"] == 4
    assert world.snapshot() == before


def test_exactly_the_approved_paths_go(world, claude):
    approved, kept = claude.session(scratchpad=True), claude.session()
    world.write(claude.root / "settings.json", "{}")
    scan, before = world.scan(), world.snapshot()

    receipt = world.apply(scan, without=[scan.session(kept.id)])

    paths = [path for item in scan.where(session=approved.id) for path in item["paths"]]
    assert sorted(path for item in receipt["items"] for path in item["removed"]) == sorted(paths)
    assert world.snapshot() == {path: entry for path, entry in before.items() if not path.startswith(tuple(paths))}
    assert (receipt["mode"], receipt["result"]) == ("apply", "complete")
    assert receipt["summary"]["freed_bytes"] == sum(item["bytes"] for item in scan.where(session=approved.id))
    assert {(item["outcome"], item["classification"]) for item in receipt["items"]} == {("deleted", "deleted")}


def test_removing_a_sessions_line_keeps_its_subagents_and_scratchpad(world, claude):
    kept, other = claude.session(scratchpad=True), claude.session(scratchpad=True)
    _agent, subagent = claude.subagent(kept)
    scan = world.scan()

    world.apply(scan, without=[scan.session(kept.id)])

    assert all(path.exists() for path in (kept.transcript, subagent, kept.scratchpad))
    assert not other.scratchpad.exists()


def test_a_session_resumed_after_the_plan_stays(world, claude):
    resumed, other = claude.session(scratchpad=True), claude.session()
    scan = world.scan()
    claude.resume(resumed)

    receipt = world.apply(scan)

    item = receipt.session(resumed.id)
    assert (item["outcome"], item["not_attempted"], receipt["result"]) == ("skipped", item["paths"], "partial")
    assert (resumed.folder / "tool-results/b1.txt").exists()
    assert resumed.scratchpad.exists()
    assert not other.transcript.exists()


def rewrite_keeping_size_and_mtime(path):
    status = path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:  # The file system's clock may be coarse.
        path.write_bytes(path.read_bytes().swapcase().swapcase())
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


CHANGES = {
    "record rewritten": lambda world, session: rewrite_keeping_size_and_mtime(session.transcript),
    "side file rewritten": lambda world, session: rewrite_keeping_size_and_mtime(
        session.folder / "tool-results/b1.txt"
    ),
    "file added": lambda world, session: world.write(session.folder / "tool-results/new.txt"),
    "target added": lambda world, session: world.write(f".claude/tasks/{session.id}/1.json"),
    "replaced": lambda world, session: os.replace(shutil.copy2(session.transcript, world.tmp), session.transcript),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_keeps_the_whole_item_even_if_it_looks_old(world, claude, change):
    changed, other = claude.session(), claude.session()
    scan = world.scan()
    CHANGES[change](world, changed)

    receipt = world.apply(scan)

    assert receipt.session(changed.id)["outcome"] == "skipped"
    assert all(os.path.exists(path) for path in scan.session(changed.id)["paths"])
    assert not other.transcript.exists()


def test_a_parent_stays_when_its_subagent_fails_its_recheck_or_is_new(world, claude):
    first, second, other = claude.session(), claude.session(), claude.session()
    _agent, subagent = claude.subagent(first)
    claude.subagent(second)
    claude.subagent(other)
    scan = world.scan()
    rewrite_keeping_size_and_mtime(subagent)
    claude.subagent(second)

    receipt = world.apply(scan)

    assert all("needed by the kept subagent" in receipt.session(each.id)["reason"] for each in (first, second))
    assert not other.folder.exists()


def test_deleting_a_subagent_does_not_make_its_parent_look_active(world, claude):
    session = claude.session()
    claude.subagent(session)
    world.reclaim("--kind", "subagent")
    world.set_age(session.folder / "subagents", days=0)

    world.reclaim()

    assert list(session.folder.parent.iterdir()) == []


def test_a_vanished_path_is_noted_and_the_rest_goes(world, claude):
    session = claude.session()
    scan = world.scan()
    shutil.rmtree(session.folder)

    item = world.apply(scan).session(session.id)

    assert (item["outcome"], item["missing"]) == ("deleted", [str(session.folder)])
    assert not session.transcript.exists()


@pytest.mark.parametrize("swapped", ["the scratchpad", "its parent", "the root"])
@pytest.mark.parametrize("when", ["after planning", "after the last check"])
def test_a_directory_swapped_for_a_symlink_is_not_followed(world, claude, monkeypatch, swapped, when):
    session = claude.session(scratchpad=True)
    log = claude.debug_log()
    directory = {"the scratchpad": session.scratchpad, "its parent": session.scratchpad.parent, "the root": claude.temp}
    scan = world.scan("--kind", "scratchpad", "--kind", "log")

    def swap(_target=None):
        directory[swapped].symlink_to(directory[swapped].rename(world.home / "moved"))

    before_first_removal(monkeypatch, swap) if when == "after the last check" else swap()
    receipt = world.apply(scan)

    assert receipt.item(kind="scratchpad")["outcome"] == "skipped"
    assert (session.scratchpad / "scratchpad/notes.txt").exists()
    assert not log.exists()


def test_a_link_inside_a_tree_is_unlinked_and_never_followed(world, claude):
    session, precious = claude.session(scratchpad=True), world.write("documents/thesis.txt")
    (session.scratchpad / "documents").symlink_to(precious.parent)

    world.reclaim()

    assert precious.exists()
    assert not session.scratchpad.exists()


@pytest.mark.parametrize("when", ["before planning", "after planning"])
@pytest.mark.parametrize("what", ["directory", "file"])
def test_a_bind_mount_inside_a_scratchpad_keeps_it(world, claude, when, what):
    session, other = claude.session(scratchpad=True), claude.session(scratchpad=True)
    precious, point = world.write("documents/thesis.txt"), world.write(session.scratchpad / "my mount/inside")
    scan = world.scan()

    point, source = (point, precious) if what == "file" else (point.parent, precious.parent)
    with mounted(point, "--bind", source):
        world.apply(world.scan() if when == "before planning" else scan)
        item = world.scan().item(kind="scratchpad")

    assert (item["classification"], item["reason"]) == ("skipped_ambiguous", f"{point}: it is a mount point")
    assert precious.exists()
    assert (session.scratchpad / "scratchpad/notes.txt").exists()
    assert not other.scratchpad.exists()


def test_a_file_written_after_the_last_check_is_not_removed(world, claude, monkeypatch):
    session = claude.session(scratchpad=True)
    scan, late = world.scan("--kind", "scratchpad"), session.scratchpad / "scratchpad/notes.txt"
    before_first_removal(monkeypatch, lambda _target: late.write_text("the only copy"))

    receipt = world.apply(scan)

    assert late.read_text() == "the only copy"
    assert receipt["result"] == "partial"


def test_a_session_resumed_halfway_keeps_what_is_left(world, claude, monkeypatch):
    session = claude.session()
    scan = world.scan()
    before_first_removal(monkeypatch, lambda _target: claude.resume(session))

    item = world.apply(scan).session(session.id)

    assert (item["outcome"], item["removed"]) == ("partial", [str(session.folder)])
    assert (claude.root / "file-history" / session.id).exists()
    assert session.transcript.exists()


def test_a_session_opened_between_two_items_stays(world, claude, monkeypatch):
    sessions = [claude.session(), claude.session()]
    scan = world.scan()
    before_first_removal(
        monkeypatch, lambda target: [claude.open(each) for each in sessions if each.id not in target.path]
    )

    world.apply(scan)

    assert sorted(each.transcript.exists() for each in sessions) == [False, True]


def test_an_error_keeps_the_record_forces_nothing_and_names_the_fix(world, claude):
    stuck, other = claude.session(), claude.session()
    locked = claude.root / "file-history" / stuck.id
    with mode(locked, 0o555):
        scan = world.scan()
        run = world.run("approve", scan.plan_id, "--yes")
        assert locked.stat().st_mode & 0o777 == 0o555

    item = world.receipt(scan).session(stuck.id)
    assert (run.code, item["outcome"]) == (1, "failed")
    assert (item["removed"], item["not_attempted"]) == ([], [str(stuck.folder), str(stuck.transcript)])
    assert item["failed"] == [{"path": str(locked), "error": "Permission denied"}]
    assert f"chmod -R u+rwX {locked}" in run.out
    assert not other.transcript.exists()
    assert world.reclaim()["result"] == "complete"


def test_a_hard_link_counts_once_and_removing_one_does_not_spoil_the_other(world, claude):
    first, second = claude.session(scratchpad=True), claude.session(scratchpad=True)
    alone = world.scan()["summary"]["bytes"]
    big = world.write(first.scratchpad / "big", "x" * 10**6)
    (second.scratchpad / "twin").hardlink_to(big)
    size, scan = big.stat().st_blocks * 512, world.scan()

    receipt = world.apply(scan)

    assert scan["summary"]["bytes"] == pytest.approx(alone + size, abs=4096)
    assert (receipt["result"], receipt["summary"]["freed_bytes"]) == ("complete", scan["summary"]["bytes"])


def test_each_loose_file_is_rechecked_alone(world, claude):
    held, changed, idle = claude.debug_log(), claude.debug_log(), claude.debug_log()
    scan = world.scan()
    world.spawn("tail", hold=[held])
    changed.write_text("more")

    (item,) = world.apply(scan)["items"]

    assert (item["id"], item["outcome"], item["removed"]) == (scan["items"][0]["id"], "partial", [str(idle)])
    assert sorted(item["not_attempted"]) == sorted(map(str, (held, changed)))


def test_the_plans_roots_ages_and_caller_hold_wherever_it_is_applied(world):
    claude = Claude(world, world.home / "elsewhere")
    session = claude.session()
    world.set_age(session.transcript, days=5)
    world.variables["CLAUDE_CONFIG_DIR"] = str(claude.root)
    scan = world.scan("--older-than", "3d")
    del world.variables["CLAUDE_CONFIG_DIR"]

    world.apply(scan)

    assert not session.transcript.exists()


def test_a_keep_rule_added_after_the_service_started_wins(world, claude):
    kept, other = claude.session(project="kept"), claude.session(project="other")
    scan, started_with = world.scan(), world.context
    world.configure('[keep]\nprojects = ["~/kept"]')
    world.write(world.inbox / "plan.toml", world.ballot(scan))

    list(inbox.work_inbox(started_with))

    assert kept.transcript.exists()
    assert not other.transcript.exists()


def test_a_stop_request_ends_it_between_items(world, claude):
    sessions = [claude.session(), claude.session()]
    scan = world.scan()
    world.write(world.inbox / "plan.toml", world.ballot(scan))

    world.work_inbox(should_stop=lambda: not all(each.folder.exists() for each in sessions))

    assert sorted(item["outcome"] for item in world.receipt(scan)["items"]) == ["deleted", "not_attempted"]
    assert sorted(each.transcript.exists() for each in sessions) == [False, True]


def test_a_log_that_the_harness_pruned_meanwhile_is_only_noted(world, claude):
    pruned, other = claude.debug_log(), claude.debug_log()
    scan = world.scan()
    pruned.unlink()

    receipt = world.apply(scan)

    (item,) = receipt["items"]
    assert (receipt["result"], item["missing"], item["removed"]) == ("complete", [str(pruned)], [str(other)])
