"""An apply takes approved trees as planned until their turn, and still keeps whatever a fresh look would keep."""

import json
import os
from collections import Counter
from types import SimpleNamespace

import pytest

from reclaimd.reclaim import planned_trees
from reclaimd.reclaim.targets import files
from support.copilot import Copilot, event
from support.manifests import rewrite_manifest
from support.opencode import JSON, OpenCode
from support.system import mode
from support.worktrees import Repos


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """The clock that a walk's age is read from. It moves only when a test moves it."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(planned_trees, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def edit_in_place(world, path):
    """No directory's time moves, so only a walk can see it."""
    with path.open("a") as file:
        file.write("more\n")
    world.set_age(path, days=0)


def test_each_file_in_a_tree_is_looked_at_twice(world, claude, monkeypatch):
    for session in [claude.session(scratchpad=True) for _ in range(2)]:
        claude.subagent(session)
    claude.session(scratchpad=True).transcript.unlink()
    scan, lstat, looks = world.scan(), os.lstat, Counter()

    def counting(path, **where):
        status = lstat(path, **where)
        if os.path.basename(path) in ("notes.txt", "b1.txt", "d46bf582@v1"):
            looks[status.st_ino] += 1
        return status

    monkeypatch.setattr(os, "lstat", counting)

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
