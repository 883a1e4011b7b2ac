"""Runs each job in a process of its own, so that its memory goes back and its crash is only a failed job.

A child is the service's own command line with one more flag, and so has the same environment.
Forking would be cheaper, but is not safe in a process with threads.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Concatenate, ParamSpec, TypeVar, cast

from reclaimd.errors import cause_of
from reclaimd.host.environment import Environment
from reclaimd.host.processes import ProcessTable
from reclaimd.planning.context import Context
from reclaimd.service.health import own_command

P = ParamSpec("P")
T = TypeVar("T")

FLAG = "--job"


class JobFailed(Exception):
    def __init__(self, cause: str, trace: str | None = None) -> None:
        super().__init__(cause)
        self.trace = trace


class JobCancelled(Exception):
    pass


class InProcess:
    """For `run --once`, whose memory goes back anyway."""

    def run(self, job: Callable[Concatenate[Context, P], T], context: Context, *args: P.args, **kwargs: P.kwargs) -> T:
        return job(context, *args, **kwargs)

    def cancel(self, job: object) -> None:
        """Jobs run one after another here, so there is none to cancel."""


class Children(InProcess):
    def __init__(self, limits: dict[object, float]) -> None:
        """`limits` gives the seconds after which a job counts as hung."""
        self._limits, self._lock = limits, threading.Lock()
        self._running: dict[object, subprocess.Popen[bytes]] = {}
        self._closed = False

    def run(self, job: Callable[Concatenate[Context, P], T], context: Context, *args: P.args, **kwargs: P.kwargs) -> T:
        # The settings travel along: the file may have become invalid since the service read it.
        order = pickle.dumps((job, context.settings, context.config, context.state, args, kwargs))
        command = own_command(FLAG)
        with self._lock:
            if self._closed:
                raise JobCancelled
            # In a session of its own, Ctrl-C reaches it only by way of the service.
            try:
                child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
            except OSError as error:
                raise JobFailed(f"{sys.executable} did not start: {cause_of(error)}") from None
            self._running[job] = child
        try:
            answer, _ = child.communicate(order, self._limits.get(job))
        except subprocess.TimeoutExpired:
            _signal(child, signal.SIGKILL)
            raise JobFailed(f"it had not ended after {self._limits[job]:.0f} seconds") from None
        finally:
            with self._lock:
                cancelled = self._running.pop(job, None) is None
        if code := child.returncode:
            cause = f"its process got signal {-code}" if code < 0 else f"its process exited with status {code}"
            raise JobCancelled if cancelled else JobFailed(cause)
        result, failure = pickle.loads(answer)
        if failure:
            raise JobFailed(*failure)
        return cast(T, result)

    def cancel(self, job: object) -> None:
        with self._lock:
            if child := self._running.pop(job, None):
                _signal(child, signal.SIGTERM)

    def is_running(self, job: object) -> bool:
        return job in self._running

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for job in list(self._running):
            self.cancel(job)


def _signal(child: subprocess.Popen[bytes], number: int) -> None:
    if child.poll() is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, number)


def work_as_child(env: Environment) -> None:
    try:
        job, settings, config, state, args, kwargs = pickle.load(sys.stdin.buffer)
    except (ImportError, AttributeError):
        cause = "reclaimd was upgraded while the service ran; `reclaimd install` restarts it"
        pickle.dump((None, (cause, None)), sys.stdout.buffer)
        return
    env = replace(env, processes=_without_siblings(env.processes))
    answer: tuple[object, tuple[str, str] | None]
    try:
        answer = job(Context(env=env, settings=settings, config=config, state=state), *args, **kwargs), None
    except Exception as error:
        answer = None, (cause_of(error), traceback.format_exc())
    pickle.dump(answer, sys.stdout.buffer)


def _without_siblings(processes: Callable[[], ProcessTable]) -> Callable[[], ProcessTable]:
    """A directory that another job happens to be reading is not in use."""
    arguments = tuple(filter(None, sys.orig_argv[1:]))

    def read() -> ProcessTable:
        table = processes()
        return replace(table, processes=tuple(each for each in table.processes if each.arguments[1:] != arguments))

    return read
