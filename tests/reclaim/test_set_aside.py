"""Whole or gone: a tree is renamed aside before it is emptied, and the next scan offers what a kill left there."""

import os
from pathlib import Path

import pytest

from reclaimd.reclaim.targets import files
from support import cargo, versions
from support.build_output import node_modules, pnpm_modules
from support.faults import run_until_killed
from support.worktrees import Repos, register


@pytest.fixture
def repos(world):
    repos = Repos(world)
    for name in ("package.json", "package-lock.json", "pnpm-lock.yaml"):
        repos.commit(repos.main, name, "{}")
    repos.git(repos.main, "push")
    register(world, repos.main)
    return repos


def install(world, repos):
    return node_modules(world, repos.worktree("linked")), "index.js"


def linked_install(world, repos):
    return pnpm_modules(world, repos.worktree("linked"), world.base / "store", files=70), "5.js"


def target(world, repos):
    return cargo.target(world, cargo.crate(world, repos.main)), "dep-graph.bin"


def clone(_world, repos):
    return repos.clone("clone"), "HEAD"


def version(world, _repos):
    versions.copilot(world, "1.0.2")
    return versions.copilot(world, "1.0.1"), "app.js"


def kill_at(world, name):
    scan = world.scan()
    run_until_killed(world, ["approve", scan.plan_id, "--yes"], before_unlinking=name)
    return scan


def left_aside(world):
    return sorted(world.base.rglob(".reclaimd-removing-*"))


@pytest.mark.parametrize("make", [install, linked_install, target, clone, version])
def test_after_a_kill_the_tree_is_gone_git_sees_nothing_and_the_next_scan_offers_the_rest(world, repos, make):
    tree, name = make(world, repos)
    checkout = tree.parent if make in (install, linked_install) else repos.main
    before = repos.git(checkout, "status", "--porcelain")

    killed = kill_at(world, name)

    assert not tree.exists()
    assert repos.git(checkout, "status", "--porcelain") == before
    (rest,), scan = left_aside(world), world.scan("--harness", killed.item(path=str(tree))["harness"])
    item = world.receipt(killed).item(path=str(tree))
    assert (item["outcome"], item["removed"], item["failed"][0]["path"]) == ("partial", [str(tree)], str(rest))
    assert scan.item(classification="candidate", path=str(rest))["loss"] == "rebuildable"
    world.apply(scan)
    assert left_aside(world) == []


def test_an_install_that_was_made_again_after_a_kill_is_not_taken_for_the_rest(world, repos):
    tree, name = install(world, repos)
    kill_at(world, name)
    world.set_age(node_modules(world, tree.parent), days=0)

    world.reclaim()

    assert (tree / "left-pad/index.js").exists()
    assert left_aside(world) == []


@pytest.mark.parametrize("arrival", ["new file", "old file", "old folder", "edit"])
def test_what_arrives_in_a_tree_that_was_set_aside_is_never_offered(world, repos, arrival):
    old = world.write("old/fix.js", "the only copy")
    os.utime(old, (1e9, 1e9))
    kill_at(world, install(world, repos)[1])
    (rest,) = left_aside(world)
    mine = {
        "new file": lambda: world.write(rest / "left-pad/fix.js"),
        "old file": lambda: old.rename(rest / "fix.js"),
        "old folder": lambda: old.parent.rename(rest / "old") / "fix.js",
        "edit": lambda: world.write(rest / "left-pad/index.js", "patched"),
    }[arrival]()

    assert "after the plan" in world.scan().item(path=str(rest), classification="skipped_dirty")["reason"]
    (mine.parent if arrival == "old folder" else mine).rename(world.home / "saved")
    world.reclaim()
    assert left_aside(world) == []


def test_a_file_that_stops_a_removal_is_named_by_the_next_scan_and_kept(world, repos, monkeypatch):
    install(world, repos)
    take, mine = files._take, []

    def take_then_write(*arguments):
        take(*arguments)
        mine.append(world.write(left_aside(world)[0] / "left-pad/fix.js"))

    with monkeypatch.context() as patch:
        patch.setattr(files, "_take", take_then_write)
        assert world.reclaim().item()["outcome"] == "partial"

    assert world.reclaim() is None
    assert mine[0].exists()


def test_a_tree_is_put_back_if_nothing_of_it_could_be_removed(world, repos, monkeypatch):
    install(world, repos)
    before = world.snapshot()

    def fail(_parent, _name, path, _status, _tally):
        raise OSError(5, "Input/output error", path)

    monkeypatch.setattr(files, "_take", fail)

    assert world.reclaim().item()["outcome"] == "failed"
    assert world.snapshot() == before


def test_a_tree_on_another_disk_than_its_repository_is_set_aside_above_its_worktree(world, repos, monkeypatch):
    tree, name = install(world, repos)
    rename, git = os.rename, os.stat(repos.main / ".git")

    def rename_within_a_disk(*names, **where):
        if "dst_dir_fd" in where and os.path.samestat(os.fstat(where["dst_dir_fd"]), git):
            raise OSError(18, "Invalid cross-device link")
        rename(*names, **where)

    monkeypatch.setattr(os, "rename", rename_within_a_disk)

    kill_at(world, name)

    assert [Path(rest).parent for rest in left_aside(world)] == [tree.parents[1]]
    world.reclaim()
    assert left_aside(world) == []


def test_a_pin_covers_what_was_set_aside(world, repos):
    kill_at(world, install(world, repos)[1])
    world.run("keep", repos.main)

    assert world.reclaim() is None
    world.run("keep", "--remove", repos.main)
    world.reclaim()
    assert left_aside(world) == []
