import subprocess
import sys

import pytest

from support.service import Service


@pytest.fixture(autouse=True)
def quiet(world):
    """No desktop, no alert about whatever else this machine writes, and no warning that old sessions will be swept."""
    world.variables |= {
        "RECLAIMD_NOTIFY__DESKTOP": "false",
        "RECLAIMD_NOTIFY__MUTE": '["harness-sweep"]',
        "RECLAIMD_ALERTS__MIN_FREE": "0B",
        "RECLAIMD_ALERTS__GROWTH_PER_HOUR": "999999TB",
    }


@pytest.fixture
def service(world):
    service = Service(world)
    yield service
    service.close()


_WRITE = """
import itertools, os, sys, time
path, mode = sys.argv[1:]
file = None if mode in ("many", "reopened") else open(path, "ab", buffering=0)
if mode == "deleted":
    os.unlink(path)
for number in itertools.count():
    (file or open(f"{path}/{number}.log" if mode == "many" else path, "ab", buffering=0)).write(b"x" * 20_000)
    if number == 0:
        print(flush=True)
    time.sleep(0.02)
"""


@pytest.fixture
def writer(world):
    """Starts writing a megabyte a second: to "one" file, a "deleted" or "reopened" one, or "many" in a directory."""

    def start(path, mode="one"):
        process = subprocess.Popen([sys.executable, "-c", _WRITE, path, mode], stdout=subprocess.PIPE)
        world.own(process).stdout.readline()
        return process

    return start
