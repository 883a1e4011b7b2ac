import re
import shutil
from pathlib import Path

import pexpect
import pytest

from reclaimd.reclaim.targets import files
from support.opencode import FORMATS, JSON, V1, V2, OpenCode
from support.system import mode


class Store:
    """A main session and a subagent in each of two projects whose names share a prefix, and outside any."""

    def __init__(self, world, *formats):
        self.opencode = opencode = OpenCode(world, *formats)
        self.mains = {place: opencode.session(project=place) for place in ("src/shop", "src/shop2", None)}
        self.here, self.there, self.outside = (
            opencode.session(parent=main, project=place) for place, main in self.mains.items()
        )
        world.directory = world.home / "src/shop"

    def add(self, **options):
        return self.opencode.session(**({"parent": self.mains["src/shop"]} | options))


@pytest.fixture
def store(world):
    return Store(world, JSON)


def offered(world, *arguments):
    report = world.run("subagents", "--list", "--format", "json", *arguments).json
    return {item["session"] for item in report.where(classification="candidate")}


def converse(world, answer, *arguments, meanwhile=lambda: None):
    """Returns the exit code, what came before the answer, and what came after."""
    words, where = world.command("subagents", *arguments)
    with pexpect.spawn(words[0], words[1:], encoding="utf-8", timeout=120, **where) as terminal:
        terminal.expect("Type yes")
        asked = terminal.before
        meanwhile()
        terminal.sendline(answer)
        told = terminal.read()
        terminal.wait()
    return terminal.exitstatus, asked.replace("\r", ""), told.replace("\r", "")


def assert_stops(world, cause, *arguments):
    before = world.snapshot()
    run = world.run("subagents", *arguments)
    assert (run.code, run.out) == (1, "")
    assert cause in run.err
    assert world.snapshot() == before
    assert not list(world.state.glob("plans/*"))


@pytest.mark.parametrize("formats", [[JSON], [V1], [V2], FORMATS], ids="+".join)
def test_each_scope_takes_exactly_its_own_subagents(world, formats):
    store = Store(world, *formats)
    world.configure("[keep]\nmain_sessions = []")

    assert offered(world) == offered(world, "--project") == {store.here.id}
    assert offered(world, "--global") == {store.outside.id}
    assert offered(world, "--all") == {store.here.id, store.there.id, store.outside.id}
    assert not list(world.state.glob("plans/*"))


@pytest.mark.parametrize(
    "arguments",
    ["--all --global", "--project --all", "--all --all", "--list --list", "--format json --format json", "--yes", "x"],
)
def test_bad_arguments_exit_2(world, store, arguments):
    assert world.run("subagents", *arguments.split()).code == 2
    assert not world.state.exists()


def test_the_project_is_compared_as_a_canonical_path(world, store):
    (link := world.home / "link").symlink_to(world.directory)
    store.opencode.edit(store.opencode.storage / f"project/{store.here.project_id}.json", worktree=f"{link}/")
    assert offered(world) == {store.here.id}

    world.directory = world.write("src/shop/lib/a.py").parent
    assert_stops(world, f"Run it in {world.home}/src/shop\n")
    world.directory = world.home / "src"
    assert_stops(world, "no OpenCode project has")


def test_several_projects_with_one_worktree_stop_it(world, store):
    store.opencode.edit(
        store.opencode.storage / f"project/{store.there.project_id}.json", worktree=str(world.directory)
    )
    assert_stops(world, "several OpenCode projects")


def test_the_root_must_be_one_and_must_exist(world, store):
    world.configure('[harnesses.opencode]\nroots = ["~/missing"]')
    assert_stops(world, "missing: No such file or directory")
    world.configure('[harnesses.opencode]\nroots = ["~/a", "~/.local/share/opencode"]')
    assert_stops(world, "one storage root")


def link_in_place_of(path):
    path.symlink_to(path.rename(Path.home() / "moved"))


def part_of(session):
    return next(session.paths[0].iterdir())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda _, each: shutil.rmtree(each.record.parent), "is missing"),
        (lambda _, each: link_in_place_of(each.record.parent), "symbolic link"),
        (lambda _, each: link_in_place_of(each.record), "symbolic link"),
        (lambda _, each: link_in_place_of(each.paths[0]), "symbolic link"),
        (lambda _, each: link_in_place_of(part_of(each)), "symbolic link"),
        (lambda store, _: link_in_place_of(store.storage / "session_diff"), "symbolic link"),
        (lambda store, _: link_in_place_of(store.output().parent), "symbolic link"),
        (lambda store, each: shutil.copy(each.record, store.storage / "session/global"), "another project"),
        (lambda _, each: each.record.write_text("{"), "not a JSON object"),
        (lambda _, each: each.record.write_text(""), "not a JSON object"),
        (lambda _, each: part_of(each).write_text("["), "not a JSON object"),
        (lambda store, each: (store.storage / f"project/{each.project_id}.json").write_text(""), "not a JSON object"),
        (lambda store, each: store.edit(each.record, id="../../auth"), "not its file's name"),
        (lambda store, each: store.edit(each.record, parentID=7), "parent id is malformed"),
        (lambda store, each: store.edit(next(each.paths[2].iterdir()), id="../x"), "its id is not"),
        (lambda store, each: store.edit(part_of(each), sessionID="ses_other"), "its sessionID is not"),
        (lambda _, each: (each.paths[0] / "notes.txt").touch(), "not named like a part"),
    ],
)
def test_one_suspicious_thing_voids_the_whole_plan(world, store, spoil, cause):
    suspect = store.add()
    assert offered(world) == {store.here.id, suspect.id}
    spoil(store.opencode, suspect)
    assert_stops(world, cause)


def test_a_duplicate_scope_directory_stops_it(world, store):
    if (twin := store.opencode.storage / "session/GLOBAL").exists():
        pytest.skip("this file system ignores case")
    twin.mkdir()
    assert_stops(world, "2 scope directories", "--global")


def test_damage_in_another_project_stops_only_the_scopes_that_hold_it(world, store):
    store.there.record.write_text("{")
    assert offered(world) == {store.here.id}
    assert_stops(world, str(store.there.record), "--all")


def test_the_preview_is_whole_and_says_what_is_excluded(world):
    store = Store(world, JSON, V2)
    many = [store.add(days=3) for _ in range(12)]
    recent, pinned, busy = store.add(days=1), store.add(), store.add()
    store.opencode.pin(pinned)
    store.opencode.database.sql("UPDATE session_v2 SET time_busy = 5, time_idle = 4 WHERE id = ?", busy.id)
    orphan = world.write(store.opencode.storage / "session_diff/ses_gone.json", "[]")

    out = world.run("subagents", "--list").out

    assert all(str(path) in out for each in many for path in each.paths)
    assert re.search(r"to delete: 13 .*part directories +26\n.*total paths +78\n +database rows +52\n", out, re.S)
    assert f"  scope   {world.directory}\n  parent  {store.mains['src/shop'].id}\n" in out
    assert "Main sessions excluded: 1\nSubagent sessions excluded: 3 (1 recent, 1 protected, 1 running)" in out
    assert f"{recent.id}  active within 2 days" in out
    assert str(orphan) not in out


def test_with_no_targets_it_prints_zeros_and_makes_no_plan(world):
    OpenCode(world).session()
    run = world.run("subagents", "--all")
    assert (run.code, "Subagent sessions to delete: 0" in run.out) == (0, True)
    assert not list(world.state.glob("plans/*"))


def test_without_a_terminal_it_prints_a_plan_for_approve(world, store):
    before = world.snapshot()
    plan = re.search(r"reclaimd approve (\S+)", world.run("subagents").out)[1]
    assert world.snapshot() == before

    assert world.run("approve", plan, "--yes").code == 0
    assert store.opencode.traces_of(store.here) == []


def test_yes_deletes_and_the_report_says_what_is_left(world):
    store = Store(world, *FORMATS)
    shared, with_main = store.opencode.output(), store.opencode.output()
    store.opencode.session(naming=[with_main])
    gone = [store.here, store.there, store.outside, store.add(naming=[shared]), store.add(naming=[shared, with_main])]
    recent = store.add(days=1)

    code, asked, told = converse(world, "yes", "--all")

    assert code == 0
    assert asked.count("ALL: EVERY PROJECT") == 2
    assert "Delete 5 subagent sessions: 31 paths" in asked
    assert [store.opencode.traces_of(each) for each in gone] == [[]] * 5
    assert (shared.exists(), with_main.exists()) == (False, True)
    assert all(str(path) in told for each in gone for path in each.paths)
    assert "Sessions fully deleted: 5 of 5" in told
    assert f"Subagent sessions left in scope: 1\n  {recent.id}" in told
    assert "Main sessions left in scope: 4" in told


def test_any_other_answer_voids_the_plan(world, store):
    before, plans = world.snapshot(), []

    code, _asked, _told = converse(world, "y", meanwhile=lambda: plans.extend(world.state.glob("plans/*")))

    assert code == 1
    assert "void" in world.run("approve", plans[0].stem, "--yes").err
    assert world.snapshot() == before


def test_a_session_that_became_main_stops_everything(world, store):
    later = store.add()

    code, _asked, told = converse(world, "yes", meanwhile=lambda: store.opencode.edit(store.here.record, parentID=""))

    assert code == 1
    assert all(path.exists() for path in (*store.here.paths, *later.paths))
    assert f"Not fully deleted: 2\n  {store.here.id}  skipped\n  {later.id}  not attempted" in told


def test_the_first_failure_stops_everything_and_the_record_goes_last(world, store):
    later = store.add()
    plan = world.run("subagents", "--format", "json").json

    with mode(store.opencode.storage / "session_diff", 0o555):
        receipt = world.apply(plan)

    item, paths = receipt.session(store.here.id), list(map(str, store.here.paths))
    assert (receipt["result"], item["outcome"]) == ("partial", "partial")
    assert (item["removed"], item["not_attempted"]) == (paths[:3], paths[4:])
    assert item["failed"] == [{"path": paths[3], "error": "Permission denied"}]
    assert receipt.session(later.id)["not_attempted"] == list(map(str, later.paths))


@pytest.mark.parametrize("place", ["file", "rows", None])
def test_every_copy_of_the_record_is_checked_before_each_removal(world, monkeypatch, place):
    store = Store(world, JSON, V1)
    plan, remove = world.run("subagents", "--format", "json").json, files.remove

    def remove_and_make_it_main(*arguments):
        removed = remove(*arguments)
        if place == "file":
            store.opencode.edit(store.here.record, parentID="")
        elif place == "rows":
            store.opencode.database.sql("UPDATE session SET parent_id = NULL")
        return removed

    monkeypatch.setattr(files, "remove", remove_and_make_it_main)
    item, paths = world.apply(plan).session(store.here.id), list(map(str, store.here.paths))

    assert (item["outcome"], item["removed"]) == (("partial", paths[:1]) if place else ("deleted", paths))
