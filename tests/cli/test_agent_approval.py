"""What differs when an agent approves: the receipt's name, archives, its own session, and its sandbox."""

import json
import os
import shlex
import subprocess

import pexpect
import pytest

from support import cargo
from support.archives import archives
from support.faults import run_until_killed
from support.opencode import OpenCode
from support.service import Service
from support.world import wait_for

# What each real program was seen to give its shell.
VARIABLES = {
    "claude": {"CLAUDECODE": "1"},
    "codex": {"CODEX_THREAD_ID": "01a2", "CODEX_SESSION_ID": "01a2"},
    "opencode": {"AGENT": "1", "OPENCODE": "1", "OPENCODE_PID": "65"},
    "kilo": {"AGENT": "1", "OPENCODE": "1", "KILO": "1", "KILO_PID": "65"},
    "gemini": {"GEMINI_CLI": "1"},
    "qwen": {"QWEN_CODE": "1", "QWEN_CODE_SESSION_ID": "2387"},
    "copilot": {"COPILOT_CLI": "1", "COPILOT_AGENT_SESSION_ID": "00a2"},
    "goose": {"AGENT_SESSION_ID": "20200101_1"},
    "pi": {"PI_CODING_AGENT": "true", "PI_SESSION_ID": "01a2"},
    "cline": {"CLINE_CONNECTOR_CLI_LAUNCH": "{}"},
}


def approve(world, plan, *options):
    return world.run("approve", plan, "--yes", "--json", *options)


@pytest.mark.parametrize("harness", VARIABLES)
def test_a_harness_is_named_and_its_deletion_can_be_undone(world, claude, harness):
    session = claude.session()
    content, plan = session.transcript.read_bytes(), world.scan().plan_id
    world.variables |= VARIABLES[harness]

    assert approve(world, plan).json["approved_by"] == harness
    assert not session.transcript.exists()
    assert "Approved by: " in world.run("show", plan).out
    assert world.run("restore", "--plan", plan).code == 0
    assert session.transcript.read_bytes() == content


@pytest.mark.parametrize(
    ("variables", "options", "name"), [({}, [], "script"), (VARIABLES["pi"], ["--no-archive"], "pi")]
)
def test_a_script_and_no_archive_delete_for_good(world, claude, variables, options, name):
    session = claude.session()
    world.variables |= variables

    assert approve(world, world.scan().plan_id, *options).json["approved_by"] == name
    assert not session.transcript.exists()
    assert archives(world) == []


@pytest.mark.parametrize(("variables", "name"), [({}, "terminal"), (VARIABLES["gemini"], "gemini")])
def test_a_terminal_is_named_unless_a_harness_provides_it(world, claude, variables, name):
    session, scan = claude.session(), world.scan()
    (program, *words), where = world.command("approve", "--item", session.id)

    with pexpect.spawn(program, words, cwd=where["cwd"], env=where["env"] | variables, timeout=60) as child:
        child.expect_exact("Type yes to go ahead: ")
        child.sendline("yes")
        child.expect(pexpect.EOF)

    assert world.receipt(scan)["approved_by"] == name


def test_a_batch_without_conversations_is_not_archived(world, claude):
    log = claude.debug_log()
    world.variables |= VARIABLES["claude"]

    assert approve(world, world.scan().plan_id).code == 0
    assert not log.exists()
    assert archives(world) == []


def test_an_agents_cleanup_archives_too(world, claude):
    session, words = claude.session(), ("cleanup", "--sessions", "--older-than", "7d", "--json")
    world.variables |= VARIABLES["codex"]
    world.run(*words)

    assert world.run(*words, "--apply").json["approved_by"] == "codex"
    assert not session.transcript.exists()
    assert len(archives(world)) == 1


def test_a_file_cannot_name_its_own_approver(world, claude):
    session, scan = claude.session(), world.scan()
    world.write(world.inbox / "plan.toml", 'approved_by = "terminal"\n' + world.ballot(scan))
    world.variables |= VARIABLES["claude"]  # Whoever works the inbox did not approve.

    world.work_inbox()

    assert "approved_by" in world.reasons()[0]
    assert session.transcript.exists()
    world.write(world.inbox / "again.toml", world.ballot(scan))
    assert [receipt["approved_by"] for receipt in world.work_inbox()] == ["inbox"]


@pytest.mark.parametrize(("archive", "name"), [("true", "claude"), ("false", "inbox")])
def test_a_waiting_file_that_is_edited_is_no_longer_the_agents(world, claude, archive, name):
    claude.session()
    scan = world.scan()
    world.variables |= VARIABLES["claude"]
    with world.context.state.lock("apply"):
        process = world.start("approve", scan.plan_id, "--yes")
        (file,) = wait_for(lambda: list(world.inbox.glob("[!.]*.toml")))
        world.end(process)
    file.write_text(file.read_text().replace("archive = true", f"archive = {archive}"))

    assert [receipt["approved_by"] for receipt in world.work_inbox()] == [name]


def test_the_service_applies_an_agents_approval_as_the_agents(world, claude):
    own, other = claude.session(scratchpad=True), claude.session()
    service = Service(world).start()
    try:
        plan = wait_for(lambda: world.run("status", "--json").json["plans"])[0]["id"]
        world.variables["CLAUDE_CODE_SESSION_ID"] = own.id
        receipt = approve(world, plan).json
        wait_for(lambda: f"plan={plan}" in service.log and "applied" in service.log)
    finally:
        service.close()

    assert receipt["approved_by"] == "claude"
    assert [(item["session"], bool(item["archive"])) for item in receipt["items"]] == [(other.id, True)]
    assert own.transcript.exists()
    assert own.scratchpad.exists()


def test_a_receipt_after_a_crash_still_names_the_agent(world, claude):
    session, scan = claude.session(), world.scan()
    world.variables |= VARIABLES["codex"]
    run_until_killed(world, ["approve", scan.plan_id, "--yes"], before_unlinking=session.transcript.name)

    assert [receipt["approved_by"] for receipt in world.work_inbox()] == ["codex"]


def test_a_subagent_of_the_agents_subagent_stays(world, codex):
    own, other = codex.thread(), codex.thread()
    child = codex.thread(parent=own)
    grandchild = codex.thread(parent=child)
    for thread in (own, child):
        world.set_age(thread.rollout, days=1)
    scan = world.scan()
    assert scan.session(grandchild.id)["classification"] == "candidate"
    world.variables["CODEX_THREAD_ID"] = own.id

    approve(world, scan.plan_id)

    assert grandchild.rollout.exists()
    assert not other.rollout.exists()


def test_opencodes_own_session_stays(world):
    store = OpenCode(world)
    own, other = store.session(), store.session()
    plan = world.scan("--main-sessions").plan_id
    world.variables["OPENCODE_SESSION_ID"] = own.id

    approve(world, plan)

    assert store.traces_of(own)
    assert not store.traces_of(other)


@pytest.mark.parametrize("shell_has_left", [False, True])
@pytest.mark.parametrize("command", ["approve", "cleanup"])
def test_the_agents_repository_stays_in_a_plan_made_elsewhere(world, claude, shell_has_left, command):
    own, other = (cargo.crate(world, world.home / name) for name in ("own", "other"))
    for project in (own, other):
        subprocess.run(["git", "init", "-q", project], check=True)
        claude.session(project=project)
        cargo.target(world, project)
    plan = world.scan("--kind", "cargo-target").plan_id
    world.variables |= VARIABLES["codex"]
    if shell_has_left:
        world.spawn("codex", directory=own)
        world.directory = world.write("notes/README.md").parent
    else:
        world.directory = own

    if command == "approve":
        approve(world, plan)
    else:
        for last in ("--json", "--apply"):
            world.run("cleanup", "--cargo-targets", "--older-than", "14d", last)

    assert (own / "target").exists()
    assert not (other / "target").exists()


SANDBOXES = {
    "announced": ({"CODEX_SANDBOX": "seatbelt"}, {}),
    "its own users": ({}, {"uid_map": "      1000          0          1\n"}),
    "started by the harness": ({}, {"environ": "HOME=/\0CODEX_THREAD_ID=01a2\0"}),
}


@pytest.mark.parametrize(("variables", "first_process"), SANDBOXES.values(), ids=SANDBOXES)
def test_in_a_sandbox_nothing_is_deleted_and_the_user_gets_the_command(world, claude, variables, first_process):
    session, other = claude.session(), claude.session()
    plan, outside = world.scan().plan_id, dict(world.variables)
    world.variables |= VARIABLES["codex"] | variables
    for name, content in first_process.items():
        world.write(world.system / "proc/1" / name, content)
    before = world.snapshot()

    scan, run = world.run("scan", "--brief").json, approve(world, plan, "--item", session.id)

    assert scan["plan"] is None
    assert "`reclaimd scan` in your own terminal" in scan["notes"][0]["text"]
    assert run.code == 1
    assert run.json["error"]["command"] == f"reclaimd approve {plan} --item {session.id} --archive"
    assert run.json["error"]["command"] in run.err
    assert world.snapshot() == before
    world.variables = outside
    assert world.run(*shlex.split(run.json["error"]["command"])[1:], "--yes").code == 0
    assert (session.transcript.exists(), other.transcript.exists()) == (False, True)


def test_a_sandbox_cannot_work_the_inbox_either(world, claude):
    session, scan = claude.session(), world.scan()
    world.variables |= {"CLAUDECODE": "1", "SANDBOX_RUNTIME": "1"}

    assert "sandbox" in world.apply(scan).session(session.id)["reason"]
    assert session.transcript.exists()


def test_a_container_in_which_the_harness_runs_is_no_sandbox(world, claude):
    session = claude.session()
    world.variables |= VARIABLES["claude"]
    world.write(world.system / "proc/1/uid_map", "0 1000 1\n1 100000 65536\n")
    world.write(world.system / "proc/1/environ", "HOME=/\0")

    assert approve(world, world.scan().plan_id).code == 0
    assert not session.transcript.exists()


@pytest.mark.linux_only
def test_a_read_only_state_directory_gives_the_command(world, claude):
    session, plan = claude.session(), world.scan().plan_id
    world.variables |= VARIABLES["claude"]
    claude.session("So that a new plan is needed")
    script = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    read_only = ["unshare", "--mount", *(["--map-root-user"] if os.getuid() else []), "sh", "-c", script, world.state]
    if subprocess.run([*read_only, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")

    def run(*arguments):
        words, where = world.command(*arguments, "--brief")
        done = subprocess.run([*read_only, *words], capture_output=True, text=True, **where)
        assert done.returncode == 1
        return json.loads(done.stdout)

    scan, refusal = run("scan"), run("approve", plan, "--yes")

    assert (scan["plan"], scan["summary"]["candidates"], scan["error"]["command"]) == (None, 2, "reclaimd scan")
    assert refusal["error"]["command"] == f"reclaimd approve {plan} --archive"
    assert session.transcript.exists()
    assert approve(world, plan).code == 0
    assert not session.transcript.exists()


def test_the_service_keeps_what_only_the_approvers_settings_keep(world, claude):
    older, latest = claude.session(), claude.session()
    world.set_age(latest.transcript, days=60)
    strict = world.write("strict.toml", "[keep]\nlast_per_project = 1")
    service = Service(world).start()
    try:
        plan = wait_for(lambda: world.run("status", "--json").json["plans"])[0]["id"]
        world.run("approve", plan, "--yes", "--config", strict)
    finally:
        service.close()

    assert (latest.transcript.exists(), older.transcript.exists()) == (True, False)


def test_the_service_keeps_what_a_command_on_the_approvers_path_links_to(world, claude):
    used, control = (claude.session(scratchpad=True).scratchpad / "scratchpad/notes.txt" for _ in range(2))
    (tools := world.home / "tools").mkdir()
    (tools / "notes").symlink_to(used)
    service = Service(world).start()
    try:
        plan = wait_for(lambda: world.run("status", "--json").json["plans"])[0]["id"]
        world.variables["PATH"] += f":{tools}"
        world.run("approve", plan, "--yes")
    finally:
        service.close()

    assert (used.exists(), control.exists()) == (True, False)


def test_the_service_applies_the_approvers_rules_to_all_of_a_long_thread(world, codex):
    thread, control = codex.thread(), codex.thread()
    visit = {"type": "turn_context", "payload": {"cwd": str(world.write("client/README").parent)}}
    earlier = map(json.loads, thread.rollout.read_text().splitlines())
    world.write_lines(thread.rollout, *earlier, visit, {"text": "x" * 9 * 2**20})
    strict = world.write("strict.toml", '[[rules]]\nproject = "~/client"\ntranscript = "365d"')
    service = Service(world).start()
    try:
        plan = wait_for(lambda: world.run("status", "--json").json["plans"])[0]["id"]
        world.run("approve", plan, "--yes", "--kind", "transcript", "--config", strict)
    finally:
        service.close()

    assert (thread.rollout.exists(), control.rollout.exists()) == (True, False)
