"""The first release made one item of many sessions of Qwen Code or Cline. A pin on that item never lapses."""

import hashlib
import json

import pytest

from support.cline import Cline
from support.qwen import Qwen
from support.system import mode

PINS = ".local/share/reclaimd/pins.json"


@pytest.fixture
def qwen(world):
    return Qwen(world)


def pin_old(world, *key):
    """Pin an item as the first release did, and return its id."""
    old = hashlib.blake2b("\0".join(map(str, key)).encode(), digest_size=6).hexdigest()
    world.write(PINS, json.dumps({"format": 1, "items": [old], "paths": [], "titles": {old: "2 sessions"}}))
    return old


def exist(*sessions):
    return [each.transcript.exists() for each in sessions]


def test_a_session_is_stored_with_the_pin_once_it_is_seen(world, qwen):
    kept, _control = qwen.session(), qwen.session(project="src/blog")
    old, file = pin_old(world, "qwen", "session", kept.project), world.home / PINS

    new = world.scan().session(kept.id)["id"]

    assert (json.loads(file.read_text())["items"], json.loads(file.read_text())["successors"]) == ([old], {old: [new]})
    inode = file.stat().st_ino
    world.scan()
    assert file.stat().st_ino == inode


def test_a_migrated_session_stays_pinned_when_it_moves_to_another_project(world, qwen):
    before = qwen.session()
    pin_old(world, "qwen", "session", before.project)
    world.scan()
    before.transcript.unlink()
    moved, control = qwen.session(project="src/blog", key=before.id), qwen.session(project="src/blog")

    world.reclaim()

    assert exist(moved, control) == [True, False]


def test_sessions_that_the_migration_did_not_see_are_kept_too(world, qwen):
    pin_old(world, "qwen", "session", qwen.session().project)
    world.scan()
    world.variables["QWEN_RUNTIME_DIR"] = "~/other"
    other = Qwen(world, world.home / "other")
    later, elsewhere, control = qwen.session(), other.session(), other.session(project="src/blog")

    world.reclaim()

    assert exist(later, elsewhere, control) == [True, True, False]


@pytest.mark.parametrize("name", ["project", "folder"])
def test_the_pin_covers_the_whole_folder(world, qwen, name):
    first, namesake = qwen.session(project="src/shop"), qwen.session(project="src-shop")
    orphan, control = qwen.subagent(lost := qwen.session()), qwen.session(project="src/blog")
    lost.transcript.unlink()
    pin_old(world, "qwen", "session", first.project if name == "project" else first.folder.name)

    world.reclaim()

    assert exist(first, namesake, orphan, control) == [True, True, True, False]


def test_an_older_plan_honours_the_pin_without_another_scan(world, qwen):
    kept, control = qwen.session(), qwen.session(project="src/blog")
    scan = world.scan()
    pin_old(world, "qwen", "session", kept.project)

    world.apply(scan)

    assert exist(kept, control) == [True, False]


def test_the_pin_counts_while_the_pins_cannot_be_written(world, qwen):
    kept, control = qwen.session(), qwen.session(project="src/blog")
    pin_old(world, "qwen", "session", kept.project)
    before = (world.home / PINS).read_text()

    with mode((world.home / PINS).parent, 0o500):
        scan = world.scan()

    assert [scan.session(each.id)["classification"] for each in (kept, control)] == ["skipped_protected", "candidate"]
    assert (world.home / PINS).read_text() == before


def test_removing_the_pin_frees_all_that_it_covered(world):
    cline = Cline(world)
    cline.subagent(cline.session())
    old = pin_old(world, "cline", "command-line session", "")
    assert world.reclaim() is None
    assert [each["id"] for each in world.run("keep", "--json").json["items"]] == [old]

    assert world.run("keep", "--remove", old).code == 0

    world.reclaim()
    assert cline.listed() == set()


def test_the_pin_on_the_debug_logs_keeps_only_those(world, qwen):
    log, control = world.write(qwen.root / "debug/6f0d1c0e-5a3b-4c1d-9e2f-0a1b2c3d4e5f.txt"), qwen.output()
    pin_old(world, "qwen", "Debug logs", "")

    world.reclaim()

    assert (log.exists(), control.exists()) == (True, False)
