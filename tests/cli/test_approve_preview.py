"""The preview, the question after it, and what they say about the command that made the plan."""

import io
import re
import sys
from pathlib import Path

import pytest

from reclaimd.cli import approve
from support.manifests import rewrite_manifest
from support.world import DAY


@pytest.fixture
def answering(world, monkeypatch):
    """Runs `approve` on the whole plan, up to its question."""
    monkeypatch.setattr(approve, "at_terminal", lambda: True)
    world.variables["EDITOR"] = "true"

    def run(answers, *arguments):
        monkeypatch.setattr(sys, "stdin", io.StringIO(answers))
        return world.run("approve", "--edit", *arguments)

    return run


def test_the_preview_has_totals_and_the_largest_ten_and_a_key_pages_every_path(world, claude, answering):
    sessions = [claude.session(f"Task {number}.", records=[{"pad": "x" * 5000 * number}]) for number in range(30)]
    claude.debug_log()
    paths = [path for item in world.scan()["items"] for path in item["paths"]]
    world.variables["PAGER"] = f"cat > {world.home}/paged"

    run = answering("l\nyes\n")

    preview = run.out.partition("Freed")[0]
    assert len(preview.splitlines()) <= 20
    assert re.findall(r"(\d+) items?  (\w+):", preview) == [("1", "scratch"), ("30", "history")]
    assert re.findall(r"Task (\d+)\.", preview) == [str(number) for number in range(29, 19, -1)]
    assert "in 21 more" in preview
    assert all(path in (world.home / "paged").read_text() for path in paths)
    assert run.err.count("Delete 31 items") == 2
    assert not any(session.transcript.exists() for session in sessions)


def test_if_the_pager_fails_the_paths_are_printed(world, claude, answering):
    session = claude.session()
    world.scan()
    world.variables["PAGER"] = "exit 127"

    assert str(session.transcript) in answering("l\nno\n").err
    assert session.transcript.exists()


def test_the_note_of_a_small_item_is_shown_too(world, claude, answering):
    for _number in range(11):
        claude.session(records=[{"pad": "x" * 50_000}])
    world.scan()

    def add_note(stored):
        stored["items"][-1][stored["columns"].index("details")] = ["holds the only copy"]

    rewrite_manifest(world, add_note)

    assert "1 item: holds the only copy" in answering("no\n").out


@pytest.mark.parametrize(
    ("answers", "questions", "deleted"),
    [("y\nyes\n", 2, True), ("YES\nyes please\ny\n", 4, False), ("y\nno\nyes\n", 2, False), ("\nyes\n", 1, False)],
)
def test_a_slip_asks_again_and_only_yes_approves(world, claude, answering, answers, questions, deleted):
    session = claude.session()
    world.scan()

    run = answering(answers)

    assert (run.err.count("Type yes to go ahead"), session.transcript.exists()) == (questions, not deleted)


@pytest.mark.parametrize(
    ("command", "lowered"),
    [
        ("scan --free 20GB", True),
        ("scan --free 1kB --older-than 60h", True),
        ("scan --older-than 2d --harness claude --kind transcript --project ~/src --max-loss history", True),
        ("scan", False),
        ("scan --older-than 45d --main-sessions", False),
    ],
)
def test_the_preview_and_status_name_the_command_and_warn_of_lowered_ages(world, claude, answering, command, lowered):
    session = claude.session()
    world.set_age(session.transcript, days=3 if lowered else 50)
    world.run(*command.split())
    world.now += 2 * 3600

    run, status = answering("no\n"), world.run("status").out

    assert all(
        f"Made 2 hours ago by `reclaimd {command}`." in text for text in (run.out, status, world.run("show").out)
    )
    assert ("1 transcript under 30 days old, the youngest 3 days" in run.err) == lowered
    assert ("Ages lowered: the plan may delete conversations only" in status) == lowered


def test_plans_of_the_service_and_of_cleanup_say_so(world, claude):
    world.variables |= {"RECLAIMD_NOTIFY__DESKTOP": "false", "RECLAIMD_ALERTS__MIN_FREE": "0B"}
    claude.session()
    world.run("run", "--once")
    world.now += DAY
    world.run("cleanup", "--sessions")

    status = world.run("status").out

    assert re.findall(r"Made (.*)\.", status) == ["just now by `reclaimd cleanup`", "24 hours ago by the service"]


@pytest.mark.parametrize(("flags", "promise"), [((), "a question follow"), (("--yes",), "is then deleted at once")])
def test_the_header_is_true_in_the_editor_and_again_afterwards(world, claude, answering, monkeypatch, flags, promise):
    claude.session()
    file = Path(world.scan()["plan"]["file"])
    file.write_text(before := file.read_text() + "# My own remark\n")
    world.variables["EDITOR"] = f'edit() {{ cp "$1" {world.home}/seen; false; }}; edit'

    answering("", file.stem, *flags)

    seen = (world.home / "seen").read_text()
    assert all(text in seen for text in ("save and quit", promise, "# My own remark"))
    assert not any(text in seen for text in ("inbox", "set approved"))
    assert file.read_text() == before
