"""What a pin, a name or a restore protects in other places, under other ids and at other moments."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from reclaimd.reclaim import apply
from reclaimd.state.worktrees import WORKTREES, remember_pairs
from support import aider
from support.archives import archive_all
from support.claude import Claude, turn
from support.copilot import Copilot
from support.gemini import Gemini
from support.goose import Goose
from support.opencode import OpenCode
from support.system import mode
from support.worktrees import Repos
from support.world import DAY


@pytest.mark.parametrize("how", ["pin", "project", "name", "recent", "ended"])
def test_a_kept_session_that_clear_began_keeps_the_first_sessions_scratchpad(world, claude, how):
    first, later = claude.session(scratchpad=True), claude.session(project="src/site")
    other = claude.session(scratchpad=True)
    name = [{"type": "custom-title", "customTitle": "Mine"}] if how == "name" else []
    resumed = turn(later, "x" * 600_000, session_id=later.id)
    world.write_lines(later.transcript, turn(later, "Go on", session_id=first.id), *name, resumed)
    if how == "recent":
        claude.resume(later)
    elif how in ("pin", "project"):
        world.run("keep", later.id if how == "pin" else later.project)

    world.reclaim()

    assert first.scratchpad.exists() == (how != "ended")
    assert (first.transcript.exists(), other.scratchpad.exists()) == (False, False)


@pytest.mark.parametrize("kept", [True, False])
def test_a_kept_project_inside_a_scratchpad_keeps_it(world, claude, kept):
    session, shop = claude.session(project="notes", scratchpad=True), Repos(world)
    orphan = shop.orphan(session.scratchpad / "scratchpad/fix")
    claude.session()
    project = shop.main if kept else world.home / "other"
    world.configure(f'[keep]\nprojects = ["{project}"]\n[harnesses.worktrees]\nroots = ["{orphan.parent}"]')

    world.reclaim()

    assert orphan.exists() == kept


@pytest.mark.parametrize("kept", [True, False])
def test_a_project_pinned_during_an_apply_keeps_the_sessions_of_its_gone_worktree(world, codex, monkeypatch, kept):
    shop = Repos(world)
    shop.git(shop.main, "worktree", "add", "-b", "fix-login", place := world.home / ".cursor/worktrees/x/a")
    rollout = codex.thread(project=place).rollout
    rollout.write_text(rollout.read_text().replace('"cwd"', '"git":{"branch":"fix-login"},"cwd"', 1))
    shop.git(shop.main, "worktree", "remove", place)
    remove_items = apply._remove_items

    def after_a_pin(*given, **more):
        pins = {"items": [], "paths": [str(shop.main if kept else world.home / "other")]}
        world.write(".local/share/reclaimd/pins.json", json.dumps(pins))
        return remove_items(*given, **more)

    monkeypatch.setattr(apply, "_remove_items", after_a_pin)
    world.reclaim()

    assert rollout.exists() == kept


def test_scans_at_the_same_time_lose_no_worktree(world):
    pairs, env, all_have_read = {(f"/trees/{name}", "/shop") for name in "abcd"}, world.context.env, Barrier(4)

    def seen(pair):
        all_have_read.wait(30)
        yield pair

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda pair: remember_pairs(env, WORKTREES, seen(pair)), pairs))

    assert remember_pairs(env, WORKTREES, ()) == pairs


@pytest.mark.parametrize("harness", [OpenCode, Goose])
def test_a_restored_session_stays_active_when_its_store_is_moved(world, harness):
    world.configure("[keep]\nmain_sessions = []")
    store = harness(world)
    store.session("Restored")
    plan = archive_all(world).plan_id
    store.session("Control", **({"id": "20200101_1", "created_at": "2021-01-01 00:00:00"} if harness is Goose else {}))
    world.run("restore", "--plan", plan)
    top = world.home / ".local/share" / harness.__name__.lower()
    top.symlink_to(top.rename(world.base / "disk"))

    def offered():
        return {item["title"] for item in world.scan().where(kind="transcript", classification="candidate")}

    assert offered() == {"Control"}
    world.now += 90 * DAY
    assert offered() == {"Control", "Restored"}


@pytest.mark.parametrize("flag", ["--acp", "--experimental-acp", "--debug"])
def test_gemini_as_an_editors_agent_marks_the_sessions_of_every_project(world, flag):
    session = Gemini(world).session()
    world.spawn("gemini", flag, directory=world.tmp)

    world.reclaim()

    assert session.transcript.exists() == (flag != "--debug")


def test_a_name_from_a_copilot_release_without_user_named_keeps_its_session(world):
    copilot = Copilot(world)
    workspaces = ("name: Mine\nsummary: Mine", "summary: Automatic", "name: Automatic\nuser_named: false")
    sessions = [copilot.session(workspace=each) for each in workspaces]

    world.reclaim()

    assert [each.folder.exists() for each in sessions] == [True, False, False]


@pytest.mark.parametrize("file", [".claude/settings.json", "src/shop/.claude/settings.json"])
@pytest.mark.parametrize("days", [0, 30, False])
def test_a_cleanup_period_of_zero_may_sweep_at_once(world, claude, file, days):
    world.set_age(claude.session().transcript, days=3)
    world.write(file, json.dumps({"cleanupPeriodDays": days}))

    codes = [note["code"] for note in world.scan()["notes"]]

    assert ("harness-sweep" in codes) == (str(days) == "0")


@pytest.mark.parametrize(("added", "kept"), [("code", False), ("code/app", True)])
def test_a_directory_added_through_a_link_counts_only_in_the_pinned_project(world, claude, added, kept):
    (world.home / "data/app").mkdir(parents=True)
    (world.home / "code").symlink_to(world.home / "data")
    session = claude.session(records=[{"additionalWorkingDirectories": [str(world.home / added)]}])
    world.run("keep", world.home / "data/app")

    world.reclaim()

    assert session.transcript.exists() is kept


@pytest.mark.parametrize("readable", [True, False])
def test_only_a_failed_read_in_another_home_keeps_an_orphan(world, claude, readable):
    orphan, work = claude.session(), Claude(world, world.home / ".claude-work")
    orphan.transcript.unlink()
    work.session()
    for name in (".orphaned_at", ".env"):
        world.write(work.root / "plugins/cache/market/plugin/1.0" / name)
    world.write(work.root / "plugins/installed_plugins.json", '{"version":2,"plugins":{}}')
    (work.root / "projects/-other").mkdir()

    with mode(work.root / "projects/-other", 0o700 if readable else 0):
        world.reclaim()

    assert orphan.folder.exists() is not readable


@pytest.mark.parametrize("keep", ['main_sessions = ["aider"]', "last_per_project = 1"])
def test_a_keep_for_conversations_covers_one_that_lies_in_a_scratchpad(world, claude, keep):
    session, control = claude.session(scratchpad=True), claude.session(scratchpad=True)
    aider.used_in(world, session.scratchpad / "scratchpad/try")
    world.configure(f"[keep]\n{keep}")

    world.reclaim()

    assert (session.scratchpad.exists(), control.scratchpad.exists()) == (True, False)


def test_a_pin_on_aiders_history_follows_its_renamed_project(world):
    project, control = aider.used_in(world), aider.used_in(world, "src/other", "Sort the cart")
    world.run("keep", world.scan().item(kind="transcript", project=str(project))["id"])
    renamed = project.rename(world.home / "src/shop")
    world.variables["RECLAIMD_PROJECTS"] = json.dumps([str(renamed), str(control)])

    world.reclaim()

    assert [(each / ".aider.chat.history.md").exists() for each in (renamed, control)] == [True, False]


def test_a_session_that_goose_hides_does_not_take_the_place_of_the_latest(world):
    goose = Goose(world)
    older, latest, _hidden = (
        goose.session(session_type=sort, created_at=f"{year}-01-01 10:00:00", updated_at=f"{year}-01-01 10:00:00")
        for year, sort in ((2020, "user"), (2021, "user"), (2022, "hidden"))
    )
    world.configure("[keep]\nlast_per_project = 1")

    scan = world.scan()

    assert [scan.session(each)["classification"] for each in (older, latest)] == ["candidate", "skipped_protected"]


def test_a_pin_on_the_logs_of_sessions_follows_their_store(world, claude):
    session = claude.session()
    log = claude.debug_log(session.id)
    world.run("keep", world.scan().item(kind="log")["id"])
    claude.root.symlink_to(claude.root.rename(world.base / "disk"))

    world.reclaim()

    assert (log.exists(), session.transcript.exists()) == (True, False)
