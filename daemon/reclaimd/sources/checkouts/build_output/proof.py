"""The values and helpers that the proofs of build output share."""

import base64
import filecmp
import fnmatch
import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from reclaimd.host.gitfiles import ancestors, read_lines
from reclaimd.host.records import FINDER_FILE, open_regular
from reclaimd.host.walk import Entries
from reclaimd.model import is_within

# Called with each directory in a tree, parents first. It yields a reason for each entry that the tool did not leave so.
Edits = Callable[[str, Entries], Iterable[str]]

CACHE_TAG = "CACHEDIR.TAG"
_TAG_SIGNATURE = "Signature: 8a477f597d28d172789f06886806bc55"
_LOCAL_SPECS = ("file:", "git+file:", "/", "./", "../")
# A hidden or temporary folder, as all are in which agents keep scratch files. `T` is macOS's.
_SCRATCH_FOLDER = re.compile(r"/(?:\.[^/]+|te?mp|T|scratchpad|Library)/")
# How long after the file that marks its end a tool may still be writing, on a busy computer.
SLACK_NS = 60 * 10**9


class Unproven(Exception):
    """A directory has the name of build output, but not the marks. The message says what is missing."""


class Store(NamedTuple):
    """A package manager's own copy of what it installs, to which it makes hard links."""

    name: str
    prune: str  # The command that drops what no project uses.
    path: str | None = None


class Proof(NamedTuple):
    rebuild: str  # What makes it again. Empty for a cache that comes back by itself.
    edits: Edits
    store: Store | None = None
    remark: str = ""  # What the preview and the receipt should say.
    # If `edits` reads much: all that it depends on outside the directory. A scan then repeats it only after a change.
    costly_inputs: str = ""


def find_upwards(directory: str, checkout: str, patterns: Sequence[str]) -> str | None:
    """Find a file in a directory or, as a workspace has one for all its members, above it in the checkout."""
    for place in (each for each in ancestors(directory) if is_within(each, checkout)):
        names = sorted(os.listdir(place))
        for path in (f"{place}/{name}" for pattern in patterns for name in fnmatch.filter(names, pattern)):
            if os.path.isfile(path):
                return path
    return None


def why_source_is_unsafe(project: str, specs: Iterable[str], checkout: str, mark: str = "") -> str | None:
    """Name the first local source of a package, such as `file:../a.tgz`, that is gone or may soon be.

    The same plan may delete a scratchpad. The folders around the checkout do not count, except the nearest shared one.
    `mark` is a file that the install wrote last.
    """
    for spec in (each for each in specs if each.startswith(_LOCAL_SPECS)):
        path = os.path.realpath(os.path.join(project, spec.removeprefix("git+").removeprefix("file:")))
        if not os.path.exists(path):
            return f"a package was installed from {path}, which is gone"
        shared = os.path.commonpath([path, top := os.path.realpath(checkout)])
        if shared != top and _SCRATCH_FOLDER.search(f"{path}/", shared.rindex("/")):
            return f"a package was installed from {path}, which is in a hidden or temporary folder"
        if mark and os.path.isfile(path) and _was_replaced(path, mark):
            return f"a package was installed from {path}, which has changed since"
    return None


def _was_replaced(tarball: str, mark: str) -> bool:
    """Say whether a tarball lacks the checksum that the install recorded. `npm pack` always uses the same name."""
    if newest([tarball]) <= newest([mark]) or "sha512-" not in (recorded := read_text(mark)):
        return False
    return base64.b64encode(hash_of(tarball, "sha512")).decode() not in recorded


def has_cache_tag(directory: str, *, saying: str = "") -> bool:
    """Say whether a directory has a CACHEDIR.TAG. Many tools write one, and some name themselves in it."""
    lines = read_lines(f"{directory}/{CACHE_TAG}")
    return lines[:1] == [_TAG_SIGNATURE] and any(saying in line for line in lines)


def files_in(top: str, directory: str, entries: Entries) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the entries that are not directories, each by its path from `top`. Finder's own file is left out."""
    prefix = f"{directory}/"[len(top) + 1 :]
    for name, status in entries:
        if not stat.S_ISDIR(status.st_mode) and name != FINDER_FILE:
            yield prefix + name, status


def read_text(path: str) -> str:
    """Return all of a tool's file, or nothing if there is no such file. Raises OSError."""
    try:
        with open_regular(os.path.realpath(path)) as file:
            return os.fsdecode(file.read())
    except (FileNotFoundError, NotADirectoryError):
        return ""


def hash_of(path: str, algorithm: str) -> bytes:
    found = hashlib.new(algorithm)
    with open_regular(path) as file:
        while chunk := file.read(2**20):
            found.update(chunk)
    return found.digest()


def is_copy(path: str, original: str, top: str) -> bool:
    """Say whether a file under `top` equals one outside it. The path to `original` may lead back in by a link."""
    are_files = os.path.isfile(path) and os.path.isfile(original)
    return are_files and not is_within(os.path.realpath(original), top) and filecmp.cmp(path, original, shallow=False)


def newest(paths: Iterable[str]) -> int:
    """Return the latest mtime of some files in nanoseconds, or 0 if none exists."""
    return max((written_at(path) or 0 for path in paths), default=0)


def written_at(path: str) -> int | None:
    """Return a file's mtime in nanoseconds, or None if there is no such file."""
    try:
        return os.lstat(path).st_mtime_ns
    except FileNotFoundError:
        return None
