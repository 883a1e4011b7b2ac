"""psutil's C code for macOS raises errors that it does not document."""

import os
import subprocess
import threading
import time

import psutil
import pytest

from reclaimd.host import macos

pytestmark = pytest.mark.darwin
FAILURES = [
    ("cmdline", SystemError("<built-in function proc_cmdline> returned a result with an exception set")),
    ("cmdline", OSError(0, "Undefined error")),
    ("open_files", RuntimeError("proc_pidinfo(PROC_PIDLISTFDS) 2/2 syscall failed")),
    ("open_files", psutil.AccessDenied()),
    ("cwd", psutil.ZombieProcess(1)),
]


def spawn_named(world, name, *arguments, directory=None):
    """Start a shell through a link, so that the process has this name even if its arguments cannot be read."""
    (link := world.base / "bin" / name).parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to("/bin/sh")
    command = [link, *(arguments or ["-c", "echo; read line"])]
    process = world.own(subprocess.Popen(command, cwd=directory, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    process.stdout.readline()
    return process


def fail_for(process, method, error, monkeypatch):
    real = getattr(psutil.Process, method)

    def failing(each):
        if each.pid == process.pid:
            raise error
        return real(each)

    monkeypatch.setattr(psutil.Process, method, failing)


@pytest.mark.parametrize(
    ("method", "error", "name", "stays"),
    [*((*each, "Finder", False) for each in FAILURES), (*FAILURES[0], "claude", True), (*FAILURES[2], "claude", True)],
)
def test_a_process_that_fails_matters_only_if_it_is_the_harness(world, claude, monkeypatch, method, error, name, stays):
    session, held = claude.session(), claude.session()
    scan = world.scan()
    fail_for(spawn_named(world, name), method, error, monkeypatch)
    world.spawn("tail", hold=[held.transcript])

    receipt = world.apply(scan)

    assert (session.transcript.exists(), held.transcript.exists()) == (stays, True)
    assert ("cannot see what" in receipt.session(session.id)["reason"]) == stays


def test_an_interpreter_whose_arguments_fail_could_be_the_harness(world, claude, monkeypatch):
    session, node = claude.session(), spawn_named(world, "node")
    assert world.scan().session(session.id)["classification"] == "candidate"

    fail_for(node, *FAILURES[0], monkeypatch)

    assert world.scan().session(session.id)["classification"] == "skipped_ambiguous"


def test_a_process_whose_files_are_hidden_still_shows_its_directory(world, claude, monkeypatch):
    session = claude.session(scratchpad=True)
    fail_for(world.spawn("zsh", directory=session.scratchpad), "open_files", psutil.AccessDenied(), monkeypatch)

    assert world.scan().item(kind="scratchpad")["classification"] == "skipped_running_session"


def test_a_listing_that_fails_is_blind(world, claude, monkeypatch):
    session = claude.session()
    scan = world.scan()

    def pids():
        raise OSError(12, "Cannot allocate memory")

    monkeypatch.setattr(psutil, "pids", pids)

    assert "the processes cannot be listed (Cannot allocate memory)" in world.apply(scan).session(session.id)["reason"]
    assert session.transcript.exists()


def test_a_script_is_known_behind_a_framework_python(world, claude):
    session = claude.session()
    assert world.scan().session(session.id)["classification"] == "candidate"
    world.write(script := world.home / "bin/claude", "echo; read line")
    spawn_named(world, "Python.app/Contents/MacOS/Python", script, directory=session.project)

    assert world.scan().session(session.id)["classification"] == "skipped_running_session"


@pytest.fixture
def hang(monkeypatch):
    """A function that blocks until the test ends, as a stat on a dead mount does. `calls` has each caller's thread."""
    monkeypatch.setattr(macos, "ANSWER_SECONDS", 0.5)
    monkeypatch.setattr(macos, "_hung", {})
    released = threading.Event()

    def block():
        block.calls.append(threading.current_thread())
        released.wait()

    block.calls = []
    yield block
    released.set()


@pytest.mark.parametrize(("name", "stays"), [("Finder", False), ("claude", True)])
@pytest.mark.parametrize("method", ["open_files", "cwd"])
def test_processes_that_hang_are_unreadable_and_share_one_wait(world, claude, monkeypatch, hang, method, name, stays):
    session, held = claude.session(), claude.session()
    stuck = {spawn_named(world, name).pid, *(world.spawn("tail").pid for _ in range(40))}
    world.spawn("tail", hold=[held.transcript])
    real = getattr(psutil.Process, method)
    monkeypatch.setattr(psutil.Process, method, lambda each: hang() if each.pid in stuck else real(each))

    started = time.monotonic()
    unreadable = {each.pid for each in world.env.processes().processes if not each.readable}
    assert time.monotonic() - started < len(stuck) * macos.ANSWER_SECONDS / 2
    world.reclaim()

    assert (unreadable, session.transcript.exists(), held.transcript.exists()) == (stuck, stays, True)
    assert [thread.daemon for thread in hang.calls] == [True] * len(stuck)  # Asked once, and no bar to exiting.


def test_an_open_file_that_hangs_hides_no_other(world, monkeypatch, hang):
    dead, live, real = world.write("share/dead.log"), world.write("live.log"), os.stat
    pid = world.spawn("tail", hold=[dead, live]).pid
    process = world.env.processes().find(pid)
    monkeypatch.setattr(os, "stat", lambda path, **options: hang() if path == str(dead) else real(path, **options))

    assert [file.path for file in macos.open_files(process)] == [str(live)]
