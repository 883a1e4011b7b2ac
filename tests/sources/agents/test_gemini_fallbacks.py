"""After a fallback to another model, Gemini CLI files a session's subagents and tool outputs under a new id."""

import uuid
from dataclasses import replace

import pytest

from support.gemini import Gemini


def fallen_back(world, *, names=("output", "subagent")):
    """Return a session, and a tool output and a subagent's transcript from after its fallback."""
    gemini = Gemini(world)
    session = gemini.session()
    later = replace(session, id=str(uuid.uuid4()))
    output = world.write(session.folder / f"tool-outputs/session-{later.id}/run_shell_command_2.txt")
    subagent = gemini.subagent(later)
    calls = {"output": f'"result":"For full output see: {output}"', "subagent": f'"agentId":"{subagent.id}"'}
    with session.transcript.open("a") as transcript:
        transcript.writelines(f'{{"type":"gemini","toolCalls":[{{{calls[name]}}}]}}\n' for name in names)
    return session, output, subagent.transcript


@pytest.mark.parametrize("named", ["output", "subagent"])
def test_a_pin_covers_what_the_session_wrote_after_a_fallback(world, named):
    (pinned, *kept), (_control, *others) = (fallen_back(world, names=[named]) for _ in range(2))
    world.run("keep", pinned.id)

    world.reclaim()

    assert [path.exists() for path in (*kept, *others)] == [True, True, False, False]


def test_the_fallback_may_happen_in_a_subagent(world):
    (pinned, kept, _unnamed), (control, other, _unnamed) = (fallen_back(world, names=[]) for _ in range(2))
    for session, output in ((pinned, kept), (control, other)):
        Gemini(world).subagent(session, f"For full output see: {output}")
    world.run("keep", pinned.id)

    world.reclaim()

    assert (kept.exists(), other.exists()) == (True, False)


def test_the_rescue_copy_has_it_too(world):
    session, *files = fallen_back(world)
    world.run("keep", session.id)
    for path in (session.transcript, *files):
        path.unlink()

    world.run("restore", session.id)

    assert [path.exists() for path in (session.transcript, *files)] == [True, True, True]


def test_a_pin_from_when_the_files_seemed_lost_still_holds(world):
    session, output, _subagent = fallen_back(world, names=[])
    world.run("keep", output.parent.name.removeprefix("session-"))
    session.transcript.write_text(f'{session.transcript.read_text()}{{"content":"{output}"}}\n')
    _control, other, _subagent = fallen_back(world)

    world.reclaim()

    assert (output.exists(), other.exists()) == (True, False)


def test_they_stay_while_the_transcript_that_names_them_is_damaged(world):
    (damaged, *kept), (_control, *others) = fallen_back(world), fallen_back(world)
    damaged.transcript.write_text(damaged.transcript.read_text().partition("\n")[2])

    world.reclaim()

    assert [path.exists() for path in (*kept, *others)] == [True, True, False, False]


@pytest.mark.parametrize("pinned", [True, False])
def test_a_kept_import_keeps_the_original_whose_later_files_it_names(world, pinned):
    session, output, _subagent = fallen_back(world)
    key = str(uuid.uuid4())
    text = session.transcript.read_text().replace(session.id, key)
    world.write(session.folder / f"chats/session-1798788525759-{key[:8]}.jsonl", text)
    if pinned:
        world.run("keep", key)

    world.reclaim()

    assert [path.exists() for path in (session.transcript, output)] == [pinned] * 2
