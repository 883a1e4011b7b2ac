"""Token counts outlive their transcripts."""

import itertools
import json
import os
import signal
import sys

import pytest
import zstandard

from reclaimd.reclaim.targets import files
from reclaimd.reclaim.usage import keeping as usage
from reclaimd.reclaim.usage import stubs
from support.archives import archive_all
from support.claude import turn
from support.disk import du
from support.faults import KILL, run_with_fault
from support.shrinks import used_by_codex
from support.system import mounted
from support.world import World

SECRET, AT = "the launch code", "2020-01-01T10:00:02.000Z"


def answer(number, text=SECRET):
    """An answer of Claude Code's, and what is kept of it."""
    counts = {"input_tokens": number, "output_tokens": 7, "cache_creation": {"ephemeral_1h_input_tokens": 3}}
    advisor = {"type": "advisor_message", "model": "opus", "input_tokens": 5}
    message = {"id": f"msg_{number}", "model": "sonnet", "usage": counts | {"speed": "fast", "iterations": [advisor]}}
    kept = {"type": "assistant", "timestamp": AT, "requestId": f"req_{number}", "isSidechain": False}
    usage = message["usage"] | {"remark": text, "iterations": [advisor | {"advice": text}]}
    whole = kept | {"cwd": "/src/shop", "costUSD": None, "message": message | {"content": text, "usage": usage}}
    return whole, kept | {"message": message}


def event(kind, **payload):
    return {"timestamp": AT, "type": "event_msg", "payload": {"type": kind, **payload}}


def token_count(number):
    return event("token_count", info={"last_token_usage": {"input_tokens": number}})


def append(path, *records):
    with path.open("a") as file:
        file.writelines(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def directory(world):
    return world.home / ".local/share/reclaimd/usage"


def stub_of(world, transcript):
    root, *rest = transcript.relative_to(world.home).parts
    return directory(world).joinpath(root.lstrip("."), *rest)


def stored(world):
    return sorted(path for path in directory(world).rglob("*") if path.is_file())


def records_in(path):
    with (zstandard.open if path.suffix == ".zst" else open)(path, "rb") as file:
        content = file.read()
    assert b'": ' not in content  # ccusage would count nothing.
    return [json.loads(line) for line in content.splitlines()]


@pytest.mark.parametrize("remove", [World.reclaim, archive_all])
def test_every_transcript_of_a_claude_session_leaves_its_counts_and_no_text(world, claude, remove):
    (first, kept_first), (second, kept_second), (third, kept_third) = answer(1), answer(2), answer(3)
    result = {"type": "user", "toolUseResult": {"usage": {"input_tokens": 99}, "content": SECRET}}
    progress = {"type": "progress", "data": {"prompt": SECRET, "message": second}}
    session = claude.session(SECRET, records=[first, result, progress])
    append(subagent := claude.subagent(session)[1], second)
    nested = world.write_lines(session.folder / "subagents/workflows/w1/agent-a1.jsonl", third)
    claude.session("No answer came")

    assert remove(world)["result"] == "complete"

    assert {path: records_in(path) for path in stored(world)} == {
        stub_of(world, session.transcript): [kept_first, {"type": "progress", "data": {"message": kept_second}}],
        stub_of(world, subagent): [kept_second],
        stub_of(world, nested): [kept_third],
    }
    assert {path.stat().st_mode & 0o777 for path in stored(world)} == {0o600}


def test_a_codex_rollout_leaves_its_counts_with_what_prices_them(world, codex):
    source, _unanswered = codex.thread(SECRET), codex.thread()
    fork = codex.thread(fork_of=source)
    model = {"timestamp": AT, "type": "turn_context", "payload": {"model": "gpt"}}
    append(
        source.rollout,
        {"timestamp": AT, "type": "session_meta", "payload": {"id": "copied with its history"}},
        model | {"payload": {"model": "gpt", "developer_instructions": SECRET}},
        event("thread_settings_applied", thread_settings={"service_tier": "priority", "cwd": SECRET}),
        event("agent_message", message=SECRET, quoted=token_count(9)["payload"]),
        token_count(4),
    )

    world.reclaim()

    def meta(**payload):
        return {"timestamp": "2020-01-01T10:00:00.000Z", "type": "session_meta", "payload": payload}

    tier = event("thread_settings_applied", thread_settings={"service_tier": "priority"})
    link = meta(id=fork.id, forked_from_id=source.id, history_base={"thread_id": source.id})
    assert {path: records_in(path) for path in stored(world)} == {
        stub_of(world, source.rollout): [meta(id=source.id), model, tier, token_count(4)],
        stub_of(world, fork.rollout): [link],
    }


@pytest.mark.parametrize("had_a_stub", [False, True])
def test_a_compressed_rollout_has_one_stub_which_is_compressed_unless_it_was_plain(world, codex, had_a_stub):
    append(rollout := codex.thread().rollout, token_count(1))
    if had_a_stub:
        world.run("restore", "--plan", archive_all(world).plan_id)
        world.now += 90 * 86400
    append(rollout, token_count(2))
    packed = world.write(f"{rollout}.zst", zstandard.compress(rollout.read_bytes()))
    rollout.unlink()

    world.reclaim()

    assert stored(world) == [stub_of(world, rollout if had_a_stub else packed)]
    assert records_in(stored(world)[0])[1:] == [token_count(1), token_count(2)]


def test_a_rollout_that_shrinks_leaves_a_plain_stub_which_its_later_deletion_adds_nothing_to(world, codex):
    rollout = codex.thread(SECRET).rollout
    append(rollout, event("agent_message", message=SECRET), token_count(1))
    used_by_codex(codex)
    content, size, stub = rollout.read_bytes(), du(rollout), stub_of(world, rollout)

    receipt = world.reclaim("--kind", "shrink")

    packed = rollout.with_suffix(".jsonl.zst")
    assert (zstandard.decompress(packed.read_bytes()), stored(world)) == (content, [stub])
    assert (records_in(stub)[1:], SECRET in (kept := stub.read_text())) == ([token_count(1)], False)
    assert receipt["summary"]["freed_bytes"] == size - du(packed) - du(stub)
    world.reclaim()
    assert (packed.exists(), stored(world), stub.read_text()) == (False, [stub], kept)


def test_a_session_that_comes_back_adds_only_its_new_counts(world, claude):
    (first, kept_first), (second, kept_second), (third, kept_third) = answer(1), answer(2), answer(3)
    session = claude.session(records=[first, first])
    assert world.run("restore", "--plan", archive_all(world).plan_id).code == 0
    append(session.transcript, second)
    world.now += 90 * 86400
    world.reclaim()
    world.write_lines(session.transcript, turn(session, "The same id, begun anew"), third)
    world.reclaim()

    assert not session.transcript.exists()
    assert records_in(stub_of(world, session.transcript)) == [kept_first, kept_first, kept_second, kept_third]


@pytest.mark.parametrize("was_archived", [False, True])
def test_a_stub_follows_a_rollout_that_codex_moved(world, codex, was_archived):
    append(rollout := codex.thread(archived=was_archived).rollout, token_count(1))
    world.run("restore", "--plan", archive_all(world).plan_id)
    folder = codex.root / ("sessions/2020/01/01" if was_archived else "archived_sessions")
    folder.mkdir(parents=True)
    append(moved := rollout.rename(folder / rollout.name), token_count(2))
    world.now += 90 * 86400

    world.reclaim()

    assert stored(world) == [stub_of(world, moved)]
    assert records_in(stub_of(world, moved))[1:] == [token_count(1), token_count(2)]


def test_an_item_that_is_skipped_has_no_stub(world, claude):
    resumed, control = (claude.session(records=[answer(1)[0]]) for _ in range(2))
    scan = world.scan()
    append(resumed.transcript, answer(2)[0])

    assert world.apply(scan).session(resumed.id)["outcome"] == "skipped"
    assert stored(world) == [stub_of(world, control.transcript)]


def test_a_session_that_is_opened_while_its_stub_is_written_stays(world, claude, monkeypatch):
    opened, control = (claude.session(records=[answer(1)[0]]) for _ in range(2))

    def write_stub(transcript, *arguments):
        stubs.write_stub(transcript, *arguments)
        if transcript == str(opened.transcript):
            claude.open(opened)

    monkeypatch.setattr(usage, "write_stub", write_stub)

    assert world.reclaim().session(opened.id)["classification"] == "skipped_running_session"
    assert (opened.transcript.exists(), control.transcript.exists()) == (True, False)
    assert stored(world) == [stub_of(world, control.transcript)]


def test_it_can_be_turned_off(world, claude):
    session = claude.session(records=[answer(1)[0]])
    world.configure("[keep]\nusage = false")

    assert world.reclaim()["notes"] == []
    assert (session.transcript.exists(), directory(world).exists()) == (False, False)


def test_the_receipt_claims_no_byte_that_a_stub_takes(world, claude):
    session = claude.session(records=[answer(number)[0] for number in range(100)])
    scan = world.scan()

    freed = world.apply(scan)["summary"]["freed_bytes"]

    assert freed == scan.session(session.id)["bytes"] - du(stub_of(world, session.transcript))


def test_a_full_disk_costs_the_counts_and_not_the_deletion(world, claude):
    session, without_counts = claude.session(records=[answer(1)[0]]), claude.session()
    directory(world).mkdir(parents=True)
    with mounted(directory(world), "-t", "tmpfs", "-o", "size=4k", "tmpfs"):
        filler = world.write(directory(world) / "filler")
        run = world.run("approve", (scan := world.scan()).plan_id, "--yes")
        assert stored(world) == [filler]

    lost = world.receipt(scan).session(session.id)
    assert (run.code, session.transcript.exists(), lost["usage_not_kept"]) == (0, False, "No space left on device")
    assert world.receipt(scan).session(without_counts.id)["usage_not_kept"] is None
    assert f"Token counts of 1 conversation were not kept ({lost['id']}): No space left on device." in run.out


def test_a_line_past_the_limit_is_passed_over_and_reported_if_it_may_hold_counts(world, claude, monkeypatch):
    monkeypatch.setattr(stubs, "LONGEST_LINE_BYTES", 2**20)
    (short, kept), long = answer(1), "x" * 3 * 2**20
    lossy = claude.session(records=[answer(2, long)[0], short])
    whole = claude.session(records=[{"type": "user", "image": long}, short])
    whole.transcript.write_bytes(whole.transcript.read_bytes() + b'\xff{"usage":\n{"message":{"usage":{"inp')

    receipt = world.reclaim()

    assert receipt.session(lossy.id)["usage_not_kept"] == "a line is longer than 1 MiB"
    assert receipt.session(whole.id)["usage_not_kept"] is None
    assert [records_in(path) for path in stored(world)] == [[kept], [kept]]


def test_a_stub_is_on_the_disk_before_its_transcript_goes(world, claude, monkeypatch):
    session, synced, seen = claude.session(records=[answer(1)[0]]), set(), []
    fsync, remove, stub = os.fsync, files.remove, stub_of(world, session.transcript)

    def removing(*arguments):
        seen.append({stub.stat().st_ino, stub.parent.stat().st_ino} <= synced)
        return remove(*arguments)

    monkeypatch.setattr(os, "fsync", lambda fd: (fsync(fd), synced.add(os.fstat(fd).st_ino)))
    monkeypatch.setattr(files, "remove", removing)
    world.reclaim()

    assert set(seen) == {True}


@pytest.mark.parametrize(
    ("during", "has_transcript", "has_stub"),
    [
        ("reclaimd.reclaim.usage.stubs._merged", True, False),
        ("reclaimd.reclaim.apply.remove_item", True, True),
        ("reclaimd.reclaim.apply.build_receipt", False, True),
    ],
)
def test_a_crash_leaves_a_whole_stub_or_none(world, claude, monkeypatch, during, has_transcript, has_stub):
    answers, kept = zip(*(answer(number) for number in range(50)), strict=True)
    session = claude.session(records=answers)
    scan, stub = world.scan(), stub_of(world, session.transcript)

    def die(*_arguments, **_options):
        os.kill(os.getpid(), signal.SIGKILL)

    def die_halfway(_stub, lines):
        yield from itertools.islice(lines, 40)
        die()

    with monkeypatch.context() as patch:
        patch.setattr(during, die if has_stub else die_halfway)
        assert run_with_fault(world, ["approve", scan.plan_id, "--yes"], KILL, sys.maxsize) == -signal.SIGKILL
    assert (session.transcript.exists(), stub.exists(), len(stored(world))) == (has_transcript, has_stub, 1)
    world.work_inbox()

    assert [records_in(path) for path in stored(world)] == [list(kept)] * has_stub
    if not has_transcript:
        assert world.receipt(scan)["summary"]["freed_bytes"] == scan.session(session.id)["bytes"] - du(stub)


def test_a_transcript_stays_if_its_stub_fails_for_another_cause_than_room(world, claude):
    session, without_counts = claude.session(records=[answer(1)[0]]), claude.session()
    in_the_way = world.write(directory(world) / "claude/projects")

    receipt = world.reclaim()

    assert (session.transcript.exists(), without_counts.transcript.exists()) == (True, False)
    assert "its token counts cannot be saved" in receipt.session(session.id)["reason"]
    in_the_way.unlink()
    world.reclaim()
    assert not session.transcript.exists()
