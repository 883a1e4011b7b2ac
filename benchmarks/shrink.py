"""Shrinking a Codex rollout, next to `zstd` and `zstd -t`, and an OpenCode database that is 85% events.

The argument is the size of each in MB.
"""

import json
import os
import shlex
import sqlite3
import sys
import threading
import uuid
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.archive import write_transcript
from benchmarks.bench import reclaimd
from benchmarks.database import write_database

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.shrinks import EVENT_LOG

CODEX_STATE = """
    CREATE TABLE _sqlx_migrations AS SELECT 64 AS version;
    CREATE TABLE threads (id TEXT, created_at INTEGER, updated_at INTEGER, cli_version TEXT);"""


def main(bench, megabytes="2000"):
    _rollout(bench, int(megabytes) * 10**6)
    _database(bench, int(megabytes))


def _rollout(bench, size_bytes):
    key, folder = str(uuid.uuid4()), bench.home / ".codex/sessions/2020/01/01"
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(bench.home / ".codex/state_5.sqlite")) as database:
        database.executescript(CODEX_STATE)
    path = folder / f"rollout-2020-01-01T00-00-00-{key}.jsonl"
    path.write_text(json.dumps({"type": "session_meta", "payload": {"id": key}}) + "\n")
    write_transcript(path, size_bytes)
    size, copy = path.stat().st_size, shlex.quote(str(bench.base / "reference.zst"))

    reference = bench.cost(
        ["sh", "-c", f"zstd -3 --long=26 -q {shlex.quote(str(path))} -o {copy} && zstd -t -q {copy}"]
    )
    os.unlink(bench.base / "reference.zst")
    ours, summary = shrink(bench, "codex")

    print(f"a rollout of {size / 1e6:,.0f} MB: {summary}")
    print(f"zstd -3 --long=26, zstd -t: {reference}")
    print(f"approve:                    {ours}")
    print(f"shrinking took {ours.against(reference)}")


def write_events(bench, megabytes):
    """Write a database of that size. Return its path, and the bytes of its events."""
    path = bench.home / ".local/share/opencode/opencode.db"
    write_database(path, megabytes * 1000 // 935, long_part_bytes=23_000)  # Each session takes 935 kB.
    with closing(sqlite3.connect(path)) as database:
        database.executescript(EVENT_LOG)
        ((events,),) = database.execute("SELECT sum(length(data)) FROM event")
    return path, events


def _database(bench, megabytes):
    path, events = write_events(bench, megabytes)
    before, log_sizes, done = path.stat().st_size, [0], threading.Event()

    def watch_the_log():
        while not done.wait(0.02):
            with suppress(FileNotFoundError):
                log_sizes.append(os.path.getsize(f"{path}-wal"))

    threading.Thread(target=watch_the_log, daemon=True).start()
    ours, summary = shrink(bench, "opencode")
    done.set()

    print(f"\na database of {before / 1e6:,.0f} MB, {events / before:.0%} events: {summary}")
    print(f"approve: {ours}")
    print(f"it shrank by {1 - path.stat().st_size / before:.0%}; the largest WAL was {max(log_sizes) / 1e6:,.0f} MB")


def shrink(bench, harness):
    bench.cost(reclaimd("scan", "--kind", "shrink", "--harness", harness))
    plan = bench.newest_plan()
    cost = bench.cost(reclaimd("approve", plan, "--yes"))
    summary = json.loads((bench.state / f"receipts/{plan}.json").read_text())["summary"]
    return cost, f"estimated {summary['bytes'] / 1e6:,.0f} MB, freed {summary['freed_bytes'] / 1e6:,.0f} MB"
