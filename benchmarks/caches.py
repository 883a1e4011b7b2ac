"""Scans of a home with large package caches and npx copies: python -m benchmarks caches [FILES_PER_CACHE]"""

import json
import os
import shutil
from itertools import count

from benchmarks.bench import median_of, reclaimd

PACKAGE_FILES, NPX_ENTRIES, NPX_FILES = 100, 30, 2000
LONG_AGO = (10**9, 10**9)


def _touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.utime(path, LONG_AGO)
    return path


def populate(home, files):
    """A third of uv's files are linked into uvx's environments. A third of the npx copies were started today."""
    (home / ".claude").mkdir()
    for number in range(files):
        name = f"{number // PACKAGE_FILES}/lib/{number % 10}/{number}.py"
        file = _touch(home / f".cache/uv/archive-v0/wheel-{name}")
        if number % (3 * PACKAGE_FILES) < PACKAGE_FILES:
            (twin := home / f".cache/uv/archive-v0/environment-{name}").parent.mkdir(parents=True, exist_ok=True)
            os.link(file, twin)
        _touch(home / f".local/share/pnpm/store/v11/files/{number % 256:02x}/{number}")
    for number in range(NPX_ENTRIES):
        entry = home / f".npm/_npx/{number:016x}"
        for file in range(NPX_FILES):
            _touch(entry / f"node_modules/package{file // 20}/lib/{file}.js")
        (entry / "package.json").write_text(json.dumps({"dependencies": {f"server-{number}": "^1.0.0"}}))
        for path in (entry, *entry.rglob("*")) if number % 3 else ():
            os.utime(path, LONG_AGO)


def main(bench, files="200000"):
    empty, numbers, rounds = bench.median(reclaimd("scan")), count(), []
    populate(bench.home, int(files))
    for _round in range(3):
        shutil.rmtree(bench.state)
        costs = [bench.cost(each) for each in (["du", "-s", bench.home], reclaimd("scan"), reclaimd("scan"))]
        _touch(bench.home / f".cache/uv/archive-v0/new-{next(numbers)}/a.py")
        rounds.append([*costs, bench.cost(reclaimd("scan"))])
    du, *scans = map(median_of, zip(*rounds, strict=True))
    print(f"{files} files each in uv's cache and pnpm's store, and {NPX_ENTRIES} npx copies")
    print(f"  {'du -s:':<20}{du}\n  {'an empty home:':<20}{empty}")
    for name, cost in zip(("first scan:", "repeat scan:", "after an install:"), scans, strict=True):
        print(f"  {name:<20}{cost}; {cost.against(du)}")
    print(f"  {'the index:':<20}{(bench.state / 'index.db').stat().st_size / 1e6:.1f} MB")
