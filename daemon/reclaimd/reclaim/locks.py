"""Holds a harness's own locks, so that it cannot start using an item while the item goes."""

import os
import time
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager, suppress

from reclaimd.host.walk import open_parent
from reclaimd.model import Lock
from reclaimd.planning.state import try_flock

_OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_GUARD_SECONDS = 2.0


class Busy(Exception):
    def __init__(self, path: str) -> None:
        super().__init__(f"another process holds {path}")


@contextmanager
def holding(lock: Lock, mounts: Container[str]) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            parent, name = stack.enter_context(open_parent(lock.root, lock.path, mounts))
            with _guarded(parent, lock):
                fd, made = _open_lock(parent, name, may_make=lock.guard is not None)
                stack.callback(os.close, fd)
                if not try_flock(fd):
                    raise Busy(lock.path)
            if made:
                stack.callback(_remove_made, parent, name, lock)
        except FileNotFoundError:
            pass  # Nobody holds a lock that does not exist.
        yield


def _open_lock(parent: int, name: str, *, may_make: bool) -> tuple[int, bool]:
    try:
        return os.open(name, _OPEN, dir_fd=parent), False
    except FileNotFoundError:
        if not may_make:
            raise
    return os.open(name, _OPEN | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent), True


def _remove_made(parent: int, name: str, lock: Lock) -> None:
    # If this fails, what stays is an empty unlocked file, as after a crash of the harness itself.
    with suppress(OSError, Busy), _guarded(parent, lock):
        os.unlink(name, dir_fd=parent)


@contextmanager
def _guarded(parent: int, lock: Lock) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(FileNotFoundError):
            if lock.guard:
                fd = os.open(lock.guard, _OPEN, dir_fd=parent)
                stack.callback(os.close, fd)
                deadline = time.monotonic() + _GUARD_SECONDS
                while not try_flock(fd):
                    if time.monotonic() > deadline:
                        raise Busy(f"{os.path.dirname(lock.path)}/{lock.guard}")
                    time.sleep(0.01)
        yield
