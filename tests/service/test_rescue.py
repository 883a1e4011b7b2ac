"""Conversations are copied before their harness deletes them, and the user hears of the sweep."""

import json
import os
import random
import shutil
from contextlib import closing

import pytest

from reclaimd.archives import rescued
from reclaimd.reclaim.archiving import rescue
from reclaimd.service.notify import queue
from reclaimd.service.tasks.scan import scan_on_schedule
from reclaimd.units import DAY, HOUR
from support import archives
from support.archives import contents
from support.gemini import Gemini
from support.listeners import Desktop
from support.service import Service
from support.system import mounted
from support.worktrees import Repos


def aged(world, session, days):
    world.set_age(session.transcript, days=days)
    return session


def scan_by_service(world):
    """Move the clock on until a scan is due, and have it done."""
    world.now += 7 * HOUR
    run = world.run("run", "--once")
    assert "event=scanned" in run.err, run.err


def copied(world):
    return [each["session"] for each in world.run("restore", "--format", "json").json["archives"]]


def sweep(claude, session):
    session.transcript.unlink()
    shutil.rmtree(session.folder)
    shutil.rmtree(claude.root / "file-history" / session.id)


def status(world):
    return world.run("status", "--format", "json").json


def rescue_problems(world):
    return [problem for problem in status(world)["problems"] if "rescued" in problem]


@pytest.fixture(autouse=True)
def warned(world, quiet):
    del world.variables["RECLAIMD_NOTIFY__MUTE"]


@pytest.fixture
def desktop(world):
    del world.variables["RECLAIMD_NOTIFY__DESKTOP"]
    return Desktop(world)


def told(desktop, words):
    return [" ".join(call) for call in desktop.calls if words in " ".join(call)]


def test_a_conversation_that_joins_a_pinned_project_is_copied_in_its_last_week_and_comes_back_whole(world, claude):
    world.run("keep", world.write("src/pinned/README.md").parent)
    session, _unpinned = aged(world, claude.session(project="src/pinned"), 20), aged(world, claude.session(), 20)
    agent, _transcript = claude.subagent(session)
    scan_by_service(world)
    assert copied(world) == []
    before, whole = world.snapshot(), contents(world)

    world.now += 3 * DAY
    scan_by_service(world)

    assert sorted(copied(world)) == sorted([session.id, agent])
    assert world.snapshot() == before
    assert "Rescued on" in world.run("restore").out
    sweep(claude, session)
    assert world.run("restore", session.id).code == 0
    assert contents(world) == whole
    assert session.transcript.stat().st_mtime == pytest.approx(world.now)


@pytest.mark.parametrize(("setting", "number"), [("none", 0), ("pinned", 1), ("all", 3)])
def test_the_setting_says_which_are_copied(world, claude, codex, setting, number):
    due = [claude.session(project="src/pinned"), claude.session(), Gemini(world).session(idle_days=25)]
    aged(world, claude.session(project="src/pinned"), 2)
    codex.thread(project="src/pinned")
    world.configure('[keep]\nrescue = "none"')
    assert 'keep.rescue is "none"' in world.run("keep", "src/pinned").out
    world.configure(f'[keep]\nrescue = "{setting}"')

    scan_by_service(world)

    assert sorted(copied(world)) == sorted(each.id for each in due[:number])


def test_another_value_of_the_setting_is_refused(world):
    world.configure("[keep]\nrescue = true")

    run = world.run("status")

    assert (run.code, "keep.rescue" in run.err, '"pinned", "all" and "none"' in run.err) == (2, True, True)


def test_it_is_copied_once_per_change_and_no_copy_is_replaced(world, claude):
    session = claude.session()
    world.run("keep", session.id)
    (first,) = archives.archives(world)
    shutil.rmtree(session.folder)  # A sweep takes the older side files first.
    shutil.rmtree(world.state)
    world.now += 2 * DAY
    scan_by_service(world)
    assert archives.archives(world) == [first]

    claude.resume(session, "The latest turn")
    world.now += 24 * DAY
    scan_by_service(world)

    assert copied(world) == [session.id] * 2
    session.transcript.unlink()
    world.run("restore", session.id)
    assert "The latest turn" in session.transcript.read_text()


def test_under_a_short_period_a_conversation_in_use_is_copied_once_it_is_quiet(world, claude):
    session = aged(world, claude.session(), 0)
    world.write(claude.root / "settings.json", '{"cleanupPeriodDays": 1}')
    world.configure('[keep]\nrescue = "all"')

    scan_by_service(world)
    assert copied(world) == []
    scan_by_service(world)
    assert copied(world) == [session.id]


@pytest.mark.parametrize("pinned", ["session", "subagent", "project", "transcript", "folder"])
def test_keep_copies_at_once_and_the_pin_then_holds_the_copies(world, claude, pinned):
    session, control = aged(world, claude.session(), 1), claude.session(project="src/other")
    agent, _transcript = claude.subagent(session)
    paths = {"project": session.project, "transcript": session.transcript, "folder": session.transcript.parent}
    name = {"session": session.id, "subagent": agent, **paths}[pinned]

    out = world.run("keep", name).out

    assert f"`reclaimd restore {world.scan().session(session.id)['id']}` brings it back" in out
    assert "`reclaimd install`" in out
    assert world.run("keep", name).out == out
    assert sorted(copied(world)) == sorted([session.id, agent])
    world.run("keep", control.id)
    world.run("keep", "--remove", control.id)
    sweep(claude, session)
    world.now += 90 * DAY
    world.reclaim("--kind", "archive")
    assert sorted(copied(world)) == sorted([session.id, agent])


def test_copies_never_take_the_disk_below_its_floor_and_pinned_ones_come_first(world, claude, desktop):
    sessions = [claude.session(), aged(world, claude.session(), 25)]
    for session in sessions:
        world.write(session.folder / "tool-results/noise.bin", os.urandom(400_000))
    world.configure('[keep]\nrescue = "all"')
    world.variables["RECLAIMD_ALERTS__MIN_FREE"] = "1900kB"
    (directory := archives.directory(world)).mkdir(parents=True)
    with mounted(directory, "-t", "tmpfs", "-o", "size=2m", "tmpfs"):
        assert "less than alerts.min_free (1.9 MB) would be left" in world.run("keep", sessions[1].id).out
        assert copied(world) == []

        world.variables["RECLAIMD_ALERTS__MIN_FREE"] = "1500kB"
        scan_by_service(world)
        scan_by_service(world)
        assert (copied(world), shutil.disk_usage(directory).free >= 1_500_000) == ([sessions[1].id], True)
        assert len(rescue_problems(world)) == len(told(desktop, "could not rescue 1 conversation")) == 1

        world.variables["RECLAIMD_ALERTS__MIN_FREE"] = "1MB"
        scan_by_service(world)
        assert (len(copied(world)), rescue_problems(world)) == (2, [])


def test_a_side_file_that_cannot_be_read_does_not_cost_the_conversation(world, claude):
    session = claude.session()
    (link := claude.root / "tasks" / session.id).parent.mkdir()
    link.symlink_to(session.project)

    assert f"could not be rescued whole: {link}: it is a symbolic link" in world.run("keep", session.id).out
    world.now += DAY  # A copy's name holds its date, and a new date is no reason for another.
    scan_by_service(world)
    assert (copied(world), len(rescue_problems(world))) == ([session.id], 1)

    link.unlink()
    scan_by_service(world)
    assert (copied(world), rescue_problems(world)) == ([session.id] * 2, [])


def test_a_copy_that_is_disturbed_or_cut_short_leaves_nothing(world, claude, monkeypatch):
    session, pack = claude.session(), rescue.pack
    world.write(archives.directory(world) / "20200101-0123456789ab-aa.tar.zst.partial")
    of_an_apply = world.write(archives.directory(world) / "20200101-3f9a-aa.tar.zst.partial")
    monkeypatch.setattr(rescue, "pack", lambda *arguments: (claude.resume(session), pack(*arguments)))

    assert "it changed while it was being copied" in world.run("keep", session.id).out
    assert list(archives.directory(world).iterdir()) == [of_an_apply]


def test_a_coming_sweep_is_told_once_and_shown_until_it_is_off(world, claude, desktop):
    aged(world, claude.session(), 20)
    scan_by_service(world)
    assert (status(world)["sweeps"], told(desktop, "will soon delete")) == ([], [])

    world.now += 4 * DAY
    scan_by_service(world)
    scan_by_service(world)

    (message,) = told(desktop, "Claude Code will soon delete 1 conversation")
    (shown,) = status(world)["sweeps"]
    assert (shown["harness"], shown["conversations"]) == ("claude", 1)
    for text in (message, shown["text"], world.run("status").out):
        assert ("cleanupPeriodDays" in text, "keep.rescue" in text) == (True, True)
    world.write(claude.root / "settings.json", '{"cleanupPeriodDays": 36500}')
    world.scan()
    assert status(world)["sweeps"] == []


def test_muting_the_warning_does_not_stop_the_copies(world, claude, desktop):
    session = claude.session()
    world.configure('[keep]\nrescue = "all"\n[notify]\nmute = ["harness-sweep"]')

    scan_by_service(world)

    assert (copied(world), status(world)["sweeps"], told(desktop, "will soon delete")) == ([session.id], [], [])


def test_one_projects_period_sweeps_all_projects(world, claude, monkeypatch):
    session, hasty = aged(world, claude.session(), 3), aged(world, claude.session(project="src/hasty"), 0)
    desktop_session = claude.session(records=[{"type": "user", "entrypoint": "claude-desktop"}])
    world.write(claude.root / "settings.json", '{"cleanupPeriodDays": 36500}')
    world.scan()
    assert "itself" not in world.run("keep", session.id).out

    world.write(hasty.project / ".claude/settings.json", '{"cleanupPeriodDays": 9}')

    assert '~/src/hasty/.claude/settings.json sets "cleanupPeriodDays" to 9' in world.run("keep", session.id).out
    assert "itself" not in world.run("keep", desktop_session.id).out
    assert copied(world) == [session.id]
    sent = {}
    monkeypatch.setattr(queue, "send_to_url", lambda _env, _url, title, body: sent.update({title: body}))
    world.configure('[notify]\nurls = ["json://127.0.0.1"]')
    scan_by_service(world)
    (remote,) = (body for title, body in sent.items() if "Claude Code will soon delete 1 conversation" in title)
    assert ("A project's own settings" in remote, "hasty" in remote) == (True, False)
    assert "~/src/hasty/.claude/settings.json" in status(world)["sweeps"][0]["text"]


@pytest.mark.parametrize(
    ("shared", "local", "early"),
    [
        ("9", None, True),
        ("99", "9", True),
        ("9", "99", False),
        ("9", '"9"', True),
        ("0", None, True),
        ("-1", None, False),
        ("{", None, False),
    ],
)
def test_which_setting_of_a_project_counts_even_if_its_sessions_are_gone(world, claude, shared, local, early):
    aged(world, claude.session(), 3)
    world.write(".claude.json", json.dumps({"projects": {str(world.home / "src/old"): {}, "\0": {}}}))
    for name, days in {"settings.json": shared, "settings.local.json": local}.items():
        if days:
            world.write(f"src/old/.claude/{name}", f'{{"cleanupPeriodDays": {days}}}')

    codes = [note["code"] for note in world.scan()["notes"]]

    assert codes == (["early-sweep", "harness-sweep"] if early else [])


def test_the_pin_of_a_worktree_copies_the_sessions_that_ran_in_it(world, claude):
    repos = Repos(world)
    tree = repos.worktree("draft")
    session, _control = aged(world, claude.session(project=tree), 1), claude.session(project=repos.main)

    world.run("keep", world.scan().item(kind="worktree")["id"])

    assert copied(world) == [session.id]


DAMAGES = {
    "empty": lambda content: b"",
    "cut in its index": lambda content: content[:40],
    "cut at its end": lambda content: content[:-2],
    "garbled": lambda content: content[:-200_000] + bytes(64) + content[-200_000 + 64 :],
    "unreadable": None,
}


def damage(copy, how):
    if DAMAGES[how]:
        copy.write_bytes(DAMAGES[how](copy.read_bytes()))
    else:
        copy.unlink()
        copy.symlink_to("/nonexistent")


def pinned_with_copy(world, claude, days=2):
    session = aged(world, claude.session(), days)
    world.write(session.folder / "tool-results/noise.bin", random.Random(0).randbytes(600_000))
    world.run("keep", session.id)
    (copy,) = archives.archives(world)
    return session, copy


@pytest.mark.parametrize("how", DAMAGES)
@pytest.mark.parametrize(("by", "days_later"), [("keep", 0), ("keep", 2), ("service", 0)])
def test_a_damaged_copy_is_reported_and_replaced(world, claude, how, by, days_later):
    session, copy = pinned_with_copy(world, claude)
    whole = contents(world)
    assert rescue_problems(world) == []
    damage(copy, how)
    world.now += days_later * DAY

    assert "does not read back" in rescue_problems(world)[0]
    assert world.run("restore", "--format", "json").json["archives"][0]["error"]
    if by == "keep":
        assert "A copy is in the archives" in world.run("keep", session.id).out
    else:
        scan_by_service(world)

    assert (copied(world), rescue_problems(world), os.path.lexists(f"{copy}.damaged")) == ([session.id], [], True)
    sweep(claude, session)
    assert world.run("restore", session.id).code == 0
    assert contents(world) == whole


def test_keep_promises_no_copy_if_a_damaged_one_cannot_be_replaced(world, claude):
    session, copy = pinned_with_copy(world, claude)
    damage(copy, "garbled")
    world.variables["RECLAIMD_ALERTS__MIN_FREE"] = "900000GB"

    out = world.run("keep", session.id).out

    assert ("A copy is in" in out, "could not be rescued" in out, copy.exists()) == (False, True, True)


def test_the_service_reads_an_unchanged_copy_once_a_week_and_keep_every_time(world, claude, monkeypatch):
    session, copy = pinned_with_copy(world, claude, days=25)
    read, damage_of = [], rescued.damage_of
    monkeypatch.setattr(rescued, "damage_of", lambda path: (read.append(path), damage_of(path))[1])

    scan_by_service(world)
    status(world)
    assert read == []
    world.now += 7 * DAY
    scan_by_service(world)
    scan_by_service(world)
    assert read == [str(copy)]
    world.run("keep", session.id)
    assert read == [str(copy)] * 2


@pytest.mark.parametrize("how", DAMAGES)
@pytest.mark.parametrize("by_session_id", [True, False])
def test_restore_takes_the_newest_copy_that_reads_back(world, claude, how, by_session_id):
    session, _first = pinned_with_copy(world, claude)
    key = session.id if by_session_id else world.scan().session(session.id)["id"]
    for turn in ("The second turn", "The third turn"):
        world.now += DAY
        claude.resume(session, turn)
        world.run("keep", session.id)
    damage(newest := archives.archives(world)[-1], how)
    sweep(claude, session)

    assert str(newest) in archives.refused(world, "--plan", newest.name.rpartition("-")[0])
    assert f"used in place of {newest}" in world.run("restore", key).out

    text = session.transcript.read_text()
    assert ("The second turn" in text, "The third turn" in text) == (True, False)


def test_a_scan_interval_longer_than_a_week_misses_no_sweep(world, claude):
    session, _later = aged(world, claude.session(), 20), aged(world, claude.session(), 10)
    world.configure('[keep]\nrescue = "all"\n[schedule]\nscan_every = "14d"')

    scan_by_service(world)

    assert copied(world) == [session.id]


@pytest.mark.parametrize(
    "before", ['[keep]\nrescue = "none"', "", '[keep]\nrescue = "all"\n[harnesses.claude]\nenabled = false']
)
def test_a_restart_that_widens_rescue_copies_at_once(world, claude, before):
    session = claude.session()
    world.configure(before)
    scan_by_service(world)
    assert ("event=scanned" in world.run("run", "--once").err, copied(world)) == (False, [])

    world.configure('[keep]\nrescue = "all"')
    world.run("run", "--once")

    assert copied(world) == [session.id]


def test_a_reload_that_turns_rescue_on_copies_at_once(world, claude):
    session = claude.session()
    with closing(Service(world).start()) as service:
        service.wait_for("scanned")
        assert copied(world) == []

        world.configure('[keep]\nrescue = "all"')
        service.reload()
        service.wait_for("scanned", 2)

    assert copied(world) == [session.id]


def test_a_period_of_zero_does_not_copy_a_session_that_is_in_use(world, claude):
    world.write(claude.root / "settings.json", '{"cleanupPeriodDays": 0}')
    world.configure('[keep]\nrescue = "all"')
    claude.resume(claude.session())

    assert scan_on_schedule(world.context)["rescued"] == 0
    world.now += DAY
    assert scan_on_schedule(world.context)["rescued"] == 1


@pytest.mark.parametrize("by", ["keep", "the service"])
def test_a_pin_copies_a_session_that_it_keeps_because_its_worktree_cannot_be_traced(world, claude, by):
    main = Repos(world).main
    if by == "the service":
        world.run("keep", main)
    session, _other = (
        aged(world, claude.session(project="worktrees/fix"), 25),
        aged(world, claude.session(project="a"), 25),
    )
    shutil.rmtree(session.project)

    world.run("keep", main) if by == "keep" else scan_by_service(world)

    assert copied(world) == [session.id]
