"""Old versions of the servers of VS Code and Cursor."""

import json

import pytest

from support.editor_servers import LAYOUTS, servers


def remaining(folders):
    return [number for number, folder in enumerate(folders) if folder.exists()]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_all_but_the_newest_are_old_versions(world, layout):
    folders = servers(world, layout)
    settings = world.write(".vscode-server/data/Machine/settings.json")

    receipt = world.reclaim()

    assert {item["kind"] for item in receipt["items"]} == {"version"}
    assert (remaining(folders), settings.exists()) == ([2], True)


def test_without_numbers_the_last_installed_is_the_newest(world):
    folders = servers(world, "cursor")
    for folder, days in zip(folders, (30, 20, 40), strict=True):
        (folder / "package.json").unlink()
        world.set_age(folder, days=days)

    world.reclaim()

    assert remaining(folders) == [1]


@pytest.mark.parametrize(("listing", "kept"), [("first", [0, 2]), ("damaged", [0, 1, 2])])
def test_the_last_used_stays_also_if_that_changed_after_the_plan(world, listing, kept):
    folders = servers(world)
    scan = world.scan()
    world.write(
        folders[0].parent / "lru.json", json.dumps([each.name for each in folders]) if listing == "first" else "["
    )

    world.apply(scan)

    assert remaining(folders) == kept


def test_without_a_list_the_newest_log_names_the_last_used(world):
    folders = servers(world, "vscode before its command line")
    for folder, days in zip(folders, (20, 30, 40), strict=True):
        world.set_age(world.write(f".vscode-server/.{folder.name}.log"), days=days)

    world.reclaim()

    assert remaining(folders) == [0, 2]


@pytest.mark.parametrize("sign", ["pid", "command line"])
def test_a_running_server_stays(world, sign):
    folders = servers(world)
    world.write(folders[0].parent / "lru.json", json.dumps([folders[2].name]))
    server = world.spawn("node", *([folders[0] / "server/main.js"] if sign == "command line" else []))
    if sign == "pid":
        world.write(folders[0] / "pid.txt", f"{server.pid}\n")
        world.set_age(folders[0], days=80)

    world.reclaim()

    assert remaining(folders) == [0, 2]
