import hashlib
import json
import os
import shlex
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path

import pytest

from support.qwen import Qwen, naming, populate, said, title
from support.system import mode

CANDIDATE, PROTECTED = "candidate", "skipped_protected"
RUNNING, AMBIGUOUS = "skipped_running_session", "skipped_ambiguous"


@pytest.fixture
def qwen(world):
    return Qwen(world)


def verdicts(world, *sessions):
    scan = world.scan()
    return [scan.session(each.id)["classification"] for each in sessions]


def test_a_session_and_its_subagent_each_have_their_own_files(world, qwen):
    output, agents_output = qwen.output(), qwen.output()
    session = qwen.session("Explain", records=[naming(output)])
    agent = qwen.subagent(session, records=[naming(agents_output)])
    sidecar = world.write(session.transcript.with_suffix(".worktree.json"))
    undo = world.write(qwen.root / f"file-history/{session.id}/0a1b@v1").parent

    scan = world.scan()

    item = scan.item(session=session.id, title="Explain", project=str(session.project))
    assert item["paths"] == list(map(str, (output, sidecar, undo, session.transcript)))
    item = scan.item(session=agent.id, title="Audit", parent=session.id, project=str(session.project))
    assert item["paths"] == list(
        map(str, (agents_output, agent.transcript.with_suffix(".meta.json"), agent.transcript))
    )


def test_memory_prompts_and_undo_copies_of_unseen_sessions_outlive_a_plan(world, qwen):
    populate(world)
    world.write(qwen.root / f"file-history/{uuid.uuid4()}/unseen@v1")

    world.reclaim()

    left = sorted(path.name for path in qwen.root.rglob("*") if path.is_file())
    assert left == ["MEMORY.md", "QWEN.md", "logs.json", "unseen@v1"]


def test_only_a_title_that_the_user_gave_keeps_a_session(world, qwen):
    filler = [said("assistant", "x" * 2**20)] * 3
    named = qwen.session(records=[title("Guess", "auto"), *filler, title("Launch", "manual"), *filler])
    titled = qwen.session(records=[title("Guess", "auto"), title("The cart", "auto")])
    unarchived = qwen.session(records=[title("Tax", "manual"), *filler, title("Tax(1)", "auto")])

    scan = world.scan()

    assert scan.item(session=named.id, title="Launch")["classification"] == PROTECTED
    assert scan.item(session=unarchived.id, title="Tax(1)")["classification"] == PROTECTED
    assert scan.item(session=titled.id, title="The cart")["classification"] == CANDIDATE


def test_a_pin_keeps_a_session_and_unreadable_pins_keep_their_project(world, qwen):
    sessions = pinned, ungrouped, _elsewhere = qwen.session(), qwen.session(), qwen.session(project="src/blog")
    entries = {pinned.id: {"pinnedAt": "2020-01-01T10:00:00Z"}, ungrouped.id: {"groupId": None, "color": None}}
    pins = world.write(pinned.folder / "session-organization.v1.json", json.dumps({"sessions": entries}))

    assert verdicts(world, *sessions) == [PROTECTED, CANDIDATE, CANDIDATE]
    pins.write_text("{")
    assert verdicts(world, *sessions) == [AMBIGUOUS, AMBIGUOUS, CANDIDATE]


@pytest.mark.parametrize("entry", [{"groupId": "a"}, {"groupId": None, "color": "red"}])
def test_a_group_or_a_colour_keeps_a_session(world, qwen, entry):
    filed, control = qwen.session(), qwen.session()
    world.write(filed.folder / "session-organization.v1.json", json.dumps({"sessions": {filed.id: entry}}))

    world.reclaim()

    assert (filed.transcript.exists(), control.transcript.exists()) == (True, False)


def test_a_scheduled_task_keeps_its_session(world, qwen):
    bound, control = qwen.session(), qwen.session()
    tasks = world.write(qwen.temp() / "scheduled_tasks.json", json.dumps([{"sessionId": bound.id}], indent=2))

    assert verdicts(world, bound, control) == [PROTECTED, CANDIDATE]
    for unreadable in (tasks, qwen.temp(), qwen.root / "tmp"):
        with mode(unreadable, 0):
            assert verdicts(world, bound, control) == [AMBIGUOUS, AMBIGUOUS]


def test_a_named_task_of_a_channel_keeps_its_session(world, qwen):
    bound, control = qwen.session(), qwen.session()
    file = qwen.root / "channels/daemon/a1/instances/telegram/named-sessions.json"
    world.write(file, json.dumps({"owners": [{"tasks": [{"name": "taxes", "sessionId": bound.id}]}]}))

    assert verdicts(world, bound, control) == [PROTECTED, CANDIDATE]
    with mode(file.parent, 0):
        assert verdicts(world, bound, control) == [AMBIGUOUS, AMBIGUOUS]


def test_a_fork_is_as_old_as_its_last_record(world, qwen):
    yesterday = datetime.fromtimestamp(world.now - 86400, UTC).isoformat()
    fork = qwen.session(records=[said("user", "Again", timestamp=yesterday)])

    assert verdicts(world, fork) == ["skipped_recent"]


def test_output_that_a_fork_names_goes_only_with_the_last_session(world, qwen):
    output = qwen.output()
    original, fork = qwen.session(records=[naming(output)]), qwen.session(records=[naming(output)])
    scan = world.scan()

    world.apply(scan, without=[scan.session(fork.id)])

    assert (original.transcript.exists(), output.exists()) == (False, True)
    world.reclaim()
    assert not output.exists()


def test_a_subagent_whose_transcript_a_kept_fork_names_stays(world, qwen):
    original = qwen.session()
    named, control = qwen.subagent(original), qwen.subagent(original)
    fork = qwen.session(records=[naming(named.transcript)], forkedFrom={"sessionId": original.id})
    scan = world.scan()

    world.apply(scan, without=[scan.session(fork.id)])

    assert (named.transcript.exists(), control.transcript.exists()) == (True, False)
    world.reclaim()
    assert not list(qwen.root.rglob("*.jsonl"))


def test_a_damaged_transcript_keeps_its_subagents_and_the_output_that_it_may_name(world, qwen):
    output, damaged, control = qwen.output(), qwen.session(), qwen.session()
    agent = qwen.subagent(damaged)
    damaged.transcript.write_text("\0\0\0")

    world.reclaim()

    assert [path.exists() for path in (damaged.transcript, agent.transcript, output)] == [True] * 3
    assert not control.transcript.exists()


def test_subagents_of_a_deleted_session_are_orphans_unless_it_may_be_hidden(world, qwen):
    session = qwen.session()
    agent = qwen.subagent(session)

    with mode(session.transcript.parent, 0):
        assert verdicts(world, agent) == [AMBIGUOUS]
    session.transcript.unlink()
    assert "orphan" in world.scan().session(agent.id)["flags"]
    world.reclaim()

    assert not list(session.folder.glob("*/*"))


def test_subagents_of_two_sessions_may_share_an_id(world, qwen):
    kept, gone = qwen.session(), qwen.session()
    agents = [qwen.subagent(each, key="explore-call_0") for each in (kept, gone)]
    scan = world.scan()

    world.apply(scan, without=[scan.session(kept.id)])

    assert [agent.transcript.exists() for agent in agents] == [True, False]


def test_an_archived_chat_is_flagged_and_one_id_in_two_projects_stays(world, qwen):
    archived, copied = qwen.session(chats="chats/archive"), qwen.session()
    qwen.session(key=copied.id, project="src/blog")

    scan = world.scan()

    assert "archived" in scan.item(session=archived.id, classification=CANDIDATE)["flags"]
    assert "archived" not in scan.item(session=copied.id, classification=AMBIGUOUS)["flags"]


def test_the_variables_move_the_store_and_undo_copies_stay_in_the_home(world):
    world.variables |= {"QWEN_HOME": str(world.home / "home"), "QWEN_RUNTIME_DIR": str(world.home / "runtime")}
    session = Qwen(world, world.home / "runtime").session()
    undo = world.write(f"home/file-history/{session.id}/0a1b@v1").parent

    assert world.scan().session(session.id)["paths"] == [str(undo), str(session.transcript)]


def test_only_what_was_said_is_searched_and_shown(world, qwen):
    prompt = {"parts": [{"text": "<system-reminder>\nwalrus\n</system-reminder>"}, {"text": "Fix it"}]}
    answer = {"type": "assistant", "message": {"parts": [{"text": "Fixed"}, {"text": "walrus", "thought": True}]}}
    session = qwen.session(message=prompt, records=[naming("walrus"), answer, said("user", "walrus", subtype="cron")])
    agent, archived = qwen.subagent(session, "Find the otter"), qwen.session(chats="chats/archive")

    (item,) = world.run("show", session.id, "--json").json.where(session=session.id)

    assert [item["title"], *(turn["text"] for turn in item["last_exchange"])] == ["Fix it", "Fix it", "Fixed"]
    assert shlex.split(item["resume"]) == ["cd", str(session.project), "&&", "qwen", "--resume", session.id]
    assert world.run("show", archived.id, "--json").json.session(archived.id)["resume"] is None
    assert world.run("list", "--grep", "otter", "--json").json.item()["session"] == agent.id
    assert world.run("list", "--grep", "walrus", "--json").json["items"] == []


def test_a_process_that_registers_nothing_keeps_its_project_and_its_worktrees(world, qwen):
    here, worktree = qwen.session(), qwen.session(project="src/shop/.qwen/worktrees/try")
    asked_for, control = qwen.session(project="src/api"), qwen.session(project="src/shop2")
    agent, scan = qwen.subagent(here), world.scan()
    world.spawn("qwen", "-p", "Hello", f"--resume={asked_for.id}", directory=here.project)

    world.apply(scan)

    assert verdicts(world, here, agent, worktree, asked_for) == [RUNNING] * 4
    assert not control.transcript.exists()


def test_a_server_keeps_every_session(world, qwen):
    session = qwen.session()
    world.spawn("qwen", "serve", directory=world.tmp)

    assert verdicts(world, session) == [RUNNING]


def register(qwen, session, pid, ticks, namespace, host):
    record = {"pid": pid, "sessionId": session.id, "procStart": f"0a-1b:{ticks}", "pidNs": namespace}
    qwen.world.write(session.transcript.with_suffix(".runtime.json"), json.dumps({"hostname": host}))
    return qwen.world.write(qwen.root / f"sessions/{pid}.json", json.dumps(record))


def lock(qwen, session, pid, ticks, namespace, host):
    record = {"pid": pid, "process_start_identity": f"linux:0a-1b:{ticks}", "pid_namespace_id": namespace}
    path = qwen.root / f"tmp/session-writer-locks/{session.id}.lock"
    return qwen.world.write(path, json.dumps(record | {"hostname": host}))


@pytest.mark.skipif(sys.platform != "linux", reason="it records what /proc says")
@pytest.mark.parametrize("claim", [register, lock])
def test_a_claim_counts_while_its_own_process_lives_or_cannot_be_seen(world, qwen, claim):
    session, control, process = qwen.session(), qwen.session(), world.spawn("node")
    agent = qwen.subagent(session)
    ticks = int(Path(f"/proc/{process.pid}/stat").read_text().rpartition(") ")[2].split()[19])
    true = {"ticks": ticks, "namespace": os.stat("/proc/self/ns/pid").st_ino, "host": os.uname().nodename}

    for change, expected in [({"ticks": 1}, CANDIDATE), ({"namespace": 1}, AMBIGUOUS), ({"host": "x!"}, AMBIGUOUS)]:
        path = claim(qwen, session, process.pid, **(true | change))
        assert verdicts(world, session, control) == [expected, CANDIDATE]
    path.write_text("{")
    assert verdicts(world, session) == [AMBIGUOUS]
    claim(qwen, session, process.pid, **true)
    assert verdicts(world, session, agent, control) == [RUNNING, RUNNING, CANDIDATE]
    world.end(process)
    assert verdicts(world, session) == [CANDIDATE]


def test_a_pin_on_the_first_releases_item_for_a_project_keeps_its_sessions(world, qwen):
    pinned, other = qwen.session(project="src/shop"), qwen.session(project="src/blog")
    released = hashlib.blake2b(f"qwen\0session\0{world.home}/src/shop".encode(), digest_size=6).hexdigest()
    world.write(
        ".local/share/reclaimd/pins.json", json.dumps({"format": 1, "items": [released], "paths": [], "titles": {}})
    )

    assert verdicts(world, pinned, other) == [PROTECTED, CANDIDATE]


@pytest.mark.skipif(sys.platform != "linux", reason="it records what /proc says")
def test_a_claim_of_a_living_qwen_counts_whatever_its_start_time(world, qwen):
    session, control, process = qwen.session(), qwen.session(), world.spawn("qwen", directory=world.tmp)
    register(qwen, session, process.pid, 1, None, os.uname().nodename)

    assert verdicts(world, session, control) == [RUNNING, CANDIDATE]
