import shutil
from importlib import import_module

import pytest

from reclaimd.plans.recording import record
from reclaimd.scan.scanning import Request, scan
from reclaimd.state.history import plans
from reclaimd.state.history.plans import Origin
from reclaimd.state.history.scans import ScanEntry, add_scan, latest_labelled
from reclaimd.state.history.store import shrink
from reclaimd.units import DAY, HOUR
from support.goose import Goose


def history(world, *arguments):
    return world.run("history", "--format", "json", *arguments).json


def harness(world, name="claude", *arguments):
    (found,) = (each for each in history(world, *arguments)["harnesses"] if each["harness"] == name)
    return found


def scan_after(world, seconds, *arguments):
    world.now += seconds
    return world.scan(*arguments)


def grow(world, session, megabytes):
    return world.write(session.folder / f"tool-results/{world.now}.txt", "x" * megabytes * 10**6)


def test_before_any_scan_it_says_how_to_start(world):
    run = world.run("history")

    assert (run.code, "reclaimd scan" in run.out) == (0, True)
    assert history(world) == {"format": 1, "scans": [], "harnesses": [], "projects": []}


def test_it_shows_a_rising_line_and_the_project_that_grew_most(world, claude):
    shop, api = claude.session(project="src/shop"), claude.session(project="src/api")
    claude.session(project="src/still")
    world.scan()
    for _day in range(3):
        grow(world, shop, 1), grow(world, api, 2)
        scan_after(world, DAY)

    lines = world.run("history").out.splitlines()

    assert lines[0].startswith("Agents hold 9.")
    assert ", up 9.0 MB since " in lines[0]
    (bars,) = (line.split()[2] for line in lines if line.startswith("Claude Code"))
    assert (bars[0], bars[-1], list(bars)) == ("▁", "█", sorted(bars))
    assert [(line.split()[0], line.split()[-2]) for line in lines if "~/src" in line] == [
        ("~/src/api", "+6.0"),
        ("~/src/shop", "+3.0"),
    ]


def test_it_answers_from_the_history_alone(world, claude):
    session = claude.session()
    world.scan()
    before = history(world)

    grow(world, session, 1)

    assert history(world) == before


def test_since_sets_the_period_and_needs_a_unit(world, claude):
    session = claude.session()
    for _day in range(6):
        grow(world, session, 1)
        scan_after(world, DAY)

    assert round(harness(world, "claude", "--since", "2d")["change_bytes"], -5) == 2_000_000
    assert round(harness(world)["change_bytes"], -5) == 5_000_000
    assert world.run("history", "--since", "30").code == 2


def test_a_filtered_scan_is_no_dip_in_the_trend(world, claude):
    claude.session()
    world.scan()

    scan_after(world, DAY, "--kind", "log")

    assert len(history(world)["scans"]) == 1


@pytest.mark.parametrize("name", ["claude", "codex", "opencode", "goose", "gemini", "copilot"])
def test_what_reclaimd_freed_did_not_disappear(world, name):
    import_module(f"support.{name}").populate(world)
    receipt = world.reclaim()

    scan_after(world, DAY)

    found = history(world)["harnesses"]
    assert sum(each["freed_bytes"] for each in found) == receipt["summary"]["freed_bytes"] > 0
    assert {(each["disappeared_bytes"], each["disappeared_conversations"]) for each in found} == {(0, 0)}


def test_a_session_that_left_its_database_disappeared(world):
    goose = Goose(world)
    gone, _kept = goose.session(), goose.session()
    world.scan()

    goose.database.sql("DELETE FROM sessions WHERE id = ?", gone)
    scan_after(world, DAY)

    assert harness(world, "goose")["disappeared_conversations"] == 1


@pytest.mark.parametrize("damage", ["ALTER TABLE sessions RENAME TO chats", None])
def test_sessions_in_a_database_that_cannot_be_read_did_not_disappear(world, damage):
    goose = Goose(world)
    goose.session()
    world.scan()

    if damage:
        goose.database.script(damage)
    else:
        world.write(goose.root / "sessions/sessions.db", "not a database")
    scan_after(world, DAY)

    assert harness(world, "goose")["disappeared_conversations"] == 0


def test_a_swept_conversation_is_noticed_once_though_the_store_grew(world, claude):
    swept, kept = claude.session(), claude.session()
    size = world.scan().session(swept.id)["bytes"]
    swept.transcript.unlink()
    grow(world, kept, 1)

    scan_after(world, DAY)
    assert harness(world)["disappeared_conversations"] == 1
    shutil.rmtree(swept.folder), shutil.rmtree(claude.root / "file-history" / swept.id)
    scan_after(world, DAY), scan_after(world, DAY)

    found = harness(world)
    assert (found["disappeared_bytes"], found["disappeared_conversations"]) == (size, 1)
    assert found["change_bytes"] > 0
    assert "disappeared without reclaimd, including 1 conversation." in world.run("history").out


def test_all_the_sessions_of_a_store_can_disappear(world, claude):
    claude.session(), claude.session()
    world.scan()

    world.write(claude.root / "settings.json", "{}")
    shutil.rmtree(claude.root / "projects"), shutil.rmtree(claude.root / "file-history")
    scan_after(world, DAY)

    assert harness(world)["disappeared_conversations"] == 2


def test_a_store_that_is_no_longer_scanned_did_not_disappear(world, claude):
    claude.session()
    world.scan()

    world.configure("[harnesses.claude]\nenabled = false")
    scan_after(world, DAY)

    assert harness(world)["disappeared_bytes"] == 0


def test_a_scan_during_an_apply_blames_no_one(world, claude):
    session = claude.session()
    plan = world.scan().plan_id
    with world.context.state.history() as database:
        plans.record_intent(database, plan, "")
    session.transcript.unlink()

    world.now += DAY
    record(world.context, scan(world.context, Request()))

    assert harness(world)["disappeared_bytes"] == 0


def test_a_scan_by_a_clock_that_was_ahead_does_not_freeze_the_trend(world, claude):
    session = claude.session()
    world.scan()
    scan_after(world, 400 * DAY)

    grow(world, session, 1)
    scan_after(world, -399 * DAY)

    assert history(world)["scans"][-1]["at"] == world.now
    assert round(harness(world)["change_bytes"], -5) == 1_000_000


def test_a_project_name_stays_text(world, claude):
    session = claude.session(project="src/[red]\x1b[2J")
    world.scan()
    grow(world, session, 1)
    scan_after(world, DAY)

    assert "~/src/[red]\\x1b[2J" in world.run("history").out


def test_it_is_plain_ascii_where_the_terminal_is(world, claude):
    claude.session()
    world.scan()
    world.variables["PYTHONIOENCODING"] = "ascii"

    out, _err = world.start("history").communicate()

    assert "Claude Code  _" in out


def test_old_scans_thin_out_to_the_first_and_one_a_day(world, claude):
    claude.session()
    world.now += DAY - world.now % DAY
    start = world.now
    for _scan in range(8):
        scan_after(world, 5 * HOUR)
    with world.context.state.history() as database:
        for label in ("a", "a"):
            add_scan(database, ScanEntry(world.now, "command", False, label, None), [])

    scan_after(world, 29 * DAY - 40 * HOUR)
    assert len(history(world, "--since", "52w")["scans"]) == 9
    scan_after(world, 3 * DAY)

    hours = [(each["at"] - start) / HOUR for each in history(world, "--since", "52w")["scans"]]
    assert hours == [5, 20, 40, 29 * 24, 32 * 24]
    with world.context.state.history() as database:
        assert latest_labelled(database, "a")


def test_the_services_replaced_plans_are_forgotten_in_the_end(world, claude):
    def new_plan():
        claude.session()
        return record(world.context, scan(world.context, Request(origin=Origin.SERVICE)))

    first, *_rest = [new_plan() for _ in range(5)]
    assert "was replaced" in world.run("show", first.id).err

    scan_after(world, 45 * DAY)

    assert "is unknown" in world.run("show", first.id).err


def test_the_room_of_closed_plans_goes_back_to_the_disk(world):
    with world.context.state.history() as database:
        database.execute("INSERT INTO plans VALUES ('p', 0, 0, 'command', 'open', 0, 0, NULL, zeroblob(20000000))")
        plans.close_plan(database, "p", plans.PlanState.EXPIRED)
        assert (world.state / "history.db").stat().st_size > 20_000_000

        shrink(database)

    assert (world.state / "history.db").stat().st_size < 9_000_000
