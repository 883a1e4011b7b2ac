"""A running service whose state directory, lock, record, package or Python is taken from under it."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from reclaimd.service.logs import rotate_log
from support.listeners import Desktop
from support.service import notify_socket
from support.world import PROJECT_ROOT, wait_for


def status(world):
    return world.run("status", "--format", "json").json


@pytest.fixture
def desktop(world, quiet):
    world.variables["RECLAIMD_NOTIFY__DESKTOP"] = "true"
    return Desktop(world)


@pytest.fixture
def package(world, service):
    """A copy of the package, from which the service runs."""
    copy = shutil.copytree(PROJECT_ROOT / "daemon/reclaimd", world.base / "library/reclaimd")
    service.variables["PYTHONPATH"] = f"{copy.parent}:{PROJECT_ROOT / 'tests'}"
    return copy


def upgrade(package):
    with (package / "__init__.py").open("a") as file:
        file.write('__version__ = "99.0"\n')


@pytest.mark.parametrize("lost", [".", "history.db"])
def test_after_losing_its_state_it_is_seen_again_and_makes_a_new_plan(world, claude, service, lost):
    session = claude.session()
    service.start().wait_for("scanned")

    (world.state / lost).rename(world.base / "gone")

    service.wait_for("scanned", 2)
    wait_for(lambda: status(world)["pid"] == service.process.pid)
    (plan,) = status(world)["plans"]
    assert world.run("approve", plan["id"], "--yes").code == 0
    service.wait_for("plan applied")
    assert not session.transcript.exists()


def test_a_replaced_lock_file_is_locked_again(world, service):
    service.start()

    world.write("new.lock", "").rename(world.state / "service.lock")

    service.wait_for("lock taken again")
    assert "already running" in world.run("run", "--once").err


def test_it_gives_way_to_a_service_that_took_the_new_lock(world, service):
    service.start()
    other = world.write("other.lock", "")
    world.spawn("reclaimd", lock=[other])

    other.rename(world.state / "service.lock")

    assert service.process.wait(60) == 1
    assert "another service started" in service.log


def test_a_state_directory_that_cannot_be_made_again_is_reported(world, service, desktop):
    service.start().wait_for("scanned")

    service.process.send_signal(signal.SIGSTOP)
    os.waitpid(service.process.pid, os.WUNTRACED)
    shutil.rmtree(world.state)
    world.state.touch()
    service.process.send_signal(signal.SIGCONT)

    assert service.process.wait(60) == 1
    assert f"{world.state} cannot be used" in desktop.calls[-1][-1]


def test_it_restarts_itself_after_an_upgrade(world, service, package):
    listener, address = notify_socket()
    with listener:
        service.start(NOTIFY_SOCKET=address)
        upgrade(package)

        words = (listener.recv(100).split()[0] for _ in iter(int, 1))
        news = (word for word in words if word != b"WATCHDOG=1")
        assert [next(news) for _ in range(3)] == [b"READY=1", b"RELOADING=1", b"READY=1"]

    report = status(world)
    assert report["pid"] == service.process.pid
    assert "release 99.0" in report["problems"][0]


def test_an_upgrade_waits_for_the_plan_under_way(world, claude, service, package):
    claude.session(), claude.session()
    scan, gate = world.scan(), service.gate("reclaimd.reclaim.apply.remove_item")
    world.write(world.inbox / "plan.toml", world.ballot(scan))
    listener, address = notify_socket()
    with listener:
        service.start(NOTIFY_SOCKET=address).wait_at(gate)
        upgrade(package)
        listener.settimeout(0)
        with suppress(BlockingIOError):
            while listener.recv(100):
                continue
        listener.settimeout(60)
        assert [listener.recv(100) for _ in range(6)] == [b"WATCHDOG=1"] * 6

    gate.unlink()

    service.wait_for("ready", 2)
    assert world.receipt(scan)["result"] == "complete"


def test_a_removed_package_is_reported(service, package, desktop):
    service.start().wait_for("scanned")

    shutil.rmtree(package)
    package.with_suffix(".py").write_text("raise ImportError('no reclaimd')")  # Hides any other installation.

    assert service.process.wait(60) == 2
    (call,) = desktop.calls
    assert "no longer starts: ImportError: no reclaimd" in call[-1]


def test_a_moved_python_is_reported(world, service, desktop):
    python = world.base / "python"
    python.symlink_to(sys.executable)
    service.python, service.variables["PYTHONPATH"] = python, ":".join(filter(None, sys.path))
    service.start().wait_for("scanned")

    python.unlink()

    assert service.process.wait(60) == 2
    (call,) = desktop.calls
    assert f"{python}: No such file or directory" in call[-1]
    assert "reclaimd install" in service.log
    assert "Traceback" not in service.log


@pytest.mark.parametrize(
    "order",
    [b"creclaimd.service.renamed\nscan\n.", pickle.dumps(("reclaimd.commands:scan", None, None, None, ()))],
    ids=["a function", "a name"],
)
def test_a_child_tells_an_older_service_that_it_was_upgraded(world, order):
    process = world.start("run", "--job", stdin=subprocess.PIPE, text=False)

    answer, complaint = process.communicate(order)

    assert "upgraded" in pickle.loads(answer)[1][0]
    assert complaint == b""


def test_launchds_log_is_opened_again_after_it_was_deleted(world):
    log = world.write(world.state / "service.log", "")
    kept = os.dup(2)
    try:
        with log.open("a") as file:
            os.dup2(file.fileno(), 2)
        log.unlink()
        world.platform = "darwin"
        rotate_log(world.context)
        os.write(2, b"still here")
    finally:
        os.dup2(kept, 2)
        os.close(kept)

    assert log.read_text() == "still here"
