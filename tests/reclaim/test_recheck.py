"""What keeps an item when something changes after the apply has looked at the stores."""

import pytest

from reclaimd.reclaim import apply
from support.manifests import rewrite_manifest


def after_discovery(monkeypatch, action):
    remove_items = apply._remove_items
    monkeypatch.setattr(apply, "_remove_items", lambda *given: (action(), remove_items(*given))[1])


@pytest.mark.parametrize("how", ["resumed", "opened", "pinned"])
def test_a_session_keeps_its_parts(world, claude, monkeypatch, how):
    session, control = claude.session(scratchpad=True), claude.session(scratchpad=True)
    (_agent, subagent), scan = claude.subagent(session), world.scan()
    actions = {"resumed": claude.resume, "opened": claude.open, "pinned": lambda each: world.run("keep", each.id)}
    after_discovery(monkeypatch, lambda: actions[how](session))
    monkeypatch.setattr("reclaimd.reclaim.recheck._SNAPSHOT_ALLOWANCE_SECONDS", float("inf"))

    world.apply(scan)

    assert all(path.exists() for path in (session.transcript, session.scratchpad, subagent))
    assert not any(path.exists() for path in (control.transcript, control.scratchpad))


def test_a_session_stays_if_its_subagent_could_not_be_deleted(world, claude, monkeypatch):
    session, control = claude.session(), claude.session()
    (_agent, subagent), scan = claude.subagent(session), world.scan()
    after_discovery(monkeypatch, lambda: subagent.write_text("more"))

    assert "needed by the kept subagent" in world.apply(scan).session(session.id)["reason"]
    assert (session.transcript.exists(), control.transcript.exists()) == (True, False)


@pytest.mark.parametrize("change", ["a heavier loss", "a target of another item"])
def test_an_item_that_is_not_what_the_plan_said_stays(world, claude, change):
    session, control = claude.session(), claude.session()
    scan, shared = world.scan(), world.write(claude.root / "shared.txt")

    def mislabel(stored):
        place = stored["columns"].index
        (row,) = (each for each in stored["items"] if each[place("session")] == session.id)
        if change == "a heavier loss":
            row[place("kind")] = "log"
        else:
            root, _path, shape, *rest = row[place("targets")][-1]
            row[place("targets")].insert(0, [root, str(shared), shape, *rest])

    rewrite_manifest(world, mislabel)

    reason = world.apply(scan).item(session=session.id)["reason"]

    assert ("the plan did not say" if change == "a heavier loss" else "no longer its own alone") in reason
    assert (session.transcript.exists(), control.transcript.exists()) == (True, False)


def test_a_strict_plan_stops_at_a_missing_path(world, claude, monkeypatch):
    sessions = [claude.session(), claude.session()]
    scan = world.scan()
    rewrite_manifest(world, lambda stored: stored.update(strict=True))
    after_discovery(monkeypatch, lambda: [each.transcript.unlink() for each in sessions])

    receipt = world.apply(scan)

    assert sorted(item["outcome"] for item in receipt["items"]) == ["not_attempted", "skipped"]
    assert all(each.folder.exists() for each in sessions)
