"""Finds hand edits in installed Node packages, even those that a later install has left in place.

A package is unpacked all at once, and a later install leaves it alone. So an edit is a file whose time stands apart
from that of its own package's `package.json`, or that the linking of its files or of `.bin` separates from it.
"""

import math
import os
import stat
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from reclaimd.host.records import FINDER_FILE, dig, read_document
from reclaimd.host.walk import Entries
from reclaimd.sources.checkouts.build_output.proof import SLACK_NS

MANIFEST = "package.json"
_VIRTUAL_STORES = (".pnpm", ".bun")  # These hold NAME@VERSION/node_modules/NAME.
# npm unpacks as it downloads, so it may pause within a package. The longest pause seen before a small file was 2.7 s.
_PAUSE_NS, _SMALL_BYTES = 5 * 10**9, 10**6
_SAVE_NS = 10**8  # From writing a file to renaming it into its place.


@dataclass
class _Package:
    path: str
    unpacked_ns: int | None  # The time of its package.json or, if it has none, of the first file that was seen.
    is_linked: bool = False  # pnpm or Bun unpacked all of it elsewhere, and then filled its folder with hard links.

    def was_saved_after_linking(self, status: os.stat_result) -> bool:
        """Say whether a file is newer than the package's folder or, with no link, as new, having been renamed there."""
        # pnpm applies the project's patches after linking, and a command's first line may be mended.
        if "patch_hash=" in self.path or status.st_mode & stat.S_IXUSR:
            return False
        linked_ns = os.lstat(self.path).st_mtime_ns - _SAVE_NS * (status.st_nlink == 1)
        return status.st_mtime_ns > linked_ns and not self.builds_itself

    @property
    def was_copied_over(self) -> bool:
        """Whether a fork was copied over it. That moves the times of all its files, but not of its folder."""
        return (self.unpacked_ns or 0) > os.lstat(self.path).st_mtime_ns + SLACK_NS

    @cached_property
    def has_new_manifest(self) -> bool:
        """Whether its package.json is newer than pnpm's import of the package, or is a new file among linked ones."""
        with suppress(FileNotFoundError):
            manifest, own, above = (os.lstat(f"{self.path}/{name}") for name in (MANIFEST, ".", ".."))
            entries = [above, *(os.lstat(f"{self.path}/{name}") for name in os.listdir(self.path))]
            linked = any(stat.S_ISREG(each.st_mode) and each.st_nlink > 1 for each in entries)
            if manifest.st_mtime_ns > own.st_mtime_ns + _PAUSE_NS or (linked and manifest.st_nlink == 1):
                return True
            # Saving by rename moves the time of its own folder, but not of those above and in it.
            imported_ns = min(each.st_mtime_ns for each in entries if stat.S_ISDIR(each.st_mode))
            return manifest.st_mtime_ns > imported_ns + _PAUSE_NS and (linked or self.has_pause)
        return True

    @cached_property
    def builds_itself(self) -> bool:
        """Whether it has an install script, which writes into it some time after it was unpacked."""
        with suppress(OSError, ValueError):
            manifest = read_document(f"{self.path}/{MANIFEST}")
            if any(dig(manifest, "scripts", name) for name in ("preinstall", "install", "postinstall")):
                return True
        return os.path.lexists(f"{self.path}/binding.gyp")

    @cached_property
    def has_pause(self) -> bool:
        """Whether a small file was written long after the one before it, as only an edit is."""
        files, manifest = [], f"{self.path}/{MANIFEST}"
        for directory, folders, names in os.walk(self.path):
            folders[:] = [name for name in folders if (directory, name) != (self.path, "node_modules")]
            files += [os.lstat(f"{directory}/{name}") for name in names if name != FINDER_FILE]
        files.sort(key=lambda status: status.st_mtime_ns)
        # With pnpm, files from before the package.json may be other packages' too.
        start = os.lstat(manifest).st_mtime_ns if os.path.lexists(manifest) else 0
        return any(
            later.st_mtime_ns - earlier.st_mtime_ns > _PAUSE_NS
            and later.st_size < _SMALL_BYTES
            and (later.st_nlink == 1 or later.st_mtime_ns > start)
            for earlier, later in pairwise(files)
        )


class Packages:
    """Checks the packages in one `node_modules`. pnpm `shares_files` between packages, so its files may be older."""

    def __init__(self, top: str, *, shares_files: bool, links_files: bool) -> None:
        self._top, self._shares_files, self._links_files = top, shares_files, links_files
        self._holders = {top}  # The directories whose entries are packages.
        self._packages: dict[str, _Package | None] = {}  # By directory: the package that it lies in.
        self._links_ns = [-math.inf, *([] if shares_files else _link_times(top)), math.inf]

    def is_untouched(self, directory: str, entries: Entries, installed_ns: int) -> bool:
        """Say whether all in a directory was unpacked with its package. Call it for each directory, parents first.

        Nearly every directory of an install is like that, and then needs no closer look by `edits`.
        """
        package = self._packages[directory] = self._package_of(directory, entries)
        if package is None or not package.unpacked_ns or (directory == package.path and package.was_copied_over):
            return False
        first, last = self._between_links(package.unpacked_ns)
        earliest = max(package.unpacked_ns - _PAUSE_NS, first)
        latest = min(package.unpacked_ns + (_SAVE_NS if package.is_linked else _PAUSE_NS), last, installed_ns)
        for _name, status in entries:  # noqa: SIM110 (all() with a generator takes twice as long)
            if not earliest <= status.st_mtime_ns <= latest:
                return False
        return True

    def edits(self, directory: str, entries: Entries) -> Iterator[str]:
        """Yield a reason for each edit in a directory. Call `is_untouched` first."""
        if directory == self._top:
            return
        package = self._packages[directory]
        files = [entry for entry in entries if stat.S_ISREG(entry[1].st_mode) and entry[0] != FINDER_FILE]
        if package is None:
            if directory in self._holders:
                yield from (f"{self._relative(directory)}/{name} was not installed" for name, _status in files)
            return
        if directory == package.path and package.was_copied_over:
            yield f"{self._relative(directory)} changed after the install"
        for name, status in files:
            package.unpacked_ns = package.unpacked_ns or status.st_mtime_ns
            apart = status.st_mtime_ns - package.unpacked_ns
            if apart < -_PAUSE_NS and self._shares_files and _was_moved_in(package.path, status):
                yield f"{self._relative(directory)}/{name} was not installed"
            elif self._is_edit(package, package.unpacked_ns, status):
                changed = f"{directory}/{name}" if apart > 0 else package.path
                yield f"{self._relative(changed)} changed after the install"

    def is_beside_packages(self, directory: str) -> bool:
        """Say whether a checked directory, such as `.prisma/client`, neither lies in a package nor contains them."""
        return self._packages[directory] is None and directory not in self._holders

    def has_install_script(self, path: str) -> bool:
        """Say whether an entry of a checked directory is, or lies in, a package that builds itself."""
        package = self._packages[os.path.dirname(path)] or _Package(path, None)
        return package.builds_itself

    def _package_of(self, directory: str, entries: Entries) -> _Package | None:
        parent, _, name = directory.rpartition("/")
        around = self._packages.get(parent)
        if around and name != "node_modules":
            return around
        if parent in self._holders:
            if name.startswith("@"):
                self._holders.add(directory)
            elif not name.startswith("."):
                if manifest := next((each for key, each in entries if key == MANIFEST), None):
                    return _Package(directory, manifest.st_mtime_ns, self._links_files and manifest.st_nlink > 1)
                return _Package(directory, None)
            return None
        # Deeper in a package, a `node_modules` is one of the package's own folders.
        if name == "node_modules" and (parent == around.path if around else self._is_in_virtual_store(parent)):
            self._holders.add(directory)
            return None
        return around

    def _is_in_virtual_store(self, directory: str) -> bool:
        return self._relative(directory).partition("/")[0] in _VIRTUAL_STORES

    def _between_links(self, moment_ns: int) -> tuple[float, float]:
        """Return the first and last moment that no link in `.bin` separates from this one."""
        index = bisect_left(self._links_ns, moment_ns)
        return self._links_ns[index - 1] + 1, self._links_ns[index]

    def _is_mended_command(self, status: os.stat_result) -> bool:
        """Say whether npm may have rewritten a file just after linking it, to drop a CR from its first line."""
        since_link_ns = status.st_mtime_ns - self._between_links(status.st_mtime_ns)[0]
        return bool(status.st_mode & stat.S_IXUSR) and since_link_ns < 10**9

    def _is_edit(self, package: _Package, unpacked_ns: int, status: os.stat_result) -> bool:
        """Say whether a file's time, compared with that of its package.json, shows an edit."""
        written_ns, (first, last) = status.st_mtime_ns, self._between_links(unpacked_ns)
        if not (first <= written_ns <= last or package.builds_itself or self._is_mended_command(status)):
            return True
        if package.is_linked and written_ns > unpacked_ns + _SAVE_NS and package.was_saved_after_linking(status):
            return True
        if (apart := abs(written_ns - unpacked_ns)) <= _PAUSE_NS:
            return False
        if written_ns < unpacked_ns and self._shares_files:
            return package.has_new_manifest
        return apart > SLACK_NS or (not package.builds_itself and package.has_pause)

    def _relative(self, path: str) -> str:
        return path[len(self._top) + 1 :]


def _link_times(top: str) -> list[int]:
    """List when npm or Yarn 2+ linked each command in `.bin`, which they do once all packages are unpacked."""
    if not any(os.path.lexists(f"{top}/{mark}") for mark in (".package-lock.json", ".yarn-state.yml")):
        return []
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(f"{top}/.bin") as entries:
        return sorted(each.stat(follow_symlinks=False).st_mtime_ns for each in entries if each.is_symlink())
    return []


def _was_moved_in(package: str, older: os.stat_result) -> bool:
    """Say whether a file that is older than its package.json is not pnpm's, which links or clones all at once."""
    with suppress(FileNotFoundError):
        manifest = os.lstat(f"{package}/{MANIFEST}")
        return older.st_nlink == 1 and (manifest.st_nlink > 1 or older.st_ctime_ns > manifest.st_ctime_ns + SLACK_NS)
    return False
