"""The last checks on a file or tree, one at a time."""

import errno
import os

import pytest

from reclaimd.host.reader import Reader
from reclaimd.reclaim.targets import files
from reclaimd.reclaim.targets.files import Changed, Tally


@pytest.fixture
def tree(world):
    for name in ("a", "b", "sub/c"):
        world.write(f"store/tree/{name}")
    for directory in ("store/tree", "store/tree/sub"):
        world.set_age(world.home / directory, days=100)  # So that any change moves its time.
    return world.home / "store/tree"


def planned(path):
    return Reader().entry(str(path.parent), str(path))


def names(directory):
    return sorted(path.name for path in directory.rglob("*") if path.is_file())


def test_an_unchanged_tree_is_deleted_and_counted(tree):
    target, tally = planned(tree), Tally()

    assert files.remove(target, files.verify(target, ()), (), tally)
    assert (os.listdir(tree.parent), tally) == ([], Tally(5, target.size_bytes))
    assert not files.is_present(target._replace(root=str(tree.parents[1])), ())


@pytest.mark.parametrize(("edited", "left", "is_back"), [("b", ["a", "b", "c"], True), ("sub/c", ["c"], False)])
def test_an_edit_fails_the_check_and_stops_the_removal(tree, edited, left, is_back):
    target, tally = planned(tree), Tally()
    verified = files.verify(target, ())
    (tree / edited).write_text("the only copy")

    with pytest.raises(Changed):
        files.verify(target, ())
    with pytest.raises(Changed):
        files.remove(target, verified, (), tally)
    assert (names(tree.parent), tree.exists(), tally.entries) == (left, is_back, 3 - len(left))


def test_a_file_that_became_a_mount_point_stops_the_removal(tree):
    target = planned(tree)

    with pytest.raises(OSError, match="mount point"):
        files.remove(target, files.verify(target, ()), {f"{tree}/a"}, Tally())
    assert names(tree) == ["a", "b", "c"]


def test_an_edited_file_is_not_deleted(tree):
    edited, control = planned(tree / "a"), planned(tree / "b")
    (tree / "a").write_text("the only copy")

    with pytest.raises(Changed):
        files.remove(edited, set(), (), Tally())
    assert files.remove(control, set(), (), Tally())
    assert names(tree) == ["a", "c"]


def test_a_bare_directory_is_deleted_only_if_it_is_empty_and_the_same_one(tree):
    target = Reader().empty_directory(str(tree), f"{tree}/sub")
    assert not files.remove(target, set(), (), Tally())
    first = (tree / "sub").rename(tree / "first")
    (tree / "sub").mkdir()
    with pytest.raises(Changed):
        files.remove(target, set(), (), Tally())

    (first / "c").unlink()
    first.replace(tree / "sub")
    assert files.measure(target, Reader()).fingerprint == target.fingerprint
    assert files.remove(target, set(), (), Tally())


def test_an_error_other_than_absence_is_not_taken_for_absence(tree, monkeypatch):
    def refuse(*_arguments, **_where):
        raise OSError(errno.EIO, "Input/output error")

    directory = Reader().empty_directory(str(tree), f"{tree}/sub")
    monkeypatch.setattr(os, "rmdir", refuse)

    with pytest.raises(OSError, match="Input/output"):
        files.remove(directory, set(), (), Tally())
    assert files.is_present(directory, {directory.path})
