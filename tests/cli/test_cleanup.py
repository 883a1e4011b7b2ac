import os

import pytest

from support import amplihack, cargo
from support.goose import Goose
from support.opencode import V2, OpenCode
from support.system import mounted
from support.worktrees import Repos, cleanup

AGE = ("--older-than", "7d")


@pytest.fixture
def repos(world):
    repos = Repos(world)
    world.directory = repos.main
    return repos


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((), "no category"),
        (("--all", "--apply"), "48h or more"),
        (("--all", "--apply", "--older-than", "47h"), "48h or more"),
        (("--all", "--older-than", "30"), "not an age"),
        (("--all", "--repo", "nowhere"), "not a directory"),
    ],
)
def test_bad_usage(world, repos, arguments, complaint):
    clone = repos.clone("clone")
    world.configure('[older_than]\nworktree = "7d"\n')
    world.run("cleanup", "--all")
    run = world.run("cleanup", *arguments)
    assert (run.code, complaint in run.err, clone.exists()) == (2, True, True)


@pytest.mark.parametrize(
    ("flag", "category"),
    [
        ("--worktrees", "worktrees"),
        ("--cargo-targets", "cargo-targets"),
        ("--sessions", "sessions"),
        ("--session-artifacts", "sessions"),
    ],
)
def test_a_flag_takes_only_its_category(world, repos, flag, category):
    repos.clone("clone")
    cargo.populate(world)
    amplihack.session(world, "one")
    dry_run, receipt = cleanup(world, flag)
    assert dry_run.item()["category"] == receipt.item(classification="deleted")["category"] == category
    assert (dry_run["mode"], receipt["mode"], receipt["repo"]) == ("dry-run", "apply", str(repos.main))
    assert receipt["older_than_seconds"] == 7 * 86400
    assert world.scan()["summary"]["candidates"] == 2


@pytest.mark.parametrize(
    "other", [("--all", *AGE), ("--worktrees", "--older-than", "8d"), ("--worktrees", *AGE, "--repo", "~")]
)
def test_apply_needs_the_same_dry_run(world, repos, other):
    clone = repos.clone("clone")
    world.scan(*AGE)
    assert world.run("cleanup", *other).code == 0
    run = world.run("cleanup", "--worktrees", *AGE, "--apply")
    assert (run.code, "without --apply first" in run.err, clone.exists()) == (1, True, True)


def test_the_same_request_may_be_spelt_differently_and_works_once(world, repos):
    clone = repos.clone("clone")
    world.run("cleanup", "--all", "--older-than", "1w", "--repo", "src/")
    words = ("cleanup", "--sessions", "--cargo-targets", "--worktrees", *AGE, "--apply")
    assert (world.run(*words).code, clone.exists()) == (0, False)
    again = world.run(*words)
    assert (again.code, "already used" in again.err) == (1, True)


def test_apply_deletes_no_more_than_the_latest_dry_run_showed(world, repos):
    first = repos.clone("first")
    cleanup(world, "--worktrees", between=lambda: repos.clone("second"))
    second = repos.root / "second"
    assert (first.exists(), second.exists()) == (False, True)

    world.run("cleanup", "--worktrees", *AGE)
    notes = world.write(second / "notes.txt")
    _dry_run, receipt = cleanup(world, "--worktrees", between=notes.unlink)
    assert (receipt["items"], receipt["summary"]["deleted"], second.exists()) == ([], 0, True)


def test_directory_that_apply_is_run_from_stays(world, repos):
    entered, control = repos.clone("entered"), repos.clone("control")

    def enter():
        world.directory = entered

    _dry_run, receipt = cleanup(world, "--worktrees", "--repo", repos.main, between=enter, code=1)
    assert receipt.item(path=str(entered))["classification"] == "skipped_current_repo"
    assert (receipt["summary"]["skipped"], receipt["summary"]["deleted"]) == (1, 1)
    assert (entered.exists(), control.exists()) == (True, False)


def target_in(world, place):
    return cargo.target(world, cargo.crate(world, world.home / place))


def test_cargo_targets_of_the_repositorys_siblings_go(world, repos):
    beside = [target_in(world, "src/old-crate"), cargo.target(world, world.home / "src/sources-gone")]
    too_far = [target_in(world, "src/group/crate"), target_in(world, "elsewhere/crate")]
    (world.home / "src/link").symlink_to(too_far[1].parent)
    world.write("src/maven/target/classes/App.class")
    assert world.scan()["items"] == world.scan("--kind", "cargo-target")["items"] == []
    world.directory = world.base
    dry_run, _receipt = cleanup(world, "--cargo-targets", "--repo", repos.main)
    assert sorted(item["path"] for item in dry_run["items"]) == list(map(str, beside))
    assert [path.exists() for path in (*beside, *too_far)] == [False, False, True, True]


def test_only_the_target_goes_from_a_project_beside_the_repository(world, repos):
    target = target_in(world, "src/old-crate")
    chat = world.write(target.parent / ".aider.chat.history.md", "#### Plan the release\n")
    dry_run, _receipt = cleanup(world, "--all")
    assert (dry_run.item()["path"], target.exists(), chat.exists()) == (str(target), False, True)


def test_cargo_targets_beside_the_repository_stay_when_something_needs_them(world, repos):
    workspace, shared, control = (target_in(world, place) for place in ("src", "src/shared", "src/control"))
    builder = cargo.crate(world, world.home / "src/builder")
    world.write(builder / ".cargo/config.toml", '[build]\ntarget-dir = "../shared/target"\n')
    linked = target_in(world, repos.worktree(world.home / "src/shop.topic"))
    dry_run, _receipt = cleanup(world, "--cargo-targets")
    verdicts = [dry_run.item(path=str(path))["classification"] for path in (workspace, shared, linked)]
    assert verdicts == ["skipped_current_repo", "skipped_protected", "skipped_active_worktree"]
    assert [path.exists() for path in (workspace, shared, linked, control)] == [True, True, True, False]


@pytest.mark.skipif(os.geteuid() != 0, reason="giving a directory to another user needs root")
def test_another_users_project_beside_the_repository_is_left_out(world, repos):
    theirs, control = target_in(world, "src/theirs"), target_in(world, "src/control")
    os.chown(theirs.parent, 12345, 12345)
    cleanup(world, "--cargo-targets")
    assert (theirs.exists(), control.exists()) == (True, False)


def test_mount_beside_the_repository_is_left_out(world, repos):
    (point := world.home / "src/disk").mkdir()
    with mounted(point, "-t", "tmpfs", "tmpfs"):
        across, control = target_in(world, point), target_in(world, "src/control")
        cleanup(world, "--cargo-targets")
        assert (across.exists(), control.exists()) == (True, False)


def test_text_shows_skipped_items_on_request_and_keeps_names_inert(world, repos):
    repos.clone("old\x1b[2J")
    world.write(repos.clone("busy") / "notes.txt")
    brief = world.run("cleanup", "--worktrees", *AGE).out
    assert brief.splitlines()[:2] == ["Mode: dry-run", "Repository: ~/src/shop"]
    assert brief.splitlines()[3].split() == ["CATEGORY", "ACTION", "AGE", "SIZE", "PATH"]
    assert "~/src/shop/worktrees/old\\x1b[2J" in brief
    assert "1 skipped, 0 deleted, 0 errors" in brief
    assert "busy" not in brief
    assert "notes.txt is untracked" in world.run("cleanup", "--worktrees", *AGE, "--include-skipped").out
    assert "0 skipped, 1 deleted, 0 errors" in world.run("cleanup", "--worktrees", *AGE, "--apply").out


def test_the_services_scan_covers_both_sources(world, repos):
    repos.clone(world.home / ".cursor/worktrees/shop/a")
    cargo.populate(world)
    assert world.run("run", "--once").code == 0
    shown = world.run("show", "--format", "json").json
    assert {item["kind"] for item in shown["items"]} == {"worktree", "cargo-target"}


def test_apply_has_the_same_keys_when_nothing_reaches_the_inbox(world, repos):
    _dry_run, empty = cleanup(world, "--worktrees")
    repos.clone("clone")
    _dry_run, receipt = cleanup(world, "--worktrees")
    assert (empty["summary"]["deleted"], receipt["summary"]["deleted"]) == (0, 1)
    assert (empty.keys(), empty["summary"].keys()) == (receipt.keys(), receipt["summary"].keys())


def test_text_says_what_goes_from_a_database_or_directory_that_stays(world):
    goose = Goose(world)
    goose.session()
    goose.database.leave_free(100_000)
    world.write(".local/state/goose/logs/llm_request.0.jsonl")
    dry_run = world.run("cleanup", "--sessions", *AGE).out
    assert "Goose transcript: Plan the release (5 rows; the file stays)" in dry_run
    assert "1 model request log (the directory stays)" in dry_run
    assert "Deleted conversations cannot be recovered" in dry_run
    lines = world.run("cleanup", "--sessions", *AGE, "--apply").out.splitlines()
    assert [line.split()[1] for line in lines if line.endswith("/sessions.db")] == ["compacted", "deleted"]


def test_text_says_what_is_not_yet_back_on_the_disk(world):
    opencode = OpenCode(world, V2)
    opencode.session(parent=opencode.session(), size=100_000)
    opencode.database.hold()
    world.run("cleanup", "--sessions", *AGE)
    told = world.run("cleanup", "--sessions", *AGE, "--apply").out
    assert "free inside ~/.local/share/opencode/opencode.db" in told
    assert "stop it to compact" in told
