"""Finds the files of a checkout that are in no commit."""

import hashlib
import os
import re
import stat
from collections.abc import Callable, Container, Iterator
from contextlib import suppress

from reclaimd.host.git import Git, Repository
from reclaimd.host.records import open_regular

# Given an ignored path, it says why that would be a loss, or returns None.
WhyKept = Callable[[str], str | None]
Status = list[tuple[str, str]]  # From `git status`: each path's two-letter code, and the path.

_STATUS = (
    *("status", "--porcelain=v1", "-z", "--no-renames", "--untracked-files=normal", "--ignored=matching"),
    "--ignore-submodules=dirty",  # Else git would run again in each, with that repository's own filters.
)
# In `ls-files -v --stage`: a lower-case letter is assume-unchanged, S is skip-worktree, and 160000 is a submodule.
_UNWATCHED = re.compile(r"\0(?:([a-zS]) \d+|H 160000) [^\t]+\t([^\0]+)")
# Version 2 cannot record skip-worktree. An entry's mode is a submodule's, or is a file's or a link's and has the
# assume-unchanged bit 32 bytes on, past the owner, size and id. See gitformat-index(5).
_INDEX_V2 = b"DIRC\0\0\0\2"
_UNUSUAL_ENTRY = re.compile(rb"\0\0(?:\xe0\0|(?:\x81[\xa4\xed]|\xa0\0).{32}[\x80-\xff])", re.DOTALL)


def read_status(git: Git, repository: Repository) -> Status:
    return [(entry[:2], entry[3:].rstrip("/")) for entry in git.ask_of_index(repository, *_STATUS).split("\0")[:-1]]


def uncommitted(
    git: Git, repository: Repository, status: Status, why_kept: WhyKept, marks: Container[str]
) -> Iterator[str]:
    """Yield a reason for each file that is in no commit."""
    top = repository.work_tree
    for code, name in status:
        if code in ("??", "!!") and name in marks:
            continue
        if code == "??":
            yield f"{name} is untracked"
        elif code != "!!":
            yield f"{name} has uncommitted changes"
        elif (reason := why_kept(f"{top}/{name}")) and not _is_empty(f"{top}/{name}"):
            yield reason
    # A look at the index saves git processes in most checkouts. A chance match only means that git is asked.
    index = b""
    with suppress(FileNotFoundError), open_regular(f"{repository.git_dir}/index") as file:
        index = file.read()
    if _algorithm(git, repository) != "sha1" or not index.startswith(_INDEX_V2) or _UNUSUAL_ENTRY.search(index):
        yield from _unwatched(git, repository)
    yield from _filtered_away(git, repository, ":(exclude,attr:!filter)", ":(exclude,attr:-filter)")
    if b".ipynb" in index:  # `nbstripout --uninstall` removes the attribute too.
        yield from _filtered_away(git, repository, ":(attr:!filter)*.ipynb", ":(attr:-filter)*.ipynb")


def _unwatched(git: Git, repository: Repository) -> Iterator[str]:
    top = repository.work_tree
    for flag, name in _UNWATCHED.findall("\0" + git.ask_of_index(repository, "ls-files", "-v", "--stage", "-z")):
        if os.path.lexists(f"{top}/{name}") and not _is_empty(f"{top}/{name}"):
            yield f"git is told not to notice changes to {name}" if flag else f"the submodule {name} contains files"


def _is_empty(path: str) -> bool:
    return os.path.isdir(path) and not os.listdir(path)


def _filtered_away(git: Git, repository: Repository, *pathspecs: str) -> Iterator[str]:
    """Yield a reason for each of these files that a filter changed when it was committed.

    A clean filter can keep part of a file, such as a notebook's results, out of every commit. LFS keeps it all.
    """
    listed = git.ask_of_index(repository, "ls-files", "--stage", "-z", "--", *pathspecs, ":(exclude,attr:filter=lfs)")
    for entry in listed.split("\0")[:-1]:
        head, _, name = entry.partition("\t")
        path, blob, algorithm = f"{repository.work_tree}/{name}", head.split()[1], _algorithm(git, repository)
        if not os.path.lexists(path) or _blob_id(path, algorithm).hex() == blob:
            continue
        if name.endswith(".ipynb"):  # git may have converted only its line endings.
            with open_regular(path) as file:
                if _object_id(b"blob", file.read().replace(b"\r\n", b"\n"), algorithm).hex() == blob:
                    continue
        yield f"a filter keeps {name} from being committed as it is"


def tree_of_files(git: Git, repository: Repository, why_kept: WhyKept) -> str:
    """Compute, with no index, the id of the tree that committing all but ignored build output would make."""
    top, algorithm = repository.work_tree, _algorithm(git, repository)

    def is_ignored(path: str) -> bool:
        asked = ("check-ignore", "--no-index", "--stdin", "-z")
        # The second name is for a cache that ignores itself.
        names = [path, f"{path}/.gitignore"] if stat.S_ISDIR(os.lstat(path).st_mode) else [path]
        lines = "".join(f"./{os.path.relpath(name, top)}\0" for name in names)
        return bool(git.ask(repository, *asked, lines=lines, statuses=(0, 1)))

    def entries_of(directory: str) -> bytes:
        entries = []
        for name in os.listdir(directory):
            path, key = f"{directory}/{name}", os.fsencode(name)
            if path == f"{top}/.git" or (not why_kept(path) and is_ignored(path)):
                continue
            mode = os.lstat(path).st_mode
            if not stat.S_ISDIR(mode):
                kind = b"120000" if stat.S_ISLNK(mode) else b"100755" if mode & stat.S_IXUSR else b"100644"
                entries.append((key, b"%s %s\0%s" % (kind, key, _blob_id(path, algorithm))))
            elif below := entries_of(path):
                entries.append((key + b"/", b"40000 %s\0%s" % (key, _object_id(b"tree", below, algorithm))))
        return b"".join(entry for _key, entry in sorted(entries))

    return _object_id(b"tree", entries_of(top), algorithm).hex()


def _algorithm(git: Git, repository: Repository) -> str:
    return git.config(repository).get("extensions.objectformat", ["sha1"])[-1]


def _object_id(kind: bytes, content: bytes, algorithm: str) -> bytes:
    return hashlib.new(algorithm, b"%s %d\0%s" % (kind, len(content), content)).digest()


def _blob_id(path: str, algorithm: str) -> bytes:
    if os.path.islink(path):
        return _object_id(b"blob", os.fsencode(os.readlink(path)), algorithm)
    with open_regular(path) as file:
        digest = hashlib.new(algorithm, b"blob %d\0" % os.fstat(file.fileno()).st_size)
        while chunk := file.read(2**20):
            digest.update(chunk)
    return digest.digest()
