import os
import sys
from contextlib import nullcontext

import pytest

from reclaimd.host.environment import ROOT_VARIABLE
from reclaimd.reclaim import inbox
from support.claude import Claude
from support.codex import Codex
from support.darwin import as_darwin, runs_again
from support.isolation import confine
from support.world import World


def pytest_addoption(parser):
    parser.addoption("--whole-sweep", action="store_true", help="inject faults at every operation, not at a sample")
    parser.addoption("--whole-darwin", action="store_true", help="repeat as Darwin all that can be, not a sample")


def pytest_configure(config):
    config.addinivalue_line("markers", "darwin: runs in a world that is made like a Mac")
    config.addinivalue_line("markers", "linux_only: needs what a Mac cannot show, so it is not repeated as Darwin")


def pytest_generate_tests(metafunc):
    if sys.platform == "linux" and runs_again(metafunc.definition, whole=metafunc.config.getoption("--whole-darwin")):
        again = pytest.param("darwin", marks=pytest.mark.darwin)
        metafunc.parametrize("world", ["linux", again], indirect=True)


@pytest.fixture(autouse=True)
def world(request, tmp_path, monkeypatch):
    """Every test gets its own home and /tmp, and fails if it has a root anywhere else."""
    world = World(tmp_path.resolve())
    for name in list(os.environ):
        if name != "PATH" and not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(world.home))
    monkeypatch.setenv("TMPDIR", str(world.tmp))
    monkeypatch.setenv(ROOT_VARIABLE, str(world.base))
    monkeypatch.chdir(world.base)
    confine(monkeypatch, world.base)
    monkeypatch.setattr(inbox, "SETTLE_SECONDS", 0)
    with as_darwin(world, monkeypatch) if request.node.get_closest_marker("darwin") else nullcontext():
        world.env.activate()
        yield world
    world.close()


@pytest.fixture
def claude(world):
    return Claude(world)


@pytest.fixture
def codex(world):
    return Codex(world)
