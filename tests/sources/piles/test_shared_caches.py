"""The package managers' caches, which are only reported, and how shared piles are counted."""

import json
import os
import re
import shutil
from dataclasses import replace

import pytest

from reclaimd.model import Target
from reclaimd.shapes import Shape
from reclaimd.sources import SHARED, source_named
from reclaimd.sources.base import Search
from support.audit import on_open
from support.disk import du
from support.npx import dlx, npx, with_agent
from support.packages import CACHES
from support.stores import populate

LARGE = b"x" * 11 * 10**6


def advice(world, *options):
    (found,) = [each for each in world.scan(*options)["advice"] if each["harness"] == "packages"]
    return found


def link(world, file, path):
    (world.home / path).parent.mkdir(parents=True, exist_ok=True)
    os.link(file, world.home / path)


@pytest.mark.parametrize("command", list(CACHES)[:4])
def test_a_cache_gets_its_total_its_unlinked_part_and_its_command_and_is_never_offered(world, command):
    with_agent(world)
    folder, name = CACHES[command]
    file = world.write(f"{folder}/{name}", LARGE)
    link(world, file, f"{folder}/twin/in-the-cache")
    link(world, used := world.write(file.with_name("used"), LARGE * 2), "src/shop/used")

    scan, said = world.scan(), advice(world)

    assert (scan["plan"], scan.item(harness="packages")["bytes"]) == (None, du(world.home / folder))
    assert (said["command"], said["bytes"]) == (command, du(world.home / folder) - du(used))
    assert "No project links to 11 MB of the 33 MB in" in said["text"]


def test_what_projects_reach_by_symbolic_links_counts_as_linked(world):
    with_agent(world)
    world.write("Library/pnpm/store/v11/files/0a/unused", LARGE)
    link(world, world.write("Library/pnpm/store/v11/files/0b/used", LARGE), "Library/pnpm/store/v11/links/a/used")

    assert advice(world)["bytes"] == pytest.approx(len(LARGE), rel=0.01)


def test_a_browser_is_linked_while_an_installed_playwright_asks_for_it(world):
    with_agent(world)
    for name in ("chromium_headless_shell-1200", "chromium_headless_shell-1100", "mcp-chrome-1234567"):
        world.write(f".cache/ms-playwright/{name}/program", LARGE)
    wanted = {"browsers": [{"name": "chromium-headless-shell", "revision": "1200"}]}
    package = world.write("src/shop/node_modules/playwright-core/browsers.json", json.dumps(wanted)).parent
    world.write(".cache/ms-playwright/.links/1a2b", str(package))
    assert advice(world)["bytes"] == pytest.approx(len(LARGE), rel=0.01)

    shutil.rmtree(package)

    assert advice(world)["bytes"] == pytest.approx(2 * len(LARGE), rel=0.01)


def test_poetrys_environment_is_unlinked_if_its_project_is_missing(world):
    with_agent(world)
    for name in ("shop", "gone"):
        site = f".cache/pypoetry/virtualenvs/{name}-AbCdEfGh-py3.11/lib/python3.11/site-packages"
        world.write(f"{site}/{name}.pth", f"{world.home}/src/{name}\n"), world.write(f"{site}/core.so", LARGE)
    world.write("src/shop/pyproject.toml")

    assert advice(world)["bytes"] == du(*world.home.glob(".cache/pypoetry/virtualenvs/gone-*"))


def test_the_process_that_would_block_the_command_is_named(world):
    with_agent(world)
    world.write("disk/uv/archive-v0/a/core.so", LARGE)
    world.write(".config/uv/uv.toml", f'cache-dir = "{world.home}/disk/uv"\n')
    assert "blocks" not in advice(world)["text"]

    server = world.spawn("uvx", hold=[world.write("disk/uv/.lock")])

    assert f"(pid {server.pid}) holds its lock, which blocks the command" in advice(world)["text"]


def test_the_receipt_and_the_next_scan_say_which_cache_is_now_worth_pruning(world):
    with_agent(world)
    link(world, world.write(".cache/uv/archive-v0/a/core.so", LARGE), "src/shop/core.so")
    stored = world.write(".local/share/pnpm/store/v11/files/0a/1b", LARGE)
    os.link(stored, next(dlx(world).rglob("index.js")).with_name("large.js"))
    for number in range(40):  # So that the file lies below the directories whose stamps are compared.
        world.write(f".local/share/pnpm/store/v11/files/{number}/a")
    assert world.scan()["advice"] == []

    notes = world.reclaim()["notes"]

    assert [re.findall("`(.*)`", note) for note in notes] == [["pnpm store prune"]]
    assert advice(world)["command"] == "pnpm store prune"


@pytest.mark.parametrize("user", [None, "pnpm store prune", "npx playwright uninstall", "poetry env remove --all"])
def test_the_receipt_names_only_a_cache_that_the_deleted_folder_used(world, user):
    with_agent(world)
    files = {command: world.write(f"{folder}/{file}", LARGE) for command, (folder, file) in CACHES.items()}
    package = next(dlx(world).rglob("index.js")).parent
    if user == "pnpm store prune":
        os.link(files[user], package / "large.js")
    elif user == "npx playwright uninstall":
        world.write(".cache/ms-playwright/.links/1a2b", str(package))
    elif user:
        world.write(files[user].with_name("app.pth"), f"{package}\n")

    notes = world.reclaim()["notes"]

    assert not package.exists()
    assert re.findall("Worth pruning now, with `(.*?)`", " ".join(notes)) == ([user] if user else [])


@pytest.mark.parametrize(("platform", "named"), [("linux", []), ("darwin", ["pnpm store prune", "bun pm cache rm"])])
def test_on_a_mac_a_folder_may_have_had_clones_from_the_caches_of_its_language(world, platform, named):
    for folder, file in CACHES.values():
        world.write(f"{folder}/{file}", LARGE)
    source, env = source_named("packages"), replace(world.env, platform=platform)
    deleted = Target(str(world.home), f"{world.home}/src/shop/node_modules", Shape.TREE)

    notes = source.after_apply(list(source.locate(Search(env=env, configured=()))), [deleted], env)

    assert re.findall("Worth pruning now, with `(.*?)`", " ".join(notes)) == named


def test_a_repeat_scan_walks_only_what_changed_even_in_a_cache_that_is_in_daily_use(world):
    with_agent(world)
    for number in range(200):
        world.set_age(world.write(f".cache/uv/archive-v0/wheel-{number}/lib/a.py").parents[1], days=0)

    def walked():
        opened = []
        with on_open(lambda path, _flags, _module: opened.append(path)):
            assert world.scan().item(harness="packages")["bytes"] == du(world.home / ".cache/uv")
        return len({path for path in opened if "/wheel-" in path})

    assert (walked(), walked()) == (200, 0)
    world.write(".cache/uv/archive-v0/wheel-new/lib/a.py", LARGE)
    assert 0 < walked() < 30
    shutil.rmtree(world.home / ".cache/uv/archive-v0/wheel-new")
    assert walked() < 30
    world.now += 2 * 86400
    assert walked() == 200


def test_shared_piles_are_counted_apart_from_what_agents_hold(world, claude):
    world.write(claude.session().folder / "tool-results/large.txt", LARGE)
    world.write(".cache/uv/archive-v0/a/core.so", LARGE * 3)
    modules = npx(world) / "node_modules"
    world.write(modules / "page-mcp/large.js", LARGE * 2)
    (modules / ".package-lock.json").touch()  # An install writes this last.

    first, second, *_rest = world.run("scan").out.splitlines()

    assert first.startswith("Agents hold 11 MB: 11 MB reclaimable.")
    assert second == "Caches that other work shares hold another 55 MB: 22 MB reclaimable."
    assert "Agents hold 11 MB" in world.run("history").out
    assert {each["harness"] for each in world.scan()["harnesses"] if each["shared"]} == {"npx", "packages"}


def test_a_machine_without_an_agent_hears_nothing_of_them(world):
    populate(world, *SHARED)
    world.write(".config/Code/User/settings.json")
    assert {item["harness"] for item in world.scan()["items"]} == set(SHARED)

    (world.home / ".claude").rmdir()

    scan = world.scan()
    assert (scan["items"], scan["advice"]) == ([], [])


@pytest.mark.parametrize(("name", "stays"), [("a.cpython-313.pyc", False), ("notes.md", True)])
def test_kiro_crews_cache_is_deleted_if_it_is_only_bytecode(world, name, stays):
    file, other = world.write(f".kiro/crew/cache/pycache/usr/lib/{name}"), world.write(".kiro/crew/cache/models/a")

    world.reclaim()

    assert (file.exists(), other.exists()) == (stays, True)


def test_the_command_for_a_plugins_transcripts_selects_only_those(world, claude):
    mine, observed = claude.session(), claude.session(project=".claude-mem/observer-sessions")
    world.write(observed.folder / "tool-results/large.txt", LARGE)
    memory = world.write(".claude-mem/claude-mem.db")

    (said,) = world.scan()["advice"]
    world.reclaim(*said["command"].split()[2:])

    assert "claude-mem wrote 1 conversation" in said["text"]
    assert (observed.transcript.exists(), mine.transcript.exists(), memory.exists()) == (False, True, True)
