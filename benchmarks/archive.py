"""Archiving one large transcript, next to `tar | zstd -3` and `zstd -t`. The argument is its size in MB."""

import json
import os
import random
import shlex
import sysconfig
import time
import uuid
from pathlib import Path

from benchmarks.bench import reclaimd


def main(bench, megabytes="2000"):
    folder = bench.home / ".claude/projects/-src-shop"
    folder.mkdir(parents=True)
    path = folder / f"{uuid.uuid4()}.jsonl"
    write_transcript(path, int(megabytes) * 10**6)
    size, packed = path.stat().st_size, shlex.quote(str(bench.base / "reference.tar.zst"))

    pipeline = f"tar -C {shlex.quote(str(folder))} -cf - {path.name} | zstd -3 -q -o {packed} && zstd -t -q {packed}"
    reference = bench.cost(["sh", "-c", pipeline])
    os.unlink(bench.base / "reference.tar.zst")
    bench.cost(reclaimd("scan"))
    ours = bench.cost(reclaimd("approve", bench.newest_plan(), "--archive", "--yes"))
    (archive,) = bench.home.glob(".local/share/reclaimd/archives/*.tar.zst")
    restore = bench.cost(reclaimd("restore", path.stem))

    print(f"{size / 1e6:.0f} MB, packed to {archive.stat().st_size / 1e6:.0f} MB")
    print(f"tar | zstd -3, zstd -t: {reference}")
    print(f"approve --archive:      {ours}")
    print(f"restore:                {restore}")
    print(f"archiving took {ours.against(reference)}")


def write_transcript(path, size_bytes):
    """Tool results made of source code, which packs about as well as a real transcript."""
    code = "".join(each.read_text("utf-8") for each in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
    chance = random.Random(0)
    with path.open("a") as file:
        while size_bytes > 0:
            start = chance.randrange(len(code))
            record = {
                "type": "user",
                "uuid": str(uuid.UUID(int=chance.getrandbits(128))),
                "cwd": "/src/shop",
                "timestamp": "2020-01-01T00:00:00Z",
                "message": {"content": code[start : start + 20_000]},
            }
            size_bytes -= file.write(json.dumps(record) + "\n")
        file.flush()
        os.fsync(file.fileno())
    os.utime(path, (time.time() - 90 * 86400,) * 2)
