"""One test's own home, /tmp, clock and processes, and the `reclaimd` command run inside them."""

import contextlib
import fcntl
import io
import json
import os
import stat
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from reclaimd.cli.app import main
from reclaimd.host.environment import ROOT_VARIABLE
from reclaimd.scan.context import load_context
from support.isolation import environment

DAY = 86400
PROJECT_ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return Report(json.loads(self.out))


class Report(dict):
    """A scan or a receipt."""

    @property
    def plan_id(self):
        return self["plan"]["id"]

    def where(self, **fields):
        return [item for item in self["items"] if all(item[key] == value for key, value in fields.items())]

    def item(self, **fields):
        found = self.where(**fields)
        assert len(found) == 1, f"{len(found)} items match {fields} in {json.dumps(self['items'], indent=1)}"
        return found[0]

    def session(self, session):
        """Its transcript or subagent item."""
        (kind,) = {item["kind"] for item in self.where(session=session)} & {"transcript", "subagent"}
        return self.item(session=session, kind=kind)


class World:
    """The clock stands 90 days ahead, so whatever a test writes is old until it says otherwise."""

    def __init__(self, base):
        self.base = base
        self.home, self.tmp = base / "home", base / "tmp"
        self.var_tmp = base / "var-tmp"
        self.system = base / "system"  # Stands for / in /etc and /Library.
        self.home.mkdir()
        self.tmp.mkdir()
        self.tmp_link = None  # On a Mac, reclaimd is given a link to it.
        self.directory = self.home
        self.variables = {"HOME": str(self.home), "PATH": os.environ["PATH"], ROOT_VARIABLE: str(base)}
        self.platform = "linux" if sys.platform != "darwin" else sys.platform
        self.now = time.time() + 90 * DAY
        self.state = self.home / ".local/state/reclaimd"
        self.inbox, self.rejected = self.state / "inbox", self.state / "rejected"
        self.config = self.home / ".config/reclaimd/config.toml"
        self._processes = []

    @property
    def env(self):
        return environment(
            now=lambda: self.now,
            test_pid=os.getpid(),
            home=str(self.home),
            tmp=str(self.tmp_link or self.tmp),
            var_tmp=str(self.var_tmp),
            system=str(self.system),
            variables=dict(self.variables),
            directory=str(self.directory),
            platform=self.platform,
        )

    @property
    def context(self):
        return load_context(self.env)

    def write(self, path, content="content\n"):
        """A relative path is in the home."""
        path = self.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def write_lines(self, path, *records):
        return self.write(path, "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records))

    def configure(self, toml):
        self.write(self.config, toml)

    def set_age(self, path, *, days):
        os.utime(path, (self.now - days * DAY,) * 2, follow_symlinks=False)

    def snapshot(self):
        """Every entry but reclaimd's own and SQLite's side files: its content, its destination, or its type."""
        own = (self.state, self.config.parent, self.home / ".local/share/reclaimd")
        entries, above_own = {}, {str(parent) for each in own for parent in each.parents}
        for folder, folders, files in os.walk(self.base):
            folders[:] = [name for name in folders if Path(folder, name) not in own]
            for path in (Path(folder, name) for name in folders + files):
                status = path.lstat()
                if path.name.endswith("-shm") or (path.name.endswith("-wal") and not status.st_size):
                    continue
                if stat.S_ISREG(status.st_mode):
                    entries[str(path)] = (path.read_bytes(), status.st_mode, status.st_mtime_ns)
                elif str(path) not in above_own:
                    entries[str(path)] = os.readlink(path) if path.is_symlink() else stat.S_IFMT(status.st_mode)
        return entries

    def run(self, *arguments):
        """In this process, with no terminal."""
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            code = main([str(argument) for argument in arguments], self.env)
        return Run(code, out.getvalue(), err.getvalue())

    def scan(self, *arguments):
        run = self.run("scan", "--format", "json", *arguments)
        assert run.code == 0, run.err
        return run.json

    def ballot(self, scan, *, without=()):
        """The plan file as a user edits it: approved, and with the lines of the given items removed."""
        lines = Path(scan["plan"]["file"]).read_text().replace("\napproved = false", "\napproved = true")
        return "".join(
            line for line in lines.splitlines(True) if not any(f'"{item["id"]}"' in line for item in without)
        )

    def receipt(self, scan):
        return Report(json.loads((self.state / f"receipts/{scan.plan_id}.json").read_text()))

    def apply(self, scan, *, without=()):
        """Drop the approved plan file in the inbox, have it worked, and return the receipt."""
        self.write(self.inbox / "plan.toml", self.ballot(scan, without=without))
        self.work_inbox()
        assert not list(self.rejected.iterdir()), self.reasons()
        return self.receipt(scan)

    def reclaim(self, *arguments):
        """Scan and approve everything. None if there was no plan."""
        scan = self.scan(*arguments)
        return self.apply(scan) if scan["plan"] else None

    def work_inbox(self, **options):
        from reclaimd.reclaim.inbox import work_inbox

        return list(work_inbox(self.context, **options))

    def reasons(self):
        return [path.read_text() for path in sorted(self.rejected.glob("*.reason.txt"))]

    def command(self, *arguments):
        """The arguments, directory and variables that run the command as a real process."""
        world = {"base": self.base, "home": self.home, "tmp": self.env.tmp, "now": self.now, "test_pid": os.getpid()}
        world["platform"] = self.platform
        words = [sys.executable, "-m", "support.launch", json.dumps(world, default=str), *map(str, arguments)]
        path = f"{PROJECT_ROOT / 'daemon'}:{PROJECT_ROOT / 'tests'}"
        return words, {"cwd": str(self.directory), "env": self.variables | {"PYTHONPATH": path}}

    def start(self, *arguments, **options):
        words, where = self.command(*arguments)
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return self.own(subprocess.Popen(words, **(where | streams | options)))

    def spawn(self, name, *arguments, directory=None, hold=(), lock=()):
        """An idle process called `name` that has the paths in `hold` open, and those in `lock` under flock."""
        held, locked = [os.open(path, os.O_RDONLY) for path in hold], [os.open(path, os.O_RDONLY) for path in lock]
        for fd in locked:
            fcntl.flock(fd, fcntl.LOCK_EX)
        process = subprocess.Popen(
            [name, "-c", "echo; read line", *arguments],
            executable="/bin/sh",
            cwd=directory or self.base,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=held + locked,
        )
        for fd in held + locked:
            os.close(fd)
        process.stdout.readline()
        return self.own(process)

    def own(self, process):
        """Have it ended with the test."""
        self._processes.append(process)
        return process

    def end(self, process):
        process.kill()
        process.wait()
        for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
            stream.close()

    def close(self):
        for process in self._processes:
            self.end(process)


def wait_for(condition, seconds=60):
    """The limit only ends a test that would hang. It is no measure of speed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result
