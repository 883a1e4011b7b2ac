"""Every release must open the history, receipt, pins and rescued copy in `formats/2`. Never regenerate them."""

import json

import pytest

from support.stored import FORMATS, copy_archive, copy_file, copy_history

STORED = FORMATS / "2"
APPLIED, OPEN = "20300317-d285", "20300317-4b90"
PINNED = "ee9be046-fd75-4c5b-a2e1-5b9dfab0ab8c"


@pytest.fixture(autouse=True)
def stored(world):
    world.now = 1_900_000_600
    copy_history(world, STORED / "history.db")
    copy_file(world, STORED / "receipt.json", world.state / f"receipts/{APPLIED}.json")
    copy_file(world, STORED / "pins.json", "data/reclaimd/pins.json")
    copy_file(world, STORED / "pin-places.json", ".local/share/reclaimd/pin-places.json")
    copy_archive(world, STORED / "20300317-0f8a492646b7-7892da09a475.tar.zst")
    world.write(".claude/history.jsonl", "")  # An empty root may be a disk that is not mounted.
    yield
    assert not list(world.state.glob("*.damaged-*"))


def test_the_plan_says_what_made_it_and_is_applied(world):
    assert "`reclaimd scan --free 1GB --max-loss history`" in world.run("show", OPEN).out

    receipt = world.run("approve", OPEN, "--yes", "--format", "json").json

    kinds = {"shrink", "version", "build-output", "worktree", "log", "transcript"}
    assert {item["kind"] for item in receipt["items"]} == kinds
    assert receipt.item(kind="shrink")["rows"][0]["count"] == 2
    assert {item["outcome"] for item in receipt["items"]} == {"skipped"}  # None of it is in this home.


def test_the_history_gives_its_sweep_and_what_has_disappeared_since(world):
    assert "Claude Code itself will delete 1 conversation" in world.run("status").out
    world.write(".pi/agent/settings.json", "{}")

    world.scan()

    assert "pi: 8.2 kB disappeared without reclaimd, including 2 conversations." in world.run("history").out


@pytest.mark.parametrize("source", ["the history", "its file"])
def test_the_receipt_is_shown(world, source):
    file = world.state / f"receipts/{APPLIED}.json"
    receipt = json.loads(file.read_text())
    (file if source == "the history" else world.state / "history.db").unlink()

    assert world.run("show", APPLIED, "--format", "json").json == receipt
    assert 'Shrunk: codex shrink "Profile the query"' in world.run("show", APPLIED).out


def test_a_pin_in_a_listed_directory_keeps_the_rescued_copy(world):
    world.now += 90 * 86400
    assert world.scan("--kind", "archive").item()["classification"] == "skipped_protected"

    (world.home / ".local/share/reclaimd/pin-places.json").unlink()

    assert world.scan("--kind", "archive").item()["classification"] == "candidate"


def test_the_rescued_copy_is_restored(world):
    assert "Rescued on" in world.run("restore").out

    assert world.run("restore", PINNED).code == 0

    transcript = world.home / f".claude/projects/-tmp-example-home-src-notes/{PINNED}.jsonl"
    assert "Design the checkout" in transcript.read_text()
