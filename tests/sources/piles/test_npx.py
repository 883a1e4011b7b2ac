"""What `npx` and `pnpm dlx` install, in their own caches and in Zed's."""

import json
import os
import time

import pytest

from support.disk import du
from support.npx import dlx, npx, with_agent

ZED = ".local/share/zed/node/cache"
pytestmark = pytest.mark.usefixtures("agent")


@pytest.fixture
def agent(world):
    with_agent(world)


def test_idle_entries_are_titled_by_package_and_deleted_whole(world):
    entries = [npx(world, "@acme/page-mcp", "1.2.0", spec="@acme/page-mcp@latest"), dlx(world)]
    others = [world.write(".npm/_npx/notes/mine.txt"), world.write(".npm/_cacache/index-v5/0a/1b")]

    receipt = world.reclaim()

    titles = {(item["title"], item["loss"]) for item in receipt["items"]}
    assert titles == {("@acme/page-mcp@1.2.0 (npx)", "rebuildable"), ("cow-mcp@1.0.0 (pnpm dlx)", "rebuildable")}
    assert [path.exists() for path in (*entries, *others)] == [False, False, True, True]


@pytest.mark.parametrize("make", [npx, dlx])
@pytest.mark.parametrize("sign", ["script", "parent", "start"])
def test_an_entry_that_is_started_after_the_plan_stays(world, make, sign):
    used, control = make(world, "used"), make(world, "control")
    scan = world.scan()
    if sign == "script":
        world.spawn("node", next(used.rglob("index.js")))
    elif sign == "parent":  # The server itself has replaced its command line with a title.
        world.spawn("npm exec used@1.0.0") if make is npx else world.spawn("pnpm", "dlx", "used")
    else:
        world.set_age(used, days=0)

    world.apply(scan)

    assert (used.exists(), control.exists()) == (True, False)


def test_running_one_version_keeps_no_other(world):
    old, running = npx(world, version="1.0.0"), npx(world, version="2.0.0")
    world.spawn("npm exec page-mcp@2.0.0")

    world.reclaim()

    assert (old.exists(), running.exists()) == (False, True)


@pytest.mark.parametrize("make", [npx, dlx])
@pytest.mark.parametrize(("name", "stays"), [("memory.json", True), ("index.js", True), ("../.cache/jiti/a", False)])
def test_a_file_written_after_the_install_keeps_the_entry(world, make, name, stays):
    entry = make(world, "memory")
    file = world.write(next(entry.rglob("index.js")).parent / name, "what the agent remembers")
    os.utime(file, (time.time() + 3600,) * 2)

    assert world.scan().item(path=str(entry))["reason"].endswith(f"/{name} changed after the install") == stays
    world.reclaim()

    assert entry.exists() == stays


@pytest.mark.parametrize("make", [npx, dlx])
@pytest.mark.parametrize(
    ("name", "written", "marked", "stays"),
    [
        pytest.param("index.js", 15, 600, True, id="a fix before an upgrade"),
        pytest.param("index.js", 0, 600, False, id="only an upgrade"),
        pytest.param("notes.jsonl", 1.3, 1, True, id="data of the first run"),
        pytest.param("../../notes.jsonl", 15, 600, True, id="data beside node_modules"),
        pytest.param("../../package.json", 1.3, 1, False, id="the runner's own file"),
        pytest.param("../.cache/notes.jsonl", 600, 1, True, id="data in the folder for caches"),
        pytest.param("__pycache__/a.pyc", 600, 1, False, id="bytecode"),
    ],
)
def test_a_file_is_compared_with_its_own_package_and_with_the_mark(world, make, name, written, marked, stays):
    entry, start = make(world), time.time() - 3600
    package = next(entry.rglob("index.js")).parent
    (package / name).parent.mkdir(exist_ok=True)
    (package / name).touch()
    for path in entry.rglob("*"):
        os.utime(path, (start, start))
    os.utime(package / name, (start + written,) * 2)
    os.utime(next(package.parent.glob(".*")), (start + marked,) * 2)

    world.reclaim()

    assert entry.exists() == stays


@pytest.mark.parametrize("lost", [True, False])
def test_an_entry_stays_if_the_tarball_that_it_came_from_is_gone(world, lost):
    entry, tarball = npx(world), world.write("tool.tgz")
    world.write(entry / "package.json", json.dumps({"dependencies": {"page-mcp": "file:../../../tool.tgz"}}))
    if lost:
        tarball.unlink()

    world.reclaim()

    assert entry.exists() == lost


def test_only_the_bytes_that_the_store_does_not_share_are_promised(world):
    entry = dlx(world)
    stored = world.write(".local/share/pnpm/store/v11/files/0a/1b", "x" * 10**6)
    os.link(stored, next(entry.rglob("index.js")).with_name("large.js"))

    assert world.scan().item(path=str(entry))["bytes"] == du(entry) - du(stored)


@pytest.mark.parametrize("setting", ["variable", "npmrc"])
def test_npms_cache_may_be_moved(world, setting):
    entry = npx(world, cache="disk/npm cache")
    if setting == "variable":
        world.variables["npm_config_cache"] = str(world.home / "disk/npm cache")
    else:
        world.write(".npmrc", "fund=false\r\ncache = ~/disk/npm cache\r\n")

    assert world.scan().item(harness="npx")["path"] == str(entry)


@pytest.mark.parametrize("cache", [ZED, "Library/Application Support/Zed/node/node-v24.1.0-darwin-arm64/cache"])
def test_zed_keeps_the_newest_copy_of_each_agent(world, cache):
    copies = [("acp", "0.10.0"), ("acp", "0.9.0"), ("acp", "0.8.0"), ("gemini", "0.1.0")]
    entries = [npx(world, package, version, cache=cache) for package, version in copies]

    receipt = world.reclaim()

    assert {item["harness"] for item in receipt["items"]} == {"zed"}
    assert [entry.exists() for entry in entries] == [True, False, False, True]


def test_zeds_older_copy_stays_if_the_newest_is_deleted_after_the_plan(world):
    old, new = npx(world, version="1.0.0", cache=ZED), npx(world, version="2.0.0", cache=ZED)
    scan = world.scan()
    new.rename(world.base / "away")

    assert world.apply(scan).item(path=str(old))["outcome"] == "skipped"


def test_cleanup_takes_none_of_them(world, claude):
    npx(world), npx(world, cache=ZED), npx(world, version="2.0.0", cache=ZED), claude.session()

    report = world.run("cleanup", "--all", "--older-than", "7d", "--format", "json").json

    assert {item["harness"] for item in report["items"]} == {"claude"}
