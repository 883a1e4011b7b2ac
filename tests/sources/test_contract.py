"""What every source promises. A new one is tested here as soon as `support/stores.py` can build its store."""

import os
import re
import shutil
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pytest

from reclaimd.host.reader import Reader
from reclaimd.model import is_within
from reclaimd.reports.scan import scan_document
from reclaimd.scan.assembler import assemble
from reclaimd.scan.discovery import Discovery
from reclaimd.scan.scanning import Request, assess, survey
from reclaimd.scan.selection import Selection
from reclaimd.sources import NAMES, REPORT_ONLY, source_named
from reclaimd.state.history.plans import set_aside
from support import versions
from support.claude import Claude
from support.disk import du
from support.stores import populate
from support.system import mode
from support.worktrees import Repos
from support.world import Report

ROWS = "rows"  # The report-only harnesses share one store, since a store for each would cost many times as much.
PLANTED = ("memory/MEMORY.md", "MEMORY.md", "auth.json", ".credentials.json", "settings.json", "from-a-new-release.bin")
WITHOUT_TREES = ("goose", "pi", "kilo", "bun", "archives", "packages")
EVERY_SOURCE = [word for name in NAMES for word in ("--harness", name)]


class Store:
    def __init__(self, world, name):
        self.world, self.name, self.names = world, name, REPORT_ONLY if name == ROWS else (name,)
        populate(world, *self.names)
        self.roots_of = survey(world.context, Request(selection=Selection(harnesses=self.names))).roots
        self.roots = [root for name in self.names for root in self.roots_of[name]]

    def scan(self):
        return self.world.scan(*(word for name in self.names for word in ("--harness", name)))

    def directories(self):
        """Under its roots, the insides of git's own directories aside."""
        found = {Path(folder) for root in self.roots for folder, _folders, _files in os.walk(root.path)}
        return sorted(path for path in found if ".git" not in path.parts and not is_within(str(path), self.own_state))

    def files(self):
        """One of each sort: names that differ only in an id or a number are read by the same code."""
        paths = (path for folder in self.directories() for path in sorted(folder.iterdir()) if is_regular(path))
        return list({re.sub(r"[^/._]*[0-9][^/._]*", "", str(path)): path for path in paths}.values())

    def judged(self, path=None):
        """Asks the source directly, since a scan would turn a crash into one ambiguous item for the whole store."""
        with (context := self.world.context).state.history() as history:
            reader = Reader(set_aside=set_aside(history))
        roots = {name: self.roots_of[name] for name in self.names if not path or self.is_under(name, path)}
        findings = {name: assembled(name, roots[name], reader, context.env) for name in roots}
        discovery = Discovery(roots=roots, findings=findings, reader=reader)
        scan = assess(context, discovery, Request(selection=Selection(harnesses=self.names)))
        return Report(scan_document(context, scan, None))

    def is_under(self, name, path):
        return covers([root.path for root in self.roots_of[name]], path)

    @property
    def own_state(self):
        return str(self.world.state)


@pytest.fixture(params=[*(name for name in NAMES if name not in REPORT_ONLY), f"{ROWS}-linux", f"{ROWS}-darwin"])
def store(request, world):
    name, _, platform = request.param.partition("-")
    if platform and request.node.get_closest_marker("darwin"):
        pytest.skip("the rows have a run for each platform already")
    world.platform = platform or world.platform
    return Store(world, name)


def assembled(name, roots, reader, env):
    source = source_named(name)
    return assemble(name, source, source.discover(roots, reader, env), roots, reader, env.uid)


def is_regular(path):
    return path.is_file() and not path.is_symlink()


def covers(paths, path):
    return any(is_within(str(path), each) for each in paths)


def paths_of(items):
    return [path for item in items for path in item["paths"]]


def assert_no_overlap(scan):
    directories = [each["path"] for item in scan["items"] for each in item["directories"]]
    paths = sorted(paths_of(scan["items"]), key=lambda path: path.split("/"))
    assert [(outer, inner) for outer, inner in pairwise(paths) if is_within(inner, outer)] == []
    assert len({item["id"] for item in scan["items"]}) == len(scan["items"])
    assert len(set(directories)) == len(directories)


def assert_adds_up(scan):
    """Items outside every owned root, as in /tmp or a project, come on top of `du`."""
    roots = [root for each in scan["harnesses"] for root in each["roots"]]
    outside = [path for path in paths_of(scan["items"]) if not covers(roots, path)]
    total = sum(each["candidate_bytes"] + each["kept_bytes"] + each["other_bytes"] for each in scan["harnesses"])
    assert total == pytest.approx(du(*roots, *outside), abs=1024)


def test_a_scan_finds_its_items_the_same_way_twice_and_changes_nothing(world, store):
    before = world.snapshot()

    first, second = store.scan(), store.scan()

    assert {item["harness"] for item in first["items"]} == set(store.names)
    assert first["items"] == second["items"]
    assert all(item["kind"] in source_named(item["harness"]).kinds for item in first["items"])
    assert all(item["title"] and item["reason"] for item in first["items"])
    assert first["summary"]["errors"] == 0
    assert world.snapshot() == before


def test_items_never_overlap(store):
    assert_no_overlap(store.scan())


def test_nothing_lies_outside_the_roots(store):
    roots = [root.path for root in store.roots]

    for item in store.scan()["items"]:
        named = [*item["paths"], *(each["path"] for each in (*item["directories"], *item["rows"]))]
        # A package manager's cache is its whole root, and is never offered.
        folder = str if item["harness"] == "packages" else os.path.dirname
        assert all(covers(roots, folder(path)) and os.path.lexists(path) for path in named)


def test_every_byte_is_accounted_for(store):
    assert_adds_up(store.scan())


def test_planted_files_survive_a_plan_that_approves_everything(world, store):
    """They go in every directory but those that an item owns."""
    items = store.scan()["items"]
    owned = [*paths_of(items), *(each["path"] for item in items for each in item["directories"])]
    places = [folder for folder in store.directories() if not covers(owned, folder)]
    planted = [
        world.write(folder / name, "{}") for folder in places for name in PLANTED if not (folder / name).exists()
    ]
    before, scan = world.snapshot(), store.scan()

    if store.name in (ROWS, "packages"):
        assert scan["plan"] is None
        assert {item["classification"] for item in scan["items"]} == {"skipped_protected"}
        return
    deleted = world.apply(scan).where(outcome="deleted")

    assert len(deleted) == scan["summary"]["candidates"] > 0
    assert [path for path in planted if not path.exists()] == []
    after = world.snapshot()
    listed = [*paths_of(deleted), *(each["path"] for item in deleted for each in item["directories"])]
    databases = tuple(path for item in deleted for path in (item["path"], *(each["path"] for each in item["rows"])))
    changed = [path for path in before if before[path] != after.get(path)]
    assert [path for path in changed if not covers(listed, path) and not path.startswith(databases)] == []


@contextmanager
def replaced(path, change):
    content = path.read_bytes()
    with mode(path, 0o600):
        path.write_bytes(change(content))
        yield
        path.write_bytes(content)


DAMAGE = {
    "empty": lambda path: replaced(path, lambda _content: b""),
    "truncated": lambda path: replaced(path, lambda content: content[: len(content) // 3]),
    "garbled": lambda path: replaced(path, lambda _content: b"\xff\0" + b"[" * 5000),
    "unreadable": lambda path: mode(path, 0),
}

# The files that say whose a conversation is. Logs and side files go unread, whatever they hold.
RECORDS = {
    "claude": r"/projects/.*\.jsonl$",
    "codex": r"/rollout-",
    "opencode": r"/storage/session/|/opencode\.db$",
    "goose": r"/sessions/(sessions\.db|20190202_100000\.jsonl)$",
    "gemini": r"/chats/",
    "copilot": r"session-state/.*(\.jsonl?|workspace\.yaml)$",
    "pi": r"/sessions/.*\.jsonl$",
    "qwen": r"/(chats/(archive/)?|agent-)[^./]*\.jsonl$",
    "cline": r"/db/sessions\.db$|_abcde\.json$",
    "kilo": r"/kilo\.db$|/session_share/",
    "archives": r"\.tar\.zst$",
}


def holding(items, path):
    return [item for item in items if covers(item["paths"], path) or item["path"] == str(path)]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_still_belongs_to_an_item(store, damage):
    owned = paths_of(store.scan()["items"])

    for path in store.files():
        with DAMAGE[damage](path):
            items = store.judged(path)["items"]
        if covers(owned, path):
            assert covers([*paths_of(items), *(item["path"] for item in items)], path), f"no item has {path}"


# A file that is cut short may still say whose it is, so that damage is not among these.
@pytest.mark.parametrize("damage", ["empty", "garbled", "unreadable"])
@pytest.mark.parametrize("name", RECORDS)
def test_a_damaged_record_is_kept(world, name, damage):
    world.configure("[keep]\nmain_sessions = []")
    store = Store(world, name)
    records = [path for path in store.files() if re.search(RECORDS[name], str(path))]
    assert records

    for path in records:
        assert holding(store.judged().where(classification="candidate"), path)
        with DAMAGE[damage](path):
            judged = store.judged()
        assert holding(judged.where(classification="candidate"), path) == []


def test_an_unreadable_directory_keeps_what_is_in_it(store):
    for folder in store.directories():
        if folder != store.world.home:
            with mode(folder, 0):
                scan = store.judged(folder) if store.name == ROWS else store.scan()
            offered = paths_of(scan.where(classification="candidate"))
            assert [path for path in offered if is_within(path, str(folder)) or is_within(str(folder), path)] == []


def test_all_sources_in_one_home_neither_overlap_nor_lose_a_byte(world):
    populate(world, *NAMES)

    scan = world.scan(*EVERY_SOURCE)

    assert {item["harness"] for item in scan["items"]} == set(NAMES)
    assert_no_overlap(scan)
    assert_adds_up(scan)


def trees_offered(scan):
    """One of each sort: trees whose paths differ only in an id or a number are made by the same code."""
    paths = (Path(path) for path in paths_of(scan.where(classification="candidate")) if os.path.isdir(path))
    return list({re.sub(r"[^/._]*[0-9][^/._]*", "", str(path)): path for path in paths}.values())


def old_versions(world):
    for build in (versions.codex, versions.cursor, versions.plugin):
        build(world)
    versions.copilot(world, "1.0.1"), versions.copilot(world, "1.0.2")


@pytest.mark.parametrize("work", ["untracked", "unpushed"])
@pytest.mark.parametrize("name", [*(name for name in NAMES if name not in REPORT_ONLY), "versions"])
def test_unsaved_git_work_keeps_every_sort_of_tree(world, name, work):
    """The clone is planted in each tree that goes, and in each directory that goes once it is empty."""
    world.configure("[keep]\nmain_sessions = []")
    old_versions(world) if name == "versions" else populate(world, name)
    first = world.scan(*EVERY_SOURCE)
    folders = [Path(each["path"]) for item in first.where(classification="candidate") for each in item["directories"]]
    places = [*trees_offered(first), *folders]
    assert bool(places) == (name not in WITHOUT_TREES)
    clone = (repos := Repos(world)).clone(world.base / "clone")
    world.write(clone / "work.txt") if work == "untracked" else repos.commit(clone)
    for place in places:
        shutil.copytree(clone, place / "planted")
    control = Claude(world).session(project="src/control")

    world.reclaim(*EVERY_SOURCE)

    assert [place for place in places if not (place / "planted/work.txt").exists()] == []
    assert not control.transcript.exists()


@pytest.mark.parametrize("edited", [False, True])
def test_an_old_plugin_that_is_a_clone_goes_unless_it_was_edited(world, edited):
    old, _new = versions.plugin(world)
    marks = {".orphaned_at": (old / ".orphaned_at").read_bytes()}
    shutil.rmtree(old)
    Repos(world).clone(old)
    for name, content in (marks | ({"README": b"my fix"} if edited else {})).items():
        world.write(old / name, content)

    world.reclaim()

    assert old.exists() == edited


@pytest.mark.parametrize("name", ["claude", "aider", "copilot"])
def test_a_clean_and_pushed_clone_goes_with_its_tree(world, name):
    populate(world, name)
    trees, clone = trees_offered(world.scan()), Repos(world).clone(world.base / "clone")
    for tree in trees:
        shutil.copytree(clone, tree / "planted")

    world.reclaim()

    assert trees
    assert [tree for tree in trees if tree.exists()] == []
