"""A file that only seems to have a copy, by way of a link or of its letter case, keeps its tree."""

import os

import pytest

from support.worktrees import Repos, register


@pytest.fixture
def repos(world):
    register(world, (repos := Repos(world)).main)
    return repos


@pytest.mark.parametrize("original", ["a copy", "a link to the file", "a link to its folder"])
def test_a_file_in_a_standalone_server_is_no_copy_of_itself(world, repos, original):
    repos.commit(repos.main, ".gitignore", "/worktrees/\n.next/\n/data\n")
    repos.commit(repos.main, "package.json", "{}")
    top = repos.worktree("task")
    os.utime(database := world.write(top / ".next/standalone/data/app.db", "rows"), (1000, 1000))
    for name in ("standalone/server.js", "BUILD_ID", "trace"):
        world.write(top / ".next" / name)
    if original == "a copy":
        world.write(top / "data/app.db", "rows")
    elif original == "a link to the file":
        (top / "data").mkdir()
        (top / "data/app.db").symlink_to(database)
    else:
        (top / "data").symlink_to(database.parent)

    world.reclaim()

    assert database.exists() == (original != "a copy")


@pytest.mark.linux_only
def test_ignorecase_on_a_disk_that_heeds_case_hides_no_untracked_file(world, repos):
    clone, control = repos.clone("task"), repos.clone("control")
    for each in (clone, control):
        repos.git(each, "config", "core.ignorecase", "true")
    notes = world.write(clone / "readme", "the only copy")

    world.reclaim()

    assert (notes.exists(), control.exists()) == (True, False)
