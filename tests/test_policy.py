import pytest


@pytest.mark.parametrize(("days", "expected"), [(29.9, "skipped_recent"), (30.1, "candidate")])
def test_the_threshold_divides(world, claude, days, expected):
    session = claude.session()
    world.set_age(session.transcript, days=days)

    assert world.scan().session(session.id)["classification"] == expected


@pytest.mark.parametrize(("age", "planned"), [("47h", False), ("48h", True)])
def test_below_48_hours_a_scan_reports_but_makes_no_plan(world, claude, age, planned):
    claude.session()

    scan = world.scan("--older-than", age)

    assert scan["summary"]["candidates"] == 1
    assert bool(scan["plan"]) == bool(list(world.state.glob("plans/*"))) == planned


def test_a_setting_cannot_go_below_the_floor_either(world, claude):
    world.set_age(claude.debug_log(), days=1)
    world.configure('[older_than]\nlog = "1h"')

    assert world.scan()["plan"] is None
    assert "Nothing under 48h" in world.run("scan").out


def test_running_is_named_before_recent_and_recent_before_protected(world, claude):
    running, recent = claude.session(), claude.session()
    claude.open(running)
    for session in (running, recent):
        world.set_age(session.transcript, days=1)
    world.configure('[keep]\nprojects = ["~/src"]')

    scan = world.scan()

    assert scan.session(running.id)["classification"] == "skipped_running_session"
    assert scan.session(recent.id)["classification"] == "skipped_recent"


def test_a_recent_session_does_not_keep_its_old_subagent(world, claude):
    session = claude.session()
    _agent, subagent = claude.subagent(session)
    world.set_age(session.transcript, days=1)

    world.reclaim()

    assert session.transcript.exists()
    assert not subagent.exists()


def test_a_filter_that_leaves_out_a_subagent_keeps_its_parent(world, claude):
    parent, alone = claude.session(), claude.session()
    claude.subagent(parent)

    world.reclaim("--kind", "transcript")

    assert parent.transcript.exists()
    assert not alone.transcript.exists()


def test_the_latest_of_each_project_are_kept(world, claude):
    older, newer, only = claude.session(project="a"), claude.session(project="a"), claude.session(project="b")
    world.set_age(newer.transcript, days=60)
    world.configure("[keep]\nlast_per_project = 1")

    world.reclaim()

    assert [each.transcript.exists() for each in (older, newer, only)] == [False, True, True]


def test_a_plan_for_main_sessions_honours_a_harness_that_is_kept_after_the_scan(world, claude, codex):
    session, thread = claude.session(), codex.thread()
    world.configure('[keep]\nmain_sessions = ["codex"]')
    scan = world.scan("--main-sessions")
    world.configure('[keep]\nmain_sessions = ["codex", "claude"]')

    world.apply(scan)

    assert (session.transcript.exists(), thread.rollout.exists()) == (True, False)


def test_main_sessions_can_be_kept_for_a_harness(world, claude):
    session = claude.session()
    _agent, subagent = claude.subagent(session)
    world.configure('[keep]\nmain_sessions = ["claude"]')

    world.reclaim()

    assert session.transcript.exists()
    assert not subagent.exists()


def test_a_kept_project_is_matched_by_segment_and_through_links(world, claude):
    kept, other = claude.session(project="src/shop/web"), claude.session(project="src/shop2")
    (world.home / "link").symlink_to("src/shop")
    world.configure('[keep]\nprojects = ["~/link/"]')

    world.reclaim()

    assert kept.transcript.exists()
    assert not other.transcript.exists()


def test_a_kept_project_keeps_a_subagent_that_ran_elsewhere(world, codex):
    parents = codex.thread(project="src/api"), codex.thread(project="src/other")
    kept, control = (codex.thread(parent=parent, project="src/lib") for parent in parents)
    world.configure('[keep]\nprojects = ["~/src/api"]')

    world.reclaim()

    assert (kept.rollout.exists(), control.rollout.exists()) == (True, False)


def test_a_session_of_unknown_project_could_be_in_a_kept_one(world, claude):
    stub = claude.session()
    world.write_lines(stub.transcript, {"type": "summary", "summary": "No directory here"})
    world.configure('[keep]\nprojects = ["~/src/api"]')
    assert world.reclaim() is None

    world.configure("")
    world.reclaim()

    assert not stub.transcript.exists()


def test_what_holds_the_working_directory_stays(world, claude):
    here, other = claude.session(scratchpad=True), claude.session(scratchpad=True)
    world.directory = here.scratchpad / "scratchpad"

    world.reclaim()

    assert world.scan().item(kind="scratchpad")["classification"] == "skipped_current_repo"
    assert not other.scratchpad.exists()


def test_a_store_does_not_lie_in_a_home_that_is_a_repository(world, claude):
    session = claude.session()
    (world.home / ".git").mkdir()

    scan = world.scan("--harness", "claude")

    assert (scan["repo"], scan.session(session.id)["classification"]) == (str(world.home), "candidate")


def test_a_kept_project_is_found_behind_the_link_that_a_session_recorded(world, codex):
    (world.home / "data").mkdir()
    (world.home / "src").symlink_to("data")
    kept, other = codex.thread(project="src/api"), codex.thread(project="src/web")
    world.run("keep", world.home / "data/api")

    world.reclaim()

    assert kept.rollout.exists()
    assert not other.rollout.exists()


def test_an_orphaned_scratchpad_stays_if_its_folder_could_be_a_pinned_projects(world, claude):
    kept, other = claude.session(project="src/shop", scratchpad=True), claude.session(project="lib", scratchpad=True)
    kept.transcript.unlink()
    other.transcript.unlink()
    world.run("keep", kept.project)

    world.reclaim()

    assert kept.scratchpad.exists()
    assert not other.scratchpad.exists()


def test_a_session_without_a_prompt_does_not_count_as_the_latest_conversation(world, claude):
    older, real, empty = claude.session(), claude.session(), claude.session("<command-name>/exit</command-name>")
    world.set_age(real.transcript, days=60)
    world.set_age(empty.transcript, days=40)
    world.configure("[keep]\nlast_per_project = 1")

    world.reclaim()

    assert real.transcript.exists()
    assert not older.transcript.exists()


@pytest.mark.parametrize("is_loop", [False, True])
def test_a_running_thread_keeps_every_generation_below_it(world, codex, is_loop):
    family = [codex.thread()]
    for _ in range(3):
        family.append(codex.thread(parent=family[-1]))
    if is_loop:
        first = family[0].rollout
        first.write_text(first.read_text().replace('"cwd"', f'"parent_thread_id":"{family[-1].id}","cwd"'))
    codex.load(family[1])
    control = codex.thread(parent=codex.thread())

    scan = world.scan()

    found = [scan.session(each.id)["classification"] for each in (*family, control)]
    eldest = "skipped_running_session" if is_loop else "skipped_protected"
    assert found == [eldest, *["skipped_running_session"] * 3, "candidate"]
