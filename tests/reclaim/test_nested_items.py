"""An item that lies in another source's item is judged with it at the second look too."""

import pytest

from support.build_output import node_modules
from support.worktrees import Repos, register


@pytest.fixture
def repos(world):
    repos = Repos(world)
    register(world, repos.main)
    return repos


@pytest.mark.parametrize("since", ["nothing", "pinned", "resumed"])
def test_build_output_in_a_scratchpad_stays_with_its_session(world, claude, repos, since):
    world.write(repos.main / "package.json")
    repos.commit(repos.main, "package-lock.json")
    session = claude.session(scratchpad=True)
    install = node_modules(world, repos.worktree(session.scratchpad / "scratchpad/try"))
    scan = world.scan("--kind", "build-output")
    if since == "pinned":
        world.run("keep", session.id)
    elif since == "resumed":
        claude.open(session)

    world.apply(scan)

    assert install.exists() == (since != "nothing")


@pytest.mark.parametrize("borrowed", [False, True])
def test_a_scratchpad_stays_for_a_clone_in_it_that_has_become_a_remote(world, claude, repos, borrowed):
    scratchpad = claude.session(scratchpad=True).scratchpad
    clone = repos.clone(scratchpad / "scratchpad/worktrees/try")
    world.configure(f'[harnesses.worktrees]\nroots = ["{clone.parent}"]')
    scan = world.scan()
    if borrowed:
        repos.git(repos.main, "remote", "add", "backup", clone)

    world.apply(scan)

    assert clone.exists() == borrowed
