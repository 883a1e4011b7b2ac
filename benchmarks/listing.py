"""Long lists: 20,000 sessions that stay, with and without `--include-skipped`, and then 50,000 debug logs."""

import json
import os
import shutil
import uuid

from benchmarks.bench import reclaimd


def main(bench):
    projects, debug = bench.home / ".claude/projects", bench.home / ".claude/debug"
    (projects / "-src-shop").mkdir(parents=True)
    for number in range(20_000):
        record = {"type": "user", "message": {"content": f"Task {number} " * 20}, "cwd": "/src/shop"}
        (projects / f"-src-shop/{uuid.uuid4()}.jsonl").write_text(json.dumps(record) + "\n")
    print(f"20,000 sessions, summed up: {bench.median(reclaimd('scan'), runs=3)}")
    print(f"20,000 sessions, listed:    {bench.median(reclaimd('scan', '--include-skipped'), runs=3)}")
    shutil.rmtree(projects)
    debug.mkdir()
    for _number in range(50_000):
        (log := debug / f"{uuid.uuid4()}.txt").touch()
        os.utime(log, (10**9, 10**9))
    print(f"50,000 debug logs:          {bench.median(reclaimd('scan'), runs=3)}")
