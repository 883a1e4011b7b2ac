"""Finds what is filling a disk, by measuring its stores and its open files twice."""

import stat
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from reclaimd.host.disks import Disk, measure_space
from reclaimd.host.fingerprints import BLOCK_BYTES
from reclaimd.host.mounts import read_mounts
from reclaimd.host.platforms import current_platform
from reclaimd.host.processes import ProcessTable
from reclaimd.host.walk import open_directory, walk
from reclaimd.model import is_within

SAMPLE_SECONDS = 5.0


class File(NamedTuple):
    inode: int
    path: str
    size_bytes: int
    agents: bool = True  # It lies in a store, or a harness has it open.
    deleted: bool = False
    holder: str | None = None
    writing: bool | None = False  # The holder opened it for writing. None if that is not known.


class Culprit(NamedTuple):
    path: str
    bytes_per_second: float
    file: File | None  # None for a directory in which many files grow.
    writer: str | None
    guessed: bool  # It is not seen writing to the file, but writes at about that rate or has it open.


class Growth(NamedTuple):
    free_bytes: int
    fall_per_second: float
    agents_per_second: float
    culprit: Culprit | None
    largest: File | None  # In the stores.
    held: list[File]  # Deleted, but an agent still has them open. The largest first.


def find_growth(disk: Disk, table: ProcessTable, programs: Collection[str], notable_per_second: float) -> Growth:
    """Measure what grows on the disk. If agents' files grow at a notable rate, the culprit is among them."""
    written = _bytes_written(table)
    started, free_before = time.monotonic(), measure_space(disk.directories[0])[0]
    sizes = {file.inode: file.size_bytes for file in _open_files(disk, table, programs).values()}
    sizes.update((file.inode, file.size_bytes) for file in _stored_files(disk.directories))
    time.sleep(max(0.0, started + SAMPLE_SECONDS - time.monotonic()))

    seconds, free = time.monotonic() - started, measure_space(disk.directories[0])[0]
    opened = _open_files(disk, table, programs)
    writers = {each: (total - written.get(each, total)) / seconds for each, total in _bytes_written(table).items()}
    # A file outside the stores that was opened meanwhile is not known to have grown.
    files = {inode: file for inode, file in opened.items() if inode in sizes}
    largest = None
    for file in _stored_files(disk.directories):
        if file.size_bytes != sizes.get(file.inode):
            files[file.inode] = opened.get(file.inode, file)
        if largest is None or file.size_bytes > largest.size_bytes:
            largest = file
    rates = {file: (file.size_bytes - sizes.get(inode, 0)) / seconds for inode, file in files.items()}
    rates = {file: rate for file, rate in rates.items() if rate > 0}
    agents = {file: rate for file, rate in rates.items() if file.agents}
    suspects = agents if sum(agents.values()) > notable_per_second else rates
    held = [file for file in opened.values() if file.deleted and file.agents and file.size_bytes]
    return Growth(
        free_bytes=free,
        fall_per_second=(free_before - free) / seconds,
        agents_per_second=sum(agents.values()),
        culprit=_culprit(suspects, writers) if suspects else None,
        largest=largest,
        held=sorted(held, key=lambda file: -file.size_bytes),
    )


def _culprit(rates: dict[File, float], writers: dict[str, float]) -> Culprit:
    """Find the deepest path that accounts for most of the growth."""
    by_path: Counter[str] = Counter()
    for file, rate in rates.items():
        path = file.path
        while path:
            by_path[path] += round(rate)
            path = path.rpartition("/")[0]
    most = sum(rates.values()) * 0.6
    fastest = max(rates, key=rates.__getitem__)
    path = max((path for path, rate in by_path.items() if rate > most), key=len, default=fastest.path)
    inside = sorted((file for file in rates if is_within(file.path, path)), key=rates.__getitem__, reverse=True)
    holder, rate = next((file.holder for file in inside if file.writing), None), by_path[path]
    busy = [name for name, written in writers.items() if written > rate / 4]
    guess = min(busy, key=lambda name: abs(writers[name] - rate), default=None)
    guess = guess or next((file.holder for file in inside if file.writing is None), None)
    return Culprit(path, rate, inside[0] if path == inside[0].path else None, holder or guess, holder is None)


def _bytes_written(table: ProcessTable) -> dict[str, int]:
    """Count the bytes that each process has written since it started. macOS keeps no such count."""
    totals = {str(process): current_platform().bytes_written(process) for process in table.processes}
    return {name: total for name, total in totals.items() if total is not None}


def _stored_files(roots: Sequence[str]) -> Iterator[File]:
    mounts = read_mounts()
    for root in roots:
        with suppress(OSError), open_directory(root) as top:
            for _fd, directory, entries in walk(top, root, mounts, on_error=lambda _error: None):
                for name, status in entries or ():
                    if stat.S_ISREG(status.st_mode):
                        yield File(status.st_ino, f"{directory}/{name}", status.st_blocks * BLOCK_BYTES)


def _open_files(disk: Disk, table: ProcessTable, programs: Collection[str]) -> dict[int, File]:
    """Map each open file to a process. Prefer the newest writer, since a parent shell often has the file open too."""
    files: dict[int, File] = {}
    for process in (process for process in table.processes if process.ours and process.readable):
        harness = process.is_program(*programs)
        for path, status, writing in current_platform().open_files(process):
            stored = any(is_within(path, root) for root in disk.directories)
            if stored or status.st_dev == disk.device:
                inode, deleted = status.st_ino, status.st_nlink == 0
                file = File(inode, path, status.st_blocks * BLOCK_BYTES, False, deleted, str(process), writing)
                known = files.get(inode, file)
                files[inode] = (file if writing else known)._replace(agents=harness or stored or known.agents)
    return files
