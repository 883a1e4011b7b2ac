"""The scan on one screen, and the ways to get space back that end it."""

import re
import shlex
from pathlib import Path

import pytest
from rich.cells import cell_len

from reclaimd.sources import NAMES
from support import versions
from support.build_output import LARGE, node_modules
from support.codex import Codex
from support.opencode import V1, OpenCode
from support.packages import CACHES
from support.stores import populate
from support.system import mounted
from support.worktrees import Repos, register

MEGABYTE = b"x" * 10**6


def aged(world, claude, title, *, days, megabytes=0, **options):
    session = claude.session(title, **options)
    world.write(session.folder / "tool-results/large.txt", MEGABYTE * megabytes)
    world.set_age(session.transcript, days=days)
    return session


def commands(text):
    return re.findall(r"reclaimd (?:approve|scan|list)[^`\n]*$", text, re.MULTILINE)


def offered(scan):
    return {item["title"] for item in scan.where(classification="candidate")}


def test_every_harness_with_warnings_and_advice_fits_one_screen(world, claude):
    for name in NAMES:
        populate(world, name)
    for number in range(6):
        aged(
            world,
            claude,
            "支払いが拒否された " * 9,
            days=1 + 5 * number,
            megabytes=3,
            project=f"{'deep/' * 20}{number}",
        )
        world.write(claude.root / f"unknown-{number}/blob", MEGABYTE * 11)

    world.variables["COLUMNS"] = "80"

    for arguments in ((), ("--free", "1TB")):
        lines = world.run("scan", *arguments).out.splitlines()

        assert sum(max(1, -(-cell_len(line) // 80)) for line in lines) <= 45
        assert [line for line in lines if cell_len(line) > 80 and not line.lstrip().startswith("find ")] == []
        assert any(re.match(r"\d+ others ", line) for line in lines)
        assert lines[-1].endswith("reclaimd scan --verbose")
    assert all(f"unknown-{number}" in world.run("scan", "--verbose").out for number in range(6))


@pytest.mark.parametrize(
    ("budget", "arguments"), [("1MB", ()), ("150MB", ()), ("40MB", ()), ("1MB", ("--free", "1TB"))]
)
def test_every_pile_with_a_budget_idle_projects_other_homes_and_two_disks_fits_too(world, claude, budget, arguments):
    with mounted(world.tmp, "-t", "tmpfs", "none"):
        populate(world, *NAMES)
        for days in (1, 4, 12, 40):
            aged(world, claude, "A long title " * 9, days=days, megabytes=11)
        world.write(claude.session(scratchpad=True).scratchpad / "large", MEGABYTE * 11)
        for folder, file in CACHES.values():
            world.write(f"{folder}/{file}", MEGABYTE * 11)
        world.write(Codex(world, world.home / ".codex-work").thread().rollout.with_name("large"), MEGABYTE * 11)
        idle = Repos(world, "idle")
        world.write(idle.main / "package.json", "{}")
        idle.commit(idle.main, "package-lock.json")
        register(world, idle.main)
        node_modules(world, idle.main, content=LARGE)
        world.run("keep", aged(world, claude, "Pinned", days=50, megabytes=11).id)
        world.write(
            world.write(claude.session(scratchpad=True).scratchpad / "broken/.git", "gitdir: /nowhere").with_name("a")
        )
        world.spawn("node", claude.session(scratchpad=True).scratchpad)
        world.configure(f'{world.config.read_text()}\n[budget]\nsize = "{budget}"')
        world.variables["COLUMNS"] = "80"

        text, whole = (world.run("scan", *arguments, *more).out for more in ((), ("--verbose",)))

    assert sum(max(1, -(-cell_len(line) // 80)) for line in text.splitlines()) <= 45
    assert all(each in text for each in ("reclaimd approve", "Claude Code itself will delete"))
    assert all(each in whole for each in ("more_roots", "uv cache clean", "(shared)"))
    assert arguments or all(each in whole for each in ("--idle-projects", "only on the disk that an item is on"))


def test_ways_that_do_not_fit_are_counted(world, claude, monkeypatch):
    for days in (4, 12, 40):
        aged(world, claude, "Large", days=days, megabytes=11)
    assert len(commands(world.run("scan").out)) == 3
    monkeypatch.setattr("reclaimd.reports.overview.MOST_LINES", 1)

    text = world.run("scan").out

    assert commands(text)[-2:] == ["reclaimd approve", "reclaimd scan --verbose"]
    assert "2 more ways" in text


def test_the_headline_agrees_with_the_table_and_names_the_free_space(world, claude):
    aged(world, claude, "Old", days=40, megabytes=12)
    world.write(Codex(world).root / "something-else", MEGABYTE * 20)

    headline, _blank, _headings, *rows = world.run("scan").out.splitlines()

    assert re.fullmatch(r"Agents hold 32 MB: 12 MB reclaimable\. The disk has [\d.]+ [kMGT]B free\.", headline)
    assert [row.split()[0] for row in rows[:3]] == ["Codex", "Claude", "All"]
    assert rows[2].endswith(" 32 MB")


def test_a_session_has_its_id_and_the_total_of_its_family(world, claude):
    session = aged(world, claude, "Parent", days=40, megabytes=1)
    for _number in range(3):
        claude.subagent(session, "y" * 10**6)
    key = world.scan().session(session.id)["id"]

    text = world.run("scan").out

    assert re.search(rf"^{key} +\d+d +4\.\d MB +claude +Parent \+3 subagents +candidate$", text, re.MULTILINE)
    assert "yyy" not in text


def test_the_ways_go_by_loss_and_each_command_takes_what_it_says(world, claude):
    old, log, session = versions.claude(world).old, claude.debug_log(), claude.session()

    assert commands(world.run("scan").out) == [
        "reclaimd approve --max-loss rebuildable",
        "reclaimd approve --max-loss scratch",
        "reclaimd approve",
    ]
    for loss, left in (
        ("rebuildable", [False, True, True]),
        ("scratch", [False, False, True]),
        ("history", [False] * 3),
    ):
        assert world.run("approve", world.scan().plan_id, "--max-loss", loss, "--yes").code == 0
        assert [path.exists() for path in (old, log, session.transcript)] == left


def test_max_loss_narrows_a_scan_and_caps_free(world, claude):
    versions.claude(world)
    claude.debug_log()
    aged(world, claude, "Large", days=40, megabytes=5)

    narrow, capped = world.scan("--max-loss", "rebuildable"), world.scan("--max-loss", "scratch", "--free", "4MB")

    assert {item["loss"] for item in narrow["items"]} == {"rebuildable"}
    assert {item["loss"] for item in capped.where(classification="candidate")} == {"rebuildable", "scratch"}
    assert (capped["free"]["reached"], world.scan("--free", "4MB")["free"]["reached"]) == (False, True)


def test_advice_on_young_sessions_gives_the_scan_that_reaches_them(world, claude):
    for title, days in {"Old": 40, "Weeks": 10, "Days": 3, "Today": 1}.items():
        aged(world, claude, title, days=days, megabytes=11, project="it's here")
    pinned = aged(world, claude, "Pinned", days=10, megabytes=11, project="it's here")
    assert world.run("keep", pinned.transcript).code == 0

    advice = world.scan("--project", world.home / "it's here")["advice"]

    assert [(round(each["bytes"], -6), each["path"]) for each in advice] == [(11 * 10**6, None)] * 2
    reached = sorted((offered(world.scan(*shlex.split(each["command"])[2:])) for each in advice), key=len)
    assert reached == [{"Old", "Weeks"}, {"Old", "Weeks", "Days"}]


def test_a_figure_out_of_reach_ends_with_the_advice_toward_the_gap(world, claude):
    aged(world, claude, "Old", days=40, megabytes=1)
    world.set_age(world.write(Codex(world).root / "log/codex-tui.log", MEGABYTE * 11), days=0.5)

    short, enough = world.run("scan", "--free", "10MB").out, world.run("scan", "--free", "1MB").out

    assert re.search(r"Toward the missing 9\.0 MB:\n +11 MB +by hand +~/.codex/log/codex-tui.log", short)
    assert short.splitlines()[-1].lstrip().startswith("truncate ")
    assert "truncate" not in enough


@pytest.mark.parametrize("flags", [(), ("--main-sessions",)])
def test_main_sessions_go_only_by_a_plan_that_lifted_the_rule(world, flags):
    store = OpenCode(world, V1)
    store.session("Main")
    if not flags:
        assert commands(world.run("scan").out) == ["reclaimd scan --main-sessions"]

    if plan := world.scan(*flags)["plan"]:
        assert world.run("approve", plan["id"], "--yes").code == 0

    assert bool(world.scan().where(title="Main")) == (not flags)


def test_a_muted_note_is_left_out_of_the_scan_and_the_digest(world, claude):
    aged(world, claude, "Soon swept", days=28)
    assert [note["code"] for note in world.scan()["notes"]] == ["harness-sweep"]
    assert all("[harness-sweep" in world.run(command).out for command in ("scan", "digest"))

    world.configure('[notify]\nmute = ["harness-sweep"]')

    assert world.scan()["notes"] == []
    assert not any("cleanupPeriodDays" in world.run(command).out for command in ("scan", "digest"))


def test_a_note_about_a_trivial_size_is_only_in_json(world):
    OpenCode(world, V1).session("Main")

    assert "database-size" in {note["code"] for note in world.scan()["notes"]}
    assert "database-size" not in world.run("scan", "--verbose").out


def test_the_digest_leads_with_the_ways_and_gives_advice(world, claude):
    versions.claude(world)
    world.write(claude.root / "<b>odd/blob", MEGABYTE * 11)

    digest = world.run("digest", "--format", "json").json

    markdown, page = (Path(path).read_text() for path in digest["files"])
    for text in (markdown, page):
        command = text.index(f"reclaimd approve --max-loss rebuildable {digest.plan_id}")
        assert text.index(" free") < command < text.index("&lt;b&gt;odd") < text.index("By harness")
    assert [each["path"] for each in digest["advice"]] == [str(claude.root / "<b>odd")]
