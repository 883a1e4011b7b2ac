"""A kept project covers the sessions that reached it as an added directory."""

import json
from pathlib import Path

import pytest

from support.claude import Claude, turn
from support.cline import Cline
from support.codex import Codex
from support.copilot import Copilot, event
from support.gemini import Gemini
from support.pi import Pi
from support.qwen import Qwen
from support.worktrees import Repos


def in_claude(store, paths):
    snapshot = {"additionalWorkingDirectories": paths}
    return store.session().transcript, {"type": "attachment", "attachment": {"snapshot": snapshot}}


def in_codex(store, paths):
    entries = [{"path": {"type": "path", "path": path}, "access": "write"} for path in paths]
    entries.append({"path": {"type": "path", "path": f"{paths[0]}/kept [é]"}, "access": "read"})
    payload = {"permission_profile": {"file_system": {"entries": entries}}}
    return store.thread().rollout, {"type": "turn_context", "payload": payload}


def in_older_codex(store, paths):
    payload = {"sandbox_policy": {"writable_roots": paths}}
    return store.thread().rollout, {"type": "turn_context", "payload": payload}


def in_codex_with_full_access(store, paths):
    payload = {"type": "thread_settings_applied", "thread_settings": {"runtime_workspace_roots": paths}}
    return store.thread().rollout, {"type": "event_msg", "payload": payload}


def in_a_command_of_codex(store, paths):
    items = [{"type": "CommandExecution", "cwd": Path(path).as_uri()} for path in paths]
    return store.thread().rollout, {"type": "event_msg", "payload": {"items": items}}


def in_a_command_of_older_codex(store, paths):
    calls = [{"arguments": json.dumps({"command": ["ls"], "workdir": path})} for path in paths]
    return store.thread().rollout, {"type": "response_item", "payload": {"calls": calls}}


def in_pi(store, paths):
    prompts = [{"cwd": f"<cwd>\n{path}\n</cwd>"} for path in paths]
    return store.session().transcript, {"type": "message", "message": {"role": "system", "sections": prompts}}


def in_gemini(store, paths):
    text = "\n  - ".join(["<session_context>\n- **Workspace Directories:**", *paths]) + "\n- **Directory Structure:**"
    return store.session().transcript, {"type": "user", "content": [{"text": text}]}


def in_copilot(store, paths):
    lines = "".join(f"\n  - `{path}`" for path in paths)
    prompt = f"* Additional directories available for file access:{lines}\n* Git repository root: none"
    return store.session().folder / "events.jsonl", event("system.message", content=prompt)


def in_qwen(store, paths):
    answer = {"text": "\n- ".join(["Successfully added directories:", *paths])}
    payload = {"rawCommand": f"/directory add {','.join(paths)}", "outputHistoryItems": [answer]}
    return store.session().transcript, {"type": "system", "subtype": "slash_command", "systemPayload": payload}


@pytest.mark.parametrize(
    ("harness", "session_with"),
    [
        *((Claude, in_claude), (Copilot, in_copilot), (Gemini, in_gemini), (Qwen, in_qwen), (Pi, in_pi)),
        *((Codex, each) for each in (in_a_command_of_codex, in_a_command_of_older_codex)),
        *((Codex, each) for each in (in_codex, in_older_codex, in_codex_with_full_access)),
    ],
)
def test_a_kept_project_covers_a_session_that_added_it_but_not_one_that_added_the_home(world, harness, session_with):
    kept, wide = world.write("kept [é]/README").parent, [str(world.home), str(world.tmp), "/"]
    store = harness(world)
    sessions = [session_with(store, [*wide, str(kept)]), session_with(store, wide)]
    for path, record in sessions:
        path.write_text(f"{path.read_text()}{json.dumps(record)}\n")
    world.run("keep", kept)

    world.reclaim()

    assert [path.exists() for path, _record in sessions] == [True, False]


@pytest.mark.parametrize("added", [True, False])
def test_a_checkout_is_young_only_if_a_recent_session_added_that_checkout(world, claude, added):
    orphan, session = Repos(world).orphan(world.home / "trees/fix"), claude.session(project="notes")
    paths = [str(world.home), str(world.tmp), str(orphan if added else orphan.parent)]
    world.write_lines(session.transcript, turn(session, "Go on", additionalWorkingDirectories=paths))
    claude.resume(session)
    world.configure('[harnesses.worktrees]\nroots = ["~/trees"]')

    world.reclaim()

    assert orphan.exists() == added


def test_a_kept_project_covers_a_session_of_cline_that_was_resumed_in_it(world):
    cline, kept = Cline(world), world.write("kept [é]/README").parent
    resumed, _control = cline.session(), cline.session()
    messages = cline.sessions / resumed / f"{resumed}.messages.json"
    prompt = f"<env>\n4. Working Directory: {kept}\n</env>\n\nRemember:"
    messages.write_text(json.dumps(json.loads(messages.read_text()) | {"system_prompt": prompt}))
    world.run("keep", kept)

    world.reclaim()

    assert cline.listed() == {resumed}
