"""The read-only view of the disk that sources get, for the length of one look."""

import errno
import math
import os
import pickle
import stat
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar, cast

from reclaimd.errors import cause_of
from reclaimd.host.aside import PREFIX, SetAside
from reclaimd.host.cache import Cache, Entry, Found, combined, read_stamp, stamp_of
from reclaimd.host.database import Patience
from reclaimd.host.fingerprints import BLOCK_BYTES, Tree, Visit, file_fingerprint, read_tree
from reclaimd.host.hardlinks import Bundle, Links, bundles_of, pack_linked
from reclaimd.host.mounts import check_answering, read_mounts
from reclaimd.host.walk import link_error, mount_error, open_directory
from reclaimd.model import Target, Verdict, is_within
from reclaimd.shapes import Shape

T = TypeVar("T")


class Disturbance(NamedTuple):
    """A tree that reclaimd removed a part of. Its directories' mtimes up to `until` are not the user's activity.

    Under a path that ends in "/.", it is about that one directory.
    """

    until: float
    mtime_before: float


class Measured(NamedTuple):
    target: Target
    bundles: Sequence[Bundle] = ()  # The files that also have a hard link outside it.
    symlinks: Sequence[str] = ()
    read_only: str | None = None  # A directory in it that the user cannot write to.


def describe(error: OSError, path: str) -> str:
    return f"{error.filename or path}: {cause_of(error)}"


@dataclass(kw_only=True)
class Reader:
    cache: Cache | None = None  # Only a scan has one. An apply trusts only the disk.
    # The cache for `remember`. It stays when `cache` is dropped for a tree that is in use, since it trusts no stamp.
    by_fingerprint: Cache | None = None
    only_sessions: Container[str] | None = None  # If set, a source may leave out all other sessions.
    in_brief: bool = False  # The report need not give each item's advice, so what only that needs may be skipped.
    # A large session that was written since then is searched whole for the directories that it worked in. That is slow.
    whole_since: float = math.inf
    disturbed: Mapping[str, Disturbance] = field(default_factory=dict)
    set_aside: Sequence[SetAside] = ()
    worked_at: Mapping[str, float] = field(default_factory=dict)  # By directory: the last activity of a session in it.
    # Returns a veto if a service, a crontab, an agent's settings or a project's link names a path in a checkout.
    named_by: Callable[[str], Verdict | None] = lambda _checkout: None
    # By path: trees that are not walked, since each is compared with the plan's fingerprint before it is deleted.
    planned: Mapping[str, Target] = field(default_factory=dict)
    on_measure: Callable[[], None] = lambda: None
    mounts: frozenset[str] = field(default_factory=read_mounts)
    patience: Patience = field(default_factory=Patience)
    links: Links = field(default_factory=Links)
    _stamps: dict[str, int] | None = None  # By path, while `reuse` builds something.
    _remembered: list[str] | None = None  # The files whose facts it asks for.
    _devices: dict[tuple[str, str], int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.by_fingerprint = self.cache or self.by_fingerprint

    def names(self, root: str, directory: str) -> list[str]:
        """List a directory in order. One that does not exist is empty, and a tree that was set aside is left out.

        Raises OSError if it is unreadable, or if a link or a mount is on the way.
        """
        try:
            self._reach(root, directory)
            if self._stamps is not None and directory not in self._stamps:
                self._stamps[directory] = read_stamp(directory)
            return sorted(name for name in os.listdir(directory) if not name.startswith(PREFIX))
        except FileNotFoundError:
            return []

    def file(self, root: str, path: str, *, link_ok: bool = False) -> Target | None:
        """Measure a regular file, or return None if it does not exist. Anything else gets a `problem`."""
        return self._measure(root, path, Shape.FILE, link_ok)

    def tree(self, root: str, path: str) -> Target | None:
        """Measure a directory and all in it, or return None if it does not exist. Anything else gets a `problem`."""
        return self._measure(root, path, Shape.TREE, link_ok=False)

    def own_tree(self, root: str, path: str, visit: Visit | None = None) -> Measured | None:
        """Measure a tree as `tree` does, but count only the bytes that removing it frees.

        With `visit`, a planned tree is walked too.
        """
        top = self.empty_directory(root, path)
        if top is None or top.problem:
            return top and Measured(top._replace(shape=Shape.TREE))
        if path in self.planned and not visit:
            return Measured(self.planned[path])
        mtime = 0.0
        try:
            mtime = (status := os.lstat(path)).st_mtime
            mounts = {each for each in self.mounts if is_within(each, path)}
            with open_directory(path) as fd:
                tree = read_tree(fd, status, path, mounts, visit=visit, dated=self.directory_time)
            read_only = tree.read_only_directory()
        except OSError as error:
            return Measured(Target(root, path, Shape.TREE, mtime=mtime, problem=describe(error, path)))
        own = sum(size for size, links, inside in tree.linked.values() if inside >= links)
        bundles = bundles_of(status.st_dev, tree.linked)
        return Measured(self._target_of(root, path, tree, own), bundles, tree.symlinks, read_only)

    def entry(self, root: str, path: str) -> Target | None:
        """Measure whatever is at a path inside a directory that one session owns. A link counts as a file."""
        return self._measure(root, path, None, link_ok=True)

    def empty_directory(self, root: str, path: str) -> Target | None:
        """Measure a directory whose content belongs to other targets, and that is deleted if they leave it empty."""
        return self._measure(root, path, Shape.EMPTY_DIRECTORY, link_ok=False)

    def reuse(self, key: str, inputs: str, build: Callable[[], Found], *, whole_trees: bool = False) -> Found:
        """Return `build()`, or what it gave the last scan if its `inputs` and the stamps of all that it read are equal.

        `build` must learn of the disk only through this reader, and from files that it has measured with it.
        With `whole_trees`, trees that contain hard links or checkouts are reused too. The caller then checks those
        checkouts afresh, and accepts that the bytes shared with other links may be a day out of date.
        """
        if self.cache is None or self._stamps is not None:
            return build()
        entry = self.cache.load(key)
        if entry and entry.inputs == inputs and entry.stamps == combined(map(read_stamp, entry.stamped)):
            self.on_measure()
            self.cache.reused[key] = entry.found
            for path in entry.remembered:
                self.cache.reused[path] = Found()
            return entry.found
        stamps = self._stamps = {}
        remembered = self._remembered = []
        try:
            found = build()
        finally:
            self._stamps = self._remembered = None
        if self._is_settled(found, self.cache.idle_before, whole_trees):
            self.cache.built[key] = Entry(inputs, tuple(stamps), combined(stamps.values()), tuple(remembered), found)
        return found

    def remember(self, file: Target, read: Callable[[str], T]) -> T:
        """Return `read(path)`, or what it gave the last scan if the file is unchanged."""
        if (cache := self.by_fingerprint) is None:
            return read(file.path)
        if self._remembered is not None:
            self._remembered.append(file.path)
        if (entry := cache.load(file.path)) and entry.inputs == file.fingerprint:
            cache.reused[file.path] = Found()
            return cast(T, pickle.loads(entry.found.facts))
        facts = read(file.path)
        cache.built[file.path] = Entry(file.fingerprint, (), 0, (), Found(facts=pickle.dumps(facts)))
        return facts

    def _is_settled(self, found: Found, idle_before: float, whole_trees: bool) -> bool:
        """Say whether a result may be cached.

        Stamps show no change in a file's other links, or in a checkout's remote.
        """
        for item in found.items:
            if item.last_activity >= idle_before or any(veto.failed_read for veto in item.vetoes):
                return False
        return not any(
            target.problem
            or (not whole_trees and (target.linked or target.checkouts))
            or target.mtime >= idle_before
            or target.path in self.disturbed
            for target in found.all_targets()
        )

    def directory_time(self, directory: str, mtime: float) -> float:
        """Return a directory's mtime, or the one before if only a removal by reclaimd has moved it."""
        ours = self.disturbed.get(f"{directory}/.")
        return ours.mtime_before if ours and mtime == ours.until else mtime

    def allocated(self, status: os.stat_result, path: str | None = None) -> int:
        """Return an entry's size on disk. A hard-linked inode counts only the first time, or again at the same path."""
        size = status.st_blocks * BLOCK_BYTES
        if status.st_nlink < 2 or stat.S_ISDIR(status.st_mode):
            return size
        file = status.st_dev, status.st_ino
        return 0 if path is None and file in self.links else self.links.add(path or "", file, size, status.st_nlink)

    def _reach(self, root: str, directory: str) -> int:
        """Check the way down from the root, and return the directory's device."""
        if (device := self._devices.get((root, directory))) is None:
            check_answering(directory)
            above = None if len(directory) <= len(root) else self._reach(root, os.path.dirname(directory))
            status = os.lstat(directory)
            if stat.S_ISLNK(status.st_mode) or (above is None and os.path.realpath(root) != root):
                raise link_error(directory)
            if above is not None and stat.S_ISDIR(status.st_mode):
                self._check_mount(directory, status, above)
            device = self._devices[root, directory] = status.st_dev
        return device

    def _check_mount(self, path: str, status: os.stat_result, above: int) -> None:
        # Only a directory's device is compared: on overlayfs a file has its layer's.
        if path in self.mounts or (stat.S_ISDIR(status.st_mode) and status.st_dev != above):
            raise mount_error(path)

    def _measure(self, root: str, path: str, shape: Shape | None, link_ok: bool) -> Target | None:
        self.on_measure()
        mtime = 0.0
        try:
            device = self._reach(root, path.rpartition("/")[0] or "/")
            status = os.lstat(path)
            mtime, mode = status.st_mtime, status.st_mode
            if self._stamps is not None:
                self._stamps.setdefault(path, stamp_of(status))
            self._check_mount(path, status, device)
            if stat.S_ISLNK(mode) and not link_ok:
                raise link_error(path)
            if stat.S_ISDIR(mode) and shape is Shape.EMPTY_DIRECTORY:
                # No mtime: removing a subagent from the directory must not make its parent look active.
                return Target(root, path, shape, str(status.st_ino), self.allocated(status), entries=0)
            if stat.S_ISDIR(mode) and shape is not Shape.FILE:
                return self._tree(root, path, status)
            if shape is None or (shape is Shape.FILE and (stat.S_ISREG(mode) or stat.S_ISLNK(mode))):
                linked = (status.st_ino,) if status.st_nlink > 1 else ()
                fingerprint = file_fingerprint(status, linked=bool(linked))
                return Target(root, path, Shape.FILE, fingerprint, self.allocated(status, path), mtime, 1, linked)
            problem = f"{path}: it is not a {'regular file' if shape is Shape.FILE else 'directory'}"
        except FileNotFoundError:
            if self._stamps is not None:
                self._stamps.setdefault(path, errno.ENOENT)
            return None
        except OSError as error:
            problem = describe(error, path)
        return Target(root, path, shape or Shape.FILE, mtime=mtime, problem=problem)

    def _tree(self, root: str, path: str, status: os.stat_result) -> Target:
        if path in self.planned:
            return self.planned[path]
        with open_directory(path) as fd:
            tree = read_tree(fd, status, path, self.mounts, stamps=self._stamps, dated=self.directory_time)
        linked_bytes = sum(self.links.add(path, (status.st_dev, inode), *each) for inode, each in tree.linked.items())
        return self._target_of(root, path, tree, linked_bytes)

    def _target_of(self, root: str, path: str, tree: Tree, linked_bytes: int) -> Target:
        # A directory's mtime counts, since moving or unpacking old files into it moves nothing else.
        directories = tree.newest_directory
        if (ours := self.disturbed.get(path)) and directories <= ours.until:
            directories = ours.mtime_before
        size, mtime = tree.unshared_bytes + linked_bytes, max(tree.newest_file, directories)
        linked = pack_linked(tree.linked, tree.unlinked)
        facts = (tree.fingerprint, size, mtime, tree.files, linked, None, tree.checkouts, tree.changed_ns)
        return Target(root, path, Shape.TREE, *facts)
