"""How much of a heavy home a scan offers or explains: python -m benchmarks reach [MEGABYTES_PER_GB]

The home has 25 GB of worktrees, 3 GB of old versions, 1.5 GB of database and 14 GB of sessions. Another
25 GB lie in the caches that agents grow. All is scaled down.
"""

import hashlib
import json
import os
import plistlib
import random
import re
import sqlite3
import subprocess
import sys
import time
import uuid
from collections import Counter
from contextlib import closing

from benchmarks.database import write_database
from benchmarks.shrink import CODEX_STATE, EVENT_LOG

DAY = 86400
# No program can set a ctime back, so the scan's clock is set forward instead.
AHEAD_DAYS = 90
SCAN = (
    f"import runpy, time; now = time.time; time.time = lambda: now() + {AHEAD_DAYS * DAY}; runpy.run_module('reclaimd')"
)
LOSSES = ("nothing", "rebuildable", "scratch", "history")
PROJECTS = ("shop", "billing-api", "docs-site")
TASKS = (
    "Fix the login redirect after a declined payment",
    "Add retries to the webhook sender",
    "Why is the nightly build slow?",
    "Move the settings page to the new router",
    "Write tests for the invoice export",
)


def write_home(home, unit):
    """`unit` is the number of bytes that stand for a gigabyte."""
    rng, now = random.Random(0), time.time() + AHEAD_DAYS * DAY
    for name in PROJECTS:
        _write_repository(home, name)
    for number in range(12):
        _write_worktree(home, number, int(25 * unit / 12), now)
    for number in range(14):
        _fill(home / f".local/share/claude/versions/2.1.{number}", int(0.23 * unit)).chmod(0o755)
    (home / ".local/bin").mkdir()
    (home / ".local/bin/claude").symlink_to(home / ".local/share/claude/versions/2.1.13")
    write_database(opencode := home / ".local/share/opencode/opencode.db", max(4, int(1.5 * unit / 10**6)))
    (home / ".codex").mkdir()
    for path, script in ((opencode, EVENT_LOG), (home / ".codex/state_5.sqlite", CODEX_STATE)):
        with closing(sqlite3.connect(path)) as database:
            database.executescript(script)
    for write in (_write_claude_session, _write_codex_session):
        weights = [rng.lognormvariate(0, 1) for _number in range(60)]
        for weight in weights:
            key, project = str(uuid.UUID(int=rng.getrandbits(128), version=4)), home / "src" / rng.choice(PROJECTS)
            at = now - rng.uniform(0, 9) ** 2 * DAY  # Most sessions are young.
            # Random hex digits compress to about half.
            words = [rng.randbytes(2000).hex() for _line in range(int(7 * unit * weight / sum(weights) / 4200))]
            write(home, key, str(project), rng.choice(TASKS), words, at)


def write_piles(home, unit, now):
    """Write 3 GB of npx copies, 2 of editors' servers, 8 of Bazel and Xcode, 10 of package caches, and 2 of others."""
    for number in range(12):
        cache = ".npm" if number < 9 else ".local/share/zed/node/cache"
        entry, package = home / cache / f"_npx/{number:016x}", f"server-{number // 3}"
        _fill(entry / f"node_modules/{package}/index.js", unit // 4)
        (entry / "package.json").write_text(json.dumps({"dependencies": {package: f"^1.{number}.0"}}))
        if number % 3 == 2:
            os.utime(entry, (now, now))  # The latest of each is started every day.
    for number in range(5):
        server = _fill(home / f".vscode-server/cli/servers/Stable-{number:040x}/server/node", unit * 2 // 5).parent
        (server / "package.json").write_text(json.dumps({"version": f"1.{100 + number}.0"}))
    for number, name in enumerate(("", ".claude/worktrees/task-3", ".claude/worktrees/a", ".claude/worktrees/b")):
        project = home / "src/shop" / name  # The last two have been removed.
        base = home / ".cache/bazel/_bazel_user" / hashlib.md5(bytes(project)).hexdigest()
        _fill(base / "execroot/_main/bazel-out/app", unit * 3 // 2)
        (base / "DO_NOT_BUILD_HERE").write_text(str(project))
        derived = home / "Library/Developer/Xcode/DerivedData" / f"App-{'abcd'[number] * 28}"
        _fill(derived / "Build/App", unit // 2)
        (derived / "info.plist").write_bytes(plistlib.dumps({"WorkspacePath": f"{project}/App.xcodeproj"}))
    for number in range(9):
        folder = ".cache/uv/archive-v0" if number < 6 else ".local/share/pnpm/store/v11/files"
        file = _fill(home / folder / f"{number:02}/core.so", unit)
        if number % 3 == 0:
            (home / "src/shop/data").mkdir(parents=True, exist_ok=True)
            os.link(file, home / f"src/shop/data/{number}.so")
    _fill(home / ".npm/_cacache/content-v2/sha512/0a/1b", unit)
    _fill(home / ".claude-mem/claude-mem.db", unit * 7 // 10)
    _fill(home / ".kiro/crew/cache/pycache/crew.pyc", unit * 3 // 10)
    _fill(home / ".quill/logs/server.log", unit)
    settings = _fill(home / ".config/reclaimd/config.toml", 0)
    settings.write_text('[[piles]]\nname = "Quill"\npaths = ["~/.quill/logs/*.log"]\nkind = "log"\n')


def _fill(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"x" * size)
    return path


def _git(home, *arguments):
    command = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark", *map(str, arguments)]
    subprocess.run(command, env={"HOME": str(home), "PATH": os.environ["PATH"]}, check=True, capture_output=True)


def _write_repository(home, name):
    origin = home / "remotes" / name
    origin.mkdir(parents=True)
    files = {".gitignore": "node_modules/\ntarget/\ndata/\n", "package.json": "{}\n", "package-lock.json": "{}\n"}
    for file, text in (files | {"Cargo.toml": '[package]\nname = "app"\n'}).items():
        (origin / file).write_text(text)
    for arguments in (("init",), ("add", "."), ("commit", "-m", "Start")):
        _git(home, "-C", origin, *arguments)
    _git(home, "clone", origin, home / "src" / name)


def _write_worktree(home, number, size, now):
    """Nine tenths are build output, and the rest is checked in, or ignored data. One in three has edits."""
    repository = home / "src" / PROJECTS[number % 3]
    tree = repository / f".claude/worktrees/task-{number}" if number % 2 else home / f"trees/task-{number}"
    _git(home, "-C", repository, "worktree", "add", "-b", f"task-{number}", tree)
    _fill(tree / "node_modules/bundler/index.js", size * 5 // 10)
    (tree / "node_modules/.package-lock.json").write_text("{}\n")
    _fill(tree / "target/debug/deps/libapp-5d0c1f2a9b3e4c77.rlib", size * 4 // 10)
    (tree / "target/debug/.fingerprint").mkdir()
    (tree / "target/.rustc_info.json").write_text("{}")
    (tree / "target/CACHEDIR.TAG").write_text(
        "Signature: 8a477f597d28d172789f06886806bc55\n# This file is a cache directory tag created by cargo.\n"
    )
    if number % 3 == 0:
        _fill(tree / "data/sample.bin", size // 10)
        (tree / "package.json").write_text('{"name": "edited"}\n')
    else:
        _fill(tree / "assets.bin", size // 10)
        for arguments in (("add", "."), ("commit", "-m", "Add assets"), ("push", "origin", "HEAD")):
            _git(home, "-C", tree, *arguments)
    if number == 0:
        os.utime(tree / "package.json", (now, now))  # Someone works here today.


def _write_lines(path, records, at):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records))
    os.utime(path, (at, at))


def _write_claude_session(home, key, project, task, words, at):
    def turn(role, text):
        return {"type": role, "message": {"role": role, "content": text}, "cwd": project, "sessionId": key}

    folder = home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", project)
    _write_lines(folder / f"{key}.jsonl", [turn("user", task), *(turn("assistant", text) for text in words)], at)


def _write_codex_session(home, key, project, task, words, at):
    asked = {"type": "item_completed", "item": {"type": "UserMessage", "content": [{"text": task}]}}
    lines = [("session_meta", {"id": key, "cwd": project, "cli_version": "0.177.3"}), ("event_msg", asked)]
    lines += [("response_item", {"text": text}) for text in words]
    name = time.strftime(f"%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S-{key}.jsonl", time.gmtime(at))
    _write_lines(home / ".codex/sessions" / name, [{"type": kind, "payload": payload} for kind, payload in lines], at)


def main(bench, megabytes="50"):
    write_home(bench.home, unit := int(float(megabytes) * 10**6))
    write_piles(bench.home, unit, time.time() + AHEAD_DAYS * DAY)
    du = ["du", "-sk", "--exclude", bench.state, bench.home]
    total = int(subprocess.run(du, check=True, capture_output=True).stdout.split()[0]) * 1024
    with open(bench.base / "report.json", "w+") as file:
        cost = bench.cost([sys.executable, "-c", SCAN, "scan", "--format", "json"], stdout=file)
        file.seek(0)
        report = json.load(file)
    shares = Counter(dict.fromkeys(LOSSES, 0))
    offered = [item for item in report["items"] if item["classification"] == "candidate"]
    shrunk = {item["session"]: item["bytes"] for item in offered if item["kind"] == "shrink"}
    for item in offered:  # A session that can also shrink counts only with what that leaves.
        shares[item["loss"]] += item["bytes"] - (0 if item["kind"] == "shrink" else shrunk.get(item["session"], 0))
    shares["under advice"] = sum(each["bytes"] for each in report["advice"])
    held = sum(each["candidate_bytes"] + each["kept_bytes"] for each in report["harnesses"])
    shares["kept, with a reason"] = max(0, held - shares.total())
    shares["unexplained"] = total - shares.total()
    print(f"{total / 1e6:,.0f} MB by du; the scan took {cost}")
    for name, size in shares.items():
        print(f"{name:<20} {size / 1e6:7,.0f} MB {size / total:6.1%}")
