import json
import subprocess
import sys

import pytest

from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Advice, Item, Note, Root, is_within
from reclaimd.sources import source_named
from reclaimd.sources.base import Findings, Search
from reclaimd.sources.piles import interpreter
from reclaimd.sources.piles.harnesses import ROWS
from support.cline import populate_extension
from support.disk import du
from support.editors import user_directory
from support.reported import PRIVATE
from support.stores import populate
from support.system import mode
from support.worktrees import Repos, register
from support.world import PROJECT_ROOT

LARGE = b"x" * 11 * 10**6
EXPECTED = {
    "vscode": {("2 chats", "src/my shop"), ("1 chat (vscode-remote://ssh-remote+box/srv)", None), ("1 chat", None)},
    "cursor": {
        ("Editor chats of all workspaces", None),
        ("Workspace state and chat list", "src/shop"),
        ("1 command-line chat", "src/shop"),
        ("1 text transcript (srv-api)", None),
    },
    "cline": {("2 tasks", "src/shop"), ("1 task", None), ("Checkpoints", "src/shop")},
    "roo": {("1 task", "src/shop"), ("1 task", None)},
    "kiro": {
        ("Editor chats and run logs", "src/shop"),
        ("Editor chats and run logs (0123456789abcdef0123456789abcdef)", None),
        ("1 command-line session", None),
        ("1 session", "src/shop"),
    },
    "openclaw": {("An agent's sessions (main)", None), ("An agent's sessions (work)", None)},
    "kimi": {("2 sessions", "src/shop")},
    "vibe": {("1 session", "src/shop"), ("1 session", None)},
    "crush": {("Sessions", "src/shop"), ("Logs", "src/shop")},
    "antigravity": {
        ("1 conversation (antigravity)", None),
        ("1 conversation (antigravity-cli)", None),
        ("1 browser recording (antigravity)", None),
        ("Browser profile", None),
    },
    "droid": {("1 session", "src/shop"), ("1 session", None)},
    "amp": {("2 threads", None)},
    "zed": {("Agent threads", None)},
    "continue": {("1 session", None)},
    "claude_desktop": {("Virtual machine (claudevm.bundle)", None)},
    "claude_mem": {("Memory of past sessions", None)},
    "playwright": {
        ("Browser profile (mcp-chrome-1a2b3c4)", None),
        ("Older browser profile (mcp-chrome-1a2b3c4)", None),
    },
}


def populate_rows(world):
    world.configure("[harnesses.packages]\nenabled = false")
    populate(world, *(name for name in EXPECTED if name != "cline"))
    populate_extension(world)


def titles(scan, name):
    return {(item["title"], item["project"]) for item in scan.where(harness=name)}


def expected(world, name):
    return {(title, project and str(world.home / project)) for title, project in EXPECTED[name]}


def harness(scan, name):
    return next(each for each in scan["harnesses"] if each["harness"] == name)


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_every_row_gives_sizes_per_workspace_and_says_how_to_clear_them(world, platform):
    world.platform = platform
    populate_rows(world)

    scan = world.scan()

    assert {name: titles(scan, name) for name in ROWS} == {name: expected(world, name) for name in EXPECTED}
    assert all(item["bytes"] and item["classification"] == "skipped_protected" for item in scan["items"])
    assert sorted(note["harness"] for note in scan["notes"] if note["code"] == "report-only") == sorted(EXPECTED)
    assert scan["plan"] is None
    private = [path for path, entry in world.snapshot().items() if PRIVATE in str(entry)]
    listed = [path for item in scan["items"] for path in item["paths"]]
    assert private
    assert [path for path in private if any(is_within(path, each) for each in listed)] == []


def test_every_large_item_gets_advice_at_its_own_place(world, monkeypatch):
    for module in ("sources.piles.interpreter", "scan.advice"):
        monkeypatch.setattr(f"reclaimd.{module}.TRIVIAL_BYTES", 1)
    populate_rows(world)

    scan = world.scan()

    for item in scan["items"]:
        advice = [
            each for each in scan["advice"] if (each["harness"], each["bytes"]) == (item["harness"], item["bytes"])
        ]
        assert any(is_within(path, each["path"]) for each in advice for path in item["paths"]), item["title"]
    assert "openclaw sessions cleanup --all-agents" in [each["command"] for each in scan["advice"]]


def test_advice_on_an_item_in_two_editors_points_into_the_one_with_more(world):
    tasks = "globalStorage/rooveterinaryinc.roo-cline/tasks"
    world.write(user_directory(world) / tasks / "a/ui_messages.json")
    large = world.write(user_directory(world, "Cursor") / tasks / "b/ui_messages.json", LARGE)

    assert [each["path"] for each in world.scan()["advice"]] == [str(large.parent)]


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_an_absent_harness_is_not_mentioned_though_its_neighbours_are_there(world, claude, platform):
    world.platform = platform
    claude.session()
    for caches, apps in ((".cache", ".config"), ("Library/Caches", "Library/Application Support")):
        world.write(f"{caches}/ms-playwright/chromium-1200/chrome")
        world.write(f"{apps}/Claude/claude_desktop_config.json")
    world.write(".local/share/zed/languages/server")
    world.write(".gemini/antigravity.txt")

    assert [each["harness"] for each in world.scan()["harnesses"]] == ["claude", "gemini", "packages"]


def test_the_names_are_known_without_importing_the_table():
    code = "import sys, reclaimd.sources as sources; print(*sources.NAMES, *sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", code], cwd=PROJECT_ROOT / "daemon", text=True).split()

    assert set(EXPECTED) <= set(words)
    assert "reclaimd.sources.piles.harnesses" not in words


@pytest.mark.parametrize(
    ("name", "variable", "usual"),
    [
        ("kiro", "VSCODE_APPDATA", ".config"),
        ("openclaw", "OPENCLAW_STATE_DIR", ".openclaw"),
        ("kimi", "KIMI_CODE_HOME", ".kimi-code"),
        ("vibe", "VIBE_HOME", ".vibe"),
        ("crush", "CRUSH_GLOBAL_DATA", ".local/share/crush"),
        ("amp", "AMP_DATA_HOME", ".local/share/amp"),
        ("continue", "CONTINUE_GLOBAL_DIR", ".continue"),
    ],
)
def test_a_variable_moves_a_root_and_the_service_is_told_of_it(world, name, variable, usual):
    world.platform = "linux"
    populate(world, name)
    world.variables[variable] = str((world.home / usual).rename(world.home / "a | b * [$c]"))

    assert titles(world.scan("--harness", name), name) == expected(world, name)
    assert variable in source_named(name).agent.variables


def test_droids_variable_replaces_the_home(world):
    populate(world, "droid")
    moved = world.write("other/.factory/sessions/a.jsonl")
    world.variables["FACTORY_HOME_OVERRIDE"] = str(world.home / "other")

    assert world.scan().item(harness="droid")["paths"] == [str(moved)]


def test_configured_roots_replace_the_usual_ones_and_are_told_apart_by_name(world):
    populate(world, "cursor")
    chat = world.write("disk/agent/chats/1/a/store.db").parent
    database = world.write("disk/User/globalStorage/state.vscdb")
    world.configure('[harnesses.cursor]\nroots = ["~/disk/agent", "~/disk/User"]')

    assert {item["path"] for item in world.scan()["items"]} == {str(chat), str(database)}


@pytest.mark.parametrize("arguments", [(), ("--harness", "gemini")])
def test_antigravity_is_not_geminis_other(world, arguments):
    populate(world, "gemini")
    other = harness(world.scan(*arguments), "gemini")["other_bytes"]
    populate(world, "antigravity")

    gemini = harness(world.scan(*arguments), "gemini")

    assert gemini["other_bytes"] == pytest.approx(other, abs=1024)
    assert gemini["elsewhere_bytes"] == du(*world.home.glob(".gemini/antigravity*"))


def test_a_virtual_machine_counts_as_the_blocks_that_it_takes(world):
    disk = world.write(user_directory(world, "Claude").parent / "vm_bundles/claudevm.bundle/rootfs.img")
    with disk.open("r+b") as stream:
        stream.truncate(10**10)

    assert world.scan().item(harness="claude_desktop")["bytes"] == du(disk.parent) < 10**6


def test_crush_is_followed_to_a_moved_data_directory_whatever_else_its_list_holds(world):
    shop, api = world.home / "shop", world.home / "api"
    listed = [{"path": str(shop), "data_dir": str(world.home / "data")}, {"path": str(api), "data_dir": ".crush"}]
    strays = [7, {"path": "relative"}, {"path": str(world.home / "gone")}, {"path": str(api), "data_dir": "a\0"}]
    world.write(".local/share/crush/projects.json", json.dumps({"projects": strays + listed}))
    databases = {str(world.write("data/crush.db")): str(shop), str(world.write(api / ".crush/crush.db")): str(api)}
    world.write("data/thesis.txt", LARGE)

    scan = world.scan()

    assert {item["path"]: item["project"] for item in scan["items"]} == databases
    assert scan["advice"] == []


def test_crushs_database_in_an_agents_clone_stays_and_is_counted_once(world):
    repos = Repos(world)
    clone, control = repos.clone("used"), repos.clone("control")
    register(world, repos.main)
    database = world.write(clone / ".crush/crush.db")
    world.write(clone / ".crush/.gitignore", "*\n")
    world.write(".local/share/crush/projects.json", json.dumps({"projects": [{"path": str(clone)}]}))
    scan = world.scan()
    assert scan.item(harness="crush")["bytes"] + scan.item(path=str(clone))["bytes"] == du(clone)

    world.apply(scan)

    assert (database.exists(), control.exists()) == (True, False)


def test_clines_checkpoints_get_no_command_while_its_tasks_cannot_be_listed(world):
    root, project = user_directory(world) / "globalStorage/saoudrizwan.claude-dev", world.write("shop/a.py").parent
    world.write(root / "checkpoints/1/.git/config", f"[core]\n\tworktree = {project}\n")
    world.write(root / "checkpoints/1/.git/pack", LARGE)
    (root / "tasks").mkdir()
    assert [bool(each["command"]) for each in world.scan()["advice"]] == [True]

    with mode(root / "tasks", 0):
        assert [each["command"] for each in world.scan()["advice"]] == [None]


def test_a_full_source_can_include_a_row(world):
    thread, reader, row = world.write(".local/share/amp/threads/T-a.json", LARGE), Reader(), ROWS["amp"]
    file = world.write("own/threads/a.json")
    own = Root("own", str(file.parents[1]))
    log = Item("id", "amp", Kind.LOG, "a.json", (reader.file(own.path, str(file)),), 0.0)
    note = Note("amp", "own", "A note.")
    advice = Advice("amp", own.path, 1, "Some advice.")
    findings = Findings(items=[log], notes=[note], advice=lambda: [advice], recheck=lambda item: item.title)

    roots = [own, *interpreter.locate_row(row, Search(env=world.env))]
    both = interpreter.with_row(findings, row, roots, reader, world.env)

    assert [item.path for item in both.items] == [str(file), str(thread)]
    assert [each.code for each in both.notes] == ["own", "report-only"]
    assert [each.path for each in both.advice()] == [own.path, str(thread)]
    assert both.recheck(log) == "a.json"
