import os
import subprocess

import pytest

NOBODY = 65534


@pytest.mark.parametrize("command", ["scan", "status", "keep", "install", "uninstall", "run --once", "restore"])
def test_another_users_home_is_refused_before_anything_is_written(world, claude, monkeypatch, command):
    claude.session()
    before, other = sorted(world.base.rglob("*")), os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: other)

    run = world.run(*command.split())

    assert run.code == 2
    assert f"the home {world.home} belongs to" in run.err
    assert sorted(world.base.rglob("*")) == before


@pytest.mark.skipif(os.getuid() != 0, reason="giving a directory away needs root")
@pytest.mark.parametrize("variable", ["XDG_STATE_HOME", "XDG_DATA_HOME"])
def test_root_writes_nothing_below_a_users_directory(world, variable):
    (theirs := world.base / "theirs").mkdir()
    world.variables[variable] = f"{theirs}/.local"
    os.chown(theirs, NOBODY, NOBODY)

    run = world.run("keep", world.home)

    assert (run.code, list(theirs.iterdir())) == (2, [])
    os.chown(theirs, 0, 0)
    assert world.run("keep", world.home).code == 0


@pytest.mark.parametrize("name", ["notes.txt", "inbox/letter.txt", "history.db", "plans"])
def test_a_state_dir_with_other_files_is_not_taken_over(world, name):
    world.write(f"Documents/{name}")
    world.configure('state_dir = "~/Documents"')
    before, bits = world.snapshot(), (world.home / "Documents").stat().st_mode

    run = world.run("run", "--once")

    assert run.code == 2
    assert f"contains other files, such as {name.partition('/')[0]}" in run.err
    assert (world.snapshot(), (world.home / "Documents").stat().st_mode) == (before, bits)


def test_an_empty_state_dir_is_taken_and_stays_ours_when_a_file_is_added(world):
    (world.home / "disk/lost+found").mkdir(parents=True)
    world.configure('state_dir = "~/disk"')
    assert world.run("scan").code == 0
    world.write("disk/notes.txt")
    (world.home / "disk/rejected").rmdir()

    assert world.run("scan").code == 0


@pytest.mark.skipif(os.getuid() != 0, reason="starting another user's process needs root")
def test_root_sees_another_users_harness_in_a_store_that_it_was_pointed_at(world, claude):
    running, control = claude.session(), claude.session(project="src/other")
    options = {"executable": "/bin/sleep", "cwd": running.project, "user": NOBODY}
    world.own(subprocess.Popen(["claude", "600"], **options))

    world.reclaim()

    assert (running.transcript.exists(), control.transcript.exists()) == (True, False)
