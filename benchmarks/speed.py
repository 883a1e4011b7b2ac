"""Scans and an apply next to `du -s` and `rm -rf`, and short commands next to bare Python. Takes the store's scale."""

import json
import random
import re
import subprocess
import sys

from benchmarks.bench import median_of, reclaimd
from benchmarks.store import stores, write_store

RUNS = 5
# The stores are idle for 3 to 120 days, so this age puts some 100,000 files in the plan.
APPLY_AGE = "50d"


def main(bench, scale="1"):
    records, rng = write_store(bench, float(scale)), random.Random(0)

    def forget():
        subprocess.run(["rm", "-rf", bench.state], check=True)

    def change_one_percent():
        for record in rng.sample(records, len(records) // 100):
            with open(record, "a") as file:
                file.write("\n")

    def one_round():
        """In turns, so that a machine whose speed drifts affects all three alike."""
        du = bench.cost(["du", "-s", *stores(bench)])
        forget()
        first = bench.cost(reclaimd("scan"))
        change_one_percent()
        return du, first, bench.cost(reclaimd("scan"))

    du, first, repeat = map(median_of, zip(*(one_round() for _run in range(RUNS)), strict=True))
    report("du -s", du)
    report("first scan", first, du)
    report("repeat scan", repeat, du)

    item = re.search(
        r'"([0-9a-f]{12})",  # claude transcript', (bench.state / f"plans/{bench.newest_plan()}.toml").read_text()
    )[1]
    report("show ITEM", bench.median(reclaimd("show", item), runs=RUNS), du)

    python = bench.median([sys.executable, "-c", "pass"], runs=RUNS * 4)
    report("python -c pass", python)
    report("--help", bench.median(reclaimd("--help"), runs=RUNS * 4), python)
    report("status", bench.median(reclaimd("status"), runs=RUNS * 4, codes=(0, 1)), python)

    with (bench.base / "scan.json").open("w") as file:
        bench.cost(reclaimd("scan", "--older-than", APPLY_AGE, "--format", "json"), stdout=file)
    # In a process of its own, since this one's size would count towards the peak of those it starts later.
    subprocess.run(
        [sys.executable, "-c", f"import {__name__} as speed; speed.copy_plan({str(bench.base)!r})"], check=True
    )
    applied = bench.cost(reclaimd("approve", bench.newest_plan(), "--yes"))
    removed = bench.cost(["rm", "-rf", bench.base / "copy"])
    report("rm -rf", removed)
    report("apply", applied, removed)


def copy_plan(base):
    """The same files again, for `rm -rf`."""
    with open(f"{base}/scan.json") as file:
        items = [item for item in json.load(file)["items"] if item["classification"] == "candidate"]
    names = "\0".join(path[1:] for item in items for path in item["paths"])
    script = 'mkdir "$0" && tar -C / --null -T - -cf - | tar -C "$0" -xf - && sync && find "$0" -type f | wc -l'
    copied = subprocess.run(
        ["sh", "-c", script, f"{base}/copy"], input=names, text=True, check=True, stdout=subprocess.PIPE
    )
    print(f"The plan has {len(items):,} items and {int(copied.stdout):,} files.")


def report(name, cost, baseline=None):
    ratio = f"{cost.cpu_seconds / baseline.cpu_seconds:5.1f} x" if baseline else ""
    print(f"{name:<15} {cost.cpu_seconds:7.3f} s CPU {cost.peak_megabytes:5.0f} MB  {ratio}", flush=True)
