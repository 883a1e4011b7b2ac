"""What the user keeps in a harness: in any of its homes, and at any moment before the deletion."""

import json
import os
import shutil

import pytest

from reclaimd.reclaim import apply, recheck
from support.claude import Claude
from support.cline import Cline
from support.codex import PINNED_SECTION, Codex
from support.copilot import Copilot
from support.databases import Database
from support.goose import Goose
from support.kilo import Kilo
from support.opencode import JSON, V1, V2, OpenCode
from support.qwen import Qwen
from support.shrinks import log_events, used_by_codex

CANDIDATE, PROTECTED, AMBIGUOUS = "candidate", "skipped_protected", "skipped_ambiguous"
AUTOMATIONS = "CREATE TABLE automation (id TEXT PRIMARY KEY, session_id TEXT, action TEXT)"


def list_in_sidebar(codex, thread):
    schema = "CREATE TABLE local_thread_catalog (thread_id TEXT)"
    sidebar = Database(codex.world, codex.root / "sqlite/codex-dev.db", schema)
    sidebar.insert(("local_thread_catalog", {"thread_id": thread.id}))
    return sidebar


def pin_in_index(codex, thread):
    row = "INSERT OR REPLACE INTO threads (id, updated_at, thread_section_id) VALUES (?, 1, ?)"
    codex.sql("state_5", row, thread.id, PINNED_SECTION)


CODEX_KEEPS = {
    "section": lambda codex, thread: codex.sql(
        "state_5", "REPLACE INTO threads VALUES (?, 1, '', NULL, 'mine', NULL)", thread.id
    ),
    "goal": lambda codex, thread: codex.sql(
        "goals_1", "CREATE TABLE thread_goals AS SELECT ? thread_id, 'active' status", thread.id
    ),
    "queue": lambda codex, thread: codex.sql("queue_1", "CREATE TABLE queued_items AS SELECT ? thread_id", thread.id),
    "automation": lambda codex, thread: codex.world.write(
        codex.root / "automations/daily/automation.toml", f'target_thread_id = "{thread.id}"'
    ),
    "index": pin_in_index,
    "app": lambda codex, thread: codex.pin_in_app(thread.id),
    "sidebar": list_in_sidebar,
    "unreadable": lambda codex, _thread: codex.world.write(codex.root / ".codex-global-state.json", "{"),
}


def test_a_thread_in_the_sidebar_stays_with_its_subagents_but_is_shrunk(world, codex):
    listed, other = codex.thread(), codex.thread()
    grandchild = codex.thread(parent=codex.thread(parent=listed))
    used_by_codex(codex)
    list_in_sidebar(codex, listed)
    world.configure("[keep]\nnamed = false")

    world.reclaim()

    assert {path.name for path in codex.root.rglob("*.zst")} > {
        f"{each.rollout.name}.zst" for each in (listed, grandchild)
    }
    assert not list(codex.root.rglob(f"*{other.id}.jsonl*"))
    assert "sidebar" in world.scan().session(listed.id)["reason"]


def test_a_sidebar_that_cannot_be_read_keeps_every_thread(world, codex):
    listed, other = codex.thread(), codex.thread()
    sidebar = list_in_sidebar(codex, listed)
    assert world.scan().session(other.id)["classification"] == CANDIDATE

    sidebar.script("ALTER TABLE local_thread_catalog RENAME thread_id TO id")
    assert world.scan().session(other.id)["classification"] == AMBIGUOUS
    sidebar.path.write_text("not a database " * 100)
    assert world.scan().session(other.id)["classification"] == AMBIGUOUS


def second_home(world, codex, thread, sharing):
    second = Codex(world, world.home / "second")
    world.configure('[harnesses.codex]\nroots = ["~/.codex", "~/second"]')
    twin = second.root / thread.rollout.relative_to(codex.root)
    if sharing == "folder":
        (second.root / "sessions").symlink_to(codex.root / "sessions")
    else:
        twin.parent.mkdir(parents=True)
        {"hard": os.link, "file": os.symlink, "copy": shutil.copy}[sharing](thread.rollout, twin)
    return second, twin


@pytest.mark.parametrize("keep", [*CODEX_KEEPS, "reclaimd", None])
@pytest.mark.parametrize("sharing", ["hard", "file", "folder", "copy"])
def test_a_keep_in_another_home_protects_only_a_shared_rollout(world, codex, sharing, keep):
    thread, control = codex.thread(), codex.thread(archived=True)
    second, _twin = second_home(world, codex, thread, sharing)
    if keep == "reclaimd":
        assert world.run("keep", second.root).code == 0
    elif keep:
        CODEX_KEEPS[keep](second, thread)

    world.reclaim()

    assert (thread.rollout.exists(), control.rollout.exists()) == (bool(keep) and sharing != "copy", False)


def test_a_rollout_that_another_home_links_to_is_not_compressed(world, codex):
    thread, control = codex.thread(), codex.thread()
    used_by_codex(codex)
    _second, twin = second_home(world, codex, thread, "file")

    world.reclaim("--kind", "shrink")

    assert (twin.exists(), control.rollout.exists()) == (True, False)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_name_in_another_copilot_home_protects_shared_events(world, link):
    session, control = Copilot(world).session(), Copilot(world).session()
    twin = world.write(f"second/session-state/{session.id}/workspace.yaml", "name: Mine\nuser_named: true").parent
    link(session.folder / "events.jsonl", twin / "events.jsonl")
    world.configure('[harnesses.copilot]\nroots = ["~/.copilot", "~/second"]')

    world.reclaim()

    assert (session.folder.exists(), control.folder.exists()) == (True, False)


def pin_in_qwen(world, folder, session):
    world.write(folder / "session-organization.v1.json", json.dumps({"sessions": {session.id: {"pinnedAt": "2020"}}}))


def test_a_pin_in_another_qwen_home_protects_a_linked_folder(world):
    session, control = Qwen(world).session(), Qwen(world).session()
    pin_in_qwen(world, folder := world.home / "second/projects" / session.folder.name, session)
    (folder / "chats").symlink_to(session.folder / "chats")
    world.configure('[harnesses.qwen]\nroots = ["~/.qwen", "~/second"]')

    world.reclaim()

    assert (session.transcript.exists(), control.transcript.exists()) == (True, False)


# Each returns the ids of a session and its subagent, that of a control, and how the user keeps the session.
def in_codex(world, how):
    codex = Codex(world)
    thread = codex.thread()
    return [thread.id, codex.thread(parent=thread).id], codex.thread().id, lambda: CODEX_KEEPS[how](codex, thread)


def in_opencode(world, how):
    store = Kilo(world) if how == "kilo" else OpenCode(world, V2)
    store.database.script(AUTOMATIONS)
    session = store.session()
    action = json.dumps({"to": {"session": session.id}})
    keeps = {
        "pin": lambda: store.pin(session),
        "kilo": lambda: world.write(".local/state/kilo/session.json", json.dumps({"pinned": [session.id]})),
        "schedule": lambda: store.database.insert(("schedule", {"id": "a", "session_id": session.id})),
        "automation": lambda: store.database.insert(("automation", {"id": "a", "session_id": session.id})),
        "action": lambda: store.database.insert(("automation", {"id": "a", "action": action})),
    }
    return [session.id, store.session(parent=session).id], store.session().id, keeps[how]


def in_qwen(world, how):
    qwen = Qwen(world)
    session = qwen.session()
    keeps = {
        "pin": lambda: pin_in_qwen(world, session.folder, session),
        "task": lambda: world.write(qwen.temp() / "scheduled_tasks.json", json.dumps([{"sessionId": session.id}])),
    }
    return [session.id, qwen.subagent(session).id], qwen.session().id, keeps[how]


def in_claude(world, how):
    claude = Claude(world)
    session = claude.session(scratchpad=True)
    name = json.dumps({"type": "custom-title", "customTitle": "Keep this"})
    state = world.write(claude.root / "jobs/0123abcd/state.json", "{}")
    keeps = {
        "cleared job": lambda: state.write_text(json.dumps({"resumeSessionId": session.id})),
        "job": lambda: world.write(claude.root / f"jobs/{session.id[:8]}/state.json", "{}"),
        "name": lambda: session.transcript.write_text(session.transcript.read_text() + name),
    }
    return [session.id, claude.subagent(session)[0]], claude.session().id, keeps[how]


def in_cline(world, how):
    cline = Cline(world)
    key = cline.session()
    statements = {
        "schedule": "INSERT INTO schedule_executions VALUES ('a', ?)",
        "favourite": """UPDATE sessions SET metadata_json = '{"isFavorited": true}' WHERE session_id = ?""",
    }
    return [key, cline.subagent(key)[0]], cline.session(), lambda: cline.database.sql(statements[how], key)


def in_goose(world, _how):
    goose = Goose(world)
    key, rename = goose.session(), "UPDATE sessions SET user_set_name = 1 WHERE id = ?"
    return [key, goose.session(parent=key)], goose.session(), lambda: goose.database.sql(rename, key)


def before_the_first_item(monkeypatch, action):
    """Run it once the apply has looked at every store."""
    remove_items = apply._remove_items
    monkeypatch.setattr(apply, "_remove_items", lambda *given, **more: (action(), remove_items(*given, **more))[1])


@pytest.mark.parametrize(
    ("build", "how"),
    [
        *((in_codex, how) for how in ("index", "app", "sidebar", "section", "goal", "queue", "automation")),
        *((in_opencode, how) for how in ("pin", "kilo", "schedule", "automation", "action")),
        *((in_qwen, how) for how in ("pin", "task")),
        *((in_claude, how) for how in ("job", "cleared job", "name")),
        *((in_cline, how) for how in ("schedule", "favourite")),
        (in_goose, "name"),
    ],
)
def test_a_keep_made_during_an_apply_holds_for_the_session_and_its_parts(world, monkeypatch, build, how):
    family, control, keep = build(world, how)
    scan = world.scan("--main-sessions")
    before_the_first_item(monkeypatch, keep)

    receipt = world.apply(scan)

    assert {item["outcome"] for key in family for item in receipt.where(session=key)} == {"skipped"}
    assert receipt.session(control)["outcome"] == "deleted"
    assert world.scan("--main-sessions")["plan"] is None


def test_pins_that_become_unreadable_during_an_apply_keep_the_rest(world, monkeypatch):
    _family, control, spoil = in_codex(world, "unreadable")
    before_the_first_item(monkeypatch, spoil)

    assert world.reclaim().session(control)["classification"] == AMBIGUOUS


def test_a_pin_made_during_an_apply_does_not_count_with_keep_named_off(world, monkeypatch):
    world.configure("[keep]\nnamed = false")
    _family, _control, pin = in_codex(world, "app")
    before_the_first_item(monkeypatch, pin)

    assert world.reclaim()["result"] == "complete"


def test_deleting_pinned_threads_causes_no_further_look(world, codex, monkeypatch):
    world.configure("[keep]\nnamed = false")
    for _number in range(3):
        codex.thread(pinned=True)
    looks, look = [], recheck.discover_again
    monkeypatch.setattr(recheck, "discover_again", lambda *given, **more: looks.append(1) or look(*given, **more))

    assert (world.reclaim()["result"], len(looks)) == ("complete", 1)


@pytest.mark.parametrize("name", ["opencode-backup.db", "opencode-2026-01-01 (copy).db"])
def test_a_backup_is_only_measured_and_the_files_of_its_sessions_stay(world, name):
    store = OpenCode(world, V1)
    log_events(store)
    outputs = [store.output(), store.output()]
    parent = store.session()
    in_both, only_there = (store.session(parent=parent, naming=[output]) for output in outputs)
    diffs = [world.write(store.storage / f"session_diff/{each.id}.json") for each in (in_both, only_there)]
    store.database.leave_free(100_000)
    backup = shutil.copy(store.database.path, store.root / name)
    for rows in ("session WHERE id", "event_sequence WHERE aggregate_id"):
        store.database.script(f"PRAGMA foreign_keys = ON; DELETE FROM {rows} = '{only_there.id}'")
    later = store.session(parent=parent, formats=[V1, JSON], naming=[unneeded := store.output()])
    content = backup.read_bytes()

    world.reclaim("--main-sessions")
    world.reclaim("--main-sessions")

    assert backup.read_bytes() == content
    assert all(path.exists() for path in (*outputs, *diffs))
    assert (store.traces_of(later), store.traces_of(in_both), unneeded.exists()) == ([], [], False)
    item = world.scan().item(path=str(backup))
    assert (item["classification"], item["bytes"] >= len(content)) == (PROTECTED, True)


@pytest.mark.parametrize(("build", "variable"), [(OpenCode, "OPENCODE_DB"), (Kilo, "KILO_DB")])
def test_a_database_of_an_unknown_channel_is_cleared_only_once_the_variable_names_it(world, build, variable):
    store = build(world, database=f"{build.__name__.lower()}-mine.db")
    child = store.session(parent=store.session())
    assert world.reclaim() is None

    world.variables[variable] = store.database.path.name
    world.reclaim()

    assert not store.database.sql("SELECT 1 FROM session WHERE id = ?", child.id)
