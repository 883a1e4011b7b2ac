import os

import pytest

from reclaimd.reclaim import inbox
from support.claude import Claude
from support.codex import Codex
from support.isolation import confine
from support.world import World


def pytest_addoption(parser):
    parser.addoption("--whole-sweep", action="store_true", help="inject faults at every operation, not at a sample")


@pytest.fixture(autouse=True)
def world(tmp_path, monkeypatch):
    """Every test gets its own home and /tmp, and fails if it has a root anywhere else."""
    world = World(tmp_path.resolve())
    for name in list(os.environ):
        if name != "PATH" and not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(world.home))
    monkeypatch.setenv("TMPDIR", str(world.tmp))
    monkeypatch.chdir(world.base)
    confine(monkeypatch, world.base)
    world.env.activate()
    monkeypatch.setattr(inbox, "SETTLE_SECONDS", 0)
    yield world
    world.close()


@pytest.fixture
def claude(world):
    return Claude(world)


@pytest.fixture
def codex(world):
    return Codex(world)
