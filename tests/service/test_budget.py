"""A budget adds to the usual candidates what the excess needs, and the user hears of it once."""

import os
from pathlib import Path

import pytest

from support.browser import run_with
from support.build_output import node_modules
from support.listeners import Desktop
from support.worktrees import Repos, register

MB, HOUR = 10**6, 3600


def set_ages(world, days, *tops):
    for top in tops:
        for path in (top, *top.rglob("*")):
            world.set_age(path, days=days)


def conversation(world, claude, days, size=MB, project="src/shop"):
    session = claude.session(project=project)
    world.write(session.folder / "tool-results/big.txt", os.urandom(size))
    set_ages(world, days, session.transcript, session.folder)
    return session.transcript


def log(world, claude, days, size=MB):
    path = world.write(claude.debug_log(), os.urandom(size))
    world.set_age(path, days=days)
    return path


def set_budget(world, size, more=""):
    world.configure(f'[budget]\nsize = "{size}"\n{more}')


@pytest.fixture
def store(world, claude):
    """A little over 6 MB, in six equal items. Only the first is a usual candidate."""
    files = {f"{days}d": conversation(world, claude, days) for days in (40, 20, 10, 5)}
    return files | {"log": log(world, claude, 3), "new log": log(world, claude, 1)}


def deleted(world, store, *options):
    world.reclaim(*options)
    return {name for name, path in store.items() if not path.exists()}


@pytest.mark.parametrize(
    ("size", "more", "expected"),
    [
        ("7MB", "", {"40d"}),
        ("5.6MB", "", {"40d"}),
        ("4.6MB", "", {"40d", "log"}),
        ("3.6MB", "", {"40d", "log", "20d"}),
        ("2.6MB", "", {"40d", "log", "20d", "10d"}),
        ("1.6MB", "", {"40d", "log"}),  # Only a conversation under 7 days old would reach it.
        ("3.6MB", 'max_loss = "scratch"', {"40d", "log"}),
        ("3.6MB", 'max_loss = "rebuildable"', {"40d"}),
        ("3.6MB", '[[rules]]\nharness = "claude"\nlog = "5d"', {"40d", "20d", "10d"}),
        ("2.6MB", '[[rules]]\nproject = "~/src"\ntranscript = "15d"', {"40d", "20d", "log"}),
    ],
)
def test_it_adds_what_the_excess_needs_least_loss_first(world, store, size, more, expected):
    set_budget(world, size, more)

    assert deleted(world, store) == expected


@pytest.mark.parametrize("options", [("--harness", "claude"), ("--older-than", "30d")])
def test_a_narrower_scan_leaves_the_budget_aside(world, store, options):
    set_budget(world, "2.6MB")

    assert deleted(world, store, *options) == {"40d"}


def test_a_usual_candidate_is_never_spared_for_a_larger_younger_one(world, claude):
    store = {"old": conversation(world, claude, 40, 1000), "large": conversation(world, claude, 20, 2 * MB)}
    set_budget(world, "1MB")

    assert deleted(world, store) == {"old", "large"}


def test_archives_count_and_are_named_but_not_offered(world, claude):
    conversation(world, claude, 40, 2 * MB)
    assert world.run("approve", world.scan().plan_id, "--archive", "--yes").code == 0
    conversation(world, claude, 20)
    set_budget(world, "1.5MB")

    scan, text = world.scan(), " ".join(world.run("scan").out.split())

    assert scan["plan"] is None
    assert 3 * MB < scan["budget"]["held_bytes"] < 3.2 * MB
    assert "out of reach" in text
    assert "Why the rest is kept: 2.0 MB archives" in text
    assert "1.0 MB 1 item recent" in text


def test_caches_that_other_work_shares_do_not_count(world, store):
    world.write(".npm/_cacache/content-v2/sha512/ab/cd/blob", os.urandom(5 * MB))
    set_budget(world, "7MB")

    assert "other work shares" in world.run("scan").out
    assert deleted(world, store) == {"40d"}


def test_status_the_digest_and_the_metrics_show_it(world, store):
    assert world.run("status", "--format", "json").json["budget"] is None
    set_budget(world, "3.6MB", '[metrics]\ntextfile = "~/reclaimd.prom"\n[notify]\ndesktop = false')
    world.scan()
    budget = world.run("status", "--format", "json").json["budget"]
    world.now += 7 * HOUR

    world.run("run", "--once")
    page = Path(world.run("digest", "--format", "json").json["files"][1]).read_text()

    assert budget["bytes"] == 3_600_000
    assert 6 * MB < budget["held_bytes"] < 6.3 * MB
    assert "of 3.6 MB, 2.5 MB over" in world.run("status").out
    assert "\nreclaimd_budget_bytes 3.6e+06\n" in (world.home / "reclaimd.prom").read_text()
    assert 'class="budget"' in page
    assert "conversations as young as 20 days" in page


def held(world):
    return world.run("status", "--json").json["budget"]["held_bytes"]


@pytest.mark.parametrize("options", [(), ("--archive",), ("--kind", "log")])
def test_after_an_approval_status_shows_what_the_next_scan_will_find(world, store, options):
    set_budget(world, "3.6MB")
    assert world.run("approve", world.scan().plan_id, "--yes", *options).code == 0

    at_once, is_over = held(world), " over" in world.run("status").out

    assert is_over == bool(options)  # Random bytes are as large in an archive.
    assert at_once == pytest.approx(world.scan()["budget"]["held_bytes"], abs=20_000)
    assert at_once == pytest.approx(held(world), abs=20_000)


def test_deleting_what_the_budget_never_counted_does_not_lower_the_figure(world, store):
    repos = Repos(world, "idle")
    world.write(repos.main / "package.json", "{}")
    repos.commit(repos.main, "package-lock.json")
    register(world, repos.main)
    modules = node_modules(world, repos.main, content="x" * MB)
    set_budget(world, "3.6MB")
    before = world.scan()["budget"]["held_bytes"]

    world.reclaim("--idle-projects", "--kind", "build-output")

    assert (modules.exists(), held(world)) == (False, before)


def test_a_brief_scan_has_the_budget_in_its_first_note(world, store):
    set_budget(world, "3.6MB")

    brief = world.scan("--brief")

    assert list(brief) == ["format", "host", "plan", "summary", "losses", "largest", "advice", "notes"]
    assert brief["notes"][0]["code"] == "budget"
    assert all(text in brief["notes"][0]["text"] for text in ("over the budget of 3.6 MB", "down to 20 days"))


def test_list_and_show_agree_with_the_budgets_plan_while_it_is_open(world, store):
    def verdicts():
        listed = world.run("list", "--json").json
        shown = world.run("show", store["20d"].stem, "--json").json["items"][0]
        return [
            each["classification"] for each in (shown, *(listed.session(store[age].stem) for age in ("20d", "10d")))
        ]

    set_budget(world, "3.6MB")
    plan = world.scan().plan_id
    world.scan("--older-than", "35d")

    assert verdicts() == ["candidate", "candidate", "skipped_recent"]
    assert f"for the budget in plan {plan}" in " ".join(world.run("show", store["20d"].stem).out.split())
    world.run("keep", store["20d"].stem)
    assert "candidate" not in verdicts()
    world.run("keep", "--remove", store["20d"].stem)
    assert verdicts()[0] == "candidate"
    world.run("approve", plan, "--kind", "log", "--yes")
    assert verdicts() == ["skipped_recent"] * 3


def test_browse_ticks_and_approves_what_the_budget_adds_but_not_what_a_rule_keeps(world, claude, store):
    store["client"] = conversation(world, claude, 90, project="src/client")
    set_budget(world, "4.6MB", '[[rules]]\nproject = "~/src/client"\ntranscript = "365d"')

    async def steps(user):
        await user.see("Ages lowered", "Kept: recent")
        await user.press("a")
        await user.see("Ticked: 3 items")
        await user.press("d")

    assert run_with(world, steps, "browse", answers="yes\n").code == 0
    assert {name for name, path in store.items() if not path.exists()} == {"40d", "log", "20d"}


def test_the_user_is_told_once_and_again_when_the_excess_has_doubled(world, claude, store):
    world.variables["RECLAIMD_NOTIFY__DESKTOP"] = "true"
    desktop = Desktop(world, "osascript" if world.platform == "darwin" else "notify-send", platform=world.platform)

    def told_after_a_scan():
        world.now += 2 * 60
        assert "event=scanned" in world.run("run", "--once").err  # Each is a new start of the service.
        return sum("over budget" in str(each) for each in desktop.calls)

    set_budget(world, "4.6MB", '[schedule]\nscan_every = "1m"')
    assert [told_after_a_scan(), told_after_a_scan()] == [1, 1]
    log(world, claude, 0)
    assert told_after_a_scan() == 1
    growth = log(world, claude, 0)
    assert told_after_a_scan() == 2
    assert all(path.exists() for path in store.values())

    growth.unlink()
    world.reclaim()
    assert told_after_a_scan() == 2
    log(world, claude, 0)
    assert told_after_a_scan() == 3
