"""A repeat scan reuses idle build output, an apply walks no more than it must, and neither shortcut costs data."""

import math
import os
import sys
import traceback
from collections import Counter
from contextlib import contextmanager

import pytest

from reclaimd.host import walk
from reclaimd.host.git import Git
from reclaimd.reclaim.recheck import Recheck
from reclaimd.sources.checkouts import outputs
from reclaimd.units import DAY
from support import cargo
from support.build_output import add_package, later, node_modules, pnpm_modules, venv
from support.system import mode
from support.worktrees import Repos, register


@pytest.fixture
def repos(world):
    repos = Repos(world)
    for name in ("package.json", "package-lock.json", "pnpm-lock.yaml", "requirements.txt"):
        world.write(repos.main / name, "{}\n")
    repos.commit(repos.main)
    repos.git(repos.main, "push")
    register(world, repos.main)
    return repos


@contextmanager
def counting_looks(file):
    """Yields a list that gets an entry, saying who asked, each time a walk passes the file."""
    lstat, inode, looks = os.lstat, file.stat().st_ino, []

    def counting(path, **where):
        status = lstat(path, **where)
        if (path, status.st_ino) == (file.name, inode) and sys._getframe(1).f_globals is vars(walk):
            by_source = any("/reclaimd/sources/" in frame.filename for frame in traceback.extract_stack())
            looks.append("source" if by_source else "other")
        return status

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "lstat", counting)
        yield looks


def is_walked(world, file, *arguments):
    with counting_looks(file) as looks:
        world.scan(*arguments)
    return bool(looks)


def findings(scan):
    return {key: scan[key] for key in ("items", "summary", "notes", "advice")}


def edit_in_place(file):
    """No directory's time moves, so only a walk can see it. It is dated long ago, so that age alone keeps nothing."""
    with file.open("a") as stream:
        stream.write("my fix\n")
    later(file)


def busy_worktree(world, repos, name="task"):
    """It has work in it, and so gets no removal line, for which a scan would walk it."""
    return world.write(repos.worktree(name) / "notes.txt").parent


def npm_in_worktree(world, repos):
    return node_modules(world, busy_worktree(world, repos)) / "left-pad/index.js"


def pnpm_in_worktree(world, repos):
    return pnpm_modules(world, busy_worktree(world, repos), world.home / "store") / "left-pad/0.js"


def venv_in_worktree(world, repos):
    return next(venv(world, busy_worktree(world, repos)).rglob("tiny.py"))


def npm_in_clone(world, repos):
    return node_modules(world, repos.clone("task")) / "left-pad/index.js"


def target_in(world, project):
    script = cargo.target(world, project) / "debug/build/my-app-0123456789abcdef"
    generated = world.write(script / "out/generated.rs")
    world.write(script / "output")
    return generated


def target_in_clone(world, repos):
    return target_in(world, repos.clone("task"))


def target_in_project(world, repos):
    return target_in(world, repos.main)


IN_WORKTREES = [npm_in_worktree, pnpm_in_worktree, venv_in_worktree]
EVERYWHERE = [*IN_WORKTREES, npm_in_clone, target_in_clone, target_in_project]


@pytest.mark.parametrize("make", EVERYWHERE)
def test_idle_tree_is_walked_once_a_day_and_still_deleted(world, repos, make):
    file = make(world, repos)
    first = world.scan()
    with counting_looks(file) as looks:
        assert findings(world.scan()) == findings(first)
    assert not looks
    assert is_walked(world, file, "--full")
    world.now += DAY
    assert [is_walked(world, file), is_walked(world, file)] == [True, False]
    world.reclaim()
    assert not file.exists()


@pytest.mark.parametrize("make", EVERYWHERE)
def test_edit_that_stamps_miss_is_kept_by_the_apply(world, repos, make):
    file, control = make(world, repos), node_modules(world, repos.worktree("control"))
    first = world.scan()
    edit_in_place(file)
    stale = world.scan()
    assert findings(stale) == findings(first)

    receipt = world.apply(stale)

    assert sorted(item["outcome"] for item in receipt["items"]) == ["deleted", "skipped"]
    assert (file.read_text().endswith("my fix\n"), control.exists()) == (True, False)
    assert world.scan("--full")["summary"]["candidates"] == 0


@pytest.mark.parametrize("edited", [False, True])
@pytest.mark.parametrize(
    "command", ["scan -v", "scan --format json", "scan --harness worktrees", "list --kind worktree"]
)
def test_removal_line_is_never_given_on_the_strength_of_stamps(world, repos, command, edited):
    file = node_modules(world, top := repos.worktree("task")) / "left-pad/index.js"
    world.write(top / "README", "x" * 11 * 10**6)  # Large enough for advice.
    repos.git(top, "commit", "-am", "Grow")
    repos.git(top, "push", "origin", "HEAD:main")
    assert "worktree remove" in world.run("scan").out
    if edited:
        edit_in_place(file)

    with counting_looks(file) as looks:
        brief = world.run("scan").out

    assert not looks
    assert ("worktree remove" in brief, "reclaimd list --kind worktree" in brief) == (False, True)
    assert ("worktree remove" in world.run(*command.split()).out) == (not edited)


def test_edit_that_stamps_miss_is_kept_even_if_it_is_in_the_clones_fingerprint(world, repos):
    file, control = npm_in_clone(world, repos), repos.clone("control")
    target = cargo.target(world, repos.root / "task")
    world.scan()
    edit_in_place(file)
    world.write(target / ".rustc_info.json", "{ }")  # The clone is measured anew, but its node_modules is not.
    world.reclaim()
    assert (file.exists(), control.exists()) == (True, False)


CHANGES = {
    "lock file": lambda world, _repos, top: world.write(top / "package-lock.json", '{"packages": {"other": {}}}'),
    "no package.json": lambda _world, _repos, top: (top / "package.json").unlink(),
    "mark": lambda _world, _repos, top: os.utime(top / "node_modules/.package-lock.json", (1e9, 1e9)),
    "file at the top": lambda world, _repos, top: world.write(top / "node_modules/notes.txt"),
    "file in a package": lambda world, _repos, top: later(world.write(top / "node_modules/left-pad/mine.js")),
    "staged": lambda _world, repos, top: repos.git(top, "add", "-f", "node_modules/left-pad/index.js"),
    "not ignored": lambda world, _repos, top: world.write(top / ".gitignore", ""),
    "pip install": lambda world, _repos, top: add_package(world, top / ".venv", "by_hand"),
    "file in a profile": lambda world, _repos, top: world.write(top / "target/debug/app.db"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("form", ["worktree", "clone"])
def test_change_that_stamps_see_is_noticed_at_once(world, repos, form, change):
    top = getattr(repos, form)("task")
    node_modules(world, top), venv(world, top), cargo.target(world, top)
    before = world.scan()
    CHANGES[change](world, repos, top)
    assert findings(before) != findings(world.scan()) == findings(world.scan("--full"))


def test_link_out_of_a_reused_tree_still_keeps_its_destination(world, repos):
    used, user = (node_modules(world, repos.worktree(name)) for name in ("used", "user"))
    (user / "left-pad/shared").symlink_to(used / "left-pad")
    for _scan in range(2):
        assert "links to" in world.scan().item(path=str(used), classification="skipped_protected")["reason"]


@pytest.mark.parametrize("use", ["process", "session", "source file", "commit", "own file"])
def test_tree_in_a_used_checkout_is_not_reused(world, repos, claude, use):
    file, control = (
        npm_in_worktree(world, repos),
        node_modules(world, busy_worktree(world, repos, "control")) / "left-pad/index.js",
    )
    top = repos.root / "task"
    if use == "session":
        world.set_age(claude.session(project=top).transcript, days=1)
    elif use != "process":
        paths = {"source file": top / "README", "commit": repos.git_dir(top) / "logs/HEAD", "own file": file}
        world.set_age(paths[use], days=1)
    world.scan()
    if use == "process":
        world.spawn("editor", directory=top)
    assert [is_walked(world, file), is_walked(world, control)] == [True, False]


def test_failed_read_of_a_lock_file_is_not_remembered(world, repos):
    top = npm_in_worktree(world, repos).parents[2]
    (top / "package-lock.json").unlink()
    (top / "package-lock.json").symlink_to(lock := world.write("elsewhere/package-lock.json", "{}"))
    with mode(lock, 0):
        assert world.scan().item(kind="build-output")["classification"] == "skipped_ambiguous"
    assert world.scan().item(kind="build-output")["classification"] == "candidate"


def npm_in_dirty_clone(world, repos):
    file = npm_in_clone(world, repos)
    world.write(repos.root / "task/notes.txt")
    return file


@pytest.mark.parametrize("make", [*IN_WORKTREES, npm_in_dirty_clone, target_in_project])
def test_source_walks_build_output_once_in_an_apply(world, repos, make):
    file = make(world, repos)
    if make is not target_in_project:
        cargo.target(world, repos.root / "task")  # A sibling's check must not walk the tree again.
    scan = world.scan()
    with counting_looks(file) as looks:
        assert world.apply(scan)["result"] == "complete"
    assert looks.count("source") == 1


def test_link_made_after_the_plan_from_one_planned_tree_keeps_the_other(world, repos):
    used, user, control = (node_modules(world, repos.worktree(name)) for name in ("a", "b", "control"))
    scan = world.scan()
    (user / "shared").symlink_to(used / "left-pad")
    world.apply(scan)
    assert (used.exists(), user.exists(), control.exists()) == (True, True, False)


def workspace(world, repos, members):
    top = repos.worktree("task")
    return [node_modules(world, world.write(top / f"member{n}/package.json").parent) for n in range(members)]


def test_many_folders_of_one_worktree_share_a_look(world, repos, monkeypatch):
    installs, scan, asked, ask = workspace(world, repos, 12), world.scan(), Counter(), Git.ask
    monkeypatch.setattr(outputs, "_OWN_LOOKS_SECONDS", 0)
    monkeypatch.setattr(outputs, "_LOOK_LIFE_SECONDS", math.inf)
    monkeypatch.setattr(Git, "ask", lambda *words, **options: asked.update(words[2:3]) or ask(*words, **options))
    with counting_looks(repos.root / "task/README") as looks:
        world.apply(scan)
    assert not any(map(os.path.exists, installs))
    assert max(len(looks), asked["ls-files"]) == 1 + outputs._OWN_LOOKS


@pytest.mark.parametrize("event", ["staging", "no longer ignored", "edit after a while", "edit while looks are cheap"])
def test_shared_look_ends_when_git_is_used_or_time_passes(world, repos, monkeypatch, event):
    installs, top = workspace(world, repos, 6), repos.root / "task"
    monkeypatch.setattr(outputs, "_OWN_LOOKS_SECONDS", 0)
    monkeypatch.setattr(outputs, "_LOOK_LIFE_SECONDS", -1 if event == "edit after a while" else math.inf)
    if event == "edit while looks are cheap":
        monkeypatch.setattr(outputs, "_OWN_LOOKS_SECONDS", math.inf)
    world.write(world.inbox / "plan.toml", world.ballot(world.scan()))

    def use_the_last():
        if len(left := [each for each in installs if each.exists()]) == 1:
            if event == "staging":
                repos.git(top, "add", "-f", left[0] / "left-pad/index.js")
            elif event == "no longer ignored":
                world.write(top / ".gitignore", "!node_modules\n")
            else:
                later(world.write(top / "README"))
        return False

    world.work_inbox(should_stop=use_the_last)
    assert sum(map(os.path.exists, installs)) == 1


@pytest.mark.parametrize("edited", [False, True])
def test_edit_deep_in_a_source_folder_with_the_name_of_build_output_keeps_the_worktrees_output(world, repos, edited):
    install = node_modules(world, top := repos.worktree("task"))
    source = world.write(top / "src/target/x86/generator.c")
    repos.git(top, "add", "-f", "src")
    world.write(world.inbox / "plan.toml", world.ballot(world.scan()))
    verdict = Recheck.verdict

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Recheck, "verdict", lambda *given: (edited and world.set_age(source, days=0), verdict(*given))[1])
        world.work_inbox()

    assert install.exists() == edited
