"""The item index makes a repeat scan cheap, and must never change what it finds or what an apply deletes."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import reclaimd
from reclaimd.units import DAY, HOUR
from support import goose
from support.claude import Claude
from support.codex import Codex
from support.opencode import JSON, V1, OpenCode

_listening = []
sys.addaudithook(lambda event, arguments: event == "open" and _listening and _listening[0].append(str(arguments[0])))


@contextmanager
def opened_paths():
    _listening.append(paths := [])
    try:
        yield paths
    finally:
        _listening.clear()


def findings(scan):
    return {key: scan[key] for key in ("items", "harnesses", "summary", "notes")}


def in_place(path, text="more"):
    with open(path, "a") as file:
        file.write(text * 3000)


class Stores:
    """Stores of three harnesses, and random changes to them."""

    def __init__(self, world, rng):
        self.world, self.rng = world, rng
        self.claude, self.codex, self.opencode = Claude(world), Codex(world), OpenCode(world, JSON, V1)
        self.sessions, self.main = [], self.opencode.session()
        for _ in range(3):
            self.add_session()

    def add_session(self):
        self.sessions.append(self.claude.session(scratchpad=True, project=f"src/{self.rng.choice('ab')}"))
        self.claude.debug_log(self.sessions[-1].id)
        self.codex.thread()
        self.opencode.session(parent=self.main, formats=self.rng.choice([(JSON,), (V1,), (JSON, V1)]))

    def add_subagent(self):
        self.claude.subagent(self.rng.choice(self.sessions), flat=self.rng.random() < 0.3)

    def append(self):
        with open(self.pick("*.jsonl"), "a") as file:
            file.write(json.dumps({"type": "custom-title", "customTitle": str(self.rng.random())}) + "\n")

    def add_side_file(self):
        self.world.write(self.pick("*", Path.is_dir) / self.rng.choice(["new.txt", "deep/er/new.txt"]), "x" * 9000)

    def rename(self):
        path = self.pick("*", lambda each: each.is_file() and ".db" not in each.name and ".sqlite" not in each.name)
        path.rename(path.with_name(f"{uuid.UUID(int=self.rng.getrandbits(128))}{path.suffix}"))

    def remove_file(self):
        self.pick("*.*", lambda each: each.suffix in (".jsonl", ".json", ".txt")).unlink()

    def remove_folder(self):
        shutil.rmtree(self.pick("*/*/*", Path.is_dir))

    def change_rows(self):
        self.opencode.database.script(f"UPDATE session SET title = 'Title {self.rng.random()}' WHERE rowid % 2 = 0")

    def change_settings(self):
        self.world.write(
            self.claude.root / "settings.json", json.dumps({"cleanupPeriodDays": self.rng.randint(1, 400)})
        )

    def add_job(self):
        self.world.write(self.claude.root / f"jobs/{self.rng.choice(self.sessions).id[:8]}/state.json", "{}")

    def change(self):
        changes = [self.add_session, self.add_subagent, self.append, self.add_side_file, self.rename, self.remove_file]
        self.rng.choice([*changes, self.remove_folder, self.change_rows, self.change_settings, self.add_job])()

    def pick(self, pattern, wanted=Path.exists):
        """Ordered by age, since names hold random ids."""
        tops = (self.claude.root, self.claude.temp, self.codex.root / "sessions", self.opencode.storage)
        paths = [path for top in tops for path in top.rglob(pattern) if wanted(path)]
        return self.rng.choice(sorted(paths, key=lambda path: (len(path.parts), path.stat().st_mtime_ns)))


@pytest.mark.parametrize("seed", range(4))
def test_a_repeat_scan_equals_a_full_one_whatever_changes(world, seed):
    stores, index = Stores(world, random.Random(seed)), world.state / "index.db"
    world.scan()
    for _round in range(12):
        stores.change()

        repeat, kept = world.scan(), index.read_bytes()

        assert findings(repeat) == findings(world.scan("--full"))
        index.write_bytes(kept)  # So that a stale entry has every round in which to show.


def stale(world, stores):
    """Side files that are edited in place are the one change that a repeat scan misses."""
    for path in [stores.pick("notes.txt"), stores.pick("b1.txt"), stores.pick("*@v1"), stores.pick("prt_*.json")]:
        in_place(path)
        world.set_age(path, days=0)


def corrupt(world, stores):
    stale(world, stores)
    content = bytearray((world.state / "index.db").read_bytes())
    for _ in range(20):
        content[stores.rng.randrange(len(content))] ^= 0xFF
    (world.state / "index.db").write_bytes(content)


@pytest.mark.parametrize("damage", [stale, corrupt])
@pytest.mark.parametrize("seed", range(3))
def test_no_index_makes_an_apply_delete_what_a_fresh_look_keeps(world, seed, damage):
    stores = Stores(world, random.Random(seed))
    for _ in range(3):
        stores.add_session()
        stores.add_subagent()
    world.scan()
    damage(world, stores)
    planned, fresh = world.scan(), world.scan("--full")
    kept = {path for item in fresh["items"] if item["classification"] != "candidate" for path in item["paths"]}

    receipt = world.apply(planned)

    assert kept
    assert all(map(os.path.exists, kept))
    assert receipt.where(outcome="deleted")


def test_a_repeat_scan_opens_only_what_changed(world, claude):
    idle, changed = claude.session(scratchpad=True), claude.session()
    world.scan()
    in_place(changed.transcript, "\n")

    with opened_paths() as opened:
        world.scan()

    assert str(changed.transcript) in opened
    assert not [path for path in opened if idle.id in path]


@pytest.mark.parametrize("reason", ["none", "--full", "a day has passed", "in use", "recent", "another release"])
def test_a_side_file_that_grew_in_place_is_seen_only_by_a_walk(world, claude, reason):
    session = claude.session(scratchpad=True)
    if reason == "recent":
        world.set_age(session.transcript, days=1)
    before = world.scan().item(kind="scratchpad")["bytes"]
    in_place(session.scratchpad / "scratchpad/notes.txt")
    world.now += DAY if reason == "a day has passed" else HOUR
    if reason == "in use":
        claude.open(session)
    if reason == "another release":
        with closing(sqlite3.connect(world.state / "index.db")) as index:
            index.execute("PRAGMA user_version = 1")

    after = world.scan(*["--full"] * (reason == "--full")).item(kind="scratchpad")["bytes"]

    assert (after > before) == (reason != "none")


@pytest.mark.parametrize("content", [b"", b"not a database" * 400, None])
def test_a_lost_or_damaged_index_is_made_anew(world, claude, content):
    session, index = claude.session(), world.state / "index.db"
    first = world.scan()
    index.unlink() if content is None else index.write_bytes(content)

    assert findings(world.scan()) == findings(first)
    with opened_paths() as opened:
        world.scan()
    assert str(session.transcript) not in opened


def test_show_and_keep_look_only_at_the_session_that_the_index_names(world, claude, codex):
    session, other = claude.session(), claude.session()
    codex.thread()
    goose.populate(world)
    item = world.scan().session(session.id)
    for each in (session, other):
        in_place(each.transcript, "\n")

    with opened_paths() as opened:
        assert world.run("keep", item["id"][:8]).code == 0
        shown = world.run("show", session.id[:13], "--format", "json").json.item()

    assert (shown["id"], shown["classification"]) == (item["id"], "skipped_protected")
    assert shown["bytes"] >= item["bytes"]
    assert not [path for path in opened if other.id in path or "/.codex" in path or "/goose" in path]


def test_a_prefix_of_several_ids_is_refused_and_a_directory_is_no_prefix(world, claude):
    for _ in range(17):
        claude.session()
    ids = [item["id"] for item in world.scan()["items"]]
    letter = next(each[0] for each in ids if sum(other[0] == each[0] for other in ids) > 1)

    refused = world.run("keep", letter)
    (world.home / ids[0][:9]).mkdir()
    world.run("keep", ids[0][:9])

    assert refused.code == 1
    assert "Type more of the id" in refused.err
    pins = world.run("keep", "--format", "json").json
    assert (pins["items"], pins["paths"]) == ([], [f"{world.home}/{ids[0][:9]}"])


@pytest.mark.parametrize("upgraded", [True, False])
def test_an_index_that_other_code_wrote_is_not_used_though_the_version_is_the_same(world, claude, upgraded):
    session, package = claude.session(), shutil.copytree(reclaimd.__path__[0], world.base / "installed/reclaimd")
    words, where = world.command("scan", "--format", "json")
    where["env"]["PYTHONPATH"] = f"{package.parent}:{where['env']['PYTHONPATH']}"

    def scanned_bytes():
        return json.loads(subprocess.run(words, capture_output=True, check=True, **where).stdout)["summary"]["bytes"]

    before = scanned_bytes()
    in_place(session.folder / "tool-results/b1.txt", "x" * 100_000)  # Only a walk sees this.
    if upgraded:
        in_place(package / "sources/session.py", "# A newer commit.\n")

    assert (scanned_bytes() > before) is upgraded
