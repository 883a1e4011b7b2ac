"""Ctrl-C, SIGTERM and SIGHUP end a command in the same clean way."""

import os
import signal
import subprocess
import termios

import pexpect
import pytest

from support.archives import archive_all, contents
from support.service import Service
from support.world import wait_for

every_signal = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])


@pytest.fixture(autouse=True)
def _hangups_are_not_ignored():
    """A test run under `nohup` would pass that on."""
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)


@pytest.fixture
def gated(world):
    gated = Service(world)
    yield gated
    gated.close()


def start(gated, *arguments):
    words, where = gated.command(*arguments)
    return gated.world.own(subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **where))


def at_terminal(world, *arguments, **variables):
    (program, *words), where = world.command(*arguments)
    env = where["env"] | {"TERM": "xterm"} | variables
    return pexpect.spawn(program, words, cwd=where["cwd"], env=env, encoding="utf-8", timeout=60)


def is_cooked(terminal):
    wanted = termios.ECHO | termios.ICANON
    return termios.tcgetattr(terminal.child_fd)[3] & wanted == wanted


@every_signal
def test_a_restore_is_taken_back_even_if_the_signal_comes_twice(world, claude, gated, number):
    claude.session(scratchpad=True), claude.session()
    plan = archive_all(world).plan_id
    before = contents(world)
    unpacked = gated.gate("reclaimd.reclaim.restoring.unpacking.Unpacker.unpack")
    undoing = gated.gate("reclaimd.reclaim.restoring.unpacking.Unpacker.undo", before=True)
    process = start(gated, "restore", "--plan", plan)
    gated.wait_at(unpacked)

    process.send_signal(number)
    wait_for(lambda: "pid" in undoing.read_text() or process.poll() is not None)
    process.send_signal(number)
    undoing.unlink()

    assert (process.communicate()[1], process.returncode) == ("", 128 + number)
    own = {str(path) for path in (unpacked, undoing, world.base / "clock")}
    assert {path: entry for path, entry in contents(world).items() if path not in own} == before


def test_a_file_that_has_just_been_restored_is_taken_back_too(world, claude, gated):
    claude.session()
    plan = archive_all(world).plan_id
    before, gate = set(claude.root.rglob("*")), gated.gate("os.link")
    process = start(gated, "restore", "--plan", plan)
    gated.wait_at(gate)

    process.terminate()
    gate.unlink()

    assert process.wait(60) == 143
    assert set(claude.root.rglob("*")) == before


@every_signal
def test_a_scan_leaves_no_partial_plan_file(world, claude, gated, number):
    claude.session()
    gate = gated.gate("os.fsync")
    process = start(gated, "scan")
    gated.wait_at(gate)
    assert list(world.state.rglob(".*"))

    process.send_signal(number)

    assert (process.communicate()[1], process.returncode) == ("", 128 + number)
    assert not list(world.state.rglob(".*"))


def test_under_nohup_a_hangup_stops_no_plan(world, claude, gated):
    sessions = [claude.session() for _ in range(2)]
    gate = gated.gate("reclaimd.reclaim.apply.remove_item")
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    process = start(gated, "approve", world.scan().plan_id, "--yes")
    gated.wait_at(gate)

    process.send_signal(signal.SIGHUP)
    gate.unlink()

    assert process.wait(60) == 0
    assert not any(session.transcript.exists() for session in sessions)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_the_view_gives_the_terminal_back(world, claude, number):
    session = claude.session()
    world.scan()
    with at_terminal(world, "approve") as terminal:
        terminal.expect_exact("Ticked:")
        assert not is_cooked(terminal)

        os.kill(terminal.pid, number)

        terminal.expect(pexpect.EOF)
        assert is_cooked(terminal)
    assert "Nothing was deleted" in terminal.before
    assert "Traceback" not in terminal.before
    assert session.transcript.exists()


def test_the_editor_is_asked_to_give_the_terminal_back(world, claude):
    session = claude.session()
    plan = world.scan().plan_id
    script = "trap 'stty sane; exit 1' TERM; stty raw -echo; echo editing; while :; do sleep 0.05; done"
    editor = world.write("editor.sh", script)
    with at_terminal(world, "approve", plan, "--edit", "--yes", EDITOR=f"sh {editor}") as terminal:
        terminal.expect_exact("editing")

        os.kill(terminal.pid, signal.SIGTERM)

        wait_for(lambda: not terminal.isalive())
        assert (is_cooked(terminal), terminal.exitstatus) == (True, 143)
    assert session.transcript.exists()
