"""Scans of many checkouts, next to `git status` and `du` in each.

python -m benchmarks worktrees [N [FILES [OUTPUT_FILES]]]
"""

import json
import os
import shutil
import subprocess
import sys
import time

from benchmarks.bench import reclaimd

BASELINE = 'for tree in "$0"/*; do git -C "$tree" status --porcelain; du -s "$tree"; done'
IDENTITY = ("-c", "user.name=benchmark", "-c", "user.email=benchmark")


def install(top, files, store=None):
    """Write a node_modules of 100 files a package and 10 a directory, as npm does or, from a store, pnpm."""
    for number in range(files):
        name = f"package{number // 100}/lib{number // 10}/file{number}.js"
        if number % 10 == 0:
            os.makedirs(os.path.dirname(f"{top}/{name}"))
        if store:
            os.link(f"{store}/{name}", f"{top}/{name}")
        else:
            os.close(os.open(f"{top}/{name}", os.O_CREAT))
    if store:
        (top / ".pnpm").mkdir()
        shutil.copy(top.parent / "pnpm-lock.yaml", top / ".pnpm/lock.yaml")
    (top / (".modules.yaml" if store else ".package-lock.json")).write_text("{}\n")


def scan_build_output(bench, repository, baseline, files):
    worktrees, store = sorted((repository / "worktrees").iterdir()), bench.home / "store"
    install(store, files)
    # A clock 90 days ahead makes everything old enough for a plan, which the scan then has to store.
    ahead = "import runpy, time; now = time.time; time.time = lambda: now() + 90 * 86400; runpy.run_module('reclaimd')"
    command = [sys.executable, "-c", ahead, "scan", "--project", repository, "--format", "json"]
    for name, source in {"copied": None, "hard-linked": store}.items():
        for worktree in worktrees:
            install(worktree / "node_modules", files, source)
        with open(bench.base / "report.json", "w+") as report:
            bench.cost(command, stdout=report)
            report.seek(0)
            assert json.load(report)["summary"]["candidates"] == len(worktrees)
        theirs, ours = bench.median(baseline, runs=3), bench.median(command, runs=3)
        print(f"{len(worktrees)} worktrees with {files} {name} files of build output each")
        print(f"  git status and du: {theirs}\n  reclaimd scan:     {ours}")
        history = sum(path.stat().st_size for path in bench.state.glob("history.db*"))
        print(f"  ratio: {ours.cpu_seconds / theirs.cpu_seconds:.2f} in CPU time; history: {history / 1e6:.2f} MB")
        for worktree in worktrees:
            shutil.rmtree(worktree / "node_modules")


def main(bench, checkouts="100", files="1000", output_files="10000"):
    def git(*arguments):
        subprocess.run(["git", *IDENTITY, *map(str, arguments)], env=bench.variables, check=True, capture_output=True)

    origin, repository = bench.base / "origin", bench.home / "src/shop"
    for number in range(int(files)):
        (folder := origin / f"package{number // 200}/module{number // 10}").mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.py").write_text(f"value = {number}\n")
    (origin / ".gitignore").write_text("node_modules/\n")
    for name in ("package.json", "package-lock.json", "pnpm-lock.yaml"):
        (origin / name).write_text("{}\n")
    git("init", origin)
    git("-C", origin, "add", ".")
    git("-C", origin, "commit", "-m", "Start")
    git("clone", origin, repository)

    root = repository / "worktrees"
    makers = {"registered worktrees": ("-C", repository, "worktree", "add"), "clones": ("clone", origin)}
    for name, make in makers.items():
        for number in range(int(checkouts)):
            git(*make, root / f"task{number}")
        # git hashes every file that is as new as the index, until a later `git status` has rewritten it.
        time.sleep(1.1)
        baseline = ["sh", "-c", BASELINE, root]
        bench.cost(baseline)
        command = reclaimd("cleanup", "--worktrees", "--repo", repository, "--format", "json")
        with open(bench.base / "report.json", "w+") as report:
            bench.cost(command, stdout=report)
            report.seek(0)
            reasons = [item["reason"] for item in json.load(report)["items"]]
        assert len(reasons) == int(checkouts)
        assert all("clean and pushed" in reason or "active within" in reason for reason in reasons), reasons
        theirs, ours = bench.median(baseline, runs=3), bench.median(command, runs=3)
        print(f"{checkouts} {name} of {files} files\n  git status and du: {theirs}\n  reclaimd cleanup:  {ours}")
        print(f"  ratio: {ours.cpu_seconds / theirs.cpu_seconds:.2f} in CPU time")
        if name == "registered worktrees":
            scan_build_output(bench, repository, baseline, int(output_files))
        shutil.rmtree(root)
        git("-C", repository, "worktree", "prune")

    projects = [bench.home / f"plain/{number}" for number in range(200)]
    for project in projects:
        os.makedirs(project)
    for known in (projects[:1], projects):
        bench.variables["RECLAIMD_PROJECTS"] = json.dumps(list(map(str, known)))
        print(f"A scan of {len(known)} projects that are not repositories: {bench.median(reclaimd('scan'), runs=3)}")
