"""Each scan's totals. Its items are not kept: a year of them would outgrow what reclaimd frees."""

from collections.abc import Iterable
from typing import NamedTuple

from reclaimd.history.store import History

OTHER = "other"


class Total(NamedTuple):
    harness: str
    kind: str  # An item kind, or OTHER.
    items: int
    size_bytes: int
    candidates: int
    candidate_bytes: int


class ScanEntry(NamedTuple):
    at: float
    origin: str
    whole: bool
    label: str | None
    plan: str | None


def add_scan(history: History, entry: ScanEntry, totals: Iterable[Total]) -> None:
    scan = history.execute("INSERT INTO scans (at, origin, whole, label, plan) VALUES (?, ?, ?, ?, ?)", entry).lastrowid
    history.executemany("INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?, ?)", ((scan, *total) for total in totals))


def latest_labelled(history: History, label: str) -> ScanEntry | None:
    row = history.execute(
        "SELECT at, origin, whole, label, plan FROM scans WHERE label = ? ORDER BY id DESC LIMIT 1", (label,)
    ).fetchone()
    return ScanEntry(*row) if row else None
