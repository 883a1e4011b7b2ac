"""A dry run over many checkouts, next to `git status` and `du` in each: python -m benchmarks worktrees [N [FILES]]"""

import json
import os
import shutil
import subprocess
import time

from benchmarks.bench import reclaimd

BASELINE = 'for tree in "$0"/*; do git -C "$tree" status --porcelain; du -s "$tree"; done'
IDENTITY = ("-c", "user.name=benchmark", "-c", "user.email=benchmark")


def main(bench, checkouts="100", files="1000"):
    def git(*arguments):
        subprocess.run(["git", *IDENTITY, *map(str, arguments)], env=bench.variables, check=True, capture_output=True)

    origin, repository = bench.base / "origin", bench.home / "src/shop"
    for number in range(int(files)):
        (folder := origin / f"package{number // 200}/module{number // 10}").mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.py").write_text(f"value = {number}\n")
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
        shutil.rmtree(root)
        git("-C", repository, "worktree", "prune")

    projects = [bench.home / f"plain/{number}" for number in range(200)]
    for project in projects:
        os.makedirs(project)
    for known in (projects[:1], projects):
        bench.variables["RECLAIMD_PROJECTS"] = json.dumps(list(map(str, known)))
        print(f"A scan of {len(known)} projects that are not repositories: {bench.median(reclaimd('scan'), runs=3)}")
