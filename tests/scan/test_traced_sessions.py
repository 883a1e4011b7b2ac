"""A kept repository covers each session that ran in it or in one of its worktrees, however the session shows that."""

import json

import pytest
import zstandard

from support.claude import turn
from support.copilot import Copilot
from support.worktrees import Repos, register

REMOTE = "git@server.invalid:team/shop.git"


@pytest.fixture
def shop(world):
    return Repos(world)


@pytest.fixture(params=[True, False], ids=["kept", "control"])
def stays_only_if_kept(request, world):
    def check(project, record):
        world.run("keep", project if request.param else world.write("src/unrelated/README").parent)
        world.reclaim()
        assert record.exists() == request.param

    return check


def append(path, *records):
    with path.open("a") as file:
        file.writelines(json.dumps(each, separators=(",", ":")) + "\n" for each in records)


def record_first(path, **facts):
    path.write_text(path.read_text().replace('"cwd"', f'{json.dumps(facts)[1:-1]},"cwd"', 1))
    return path


@pytest.mark.parametrize("compressed", [False, True])
def test_a_thread_that_was_resumed_there_for_a_long_turn(codex, shop, stays_only_if_kept, compressed):
    path, at = codex.thread(project="notes").rollout, "2020-01-02T10:00:00.000Z"
    output = {"type": "function_call_output", "output": "x" * 600_000}
    append(path, {"timestamp": at, "type": "turn_context", "payload": {"cwd": str(shop.main)}})
    append(path, {"timestamp": at, "type": "response_item", "payload": output})
    if compressed:
        path.write_bytes(zstandard.compress(path.read_bytes()))
        path = path.rename(f"{path}.zst")

    stays_only_if_kept(shop.main, path)


@pytest.mark.parametrize("others_is_there", [False, True])
def test_a_worktree_whose_path_another_repository_used_too(world, codex, shop, stays_only_if_kept, others_is_there):
    other = Repos(world, "other")
    shop.git(shop.main, "remote", "set-url", "origin", REMOTE)
    thread = codex.thread(project=(place := other.worktree(world.home / "src/hotfix")))
    record_first(thread.rollout, git={"repository_url": REMOTE})
    if not others_is_there:
        world.scan()
        other.git(other.main, "worktree", "remove", place)

    stays_only_if_kept(shop.main, thread.rollout)


def test_a_removed_worktree_whose_folder_an_editor_left_behind(world, claude, shop, stays_only_if_kept):
    session = claude.session(project=world.write("src/shop-fix/.idea/workspace.xml").parents[1])
    register(world, shop.main)

    stays_only_if_kept(shop.main, record_first(session.transcript, gitBranch="fix"))


@pytest.mark.parametrize("harness", ["codex", "copilot"])
def test_a_removed_worktree_of_which_only_the_branch_was_recorded(world, codex, shop, stays_only_if_kept, harness):
    shop.git(shop.main, "worktree", "add", "-b", "fix-login", place := world.home / ".cursor/worktrees/x/a")
    if harness == "codex":
        record = record_first(codex.thread(project=place).rollout, git={"branch": "fix-login"})
    else:
        record = Copilot(world).session(project=place, workspace="branch: fix-login").folder
    shop.git(shop.main, "worktree", "remove", place)

    stays_only_if_kept(shop.main, record)


def test_a_session_that_moved_into_a_worktree_that_no_scan_saw(world, claude, shop, stays_only_if_kept):
    session = claude.session(project="notes")
    append(session.transcript, turn(session, "more", cwd=str(world.home / "src/shop-fix")))

    stays_only_if_kept(shop.main, session.transcript)


@pytest.mark.parametrize("submodule", [False, True])
def test_a_worktree_of_a_checkout_whose_git_directory_is_elsewhere(world, claude, shop, stays_only_if_kept, submodule):
    if submodule:
        shop.git(shop.main, "-c", "protocol.file.allow=always", "submodule", "add", Repos(world, "lib").origin, "lib")
    else:
        shop.git(shop.main, "init", "--separate-git-dir", world.home / "shop.git")
    checkout = shop.main / "lib" if submodule else shop.main
    shop.git(checkout, "worktree", "add", "-b", "fix", place := world.home / "anywhere/a")

    stays_only_if_kept(checkout, claude.session(project=place).transcript)


@pytest.mark.parametrize("kept", [True, False])
def test_a_directory_that_a_session_visited_does_not_say_whose_worktree_it_ran_in(world, claude, shop, kept):
    session, library = claude.session(project=".claude-squad/worktrees/fix"), Repos(world, "library")
    append(session.transcript, turn(session, "There", cwd=str(library.main)))
    session.project.rmdir()
    if kept:
        world.run("keep", shop.main)

    world.reclaim()

    assert session.transcript.exists() is kept


@pytest.mark.parametrize("case", ["another's", "kept", "entered later", "from a gone worktree"])
def test_the_checkout_that_a_worktree_was_made_from_says_whose_it_was(world, claude, shop, case):
    session, library = claude.session(project="worktrees/fox", scratchpad=True), Repos(world, "library")
    origin = {"kept": shop.main, "from a gone worktree": world.home / "worktrees/owl"}.get(case, library.main)
    worktree = world.home / "worktrees/elk" if case == "entered later" else session.project
    state = {"originalCwd": str(origin), "worktreePath": str(worktree)}
    append(session.transcript, {"type": "worktree-state", "worktreeSession": state})
    session.project.rmdir()
    world.run("keep", shop.main)

    world.reclaim()

    assert session.transcript.exists() is session.scratchpad.exists() is (case != "another's")


@pytest.mark.parametrize("branch", ["fix/login", "main"])
def test_a_gone_folder_off_the_main_branch_may_have_been_a_kept_projects_worktree(world, claude, shop, branch):
    session = claude.session(project="src/hotfix")
    record_first(session.transcript, gitBranch=branch)
    session.project.rmdir()
    world.run("keep", shop.main)

    world.reclaim()

    assert session.transcript.exists() is (branch != "main")
