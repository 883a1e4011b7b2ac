"""The running totals that metrics report."""

from reclaimd.state.history.scans import Total
from reclaimd.state.history.store import History


def latest_totals(history: History) -> list[Total]:
    """Return the totals of the latest scan that no filter narrowed."""
    rows = history.execute("SELECT * FROM totals WHERE scan = (SELECT max(id) FROM scans WHERE whole)")
    return [Total(*row) for _scan, *row in rows]


def freed_so_far(history: History) -> dict[str, int]:
    """Sum what each harness's receipts freed. An archive can outweigh a tiny item, which counts as nothing freed."""
    return dict(history.execute("SELECT harness, sum(max(bytes, 0)) FROM freed GROUP BY harness").fetchall())
