"""Shrinking an OpenCode database that is 87% events, with 16 MB free, against what VACUUM returns when it has room.

The argument is its size in MB. This fills the filesystem of TMPDIR, so that must be a small one of its own, such as
`mount -t tmpfs -o size=6g none DIRECTORY`.
"""

import os
import shutil
import sqlite3
import sys
from contextlib import closing

from benchmarks.shrink import shrink, write_events

FREE_BYTES = 16 * 10**6


def main(bench, megabytes="2000"):
    if not os.path.ismount(bench.base.parent) or shutil.disk_usage(bench.base).total > 4 * int(megabytes) * 10**6:
        sys.exit("Set TMPDIR to the top of a filesystem of its own, about three times the size of the database.")
    path, event_bytes = write_events(bench, int(megabytes))
    before = _allocated(path)
    by_vacuum = before - _after_vacuum(path, bench.base / "reference.db")
    with open(bench.base / "filler", "wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(bench.base).free - FREE_BYTES)
    free = shutil.disk_usage(bench.base).free

    ours, summary = shrink(bench, "opencode")

    returned, gained = before - _allocated(path), shutil.disk_usage(bench.base).free - free
    with closing(sqlite3.connect(path)) as database:
        ((verdict,),) = database.execute("PRAGMA integrity_check")
    print(f"{before / 1e6:,.0f} MB, {event_bytes / before:.0%} events, with {free / 1e6:.0f} MB free: {summary}")
    print(f"approve: {ours}")
    print(f"it returned {returned / by_vacuum:.1%} of VACUUM's {by_vacuum / 1e6:,.0f} MB; integrity_check: {verdict}")
    print(f"free space rose by {gained / 1e6:,.0f} MB; the file is still {path.stat().st_size / 1e6:,.0f} MB long")


def _after_vacuum(path, copy):
    shutil.copy(path, copy)
    with closing(sqlite3.connect(copy)) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA secure_delete = OFF; DELETE FROM event; VACUUM")
    size = _allocated(copy)
    copy.unlink()
    return size


def _allocated(path):
    return path.stat().st_blocks * 512
