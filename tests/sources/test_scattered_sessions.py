"""A session whose files lie in unusual places, or whose id appears twice, keeps every reason to stay."""

import json
import shutil

import pytest

from support.claude import Claude
from support.gemini import Gemini
from support.opencode import JSON, OpenCode
from support.pi import Pi
from support.qwen import Qwen, said


def keep(world, project):
    world.configure(f'[keep]\nprojects = ["{project}"]\n')


def name_in_another_projects_folder(world, guarded):
    session = (claude := Claude(world)).session()
    name = "custom-title.json" if guarded else "other.json"
    world.write(claude.root / f"projects/-other/{session.id}/{name}", '{"customTitle":"Mine"}')
    return session.transcript


def scratchpad_with_only_a_recent_subagent(world, guarded):
    session = (claude := Claude(world)).session(scratchpad=True)
    _agent, transcript = claude.subagent(session, flat=True)
    session.transcript.unlink()
    shutil.rmtree(session.folder), shutil.rmtree(claude.root / "file-history")
    world.set_age(transcript, days=0 if guarded else 80)
    return session.scratchpad


def folder_named_like_a_task_output(world, guarded):
    output = Claude(world).session().scratchpad.parent / "tasks/results.output"
    return world.write(output / "mine.txt" if guarded else output)


def unreadable_jobs_in_the_first_of_two_homes(world, guarded):
    first, second = Claude(world), Claude(world, root=world.home / "second")
    second.session(key=(session := first.session()).id)
    if guarded:
        (first.root / "jobs").symlink_to(world.write("elsewhere/file").parent)
    world.configure(f'[harnesses.claude]\nroots = ["{first.root}", "{second.root}"]\n')
    return session.transcript


def second_project_by_way_of_a_link(world, guarded):
    (world.home / "a").symlink_to(real := world.write("real/file").parent)
    session = (claude := Claude(world)).session(project="a")
    claude.session(project="z", key=session.id)
    keep(world, real if guarded else world.home / "other")
    return session.transcript


def older_transcript_in_a_kept_project(world, guarded):
    session = (gemini := Gemini(world)).session(project="src/aaa", idle_days=90)
    gemini.session(project="src/zzz", key=session.id, idle_days=60)
    keep(world, session.project if guarded else world.home / "other")
    return session.transcript


def entered_worktree(world, session, guarded):
    world.write(session.folder / f"chats/{session.id}.worktree.json", json.dumps({"originalCwd": f"{world.home}/app"}))
    keep(world, world.home / ("app" if guarded else "other"))
    return session.transcript


def worktree_file_apart_from_an_archived_transcript(world, guarded):
    return entered_worktree(world, Qwen(world).session(chats="chats/archive"), guarded)


def worktree_file_that_is_newer_than_the_index(world, guarded):
    session = Qwen(world).session(records=[said("assistant", "x" * 1000)] * 1200)
    world.scan()
    return entered_worktree(world, session, guarded)


def same_file_name_in_two_projects(world, guarded):
    transcript = Pi(world).session().transcript
    if guarded:
        world.write(transcript.parents[1] / "--other--" / transcript.name, transcript.read_text() + "{}\n")
    return transcript


def record_without_an_id_in_its_name(world, guarded):
    session = OpenCode(world, JSON).session()
    world.configure("[keep]\nmain_sessions = []\n")
    return world.write(session.record.parent / ".json", "my notes") if guarded else session.record


@pytest.mark.parametrize("guarded", [True, False])
@pytest.mark.parametrize(
    "make",
    [
        name_in_another_projects_folder,
        scratchpad_with_only_a_recent_subagent,
        folder_named_like_a_task_output,
        unreadable_jobs_in_the_first_of_two_homes,
        second_project_by_way_of_a_link,
        older_transcript_in_a_kept_project,
        worktree_file_apart_from_an_archived_transcript,
        worktree_file_that_is_newer_than_the_index,
        same_file_name_in_two_projects,
        record_without_an_id_in_its_name,
    ],
)
def test_it_is_neither_offered_nor_deleted(world, make, guarded):
    path = make(world, guarded)
    scan = world.scan()
    offered = [each for item in scan.where(classification="candidate") for each in item["paths"]]

    if scan["plan"]:
        world.apply(scan)

    assert (any(map(path.is_relative_to, offered)), path.exists()) == (not guarded, guarded)
