"""A store that cannot be seen is not taken for one whose files are gone."""

import shlex
import shutil
from contextlib import contextmanager

import pytest

from reclaimd.reclaim.targets import files
from reclaimd.state.history.store import write_mark
from support.archives import archives
from support.codex import Codex
from support.faults import run_until_killed
from support.opencode import OpenCode
from support.pi import Pi
from support.system import mode
from support.world import DAY

WAYS = ["missing", "empty", "a dangling link", "unreadable"]
ARCHIVE_WAYS = ["a dangling link", "a link to a mount point", "unreadable"]


@contextmanager
def out_of_sight(root, way):
    if way == "unreadable":
        with mode(root, 0):
            yield
        return
    away = root.rename(root.with_name("away"))
    if way == "a dangling link":
        root.symlink_to("nowhere")
    elif way == "a link to a mount point":
        root.with_name("disk").mkdir()
        root.symlink_to("disk")
    elif way != "missing":
        root.mkdir()
    if way == "filled anew":
        (root / "settings.json").write_text("{}")
    yield
    root.unlink() if root.is_symlink() else shutil.rmtree(root, ignore_errors=True)
    away.rename(root)


def crash(world, before_unlinking, *options):
    scan = world.scan()
    run_until_killed(world, ["approve", scan.plan_id, "--yes", *options], before_unlinking=before_unlinking.name)
    return scan


def disappeared(world):
    world.now += DAY
    world.scan()
    return sum(each["disappeared_conversations"] for each in world.run("history", "--format", "json").json["harnesses"])


@pytest.mark.parametrize("way", [*WAYS, "filled anew"])
def test_after_a_crash_the_receipt_claims_nothing_and_other_plans_go_on(world, claude, way):
    session = claude.session()
    scan = crash(world, session.transcript)
    thread = Codex(world).thread()

    with out_of_sight(claude.root, way):
        world.reclaim("--harness", "codex")

    receipt = world.receipt(scan)
    item = receipt.session(session.id)
    assert (receipt["result"], receipt["summary"]["freed_bytes"], item["removed"]) == ("partial", 0, [])
    assert [each["path"] for each in item["failed"]] == item["paths"]
    assert "unknown" in item["reason"]
    assert str(claude.root) in item["reason"]
    assert not thread.rollout.exists()
    assert world.reclaim().session(session.id)["removed"] == [str(session.transcript)]


def test_after_a_crash_what_went_from_a_store_in_sight_is_claimed(world, claude):
    session = claude.session()
    claude.subagent(session)
    scan = crash(world, session.transcript)

    world.work_inbox()

    receipt = world.receipt(scan)
    assert receipt.item(kind="subagent")["outcome"] == "deleted"
    assert receipt["summary"]["freed_bytes"] == scan["summary"]["bytes"] - session.transcript.stat().st_blocks * 512


@pytest.mark.parametrize("lost", ["root", "database"])
def test_after_a_crash_rows_in_a_database_that_is_away_are_not_called_removed(world, claude, lost):
    opencode = OpenCode(world)
    child = opencode.session(parent=opencode.session())
    scan = crash(world, claude.session().transcript)
    assert opencode.traces_of(child)
    (opencode.root if lost == "root" else opencode.database.path).rename(world.home / "away")

    world.work_inbox()

    receipt = world.receipt(scan)
    assert [each["state"] for each in receipt.session(child.id)["rows"]] == ["failed"]
    assert receipt["summary"]["free_in_databases_bytes"] == 0


def test_after_a_crash_rows_whose_rollouts_are_away_are_not_called_removed(world, claude):
    codex = Codex(world, databases=world.home / "databases")
    world.variables["CODEX_SQLITE_HOME"] = str(codex.databases)
    thread = codex.thread()
    scan = crash(world, claude.session().transcript)
    assert codex.sql("state_5", "SELECT id FROM threads") == [(thread.id,)]

    with out_of_sight(codex.root, "empty"):
        world.work_inbox()

    assert {each["state"] for each in world.receipt(scan).session(thread.id)["rows"]} == {"failed"}


def test_after_a_crash_bytes_that_a_hard_link_still_holds_are_not_claimed(world, claude):
    session = claude.session()
    (session.folder / "big").hardlink_to(world.write("big", "x" * 10**6))
    scan = crash(world, session.transcript)

    world.work_inbox()

    assert str(session.folder) in world.receipt(scan).session(session.id)["removed"]
    assert 0 < world.receipt(scan)["summary"]["freed_bytes"] < 10**5


def test_after_a_crash_no_gain_is_claimed_without_the_size_of_the_archive(world, claude):
    scan = crash(world, claude.session().transcript, "--archive")

    with out_of_sight(archives(world)[0].parent, "empty"):
        world.work_inbox()

    assert world.receipt(scan)["items"][0]["removed"]
    assert world.receipt(scan)["summary"]["freed_bytes"] == 0


@pytest.mark.parametrize("way", WAYS)
def test_an_apply_does_not_call_its_paths_missing(world, claude, way):
    session = claude.session()
    scan = world.scan()

    with out_of_sight(claude.root, way):
        item = world.apply(scan).session(session.id)

    assert (item["outcome"], item["missing"], item["not_attempted"]) == ("skipped", [], item["paths"])
    assert str(claude.root) in item["reason"]


def test_a_store_that_goes_during_an_apply_has_no_missing_paths(world, claude, monkeypatch):
    claude.session(), claude.session()
    scan, remove = world.scan(), files.remove

    def unmounting(*arguments):
        claude.root.rename(world.home / "away")
        return remove(*arguments)

    monkeypatch.setattr(files, "remove", unmounting)

    items = world.apply(scan)["items"]

    assert sorted((item["outcome"], item["missing"]) for item in items) == [("failed", []), ("skipped", [])]


@pytest.mark.parametrize("way", WAYS)
def test_its_sessions_did_not_disappear(world, claude, way):
    session = claude.session()
    world.scan()

    with out_of_sight(claude.root, way):
        assert disappeared(world) == 0

    world.scan()
    session.transcript.unlink()
    assert disappeared(world) == 1


def test_an_inventory_without_roots_still_counts(world, claude):
    swept, _kept = claude.session(), claude.session()
    item = world.scan().session(swept.id)
    as_released = [item["id"], "claude", item["path"], item["bytes"], True, False]
    with world.context.state.history() as history:
        write_mark(history, "inventory", {"at": world.now, "items": [as_released]})
        history.executescript("DELETE FROM marks WHERE name LIKE 'seen %'; PRAGMA user_version = 1")
    swept.transcript.unlink()

    assert disappeared(world) == 1


def test_what_an_interrupted_apply_took_unseen_is_not_blamed_on_the_harness(world, claude):
    session = claude.session()
    crash(world, session.transcript)
    session.transcript.unlink()  # As if the crash had come a moment later.
    with out_of_sight(claude.root, "empty"):
        world.work_inbox()

    assert disappeared(world) == 0


@pytest.mark.parametrize("way", ARCHIVE_WAYS)
def test_archives_that_cannot_be_seen_are_not_said_to_be_none(world, claude, way):
    session = claude.session()
    world.run("approve", world.scan().plan_id, "--yes", "--archive")
    other, control = claude.session(), Pi(world).session()

    with out_of_sight(archives(world)[0].parent, way):
        runs = [world.run("restore"), world.run("restore", session.id)]
        approval = world.run("approve", world.scan().plan_id, "--yes")

    assert [(run.code, "the archives cannot be read" in run.err) for run in runs] == [(1, True)] * 2
    assert "Warning: the archives cannot be read" in approval.out
    assert (other.transcript.exists(), control.transcript.exists()) == (True, False)


@pytest.mark.parametrize("way", ARCHIVE_WAYS)
def test_what_a_fork_may_build_on_stays_while_the_archives_cannot_be_seen(world, codex, way):
    fork = codex.thread(fork_of=(source := codex.thread()), project="src/fork")
    world.run("approve", world.scan("--project", "~/src/fork").plan_id, "--yes", "--archive")

    with out_of_sight(archives(world)[0].parent, way):
        approval = world.run("approve", world.scan().plan_id, "--yes")

    assert source.rollout.exists()
    assert "not archived, so not deleted" in " ".join(approval.out.split())
    world.reclaim()
    assert not source.rollout.exists()
    assert world.run("restore", fork.id).code == 0
    assert (source.rollout.exists(), fork.rollout.exists()) == (True, True)


SHELLS = [("my data", ".local/share"), (".local/share", "my data"), ("my data", "other")]


@pytest.mark.parametrize(("first", "second"), SHELLS)
def test_the_receipts_undo_line_works_in_another_shell(world, claude, first, second):
    session = claude.session()
    world.variables["XDG_DATA_HOME"] = str(world.home / first)
    out = world.run("approve", world.scan().plan_id, "--yes", "--archive").out
    assert not session.transcript.exists()

    world.variables["XDG_DATA_HOME"] = str(world.home / second)
    words = shlex.split(out.partition("To undo: ")[2].splitlines()[0])
    program = words.index("reclaimd")
    world.variables |= dict(word.split("=") for word in words[:program])

    assert (world.run(*words[program + 1 :]).code, session.transcript.exists()) == (0, True)


@pytest.mark.parametrize(("first", "second"), SHELLS)
def test_the_source_of_a_fork_that_another_shell_archived_is_archived_too(world, codex, first, second):
    fork = codex.thread(fork_of=(source := codex.thread()), project="src/fork")
    control = codex.thread()
    world.variables["XDG_DATA_HOME"] = str(world.home / first)
    world.run("approve", world.scan("--project", "~/src/fork").plan_id, "--yes", "--archive")

    world.variables["XDG_DATA_HOME"] = str(world.home / second)
    world.reclaim()

    assert (source.rollout.exists(), control.rollout.exists(), len(archives(world))) == (False, False, 1)
    assert world.run("restore", fork.id).code == 0
    assert (source.rollout.exists(), fork.rollout.exists()) == (True, True)


def test_another_shells_archives_that_cannot_be_seen_may_contain_a_fork(world, codex):
    codex.thread(fork_of=(source := codex.thread()), project="src/fork")
    world.variables["XDG_DATA_HOME"] = str(world.home / "data")
    world.run("approve", world.scan("--project", "~/src/fork").plan_id, "--yes", "--archive")
    del world.variables["XDG_DATA_HOME"]
    control = Pi(world).session()

    with out_of_sight(world.home / "data", "missing"):
        world.reclaim()
        world.now += 400 * DAY
        world.reclaim("--kind", "archive")

    assert (control.transcript.exists(), len(archives(world))) == (False, 1)
    assert world.run("restore", source.id).code == 0


@pytest.mark.parametrize("link", [".local/share/reclaimd", ".local/share"])
def test_pins_behind_a_link_to_a_mount_point_are_not_taken_for_none(world, claude, link):
    pinned, control = claude.session(), claude.session()
    scan = world.scan()
    world.run("keep", pinned.id)

    with out_of_sight(world.home / link, "a link to a mount point"):
        approval = world.run("approve", scan.plan_id, "--yes")

    assert pinned.transcript.exists()
    assert "cannot read your pins" in approval.err
    world.reclaim()
    assert (pinned.transcript.exists(), control.transcript.exists()) == (True, False)


def test_no_archive_is_written_into_what_may_be_a_mount_point(world, claude):
    claude.session()
    world.run("approve", world.scan().plan_id, "--yes", "--archive")
    session, directory = claude.session(), archives(world)[0].parent

    with out_of_sight(directory, "a link to a mount point"):
        run = world.run("approve", world.scan().plan_id, "--yes", "--archive")
        assert (session.transcript.exists(), archives(world), "put any file in it" in run.out) == (True, [], True)

        world.write(directory / "any file", "")
        world.run("approve", world.scan().plan_id, "--yes", "--archive")
        assert not session.transcript.exists()


@pytest.mark.parametrize("is_empty", [False, True])
def test_a_restore_into_an_empty_root_warns(world, claude, is_empty):
    session = claude.session()
    world.run("approve", world.scan().plan_id, "--yes", "--archive")
    if is_empty:
        shutil.rmtree(claude.root)
        claude.root.mkdir()

    run = world.run("restore", session.id)

    assert session.transcript.exists()
    assert ("mount it and restore again" in run.out) == is_empty
