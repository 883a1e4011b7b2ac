"""Finds the files that a process has open under another name than the one in an item."""

import os
import stat
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property

from reclaimd.host.hardlinks import unpack_linked
from reclaimd.host.mounts import read_mounts, resolve
from reclaimd.host.platforms import current_platform
from reclaimd.host.processes import DELETED, Process, ProcessTable
from reclaimd.host.walk import open_directory, walk
from reclaimd.model import Target
from reclaimd.shapes import SHAPES, Shape

Opened = dict[tuple[int, int], tuple[Process, str]]  # By device and inode: who has it open, and under which name.


class OpenLinks:
    def __init__(self, table: ProcessTable) -> None:
        self._table = table

    def prepare(self, targets: Iterable[Target]) -> None:
        """Read now what `holder` needs for these targets. It is read only once."""
        for target in targets:
            self._opened_for(target)

    def holder(self, target: Target) -> tuple[Process, str] | None:
        """Find a process that has one of a target's files open under any name. Return that name too."""
        if SHAPES[target.shape].in_database or not (opened := self._opened_for(target)):
            return None
        if target.shape is Shape.TREE:
            linked = unpack_linked(target.linked)
            if not any(inode in linked for _device, inode in opened):
                return None
        # `linked` may cover other inodes too, so the files themselves decide.
        with suppress(OSError):  # Comparing the fingerprint reports a target that cannot be read.
            for status in _statuses(target, self._mounts):
                if found := opened.get((status.st_dev, status.st_ino)):
                    return found
        return None

    def _opened_for(self, target: Target) -> Opened:
        return self._opened if target.linked else self.under_deleted_names

    @cached_property
    def _mounts(self) -> frozenset[str]:
        return read_mounts()

    @cached_property
    def _opened(self) -> Opened:
        opened, real_folder = dict(self.under_deleted_names), cache(lambda folder: resolve(folder, self._mounts))
        paths = {path: each for each in self._table.processes for path in (each.executable, *each.open_paths) if path}
        for path, process in paths.items():
            with suppress(OSError):
                real_folder(os.path.dirname(path))  # It raises where a mount would hang.
                status = None if path in self._mounts else os.lstat(path)
                if status and status.st_nlink > 1 and stat.S_ISREG(status.st_mode):
                    opened[status.st_dev, status.st_ino] = process, path
        return opened

    @cached_property
    def under_deleted_names(self) -> Opened:
        """The files that were opened under a name that is gone, and that still have another."""
        return {
            (status.st_dev, status.st_ino): (process, path)
            for process in self._table.processes
            if any(path.endswith(DELETED) for path in process.open_paths)
            for path, status, _writing in current_platform().open_files(process, only_deleted=True)
            if status.st_nlink
        }


def _statuses(target: Target, mounts: Container[str]) -> Iterator[os.stat_result]:
    if target.shape is not Shape.TREE:
        yield os.lstat(target.path)
        return
    with open_directory(target.path) as fd:
        for _fd, _directory, entries in walk(fd, target.path, mounts):
            yield from (status for _name, status in entries or ())
