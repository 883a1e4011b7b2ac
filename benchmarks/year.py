"""The size of reclaimd's own state after a year at the busiest schedule: a scan every ten minutes, a digest a week.

The store is scanned once, when all of it is old enough to be in a plan, and that scan is recorded again and again.
Digests and the last scans are recorded in full. The others store their totals and a plan without its manifest, which
would have been dropped within the hour.
"""

import copy
import os
import subprocess
import sys
import time
from dataclasses import replace

from benchmarks.store import write_store

LIMIT_MEGABYTES = 50


def main(bench, scale="1"):
    sys.path.insert(0, bench.variables["PYTHONPATH"])
    from reclaimd.host.environment import Environment
    from reclaimd.plans.recording import record
    from reclaimd.scan.context import load_context
    from reclaimd.scan.scanning import Request, scan
    from reclaimd.service.tasks.digest import save
    from reclaimd.state.files import discard
    from reclaimd.state.history import plans
    from reclaimd.state.history.scans import ScanEntry, add_scan
    from reclaimd.state.history.store import transaction
    from reclaimd.units import DAY, MINUTE, WEEK

    write_store(bench, float(scale))
    start, every = time.time() + 30 * DAY, 10 * MINUTE
    env = Environment(home=str(bench.home), tmp=str(bench.tmp), variables=bench.variables, directory=None)
    context = load_context(replace(env, now=lambda: start))
    seen = scan(context, Request(origin=plans.Origin.SERVICE))
    totals, projects = seen.totals, seen.project_sizes

    def again(at, origin):
        moved = copy.copy(seen)  # With what it has already measured.
        vars(moved).update(at=at, request=Request(origin=origin))
        return moved

    scans = 0
    for week in range(1, 53):
        end = start + week * WEEK
        with context.state.history() as history, transaction(history):
            for at in range(int(end - WEEK + every), int(end), every):
                plan = f"{at:013}"
                plans.add_plan(history, plans.PlanEntry(plan, at, at + 2 * WEEK, "service", "open", 1, 1), None)
                add_scan(history, ScanEntry(at, "service", True, None, plan), totals, projects)
                for retired in plans.retire_plans(history, at):
                    discard(context.state.plan_file(retired))
                scans += 1
        save(context, again(end, plans.Origin.DIGEST))
    for number in range(1, 2 * plans.SERVICE_PLANS_KEPT):
        record(context, again(end + number * every, plans.Origin.SERVICE))
        scans += 1

    print(f"{scans:,} scans and {week} digests of {len(seen.judged):,} items, {len(seen.candidates):,} in each plan")
    for name in ("history.db", "index.db", "plans", "digests"):
        files = len(os.listdir(bench.state / name)) if (bench.state / name).is_dir() else 1
        print(f"{name:<12}{_megabytes(bench.state / name):6.1f} MB in {files} file(s)")
    total = _megabytes(bench.state)
    print(f"{'all state':<12}{total:6.1f} MB (the limit is {LIMIT_MEGABYTES} MB)")
    if total >= LIMIT_MEGABYTES:
        sys.exit(1)


def _megabytes(path):
    return int(subprocess.check_output(["du", "-sk", path]).split()[0]) * 1024 / 1e6
