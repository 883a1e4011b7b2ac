"""The output of Bazel and Xcode, which is deleted only once its worktree is proven gone."""

import shutil
from contextlib import nullcontext

import pytest

from support.bazel import output_base
from support.faults import run_until_killed
from support.piles import define
from support.system import mode, obeying_modes
from support.worktrees import Repos, register
from support.xcode import derived_data, mcp_workspace

EVERY_TOOL = pytest.mark.parametrize("make", [output_base, derived_data, mcp_workspace])
EVERY_PLACE = pytest.mark.parametrize(
    "place", ["src/shop/.claude/worktrees/fix", "src/shop-fix", ".codex/worktrees/a1b2/shop"]
)


@pytest.fixture
def repos(world):
    repos = Repos(world)
    register(world, repos.main)
    return repos


def worktree(repos, path):
    repos.git(repos.main, "worktree", "add", "--detach", path)
    return path


def removed(repos, path):
    repos.git(repos.main, "worktree", "remove", worktree(repos, path))
    return path


@EVERY_TOOL
@EVERY_PLACE
def test_the_output_of_a_removed_worktree_is_deleted_and_the_rest_is_shown_by_project(world, repos, make, place):
    gone, kept = make(world, removed(repos, world.home / place)), make(world, repos.main)

    scan = world.scan()
    world.apply(scan)

    assert (gone.exists(), kept.exists()) == (False, True)
    shown = scan.item(path=str(kept))
    assert (shown["project"], shown["reason"]) == (str(repos.main), "its project is still there")


@EVERY_PLACE
@pytest.mark.parametrize("seen", [True, False])
def test_a_worktree_that_was_deleted_with_rm_is_gone_too(world, repos, place, seen):
    tree = worktree(repos, world.home / place)
    base, derived = output_base(world, tree), derived_data(world, tree / "ios" if seen else tree)
    if seen:
        world.scan()
    shutil.rmtree(tree)

    world.reclaim()

    assert (base.exists(), derived.exists()) == (False, False)


def test_a_missing_worktree_that_is_not_proven_gone_gets_gits_command(world, repos):
    tree, _hidden = worktree_under_an_empty_mount_point(world, repos)
    base = output_base(world, tree)

    assert world.scan().item(path=str(base))["reason"].endswith(f"run `git worktree prune` in {repos.main}")
    repos.git(repos.main, "worktree", "prune")
    world.reclaim()

    assert not base.exists()


def test_a_project_that_is_missing_from_its_checkout_is_not_said_to_be_there(world, repos):
    world.write(output_base(world, repos.main / "ios") / "execroot/large", b"x" * 11 * 10**6)

    (advice,) = world.scan()["advice"]

    assert ("may be on another branch" in advice["text"], advice["command"]) == (True, None)


def empty_mount_point(world, _repos):
    world.write("disk/README", "The disk is not mounted.")
    return world.home / "disk/shop", nullcontext()


def missing_mount_point(world, _repos):
    world.write("mounts/other/src/a")
    return world.home / "mounts/disk/shop", nullcontext()


def mount_point_among_worktrees(world, _repos):
    (world.home / "worktrees/disk").mkdir(parents=True)
    return world.home / "worktrees/disk/shop", nullcontext()


def dangling_link(world, repos):
    (repos.main / ".worktrees").symlink_to(world.base / "disk")
    return repos.main / ".worktrees/fix", nullcontext()


def unreadable_folder(world, _repos):
    return world.write("closed/shop/a").parent, mode(world.home / "closed", 0)


def locked_worktree(_world, repos):
    repos.git(repos.main, "worktree", "lock", path := worktree(repos, repos.main / ".worktrees/fix"))
    shutil.rmtree(path)
    return path, nullcontext()


def worktree_under_an_empty_mount_point(world, repos):
    path = worktree(repos, world.home / "disk/fix")
    world.scan()
    shutil.rmtree(path)
    return path, nullcontext()


def on_another_branch(_world, repos):
    return repos.main / "ios", nullcontext()


@EVERY_TOOL
@pytest.mark.parametrize(
    "hide",
    [
        empty_mount_point,
        missing_mount_point,
        mount_point_among_worktrees,
        dangling_link,
        unreadable_folder,
        locked_worktree,
        worktree_under_an_empty_mount_point,
        on_another_branch,
    ],
)
def test_a_project_that_is_only_out_of_sight_keeps_its_output(world, repos, make, hide):
    project, hidden = hide(world, repos)
    output, control = make(world, project), make(world, removed(repos, world.home / "src/shop-fix"))

    with hidden:
        world.reclaim()

    assert (output.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("pinned", [True, False])
def test_a_remembered_worktree_is_traced_to_its_repository(world, repos, pinned):
    tree = worktree(repos, world.home / "trees/fix")
    output = derived_data(world, tree / "src")
    world.scan()
    repos.git(repos.main, "worktree", "remove", tree)
    if pinned:
        assert world.run("keep", repos.main).code == 0

    world.reclaim()

    assert output.exists() == pinned


@EVERY_TOOL
def test_output_stays_if_its_worktree_comes_back_after_the_plan(world, repos, make):
    back, control = (make(world, removed(repos, world.home / "src" / name)) for name in ("back", "control"))
    scan = world.scan()
    worktree(repos, world.home / "src/back")

    world.apply(scan)

    assert (back.exists(), control.exists()) == (True, False)


def test_output_that_does_not_name_its_project_truly_stays(world, repos):
    gone = removed(repos, world.home / "src/shop-fix")
    cut, nameless, garbled = output_base(world, repos.main), derived_data(world, gone), mcp_workspace(world, gone)
    world.write(cut / "DO_NOT_BUILD_HERE", str(repos.main)[:-1])
    (nameless / "info.plist").unlink()
    world.write(next(garbled.rglob("info.plist")), "<?xml version='1.0'?><plist><dict>")
    shared = world.write(nameless.parent / "ModuleCache.noindex/a")
    control = output_base(world, gone)

    world.reclaim()

    assert [each.exists() for each in (cut, nameless, garbled, shared, control)] == [True] * 4 + [False]


@pytest.mark.parametrize("running", [True, False])
def test_output_stays_until_its_server_has_stopped(world, repos, running):
    gone = removed(repos, world.home / "src/shop-fix")
    base, workspace = output_base(world, gone), mcp_workspace(world, gone)
    servers = [world.spawn("bazel(shop)"), world.spawn("npm exec xcodebuildmcp@latest mcp")]
    world.write(base / "server/server.pid.txt", str(servers[0].pid))
    for server in () if running else servers:
        world.end(server)

    world.reclaim()

    assert (base.exists(), workspace.exists()) == (running, running)


def test_a_large_base_that_stays_gets_bazels_own_command(world, repos):
    world.write(output_base(world, repos.main) / "execroot/large", b"x" * 11 * 10**6)

    assert [each["command"] for each in world.scan()["advice"]] == [f"cd {repos.main} && bazel clean --expunge"]


def read_only(world, tree):
    for name in ("a/one", "a/b/two", "a/b/three", "a/c/four"):
        world.write(tree / "out" / name)
    for name in ("a/b", "a/c", "a", ""):
        (tree / "out" / name).chmod(0o555)
    return tree


@pytest.mark.parametrize("root", ["disk/_bazel_dev", "disk/output_user_root"])
def test_only_bazels_read_only_directories_are_made_writable(world, repos, root):
    gone = removed(repos, world.home / "src/shop-fix")
    base, derived = read_only(world, output_base(world, gone, root=root)), read_only(world, derived_data(world, gone))
    lookalike = read_only(world, world.home / "backup/_bazel_dev" / base.name)
    world.configure(f'[harnesses.bazel]\nroots = ["~/{root}"]')
    define(world, "~/backup/_bazel_dev/*")
    outside = world.write("outside/a").parent
    outside.chmod(0o555)
    (base / "link").symlink_to(outside)

    with obeying_modes():
        world.reclaim()

    assert not base.exists()
    assert [path.stat().st_mode & 0o777 for path in (derived / "out/a", lookalike / "out/a", outside)] == [0o555] * 3


@pytest.mark.parametrize("name", ["lock", "one", "two", "four"])
def test_after_a_kill_among_read_only_directories_the_next_scan_offers_the_rest(world, repos, name):
    base = read_only(world, output_base(world, removed(repos, world.home / "src/shop-fix")))

    with obeying_modes():
        run_until_killed(world, ["approve", world.scan().plan_id, "--yes"], before_unlinking=name)
        assert not base.exists()
        assert list(base.parent.iterdir())
        world.reclaim()

    assert list(base.parent.iterdir()) == []
