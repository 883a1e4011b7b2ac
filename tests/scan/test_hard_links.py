"""A hard-linked file counts only if all its names are deleted, and is in use if it is open under any of them."""

import os
import shutil
import sys

import pytest

from support import cargo
from support.codex import Codex
from support.worktrees import Repos, register

MB = 10**6


def near(size_bytes):
    return pytest.approx(size_bytes, abs=MB / 10)


def large_thread(codex, world, prompt="Large", days=60, **options):
    thread = codex.thread(prompt, **options)
    with thread.rollout.open("ab") as file:
        file.write((b" " * 999 + b"\n") * 1000)
    world.set_age(thread.rollout, days=days)
    return thread


@pytest.fixture
def twins(world, codex):
    """A rollout of a megabyte, and its second name in another Codex home."""
    thread, second = large_thread(codex, world), Codex(world, world.home / "second")
    world.configure('[harnesses.codex]\nroots = ["~/.codex", "~/second"]')
    twin = second.root / thread.rollout.relative_to(codex.root)
    twin.parent.mkdir(parents=True)
    twin.hardlink_to(thread.rollout)
    return thread.rollout, twin


def test_a_conversation_that_frees_nothing_is_not_offered(world, codex):
    linked, control = large_thread(codex, world), large_thread(codex, world)
    os.link(linked.rollout, world.home / "elsewhere")

    scan = world.scan()

    assert "a hard link outside this scan" in scan.session(linked.id)["reason"]
    assert (scan["summary"]["candidate_bytes"], scan["summary"]["bytes"]) == (near(MB), near(2 * MB))
    assert not world.scan("--free", "1.5MB")["free"]["reached"]
    assert world.apply(scan)["summary"]["freed_bytes"] == near(MB)
    assert (linked.rollout.exists(), control.rollout.exists()) == (True, False)


def test_twins_that_are_both_deleted_count_once(world, twins):
    scan = world.scan()

    assert scan["summary"]["candidate_bytes"] == near(MB)
    assert world.apply(scan)["summary"]["freed_bytes"] == near(MB)
    assert not any(map(os.path.exists, twins))


@pytest.mark.parametrize("removed", [0, 1])
def test_removing_one_twin_from_the_plan_keeps_the_other(world, twins, removed):
    scan = world.scan()

    receipt = world.apply(scan, without=[scan.item(path=str(twins[removed]))])

    assert "a line that was removed" in receipt.item(path=str(twins[1 - removed]))["reason"]
    assert all(map(os.path.exists, twins))


def test_a_conversation_stays_if_the_item_with_its_other_name_is_removed_from_the_plan(world, claude, codex):
    linked, control = large_thread(codex, world), large_thread(codex, world)
    scratchpad = claude.session(scratchpad=True).scratchpad
    os.link(linked.rollout, scratchpad / "rollout.jsonl")
    scan = world.scan()

    receipt = world.apply(scan, without=[scan.item(path=str(scratchpad))])

    assert f"a hard link at {scratchpad} keeps" in receipt.item(path=str(linked.rollout))["reason"]
    assert (linked.rollout.exists(), control.rollout.exists()) == (True, False)


@pytest.mark.parametrize(("size", "titles"), [("0.9MB", {"Large"}), ("1.9MB", {"Large", "Younger"})])
def test_free_takes_twins_together(world, codex, twins, size, titles):
    large_thread(codex, world, "Younger", days=40)

    scan = world.scan("--free", size)

    assert {item["title"] for item in scan.where(classification="candidate")} == titles
    assert world.apply(scan)["summary"]["freed_bytes"] == near(len(titles) * MB)
    assert not any(map(os.path.exists, twins))


def test_free_spares_both_twins_if_they_are_not_needed(world, codex, twins):
    larger = codex.thread("Larger")
    larger.rollout.write_bytes(larger.rollout.read_bytes() + b"\n" * 3 * MB)
    world.set_age(larger.rollout, days=40)

    assert [item["title"] for item in world.scan("--free", "2MB").where(classification="candidate")] == ["Larger"]


def test_a_linked_subagent_does_not_keep_its_large_session(world, codex):
    parent = large_thread(codex, world)
    os.link(large_thread(codex, world, parent=parent).rollout, world.home / "elsewhere")

    scan = world.scan()

    assert scan["summary"]["candidate_bytes"] == near(MB)
    assert (world.apply(scan)["summary"]["freed_bytes"], parent.rollout.exists()) == (near(MB), False)


def test_a_scratchpad_counts_only_its_own_files_and_the_totals_still_add_up(world, claude):
    session = claude.session(scratchpad=True)
    world.write(session.scratchpad / "own", "x" * MB)
    before = world.scan()["harnesses"][0]
    os.link(world.write("store/package", "x" * 3 * MB), session.scratchpad / "package")

    scan = world.scan()

    assert scan["summary"]["candidate_bytes"] == near(MB)
    assert scan["harnesses"][0]["other_bytes"] - before["other_bytes"] == near(3 * MB)
    assert world.apply(scan)["summary"]["freed_bytes"] == near(MB)


@pytest.mark.parametrize(("options", "freed"), [((), 2 * MB), (("--max-loss", "scratch"), MB)])
def test_the_preview_counts_what_was_chosen(world, claude, codex, options, freed):
    pad, thread = claude.session(scratchpad=True).scratchpad, large_thread(codex, world)
    world.write(pad / "own", "x" * MB)
    os.link(thread.rollout, pad / "copy")
    scan = world.scan()

    run = world.run("approve", scan.plan_id, "--yes", *options)

    assert run.out.splitlines()[0].endswith((f" {freed / MB:.1f} MB.", f" {freed / MB + 0.1:.1f} MB."))
    assert (run.code, world.receipt(scan)["summary"]["freed_bytes"]) == (0, near(freed))


@pytest.fixture
def builds(world):
    """The targets of two worktrees. One is a copy by hard links, with 2 MB in one file and 1 MB in small ones."""
    repos = Repos(world)
    cargo.crate(world, repos.main)
    repos.git(repos.main, "add", ".")
    repos.commit(repos.main)
    register(world, repos.main)
    first, second = cargo.target(world, repos.worktree(repos.root / "a")), repos.worktree(repos.root / "b") / "target"
    for number, size in enumerate([2 * MB, *[MB // 4] * 4]):
        world.write(first / f"debug/deps/lib{number}-0123456789abcdef.rlib", "x" * size)
    shutil.copytree(first, second, copy_function=os.link)
    return first, second


@pytest.mark.parametrize(("elsewhere", "freed"), [(False, 3.1 * MB), (True, 1.1 * MB)])
def test_files_that_only_two_build_trees_share_count_once(world, builds, elsewhere, freed):
    if elsewhere:
        os.link(builds[0] / "debug/deps/lib0-0123456789abcdef.rlib", world.home / "elsewhere")

    first, repeated = world.scan(), world.scan()

    assert first["summary"]["candidate_bytes"] == repeated["summary"]["candidate_bytes"] == near(freed + MB / 20)
    assert world.apply(repeated)["summary"]["freed_bytes"] == repeated["summary"]["candidate_bytes"]


def test_a_build_tree_counts_nothing_that_a_kept_one_shares(world, builds):
    scan = world.scan("--free", "2MB")
    assert (scan["free"]["reached"], len(scan.where(classification="candidate"))) == (True, 2)
    world.run("keep", scan.item(path=str(builds[0]))["id"])

    assert world.scan()["summary"]["candidate_bytes"] == near(0)


@pytest.mark.parametrize("files", [1, 100])
@pytest.mark.parametrize("when", ["scan", "apply"])
def test_a_file_that_is_open_under_another_name_is_in_use(world, claude, when, files):
    held, control = claude.session(scratchpad=True).scratchpad, claude.session(scratchpad=True).scratchpad
    for number in range(files):  # In turns, so that the inodes of each tree lie among the other's.
        for name, pad in (("held", held), ("idle", control)):
            os.link(world.write(f"store/{name}{number}"), pad / str(number))
    scan = world.scan()
    world.spawn("editor", hold=[other := world.home / f"store/held{files // 2}"])

    report = world.scan() if when == "scan" else world.apply(scan)

    assert report.item(classification="skipped_running_session")["reason"].endswith(f"under another name, {other}")
    world.reclaim()
    assert (held.exists(), control.exists()) == (True, False)


def test_a_twin_that_is_open_keeps_both(world, twins):
    scan = world.scan()
    editor = world.spawn("editor", hold=[twins[1]])

    assert {item["classification"] for item in world.apply(scan)["items"]} == {"skipped_running_session"}
    world.end(editor)
    assert world.reclaim()["result"] == "complete"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists an open file whose name is gone")
def test_a_file_that_was_opened_under_a_name_that_is_gone_is_in_use(world, codex):
    held, control = codex.thread(), codex.thread()
    os.link(held.rollout, other := world.home / "other")
    world.spawn("editor", hold=[other])
    other.unlink()

    world.reclaim()

    assert (held.rollout.exists(), control.rollout.exists()) == (True, False)
