"""Whatever would have kept a session keeps its archive, and keeps the session again once it is restored."""

import json
import shutil

import pytest

from support.archives import archive_all, archives
from support.claude import turn
from support.goose import Goose
from support.worktrees import Repos
from support.world import DAY


def move_store(world, codex):
    codex.root.symlink_to(codex.root.rename(world.base / "disk"))


def sessions_in_archives_after_a_clean_up(world):
    world.now += 100 * DAY
    world.reclaim("--kind", "archive")
    return {each["session"] for each in world.run("restore", "--format", "json").json["archives"]}


def test_a_pin_on_a_session_keeps_its_subagents_archive_after_a_move_of_the_store(world, codex):
    subagent, _control = codex.thread(parent=(thread := codex.thread())), codex.thread()
    world.set_age(thread.rollout, days=0)
    archive_all(world)
    move_store(world, codex)

    world.run("keep", thread.id)

    assert sessions_in_archives_after_a_clean_up(world) == {subagent.id}


def test_a_pin_on_an_archived_subagent_outlasts_its_restore_and_a_move_of_the_store(world, codex):
    subagent, control = codex.thread(parent=codex.thread()), codex.thread()
    archive_all(world)
    world.run("keep", subagent.id)
    for each in (subagent, control):
        world.run("restore", each.id)
    move_store(world, codex)
    world.now += 100 * DAY

    world.reclaim()

    assert (subagent.rollout.exists(), control.rollout.exists()) == (True, False)


@pytest.mark.parametrize("pinned", [True, False])
def test_a_pin_follows_a_session_that_is_restored_under_a_new_id(world, pinned):
    key = (goose := Goose(world)).session("Mine")
    archive_all(world)
    if pinned:
        world.run("keep", key)
    goose.session("Took its number", id=key, created_at="2020-01-01 23:00:00")
    assert world.run("restore", key).code == 0
    world.now += 100 * DAY

    world.reclaim()

    assert (("Mine",) in goose.database.sql("SELECT name FROM sessions")) is pinned


def test_a_kept_project_keeps_the_archive_of_a_session_on_one_of_its_branches(world, claude):
    (repos := Repos(world)).git(repos.main, "branch", "fix-login")
    session, _control = claude.session(project="elsewhere/fix-login"), claude.session(project="src/other")
    world.write_lines(session.transcript, turn(session, "Hello", gitBranch="fix-login"))
    shutil.rmtree(session.project)
    archive_all(world)

    world.run("keep", repos.main)

    assert sessions_in_archives_after_a_clean_up(world) == {session.id}


def test_a_kept_project_keeps_the_archive_of_a_long_thread_that_passed_through_it(world, codex):
    thread, _control = codex.thread(), codex.thread()
    kept = world.write("kept/README").parent
    visit = {"type": "turn_context", "payload": {"cwd": str(kept)}}
    earlier = map(json.loads, thread.rollout.read_text().splitlines())
    world.write_lines(thread.rollout, *earlier, visit, {"text": "x" * 9 * 2**20})
    archive_all(world)

    world.run("keep", kept)

    assert sessions_in_archives_after_a_clean_up(world) == {thread.id}


def test_an_archive_of_a_sessions_leftovers_does_not_hide_the_sessions_own(world, claude):
    session = claude.session()
    world.run("keep", session.id)  # This makes a copy.
    world.run("keep", "--remove", session.id)
    session.transcript.unlink()
    world.now += DAY
    archive_all(world)
    assert len(archives(world)) > 1

    assert (world.run("restore", session.id).code, session.transcript.exists()) == (0, True)


@pytest.mark.parametrize("named_counts", [True, False])
def test_the_archives_of_a_named_session_and_its_subagent_are_kept(world, claude, named_counts):
    named, _control = claude.session(records=[{"type": "custom-title", "customTitle": "Mine"}]), claude.session()
    agent, _transcript = claude.subagent(named)
    world.configure("[keep]\nnamed = false")
    archive_all(world)
    world.configure(f"[keep]\nnamed = {json.dumps(named_counts)}")

    assert sessions_in_archives_after_a_clean_up(world) == ({named.id, agent} if named_counts else set())
