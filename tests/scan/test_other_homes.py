import importlib
import json
import os
import shutil
import sqlite3
import subprocess
import tomllib
from contextlib import closing

import pytest

from support import versions
from support.build_output import LARGE
from support.claude import Claude
from support.codex import Codex
from support.copilot import Copilot
from support.disk import du
from support.opencode import OpenCode
from support.system import mode
from support.worktrees import Repos, register
from support.world import DAY


def homes(scan):
    return {each["path"]: each for each in scan["advice"] if "more_roots" in each["text"]}


@pytest.mark.parametrize(
    "place",
    [
        ".codex-work",
        ".codex/profiles/work",
        ".config/orca/codex-runtime-home/home",
        "Library/Application Support/orca/codex-accounts/a1/home",
        '.codex "old" é',
    ],
)
def test_another_home_is_only_measured_until_its_line_is_added(world, codex, place):
    usual, other = codex.thread(), Codex(world, world.home / place).thread()
    world.write(".codex-notes/README")

    for scan in (world.scan(), world.scan()):
        ((path, advice),) = homes(scan).items()
        assert (path, advice["bytes"]) == (str(world.home / place), du(world.home / place))
    assert not scan.where(session=other.id)
    line = advice["text"][advice["text"].index("more_roots") :]
    assert tomllib.loads(line) == {"more_roots": [f"~/{place}"]}

    world.configure(f"[harnesses.codex]\n{line}")

    assert not homes(world.scan())
    world.reclaim()
    assert not usual.rollout.exists()
    assert not other.rollout.exists()


def test_a_home_is_found_without_the_default_one_and_filters_apply(world):
    Claude(world, world.home / ".claude-work").session()
    (world.home / ".claude-link").symlink_to(".claude-work")

    assert set(homes(world.scan())) == {str(world.home / ".claude-work")}
    assert not homes(world.scan("--harness", "codex"))
    world.configure("[harnesses.claude]\nenabled = false")
    assert not homes(world.scan())


def test_the_home_of_a_running_agent_is_found(world):
    for name, home in (("mine", world.home), ("theirs", world.tmp)):
        Codex(world, world.base / name).thread()
        variables = {"HOME": str(home), "CODEX_HOME": str(world.base / name)}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        agent = subprocess.Popen(["codex", "-c", "echo; read line"], executable="/bin/sh", env=variables, **pipes)
        world.own(agent).stdout.readline()

    assert set(homes(world.scan())) == {str(world.base / "mine")}


def test_hard_links_into_the_scanned_home_are_not_counted_twice(world, codex):
    rollout = world.write(codex.thread().rollout, LARGE)
    twin = world.home / ".codex-work" / rollout.relative_to(codex.root)
    twin.parent.mkdir(parents=True)
    os.link(rollout, twin)

    (advice,) = homes(world.scan()).values()

    assert advice["bytes"] == du(world.home / ".codex-work") - du(rollout)
    assert "10 MB in hard links" in advice["text"]


def test_a_scan_under_another_home_is_no_fall_in_the_history(world, codex):
    def held_after_a_scan():
        world.now += DAY
        world.scan()
        return world.run("history", "--json").json["harnesses"][0]["bytes"]

    world.write(codex.root / "large", LARGE)
    (other := Codex(world, world.base / "other")).thread()
    before = held_after_a_scan()
    world.variables["CODEX_HOME"] = str(other.root)

    assert held_after_a_scan() == before
    assert "left out of `reclaimd history`" in homes(world.scan())[str(codex.root)]["text"]
    shutil.rmtree(codex.root)
    assert held_after_a_scan() < len(LARGE)


@pytest.mark.parametrize("install", [versions.claude, versions.codex, versions.cursor])
def test_setting_roots_does_not_hide_old_versions(world, install):
    installed = install(world)
    world.write("elsewhere/README")
    world.configure(f'[harnesses.{installed.harness}]\nroots = ["~/elsewhere"]')

    world.reclaim()

    assert (installed.old.exists(), installed.used.exists()) == (False, True)


def test_another_homes_sessions_keep_their_scratchpads_and_tool_outputs(world, claude):
    other, copilot = Claude(world, world.home / ".claude-work"), Copilot(world, world.home / ".copilot-work")
    own, lost, theirs = (each.session(scratchpad=True) for each in (claude, other, other))
    lost.transcript.unlink()
    Copilot(world).session()
    output, stranded = copilot.tool_output(2**22 + 1), copilot.tool_output(2**22 + 2)
    copilot.mark_in_use(copilot.session(), 2**22 + 1)

    for scan in (world.scan(), world.scan()):
        assert scan.item(path=str(theirs.scratchpad))["reason"] == f"its session is in another home, {other.root}"
    world.apply(scan)

    assert [each.scratchpad.exists() for each in (own, lost, theirs)] == [False, False, True]
    assert (output.exists(), stranded.exists()) == (True, False)


def test_a_backup_keeps_a_scratchpad_only_if_its_session_went_on_there(world, claude):
    resumed, copied = claude.session(scratchpad=True), claude.session(scratchpad=True)
    backup = shutil.copytree(claude.root, world.home / ".claude-backup")
    world.set_age(backup / resumed.transcript.relative_to(claude.root), days=3)

    world.reclaim()

    assert (resumed.scratchpad.exists(), copied.scratchpad.exists()) == (True, False)


def test_another_home_that_cannot_be_listed_keeps_scratchpads_without_a_session(world, claude):
    other = Claude(world, world.home / ".claude-work")
    own, theirs = claude.session(scratchpad=True), other.session(scratchpad=True)
    other.session(project="src/other")

    with mode(theirs.folder.parent, 0):
        world.reclaim()

    assert (own.scratchpad.exists(), theirs.scratchpad.exists()) == (False, True)


def test_an_apply_reads_a_home_that_only_the_history_knows(world, claude):
    resumed, control = claude.session(scratchpad=True), claude.session(scratchpad=True)
    other = shutil.copytree(claude.root, world.home / "work/agent")
    world.variables["CLAUDE_CONFIG_DIR"] = str(other)
    world.scan()
    del world.variables["CLAUDE_CONFIG_DIR"]
    scan = world.scan()
    world.set_age(other / resumed.transcript.relative_to(claude.root), days=0)

    world.apply(scan)

    assert (resumed.scratchpad.exists(), control.scratchpad.exists()) == (True, False)


@pytest.mark.parametrize("depth", range(5), ids=["file", "day", "month", "year", "sessions"])
def test_a_thread_that_another_home_links_to_is_kept_until_that_home_is_added(world, codex, depth):
    thread, control, other = codex.thread(), codex.thread(archived=True), Codex(world, world.home / ".codex-work")
    shared = (thread.rollout, *thread.rollout.parents)[depth]
    (link := other.root / shared.relative_to(codex.root)).parent.mkdir(parents=True, exist_ok=True)
    scan = world.scan()
    link.symlink_to(shared)

    world.apply(scan)

    assert (thread.rollout.exists(), control.rollout.exists()) == (True, False)
    assert f"add {other.root} to more_roots" in world.scan().session(thread.id)["reason"]
    if depth:
        world.configure('[harnesses.codex]\nmore_roots = ["~/.codex-work"]')
        world.reclaim()
        assert not thread.rollout.exists()


def test_a_linked_session_keeps_its_parts(world, claude):
    linked, control = claude.session(scratchpad=True), claude.session(scratchpad=True, project="src/other")
    (projects := world.home / ".claude-work/projects").mkdir(parents=True)
    (projects / linked.folder.parent.name).symlink_to(linked.folder.parent)

    world.reclaim()

    assert [(each.transcript.exists(), each.scratchpad.exists()) for each in (linked, control)] == [
        (True, True),
        (False, False),
    ]


@pytest.mark.parametrize(
    ("module", "home", "shared"),
    [
        ("copilot", ".copilot", "*session-state"),
        ("gemini", ".gemini", "tmp"),
        ("qwen", ".qwen", "projects"),
        ("pi", ".pi/agent", "sessions"),
        ("cline", ".cline", "data/sessions"),
        ("opencode", ".local/share/opencode", "*"),
        ("goose", ".local/share/goose", "sessions"),
    ],
)
def test_a_link_from_another_home_counts_in_every_harness(world, module, home, shared):
    importlib.import_module(f"support.{module}").populate(world)
    assert world.scan("--main-sessions").where(kind="transcript", classification="candidate")

    for path in (world.home / home).glob(shared):
        link = world.home / f"{home}-work" / path.relative_to(world.home / home)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)

    assert not world.scan("--main-sessions").where(kind="transcript", classification="candidate")


@pytest.mark.parametrize("how", ["in a copy", "after clear", "after clear, first one lost"])
def test_a_name_in_another_home_keeps_the_scratchpad(world, claude, how):
    first, control = claude.session(scratchpad=True), claude.session(scratchpad=True)
    other, name = Claude(world, world.home / ".claude-work"), {"type": "custom-title", "customTitle": "Keep"}
    if how == "in a copy":
        shutil.copytree(claude.root, other.root)
        copy = other.root / first.transcript.relative_to(claude.root)
        copy.write_text(copy.read_text() + json.dumps(name))
    else:
        other.session(records=[name, {"type": "user", "session_id": first.id}])
    if how.endswith("lost"):
        first.transcript.unlink()

    world.reclaim()

    assert (first.scratchpad.exists(), control.scratchpad.exists()) == (True, False)


def test_side_files_in_a_shared_folder_are_no_orphans(world, claude):
    claude.session()
    other = Claude(world, world.home / ".claude-work")
    other.root.mkdir()
    (other.root / "file-history").symlink_to(claude.root / "file-history")
    theirs = other.session()
    world.reclaim()
    assert (claude.root / "file-history" / theirs.id).exists()

    shutil.rmtree(other.root)
    world.reclaim()

    assert not (claude.root / "file-history" / theirs.id).exists()


def test_a_sidebar_keeps_a_session_that_its_home_shares_by_a_link(world):
    copilot = Copilot(world)
    listed, control = copilot.session(), copilot.session()
    (home := world.home / ".copilot-work").mkdir()
    (home / "session-state").symlink_to(copilot.root / "session-state")
    with closing(sqlite3.connect(home / "data.db")) as database:
        database.executescript(f"CREATE TABLE sessions (id); INSERT INTO sessions VALUES ('{listed.id}')")
    world.configure('[harnesses.copilot]\nmore_roots = ["~/.copilot-work"]')

    world.reclaim()

    assert (listed.folder.exists(), control.folder.exists()) == (True, False)


@pytest.mark.parametrize("linked", [True, False])
def test_an_unreadable_job_keeps_the_sessions_that_its_home_shares_by_a_link(world, claude, linked):
    session = claude.session()
    world.write(".claude-work/jobs/abcd1234/state.json", "{")
    if linked:
        (world.home / ".claude-work/projects").symlink_to(claude.root / "projects")
    world.configure('[harnesses.claude]\nmore_roots = ["~/.claude-work"]')

    world.reclaim()

    assert session.transcript.exists() == linked


def scratchpad_in_a_second_home(world, root):
    """Return the scratchpad of a named session in that home, and that of a session of the usual home."""
    named = Claude(world, root=root).session(scratchpad=True, records=[{"type": "custom-title", "customTitle": "Mine"}])
    return named, Claude(world).session(project="src/other", scratchpad=True)


@pytest.mark.parametrize("fate", ["unplugged", "deleted"])
@pytest.mark.parametrize("way", ["link", "variable", "more_roots"])
def test_a_home_on_an_unplugged_disk_keeps_the_scratchpads_that_no_session_claims(world, way, fate):
    world.write((disk := world.base / "mnt/disk") / "other file")
    named, control = scratchpad_in_a_second_home(world, root := disk / "claude")
    if way == "link":
        (world.home / ".claude-work").symlink_to(root)
    elif way == "variable":
        world.variables["CLAUDE_CONFIG_DIR"] = str(root)
    else:
        world.configure(f'[harnesses.claude]\nmore_roots = ["{root}"]')
    world.scan()
    world.variables.pop("CLAUDE_CONFIG_DIR", None)
    shutil.rmtree(disk if fate == "unplugged" else root)

    world.reclaim()

    assert (named.scratchpad.exists(), control.scratchpad.exists()) == (fate == "unplugged", False)


@pytest.mark.parametrize("way", ["a filtered scan", "a scan before the service's", "a pin"])
def test_a_home_that_only_another_shell_knows_keeps_its_scratchpads(world, way):
    named, control = scratchpad_in_a_second_home(world, root := world.home / "work/config")
    world.variables["CLAUDE_CONFIG_DIR"] = str(root)
    world.run(*{"a filtered scan": ("scan", "--harness", "claude"), "a pin": ("keep", named.id)}.get(way, ["scan"]))
    del world.variables["CLAUDE_CONFIG_DIR"]
    world.run("run", "--once")

    world.reclaim()

    assert (named.scratchpad.exists(), control.scratchpad.exists()) == (True, False)


@pytest.mark.parametrize("usual", [True, False])
@pytest.mark.parametrize("left", ["an empty mount point", "another volume"])
def test_a_home_that_is_a_whole_disk_keeps_its_scratchpads_while_that_is_unplugged(world, left, usual):
    named, control = scratchpad_in_a_second_home(world, root := world.base / "Volumes/Work")
    world.write(root.parent / "System/file")
    world.variables["CLAUDE_CONFIG_DIR"] = str(root)
    world.scan()
    if not usual:
        del world.variables["CLAUDE_CONFIG_DIR"]
    shutil.rmtree(root)
    if left == "an empty mount point":
        root.mkdir()

    world.reclaim()

    assert (named.scratchpad.exists(), control.scratchpad.exists()) == (True, usual)


@pytest.mark.parametrize("fate", ["unplugged", "deleted"])
def test_a_session_that_an_unplugged_home_links_to_is_kept(world, codex, fate):
    thread, disk = codex.thread(), world.write(world.base / "mnt/disk/codex/config.toml").parents[1]
    world.write(disk / "other file")
    (disk / "codex/sessions").symlink_to(codex.root / "sessions")
    (world.home / ".codex-work").symlink_to(disk / "codex")
    world.scan()
    shutil.rmtree(disk if fate == "unplugged" else disk / "codex")

    world.reclaim()

    assert thread.rollout.exists() is (fate == "unplugged")


def test_a_home_inside_the_default_one_keeps_its_scratchpads_once_a_scan_has_seen_it(world, claude):
    control = claude.session(scratchpad=True)
    nested = Claude(world, world.home / ".claude/work").session(scratchpad=True)
    world.variables["CLAUDE_CONFIG_DIR"] = str(world.home / ".claude/work")
    world.scan()
    del world.variables["CLAUDE_CONFIG_DIR"]

    world.reclaim()

    assert (nested.scratchpad.exists(), control.scratchpad.exists()) == (True, False)


def test_the_default_home_may_link_to_the_sessions_of_a_profile_inside_it(world):
    profile = Codex(world, world.home / ".codex/profiles/work")
    shared, control = profile.thread(), profile.thread(archived=True)
    (world.home / ".codex/sessions").symlink_to(profile.root / "sessions")
    world.variables["CODEX_HOME"] = str(profile.root)

    world.reclaim()

    assert (shared.rollout.exists(), control.rollout.exists()) == (True, False)


def test_a_removed_profile_is_not_taken_for_an_unplugged_disk(world, claude):
    session, profile = claude.session(), world.home / ".claude/profiles/work"
    profile.mkdir(parents=True)
    (profile / "projects").symlink_to(world.home / ".claude/projects")
    assert world.scan().session(session.id)["classification"] == "skipped_protected"
    shutil.rmtree(profile)

    world.reclaim()

    assert not session.transcript.exists()


@pytest.mark.parametrize("fate", ["unplugged", "deleted"])
def test_a_profile_may_be_a_disk_of_its_own(world, claude, fate):
    claude.session()
    session = Claude(world, profile := world.home / ".claude/profiles/work").session(scratchpad=True)
    world.scan()
    shutil.rmtree(profile)
    if fate == "unplugged":
        profile.mkdir()

    world.reclaim()

    assert session.scratchpad.exists() is (fate == "unplugged")


def test_a_folder_with_only_codexs_databases_is_no_other_home(world, codex):
    thread, folder = codex.thread(), world.home / "databases"
    folder.mkdir()
    for database in codex.root.glob("*.sqlite*"):
        database.rename(folder / database.name)
    world.variables["CODEX_SQLITE_HOME"] = str(folder)
    world.scan()

    scan = world.scan()

    assert (homes(scan), scan.session(thread.id)["classification"]) == ({}, "candidate")


def test_a_database_that_a_variable_once_named_keeps_the_clones_of_its_sessions(world):
    repos = Repos(world)
    register(world, repos.main)
    used, control = (repos.clone(name, of=repos.origin) for name in ("used", "control"))
    OpenCode(world).session()
    OpenCode(world, root=world.home / "work").session(days=1, project=used)
    world.variables["OPENCODE_DB"] = str(world.home / "work/opencode.db")
    world.scan()
    del world.variables["OPENCODE_DB"]

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)
