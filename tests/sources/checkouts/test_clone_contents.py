"""A clone is more than its commits. Each test applies its plan beside a clone that must go."""

import hashlib
import json
import os

import pytest

from support.cargo import target
from support.worktrees import Repos, register

LFS_HOOK = '#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { echo >&2 "not found"; exit 2; }\ngit lfs pre-push "$@"\n'
MODEL = b"weights" * 100
DIGEST = hashlib.sha256(MODEL).hexdigest()
LFS_OBJECT = f"lfs/objects/{DIGEST[:2]}/{DIGEST[2:4]}/{DIGEST}"


@pytest.fixture
def repos(world):
    register(world, (repos := Repos(world)).main)
    return repos


def reason_it_stays(repos, clone):
    control, scan = repos.clone("control"), repos.world.scan()
    repos.world.apply(scan)
    assert (clone.exists(), control.exists()) == (True, False)
    return scan.item(path=str(clone))["reason"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("hooks/pre-commit", "#!/bin/sh\nmake lint\n"),
        ("hooks/pre-push", LFS_HOOK + "make test\n"),
        ("hooks/lib/helper.sh", "true\n"),
        ("info/exclude", "# mine\n*.local\n"),
        ("info/attributes", "*.bin -diff\n"),
        ("rr-cache/0123/postimage", "resolved\n"),
        ("description", "Where I tried the new parser\n"),
    ],
)
def test_a_file_of_the_users_own_in_git_keeps_a_clone(world, repos, name, content):
    clone = repos.clone("clone")
    world.write(clone / ".git" / name, content)

    assert reason_it_stays(repos, clone) == f"a fresh clone would lack its .git/{name}"


@pytest.mark.parametrize("key", ["alias.ship", "branch.main.description", "user.signingkey"])
def test_a_setting_of_its_keeps_a_clone(repos, key):
    repos.git(clone := repos.clone("clone"), "config", key, "mine")

    assert reason_it_stays(repos, clone) == f"a fresh clone would lack its setting {key}"


def test_what_git_and_lfs_write_by_themselves_goes(world, repos):
    world.write(".gitconfig", "[alias]\nst = status\n")
    repos.git(world.base, "clone", repos.origin, clone := repos.root / "with templates")
    for setting in (("alias.st", "status"), ("user.email", "dev@example.org"), ("core.hooksPath", ".husky/_")):
        repos.git(clone, "config", *setting)
    repos.git(clone, "checkout", "-b", "topic", "--track", "origin/main")
    world.write(clone / ".git/hooks/pre-push", LFS_HOOK)

    world.reclaim()

    assert not clone.exists()


def test_a_dropped_stash_that_maintenance_packed_keeps_a_clone(world, repos):
    clone, control = repos.clone("clone"), repos.clone("control")
    world.write(clone / "README", "an idea\n")
    repos.git(clone, "stash")
    repos.git(clone, "stash", "drop")
    for each in (clone, control) * 2:  # The second run deletes the loose copies.
        repos.git(each, "maintenance", "run", "--task=loose-objects")

    world.reclaim()

    assert (clone.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("packed", [False, True])
def test_a_dropped_stash_keeps_a_clone_until_it_is_pruned(world, repos, packed):
    world.write((clone := repos.clone("clone")) / "README", "an idea\n")
    repos.git(clone, "stash")
    if packed:
        repos.git(clone, "gc")
    repos.git(clone, "stash", "drop")

    assert "is on no branch" in reason_it_stays(repos, clone)
    repos.git(clone, "gc", "--prune=now")
    world.reclaim()
    assert not clone.exists()


@pytest.mark.parametrize("undo", [("rm", "-f", "draft.txt"), ("reset", "--hard")])
@pytest.mark.parametrize("committed", [False, True])
def test_a_file_that_was_only_staged_keeps_a_clone_unless_a_commit_followed(world, repos, committed, undo):
    world.write((clone := repos.clone("clone", of=repos.origin)) / "draft.txt", "a draft\n")
    repos.git(clone, "add", "draft.txt")
    repos.git(clone, *undo)
    if committed:
        repos.commit(clone)
        repos.git(clone, "push")

    world.reclaim()

    assert clone.exists() != committed


@pytest.mark.parametrize("then", [("commit", "-m", "nothing to commit"), ("gc", "--cruft")])
def test_a_staged_file_keeps_a_clone_after_a_failed_commit_or_a_gc(world, repos, then):
    repos.commit(clone := repos.clone("clone", of=repos.origin))
    repos.git(clone, "push")
    world.write(clone / "draft.txt", "a draft\n")
    repos.git(clone, "add", "draft.txt")
    repos.git(clone, "reset", "--hard")
    repos.git(clone, *then, check=False)

    assert "the staged or merged file" in reason_it_stays(repos, clone)


def test_a_dropped_stash_keeps_its_clone_but_not_a_hard_linked_clone_of_that(world, repos):
    world.write((first := repos.clone("first")) / "README", "an idea\n")
    repos.git(first, "stash")
    repos.git(first, "stash", "drop")
    repos.git(repos.root, "clone", "--template=", first, second := repos.root / "second")
    repos.git(second, "remote", "set-url", "origin", repos.origin)

    assert "is on no branch" in reason_it_stays(repos, first)
    assert not second.exists()


def test_an_lfs_object_keeps_a_clone_until_a_remote_has_it(world, repos):
    clone = repos.clone("clone", of=repos.origin)
    world.write(clone / ".git" / LFS_OBJECT, MODEL)

    assert reason_it_stays(repos, clone) == f"nothing shows that its Git LFS object {DIGEST[:8]} was uploaded"
    world.write(repos.origin / LFS_OBJECT, MODEL)
    world.reclaim()
    assert not clone.exists()


def test_a_file_whose_only_lfs_copy_is_in_the_checkout_keeps_a_clone(world, repos):
    clone = repos.clone("clone", of=repos.origin)
    repos.git(clone, "config", "filter.lfs.clean", "cat >/dev/null; echo version https://git-lfs.github.com/spec/v1")
    world.write(clone / ".gitattributes", "*.bin filter=lfs\n")
    world.set_age(world.write(clone / "model.bin", MODEL), days=100)
    repos.commit(clone)
    repos.git(clone, "push")

    assert reason_it_stays(repos, clone) == "model.bin is in Git LFS, and nothing shows that it was uploaded"
    world.write(repos.origin / LFS_OBJECT, MODEL)
    world.reclaim()
    assert not clone.exists()


@pytest.mark.parametrize("when", ["before the plan", "after the plan"])
def test_a_clone_in_a_scratchpad_stays_while_a_known_repository_has_it_as_a_remote(world, claude, repos, when):
    used, other = (claude.session(project="src/site", scratchpad=True).scratchpad for _ in range(2))
    clones = [repos.clone(scratchpad / "clone") for scratchpad in (used, other)]
    scan = world.scan("--harness", "claude")
    repos.git(repos.main, "remote", "add", "agent", clones[0])

    world.apply(scan if when == "after the plan" else world.scan("--harness", "claude"))

    assert [clone.exists() for clone in clones] == [True, False]


def test_a_clone_stays_while_one_in_a_scratchpad_borrows_its_objects(world, claude, repos):
    lender = repos.clone("lender")
    borrower = repos.clone(claude.session(scratchpad=True).scratchpad / "clone", "--reference", lender)
    world.write(borrower / "work.txt")

    assert reason_it_stays(repos, lender) == f"{borrower} borrows its objects"


def test_a_staged_file_that_git_packed_at_once_keeps_a_clone(world, repos):
    clone, control = repos.clone("clone"), repos.clone("control")
    world.write(clone / "data.bin", "x" * 5000)
    repos.git(clone, "-c", "core.bigFileThreshold=1k", "add", "data.bin")
    repos.git(clone, "reset", "--hard")
    for pack in (clone / ".git/objects/pack").iterdir():
        os.utime(pack, (later := pack.stat().st_mtime + 60, later))

    world.reclaim()

    assert (clone.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_filter_counts_wherever_the_users_git_settings_are(world, repos, is_installed):
    settings = world.write("dotfiles/git", '[filter "strip"]\nclean = sed /result/d\n' * is_installed)
    world.variables["GIT_CONFIG_GLOBAL"] = str(settings)
    repos.commit(repos.main, ".gitattributes", "README filter=strip\n")
    repos.commit(repos.main, "README", "code\n")
    repos.git(repos.main, "push")
    clone, control = repos.clone("clone"), repos.clone("control")
    world.write(clone / "README", "code\nresult\n")
    os.utime(clone / "README", (1e9, 1e9))
    repos.git(clone, "-c", "filter.strip.clean=sed /result/d", "add", "README")

    world.reclaim()

    assert (clone.exists(), control.exists()) == (True, False)


def test_a_large_fetch_that_prunes_a_branch_leaves_a_clone_offered(world, repos):
    repos.git(repos.main, "checkout", "-b", "merged")
    repos.commit(repos.main, "feature")
    repos.git(repos.main, "push", "origin", "merged")
    repos.git(repos.main, "checkout", "main")
    rewrite = ["-c", f"url.file://{repos.origin}.insteadOf=git@server.invalid:shop.git"]
    repos.git(world.base, *rewrite, "clone", "--template=", "git@server.invalid:shop.git", clone := repos.root / "c")
    for number in range(120):
        world.write(repos.main / f"file{number}", str(number))
    repos.commit(repos.main, "last")
    repos.git(repos.main, "push", "origin", "main", ":merged")
    cloned = set((clone / ".git/objects/pack").iterdir())
    repos.git(clone, *rewrite, "fetch", "--all", "--prune")
    for pack in set((clone / ".git/objects/pack").iterdir()) - cloned:
        os.utime(pack, (later := pack.stat().st_mtime + 60, later))

    world.reclaim()

    assert not clone.exists()


@pytest.mark.parametrize(
    ("move", "stays"),
    [
        ("update-ref refs/remotes/origin/main HEAD", True),
        ("push . HEAD:refs/remotes/origin/main", True),
        ("fetch . main:refs/remotes/origin/fix", True),
        ("push", False),
        ("fetch origin main:refs/remotes/origin/fix", False),
    ],
)
def test_a_tracking_branch_counts_only_if_its_server_moved_it(world, repos, move, stays):
    rewrite = ["-c", f"url.{repos.origin}.insteadOf=git@server.invalid:shop.git"]
    repos.git(world.base, *rewrite, "clone", "--template=", "git@server.invalid:shop.git", clone := repos.root / "c")
    repos.commit(clone)
    if not stays and move != "push":
        repos.git(clone, "push", repos.origin, "main")
    repos.git(clone, *rewrite, *move.split())

    world.reclaim()

    assert clone.exists() == stays


def test_a_notebooks_results_keep_a_clone_after_their_filter_is_gone(world, repos):
    repos.commit(repos.main, "plot.ipynb", "code\n")
    repos.commit(repos.main, ".gitattributes", "*.ipynb text eol=crlf\n")
    repos.git(repos.main, "push")
    clone = repos.clone("clone")
    os.utime(world.write(clone / "plot.ipynb", "code\nresult\n"), (1e9, 1e9))
    attributes = f"core.attributesFile={world.write('attributes', '*.ipynb filter=strip')}"
    repos.git(clone, "-c", attributes, "-c", "filter.strip.clean=sed /result/d", "add", "plot.ipynb")

    assert "a filter keeps plot.ipynb" in reason_it_stays(repos, clone)


def test_a_pinned_session_keeps_the_clone_that_it_ran_in(world, claude, codex, repos):
    used, control, worktree = repos.clone("used"), repos.clone("control"), repos.worktree("registered")
    world.run("keep", *(claude.session(project=each).id for each in (used, worktree)))
    codex.sql("memories_1", "INSERT INTO stage1_outputs VALUES (?, 'Use tabs')", codex.thread(project=control).id)
    built = target(world, worktree)

    world.reclaim()

    assert (used.exists(), control.exists(), built.exists()) == (True, False, False)


def test_a_pinned_session_keeps_its_clone_after_its_harness_has_swept_it(world, claude, repos):
    used, control = repos.clone("used"), repos.clone("control")
    sessions = [claude.session(project=each / "src") for each in (used, control)]
    world.run("keep", sessions[0].id)
    for each in sessions:
        each.transcript.unlink()
    claude.session(project=repos.main)

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)


def test_the_apply_searches_a_large_named_session_for_its_clone(world, codex, repos, monkeypatch):
    monkeypatch.setattr("reclaimd.sources.agents.codex.rollout.SEARCHED_BYTES", 100)
    used, control = repos.clone("used"), repos.clone("control")
    thread = codex.thread(project=repos.main, pinned=True)
    records = {"type": "turn_context", "payload": {"cwd": str(used)}}, {"type": "event_msg", "payload": "x" * 200}
    thread.rollout.write_text(thread.rollout.read_text() + "".join(f"{json.dumps(each)}\n" for each in records))

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)


def test_a_remote_with_only_the_last_commit_does_not_count(world, repos):
    cut, whole = (repos.clone(name, of=repos.origin) for name in ("cut", "whole"))
    for clone, options in ((cut, ["--depth=1"]), (whole, [])):
        repos.git(clone, "remote", "add", "backup", backup := world.base / f"{clone.name}.git")
        repos.git(world.base, "init", "--bare", "--template=", backup)
        for text in ("first", "second"):
            repos.commit(clone, content=text)
        repos.git(backup, "fetch", *options, clone.as_uri(), "main:main")
    repos.commit(repos.main, "unrelated")
    repos.git(world.base / "whole.git", "fetch", "--depth=1", repos.main.as_uri(), "main:unrelated")
    register(world, repos.main)

    world.reclaim()

    assert (cut.exists(), whole.exists()) == (True, False)


@pytest.mark.parametrize("depth", [1, 2])
def test_a_shallow_remote_with_a_later_commit_counts_only_for_what_it_fetched(world, repos, depth):
    clone = repos.clone("first", of=repos.origin)
    repos.commit(clone, content="first")
    repos.commit(later := repos.clone(world.base / "later", of=clone), content="second")
    repos.git(repos.origin, "fetch", f"--depth={depth}", later.as_uri(), "main:later")
    register(world, repos.main)

    world.reclaim()

    assert clone.exists() == (depth == 1)


@pytest.mark.parametrize("is_temporary", [True, False])
def test_a_remote_in_a_temporary_directory_does_not_save_a_commit(world, repos, is_temporary):
    clone, remote = repos.clone("first", of=repos.origin), (world.tmp if is_temporary else world.home) / "try.git"
    repos.commit(clone, content="mine")
    repos.git(clone, "init", "--bare", remote)
    repos.git(clone, "remote", "add", "try", remote)
    repos.git(clone, "push", "try", "main")
    register(world, repos.main)

    world.reclaim()

    assert clone.exists() is is_temporary
