"""`approve --item` and `--except`."""

from pathlib import Path

import pytest

from support.goose import Goose
from support.shrinks import used_by_codex

FIRST, SECOND = (f"abcd{digit}000-0000-4000-8000-000000000000" for digit in "12")


def approve(world, scan, *options):
    return world.run("approve", scan.plan_id, "--yes", "--json", *options)


def test_item_takes_ids_sessions_and_prefixes_and_nothing_else(world, claude):
    by_id, by_session, by_prefix, other = (claude.session() for _ in range(4))
    _agent, subagent = claude.subagent(by_id)
    scan = world.scan()
    names = (scan.session(by_id.id)["id"], by_session.id, scan.session(by_prefix.id)["id"][:8].upper())

    assert approve(world, scan, *(f"--item={name}" for name in names)).code == 0
    assert not any(path.exists() for path in (by_id.transcript, subagent, by_session.transcript, by_prefix.transcript))
    assert other.transcript.exists()


def test_except_keeps_a_session_with_all_that_belongs_to_it(world, claude):
    kept, by_subagent, other = claude.session(scratchpad=True), claude.session(), claude.session(scratchpad=True)
    agent, subagent = claude.subagent(by_subagent)

    run = approve(world, world.scan(), "--except", kept.id, "--except", agent, "--brief")

    assert (run.code, run.json["not_done"]) == (0, [])
    assert all(path.exists() for path in (kept.transcript, kept.scratchpad, by_subagent.transcript, subagent))
    assert not other.transcript.exists()
    assert not other.scratchpad.exists()


@pytest.mark.parametrize("days", [10, 90], ids=["only shrinks", "could be deleted"])
@pytest.mark.parametrize("named_by", ["session", "item", "shrink"])
def test_an_excepted_session_is_not_shrunk_and_the_others_are(world, codex, days, named_by):
    kept, other = codex.thread(), codex.thread()
    subagent = codex.thread(parent=kept)
    for thread, age in ((kept, days), (subagent, days), (other, 10)):
        world.set_age(thread.rollout, days=age)
    used_by_codex(codex)
    scan, before = world.scan(), [each.rollout.read_bytes() for each in (kept, subagent)]
    assert len(scan.where(kind="shrink", classification="candidate")) == 3
    items = {"item": scan.session(kept.id), "shrink": scan.item(kind="shrink", session=kept.id)}

    run = approve(world, scan, "--except", items[named_by]["id"] if named_by in items else kept.id, "--brief")

    assert (run.code, run.json["not_done"]) == (0, [])
    assert [each.rollout.read_bytes() for each in (kept, subagent)] == before
    assert [path.name for path in codex.root.rglob("*.zst")] == [f"{other.rollout.name}.zst"]


def test_item_on_a_session_that_can_only_shrink_approves_nothing(world, codex):
    thread = codex.thread()
    world.set_age(thread.rollout, days=10)
    used_by_codex(codex)

    assert "is a session to shrink" in approve(world, world.scan(), "--item", thread.id).err
    assert thread.rollout.exists()


def test_a_mistyped_id_in_excepted_refuses_the_plan_file(world, codex):
    thread = codex.thread()
    used_by_codex(codex)
    scan = world.scan()
    file = Path(scan["plan"]["file"])
    text = file.read_text()
    file.write_text(f'excepted = ["nope"]\n{text}')

    assert "not an item" in approve(world, scan).err
    file.write_text(text)
    assert (approve(world, scan).code, thread.rollout.exists()) == (0, False)


@pytest.mark.parametrize("option", ["--item", "--except"])
@pytest.mark.parametrize(("name", "cause"), [("nope", "not the id"), ("", "not the id"), ("abcd", "ambiguous")])
def test_one_bad_id_approves_nothing(world, claude, option, name, cause):
    first, _second = claude.session(key=FIRST), claude.session(key=SECOND)
    scan, before = world.scan(), world.snapshot()

    run = approve(world, scan, "--item", FIRST, option, name)

    assert run.code == 1
    assert cause in run.json["error"]["message"]
    assert world.snapshot() == before
    assert approve(world, scan, "--item", "abcd1").code == 0
    assert not first.transcript.exists()


def test_a_counted_session_id_is_never_a_prefix(world):
    goose = Goose(world)
    keys = [goose.session() for _ in range(10)]
    assert keys[9].startswith(keys[0])
    world.run("keep", keys[0])
    scan = world.scan()

    assert approve(world, scan, "--item", keys[0]).code == 1
    assert approve(world, scan, "--item", keys[9]).json.session(keys[9])["outcome"] == "deleted"


def test_a_subagent_does_not_stand_for_its_session(world, claude):
    session = claude.session()
    agent, subagent = claude.subagent(session)
    scan = world.scan()

    assert scan.session(session.id)["id"] in approve(world, scan, "--item", agent).err
    assert subagent.exists()
    assert approve(world, scan, "--item", agent, "--item", session.id).code == 0
    assert not subagent.exists()


def test_item_brings_back_neither_a_removed_line_nor_one_outside_the_filter(world, claude):
    removed, other, _log = claude.session(), claude.session(), claude.debug_log()
    scan = world.scan()
    Path(scan["plan"]["file"]).write_text(world.ballot(scan, without=[scan.session(removed.id)]))
    before = world.snapshot()

    assert approve(world, scan, "--item", removed.id, "--item", other.id).code == 1
    assert approve(world, scan, "--item", other.id, "--kind", "log").code == 1
    assert world.snapshot() == before
    assert approve(world, scan, "--item", other.id).code == 0


def test_a_picked_item_that_must_stay_is_reported(world, claude):
    pinned, other = claude.session(), claude.session()
    scan = world.scan()
    world.run("keep", pinned.id)

    assert "pinned" in approve(world, scan, "--item", pinned.id, "--brief").json["error"]["message"]
    run = approve(world, scan, "--item", pinned.id, "--item", other.id, "--brief")

    assert run.code == 1
    assert [(item["id"], "pinned" in item["reason"]) for item in run.json["not_done"]] == [
        (scan.session(pinned.id)["id"], True)
    ]
    assert (pinned.transcript.exists(), other.transcript.exists()) == (True, False)
