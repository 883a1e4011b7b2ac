"""A summary says all that its plan contains, and a mistyped project does not pass for an empty one."""

import shutil

import pytest


def test_the_summary_counts_subagents_and_says_how_young_they_may_be(world, claude):
    session = claude.session()
    for _ in range(3):
        world.set_age(claude.subagent(session)[1], days=3)
    world.configure('[older_than]\nsubagent = "2d"')

    out = " ".join(world.run("scan").out.split())

    assert "1 conversation, 3 subagents, over 30 days old (subagents over 2 days)" in out


@pytest.mark.parametrize("command", ["scan", "list", "approve"])
def test_a_project_that_nothing_knows_is_an_error(world, claude, codex, command):
    session = claude.session(project="src/gone")
    codex.thread()
    shutil.rmtree(world.home / "src/gone", ignore_errors=True)
    (world.home / "empty").mkdir()
    words = [command, world.scan().plan_id, "--yes"] if command == "approve" else [command]

    run = world.run(*words, "--project", "src/gnoe")

    assert (run.code, run.out, session.transcript.exists()) == (2, "", True)
    assert f"--project: {world.home}/src/gnoe does not exist, and no item belongs to it" in " ".join(run.err.split())
    assert "--project:" not in world.run(*words, "--project", "empty").err
    assert "--project:" not in world.run(*words, "--project", "src/gone", "--harness", "codex").err
    assert world.run(*words, "--project", "src/gone").code == 0
    assert session.transcript.exists() == (command != "approve")
