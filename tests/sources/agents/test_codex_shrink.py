"""Compressing Codex's rollouts in place."""

import os
import random
import shutil
from pathlib import Path

import pytest
import zstandard

from reclaimd.reclaim.targets import compression
from reclaimd.state.files import try_flock
from support.faults import run_until_killed
from support.shrinks import used_by_codex
from support.world import DAY

SHRINK = ("--kind", "shrink")


def packed(thread):
    return Path(f"{thread.rollout}.zst")


def beside(thread):
    return sorted(path.name.partition(".")[2] for path in thread.rollout.parent.glob(f"*{thread.id}.*"))


def offered(scan):
    return {item["session"] for item in scan.where(kind="shrink", classification="candidate")}


@pytest.fixture
def thread(codex):
    thread = codex.thread()
    used_by_codex(codex)
    return thread


def after_packing(monkeypatch, action):
    """Run `action` once the compressed copy has been written, with that open file."""
    pack = compression._pack

    def pack_and_act(plain, copy, status):
        written = pack(plain, copy, status)
        action(copy)
        return written

    monkeypatch.setattr(compression, "_pack", pack_and_act)


def test_a_rollout_becomes_one_frame_of_the_same_bytes_with_its_mode_and_time(world, codex, thread):
    thread.rollout.chmod(0o640)
    os.utime(thread.rollout, ns=(1, 1_700_000_000_123_456_789))
    content, blocks, before = thread.rollout.read_bytes(), thread.rollout.stat().st_blocks, world.snapshot()

    receipt = world.reclaim(*SHRINK)

    after = world.snapshot()
    frame, mode, mtime_ns = after.pop(str(packed(thread)))
    assert (zstandard.decompress(frame), mode, mtime_ns) == before.pop(str(thread.rollout))
    assert after == before
    assert zstandard.get_frame_parameters(frame).content_size == len(content)
    freed = (blocks - packed(thread).stat().st_blocks) * 512
    item = receipt.item(kind="shrink", session=thread.id, loss="nothing")
    assert (item["freed_bytes"], receipt["summary"]["freed_bytes"], receipt["result"]) == (freed, freed, "complete")
    assert (item["paths"], item["compressed"]) == ([], [{"path": str(thread.rollout), "state": "removed"}])
    assert [item["kind"] for item in world.scan()["items"]] == ["transcript"]


def test_sources_forks_subagents_reverts_and_archived_threads_are_all_compressed(world, codex):
    source = codex.thread()
    # The smaller go first, and a fork that has just been compressed must not pass for one that has just started.
    source.rollout.write_bytes(source.rollout.read_bytes() + b"{}\n" * 9000)
    codex.revert(codex.thread(fork_of=codex.thread(fork_of=source)))
    codex.thread(parent=source)
    codex.thread(archived=True)
    used_by_codex(codex)

    receipt = world.reclaim(*SHRINK)

    assert (receipt["result"], len(receipt["items"])) == ("complete", 5)
    assert [path.suffix for path in codex.root.rglob("rollout-*")] == [".zst"] * 6


@pytest.mark.parametrize(
    ("release", "migration", "is_offered"),
    [("0.152.0", 52, True), ("0.151.0", 51, False), ("0.150.0", 64, False), ("0.152.0-alpha.2", 52, False)],
)
def test_it_is_offered_only_where_codex_can_read_the_result(world, codex, release, migration, is_offered):
    thread = codex.thread()
    used_by_codex(codex, release, migration)

    scan = world.scan(*SHRINK)

    notes = [note["text"] for note in scan["notes"] if note["code"] == "shrink-needs-upgrade"]
    assert (offered(scan), len(notes)) == (({thread.id}, 0) if is_offered else (set(), 1))
    assert all("would free about 20 kB" in text and "Codex 0.152.0" in text for text in notes)


@pytest.mark.parametrize(("days", "is_offered"), [(10, False), (40, True)])
def test_an_old_codex_counts_while_it_has_made_a_thread_lately(world, codex, days, is_offered):
    by_old, by_new = codex.thread(), codex.thread()
    used_by_codex(codex)
    made = "UPDATE threads SET cli_version = ?, created_at = ? WHERE id = ?"
    codex.sql("state_5", made, "0.99.0", world.now - days * DAY, by_old.id)
    codex.sql("state_5", made, "0.177.3", world.now - 9 * DAY, by_new.id)

    assert offered(world.scan(*SHRINK)) == ({by_old.id, by_new.id} if is_offered else set())


def test_a_rollout_that_would_save_no_block_is_not_offered(world, codex):
    small, linked, large = codex.thread(), codex.thread(), codex.thread()
    small.rollout.write_bytes(small.rollout.read_bytes().replace(b"x" * 21000, b""))
    os.link(linked.rollout, world.home / "twin")
    used_by_codex(codex)

    assert [item["session"] for item in world.scan(*SHRINK)["items"]] == [large.id]


def test_a_rollout_that_turns_out_not_to_shrink_stays_plain(world, codex, thread, monkeypatch):
    scan = world.scan(*SHRINK)
    skippable = b"\x50\x2a\x4d\x18" + (30_000).to_bytes(4, "little") + random.Random(0).randbytes(30_000)
    after_packing(monkeypatch, lambda copy: (copy.write(skippable), copy.flush()))

    assert world.apply(scan).item()["reason"] == "compressing it would free nothing"
    assert beside(thread) == ["jsonl"]


HINDRANCES = {
    "loaded": lambda world, codex, thread: codex.load(thread),
    "open": lambda world, codex, thread: world.spawn("tail", hold=[thread.rollout]),
    "resumed": lambda world, codex, thread: thread.rollout.write_bytes(thread.rollout.read_bytes() + b"{}\n"),
    "twin": lambda world, codex, thread: packed(thread).write_bytes(zstandard.compress(thread.rollout.read_bytes())),
    "intent": lambda world, codex, thread: world.write(f"{thread.rollout}.compaction-intent"),
    "old codex": lambda world, codex, thread: codex.sql("state_5", "UPDATE threads SET cli_version = '0.151.0'"),
}


@pytest.mark.parametrize("hindrance", HINDRANCES)
def test_what_happens_after_the_plan_keeps_the_rollout_plain(world, codex, thread, hindrance):
    scan = world.scan(*SHRINK)
    HINDRANCES[hindrance](world, codex, thread)
    before = world.snapshot()

    assert world.apply(scan).item()["outcome"] == "skipped"
    assert world.snapshot() == before
    assert offered(world.scan(*SHRINK)) == ({thread.id} if hindrance == "resumed" else set())


@pytest.mark.parametrize("hindrance", ["open", "resumed", "twin"])
def test_what_happens_during_compression_keeps_the_rollout_plain(world, codex, thread, monkeypatch, hindrance):
    monkeypatch.setattr(compression, "_MOMENT_SECONDS", 0)
    after_packing(monkeypatch, lambda _copy: HINDRANCES[hindrance](world, codex, thread))

    assert world.reclaim(*SHRINK).item()["outcome"] == "skipped"
    assert beside(thread) == (["jsonl", "jsonl.zst"] if hindrance == "twin" else ["jsonl"])


def test_the_writer_lock_is_held_while_it_is_compressed(world, thread, monkeypatch):
    refused = []

    def try_to_load(_copy):
        with thread.lock.open() as lock:
            refused.append(not try_flock(lock.fileno()))

    after_packing(monkeypatch, try_to_load)

    assert (world.reclaim(*SHRINK)["result"], refused) == ("complete", [True])


@pytest.mark.parametrize("damage", ["cut", "changed", "other content"])
def test_a_copy_that_does_not_read_back_equal_is_dropped(world, thread, monkeypatch, damage):
    content = thread.rollout.read_bytes()

    def spoil(copy):
        copy.seek(0)
        frame = copy.read()
        other = zstandard.compress(content.replace(b"x", b"y"))
        copy.seek(0)
        copy.truncate()
        copy.write({"cut": frame[:-2], "changed": frame[:-1] + bytes([frame[-1] ^ 1]), "other content": other}[damage])
        copy.flush()

    after_packing(monkeypatch, spoil)

    item = world.reclaim(*SHRINK).item()

    assert (item["outcome"], item["reason"]) == ("failed", "its compressed copy did not read back equal")
    assert item["remedy"].startswith("The conversation is whole.")
    assert (beside(thread), thread.rollout.read_bytes()) == (["jsonl"], content)


def test_a_disk_without_room_for_the_copy_is_not_filled(world, thread, monkeypatch):
    scan, usage = world.scan(*SHRINK), shutil.disk_usage
    monkeypatch.setattr(
        shutil, "disk_usage", lambda path: usage(path)._replace(free=1000) if ".codex" in str(path) else usage(path)
    )

    assert "free on its disk, and there is 1.0 kB" in world.apply(scan).item()["reason"]
    assert beside(thread) == ["jsonl"]


@pytest.mark.parametrize(("suffix", "left"), [("", "jsonl"), (".zst.reclaimd.tmp", "jsonl.zst")])
def test_after_a_crash_in_the_swap_one_form_is_left(world, thread, suffix, left):
    scan, size = world.scan(*SHRINK), thread.rollout.stat().st_size
    run_until_killed(world, ["approve", scan.plan_id, "--yes"], before_unlinking=thread.rollout.name + suffix)

    world.work_inbox()

    item = world.receipt(scan).item()
    assert beside(thread) == [left]
    done = ("deleted", size - packed(thread).stat().st_blocks * 512) if suffix else ("not_attempted", 0)
    assert (item["outcome"], item["freed_bytes"]) == done
