"""Runs a command in a forked process whose nth file or database operation fails, or is its last."""

import builtins
import errno
import io
import itertools
import os
import signal
import sqlite3
import sys
import traceback
import warnings
from dataclasses import replace

from reclaimd.cli.app import main
from reclaimd.host.platforms import current_platform
from reclaimd.host.processes import ProcessTable

KILL = "SIGKILL"
FAULTS = ("EIO", "EACCES", "ENOSPC", KILL)
NOT_REACHED, _CRASHED = 98, 99

_FILE_OPERATIONS = [
    "open",
    "lstat",
    "listdir",
    "unlink",
    "rmdir",
    "rename",
    "replace",
    "link",
    "fsync",
    "pread",
    "posix_fallocate",
]
_SQLITE_WORDS = {
    "EIO": "disk I/O error",
    "EACCES": "unable to open database file",
    "ENOSPC": "database or disk is full",
}


def run_with_fault(world, arguments, fault, nth):
    """Returns the exit code: negative if killed, NOT_REACHED if the command has fewer than n operations."""
    code = _run_forked(world, arguments, lambda: _inject(fault, nth))
    assert code != _CRASHED, f"{fault} at operation {nth} gave a traceback"
    return code


def run_until_killed(world, arguments, *, before_unlinking, skipping=0):
    """Kill the command as it unlinks this name, once it has done so `skipping` times."""

    def arm():
        unlink, seen = os.unlink, itertools.count()

        def unlink_or_die(name, **where):
            return _die() if name == before_unlinking and next(seen) == skipping else unlink(name, **where)

        os.unlink = unlink_or_die
        return [0]

    assert _run_forked(world, arguments, arm) == -signal.SIGKILL


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _run_forked(world, arguments, arm):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # The test runner's threads are not used in the child.
        pid = os.fork()
    if pid:
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    code, report = _CRASHED, sys.stderr
    try:
        sys.stdout = sys.stderr = io.StringIO()
        env = replace(world.env, processes=lambda: ProcessTable(processes=()))
        countdown = arm()
        code = main(arguments, env)
        code = NOT_REACHED if countdown[0] > 0 else code
    except BaseException:
        traceback.print_exc(file=report)
        report.flush()
    finally:
        os._exit(code)


def _inject(fault, nth):
    countdown = [nth]

    def step(error):
        countdown[0] -= 1
        if countdown[0] == 0:
            if fault == KILL:
                _die()
            raise error()

    def file_error():
        return OSError(getattr(errno, fault), os.strerror(getattr(errno, fault)))

    def database_error():
        return sqlite3.OperationalError(_SQLITE_WORDS[fault])

    def faulty(operation):
        def call(*args, **kwargs):
            # realpath() takes a call per segment, all alike, and swallows their errors.
            if sys._getframe(1).f_globals["__name__"] != "posixpath":
                step(file_error)
            return operation(*args, **kwargs)

        return call

    class Connection(sqlite3.Connection):
        def execute(self, sql, *args):
            if "pragma_table_info" not in sql:
                step(database_error)
            return super().execute(sql, *args)

        def executescript(self, script):
            step(database_error)
            return super().executescript(script)

        def __exit__(self, kind, *details):
            if kind is None:
                try:
                    step(database_error)
                except sqlite3.Error:
                    self.rollback()
                    raise
            return super().__exit__(kind, *details)

    def connect(*args, **kwargs):
        step(database_error)
        return connect_(*args, factory=Connection, **kwargs)

    connect_ = sqlite3.connect
    for name in filter(lambda name: hasattr(os, name), _FILE_OPERATIONS):
        setattr(os, name, faulty(getattr(os, name)))
    current_platform().punch_hole = faulty(current_platform().punch_hole)
    builtins.open, sqlite3.connect = faulty(builtins.open), connect
    return countdown
