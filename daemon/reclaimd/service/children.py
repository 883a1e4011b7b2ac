"""Runs each task in a child process, so that its memory is released and a crash fails only that task.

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
from typing import TypeVar, cast

from reclaimd.errors import cause_of
from reclaimd.host.environment import Environment
from reclaimd.host.processes import ProcessTable
from reclaimd.scan.context import HARNESSES
from reclaimd.service.health import own_command
from reclaimd.service.tasks import LIMIT_SECONDS
from reclaimd.state.context import Context

T = TypeVar("T")


class TaskFailed(Exception):
    def __init__(self, cause: str, trace: str | None = None) -> None:
        super().__init__(cause)
        self.trace = trace


class TaskCancelled(Exception):
    pass


class InProcess:
    """Runs tasks in this process, for `run --once`."""

    def run(self, task: Callable[..., T], context: Context, *args: object) -> T:
        return task(context, *args)


class Children(InProcess):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: dict[object, subprocess.Popen[bytes]] = {}
        self._closed = False

    def run(self, task: Callable[..., T], context: Context, *args: object) -> T:
        """Run a task in a child, and return its result. Raises TaskFailed or TaskCancelled."""
        # The settings are sent too, since the file may have become invalid after the service read it.
        order = pickle.dumps((task, context.settings, context.config, context.state, args))
        command, seconds = own_command("--job"), LIMIT_SECONDS[task]
        with self._lock:
            if self._closed:
                raise TaskCancelled
            # The child has its own session, so that Ctrl-C reaches it only through the service.
            try:
                child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
            except OSError as error:
                raise TaskFailed(f"{sys.executable} did not start: {cause_of(error)}") from None
            self._running[task] = child
        try:
            answer, _ = child.communicate(order, seconds)
        except subprocess.TimeoutExpired:
            _signal(child, signal.SIGKILL)
            raise TaskFailed(f"it had not ended after {seconds:.0f} seconds") from None
        finally:
            with self._lock:
                cancelled = self._running.pop(task, None) is None
        if code := child.returncode:
            cause = f"its process got signal {-code}" if code < 0 else f"its process exited with status {code}"
            raise TaskCancelled if cancelled else TaskFailed(cause)
        result, failure = pickle.loads(answer)
        if failure:
            raise TaskFailed(*failure)
        return cast(T, result)

    def cancel(self, task: object) -> None:
        with self._lock:
            if child := self._running.pop(task, None):
                _signal(child, signal.SIGTERM)

    def is_running(self, task: object) -> bool:
        return task in self._running

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for task in list(self._running):
            self.cancel(task)


def _signal(child: subprocess.Popen[bytes], number: int) -> None:
    if child.poll() is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, number)


def run_task_from_stdin(env: Environment) -> None:
    """Run, in the child, the task that the service sent, and write its result to stdout."""
    try:
        task, settings, config, state, args = pickle.load(sys.stdin.buffer)
    except (ImportError, AttributeError):
        task = None
    if task not in LIMIT_SECONDS:
        cause = "reclaimd was upgraded while the service ran; `reclaimd install` restarts it"
        pickle.dump((None, (cause, None)), sys.stdout.buffer)
        return
    env.activate()
    env = replace(env, processes=_without_siblings(env.processes))
    context = Context(env=env, settings=settings, config=config, state=state, harnesses=HARNESSES)
    answer: tuple[object, tuple[str, str] | None]
    try:
        answer = task(context, *args), None
    except Exception as error:
        answer = None, (cause_of(error), traceback.format_exc())
    pickle.dump(answer, sys.stdout.buffer)


def _without_siblings(processes: Callable[[], ProcessTable]) -> Callable[[], ProcessTable]:
    """Hide the service's other children, so that a directory which one is reading does not count as in use."""
    arguments = tuple(filter(None, sys.orig_argv[1:]))

    def read() -> ProcessTable:
        table = processes()
        return replace(table, processes=tuple(each for each in table.processes if each.arguments[1:] != arguments))

    return read
