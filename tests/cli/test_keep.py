import json
import shutil

import pytest

from reclaimd.units import DAY, format_date
from support.archives import archives
from support.goose import Goose
from support.opencode import V1, OpenCode
from support.shrinks import used_by_codex


def test_a_pin_made_after_the_plan_wins_and_keeps_the_whole_session(world, claude):
    session, control = claude.session(scratchpad=True), claude.session()
    _agent, subagent = claude.subagent(session)
    scan = world.scan()

    assert world.run("keep", scan.session(session.id)["id"]).out.startswith("Pinned")
    receipt = world.apply(scan)

    assert "pinned" in receipt.session(session.id)["reason"]
    assert all(path.exists() for path in (session.transcript, subagent, session.scratchpad))
    assert not control.transcript.exists()


def test_pins_outlive_the_history_and_can_be_listed_and_removed(world, claude):
    session = claude.session()
    world.run("keep", session.id)
    world.run("keep", session.id)
    shutil.rmtree(world.state)

    (pin,) = world.run("keep", "--list", "--format", "json").json["items"]
    assert f"{pin['id']}  claude transcript: Fix the login redirect" in world.run("keep", "--list").out
    assert json.loads((world.home / ".local/share/reclaimd/pins.json").read_text())["format"] == 1
    assert world.scan()["plan"] is None

    assert world.run("keep", "--remove", session.id).code == 0
    assert world.scan().session(session.id)["classification"] == "candidate"
    assert "is not pinned" in world.run("keep", "--remove", pin["id"]).err


@pytest.mark.parametrize("typed", ["src/shop", "~/src/shop/", "./src/../src/shop", "alias"])
def test_a_path_keeps_its_project_however_it_is_typed(world, claude, typed):
    session, neighbour = claude.session(), claude.session(project="src/shop2")
    (world.home / "alias").symlink_to(session.project)

    assert "covers 1 item" in world.run("keep", typed).out
    world.reclaim()

    assert (session.transcript.exists(), neighbour.transcript.exists()) == (True, False)
    assert world.run("keep", "--remove", session.project).code == 0
    assert world.scan()["plan"]


def test_a_project_that_is_gone_can_be_pinned_but_a_typing_mistake_cannot(world, claude):
    claude.session().project.rmdir()

    mistake = world.run("keep", "src/shpo")
    assert (mistake.code, "Nothing was pinned" in mistake.err) == (1, True)
    assert world.run("keep", "").code == 1
    assert world.run("keep", "src/shop").code == 0
    assert world.scan()["plan"] is None


def test_a_group_of_loose_files_is_pinned_under_any_of_its_ids(world, claude):
    logs, control = [claude.debug_log(), claude.debug_log()], claude.session()
    scan = world.scan()

    world.run("keep", scan.item(kind="log")["id"])
    world.apply(scan)

    assert [path.exists() for path in (*logs, control.transcript)] == [True, True, False]
    assert world.run("keep", "--remove", world.scan().item(kind="log")["id"]).code == 0
    assert world.scan().item(kind="log")["classification"] == "candidate"


def test_pinning_says_when_the_harness_will_take_it_anyway(world, claude, codex):
    session, overdue, thread = claude.session(), claude.session(), codex.thread()
    world.set_age(session.transcript, days=10)

    out = world.run("keep", session.id).out

    assert f"Claude Code itself will delete 1 conversation on {format_date(world.now + 20 * DAY)}" in out
    assert "cleanupPeriodDays" in out
    assert "in the coming week" in world.run("keep", overdue.id).out
    assert "itself" not in world.run("keep", thread.id).out

    world.write(claude.root / "settings.json", '{"cleanupPeriodDays": 36500}')
    assert "itself" not in world.run("keep", session.id).out


def test_the_list_shows_the_keep_settings(world):
    world.configure('[keep]\nprojects = ["~/src/shop"]\nlast_per_project = 2\n')
    out = world.run("keep").out
    assert "the project ~/src/shop" in out
    assert "latest 2 sessions" in out


@pytest.mark.parametrize(
    "content", ["{", '{"format": 2, "items": [], "paths": []}', '{"format": 1, "items": "ab", "paths": []}']
)
def test_pins_that_cannot_be_read_are_left_alone_and_stop_deletion(world, claude, content):
    session = claude.session()
    plan = world.scan().plan_id
    file = world.write(".local/share/reclaimd/pins.json", content)

    for run in (world.run("keep", session.id), world.run("approve", plan, "--yes")):
        assert (run.code, "cannot read your pins" in run.err) == (1, True)
    assert (file.read_text(), session.transcript.exists()) == (content, True)


@pytest.mark.parametrize("arguments", [["--remove"], ["--list", "x"]])
def test_bad_usage(world, arguments):
    assert world.run("keep", *arguments).code == 2


@pytest.mark.parametrize("kept", ["store", "database", "another folder"])
@pytest.mark.parametrize("by", ["pin", "keep.projects"])
@pytest.mark.parametrize("make_store", [Goose, lambda world: OpenCode(world, V1)])
def test_keeping_a_path_keeps_the_sessions_in_the_databases_below_it(world, make_store, by, kept):
    (store := make_store(world)).session()
    path = {"store": store.root, "database": store.database.path}.get(kept, world.write("other/file", "").parent)
    world.configure(f"[keep]\nmain_sessions = []\nprojects = {[str(path)] if by == 'keep.projects' else []}")
    if by == "pin":
        world.run("keep", path)

    receipt = world.reclaim()

    assert bool(receipt and receipt.where(kind="transcript", outcome="deleted")) is (kept == "another folder")


@pytest.mark.parametrize("pinned", ["before a restored copy was lost", "by its item", "by its session"])
def test_pinning_an_archived_item_keeps_its_archive(world, codex, pinned):
    thread, _control = codex.thread(), codex.thread()
    item = world.scan().session(thread.id)["id"]  # This plan stays open, and still lists the item.
    world.run("approve", world.scan("--harness", "codex").plan_id, "--archive", "--yes")
    if pinned.startswith("before"):
        world.run("restore", item)
    assert world.run("keep", thread.id if pinned == "by its session" else item).code == 0
    thread.rollout.unlink(missing_ok=True)
    world.now += 400 * DAY

    world.reclaim("--kind", "archive")

    assert [item in each.name for each in archives(world)] == [True]


def test_pinning_a_shrink_keeps_its_session(world, codex):
    thread, control = codex.thread(), codex.thread()
    used_by_codex(codex)
    (shrink,) = world.scan("--kind", "shrink").where(kind="shrink", session=thread.id)

    world.run("keep", shrink["id"])
    world.reclaim()

    assert (thread.rollout.exists(), control.rollout.exists()) == (True, False)
    assert world.run("keep", "--remove", shrink["id"]).code == 0
    world.reclaim()
    assert not thread.rollout.exists()


def test_a_session_that_is_pinned_while_it_is_archived_stays_once_it_is_restored(world, codex):
    thread, control = codex.thread(), codex.thread()
    plan = world.scan().plan_id
    world.run("approve", plan, "--archive", "--yes")

    assert "codex transcript" in world.run("keep", thread.id).out
    world.run("restore", "--plan", plan)
    world.now += 100 * DAY
    world.reclaim()

    assert (thread.rollout.exists(), control.rollout.exists()) == (True, False)
    assert world.run("keep", "--remove", thread.id).code == 0


def test_a_pin_on_a_session_covers_the_archives_of_its_nested_subagents(world, codex):
    top, _control = codex.thread(), codex.thread()
    codex.thread(parent=codex.thread(parent=top))
    world.set_age(top.rollout, days=0)
    world.run("approve", world.scan().plan_id, "--archive", "--yes")
    world.run("keep", top.id)
    world.now += 400 * DAY
    assert len(archives(world)) == 3

    world.reclaim("--kind", "archive")

    assert len(archives(world)) == 2


def test_the_copy_of_a_session_that_may_be_in_a_kept_project_is_kept(world, claude):
    session = claude.session()
    records = map(json.loads, session.transcript.read_text().splitlines())
    world.write_lines(session.transcript, *({k: v for k, v in each.items() if k != "cwd"} for each in records))
    world.configure(f'[keep]\nprojects = ["{session.project}"]')
    world.run("run", "--once")
    shutil.rmtree(session.transcript.parent)
    world.now += 400 * DAY

    world.reclaim("--kind", "archive")
    assert len(archives(world)) == 1

    world.configure("")
    world.reclaim("--kind", "archive")
    assert not archives(world)
