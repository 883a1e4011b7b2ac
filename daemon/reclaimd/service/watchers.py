"""Shallow watches on a changing set of directories. An event only makes a job run sooner."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from reclaimd.errors import cause_of

# Appends are not asked for, so a busy transcript costs nothing. Lost events are dropped too unless they are listed.
_EVENTS = [
    *(events.FileCreatedEvent, events.FileDeletedEvent, events.FileMovedEvent),
    *(events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent),
    events.EventsLostEvent,
]
# Merely reading a database makes and removes these.
_SIDE_FILES = ("-shm", "-wal", "-journal")
# How long after a change its event may still arrive.
_LAG_SECONDS = 1.0


class Watchers(events.FileSystemEventHandler):
    """Calls `on_change` when a name comes or goes. A directory that cannot be watched is polled by `refresh`."""

    def __init__(self, on_change: Callable[[], None], *, poll: bool = False) -> None:
        self._on_change, self._poll = on_change, poll
        self._observer, self._lock = Observer(), threading.Lock()
        self._inodes: dict[str, int] | None = None
        self._watches: dict[str, ObservedWatch] = {}
        self._listings: dict[str, int] = {}
        self._deaf_until = 0.0
        self.error: str | None = None
        self._observer.start()

    @property
    def watched(self) -> int:
        return len(self._watches)

    @property
    def polled(self) -> int:
        return len(self._listings)

    def refresh(self, directories: Iterable[str]) -> None:
        """Watch exactly those that exist. One that is new or was replaced counts as a change."""
        with self._lock:
            inodes = _existing(directories)
            before = inodes if self._inodes is None else self._inodes
            alive = {emitter.watch for emitter in self._observer.emitters if emitter.is_alive()}
            changed = not inodes.items() <= before.items()
            for path, watch in list(self._watches.items()):
                # A directory that is removed and made again often gets the same inode, but its emitter has ended.
                if watch not in alive or inodes.get(path) != before[path]:
                    self._observer.unschedule(self._watches.pop(path))
                    changed |= path in inodes
            self._inodes, self.error = inodes, None
            listings, self._listings = self._listings, {}
            for path in inodes.keys() - self._watches.keys():
                self._watch(path)
                listing = _listing(path)
                changed |= listings.get(path, listing) != listing
                if path not in self._watches:
                    self._listings[path] = listing
            if changed:
                self._report()

    def _watch(self, path: str) -> None:
        try:
            if not self._poll:
                self._watches[path] = self._observer.schedule(self, path, event_filter=_EVENTS)
        except OSError as error:
            self.error = cause_of(error)

    @contextmanager
    def muted(self) -> Iterator[None]:
        """Ignore changes during reclaimd's own writes. Refresh before leaving, so that polls ignore them too."""
        self._deaf_until = float("inf")
        try:
            yield
        finally:
            self._deaf_until = time.monotonic() + _LAG_SECONDS

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        if not os.fsdecode(event.src_path).endswith(_SIDE_FILES):
            self._report()

    def _report(self) -> None:
        if time.monotonic() >= self._deaf_until:
            self._on_change()

    def stop(self) -> None:
        self._observer.stop()


def _existing(directories: Iterable[str]) -> dict[str, int]:
    """Map each directory's canonical path to its inode. A watch on a link gives no events and no error."""
    inodes = {}
    for path in map(os.path.realpath, filter(os.path.isdir, directories)):
        with suppress(OSError):
            inodes[path] = os.stat(path).st_ino
    return inodes


def _listing(path: str) -> int:
    try:
        return hash(frozenset(name for name in os.listdir(path) if not name.endswith(_SIDE_FILES)))
    except OSError:
        return 0
