"""A real service process in a test's world, with quick ticks and a clock that the test moves.

Its jobs are started with the same command line, so they are confined as it is.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from pkgutil import resolve_name

from support.launch import launch
from support.world import wait_for


class Service:
    def __init__(self, world):
        self.world, self.process = world, None
        self.python, self.variables = sys.executable, {}
        self._log, self._gates = world.base / "service.log", {}

    def command(self, *arguments):
        """Like `World.command`, for a process that has the gates and the clock."""
        self._write_clock()
        words, where = self.world.command(*arguments)
        words[2:4] = ["support.service", json.dumps(json.loads(words[3]) | {"gates": self._gates})]
        where["env"] |= self.variables
        return [self.python, *words[1:]], where

    def start(self, **variables):
        world, before = self.world, self.count("ready")
        words, where = self.command("run")
        where["env"] |= variables
        with self._log.open("a") as log:
            self.process = world.own(subprocess.Popen(words, stdin=subprocess.DEVNULL, stderr=log, **where))
        self.wait_for("ready", before + 1)
        return self

    def gate(self, function, *, before=False):
        """From the next start, each call of the function waits until the file is removed, after its work or before."""
        self._gates[function] = str(path := self.world.write(self.world.base / function)), before
        return path

    def wait_at(self, gate):
        """Returns the pid that waits there."""
        return int(wait_for(lambda: gate.read_text().partition("pid ")[2]))

    def advance(self, seconds):
        self.world.now += seconds
        self._write_clock()

    def _write_clock(self):
        self.world.write(self.world.base / "clock.new", repr(self.world.now)).rename(self.world.base / "clock")

    @property
    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    def count(self, event):
        return self.log.count(f'event="{event}"' if " " in event else f"event={event}")

    def wait_for(self, event, times=1):
        wait_for(lambda: self.count(event) >= times or self.process.poll() is not None)
        assert self.count(event) == times, self.log

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def close(self):
        for gate, _before in self._gates.values():
            Path(gate).unlink(missing_ok=True)
        if self.process:
            self.stop()


def notify_socket():
    """Stands where systemd listens. Returns the socket and its address."""
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    listener.bind("notify")  # Relative to the test's own directory, whose path may be too long for an address.
    listener.settimeout(60)
    return listener, "../notify"


class _World(dict):
    def __getitem__(self, key):
        return float(Path(self["base"], "clock").read_text()) if key == "now" else super().__getitem__(key)


def _hold(function, gate, before):
    owner, _, name = function.rpartition(".")
    original = resolve_name(function)

    def held(*args, **kwargs):
        result = None if before else original(*args, **kwargs)
        if os.path.exists(gate):
            Path(gate).write_text(f"pid {os.getpid()}")
        while os.path.exists(gate):
            time.sleep(0.01)
        return original(*args, **kwargs) if before else result

    setattr(resolve_name(owner), name, held)


if __name__ == "__main__":
    from reclaimd.host import growth
    from reclaimd.service import running

    running.TICK_SECONDS, growth.SAMPLE_SECONDS = 0.1, 0.5
    described = _World(json.loads(sys.argv[1]))
    for function, how in described["gates"].items():
        _hold(function, *how)
    launch(described, sys.argv[2:])
