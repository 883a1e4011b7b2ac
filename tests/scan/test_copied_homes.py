"""A second home may use the first one's files without any link: as a copy whose rows name them, or through a fork."""

import shutil
from datetime import UTC, datetime

import pytest

from support.cline import Cline
from support.codex import PINNED_SECTION, Codex


def copy_of(world, codex):
    """Gives each row its rollout's full path, as Codex does, and then copies the home."""
    codex.sql("state_5", "ALTER TABLE threads ADD COLUMN rollout_path TEXT")
    for path in codex.root.rglob("rollout-*"):
        codex.sql("state_5", "UPDATE threads SET rollout_path = ? WHERE id = ?", str(path), path.stem[-36:])
    return Codex(world, shutil.copytree(codex.root, world.home / ".codex-work"), indexed=False)


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("change", ["thread_section_id", "updated_at"])
def test_a_thread_that_is_pinned_or_continued_in_a_copy_keeps_the_original(world, codex, change, listed):
    kept, control = codex.thread(), codex.thread()
    copy = copy_of(world, codex)
    value = world.now if change == "updated_at" else PINNED_SECTION
    copy.sql("state_5", f"UPDATE threads SET {change} = ? WHERE id = ?", value, kept.id)
    world.configure(f'[harnesses.codex]\nmore_roots = ["{copy.root}"]' if listed else "")

    world.reclaim()

    assert (kept.rollout.exists(), control.rollout.exists()) == (True, False)


@pytest.mark.parametrize("state", ["a backup", "in use", "in use and listed"])
def test_a_copy_that_is_in_use_keeps_every_original_until_it_is_listed(world, codex, state):
    original = codex.thread()
    copy = copy_of(world, codex)
    if state != "a backup":
        own = copy.thread()
        copy.sql("state_5", "INSERT INTO threads (id, rollout_path) VALUES (?, ?)", own.id, str(own.rollout))
    world.configure(f'[harnesses.codex]\nmore_roots = ["{copy.root}"]' if "listed" in state else "")

    world.reclaim()

    assert original.rollout.exists() == (state == "in use")
    assert any(copy.root.rglob(original.rollout.name)) == ("listed" not in state)


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("change", ["renamed", "continued"])
def test_a_session_that_is_changed_in_a_copy_of_clines_home_keeps_the_original(world, change, listed):
    cline = Cline(world)
    kept, _control = cline.session(), cline.session()
    copy = shutil.copytree(cline.root, world.home / ".cline-work/data")
    cline.database.path = copy / "db/sessions.db"
    if change == "renamed":
        cline.database.sql("UPDATE sessions SET metadata_json = ? WHERE session_id = ?", '{"title": "Mine"}', kept)
    else:  # Cline writes the messages in the original, but the manifest in the copy.
        now = datetime.fromtimestamp(world.now, UTC).isoformat()
        cline.database.sql("UPDATE sessions SET updated_at = ? WHERE session_id = ?", now, kept)
        world.set_age(copy / f"sessions/{kept}/{kept}.json", days=0)
    world.configure(f'[harnesses.cline]\nmore_roots = ["{copy}"]' if listed else "")

    world.reclaim()

    assert [each.name for each in cline.sessions.iterdir()] == [kept]


def test_a_fork_that_is_archived_in_a_second_home_keeps_its_origin_in_the_shared_folder(world, codex):
    origin, control, second = codex.thread(), codex.thread(), Codex(world, world.home / ".codex-work")
    (second.root / "sessions").symlink_to(codex.root / "sessions")
    world.write(second.root / f"shell_snapshots/{origin.id}.sh")
    fork = second.thread(fork_of=origin, pinned=True, archived=True)
    world.configure(f'[harnesses.codex]\nmore_roots = ["{second.root}"]')

    world.reclaim()

    assert [each.rollout.exists() for each in (fork, origin, control)] == [True, True, False]


@pytest.mark.parametrize("state", ["named", "recent"])
def test_a_transcript_that_went_on_in_another_home_keeps_its_tool_results(world, claude, state):
    carried, control = claude.session(), claude.session()
    folder = world.home / ".claude-work/projects" / carried.transcript.parent.name
    copy, _idle = (
        world.write(folder / each.transcript.name, each.transcript.read_text()) for each in (carried, control)
    )
    if state == "named":
        copy.write_text(copy.read_text() + '{"type":"custom-title","customTitle":"Mine"}\n')
    else:
        world.set_age(copy, days=1)

    world.reclaim()

    assert (carried.folder.exists(), control.folder.exists()) == (True, False)


def test_a_thread_that_is_pinned_in_a_copy_keeps_the_originals_subagents(world, codex):
    kept, control = codex.thread(), codex.thread()
    subagents = [codex.thread(parent=each) for each in (kept, control)]
    copy_of(world, codex).sql("state_5", "UPDATE threads SET thread_section_id = 'a' WHERE id = ?", kept.id)

    world.reclaim()

    assert [each.rollout.exists() for each in subagents] == [True, False]
