"""An apply makes its own room: a plan that has enough in total does not fail for its order."""

import base64
import os

import pytest

from reclaimd.host import database_space
from reclaimd.reclaim import apply
from support.claude import Claude
from support.codex import Codex
from support.disk import leave_room
from support.goose import Goose
from support.opencode import OpenCode
from support.shrinks import used_by_codex
from support.system import mounted

MB = 10**6


@pytest.fixture(autouse=True)
def _small_home(world):
    world.variables["RECLAIMD_STATE_DIR"] = str(world.base / "state")
    with mounted(world.home, "-t", "tmpfs", "-o", "size=40m", "none"):
        yield


def session_of(world, content):
    session = Claude(world).session()
    world.write(session.folder / "tool-results/large.txt", content)
    return session


def pad(thread, text):
    with thread.rollout.open("a") as file:
        file.write(f'{{"type": "event_msg", "payload": {{"text": "{text}"}}}}\n')
    return thread


def approve(world, room_bytes, *options, scan=()):
    plan = world.scan(*scan).plan_id
    leave_room(world.home, room_bytes)
    return world.run("approve", plan, "--yes", "--format", "json", *options).json


def test_what_needs_no_room_goes_first_and_then_what_needs_least(world, monkeypatch):
    large, small = session_of(world, os.urandom(3 * MB) + bytes(MB)), session_of(world, bytes(2 * MB))
    world.write(".local/share/opencode/snapshot/shop/objects/pack/tmp_pack_a1", bytes(2 * MB))
    OpenCode(world)
    remove, order = apply.remove_item, []
    monkeypatch.setattr(apply, "remove_item", lambda *given: (order.append(given[0].item.session), remove(*given)))

    receipt = approve(world, 0, "--archive")

    assert receipt["result"] == "complete"
    assert order == [None, small.id, large.id]


@pytest.mark.parametrize("helped", [True, False])
def test_an_archive_that_did_not_fit_gets_another_turn_and_so_does_its_parent(world, helped):
    parent = Claude(world).session()
    _agent, subagent = Claude(world).subagent(parent)
    with subagent.open("a") as file:
        file.write(f'{{"type": "progress", "text": "{os.urandom(2 * MB).hex()}"}}\n')
    if helped:
        session_of(world, bytes(6 * MB))

    receipt = approve(world, MB, "--archive")

    assert (receipt["result"] == "complete", parent.transcript.exists()) == (helped, not helped)
    assert receipt["summary"]["errors"] == (not helped)


@pytest.mark.parametrize("helped", [True, False])
def test_a_rollout_is_compressed_in_the_room_that_a_database_gives(world, helped):
    thread = pad((codex := Codex(world)).thread(), base64.b64encode(os.urandom(2 * MB)).decode() + "x" * 2 * MB)
    used_by_codex(codex)
    OpenCode(world).database.leave_free(5 * MB if helped else 0)

    approve(world, 400_000, scan=("--kind", "shrink", "--kind", "database"))

    assert thread.rollout.exists() == (not helped)


def test_a_session_is_compressed_only_after_its_larger_subagent_is_archived(world):
    parent = (codex := Codex(world)).thread()
    child = pad(codex.thread(parent=parent), "x" * 2 * MB)
    used_by_codex(codex)
    world.configure('[keep]\nmain_sessions = ["codex"]')

    receipt = approve(world, 5 * MB, "--archive")

    assert (receipt["result"], parent.rollout.exists(), child.rollout.exists()) == ("complete", False, False)


def test_rows_are_archived_in_the_room_that_earlier_rows_gave(world):
    opencode = OpenCode(world)
    main = opencode.session(size=2 * MB)
    for _ in range(12):
        opencode.session(parent=main, naming=[os.urandom(300_000).hex()])

    assert approve(world, 1_600_000, "--archive", scan=("--kind", "subagent"))["result"] == "complete"


def test_without_holes_one_compaction_makes_room_for_the_rows_of_another_database(world, monkeypatch):
    opencode = OpenCode(world)
    child = opencode.session(parent=opencode.session(size=MB), size=100_000)
    goose = Goose(world)
    goose.session()
    goose.database.leave_free(8 * MB)
    monkeypatch.setattr(database_space, "HOLE_FILESYSTEMS", ())

    receipt = approve(world, MB)

    assert (receipt["result"], opencode.traces_of(child)) == ("complete", [])
    assert [each["not_compacted"] for each in receipt["databases"]] == [None, None]
