import errno
import json
import os
import signal
import stat
import tarfile
from dataclasses import replace
from importlib import import_module
from itertools import count
from pathlib import Path

import pytest
import zstandard

from reclaimd.reclaim.archiving import packing
from reclaimd.sources import NAMES, REPORT_ONLY
from reclaimd.sources.table import SOURCES
from support.archives import archive_all, archives, contents, write_archive
from support.claude import Claude
from support.goose import Goose
from support.world import World


def test_the_plan_file_asks_for_archives_and_the_receipt_is_net(world, claude):
    session = claude.session(records=[{"type": "note", "text": "again " * 50_000}])
    scan = world.scan()
    world.write(world.inbox / "plan.toml", world.ballot(scan).replace("archive = false", "archive = true"))
    world.work_inbox()

    receipt, (archive,) = world.receipt(scan), archives(world)
    item, taken = receipt.session(session.id), archive.stat().st_blocks * 512
    assert not session.transcript.exists()
    assert (item["outcome"], item["archive"]) == ("deleted", str(archive))
    assert receipt["summary"]["archive_bytes"] == taken
    assert receipt["summary"]["freed_bytes"] == item["bytes"] - taken > 0
    assert stat.S_IMODE(archive.stat().st_mode) == 0o600
    assert f"reclaimd restore --plan {scan.plan_id}" in world.run("show", scan.plan_id).out


def test_without_asking_nothing_is_archived(world, claude):
    session = claude.session()
    assert world.reclaim().session(session.id)["archive"] is None
    assert archives(world) == []


def test_an_archive_is_a_plain_tar_with_a_versioned_index(world, claude):
    session = claude.session()
    transcript = session.transcript.read_bytes()
    archive_all(world)

    with zstandard.open(archives(world)[0]) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        files = {member.name: tar.extractfile(member).read() for member in tar if member.isreg()}

    index = json.loads(files["reclaimd-index.json"])
    assert (index["format"], index["session"]) == (1, session.id)
    assert files[str(session.transcript)[1:]] == transcript


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("archives", "packages", *REPORT_ONLY)])
def test_whatever_a_source_offers_comes_back_or_stays(world, name):
    world.configure("[keep]\nmain_sessions = []\n")
    import_module(f"support.{name}").populate(world)
    before = contents(world)
    scan = world.scan("--harness", name)

    world.run("approve", scan.plan_id, "--archive", "--yes")

    assert contents(world) != before or not scan.where(kind="transcript")
    if archives(world):
        assert world.run("restore", "--plan", scan.plan_id).err == ""
    rebuildable = [
        path
        for item in scan.where(kind="cache") + scan.where(kind="cargo-target") + scan.where(kind="version")
        for path in (*item["paths"], *(each["path"] for each in item["directories"]))
    ]
    lost = [Path(path) for path, _entry in before.items() - contents(world).items()]
    assert [path for path in lost if not any(map(path.is_relative_to, rebuildable))] == []


def test_loose_logs_share_one_archive_and_caches_get_none(world, claude):
    logs = [claude.debug_log() for _ in range(3)]
    cache = world.write(claude.root / "shell-snapshots/snapshot-1.sh")

    receipt = archive_all(world)

    assert [str(each) for each in archives(world)] == [receipt.item(kind="log")["archive"]]
    assert not any(path.exists() for path in (*logs, cache))
    assert world.run("restore", receipt.item(kind="log")["id"]).code == 0
    assert [path.exists() for path in (*logs, cache)] == [True, True, True, False]


def test_a_log_written_to_since_the_plan_stays_and_the_others_are_archived(world, claude):
    written, idle = claude.debug_log(), claude.debug_log()
    plan = world.scan().plan_id
    written.write_text("more")

    world.run("approve", plan, "--archive", "--yes")

    assert (written.exists(), idle.exists()) == (True, False)
    assert world.run("restore", "--plan", plan).code == 0
    assert (written.read_text(), idle.exists()) == ("more", True)


def change_conversations(monkeypatch, name, **changes):
    source = SOURCES[name]
    monkeypatch.setitem(SOURCES, name, replace(source, conversations=replace(source.conversations, **changes)))


def test_rows_that_are_more_than_an_index_keep_their_session(world, codex, claude, monkeypatch):
    change_conversations(monkeypatch, "codex", rows_only_index=False)
    thread, control = codex.thread(), claude.session()
    plan = world.scan().plan_id

    run = world.run("approve", plan, "--archive", "--yes", "--format", "json")

    assert "Skipped, because they cannot be archived" in run.err
    assert "only as database rows" in run.err
    assert (run.code, run.json.session(thread.id)["outcome"]) == (1, "skipped")
    assert thread.rollout.exists()
    assert codex.sql("state_5", "SELECT id FROM threads") == [(thread.id,)]
    assert not control.transcript.exists()


def test_rows_that_their_source_cannot_put_back_are_skipped_and_the_plan_stays_usable(world, monkeypatch):
    change_conversations(monkeypatch, "goose", placement=None)
    Goose(world).session()
    scan, before = world.scan(), world.snapshot()

    run = world.run("approve", scan.plan_id, "--archive", "--yes")

    assert "it exists only as database rows, which are not archived" in run.out
    assert (run.code, world.snapshot()) == (1, before)
    assert world.apply(scan)["summary"]["deleted"] == 1


def failing_at(monkeypatch, session, name, replacement):
    """Replace a step of packing, for one session's archive."""
    real = getattr(packing, name)

    def step(path, *arguments):
        return replacement(real, path, *arguments) if session["id"] in path else real(path, *arguments)

    monkeypatch.setattr(packing, name, step)


def no_room(real, *arguments):
    real(*arguments)
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def bit_rot(real, path, *arguments):
    written = real(path, *arguments)
    content = bytearray(Path(path).read_bytes())
    content[-2] ^= 1
    Path(path).write_bytes(content)
    return written


@pytest.mark.parametrize(("fault", "cause"), [(no_room, "No space left"), (bit_rot, "did not read back")])
def test_an_archive_that_fails_deletes_nothing_of_its_item(world, claude, monkeypatch, fault, cause):
    session, control = claude.session(), claude.session()
    scan = world.scan()
    failing_at(monkeypatch, scan.session(session.id), "_write", fault)

    receipt = world.run("approve", scan.plan_id, "--archive", "--yes", "--format", "json").json

    item = receipt.session(session.id)
    assert (item["outcome"], item["removed"], item["archive"]) == ("failed", [], None)
    assert cause in item["reason"]
    assert all(map(os.path.exists, item["paths"]))
    assert [str(each) for each in archives(world)[0].parent.iterdir()] == [receipt.session(control.id)["archive"]]


@pytest.mark.parametrize("event", ["resumed", "opened", "pinned"])
def test_a_session_that_comes_into_use_while_it_is_packed_stays(world, claude, monkeypatch, event):
    # Packing takes no time here, so on a busy machine the look at the processes from before it would still serve.
    monkeypatch.setattr("reclaimd.reclaim.recheck._SNAPSHOT_ALLOWANCE_SECONDS", float("inf"))
    world.configure('[keep]\nrescue = "none"')  # Or the pin would make a copy of its own.
    session, control = claude.session(), claude.session(project="src/other")
    scan = world.scan()

    def meanwhile(real, *arguments):
        real(*arguments)
        if event == "pinned":
            world.run("keep", session.id)
        else:
            (claude.resume if event == "resumed" else claude.open)(session)

    failing_at(monkeypatch, scan.session(session.id), "_read_back", meanwhile)

    receipt = world.run("approve", scan.plan_id, "--archive", "--yes", "--format", "json").json

    assert receipt.session(session.id)["outcome"] == "skipped"
    assert all(map(os.path.exists, receipt.session(session.id)["paths"]))
    assert [str(each) for each in archives(world)] == [receipt.session(control.id)["archive"]]


def test_the_archive_and_its_name_are_synced_before_the_first_removal(world, claude, monkeypatch):
    session, events = claude.session(), []
    plan = world.scan().plan_id
    fsync, unlink = os.fsync, os.unlink
    monkeypatch.setattr(os, "fsync", lambda fd: (fsync(fd), events.append(os.fstat(fd).st_ino)))
    monkeypatch.setattr(os, "unlink", lambda name, **where: (where and events.append("removal"), unlink(name, **where)))

    world.run("approve", plan, "--archive", "--yes")

    (archive,) = archives(world)
    assert not session.transcript.exists()
    assert events[: events.index("removal")][-2:] == [archive.stat().st_ino, archive.parent.stat().st_ino]


def killed_at(world, step):
    """Work the inbox in a child that is killed before its nth change to the disk. False if there were fewer."""
    if not (pid := os.fork()):
        try:
            steps = count()

            def fuse(real):
                def call(*arguments, **options):
                    if next(steps) == step:
                        os.kill(os.getpid(), signal.SIGKILL)
                    return real(*arguments, **options)

                return call

            for name in ("fsync", "rename", "replace", "unlink", "rmdir"):
                setattr(os, name, fuse(getattr(os, name)))
            packing._Packer.addfile = fuse(packing._Packer.addfile)
            world.work_inbox()
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(pid, 0)[1])


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_kill_at_any_point_loses_nothing_and_leaves_a_true_receipt(world, tmp_path):
    outcomes, platform = set(), world.platform
    for step in count():
        (base := tmp_path.resolve() / str(step)).mkdir()
        world = World(base)
        world.platform = platform
        claude = Claude(world)
        claude.subagent(claude.session())
        before, scan = contents(world), world.scan()
        world.write(world.inbox / "plan.toml", world.ballot(scan).replace("archive = false", "archive = true"))
        if not killed_at(world, step):
            break
        if world.run("status", "--format", "json").json["plans"]:
            assert contents(world) == before  # It was killed while it read the file, so the plan is unused.
            continue

        receipt = world.run("show", scan.plan_id, "--format", "json").json

        for item in receipt["items"]:
            outcomes.add((item["outcome"], bool(item["archive"])))
            assert [path for path in item["paths"] if not os.path.lexists(path)] == item["removed"]
        named = sorted(item["archive"] for item in receipt["items"] if item["archive"])
        assert named == sorted(map(str, world.home.glob(".local/share/reclaimd/archives/*")))
        if contents(world) != before:
            assert world.run("restore", "--plan", scan.plan_id).code == 0
        assert contents(world) == before
    assert outcomes == {("not_attempted", False), ("not_attempted", True), ("partial", True), ("deleted", True)}


def test_only_a_scan_for_archives_offers_them(world, claude):
    claude.session()
    archive_all(world)
    assert world.scan("--kind", "archive").item(kind="archive")["classification"] == "skipped_recent"
    world.now += 900 * 86400

    assert world.scan()["plan"] is None
    assert world.scan("--free", "1GB")["plan"] is None
    refused = world.run("approve", world.scan("--kind", "archive").plan_id, "--archive", "--yes")
    assert (refused.code, len(archives(world))) == (1, 1)

    world.reclaim("--kind", "archive")
    assert archives(world) == []


def test_a_kept_archive_keeps_the_one_that_it_builds_on(world):
    source, fork, control = (
        write_archive(world, "aa"),
        write_archive(world, "bb", needs=("aa",)),
        write_archive(world, "cc"),
    )
    scan = world.scan("--kind", "archive")

    world.apply(scan, without=[scan.item(path=str(fork))])

    assert [path.exists() for path in (source, fork, control)] == [True, True, False]


def test_an_archive_that_cannot_be_read_is_not_offered(world):
    write_archive(world, "aa").write_bytes(b"junk")
    assert world.scan("--kind", "archive").item(kind="archive")["classification"] == "skipped_ambiguous"


def test_an_archive_is_the_only_copy_again_once_what_was_restored_is_gone(world, claude):
    session = claude.session()
    archive_all(world)
    assert world.run("restore", session.id).code == 0
    assert world.scan("--kind", "archive").item(kind="archive")["note"] == "it has been restored"

    session.transcript.unlink()

    assert world.scan("--kind", "archive").item(kind="archive")["note"] == "it may be the only copy"


def test_an_archive_that_cannot_be_read_keeps_those_that_it_may_build_on(world):
    source, fork = write_archive(world, "aa"), write_archive(world, "bb", needs=("aa",))
    fork.write_bytes(b"junk")
    assert world.reclaim("--kind", "archive") is None

    fork.unlink()
    world.reclaim("--kind", "archive")
    assert not source.exists()
