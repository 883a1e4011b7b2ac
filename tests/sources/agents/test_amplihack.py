import pytest

from support.amplihack import session
from support.worktrees import cleanup


def verdict(world, directory):
    """Applies the plan, in which an idle session must go."""
    control = session(world, "control", under=".claude")
    dry_run, _receipt = cleanup(world, "--sessions")
    found = dry_run.item(path=str(directory))["classification"]
    assert (control.exists(), directory.exists()) == (False, found != "candidate")
    return found


@pytest.mark.parametrize("lock", ["LOCK", "lock", ".lock", "../../../.claude/runtime/locks/one"])
def test_locked_session_stays(world, lock):
    directory = session(world, "one")
    world.write((directory / lock).resolve())
    assert verdict(world, directory) == "skipped_running_session"


@pytest.mark.parametrize("name", ["pid", "PID", ".pid", "process.pid"])
def test_session_stays_while_its_process_lives(world, name):
    directory, process = session(world, "one"), world.spawn("agent")
    world.write(directory / name, f"{process.pid}\r\n")
    assert verdict(world, directory) == "skipped_running_session"
    world.end(process)
    assert verdict(world, directory) == "candidate"


def test_pid_file_without_a_pid_is_ambiguous(world):
    world.write(session(world, "one") / "pid", "soon")
    assert verdict(world, session(world, "one")) == "skipped_ambiguous"


@pytest.mark.parametrize(
    "variable", ["COPILOT_AGENT_SESSION_ID", "COPILOT_SESSION_ID", "AMPLIHACK_SESSION_ID", "CLAUDE_SESSION_ID"]
)
def test_callers_session_stays(world, variable):
    world.variables[variable] = "one"
    assert verdict(world, session(world, "one")) == "skipped_running_session"


def test_link_is_ambiguous(world):
    link = session(world, "one").with_name("link")
    link.symlink_to(world.write("documents/thesis.txt").parent)
    assert verdict(world, link) == "skipped_ambiguous"
    assert (link / "thesis.txt").exists()


def test_locks_behind_a_dangling_link_are_not_absent(world):
    directory = session(world, "one")
    (world.write(".claude/settings.json", "{}").parent / "runtime").symlink_to(world.home / "disk")
    assert world.scan().item(path=str(directory))["classification"] == "skipped_ambiguous"

    (world.home / "disk").mkdir()

    assert verdict(world, directory) == "candidate"
