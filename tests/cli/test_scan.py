import json
import re
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

HOSTILE = 'Fix "it"\n  "0123456789ab",\x1b[2J\x9b\u202e [bold red]x[/] :smile: \ud83d'


def test_the_report_leads_with_the_headline_and_ends_with_the_next_command(world, claude, codex):
    claude.session()
    world.set_age(codex.thread().rollout, days=3)

    run = world.run("scan")

    lines = run.out.splitlines()
    (plan,) = world.state.glob("plans/*.toml")
    assert re.match(r"Agents hold \d+ kB: \d+ kB reclaimable\.", lines[0])
    assert f"  ~/.local/state/reclaimd/plans/{plan.name}" in lines
    assert "reclaimd approve" in run.out.partition("To get space back")[2]
    assert all(word in run.out for word in ("Claude Code", "Codex", "Fix the login redirect", "~/src/shop", "recent"))
    assert (run.code, run.err) == (0, "")


def test_a_long_list_is_summed_up(world, claude):
    for _session in range(20):
        claude.session()

    assert re.search(r"and \d+ more", world.run("scan", "--harness", "claude").out)


def test_with_nothing_installed_it_says_so_and_makes_no_plan(world):
    run = world.run("scan")

    assert (run.code, run.err) == (0, "")
    assert "no plan" in run.out
    assert world.scan()["items"] == []


def test_when_nothing_qualifies_it_says_so(world, claude):
    world.set_age(claude.session().transcript, days=1)

    assert "Nothing qualifies" in world.run("scan").out
    assert list(world.state.glob("plans/*")) == []


def test_the_json_has_the_promised_shape_and_stable_ids(world, claude):
    session = claude.session()

    first, second = world.scan("--older-than", "4w"), world.scan()

    assert (first["format"], first["mode"], first["older_than_seconds"]) == (1, "dry-run", 28 * 86400)
    size = first["items"][0]["bytes"]
    expected = {"candidates": 1, "skipped": 0, "deleted": 0, "errors": 0, "bytes": size, "candidate_bytes": size}
    assert first["summary"].items() >= expected.items()
    fields = {"category": "sessions", "harness": "claude", "path": str(session.transcript), "flags": ["old"]}
    assert first.item(**fields)["id"] == second.item(**fields)["id"]
    assert first.plan_id != second.plan_id


def test_a_hostile_title_stays_text_everywhere(world, claude):
    claude.session(HOSTILE, project="src/new\nline")
    scan = world.scan()
    plan_file = Path(scan["plan"]["file"]).read_text()

    shown = [world.run("show", scan.plan_id).out, world.run("approve", scan.plan_id, "--yes").out]
    shown.append(world.run("show", scan.plan_id).out)
    claude.session("[bold red]x[/] \x1b[2J")
    shown.append(world.run("scan").out)

    assert tomllib.loads(plan_file)["delete"] == [scan["items"][0]["id"]]
    for text in (plan_file, *shown):
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\ud800-\udfff]", text)
    assert all("[bold red]x[/]" in text for text in shown)


def test_each_scan_adds_its_totals_to_the_history(world, claude):
    claude.session(scratchpad=True)

    scan = world.scan()

    with closing(sqlite3.connect(world.state / "history.db")) as history:
        totals = history.execute("SELECT harness, kind, items, candidate_bytes FROM totals WHERE items").fetchall()
        assert history.execute("PRAGMA user_version").fetchone() >= (1,)
    assert sorted(totals) == sorted(("claude", item["kind"], 1, item["bytes"]) for item in scan["items"])


def test_a_repeat_scan_notices_what_changed(world, claude):
    session = claude.session()
    world.scan()
    with session.transcript.open("a") as file:
        file.write(json.dumps({"type": "custom-title", "customTitle": "Renamed"}) + "\n")

    assert world.scan().session(session.id)["title"] == "Renamed"


def test_a_disabled_or_unselected_harness_is_passed_over(world, claude, codex):
    claude.session()
    codex.thread()
    assert [item["harness"] for item in world.scan("--harness", "codex")["items"]] == ["codex"]

    world.configure("[harnesses.codex]\nenabled = false")

    assert [item["harness"] for item in world.scan()["items"]] == ["claude"]


@pytest.mark.parametrize(
    "arguments", [("--older-than", "30"), ("--older-than", "1m"), ("--harness", "clod"), ("--kind", "x"), ("--nope",)]
)
def test_bad_usage_exits_2_and_names_the_option(world, arguments):
    run = world.run("scan", *arguments)

    assert (run.code, run.out) == (2, "")
    assert arguments[0] in run.err
