"""The other directories and the remote that a session recorded."""

import json

import pytest
import zstandard

from reclaimd.scan.scanning import Request, survey
from support.claude import turn
from support.cline import Cline
from support.copilot import Copilot, event
from support.gemini import Gemini
from support.opencode import V2, OpenCode
from support.qwen import Qwen, said
from support.shrinks import used_by_codex


def recorded(world):
    """By kind: the directories and the remote."""
    return {item.kind: (item.directories, item.details.remote) for item in survey(world.context, Request()).items}


def test_claude_records_its_worktree_and_where_it_ended(world, claude):
    session = claude.session(scratchpad=True)
    claude.subagent(session)
    claude.debug_log(session.id)
    state = {"type": "worktree-state", "worktreeSession": {"originalCwd": "/src/app", "worktreePath": "/trees/one"}}
    world.write_lines(session.transcript, turn(session, "Go"), state, turn(session, "More", cwd="/trees/one/café"))

    places = ("/src/app", "/trees/one", "/trees/one/café")
    assert recorded(world) == dict.fromkeys(("transcript", "subagent", "scratchpad", "log"), (places, None))


def test_codex_records_its_remote_without_the_password_and_its_last_directory(world, codex):
    thread = codex.thread()
    used_by_codex(codex)
    meta, *rest = map(json.loads, thread.rollout.read_text().splitlines())
    meta["payload"]["git"] = {"repository_url": "https://me:secret@example.org/app.git"}
    world.write_lines(thread.rollout, meta, *rest, {"type": "turn_context", "payload": {"cwd": "/trees/one"}})

    assert recorded(world) == dict.fromkeys(("transcript", "shrink"), (("/trees/one",), "https://example.org/app.git"))


def test_copilot_records_its_git_root_and_repository(world):
    Copilot(world).session(workspace="git_root: /src\nrepository: me/app")

    assert recorded(world)["transcript"] == (("/src",), "me/app")


def test_opencode_records_a_directory_beside_its_project(world):
    opencode = OpenCode(world)
    opencode.session()
    opencode.database.sql("UPDATE session SET directory = ?", tree := str(world.home / "trees/one"))

    assert recorded(world)["transcript"] == ((tree,), None)


def test_qwen_records_where_it_ended_and_its_worktree(world):
    qwen = Qwen(world)
    session = qwen.session(records=[said("user", "More", cwd="/moved")])
    qwen.subagent(session)
    world.write(qwen.root / f"debug/{session.id}.txt")
    sidecar = {"originalCwd": "/src/app", "worktreePath": str(session.project)}
    world.write(session.transcript.with_suffix(".worktree.json"), json.dumps(sidecar))

    assert recorded(world) == dict.fromkeys(("transcript", "subagent", "log"), (("/moved", "/src/app"), None))


def test_cline_records_its_workspace_root(world):
    cline = Cline(world)
    cline.database.script("ALTER TABLE sessions ADD workspace_root TEXT")
    cline.session(workspace_root="/src")

    assert recorded(world)["transcript"] == (("/src",), None)


SETTINGS = {"keep": '[keep]\nprojects = ["~/kept"]', "rule": '[[rules]]\nproject = "~/kept"\ntranscript = "999d"'}


def assert_only_the_visitor_is_kept(world, visitor, control, by="keep"):
    world.write(world.home / "kept/README")
    world.configure(SETTINGS.get(by, ""))
    if by == "pin":
        world.run("keep", "~/kept")

    world.reclaim()

    assert (visitor.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("later_turns", [1, 30])
def test_a_kept_project_covers_a_claude_session_that_passed_through_it(world, claude, later_turns):
    sessions = {"kept": claude.session(), "other": claude.session()}
    for place, session in sessions.items():
        visit, later = turn(session, "There", cwd=str(world.home / place)), turn(session, "x" * 100_000)
        world.write_lines(session.transcript, turn(session, "Go"), visit, *[later] * later_turns)

    assert_only_the_visitor_is_kept(world, *(each.transcript for each in sessions.values()))


@pytest.mark.parametrize("by", ["keep", "rule", "pin"])
@pytest.mark.parametrize(("suffix", "later_mebibytes"), [("", 2), ("", 9), (".zst", 2)])
def test_a_kept_project_covers_a_codex_thread_that_passed_through_it(world, codex, suffix, later_mebibytes, by):
    rollouts, later = [], {"text": "x" * 2**20 * later_mebibytes}
    for place in ("kept", "other"):
        path = codex.thread().rollout
        there, back = ({"type": "turn_context", "payload": {"cwd": str(world.home / each)}} for each in (place, "back"))
        world.write_lines(path, *map(json.loads, path.read_text().splitlines()), there, later, back)
        rollouts.append(path.rename(f"{path}{suffix}"))
        if suffix:
            rollouts[-1].write_bytes(zstandard.compress(rollouts[-1].read_bytes()))

    assert_only_the_visitor_is_kept(world, *rollouts, by)


def test_a_kept_project_covers_a_qwen_session_that_passed_through_it(world):
    visits = (said("user", "There", cwd=str(world.home / place)) for place in ("kept", "other"))
    sessions = [Qwen(world).session(records=[visit, said("user", "Back")]) for visit in visits]

    assert_only_the_visitor_is_kept(world, *(each.transcript for each in sessions))


@pytest.mark.parametrize("later_mebibytes", [1, 9])
def test_a_kept_project_covers_a_copilot_session_that_passed_through_it(world, later_mebibytes):
    later = event("assistant.message", content="x" * 2**20 * later_mebibytes)
    visits = (event("session.context_changed", cwd=str(world.home / place)) for place in ("kept", "other"))

    assert_only_the_visitor_is_kept(world, *(Copilot(world).session(events=[visit, later]).folder for visit in visits))


@pytest.mark.parametrize("later_mebibytes", [1, 9])
def test_a_kept_project_covers_a_gemini_session_that_added_it(world, later_mebibytes):
    later = {"type": "gemini", "content": "x" * 2**20 * later_mebibytes}
    visits = ({"$set": {"directories": [str(world.home / place)]}} for place in ("kept", "other"))

    assert_only_the_visitor_is_kept(
        world, *(Gemini(world).session(records=[each, later]).transcript for each in visits)
    )


def test_a_kept_project_covers_an_opencode_session_that_was_moved_out_of_it(world):
    opencode = OpenCode(world, V2)
    sessions = {place: opencode.session() for place in ("kept", "other")}
    for place, session in sessions.items():
        data = json.dumps({"previous": {"location": {"directory": str(world.home / place)}}})
        row = {"id": place, "session_id": session.id, "type": "location-switched", "seq": 9, "data": data}
        opencode.database.insert(("session_message", row))
    world.write("kept/README")
    world.run("keep", "~/kept")

    world.reclaim("--main-sessions")

    assert opencode.database.sql("SELECT id FROM session_v2") == [(sessions["kept"].id,)]
