"""Holds a harness's own locks, so that it cannot start using an item while the item is being deleted."""

import os
import time
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager, suppress

from reclaimd.host.walk import open_parent
from reclaimd.model import Lock
from reclaimd.state.files import try_flock

_OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_GUARD_SECONDS = 2.0


class Busy(Exception):
    def __init__(self, path: str) -> None:
        super().__init__(f"another process holds {path}")


class Locks:
    """Takes locks for the length of one apply. A guard that stays locked is waited for only once."""

    def __init__(self) -> None:
        self._stuck_guards: set[str] = set()

    @contextmanager
    def holding(self, lock: Lock, mounts: Container[str]) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                parent, name = stack.enter_context(open_parent(lock.root, lock.path, mounts))
                with self._guarded(parent, lock):
                    fd, made = _open_lock(parent, name, may_make=lock.guard is not None)
                    stack.callback(os.close, fd)
                    if not try_flock(fd):
                        raise Busy(lock.path)
                if made:
                    stack.callback(self._remove_made, parent, name, lock)
            except FileNotFoundError:
                pass  # Nobody holds a lock that does not exist.
            yield

    def _remove_made(self, parent: int, name: str, lock: Lock) -> None:
        # If this fails, what stays is an empty unlocked file, as after a crash of the harness itself.
        with suppress(OSError, Busy), self._guarded(parent, lock):
            os.unlink(name, dir_fd=parent)

    @contextmanager
    def _guarded(self, parent: int, lock: Lock) -> Iterator[None]:
        with ExitStack() as stack:
            with suppress(FileNotFoundError):
                if lock.guard:
                    fd = os.open(lock.guard, _OPEN, dir_fd=parent)
                    stack.callback(os.close, fd)
                    self._wait_for(fd, f"{os.path.dirname(lock.path)}/{lock.guard}")
            yield

    def _wait_for(self, fd: int, guard: str) -> None:
        deadline = time.monotonic() + _GUARD_SECONDS
        while not try_flock(fd):
            if guard in self._stuck_guards or time.monotonic() > deadline:
                self._stuck_guards.add(guard)
                raise Busy(guard)
            time.sleep(0.01)
        self._stuck_guards.discard(guard)


def _open_lock(parent: int, name: str, *, may_make: bool) -> tuple[int, bool]:
    try:
        return os.open(name, _OPEN, dir_fd=parent), False
    except FileNotFoundError:
        if not may_make:
            raise
    return os.open(name, _OPEN | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent), True
