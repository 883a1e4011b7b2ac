"""Lists the mount points, and resolves paths without hanging on a mount or on a privacy prompt."""

import errno
import os
import threading
import time
from collections.abc import Container
from contextlib import suppress

from reclaimd.host.guarded import Guarded, avoided_folder
from reclaimd.host.platforms import current_platform
from reclaimd.model import is_within

ANSWER_SECONDS = 2.0
_TRUST_SECONDS = 0.5
_MOST_LINKS = 40
# By mount point: a question that has had no answer yet. A thread that waits in the kernel cannot be called back.
_unanswered: dict[str, threading.Thread] = {}
_answered: dict[str, float] = {}  # When each last answered. Asking costs a thread, and a scan resolves many paths.


class NoAnswer(OSError):
    """A mount that does not answer, such as a network share whose server is away. `filename` is its mount point."""

    def __init__(self, mount: str) -> None:
        super().__init__(errno.ETIMEDOUT, "the mount does not answer", mount)


def read_mounts() -> frozenset[str]:
    """Return every mount point. A bind mount keeps its device number, so only the kernel's list shows it."""
    return current_platform().read_mounts()


def resolve(path: str, mounts: Container[str] | None = None) -> str:
    """Resolve links as `os.path.realpath` does, but raise NoAnswer or Guarded before a step that would hang."""
    mounts = read_mounts() if mounts is None else mounts
    resolved, pending, links = "", path.split("/")[::-1], 0
    while pending:
        name = pending.pop()
        if name == "..":
            resolved = resolved.rpartition("/")[0]
        elif name not in ("", "."):
            resolved = f"{resolved}/{name}"
            if folder := avoided_folder(resolved):
                raise Guarded(folder, os.path.normpath("/".join([resolved, *reversed(pending)])))
            if resolved in mounts:
                _ask(resolved)
            elif links < _MOST_LINKS and (destination := _read_link(resolved)):
                links += 1
                resolved = "" if destination.startswith("/") else resolved.rpartition("/")[0]
                pending += destination.split("/")[::-1]
    return resolved or "/"


def resolve_or_keep(path: str, mounts: Container[str] | None = None) -> str:
    """Resolve links, as far as a guarded folder. Return the path as it is written if a mount does not answer."""
    try:
        return resolve(path, mounts)
    except Guarded as error:
        return error.path
    except NoAnswer:
        return os.path.normpath(path)


def check_answering(path: str) -> None:
    """Raise if a canonical path is guarded, or on a mount that `resolve` found silent. It makes no system call."""
    if folder := avoided_folder(path):
        raise Guarded(folder, path)
    for mount, question in list(_unanswered.items()):
        if is_within(path, mount) and question.is_alive():
            raise NoAnswer(mount)


def _read_link(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


def _ask(mount: str) -> None:
    """Wait briefly for a mount to answer. One that stays silent is waited for only once."""
    check_answering(mount)
    if mount in _answered and time.monotonic() - _answered[mount] < _TRUST_SECONDS:
        return

    def question() -> None:
        with suppress(OSError):
            os.statvfs(mount)  # Unlike stat, it is never answered from a cache.

    thread = threading.Thread(target=question, daemon=True)
    thread.start()
    thread.join(ANSWER_SECONDS)
    if thread.is_alive():
        _unanswered[mount] = thread
        raise NoAnswer(mount)
    _answered[mount] = time.monotonic()
