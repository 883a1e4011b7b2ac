"""What keeps an item when something changes after the apply has looked at the stores."""

import shutil
from types import SimpleNamespace

import pytest

from reclaimd.kinds import Kind
from reclaimd.model import Item, Lock, Target
from reclaimd.reclaim import apply, recheck, removal, walks
from reclaimd.reclaim.targets import files
from reclaimd.shapes import Shape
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

    assert ("the plan did not say" if change == "a heavier loss" else "no longer belongs to this item alone") in reason
    assert (session.transcript.exists(), control.transcript.exists()) == (True, False)


def test_a_strict_plan_stops_at_a_missing_path(world, claude, monkeypatch):
    sessions = [claude.session(), claude.session()]
    scan = world.scan()
    rewrite_manifest(world, lambda stored: stored.update(strict=True))
    after_discovery(monkeypatch, lambda: [each.transcript.unlink() for each in sessions])

    receipt = world.apply(scan)

    assert sorted(item["outcome"] for item in receipt["items"]) == ["not_attempted", "skipped"]
    assert all(each.folder.exists() for each in sessions)


def before_first_removal(monkeypatch, action):
    remove, pending = files.remove, [action]
    monkeypatch.setattr(files, "remove", lambda *given: (pending and pending.pop()(), remove(*given))[1])


@pytest.mark.parametrize("strict", [False, True])
def test_a_path_that_vanishes_after_the_last_check_stops_only_a_strict_plan(world, claude, monkeypatch, strict):
    session = claude.session()
    scan = world.scan()
    rewrite_manifest(world, lambda stored: stored.update(strict=strict))
    before_first_removal(monkeypatch, lambda: shutil.rmtree(session.folder))

    world.apply(scan)

    assert session.transcript.exists() == strict


@pytest.mark.parametrize("edited", [False, True])
def test_the_record_stays_if_a_tree_was_only_partly_deleted(world, claude, monkeypatch, edited):
    session = claude.session()
    world.write(session.folder / "first.txt")
    scan = world.scan()
    before_first_removal(monkeypatch, lambda: edited and (session.folder / "tool-results/b1.txt").write_text("mine"))

    item = world.apply(scan).item()

    assert (item["outcome"], session.transcript.exists()) == ("partial" if edited else "deleted", edited)


@pytest.mark.parametrize(("strict", "expected"), [(False, []), (True, ["record", "rows", "copies"])])
def test_a_strict_plan_watches_the_last_file_and_the_rows_after_it(strict, expected):
    shapes = {"side": Shape.FILE, "record": Shape.FILE, "rows": Shape.ROWS, "copies": Shape.ROW_COPIES}
    targets = [Target("/", path, shape) for path, shape in shapes.items()]

    assert [each.path for each in removal._records(targets, strict=strict)] == expected
    assert [each.path for each in removal._records(targets[:3], strict=strict)] == expected[:2]
    assert removal._records(targets[:2], strict=strict) == [targets[1]]


def test_discovery_skips_only_the_trees_whose_measurements_it_can_trust():
    def item(kind, *paths, changed_ns=1):
        trees = tuple(Target("/", path, Shape.TREE, changed_ns=changed_ns) for path in paths)
        return Item(id=paths[0], harness="claude", kind=kind, title="", targets=trees, last_activity=0)

    approved = [
        item(Kind.TRANSCRIPT, "/side", "/other-side", "/record"),
        item(Kind.SCRATCHPAD, "/outer"),
        item(Kind.SCRATCHPAD, "/outer/inner"),
        item(Kind.SCRATCHPAD, "/of-an-earlier-release", changed_ns=0),
        item(Kind.BUILD_OUTPUT, "/node_modules"),
    ]

    assert list(walks.trees_to_skip(approved)) == ["/side", "/other-side", "/outer/inner"]


def test_a_snapshot_is_due_before_every_item_until_the_allowance_is_spent(monkeypatch):
    clock = SimpleNamespace(now=100.0)
    monkeypatch.setattr(recheck, "time", SimpleNamespace(monotonic=lambda: clock.now))
    pace, due = recheck._Pace(share=0.01), []
    for reading, working in [(0.25, 0), (0.25, 0.9), (0, 1.1)]:
        with pace.reading(anew=True):
            clock.now += reading
        clock.now += working
        due.append(pace.is_due())

    assert due == [True, False, True]


def test_an_item_with_a_lock_stays_if_its_owners_tree_has_changed(world, claude, monkeypatch):
    edited, control = claude.session(scratchpad=True), claude.session(scratchpad=True)
    scan, discover = world.scan(), recheck.discover_again
    world.set_age(edited.folder / "tool-results/b1.txt", days=0)

    def with_locks(*given, **options):
        found, lock = discover(*given, **options), Lock(str(world.tmp), f"{world.tmp}/lock")
        found.items[:] = [item._replace(locks=(lock,)) for item in found.items]
        return found

    monkeypatch.setattr(recheck, "discover_again", with_locks)
    world.apply(scan)

    assert (edited.scratchpad.exists(), control.scratchpad.exists()) == (True, False)
