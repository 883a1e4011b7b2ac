import os
import shutil
import subprocess
import tomllib

import pytest

from support import versions
from support.build_output import LARGE
from support.claude import Claude
from support.codex import Codex
from support.disk import du
from support.world import DAY


def homes(scan):
    return {each["path"]: each for each in scan["advice"] if "more_roots" in each["text"]}


@pytest.mark.parametrize(
    "place",
    [
        ".codex-work",
        ".config/orca/codex-runtime-home/home",
        "Library/Application Support/orca/codex-accounts/a1/home",
        '.codex "old" é',
    ],
)
def test_another_home_is_only_measured_until_its_line_is_added(world, codex, place):
    usual, other = codex.thread(), Codex(world, world.home / place).thread()
    world.write(".codex-notes/README")

    for scan in (world.scan(), world.scan()):
        ((path, advice),) = homes(scan).items()
        assert (path, advice["bytes"]) == (str(world.home / place), du(world.home / place))
    assert not scan.where(session=other.id)
    line = advice["text"][advice["text"].index("more_roots") :]
    assert tomllib.loads(line) == {"more_roots": [f"~/{place}"]}

    world.configure(f"[harnesses.codex]\n{line}")

    assert not homes(world.scan())
    world.reclaim()
    assert not usual.rollout.exists()
    assert not other.rollout.exists()


def test_a_home_is_found_without_the_default_one_and_filters_apply(world):
    Claude(world, world.home / ".claude-work").session()
    (world.home / ".claude-link").symlink_to(".claude-work")

    assert set(homes(world.scan())) == {str(world.home / ".claude-work")}
    assert not homes(world.scan("--harness", "codex"))
    world.configure("[harnesses.claude]\nenabled = false")
    assert not homes(world.scan())


def test_the_home_of_a_running_agent_is_found(world):
    for name, home in (("mine", world.home), ("theirs", world.tmp)):
        Codex(world, world.base / name).thread()
        variables = {"HOME": str(home), "CODEX_HOME": str(world.base / name)}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        agent = subprocess.Popen(["codex", "-c", "echo; read line"], executable="/bin/sh", env=variables, **pipes)
        world.own(agent).stdout.readline()

    assert set(homes(world.scan())) == {str(world.base / "mine")}


def test_hard_links_into_the_scanned_home_are_not_counted_twice(world, codex):
    rollout = world.write(codex.thread().rollout, LARGE)
    twin = world.home / ".codex-work" / rollout.relative_to(codex.root)
    twin.parent.mkdir(parents=True)
    os.link(rollout, twin)

    (advice,) = homes(world.scan()).values()

    assert advice["bytes"] == du(world.home / ".codex-work") - du(rollout)
    assert "10 MB in hard links" in advice["text"]


def test_a_scan_under_another_home_is_no_fall_in_the_history(world, codex):
    def held_after_a_scan():
        world.now += DAY
        world.scan()
        return world.run("history", "--json").json["harnesses"][0]["bytes"]

    world.write(codex.root / "large", LARGE)
    (other := Codex(world, world.base / "other")).thread()
    before = held_after_a_scan()
    world.variables["CODEX_HOME"] = str(other.root)

    assert held_after_a_scan() == before
    assert "left out of the history" in homes(world.scan())[str(codex.root)]["text"]
    shutil.rmtree(codex.root)
    assert held_after_a_scan() < len(LARGE)


@pytest.mark.parametrize("install", [versions.claude, versions.codex, versions.cursor])
def test_setting_roots_does_not_hide_old_versions(world, install):
    installed = install(world)
    world.write("elsewhere/README")
    world.configure(f'[harnesses.{installed.harness}]\nroots = ["~/elsewhere"]')

    world.reclaim()

    assert (installed.old.exists(), installed.used.exists()) == (False, True)
