"""A scan of one 2 GB transcript, next to one of a small transcript."""

import json
import uuid

from benchmarks.bench import reclaimd


def main(bench):
    folder = bench.home / ".claude/projects/-src-shop"
    folder.mkdir(parents=True)
    common = {"cwd": "/src/shop", "timestamp": "2020-01-01T00:00:00Z"}
    line = json.dumps({"type": "user", "message": {"content": "x" * 100_000}, **common}) + "\n"
    path = folder / f"{uuid.uuid4()}.jsonl"
    for name, lines in (("small", 3), ("2 GB", 20_000)):
        with path.open("w") as file:
            file.writelines(line for _line in range(lines))
        # Touching it keeps the scan from remembering what it read.
        print(f"{name:>6}: {bench.median(reclaimd('scan'), before=path.touch)}")
