"""The item index's two promises, for the store of every source and changes that need no knowledge of its layout."""

import random
import re
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

from reclaimd.sources import NAMES, REPORT_ONLY
from support.stores import populate

pytestmark = pytest.mark.parametrize("name", [name for name in NAMES if name not in (*REPORT_ONLY, "packages")])


class Store:
    """One source's store, and random changes to the files of its items."""

    def __init__(self, world, name):
        world.configure("[keep]\nmain_sessions = []")
        populate(world, name)
        self.world, self.name, self.rng = world, name, random.Random(name)
        self.items = self.scan()["items"]

    def scan(self, *options):
        return self.world.scan("--harness", self.name, *options)

    def files(self):
        """A checkout's own files are left out: the tests of build output change those."""
        tops = [Path(path) for item in self.items for path in item["paths"]]
        found = (path for top in tops for path in (top, *sorted(top.rglob("*"))))
        return [path for path in found if path.is_file() and not path.is_symlink() and ".git" not in path.parts]

    def change(self):
        changes = (self.rewrite, self.garble, self.remove, self.add_neighbour, self.copy_under_new_id, self.delete_row)
        if files := self.files():
            self.rng.choice(changes)(self.rng.choice(files))

    def rewrite(self, path):
        self.replace(path, path.read_bytes() + b"\n" * 9000)

    def garble(self, path):
        self.replace(path, b"\xff\0[")

    def replace(self, path, content):
        """A file that is a target by itself is changed in place. Inside a tree, only the daily walk would see that."""
        if not any(str(path) in item["paths"] for item in self.items):
            path.unlink()
        path.write_bytes(content)

    def remove(self, path):
        path.unlink()

    def add_neighbour(self, path):
        path.with_name("new.txt").write_text("x" * 9000)

    def copy_under_new_id(self, path):
        name = re.sub(r"\d(?=\D*$)", lambda digit: str((int(digit[0]) + 1) % 10), path.name)
        if not path.with_name(name).exists():
            shutil.copy(path, path.with_name(name))

    def delete_row(self, _path):
        for path in sorted({each["path"] for item in self.items for each in item["rows"]}):
            with closing(sqlite3.connect(path)) as database, database, suppress(sqlite3.Error):
                (table,) = self.rng.choice(
                    database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
                )
                database.execute(f'DELETE FROM "{table}" WHERE rowid = (SELECT max(rowid) FROM "{table}")')


def test_a_repeat_scan_equals_a_full_one_whatever_changes(world, name):
    store, index = Store(world, name), world.state / "index.db"
    for _round in range(6):
        store.change()

        repeat, kept = store.scan(), index.read_bytes()

        full = store.scan("--full")
        assert (repeat["items"], repeat["harnesses"]) == (full["items"], full["harnesses"])
        index.write_bytes(kept)  # So that a stale entry has every round in which to show.


@pytest.mark.parametrize("edited", [True, False])
def test_a_stale_index_never_makes_an_apply_delete_a_file_that_was_edited(world, name, edited):
    store = Store(world, name)
    offered = [path for item in store.items if item["classification"] == "candidate" for path in item["paths"]]
    files = [path for path in store.files() if str(path).startswith(tuple(offered))]
    chosen = store.rng.sample(files, max(1, len(files) // 4))
    for path in chosen if edited else ():
        with open(path, "ab") as file:
            file.write(b"\n")
        world.set_age(path, days=0)

    world.reclaim("--harness", name)

    assert [path.exists() for path in chosen] == [edited] * len(chosen)
