"""Each scan's totals. Its items are not kept: a year of them would outgrow what reclaimd frees.

Every scan is kept for a month. Some unfiltered scans are kept permanently: the first, each day's last and each
digest's. Only those have sizes by project.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from reclaimd.state.history.store import History, pack
from reclaimd.units import DAY

OTHER = "other"
_EVERY_SCAN_SECONDS = 30 * DAY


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


def add_scan(
    history: History, entry: ScanEntry, totals: Iterable[Total], projects: Mapping[str, int] | None = None
) -> None:
    scan = history.execute("INSERT INTO scans (at, origin, whole, label, plan) VALUES (?, ?, ?, ?, ?)", entry).lastrowid
    history.executemany("INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?, ?)", ((scan, *total) for total in totals))
    if entry.whole:
        history.execute(
            """DELETE FROM projects WHERE scan > (SELECT min(scan) FROM projects)
            AND scan IN (SELECT id FROM scans WHERE at BETWEEN ? AND ? AND origin != 'digest')""",
            (entry.at - entry.at % DAY, entry.at),
        )
        history.execute("INSERT INTO projects VALUES (?, ?)", (scan, pack(projects or {})))
    history.execute(
        """DELETE FROM scans WHERE at < ? AND id NOT IN (SELECT scan FROM projects)
        AND id NOT IN (SELECT max(id) FROM scans WHERE label IS NOT NULL GROUP BY label)""",
        (entry.at - _EVERY_SCAN_SECONDS,),
    )


def latest_labelled(history: History, label: str) -> ScanEntry | None:
    row = history.execute(
        "SELECT at, origin, whole, label, plan FROM scans WHERE label = ? ORDER BY id DESC LIMIT 1", (label,)
    ).fetchone()
    return ScanEntry(*row) if row else None


def latest_totals(history: History) -> list[Total]:
    """Return the totals of the latest scan that no filter narrowed."""
    rows = history.execute("SELECT * FROM totals WHERE scan = (SELECT max(id) FROM scans WHERE whole)")
    return [Total(*row) for _scan, *row in rows]


def freed_so_far(history: History) -> dict[str, int]:
    """Sum what each harness's receipts freed. An archive can outweigh a tiny item, which counts as nothing freed."""
    return dict(history.execute("SELECT harness, sum(max(bytes, 0)) FROM freed GROUP BY harness").fetchall())
