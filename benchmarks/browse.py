"""The full-screen view on many sessions, in a real terminal: python -m benchmarks browse [SESSIONS]"""

import json
import os
import statistics
import sys
import time
import uuid

import pexpect
import psutil

from benchmarks.bench import reclaimd

DOWN, PAGE_DOWN, END, ESCAPE = "\x1b[B", "\x1b[6~", "\x1b[F", "\x1b"
STEPS = [
    ("tick a batch", [" "] * 4),
    ("open it", ["\r"]),
    ("move down", [DOWN] * 10),
    ("page down", [PAGE_DOWN] * 5),
    ("go to the end", [END]),
    ("tick all", ["a"] * 3),
    ("sort", ["s"] * 2),
    ("pin or unpin", ["p"] * 2),
    ("type in the filter", list("/task 12")),
    ("go back", [ESCAPE] * 2),
    ("regroup", ["g"] * 3),
]
_QUIET_SECONDS = 0.4


def main(bench, sessions="20000"):
    for number in range(int(sessions)):
        project = bench.home / f"src/p{number % 200}"
        (folder := bench.home / f".claude/projects/-src-p{number % 200}").mkdir(parents=True, exist_ok=True)
        record = {"type": "user", "message": {"role": "user", "content": f"Task {number} " * 20}, "cwd": str(project)}
        (file := folder / f"{uuid.uuid4()}.jsonl").write_text(json.dumps(record) + "\n")
        os.utime(file, (10**9, 10**9))
    bench.cost(reclaimd("scan"))
    bench.cost([sys.executable, "-c", "import reclaimd.cli.browse"])  # Compiles the bytecode.
    for command in ("browse", "approve"):
        program, *words = reclaimd(command)
        variables = bench.variables | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
        with pexpect.spawn(program, words, cwd=bench.home, env=variables, dimensions=(40, 140), timeout=600) as view:
            process = psutil.Process(view.pid)
            view.expect("Ticked")
            opening = _settled_cpu_seconds(view, process)
            if command == "approve":
                _measure_keys(view, process)
            print(f"{command}: {opening:.2f} s CPU to open, {process.memory_info().rss / 1e6:.0f} MB", flush=True)


def _measure_keys(view, process):
    for name, keys in STEPS:
        costs = []
        for key in keys:
            before = _cpu_seconds(process)
            view.send(key)
            costs.append(_settled_cpu_seconds(view, process) - before)
        print(f"{name:<20} {statistics.median(costs) * 1000:>4.0f} ms CPU a key, at most {max(costs) * 1000:.0f}")


def _settled_cpu_seconds(view, process):
    """Wait until the view has stopped working and drawing."""
    while True:
        before, until = _cpu_seconds(process), time.monotonic() + _QUIET_SECONDS
        while time.monotonic() < until:
            view.expect([r"(?s).+", pexpect.TIMEOUT], timeout=0.1)
        if (after := _cpu_seconds(process)) - before < 0.015:
            return after


def _cpu_seconds(process):
    times = process.cpu_times()
    return times.user + times.system
