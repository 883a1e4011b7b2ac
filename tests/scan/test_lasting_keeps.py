"""A keep holds for as long as it stands: after a worktree has gone, and whichever settings the applier reads."""

import json
import re
import shutil

import pytest

from support import archives
from support.claude import turn
from support.system import mode
from support.worktrees import Repos
from support.world import DAY


@pytest.fixture
def repos(world):
    return Repos(world)


@pytest.fixture(params=["pin", "setting"])
def keep(request, world):
    if request.param == "pin":
        return lambda path: world.run("keep", path)
    return lambda path: world.configure(f'[keep]\nprojects = ["{path}"]')


def session_in_a_gone_folder(claude, place):
    session = claude.session(project=place, scratchpad=True)
    shutil.rmtree(session.project)
    return session


def survivors(world, *sessions):
    world.reclaim()
    return [each.transcript.exists() and each.scratchpad.exists() for each in sessions]


def test_a_worktree_that_any_scan_has_seen_is_remembered_without_the_history(world, claude, repos, keep):
    other = Repos(world, "other")
    places = [each.worktree(world.home / "anywhere" / name) for each, name in ((repos, "a"), (other, "b"))]
    sessions = [claude.session(project=place / "src", scratchpad=True) for place in places]
    world.scan("--harness", "claude")
    for each, place in zip((repos, other), places, strict=True):
        each.git(each.main, "worktree", "remove", place)
    shutil.rmtree(world.state)

    keep(repos.main)

    assert survivors(world, *sessions) == [True, False]


@pytest.mark.parametrize(
    "place",
    [
        ".cursor/worktrees/{}/xkq",
        ".codex/worktrees/a1b2/{}/src",
        "conductor/workspaces/{}/lisbon",
        ".claude-worktrees/{}/calm",
        "src/{}.worktrees/fix",
        "src/{}.fix",
        "scratch/{}-fix",
        "src/{}-fix/src",
    ],
)
def test_a_worktree_that_went_before_the_first_scan_is_traced_by_its_path(world, claude, repos, keep, place):
    sessions = [session_in_a_gone_folder(claude, place.format(name)) for name in ("shop", "shopping")]

    keep(repos.main)

    assert survivors(world, *sessions) == [True, False]


def test_keeping_a_folder_of_repositories_covers_their_gone_worktrees(world, claude, repos, keep):
    sessions = [session_in_a_gone_folder(claude, f".cursor/worktrees/{name}/xkq") for name in ("shop", "other")]

    world.write(".cursor/worktrees/shop/xkq/.idea/workspace.xml")

    keep(world.home / "src")

    assert survivors(world, *sessions) == [True, False]


def test_a_gone_worktree_is_traced_by_the_branch_or_remote_that_its_session_recorded(world, claude, codex, repos, keep):
    repos.git(repos.main, "branch", "fix-login")
    repos.git(repos.main, "remote", "add", "server", "git@server.invalid:team/shop.git")
    records = []
    for place, name, remote in (("src/a", "fix-login", "team/shop"), ("src/b", "main", "team/other")):
        session, thread = claude.session(project=place), codex.thread(project=place)
        session.transcript.write_text(session.transcript.read_text().replace('"cwd"', f'"gitBranch":"{name}","cwd"'))
        recorded = f'"git":{{"repository_url":"https://server.invalid/{remote}"}},"cwd"'
        thread.rollout.write_text(thread.rollout.read_text().replace('"cwd"', recorded, 1))
        shutil.rmtree(session.project)
        records += [session.transcript, thread.rollout]
    keep(repos.main)

    world.reclaim()

    assert [path.exists() for path in records] == [True, True, False, False]


@pytest.mark.parametrize("readable", [False, True])
@pytest.mark.parametrize("refs", ["refs/heads", "packed-refs"])
def test_a_kept_repository_whose_refs_cannot_be_read_may_have_the_recorded_branch(world, claude, repos, refs, readable):
    repos.git(repos.main, "pack-refs", "--all")
    session = session_in_a_gone_folder(claude, ".cursor/worktrees/x/work")
    session.transcript.write_text(session.transcript.read_text().replace('"cwd"', '"gitBranch":"fix","cwd"'))
    world.run("keep", repos.main)

    with mode(repos.main / ".git" / refs, 0o700 if readable else 0):
        assert survivors(world, session) == [not readable]


@pytest.mark.parametrize("dotfiles", [False, True])
@pytest.mark.parametrize(
    "place", [".claude-squad/worktrees/me/fix_18ab", "src/worktrees/fix", "worktrees/feature/login", "src/fix-login"]
)
def test_a_gone_worktree_of_an_unknown_repository_stays_only_while_a_project_is_kept(
    world, claude, repos, place, dotfiles
):
    if dotfiles:
        repos.git(world.home, "init", "--template=")
        world.directory = world.base
    unknown = session_in_a_gone_folder(claude, place)
    unknown.transcript.write_text(unknown.transcript.read_text().replace('"cwd"', '"gitBranch":"fix-login","cwd"'))
    in_another = session_in_a_gone_folder(claude, Repos(world, "other").main / ".claude/worktrees/fix")
    world.run("keep", repos.main)

    assert survivors(world, unknown, in_another) == [True, False]
    world.run("keep", "--remove", repos.main)
    assert survivors(world, unknown) == [False]


def test_a_damaged_list_of_worktrees_keeps_the_sessions_that_it_could_be_about(world, claude, repos, keep):
    gone, control = session_in_a_gone_folder(claude, "anywhere"), claude.session(project="site", scratchpad=True)
    world.write(".local/share/reclaimd/worktrees.json", '{"format": 1, "worktr')

    keep(repos.main)

    assert survivors(world, gone, control) == [True, False]


@pytest.mark.parametrize("rule", ['projects = ["~/src/shop"]', "last_per_project = 1"])
def test_the_applier_honours_what_the_planners_settings_keep_now(world, claude, rule):
    kept, control = claude.session(), claude.session(project="src/site")
    claude.resume(claude.session(project="src/site"))
    planners = world.write("planner.toml", "")
    scan = world.scan("--config", planners)
    planners.write_text(f"[keep]\n{rule}\n")

    world.apply(scan)

    assert (kept.transcript.exists(), control.transcript.exists()) == (True, False)


def test_the_applier_honours_what_the_planner_kept_though_its_own_settings_are_looser(world, codex):
    pinned, control = codex.thread(), codex.thread()
    scan = world.scan()
    world.configure("[keep]\nnamed = false")
    world.write(".codex/.codex-global-state.json", f'{{"pinned-thread-ids": ["{pinned.id}"]}}')

    world.apply(scan)

    assert (pinned.rollout.exists(), control.rollout.exists()) == (True, False)


def test_a_plan_is_refused_while_its_planners_settings_cannot_be_read(world, claude):
    session, planners = claude.session(), world.write("planner.toml", "")
    scan = world.scan("--config", planners)
    planners.write_text("[keep\n")

    world.write(world.inbox / "plan.toml", world.ballot(scan))
    world.work_inbox()

    assert "your settings or pins cannot be read" in world.reasons()[0]
    planners.unlink()
    (world.rejected / "plan.toml").rename(world.inbox / "plan.toml")
    world.work_inbox()
    assert not session.transcript.exists()


def test_a_kept_project_that_matches_nothing_gets_a_note(world, claude):
    claude.session()
    world.configure('[keep]\nprojects = ["~/src/shop", "~/src/shpo"]')

    (note,) = [note for note in world.scan()["notes"] if note["code"] == "unmatched-keep"]

    assert "~/src/shpo" in note["text"]
    assert "~/src/shpo" in world.run("scan").out


def move_into(session, directory):
    with session.transcript.open("a") as file:
        file.write(json.dumps(turn(session, "more", cwd=str(directory))) + "\n")


@pytest.mark.parametrize("removed", [False, True])
def test_a_session_that_moved_into_a_kept_repositorys_worktree_stays(world, claude, repos, keep, removed):
    sessions = [claude.session(project="notes", scratchpad=True) for _ in range(2)]
    claude.session(project=repos.main)
    move_into(sessions[0], place := repos.worktree(world.home / "anywhere/a"))
    if removed:
        world.scan()
        repos.git(repos.main, "worktree", "remove", place)

    keep(repos.main)

    assert survivors(world, *sessions) == [True, False]


@pytest.mark.parametrize("linked", [False, True])
def test_a_renamed_project_covers_the_sessions_that_are_filed_under_its_new_name(world, claude, keep, linked):
    transcripts = []
    for old, new in (("shop", "store"), ("blog", "stores")):
        session = claude.session(project=f"src/{old}")
        place = session.project.rename(world.home / "src" / new)
        folder = claude.root / "projects" / re.sub("[^A-Za-z0-9]", "-", str(place))
        folder.symlink_to(session.transcript.parent) if linked else session.transcript.parent.rename(folder)
        transcripts.append(folder / session.transcript.name)
    keep(world.home / "src/store")

    world.reclaim()

    assert [path.exists() for path in transcripts] == [True, False]


def test_a_keep_covers_the_archive_of_a_session_that_only_moved_into_its_project(world, claude, repos, keep):
    moved, _control = claude.session(project="notes"), claude.session(project="notes")
    move_into(moved, repos.main)
    item = world.scan().session(moved.id)["id"]
    archives.archive_all(world, "--kind", "transcript")
    world.now += 400 * DAY
    assert len(archives.archives(world)) == 2
    keep(repos.main)

    world.apply(world.scan("--kind", "archive"))

    assert [item in path.name for path in archives.archives(world)] == [True]


def test_a_harness_that_is_turned_off_after_the_plan_loses_nothing(world, claude, codex):
    thread, control = codex.thread(), claude.session()
    scan = world.scan()
    world.configure("[harnesses.codex]\nenabled = false")

    world.apply(scan)

    assert (thread.rollout.exists(), control.transcript.exists()) == (True, False)


def test_a_kept_project_keeps_its_mcp_logs(world, claude, keep):
    sessions = [claude.session(project=name) for name in ("src/shop", "src/other")]
    folders = (f".cache/claude-cli-nodejs/{each.folder.parent.name}" for each in sessions)
    logs = [world.write(f"{folder}/mcp-logs-demo/2026-01-01T10-00-00-000Z.jsonl") for folder in folders]
    keep(sessions[0].project)

    world.reclaim()

    assert [log.exists() for log in logs] == [True, False]


def test_a_harness_that_the_approvers_settings_turn_off_loses_nothing(world, claude, codex):
    thread, control = codex.thread(), claude.session()
    strict = world.write("strict.toml", "[harnesses.codex]\nenabled = false")

    world.run("approve", world.scan().plan_id, "--yes", "--config", strict)

    assert (thread.rollout.exists(), control.transcript.exists()) == (True, False)
