"""How checkouts and repositories point at each other, read from their files, also where git itself would refuse."""

import os
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from reclaimd.host.git import Repository
from reclaimd.host.mounts import read_mounts, resolve, resolve_or_keep
from reclaimd.host.presence import is_absent
from reclaimd.host.records import head_lines, open_regular


class Form(Enum):
    CLONE = auto()
    LINKED = auto()  # It and its repository point at each other.
    ORPHAN = auto()  # A linked worktree whose entry in its repository is gone.
    COPY = auto()  # Its repository's entry names another path.
    DETACHED = auto()  # A submodule, or a clone whose `.git` is kept elsewhere.


class Checkout(NamedTuple):
    form: Form
    repository: Repository

    @property
    def path(self) -> str:
        return self.repository.work_tree


def open_checkout(path: str) -> Checkout | None:
    """Read the checkout at a path, or return None if it has no `.git`. Raises OSError or ValueError."""
    marker = f"{path}/.git"
    if is_absent(marker):
        return None
    if os.path.isdir(marker) and not os.path.islink(marker) and is_absent(f"{marker}/commondir"):
        return Checkout(Form.CLONE, Repository(marker, marker, path))
    named = marker if os.path.isdir(marker) else _named_in(marker, "gitdir: ")
    if named is None:
        raise ValueError("its .git names no repository")
    # Asked of the path as it is written: once it is resolved, a dangling link on the way no longer shows.
    mounts = read_mounts()
    git_dir, gone = resolve(named, mounts), is_absent(named)
    if shared := _named_in(f"{git_dir}/commondir"):
        # git writes "../..", and the directories above a resolved one need no resolving.
        common_dir = os.path.normpath(shared) if shared == f"{git_dir}/../.." else resolve_or_keep(shared, mounts)
        form = Form.LINKED if _pointer(f"{git_dir}/gitdir", mounts) == marker else Form.COPY
        return Checkout(form, Repository(git_dir, common_dir, path))
    entries = os.path.dirname(git_dir)
    if os.path.basename(entries) == "worktrees" and gone:
        return Checkout(Form.ORPHAN, Repository(git_dir, os.path.dirname(entries), path))
    return Checkout(Form.DETACHED, Repository(git_dir, git_dir, path))


def readable_checkouts(paths: Iterable[str]) -> Iterator[Checkout]:
    """Yield the checkouts at these paths, and skip the paths that have none or cannot be read."""
    for path in paths:
        with suppress(OSError, ValueError):
            yield from filter(None, [open_checkout(path)])


def checkouts_around(directories: Iterable[str]) -> list[str]:
    """List the nearest checkout that each directory lies in."""
    return sorted({found for each in directories if (found := next(enclosing_checkouts(each), None))})


def enclosing_checkouts(directory: str) -> Iterator[str]:
    """Yield the directory and those above it that contain a `.git`, or may contain one unseen, nearest first."""
    return (each for each in ancestors(directory) if may_exist(f"{each}/.git"))


def place_in_repository(directory: str, mounts: Container[str]) -> str | None:
    """For a directory in a linked worktree, return the same place in the repository's main checkout.

    Only the worktree's `.git` file is read, so this works while the repository cannot be seen.
    """
    for top in enclosing_checkouts(directory):
        with suppress(OSError):
            if named := _named_in(f"{top}/.git", "gitdir: "):
                entries = os.path.dirname(os.path.normpath(named))
                if os.path.basename(entries) == "worktrees":
                    return resolve(os.path.dirname(entries), mounts).removesuffix("/.git") + directory[len(top) :]
    return None


def ancestors(path: str) -> Iterator[str]:
    """Yield the path and each directory above it but "/", nearest first."""
    while path:
        yield path
        path = path.rpartition("/")[0]


def may_exist(path: str) -> bool:
    """Say whether something is at a path, or may be there unseen."""
    try:
        return not is_absent(path)
    except OSError:
        return True


def repository_at(path: str) -> Repository | None:
    """Return the repository, bare or not, that a remote at this path stands for. Raise OSError if it is unseen."""
    for place in (resolve(each) for each in (path, f"{path}.git") if not is_absent(each)):
        if checkout := open_checkout(place):
            place = checkout.repository.common_dir
        if os.path.isfile(f"{place}/HEAD") and os.path.isdir(f"{place}/objects"):
            return Repository.bare(place)
    return None


def registered_worktrees(common_dir: str, *, only_locked: bool = False) -> list[str]:
    """List the paths that a repository records for its linked worktrees. Some may have been moved or removed."""
    if is_absent(directory := f"{common_dir}/worktrees") or os.path.isfile(directory):
        return []
    entries, mounts = (f"{directory}/{name}" for name in sorted(os.listdir(directory))), read_mounts()
    chosen = (entry for entry in entries if not only_locked or may_exist(f"{entry}/locked"))
    return [(_pointer(f"{entry}/gitdir", mounts) or entry).removesuffix("/.git") for entry in chosen]


def object_stores(common_dir: str) -> list[str]:
    """List a repository's own directory of objects, then all that it borrows from."""
    stores = [os.path.realpath(f"{common_dir}/objects")]
    for store in stores:
        for line in read_lines(f"{store}/info/alternates"):
            lender = resolve(os.path.join(store, line.strip('"')))
            if not line.startswith("#") and lender not in stores:
                stores.append(lender)
    return stores


def read_lines(path: str) -> list[str]:
    """Return the lines that are not empty; none if there is no such file. Raise OSError if it cannot be seen."""
    if is_absent(path):
        return []
    with open_regular(path) as stream:
        return list(filter(None, (os.fsdecode(line).rstrip("\r\n") for line in head_lines(stream))))


def may_have_refs(common_dir: str, *prefixes: str) -> bool:
    """Say whether a repository may have refs with one of these prefixes. Most have none, which saves asking git.

    It may if its refs cannot be read, since a branch can be what ties a session to a kept project.
    """
    try:
        if not all(is_absent(f"{common_dir}/{name}") for name in (*prefixes, "reftable")):
            return True
        with suppress(FileNotFoundError), open_regular(f"{common_dir}/packed-refs") as file:
            while lines := b"".join(file.readlines(2**20)):
                if any(f" {prefix}".encode() in lines for prefix in prefixes):
                    return True
    except (OSError, ValueError):
        return True
    return False


def files_below(path: str) -> Iterator[str]:
    """Yield each file or link at or below a path. Unlike os.walk, raise OSError for what cannot be read."""
    if is_absent(path):
        return
    if os.path.islink(path) or not os.path.isdir(path):
        yield path
    else:
        for name in sorted(os.listdir(path)):
            yield from files_below(f"{path}/{name}")


def _pointer(path: str, mounts: Container[str]) -> str | None:
    """Return the canonical path that a file such as `gitdir` names."""
    named = _named_in(path)
    return named and resolve_or_keep(named, mounts)


def _named_in(path: str, prefix: str = "") -> str | None:
    line = next(iter(read_lines(path)), "")
    if not line.startswith(prefix) or line == prefix:
        return None
    return os.path.join(os.path.dirname(path), line[len(prefix) :])
