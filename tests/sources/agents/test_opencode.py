import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from reclaimd.sources.agents.opencode import files
from support.archives import archive_all
from support.opencode import FORMATS, JSON, V1, V2, OpenCode
from support.system import mode
from support.worktrees import Repos

EVERY_STORE = pytest.mark.parametrize("formats", [[JSON], [V1], [V2], [JSON, V1], [V1, V2], FORMATS], ids="+".join)


def verdict(world, session):
    item = world.scan().session(session.id)
    return f"{item['classification']}: {item['reason']}"


@EVERY_STORE
def test_a_subagent_goes_from_every_format_and_its_main_session_stays(world, formats):
    opencode = OpenCode(world, *formats)
    main, output = opencode.session(), opencode.output()
    child = opencode.session("Audit the tax", parent=main, naming=[output])
    kept = opencode.traces_of(main)

    scan = world.scan()
    item = scan.session(child.id)
    assert (item["title"], item["parent"], item["project"]) == ("Audit the tax", main.id, f"{world.home}/src/shop")
    assert set(item["paths"]) == set(map(str, [*child.paths, output]))
    assert "keep.main_sessions" in scan.session(main.id)["reason"]
    assert world.apply(scan)["result"] == "complete"

    assert opencode.traces_of(child) == []
    assert not output.exists()
    assert opencode.traces_of(main) == [each for each in kept if child.id not in str(each)]
    assert (opencode.root / "auth.json").exists()


@EVERY_STORE
def test_main_sessions_go_once_the_setting_allows(world, formats):
    opencode = OpenCode(world, *formats)
    main = opencode.session(project=None)
    child = opencode.session(parent=main, project=None)
    world.configure("[keep]\nmain_sessions = []")

    assert world.reclaim().session(main.id)["project"] == f"{world.home}/notes"

    assert opencode.traces_of(main) == opencode.traces_of(child) == []
    assert not opencode.database or opencode.database.sql("SELECT value FROM credential") == [("secret",)]


def test_age_runs_from_the_latest_activity_in_any_format_but_not_from_an_import(world):
    opencode = OpenCode(world, *FORMATS)
    main = opencode.session()
    imported, written, used = (opencode.session(parent=main) for _ in range(3))
    now, sql = int(world.now * 1000), opencode.database.sql
    sql("UPDATE part SET time_created = ?1, time_updated = ?1 WHERE session_id = ?2", now, imported.id)
    sql("UPDATE part SET time_updated = ? WHERE session_id = ?", now, written.id)
    sql("UPDATE session SET time_updated = ? WHERE id = ?", now, used.id)

    scan = world.scan()

    found = [scan.session(each.id)["classification"] for each in (imported, written, used)]
    assert found == ["candidate", "skipped_recent", "skipped_recent"]


@EVERY_STORE
def test_an_untitled_session_is_shown_by_its_first_prompt(world, formats):
    session = OpenCode(world, *formats).session("New session - 2020-01-01")
    assert world.scan().session(session.id)["title"] == "Please: New session - 2020-01-01"


@pytest.mark.parametrize(
    ("protect", "reason"),
    [
        (lambda store, each: store.edit(each.record, share={"url": "x"}), "it is shared"),
        (lambda store, each: store.world.write(store.storage / f"session_share/{each.id}.json"), "it is shared"),
        (lambda store, each: store.database.sql("UPDATE session SET share_url = 'x' WHERE id = ?", each.id), "shared"),
        (lambda store, each: store.database.insert(("session_share", {"session_id": each.id})), "it is shared"),
        (lambda store, each: store.database.insert(("schedule", {"session_id": each.id})), "a scheduled job"),
        (lambda store, each: store.pin(each), "pinned"),
        (lambda store, each: store.session(fork_of=each), "needed by"),
    ],
)
def test_what_protects_a_session_does_so_after_the_plan_too(world, protect, reason):
    opencode = OpenCode(world, *FORMATS)
    main = opencode.session()
    protected, control = opencode.session(parent=main), opencode.session(parent=main)
    scan = world.scan()
    protect(opencode, protected)

    item = world.apply(scan).session(protected.id)

    assert (item["classification"], item["removed"]) == ("skipped_protected", [])
    assert reason in item["reason"]
    assert opencode.traces_of(control) == []


@pytest.mark.parametrize("format", FORMATS)
def test_tool_output_goes_only_when_no_kept_session_names_it(world, format):
    opencode = OpenCode(world, format)
    with_main, among_subagents, unnamed = opencode.output(), opencode.output(shell=True), opencode.output()
    main = opencode.session(naming=[with_main])
    opencode.session(parent=main, naming=[with_main, among_subagents])
    opencode.session(parent=main, naming=[among_subagents])

    receipt = world.reclaim()

    assert [each.exists() for each in (with_main, among_subagents, unnamed)] == [True, False, False]
    assert "orphan" in receipt.item(paths=[str(unnamed)])["flags"]


def test_tool_output_that_a_fork_names_after_the_plan_stays(world):
    opencode = OpenCode(world)
    output = opencode.output()
    child = opencode.session(parent=opencode.session(), naming=[output])
    scan = world.scan()
    opencode.session("A fork", naming=[output])

    assert world.apply(scan).session(child.id)["outcome"] == "skipped"
    assert world.reclaim().session(child.id)["outcome"] == "deleted"
    assert output.exists()


def test_jobs_and_unshared_blobs_go_with_their_sessions(world):
    opencode = OpenCode(world, V2)
    main = opencode.session()
    child = opencode.session(parent=main)
    nested = opencode.session(parent=child)
    references = [(child, "own"), (child, "shared"), (main, "shared")]
    opencode.database.insert(
        *(("blob", {"hash": name}) for name in ("own", "shared")),
        *(("blob_ref", {"session_id": each.id, "hash": name}) for each, name in references),
        ("job", {"id": "1", "session_id": child.id, "child_session_id": nested.id, "status": "completed"}),
    )

    assert world.reclaim()["result"] == "complete"

    assert opencode.traces_of(child) == opencode.traces_of(nested) == []
    assert opencode.database.sql("SELECT hash FROM blob") == [("shared",)]


def test_what_a_deleted_session_left_is_an_orphan(world):
    opencode = OpenCode(world, JSON, V1)
    main, gone = opencode.session(), opencode.session()
    gone.record.unlink()
    opencode.database.sql("DELETE FROM session WHERE id = ?", gone.id)
    opencode.database.insert(("event_sequence", {"aggregate_id": main.project_id}))

    opencode.pin(main)
    assert world.reclaim() is None  # Its messages may be those of a main session.
    item = world.reclaim("--main-sessions").item(session=gone.id)

    assert (item["kind"], "orphan" in item["flags"]) == ("transcript", True)
    assert opencode.traces_of(gone) == []
    assert set(opencode.database.sql("SELECT aggregate_id FROM event_sequence")) == {(main.id,), (main.project_id,)}


def test_logs_and_abandoned_packs_go_and_snapshots_stay(world):
    opencode = OpenCode(world)
    repositories = [opencode.root / "snapshot/p", opencode.root / f"snapshot/p/{'a' * 40}"]
    leaks = [world.write(each / "objects/pack/tmp_pack_Ab12") for each in repositories]
    leaks.append(world.write(opencode.root / "log/2020-01-01T100000.log"))
    held = [
        world.write(repositories[0] / "objects/pack/tmp_pack_Cd34"),
        world.write(opencode.root / "log/opencode.log"),
    ]
    kept = [world.write(each / name) for each in repositories for name in ("HEAD", "objects/pack/pack-1.pack")]
    kept.append(world.write(opencode.root / "worktree/p/tree/objects/pack/tmp_pack_Ab12"))
    world.spawn("git", hold=held)

    world.reclaim()

    assert [path for path in (*leaks, *held, *kept) if path.exists()] == [*held, *kept]


def test_every_channel_and_the_named_database_are_read(world):
    stores = [OpenCode(world, database=name) for name in ("opencode.db", "opencode-dev.db", "../../../elsewhere/my.db")]
    children = [store.session(parent=store.session()) for store in stores]
    world.variables["OPENCODE_DB"] = str(world.home / "elsewhere/my.db")
    scan = world.scan()
    del world.variables["OPENCODE_DB"]

    world.apply(scan)

    assert [store.traces_of(child) for store, child in zip(stores, children, strict=True)] == [[], [], []]


def test_settings_come_before_the_variables_and_those_before_the_default(world):
    default, moved, configured = (
        OpenCode(world, root=world.home / place / "opencode").session().id for place in (".local/share", "xdg", "set")
    )

    def found():
        return [item["session"] for item in world.scan()["items"]]

    assert found() == [default]
    world.variables["XDG_DATA_HOME"] = str(world.home / "xdg")
    assert found() == [moved]
    world.variables["OPENCODE_DB"] = str(world.home / "xdg/opencode/opencode.db")
    world.configure('[harnesses.opencode]\nroots = ["~/set/opencode"]')
    assert found() == [configured]


def test_a_store_without_sessions_says_so_and_keeps_its_tool_output(world):
    OpenCode(world, JSON).output()

    scan = world.scan()

    assert any("layout may have changed" in note["text"] for note in scan["notes"])
    assert scan.item(kind="log")["classification"] == "skipped_ambiguous"


def test_a_clone_is_its_own_project(world):
    opencode = OpenCode(world)
    session, clone = opencode.session(), world.write("src/clone/.git/HEAD").parents[1]
    opencode.database.sql("UPDATE session SET directory = ?", str(clone))
    assert world.scan().session(session.id)["project"] == str(clone)


def test_an_unreadable_record_keeps_the_sessions_that_it_could_need(world):
    opencode = OpenCode(world, JSON)
    main = opencode.session()
    broken, neighbour = opencode.session(parent=main), opencode.session(parent=main)
    elsewhere = opencode.session(parent=opencode.session(project="src/blog"), project="src/blog")
    broken.record.write_text('{"id": ')

    assert "not a JSON object" in verdict(world, broken)
    assert verdict(world, neighbour).startswith("skipped_ambiguous")
    assert [item["session"] for item in world.reclaim()["items"]] == [elsewhere.id]


def test_an_unreadable_part_keeps_all_tool_output(world):
    opencode = OpenCode(world, JSON)
    output = opencode.output()
    main = opencode.session(naming=[output])
    child = opencode.session(parent=main, naming=[output])

    with mode(next(main.paths[1].iterdir()), 0):
        assert world.scan().item(kind="cache")["classification"] == "skipped_ambiguous"
        assert str(output) not in world.scan().session(child.id)["paths"]


def test_copies_that_disagree_on_the_parent_are_ambiguous(world):
    opencode = OpenCode(world, JSON, V1)
    child = opencode.session(parent=opencode.session())
    opencode.edit(child.record, parentID="")
    assert "differs between its copies" in verdict(world, child)


def test_a_message_in_two_sessions_keeps_both(world):
    opencode = OpenCode(world, JSON)
    main = opencode.session()
    child = opencode.session(parent=main)
    shutil.copytree(main.paths[2], child.paths[2], dirs_exist_ok=True)
    assert "is also in another session" in verdict(world, child)


def test_an_unreadable_list_of_pins_keeps_every_session(world):
    opencode = OpenCode(world)
    child = opencode.session(parent=opencode.session())
    world.write(".local/state/opencode/session.json", json.dumps({"pinned": 1}))
    assert "lists pinned sessions" in verdict(world, child)


@pytest.mark.parametrize("scope", ["global", "cwd"])
def test_a_tab_keeps_its_session_as_a_pin_does(world, scope):
    opencode = OpenCode(world, V2)
    parents = opencode.session(), opencode.session()
    children = [opencode.session(parent=each) for each in parents]
    scan = world.scan()
    window = {"tabs": [{"sessionID": parents[0].id, "title": "Fix the total"}], "unread": {}}
    saved = {"global": window} if scope == "global" else {"global": {"tabs": []}, "cwd": {"/src/shop": window}}
    world.write(".local/state/opencode/latest/tui/tabs.json", json.dumps(saved))
    os.mkfifo(world.home / ".local/state/opencode/pipe")

    with mode(folder := world.home / ".local/state/opencode/latest", 0):
        assert str(folder) in verdict(world, children[1])
    receipt = world.apply(scan)

    assert [receipt.session(each.id)["classification"] for each in children] == ["skipped_protected", "deleted"]


@pytest.mark.parametrize("format", [JSON, V1])
def test_a_process_in_another_clone_marks_the_project_that_they_share(world, format):
    opencode, clone = OpenCode(world, format), world.write("second/a").parent
    here, there = (opencode.session(parent=opencode.session(project=each), project=each) for each in ("shop", "api"))
    if format == JSON:
        path = opencode.storage / f"project/{here.project_id}.json"
        world.write(path, json.dumps(json.loads(path.read_text()) | {"sandboxes": [str(clone)]}))
    else:
        listed = json.dumps([str(clone)])
        opencode.database.sql("UPDATE project SET sandboxes = ? WHERE id = ?", listed, here.project_id)
    world.spawn("opencode", directory=clone)

    assert "is running in its project" in verdict(world, here)
    assert verdict(world, there).startswith("candidate")


def test_a_2x_client_keeps_the_idle_sessions_of_its_project(world):
    opencode = OpenCode(world, V2)
    here, there = (opencode.session(parent=opencode.session(project=each), project=each) for each in ("shop", "api"))
    world.spawn("opencode", directory=world.home / "shop")
    world.spawn("opencode", "serve")

    assert "is running in its project" in verdict(world, here)
    assert verdict(world, there).startswith("candidate")


@pytest.mark.parametrize("format", [JSON, V1])
def test_before_2x_a_process_marks_its_own_project(world, format):
    opencode = OpenCode(world, format)
    here, there = (opencode.session(parent=opencode.session(project=each), project=each) for each in ("shop", "shop2"))
    world.spawn("opencode", directory=world.write("shop/src/a").parent)

    assert "is running in its project" in verdict(world, here)
    assert verdict(world, there).startswith("candidate")
    world.spawn("opencode", "serve")
    assert "serves every project" in verdict(world, there)


def test_beside_the_2x_service_only_busy_sessions_and_their_subagents_stay(world):
    opencode = OpenCode(world, V1, V2)
    idle, busy = opencode.session(), opencode.session()
    old, of_busy, in_a_job = (opencode.session(parent=each, size=100_000) for each in (idle, busy, idle))
    scan = world.scan()
    opencode.database.sql("UPDATE session_v2 SET time_suspended = 1 WHERE id = ?", busy.id)
    opencode.database.insert(("job", {"id": "1", "child_session_id": in_a_job.id, "status": "running"}))
    service = world.spawn(
        "opencode", "serve", "--service", directory=world.home / "src/shop", hold=[opencode.database.path]
    )

    receipt = world.apply(scan)

    found = [receipt.session(each.id)["classification"] for each in (old, of_busy, in_a_job)]
    assert found == ["deleted", "skipped_running_session", "skipped_running_session"]
    assert f"(pid {service.pid}) has it open" in receipt["databases"][0]["not_compacted"]


@pytest.mark.parametrize(
    ("name", "formats", "expected"),
    [
        ("OpenCode Helper", [V1], "skipped_running_session"),
        ("OpenCode Helper", [V1, V2], "skipped_running_session"),
        ("OpenCode Helper", [V2], "candidate"),
        ("reclaimd", [V1], "candidate"),
    ],
)
def test_an_unrecognised_holder_of_the_database_is_a_server(world, name, formats, expected):
    opencode = OpenCode(world, *formats)
    child = opencode.session(parent=opencode.session())
    process = world.spawn(name, hold=[opencode.database.path])

    assert verdict(world, child).startswith(expected)
    world.end(process)
    assert verdict(world, child).startswith("candidate")


@pytest.mark.parametrize("link", [".local/state/opencode", ".local/state/opencode/session.json"])
def test_pins_behind_a_dangling_link_keep_every_session(world, link):
    opencode = OpenCode(world)
    main = opencode.session()
    pinned, other = opencode.session(parent=main), opencode.session(parent=main)
    opencode.pin(pinned)
    away = (world.home / link).rename(world.home / "away")
    (world.home / link).symlink_to(world.home / "disk")
    assert world.reclaim() is None

    away.rename(world.home / "disk")

    assert [item["session"] for item in world.reclaim()["items"]] == [other.id]


def test_tool_output_is_not_unclaimed_while_the_named_database_is_away(world):
    output = OpenCode(world).output()
    (world.home / "databases").symlink_to(world.home / "disk")
    world.variables["OPENCODE_DB"] = str(world.home / "databases/my.db")
    assert world.reclaim() is None

    (world.home / "disk").mkdir()
    world.reclaim()

    assert not output.exists()


def test_a_session_stays_while_its_clone_cannot_be_seen(world):
    opencode = OpenCode(world)
    child, clone = opencode.session(parent=opencode.session()), world.write("src/clone/.git/HEAD").parents[1]
    opencode.database.sql("UPDATE session SET directory = ?", str(clone))

    with mode(clone, 0):
        assert verdict(world, child).startswith("skipped_ambiguous")
    assert verdict(world, child).startswith("candidate")


def test_an_unreadable_record_does_not_keep_sessions_begun_after_it(world):
    opencode = OpenCode(world, JSON)
    earlier, later, broken = (opencode.session() for _ in range(3))
    opencode.edit(later.record, time={"created": 1_600_000_000_000})
    broken.record.write_text('{"id": ')
    os.utime(broken.record, (1_500_000_000,) * 2)
    world.configure("[keep]\nmain_sessions = []")

    assert [item["session"] for item in world.reclaim()["items"]] == [later.id]
    assert "may be its subagent" in verdict(world, earlier)


def test_an_unreadable_database_keeps_only_the_files_that_it_could_share(world):
    opencode = OpenCode(world, JSON, V1)
    main, output = opencode.session(formats=[V1]), opencode.output()
    with_files = opencode.session(parent=main)
    only_rows = opencode.session(parent=main, formats=[V1], naming=[output])
    world.write(opencode.root / "opencode-dev.db", "not a database " * 100)

    assert [item["session"] for item in world.reclaim()["items"]] == [only_rows.id]
    assert verdict(world, with_files).startswith("skipped_ambiguous")
    assert output.exists()


def test_an_unreadable_folder_of_records_keeps_its_projects_rows(world):
    opencode = OpenCode(world, JSON, V1)
    shared = opencode.session(parent=opencode.session())
    elsewhere = opencode.session(parent=opencode.session(project="src/blog"), project="src/blog")
    opencode.edit(shared.record, share={"url": "x"})

    with mode(shared.record.parent, 0):
        assert [item["session"] for item in world.reclaim()["items"]] == [elsewhere.id]


def test_a_repeat_scan_reads_only_the_json_sessions_that_changed(world, monkeypatch):
    opencode = OpenCode(world, JSON, V1)
    unchanged, changed = opencode.session(naming=[opencode.output()]), opencode.session()
    world.scan()
    read, paths = files.read_document, []
    monkeypatch.setattr(files, "read_document", lambda path, *limit: paths.append(path) or read(path, *limit))
    opencode.edit(changed.record, title="Renamed")

    world.scan()

    assert [path for path in paths if "/storage/session/" in path] == [str(changed.record)]
    assert not [path for path in paths if unchanged.id in path]


def test_a_repeat_scan_finds_the_session_of_the_first_tool_output(world):
    opencode = OpenCode(world, JSON)
    output = opencode.root / "tool-output/tool_1"
    session = opencode.session(naming=[output])
    world.scan()
    world.write(output)

    assert str(output) in world.scan().session(session.id)["paths"]


def test_a_repeat_scan_sees_that_a_directory_has_become_a_clone(world):
    opencode = OpenCode(world, JSON)
    session, clone = opencode.session(), world.home / "src/clone"
    opencode.edit(session.record, directory=str(clone))
    assert world.scan().session(session.id)["project"] == f"{world.home}/src/shop"

    world.write(clone / ".git/HEAD")

    assert world.scan().session(session.id)["project"] == str(clone)


def test_tool_output_that_appears_after_the_sessions_were_read_stays(world, monkeypatch):
    opencode = OpenCode(world)
    opencode.session()
    output = opencode.output()
    with monkeypatch.context() as patch:
        patch.setattr("reclaimd.sources.agents.opencode._has_outputs", lambda _root, _reader: False)
        assert world.reclaim() is None

    world.reclaim()

    assert not output.exists()


def test_damage_in_one_data_directory_keeps_no_tool_output_of_another(world):
    sound, damaged = (OpenCode(world, root=world.home / name) for name in ("sound", "damaged"))
    outputs = [sound.output(), damaged.output()]
    world.write(damaged.root / "opencode-dev.db", "not a database " * 100)
    world.configure('[harnesses.opencode]\nroots = ["~/sound", "~/damaged"]')

    world.reclaim()

    assert [output.exists() for output in outputs] == [False, True]


@pytest.mark.parametrize("format", FORMATS)
def test_subagents_that_shared_an_output_are_restored_with_it_and_without_a_warning(world, format):
    opencode = OpenCode(world, format)
    main, shared = opencode.session(), opencode.output()
    first, second = (opencode.session(parent=main, naming=[shared]) for _ in range(2))
    archive_all(world)
    assert not shared.exists()

    run = world.run("restore", first.id)

    assert (run.code, "Warning" in run.out, shared.exists(), opencode.traces_of(second)) == (0, False, True, [])


@pytest.mark.parametrize("repository", ["shop", "other"])
def test_a_process_in_a_linked_worktree_marks_the_sessions_of_its_main_checkout(world, repository):
    repos, opencode = Repos(world, repository), OpenCode(world, V1)
    child = opencode.session("Sub", parent=opencode.session(project="src/shop"), project="src/shop")
    world.spawn("opencode", directory=repos.worktree(world.home / "src/fix"), hold=[opencode.root / "opencode.db"])

    world.reclaim()

    assert bool(opencode.traces_of(child)) == (repository == "shop")


def test_a_moved_session_in_a_backup_does_not_hide_the_other_sessions(world):
    store = OpenCode(world, V2)
    data = json.dumps({"previous": {"location": {"directory": str(world.home / "before")}}})
    move = {"id": "m", "session_id": store.session().id, "type": "location-switched", "seq": 9, "data": data}
    store.database.insert(("session_message", move))
    with closing(sqlite3.connect(store.root / "opencode.db")) as database:
        database.execute("VACUUM INTO ?", (str(store.root / "opencode-backup.db"),))
    later = store.session()

    world.reclaim("--main-sessions")

    assert not store.database.rows_naming(later.id)
    assert (store.root / "opencode-backup.db").exists()


@pytest.mark.parametrize(("parent", "outcome"), [("project", "failed"), ("session", "deleted")])
def test_an_unknown_table_keeps_a_session_whole_unless_its_rows_go_with_that_session(world, parent, outcome):
    opencode = OpenCode(world, V1)
    child = opencode.session(parent=opencode.session())
    diff = world.write(opencode.storage / f"session_diff/{child.id}.json", "[]")
    opencode.database.sql(f"CREATE TABLE note (about TEXT, owner TEXT REFERENCES {parent} ON DELETE CASCADE)")
    opencode.database.sql("INSERT INTO note VALUES (?, ?)", child.id, child.id if parent == "session" else None)

    assert world.reclaim().session(child.id)["outcome"] == outcome
    assert diff.exists() == (outcome == "failed")
