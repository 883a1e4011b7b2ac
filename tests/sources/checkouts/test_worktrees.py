"""Every test applies its plan, beside a clean clone that must go."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from reclaimd.host import git as host_git
from support import cargo
from support.build_output import TAG
from support.system import mode
from support.worktrees import Repos, cleanup, register, unmounted, unreadable


@pytest.fixture
def repos(world):
    repos = Repos(world)
    world.directory = repos.main
    return repos


def stays(repos, path, classification, reason="", *arguments):
    """Only the control goes. Returns the item."""
    control = repos.clone("control")
    before = {key: value for key, value in repos.world.snapshot().items() if not key.startswith(str(control))}
    dry_run, _receipt = cleanup(repos.world, "--worktrees", *arguments)
    item = dry_run.item(path=str(path))
    assert (item["classification"], reason in item["reason"]) == (f"skipped_{classification}", True), item
    assert repos.world.snapshot() == before
    return item


def goes(repos, path):
    _dry_run, receipt = cleanup(repos.world, "--worktrees")
    assert receipt.item(path=str(path))["classification"] == "deleted"
    assert not path.exists()


def edited(repos, path):
    repos.world.write(path / "README", "edited\n")


def staged(repos, path):
    repos.world.write(path / "new.txt")
    repos.git(path, "add", "new.txt")


def untracked_and_unshown(repos, path):
    repos.git(path, "config", "status.showUntrackedFiles", "no")
    repos.world.write(path / "notes.txt")


def ignored_secret(repos, path):
    repos.world.write(path / ".env")


def ignored_lookalike(repos, path):
    repos.world.write(path / "target/results.csv")


def nested_repository(repos, path):
    repos.commit(repos.clone(path / "node_modules/patched"))


def nested_dirty_worktree(repos, path):
    edited(repos, repos.worktree(path / "vendor/inner", of=Repos(repos.world, "other").main))


def assumed_unchanged(repos, path):
    repos.git(path, "update-index", "--assume-unchanged", "README")
    edited(repos, path)


def skipped_worktree(repos, path):
    repos.git(path, "update-index", "--skip-worktree", "README")
    edited(repos, path)


def paused_rebase(repos, path):
    edited(repos, path)
    repos.git(path, "-c", "sequence.editor=echo break >", "rebase", "-i", "--autostash", "HEAD")


def bisecting(repos, path):
    repos.git(path, "bisect", "start")


def detached_commit(repos, path):
    repos.git(path, "checkout", "--detach")
    repos.commit(path)


def reflog_commit(repos, path):
    repos.commit(path)
    repos.git(path, "reset", "--hard", "HEAD~")


def worktree_ref(repos, path):
    repos.git(path, "update-ref", "refs/worktree/saved", repos.git(path, "commit-tree", "-m", "x", "HEAD^{tree}"))


def no_upstream(repos, path):
    repos.git(path, "checkout", "-b", "topic")
    repos.commit(path)


def local_upstream(repos, path):
    no_upstream(repos, path)
    repos.git(path, "checkout", "--track", "-b", "follower", "topic")


def other_branch(repos, path):
    repos.git(path, "branch", "aside", repos.git(path, "commit-tree", "-m", "x", "HEAD^{tree}"))


def stashed(repos, path):
    edited(repos, path)
    repos.git(path, "stash")


def annotated_tag(repos, path):
    repos.git(path, "tag", "-m", "Release notes", "v1")


def packed_annotated_tag(repos, path):
    tag = f"object {repos.git(path, 'rev-parse', 'HEAD')}\ntype commit\ntag v1\n"
    text = repos.world.write("tag", f"{tag}tagger test <test> {int(time.time()) + 60} +0000\n\nRelease notes\n")
    repos.git(path, "update-ref", "refs/tags/v1", repos.git(path, "hash-object", "-w", "-t", "tag", text))
    repos.git(path, "gc")


def snapshot_ref(repos, path):
    staged(repos, path)
    repos.git(path, "update-ref", "refs/snapshots/1", repos.git(path, "write-tree"))
    repos.git(path, "reset", "--hard")


def forgotten_remote(repos, path):
    repos.git(path, "config", "--remove-section", "remote.origin")


def annexed(repos, path):
    repos.world.write(path / ".git/annex/objects/data")


def stripped_by_filter(repos, path):
    repos.git(path, "config", "filter.strip.clean", "head -n 1")
    repos.world.write(path / ".git/info/attributes", "README filter=strip\n")
    os.utime(repos.world.write(path / "README", "work\nresults\n"), (1e9, 1e9))
    repos.git(path, "add", "README")


def files_in_unused_submodule(repos, path):
    repos.git(path, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library")
    repos.git(path, "commit", "-m", "library")
    repos.git(path, "update-ref", "refs/remotes/origin/main", "HEAD")
    repos.world.write(path / "library/notes.txt")


def other_work_tree(repos, path):
    repos.git(path, "config", "core.worktree", repos.main)
    edited(repos, path)


IN_ANY_CHECKOUT = [
    (edited, "dirty", "README has uncommitted changes"),
    (staged, "dirty", "new.txt has uncommitted changes"),
    (untracked_and_unshown, "dirty", "notes.txt is untracked"),
    (ignored_secret, "dirty", ".env is ignored"),
    (ignored_lookalike, "dirty", "target is not proven build output"),
    (nested_repository, "dirty", "another repository"),
    (nested_dirty_worktree, "dirty", "another repository"),
    (assumed_unchanged, "dirty", "not to notice changes to README"),
    (skipped_worktree, "dirty", "not to notice changes to README"),
    (paused_rebase, "dirty", "a rebase is unfinished"),
    (bisecting, "dirty", "a bisection is unfinished"),
    (detached_commit, "unpushed", "is on no remote"),
    (reflog_commit, "unpushed", "is on no remote"),
    (worktree_ref, "unpushed", "refs/worktree/"),
    (no_upstream, "unpushed", "is on no remote"),
    (local_upstream, "unpushed", "is on no remote"),
]
IN_A_CLONE = [
    (other_branch, "unpushed", "on aside, is on no remote"),
    (stashed, "dirty", "a stash"),
    (annotated_tag, "unpushed", "refs/tags/v1"),
    (packed_annotated_tag, "unpushed", "refs/tags/v1"),
    (snapshot_ref, "unpushed", "refs/snapshots/1"),
    (forgotten_remote, "unpushed", "is on no remote"),
    (annexed, "dirty", ".git/annex may contain work"),
    (stripped_by_filter, "dirty", "a filter keeps README"),
    (files_in_unused_submodule, "dirty", "the submodule library contains files"),
    (other_work_tree, "dirty", "README has uncommitted changes"),
]


@pytest.mark.parametrize(("work", "classification", "reason"), IN_ANY_CHECKOUT + IN_A_CLONE)
def test_clone_with_work_stays(repos, work, classification, reason):
    work(repos, clone := repos.clone("clone"))
    stays(repos, clone, classification, reason)


@pytest.mark.parametrize(("work", "_classification", "reason"), IN_ANY_CHECKOUT)
def test_registered_worktree_with_work_gets_no_remove_line(repos, work, _classification, reason):
    work(repos, worktree := repos.worktree("linked"))
    assert stays(repos, worktree, "active_worktree", reason)["note"] is None


@pytest.fixture
def repointed(repos):
    """A clone of `main` that now names a server. It tracks a branch that `main` never pushed."""
    other_branch(repos, repos.main)
    clone = repos.clone("clone", "--no-local", of=repos.main)
    repos.git(clone, "remote", "set-url", "origin", "git@server.invalid:shop.git")
    return clone


def drop_branch(repos):
    repos.git(repos.main, "branch", "-D", "aside")


@pytest.mark.parametrize("is_fetched", [False, True])
def test_branches_from_before_a_clone_was_pointed_at_a_server_are_not_pushed(repos, repointed, is_fetched):
    drop_branch(repos)
    if is_fetched:
        repos.git(repointed, "-c", f"url.{repos.origin}.insteadOf=git@server.invalid:shop.git", "fetch")
    stays(repos, repointed, "unpushed", "origin/aside, may be on no remote")


def test_a_repointed_clone_goes_if_its_source_or_the_server_has_each_commit(repos, repointed):
    repos.commit(repointed)
    repos.git(repointed, "-c", f"url.{repos.origin}.insteadOf=git@server.invalid:shop.git", "push")
    goes(repos, repointed)


def test_a_repointed_clone_goes_once_a_fetch_shows_its_branches_on_the_server(repos, repointed):
    tip = repos.git(repos.main, "rev-parse", "aside")
    drop_branch(repos)
    repos.world.write(repointed / ".git/FETCH_HEAD", f"{tip}\tnot-for-merge\tbranch 'aside' of server.invalid:shop\n")
    goes(repos, repointed)


def clone_from_a_server(repos, place, name):
    """A clone of git@old.invalid:shop.git, whose remote has this name."""
    rewrite = f"url.{repos.origin}.insteadOf=git@old.invalid:shop.git"
    clone = repos.root / place
    repos.git(repos.main, "-c", rewrite, "clone", "--template=", "-o", name, "git@old.invalid:shop.git", clone)
    return clone


@pytest.mark.parametrize("name", ["origin", "upstream"])
def test_a_clone_that_was_pointed_at_another_server_stays_until_a_fetch_from_that_one(repos, name):
    clone = clone_from_a_server(repos, "clone", name)
    fetched = f"{repos.git(clone, 'rev-parse', 'HEAD')}\t\tbranch 'main' of"
    repos.world.write(clone / ".git/FETCH_HEAD", f"{fetched} old.invalid:shop\n")
    repos.git(clone, "remote", "set-url", name, "git@new.invalid:shop.git")
    stays(repos, clone, "unpushed", "run `git fetch --all --prune`")

    repos.world.write(clone / ".git/FETCH_HEAD", f"{fetched} new.invalid:shop\n")
    goes(repos, clone)


@pytest.mark.parametrize("hidden_by", ["an expired reflog", "a later remote", "a rename", "a push just before"])
def test_a_change_of_address_that_git_does_not_record_keeps_a_clone(repos, hidden_by):
    def clone_with_work(place):
        clone = clone_from_a_server(repos, place, "origin")
        if name == "fork":
            repos.git(clone, "remote", "add", name, "git@old.invalid:fork.git")
        repos.commit(clone, f"{place}.txt")
        rewrite = f"url.{repos.origin}.insteadOf={repos.git(clone, 'remote', 'get-url', name)}"
        repos.git(clone, "-c", rewrite, "push", "-u", name, f"HEAD:refs/heads/{place}")
        if hidden_by == "an expired reflog":
            repos.git(clone, "reflog", "expire", "--expire=now", "HEAD")
        return clone

    name = "fork" if hidden_by == "a later remote" else "origin"
    clone = clone_with_work("moved")
    time.sleep(0.02)  # File times are coarser than the clock.
    repos.git(clone, "remote", "set-url", name, "git@new.invalid:shop.git")
    if hidden_by == "a rename":
        repos.git(clone, "remote", "rename", name, "new")
    stays(repos, clone, "unpushed", "run `git fetch --all --prune`")
    repos.git(repos.origin, "branch", "-D", "moved")
    goes(repos, clone_with_work("unmoved"))


def test_a_clone_that_still_names_its_server_goes(repos):
    clone = clone_from_a_server(repos, "clone", "origin")
    repos.git(clone, "remote", "rename", "origin", "upstream")
    repos.git(clone, "remote", "set-url", "upstream", "https://old.invalid/shop")
    repos.git(clone, "remote", "add", "origin", "git@new.invalid:shop.git")
    goes(repos, clone)


@pytest.mark.parametrize("url", ["git@old.invalid:shop.git", "git+ssh://git@old.invalid/shop.git"])
def test_a_clone_goes_although_git_logged_its_address_without_the_user_name(repos, url):
    clone = repos.root / "clone"
    repos.git(repos.main, "-c", f"url.{repos.origin}.insteadOf={url}", "clone", "--template=", url, clone)
    repos.git(clone, "config", "--global", "url.git@second-account:.insteadOf", "git@old.invalid:")
    goes(repos, clone)


def follow_advice(world, item):
    subprocess.run(item["note"].partition(": ")[2], shell=True, env=world.variables, check=True)


def test_a_worktree_in_which_a_pinned_session_ran_gets_no_remove_line(world, codex, repos):
    worktrees = [repos.worktree(name) for name in ("pinned", "control")]
    codex.thread(project=worktrees[0] / "src", pinned=True)
    codex.thread(project=worktrees[1] / "src")

    scan = world.scan()

    assert ["worktree remove" in scan.item(path=str(each))["note"] for each in worktrees] == [False, True]


def test_idle_registered_worktree_stays_with_a_remove_line_that_works(repos):
    worktree = repos.worktree("it's $(linked)")
    other_branch(repos, repos.main)
    item = stays(repos, worktree, "active_worktree", "idle, clean and pushed")
    assert item["bytes"] > 0
    assert item["note"].startswith("to free ")
    follow_advice(repos.world, item)
    assert not worktree.exists()


@pytest.mark.parametrize(
    ("place", "marks", "warned_of"),
    [
        ("src/shop/.claude/worktrees/a", {"CLAUDE_BASE": "1" * 40}, None),
        (".claude-worktrees/shop/a", {"claude-desktop-worktree": ""}, None),
        (".codex/worktrees/1a2b/shop", {"codex-thread.json": "{}", "config.worktree": "[core]\nworktree=@"}, "Codex"),
        (".local/share/opencode/worktree/id/a", {}, "OpenCode"),
        ("src/shop/.gemini/worktrees/a", {}, "Gemini CLI"),
    ],
)
def test_worktree_that_an_agent_made_gets_its_remove_line(world, repos, place, marks, warned_of):
    worktree = repos.worktree(world.home / place)
    repos.git(repos.main, "config", "extensions.worktreeConfig", "true")
    for name, content in marks.items():
        world.write(repos.git_dir(worktree) / name, content.replace("@", str(worktree)))
    item = stays(repos, worktree, "active_worktree", "idle, clean and pushed")
    assert (f"its {warned_of} sessions resume only if" in item["reason"]) == ("resume" in item["reason"])
    assert ("resume" in item["reason"]) == bool(warned_of)
    follow_advice(world, item)
    assert not worktree.exists()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("config.worktree", "[core]\nworktree = /w\n[user]\nemail = me@work.invalid\n"),
        ("info/sparse-checkout", "/src/\n"),
        ("claude-desktop-worktree", "notes"),
        ("CLAUDE_BASE/patch", "diff"),
        ("another-tool.json", "{}"),
    ],
)
def test_anything_else_in_the_admin_directory_withholds_the_remove_line(world, repos, name, content):
    worktree = repos.worktree("linked")
    world.write(repos.git_dir(worktree) / name, content)
    assert stays(repos, worktree, "active_worktree", f"{name.partition('/')[0]} may contain work")["note"] is None


QWEN_SESSION = "3f2b8c1e-5a47-4d09-9c6e-7b1d2e8f4a60"


def qwens_worktree(world, repos, name, content):
    worktree = repos.worktree(repos.main / ".qwen/worktrees/a")
    world.write(repos.main / ".git/info/exclude", ".qwen-session\n")
    world.write(worktree / name, content)
    return worktree


def test_worktree_with_qwens_mark_gets_its_remove_line(world, repos):
    worktree = qwens_worktree(world, repos, ".qwen-session", QWEN_SESSION)
    follow_advice(world, stays(repos, worktree, "active_worktree", "idle, clean and pushed"))
    assert not worktree.exists()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".qwen-session", f"{QWEN_SESSION}\nmy notes\n"),
        (".qwen-session/id", QWEN_SESSION),
        ("notes/.qwen-session", QWEN_SESSION),
    ],
)
def test_lookalike_of_qwens_mark_withholds_the_remove_line(world, repos, name, content):
    worktree = qwens_worktree(world, repos, name, content)
    assert stays(repos, worktree, "active_worktree", ".qwen-session is ignored")["note"] is None


@pytest.mark.skipif(not os.path.exists("/proc/self/stat"), reason="the start time is read from /proc")
@pytest.mark.parametrize("ending", ["exit", "pid used again"])
def test_claudes_lock_counts_until_its_process_ends(world, repos, ending):
    worktree, claude = repos.worktree("linked"), world.spawn("claude")
    started = int(Path(f"/proc/{claude.pid}/stat").read_text().split()[21])
    lock = repos.git_dir(worktree) / "locked"
    world.write(lock, f"claude session linked (pid {claude.pid} start {started})\n")
    assert stays(repos, worktree, "active_worktree", "but locked: claude session")["note"] is None
    if ending == "exit":
        world.end(claude)
    else:
        world.write(lock, f"claude session linked (pid {claude.pid} start {started - 1})\n")
    follow_advice(world, stays(repos, worktree, "active_worktree", "session that locked it has ended"))
    assert not worktree.exists()


@pytest.mark.parametrize("how", ["locked", "in use", "recent"])
def test_busy_registered_worktree_gets_no_remove_line(world, repos, how):
    worktree = repos.worktree("linked")
    if how == "locked":
        repos.git(repos.main, "worktree", "lock", worktree)
    elif how == "in use":
        world.spawn("editor", directory=worktree / "src")
    else:
        world.set_age(worktree / "src/app.py", days=1)
    assert stays(repos, worktree, "active_worktree", "clean and pushed, but")["note"] is None


def test_another_repositorys_worktree_stays(world, repos):
    stays(repos, repos.worktree("foreign", of=Repos(world, "other").main), "active_worktree")


def test_registered_worktree_that_lost_its_git_file_stays(repos):
    (repos.worktree("linked") / ".git").unlink()
    stays(repos, repos.root / "linked", "active_worktree", "registered")


def test_clone_inside_a_registered_worktree_that_lost_its_git_file_stays(repos):
    clone = repos.clone(repos.worktree("linked") / "vendor/library")
    (repos.root / "linked/.git").unlink()
    stays(repos, clone, "active_worktree", "registered")


def test_current_repository_and_working_directory_stay(world, repos):
    current, visited = repos.clone("current"), repos.clone("visited")
    world.directory = visited / "src"
    stays(repos, current, "current_repo", "current repository", "--repo", current)
    stays(repos, visited, "current_repo", "working directory", "--repo", current)


def test_clone_that_a_process_is_in_stays(world, repos):
    world.spawn("shell", directory=repos.clone("clone") / "src")
    stays(repos, repos.root / "clone", "running_session")


def test_age_is_the_newest_files(world, repos):
    world.set_age(repos.clone("clone") / "src/app.py", days=3)
    stays(repos, repos.root / "clone", "recent")


def test_build_output_goes_with_its_clone(world, repos):
    clone = repos.clone("feat/deep/clone")
    cargo.target(world, clone)
    world.write(clone / "src/.pytest_cache/.gitignore", "*\n")
    world.write(clone / "src/.pytest_cache/CACHEDIR.TAG", TAG)
    goes(repos, clone)


def test_tag_that_came_with_the_clone_goes_with_it(repos):
    annotated_tag(repos, repos.main)
    repos.git(repos.main, "push", "--tags")
    goes(repos, repos.clone("clone"))


def test_main_repository_of_a_worktree_stays(world, repos):
    repos.worktree(world.home / "elsewhere", of=repos.clone("clone"))
    stays(repos, repos.root / "clone", "active_worktree", "repository of the worktree")


def test_lender_of_objects_stays(world, repos):
    lender = repos.clone("lender")
    register(world, repos.clone(world.home / "borrower", "--reference", lender))
    stays(repos, lender, "protected", "borrows its objects")


def unseen(world, path, hidden, reason=""):
    """While `hidden` is entered, the checkout at `path` is ambiguous and stays."""
    with hidden:
        item = cleanup(world, "--worktrees")[0].item(path=str(path))
    assert (item["classification"], item["note"], reason in item["reason"]) == ("skipped_ambiguous", None, True), item
    assert path.exists()


@pytest.mark.parametrize(
    ("hide", "part"),
    [
        *((unreadable, part) for part in (".", ".git", ".git/objects/info")),
        *((unmounted, part) for part in (".git", ".git/objects/info", ".git/objects/info/alternates")),
    ],
)
def test_lender_stays_while_its_borrower_cannot_be_seen(world, repos, hide, part):
    lender, control, orphan = repos.clone("lender"), repos.clone("control"), repos.orphan("orphan")
    register(world, borrower := repos.clone(world.home / "borrower", "--reference", lender))
    unseen(world, lender, hide(world, borrower / part), f"cannot tell whether {borrower} borrows from it")
    assert not orphan.exists()
    goes(repos, control)
    assert lender.exists()


def test_remote_stays_though_an_earlier_one_cannot_be_seen(world, repos):
    closed, remote = repos.clone(world.home / "closed"), repos.clone("remote")
    for path in (closed, remote):
        repos.git(repos.main, "remote", "add", path.name, path)
    control = repos.clone("control")
    with unreadable(world, closed):
        dry_run, _receipt = cleanup(world, "--worktrees")
    assert dry_run.item(path=str(remote))["classification"] == "skipped_protected"
    assert (remote.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("hide", [unreadable, unmounted])
def test_clone_whose_remote_cannot_be_seen_is_ambiguous(world, repos, hide):
    clone = repos.clone("clone", of=repos.origin)
    unseen(world, clone, hide(world, repos.origin.parent), str(repos.origin.parent))
    goes(repos, clone)


def test_clone_whose_list_of_worktrees_cannot_be_seen_stays(world, repos):
    clone = repos.clone("clone")
    worktree = repos.worktree(world.home / "elsewhere", of=clone)
    unseen(world, clone, unmounted(world, clone / ".git/worktrees"), "which is not there")
    repos.git(clone, "worktree", "remove", worktree)
    goes(repos, clone)


def test_worktree_whose_entry_cannot_be_seen_is_no_orphan(world, repos):
    other = Repos(world, "other").main
    worktree = repos.worktree("linked", of=other)
    unseen(world, worktree, unmounted(world, other), "which is not there")
    shutil.rmtree(repos.git_dir(worktree))
    goes(repos, worktree)


@pytest.mark.parametrize("hide", [unreadable, unmounted])
@pytest.mark.parametrize("part", ["logs", "refs", "locked"])
def test_worktree_gets_no_remove_line_while_its_records_cannot_be_seen(world, repos, hide, part):
    worktree = repos.worktree("linked")
    record = repos.git_dir(worktree) / part
    if part == "locked":
        world.write(record, "claude session linked (pid 99999999 start 1)\n")
    else:
        record.mkdir(exist_ok=True)
    with hide(world, record):
        item = cleanup(world, "--worktrees")[0].item(path=str(worktree))
    assert (item["note"], str(record) in item["reason"]) == (None, True), item
    assert stays(repos, worktree, "active_worktree", "idle, clean and pushed")["note"]


def test_clones_that_are_each_others_only_remote_stay(repos):
    repos.commit(first := repos.clone("first"))
    second = repos.clone("second", of=first)
    repos.git(first, "remote", "add", "twin", "../second")
    repos.git(first, "fetch", "twin")
    stays(repos, first, "protected", "has it as a remote")
    stays(repos, second, "protected", "has it as a remote")


def test_local_remote_is_looked_at_and_not_believed(world, repos):
    clone = repos.clone("clone", of=f"file://{repos.origin}")
    no_upstream(repos, clone)
    repos.git(clone, "push", "origin", "topic")
    repos.git(repos.origin, "branch", "-D", "topic")
    stays(repos, clone, "unpushed")
    repos.git(clone, "push", "origin", "topic")
    repos.commit(repos.main)
    repos.git(repos.main, "push")
    goes(repos, clone)


def test_orphan_equal_to_a_pushed_commit_goes(world, repos):
    (repos.main / "link").symlink_to("README")
    world.write(repos.main / "src.sh").chmod(0o755)
    repos.commit(repos.main)
    orphan = repos.orphan("orphan", lambda path: cargo.target(world, path))
    stays(repos, orphan, "dirty", "match no pushed commit")
    repos.commit(repos.main, "later.txt")
    repos.git(repos.main, "push")
    goes(repos, orphan)


@pytest.mark.parametrize("work", [edited, staged, ignored_secret, detached_commit, nested_repository])
def test_orphan_with_work_stays(repos, work):
    stays(repos, repos.orphan("orphan", lambda path: work(repos, path)), "dirty")


def test_worktree_of_a_moved_repository_is_ambiguous(world, repos):
    other = Repos(world, "other").main
    worktree = repos.worktree("linked", of=other)
    other.rename(world.home / "moved")
    stays(repos, worktree, "ambiguous", "git worktree repair")


def test_copied_worktree_is_ambiguous(repos):
    stays(repos, shutil.copytree(repos.worktree("linked"), repos.root / "copy"), "ambiguous", "moved or copied")


def test_link_is_ambiguous_and_its_destination_untouched(world, repos):
    repos.root.mkdir()
    (repos.root / "link").symlink_to(repos.clone(world.home / "destination"))
    stays(repos, repos.root / "link", "ambiguous", "symbolic link")


def test_linked_root_is_not_followed(world, repos):
    (repos.main.parent / "worktrees").symlink_to(repos.clone(world.home / "code/destination").parent)
    stays(repos, repos.main.parent / "worktrees", "ambiguous", "symbolic link")


@pytest.mark.parametrize("name", ["notes/todo.txt", ".git", ".git/junk"])
def test_what_is_no_checkout_is_ambiguous(world, repos, name):
    world.write(repos.root / "unrecognised" / name)
    stays(repos, repos.root / "unrecognised", "ambiguous")


@pytest.mark.parametrize("version", ["2", "4"])
@pytest.mark.parametrize("name", ["script", "link"])
def test_assume_unchanged_is_seen_for_every_mode_and_index_version(world, repos, name, version):
    world.write(repos.main / "script").chmod(0o755)
    (repos.main / "link").symlink_to("README")
    repos.commit(repos.main)
    repos.git(repos.main, "push")
    repos.git(repos.clone("clone"), "update-index", "--index-version", version, "--assume-unchanged", name)
    stays(repos, repos.root / "clone", "dirty", f"not to notice changes to {name}")


def test_sparse_index_is_not_touched(world, repos):
    repos.commit(repos.main, "docs/guide/index.md")
    repos.git(repos.main, "push")
    clone = repos.clone("clone")
    repos.git(clone, "sparse-checkout", "set", "--cone", "--sparse-index", "src")
    for path in (clone / ".git/objects").rglob("*"):
        os.utime(path, (1e9, 1e9))
    stays(repos, clone, "ambiguous", "sparse index")
    repos.git(clone, "sparse-checkout", "set", "--cone", "--no-sparse-index", "src")
    stays(repos, clone, "dirty", "sparse-checkout")


def test_clones_with_the_same_settings_file_may_still_include_different_ones(world, repos):
    program = world.write("spy", f"#!/bin/sh\ntouch {world.base}/ran\ncat\n")
    program.chmod(0o755)
    for name in ("a", "b"):
        clone = repos.clone(name)
        repos.git(clone, "config", "include.path", "info/more")
        world.write(clone / ".git/info/more", f'[filter "{name}"]\nclean = {program}\n')
        world.write(clone / ".git/info/attributes", f"* filter={name}\n")
        os.utime(clone / "README", (1e9, 1e9))
    assert [item["reason"] for item in world.scan()["items"]] == [
        "a fresh clone would lack its .git/info/attributes"
    ] * 2
    assert not (world.base / "ran").exists()
    repos.git(clone, "status")
    assert (world.base / "ran").exists()


def test_split_index_is_not_touched(repos):
    repos.git(repos.clone("clone"), "update-index", "--split-index")
    assert repos.world.scan().item(title="clone")["classification"] == "skipped_dirty"
    stays(repos, repos.root / "clone", "dirty", "sharedindex")


@pytest.mark.parametrize(
    "place",
    [
        "src/worktrees/a",
        "src/shop/.claude/worktrees/a",
        ".codex/worktrees/1a2b/shop",
        ".cline/worktrees/1a2b3/shop",
        "src/shop.worktrees/a",
        ".local/share/opencode/worktree/id/a",
        "../tmp/amplihack-workstreams/ws-7",
    ],
)
def test_scan_finds_each_root_through_a_sessions_project(world, repos, claude, place):
    clone, unrelated = repos.clone((world.home / place).resolve()), repos.clone(world.home / "src/sibling")
    claude.session(project="src/shop/src")
    world.directory = world.home
    assert world.reclaim().item(kind="worktree")["removed"] == [str(clone)]
    assert unrelated.exists()


def test_dry_run_changes_nothing_and_runs_nothing(world, repos):
    program = world.write("spy", f"#!/bin/sh\necho $0 >> {world.base}/ran\ncat\n")
    program.chmod(0o755)
    clone, linked, control = repos.clone("clone"), repos.worktree("linked"), repos.clone("control")
    for repository in (clone, repos.main):
        for key in ("core.fsmonitor", "filter.spy.clean"):
            repos.git(repository, "config", key, program)
        world.write(repository / ".git/info/attributes", "* filter=spy\n")
        world.write(repository / ".git/hooks/post-index-change", program.read_text()).chmod(0o755)
    for checkout in (clone, linked):
        os.utime(checkout / "README", (1e9, 1e9))
    world.variables |= {"GIT_DIR": str(repos.origin), "GIT_INDEX_FILE": str(world.base / "index")}
    before = world.snapshot()

    def unchanged():
        assert world.snapshot() == before

    dry_run, receipt = cleanup(world, "--worktrees", between=unchanged)
    assert "hooks/post-index-change" in dry_run.item(path=str(clone))["reason"]
    assert [item["path"] for item in receipt.where(classification="deleted")] == [str(control)]
    assert not (world.base / "ran").exists()
    repos.git(linked, "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "status")
    assert (world.base / "ran").exists()


@pytest.mark.parametrize("work", [edited, ignored_secret, other_branch, stashed])
def test_clone_dirtied_after_the_dry_run_stays(world, repos, work):
    clone, control = repos.clone("clone"), repos.clone("control")
    cleanup(world, "--worktrees", between=lambda: work(repos, clone), code=1)
    assert (clone / "README").exists()
    assert not control.exists()


def test_remote_lost_while_the_plan_is_applied_keeps_its_clone(world, repos):
    clones = [repos.clone(name, of=repos.origin) for name in ("a", "b")]
    world.write(world.inbox / "plan.toml", world.ballot(scan := world.scan()))

    def lose_remote_after_the_first():
        if not all(map(os.path.exists, clones)):
            shutil.rmtree(repos.origin, ignore_errors=True)
        return False

    world.work_inbox(should_stop=lose_remote_after_the_first)
    assert sorted(item["classification"] for item in world.receipt(scan)["items"]) == ["deleted", "skipped_unpushed"]


@pytest.mark.parametrize(
    ("script", "reason"),
    [(None, "git cannot be run"), ("echo broken >&2; exit 3", "failed: broken"), ("/bin/sleep 600", "took over")],
)
def test_missing_slow_or_failing_git_is_ambiguous(world, repos, monkeypatch, script, reason):
    clone, orphan = repos.clone("clone"), repos.orphan("orphan")
    if script:
        world.write("bin/git", f"#!/bin/sh\n{script}\n").chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setitem(world.variables, "PATH", str(world.home / "bin"))
        if reason == "took over":
            patch.setattr(host_git, "TIMEOUT_SECONDS", 0.1)
        dry_run, _receipt = cleanup(world, "--worktrees")
    for path in (clone, orphan):
        item = dry_run.item(path=str(path), classification="skipped_ambiguous")
        assert reason in item["reason"]
    goes(repos, clone)


def test_permission_error_names_its_path_and_forces_nothing(world, repos):
    clone, control, closed = repos.clone("clone"), repos.clone("control"), repos.clone("closed")
    with mode(clone / "src", 0o555), mode(closed, 0):
        dry_run, receipt = cleanup(world, "--worktrees", code=1)
    assert "Permission denied" in dry_run.item(path=str(closed), classification="skipped_ambiguous")["reason"]
    assert "Permission denied" in receipt.item(path=str(clone))["failed"][0]["error"]
    assert (clone / "src/app.py").exists()
    assert not control.exists()


def backed_up_by_a_borrower(repos, path):
    no_upstream(repos, repos.clone(path))
    repos.git(path, "remote", "add", "backup", repos.clone(repos.world.home / "backup", "--shared", of=path))
    repos.git(path, "fetch", "backup")


@pytest.mark.parametrize(
    ("make", "classification"),
    [
        (lambda repos, path: repos.clone(path), "candidate"),
        (lambda repos, path: repos.orphan(path), "candidate"),
        (lambda repos, path: repos.worktree(path), "skipped_active_worktree"),
        (lambda repos, path: repos.worktree("outside", of=repos.clone(path)), "skipped_active_worktree"),
        (lambda repos, path: edited(repos, repos.clone(path)), "skipped_dirty"),
        (lambda repos, path: no_upstream(repos, repos.clone(path)), "skipped_unpushed"),
        (lambda repos, path: repos.clone(path, "--bare"), "skipped_dirty"),
        (backed_up_by_a_borrower, "skipped_unpushed"),
    ],
)
def test_checkout_in_a_scratchpad(world, repos, claude, make, classification):
    scratchpad = claude.session(scratchpad=True).scratchpad
    make(repos, scratchpad / "checkout")
    scan = world.scan()
    world.apply(scan)
    assert scan.item(kind="scratchpad")["classification"] == classification
    assert scratchpad.exists() == (classification != "candidate")


def test_clone_that_becomes_a_remote_while_the_plan_is_applied_stays(world, repos):
    clones = [repos.clone(name) for name in ("a", "b")]
    world.write(world.inbox / "plan.toml", world.ballot(scan := world.scan()))

    def name_the_last_as_a_remote():
        if len(left := [clone for clone in clones if clone.exists()]) == 1:
            repos.git(repos.main, "remote", "add", "backup", left[0])
        return False

    world.work_inbox(should_stop=name_the_last_as_a_remote)
    assert sorted(item["classification"] for item in world.receipt(scan)["items"]) == ["deleted", "skipped_protected"]


def test_worktree_anywhere_and_its_sessions_belong_to_its_repository(world, repos, claude):
    worktree = repos.worktree(world.home / "some/where")
    claude.session(project="some/where/src")
    world.directory = world.home
    found = world.scan("--project", repos.main)
    assert (found.item(kind="worktree")["path"], found["summary"]["candidates"]) == (str(worktree), 1)
    assert "registered" in (text := world.run("show", found.item(kind="worktree")["id"]).out)
    assert "active worktree" not in text
    world.configure(f'[keep]\nprojects = ["{repos.main}"]\n')
    assert world.scan().item(kind="transcript")["classification"] == "skipped_protected"
    world.configure("")
    assert world.run("keep", repos.main).code == 0
    assert world.scan().item(kind="transcript")["classification"] == "skipped_protected"


def test_var_tmp_is_a_place_unless_tmpdir_names_another(world, repos):
    orphan = repos.orphan(world.var_tmp / "vibe-kanban/worktrees/a")
    assert world.scan().item()["path"] == str(orphan)
    world.variables["TMPDIR"] = str(world.tmp)
    assert world.scan()["items"] == []
