"""Rows count only if their space can come back now."""

import pytest

from reclaimd.host import database_space
from support.claude import Claude
from support.codex import Codex
from support.disk import du, leave_room
from support.opencode import OpenCode
from support.shrinks import add_events, events_of, log_events
from support.system import mounted

MB = 10**6
both_ways = pytest.mark.parametrize("held", [True, False])


def store(world, *, held, days=40):
    """3 MB of events in a kept session, and a subagent of 2 MB."""
    opencode = OpenCode(world)
    log_events(opencode)
    opencode.main = opencode.session(days=days)
    opencode.child = opencode.session(parent=opencode.main, size=MB, days=days)
    add_events(opencode, opencode.main, 30, 100_000)
    opencode.holder = opencode.database.hold(name="opencode") if held else None
    return opencode


@both_ways
def test_a_scan_says_what_stands_in_the_way_and_what_it_would_gain(world, held):
    opencode = store(world, held=held)

    scan, text = world.scan(), " ".join(world.run("scan").out.split())

    (totals,) = scan["harnesses"]
    assert scan["summary"]["candidate_bytes"] == totals["candidate_bytes"]
    assert totals["candidate_bytes"] == (0 if held else pytest.approx(5 * MB, rel=0.01))
    assert scan["summary"]["bytes"] == totals["candidate_bytes"] + totals["kept_bytes"]
    assert scan["summary"]["bytes"] + totals["other_bytes"] == pytest.approx(du(opencode.root), rel=0.01)
    assert ("5.0 MB not yet inside OpenCode's database for now: " in text) == held
    advice = [(each["path"], round(each["bytes"] / MB)) for each in scan["advice"] if "has it open" in each["text"]]
    assert advice == [(str(opencode.database.path), 5)] * held


def test_a_list_has_whole_sizes_and_the_preview_looks_again(world):
    opencode = store(world, held=True)
    scan = world.scan()
    assert world.run("list", "--format", "json").json.session(opencode.child.id)["bytes"] > 2 * MB
    assert "none of this 5.0 MB will come back" in world.run("show").out
    world.end(opencode.holder)

    assert "Warning" not in world.run("show").out
    assert world.apply(scan)["summary"]["freed_bytes"] == pytest.approx(5 * MB, rel=0.05)


@both_ways
def test_free_chooses_what_comes_back(world, held):
    opencode = store(world, held=held)
    session = Claude(world).session()
    world.write(session.folder / "tool-results/large.txt", bytes(3 * MB))

    scan = world.scan("--free", "2MB")

    assert (scan["free"]["reached"], world.apply(scan)["summary"]["freed_bytes"] > 2 * MB) == (True, True)
    assert (session.transcript.exists(), bool(events_of(opencode, opencode.main))) == (not held, held)


@both_ways
def test_free_gives_up_no_young_rows_for_nothing(world, held):
    store(world, held=held, days=3)

    scan = world.scan("--free", "1GB")

    assert (scan["free"]["reached"], scan["plan"] is None) == (False, held)
    assert all(("has it open" in each["reason"]) == held for each in scan.where(kind="subagent"))


@both_ways
def test_a_budget_gives_up_none_either(world, held):
    store(world, held=held, days=3)
    world.configure('[budget]\nsize = "1kB"')

    assert (world.scan()["plan"] is None) == held


def test_files_count_though_the_database_that_indexes_them_is_open(world):
    codex = Codex(world)
    thread = codex.thread()
    with thread.rollout.open("a") as file:
        file.write(f'{{"type": "event_msg", "payload": {{"text": "{"x" * 2 * MB}"}}}}\n')
    codex.sql("thread_history_1", "INSERT INTO thread_items VALUES (?, zeroblob(?))", thread.id, MB)
    world.spawn("viewer", hold=[codex.root / "thread_history_1.sqlite"])

    scan = world.scan("--free", "1MB")

    assert (scan["free"]["reached"], scan["summary"]["candidate_bytes"]) == (True, pytest.approx(2 * MB, rel=0.02))


def test_free_pages_of_an_open_database_are_named_too(world):
    opencode = OpenCode(world)
    opencode.database.leave_free(3 * MB)
    opencode.database.hold(name="opencode")

    assert "3.0 MB not yet inside OpenCode's database" in " ".join(world.run("scan").out.split())


@pytest.mark.parametrize("holes", [True, False])
def test_without_room_rows_count_only_where_holes_can_be_made(world, monkeypatch, holes):
    monkeypatch.setattr(database_space, "HOLE_FILESYSTEMS", ["tmpfs"] * holes)
    (root := world.home / ".local/share/opencode").mkdir(parents=True)
    with mounted(root, "-t", "tmpfs", "-o", "size=20m", "none"):
        store(world, held=False).session(size=MB, days=1)
        leave_room(root, MB)

        scan = world.scan()

    assert (scan["summary"]["candidate_bytes"] > 4 * MB, "more there first" in str(scan["advice"])) == (
        holes,
        not holes,
    )
