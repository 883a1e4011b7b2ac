"""Every release must open what release 1 stored in `formats/1`. Never regenerate it: a new format goes beside it."""

import json

import pytest

from support.claude import Session, turn
from support.stored import FORMATS, copy_archive, copy_file, copy_history

STORED = FORMATS / "1"
APPLIED, OPEN = "20270116-43e9", "20270117-01ae"
ARCHIVE = f"{APPLIED}-c321474a8141.tar.zst"
ARCHIVED, PINNED = "22e25a92-8d9b-4398-8dab-e61f4df6efd4", "a2bc8791-7fcc-49af-92ad-aacb248e1d5a"
PROJECT_FOLDER = ".claude/projects/-tmp-example-home-src-shop"


@pytest.fixture(autouse=True)
def stored(world):
    world.now = 1_800_172_800
    copy_file(world, STORED / "receipt.json", world.state / f"receipts/{APPLIED}.json")
    copy_file(world, STORED / "pins.json", ".local/share/reclaimd/pins.json")
    copy_history(world, STORED / "history.db")
    copy_archive(world, STORED / ARCHIVE)
    for root in (".claude", ".codex"):
        world.write(f"{root}/history.jsonl", "")  # An empty root may be a disk that is not mounted.
    yield
    assert not list(world.state.glob("*.damaged-*"))


def test_the_history_gives_its_trend_and_takes_another_scan(world):
    trend = world.run("history").out

    assert "Agents hold 201 kB, down 41 kB" in trend
    assert "reclaimd freed 20 kB" in trend
    assert "including 1 conversation" in trend
    assert OPEN in [plan["id"] for plan in world.run("status", "--format", "json").json["plans"]]
    assert world.run("scan").code == 0


def test_a_plan_that_did_not_store_its_command_says_so_and_still_warns_of_its_ages(world):
    world.configure('[older_than]\ntranscript = "900d"')

    preview, status = world.run("show", OPEN).out, world.run("status").out

    assert all("by a command of an earlier reclaimd" in text for text in (preview, status))
    assert "1 transcript under 900 days old" in preview
    assert "Ages lowered" in status


def test_the_plan_file_approves_its_manifest(world):
    assert "Profile the query" in world.run("show", OPEN).out
    text = (STORED / "plan.toml").read_text().replace("approved = false", "approved = true")
    # The id of a group of logs comes from its directory, which has another name here.
    world.write(world.inbox / "plan.toml", text.replace('"e373b6b54c35",', ""))

    (receipt,) = world.work_inbox()

    (item,) = receipt["items"]
    assert item["id"] == "066f2a9cd67a"
    assert item["missing"][-1].endswith("7c7b661b-b34d-4a9d-9b08-bc0369069d05.jsonl")


@pytest.mark.parametrize("source", ["the history", "its file"])
def test_the_receipt_is_shown(world, source):
    file = world.state / f"receipts/{APPLIED}.json"
    receipt = json.loads(file.read_text())
    (file if source == "the history" else world.state / "history.db").unlink()

    assert world.run("show", APPLIED, "--format", "json").json == receipt
    assert 'Deleted: claude transcript "Fix the login redirect"' in world.run("show", APPLIED).out


def test_the_pins_still_name_their_session_and_their_project(world, claude):
    pinned = Session(PINNED, world.home / "src/shop", None, None, None)
    world.write_lines(f"{PROJECT_FOLDER}/{PINNED}.jsonl", turn(pinned, "Design the checkout"))
    in_project, other = claude.session(project="src/notes"), claude.session()
    for path in (world.home / ".claude").rglob("*"):
        world.set_age(path, days=90)

    scan = world.scan()

    verdicts = [scan.session(each.id)["classification"] for each in (pinned, in_project, other)]
    assert verdicts == ["skipped_protected", "skipped_protected", "candidate"]


def test_the_archive_is_restored(world):
    assert world.run("restore", ARCHIVED).code == 0

    assert "Fix the login redirect" in (world.home / f"{PROJECT_FOLDER}/{ARCHIVED}.jsonl").read_text()
    assert (world.home / f"{PROJECT_FOLDER}/{ARCHIVED}/tool-results/b1.txt").read_text() == "content\n"
