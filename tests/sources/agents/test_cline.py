import shutil
from datetime import UTC, datetime

import pytest

from reclaimd.sources import source_named
from support.archives import archive_all, contents
from support.cline import Cline, message, populate_extension
from support.databases import Database


@pytest.fixture
def cline(world):
    return Cline(world)


def test_a_session_goes_with_its_directory_its_rows_and_its_subagent(world, cline):
    gone, kept = cline.session("Fix the total\nand the tax"), cline.session(metadata={"title": "My keeper"})
    (agent, messages), (kept_agent, kept_messages) = cline.subagent(gone), cline.subagent(kept)
    world.write(cline.sessions / gone / f"{gone}.compaction.json", "{}")

    receipt = world.reclaim()

    main, child = receipt.session(gone), receipt.session(agent)
    assert (main["title"], main["project"]) == ("Fix the total", str(cline.project))
    assert (child["kind"], child["parent"], child["paths"]) == ("subagent", gone, [str(messages)])
    assert (cline.listed(), kept_messages.exists()) == ({kept, kept_agent}, True)
    assert [each.name for each in cline.sessions.iterdir()] == [kept]
    assert cline.database.rows_naming(gone) == []


def test_a_subagent_can_go_alone_and_a_kept_one_keeps_its_session(world, cline):
    first, second = cline.session(), cline.session()
    _gone, (pinned, _messages) = cline.subagent(first), cline.subagent(second)
    assert world.run("keep", world.scan().session(pinned)["id"]).code == 0

    world.reclaim("--kind", "subagent")
    assert cline.listed() == {first, second, pinned}
    world.reclaim()
    assert cline.listed() == {second, pinned}


def test_either_half_of_a_session_is_a_session(world, cline):
    only_files, only_row = cline.session("Files", row=False), cline.session("Row")
    shutil.rmtree(cline.sessions / only_row)

    receipt = world.reclaim()

    assert [receipt.session(key)["title"] for key in (only_files, only_row)] == ["Files", "Row"]
    assert cline.listed() == set()


@pytest.mark.parametrize(
    ("prompt", "metadata", "stays"),
    [
        ("Fix the total\nsoon", {}, False),
        ("Fix the total", {"title": "Fix"}, True),
        ("Fix the total", {"isFavorited": True}, True),
        ("Fix the total", {"pinned": True}, True),
        ("long " * 40, {"title": ("long " * 24).strip()}, False),
        ("\N{ROCKET}" * 70, {"title": "\N{ROCKET}" * 60}, False),
        ("long " * 40, {"title": "mine " * 24}, True),
    ],
)
def test_only_a_title_or_a_star_from_the_user_keeps_a_session(world, cline, prompt, metadata, stays):
    key = cline.session(prompt, metadata=metadata)
    assert world.scan().session(key)["classification"] == ("skipped_protected" if stays else "candidate")


def test_a_row_that_changed_after_the_plan_keeps_the_files_too(world, cline):
    key, _control = cline.session(), cline.session()
    scan = world.scan()
    yesterday = datetime.fromtimestamp(world.now - 86400, UTC).isoformat()
    cline.database.sql("UPDATE sessions SET updated_at = ? WHERE session_id = ?", yesterday, key)

    assert world.apply(scan).session(key)["classification"] == "skipped_recent"
    assert (cline.listed(), len(list((cline.sessions / key).iterdir()))) == ({key}, 2)


@pytest.mark.parametrize("user", ["the command line", "another program with the database"])
def test_every_session_stays_while_cline_runs(world, cline, user):
    key = cline.session()
    scan = world.scan()
    process = world.spawn("cline") if user == "the command line" else cline.database.hold()

    item = world.apply(scan).session(key)
    assert (item["classification"], "cline hub stop" in item["reason"]) == ("skipped_running_session", True)
    world.end(process)
    assert world.reclaim().session(key)["outcome"] == "deleted"


def test_the_sessions_of_an_editor_or_a_chat_stay_though_their_source_is_the_command_line(world, cline):
    editors, chats, _control = (
        cline.session(ending="_cli"),
        cline.session(metadata={"transport": "slack"}),
        cline.session(),
    )
    subagents = [cline.subagent(each)[0] for each in (editors, chats)]

    world.reclaim()

    assert cline.listed() == {editors, chats, *subagents}


def test_what_has_not_been_tried_with_the_program_stays(world, cline):
    tasks = populate_extension(world) / "tasks"
    editors, scheduled, _control = cline.session(source="vscode"), cline.session(), cline.session()
    cline.database.insert(("schedule_executions", {"execution_id": "e", "session_id": scheduled}))
    stranger = world.write(cline.sessions / "notes/todo.txt")

    assert world.reclaim()["result"] == "complete"

    assert cline.listed() == {editors, scheduled}
    assert (stranger.exists(), len(list(tasks.iterdir()))) == (True, 3)
    assert any("only reports the editor extension's" in note["text"] for note in world.scan()["notes"])


def test_a_run_that_cron_db_records_stays_even_if_it_is_recorded_after_the_plan(world, cline):
    cron = Database(world, cline.root / "db/cron.db", "CREATE TABLE cron_runs (session_id TEXT)")
    early, late, _control = cline.session(), cline.session(), cline.session()
    cron.insert(("cron_runs", {"session_id": early}))
    scan = world.scan()
    cron.insert(("cron_runs", {"session_id": late}))

    world.apply(scan)

    assert cline.listed() == {early, late}


def test_sessions_stay_if_cron_db_cannot_be_read(world, cline):
    key = cline.session()
    assert world.scan().session(key)["classification"] == "candidate"
    world.write(cline.root / "db/cron.db", "damaged" * 100)

    assert "cron.db" in world.scan().session(key)["reason"]
    assert world.scan().session(key)["classification"] != "candidate"


@pytest.mark.parametrize("cause", ["no database", "an index in its place", "a new shape"])
def test_a_session_stays_if_it_cannot_leave_clines_list(world, cline, cause):
    key = cline.session()
    assert world.scan().session(key)["classification"] == "candidate"
    if cause == "no database":
        shutil.rmtree(cline.root / "db")
    elif cause == "a new shape":
        cline.database.script("ALTER TABLE sessions RENAME messages_path TO path")
    else:
        world.write(cline.sessions / "sessions.index.json", "{}")

    assert world.scan().session(key)["classification"] == "skipped_ambiguous"


def test_a_row_whose_files_are_in_another_place_stays(world, cline):
    elsewhere, control = cline.session(messages_path=str(world.home / "disk/a/a.messages.json")), cline.session()
    for key in (elsewhere, control):
        shutil.rmtree(cline.sessions / key)

    world.reclaim()

    assert cline.listed() == {elsewhere}


@pytest.mark.parametrize(
    ("variable", "usual"),
    [
        ("CLINE_DIR", ".cline"),
        ("CLINE_DATA_DIR", ".cline/data"),
        ("CLINE_SESSION_DATA_DIR", ".cline/data/sessions"),
        ("CLINE_DB_DATA_DIR", ".cline/data/db"),
        (None, ".cline/data/sessions"),
    ],
)
def test_a_variable_or_a_link_moves_the_store_or_a_part(world, cline, variable, usual):
    agent, _messages = cline.subagent(key := cline.session())
    moved = (world.home / usual).rename(world.home / "moved")
    if variable:
        world.variables[variable] = str(moved)
        assert variable in source_named("cline").agent.variables
    else:
        (world.home / usual).symlink_to(moved)

    receipt = world.reclaim()

    assert [(len(receipt.session(each)["removed"]), receipt.session(each)["outcome"]) for each in (agent, key)] == [
        (1, "deleted"),
        (2, "deleted"),
    ]
    assert world.scan()["items"] == []


def test_configured_roots_are_told_apart_by_what_they_hold(world, cline):
    cline.session("Usual")
    Cline(world, world.home / "a/data").session("Whole store")
    Cline(world, world.home / "b").session("Sessions alone")
    world.write("c/tasks/1/ui_messages.json")
    world.configure('[harnesses.cline]\nroots = ["~/a", "~/b/sessions", "~/c"]')

    assert {item["title"]: item["classification"] for item in world.scan()["items"]} == {
        "Whole store": "candidate",
        "Sessions alone": "skipped_ambiguous",
        "1 task": "skipped_protected",
    }


def test_logs_go_unless_they_are_open(world, cline):
    logs = [world.write(cline.root / "logs" / name) for name in ("cline.log", "hooks.jsonl", "hub-daemon.log")]
    world.spawn("cline", hold=logs[2:])

    world.reclaim()

    assert [log.exists() for log in logs] == [False, False, True]


def test_an_archive_is_searched_and_comes_back_whole(world, cline):
    output = {"role": "user", "content": [{"type": "tool_result", "content": "walrus"}]}
    reminder = message("user", "walrus", metadata={"displayRole": "system"})
    key = cline.session("Count the herons", later=[output, reminder, message("assistant", "Seven egrets")])
    agent, _messages = cline.subagent(key, "Find the puffins")
    files, rows = contents(world), cline.database.rows_naming(agent)

    def found(*filters):
        words = ("herons", "egrets", "puffins", "walrus", "user_input")
        runs = (world.run("list", "--grep", word, "--json", *filters).json for word in words)
        return [len(run["items"]) for run in runs]

    assert found() == [1, 1, 1, 0, 0]
    assert f"cline --id {key}" in world.run("show", world.scan().session(key)["id"]).out

    receipt = archive_all(world)
    assert (cline.listed(), found("--kind", "archive")) == (set(), [1, 1, 1, 0, 0])

    assert world.run("restore", receipt.session(agent)["id"]).code == 0
    assert (cline.listed(), contents(world), cline.database.rows_naming(agent)) == ({key, agent}, files, rows)
    assert cline.database.sql("SELECT root_session_id, task FROM subagent_spawn_queue") == [(key, "Find the puffins")]
