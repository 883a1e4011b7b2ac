import re
from pathlib import Path

import pytest
from rich.cells import cell_len

LONG_TITLE = "Work out why the checkout page redirects to the login page after a payment is declined twice"
DEEP_PROJECT = "clients/a-rather-long-name/another-rather-long-name/packages/storefront"


@pytest.fixture
def sessions(world, claude):
    claude.session(LONG_TITLE, project=DEEP_PROJECT)
    claude.session("支払いが二度拒否された後にログイン画面へ戻る理由を調べて直す" * 3, project="src/店")
    claude.session().transcript.write_text("not a transcript")


@pytest.mark.parametrize("columns", [80, 129, 130, 160])
def test_at_a_terminal_every_row_fits_and_shows_its_project_and_reason(world, sessions, monkeypatch, columns):
    for name, value in {"COLUMNS": str(columns), "TTY_COMPATIBLE": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)

    coloured = world.run("scan", "--verbose").out

    text = re.sub(r"\x1b\[[0-9;]*m", "", coloured)
    report = text.partition("Nothing was deleted")[0].splitlines()
    assert text != coloured
    assert [line for line in report if cell_len(line) > columns or line != line.rstrip()] == []
    assert re.search(r"Work out why.*… +….*storefront", text)
    assert re.search(r"支払い.*… +~/src/店", text)
    assert "itcontainsnotranscriptrecord" in "".join(text.split())


def test_in_a_pipe_an_item_is_one_plain_line(world, sessions):
    lines = world.run("scan", "--verbose").out.splitlines()

    assert [line for line in lines if line != line.rstrip() or "\x1b" in line] == []
    assert any(re.search(r"Work out why.*storefront +candidate: idle for \d+ days$", line) for line in lines)
    assert any(re.search(r"transcript .* ambiguous: .*it contains no transcript record$", line) for line in lines)


def test_include_skipped_lists_every_item_that_stays(world, claude):
    for number in range(15):
        world.set_age(claude.session(f"Task {number}.").transcript, days=1)

    brief, whole = world.run("scan", "--verbose").out, world.run("scan", "--include-skipped").out

    assert (brief.count("recent: "), whole.count("recent: ")) == (9, 15)
    assert re.search(r"… and 6 more, \d+ kB: 6 recent", brief)


def test_many_logs_are_one_line_of_the_plan_and_the_open_one_survives(world, claude):
    logs = [claude.debug_log() for _ in range(200)]
    scan = world.scan()
    plan_lines = [line for line in Path(scan["plan"]["file"]).read_text().splitlines() if line.startswith('  "')]
    world.spawn("tail", hold=[logs[7]])

    world.apply(scan)

    assert ["200 debug logs" in line for line in plan_lines] == [True]
    assert list(logs[0].parent.iterdir()) == [logs[7]]
