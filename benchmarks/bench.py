"""A throwaway home and temporary directory, and the cost of a process run in them."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float

    def __str__(self):
        return f"{self.cpu_seconds:.2f} s CPU, {self.wall_seconds:.2f} s wall, {self.peak_megabytes:.0f} MB"

    def against(self, other):
        cpu, wall = self.cpu_seconds / other.cpu_seconds, self.wall_seconds / other.wall_seconds
        return f"{cpu:.2f} times the CPU and {wall:.2f} times the wall time"


class Bench:
    def __init__(self, base):
        self.base, self.home, self.tmp = base, base / "home", base / "tmp"
        self.home.mkdir()
        self.tmp.mkdir()
        self.state = self.home / ".local/state/reclaimd"
        # Nothing else is inherited, so no variable can lead to a real store.
        self.variables = {
            "HOME": str(self.home),
            "_RECLAIMD_ROOT": str(base),  # So its /tmp, /var/tmp and /etc are not the machine's.
            "TMPDIR": str(self.tmp),
            "CLAUDE_CODE_TMPDIR": str(self.tmp),
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(Path(__file__).parents[1] / "daemon"),
            "PYTHONPYCACHEPREFIX": str(base / "bytecode"),
        }
        self.cost(reclaimd("scan"))  # Compiles the bytecode, which an installed copy has already.

    def cost(self, command, *, stdout=subprocess.DEVNULL, codes=(0,)):
        """Includes the children that it waited for. The peak is never below this process's own size, so stay small."""
        started = time.monotonic()
        process = subprocess.Popen(command, cwd=self.home, env=self.variables, stdin=subprocess.DEVNULL, stdout=stdout)
        _pid, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in codes:
            raise subprocess.CalledProcessError(process.returncode, command)
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - started, peak_bytes / 1e6)

    def median(self, command, *, runs=5, before=lambda: None, **options):
        costs = []
        for _run in range(runs):
            before()
            costs.append(self.cost(command, **options))
        return median_of(costs)

    def newest_plan(self):
        return max(self.state.glob("plans/*.toml"), key=os.path.getmtime).stem


def median_of(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def reclaimd(*arguments):
    return [sys.executable, "-m", "reclaimd", *map(str, arguments)]
