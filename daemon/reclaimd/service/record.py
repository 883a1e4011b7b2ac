"""The service's record in the history: what it has done, and how it is. `status` reads it too."""

import hashlib
import sqlite3
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from reclaimd.errors import HistoryLost
from reclaimd.settings import Settings
from reclaimd.state.directory import State
from reclaimd.state.history.store import History, read_mark, write_mark

_MARK = "service"


@dataclass(frozen=True, kw_only=True)
class Record:
    scanned: float | None = None  # When the last scan that succeeded began.
    changed: float | None = None  # When a store was first seen to change after that.
    rescue_settings: str | None = None  # The `rescue_fingerprint` at that scan.
    digest_week: int | None = None  # The last week that needs no digest.
    digest_begun: list[int] | None = None  # While one is under way: its week, and the newest saved one's mtime.
    failures: dict[str, dict[str, Any]] = field(default_factory=dict)  # By job: `at` and `cause`.
    alerted: list[str] = field(default_factory=list)  # Conditions that the user knows of, until they end.
    last_alert: dict[str, Any] | None = None  # `at` and `text`.
    # The rest describes the process that is running, or last ran.
    pid: int | None = None
    started: float | None = None
    version: str | None = None
    settings: str | None = None  # Their fingerprint.
    roots: list[str] = field(default_factory=list)
    watched: int = 0
    polled: int = 0
    watch_error: str | None = None
    blind: str | None = None


def read_record(history: History) -> Record:
    stored = read_mark(history, _MARK) or {}
    return Record(**{each.name: stored[each.name] for each in fields(Record) if each.name in stored})


def fingerprint(settings: object) -> str:
    return hashlib.blake2b(ascii(settings).encode(), digest_size=8).hexdigest()


def rescue_fingerprint(settings: Settings) -> str:
    """Digest the settings that decide what is rescued, and what the budget needs."""
    rescue = (
        settings.keep.rescue,
        settings.keep.projects,
        settings.rules,
        settings.harnesses,
        settings.alerts.min_free,
    )
    return fingerprint((rescue, settings.budget))


class RecordStore:
    """Saves each change to the record. On a full disk the record is kept only in memory."""

    def __init__(self, state: State) -> None:
        self._state, self._lock = state, threading.RLock()
        with state.history() as history:
            self.current = self._saved = read_record(history)

    def update(self, **changes: Any) -> None:
        with self._lock:
            self.current = replace(self.current, **changes)
            if self.current != self._saved:
                self.save()

    def save(self) -> None:
        """Write the record unless the history has it. If the history was lost, so were its plans: a scan is due."""
        with self._lock, suppress(OSError, sqlite3.Error, HistoryLost), self._state.history() as history:
            stored = read_mark(history, _MARK)
            if stored is None and self._saved.scanned is not None:
                self.current = self._saved = replace(self.current, scanned=None)
            if stored != asdict(self.current):
                write_mark(history, _MARK, asdict(self.current))
            self._saved = self.current

    def set_failure(self, job: str, failure: dict[str, Any] | None) -> None:
        """Record a job's failure, or clear it with None."""
        with self._lock:
            failures = self.current.failures | {job: failure}
            self.update(failures={name: each for name, each in failures.items() if each})
