"""A scan of the store, and of one ten times as large. It needs 12 GB and 2 million inodes in TMPDIR."""

import subprocess

from benchmarks.bench import reclaimd
from benchmarks.store import stores, write_store


def main(bench):
    costs = []
    for scale in (1, 10):
        write_store(bench, scale)
        costs.append((bench.cost(reclaimd("scan")), bench.median(reclaimd("scan"), runs=3)))
        print(f"scale {scale:>2}: first scan {costs[-1][0]}; repeat scan {costs[-1][1]}", flush=True)
        subprocess.run(["rm", "-rf", bench.state, bench.home / "src", *stores(bench)], check=True)
    for name, small, large in zip(("first", "repeat"), *costs, strict=True):
        time, memory = large.cpu_seconds / small.cpu_seconds, large.peak_megabytes / small.peak_megabytes
        print(f"{name} scan: {time:.1f} x the CPU, {memory:.1f} x the memory")
