import os
import re

import pytest

MB = 1_000_000


def grow(world, path, days):
    """To a megabyte. Blank lines leave a transcript readable."""
    with path.open("ab") as file:
        file.write((b" " * 999 + b"\n") * 1000)
    world.set_age(path, days=days)


def session_of(world, claude, days):
    session = claude.session(f"{days} days old")
    grow(world, session.transcript, days)
    return session


def offered(scan):
    return {item["title"] for item in scan.where(classification="candidate")}


@pytest.fixture
def store(world, claude):
    """A megabyte each, and the less there is to lose, the younger."""
    oldest, *_younger = (session_of(world, claude, days) for days in (80, 40, 10, 1))
    grow(world, claude.subagent(oldest, "A subagent")[1], days=35)
    grow(world, claude.debug_log(), days=3)


@pytest.mark.usefixtures("store")
@pytest.mark.parametrize("number", [1, 2, 3, 4, 5])
def test_the_least_loss_comes_first_and_no_more_is_taken(world, number):
    order = ["1 debug log", "A subagent", "80 days old", "40 days old", "10 days old"]

    scan = world.scan("--free", f"{number - 0.1:.1f}MB")

    assert offered(scan) == set(order[:number])
    assert scan["free"]["reached"]
    assert world.apply(scan)["summary"]["freed_bytes"] >= (number - 0.1) * MB


@pytest.mark.usefixtures("store")
def test_it_says_how_far_below_the_configured_ages_it_went(world):
    out = " ".join(world.run("scan", "--free", "4.9 mb").out.split())

    assert "log down to 3 days, from 7 days" in out
    assert "transcript down to 10 days, from 30 days" in out
    assert "subagent down" not in out


@pytest.mark.usefixtures("store")
def test_it_passes_neither_48_hours_nor_another_veto_and_says_what_holds_the_rest(world, claude):
    pinned, running = session_of(world, claude, 70), session_of(world, claude, 60)
    world.run("keep", pinned.id)
    claude.open(running)

    scan = world.scan("--free", "20GB", "--older-than", "1h")
    out = " ".join(world.run("scan", "--free", "20GB").out.split())

    assert offered(scan) == {"1 debug log", "A subagent", "80 days old", "40 days old", "10 days old"}
    assert not scan["free"]["reached"]
    assert set(scan["free"]["held_bytes"]) == {"skipped_recent", "skipped_protected", "skipped_running_session"}
    assert "20 GB cannot be reached: at most 5." in out
    assert "1 item protected (pinned with `reclaimd keep`)" in out
    assert world.apply(scan)["result"] == "complete"


@pytest.mark.usefixtures("store")
def test_an_age_is_the_lowest_that_it_goes_to(world):
    assert offered(world.scan("--free", "20GB", "--older-than", "30d")) == {"A subagent", "80 days old", "40 days old"}


def test_an_old_source_waits_for_its_fork(world, codex):
    source, other = codex.thread("Source"), codex.thread("Other")
    fork = codex.thread("Fork", fork_of=source)
    for thread, days in ((source, 80), (other, 60), (fork, 40)):
        grow(world, thread.rollout, days)

    assert offered(world.scan("--free", "1MB")) == {"Other"}
    assert offered(world.scan("--free", "2MB")) == {"Other", "Fork"}
    assert world.apply(world.scan("--free", "3MB"))["result"] == "complete"
    assert not os.path.exists(source.rollout)


@pytest.mark.parametrize("size", ["20", "1,500MB", "10%", "0GB"])
def test_a_size_that_is_unclear_is_refused(world, size):
    run = world.run("scan", "--free", size)
    assert (run.code, "--free" in run.err) == (2, True)


def test_conversations_that_the_figure_does_not_need_are_given_back(world, claude):
    small = [claude.session(f"Small and old {number}") for number in range(5)]
    claude.subagent(small[0], "Small subagent")
    large = session_of(world, claude, 40)
    log = claude.debug_log()

    scan = world.scan("--free", "1MB")

    assert offered(scan) == {"1 debug log", "40 days old"}
    assert world.apply(scan)["summary"]["freed_bytes"] >= MB
    assert [each.exists() for each in (log, large.transcript, small[0].transcript)] == [False, False, True]


def test_a_small_subagent_is_not_given_back_while_its_large_session_must_go(world, claude):
    session = session_of(world, claude, 40)
    claude.subagent(session, "Small subagent")

    scan = world.scan("--free", "1MB")

    assert offered(scan) == {"Small subagent", "40 days old"}
    assert world.apply(scan)["result"] == "complete"


def test_what_the_figure_does_not_need_is_called_spared_and_only_a_pin_protected(world, claude):
    _needed, spared, pinned = (session_of(world, claude, days) for days in (80, 60, 40))
    world.run("keep", pinned.id)

    overview, tables = (world.run("scan", "--free", "1MB", *more).out for more in ((), ("--verbose",)))

    words = dict(re.findall(r"(\d+) days old +(\w+)$", overview, re.MULTILINE))
    assert words == {"80": "candidate", "60": "spared", "40": "protected"}
    assert "spared: not needed to free 1.0 MB" in tables
    assert world.scan("--free", "1MB").session(spared.id)["classification"] == "skipped_protected"
