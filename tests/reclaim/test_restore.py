import errno
import os
import shutil
import stat
import tarfile

import pytest
import zstandard

from reclaimd.reclaim.restoring import unpacking
from support import gemini
from support.archives import archive_all, archives, contents, refused, repack
from support.faults import run_until_killed
from support.world import DAY


def test_files_modes_and_links_come_back_without_the_history(world, claude):
    session = claude.session(scratchpad=True)
    pad = session.scratchpad
    world.write(pad / "run.sh", "#!/bin/sh\n").chmod(0o751)
    world.write(pad / ("long" * 40) / "naïve\nname", os.urandom(3_000_000) + bytes(3 * 2**20))
    world.write(pad / "empty", "")
    (pad / "private").mkdir(0o750)
    (pad / "link").symlink_to("/nowhere/at/all")
    (pad / "twin").hardlink_to(pad / "run.sh")
    os.mkfifo(pad / "pipe")
    before = contents(world)
    plan = archive_all(world).plan_id
    assert not pad.exists()
    shutil.rmtree(world.state)
    pad.parent.rmdir()

    run = world.run("restore", "--plan", plan)

    assert (run.code, run.err) == (0, "")
    assert contents(world) == before
    assert (pad / "twin").samefile(pad / "run.sh")
    assert stat.S_IMODE((pad / "private").stat().st_mode) == 0o750


def test_it_lists_the_archives_and_marks_those_restored(world, claude):
    assert "There are no archives" in world.run("restore").out
    first, _second = claude.session("First \x1b[31m"), claude.session("Second")
    receipt = archive_all(world)
    world.run("restore", first.id)

    out = world.run("restore").out
    listed = world.run("restore", "--format", "json").json["archives"]

    assert f"Plan {receipt.plan_id}" in out
    assert receipt.session(first.id)["id"] in out
    assert "\x1b" not in out
    assert {each["title"][:6]: each["restored"] for each in listed} == {"First ": True, "Second": False}


def test_a_session_brings_its_subagents_and_a_subagent_its_session(world, claude):
    one, two = claude.session(), claude.session()
    (_agent, of_one), (agent, of_two), (_sibling, sibling) = (claude.subagent(each) for each in (one, two, two))
    receipt = archive_all(world)

    world.run("restore", receipt.session(one.id)["id"])
    assert (one.transcript.exists(), of_one.exists(), two.transcript.exists()) == (True, True, False)

    world.run("restore", agent)
    assert (two.transcript.exists(), of_two.exists(), sibling.exists()) == (True, True, False)


def test_a_fork_brings_the_history_it_needs_from_another_plan(world, codex):
    source, unrelated = codex.thread(), codex.thread()
    fork = codex.thread(fork_of=source, project="src/fork")
    archive_all(world, "--project", "~/src/fork")
    archive_all(world)
    assert not source.rollout.exists()

    assert world.run("restore", fork.id).code == 0

    assert [each.rollout.exists() for each in (fork, source, unrelated)] == [True, True, False]


def test_a_fork_whose_source_is_back_and_has_grown_needs_nothing_more(world, codex):
    source = codex.thread()
    fork = codex.thread(fork_of=source)
    archive_all(world)
    world.run("restore", source.id)
    source.rollout.write_text(grown := source.rollout.read_text() + "{}\n")

    assert world.run("restore", fork.id).code == 0
    assert (fork.rollout.exists(), source.rollout.read_text()) == (True, grown)


def test_what_an_archived_fork_builds_on_is_archived_unasked(world, codex):
    first, unrelated = codex.thread(), codex.thread()
    fork = codex.thread(fork_of=(second := codex.thread(fork_of=first)), project="src/fork")
    archive_all(world, "--project", "~/src/fork")

    preview = " ".join(world.run("approve", world.scan().plan_id, "--yes").out.split())

    assert "so that is archived too" in preview
    assert (len(archives(world)), first.rollout.exists(), second.rollout.exists()) == (3, False, False)
    assert world.run("restore", fork.id).code == 0
    assert [each.rollout.exists() for each in (first, second, fork, unrelated)] == [True, True, True, False]


def test_an_archive_from_before_a_forks_source_was_continued_does_not_stand_in_for_it(world, codex):
    source = codex.thread()
    archive_all(world)
    world.now += DAY
    world.run("restore", source.id)
    source.rollout.write_text(grown := source.rollout.read_text() + "{}\n")
    world.set_age(source.rollout, days=0)
    fork = codex.thread(fork_of=source, project="src/fork")
    world.now += 40 * DAY
    archive_all(world, "--project", "~/src/fork")
    world.now += DAY

    world.reclaim()

    assert not source.rollout.exists()
    assert world.run("restore", fork.id).code == 0
    assert source.rollout.read_text() == grown


def test_a_fork_whose_source_was_deleted_for_good_is_restored_with_a_warning(world, codex):
    fork = codex.thread(fork_of=(source := codex.thread()), project="src/fork")
    archive_all(world, "--project", "~/src/fork")
    source.rollout.unlink()

    assert "depends on a session that is gone" in world.run("restore", fork.id).out
    assert fork.rollout.exists()


def test_the_rest_of_a_plan_follows_a_session_that_was_restored_and_resumed(world, claude):
    first, second = claude.session(), claude.session()
    plan = archive_all(world).plan_id
    world.run("restore", first.id)
    claude.resume(first)

    assert world.run("restore", "--plan", plan).code == 0
    assert second.transcript.exists()
    assert "One more thing" in first.transcript.read_text()


def test_a_session_that_its_harness_has_moved_since_is_not_restored_twice(world, codex):
    moved, other = codex.thread(archived=True), codex.thread()
    plan = archive_all(world).plan_id
    world.run("restore", moved.id)
    moved.rollout.rename(other.rollout.with_name(moved.rollout.name))

    assert "in its store already, at another path" in refused(world, moved.id)
    assert world.run("restore", "--plan", plan).code == 0
    assert (moved.rollout.exists(), other.rollout.exists()) == (False, True)


def test_a_rollout_that_has_grown_and_been_compressed_since_gets_no_stale_twin(world, codex):
    thread = codex.thread(compressed=True)
    _key, later = codex.revert(thread)
    archive_all(world)
    assert world.run("restore", thread.id).code == 0
    world.write(f"{later}.zst", zstandard.compress(later.read_bytes() + b'{"a":"later turn"}\n'))
    later.unlink()

    assert "in its store already, at another path" in refused(world, thread.id)


def test_a_restore_that_was_killed_between_two_rollouts_can_be_finished(world, codex):
    thread = codex.thread()
    _key, later = codex.revert(thread)
    before = contents(world)
    archive_all(world)
    # The first name that it drops is one that a crash may have left. The second is that of the first file.
    run_until_killed(world, ["restore", thread.id], before_unlinking=".reclaimd-restoring", skipping=1)
    assert (later.exists(), thread.rollout.exists()) == (True, False)

    assert world.run("restore", thread.id).code == 0

    assert contents(world) == before


def test_the_newest_archive_of_an_item_is_taken_unless_a_plan_is_named(world, claude):
    session = claude.session()
    older = archive_all(world).plan_id
    world.run("restore", session.id)
    claude.resume(session)
    world.now += 60 * 86400
    archive_all(world)

    world.run("restore", session.id)
    assert "One more thing" in session.transcript.read_text()

    session.transcript.unlink()
    world.run("restore", session.id, "--plan", older)
    assert "One more thing" not in session.transcript.read_text()


def test_a_sweep_by_file_time_does_not_take_a_restored_session(world, claude):
    session = claude.session()
    archive_all(world)

    assert "Warning" not in world.run("restore", session.id).out
    assert session.transcript.stat().st_mtime == pytest.approx(world.now, abs=1)
    assert world.scan()["plan"] is None


def test_a_sweep_by_a_time_inside_the_session_is_warned_of(world):
    gemini.populate(world)
    out = world.run("restore", "--plan", archive_all(world).plan_id).out
    assert "Warning: Gemini CLI itself will delete" in out


DAMAGE = {
    "a flipped bit": lambda content: content[:150_000] + bytes([content[150_000] ^ 1]) + content[150_001:],
    "cut in half": lambda content: content[: len(content) // 2],
    "cut by a byte": lambda content: content[:-1],
    "cut by its checksum": lambda content: content[:-4],
    "emptied": lambda content: b"",
    "not zstd": lambda content: b"junk" * 100,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_corrupt_archive_is_refused(world, claude, damage):
    session, _other = claude.session(), claude.session()
    world.write(session.folder / "tool-results/image.png", os.urandom(400_000))
    receipt = archive_all(world)
    archive = world.home / receipt.session(session.id)["archive"]
    archive.write_bytes(DAMAGE[damage](archive.read_bytes()))

    assert f"{archive}: it is damaged" in refused(world, "--plan", receipt.plan_id)
    assert f"{archive}: it is damaged" in refused(world, receipt.session(session.id)["id"])
    assert world.run("restore").code == 0


def test_an_archive_from_a_newer_release_is_refused(world, claude):
    claude.session()
    plan = archive_all(world).plan_id
    repack(archives(world)[0], lambda members: [(members[0][0], b'{"format": 3}'), *members[1:]])
    assert "format 3, which needs a newer reclaimd" in refused(world, "--plan", plan)


@pytest.mark.parametrize("occupant", ["same size", "directory", "dangling link"])
def test_an_occupied_path_is_refused(world, claude, occupant):
    session = claude.session()
    size = session.transcript.stat().st_size
    archive_all(world)
    if occupant == "same size":
        session.transcript.write_text("x" * size)
    elif occupant == "directory":
        session.transcript.mkdir()
    else:
        session.transcript.symlink_to(world.home / "elsewhere")

    assert f"{session.transcript} is occupied" in refused(world, session.id)

    session.transcript.rename(world.home / "aside")
    assert world.run("restore", session.id).code == 0
    assert "in place already" in refused(world, session.id)


@pytest.mark.parametrize("link_left", [False, True])
def test_a_root_that_has_moved_is_refused(world, claude, link_left):
    session = claude.session()
    archive_all(world)
    claude.root.rename(world.home / "moved")
    if link_left:
        claude.root.symlink_to(world.home / "moved")

    assert f"the root {claude.root} has moved" in refused(world, session.id)


def test_a_link_on_the_way_is_not_followed(world, claude):
    session = claude.session()
    archive_all(world)
    session.transcript.parent.rename(world.home / "elsewhere")
    session.transcript.parent.symlink_to(world.home / "elsewhere")

    assert "it is a symbolic link" in refused(world, session.id)


@pytest.mark.parametrize("name", ["{home}/outside", "{root}/settings.json", "{folder}/../../../../outside"])
def test_an_entry_outside_the_recorded_paths_is_refused(world, claude, name):
    session = claude.session()
    archive_all(world)
    stray = tarfile.TarInfo(name.format(home=world.home, root=claude.root, folder=session.folder)[1:])
    repack(archives(world)[0], lambda members: [*members, (stray, b"stray")])

    assert "outside the paths that it records" in refused(world, session.id)


def test_a_restore_that_runs_out_of_room_is_taken_back(world, claude, monkeypatch):
    session = claude.session()
    archive_all(world)
    write_file = unpacking._write_file

    def until_the_record(parent, name, *arguments):
        if name == session.transcript.name:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write_file(parent, name, *arguments)

    monkeypatch.setattr(unpacking, "_write_file", until_the_record)
    assert f"{session.transcript}: No space left" in refused(world, session.id)


def test_a_file_whose_temporary_name_cannot_be_removed_is_taken_back(world, claude, monkeypatch):
    session = claude.session()
    archive_all(world)
    unlink, errors = os.unlink, [OSError(errno.EIO, os.strerror(errno.EIO))]

    def fail_once(name, **where):
        if errors and name == ".reclaimd-restoring" and os.stat(name, **where):
            raise errors.pop()
        unlink(name, **where)

    monkeypatch.setattr(os, "unlink", fail_once)
    assert "Input/output error" in refused(world, session.id)


def test_a_file_that_appears_during_the_restore_is_not_overwritten(world, claude, monkeypatch):
    session = claude.session()
    archive_all(world)
    unpack = unpacking.Unpacker.unpack
    monkeypatch.setattr(
        unpacking.Unpacker, "unpack", lambda *arguments: (session.transcript.write_text("new"), unpack(*arguments))
    )

    assert world.run("restore", session.id).code == 1
    assert [path.read_text() for path in session.transcript.parent.iterdir()] == ["new"]


def test_a_log_whose_name_is_in_use_again_does_not_hold_up_its_plan(world, claude):
    session, log = claude.session(), claude.debug_log()
    receipt = archive_all(world)
    world.write(log, "a new log")

    assert f"{log} is occupied" in refused(world, receipt.item(kind="log")["id"])
    run = world.run("restore", "--plan", receipt.plan_id)

    assert f"was left out, because {log} is occupied" in run.out
    assert (run.code, session.transcript.exists(), log.read_text()) == (0, True, "a new log")


def test_an_unknown_item_is_refused(world):
    assert "there is no archive of 0123" in refused(world, "0123")


def test_a_thread_that_comes_back_without_its_pin_in_codex_is_pinned_here(world, codex):
    pinned, control = codex.thread("Pinned", pinned=True), codex.thread()
    world.configure("[keep]\nnamed = false\nmain_sessions = []")
    plan = archive_all(world).plan_id
    world.configure("[keep]\nmain_sessions = []")

    out = world.run("restore", "--plan", plan).out
    world.now += 90 * 86400
    world.reclaim()

    assert out.count("has lost its pin") == out.count('"Pinned" has lost its pin in Codex') == 1
    assert (pinned.rollout.exists(), control.rollout.exists()) == (True, False)
