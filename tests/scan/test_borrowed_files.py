"""A conversation that is kept or archived keeps the files of another session that its history points to."""

import json
import shutil

import pytest

from reclaimd.sources.agents.claude import transcript
from reclaimd.sources.agents.claude.transcript import MentionSearch
from support.claude import Claude, turn
from support.gemini import Gemini
from support.goose import Goose
from support.opencode import JSON, V1, V2, OpenCode
from support.system import mode
from support.worktrees import Repos


def fork_of(claude, origin, said):
    result = turn(origin, [{"type": "tool_result", "content": said}])
    return claude.session(records=[{key: value for key, value in result.items() if key != "sessionId"}])


@pytest.mark.parametrize("said", ["Output is being written to: {}/tasks/b7x.output", "cd {}/scratchpad && ls"])
@pytest.mark.parametrize("pinned", [True, False])
def test_a_pinned_fork_keeps_the_scratchpad_that_it_inherited(world, claude, pinned, said):
    origin = claude.session(scratchpad=True)
    output = world.write(origin.scratchpad / "tasks/b7x.output")
    fork = fork_of(claude, origin, said.format(origin.scratchpad))
    if pinned:
        world.run("keep", fork.id)

    world.reclaim()

    assert output.exists() == pinned


@pytest.mark.parametrize("way", ["inbox", "approve"])
@pytest.mark.parametrize("is_left_out", [True, False])
def test_a_fork_that_is_left_out_of_the_plan_keeps_the_scratchpad_that_it_inherited(world, claude, is_left_out, way):
    origin = claude.session(scratchpad=True)
    fork, other = fork_of(claude, origin, f"cd {origin.scratchpad}/scratchpad && ls"), claude.session()
    scan = world.scan()
    left_out = scan.session(fork.id if is_left_out else other.id)

    if way == "inbox":
        world.apply(scan, without=[left_out])
    else:
        world.run("approve", scan.plan_id, "--yes", "--except", left_out["id"])

    assert not origin.transcript.exists()
    assert origin.scratchpad.exists() == is_left_out


@pytest.mark.parametrize("data_home", [".local/share", "another shell's"])
def test_the_origin_of_an_archived_forks_tool_results_is_archived_unasked(world, claude, data_home):
    origin, unrelated = claude.session(), claude.session()
    result = origin.folder / "tool-results/b1.txt"
    fork = fork_of(claude, origin, f"Full output saved to: {result}")
    world.variables["XDG_DATA_HOME"] = str(world.home / data_home)
    world.run("approve", world.scan().plan_id, "--item", fork.id, "--archive", "--yes")
    del world.variables["XDG_DATA_HOME"]

    world.reclaim()

    assert not result.exists()
    assert [world.run("restore", each.id).code for each in (origin, unrelated)] == [0, 1]
    assert result.exists()


@pytest.mark.parametrize("origin_is_orphan", [False, True])
def test_a_rescued_fork_comes_back_with_its_origins_tool_results(world, claude, origin_is_orphan):
    origin, unrelated = claude.session(), claude.session()
    results = [each.folder / "tool-results/b1.txt" for each in (origin, unrelated)]
    fork = fork_of(claude, origin, f"Full output saved to: {results[0]}")
    if origin_is_orphan:
        origin.transcript.unlink()
    world.run("keep", fork.id)
    shutil.rmtree(fork.transcript.parent)
    world.reclaim("--kind", "archive")

    assert world.run("restore", fork.id).code == 0

    assert [path.exists() for path in (fork.transcript, *results)] == [True, True, False]


@pytest.mark.parametrize("origin_was_swept", [False, True])
def test_what_is_left_of_its_origin_does_not_hinder_the_restore_of_a_rescued_fork(world, claude, origin_was_swept):
    origin = claude.session()
    fork = fork_of(claude, origin, f"Full output saved to: {origin.folder}/tool-results/b1.txt")
    world.run("keep", fork.id)
    world.write(origin.folder / "tool-results/b2.txt")
    for session in (fork, origin) if origin_was_swept else (fork,):
        session.transcript.unlink()

    run = world.run("restore", fork.id)

    assert (run.code, fork.transcript.exists()) == (0, True), run.err


def test_a_saved_gemini_chat_keeps_the_tool_outputs_that_it_names(world):
    gemini = Gemini(world)
    sessions = [gemini.session(), gemini.session()]
    outputs = [world.write(each.folder / f"tool-outputs/session-{each.id}/shell_1.txt") for each in sessions]
    world.write(sessions[0].folder / "checkpoint-launch.json", json.dumps({"history": [f"See: {outputs[0]}"]}))

    world.reclaim()

    assert [path.exists() for path in outputs] == [True, False]


def test_a_goose_session_that_was_imported_under_its_name_stays_without_its_old_file(world):
    goose = Goose(world)
    keys = [goose.session(id="tax-return"), goose.session()]

    world.reclaim()

    assert [bool(goose.database.rows_naming(key)) for key in keys] == [True, False]


def test_a_fork_that_is_opened_during_an_apply_keeps_its_origins_tool_results(world, claude):
    origin, control = claude.session(), claude.session()
    result, asked = origin.folder / "tool-results/b1.txt", []
    world.write(world.inbox / "plan.toml", world.ballot(world.scan()))

    def fork_before_the_first_item():
        asked.append(True)
        if len(asked) == 2:
            claude.open(fork_of(claude, origin, f"Full output saved to: {result}"))
        return False

    world.work_inbox(should_stop=fork_before_the_first_item)

    assert (result.exists(), control.transcript.exists()) == (True, False)


NAME = {"type": "custom-title", "customTitle": "Mine"}


@pytest.mark.parametrize("home", [".claude", ".claude-work"])
@pytest.mark.parametrize("wording", ["Full output saved to: {}", "Output has been saved to {}.\nFormat: JSON"])
def test_a_named_fork_in_any_home_keeps_its_origins_tool_results(world, claude, home, wording):
    results = [(origin := claude.session()).folder / "tool-results/b1.txt", claude.session().folder]
    fork = fork_of(Claude(world, world.home / home), origin, wording.format(results[0]))
    append(fork.transcript, NAME)

    world.reclaim()

    assert [path.exists() for path in results] == [True, False]


@pytest.mark.parametrize("opened", ["before the scan", "after the scan"])
def test_a_running_fork_keeps_the_scratchpad_that_it_inherited(world, claude, opened):
    origin, control, fork = claude.session(scratchpad=True), claude.session(scratchpad=True), claude.session()
    padding = turn(fork, "x" * 2**21)
    for record in (padding, turn(fork, f"Created {origin.scratchpad}/scratchpad/notes.txt"), padding):
        append(fork.transcript, record)
    if opened == "before the scan":
        claude.open(fork)
    scan = world.scan()
    if opened == "after the scan":
        claude.open(fork)

    world.apply(scan)

    assert (origin.scratchpad.exists(), control.scratchpad.exists()) == (True, False)


def test_a_mention_is_found_once_its_second_half_is_written(world, claude):
    origin, search = claude.session(), MentionSearch(any_size=True)
    text = f"{'x' * 2**20}{origin.folder}/tool-results/b1.txt"
    path = world.write("fork.jsonl", text[:-30])
    assert not search(str(path))

    path.write_text(text)

    assert search(str(path)) == search(str(path)) == {origin.id}


@pytest.mark.parametrize("damage", ["garbled", "denied"])
def test_an_unreadable_fork_keeps_what_it_may_use(world, claude, damage):
    origin, other, control = claude.session(scratchpad=True), claude.session(), claude.session()
    shutil.rmtree(control.folder)
    fork = fork_of(claude, origin, result := f"{origin.folder}/tool-results/b1.txt")
    if damage == "garbled":
        fork.transcript.write_text(f"saved to {result}")

    with mode(fork.transcript, 0 if damage == "denied" else 0o600):
        world.reclaim()

    kept = [path.exists() for path in (origin.folder, origin.scratchpad, other.folder, control.transcript)]
    assert kept == [True, True, damage == "denied", False]


def append(path, record):
    with path.open("a") as stream:
        stream.write(json.dumps(record) + "\n")


@pytest.mark.parametrize("pinned", [True, False])
def test_a_pinned_fork_keeps_the_subagent_that_its_task_output_links_to(world, claude, pinned):
    origin = claude.session(scratchpad=True)
    (agent, used), (_other, unused) = claude.subagent(origin), claude.subagent(origin)
    link = origin.scratchpad / f"tasks/{agent}.output"
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(used)
    fork = fork_of(claude, origin, f"output_file: {link}")
    if pinned:
        world.run("keep", fork.id)

    world.reclaim()

    assert (link.exists(), used.exists(), unused.exists()) == (pinned, pinned, False)


@pytest.mark.parametrize("stored", [JSON, V1, V2])
@pytest.mark.parametrize("pinned", ["in OpenCode", "in reclaimd", None])
def test_a_pinned_opencode_fork_keeps_the_subagent_that_it_names(world, stored, pinned):
    opencode = OpenCode(world, stored)
    origin = opencode.session()
    used, unused = opencode.session(parent=origin), opencode.session(parent=origin)
    fork = opencode.session("Renamed" if pinned == "in OpenCode" else "Cart (fork #1)", naming=[f"task_id: {used.id}"])
    if pinned == "in OpenCode":
        opencode.pin(fork)
    elif pinned:
        world.run("keep", fork.id)

    world.reclaim()

    left = {item["session"] for item in world.scan()["items"]}
    assert (used.id in left, unused.id in left) == (bool(pinned), False)


def test_a_saved_chat_keeps_the_plan_that_it_names(world):
    gemini = Gemini(world)
    sessions = gemini.session(), gemini.session()
    named, control = (world.write(each.folder / f"{each.id}/plans/launch.md") for each in sessions)
    world.write(sessions[0].folder / "checkpoint-launch.json", json.dumps([{"text": f"The plan is in {named}"}]))

    world.reclaim()

    assert (named.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("kept", ["a session that uses it", "a project that it visited", "its worktree's repository"])
def test_a_pin_still_covers_a_scratchpad_once_the_harness_has_deleted_the_transcripts(world, claude, kept):
    repos, control = Repos(world), claude.session(project="src/other", scratchpad=True)
    place = repos.worktree(world.home / "elsewhere/fix") if "worktree" in kept else "notes"
    sessions = [control, first := claude.session(project=place, scratchpad=True)]
    output = world.write(first.scratchpad / "tasks/b7x.output")
    if "visited" in kept:
        world.write_lines(first.transcript, turn(first, "Go"), turn(first, "There", cwd=str(repos.main)))
    if "uses" in kept:
        sessions.append(fork_of(claude, first, f"Output is being written to: {output}"))
    world.run("keep", sessions[-1].id if "uses" in kept else repos.main)
    world.scan()
    for each in sessions:
        each.transcript.unlink()

    world.reclaim()

    assert (output.exists(), control.scratchpad.exists()) == (True, False)


def test_the_archive_of_a_fork_too_large_for_a_scan_to_search_names_its_origin(world, claude, monkeypatch):
    monkeypatch.setattr(transcript, "SEARCHED_BYTES", 1)
    origin, unrelated = claude.session(), claude.session()
    fork = fork_of(claude, origin, f"Full output saved to: {origin.folder}/tool-results/b1.txt")
    with fork.transcript.open("a") as file:
        file.write(json.dumps(turn(fork, "x" * 2**20)) + "\n")
    world.run("approve", world.scan().plan_id, "--item", fork.id, "--archive", "--yes")

    world.reclaim()

    assert [world.run("restore", each.id).code for each in (origin, unrelated)] == [0, 1]


def test_a_pinned_fork_keeps_the_origin_whose_upload_it_names(world, claude):
    origin, control = claude.session(), claude.session()
    used, unused = (world.write(claude.root / f"uploads/{each.id}/spec.pdf") for each in (origin, control))
    world.run("keep", fork_of(claude, origin, f"Read {used}").id)

    world.reclaim()

    assert (used.exists(), unused.exists()) == (True, False)


def test_a_pin_covers_the_scratchpad_that_its_session_ran_in_though_no_scan_came_before_the_sweep(world, claude):
    first, control = claude.session(scratchpad=True), claude.session(scratchpad=True)
    guest = claude.session(project=first.scratchpad / "scratchpad")
    # Its folder is named after that place. This test's long path would cut the id off.
    folder = guest.transcript.parent.rename(claude.root / f"projects/-tmp-claude-app-{first.id}-scratchpad")
    world.run("keep", guest.id)
    for transcript_file in (first.transcript, control.transcript, folder / guest.transcript.name):
        transcript_file.unlink()

    world.reclaim()

    assert (first.scratchpad.exists(), control.scratchpad.exists()) == (True, False)


def test_a_pinned_import_of_gemini_keeps_its_own_plan_and_that_of_its_origin(world):
    gemini = Gemini(world)
    origin, control = gemini.session(), gemini.session()
    imported = gemini.session(records=[{"content": f"Wrote {origin.folder}/{origin.id}/plans/plan.md"}])
    plans = [world.write(each.folder / f"{each.id}/plans/plan.md") for each in (imported, origin, control)]
    imported.transcript.rename(imported.transcript.with_name(f"session-1798768482566-{imported.id[:8]}.jsonl"))
    world.run("keep", imported.id)

    world.reclaim()

    assert [each.exists() for each in plans] == [True, True, False]


@pytest.mark.parametrize(("said", "stays"), [("read the full transcript at: {}", True), ("ls gave {}", False)])
def test_a_kept_fork_keeps_the_transcript_that_has_its_earlier_turns(world, claude, said, stays):
    origin = claude.session()
    world.run("keep", fork_of(claude, origin, said.format(origin.transcript)).id)

    world.reclaim()

    assert origin.transcript.exists() == stays
