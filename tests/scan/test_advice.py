"""Each advised command is run in a real shell, in a home whose name needs quoting."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from reclaimd.host import growth
from reclaimd.host.disks import read_disks
from reclaimd.kinds import Kind
from reclaimd.scan import accounting
from reclaimd.scan.advice import gather_advice
from reclaimd.scan.scanning import Request, scan
from reclaimd.scan.selection import Selection
from reclaimd.service.tasks.diagnosis import diagnose_disk
from reclaimd.sources.piles.harnesses import cursor_database
from support.claude import Claude
from support.codex import Codex
from support.copilot import Copilot
from support.databases import Database
from support.disk import du
from support.editors import user_directory
from support.opencode import populate as populate_opencode
from support.system import mounted

LARGE = b"x" * 11 * 10**6


@pytest.fixture(autouse=True)
def _awkward_names(world):
    world.home, world.tmp = world.base / 'it\'s "my" $HOME [1]', world.base / "t m'p"
    for folder in (world.home, world.tmp):
        folder.mkdir()
    world.state, world.config = world.home / ".local/state/reclaimd", world.home / ".config/reclaimd/config.toml"
    world.inbox, world.rejected = world.state / "inbox", world.state / "rejected"
    world.variables["HOME"], world.directory = str(world.home), world.home


def advice(world, **selection):
    return gather_advice(world.context, scan(world.context, Request(selection=Selection(**selection))))


def paste(command):
    return subprocess.run(["sh", "-c", command], check=True, capture_output=True, text=True).stdout


def recent(world, path):
    world.set_age(world.write(path, LARGE), days=0.5)
    return path


RUNAWAYS = {
    "task": lambda world: Claude(world).session().scratchpad / "tasks/b1.output",
    "goose": lambda world: world.home / ".local/state/goose/logs/server/20250101_100000-goosed.log",
    "codex": lambda world: Codex(world).root / "log/codex-tui.log",
}


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_recent_runaway_gets_a_command_that_empties_it_once_its_writer_has_stopped(world, name):
    file = recent(world, RUNAWAYS[name](world))
    writer = world.spawn("writer", hold=[file])
    (held,) = advice(world)
    assert (held.path, held.command) == (str(file), None)
    assert f"pid {writer.pid}" in held.text

    world.end(writer)
    (stopped,) = advice(world)
    assert (stopped.path, stopped.size_bytes) == (str(file), du(file))
    paste(stopped.command)

    assert file.stat().st_size == 0
    assert advice(world) == []


def test_an_old_log_directly_in_gooses_server_folder_is_offered_instead(world):
    file = world.write(RUNAWAYS["goose"](world), LARGE)
    assert advice(world) == []

    world.reclaim()

    assert not file.exists()


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_no_command_empties_a_file_through_a_link(world, claude, link):
    session = claude.session()
    output = recent(world, session.scratchpad / "tasks/b1.output")
    link(world.write("thesis.txt", LARGE), output.with_name("b2.output"))

    assert [each.path for each in advice(world) if each.command] == [str(output)]


def test_a_path_that_a_terminal_cannot_show_gets_no_command(world):
    file = recent(world, RUNAWAYS["task"](world).with_name("a\nb.output"))

    assert [(each.path, each.command) for each in advice(world)] == [(str(file), None)]


def test_file_history_can_be_removed_once_its_session_has_ended(world, claude):
    session = claude.session()
    history = recent(world, claude.root / f"file-history/{session.id}/a@v2").parent
    process = claude.open(session)
    assert [(each.path, each.command) for each in advice(world)] == [(str(history), None)]

    world.end(process)
    paste(advice(world)[0].command)

    assert (history.exists(), session.transcript.exists()) == (False, True)


@pytest.mark.parametrize("name", ["task", "file-history"])
def test_the_alert_gives_the_same_advice(world, claude, name, monkeypatch):
    monkeypatch.setattr(growth, "SAMPLE_SECONDS", 0)
    history = claude.root / f"file-history/{claude.session(scratchpad=True).id}/a@v2"
    recent(world, RUNAWAYS[name](world) if name in RUNAWAYS else history)
    (disk,) = read_disks([str(claude.root), str(claude.temp)])

    message, (expected,) = diagnose_disk(world.context, disk, True, False), advice(world)

    assert f"\n{expected.text}\n{expected.command}\n" in message.body
    assert expected.command not in message.remote_body


@pytest.mark.parametrize("command", ["truncate", "rm -rf"])
@pytest.mark.parametrize("kept_by", ["session", "path", "keep.projects", "unreadable pins"])
def test_the_alert_advises_no_deletion_of_what_the_user_keeps(world, claude, command, kept_by, monkeypatch):
    monkeypatch.setattr(growth, "SAMPLE_SECONDS", 0)
    session = claude.session(scratchpad=True)
    output, history = session.scratchpad / "tasks/b1.output", claude.root / f"file-history/{session.id}/a@v2"
    file = recent(world, output if command == "truncate" else history)
    (disk,) = read_disks([str(claude.root), str(claude.temp)])
    service = world.context  # It has read the settings before they change.
    assert f"\n{command} " in diagnose_disk(service, disk, True, False).body

    if kept_by == "keep.projects":
        world.configure(f"[keep]\nprojects = [{json.dumps(str(session.project))}]")
    elif kept_by == "unreadable pins":
        world.write(".local/share/reclaimd/pins.json", b"{")
    else:
        assert world.run("keep", session.id if kept_by == "session" else str(file)).code == 0
    body = diagnose_disk(service, disk, True, False).body

    assert (file.name in body, f"\n{command} " in body) == (True, False)
    assert ("It is kept because you" in body) == (kept_by != "unreadable pins")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows deleted files")
@pytest.mark.parametrize(
    ("program", "path", "counted"),
    [("viewer", ".codex/logs_2.sqlite-wal", True), ("codex", "elsewhere", True), ("viewer", "elsewhere", False)],
)
def test_a_deleted_file_that_is_still_held_is_counted_once(world, codex, program, path, counted):
    file = world.write(path, LARGE)
    size, holders = du(file), [world.spawn(program, hold=[file, file]) for _ in range(2)]
    file.unlink()

    found = advice(world)

    assert [(each.harness, each.path, each.size_bytes) for each in found] == [("codex", str(file), size)] * counted
    assert all(any(f"pid {holder.pid}" in each.text for holder in holders) for each in found)


@pytest.mark.parametrize("kind", ["tmpfs", "ramfs"])
def test_scratchpads_on_a_tmpfs_hold_ram_and_a_runaway_is_not_counted_twice(world, kind):
    with mounted(world.tmp, "-t", kind, "none"):
        session = Claude(world).session()
        world.write(session.scratchpad / "scratchpad/data", LARGE)
        recent(world, session.scratchpad / "tasks/b1.output")

        found = advice(world)

        assert ["RAM" in each.text for each in found] == ([True, True] if kind == "tmpfs" else [False])
        if kind == "tmpfs":
            assert sum(each.size_bytes for each in found) == du(session.scratchpad)


def test_a_known_pile_is_explained_and_is_no_sign_of_a_new_layout(world, monkeypatch):
    monkeypatch.setattr(accounting, "LARGE_STORE_BYTES", 10**6)
    populate_opencode(world)
    snapshot = world.write(".local/share/opencode/snapshot/p/objects/pack/pack-1.pack", LARGE).parents[3]
    world.write(".cache/copilot/pkg/tmp/download", LARGE[: 2 * 10**6])
    (world.home / ".copilot").mkdir()

    (found,) = advice(world)

    assert (found.path, found.command) == (str(snapshot), None)
    assert '"snapshot": false' in found.text
    assert "layout may have changed" not in world.run("scan").out


def test_an_unknown_pile_gets_a_sentence_and_the_largest_comes_first(world, claude):
    claude.session()
    file = world.write(claude.root / "threads.bin", LARGE)
    folder = world.write(claude.root / "new/.hidden", LARGE * 2).parent
    world.write(claude.root / "small.bin", LARGE[: 10**6])

    first, second = advice(world)

    assert [(each.path, each.size_bytes) for each in (first, second)] == [
        (str(each), du(each)) for each in (folder, file)
    ]
    assert paste(first.command).endswith(f"{folder}/.hidden\n")
    assert advice(world, harnesses=("codex",)) == advice(world, kinds=(Kind.LOG,)) == []


def cline_checkpoints(world, tasks):
    root, project = user_directory(world) / "globalStorage/saoudrizwan.claude-dev", world.write("shop/a.py").parent
    folder = world.write(root / "checkpoints/12345/.git/objects/pack", LARGE).parents[2]
    subprocess.run(["git", "config", "--file", folder / ".git/config", "core.worktree", project], check=True)
    world.write(root / "tasks/1/ui_messages.json", "[]")
    for word, path in {"PROJECT": project, "OTHER": world.home / "other"}.items():
        tasks = tasks.replace(word, json.dumps(str(path)))
    world.write(root / "state/taskHistory.json", tasks)
    return folder, project


def test_cline_checkpoints_with_no_task_left_can_be_removed(world):
    folder, project = cline_checkpoints(world, '[{"id": "1", "cwdOnTaskInitialization": OTHER}]')
    assert advice(world, project=str(world.home / "other")) == []

    (found,) = advice(world, project=str(project))
    assert (found.size_bytes, str(project) in found.text) == (du(folder), True)
    paste(found.command)

    assert (folder.exists(), os.listdir(project)) == (False, ["a.py"])


@pytest.mark.parametrize("tasks", ['[{"id": "1", "cwdOnTaskInitialization": PROJECT}]', '[{"id": "1"}]', "[{"])
def test_cline_checkpoints_that_may_have_a_task_get_clines_own_remedy(world, tasks):
    folder, _project = cline_checkpoints(world, tasks)

    (found,) = advice(world)

    assert (found.path, found.command) == (str(folder), None)
    assert "History view" in found.text


def test_cline_checkpoints_of_a_project_that_is_gone_get_no_command(world):
    _folder, project = cline_checkpoints(world, "[]")
    project.rename(project.with_name("moved"))

    (found,) = advice(world)

    assert (found.command, "last copy" in found.text) == (None, True)


@pytest.mark.parametrize("sample_bytes", [10**9, 4 * 10**6])
def test_cursors_database_is_divided_by_key_prefix_and_table(world, monkeypatch, sample_bytes):
    monkeypatch.setattr(cursor_database, "SAMPLE_BYTES", sample_bytes)
    path = world.write(user_directory(world, "Cursor") / "globalStorage/state.vscdb", "")
    with closing(sqlite3.connect(path)) as database, database:
        for table in ("ItemTable", "cursorDiskKV"):
            database.execute(f"CREATE TABLE {table} (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)")
        keys = [f"{'agentKv:blob' if number < 3000 else 'bubbleId:a'}:{number}" for number in range(4000)]
        database.executemany("INSERT INTO cursorDiskKV VALUES (?, zeroblob(4000))", zip(keys))
        database.execute("INSERT INTO ItemTable VALUES ('', zeroblob(1000000))")
    backup = world.write(f"{path}.backup", LARGE)

    (found,) = advice(world)

    assert (found.path, found.size_bytes) == (str(path), du(path, backup))
    assert "agentKv 12 MB, bubbleId 4.0 MB, ItemTable 1.0 MB" in found.text
    assert "GC Agent KV Blobs" in found.text


def test_a_damaged_cursor_database_still_gets_its_remedy(world):
    world.write(user_directory(world, "Cursor") / "globalStorage/state.vscdb", LARGE)

    assert "Delete Old Chats" in advice(world)[0].text


def test_the_large_files_of_a_copilot_session_are_listed_by_folder(world):
    files = Copilot(world).session().folder / "files"
    build = world.write(files / "my build/app", LARGE)
    world.write(files / "notes.md")
    (of_offered,) = advice(world)

    world.set_age(build, days=1)
    (found,) = advice(world)

    assert found == of_offered
    assert (found.path, found.size_bytes) == (str(files), du(*files.iterdir()))
    assert "my build 11 MB" in found.text
    assert paste(found.command).endswith(f"{files}/my build\n")


def test_working_files_are_not_counted_as_conversation(world):
    session = Copilot(world).session("Build it")
    file = world.write(session.folder / "files/app", LARGE)

    overview = " ".join(world.run("scan").out.split())

    assert world.scan().session(session.id)["working_bytes"] == du(file)
    assert "Working files: Build it" in overview
    assert "1 conversation (11 MB is working files)" in overview
    for command in (["list"], ["show", session.id]):
        assert "11 MB is working files, not conversation" in world.run(*command).out


def test_a_thread_that_the_user_archived_is_flagged(world, codex):
    archived, active = codex.thread(archived=True), codex.thread()

    report = world.scan()

    assert ["archived" in report.session(each.id)["flags"] for each in (archived, active)] == [True, False]


KEEPS = {
    "pin": lambda world, session: world.run("keep", session.id),
    "pinned project": lambda world, session: world.run("keep", session.project),
    "keep.projects": lambda world, session: world.configure(f"[keep]\nprojects = [{json.dumps(str(session.project))}]"),
}


@pytest.mark.parametrize("keep", KEEPS)
def test_no_command_removes_or_empties_part_of_a_session_that_the_user_keeps(world, claude, keep):
    session = claude.session(scratchpad=True)
    recent(world, session.scratchpad / "tasks/b1.output")
    recent(world, claude.root / f"file-history/{session.id}/a@v2")
    assert [bool(each.command) for each in advice(world)] == [True, True]

    KEEPS[keep](world, session)

    assert [(each.command, "It is kept because you" in each.text) for each in advice(world)] == [(None, True)] * 2


def test_no_command_removes_the_cline_checkpoints_of_a_pinned_project(world):
    _folder, project = cline_checkpoints(world, "[]")
    assert advice(world)[0].command

    world.run("keep", project)

    assert not any(each.command for each in advice(world))


def test_cline_checkpoints_of_an_emptied_project_get_no_command(world):
    _folder, project = cline_checkpoints(world, "[]")
    (project / "a.py").unlink()

    (found,) = advice(world)

    assert (found.command, "last copy" in found.text) == (None, True)


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_the_editor_can_write_while_its_database_is_measured(world, monkeypatch, journal):
    path = world.write(user_directory(world, "Cursor") / "globalStorage/state.vscdb", "")
    editor = Database(world, path, f"PRAGMA journal_mode = {journal}; CREATE TABLE ItemTable (value BLOB)")
    editor.hold("INSERT INTO ItemTable VALUES (zeroblob(11000000))")
    measure = cursor_database._sizes

    def while_the_editor_writes(database):
        sizes = measure(database)
        editor.hold("PRAGMA busy_timeout = 0; INSERT INTO ItemTable VALUES ('saved')")
        return sizes

    monkeypatch.setattr(cursor_database, "_sizes", while_the_editor_writes)

    assert "ItemTable 11 MB" in advice(world)[0].text
    assert editor.sql("SELECT count(*) FROM ItemTable") == [(2,)]
