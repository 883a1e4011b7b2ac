"""A project's keep covers where a link to it once led, and agents' clones of it."""

import shutil

import pytest

from support.worktrees import Repos, register


@pytest.fixture(params=["pin", "setting"])
def keep(request, world):
    if request.param == "pin":
        return lambda path: world.run("keep", path)
    return lambda path: world.configure(f'[keep]\nprojects = ["{path}"]')


@pytest.mark.parametrize(("recorded", "kept"), [("disk", "work"), ("work", "disk")])
def test_a_keep_outlasts_a_link_on_the_way_to_its_project(world, codex, keep, recorded, kept):
    (world.home / "disk").mkdir()
    (link := world.home / "work").symlink_to("disk")
    threads = [codex.thread(project=f"{recorded}/{name}/src") for name in ("shop", "other")]
    keep(world.home / kept / "shop")
    world.scan()
    link.unlink()

    world.reclaim()

    assert [each.rollout.exists() for each in threads] == [True, False]


@pytest.mark.parametrize(("place", "is_gone"), [("tmp", False), ("tmp", True), ("src/shop.worktrees", False)])
def test_a_keep_covers_an_agents_clone_and_its_sessions(world, claude, keep, place, is_gone):
    shop, other = Repos(world), Repos(world, "other")
    folder = world.tmp if place == "tmp" else world.home / place
    clones = [repos.clone(folder / name, of=repos.origin) for repos, name in ((shop, "a"), (other, "b"))]
    sessions = [claude.session(project=each / "src") for each in clones]
    for repos in (shop, other):
        register(world, repos.main)
    keep(shop.main)
    world.scan()
    for clone in clones if is_gone else ():
        shutil.rmtree(clone)

    world.reclaim()

    assert [each.transcript.exists() for each in sessions] == [True, False]
    assert [each.exists() for each in clones] == [not is_gone, False]


def test_a_pin_on_a_clone_does_not_cover_its_original(world, claude):
    repos = Repos(world)
    clone = repos.clone(world.tmp / "fix", of=repos.origin)
    sessions = [claude.session(project=each) for each in (clone, repos.main)]
    world.run("keep", clone)

    world.reclaim()

    assert [each.transcript.exists() for each in sessions] == [True, False]


@pytest.mark.parametrize("is_unplugged", [False, True])
def test_a_keep_on_a_folder_covers_a_project_that_is_linked_into_it(world, codex, keep, is_unplugged):
    threads = [codex.thread(project=f"disk/{name}") for name in ("shop", "other")]
    (work := world.base / "work").joinpath("acme").mkdir(parents=True)
    (work / "acme/shop").symlink_to(world.home / "disk/shop")
    (work / "home").symlink_to(world.home)
    if is_unplugged:
        shutil.rmtree(world.home / "disk")
    if done := keep(work):
        assert "covers 0 items" not in done.out

    world.reclaim()

    assert [each.rollout.exists() for each in threads] == [True, False]


@pytest.mark.parametrize("folder", ["src", "workspaces"])
def test_a_project_may_be_kept_only_after_its_clone_has_gone(world, claude, keep, folder):
    shop, other = Repos(world), Repos(world, "other")
    (world.home / folder).mkdir(exist_ok=True)
    main = shop.main.rename(world.home / folder / "shop")
    clones = [repos.clone(world.tmp / name, of=repos.origin) for repos, name in ((shop, "a"), (other, "b"))]
    sessions = [claude.session(project=each) for each in clones]
    world.scan()
    for each in sessions:
        shutil.rmtree(each.project)
    keep(main)

    world.reclaim()

    assert [each.transcript.exists() for each in sessions] == [True, False]


def test_a_clone_counts_for_every_checkout_of_its_remote(world, claude, keep):
    shop, other = Repos(world), Repos(world, "other")
    second = shop.clone(world.home / "src/work-shop", of=shop.origin)
    clones = [repos.clone(world.tmp / name, of=repos.origin) for repos, name in ((shop, "a"), (other, "b"))]
    for each in (shop.main, second, other.main):
        register(world, each)
    keep(second)

    world.reclaim()

    assert [each.exists() for each in clones] == [True, False]


@pytest.mark.parametrize("change", ["none", "address", "removal"])
def test_a_clone_is_matched_by_owner_and_name_and_remembered_for_its_project(world, claude, change):
    shop, other = Repos(world), Repos(world, "other")
    shop.git(shop.main, "remote", "set-url", "origin", "git@work-alias:acme/shop.git")
    register(world, shop.main)
    clones = [repos.clone(world.tmp / name, of=repos.origin) for repos, name in ((shop, "a"), (other, "b"))]
    for clone, name in zip(clones, ("shop", "other"), strict=True):
        shop.git(clone, "remote", "set-url", "origin", f"https://me@corp.invalid:s3cret@server.invalid/acme/{name}")
    sessions = [claude.session(project=each) for each in clones]
    world.scan()
    for gone in (*clones, *([shop.main] if change == "removal" else [])):
        shutil.rmtree(gone)
    if change == "address":
        shop.git(shop.main, "remote", "set-url", "origin", "git@work-alias:renamed/shop.git")
    world.run("keep", shop.main)

    world.reclaim()

    assert [each.transcript.exists() for each in sessions] == [True, False]
    assert "s3cret" not in (world.home / ".local/share/reclaimd/worktrees.json").read_text()


def test_a_mistyped_name_is_no_pin_though_it_lies_in_a_removed_worktrees_repository(world, claude):
    repos = Repos(world)
    claude.session(project=(worktree := repos.worktree(world.home / "trees/fix")))
    world.scan()
    repos.git(repos.main, "worktree", "remove", worktree)
    world.directory = repos.main

    assert "Nothing was pinned" in world.run("keep", "aa05326af8e0").err
    assert "covers 1 item" in world.run("keep", repos.main).out
