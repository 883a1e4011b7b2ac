import json
import os
import shutil
import uuid

import pytest

from support.claude import Claude, turn
from support.system import mode


def test_a_session_is_one_item_with_its_record_last(world, claude):
    session = claude.session(scratchpad=True)
    todo = world.write(claude.root / f"todos/{session.id}-agent-{session.id}.json")

    scan = world.scan()

    item = scan.session(session.id)
    assert (item["title"], item["project"], item["parent"]) == ("Fix the login redirect", str(session.project), None)
    history = claude.root / "file-history" / session.id
    assert item["paths"] == [str(path) for path in (session.folder, history, todo, session.transcript)]
    assert scan.item(kind="scratchpad")["paths"] == [str(session.scratchpad)]


@pytest.mark.parametrize("flat", [False, True])
def test_a_subagent_knows_its_parent_and_goes_with_its_line(world, claude, flat):
    session = claude.session()
    agent, transcript = claude.subagent(session, flat=flat)
    scan = world.scan()
    assert (scan.session(agent)["parent"], scan.session(agent)["path"]) == (session.id, str(transcript))
    assert "(+1 subagent)" in world.ballot(scan)

    world.apply(scan)

    assert list(session.folder.parent.iterdir()) == []


@pytest.mark.parametrize(
    ("records", "title"),
    [
        ([{"type": "ai-title", "aiTitle": "First"}, {"type": "ai-title", "aiTitle": "Second"}], "Second"),
        ([{"type": "custom-title", "customTitle": "Mine"}, {"type": "ai-title", "aiTitle": "Theirs"}], "Mine"),
        ([{"type": "assistant", "input": {"customTitle": "Only mentioned"}}], "Fix the login redirect"),
    ],
)
def test_the_title_is_the_users_then_the_models_then_the_prompt(world, claude, records, title):
    session = claude.session(records=records)

    assert world.scan().session(session.id)["title"] == title


def test_the_first_typed_prompt_and_the_first_directory_count(world, claude):
    session = claude.session()
    world.write_lines(
        session.transcript,
        turn(session, "Caveat", isMeta=True),
        turn(session, "<command-name>/clear</command-name>"),
        turn(session, [{"type": "tool_result", "content": "42"}], cwd="/elsewhere"),
        turn(session, [{"type": "text", "text": "Typed " + "x" * 200_000}], cwd="/elsewhere"),
    )

    item = world.scan().session(session.id)

    assert (item["title"][:7], item["project"]) == ("Typed x", str(session.project))


def test_only_the_ends_of_a_huge_transcript_are_read(world, claude):
    session = claude.session()
    with session.transcript.open("r+b") as file:
        file.seek(2**40)  # Sparse. Reading through it would take hours.
        file.write(b'\n{"type":"ai-title","aiTitle":"Found at the end"}\n')

    item = world.scan().session(session.id)

    assert (item["title"], item["classification"]) == ("Found at the end", "candidate")
    assert item["bytes"] < 10**6


def test_a_recent_record_outweighs_an_old_mtime(world, claude):
    session = claude.session()
    future = "2999-01-01T00:00:00Z"
    world.write_lines(session.transcript, turn(session, "Hello"), turn(session, "Again", timestamp=future))

    item = world.scan().session(session.id)

    assert item["classification"] == "skipped_recent"
    assert "future" in item["reason"]


def test_a_scratchpad_is_as_young_as_its_session(world, claude):
    young, old = claude.session(scratchpad=True), claude.session(scratchpad=True)
    world.set_age(young.folder / "tool-results/b1.txt", days=3)

    world.reclaim()

    assert young.scratchpad.exists()
    assert not old.scratchpad.exists()


def test_old_files_just_moved_into_a_scratchpad_make_it_recent(world, claude):
    used, idle = claude.session(scratchpad=True), claude.session(scratchpad=True)
    world.set_age(used.scratchpad / "scratchpad", days=0)

    world.reclaim()

    assert used.scratchpad.exists()
    assert not idle.scratchpad.exists()


def test_memory_stays_and_the_receipt_mentions_it(world, claude):
    session = claude.session()
    memory = world.write(session.folder.parent / "memory/MEMORY.md")

    receipt = world.reclaim()

    assert memory.exists()
    assert not session.transcript.exists()
    assert receipt["notes"] == [f"{session.folder.parent} now contains only memory/, which stays."]


def test_projects_whose_folder_names_collide_are_told_apart(world, claude):
    kept, other = claude.session(project="api-v1"), claude.session(project="api/v1")
    assert kept.folder.parent == other.folder.parent

    world.reclaim("--project", other.project)

    assert kept.transcript.exists()
    assert not other.transcript.exists()


def test_a_kept_project_does_not_keep_its_namesake(world, claude):
    kept, other = claude.session(project="api-v1"), claude.session(project="api/v1")
    world.configure('[keep]\nprojects = ["~/api-v1"]')

    world.reclaim()

    assert kept.transcript.exists()
    assert not other.transcript.exists()


@pytest.mark.parametrize("named", [True, False])
def test_a_named_session_keeps_its_subagents_and_scratchpad(world, claude, named):
    session = claude.session(records=[{"type": "custom-title", "customTitle": "Mine"}], scratchpad=True)
    _agent, transcript = claude.subagent(session)
    world.configure(f"[keep]\nnamed = {str(named).lower()}")

    world.reclaim()

    assert [path.exists() for path in (session.transcript, transcript, session.scratchpad)] == [named] * 3


def test_a_background_job_is_left_to_claude(world, claude):
    job, other = claude.session(), claude.session()
    world.write(claude.root / f"jobs/{job.id[:8]}/state.json", json.dumps({"sessionId": job.id}))

    world.reclaim()

    assert f"claude rm {job.id[:8]}" in world.scan().session(job.id)["reason"]
    assert not other.transcript.exists()


@pytest.mark.parametrize("key", ["resumeSessionId", "linkScanPath"])
def test_a_background_job_keeps_its_conversation_after_clear(world, claude, key):
    first, current, other = claude.session(), claude.session(scratchpad=True), claude.session()
    state = {"sessionId": first.id, key: str(current.transcript) if key == "linkScanPath" else current.id}
    world.write(claude.root / f"jobs/{first.id[:8]}/state.json", json.dumps(state))
    world.write(claude.root / "jobs/pins.json", "[]")

    world.reclaim()

    assert f"claude rm {first.id[:8]}" in world.scan().item(path=str(current.transcript))["reason"]
    assert [each.transcript.exists() for each in (first, current, other)] == [True, True, False]
    assert current.scratchpad.exists()


def test_a_job_that_cannot_be_read_may_continue_any_session(world, claude):
    session, state = claude.session(), world.write(claude.root / "jobs/0123abcd/state.json", '{"sessionId": "')
    assert "lists background sessions" in world.scan().session(session.id)["reason"]

    state.write_text("{}")

    assert world.reclaim().session(session.id)["outcome"] == "deleted"


def test_what_a_lost_session_left_is_flagged_orphan(world, claude):
    session = claude.session(scratchpad=True)
    agent, _transcript = claude.subagent(session)
    session.transcript.unlink()

    scan = world.scan()

    assert {(item["kind"], item["session"]) for item in scan["items"] if "orphan" in item["flags"]} == {
        ("transcript", session.id),
        ("scratchpad", session.id),
        ("subagent", agent),
    }
    assert world.apply(scan)["result"] == "complete"


def test_a_gone_project_is_a_flag_and_no_more(world, claude):
    session = claude.session()
    session.project.rmdir()
    world.set_age(session.transcript, days=5)

    item = world.scan().session(session.id)

    assert (item["flags"], item["classification"]) == (["project-gone"], "skipped_recent")


@pytest.mark.parametrize("content", [b"", b"\x00\xff not json\n", b'{"type": "us', b"[" * 100_000])
def test_a_transcript_without_a_record_keeps_all_its_session_has(world, claude, content):
    broken, other = claude.session(scratchpad=True), claude.session()
    claude.subagent(broken)
    world.write(broken.transcript, content)

    world.reclaim()

    left = world.scan()
    assert [item["classification"] for item in left["items"]] == ["skipped_ambiguous"] * 3
    assert left["summary"]["errors"] == 1
    assert not other.transcript.exists()


def test_nothing_is_an_orphan_while_a_project_cannot_be_read(world, claude):
    hidden, other = claude.session(project="a", scratchpad=True), claude.session(project="b")

    with mode(hidden.folder.parent, 0):
        world.reclaim()

    assert hidden.scratchpad.exists()
    assert (claude.root / "file-history" / hidden.id).exists()
    assert not other.transcript.exists()


def test_an_unreadable_flat_subagent_keeps_every_possible_parent(world, claude):
    possible, other = claude.session(project="a"), claude.session(project="b")
    world.write(possible.folder.parent / "agent-a1.jsonl", "garbage")

    world.reclaim()

    assert possible.transcript.exists()
    assert not other.transcript.exists()


def test_a_fifo_or_link_in_a_transcripts_place_is_ambiguous(world, claude):
    fifo, link = claude.session(), claude.session()
    fifo.transcript.unlink()
    os.mkfifo(fifo.transcript)
    saved = link.transcript.rename(world.home / "saved.jsonl")
    link.transcript.symlink_to(saved)

    scan = world.scan()

    assert [item["classification"] for item in scan["items"]] == ["skipped_ambiguous"] * 2
    assert scan["plan"] is None


def test_an_old_layouts_output_link_is_unlinked_and_not_followed(world, claude):
    session = claude.session()
    agent, _transcript = claude.subagent(session)
    precious = world.write("precious.txt")
    output = world.tmp / f"claude/{session.folder.parent.name}/tasks/{agent}.output"
    output.parent.mkdir(parents=True)
    output.symlink_to(precious)

    receipt = world.reclaim()

    assert str(output) in receipt.session(agent)["removed"]
    assert precious.exists()


def test_logs_and_leaks_are_grouped_and_installed_plugins_stay(world, claude):
    gone = [claude.debug_log(), claude.debug_log(), world.write(world.tmp / "claude-f3f7-cwd")]
    gone += [world.write(".cache/claude-cli-nodejs/-src/mcp-logs-demo/2026-01-01T10-00-00-000Z.jsonl")]
    gone += [world.write(claude.root / "plugins/cache/temp_git_1700000000000_abc123/README.md")]
    gone += [world.write(claude.root / "shell-snapshots/snapshot-bash-1.sh")]
    kept = [world.write(claude.root / f"plugins/cache/{name}/plugin.json") for name in ("official", "temp_plugins")]
    kept += [world.write(world.tmp / f"claude-host-{os.getuid()}/socket"), world.write(claude.root / "debug/notes.md")]
    young = claude.debug_log()
    world.set_age(young, days=3)

    scan = world.scan()
    world.apply(scan)

    logs = {(item["title"], item["classification"]) for item in scan.where(path=str(claude.root / "debug"))}
    assert logs == {("2 debug logs", "candidate"), ("1 debug log", "skipped_recent")}
    assert not any(path.exists() for path in gone)
    assert all(path.exists() for path in [*kept, young])


def test_its_variables_move_its_roots(world, claude):
    ignored = claude.session()
    moved = Claude(world, world.home / "work-claude", world.home / "scratch").session(scratchpad=True)
    world.variables |= {"CLAUDE_CONFIG_DIR": "~/work-claude", "CLAUDE_CODE_TMPDIR": str(world.home / "scratch")}

    world.reclaim()

    assert ignored.transcript.exists()
    assert not moved.transcript.exists()
    assert not moved.scratchpad.exists()


def test_configured_roots_replace_the_defaults_and_the_variables(world, claude):
    claude.session(scratchpad=True)
    session = Claude(world, world.home / "one").session()
    Claude(world, world.home / "two").session()
    world.variables["CLAUDE_CONFIG_DIR"] = str(world.home / "two")
    world.configure('[harnesses.claude]\nroots = ["~/one"]')

    assert [item["session"] for item in world.scan()["items"]] == [session.id]


def test_on_macos_the_cache_is_in_library_and_tmpdir_is_ignored(world, claude):
    session = claude.session(scratchpad=True)
    log = world.write("Library/Caches/claude-cli-nodejs/-src/mcp-logs-demo/2026-01-01T10-00-00-000Z.jsonl")
    world.platform = "darwin"
    world.variables["TMPDIR"] = str(world.home / "var-folders")

    world.reclaim()

    assert not log.exists()
    assert not session.scratchpad.exists()


def test_a_session_copied_to_a_second_project_is_one_item(world, claude):
    session = claude.session()
    copy = claude.root / "projects/-moved" / session.transcript.name
    copy.parent.mkdir()
    shutil.copy(session.transcript, copy)

    assert {str(copy), str(session.transcript)} <= set(world.scan().session(session.id)["paths"])


@pytest.mark.parametrize(("days", "warned"), [(None, True), (3650, False)])
def test_the_scan_warns_of_claudes_own_sweep(world, claude, days, warned):
    world.set_age(claude.session().transcript, days=25)
    world.set_age(claude.session().transcript, days=20)
    world.write(claude.root / "settings.json", json.dumps({"cleanupPeriodDays": days} if days else {}))
    world.write(claude.root / f"file-history/{uuid.uuid4()}/orphan")

    notes = " ".join(note["text"] for note in world.scan()["notes"])

    assert ("will delete 1 conversation in the coming week" in notes) == warned
    assert ("cleanupPeriodDays" in notes) == warned


def test_a_name_is_found_behind_a_long_line_or_in_its_own_file(world, claude):
    behind = claude.session(records=[{"type": "custom-title", "customTitle": "Mine"}, {"output": "x" * 140_000}])
    filed, other = claude.session(), claude.session()
    world.write(filed.folder / "custom-title.json", '{"customTitle": "Mine"}')

    world.reclaim()

    assert [each.transcript.exists() for each in (behind, filed, other)] == [True, True, False]


def test_a_scratchpad_is_as_young_as_its_sessions_subagents(world, claude):
    young, old = claude.session(scratchpad=True), claude.session(scratchpad=True)
    world.set_age(claude.subagent(young)[1], days=3)

    world.reclaim()

    assert young.scratchpad.exists()
    assert not old.scratchpad.exists()


@pytest.mark.parametrize("entrypoint", ["claude-desktop", "claude-desktop-3p", "local-agent"])
@pytest.mark.parametrize("how", ["started", "continued", "in between"])
def test_a_desktop_conversation_stays_with_its_subagents(world, claude, entrypoint, how):
    desktop, other = claude.session(scratchpad=True), claude.session(records=[{"input": {"entrypoint": entrypoint}}])
    there, here = (turn(desktop, "Hello", entrypoint=each) for each in (entrypoint, "cli"))
    long = {"type": "assistant", "output": "x" * 600_000}
    orders = {"started": (there, long, here), "continued": (here, long, there), "in between": (here, there, long, here)}
    world.write_lines(desktop.transcript, *orders[how])
    _agent, subagent = claude.subagent(desktop)

    world.reclaim()

    assert "Claude Desktop" in world.scan().session(desktop.id)["reason"]
    assert subagent.exists()
    assert desktop.scratchpad.exists()
    assert not other.transcript.exists()


def test_a_conversation_that_the_desktop_app_lists_stays(world, claude):
    current, prior, control = claude.session(scratchpad=True), claude.session(), claude.session()
    entry = world.write(".config/Claude/claude-code-sessions/a/b/local_1.json", "{}")
    scan = world.scan()
    entry.write_text(json.dumps({"cliSessionId": current.id, "priorCliSessionIds": [prior.id], "title": control.id}))

    for unreadable in (entry, entry.parent):
        with mode(unreadable, 0):
            assert str(unreadable) in world.scan().session(control.id)["reason"]
    world.apply(scan)

    assert [each.exists() for each in (current.transcript, current.scratchpad, prior.transcript)] == [True] * 3
    assert not control.transcript.exists()


@pytest.mark.parametrize(("days", "warned"), [(None, False), (0, False), (3650, False), (45, True)])
def test_claude_sweeps_a_desktop_conversation_only_by_its_own_setting(world, claude, days, warned):
    world.set_age(claude.session(records=[{"entrypoint": "claude-desktop"}]).transcript, days=40)
    world.write(claude.root / "settings.json", json.dumps({"desktopSessionCleanupPeriodDays": days}))

    assert any("will delete 1 conversation" in note["text"] for note in world.scan()["notes"]) == warned


@pytest.mark.parametrize("answered", [True, False])
def test_a_session_begun_with_a_slash_command_is_titled_with_it(world, claude, answered):
    session = claude.session()
    command = "<command-message>review is running…</command-message>\n<command-name>/review</command-name>\n"
    world.write_lines(
        session.transcript,
        turn(session, command + "<command-args>PR 12</command-args>"),
        turn(session, "You are a careful reviewer", isMeta=True),
        turn(session, "Search the code", isSidechain=True),
        *([{"type": "assistant"}, turn(session, "Thanks")] if answered else []),
    )
    agent, transcript = claude.subagent(session)
    world.write_lines(transcript, turn(session, "Look around", isSidechain=True))

    scan = world.scan()

    assert (scan.session(session.id)["title"], scan.session(agent)["title"]) == ("/review PR 12", "Look around")


def test_an_unreadable_flat_subagent_does_not_keep_sessions_begun_after_it(world, claude):
    earlier, later = claude.session(), claude.session()
    world.write_lines(later.transcript, turn(later, "Hello", timestamp="2021-01-01T10:00:00Z"))
    june_2020 = 1_591_000_000
    os.utime(world.write(earlier.folder.parent / "agent-a1.jsonl", "garbage"), (june_2020, june_2020))

    world.reclaim()

    assert (earlier.transcript.exists(), later.transcript.exists()) == (True, False)


def test_no_session_goes_while_the_background_jobs_cannot_be_listed(world, claude):
    job, other = claude.session(), claude.session()
    world.write(claude.root / f"jobs/{job.id[:8]}/state.json", json.dumps({"sessionId": job.id}))

    with mode(claude.root / "jobs", 0):
        assert world.reclaim() is None
    world.reclaim()

    assert (job.transcript.exists(), other.transcript.exists()) == (True, False)


@pytest.mark.parametrize("when", ["before the scan", "after the plan"])
def test_a_scratchpad_is_no_orphan_while_the_disk_with_its_session_is_away(world, claude, when):
    session = claude.session(scratchpad=True)
    disk = claude.root.rename(world.home / "disk")
    claude.root.symlink_to(disk)
    scan = world.scan()
    away = disk.rename(world.home / "away")

    world.apply(scan) if when == "after the plan" else world.reclaim()

    assert session.scratchpad.exists()
    away.rename(disk)
    world.reclaim()
    assert not session.scratchpad.exists()
