import pytest

from support import cargo
from support.build_output import node_modules
from support.worktrees import Repos, cleanup, register


@pytest.fixture
def repos(world):
    repos = Repos(world)
    world.write(repos.main / "package.json", "{}")
    repos.commit(repos.main, "package-lock.json")
    repos.git(repos.main, "push")
    repos.git(repos.main, "remote", "add", "server", "https://server.invalid/shop")
    register(world, repos.main)
    return repos


def test_clean_clones_are_deleted_from_both_temporary_directories(world, repos):
    (moved := world.base / "moved").mkdir()
    world.variables["TMPDIR"] = str(moved)
    gone = [repos.clone(world.tmp / "a"), repos.clone(moved / "b", of=repos.main), repos.clone(world.tmp / "tmp.x/c")]
    stranger = repos.clone(world.tmp / "stranger")
    repos.git(stranger, "remote", "set-url", "origin", "https://server.invalid/other")
    unpushed, dirty = repos.clone(world.tmp / "unpushed"), repos.clone(world.tmp / "dirty")
    repos.commit(unpushed)
    draft = world.write(dirty / "draft")
    gone.append(node_modules(world, dirty))
    assert not cleanup(world, "--all")[0]["items"]
    gone.append(cargo.target(world, world.tmp))

    world.reclaim()

    assert not any(path.exists() for path in gone)
    assert all(path.exists() for path in (stranger / "README", unpushed / "work.txt", draft))


def test_a_clone_names_its_origin_and_belongs_to_the_main_checkout(world, repos):
    register(world, repos.worktree("linked"))
    register(world, repos.clone("agents"))
    by_url, by_path = repos.clone(world.tmp / "by-url"), repos.clone(world.tmp / "by-path", of=repos.main)
    repos.git(by_url, "remote", "set-url", "origin", "https://me:secret@server.invalid/shop")
    repos.git(by_path, "remote", "add", "fork", "https://me:secret@fork.invalid/a")
    world.run("keep", repos.main)

    scan = world.scan()

    assert scan.item(path=str(by_path))["note"] == f"a clone of {repos.main}; its remote fork is https://fork.invalid/a"
    item = scan.item(path=str(by_url))
    assert item["note"] == f"a clone of https://server.invalid/shop, the same project as {repos.main}"
    assert item["classification"] == "skipped_protected"


def test_a_clone_stays_while_another_borrows_from_it(world, repos):
    lender, control = repos.clone(world.tmp / "lender"), repos.clone(world.tmp / "control")
    scan = world.scan()
    repos.clone(world.tmp / "borrower", "--shared", of=lender)

    world.apply(scan)

    assert (lender.exists(), control.exists()) == (True, False)


def test_a_home_in_the_temporary_directory_is_not_temporary(world, repos):
    world.variables["TMPDIR"] = str(world.base)
    mine, control = repos.clone(world.home / "mine"), repos.clone(world.base / "control")

    world.reclaim()

    assert (mine.exists(), control.exists()) == (True, False)
