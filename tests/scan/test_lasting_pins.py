"""A pin follows its item: when the store is moved, the file is moved, or the item is archived or half removed."""

import importlib
import json
import re

import pytest
import zstandard

from support import archives
from support.claude import turn
from support.faults import run_until_killed
from support.pi import Pi, naming
from support.shrinks import used_by_codex
from support.world import DAY


def move_stores_to_another_disk(world):
    (disk := world.base / "disk").mkdir()
    for number, top in enumerate([*world.home.glob(".*"), *world.home.glob(".local/share/*")]):
        if top.is_dir() and top.name not in (".local", "reclaimd"):
            top.symlink_to(top.rename(disk / str(number)))


@pytest.mark.parametrize("harness", ["amplihack", "cline", "codex", "copilot", "goose", "kilo", "opencode"])
@pytest.mark.parametrize("pinned", [True, False])
def test_pins_outlast_a_move_of_their_store(world, harness, pinned):
    importlib.import_module(f"support.{harness}").populate(world)
    world.configure("[keep]\nmain_sessions = []")
    sessions = world.scan().where(kind="transcript", classification="candidate")
    for item in sessions if pinned else ():
        world.run("keep", item["id"])
    move_stores_to_another_disk(world)

    offered = world.scan().where(kind="transcript", classification="candidate")

    assert sessions
    assert len(offered) == (0 if pinned else len(sessions))


def test_a_scan_prepares_an_earlier_releases_pin_for_a_move_and_the_session_still_unpins_it(world, codex):
    kept, control = codex.thread(), codex.thread()
    pins = {"format": 1, "items": [world.scan().session(kept.id)["id"]], "paths": []}
    world.write(".local/share/reclaimd/pins.json", json.dumps(pins))
    world.scan()
    move_stores_to_another_disk(world)

    world.reclaim()
    assert (kept.rollout.exists(), control.rollout.exists()) == (True, False)
    assert world.run("keep", "--remove", kept.id).code == 0
    world.reclaim()
    assert not kept.rollout.exists()


def test_a_pin_on_a_group_of_logs_outlasts_a_move_of_their_store(world, claude):
    kept = world.write(".claude/shell-snapshots/snapshot-bash-1.sh")
    control = claude.session()
    world.run("keep", world.scan().where(kind="cache")[0]["id"])
    move_stores_to_another_disk(world)

    world.reclaim()

    assert (kept.exists(), control.transcript.exists()) == (True, False)


@pytest.mark.parametrize("change", ["archived", "compressed"])
def test_a_pin_on_a_conversations_file_follows_it_until_it_is_removed(world, codex, change):
    threads, paths = [codex.thread(), codex.thread()], []
    world.run("keep", threads[0].rollout)
    for rollout in (each.rollout for each in threads):
        if change == "archived":
            paths.append(world.write(codex.root / "archived_sessions" / rollout.name, rollout.read_bytes()))
        else:
            paths.append(world.write(f"{rollout}.zst", zstandard.compress(rollout.read_bytes())))
        rollout.unlink()

    world.reclaim()
    assert [path.exists() for path in paths] == [True, False]
    world.run("keep", "--remove", threads[0].rollout)
    world.reclaim()
    assert not paths[0].exists()


def test_a_pin_on_a_conversations_archive_covers_those_of_its_subagent_and_scratchpad(world, claude):
    claude.subagent(claude.session(scratchpad=True))
    archives.archive_all(world)
    kept = archives.archives(world)
    (conversation,) = (each for each in world.scan("--kind", "archive")["items"] if "transcript" in each["title"])
    claude.session()
    archives.archive_all(world)
    world.now += 400 * DAY
    world.run("keep", conversation["id"])

    assert len(archives.archives(world)) > len(kept) >= 3
    world.apply(world.scan("--kind", "archive"))
    assert archives.archives(world) == kept


@pytest.mark.parametrize("pinned", [True, False])
def test_a_pin_on_a_session_covers_the_rest_of_its_half_removed_scratchpad(world, claude, pinned):
    session = claude.session(scratchpad=True)
    for name in "abz":
        world.write(session.scratchpad / f"scratchpad/{name}.csv")
    run_until_killed(world, ["approve", world.scan().plan_id, "--yes"], before_unlinking="a.csv")
    world.work_inbox()
    if pinned:
        world.run("keep", session.id)

    world.reclaim()

    assert any(world.tmp.rglob("z.csv")) == pinned


@pytest.mark.parametrize("pinned", [True, False])
def test_the_pin_of_a_renamed_project_covers_its_sessions_archives(world, claude, pinned):
    session = claude.session(project="src/shop")
    place = session.project.rename(world.home / "src/store")
    session.transcript.parent.rename(claude.root / "projects" / re.sub("[^A-Za-z0-9]", "-", str(place)))
    archives.archive_all(world)
    world.now += 400 * DAY
    if pinned:
        world.run("keep", place)

    world.reclaim("--kind", "archive")

    assert bool(archives.archives(world)) == pinned


@pytest.mark.parametrize("pinned", [True, False])
def test_a_pinned_archive_keeps_that_of_a_tool_output_which_it_shares(world, pinned):
    pi = Pi(world)
    output = pi.output()
    sessions = [pi.session(title, records=[naming(output)]) for title in ("One", "Two")]
    archives.archive_all(world)
    world.now += 400 * DAY
    if pinned:
        world.run("keep", sessions[0].project)

    world.reclaim("--kind", "archive")

    assert len(archives.archives(world)) == (3 if pinned else 0)


def test_a_pinned_fork_keeps_the_origin_whose_tool_results_it_names(world, claude):
    origins, forks = ([claude.session(), claude.session()] for _ in range(2))
    for origin, fork in zip(origins, forks, strict=True):
        said = f"<persisted-output>\nFull output saved to: {origin.folder}/tool-results/b1.txt"
        with fork.transcript.open("a") as file:
            file.write(json.dumps(turn(fork, [{"type": "tool_result", "content": said}])) + "\n")
    world.run("keep", forks[0].id)

    world.reclaim()

    assert [each.folder.exists() for each in origins] == [True, False]


def test_a_pinned_thread_keeps_the_thread_that_is_attached_to_it(world, codex):
    attached = [codex.thread(), codex.thread()]
    for thread, host in zip(attached, [codex.thread(pinned=True), codex.thread()], strict=True):
        codex.sql("state_5", "UPDATE threads SET attached_thread_parent_id = ? WHERE id = ?", host.id, thread.id)

    world.reclaim()

    assert [each.rollout.exists() for each in attached] == [True, False]


@pytest.mark.parametrize("moved", [True, False])
def test_an_archived_forks_source_is_archived_after_a_move_of_the_store(world, codex, moved):
    fork = codex.thread(fork_of=(source := codex.thread("The source")))
    codex.thread("Needed by nothing")
    world.run("approve", world.scan().plan_id, "--item", fork.id, "--archive", "--yes")
    if moved:
        move_stores_to_another_disk(world)

    world.reclaim()

    assert not list(codex.root.glob("sessions/**/*.jsonl"))
    assert {each["session"] for each in world.run("restore", "--format", "json").json["archives"]} == {
        fork.id,
        source.id,
    }


def test_a_pin_that_was_made_through_a_shrink_outlasts_a_move_of_the_store(world, codex):
    thread, control = codex.thread(), codex.thread()
    used_by_codex(codex)
    world.run("keep", world.scan("--kind", "shrink").where(kind="shrink", session=thread.id)[0]["id"])
    move_stores_to_another_disk(world)

    world.reclaim()

    assert (thread.rollout.exists(), control.rollout.exists()) == (True, False)


@pytest.mark.parametrize("between", ["a move of the store", "a change of shell"])
def test_a_pinned_forks_archive_keeps_the_archive_of_its_source(world, codex, between):
    fork, control = codex.thread(fork_of=(source := codex.thread())), codex.thread()
    world.variables["XDG_DATA_HOME"] = str(world.home / "data")
    world.run("approve", world.scan().plan_id, "--item", fork.id, "--item", control.id, "--archive", "--yes")
    world.run("keep", fork.id)
    if between == "a change of shell":
        del world.variables["XDG_DATA_HOME"]
    else:
        move_stores_to_another_disk(world)
    world.reclaim()
    world.now += 400 * DAY

    world.reclaim("--kind", "archive")

    left = world.run("restore", "--format", "json").json["archives"]
    assert {each["session"] for each in left} == {fork.id, source.id}
