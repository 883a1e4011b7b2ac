"""Every release must restore the archives of rows in `formats/2`. Never regenerate them."""

import pytest

from reclaimd.scan.archive_catalog import read_renames
from support.archives import directory
from support.goose import Goose
from support.opencode import V1, V2, OpenCode
from support.stored import FORMATS, copy_archive, copy_file

STORED = FORMATS / "2"
PLAN = "20300317-080a"


@pytest.fixture(autouse=True)
def stored(world):
    for archive in STORED.glob(f"{PLAN}-*.zst"):
        copy_archive(world, archive)
    for mark in STORED.glob(f"{PLAN}-*.restored"):
        copy_file(world, mark, directory(world) / mark.name)


def test_the_rows_and_their_file_are_restored(world):
    opencode, goose = OpenCode(world, V1, V2), Goose(world)

    assert world.run("restore", "--plan", PLAN).code == 0

    sql = opencode.database.sql
    assert sql("SELECT title FROM session UNION ALL SELECT title FROM session_v2") == [("Fix the total",)] * 2
    assert sql("SELECT json_extract(data, '$.text') FROM part LIMIT 1") == [("Please: Fix the total",)]
    assert sql("SELECT data, typeof(content), hex(content) FROM blob, todo") == [(b"\0\xff", "text", "636166E9")]
    assert (opencode.root / "tool-output/tool_1").read_text() == "content\n"
    assert goose.database.sql("SELECT name, count(*) FROM sessions, messages") == [("Plan the release", 3)]


def test_the_mark_says_what_a_session_was_restored_as(world):
    assert read_renames(world.env) == {"0eb1b0f34186": [("20200101_2", "c36b8df4c49d")]}
