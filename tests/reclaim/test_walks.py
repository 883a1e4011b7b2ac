"""An apply walks each approved tree twice, and still keeps whatever a fresh look would keep."""

import json
import os
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from reclaimd.reclaim import apply, recheck, walks
from reclaimd.reclaim.archiving import archiver
from reclaimd.reclaim.targets import files
from support.build_output import node_modules
from support.copilot import Copilot, event
from support.manifests import rewrite_manifest
from support.opencode import JSON, OpenCode
from support.system import mode, mounted
from support.worktrees import Repos, register


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """The clock that a walk's age is read from. It moves only when a test moves it."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(walks, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def edit_in_place(world, path):
    """No directory's time moves, so only a walk can see it."""
    with path.open("a") as file:
        file.write("more\n")
    world.set_age(path, days=0)


def count_looks(monkeypatch, *names):
    """Return a counter of how often each file with one of these names is looked at, by inode."""
    lstat, looks = os.lstat, Counter()

    def counting(path, **where):
        status = lstat(path, **where)
        if os.path.basename(path) in names:
            looks[status.st_ino] += 1
        return status

    monkeypatch.setattr(os, "lstat", counting)
    return looks


def before_each_verdict(monkeypatch, action):
    verdict = recheck.Recheck.verdict
    monkeypatch.setattr(recheck.Recheck, "verdict", lambda *arguments: (action(), verdict(*arguments))[1])


@pytest.fixture
def installs(world):
    """Two idle worktrees' node_modules."""
    repos = Repos(world)
    for name in ("package.json", "package-lock.json"):
        repos.commit(repos.main, name, "{}")
    repos.git(repos.main, "push")
    register(world, repos.main)
    return [node_modules(world, repos.worktree(name)) for name in ("first", "second")]


def test_each_file_of_build_output_is_looked_at_once_more_for_its_proof(world, installs, monkeypatch):
    scan = world.scan()
    looks = count_looks(monkeypatch, "index.js")

    assert world.apply(scan)["result"] == "complete"
    assert list(looks.values()) == [3, 3]


@pytest.mark.parametrize("change", ["a file is added", "a file is replaced", "a file is written", "a file is mounted"])
def test_build_output_that_changes_after_its_first_walk_stays_whole(world, installs, monkeypatch, change):
    (changed, control), other = installs, world.write("other.js")
    file = world.write(changed / "left-pad/lib/deep.js")  # Files above it would be deleted before it is reached.
    world.write(changed / ".package-lock.json", (changed / ".package-lock.json").read_text())
    scan = world.scan()
    with ExitStack() as stack:
        pending = [
            {
                "a file is added": lambda: world.write(file.with_name("fix.js")),
                "a file is replaced": lambda: other.replace(file),
                "a file is written": lambda: file.write_text("my fix"),
                "a file is mounted": lambda: stack.enter_context(mounted(file, "--bind", other)),
            }[change]
        ]
        before_each_verdict(monkeypatch, lambda: pending and pending.pop()())
        monkeypatch.setattr(recheck, "_SNAPSHOT_ALLOWANCE_SECONDS", float("inf"))

        receipt = world.apply(scan)

    assert receipt.item(path=str(changed))["outcome"] == "skipped"
    assert (file.exists(), (changed / ".package-lock.json").exists(), control.exists()) == (True, True, False)


def test_build_output_that_changed_before_the_apply_stays_whole(world, installs):
    changed, control = installs
    scan = world.scan()
    (changed / "left-pad/index.js").unlink()

    assert world.apply(scan).item(path=str(changed))["outcome"] == "skipped"
    assert (changed.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("edited", [False, True])
def test_a_walk_from_before_the_archive_was_written_is_not_reused(world, claude, monkeypatch, edited):
    session, pack = claude.session(), archiver.pack
    scan, side = world.scan(), claude.root / f"file-history/{session.id}/d46bf582@v1"
    monkeypatch.setattr(archiver, "pack", lambda *given: (pack(*given), edited and edit_in_place(world, side)))

    world.run("approve", scan.plan_id, "--yes", "--archive")

    assert (world.receipt(scan).item()["outcome"], session.folder.exists()) == (
        "skipped" if edited else "deleted",
        edited,
    )


@pytest.mark.parametrize("edited", [False, True])
def test_a_walk_that_has_grown_stale_since_the_verdict_is_not_reused(world, claude, clock, monkeypatch, edited):
    session, remove_item = claude.session(), apply.remove_item
    scan = world.scan()

    def later(*arguments):
        clock.now += 0.3
        if edited:
            edit_in_place(world, claude.root / f"file-history/{session.id}/d46bf582@v1")
        remove_item(*arguments)

    monkeypatch.setattr(apply, "remove_item", later)

    assert (world.apply(scan).item()["outcome"], session.folder.exists()) == (
        "skipped" if edited else "deleted",
        edited,
    )


def test_each_file_in_a_tree_is_looked_at_twice(world, claude, monkeypatch):
    for session in [claude.session(scratchpad=True) for _ in range(2)]:
        claude.subagent(session)
    claude.session(scratchpad=True).transcript.unlink()
    scan = world.scan()
    looks = count_looks(monkeypatch, "notes.txt", "b1.txt", "d46bf582@v1")

    assert world.apply(scan)["result"] == "complete"
    # Those of the lost session are verified early, for the sake of its orphaned scratchpad.
    assert sorted(looks.values()) == [2] * 7 + [3] * 2


@pytest.mark.parametrize("scanned", ["before the edit", "from an index that missed it"])
def test_a_session_whose_side_file_was_edited_keeps_its_scratchpad(world, claude, scanned):
    edited, other = claude.session(scratchpad=True), claude.session(scratchpad=True)
    scan = world.scan()
    edit_in_place(world, edited.folder / "tool-results/b1.txt")

    receipt = world.apply(scan if scanned == "before the edit" else world.scan())

    assert not [item for item in receipt.where(session=edited.id) if item["outcome"] != "skipped"]
    assert (edited.scratchpad.exists(), other.scratchpad.exists()) == (True, False)


def test_a_session_that_became_unreadable_keeps_its_subagent(world, claude):
    session, other = claude.session(), claude.session()
    (agent, kept), (_agent, control) = claude.subagent(session), claude.subagent(other)
    scan = world.scan()

    with mode(claude.root / "file-history" / session.id, 0):
        receipt = world.apply(scan)

    assert receipt.session(agent)["classification"] == "skipped_ambiguous"
    assert (kept.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("readable", [True, False])
def test_an_orphan_stays_while_a_session_that_may_own_it_cannot_be_read(world, readable):
    opencode = OpenCode(world, JSON)
    session = opencode.session(parent=opencode.session(days=0))
    orphan = world.write(opencode.storage / "session_diff/ses_deleted.json", "[]")
    (todo := opencode.storage / f"todo/{session.id}.json").unlink()
    scan = world.scan()
    world.write(todo, "[]")  # This keeps the session before its own trees are verified.

    with mode(session.paths[0], 0o755 if readable else 0):
        world.apply(scan)

    assert orphan.exists() != readable


def test_an_output_that_a_resumed_session_now_names_stays(world):
    copilot = Copilot(world)
    session = copilot.session()
    named, control = (copilot.tool_output(pid, written=int(world.now) - 40 * 86400) for pid in (4000001, 4000002))
    for output in (named, control):
        world.set_age(output, days=40)
    scan, events = world.scan(), copilot.root / "session-state" / session.id / "events.jsonl"
    with events.open("a") as file:
        file.write(json.dumps(event("tool.execution_complete", result=str(named))) + "\n")
    world.set_age(events, days=0)

    world.apply(scan)

    assert (named.exists(), control.exists()) == (True, False)


def test_a_session_that_is_now_its_projects_latest_stays(world, claude):
    sessions = [claude.session() for _ in range(3)]
    first, second, latest = sessions
    world.set_age(first.transcript, days=60)
    world.set_age(side := second.folder / "tool-results/b1.txt", days=50)
    world.set_age(latest.transcript, days=40)
    control = claude.debug_log()
    world.configure("[keep]\nlast_per_project = 1")
    scan = world.scan()
    latest.transcript.unlink()
    world.set_age(side, days=70)

    world.apply(scan)

    assert (first.transcript.exists(), control.exists()) == (True, False)


def test_a_session_is_verified_again_if_its_scratchpad_took_long_to_go(world, claude, clock, monkeypatch):
    session, remove = claude.session(scratchpad=True), files.remove
    scan = world.scan()

    def slowly(target, *arguments):
        if target.path == str(session.scratchpad):
            clock.now += 1
            edit_in_place(world, claude.root / f"file-history/{session.id}/d46bf582@v1")
        return remove(target, *arguments)

    monkeypatch.setattr(files, "remove", slowly)
    item = world.apply(scan).session(session.id)

    assert (item["outcome"], item["not_attempted"]) == ("skipped", item["paths"])
    assert not session.scratchpad.exists()


def test_a_plan_of_the_first_release_still_sees_the_checkout_in_a_scratchpad(world, claude):
    session, other, repos = claude.session(scratchpad=True), claude.session(scratchpad=True), Repos(world)
    clone = repos.clone(session.scratchpad / "clone")
    scan = world.scan("--kind", "scratchpad")
    assert scan.item(session=session.id)["classification"] == "candidate"
    rewrite_manifest(world, as_first_released)
    # Without git nothing shows that the checkout is clean, though its tree is unchanged.
    world.variables["PATH"] = str(world.tmp)

    world.apply(scan)

    assert (clone.exists(), other.scratchpad.exists()) == (True, False)


def as_first_released(stored):
    items = [dict(zip(stored["columns"], row, strict=True)) for row in stored["items"]]
    stored["columns"] = ["id", "harness", "kind", "title", "last_activity", "session", "project", "owner", "targets"]
    for item in items:
        item["targets"] = [target[:8] for target in item["targets"]]
    stored["items"] = [[item[column] for column in stored["columns"]] for item in items]
