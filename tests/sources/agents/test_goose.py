import json
from datetime import UTC, datetime

import pytest

from support.goose import Goose


@pytest.fixture
def goose(world):
    return Goose(world)


def test_a_session_of_the_gateway_stays_with_its_subagent(world, goose):
    paired, control = goose.session(session_type="gateway"), goose.session()
    subagent = goose.session(parent=paired)

    world.reclaim()

    assert [bool(goose.database.rows_naming(key)) for key in (paired, subagent, control)] == [True, True, False]


def test_sessions_of_every_type_go_with_all_their_rows_and_a_named_one_stays(world, goose):
    main = goose.session("")
    gone = [main, goose.session(parent=main), goose.session(session_type="hidden")]
    gone.append(goose.session(session_type="sub_agent"))
    named = goose.session(user_set_name=True)
    kept = goose.database.rows_naming(named)

    receipt = world.reclaim()

    assert [receipt.session(key)["kind"] for key in gone] == ["transcript", "subagent", "transcript", "subagent"]
    assert receipt.session(main)["title"] == "What is left?"
    assert [row for key in gone for row in goose.database.rows_naming(key)] == []
    assert goose.database.rows_naming(named) == kept


@pytest.mark.parametrize("style", ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.253169455+00:00", 1, 1000])
def test_activity_is_read_in_every_form_of_time(world, goose, style):
    key, yesterday = goose.session(), world.now - 86400
    if isinstance(style, str):
        goose.database.sql("UPDATE sessions SET updated_at = ?", datetime.fromtimestamp(yesterday, UTC).strftime(style))
    else:
        goose.database.sql("UPDATE messages SET created_timestamp = ?", int(yesterday * style))
    assert world.scan().session(key)["age_seconds"] == pytest.approx(86400, abs=2)


def test_a_session_that_took_a_planned_id_stays(world, goose):
    key, control = goose.session(created_at="2020-01-01 10:00:00"), goose.session()
    scan = world.scan()
    goose.database.sql("UPDATE sessions SET created_at = '2020-01-01 11:00:00' WHERE id = ?", key)

    receipt = world.apply(scan)

    assert [receipt.session(each)["outcome"] for each in (key, control)] == ["skipped", "deleted"]
    assert goose.database.rows_naming(key)


def test_a_subagent_does_not_belong_to_a_later_session_with_its_parents_id(world, goose):
    parent = goose.session(created_at="2020-01-01 10:00:00", user_set_name=True)
    own = goose.session(parent=parent, created_at="2020-01-01 10:00:00")
    earlier = goose.session(parent=parent, created_at="2020-01-01 09:00:00")

    scan = world.scan()

    assert [scan.session(each)["classification"] for each in (own, earlier)] == ["skipped_protected", "candidate"]


@pytest.mark.parametrize("how", ["named", "pinned"])
def test_a_subagent_with_no_recorded_parent_belongs_to_the_session_that_started_it(world, goose, how):
    early = {"created_at": "2020-01-01 10:00:00"}
    kept, other = goose.session(user_set_name=how == "named", **early), goose.session(**early)
    own, control = (goose.session(session_type="sub_agent", **early) for _ in range(2))
    fork, before = goose.session(), world.scan().session(own)["id"]
    for session, subagent in ((kept, own), (other, control), (fork, own)):
        result = [{"type": "toolResponse", "toolResult": {"value": {"_meta": {"subagent_session_id": subagent}}}}]
        goose.database.insert(("messages", {"session_id": session, "role": "user", "content_json": json.dumps(result)}))
    if how == "pinned":
        assert world.run("keep", kept).code == 0

    world.reclaim()

    assert set(goose.database.sql("SELECT id FROM sessions")) == {(kept,), (own,)}
    assert world.scan().session(own)["id"] == before


def test_a_legacy_file_goes_with_its_rows_or_is_called_the_only_copy(world, goose):
    imported, alone = goose.legacy(goose.session(id="20190101_1")), goose.legacy("20190101_2")
    broken = world.write(goose.root / "sessions/20190101_3.jsonl", "{")

    receipt = world.reclaim()

    assert receipt.session("20190101_1")["removed"] == [str(imported)]
    assert "only copy" in receipt.session("20190101_2")["note"]
    assert [each.exists() for each in (imported, alone, broken)] == [False, False, True]


def test_every_session_runs_while_the_database_is_held(world, goose):
    key = goose.session()
    scan, holder = world.scan(), goose.database.hold()

    assert world.apply(scan).session(key)["classification"] == "skipped_running_session"
    world.end(holder)
    assert world.reclaim().session(key)["outcome"] == "deleted"


def test_messages_whose_session_is_gone_are_an_orphan(world, goose):
    key = goose.session()
    goose.database.sql("DELETE FROM sessions")

    assert "orphan" in world.reclaim().item(session=key)["flags"]
    assert goose.database.rows_naming(key) == []


def test_the_path_root_moves_sessions_and_logs(world, goose):
    unmoved, moved = goose.session(), Goose(world, world.home / "r/data").session(id="20200202_1")
    logs = [world.write(f"r/state/logs/{name}") for name in ("cli/2020-01-01/a.log", "llm_request.0.jsonl")]
    history = world.write("r/state/history.txt")
    world.variables["GOOSE_PATH_ROOT"] = str(world.home / "r")

    assert world.reclaim().session(moved)["outcome"] == "deleted"

    assert [path.exists() for path in (*logs, history)] == [False, False, True]
    assert goose.database.rows_naming(unmoved)


def test_a_store_without_a_database_says_so(world):
    world.write(".local/share/goose/conversations/1.bin")
    assert any("layout may have changed" in note["text"] for note in world.scan()["notes"])


def test_a_session_that_an_old_thread_names_is_not_offered(world, goose):
    threaded, control = goose.session(), goose.session()
    goose.database.script("CREATE TABLE thread_messages (thread_id TEXT, session_id TEXT, content_json TEXT)")
    goose.database.insert(*(("thread_messages", {"thread_id": "t", "session_id": key}) for key in (threaded, None)))

    scan = world.scan()
    receipt = world.apply(scan)

    assert scan.session(threaded)["classification"] == "skipped_protected"
    assert (receipt["result"], receipt.session(control)["outcome"]) == ("complete", "deleted")


def test_logs_are_deleted_when_data_and_state_share_a_directory(world, goose):
    log = world.write(goose.root / "logs/cli/2020-01-01/a.log")
    (state := world.home / ".local/state").mkdir(exist_ok=True)
    (state / "goose").symlink_to(goose.root)

    world.reclaim()

    assert not log.exists()


def test_a_legacy_file_that_the_user_named_stays(world, goose):
    named = [goose.legacy(goose.session(id="react-migration")), goose.legacy("20190101 tax notes")]
    controls = [goose.legacy(goose.session(id="20190101_100000")), goose.legacy("20190202_100000")]

    world.reclaim()

    assert [each.exists() for each in (*named, *controls)] == [True, True, False, False]
    assert goose.database.rows_naming("react-migration")
