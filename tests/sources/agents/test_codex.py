import fcntl
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from reclaimd.host.reader import Reader
from reclaimd.reclaim.targets import files
from support.codex import Codex
from support.system import mode


def indexed(codex):
    return {key for (key,) in codex.sql("state_5", "SELECT id FROM threads")}


@pytest.mark.parametrize("options", [{}, {"archived": True}, {"compressed": True}])
def test_a_thread_goes_with_its_rows(world, codex, options):
    thread, kept = codex.thread(**options), codex.thread(pinned=True)
    marker = world.write(codex.root / f"tui-thread-reference-capabilities/{thread.id}", "")
    scan = world.scan()
    item = scan.session(thread.id)
    assert (item["title"], item["project"]) == ("Profile the query", str(world.home / "src/api"))
    assert item["paths"] == [str(marker), str(thread.rollout)]

    world.apply(scan)

    assert not thread.rollout.exists()
    assert kept.rollout.exists()
    assert indexed(codex) == {kept.id}
    assert codex.sql("thread_history_1", "SELECT thread_id FROM thread_items") == [(kept.id,)]
    assert [path.name for path in thread.lock.parent.iterdir()] == [".coordination.lock"]


def test_a_reverted_thread_is_one_item(world, codex):
    thread = codex.thread()
    _key, later = codex.revert(thread)

    receipt = world.reclaim()

    assert receipt.session(thread.id)["removed"] == [str(later), str(thread.rollout)]
    assert codex.sql("thread_history_1", "SELECT * FROM thread_items") == []


def test_a_name_is_the_title_but_only_a_pin_keeps(world, codex):
    named, pinned = codex.thread(name="Named unasked"), codex.thread(pinned=True)
    child = codex.thread(parent=pinned)

    receipt = world.reclaim()

    assert [item["title"] for item in receipt["items"]] == ["Named unasked"]
    assert not named.rollout.exists()
    assert indexed(codex) == {pinned.id, child.id}


def test_a_pin_made_in_codex_after_the_plan_wins(world, codex):
    pinned, other = codex.thread(), codex.thread()
    scan = world.scan()
    section = "01984de2-8f74-7c91-a3b2-5c5e937cf318"
    codex.sql("state_5", "UPDATE threads SET thread_section_id = ? WHERE id = ?", section, pinned.id)

    world.apply(scan)

    assert pinned.rollout.exists()
    assert not other.rollout.exists()


def test_activity_in_the_index_alone_makes_it_recent(world, codex):
    thread = codex.thread()
    codex.sql("state_5", "UPDATE threads SET updated_at = ?", int(world.now) - 3600)

    assert world.scan().session(thread.id)["classification"] == "skipped_recent"


def test_nested_subagents_share_their_roots_line_and_go_first(world, codex):
    root = codex.thread()
    codex.thread(parent=codex.thread(parent=root))
    scan = world.scan()
    assert "(+2 subagents)" in world.ballot(scan)

    assert world.apply(scan)["summary"]["deleted"] == 3
    assert codex.sql("state_5", "SELECT * FROM thread_spawn_edges") == []


def test_the_ancestors_of_a_kept_subagent_stay(world, codex):
    root, other = codex.thread(), codex.thread()
    middle = codex.thread(parent=root)
    sibling, young = codex.thread(parent=root), codex.thread(parent=middle)
    world.set_age(young.rollout, days=3)

    world.reclaim()

    assert indexed(codex) == {root.id, middle.id, young.id}
    assert not sibling.rollout.exists()
    assert not other.rollout.exists()


def test_the_source_of_a_kept_fork_stays(world, codex):
    source, other = codex.thread(), codex.thread()
    fork = codex.thread("The second option", fork_of=source)
    world.set_age(fork.rollout, days=3)

    world.reclaim()

    assert world.scan().session(source.id)["reason"] == 'needed by the kept transcript "The second option"'
    assert not other.rollout.exists()


def test_a_fork_of_a_reverted_rollout_keeps_that_thread(world, codex):
    source, other = codex.thread(), codex.thread()
    key, _later = codex.revert(source)
    codex.thread(fork_of=type(source)(key, None, None), pinned=True)

    world.reclaim()

    assert source.rollout.exists()
    assert not other.rollout.exists()


@pytest.mark.parametrize("fork_stays", ["line removed", "changed", "filtered", None])
def test_a_forks_source_goes_only_after_the_fork(world, codex, fork_stays):
    source = codex.thread()
    fork = codex.thread(fork_of=source, project="src/other")
    scan = world.scan(*(["--project", world.home / "src/api"] if fork_stays == "filtered" else []))
    if fork_stays == "changed":
        with fork.rollout.open("a") as file:
            file.write("{}\n")

    if scan["plan"]:
        world.apply(scan, without=[scan.session(fork.id)] if fork_stays == "line removed" else [])

    assert source.rollout.exists() == fork.rollout.exists() == bool(fork_stays)
    assert indexed(codex) == ({source.id, fork.id} if fork_stays else set())


def test_a_fork_made_while_the_plan_is_applied_keeps_its_source(world, codex, monkeypatch):
    threads = [codex.thread(), codex.thread()]
    scan, remove = world.scan(), files.remove

    def fork_the_other(target, *arguments):
        codex.thread(fork_of=next(each for each in threads if str(each.rollout) != target.path))
        return remove(target, *arguments)

    monkeypatch.setattr(files, "remove", fork_the_other)
    world.apply(scan)

    assert sorted(thread.rollout.exists() for thread in threads) == [False, True]


def test_an_unreadable_rollout_could_need_an_earlier_thread(world, codex):
    thread, broken = codex.thread(), codex.thread()
    world.write(broken.rollout, '{"type": "session_meta", "payl')
    assert str(broken.rollout) in world.scan().session(thread.id)["reason"]
    assert world.reclaim() is None

    world.write(broken.rollout, "")
    world.reclaim()

    assert not thread.rollout.exists()


def test_a_loaded_thread_stays_and_a_stale_lock_file_means_nothing(world, codex):
    loaded, crashed = codex.thread(), codex.thread()
    child = codex.thread(parent=loaded)
    codex.load(loaded)
    world.end(codex.load(crashed))

    world.reclaim()

    assert indexed(codex) == {loaded.id, child.id}
    assert world.scan().session(child.id)["classification"] == "skipped_running_session"
    assert crashed.lock.exists()


def test_the_writer_lock_is_held_while_the_files_go(world, codex, monkeypatch):
    thread, remove, attempts = codex.thread(), files.remove, []

    def try_to_load(*arguments):
        with thread.lock.open() as lock, pytest.raises(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        attempts.append(indexed(codex))
        return remove(*arguments)

    monkeypatch.setattr(files, "remove", try_to_load)
    world.reclaim()

    assert attempts == [set()]
    assert not thread.rollout.exists()


def test_an_unknown_table_that_names_the_thread_keeps_all_of_it(world, codex):
    named, other = codex.thread(), codex.thread()
    codex.sql("state_5", "CREATE TABLE bookmarks (thread TEXT)")
    codex.sql("state_5", "INSERT INTO bookmarks VALUES (?)", named.id)

    item = world.reclaim().session(named.id)

    assert item["outcome"] == "failed"
    assert "bookmarks" in item["reason"]
    assert named.rollout.exists()
    assert codex.sql("thread_history_1", "SELECT thread_id FROM thread_items") == [(named.id,)]
    assert not other.rollout.exists()


@pytest.mark.parametrize("damage", ["corrupt", "unknown shape"])
def test_without_a_readable_index_pins_are_unknown(world, codex, claude, damage):
    thread, session = codex.thread(), claude.session()
    if damage == "corrupt":
        world.write(codex.root / "state_5.sqlite", "not a database " * 100)
    else:
        codex.sql("state_5", "ALTER TABLE threads RENAME TO conversations")

    world.reclaim()

    assert world.scan().session(thread.id)["classification"] == "skipped_ambiguous"
    assert not session.transcript.exists()


def test_a_home_from_before_the_databases_works(world):
    thread = Codex(world, indexed=False).thread()

    assert world.reclaim().session(thread.id)["title"] == "Profile the query"
    assert not thread.rollout.exists()


@pytest.mark.parametrize("through", ["config", "variable"])
def test_its_home_and_its_databases_can_move(world, through):
    codex = Codex(world, world.home / "codex-home", world.home / "databases")
    pinned, other = codex.thread(pinned=True), codex.thread()
    world.variables["CODEX_HOME"] = str(codex.root)
    if through == "config":
        world.write(codex.root / "config.toml", 'sqlite_home = "~/databases"')
        world.variables["CODEX_SQLITE_HOME"] = str(world.home / "overruled")
    else:
        world.variables["CODEX_SQLITE_HOME"] = str(codex.databases)

    world.reclaim()

    assert indexed(codex) == {pinned.id}
    assert not other.rollout.exists()


def test_logs_and_staging_clones_go_and_marketplaces_stay(world, codex):
    staged = world.write(codex.root / ".tmp/marketplaces/.staging/marketplace-upgrade-x1/.git/HEAD")
    log, installed = world.write(codex.root / "log/codex-tui.log"), world.write(codex.root / ".tmp/marketplaces/mine/a")

    world.reclaim()

    assert list(map(Path.exists, (staged, log, installed))) == [False, False, True]


def test_nothing_is_offered_while_the_disk_with_the_pins_is_away(world):
    codex = Codex(world, databases=world.home / "databases")
    thread = codex.thread()
    world.write(codex.root / "config.toml", 'sqlite_home = "~/databases"')
    away = codex.databases.rename(world.home / "away")
    assert "which is not there" in world.scan().item(classification="skipped_ambiguous")["reason"]
    assert world.reclaim() is None

    away.rename(codex.databases)
    world.reclaim()

    assert not thread.rollout.exists()


@pytest.mark.parametrize("context", ["<cwd>{}</cwd>", "Current working directory: {}"])
def test_a_rollout_of_2025_is_a_thread_that_needs_no_other(world, codex, context):
    old, other = codex.thread_of_2025("Tidy the importer", context), codex.thread(day="2019-01-01")
    scan = world.scan()
    item = scan.session(old.id)
    assert (item["title"], item["project"]) == ("Tidy the importer", str(world.home / "src/a&b"))

    world.apply(scan, without=[item])

    assert (old.rollout.exists(), other.rollout.exists()) == (True, False)
    assert world.reclaim().session(old.id)["outcome"] == "deleted"


@pytest.mark.parametrize("level", ["file", "day", "month"])
def test_what_cannot_be_read_does_not_keep_threads_begun_after_it(world, codex, level):
    days = ("2019-12-31", "2020-01-31", "2020-02-01", "2020-02-10", "2020-03-01")
    before, broken, in_another_zone, later, latest = (codex.thread(day=day) for day in days)
    child = codex.thread(parent=broken, day="2020-03-02")
    place = {"file": broken.rollout, "day": broken.rollout.parent, "month": broken.rollout.parents[1]}[level]

    with mode(place, 0):
        world.reclaim()

    assert indexed(codex) == {before.id, broken.id, in_another_zone.id, child.id}
    assert not later.rollout.exists()
    assert not latest.rollout.exists()


def test_an_unreadable_folder_without_a_date_could_need_any_thread(world, codex):
    source = codex.thread(day="2020-06-01")
    fork = codex.thread(fork_of=source, archived=True)

    with mode(fork.rollout.parent, 0):
        assert world.reclaim() is None

    assert world.reclaim()["summary"]["deleted"] == 2


@pytest.mark.parametrize("form", ["{}", "local:{}"])
def test_a_pin_made_in_the_app_keeps_a_thread_even_after_the_plan(world, codex, form):
    pinned, _other = codex.thread(), codex.thread()
    child, scan = codex.thread(parent=pinned), world.scan()
    codex.pin_in_app(form.format(pinned.id))

    world.apply(scan)

    assert indexed(codex) == {pinned.id, child.id}


@pytest.mark.parametrize("content", ["", '{"pinned-thread-ids": ["', '{"pinned-thread-ids": {}}'])
def test_no_thread_goes_while_the_apps_pins_cannot_be_read(world, codex, content):
    thread, log = codex.thread(), world.write(codex.root / "log/codex-tui.log")
    state = world.write(codex.root / ".codex-global-state.json", content)

    world.reclaim()

    assert "lists pinned threads" in world.scan().session(thread.id)["reason"]
    assert not log.exists()
    state.write_text("{}")
    assert world.reclaim().session(thread.id)["outcome"] == "deleted"


@pytest.mark.parametrize("name", [".codex-global-state.json", "config.toml", "sqlite", "thread-writer-locks"])
def test_a_dangling_link_is_not_taken_for_no_pins_or_no_locks(world, codex, name):
    thread, link = codex.thread(), codex.root / name
    if link.exists():
        link.rename(world.home / "away")
    link.symlink_to(world.home / "disk" / name)
    assert world.scan()["plan"] is None

    link.unlink()
    world.reclaim()

    assert not thread.rollout.exists()


def test_the_index_is_read_from_the_apps_folder_too(world, codex):
    app = Codex(world, databases=codex.root / "sqlite")
    pinned, other = app.thread(pinned=True), app.thread()
    for thread in (pinned, other):
        codex.sql("state_5", "INSERT INTO threads (id, updated_at) VALUES (?, 1)", thread.id)

    world.reclaim()

    assert indexed(codex) == indexed(app) == {pinned.id}
    assert (pinned.rollout.exists(), other.rollout.exists()) == (True, False)


def test_nothing_goes_if_the_disk_with_the_pins_leaves_after_the_plan(world):
    codex = Codex(world, databases=world.home / "databases")
    thread = codex.thread()
    world.write(codex.root / "config.toml", 'sqlite_home = "~/databases"')
    scan = world.scan()
    away = codex.databases.rename(world.home / "away")

    assert "which is not there" in world.apply(scan).session(thread.id)["reason"]
    away.rename(codex.databases)
    assert world.reclaim().session(thread.id)["outcome"] == "deleted"


def test_the_rows_of_a_rollout_that_moves_during_a_scan_are_no_orphan(world, codex, monkeypatch):
    moved, control, names = codex.thread(), codex.thread(), Reader.names

    def list_and_move(reader, root, directory):
        found = names(reader, root, directory)
        if moved.rollout.name in found:
            moved.rollout.rename(world.home / "away")
        return found

    monkeypatch.setattr(Reader, "names", list_and_move)

    assert [item["session"] for item in world.scan()["items"]] == [control.id]


@pytest.mark.parametrize(
    ("strong", "weak"),
    [("config", None), ("user", "config"), ("managed_config", "user"), ("requirements", "managed_config")],
)
def test_the_strongest_layer_of_settings_says_where_the_pins_are(world, strong, weak):
    codex = Codex(world, databases=world.home / "databases")
    pinned, other = codex.thread(pinned=True), codex.thread()
    world.variables["CODEX_SQLITE_HOME"] = str(world.home)
    for layer, place in ((weak, world.home), (strong, codex.databases)):
        path = codex.root / "config.toml" if layer == "user" else world.system / f"etc/codex/{layer}.toml"
        world.write(path, f'sqlite_home = "{place}"')

    world.reclaim()

    assert (pinned.rollout.exists(), other.rollout.exists()) == (True, False)


def test_no_thread_goes_while_the_database_of_a_newer_release_is_not_found(world):
    codex = Codex(world, databases=world.home / "databases")
    thread = codex.thread()
    world.write(codex.root / "installation_id")
    assert "set sqlite_home" in world.scan().session(thread.id)["reason"]

    world.write(codex.root / "config.toml", 'sqlite_home = "~/databases"')

    assert world.reclaim().session(thread.id)["outcome"] == "deleted"


@pytest.mark.parametrize("database", ["memories_1", "memories_v2_1", "state_5"])
def test_a_thread_from_which_codex_has_a_memory_stays(world, codex, database):
    remembered, control = codex.thread(), codex.thread()
    cascade = " REFERENCES threads (id) ON DELETE CASCADE" if database == "state_5" else ""
    codex.sql(database, f"CREATE TABLE IF NOT EXISTS stage1_outputs (thread_id{cascade}, memory)")
    codex.sql(database, "INSERT INTO stage1_outputs VALUES (?, 'Use tabs')", remembered.id)

    world.reclaim()

    assert (remembered.rollout.exists(), control.rollout.exists()) == (True, False)


@pytest.mark.parametrize("database", ["goals_1", "state_5"])
def test_only_an_unfinished_goal_keeps_a_thread(world, codex, database):
    threads = {status: codex.thread() for status in ("active", "paused", "complete")}
    cascade = " REFERENCES threads (id) ON DELETE CASCADE" if database == "state_5" else ""
    codex.sql(database, f"CREATE TABLE thread_goals (thread_id{cascade}, status)")
    for status, thread in threads.items():
        codex.sql(database, "INSERT INTO thread_goals VALUES (?, ?)", thread.id, status)

    world.reclaim()

    assert [thread.rollout.exists() for thread in threads.values()] == [True, True, False]


def test_no_thread_goes_while_an_automation_cannot_be_read(world, codex):
    thread, automation = codex.thread(), world.write(codex.root / "automations/daily/automation.toml", 'kind = "')
    world.write(codex.root / "automations/.salt")
    assert str(automation) in world.scan().session(thread.id)["reason"]

    automation.write_text('kind = "cron"')

    assert world.reclaim().session(thread.id)["outcome"] == "deleted"


def test_an_automation_that_is_no_regular_file_keeps_the_threads_and_does_not_hang(world, codex):
    thread = codex.thread()
    (folder := codex.root / "automations/daily").mkdir(parents=True)
    os.mkfifo(folder / "automation.toml")

    world.reclaim("--kind", "transcript")
    assert thread.rollout.exists()

    (folder / "automation.toml").unlink()
    world.reclaim("--kind", "transcript")
    assert not thread.rollout.exists()


def test_a_thread_stays_whole_while_one_of_its_databases_is_locked(world, codex, monkeypatch):
    monkeypatch.setattr("reclaimd.host.database.BUSY_SECONDS", 0.01)
    thread = codex.thread()
    scan = world.scan()
    with closing(sqlite3.connect(codex.root / "state_5.sqlite", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert world.apply(scan).session(thread.id)["outcome"] == "failed"

    assert codex.sql("thread_history_1", "SELECT thread_id FROM thread_items") == [(thread.id,)]
    assert world.reclaim().session(thread.id)["outcome"] == "deleted"
