"""What the service costs when it has nothing to do, and how quick `status` is."""

import os
import subprocess
import sys
import time

import psutil

from benchmarks.bench import reclaimd
from benchmarks.store import write_store

APPENDS_PER_SECOND = 1000


def main(bench, scale="1", seconds="120"):
    transcript = write_store(bench, float(scale))[0]
    config = bench.home / ".config/reclaimd/config.toml"
    config.parent.mkdir(parents=True)
    # With a key set, the service carries the validator too. An alert would be about the machine's other work.
    config.write_text('[notify]\ndesktop = false\n[alerts]\ngrowth_per_hour = "999TB"\nmin_free = "0B"\n')
    with subprocess.Popen(reclaimd("run"), cwd=bench.home, env=bench.variables, stderr=subprocess.PIPE) as running:
        try:
            service = psutil.Process(running.pid)
            _await(running, b"scanned")
            print(f"idle after a scan:      {_cost(service, lambda: time.sleep(float(seconds)))}")
            print(f"1,000 appends a second: {_cost(service, lambda: _append(transcript, float(seconds) / 2))}")
            ballot = (bench.state / f"plans/{bench.newest_plan()}.toml").read_text()
            (bench.state / "inbox/plan.toml").write_text(ballot.replace("\napproved = false", "\napproved = true"))
            _await(running, b"plan applied")
            print(f"after applying a plan:  {service.memory_info().rss / 1e6:.0f} MB")
        finally:
            running.terminate()
    config.write_text("[notify]\n")  # As `install` writes it: tables, and no key.
    bare, status = bench.median([sys.executable, "-c", "pass"], runs=11), bench.median(reclaimd("status"), runs=11)
    print(f"status:                 {status.cpu_seconds / bare.cpu_seconds:.0f} x bare Python ({status})")


def _await(service, event):
    if not any(event in line for line in service.stderr):
        sys.exit("the service ended")


def _cost(service, meanwhile):
    def used():
        return sum(service.cpu_times()[:4])  # With its children's.

    started, before = time.monotonic(), used()
    meanwhile()
    share = (used() - before) / (time.monotonic() - started)
    resident = sum(each.memory_info().rss for each in [service, *service.children(recursive=True)])
    return f"{resident / 1e6:.0f} MB, {share:.3%} of a core"


def _append(path, seconds):
    started, fd = time.monotonic(), os.open(path, os.O_WRONLY | os.O_APPEND)
    for number in range(int(seconds * APPENDS_PER_SECOND)):
        os.write(fd, b'{"type":"progress"}\n')
        time.sleep(max(0, started + number / APPENDS_PER_SECOND - time.monotonic()))
    os.close(fd)
