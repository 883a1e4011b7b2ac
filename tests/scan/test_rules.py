"""`[[rules]]` set other ages for a project or a harness, and nothing goes below them."""

import os
import shutil

import pytest

from support.claude import turn
from support.opencode import JSON, OpenCode
from support.worktrees import Repos
from support.world import DAY

CLIENT = '[[rules]]\nproject = "~/src/client"\ntranscript = "365d"\n'


def rule(**keys):
    return "[[rules]]\n" + "".join(f'{key} = "{value}"\n' for key, value in keys.items())


def survivors(world, sessions, *options):
    world.reclaim(*options)
    return [each.transcript.exists() for each in sessions]


@pytest.fixture
def pair(claude):
    """Two sessions that are 90 days old: the client's, and one that no rule covers."""
    return [claude.session(project=project) for project in ("src/client/web", "src/client-two")]


@pytest.mark.parametrize("options", [(), ("--older-than", "3d"), ("--free", "1TB"), ("--harness", "claude")])
def test_no_scan_goes_below_a_rule(world, pair, options):
    world.configure(CLIENT)

    assert survivors(world, pair, *options) == [True, False]


def test_cleanup_does_not_go_below_a_rule(world, pair):
    world.configure(CLIENT)

    report = world.run("cleanup", "--sessions", "--older-than", "3d", "--format", "json").json

    assert [report.session(each.id)["classification"] for each in pair] == ["skipped_recent", "candidate"]


@pytest.mark.parametrize(("settings", "verdict"), [(CLIENT, "skipped_recent"), ("", "candidate")])
def test_nor_does_the_subagents_command(world, settings, verdict):
    opencode = OpenCode(world, JSON)
    subagent = opencode.session(parent=opencode.session(project="src/client"), project="src/client")
    world.directory = world.home / "src/client"
    world.configure(settings)

    assert world.run("subagents", "--list", "--format", "json").json.session(subagent.id)["classification"] == verdict


def test_the_reason_names_the_rule_and_the_session_is_deleted_once_it_is_that_old(world, pair):
    world.configure(CLIENT)
    named = f"(rule for {world.home}/src/client)"

    assert world.scan().session(pair[0].id)["reason"] == f"active within 365 days {named}"
    world.now += 276 * DAY
    assert world.scan().session(pair[0].id)["reason"].endswith(f" days {named}")
    assert survivors(world, pair) == [False, False]


def test_a_shorter_rule_offers_earlier_but_not_below_older_than(world, pair):
    world.now -= 80 * DAY
    world.configure(rule(project="~/src/client", transcript="5d"))

    assert survivors(world, pair, "--older-than", "20d") == [True, True]
    assert "over 30 days old" not in world.run("scan").out
    assert "lower than your settings" not in world.run("show").out
    assert survivors(world, pair) == [False, True]


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        ({"project": "~/src/client"}, {"project": "~/src"}),
        ({"project": "~/src/client"}, {"project": "~/src", "harness": "claude"}),
        ({"project": "~/src"}, {"harness": "claude"}),
        ({"project": "~/src", "harness": "claude"}, {"project": "~/src"}),
        ({"harness": "claude"}, {"harness": "codex"}),
    ],
)
@pytest.mark.parametrize(("ages", "survives"), [(("365d", "40d"), True), (("40d", "365d"), False)])
def test_the_longest_project_wins_and_then_the_harness(world, claude, winner, loser, ages, survives):
    session = claude.session(project="src/client")
    world.configure(rule(**loser, transcript=ages[1]) + rule(**winner, transcript=ages[0]))

    assert survivors(world, [session]) == [survives]


def test_a_rule_for_another_kind_does_not_lift_a_wider_rule(world, pair):
    world.configure(CLIENT + rule(project="~/src/client/web", log="3d"))

    assert survivors(world, pair) == [True, False]


@pytest.mark.parametrize(("more", "survives"), [("", True), ('subagent = "10d"', False)])
def test_a_long_transcript_age_holds_for_subagents_unless_the_rule_sets_theirs(world, claude, pair, more, survives):
    _agent, file = claude.subagent(pair[0])
    world.configure(CLIENT + more)

    world.reclaim()

    assert (pair[0].transcript.exists(), file.exists()) == (True, survives)


def test_it_holds_also_for_a_subagent_that_ran_elsewhere(world, codex):
    subagents = [codex.thread(parent=codex.thread(project=each), project="work") for each in ("src/client", "src/api")]
    world.configure(CLIENT)

    scan = world.scan()

    assert [scan.session(each.id)["classification"] for each in subagents] == ["skipped_recent", "candidate"]


def test_a_rule_keeps_a_projects_worktrees_wherever_they_lie(world):
    places = [
        Repos(world, name).orphan(world.home / ".cursor/worktrees" / name / "xkq") for name in ("client", "other")
    ]
    world.configure(rule(project="~/src/client", worktree="365d"))

    world.reclaim()

    assert [each.exists() for each in places] == [True, False]


def test_a_session_of_unknown_project_takes_the_longest_age_that_could_apply(world, claude):
    session = claude.session()
    world.write_lines(session.transcript, turn(session, "Hello") | {"cwd": None})
    shorter = rule(harness="claude", transcript="5d") + rule(project="~/work", harness="codex", transcript="400d")
    world.configure(CLIENT + shorter)

    reason = world.scan().session(session.id)["reason"]

    assert reason == f"active within 365 days (rule for {world.home}/src/client, since its project is unknown)"
    assert survivors(world, [session]) == [True]
    world.configure(shorter)
    assert survivors(world, [session]) == [False]


@pytest.mark.parametrize("state", ["present", "seen before it went", "never seen"])
def test_a_worktrees_sessions_belong_to_its_project_also_in_the_totals(world, claude, state):
    projects = [Repos(world, name) for name in ("client", "other")]
    places = [each.worktree(world.home / ".cursor/worktrees" / each.main.name / "xkq") for each in projects]
    sessions = [claude.session(project=place) for place in places]
    if state == "seen before it went":
        world.scan()
    for each, place in zip(projects, places, strict=True):
        claude.session(project=each.main)
        if state != "present":
            each.git(each.main, "worktree", "remove", place)
    world.configure(rule(project=projects[0].main, transcript="365d"))

    totals = world.run("digest", "--format", "json").json["projects"]

    assert {each["project"] for each in totals} == {str(each.main) for each in projects}
    assert survivors(world, sessions) == [True, False]


def test_a_rule_holds_where_a_link_leads(world, pair):
    os.symlink(world.home / "src/client", world.home / "link")
    world.configure(rule(project="~/link", transcript="365d"))

    assert survivors(world, pair) == [True, False]


def test_a_rule_written_after_the_plan_protects_when_it_is_applied(world, pair):
    plan = world.scan()
    world.configure(CLIENT)

    receipt = world.apply(plan)

    assert "rule for" in receipt.session(pair[0].id)["reason"]
    assert [each.transcript.exists() for each in pair] == [True, False]


def test_so_does_one_in_the_planners_file_which_the_applier_does_not_read(world, pair):
    file = world.write("planner.toml", "")
    plan = world.scan("--config", file)
    file.write_text(CLIENT)
    world.configure(rule(project="~/src/client/web", transcript="3d"))

    world.apply(plan)

    assert [each.transcript.exists() for each in pair] == [True, False]


def test_a_plan_remembers_the_shorter_rule_that_made_it(world, pair):
    world.now -= 80 * DAY
    file = world.write("planner.toml", rule(project="~/src/client", transcript="5d"))
    plan = world.scan("--config", file)
    file.unlink()

    world.apply(plan)

    assert [each.transcript.exists() for each in pair] == [False, True]


@pytest.mark.parametrize(("settings", "is_hinted"), [(CLIENT, False), ("", True)])
def test_a_report_hints_at_no_wider_scan_that_a_rule_forbids(world, claude, settings, is_hinted):
    claude.session(project="src/client")
    world.now -= 80 * DAY
    world.configure(settings)

    assert ("--older-than 7d" in world.run("scan").out) == is_hinted


@pytest.mark.parametrize(
    "settings", [CLIENT, '[keep]\nprojects = ["~/src/client"]\n' + rule(harness="claude", transcript="20d")]
)
def test_what_is_kept_longer_than_its_harness_keeps_it_is_rescued_and_the_copy_is_kept(world, pair, settings):
    world.now -= 64 * DAY
    world.configure(settings + "[notify]\ndesktop = false")

    world.run("run", "--once")
    shutil.rmtree(pair[0].transcript.parent)
    world.now += 100 * DAY
    world.reclaim("--kind", "archive")

    assert [each["session"] for each in world.run("restore", "--format", "json").json["archives"]] == [pair[0].id]
    world.configure("")
    world.reclaim("--kind", "archive")
    assert world.run("restore", "--format", "json").json["archives"] == []


def test_a_rule_that_matches_nothing_gets_a_note(world, pair):
    world.configure(CLIENT + rule(project="~/src/cleint", log="3d") + rule(project="~/src", harness="codex", log="3d"))

    notes = [each["text"] for each in world.scan()["notes"] if each["code"] == "unmatched-rule"]

    assert [text.partition(" matches")[0] for text in notes] == [
        "The rule for ~/src/cleint",
        "The rule for codex in ~/src",
    ]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (CLIENT + rule(project="~/src/client/", transcript="30d"), "rules 1 and 2: both are for"),
        (CLIENT + rule(harness="claude", log="47h"), "rule 2: log: 47 hours is too short"),
        (CLIENT + rule(harness="claude", log="3"), "rule 2: log: '3' is not an age"),
        (rule(transcript="40d"), "needs `project`, `harness` or both"),
        (rule(harness="clade", log="3d"), "'clade' is not one of"),
        (rule(harness="claude", worktree="365d"), 'claude has none; put it in a rule with harness = "worktrees"'),
        (rule(harness="claude"), "sets no age"),
        (rule(harness="claude", transcripts="40d"), "did you mean transcript?"),
        (rule(project="client", transcript="40d"), "not a full path"),
        ('[rules]\nharness = "claude"', "[[rules]]"),
    ],
)
def test_a_mistake_in_a_rule_is_refused_with_its_cause(world, settings, cause):
    world.configure(settings)

    run = world.run("scan")

    assert (run.code, run.out) == (2, "")
    assert cause in " ".join(run.err.split())


def test_rules_that_tie_and_agree_are_merged(world, claude, pair):
    _agent, file = claude.subagent(pair[0])
    world.configure(CLIENT + CLIENT + 'subagent = "10d"')

    assert (survivors(world, pair), file.exists()) == ([True, False], False)


@pytest.mark.parametrize("longer", ['[older_than]\ntranscript = "365d"\n', rule(harness="claude", transcript="365d")])
def test_a_short_rule_does_not_cover_a_session_that_also_worked_elsewhere(world, claude, longer):
    sessions = [claude.session(project="play") for _ in range(3)]
    for session, place in zip(sessions, ("src/app", "play/deeper", ""), strict=True):
        world.write_lines(session.transcript, turn(session, "Go"), turn(session, "There", cwd=str(world.home / place)))
    world.configure(longer + rule(project="~/play", transcript="3d"))

    assert survivors(world, sessions) == [True, False, False]
