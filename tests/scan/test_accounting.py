import os

import pytest

from reclaimd.scan import accounting
from support import aider
from support.disk import du
from support.gemini import Gemini

MEGABYTE = b"x" * 2**20


def account(scan, name):
    (found,) = (each for each in scan["harnesses"] if each["harness"] == name)
    return found


def total(scan, name):
    return sum(account(scan, name)[f"{part}_bytes"] for part in ("candidate", "kept", "other", "elsewhere"))


def warnings(world):
    return [note["text"] for note in world.scan()["notes"] if "layout may have changed" in note["text"]]


def test_other_names_its_largest_entries_in_text_and_json(world, claude):
    claude.session()
    world.set_age(claude.session().transcript, days=1)
    program = world.write(claude.root / "local/versions/1.0/claude", MEGABYTE * 3)
    for name in ("a", "b"):
        world.write(claude.root / f"plugins/{name}/index.js", MEGABYTE)
    os.link(program, program.with_name("twin"))

    scan, text = world.scan(), world.run("scan", "--verbose").out

    largest = account(scan, "claude")["largest_other"]
    assert [each["path"] for each in largest[:2]] == [str(program), f"{claude.root}/plugins"]
    assert largest[1]["bytes"] == pytest.approx(du(claude.root / "plugins"), abs=1024)
    assert total(scan, "claude") == pytest.approx(du(claude.root), abs=1024)
    assert "~/.claude/local/versions/1.0/claude (3.1 MB), ~/.claude/plugins (2.1 MB)" in text


@pytest.mark.parametrize("chosen", [(), ("--harness", "claude")])
def test_it_adds_up_where_other_sources_lie_under_the_root(world, claude, chosen):
    claude.session()
    project = aider.used_in(world, claude.root / "worktrees/shop")
    world.write(project / ".aider.llm.history", MEGABYTE)
    world.write(claude.root / "session-state/a/state.json", MEGABYTE)
    world.write(claude.root / "session-state/stray.txt", MEGABYTE)

    scan = world.scan(*chosen)

    assert total(scan, "claude") == pytest.approx(du(claude.root), abs=1024)
    assert account(scan, "claude")["other_bytes" if chosen else "elsewhere_bytes"] > 3 * 2**20
    assert ("counts under amplihack" in world.run("scan", "--verbose", *chosen).out) == (not chosen)


def test_a_filter_by_kind_says_nothing_of_the_rest(world, claude):
    claude.session()

    assert account(world.scan("--kind", "transcript"), "claude")["other_bytes"] is None


def test_sessions_that_moved_bring_a_warning(world, claude):
    session = claude.session()
    assert warnings(world) == []
    (claude.root / "sessions").mkdir()

    (claude.root / "projects").rename(claude.root / "conversations")

    (warning,) = warnings(world)
    assert session.transcript.name in warning
    assert "layout may have changed" in world.run("scan").out


def test_an_installed_harness_without_its_sessions_directory_brings_a_warning(world):
    world.write(".copilot/threads.bin")

    (warning,) = warnings(world)
    assert f"{world.home}/.copilot/session-state" in warning


def test_a_store_that_was_cleaned_brings_none(world, claude, codex):
    claude.session(), codex.thread(), Gemini(world).session()

    world.reclaim()

    assert world.scan()["items"] == []
    assert warnings(world) == []


def test_a_large_store_that_is_mostly_other_brings_a_warning(world, claude, monkeypatch):
    session = claude.session()
    world.write(claude.root / "threads.db", MEGABYTE * 2)
    assert warnings(world) == []

    monkeypatch.setattr(accounting, "LARGE_STORE_BYTES", 10**6)
    assert len(warnings(world)) == 1

    world.write(session.folder / "tool-results/large.txt", MEGABYTE * 3)
    assert warnings(world) == []
