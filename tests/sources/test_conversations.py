import json
import os

import pytest
import zstandard

from reclaimd.cli.lookup import scan_unrecorded
from reclaimd.kinds import CONVERSATIONS
from reclaimd.sources.kit import conversation, turns
from reclaimd.sources.kit.conversation import TurnReader, find_excerpt, read_last_exchange, read_turns
from support import aider, claude, codex, copilot, gemini
from support.conversations import append, claude_line, codex_line
from support.goose import Goose
from support.opencode import FORMATS, JSON, V1, V2, OpenCode


def items(world):
    return [line.item for line in scan_unrecorded(world.context).lines]


def item_of(world, session):
    (item,) = (each for each in items(world) if each.session == session and each.kind in CONVERSATIONS)
    return item


def said(world, session):
    return list(read_turns(item_of(world, session)))


def test_claude_gives_what_was_typed_and_answered_and_nothing_else(world):
    store = claude.Claude(world)
    session = store.session("Fix it")
    tool_result = [{"type": "tool_result", "content": [{"type": "text", "text": "output"}]}]
    append(
        session.transcript,
        claude_line("assistant", [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "Looking."}]),
        claude_line("user", tool_result),
        claude_line("user", "injected", isMeta=True),
        claude_line("user", "a summary", isCompactSummary=True),
        claude_line("user", "a subagent's", isSidechain=True),
        claude_line("user", "<task-notification>done</task-notification>"),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "And hurry"}},
        claude_line("user", "<command-name>/review</command-name><command-args>cart</command-args>"),
    )
    agent, _transcript = store.subagent(session, "Look around")

    assert said(world, session.id) == [
        ("user", "Fix it"),
        ("assistant", "Looking."),
        ("user", "And hurry"),
        ("user", "/review cart"),
    ]
    assert said(world, agent) == [("user", "Look around")]


def test_codex_in_each_form(world):
    store = codex.Codex(world)
    thread, packed, oldest = store.thread("First"), store.thread("Packed", compressed=True), store.thread_of_2025("Old")
    model_copy = {"type": "response_item", "payload": {"type": "message", "role": "user", "content": "First"}}
    older_event = {"type": "event_msg", "payload": {"type": "agent_message", "message": "Two"}}
    append(thread.rollout, model_copy, codex_line("AgentMessage", "One"), older_event)
    world.write(f"{thread.rollout}.zst", zstandard.compress(thread.rollout.read_bytes()))
    store.revert(thread)

    assert said(world, thread.id) == [("user", "First"), ("assistant", "One"), ("assistant", "Two"), ("user", "Again")]
    assert said(world, packed.id) == [("user", "Packed")]
    assert said(world, oldest.id) == [("user", "Old")]


def test_gemini_gives_a_rewritten_message_once_and_reads_the_newest_copy(world):
    store, answer = gemini.Gemini(world), gemini.message("Reading", "gemini")
    session = store.session("Explain", records=[answer, answer | {"toolCalls": []}, gemini.message("Saved", "info")])
    store.old_session("An earlier copy", key=session.id)

    assert said(world, session.id) == [("user", "Explain"), ("assistant", "Reading")]
    assert said(world, store.old_session("Old").id) == [("user", "Old"), ("assistant", "Done")]


def test_copilot_in_each_layout(world):
    store = copilot.Copilot(world)
    delegated = copilot.event("user.message", content="Read it") | {"agentId": "a"}
    events = [copilot.event("system.message", content="Rules"), delegated]
    session = store.session("Edit", events=[*events, copilot.event("assistant.message", content="Done")])

    assert said(world, session.id) == [("user", "Edit"), ("assistant", "Read it"), ("assistant", "Done")]
    assert said(world, store.flat_session("Flat")[0]) == [("user", "Flat")]
    assert said(world, store.oldest_session("Oldest")[0]) == [("user", "Oldest")]


def test_goose_in_rows_and_in_a_file(world):
    store = Goose(world)
    store.legacy("20190202_100000")

    assert said(world, store.session(size=2)) == [("user", "What is left?"), ("assistant", "xx")]
    assert said(world, "20190202_100000") == [("user", "It drops rows")]


@pytest.mark.parametrize("formats", [[JSON], [V1], [V2], FORMATS])
def test_opencode_gives_each_turn_once_in_any_format(world, formats):
    store = OpenCode(world, *FORMATS)
    store.session("Another")
    item = item_of(world, store.session("Fix", formats=formats).id)

    assert list(read_turns(item)) == read_last_exchange(item)[0] == [("user", "Please: Fix"), ("assistant", "Done.")]


def test_aider_joins_lines_and_leaves_out_its_own_output(world):
    aider.used_in(world, prompt="Rename  \n#### the cart")
    (item,) = (each for each in items(world) if each.kind == "transcript")

    assert list(read_turns(item)) == [("user", "/add cart.py"), ("user", "Rename\nthe cart"), ("assistant", "Done.")]


def test_reading_changes_nothing_and_other_items_have_no_turns(world):
    for store in (claude, codex, copilot, gemini):
        store.populate(world)
    found, before, reader = items(world), world.snapshot(), TurnReader()

    assert {each.kind for each in found if list(read_turns(each, reader))} == CONVERSATIONS
    assert (world.snapshot(), reader.problems) == (before, [])


def test_damaged_and_huge_lines_are_skipped(world, monkeypatch):
    monkeypatch.setattr(turns, "LINE_BYTES", 1000)
    session = claude.Claude(world).session("Before")
    odd = [{"type": "user", "message": each} for each in (None, 3, {"content": [7, None]}, {"content": {}})]
    append(session.transcript, b'{"type":"user","mess\xff', b'["user"]', b'{"user":' + b"[" * 9000, *odd)
    append(session.transcript, claude_line("user", "x" * 900_000), claude_line("user", "After"))

    assert said(world, session.id) == [("user", "Before"), ("user", "After")]


@pytest.mark.parametrize("swapped", ["file", "directory", "fifo"])
def test_a_link_or_a_fifo_is_not_read(world, swapped):
    session = claude.Claude(world).session()
    item, reader = item_of(world, session.id), TurnReader()
    path = session.transcript.parent if swapped == "directory" else session.transcript
    moved = path.rename(world.home / "moved")
    os.mkfifo(path) if swapped == "fifo" else path.symlink_to(moved)

    assert list(read_turns(item, reader)) == []
    assert [str(path) in problem for problem in reader.problems] == [True]


@pytest.mark.parametrize("escaped", [True, False])
@pytest.mark.parametrize("wanted", ['SAY "a/b"', "c:\\tmp <&>", "ÄRGER", "日本", "MERSİN", "two lines", "(.*)"])
def test_text_is_found_however_json_spells_it(world, wanted, escaped):
    session = claude.Claude(world).session()
    text = 'say "a/b" C:\\Tmp <&> ärger 日本語 MERSİN two\n  lines (.*)'
    line = json.dumps(claude_line("assistant", [{"type": "text", "text": text}]), ensure_ascii=escaped)
    append(session.transcript, (line.replace("/", "\\/").replace("<", "\\u003c") if escaped else line).encode())
    item = item_of(world, session.id)

    assert find_excerpt(item, TurnReader(containing=wanted)).role == "assistant"
    assert find_excerpt(item, TurnReader(containing=wanted + "?")) is None


@pytest.fixture
def short_tails(monkeypatch):
    monkeypatch.setattr(conversation, "_FIRST_TAIL_BYTES", 1000)
    monkeypatch.setattr(turns, "_BLOCK_BYTES", 100)
    for module in (conversation, turns):
        monkeypatch.setattr(module, "LONGEST_TAIL_BYTES", 10_000)


@pytest.mark.usefixtures("short_tails")
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(("steps", "prompts"), [(1, ["Last"]), (20, ["Last"]), (200, [])])
def test_the_last_exchange_is_read_from_the_end_and_never_paired_across_a_gap(world, compressed, steps, prompts):
    store = codex.Codex(world)
    thread = store.thread("In the first rollout")
    _key, rollout = store.revert(thread)
    working = [codex_line("AgentMessage", "Working")] * steps
    append(rollout, codex_line("UserMessage", "Last"), *working, codex_line("AgentMessage", "Done"))
    if compressed:
        world.write(f"{rollout}.zst", zstandard.compress(rollout.read_bytes()))
        rollout.unlink()

    exchange, _problems = read_last_exchange(item_of(world, thread.id))

    assert exchange == [*(("user", text) for text in prompts), ("assistant", "Done")]


@pytest.mark.usefixtures("short_tails")
@pytest.mark.parametrize(("size", "roles"), [(5000, ["user", "assistant"]), (20_000, ["assistant"])])
def test_only_the_last_rows_are_read_for_the_last_exchange(world, size, roles):
    item = item_of(world, Goose(world).session(size=size))

    assert [turn.role for turn in read_last_exchange(item)[0]] == roles
