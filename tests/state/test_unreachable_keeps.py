"""Nothing is deleted while the pins or the settings cannot be read."""

import json
from contextlib import contextmanager

import pytest

from support.system import mode


@contextmanager
def unreadable(directory):
    with mode(directory, 0):
        yield


@contextmanager
def dangling(directory):
    away = directory.rename(directory.with_name("away"))
    directory.symlink_to("not-mounted")
    yield
    directory.unlink()
    away.rename(directory)


def pin(world, session):
    assert world.run("keep", session.id).code == 0
    return world.home / ".local/share/reclaimd"


def keep_project(world, session):
    world.configure(f'[keep]\nprojects = ["{session.project}"]')
    return world.config.parent


@pytest.mark.parametrize("hide", [unreadable, dangling])
@pytest.mark.parametrize("above", [False, True])
@pytest.mark.parametrize("keep", [pin, keep_project])
def test_nothing_is_deleted_while_a_keep_cannot_be_reached(world, claude, keep, hide, above):
    kept, control = claude.session(project="src/kept"), claude.session()
    scan = world.scan()
    directory = keep(world, kept)

    with hide(directory.parent if above else directory):
        runs = [world.run("approve", scan.plan_id, "--yes"), world.run("scan")]

    assert all(run.code and "cannot read" in run.err and str(directory.parent) in run.err for run in runs)
    assert control.transcript.exists()
    world.apply(scan)
    assert (kept.transcript.exists(), control.transcript.exists()) == (True, False)


@pytest.mark.parametrize(("pinner", "applier"), [("~/a", ""), ("", "~/b"), ("~/a", "~/b")])
def test_a_pin_holds_under_any_data_home_and_can_be_removed_there(world, claude, pinner, applier):
    kept, control = claude.session(), claude.session()
    scan = world.scan()
    world.variables["XDG_DATA_HOME"] = pinner
    pin(world, kept)
    world.variables["XDG_DATA_HOME"] = applier

    world.apply(scan)

    assert (kept.transcript.exists(), control.transcript.exists()) == (True, False)
    assert world.run("keep", "--remove", kept.id).code == 0
    world.reclaim()
    assert not kept.transcript.exists()


def test_pins_on_a_disk_that_is_not_mounted_stop_everything(world, claude):
    kept = claude.session()
    world.variables["XDG_DATA_HOME"] = "~/disk/share"
    pin(world, kept)
    (world.home / "disk/share").rename(world.home / "away")

    run = world.run("scan")

    assert run.code == 1
    assert "Mount its disk, or remove its line from" in run.err


def test_pins_that_were_never_listed_are_listed_by_the_next_scan_that_sees_them(world, claude):
    kept, control = claude.session(project="src/kept"), claude.session()
    world.write("data/reclaimd/pins.json", json.dumps({"format": 1, "items": [], "paths": [str(kept.project)]}))
    world.variables["XDG_DATA_HOME"] = "~/data"
    world.scan()
    del world.variables["XDG_DATA_HOME"]

    world.reclaim()

    assert (kept.transcript.exists(), control.transcript.exists()) == (True, False)
