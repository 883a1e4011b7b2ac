"""Before rows are deleted, the user is told if their room will not come back to the disk."""

import re

import pytest

from reclaimd.cli import approve, subagents
from reclaimd.host import database_space
from support.opencode import OpenCode
from support.system import mounted

MB = 10**6
NONE_COMES_BACK = "Warning: none of this 2.0 MB will come back to the disk now."
CLEANUP = ("cleanup", "--sessions", "--older-than", "30d")


def store(world, *, kept_bytes=0, going_bytes=2 * MB):
    """A session's text is stored twice."""
    opencode = OpenCode(world)
    opencode.session(parent=opencode.session(size=kept_bytes // 2), size=going_bytes // 2)
    return opencode


def approve_all(world):
    run = world.run("approve", world.scan().plan_id, "--yes", "--format", "json")
    return run.err, run.json["summary"]


@pytest.mark.parametrize("held", [True, False])
def test_every_preview_names_the_process_that_holds_the_database(world, held):
    opencode = store(world)
    pid = opencode.database.hold(name="opencode").pid if held else None

    runs = [world.run("subagents", "--all", "--list"), world.run(*CLEANUP), world.run("show")]
    runs.append(world.run(*CLEANUP, "--apply"))

    for text in (run.out + run.err for run in runs):
        assert (NONE_COMES_BACK in text, f"(pid {pid}) has it open; stop it" in text) == (held, held)
    assert ("Freed 0 B" in runs[-1].out) == held


@pytest.mark.parametrize(
    ("module", "asker", "command"),
    [(approve, "approved", "approve --edit"), (subagents, "confirmed", "subagents --all")],
)
def test_the_question_warns_too(world, monkeypatch, module, asker, command):
    store(world).database.hold(name="opencode")
    world.scan()
    world.variables["EDITOR"], questions = "true", []
    monkeypatch.setattr(module, "at_terminal", lambda: True)
    monkeypatch.setattr(module, asker, lambda question, *_rest: questions.append(question))

    world.run(*command.split())

    assert NONE_COMES_BACK in questions[0]


@pytest.mark.parametrize(
    ("log_place", "compacted"),
    [(".local/share/opencode/log/old.log", True), (".claude/debug/00000000-1111-4111-8111-111111111112.txt", False)],
)
def test_files_of_the_same_plan_count_as_room_only_on_the_databases_disk(world, monkeypatch, log_place, compacted):
    monkeypatch.setattr(database_space, "HOLE_FILESYSTEMS", ())
    (root := world.home / ".local/share/opencode").mkdir(parents=True)
    with mounted(root, "-t", "tmpfs", "-o", "size=14m", "none"):
        store(world, kept_bytes=2 * MB)
        log = world.write(log_place, bytes(6 * MB))
        world.write(root / "filler", bytes((2 if compacted else 8) * MB))

        preview, summary = approve_all(world)

        assert not log.exists()
        assert ("Warning" in preview, summary["deleted"]) == (not compacted, 1 + compacted)
        if not compacted:
            assert "only 6.0 MB of this 8.0 MB will come back" in preview
            assert re.search(r"needs 6\.\d MB free on its disk, and there is 2\.\d MB; free [34]\.\d MB more", preview)


@pytest.mark.parametrize(("going_bytes", "compacted"), [(100_000, False), (MB, True)])
def test_too_little_to_be_worth_a_rewrite_is_foreseen(world, monkeypatch, going_bytes, compacted):
    monkeypatch.setattr(database_space, "SMALL_BYTES", MB)
    store(world, kept_bytes=4 * MB, going_bytes=going_bytes)

    preview, summary = approve_all(world)

    assert ("too little to be worth" not in preview, summary["freed_bytes"] > 0) == (compacted, compacted)


def test_the_preview_names_a_log_that_a_killed_harness_left(world):
    rewrites = "UPDATE filler SET data = randomblob(100000);" * 30
    holder = store(world).database.hold(f"CREATE TABLE filler AS SELECT zeroblob(100000) AS data; {rewrites}")
    holder.kill()
    holder.wait()

    preview, summary = approve_all(world)

    assert re.search(r"Compacting also frees 3\.\d MB in the databases' logs", preview)
    assert summary["freed_bytes"] > 4 * MB
