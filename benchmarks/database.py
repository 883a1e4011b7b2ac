"""An OpenCode database against one plain read of it: python -m benchmarks database [SESSIONS]

Each session holds 1 MB, most of it events, and three in four are subagents.
"""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from benchmarks.bench import reclaimd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.opencode import COMMON_SCHEMA, SCHEMAS, V1

LONG_AGO = 1_600_000_000_000
SHORT, LONG = (json.dumps({"type": "text", "text": "x" * size}) for size in (500, 49_000))


def write_database(path, sessions, long_part_bytes=49_000):
    long_part = json.dumps({"type": "text", "text": "x" * long_part_bytes})
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {COMMON_SCHEMA} {SCHEMAS[V1]}")
        database.execute("INSERT INTO project (id, worktree, vcs) VALUES ('shop', '/src/shop', 'git')")
        for number in range(sessions):
            _add_session(database, number, long_part)
        database.commit()
        database.execute("PRAGMA journal_mode = WAL")


def _add_session(database, number, long_part):
    key, times = f"ses_{number:026}", (LONG_AGO, LONG_AGO)
    parent = f"ses_{number // 4 * 4:026}" if number % 4 else None
    database.execute(
        "INSERT INTO session VALUES (?, 'shop', ?, '/src/shop', 'Task', NULL, ?, ?)", (key, parent, *times)
    )
    database.execute("INSERT INTO event_sequence VALUES (?, 40)", (key,))
    for turn in range(4):
        message = f"msg_{number:020}{turn:06}"
        database.execute("INSERT INTO message VALUES (?, ?, ?, ?, ?)", (message, key, *times, SHORT))
        parts = [(f"prt_{message}{n}", message, key, *times, long_part if n == 2 else SHORT) for n in range(3)]
        database.executemany("INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)", parts)
    events = [(f"evt_{number:020}{seq:06}", key, seq, LONG if seq % 5 < 2 else SHORT) for seq in range(40)]
    database.executemany("INSERT INTO event VALUES (?, ?, ?, ?)", events)


def evict(path):
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main(bench, sessions="2000"):
    path = bench.home / ".local/share/opencode/opencode.db"
    write_database(path, int(sessions))
    before = path.stat().st_size
    read = bench.median(["cat", path], runs=3)
    print(f"{before / 1e6:,.0f} MB, {int(sessions):,} sessions, SQLite {sqlite3.sqlite_version}")
    print(f"plain read   {read}")
    for name, cost in (
        ("first scan", bench.cost(reclaimd("scan"))),
        ("repeat scan", bench.median(reclaimd("scan"), runs=3)),
    ):
        print(f"{name:<12} {cost}: {cost.cpu_seconds / read.cpu_seconds:.1f} x the read's CPU")
    evict(path)
    cold_read = bench.cost(["cat", path])
    evict(path)
    subprocess.run(["rm", "-rf", bench.state], check=True)
    cold_scan = bench.cost(reclaimd("scan"))
    print(f"not in the page cache: plain read {cold_read}; first scan {cold_scan}")
    plan = bench.newest_plan()
    print(f"apply        {bench.cost(reclaimd('approve', plan, '--yes'))}")
    deleted = sum(item["bytes"] for item in json.loads((bench.state / f"receipts/{plan}.json").read_text())["items"])
    print(f"deleted {deleted / 1e6:,.0f} MB of rows; the file shrank by {(before - path.stat().st_size) / 1e6:,.0f} MB")
