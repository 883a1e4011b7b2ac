"""`approve` never takes more than the user's own edit of the plan left, and previews only what will go."""

from pathlib import Path

import pytest


def move_to_inbox(world, scan, text, name=None):
    file = Path(scan["plan"]["file"])
    file.write_text(text)
    return file.rename(world.inbox / (name or file.name))


@pytest.mark.parametrize("name", [None, "mine.toml"])
def test_an_edited_file_that_waits_in_the_inbox_is_not_overtaken(world, claude, name):
    spared, control = claude.session(), claude.session()
    scan = world.scan()
    move_to_inbox(world, scan, world.ballot(scan, without=[scan.session(spared.id)]), name)

    run = world.run("approve", scan.plan_id, "--yes")
    assert (run.code, "waiting in the inbox" in run.err, control.transcript.exists()) == (1, True, True)

    world.work_inbox()
    assert (spared.transcript.exists(), control.transcript.exists()) == (True, False)


def test_a_line_removed_from_a_refused_file_stays_removed(world, claude):
    spared, control = claude.session(), claude.session()
    scan = world.scan()
    text = world.ballot(scan, without=[scan.session(spared.id)])
    move_to_inbox(world, scan, text.replace("\napproved = true", "\napproved = false"))
    world.work_inbox()

    assert world.run("approve", scan.plan_id, "--yes").code == 0
    assert (spared.transcript.exists(), control.transcript.exists()) == (True, False)


def test_a_refused_file_that_is_malformed_is_named_rather_than_passed_over(world, claude):
    session = claude.session()
    scan = world.scan()
    refused = world.rejected / move_to_inbox(world, scan, world.ballot(scan)[:-3]).name
    world.work_inbox()

    run = world.run("approve", scan.plan_id, "--yes")
    assert (run.code, str(refused) in run.err, session.transcript.exists()) == (1, True, True)

    refused.unlink()
    assert (world.run("approve", scan.plan_id, "--yes").code, session.transcript.exists()) == (0, False)


@pytest.mark.parametrize(("editor", "stays"), [("rm", True), ("true", False)])
def test_a_file_removed_in_the_editor_approves_nothing(world, claude, codex, editor, stays):
    session, thread = claude.session(), codex.thread()
    world.variables["EDITOR"] = editor

    run = world.run("approve", world.scan().plan_id, "--edit", "--yes", "--harness", "claude")

    assert (run.code, session.transcript.exists(), thread.rollout.exists()) == (int(stays), stays, True)


def test_a_needed_session_that_has_a_subagent_is_left_out_of_the_preview(world, codex):
    source, control = codex.thread("The source"), codex.thread()
    subagent = codex.thread(parent=source)
    codex.thread(fork_of=source, project="src/fork")

    run = world.run("approve", world.scan().plan_id, "--yes", "--project", "src/api")

    assert (run.code, str(source.rollout) in run.out) == (0, False)
    assert [each.rollout.exists() for each in (source, subagent, control)] == [True, True, False]
