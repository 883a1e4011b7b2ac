"""Archiving and restoring one large OpenCode session that is rows. The argument is its size in MB."""

import json
import random
import sqlite3
import sysconfig
from contextlib import closing
from pathlib import Path

from benchmarks.bench import reclaimd
from benchmarks.database import write_database

SUBAGENT = f"ses_{1:026}"


def main(bench, megabytes="2000"):
    path = bench.home / ".local/share/opencode/opencode.db"
    write_database(path, 2)
    with closing(sqlite3.connect(path)) as database, database:
        database.executemany("INSERT INTO event VALUES (?, ?, ?, ?)", _events(int(megabytes) * 10**6))
    size = path.stat().st_size

    bench.cost(reclaimd("scan"))
    archiving = bench.cost(reclaimd("approve", bench.newest_plan(), "--archive", "--yes"))
    (archive,) = bench.home.glob(".local/share/reclaimd/archives/*.tar.zst")
    left = path.stat().st_size
    restoring = bench.cost(reclaimd("restore", SUBAGENT))

    sizes = (size, archive.stat().st_size, left, path.stat().st_size)
    print(
        "{:.0f} MB, packed to {:.0f} MB; the database went to {:.0f} MB and back to {:.0f} MB".format(
            *(each / 1e6 for each in sizes)
        )
    )
    print(f"approve --archive: {archiving}")
    print(f"restore:           {restoring}")


def _events(size_bytes):
    """Tool results made of source code, of 20 kB each."""
    code = "".join(each.read_text("utf-8") for each in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
    chance = random.Random(0)
    for seq in range(100, 100 + size_bytes // 20_000):
        start = chance.randrange(len(code))
        yield f"evt_{seq}", SUBAGENT, seq, json.dumps({"output": code[start : start + 19_000]})
