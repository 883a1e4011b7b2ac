import os
import signal
import stat
import tomllib

import pytest

from reclaimd.reclaim import inbox
from support.faults import run_with_fault
from support.world import DAY


@pytest.fixture
def planned(world, claude):
    session = claude.session()
    return session, world.scan()


def drop(world, content, name="plan.toml"):
    world.write(world.inbox / name, content)
    return world.work_inbox()


EDITS = {
    "unapproved": (lambda text: text.replace("\napproved = true", "\napproved = false"), "is not approved"),
    "quoted true": (lambda text: text.replace("\napproved = true", '\napproved = "true"'), "true or false"),
    "truncated": (lambda text: text[:-2], "cut short"),
    "cut before the list": (lambda text: text.partition("delete = [")[0], "`delete` is missing"),
    "empty": (lambda text: "", "is missing"),
    "widened": (lambda text: text.replace("delete = [", 'delete = ["0123456789ab",'), "lines cannot be added"),
    "a path": (lambda text: text.replace("delete = [", 'delete = ["~/.claude",'), "lines cannot be added"),
    "unknown plan": (lambda text: text.replace('plan = "', 'plan = "x'), "is unknown"),
    "unknown key": (lambda text: text.replace("archive =", "archiv ="), "`archiv`"),
    "newer format": (lambda text: text.replace("format = 1", "format = 2"), "Upgrade"),
    "no lines": (lambda text: text.partition("delete = [")[0] + "delete = []", "nothing to delete"),
    "UTF-16": (lambda text: text.encode("utf-16"), "not UTF-8"),
}


@pytest.mark.parametrize("name", EDITS)
def test_a_bad_plan_file_is_refused_whole_and_the_plan_stays_usable(world, planned, name):
    (session, scan), (edit, cause) = planned, EDITS[name]
    before = world.snapshot()

    drop(world, edit(world.ballot(scan)))

    (reason,) = world.reasons()
    assert cause in reason
    assert "Nothing was deleted." in reason
    assert (world.rejected / "plan.toml").exists()
    assert world.snapshot() == before
    drop(world, world.ballot(scan))
    assert not session.transcript.exists()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("approved = true\n", "") + "approved=true",
        lambda text: text.replace("archive = false\n", ""),
    ],
)
def test_a_plan_file_works_as_editors_save_it_under_any_name(world, planned, save):
    session, scan = planned
    text = world.ballot(scan).replace("set approved = true", "approve it")

    drop(world, save(text), "my plan (copy).txt")

    assert not session.transcript.exists()
    assert list(world.inbox.iterdir()) == []


def test_a_skipped_item_cannot_be_added_to_the_plan(world, claude):
    old, young = claude.session(), claude.session()
    world.set_age(young.transcript, days=3)
    scan = world.scan()

    drop(world, world.ballot(scan).replace("delete = [", f'delete = ["{scan.session(young.id)["id"]}",'))

    assert "lines cannot be added" in world.reasons()[0]
    assert old.transcript.exists()


def test_a_plan_works_once(world, claude):
    first, second = claude.session(), claude.session()
    scan = world.scan()
    whole = world.ballot(scan)
    world.apply(scan, without=[scan.session(second.id)])

    drop(world, whole)

    assert "was already used" in world.reasons()[0]
    assert not first.transcript.exists()
    assert second.transcript.exists()


@pytest.mark.parametrize(("days", "expired"), [(13.9, False), (14, True)])
def test_a_plan_expires(world, planned, days, expired):
    session, scan = planned
    world.now += days * DAY

    drop(world, world.ballot(scan))

    assert session.transcript.exists() == expired
    assert ["expired on" in reason for reason in world.reasons()] == [True] * expired


@pytest.mark.parametrize("what", ["symlink", "FIFO", "directory"])
def test_only_a_regular_file_is_read(world, planned, what):
    session, scan = planned
    approved, entry = world.write("approved.toml", world.ballot(scan)), world.inbox / "plan.toml"
    {"symlink": lambda: entry.symlink_to(approved), "FIFO": lambda: os.mkfifo(entry), "directory": entry.mkdir}[what]()

    world.work_inbox()

    assert f"it is a {what}" in world.reasons()[0]
    assert session.transcript.exists()
    entry.hardlink_to(approved)
    world.work_inbox()
    assert not session.transcript.exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's file")
def test_another_users_file_is_refused(world, planned):
    session, scan = planned
    os.chown(world.write(world.inbox / "plan.toml", world.ballot(scan)), 12345, 12345)

    world.work_inbox()

    assert "another user" in world.reasons()[0]
    assert session.transcript.exists()


@pytest.mark.parametrize("name", [".plan.toml.swp", "plan.toml~"])
def test_an_editors_own_files_are_passed_over(world, planned, name):
    session, scan = planned

    assert drop(world, world.ballot(scan), name) == []
    assert session.transcript.exists()


def test_a_file_that_is_still_changing_waits(world, planned, monkeypatch):
    session, scan = planned
    with monkeypatch.context() as patch:
        patch.setattr(inbox.time, "sleep", lambda _seconds: world.write(world.inbox / "plan.toml", world.ballot(scan)))
        assert drop(world, world.ballot(scan)[:100]) == []

    world.work_inbox()

    assert not session.transcript.exists()


def test_half_a_file_waits_for_its_slow_writer(world, planned):
    half = world.write(world.inbox / "plan.toml", world.ballot(planned[1])[:100])
    writer = world.spawn("cp", hold=[half])
    assert world.work_inbox() == []

    world.end(writer)

    assert "cut short" in world.work_inbox()[0].reason


def test_a_second_refusal_does_not_overwrite_the_first(world, planned):
    drop(world, "first")
    drop(world, "second")

    assert {path.read_text() for path in world.rejected.glob("*plan.toml")} == {"first", "second"}


def test_one_process_applies_at_a_time(world, planned):
    session, scan = planned
    other = world.spawn("reclaimd", lock=[world.write(world.state / "apply.lock", "")])
    assert drop(world, world.ballot(scan)) == []

    world.end(other)
    world.work_inbox()

    assert not session.transcript.exists()


def test_unreadable_keep_rules_refuse_the_plan(world, planned):
    session, scan = planned
    started_with = world.context
    world.configure('[keep]\nproject = ["~/src/shop"]')
    world.write(world.inbox / "plan.toml", world.ballot(scan))

    (refusal,) = inbox.work_inbox(started_with)

    assert "keep.project" in refusal.reason
    assert session.transcript.exists()


def test_the_state_directory_is_private(world, planned):
    assert stat.S_IMODE(world.state.stat().st_mode) == 0o700


def test_a_file_that_killed_its_reader_is_refused_at_the_next_start(world, planned, monkeypatch):
    session, scan = planned
    world.write(world.inbox / "a killer", "killer = true")
    world.write(world.inbox / "plan.toml", world.ballot(scan))
    with monkeypatch.context() as patch:
        patch.setattr(tomllib, "loads", lambda _text: os.kill(os.getpid(), signal.SIGKILL))
        assert run_with_fault(world, ["run", "--once"], "EIO", nth=-1) == -signal.SIGKILL

    refusal, _receipt = world.work_inbox()

    assert "killed or crashed while it read this file" in refusal.reason
    assert sorted(os.listdir(world.rejected)) == ["a killer", "a killer.reason.txt"]
    assert not session.transcript.exists()


def test_a_file_that_exhausts_memory_is_refused(world, monkeypatch):
    monkeypatch.setattr(tomllib, "loads", lambda _text: bytearray(2**62))

    assert "not enough memory" in drop(world, "large = true")[0].reason
