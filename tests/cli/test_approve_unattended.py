from pathlib import Path

import pytest


@pytest.mark.parametrize("given", [(), ("plan",), ("--yes",)])
def test_no_terminal_is_not_consent(world, claude, given):
    session = claude.session()
    plan = world.scan().plan_id

    run = world.run("approve", *(plan if word == "plan" else word for word in given))

    assert run.code == 1
    assert "no terminal" in run.err
    assert session.transcript.exists()
    assert world.run("approve", plan, "--yes").code == 0
    assert not session.transcript.exists()


def test_yes_through_a_pipe_is_not_consent(world, claude):
    session = claude.session()
    process = world.start("approve", world.scan().plan_id, stdin=-1)

    process.communicate("yes\n")

    assert process.returncode == 1
    assert session.transcript.exists()


def test_the_preview_has_every_path_and_the_receipt_leads_with_the_space(world, claude, codex):
    claude.subagent(claude.session(scratchpad=True))
    codex.thread()
    scan = world.scan()
    paths = [path for item in scan["items"] for path in item["paths"]]

    shown, approved = world.run("show").out, world.run("approve", scan.plan_id, "--yes").out

    preview, _, receipt = approved.partition("\nFreed ")
    assert all(path in text for path in [*paths, str(claude.root), str(codex.root)] for text in (shown, preview))
    assert "complete: 4 of 4 items deleted" in receipt.splitlines()[0]
    assert [line.split()[0] for line in receipt.splitlines()[1:3]] == ["Claude", "Codex"]
    assert all(path in world.run("show").out for path in paths)
    assert world.run("show", "--format", "json").json == world.receipt(scan)


def test_it_leaves_out_its_own_callers_session(world, claude):
    caller, other = claude.session(scratchpad=True), claude.session()
    _agent, subagent = claude.subagent(caller)
    plan = world.scan().plan_id
    world.variables["CLAUDE_CODE_SESSION_ID"] = caller.id

    run = world.run("approve", plan, "--yes", "--format", "json")

    assert [item["session"] for item in run.json["items"]] == [other.id]
    assert all(path.exists() for path in (caller.transcript, subagent, caller.scratchpad))
    assert "Left out" in run.err


def test_a_line_removed_from_the_plan_file_stays_removed(world, claude):
    kept, other = claude.session(scratchpad=True), claude.session()
    scan = world.scan()
    Path(scan["plan"]["file"]).write_text(world.ballot(scan, without=[scan.session(kept.id)]))

    assert world.run("approve", scan.plan_id, "--yes").code == 0
    assert kept.scratchpad.exists()
    assert not other.transcript.exists()


@pytest.mark.parametrize(("arguments", "cause"), [(["show"], "no plan yet"), (["approve", "nope", "--yes"], "unknown")])
def test_a_missing_plan_is_explained(world, arguments, cause):
    run = world.run(*arguments)

    assert run.code == 1
    assert cause in run.err
    assert "reclaimd scan" in run.err
