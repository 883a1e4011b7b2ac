"""What Kilo adds to OpenCode's source, and that the two stay apart."""

import json

import pytest

from support.archives import archive_all, contents
from support.kilo import Kilo
from support.opencode import OpenCode
from support.shrinks import add_events, events_of, log_events


@pytest.fixture
def kilo(world):
    return Kilo(world)


def test_main_sessions_stay_by_default_and_go_with_their_boards_when_asked(world, kilo):
    main = kilo.session()
    traces = kilo.traces_of(main)
    child = kilo.session(parent=main)

    assert "keep.main_sessions" in world.scan().session(main.id)["reason"]
    assert world.reclaim().session(child.id)["outcome"] == "deleted"
    assert set(traces) <= set(kilo.traces_of(main))
    assert [path for path in child.paths if path.exists()] == []

    assert world.reclaim("--main-sessions").session(main.id)["harness"] == "kilo"
    assert kilo.traces_of(main) + kilo.traces_of(child) == []


def test_the_subagents_command_takes_only_opencodes(world, kilo):
    opencode = OpenCode(world)
    theirs, _ours = (store.session(parent=store.session()) for store in (opencode, kilo))
    world.directory = world.home / "src/shop"

    assert [item["session"] for item in world.run("subagents", "--list", "--json").json["items"]] == [theirs.id]


@pytest.mark.parametrize(
    ("command", "directory", "stays"),
    [
        (["kilo"], "src/shop", True),
        ([".kilo", "remote"], "", True),
        (["kilo"], "", False),
        (["opencode", "serve"], "src/shop", False),
    ],
)
def test_a_session_stays_where_kilo_may_be_using_it(world, kilo, command, directory, stays):
    child = kilo.session(parent=kilo.session())
    scan = world.scan()
    world.spawn(*command, directory=world.home / directory)

    assert world.apply(scan).session(child.id)["outcome"] == ("skipped" if stays else "deleted")


def test_kilos_own_pins_count(world, kilo):
    pinned, control = kilo.session(), kilo.session()
    world.write(".local/state/kilo/session.json", json.dumps({"pinned": [pinned.id]}))
    world.write(".local/state/opencode/session.json", json.dumps({"pinned": [control.id]}))

    world.reclaim("--main-sessions")

    assert [bool(kilo.traces_of(each)) for each in (pinned, control)] == [True, False]


def test_a_shared_session_stays_and_one_that_was_only_uploaded_goes(world, kilo):
    shared, damaged, uploaded = (kilo.session() for _ in range(3))
    kilo.upload(shared, url="https://example.com/s/a")
    kilo.upload(uploaded)
    world.write(kilo.storage / f"session_share/{damaged.id}.json", "{")
    scan = world.scan("--main-sessions")

    world.apply(scan)

    assert "only Kilo can withdraw" in scan.session(shared.id)["reason"]
    assert [bool(kilo.traces_of(each)) for each in (shared, damaged, uploaded)] == [True, True, False]


@pytest.mark.parametrize("name", ["kilo-dev.db", "opencode-dev.db", "named.sqlite"])
def test_every_database_that_kilo_may_use_is_read(world, name):
    session = Kilo(world, name).session()
    world.variables |= {"KILO_DB": name} if name == "named.sqlite" else {}

    assert world.scan("--main-sessions").session(session.id)["classification"] == "candidate"


def test_an_archive_is_searched_and_comes_back_with_its_board(world, kilo):
    main = kilo.session("Count the herons")
    kilo.session(parent=main, naming=[kilo.output()])
    files, rows = contents(world), sorted(kilo.database.dump())
    assert f"kilo --session {main.id}" in world.run("show", world.scan().session(main.id)["id"]).out

    receipt = archive_all(world, "--main-sessions")
    assert kilo.traces_of(main) == []
    assert len(world.run("list", "--kind", "archive", "--grep", "herons", "--json").json["items"]) == 1

    assert world.run("restore", "--plan", receipt.plan_id).code == 0
    assert (contents(world), sorted(kilo.database.dump())) == (files, rows)


def test_a_kept_session_can_lose_its_event_copies(world, kilo):
    main = kilo.session()
    log_events(kilo)
    add_events(kilo, main, 3, 1000)

    assert world.reclaim().item(kind="shrink")["harness"] == "kilo"
    assert (events_of(kilo, main), world.scan().session(main.id)["title"]) == ([], "Fix the total")


@pytest.mark.parametrize("folder", ["wakeup", "cron"])
def test_a_pending_wakeup_or_cron_task_keeps_its_session(world, kilo, folder):
    main = kilo.session()
    waiting, done = kilo.session(parent=main), kilo.session(parent=main)
    scan = world.scan()
    task = world.write(kilo.storage / f"{folder}/{waiting.id}/task_1.json", "{}")
    (task.parents[1] / done.id).mkdir()

    receipt = world.apply(scan)

    assert [receipt.session(each.id)["classification"] for each in (waiting, done)] == ["skipped_protected", "deleted"]
