from contextlib import ExitStack
from dataclasses import replace

import pytest

from reclaimd.cli.app import main
from support.claude import turn
from support.system import mode


def test_an_idle_but_live_session_stays_with_all_it_has(world, claude):
    live, other = claude.session(scratchpad=True), claude.session()
    _agent, subagent = claude.subagent(live)
    log = claude.debug_log(live.id)
    process = claude.open(live)

    world.reclaim()

    assert all(path.exists() for path in (live.transcript, subagent, live.scratchpad, log))
    assert not other.transcript.exists()
    assert {item["classification"] for item in world.scan()["items"]} == {"skipped_running_session"}
    assert f"pid {process.pid}" in world.scan().session(live.id)["reason"]


def test_a_session_opened_after_the_plan_stays(world, claude):
    opened, other = claude.session(), claude.session()
    scan = world.scan()
    claude.open(opened)

    receipt = world.apply(scan)

    assert receipt.session(opened.id)["classification"] == "skipped_running_session"
    assert opened.transcript.exists()
    assert not other.transcript.exists()


def test_the_record_of_a_killed_process_protects_nothing(world, claude):
    session = claude.session()
    world.end(claude.open(session))

    world.reclaim()

    assert not session.transcript.exists()


def test_a_reused_pid_protects_nothing(world, claude):
    session, process = claude.session(), world.spawn("vim")
    record = {"pid": process.pid, "sessionId": session.id, "procStart": "1"}
    world.write_lines(claude.root / f"sessions/{process.pid}.json", record)

    world.reclaim()

    assert not session.transcript.exists()


def test_a_pid_from_another_machine_cannot_be_judged(world, claude):
    remote, other = claude.session(), claude.session()
    world.end(claude.open(remote, pidDomain="linux:another:pid:[1]"))

    world.reclaim()

    assert world.scan().session(remote.id)["classification"] == "skipped_ambiguous"
    assert not other.transcript.exists()


def test_a_live_process_with_a_broken_record_could_be_using_anything(world, claude):
    claude.session(project="elsewhere")
    process = claude.open(claude.session())
    world.write(claude.root / f"sessions/{process.pid}.json", '{"pid":')
    assert {item["classification"] for item in world.scan()["items"]} == {"skipped_ambiguous"}

    world.end(process)

    assert world.reclaim()["summary"]["deleted"] == 2


def test_after_clear_the_first_sessions_scratchpad_is_still_in_use(world, claude):
    first, second, other = claude.session(scratchpad=True), claude.session(), claude.session(scratchpad=True)
    world.write_lines(second.transcript, turn(second, "Go on", session_id=first.id))
    claude.open(second)

    world.reclaim()

    assert first.scratchpad.exists()
    assert not other.scratchpad.exists()


def test_a_scratchpad_before_the_first_prompt_is_no_orphan_to_delete(world, claude):
    waiting, lost = claude.session(scratchpad=True), claude.session(scratchpad=True)
    waiting.transcript.unlink()
    lost.transcript.unlink()
    claude.open(waiting)

    world.reclaim()

    assert waiting.scratchpad.exists()
    assert not lost.scratchpad.exists()


def test_a_release_without_a_registry_keeps_its_projects_sessions_and_orphans(world, claude):
    here, orphan, other = claude.session(), claude.session(scratchpad=True), claude.session(project="src/shop2")
    orphan.transcript.unlink()
    world.spawn("claude", directory=here.project)

    world.reclaim()

    assert here.transcript.exists()
    assert orphan.scratchpad.exists()
    assert not other.transcript.exists()


@pytest.mark.parametrize("how", ["hold", "directory"])
def test_a_scratchpad_that_any_process_uses_stays(world, claude, how):
    used, other = claude.session(scratchpad=True), claude.session(scratchpad=True)
    place = used.scratchpad / "scratchpad"
    world.spawn("tail", **{how: [place / "notes.txt"] if how == "hold" else place})

    world.reclaim()

    assert (place / "notes.txt").exists()
    assert not other.scratchpad.exists()


def test_the_session_that_runs_the_scan_is_running(world, claude):
    caller, other = claude.session(scratchpad=True), claude.session()
    world.variables["CLAUDE_CODE_SESSION_ID"] = caller.id

    world.reclaim()

    assert world.scan().session(caller.id)["classification"] == "skipped_running_session"
    assert caller.scratchpad.exists()
    assert not other.transcript.exists()


@pytest.mark.parametrize(("name", "expected"), [("claude", "skipped_ambiguous"), ("ssh-agent", "candidate")])
def test_an_unreadable_process_matters_only_if_it_is_the_harness(world, claude, capsys, name, expected):
    claude.session()
    world.spawn(name)
    table = world.env.processes()
    hidden = tuple(replace(each, readable=False, directory=None, open_paths=()) for each in table.processes)

    main(["scan", "--format", "json"], replace(world.env, processes=lambda: replace(table, processes=hidden)))

    assert f'"classification": "{expected}"' in capsys.readouterr().out


def test_a_hidden_process_table_offers_nothing(world, claude, capsys):
    claude.session()
    blind = replace(world.env.processes(), blind="it is hidden")

    main(["scan", "--format", "json"], replace(world.env, processes=lambda: blind))

    assert "cannot tell what is running: it is hidden" in capsys.readouterr().out
    assert not list(world.state.glob("plans/*"))
    assert world.scan()["plan"]


def test_a_registry_behind_a_dangling_link_is_not_an_empty_one(world, claude):
    session = claude.session()
    (claude.root / "sessions").symlink_to(world.home / "disk")
    assert world.reclaim() is None

    (world.home / "disk").mkdir()
    world.reclaim()

    assert not session.transcript.exists()


def test_a_record_that_cannot_be_opened_may_be_a_containers(world, claude):
    remote, other = claude.session(), claude.session()
    process = claude.open(remote, pidDomain="linux:another:pid:[1]")
    world.end(process)

    with mode(claude.root / f"sessions/{process.pid}.json", 0):
        assert world.reclaim() is None
    world.reclaim()

    assert (remote.transcript.exists(), other.transcript.exists()) == (True, False)


def test_an_unreadable_live_session_may_be_using_any_scratchpad_of_its_project(world, claude):
    first, elsewhere = claude.session(scratchpad=True), claude.session(project="src/blog", scratchpad=True)
    world.write(world.inbox / "plan.toml", world.ballot(world.scan()))
    asked = []

    def open_before_the_first_item():
        asked.append(True)
        if len(asked) == 2:
            claude.open(second := claude.session())
            stack.enter_context(mode(second.transcript, 0))
        return False

    with ExitStack() as stack:
        world.work_inbox(should_stop=open_before_the_first_item)

    assert (first.scratchpad.exists(), elsewhere.scratchpad.exists()) == (True, False)


@pytest.mark.parametrize("program", ["claude", "/opt/claude/versions/2.1.358"])
def test_a_live_pid_keeps_its_session_when_the_clock_has_moved_its_start(world, claude, program):
    session, control = claude.session(), claude.session()
    process = world.spawn(program, directory=world.tmp)
    record = {"pid": process.pid, "sessionId": session.id, "procStart": "Mon Sep  7 09:54:07 2026"}
    world.write_lines(claude.root / f"sessions/{process.pid}.json", record)

    world.reclaim()

    assert (session.transcript.exists(), control.transcript.exists()) == (True, False)
