"""Finder leaves a .DS_Store in any folder that it shows."""

import os

import pytest

from reclaimd.sources import NAMES
from support.opencode import JSON, OpenCode
from support.stores import populate

FINDER_BYTES = b"\0\0\0\1Bud1"


def browse_in_finder(world, top):
    for folder, folders, _files in os.walk(top):
        folders[:] = [
            name for name in folders if name not in (".git", "worktrees") and f"{folder}/{name}" != str(world.state)
        ]
        world.write(f"{folder}/.DS_Store", FINDER_BYTES)


def test_it_changes_no_items_verdict_or_title(world):
    populate(world, *(name for name in NAMES if name != "leftovers"))  # Any change in one keeps it.

    def verdicts():
        scan = world.scan(*(word for name in NAMES for word in ("--harness", name)))
        return {(item["harness"], item["path"], item["title"], item["classification"]) for item in scan["items"]}

    before = verdicts()
    browse_in_finder(world, world.home)
    browse_in_finder(world, world.tmp)

    assert verdicts() == before


@pytest.mark.parametrize(("name", "left"), [(".DS_Store", False), ("notes.txt", True)])
def test_it_goes_with_an_opencode_session_that_any_other_stray_file_keeps(world, name, left):
    opencode = OpenCode(world, JSON)
    child = opencode.session(parent=opencode.session())
    for folder in (path for path in child.paths if path.is_dir()):
        world.write(folder / name, FINDER_BYTES)

    preview = world.run("subagents", "--all", "--format", "json")
    if preview.code == 0:
        world.run("approve", preview.json["plan"]["id"], "--yes")

    assert bool(opencode.traces_of(child)) == left
