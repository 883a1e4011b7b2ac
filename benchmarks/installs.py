"""A first and a repeat scan of idle worktrees that each contain a node_modules, next to `du -s`.

python -m benchmarks installs [WORKTREES [FILES [CACHED_FILES]]]
"""

import json
import os
import shutil
import subprocess
import time

from benchmarks import caches, reach
from benchmarks.bench import median_of, reclaimd
from benchmarks.worktrees import IDENTITY

PACKAGE_FILES, FOLDER_FILES, SOURCE_FILES = 50, 10, 200
IDLE_SINCE = int(time.time()) - 60 * 86400


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def install(top, files, lock):
    """Write packages as npm does, and its mark last."""
    for number in range(files):
        package, place = divmod(number, PACKAGE_FILES)
        name = f"lib{place // FOLDER_FILES}/file{number}.js" if place else "package.json"
        write(top / f"package{package}" / name, "{}\n")
    write(top / ".package-lock.json", lock)


def backdate(top, moment):
    for folder, _folders, files in os.walk(top):
        for path in (folder, *(f"{folder}/{name}" for name in files)):
            os.utime(path, (moment, moment))


def populate(bench, worktrees, files):
    app, origin = bench.home / "src/app", bench.home / "origin.git"

    def git(*arguments):
        subprocess.run(["git", *IDENTITY, *map(str, arguments)], env=bench.variables, check=True, capture_output=True)

    lock = json.dumps({"packages": {f"node_modules/package{n}": {} for n in range(files // PACKAGE_FILES + 1)}})
    for number in range(SOURCE_FILES):
        write(app / f"src/module{number // FOLDER_FILES}/file{number}.js", f"export default {number};\n")
    for name, text in {
        ".gitignore": "node_modules\n.claude\n",
        "package.json": "{}",
        "package-lock.json": lock,
    }.items():
        write(app / name, text)
    git("init", "--bare", origin)
    for step in (["init"], ["add", "."], ["commit", "-m", "Start"], ["remote", "add", "origin", origin]):
        git("-C", app, *step)
    git("-C", app, "push", "origin", "HEAD")
    tops = [app / f".claude/worktrees/task{number}" for number in range(worktrees)]
    for top in tops:
        git("-C", app, "worktree", "add", top)
        install(top / "node_modules", files, lock)
    backdate(app, IDLE_SINCE)
    # git hashes each file whose times differ from the index's, or that is as new as the index.
    for top in tops:
        git("-C", top, "update-index", "--refresh")
    backdate(app / ".git", IDLE_SINCE + 60)
    bench.variables["RECLAIMD_PROJECTS"] = json.dumps([str(app)])


def main(bench, worktrees="20", files="20000", cached_files="0"):
    """With `cached_files`, the home also has every pile of `reach`, and package caches of that many files each."""
    populate(bench, int(worktrees), int(files))
    if int(cached_files):
        caches.populate(bench.home, int(cached_files))
        reach.write_piles(bench.home, 10**6, time.time())
    with open(bench.base / "report.json", "w+") as report:
        bench.cost(reclaimd("scan", "--format", "json"), stdout=report)
        report.seek(0)
        offered = [item for item in json.load(report)["items"] if item["classification"] == "candidate"]
        assert sum(item["kind"] == "build-output" for item in offered) == int(worktrees)
    rounds = []
    for _round in range(5):  # In turns, so that a busy moment does not fall on one of them alone.
        shutil.rmtree(bench.state)
        rounds.append([bench.cost(each) for each in (["du", "-s", bench.home], reclaimd("scan"), reclaimd("scan"))])
    du, first, repeat = map(median_of, zip(*rounds, strict=True))
    print(f"{worktrees} worktrees with {files} installed files each\n  du -s:       {du}")
    print(f"  first scan:  {first}; {first.against(du)} (target: 2.5 times the CPU)")
    print(f"  repeat scan: {repeat}; {repeat.against(du)} (target: 0.7 times the CPU)")
