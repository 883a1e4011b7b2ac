import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

import pytest

from reclaimd.reclaim.recheck import Recheck
from support.archives import archive_all
from support.copilot import Copilot, event
from support.system import mode

RUNNING, AMBIGUOUS = "skipped_running_session", "skipped_ambiguous"
NO_PID = 2**22 + 1


@pytest.fixture
def copilot(world):
    return Copilot(world)


def verdict(world, session):
    return world.scan().session(session.id)["classification"]


@pytest.mark.parametrize(
    ("workspace", "title"),
    [
        ("name: Release 2", "Release 2"),
        ("name: 'It''s: quoted'", "It's: quoted"),
        ("name: |-\n  Two\n  lines", "Two lines"),
        ("name: no", "no"),
        ("branch: main", "The first prompt"),
    ],
)
def test_the_title_is_its_name_or_its_first_prompt(world, copilot, workspace, title):
    session = copilot.session("The first prompt", workspace=workspace)

    item = world.scan().session(session.id)

    assert (item["title"], item["project"], item["paths"]) == (title, str(session.project), [str(session.folder)])


def test_a_session_goes_with_its_rows_and_leaves_the_others(world, copilot):
    gone, named = copilot.session("Find the walrus"), copilot.session("Find the seal", workspace="user_named: true")

    world.reclaim()

    assert (gone.folder.exists(), named.folder.exists()) == (False, True)
    assert copilot.sql("SELECT id FROM sessions") == copilot.sql("SELECT session_id FROM turns") == [(named.id,)]
    assert copilot.sql("SELECT session_id FROM search_index('find')") == [(named.id,)]


@pytest.mark.parametrize("client", ["github/autopilot", "vscode-agent-host"])
def test_a_conversation_that_an_app_or_an_editor_made_stays(world, copilot, client):
    kept, empty, *own = (
        copilot.session(workspace=f"client_name: {each}") for each in (client, client, "github/cli", "sdk")
    )
    (empty.folder / "events.jsonl").unlink()
    world.set_age(empty.folder, days=99)

    world.reclaim()

    assert [each.folder.exists() for each in (kept, empty, *own)] == [True, False, False, False]


def test_a_session_that_the_desktop_app_lists_stays(world, copilot):
    kept, control = copilot.session(), copilot.session()
    scan = world.scan()
    with closing(sqlite3.connect(copilot.root / "data.db", isolation_level=None)) as app:
        app.execute("CREATE TABLE sessions (id TEXT PRIMARY KEY, title TEXT)")
        app.execute("INSERT INTO sessions (id) VALUES (?)", (kept.id,))

    assert "sidebar" in world.scan().session(kept.id)["reason"]
    world.apply(scan)
    assert (kept.folder.exists(), control.folder.exists()) == (True, False)


def store_in_editor(world, folder, key, value):
    path = world.write(world.home / ".config/Code/User" / folder / "state.vscdb", "")
    with closing(sqlite3.connect(path, isolation_level=None)) as editor:
        editor.execute("CREATE TABLE ItemTable (key TEXT UNIQUE, value BLOB)")
        editor.execute("INSERT INTO ItemTable VALUES (?, ?)", (key, json.dumps(value)))
    return path


@pytest.mark.parametrize("folder", ["workspaceStorage/a1", "globalStorage", "profiles/builtin/agents/globalStorage"])
def test_a_session_that_is_pinned_in_vs_code_stays(world, copilot, folder):
    kept, control = copilot.session(), copilot.session()
    states = [{"resource": f"copilotcli:/{each.id}", "pinned": each is kept} for each in (kept, control)]
    store_in_editor(world, "workspaceStorage/b2", "agentSessions.state.cache", states[1:])
    scan = world.scan()
    if folder.startswith("workspaceStorage"):
        store_in_editor(world, folder, "agentSessions.state.cache", states)
    else:
        store_in_editor(world, folder, "sessionsListControl.pinnedSessions", [f"provider:copilotcli:/{kept.id}"])

    assert verdict(world, kept) == "skipped_protected"
    world.apply(scan)
    assert (kept.folder.exists(), control.folder.exists()) == (True, False)


@pytest.mark.parametrize("when", ["before the scan", "after the scan", "during the apply"])
def test_vs_codes_pins_hold_for_every_harness(world, claude, codex, monkeypatch, when):
    session, thread, control = claude.session(scratchpad=True), codex.thread(), claude.session()
    resources = (f"claude-code:/{session.id}", f"openai-codex://route/local/{thread.id}")
    pins = [{"resource": each, "pinned": True} for each in resources]
    store_in_editor(world, "globalStorage", "other", None)
    pin, start = (
        partial(store_in_editor, world, "workspaceStorage/a1", "agentSessions.state.cache", pins),
        Recheck.__init__,
    )
    if when == "before the scan":
        pin()
    scan = world.scan()
    if when == "after the scan":
        pin()
    if when == "during the apply":
        monkeypatch.setattr(Recheck, "__init__", lambda *arguments: start(*arguments) or (pin() and None))

    world.apply(scan)

    assert [each.exists() for each in (session.transcript, session.scratchpad, thread.rollout)] == [True] * 3
    assert not control.transcript.exists()


def test_a_damaged_database_of_vs_code_keeps_the_sessions_that_it_names(world, copilot):
    cut, in_backup, control = (copilot.session() for _ in range(3))
    path = store_in_editor(world, "workspaceStorage/a1", "other", None)
    path.write_text(f"not a database {cut.id[:15]}\0\0\0\7{cut.id[15:]}" * 100)
    world.write(f"{path}.backup", in_backup.id)

    for unreadable in (path, path.parent):
        with mode(unreadable, 0):
            assert str(unreadable) in world.scan().session(control.id)["reason"]
    world.reclaim()

    assert verdict(world, cut) == verdict(world, in_backup) == AMBIGUOUS
    assert not control.folder.exists()


def test_a_table_that_we_do_not_know_keeps_the_session_that_it_names(world, copilot):
    kept, control = copilot.session(), copilot.session()
    copilot.sql("CREATE TABLE bookmarks (target TEXT)")
    copilot.sql("INSERT INTO bookmarks VALUES (?)", kept.id)

    world.reclaim()

    assert (kept.folder.exists(), control.folder.exists()) == (True, False)


@pytest.mark.parametrize("name", ["session-store.db", "data.db"])
def test_an_unreadable_database_keeps_every_session(world, copilot, name):
    session = copilot.session()
    (copilot.root / name).write_text("not a database" * 100)

    assert verdict(world, session) == AMBIGUOUS


def test_it_says_when_a_session_holds_documents(world, copilot):
    plain, planned = copilot.session(), copilot.session()
    world.write(planned.folder / "plan.md")
    world.write(planned.folder / "files/design.md")

    scan = world.scan()

    assert scan.session(plain.id)["note"] is None
    assert scan.session(planned.id)["note"] == "contains what may be the only copy: plan.md, files/"


def test_the_lock_decides_and_not_its_file(world, copilot):
    live, crashed = copilot.session(), copilot.session()
    scan = world.scan()
    world.spawn("copilot", directory=live.project)  # The launcher, which holds nothing.
    process = world.spawn("copilot", directory=live.project, lock=[copilot.mark_in_use(live, NO_PID)])
    copilot.mark_in_use(crashed, process.pid)

    assert scan.session(live.id)["classification"] == "candidate"
    world.reclaim()
    assert verdict(world, live) == RUNNING
    assert not crashed.folder.exists()


def test_a_resumed_session_is_running_before_it_takes_its_lock(world, copilot):
    resumed, crashed, asked_for = copilot.session(), copilot.session(), copilot.session()
    entries = {resumed.id: {"openedAt": "2020-01-01T10:00:05Z"}, crashed.id: {"openedAt": "2019-12-31T10:00:00Z"}}
    state = world.write(copilot.root / "open-sessions-state.json", json.dumps(entries))
    assert verdict(world, resumed) == "candidate"
    package = world.write(".cache/copilot/pkg/linux-x64/1.0.0/inuse.1.hold")

    world.spawn("copilot", f"--resume={asked_for.id}", hold=[copilot.log(1)], lock=[package])

    assert [verdict(world, each) for each in (resumed, crashed, asked_for)] == [RUNNING, "candidate", RUNNING]
    state.write_text("{")
    assert verdict(world, crashed) == AMBIGUOUS


def test_without_a_hold_file_the_pid_decides(world, copilot):
    session, process = copilot.session(), world.spawn("node")
    copilot.mark_in_use(session, process.pid).unlink()

    assert verdict(world, session) == RUNNING
    world.end(process)
    assert verdict(world, session) == "candidate"


def test_a_release_without_locks_marks_its_project(world, copilot):
    here, elsewhere = copilot.session(), copilot.session(project="src/blog")
    world.spawn("copilot", directory=here.project)

    assert (verdict(world, here), verdict(world, elsewhere)) == (RUNNING, "candidate")


def test_a_session_is_kept_while_its_operation_lock_is_held(world, copilot):
    busy, control = copilot.session(), copilot.session()
    scan = world.scan()
    world.spawn("other", lock=[busy.folder.parent / f".session-operation-locks/{busy.id}.lock"])

    receipt = world.apply(scan)

    assert receipt.session(busy.id)["classification"] == RUNNING
    assert (busy.folder.exists(), control.folder.exists()) == (True, False)


@pytest.mark.parametrize("marker", ["LOCK", "pid", "COPILOT_AGENT_SESSION_ID", "COPILOT_SESSION_ID"])
def test_amplihack_markers_and_session_variables(world, copilot, marker):
    marked, control = copilot.session(), copilot.session()
    if marker.startswith("COPILOT"):
        world.variables[marker] = marked.id
    else:
        world.write(marked.folder / marker, str(world.spawn("python").pid))

    assert (verdict(world, marked), verdict(world, control)) == (RUNNING, "candidate")


def test_the_last_event_counts_as_activity(world, copilot):
    yesterday = datetime.fromtimestamp(world.now - 86400, UTC).isoformat()

    assert verdict(world, copilot.session(events=[event("assistant.turn_end", yesterday)])) == "skipped_recent"


def test_tool_output_follows_its_crashed_session_or_is_stranded(world, copilot):
    crashed = copilot.session()
    copilot.mark_in_use(crashed, NO_PID)
    own, stranded = copilot.tool_output(NO_PID), copilot.tool_output(NO_PID + 1)
    needed = copilot.tool_output(world.spawn("copilot").pid)

    scan = world.scan()
    world.apply(scan)

    assert scan.session(crashed.id)["paths"] == [str(own), str(crashed.folder)]
    assert scan.item(kind="log", classification="candidate")["paths"] == [str(stranded)]
    assert list(world.tmp.iterdir()) == [needed]


def test_older_layouts_and_their_converted_copies(world, copilot):
    converted = copilot.session()
    _, original = copilot.oldest_session(key=converted.id)
    flat, oldest = copilot.flat_session("Flat")[0], copilot.oldest_session('An "old" one')[0]

    scan = world.scan()

    assert scan.session(converted.id)["paths"] == [str(original), str(converted.folder)]
    assert (scan.session(flat)["title"], scan.session(oldest)["title"]) == ("Flat", 'An "old" one')


def test_what_is_not_quite_a_session(world, copilot):
    empty, remains, broken = copilot.session(workspace=""), copilot.session(), copilot.session(workspace="name: [")
    for path in (empty.folder / "events.jsonl", remains.folder / "events.jsonl", remains.folder / "workspace.yaml"):
        path.unlink()
    world.write(copilot.root / "session-state/my notes/todo.txt")

    scan = world.scan()

    assert scan.session(empty.id)["title"].startswith("Empty session")
    assert "orphan" in scan.session(remains.id)["flags"]
    assert {item["session"] for item in scan.where(classification=AMBIGUOUS)} == {broken.id, "my notes"}
    assert len(scan["items"]) == 4


def test_the_home_variable_replaces_the_whole_path(world, copilot):
    copilot.session()
    moved = Copilot(world, world.home / "elsewhere").session()
    world.variables["COPILOT_HOME"] = str(world.home / "elsewhere")

    assert [item["session"] for item in world.scan()["items"]] == [moved.id]


def naming(output, padding=0):
    return [event("tool.execution_complete", result="x" * padding + f"Saved to: {output}")]


@pytest.mark.parametrize("locks", [0, 2])
def test_tool_output_belongs_to_the_session_whose_events_name_it(world, copilot, locks):
    own, stranded = copilot.tool_output(NO_PID), copilot.tool_output(NO_PID + 1)
    kept, other = copilot.session(workspace="user_named: true", events=naming(own, 3_000_000)), copilot.session()
    for session in (kept, other)[:locks]:
        copilot.mark_in_use(session, NO_PID)

    world.reclaim()

    assert [path.exists() for path in (own, stranded, other.folder)] == [True, False, False]


@pytest.mark.parametrize("link", ["events", "lock"])
def test_tool_output_that_sessions_share_goes_only_with_the_last(world, copilot, link):
    output = copilot.tool_output(NO_PID)
    kept, other = (copilot.session(events=naming(output) if link == "events" else ()) for _ in range(2))
    for session in (kept, other) if link == "lock" else (other,):
        copilot.mark_in_use(session, NO_PID)
    scan = world.scan()

    world.apply(scan, without=[scan.session(kept.id)])

    assert (output.exists(), other.folder.exists()) == (True, False)
    world.reclaim()
    assert not output.exists()


def test_tool_output_that_archived_sessions_shared_comes_back_with_either(world, copilot):
    output = copilot.tool_output(NO_PID)
    first, second = (copilot.session(events=naming(output)) for _ in range(2))
    archive_all(world)
    assert not output.exists()

    assert world.run("restore", first.id).code == 0

    assert (output.exists(), second.folder.exists()) == (True, False)
    assert world.run("restore", second.id).code == 0


def test_unreadable_events_keep_only_the_tool_output_that_they_could_name(world, copilot):
    earlier, later = copilot.tool_output(NO_PID), copilot.tool_output(NO_PID, written=world.now - 60 * 86400)
    world.set_age(later, days=60)

    with mode(copilot.session().folder / "events.jsonl", 0):
        world.reclaim()

    assert (earlier.exists(), later.exists()) == (True, False)


@pytest.mark.parametrize("moved", ["", "session-state"])
def test_tool_output_is_not_stranded_while_the_sessions_are_away(world, copilot, moved):
    output, place = copilot.tool_output(NO_PID), copilot.root / moved
    copilot.session(events=naming(output))
    away = place.rename(world.home / "away")
    place.symlink_to(world.home / "disk")
    assert world.reclaim() is None

    place.unlink()
    away.rename(place)
    world.reclaim()

    assert not output.exists()


def test_an_unreadable_list_of_open_sessions_does_not_keep_logs(world, copilot):
    session, log = copilot.session(), copilot.log(NO_PID)
    world.write(copilot.root / "open-sessions-state.json", "{")
    world.spawn("copilot", lock=[world.write(".cache/copilot/pkg/linux-x64/1.0.0/inuse.1.hold")])

    world.reclaim()

    assert (session.folder.exists(), log.exists()) == (True, False)


def test_a_session_resumed_after_the_clock_was_set_back_is_running(world, copilot):
    resumed, control, log = copilot.session(), copilot.session(), copilot.log(1)
    world.write(copilot.root / "open-sessions-state.json", json.dumps({resumed.id: {"openedAt": "2019-12-31T10:00Z"}}))
    world.spawn("copilot", hold=[log], lock=[world.write(".cache/copilot/pkg/linux-x64/1.0.0/inuse.1.hold")])
    assert verdict(world, resumed) == "candidate"

    world.set_age(log, days=(world.now - 1577786400) / 86400)

    assert [verdict(world, each) for each in (resumed, control)] == [RUNNING, "candidate"]


@pytest.mark.parametrize(("name", "text"), [("workspace.yaml", "\nuser_named: true\n"), ("events.jsonl", "{}\n")])
def test_a_repeat_scan_sees_a_write_inside_a_sessions_directory(world, copilot, name, text):
    session = copilot.session()
    assert verdict(world, session) == "candidate"

    with (session.folder / name).open("a") as file:
        file.write(text)
    if name == "events.jsonl":
        world.set_age(session.folder / name, days=1)

    assert verdict(world, session) in ("skipped_protected", "skipped_recent")


@pytest.mark.parametrize("padding", [0, 2_000_000])
def test_a_repeat_scan_searches_the_events_once_there_is_tool_output(world, copilot, padding):
    output = copilot.tool_output(NO_PID)
    session, away = copilot.session(events=naming(output, padding)), output.rename(world.home / "away")
    assert world.scan().session(session.id)["paths"] == [str(session.folder)]

    away.rename(output)

    assert world.scan().session(session.id)["paths"] == [str(output), str(session.folder)]


def test_an_empty_directory_beside_an_older_record_is_no_orphan(world, copilot):
    converted, lost = copilot.session(), copilot.session()
    copilot.oldest_session(key=converted.id)
    for path in (*converted.folder.iterdir(), *lost.folder.iterdir()):
        if path.is_file():
            path.unlink()

    scan = world.scan()

    assert ["orphan" in scan.session(each.id)["flags"] for each in (converted, lost)] == [False, True]


def test_a_pin_in_vs_code_keeps_the_scratchpad_that_its_session_ran_in(world, claude, codex):
    used, control = (claude.session(scratchpad=True).scratchpad / "scratchpad" for _ in range(2))
    thread = codex.thread(project=used)
    scan = world.scan("--kind", "scratchpad")
    pins = [{"resource": f"openai-codex://route/local/{thread.id}", "pinned": True}]
    store_in_editor(world, "workspaceStorage/a1", "agentSessions.state.cache", pins)

    world.apply(scan)

    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("harness", ["claude", "copilot"])
def test_a_session_whose_id_has_capitals_is_like_any_other(world, claude, copilot, harness):
    used, control = (claude.session(scratchpad=True).scratchpad / "scratchpad" for _ in range(2))
    store = claude if harness == "claude" else copilot
    pinned = store.session(key="ABCDEF12-1111-4111-8111-ABCDEF111111", project=used)
    other = store.session(key="ABCDEF13-1111-4111-8111-ABCDEF111111")
    store_in_editor(world, "globalStorage", "sessionsListControl.pinnedSessions", [f"provider:/{pinned.id}"])

    world.reclaim()

    assert [each.exists() for each in (pinned.folder, used, other.folder, control)] == [True, True, False, False]


def test_a_name_that_only_vs_code_recorded_keeps_its_session(world, copilot):
    named, control = copilot.session(), copilot.session()
    world.write(named.folder / "vscode.metadata.json", '{"customTitle": "Mine"}')
    world.write(control.folder / "vscode.metadata.json", "")
    stranger = world.write(named.folder.parent / "my-notes/vscode.metadata.json", "{}")

    world.reclaim()

    assert (named.folder.exists(), stranger.exists(), control.folder.exists()) == (True, True, False)
